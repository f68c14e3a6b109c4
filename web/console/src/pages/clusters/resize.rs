//! Growing and shrinking a cluster.

use berth_wire::training::{ClusterState, ResizeCluster};

use super::{form_page, load, new::price_of, path, placed};
use crate::pages::{
    prelude::*,
    tenant::{catalog, new_instance::remedy},
};

pub async fn show(tenant: Tenant) -> Reply {
    let (cluster, project) = (load(&tenant, Permission::InstanceManage).await?, tenant.project_paths()?);
    let (on_sale, policy) =
        (catalog::load(&tenant).await?, tenant.services.compute.policy(&tenant.ctx, &tenant.org).await?);
    let page = || {
        let more = tenant.form.field("nodes").unwrap_or(cluster.nodes).saturating_sub(cluster.nodes);
        let listing = on_sale.iter().find(|listing| listing.offering.name == cluster.offering);
        let effect = match listing {
            Some(listing) if more > 0 => Some(price_of(listing, &policy, cluster.purchase, more)),
            _ if more < 0 => {
                let text = format!(
                    "{} of the highest ranks go at once, with their /scratch.",
                    count(more.unsigned_abs() as usize, "member")
                );
                Some(view! { <Notice tone=Tone::Warning text=text /> }.into_any())
            }
            _ => None,
        };
        let summary = view! { <div id="summary" class="fields" data-live="">{effect}</div> }.into_any();
        let lede = format!(
            "It has {}. A change of size interrupts what runs on all of them.",
            count(cluster.nodes, "node")
        );
        let (here, nodes) = (project.cluster(&cluster.name), cluster.nodes.to_string());
        form_page("Resize", &cluster, &project).lede(lede).body(view! {
            <PostForm submit="Resize cluster" cancel=here remedy=remedy(&tenant) summary=summary>
                <Input name="nodes" label="Nodes" kind="number" value=nodes autofocus=true />
                <Input name="wait_until" label="Wait until" kind="datetime-local" optional=true hint="If capacity or quota is short, the new members queue until then." />
            </PostForm>
        })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let resized = async {
        let request = read!(tenant.form, ResizeCluster { nodes, wait_until })?;
        tenant.services.compute.resize_cluster(&tenant.writer()?, &path(&tenant)?, request).await
    }
    .await;
    let Some(cluster) = tenant.accept(resized)? else { return show(tenant).await };
    let nodes = count(cluster.nodes, "node");
    if cluster.state == ClusterState::Resizing {
        return placed(&tenant, &cluster, &format!("It is growing to {nodes}.")).await;
    }
    tenant.done(&tenant.project_paths()?.cluster(&cluster.name), format!("It has {nodes} now.")).await
}
