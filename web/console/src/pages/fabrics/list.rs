//! The fabrics.

use super::{badge, path};
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let fabrics = operator.services.fabrics.fabrics(&operator.ctx, &operator.sortable_paging()).await?;
    let page = || {
        let text = "Until you define one, Berth keeps no orgs apart on the network between nodes.";
        let table = Sorted::page(&fabrics)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("Region", |one| &one.region)
            .by("Nodes", |one| one.nodes)
            .table("Fabrics")
            .column("Name", |fabric| two_lines(link(path(fabric), &fabric.name), Some(fabric.label.clone())))
            .column("State", badge)
            .wide()
            .column("Region", |fabric| fabric.region.clone())
            .wide()
            .column("Kind", |fabric| fabric.kind.label())
            .wide()
            .column("Manager", |fabric| or_dash(fabric.manager.map(Label::label)))
            .wide()
            .number("Partitions", |fabric| grouped(fabric.partitions))
            .number("Nodes", |fabric| grouped(fabric.nodes))
            .or(view! { <Empty icon=LuWaypoints title="No fabrics" text=text /> });
        let unless = operator.lacks(Permission::FleetManage);
        Page::new("Fabrics")
            .lede("The networks between nodes. On each, every org gets an InfiniBand partition or a VLAN of its own.")
            .actions(view! { <LinkButton href="/admin/new-fabric" label="New fabric" icon=LuPlus look=Look::Primary unless=unless /> })
            .body(table)
    };
    operator.render(page).await
}
