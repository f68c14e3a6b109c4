//! The regions.

use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let regions = operator.services.catalog.regions(&operator.ctx, &operator.sortable_paging()).await?;
    let pools = operator.services.compute.capacity(&operator.ctx, WHOLE).await?.items;
    let pools_in = |name: String| pools.iter().filter(move |pool| pool.region == name);
    let page = || {
        let table = Sorted::page(&regions)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .table("Regions")
            .column("Name", |region| link(paths::admin("regions", &region.name), &region.name))
            .column("Display name", |region| region.display_name.clone())
            .number("Pools", |region| grouped(pools_in(region.name.clone()).count()))
            .number("GPUs", |region| {
                grouped(pools_in(region.name.clone()).map(|pool| pool.gpus).sum::<i32>())
            })
            .or(view! {
                <Empty icon=LuGlobe title="No regions" text="Create one for each site, then a pool in it." />
            });
        Page::new("Regions")
            .lede("The places that tenants choose between. An instance stays in its region.")
            .actions(view! {
                <LinkButton
                    href="/admin/new-region"
                    label="New region"
                    icon=LuPlus
                    look=Look::Primary
                    unless=operator.lacks(Permission::CatalogManage)
                />
            })
            .body(table)
    };
    operator.render(page).await
}
