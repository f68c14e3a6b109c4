//! What reservations cost, wherever money is shown.

use berth_lab::Fault;
use berth_types::Amount;
use berth_wire::{billing::Book, sla::MonthQuery};
use futures::TryStreamExt;

use super::*;
use crate::yard::Yard;

#[tokio::test]
async fn the_whole_fleet_is_booked_spot_makes_way_and_both_bills_are_right() {
    let world = world_at("01-15T10:00").await;
    let (acme, thrifty) = (Buyer::open(&world, "acme", 0).await, Buyer::open(&world, "thrifty", 8).await);
    let booked = acme.book("fleet", wish(2, "h100-8x", "01-16T10:00", "01-16T14:00")).await.unwrap();
    assert_eq!((booked.state, booked.total.to_string()), (ReservationState::Upcoming, "96.00".to_owned()));
    assert_eq!(code(thrifty.order("vm", "h100-1x").await), "no_capacity");
    thrifty.run_with(vm(json!({ "purchase": "spot" }))).await;
    set_reserved_price(&world, "h100-8x", "9.00").await;
    let money = |spending: Spending| {
        [spending.spent, spending.hourly_rate, spending.forecast].map(|amount| amount.to_string())
    };
    assert_eq!(money(acme.spending().await), ["0.00", "0.00", "96.00"]);
    assert_eq!(money(thrifty.spending().await), ["0.00", "0.80", "318.40"]);
    let ahead = request(json!({ "to": "2027-03-01" }));
    assert_eq!(
        acme.services.billing.usage(&acme.owner, &acme.org, &ahead).await.unwrap().total.to_string(),
        "0.00"
    );

    go_to(&world, "01-16T10:00").await;
    acme.run_with(json!({ "name": "train", "offering": "h100-8x", "purchase": "reserved" })).await;
    go_to(&world, "01-16T11:00").await;
    assert_eq!(money(acme.spending().await), ["24.00", "24.00", "96.00"]);
    let usage = acme.usage().await;
    assert_eq!((usage.by_instance.len(), usage.by_reservation[0].gpu_seconds), (0, 16 * 3600));

    go_to(&world, "02-01T00:00").await;
    assert_eq!(acme.get("train").await.unwrap().state, InstanceState::Stopped);
    assert_eq!(acme.bills().await, ["usage 96.00, total 96.00"]);
    // At 0.80 an hour, until 10 minutes before the reservation.
    assert_eq!(thrifty.bills().await, ["usage 19.07, total 19.07"]);
    assert_eq!(
        news(&world, "acme"),
        ["fleet of acme has started", "fleet of acme ends at 2027-01-16T14:00:00Z"]
    );
    let actions = ["reservation.create", "reservation.start", "reservation.ending", "reservation.end"];
    assert_eq!(acme.actions("fleet").await, actions);

    // Maintenance that was announced in time takes one of 8 node-hours. It is not charged, and earns nothing.
    acme.book("again", wish(2, "h100-8x", "02-10T10:00", "02-10T14:00")).await.unwrap();
    let window = json!({
        "kind": "maintenance", "title": "Firmware", "message": "Words", "nodes": [first_node(&world).await.node.name],
        "starts_at": at("02-10T11:00"), "ends_at": at("02-10T12:00"), "break_promises": true,
    });
    acme.compute.create_incident(&world.operator, request(window)).await.unwrap();
    go_to(&world, "03-01T00:00").await;
    assert_eq!(acme.bills().await[1], "usage 504.00, total 504.00");
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_shortfall_is_not_charged_and_earns_a_share_of_the_rest_of_its_month() {
    let mut settings = WorldSettings { now: at("01-31T00:00").instant(), ..WorldSettings::default() };
    settings.services.fleet.silence_after = std::time::Duration::from_secs(3);
    let world = World::with(settings).await.unwrap();
    let acme = Buyer::open(&world, "acme", 0).await;
    let (billing, Buyer { compute, owner, org, operator, .. }) = (&world.services.billing, &acme);
    let id = acme.book("all", wish(16, "h100-1x", "01-31T00:00", "02-01T04:00")).await.unwrap().id;
    acme.run_with(vm(json!({ "purchase": "reserved" }))).await;
    go_to(&world, "01-31T10:00").await;
    let busy = Yard::busy(&world).node;
    world.inject(operator, &busy, Fault::Offline).await.unwrap();
    go_to(&world, "01-31T11:00").await;
    assert_eq!(
        (acme.booked("all").await.unwrap().short, acme.usage().await.hourly_rate.to_string()),
        (8, "12.00".to_owned())
    );
    world.inject(operator, &busy, Fault::Online).await.unwrap();
    go_to(&world, "03-01T00:00").await;

    // 376 of January's 384 GPU-hours, which is below 99%.
    assert_eq!(
        acme.bills().await,
        ["usage 564.00, sla_credit -169.20, total 394.80", "usage 96.00, total 96.00"]
    );
    assert_eq!(acme.total().await, "660.00");
    let january: MonthQuery = request(json!({ "month": "2027-01-01" }));
    let report = billing.sla(owner, org, &january).await.unwrap();
    let [reserved] = &report.reservations[..] else { panic!("{report:?}") };
    assert_eq!((reserved.promised_gpu_seconds, reserved.short_gpu_seconds), (384 * 3600, 8 * 3600));
    assert_eq!((reserved.percent.to_string(), report.instances.len()), ("97.916".to_owned(), 0));
    let cost = billing.outage_costs(operator, &january).await.unwrap().remove(0);
    assert_eq!([cost.uncharged, cost.credit].map(|amount| amount.to_string()), ["12.00", "169.20"]);
    // The instance and its node are seen to go and return one after the other, and between them it is 7 short.
    let told = news(&world, "acme").join(", ").replace("all of acme is 7 short, ", "");
    assert!(told.contains("all of acme is 8 short, all of acme is whole again"), "{told}");

    let invoice = acme.invoices().await.remove(0);
    let credited =
        billing.line_resources(owner, &(org.clone(), invoice.id, 2), ALL).await.unwrap().items.remove(0);
    assert_eq!((&credited.id, credited.credit_percent.to_string()), (&id.to_string(), "30".to_owned()));
    let intervals =
        billing.line_intervals(owner, &(org.clone(), invoice.id, 1, credited.id), ALL).await.unwrap();
    assert_eq!(Vec::from_iter(intervals.items.iter().map(|interval| interval.quantity)), [16, 8, 16]);
    let by_person = request(json!({ "from": "2027-01-31", "through": "2027-02-01", "by": "person" }));
    let group = compute.costs(owner, org, &by_person).await.unwrap().groups.remove(0);
    assert_eq!(
        (group.name.unwrap(), group.amount.to_string()),
        ("owner@acme.example".to_owned(), "660.000000".to_owned())
    );
    world.services.iam.set_brand(operator, request(json!({ "name": "Nord" }))).await.unwrap();
    let focus: Vec<u8> =
        compute.invoice_focus(owner, org, invoice.id).await.unwrap().chunks.try_concat().await.unwrap();
    let focus = String::from_utf8(focus).unwrap();
    assert!(focus.contains(",Nord,Nord,Nord,"), "{focus}");
    assert!(
        focus.contains(&format!("{id},all,Reservation,lab-1")) && focus.contains(",564.000000,"),
        "{focus}"
    );
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_second_failure_is_short_only_from_its_own_time() {
    let mut settings = WorldSettings { now: at("01-20T00:00").instant(), ..WorldSettings::default() };
    settings.services.fleet.silence_after = std::time::Duration::from_secs(3);
    let world = World::with(settings).await.unwrap();
    let acme = Buyer::open(&world, "acme", 0).await;
    acme.book("all", wish(2, "h100-8x", "01-20T00:00", "01-21T00:00")).await.unwrap();
    for (node, time) in [(1, "01-20T10:00"), (2, "01-20T20:00")] {
        go_to(&world, time).await;
        Yard::nth(&world, node).suffer(Fault::Offline).await;
    }
    go_to(&world, "01-20T21:00").await;
    // 16 GPUs for 10 hours, and 8 for 10 more.
    assert_eq!((acme.booked("all").await.unwrap().short, acme.total().await), (2, "360.00".to_owned()));
}

#[tokio::test]
async fn payment_up_front_is_revenue_only_as_time_passes_and_the_rest_comes_back_on_cancelling() {
    let world = world_at("01-30T00:00").await;
    let (acme, billing) = (Buyer::open(&world, "acme", 0).await, &world.services.billing);
    let rates =
        json!([{ "name": "VAT", "percent": "25" }, { "country": "HU", "name": "VAT", "percent": "27" }]);
    let tax = request(json!({ "tax_rates": rates }));
    billing.set_settings(&world.operator, tax).await.unwrap();
    set_terms(
        &world,
        json!({ "term_discounts": [{ "min_days": 3, "percent_off": "10" }], "up_front_percent_off": "20" }),
    )
    .await;
    let wanted = with(wish(1, "h100-1x", "01-31T00:00", "02-04T00:00"), json!({ "payment": "up_front" }));
    let booked = acme.book("one", wanted).await.unwrap();
    assert_eq!(
        [booked.periods[0].unit_price, booked.total].map(|amount| amount.to_string()),
        ["1.08", "103.68"]
    );
    set_reserved_price(&world, "h100-1x", "2.00").await;

    go_to(&world, "02-02T00:00").await;
    let moved = request(json!({ "buyer": { "country": "HU" } }));
    assert_refused(billing.set_buyer(&acme.owner, &acme.org, moved).await, "paid up front");
    let (january, all) =
        (acme.invoices().await[0].id, request(json!({ "reason": "Goodwill", "amount": "103.68" })));
    assert_refused(
        billing.create_credit_note(&world.operator, &acme.org, january, all).await,
        "At most USD 25.92",
    );
    let longer = request(json!({ "ends_at": at("02-05T00:00") }));
    let estimate =
        acme.compute.estimate_extension(&acme.owner, &acme.org, &booked.id.into(), &longer).await.unwrap();
    assert_eq!((estimate.fit.fits, estimate.price.total.to_string()), (true, "38.40".to_owned()));
    assert_eq!(acme.extend("one", "02-05T00:00").await.unwrap().periods[1], estimate.price);
    acme.book("next", wish(2, "h100-8x", "02-05T00:00", "02-06T00:00")).await.unwrap();
    assert_eq!(code(acme.extend("one", "02-05T01:00").await), "no_capacity");
    acme.cancel("next", None).await.unwrap();
    acme.run_with(vm(json!({ "purchase": "reserved" }))).await;

    go_to(&world, "02-03T00:00").await;
    assert_eq!(acme.booked("one").await.unwrap().cancellation_fee.unwrap().to_string(), "32.16");
    assert_eq!(code(acme.cancel("one", Some("32.15")).await), "fee_not_accepted");
    acme.cancel("one", Some("32.16")).await.unwrap();
    acme.until("vm", InstanceState::Stopped).await;
    go_to(&world, "03-01T00:00").await;
    let february = "usage 51.84, cancellation_fee 32.16, prepayment -51.84, prepayment -25.92, \
                    prepayment 38.40, prepayment -38.40, VAT 1.56, total 7.80";
    assert_eq!(
        acme.bills().await,
        ["usage 25.92, prepayment 103.68, prepayment -25.92, VAT 25.92, total 129.60", february]
    );
    let revenue = billing.monthly_revenue(&world.operator).await.unwrap();
    assert_eq!(Vec::from_iter(revenue.iter().map(|month| month.gross.to_string())), ["84.00", "25.92"]);
    let postings = billing
        .ledger(&acme.owner, &acme.org, ALL)
        .await
        .unwrap()
        .items
        .into_iter()
        .flat_map(|entry| entry.postings);
    let deferred: Vec<Amount> =
        postings.filter(|one| one.book == Book::DeferredRevenue).map(|one| one.amount).collect();
    assert_eq!(deferred, ["77.76", "-77.76"].map(|text| text.parse::<Amount>().unwrap()));
    assert_sound(&world).await;
}
