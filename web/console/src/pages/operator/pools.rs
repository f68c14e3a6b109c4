//! The pools.

use berth_wire::catalog::Pool;

use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let pools = operator.services.catalog.pools(&operator.ctx, &operator.sortable_paging()).await?;
    let capacity = operator.services.compute.capacity(&operator.ctx, WHOLE).await?.items;
    let nodes =
        |pool: &Pool| capacity.iter().find(|found| found.pool == pool.name).map(|found| grouped(found.nodes));
    let page = || {
        let table = Sorted::page(&pools)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("GPU", |one| &one.gpu_model)
            .by("Region", |one| &one.region)
            .table("Pools")
            .column("Name", |pool| link(paths::admin("pools", &pool.name), &pool.name))
            .column("GPU", gpu)
            .wide()
            .column("Region", |pool| pool.region.clone())
            .wide()
            .column("Fabric", |pool| or_dash(pool.fabric.clone()))
            .wide()
            .column("Sharing", |pool| pool.sharing.label())
            .wide()
            .number("Spares", |pool| or_dash((pool.spare_nodes > 0).then(|| grouped(pool.spare_nodes))))
            .number("Nodes", |pool| or_dash(nodes(pool)))
            .or(view! {
                <Empty icon=LuLayers title="No pools" text="Create one for each GPU model in a region." />
            });
        Page::new("Pools")
            .lede("Nodes with one GPU model, in one region and one Kubernetes cluster.")
            .actions(view! {
                <LinkButton
                    href="/admin/new-pool"
                    label="New pool"
                    icon=LuPlus
                    look=Look::Primary
                    unless=operator.lacks(Permission::CatalogManage)
                />
            })
            .body(table)
    };
    operator.render(page).await
}

pub(super) fn gpu(pool: &Pool) -> String {
    format!("{} {} {} GiB", pool.gpu_vendor.label(), gpu_name(&pool.gpu_model), pool.gpu_memory_gib)
}

pub(super) fn pool_choice(pool: &Pool) -> Choice {
    Choice::new(&pool.name, &pool.name).note(format!(
        "{} · {} · {}",
        gpu(pool),
        pool.region,
        pool.sharing.label()
    ))
}
