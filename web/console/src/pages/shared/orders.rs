//! Orders, as tenants and operators both see them.

use berth_types::OrderId;
use berth_wire::compute::{Order, OrderKind, OrderState};

use crate::pages::prelude::*;

pub fn state_filter() -> AnyView {
    view! { <PickFilter name="state" label="State" any="Any state" choices=labelled(OrderState::ALL) /> }
        .into_any()
}

/// `whose` is the heading and the text of the column that says where an order belongs.
pub fn sorted(orders: &berth_wire::Page<Order>) -> Table<'_, Order> {
    Sorted::page(orders)
        .by("For", |order| order.subject())
        .by("State", |order| order.state)
        .by("An hour", |order| (order.currency, order.hourly_price))
        .by("Ordered by", |order| &order.ordered_by)
        .by("Placed", |order| order.created_at)
        .table("Orders")
}

pub fn table(
    orders: Table<'_, Order>,
    href: impl Fn(OrderId) -> String,
    whose: (&'static str, fn(&Order) -> String),
) -> AnyView {
    let none = "Each request for an instance, a start, a volume, its growth, a snapshot or a reservation leaves an order here. \
                If you set filters, clear them.";
    orders
        .keyed(|order| order.id)
        .column("For", |order| {
            two_lines(link(href(order.id), order.subject()), Some(order.kind.label().to_owned()))
        })
        .column("State", |order| state(order.state))
        .wide()
        .column(whose.0, whose.1)
        .wide()
        .column("Product", |order| two_lines(order.product().to_owned(), ordered_size(order)))
        .wide()
        .number("An hour", |order| price(order.hourly_price, order.currency))
        .wide()
        .column("Ordered by", |order| order.ordered_by.clone())
        .number("Placed", |order| when(order.created_at))
        .or(view! { <Empty icon=LuReceiptText title="No orders" text=none /> })
}

/// `4 instances`, `200 GiB`, or for growth `100 GiB to 200 GiB`.
fn ordered_size(order: &Order) -> Option<String> {
    if let Some(instances) = order.count {
        return Some(count(instances, "instance"));
    }
    let wanted = gib(order.size_gib?);
    Some(match order.previous_size_gib {
        Some(before) => format!("{} to {wanted}", gib(before)),
        None => wanted,
    })
}

struct Words {
    subject: &'static str,
    admitted: &'static str,
    fulfilled: &'static str,
    later_prices: &'static str,
}

fn words(kind: OrderKind) -> Words {
    let storage = |subject, fulfilled| Words {
        subject,
        admitted: "Within policy and quota",
        fulfilled,
        later_prices: "Later changes apply until it is deleted.",
    };
    match kind {
        OrderKind::CreateInstance | OrderKind::StartInstance => Words {
            subject: "Instance",
            admitted: "Within quota and capacity",
            fulfilled: "Instance started",
            later_prices: "Later changes apply while the instance runs.",
        },
        OrderKind::CreateCluster | OrderKind::StartCluster | OrderKind::GrowCluster => Words {
            subject: "Cluster",
            admitted: "Within quota and capacity",
            fulfilled: "Nodes handed over",
            later_prices: "Later changes apply while the cluster runs.",
        },
        OrderKind::CreateReservation | OrderKind::ExtendReservation => Words {
            subject: "Reservation",
            admitted: "Within limits and capacity",
            fulfilled: "Booked",
            later_prices: "Later changes do not apply to it.",
        },
        OrderKind::CreateVolume => storage("Volume", "Volume ready"),
        OrderKind::GrowVolume => storage("Volume", "Volume grown"),
        OrderKind::CreateSnapshot => storage("Snapshot", "Snapshot ready"),
    }
}

/// `org` and `subject` are their names, as links where the caller can follow them.
pub fn page(order: &Order, org: AnyView, subject: AnyView, remedy: Option<(String, &'static str)>) -> Page {
    let what = Facts::new()
        .row("Request", order.kind.label())
        .row(words(order.kind).subject, subject)
        .row("Org", org)
        .row("Project", order.project.clone())
        .maybe("Offering", order.offering.clone())
        .maybe("Storage class", order.storage_class.clone())
        .row("Region", order.region.clone().unwrap_or_else(|| "Any".to_owned()))
        .maybe("From", order.starts_at.map(minute))
        .maybe("To", order.ends_at.map(minute))
        .row("Ordered by", order.ordered_by.clone())
        .row("Placed", exact_time(order.created_at))
        .maybe("Reviewed by", order.reviewed_by.clone())
        .maybe("Decided", order.decided_at.map(exact_time))
        .row("Id", copyable(order.id, "order id"));
    let prices = Facts::new()
        .row("Purchase", order.purchase.label())
        .maybe("GPUs", order.gpus.map(grouped))
        .maybe("A GPU-hour", (order.gpus > Some(0)).then(|| price(order.unit_price, order.currency)))
        .maybe("Size", ordered_size(order))
        .maybe("A GiB-hour", order.size_gib.map(|_| price(order.unit_price, order.currency)));
    let prices = Card::new("Price when ordered").note(words(order.kind).later_prices).body(view! {
        <p class="figure">{price(order.hourly_price, order.currency)} <small>" an hour"</small></p>
        {prices.view()}
    });
    let tone = order.state.tone();
    let reason = order.reason.clone().map(|text| view! { <Notice tone=tone text=text remedy=remedy /> });
    Page::new(format!("Order for {}", order.subject())).badges(state(order.state)).live().body(view! {
        {reason}
        <Steps steps=steps(order) />
        <div class="split">{Card::new("Details").body(what.view())} {prices}</div>
    })
}

fn steps(order: &Order) -> Vec<(&'static str, Progress)> {
    use Progress::{Ahead, Current, Done, Failed};
    let reviewed = order.reviewed_by.as_ref().map(|_| Done);
    let (approved, admitted, fulfilled) = match order.state {
        OrderState::PendingApproval => (Some(Current), Ahead, Ahead),
        OrderState::Rejected => (Some(Failed), Ahead, Ahead),
        OrderState::Refused => (reviewed, Failed, Ahead),
        OrderState::Queued => (reviewed, Current, Ahead),
        OrderState::Accepted => (reviewed, Done, Current),
        OrderState::Fulfilled => (reviewed, Done, Done),
        OrderState::Failed | OrderState::Cancelled => (reviewed, Done, Failed),
    };
    let steps = [
        ("Placed", Some(Done)),
        ("Approved", approved),
        (words(order.kind).admitted, Some(admitted)),
        (words(order.kind).fulfilled, Some(fulfilled)),
    ];
    steps.into_iter().filter_map(|(words, progress)| Some((words, progress?))).collect()
}
