//! Spot: sold from what is idle, and taken back with notice. The list has it at USD 0.80 a GPU-hour.

use berth_wire::compute::OrderState;
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

use crate::shop::*;

fn spot(name: &str, fields: Value) -> Value {
    with(vm(json!({ "name": name, "purchase": "spot" })), fields)
}

#[tokio::test]
async fn an_on_demand_order_reclaims_one_instance_which_keeps_its_disk_and_resumes() {
    let world = world(1).await;
    let (thrifty, buyer) = (Shop::open(&world, "thrifty", 9).await, Shop::open(&world, "buyer", 8).await);
    for number in 1..=8 {
        thrifty.order_with(spot(&format!("s{number}"), json!({ "resume": number == 8 }))).await.unwrap();
    }
    assert_eq!(code(thrifty.order_with(spot("s9", json!({}))).await), "no_capacity");
    assert_refused(buyer.order_with(vm(json!({ "resume": true }))).await, "Only a spot instance");
    minutes(&world, 58).await;

    buyer.order("vm", "h100-1x").await.unwrap();
    assert_eq!(buyer.states(&world).await, "vm provisioning");
    buyer.until_waiting_for("vm", "other work to leave").await;
    let told = thrifty.get("s8").await.unwrap();
    assert_eq!(told.reclaim_at.map(berth_types::rfc3339), Some(in_minutes(&world, 2)));
    world.mailbox.take("owner@thrifty.example", "s8 in thrifty/default is being reclaimed").await.unwrap();
    assert_sound(&world).await;

    world.advance(time::Duration::seconds(119)).await.unwrap();
    assert_eq!(thrifty.states(&world).await.matches("running").count(), 8);
    world.advance(time::Duration::SECOND).await.unwrap();
    assert_eq!(buyer.states(&world).await, "vm running");
    assert!(thrifty.states(&world).await.ends_with("s7 running, s8 queued"));
    assert_eq!((thrifty.total().await, buyer.total().await), ("6.40".to_owned(), "0.00".to_owned()));

    buyer.delete("vm").await.unwrap();
    assert_eq!(thrifty.states(&world).await.matches("running").count(), 8);
    assert!(told.home_gib.is_some() && thrifty.get("s8").await.unwrap().home_gib == told.home_gib);
    let actions = thrifty.actions("s8").await.join(" ").replace("instance.", "");
    assert_eq!(actions, "create running reclaim_notice stop stopped start admit running");
    assert_eq!(thrifty.orders().await.last().unwrap().state, OrderState::Fulfilled);

    // A whole node takes them all. Only the one that asked for it comes back, and it can be told not to.
    buyer.order("big", "h100-8x").await.unwrap();
    minutes(&world, 2).await;
    assert_eq!(buyer.states(&world).await, "big running");
    assert!(thrifty.states(&world).await.ends_with("s7 stopped, s8 queued"));
    thrifty.stop("s8").await.unwrap();
    buyer.delete("big").await.unwrap();
    assert_eq!(thrifty.states(&world).await.matches("stopped").count(), 8);

    let as_on_demand = request(json!({ "purchase": "on_demand" }));
    thrifty
        .services
        .compute
        .start_instance(&thrifty.tenant.owner, &thrifty.path("s1"), as_on_demand)
        .await
        .unwrap();
    assert_eq!(thrifty.orders().await.last().unwrap().unit_price.to_string(), "2.00");
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_deadline_is_not_shown_while_it_can_still_move() {
    let world = world(1).await;
    let thrifty = Shop::open(&world, "thrifty", 8).await;
    thrifty.run_with(spot("s", json!({}))).await;
    world.settle().await.unwrap();

    // As if it had been chosen a minute ago, and its own step, which tells its tenant, had not come yet.
    let mut root = PgConnection::connect(&world.database.superuser_url()).await.unwrap();
    let choose = sqlx::query("update claims set reclaim_at = $1::timestamptz").bind(in_minutes(&world, 1));
    assert_eq!(choose.execute(&mut root).await.unwrap().rows_affected(), 1);
    let shown = thrifty.get("s").await.unwrap().reclaim_at.map(berth_types::rfc3339);
    assert!(shown.as_ref().is_none_or(|shown| *shown == in_minutes(&world, 2)), "{shown:?}");
}

#[tokio::test]
async fn spot_leaves_before_a_reservation_and_enters_it_only_if_its_holder_agrees() {
    let world = world(1).await;
    let (holder, thrifty) = (Shop::open(&world, "holder", 0).await, Shop::open(&world, "thrifty", 8).await);
    holder.reserve(&world, json!({}), 60, 180).await.unwrap();
    assert_refused(thrifty.order("vm", "h100-1x").await, &format!("ends by {}", in_minutes(&world, 50)));
    thrifty.order_with(vm(json!({ "ends_at": in_minutes(&world, 50) }))).await.unwrap();
    thrifty.order_with(spot("s", json!({ "resume": true }))).await.unwrap();
    let inside =
        |fields| with(json!({ "name": "in", "offering": "h100-8x", "purchase": "reserved" }), fields);
    assert_eq!(code(holder.order_with(inside(json!({}))).await), "reservation_not_started");
    assert_eq!(code(thrifty.order_with(inside(json!({}))).await), "no_reservation");
    holder.order_with(inside(json!({ "wait_until": in_minutes(&world, 90) }))).await.unwrap();

    minutes(&world, 47).await;
    assert_eq!(thrifty.get("s").await.unwrap().reclaim_at, None);
    minutes(&world, 1).await;
    assert!(thrifty.get("s").await.unwrap().reclaim_at.is_some());
    assert_eq!(code(thrifty.order_with(spot("late", json!({}))).await), "no_capacity");
    minutes(&world, 2).await;
    assert_eq!(
        (thrifty.states(&world).await + ", " + &holder.states(&world).await),
        "s queued, vm stopped, in queued"
    );
    minutes(&world, 10).await;
    assert_eq!(holder.states(&world).await, "in running");
    assert_eq!(code(holder.order_with(inside(json!({ "name": "more" }))).await), "reservation_full");
    assert_eq!(holder.gpus_used().await, 0);

    holder.stop("in").await.unwrap();
    assert_eq!(thrifty.states(&world).await, "s queued, vm stopped");
    let (block, lend) = ("block".parse().unwrap(), request(json!({ "allow_spot": true })));
    holder
        .services
        .compute
        .update_reservation(&holder.tenant.owner, &holder.tenant.at(), &block, lend)
        .await
        .unwrap();
    assert_eq!(thrifty.states(&world).await, "s running, vm stopped");
    holder.start("in").await.unwrap();
    minutes(&world, 2).await;
    assert_eq!(
        (thrifty.states(&world).await + ", " + &holder.states(&world).await),
        "s queued, vm stopped, in running"
    );

    minutes(&world, 107).await;
    assert_eq!(holder.states(&world).await, "in running");
    minutes(&world, 1).await;
    assert_eq!(holder.halt("in").await.state_reason.unwrap(), "Its reservation is ending.");
    assert_eq!(code(holder.start("in").await), "no_reservation");
    assert_sound(&world).await;
}
