//! The order form for a cluster, with the price of all its nodes.

use berth_compute::MAX_CLUSTER_NODES;
use berth_wire::{
    catalog::{Isolation, Listing, Purchase},
    policy::Policy,
    training::{ClusterKind, CreateCluster},
};

use super::placed;
use crate::pages::{
    capacity::purchase::{self, Ways},
    prelude::*,
    shared::listings,
    tenant::{
        catalog,
        new_instance::{ends_at, remedy},
        order_fields::{Menu, own_image, place_errors},
    },
};

const USUAL_NODES: i32 = 2;

fn request(visit: &Visit) -> Result<CreateCluster> {
    let mut request = read!(
        visit.form,
        CreateCluster {
            name,
            kind,
            offering,
            nodes,
            labels,
            purchase,
            reservation,
            wait_until,
            priority,
            image,
            command,
            env,
            secrets,
            startup_script,
            root,
            volumes,
            region,
            ends_at
        }
    )?;
    let bought = purchase::chosen(&visit.form);
    request.purchase = request.purchase.filter(|_| bought != Purchase::OnDemand);
    request.reservation = request.reservation.filter(|_| bought == Purchase::Reserved);
    request.image = own_image(&visit.form)?.or(request.image);
    Ok(request)
}

/// What so many nodes cost, and whether their order will wait for approval.
pub(super) fn price_of(listing: &Listing, policy: &Policy, bought: Purchase, nodes: i32) -> AnyView {
    let hourly =
        purchase::hourly(listing, bought).map(|hourly| hourly.times(nodes.clamp(0, MAX_CLUSTER_NODES)));
    let Some(hourly) = hourly.filter(|_| bought != Purchase::Reserved) else {
        return purchase::headline(listing, bought);
    };
    let approval = catalog::needs_approval(policy, Some(hourly))
        .then(|| view! { <Notice tone=Tone::Warning text="This order will wait for approval, under the org's policy." /> });
    view! {
        <p class="figure">{price(hourly, listing.currency)} <small>{format!(" an hour for {}", count(nodes, "node"))}</small></p>
        {approval}
        {listings::announcement(listing, bought)}
    }
    .into_any()
}

fn summary(tenant: &Tenant, listing: &Listing, policy: &Policy) -> AnyView {
    let (offering, bought) = (&listing.offering, purchase::chosen(&tenant.form));
    let nodes = tenant.form.field("nodes").unwrap_or(USUAL_NODES).clamp(1, MAX_CLUSTER_NODES);
    let facts = Facts::new()
        .row("GPUs", format!("{} × {}", grouped(offering.gpus * nodes), gpu_name(&offering.gpu_model)))
        .row("Each node", listings::host(offering))
        .row("Fabric", listings::fabrics(listing).unwrap_or_else(|| "None".to_owned()))
        .maybe(
            "Room",
            (bought != Purchase::Reserved).then(|| listings::availability(catalog::room(policy, listing))),
        );
    Card::new(&offering.name)
        .aside(view! { <Simulated when=listings::is_simulated(listing) /> })
        .body((price_of(listing, policy, bought, nodes), facts.view()))
}

fn kind_choice(kind: &ClusterKind) -> Choice {
    Choice::new(kind, kind.label()).note(match kind {
        ClusterKind::Instances => "Your image on every node, set up for torchrun and MPI.",
        ClusterKind::Kubernetes => "A kubeconfig for a namespace on your own nodes.",
        ClusterKind::Slurm => "Your own Slurm, with a login for each member of the project.",
    })
}

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require(Permission::InstanceManage)?;
    let (mut menu, here) = (Menu::load(&tenant).await?, tenant.project_paths()?);
    menu.on_sale.retain(|listing| {
        listing.offering.isolation == Isolation::DedicatedNode && listing.offering.gpus > 0
    });
    menu.volumes.retain(|volume| volume.shared);
    let ways = match menu.chosen(&tenant.form).or(menu.on_sale.first()) {
        Some(listing) => Some(Ways::load(&tenant, listing).await?.without_spot()),
        None => None,
    };
    let page = || {
        let page = Page::new("Order a cluster").under("Clusters", here.clusters());
        let Some(ways) = ways else {
            let text =
                "A cluster is made of dedicated nodes, and none is on sale to this org. Ask the operator.";
            return page.body(view! { <Empty icon=LuBoxes title="Nothing to order" text=text /> });
        };
        let quote = menu.chosen(&tenant.form).map(|listing| summary(&tenant, listing, &menu.policy));
        let summary = view! {
            <div id="summary" data-live="">{quote}</div>
            {tenant.same_request(&here.clusters(), request(&tenant))}
        };
        let (kinds, remedy, menu) =
            (ClusterKind::ALL.iter().map(kind_choice).collect(), remedy(&tenant), menu.clone());
        page.lede("It gets all of its nodes or none, and is charged once it is whole.").body(view! {
            <PostForm submit="Place order" cancel=here.clusters() remedy=remedy summary=summary.into_any()>
                {ways.alternatives()}
                <div class="pair">
                    <Input name="name" label="Name" hint="Up to 50 lower-case letters, digits and hyphens. Its members are NAME-0, NAME-1 and so on." autofocus=true />
                    <Input name="nodes" label="Nodes" kind="number" value=USUAL_NODES.to_string() hint=format!("From 1 to {MAX_CLUSTER_NODES}.") />
                </div>
                <Radios name="kind" label="Kind" choices=kinds value=ClusterKind::Instances.as_str() />
                {menu.main_fields()}
                {ways.fields(false)}
                {ends_at(None, menu.policy.max_lifetime_hours)}
                {purchase::waiting_fields()}
                {menu.folded_fields_of_cluster()}
            </PostForm>
        })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let compute = &tenant.services.compute;
    let ordered = async {
        compute
            .create_cluster(&tenant.writer()?, &tenant.org, &tenant.project_ref()?, request(&tenant)?)
            .await
    };
    let ordered = ordered.await.map_err(|error| place_errors(&tenant.form, error));
    let Some(cluster) = tenant.accept(ordered)? else { return show(tenant).await };
    placed(&tenant, &cluster, &format!("Ordered {}.", cluster.name)).await
}
