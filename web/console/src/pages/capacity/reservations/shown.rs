//! Reservations and quotes, as tenants and operators both see them.

use berth_types::{Currency, StatedTime};
use berth_wire::reservations::{
    CancellationTerms, PaymentPlan, Quote, Reservation, ReservationLimits, ReservationState, ReservedPeriod,
    TermDiscount,
};

use crate::pages::{prelude::*, shared::listings::per};

pub fn is_over(reservation: &Reservation) -> bool {
    matches!(reservation.state, ReservationState::Ended | ReservationState::Cancelled)
}

/// Why it cannot be changed.
pub fn unchangeable(reservation: &Reservation) -> Option<String> {
    is_over(reservation).then(|| "It is over.".to_owned())
}

pub fn badges(reservation: &Reservation) -> AnyView {
    let short = (reservation.short > 0 && !is_over(reservation))
        .then(|| view! { <Badge tone=Tone::Bad text=format!("{} short", grouped(reservation.short)) /> });
    view! { <span class="inline">{state(reservation.state)} {short}</span> }.into_any()
}

/// `4 × h100-8x`.
pub fn size(instances: i32, offering: &str) -> String {
    format!("{} × {offering}", grouped(instances))
}

pub fn cancellation(terms: CancellationTerms) -> String {
    let fee = format!("{}% of the price of the time that is left", terms.fee_percent);
    match terms.notice_hours {
        _ if terms.fee_percent.is_zero() => "Free at any time.".to_owned(),
        Some(0) => format!("Free until it starts, and then {fee}."),
        Some(hours) => format!("Free until {} before it starts, and then {fee}.", count(hours, "hour")),
        None => format!("It costs {fee}."),
    }
}

pub fn payment(plan: PaymentPlan) -> &'static str {
    match plan {
        PaymentPlan::Monthly => "Invoiced as its time passes.",
        PaymentPlan::UpFront => "Invoiced whole, in the month in which it is bought.",
    }
}

pub fn discounts(discounts: &[TermDiscount]) -> Option<String> {
    joined(
        discounts.iter().map(|one| format!("{}% off from {}", one.percent_off, count(one.min_days, "day"))),
    )
}

pub fn limits(limits: ReservationLimits) -> Facts {
    let or_none = |limit: Option<String>| limit.unwrap_or_else(|| "No limit".to_owned());
    Facts::new()
        .row("At one time", or_none(limits.max_gpus.map(|gpus| count(gpus, "GPU"))))
        .row("Of the fleet", or_none(limits.max_fleet_percent.map(|share| format!("{share}%"))))
        .row("Ahead", or_none(limits.max_days_ahead.map(|days| count(days, "day"))))
}

/// The total as a headline, and the rows that explain it.
pub fn priced(period: &ReservedPeriod, currency: Currency) -> (AnyView, Facts) {
    let total =
        view! { <p class="figure">{money(period.total, currency)} <small>" in all, before tax"</small></p> };
    let list = (period.list_price != period.unit_price)
        .then(|| format!("The list price is {}", price(period.list_price, currency)));
    let facts = Facts::new()
        .row("From", minute(period.starts_at))
        .row("To", minute(period.ends_at))
        .row("Length", length(period.ends_at - period.starts_at))
        .row("Price", two_lines(format!("{} {}", price(period.unit_price, currency), per(period.unit)), list))
        .row("An hour", price(period.hourly_price, currency));
    (total.into_any(), facts)
}

pub fn with_terms(facts: Facts, plan: PaymentPlan, terms: CancellationTerms) -> Facts {
    facts
        .row("Payment", two_lines(plan.label(), Some(payment(plan).to_owned())))
        .row("Cancelling", cancellation(terms))
}

fn start_and_length(from: &StatedTime, to: &StatedTime) -> AnyView {
    two_lines(minute(from.instant()), Some(format!("For {}", length(to.instant() - from.instant()))))
}

/// `whose` is the heading and the text of the column that says where a reservation belongs.
pub fn table<'a>(
    reservations: Table<'a, Reservation>,
    href: impl Fn(&Reservation) -> String,
    whose: (&'static str, fn(&Reservation) -> String),
) -> Table<'a, Reservation> {
    reservations
        .keyed(|one| one.id)
        .column("Name", |one| two_lines(link(href(one), &one.name), Some(size(one.count, &one.offering))))
        .column("State", badges)
        .wide()
        .column(whose.0, whose.1)
        .column("Starts", |one| start_and_length(&one.starts_at, &one.ends_at))
        .wide()
        .number("In use", |one| {
            let active = one.state == ReservationState::Active;
            or_dash(active.then(|| format!("{} of {}", grouped(one.used), grouped(one.count))))
        })
        .wide()
        .number("Price", |one| money(one.total, one.currency))
}

pub fn quote_kind(quote: &Quote) -> &'static str {
    if quote.private_offer { "Private offer" } else { "Quote" }
}

