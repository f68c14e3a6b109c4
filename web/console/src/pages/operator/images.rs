//! The container images that tenants can run.

use super::retirement;
use crate::pages::{prelude::*, shared::names::named_link};

pub async fn show(operator: Operator) -> Reply {
    let images = operator.services.catalog.all_images(&operator.ctx, &operator.sortable_paging()).await?;
    let page = || {
        let table = Sorted::page(&images)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("State", |one| one.retired)
            .table("Images")
            .column("Name", |image| {
                named_link(paths::admin("images", &image.name), &image.name, &image.display_name)
            })
            .column("State", |image| match image.withdrawal_reason {
                Some(_) if !image.retired => view! { <Badge tone=Tone::Bad text="Withdrawn" /> }.into_any(),
                _ => retirement::badge(image.retired).into_any(),
            })
            .wide()
            .column("Reference", |image| mono(&image.reference))
            .wide()
            .column("Runs as", |image| if image.root { "root" } else { "User 1000" })
            .column("GPUs", |image| image.gpu_vendor.map_or("Any", Label::label))
            .or(view! {
                <Empty icon=LuDisc3 title="No images" text="Add one. Every offering needs a default image." />
            });
        Page::new("Images")
            .lede("The container images that tenants can run.")
            .actions(view! {
                <LinkButton
                    href="/admin/new-image"
                    label="New image"
                    icon=LuPlus
                    look=Look::Primary
                    unless=operator.lacks(Permission::CatalogManage)
                />
            })
            .body(table)
    };
    operator.render(page).await
}
