//! A node's first tab: why it is off sale and what is being done, its GPUs, and who has them.

use berth_kernel::Error;
use berth_wire::{
    PageQuery,
    fleet::{FleetNode, Node},
    health::{CareFilter, Fault, Remedy, Ticket},
};

use super::{page, path};
use crate::pages::{
    operator::{capacity::Shares, hardware, layout, remedies},
    prelude::*,
};

pub async fn show(operator: &Operator, sold: &FleetNode) -> Reply {
    let (compute, ctx, node, one) =
        (&operator.services.compute, &operator.ctx, &sold.node, &PageQuery::first(1));
    let open = CareFilter { open: Some(true), node: Some(node.name.parse().map_err(Error::internal)?) };
    let remedy = compute.remedies(ctx, &open, one).await?.items.pop();
    let ticket = compute.tickets(ctx, &open, one).await?.items.pop();
    let divided = compute.layout(ctx, &node.id.into()).await?;
    let fault = operator.services.fleet.faults(ctx, &node.id.into(), one).await?.items.pop();
    let fault = fault.filter(|fault| operator.now() - fault.recorded_at < time::Duration::DAY);
    let body = || {
        let shares = Shares::of_node(sold);
        let note = format!("{}{}", if node.slices.is_some() { "Slices: " } else { "" }, shares.words());
        let gpus = Card::new("GPUs").note(note).aside(shares.cells()).body(hardware::gpus(&node.gpus));
        let above = vec![
            ticket
                .as_ref()
                .map(ticket_notice)
                .or_else(|| fault.as_ref().map(|fault| fault_notice(sold, fault))),
            remedy.as_ref().map(|remedy| remedy_card(operator, remedy)),
            (!node.holds.is_empty()).then(|| holds(operator, node)),
        ];
        let (main, side) = ([gpus, layout::card(&divided)], [details(operator, sold), power(node)]);
        view! { {above} <div class="split"><div class="column">{main}</div> <div class="column">{side}</div></div> }
    };
    operator.render(|| page(operator, node, body().into_any())).await
}

fn ticket_notice(ticket: &Ticket) -> AnyView {
    let remedy = Some((paths::admin("tickets", ticket.id), "See the ticket"));
    view! { <Notice tone=Tone::Bad text=format!("{} A repair ticket is open.", ticket.reason) remedy=remedy /> }
        .into_any()
}

/// What an alert that has led here was about, and whom it touches.
fn fault_notice(sold: &FleetNode, fault: &Fault) -> AnyView {
    let orgs =
        joined(&sold.orgs).map_or("No org is on it now.".to_owned(), |orgs| format!("On it now: {orgs}."));
    let text = format!(
        "Its latest fault, {}: {}. {orgs}",
        relative_time(fault.recorded_at, scene().now),
        fault.summary.trim_end_matches('.')
    );
    let remedy = Some((paths::with(&path(&sold.node), "tab", "health"), "See the evidence"));
    view! { <Notice tone=Tone::Warning text=text remedy=remedy /> }.into_any()
}

fn remedy_card(operator: &Operator, remedy: &Remedy) -> AnyView {
    let limited =
        remedies::is_held_up(remedy).then(|| view! { <Notice tone=Tone::Bad text=remedies::LIMITED /> });
    Card::new(format!("Remedy: {}", remedy.action.label()))
        .note(&remedy.cause)
        .aside(remedies::go_ahead(operator, remedy))
        .body(view! { {limited} <Steps steps=remedies::steps(remedy.action, remedy.step) /> })
}

fn holds(operator: &Operator, node: &Node) -> AnyView {
    let table = Table::new("Holds", &node.holds)
        .keyed(|hold| hold.id)
        .column("Hold", |hold| two_lines(strong(hold.kind.label()), Some(hold.reason.clone())))
        .wide()
        .column("Owner", |hold| hold.owner.clone())
        .column("Drains it", |hold| if hold.drains { "Yes" } else { "No" })
        .wide()
        .number("Since", |hold| when(hold.since))
        .actions(|hold| {
            let automatic =
                (!hold.releasable).then(|| "This hold ends by itself when its cause does.".to_owned());
            let unless = operator.lacks(Permission::FleetManage).or(automatic);
            let action = format!("{}/holds/{}/delete", path(node), hold.id);
            view! { <ActionButton action=action label="Release" unless=unless /> }
        });
    Card::new("Holds").note("The node goes on sale when it has none.").body(table.view())
}

fn details(operator: &Operator, FleetNode { node, orgs, dedicated, spare, .. }: &FleetNode) -> AnyView {
    let named = |org: &String| match operator.lacks(Permission::OrgRead) {
        None => link(paths::admin("orgs", org), org),
        Some(_) => view! { <span>{org.clone()}</span> }.into_any(),
    };
    let links = orgs.iter().map(named).collect_view();
    let links = (!orgs.is_empty()).then(|| view! { <span class="inline">{links}</span> });
    let certificate = match (node.certificate_expires_at, node.enrolled_at) {
        (Some(expiry), _) => format!("Until {}", exact_time(expiry)),
        (None, Some(_)) => "Revoked".to_owned(),
        (None, None) => "None yet".to_owned(),
    };
    let facts = Facts::new()
        .or_dash(if *dedicated { "Dedicated to" } else { "Orgs" }, links)
        .row("Pool", link(paths::admin("pools", &node.pool), &node.pool))
        .maybe("Spare", spare.then_some("Kept to replace a failed node, so it sells only as spot"))
        .row("Region", node.region.clone())
        .or_dash("Place", hardware::place(node.site.as_deref(), node.rack.as_deref(), node.position))
        .or_dash("Serial", node.serial.as_ref().or(node.machine.serial.as_ref()).map(mono))
        .maybe("Expected", node.expected_gpus.map(|gpus| count(gpus, "GPU")))
        .or_dash("Enrolled", node.enrolled_at.map(exact_time))
        .row("Certificate", certificate)
        .row("Id", copyable(node.id, "node id"));
    Card::new("Details").body(facts.view())
}

fn power(node: &Node) -> AnyView {
    let rating = node
        .rating
        .map(|rating| format!("{}, and {} idle", watts(rating.rated_watts), watts(rating.idle_watts)));
    let facts = Facts::new()
        .or_dash("Rating", rating)
        .or_dash("GPUs draw", node.gpu_watts.map(watts))
        .or_dash("Hottest GPU", node.gpu_celsius.map(|celsius| format!("{celsius} °C")));
    let Some(bmc) = &node.bmc else {
        return Card::new("Power").body(facts.row("BMC", "None, so Berth cannot switch it off").view());
    };
    let facts = facts
        .or_dash("Whole machine", bmc.watts.map(watts))
        .maybe("Switching", bmc.wanted.map(|wanted| wanted.label()))
        .row("BMC", two_lines(mono(&bmc.url), Some(format!("User {}", bmc.username))))
        .maybe("Firmware", bmc.firmware.clone())
        .or_dash("Last called", bmc.read_at.map(when));
    let error = bmc.error.clone().map(|text| view! { <Notice tone=Tone::Bad text=text /> });
    Card::new("Power").aside(bmc.state.map(state)).body((error, facts.view()))
}
