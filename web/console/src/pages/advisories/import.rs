//! Uploading a bulletin.

use berth_wire::advisories::ExposureCounts;

use super::{LIST, path};
use crate::{http::upload::MAX_LONE_FILE_BYTES, pages::prelude::*};

pub async fn show(operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let page = || {
        let hint = format!(
            "CSAF 2.0, in JSON. At most {} KiB here. The CLI takes 4 MiB.",
            MAX_LONE_FILE_BYTES / 1024
        );
        let route = format!("/v1{LIST}");
        let clients = Clients::of_file(
            &operator.settings().url(&route),
            &route,
            &serde_json::json!({}),
            "bulletin.json",
            "application/json",
        );
        Page::new("Import a bulletin")
            .under("Advisories", LIST)
            .narrow()
            .lede("Every node is judged at once. A revision replaces its advisory.")
            .body(view! {
                <PostForm submit="Import" cancel=LIST uploads=true>
                    <Input name="file" label="File" kind="file" hint=hint />
                </PostForm>
                <SameRequest clients=clients lacking=None />
            })
    };
    operator.render(page).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::FleetManage)?;
    let imported = async {
        let file = operator.form.file_within(MAX_LONE_FILE_BYTES)?;
        operator.services.advisories.import(&operator.writer()?, &file).await
    }
    .await;
    let Some(advisory) = operator.accept(imported)? else { return show(operator).await };
    let ExposureCounts { affected, unknown, .. } = advisory.exposure;
    let message = format!(
        "Imported {}: {} affected, and {} unknown.",
        advisory.name,
        count(affected, "node"),
        grouped(unknown)
    );
    operator.done(&path(&advisory), message).await
}
