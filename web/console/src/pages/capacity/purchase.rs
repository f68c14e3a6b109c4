//! How an instance is bought, and whether it may wait: the fields that ordering and starting have in common.

use berth_types::{Amount, ProjectId};
use berth_wire::{
    catalog::{Listing, Purchase},
    reservations::{Reservation, ReservationState},
};

use super::reservations::not_over;
use crate::{
    http::Form,
    pages::{prelude::*, shared::listings},
};

/// What the form has chosen.
pub fn chosen(form: &Form) -> Purchase {
    let implied = form.given("reservation").map_or(Purchase::OnDemand, |_| Purchase::Reserved);
    form.field("purchase").unwrap_or(implied)
}

/// What an instance costs for an hour. One in a reservation costs nothing of its own.
pub fn hourly(listing: &Listing, purchase: Purchase) -> Option<Amount> {
    match purchase {
        Purchase::Reserved => Some(Amount::zero(listing.currency)),
        metered => listings::hourly(listing, metered),
    }
}

/// The price of the chosen purchase, as a headline.
pub fn headline(listing: &Listing, purchase: Purchase) -> AnyView {
    match purchase {
        Purchase::Reserved => {
            let unit = " an hour: the reservation is what is charged";
            view! { <p class="figure">{money(Amount::default(), listing.currency)} <small>{unit}</small></p> }
                .into_any()
        }
        metered => listings::headline(listing, metered),
    }
}

/// The ways to buy one offering in one project.
#[derive(Clone)]
pub struct Ways {
    listing: Listing,
    /// `None` if the caller may not read them.
    reservations: Option<Vec<Reservation>>,
    /// Where it can be booked.
    calendar: String,
    notice: time::Duration,
    spot: bool,
}

impl Ways {
    pub async fn load(tenant: &Tenant, listing: &Listing) -> Result<Self> {
        let (project, offering) = (tenant.project()?, &listing.offering.name);
        let usable = |one: &Reservation| {
            let shared = one.shared_with.as_ref().is_none_or(|names| names.contains(&project.name));
            one.offering == *offering && (shared || one.project == project.name)
        };
        let reservations = match may_read(tenant, project.id) {
            true => Some(not_over(tenant).await?.into_iter().filter(usable).collect()),
            false => None,
        };
        Ok(Self {
            listing: listing.clone(),
            reservations,
            calendar: paths::with(&tenant.paths().reservations(), "offering", offering),
            notice: time::Duration::ZERO + tenant.services.compute.settings().capacity.spot_notice,
            spot: true,
        })
    }

    /// For a cluster.
    pub fn without_spot(self) -> Self {
        Self { spot: false, ..self }
    }

    /// They follow the offering and the purchase as those change. Only an order can ask to `resume`.
    pub fn fields(&self, resume: bool) -> AnyView {
        let purchase = chosen(&scene().form);
        let kinds = [Purchase::OnDemand, Purchase::Spot, Purchase::Reserved].into_iter();
        let kinds: Vec<_> =
            kinds.filter(|&kind| self.spot || kind != Purchase::Spot).map(|kind| self.choice(kind)).collect();
        let more = match purchase {
            Purchase::Spot if resume => Some(("resuming".to_owned(), resume_field())),
            Purchase::Reserved => {
                self.reservation_field().map(|field| (format!("in-{}", self.listing.offering.name), field))
            }
            Purchase::Spot | Purchase::OnDemand => None,
        };
        // A live update leaves a menu's options alone, and replaces what has another id.
        let more = more.map(|(id, field)| view! { <div id=id>{field}</div> });
        view! {
            <div id="purchase" class="fields" data-live="">
                <Radios name="purchase" label="Purchase" choices=kinds value=purchase.as_str() />
                {more}
            </div>
        }
        .into_any()
    }

