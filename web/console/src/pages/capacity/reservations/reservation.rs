//! One reservation: its use, its cost, and the buttons that change it.

use berth_wire::{
    catalog::Isolation,
    compute::{Instance, InstanceFilter},
    reservations::{Reservation, ReservationState},
    usage::UsageQuery,
};

use super::{load, shown};
use crate::pages::{prelude::*, tenant::instances::leading_columns};

pub async fn show(tenant: Tenant) -> Reply {
    let reservation = load(&tenant, Permission::OrderRead).await?;
    let filter = InstanceFilter { reservation: Some(reservation.id), ..InstanceFilter::default() };
    let instances = match tenant.holds(Permission::InstanceRead) {
        true => Some(
            tenant
                .services
                .compute
                .instances(&tenant.ctx, &tenant.org, None, &filter, &tenant.paging())
                .await?,
        ),
        false => None,
    };
    let charged = tenant.projects.iter().find(|project| project.name == reservation.project);
    let usage = match charged.is_some_and(|project| tenant.holds_in(Permission::UsageRead, project.id)) {
        true => Some(tenant.services.billing.usage(&tenant.ctx, &tenant.org, &UsageQuery::default()).await?),
        false => None,
    };
    let offering = reservation.offering.parse().map_err(berth_kernel::Error::internal)?;
    let listing = tenant.services.compute.listing(&tenant.ctx, &offering, &Default::default()).await?;
    let takes_a_cluster = listing.offering.isolation == Isolation::DedicatedNode && reservation.count > 1;
    let page = || {
        let this_month = usage.as_ref().map(|usage| {
            let own = usage.by_reservation.iter().filter(|used| used.reservation_id == reservation.id);
            let value = money(own.map(|used| used.amount).sum(), usage.currency);
            view! { <Stat label="Cost this month" value=value note="Its instances cost nothing more" /> }
        });
        let instances = instances.as_ref().map(|instances| instances_card(&tenant, &reservation, instances));
        Page::new(&reservation.name)
            .under("Reservations", tenant.paths().reservations())
            .live()
            .badges(shown::badges(&reservation))
            .lede(format!(
                "{} in {}.",
                shown::size(reservation.count, &reservation.offering),
                reservation.region
            ))
            .actions(buttons(&tenant, &reservation, takes_a_cluster))
            .body(view! {
                {shown::notices(&reservation)}
                <dl class="stats">{shown::stats(&reservation)} {this_month}</dl>
                <div class="split">
                    <div class="column">{instances} {shown::periods(&reservation)}</div>
                    {shown::details(&reservation)}
                </div>
            })
    };
    tenant.render(page).await
}

fn instances_card(
    tenant: &Tenant,
    reservation: &Reservation,
    instances: &berth_wire::Page<Instance>,
) -> AnyView {
    let text = match reservation.state {
        ReservationState::Upcoming if is_too_far(tenant, reservation) => TOO_FAR,
        ReservationState::Upcoming => {
            "Order one now, and it waits in the queue until the reservation starts."
        }
        ReservationState::Active => "Order one. It costs nothing more, and takes no quota.",
        ReservationState::Ended | ReservationState::Cancelled => "None was last started in this reservation.",
    };
    let table = leading_columns(tenant, Table::paged("Instances", instances));
    Card::new("Instances").body(table.or(view! { <Empty icon=LuBox title="No instances" text=text /> }))
}

const TOO_FAR: &str = "Orders can queue for it from 30 days before its start.";

/// Until when an order that is made before the start waits.
fn deadline(reservation: &Reservation) -> time::OffsetDateTime {
    reservation.starts_at.instant() + time::Duration::minutes(30)
}

fn is_too_far(tenant: &Tenant, reservation: &Reservation) -> bool {
    deadline(reservation) > tenant.now() + berth_compute::LONGEST_WAIT
}

/// The order form of a project in which the caller can use it. With `nodes` it is for a cluster. Before
/// its start, the order is set to wait.
fn order_form(tenant: &Tenant, reservation: &Reservation, nodes: Option<i32>) -> Option<String> {
    let users = reservation.shared_with.as_ref().map(|others| shown::users(reservation, others));
    let project = tenant.project.iter().chain(&tenant.projects).find(|project| {
        tenant.holds_in(Permission::InstanceManage, project.id)
            && users.as_ref().is_none_or(|users| users.contains(&project.name))
    })?;
    let fields = [
        ("offering", Some(reservation.offering.clone())),
        ("nodes", nodes.map(|nodes| nodes.to_string())),
        ("purchase", Some("reserved".to_owned())),
        ("reservation", Some(reservation.name.clone())),
        (
            "wait_until",
            (reservation.state == ReservationState::Upcoming).then(|| field_time(deadline(reservation))),
        ),
    ];
    let project = tenant.paths().project(&project.name);
    Some(paths::with_query(
        &if nodes.is_some() { project.new_cluster() } else { project.new_instance() },
        fields,
    ))
}

fn buttons(tenant: &Tenant, reservation: &Reservation, takes_a_cluster: bool) -> AnyView {
    let (here, over) = (tenant.paths().reservation(reservation.id), shown::unchangeable(reservation));
    let (unless, form) =
        (tenant.lacks(Permission::BillingManage).or(over.clone()), order_form(tenant, reservation, None));
    let no_order = over
        .or_else(|| is_too_far(tenant, reservation).then(|| TOO_FAR.to_owned()))
        .or_else(|| form.is_none().then(|| "You cannot order in a project that it is open to.".to_owned()));
    let cluster = takes_a_cluster.then(|| {
        let href = order_form(tenant, reservation, Some((reservation.count - reservation.used).max(1)));
        view! { <LinkButton href=href.unwrap_or_default() label="Order a cluster" icon=LuBoxes unless=no_order.clone() /> }
    });
    view! {
        <LinkButton href=format!("{here}/cancel") label="Cancel" icon=LuX look=Look::Danger unless=unless.clone() />
        <LinkButton href=format!("{here}/share") label="Share" icon=LuUsers unless=unless.clone() />
        <LinkButton href=format!("{here}/extend") label="Extend" icon=LuCalendarPlus unless=unless />
        {cluster}
        <LinkButton href=form.unwrap_or_default() label="Order an instance" icon=LuPlus look=Look::Primary unless=no_order />
    }
    .into_any()
}
