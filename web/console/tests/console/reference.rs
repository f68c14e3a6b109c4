//! The API reference.

use anyhow::Result;

use crate::browser::{API_DOCUMENT, Browser, without_nodes};

#[tokio::test]
async fn a_stranger_finds_every_operation_with_an_example_from_the_contents() -> Result<()> {
    let world = without_nodes().await?;
    let mut browser = Browser::new(&world);
    let (contents, mut pages) = (browser.get("/v1/docs").await?.html, String::new());
    for link in contents.split("href=\"").filter(|link| link.starts_with("/v1/docs/")) {
        pages += &browser.get(link.split('"').next().unwrap_or_default()).await?.html;
    }
    let paths = API_DOCUMENT["paths"].as_object().into_iter().flat_map(|paths| paths.values());
    let operations: Vec<_> =
        paths.filter_map(|item| item.as_object()).flat_map(|item| item.values()).collect();
    assert!(operations.len() > 300);
    for id in operations.iter().map(|operation| &operation["operationId"]) {
        let card =
            pages.split(&format!("<div id={id}")).nth(1).and_then(|rest| rest.split("</section>").next());
        let command = card.and_then(|card| card.split("<pre>curl ").nth(1)?.split(['\n', '<']).next());
        assert!(command.is_some_and(|command| command.contains("http://berth.example/")), "{id}: {card:?}");
        assert!(!command.is_some_and(|command| command.contains('{')), "{id}: {command:?}");
    }
    assert_eq!(browser.get("/v1/docs/nothing").await?.status, 404);
    Ok(())
}
