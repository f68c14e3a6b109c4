//! Starting, stopping or deleting several instances.

use berth_compute::InstancePath;
use berth_types::InstanceId;
use berth_wire::compute::{Instance, StartInstance};

use crate::pages::{
    capacity::purchase,
    prelude::*,
    shared::several::{self, Question, Row, Stakes, Tally},
};

pub(super) const ACTIONS: &[(&str, &str)] = &[("start", "Start"), ("stop", "Stop"), ("delete", "Delete")];

/// The list can show other projects' instances too, so each is looked for where the caller can manage them.
async fn ticked(tenant: &Tenant) -> Result<Vec<(InstancePath, Instance)>> {
    tenant.require(Permission::InstanceManage)?;
    let ids: Vec<InstanceId> = several::ids(tenant)?;
    let found = tenant.services.compute.instances_among(&tenant.ctx, &tenant.org, &ids).await?;
    let located = |one: Instance| {
        (
            InstancePath { org: tenant.org.clone(), project: one.project_id.into(), instance: one.id.into() },
            one,
        )
    };
    Ok(found.into_iter().map(located).collect())
}

pub async fn show(tenant: Tenant) -> Reply {
    let (instances, list) = (ticked(&tenant).await?, ("Instances", tenant.project_paths()?.instances()));
    let action = tenant.form.given("action");
    let (verb, stakes, effect) = match action {
        Some("start") => (
            "Start",
            Stakes::None,
            "Each is a new order, at today's price and bought in the same way as before. The org's policy can make it wait for approval.",
        ),
        Some("delete") => (
            "Delete",
            Stakes::Destruction,
            "Their programs are ended, and their home disks, /scratch, ports and logs are lost for good. Their volumes stay, \
             and are still charged.",
        ),
        _ => (
            "Stop",
            Stakes::Loss,
            "Their programs are ended, and files that are on no home disk or volume are lost. An order that waits is \
             cancelled. Charging for them ends at once, unless a reservation pays for them.",
        ),
    };
    let on_sale = if action == Some("start") { super::catalog::load(&tenant).await? } else { Vec::new() };
    let note = |one: &Instance| match verb {
        "Start" => {
            let listing = on_sale.iter().find(|listing| listing.offering.name == one.offering);
            let hourly = listing
                .and_then(|listing| Some(price(purchase::hourly(listing, one.purchase)?, listing.currency)));
            Some(hourly.map_or("Not on sale".to_owned(), |hourly| format!("{hourly} an hour")))
        }
        "Stop" => one.home_gib.is_none().then(|| "No home disk".to_owned()),
        _ => None,
    };
    let row = |(_, one): &(_, Instance)| Row {
        id: one.id.to_string(),
        name: format!("{}/{}", one.project, one.name),
        state: view! { <span class="inline">{note(one)} {state(one.state)}</span> }.into_any(),
    };
    let question = Question { verb, noun: "instance", list, effect, stakes };
    tenant.render(|| question.page(instances.iter().map(row).collect(), || ().into_any())).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let (instances, action) =
        (ticked(&tenant).await?, tenant.form.given("action").unwrap_or_default().to_owned());
    let confirmed = if action == "delete" { several::confirm(&tenant, "instance") } else { Ok(()) };
    let Some(()) = tenant.attempt(confirmed)? else { return show(tenant).await };
    let (compute, mut tally) = (&tenant.services.compute, Tally::default());
    for (path, instance) in &instances {
        let ctx = tenant.writer_for(instance.id)?;
        let result = match action.as_str() {
            "start" => compute.start_instance(&ctx, path, StartInstance::default()).await.map(drop),
            "delete" => compute.delete_instance(&ctx, path).await.map(drop),
            _ => compute.stop_instance(&ctx, path).await.map(drop),
        };
        tally.add(&instance.name, result)?;
    }
    let outcome = match action.as_str() {
        "start" => "Ordered the start of",
        "delete" => "Deleting",
        _ => "Stopping",
    };
    tally.report(&tenant, &tenant.project_paths()?.instances(), outcome, "instance").await
}
