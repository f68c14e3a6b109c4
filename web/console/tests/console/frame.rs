//! What surrounds every page: the reader's time zone, the operator's logo, and the files that a browser loads.

use std::io::Read;

use anyhow::{Context, Result};
use axum::body::to_bytes;
use berth_lab::{OPERATOR_EMAIL, World, sample_logo};
use serde_json::json;

use crate::browser::{Browser, member, request, without_nodes};

const ORDER: &str = "/orgs/acme/projects/default/new-instance";

#[tokio::test]
async fn a_time_is_read_in_the_zone_that_its_label_named() -> Result<()> {
    let world = World::start().await?;
    let acme = world.tenant("acme", 8).await?;
    member(&world, &acme, "a@example.com", "member").await?;
    let mut browser = Browser::new(&world).signed_in("a@example.com").await?;
    for (cookie, label) in [("Asia/Tokyo", "Stop at (Asia/Tokyo)"), ("Nowhere", "Stop at (UTC)")] {
        browser.cookies.insert("berth_zone".to_owned(), cookie.to_owned());
        assert!(browser.get(ORDER).await?.html.contains(label), "{label}");
    }

    // The form is opened in UTC, and the preference changes in another tab before it is sent.
    let zone = browser.get(ORDER).await?.hidden("_zone")?;
    browser.submit("/preferences", &[("time_zone", "America/New_York")]).await?;
    for (name, zone, shown) in
        [("early", &*zone, "07:00:00 EST"), ("late", "America/New_York", "12:00:00 EST")]
    {
        let fields =
            [("name", name), ("offering", "h100-1x"), ("ends_at", "2027-01-20T12:00"), ("_zone", zone)];
        let ordered = browser.submit(ORDER, &fields).await?;
        assert!(
            browser.get(ordered.location()).await?.html.contains(&format!("20 Jan 2027, {shown}")),
            "{name}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn an_uploaded_logo_and_a_colour_reach_every_frame() -> Result<()> {
    let world = without_nodes().await?;
    let (operator, mut stranger) =
        (Browser::new(&world).signed_in(OPERATOR_EMAIL).await?, Browser::new(&world));
    let refused = operator.upload("/admin/brand/logo", &[], Some(b"<svg/>")).await?;
    assert!(refused.status == 422 && refused.html.contains("export it as a PNG"));
    assert_eq!(operator.upload("/admin/brand/logo", &[], Some(&sample_logo())).await?.status, 303);
    world
        .services
        .iam
        .set_brand(&world.operator, request(json!({ "name": "Nord", "colour": "#002060" }))?)
        .await?;

    for page in ["/pricing", "/nowhere"] {
        let html = stranger.get(page).await?.html;
        let files: Vec<_> = html.split('"').filter(|part| part.starts_with("/brand/")).collect();
        assert_eq!(files.len(), 3, "the icon, the colours and the logo on {page}");
        for file in files {
            let answer = stranger.get(file).await?;
            assert!(answer.headers["cache-control"].to_str()?.contains("immutable"), "{file}");
            assert!(answer.html.contains("PNG") || answer.html.contains("light-dark(#002060,"), "{file}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_first_visit_is_small_and_its_files_are_kept_for_good() -> Result<()> {
    let world = World::start().await?;
    let mut browser = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
    let page = browser.get("/admin").await?.html;
    let folder = page.split('"').find_map(|part| part.strip_suffix("console.css")).context("no styles")?;
    let mut size = async |name: &str| -> Result<usize> {
        browser.headers.remove("accept-encoding");
        let plain =
            to_bytes(browser.send("GET", &format!("{folder}{name}"), "").await?.into_body(), usize::MAX)
                .await?;
        browser.headers.insert("accept-encoding", "gzip, deflate, br".parse()?);
        let (head, body) = browser.send("GET", &format!("{folder}{name}"), "").await?.into_parts();
        assert_eq!(head.headers["content-encoding"], "gzip");
        assert!(head.headers["cache-control"].to_str()?.contains("immutable"));
        let (packed, mut unpacked) = (to_bytes(body, usize::MAX).await?, Vec::new());
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut unpacked)?;
        assert!(unpacked == plain, "{name}");
        Ok(packed.len())
    };
    let mut before_wasm = page.len();
    for name in ["console.css", "logo.svg", "boot.js", "islands.js"] {
        before_wasm += size(name).await?;
    }
    let wasm = size("islands_bg.wasm").await?;
    assert!(before_wasm < 100_000 && wasm < 400_000, "{before_wasm} bytes, and then {wasm}");
    Ok(())
}

#[tokio::test]
async fn an_offering_chosen_before_signing_in_is_still_chosen_after() -> Result<()> {
    let world = World::start().await?;
    world.create_user("new@example.com", "Test user", true, None).await?;
    let mut browser = Browser::new(&world);
    assert_eq!(browser.get("/order/h100-8x").await?.location(), "/sign-up");
    assert!(browser.get("/sign-up").await?.html.contains("/sign-in?next=%2Forder%2Fh100-8x"));
    let mut browser = browser.signed_in("new@example.com").await?;
    assert_eq!(browser.get("/order/h100-8x").await?.location(), "/new-org");
    assert_eq!(
        browser.submit("/new-org", &[("name", "acme")]).await?.location(),
        format!("{ORDER}?offering=h100-8x")
    );
    assert_eq!(browser.get("/order/h100-8x").await?.location(), format!("{ORDER}?offering=h100-8x"));
    Ok(())
}
