//! The parts of an instance's page on the hardware under it: incidents, downtime and cleaning.

use berth_compute::InstancePath;
use berth_wire::{
    PageQuery,
    cleaning::{InstanceReceipt, ReceiptFilter},
    compute::Instance,
    incidents::{Downtime, Incident, IncidentKind, IncidentState, OrgIncident},
};

use super::receipts::download_link;
use crate::pages::{
    prelude::*,
    shared::{incidents, receipts},
};

const DOWNTIMES: &PageQuery = &PageQuery::first(10);
const RECEIPTS: &PageQuery = &PageQuery::first(4);

pub struct Health {
    incidents: Vec<Incident>,
    downtime: berth_wire::Page<Downtime>,
    receipts: Vec<InstanceReceipt>,
}

impl Health {
    pub async fn load(tenant: &Tenant, path: &InstancePath, instance: &Instance) -> Result<Self> {
        let (compute, ctx, org) = (&tenant.services.compute, &tenant.ctx, &tenant.org);
        let touches = |open: &OrgIncident| {
            open.instances.iter().any(|one| one.project == instance.project && one.name == instance.name)
        };
        let open = compute.org_incidents(ctx, org).await?;
        let own = ReceiptFilter { instance: Some(instance.id) };
        Ok(Self {
            incidents: open.into_iter().filter(touches).map(|open| open.incident).collect(),
            downtime: compute.instance_downtime(ctx, path, DOWNTIMES).await?,
            receipts: compute.receipts(ctx, org, &own, RECEIPTS).await?.items,
        })
    }

    pub fn incidents(&self, tenant: &Tenant) -> AnyView {
        let notice = |incident: &Incident| {
            let effect = match (incident.kind, incident.state) {
                (IncidentKind::Maintenance, IncidentState::Scheduled) => {
                    " This instance then restarts on another node, and files that are on no home disk or volume are lost."
                }
                _ => "",
            };
            let text = format!(
                "{}: {}. {}.{effect}",
                incident.kind.label(),
                incident.title,
                incidents::period(incident)
            );
            let remedy = Some((incidents::tenant_path(tenant, incident), "See the updates"));
            view! { <Notice tone=incidents::tone(incident) text=text remedy=remedy /> }
        };
        self.incidents.iter().map(notice).collect_view().into_any()
    }

    pub fn downtime(&self) -> Option<AnyView> {
        let item = |down: &Downtime| {
            let length = duration(down.ended_at.unwrap_or(scene().now) - down.started_at);
            let so_far = if down.ended_at.is_none() { " so far" } else { "" };
            let sla = if down.counts_against_sla { "Counts against the SLA" } else { "Announced in time" };
            let what =
                two_lines(strong(format!("{}, {length}{so_far}", down.cause.label())), Some(sla.to_owned()));
            view! { <li>{what} {when(down.started_at)}</li> }
        };
        let (items, card) = (&self.downtime.items, Card::new("Downtime"));
        let card = match self.downtime.next_cursor {
            Some(_) => card.note(format!("The latest {}. The API has all.", items.len())),
            None => card,
        };
        (!items.is_empty())
            .then(|| card.body(view! { <ul class="items">{items.iter().map(item).collect_view()}</ul> }))
    }

    pub fn receipts(&self, tenant: &Tenant, instance: &Instance) -> Option<AnyView> {
        let item = |one: &InstanceReceipt| {
            let what =
                view! { <span class="inline">{one.when.label()} {receipts::result(&one.receipt)}</span> };
            view! { <li>{two_lines(what, Some(one.receipt.device.clone()))} {download_link(tenant, &one.receipt)}</li> }
        };
        let all = more(paths::with(&tenant.paths().receipts(), "instance", instance.id), "All receipts");
        let items = self.receipts.iter().map(item).collect_view();
        (!self.receipts.is_empty()).then(|| {
            Card::new("Cleaning receipts").aside(all).body(view! { <ul class="items centred">{items}</ul> })
        })
    }
}
