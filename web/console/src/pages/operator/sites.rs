//! The sites.

use crate::pages::{prelude::*, shared::names::named_link};

pub async fn show(operator: Operator) -> Reply {
    let sites = operator.services.fleet.sites(&operator.ctx, &operator.sortable_paging()).await?;
    let page = || {
        let table = Sorted::page(&sites).named(|one| &one.name).by("Name", |one| &one.name).by("Region", |one| &one.region).by("Racks", |one| one.racks).table("Sites")
            .column("Name", |site| named_link(paths::admin("sites", &site.name), &site.name, &site.display_name))
            .column("Region", |site| site.region.clone())
            .number("Racks", |site| grouped(site.racks))
            .or(view! { <Empty icon=LuWarehouse title="No sites" text="Create one, or import nodes with their sites and racks." /> });
        let unless = operator.lacks(Permission::FleetManage);
        Page::new("Sites")
            .lede("The buildings or halls that racks stand in. Tenants do not see them.")
            .actions(view! { <LinkButton href="/admin/new-site" label="New site" icon=LuPlus look=Look::Primary unless=unless /> })
            .body(table)
    };
    operator.render(page).await
}
