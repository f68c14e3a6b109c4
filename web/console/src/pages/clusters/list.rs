//! A project's clusters.

use berth_wire::training::Cluster;

use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require(Permission::InstanceRead)?;
    let (compute, project) = (&tenant.services.compute, tenant.project_paths()?);
    let clusters = compute
        .training_clusters(&tenant.ctx, &tenant.org, Some(&tenant.project_ref()?), &tenant.sortable_paging())
        .await?;
    let page = || {
        let text =
            "A cluster is dedicated nodes on one fabric, as plain machines, as Kubernetes or as Slurm.";
        let empty = view! { <Empty icon=LuBoxes title="No clusters yet" text=text /> };
        let table = Sorted::page(&clusters)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("State", |one| one.state)
            .by("Nodes", |one| one.nodes)
            .by("Created", |one| one.created_at)
            .table("Clusters")
            .keyed(|cluster: &Cluster| cluster.id)
            .column("Name", |cluster| link(project.cluster(&cluster.name), &cluster.name))
            .column("State", |cluster| state(cluster.state))
            .wide()
            .column("Kind", |cluster| cluster.kind.label())
            .wide()
            .column("Offering", |cluster| two_lines(cluster.offering.clone(), cluster.region.clone()))
            .number("Nodes", |cluster| grouped(cluster.nodes))
            .wide()
            .number("GPUs", |cluster| format!("{} × {}", grouped(cluster.gpus), gpu_name(&cluster.gpu_model)))
            .wide()
            .number("Created", |cluster| when(cluster.created_at));
        let unless = tenant.lacks(Permission::InstanceManage);
        Page::new("Clusters")
            .live()
            .actions(view! { <LinkButton href=project.new_cluster() label="Order a cluster" icon=LuPlus look=Look::Primary unless=unless /> })
            .body(table.or(empty))
    };
    tenant.render(page).await
}
