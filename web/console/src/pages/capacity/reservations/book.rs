//! The booking form, with the price of what is chosen and what would fit instead. It leads to a quote.

use berth_types::Day;
use berth_wire::{
    catalog::{Listing, Purchase},
    reservations::{
        Estimate, LimitsSource, OrgReservationTerms, PaymentPlan, ReservationLimits, ReservationQuery,
    },
};
use time::{Duration, OffsetDateTime};

use super::{bookable, nothing_bookable, or_why, shown};
use crate::pages::{prelude::*, shared::listings, tenant::new_instance::remedy};

pub fn asked(visit: &Visit) -> Result<ReservationQuery> {
    read!(visit.form, ReservationQuery { offering, count, starts_at, ends_at, region, one_fabric, payment })
}

pub async fn show(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::BillingManage)?;
    let (on_sale, regions) = bookable(&tenant).await?;
    // The form itself always sends a payment, and a field that was cleared there must stay clear.
    if tenant.form.value("payment").is_none() {
        let tomorrow = Day::from(tenant.now()).midnight() + Duration::DAY;
        tenant.form.prefill("offering", on_sale.first().map(|one| &one.offering.name));
        tenant.form.prefill("count", [1]);
        tenant.form.prefill("starts_at", [field_time(tomorrow)]);
        tenant.form.prefill("ends_at", [field_time(tomorrow + Duration::DAY)]);
    }
    let (compute, ctx, org) = (&tenant.services.compute, &tenant.ctx, &tenant.org);
    let terms = compute.org_reservation_terms(ctx, org).await?;
    let found = match asked(&tenant) {
        Ok(query) => or_why(compute.search_reservation(ctx, org, &query).await)?.map(|found| (query, found)),
        Err(_) => Err("Fill in the number and both times to see the price.".to_owned()),
    };
    let page = || {
        let list = tenant.paths().reservations();
        let page = Page::new("Book capacity").under("Reservations", &list);
        if on_sale.is_empty() {
            return page.body(nothing_bookable());
        }
        let estimate = match &found {
            Ok((query, estimate)) => summary(&tenant, query, estimate),
            Err(why) => view! { <Notice text=why /> }.into_any(),
        };
        let summary = view! {
            <div id="summary" data-live="">{estimate}</div>
            {tenant.same_request(&tenant.paths().quotes(), asked(&tenant))}
        };
        let lede = format!(
            "A quote holds the price and the capacity for {}. Nothing is bought until you accept it.",
            count(terms.quote_minutes, "minute")
        );
        let (offerings, remedy) = (on_sale.iter().map(offering_choice).collect(), remedy(&tenant));
        // The summary beside the form says what fits, which is more than the catalog could.
        let remedy = remedy.filter(|remedy| remedy.0 != tenant.paths().catalog());
        page.lede(lede).body(view! {
            <PostForm submit="Get a quote" cancel=list remedy=remedy summary=summary.into_any()>
                <Radios name="offering" label="Offering" choices=offerings />
                {wish_fields(regions)}
                {payment_field(&terms)}
                {limits(&terms)}
            </PostForm>
        })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::BillingManage)?;
    let quote =
        async { tenant.services.compute.create_quote(&tenant.writer()?, &tenant.org, asked(&tenant)?).await }
            .await;
    let Some(quote) = tenant.accept(quote)? else { return show(tenant).await };
    tenant.redirect(&tenant.paths().quote(quote.id))
}

fn offering_choice(listing: &Listing) -> Choice {
    let hourly = listings::hourly(listing, Purchase::Reserved).unwrap_or_default();
    Choice::new(&listing.offering.name, &listing.offering.name)
        .note(listings::gpus(&listing.offering))
        .aside(format!("{}/h", price(hourly, listing.currency)))
}