    fn choice(&self, purchase: Purchase) -> Choice {
        let note = match (purchase, self.reservations.as_deref()) {
            (Purchase::OnDemand, _) => "It is yours until it stops.".to_owned(),
            (Purchase::Spot, _) => format!(
                "Idle capacity. It can be taken back with {} of notice, and its disks are kept.",
                length(self.notice)
            ),
            (Purchase::Reserved, Some([])) => "This project has no reservation for it.".to_owned(),
            (Purchase::Reserved, _) => "In capacity that the org has booked. It takes no quota.".to_owned(),
        };
        let aside = match (purchase, listings::hourly(&self.listing, purchase)) {
            (Purchase::Reserved, _) => "No extra charge".to_owned(),
            (_, Some(hourly)) => format!("{}/h", price(hourly, self.listing.currency)),
            (_, None) => "No price".to_owned(),
        };
        Choice::new(purchase, purchase.label()).note(note).aside(aside)
    }

    fn reservation_field(&self) -> Option<AnyView> {
        let choice = |one: &Reservation| {
            let room = match one.state {
                ReservationState::Active => format!("{} of {} in use", grouped(one.used), grouped(one.count)),
                _ => format!("from {}", minute(one.starts_at.instant())),
            };
            Choice::new(&one.name, format!("{}: {room}", one.name))
        };
        let choices: Vec<_> = self.reservations.iter().flatten().map(choice).collect();
        let hint = "To use one that has not started, let the order wait until after its start.";
        (!choices.is_empty()).then(|| {
            view! { <Select name="reservation" label="Reservation" blank="The first that has room" choices=choices hint=hint /> }
                .into_any()
        })
    }

    /// After a refusal for lack of capacity, what can be done instead.
    pub fn alternatives(&self) -> Option<AnyView> {
        let form = &scene().form;
        form.refusal.as_ref().filter(|problem| problem.code == "no_capacity")?;
        let way = |href: &str, title: &str, text: String| view! { <li>{two_lines(link(href, title), Some(text))}</li> };
        let spot = listings::hourly(&self.listing, Purchase::Spot)
            .filter(|_| self.spot && chosen(form) != Purchase::Spot);
        let spot = spot.map(|hourly| {
            let hourly = price(hourly, self.listing.currency);
            way(
                "#purchase",
                "Order it as spot",
                format!("{hourly} an hour, on GPUs that are idle, spare or reserved for later."),
            )
        });
        let wait = way(
            "#field-wait_until",
            "Wait for room",
            "Give it a deadline, and it starts by itself when its turn comes.".to_owned(),
        );
        let book = listings::hourly(&self.listing, Purchase::Reserved).map(|_| {
            way(&self.calendar, "Book it for later", "The calendar shows the days that are free.".to_owned())
        });
        Some(
            Card::new("Other ways to get it")
                .body(view! { <ul class="items ways-out">{spot} {wait} {book}</ul> }),
        )
    }
}

fn may_read(tenant: &Tenant, project: ProjectId) -> bool {
    tenant.holds_in(Permission::OrderRead, project)
}

fn resume_field() -> AnyView {
    let note = "After it is taken back, it queues and starts again when there is room.";
    view! { <Tick name="resume" label="Resume by itself" note=note /> }.into_any()
}

/// They are unfolded after a refusal that waiting would have avoided.
pub fn waiting_fields() -> AnyView {
    let fields = || {
        view! {
            <div class="pair">
                <Input
                    name="wait_until"
                    label="Wait until"
                    kind="datetime-local"
                    optional=true
                    hint="If capacity or quota is short, it queues and is not refused. Waiting is free, for up to 30 days."
                />
                <Input name="priority" label="Priority" optional=true hint="From -100 to 100. Among the org's queued orders, higher goes first." />
            </div>
        }
    };
    let avoidable = ["no_capacity", "quota_exceeded", "reservation_not_started", "reservation_full"];
    if scene().form.refusal.as_ref().is_some_and(|problem| avoidable.iter().any(|code| problem.code == *code))
    {
        return fields().into_any();
    }
    view! { <Fold label="Wait if there is no room" names=&["wait_until", "priority"]>{fields()}</Fold> }
        .into_any()
}