/// The columns that follow a quote's first.
pub fn quote_columns(quotes: Table<'_, Quote>) -> Table<'_, Quote> {
    quotes
        .keyed(|one| one.id)
        .wide()
        .column("Starts", |one| start_and_length(&one.starts_at, &one.ends_at))
        .number("Price", |one| money(one.price.total, one.currency))
        .number("Expires", |one| when(one.expires_at))
}

/// A shortfall, the coming end, or why it was cancelled.
pub fn notices(reservation: &Reservation) -> AnyView {
    let (now, until) = (scene().now, reservation.usable_until);
    let short = (reservation.short > 0 && !is_over(reservation)).then(|| {
        let text = format!(
            "The operator cannot deliver {} of its {} now. That part is not charged, and unless it is due to \
             maintenance that was announced in time, it counts against the SLA.",
            grouped(reservation.short),
            count(reservation.count, "instance")
        );
        view! { <Notice tone=Tone::Bad text=text /> }
    });
    let ending = ends_soon(reservation, now).then(|| {
        let text = match until > now {
            true => format!("Its instances are stopped at {}, unless it is extended.", minute(until)),
            false => "Its time is up. The minutes that are left are for draining and cleaning.".to_owned(),
        };
        view! { <Notice tone=Tone::Warning text=text /> }
    });
    let cancelled = reservation.cancelled_at.map(|time| {
        let fee = reservation.cancellation_fee.filter(|fee| fee.is_positive());
        let fee =
            fee.map_or("no fee".to_owned(), |fee| format!("a fee of {}", money(fee, reservation.currency)));
        let reason = reservation.cancellation_reason.as_deref().unwrap_or_default();
        view! { <Notice text=format!("It was cancelled on {}, with {fee}. {reason}", minute(time)) /> }
    });
    (short, ending, cancelled).into_any()
}

pub fn ends_soon(reservation: &Reservation, now: time::OffsetDateTime) -> bool {
    reservation.state == ReservationState::Active && reservation.usable_until - now < time::Duration::DAY
}

pub fn stats(reservation: &Reservation) -> AnyView {
    let Reservation { used, count: booked, currency, .. } = *reservation;
    let (now, from, to) = (scene().now, reservation.starts_at.instant(), reservation.ends_at.instant());
    let (label, span, note) = match reservation.state {
        ReservationState::Upcoming => ("Starts in", from - now, minute(from)),
        ReservationState::Active => (
            "Usable for",
            reservation.usable_until - now,
            format!("Until {}", minute(reservation.usable_until)),
        ),
        _ => ("Booked for", to - from, format!("From {}", minute(from))),
    };
    let gpus = format!("{} reserved", count(reservation.gpus, "GPU"));
    view! {
        <Stat label="Instances in it" value=grouped(used) unit=format!("of {}", grouped(booked)) note=gpus />
        <Stat label=label value=length(span) note=note />
        <Stat label="Price" value=money(reservation.total, currency) note="Before tax, used or not" />
    }
    .into_any()
}

pub fn periods(reservation: &Reservation) -> AnyView {
    let currency = reservation.currency;
    let table = Table::new("Periods", &reservation.periods)
        .column("From", |period| minute(period.starts_at))
        .column("For", |period| length(period.ends_at - period.starts_at))
        .wide()
        .number("Price", |period| format!("{} {}", price(period.unit_price, currency), per(period.unit)))
        .wide()
        .number("An hour", |period| price(period.hourly_price, currency))
        .number("In all", |period| money(period.total, currency));
    Card::new("What was bought")
        .note("The booking and each extension keep the price that they were bought at.")
        .body(table.view())
}

pub fn details(reservation: &Reservation) -> AnyView {
    let open_to = match &reservation.shared_with {
        Some(others) => joined(users(reservation, others)).unwrap_or_default(),
        None => "All projects".to_owned(),
    };
    let facts = Facts::new()
        .row("Region", reservation.region.clone())
        .maybe("One fabric", reservation.fabric.clone())
        .row("Starts", minute(reservation.starts_at.instant()))
        .row("Ends", minute(reservation.ends_at.instant()))
        .row("Charged to", reservation.project.clone())
        .row("Open to", open_to)
        .row("Spot", if reservation.allow_spot { "May use what it leaves idle" } else { "Kept out" });
    let facts = with_terms(facts, reservation.payment, reservation.cancellation)
        .row("Booked", two_lines(reservation.booked_by.clone(), Some(minute(reservation.created_at))))
        .row("Id", copyable(reservation.id, "reservation id"));
    Card::new("Details").body(facts.view())
}

/// The project that is charged, and the `others` that it is shared with.
pub fn users(reservation: &Reservation, others: &[String]) -> Vec<String> {
    let others = others.iter().filter(|name| **name != reservation.project);
    std::iter::once(&reservation.project).chain(others).cloned().collect()
}

pub fn sorted(reservations: &berth_wire::Page<Reservation>) -> Table<'_, Reservation> {
    Sorted::page(reservations)
        .named(|one| &one.name)
        .by("Name", |one| &one.name)
        .by("State", |one| one.state)
        .by("Starts", |one| one.starts_at.instant())
        .by("Price", |one| (one.currency, one.total))
        .table("Reservations")
}