/// How many, when and where.
pub fn wish_fields(regions: Vec<Choice>) -> AnyView {
    view! {
        <div class="pair">
            <Input name="count" label="Instances" kind="number" />
            <Select name="region" label="Region" blank="Any with room" choices=regions />
        </div>
        <div class="pair">
            <Input name="starts_at" label="Starts" kind="datetime-local" />
            <Input name="ends_at" label="Ends" kind="datetime-local" hint="From an hour to 5 years later." />
        </div>
        <Tick name="one_fabric" label="All on one fabric" note="For work that spans nodes." />
    }
    .into_any()
}

fn payment_field(terms: &OrgReservationTerms) -> AnyView {
    let choice = |&plan: &PaymentPlan| {
        let choice = Choice::new(plan, plan.label()).note(shown::payment(plan));
        match plan == PaymentPlan::UpFront && terms.up_front_percent_off.is_positive() {
            true => choice.aside(format!("{}% off", terms.up_front_percent_off)),
            false => choice,
        }
    };
    let plans: Vec<_> = PaymentPlan::ALL.iter().map(choice).collect();
    let hint = shown::discounts(&terms.term_discounts)
        .map_or("The price is fixed when you book.".to_owned(), |list| {
            format!("Longer terms cost less: {list}.")
        });
    view! { <Radios name="payment" label="Payment" choices=plans value=PaymentPlan::Monthly.as_str() hint=hint /> }.into_any()
}

fn limits(terms: &OrgReservationTerms) -> Option<AnyView> {
    let note = match terms.limits_source {
        LimitsSource::Unproven => "They hold until its first payment.",
        LimitsSource::Standard | LimitsSource::Own => "The operator can raise them.",
    };
    (terms.limits != ReservationLimits::default())
        .then(|| Card::new("The org's booking limits").note(note).body(shown::limits(terms.limits).view()))
}

fn summary(tenant: &Tenant, query: &ReservationQuery, estimate: &Estimate) -> AnyView {
    let (total, facts) = shown::priced(&estimate.price, estimate.currency);
    let drain = Duration::ZERO + tenant.services.compute.settings().capacity.drain;
    let facts = shown::with_terms(facts, estimate.payment, estimate.cancellation)
        .row("At the end", format!("Its last {} are for draining and cleaning.", length(drain)));
    let room = match estimate.fit.fits {
        true => {
            let text =
                format!("It fits. At most {} can be booked for this time.", grouped(estimate.fit.most));
            view! { <Notice tone=Tone::Good text=text /> }.into_any()
        }
        false => alternatives(tenant, query, estimate),
    };
    Card::new(shown::size(query.count, &query.offering.to_string())).body((total, room, facts.view()))
}

fn alternatives(tenant: &Tenant, query: &ReservationQuery, estimate: &Estimate) -> AnyView {
    let (fit, start) = (&estimate.fit, query.starts_at.instant());
    let span = query.ends_at.instant() - start;
    let instead = |instances: i32, from: OffsetDateTime, words: String| {
        let kept = |name| (name, tenant.form.given(name).map(str::to_owned));
        let fields = [
            ("count", Some(instances.to_string())),
            ("starts_at", Some(field_time(from))),
            ("ends_at", Some(field_time(from + span))),
        ];
        let fields = ["offering", "region", "one_fabric", "payment"].map(kept).into_iter().chain(fields);
        view! { <a class="button" href=paths::with_query(&tenant.paths().new_reservation(), fields)>{words}</a> }
    };
    let later =
        fit.earliest_start.map(|from| instead(query.count, from, format!("Start on {}", minute(from))));
    let fewer =
        (fit.most > 0).then(|| instead(fit.most, start, format!("Book {} instead", grouped(fit.most))));
    let then = match fit.most_at_earliest {
        Some(most) => format!("From the earliest start that has room, at most {} can.", grouped(most)),
        None => "No later start has room for it either.".to_owned(),
    };
    let now = if fit.most == 0 { "None".to_owned() } else { format!("At most {}", grouped(fit.most)) };
    view! {
        <Notice tone=Tone::Warning text=format!("It does not fit. {now} can be booked for this time. {then}") />
        <div class="instead">{later} {fewer}</div>
    }
    .into_any()
}
