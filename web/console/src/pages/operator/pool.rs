//! Editing a pool.

use berth_wire::catalog::{Pool, Sharing, UpdatePool};

use super::pools::gpu;
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let pool = operator.services.catalog.pool(&operator.ctx, &operator.param("pool")?).await?;
    let unless = operator.lacks(Permission::CatalogManage);
    let page = || {
        let (delete, edited) = (format!("{}/delete", paths::admin("pools", &pool.name)), pool.clone());
        let rating = format!("{}/rating", paths::admin("pools", &pool.name));
        let source = pool
            .device_class
            .as_ref()
            .map_or("a device plugin".to_owned(), |class| format!("DRA claims of {class}"));
        Page::new(&pool.name)
            .under("Pools", "/admin/pools")
            .narrow()
            .lede(format!("{} in {}, on the cluster {}. Its GPUs come from {source}.", gpu(&pool), pool.region, pool.cluster))
            .actions(view! {
                <LinkButton
                    href=paths::with("/admin/nodes", "pool", &pool.name)
                    label="Nodes"
                    icon=LuServer
                />
                <LinkButton href=format!("{}/baseline", paths::admin("pools", &pool.name)) label="Baseline" icon=LuShieldCheck />
                <LinkButton href=rating label="Rate its power" icon=LuZap unless=operator.lacks(Permission::FleetManage) />
                <LinkButton href=format!("{}/cluster-settings", paths::admin("pools", &pool.name)) label="For clusters" icon=LuBoxes />
                <LinkButton href=delete label="Delete" icon=LuTrash2 look=Look::Danger unless=unless.clone() />
            })
            .body(view! {
                <PostForm submit="Save" version=pool.version cancel="/admin/pools" unless=unless>
                    {changeable_fields(Some(edited))}
                </PostForm>
            })
    };
    operator.render(page).await
}

pub(super) fn changeable_fields(pool: Option<Pool>) -> AnyView {
    let choice = |sharing: &Sharing| {
        Choice::new(sharing, sharing.label()).note(match sharing {
            Sharing::None => "Sells dedicated nodes only.",
            Sharing::Sandbox => "Orgs share nodes, each inside the sandbox named below.",
            Sharing::SharedKernel => {
                "Orgs share nodes as plain containers. This records that you accept that risk."
            }
        })
    };
    let fabric_hint = match &pool {
        None => "The network between its nodes, as the catalog shows it.",
        Some(_) => "The network between its nodes, as the catalog shows it. Left empty, it stays as it is.",
    };
    let spares = pool.as_ref().map_or(0, |pool| pool.spare_nodes).to_string();
    let (fabric, sharing, class) =
        pool.map_or((None, Sharing::None, None), |pool| (pool.fabric, pool.sharing, pool.runtime_class));
    view! {
        <Input name="fabric" label="Fabric" value=fabric.unwrap_or_default() optional=true hint=fabric_hint />
        <Radios
            name="sharing"
            label="Sharing"
            choices=Sharing::ALL.iter().map(choice).collect()
            value=sharing.as_str()
        />
        <Input
            name="runtime_class"
            label="RuntimeClass"
            value=class.unwrap_or_default()
            optional=true
            hint="Only for a sandbox, such as kata."
        />
        <Input
            name="spare_nodes"
            label="Spare nodes"
            kind="number"
            value=spares
            hint="How many Berth keeps to replace failed ones. They sell only as spot."
        />
    }
    .into_any()
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::CatalogManage)?;
    let (catalog, request) = (
        &operator.services.catalog,
        read!(operator.form, UpdatePool { fabric, sharing, runtime_class, spare_nodes }),
    );
    let pool =
        async { catalog.update_pool(&operator.writer()?, &operator.param("pool")?, request?).await }.await;
    let Some(pool) = operator.accept(pool)? else { return show(operator).await };
    let message = format!("Saved the pool {}. It applies to what starts from now on.", pool.name);
    operator.done("/admin/pools", message).await
}
