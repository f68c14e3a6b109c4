//! Budgets.

use berth_kernel::Error;
use berth_wire::{compute::InstanceState::*, spending::Budget};

use super::*;

async fn set(shop: &Shop, body: Value) -> Budget {
    shop.services.compute.create_budget(&shop.tenant.owner, &shop.tenant.at(), request(body)).await.unwrap()
}

#[tokio::test]
async fn each_threshold_is_mailed_once_a_month_and_stops_nothing() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    set(&shop, json!({ "amount": "100.00" })).await;
    shop.run("vm", "h100-1x").await;
    let alerts =
        || [50, 80, 100].map(|percent| mails(&world, OWNER, &format!(" {percent}% of its budget")).len());
    hours(&world, 24.99).await;
    assert_eq!(alerts(), [0, 0, 0]);
    hours(&world, 0.01).await;
    assert_eq!(alerts(), [1, 0, 0]);
    days(&world, 15.0).await;
    shop.halt("vm").await;
    shop.resume("vm").await;
    assert_eq!(alerts(), [1, 1, 1]);
    // Until 11:00 on 2 February.
    days(&world, 2.0).await;
    assert_eq!((alerts(), shop.state_of("vm").await), ([2, 1, 1], Running));
}

#[tokio::test]
async fn a_hard_stop_falls_on_the_second_though_the_price_changes_and_only_in_its_project() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    let other = shop.new_project("other").await;
    let budget = set(&shop, json!({ "project": "default", "amount": "10.00", "hard_stop": true })).await;
    shop.run("vm", "h100-1x").await;
    other.run("vm", "h100-1x").await;
    world.settle().await.unwrap();
    set_price(&world, "6.00", "2027-01-15T12:00:00Z").await.unwrap();
    hours(&world, 8.0).await;

    let (compute, owner, org) = (&world.services.compute, &shop.tenant.owner, shop.tenant.at());
    let stopped = shop.get("vm").await.unwrap();
    assert_eq!((stopped.state, other.state_of("vm").await), (Stopped, Running));
    assert_eq!(stopped.state_reason.as_deref(), Some("Its project reached its budget of USD 10.00."));
    assert_eq!(compute.budget(owner, &org, budget.id).await.unwrap().spent.to_string(), "10.00");
    assert!(mails(&world, OWNER, "acme/default has used 100%")[0].contains("instances are stopped"));
    let Err(Error::OverLimit { code: refused, limit, .. }) = shop.start("vm").await else {
        panic!("not refused")
    };
    assert_eq!((refused, &*limit.scope, limit.amount), ("budget_exceeded", "project", Some(budget.amount)));
    assert_eq!(code(shop.create_volume(sized("data", 1)).await), "budget_exceeded");
    assert_eq!(shop.orders().await.last().unwrap().code.as_deref(), Some("budget_exceeded"));
    other.order("more", "h100-1x").await.unwrap();

    compute.update_budget(owner, &org, budget.id, request(json!({ "amount": "16.00" }))).await.unwrap();
    shop.resume("vm").await;
    hours(&world, 2.0).await;
    assert_eq!(compute.budget(owner, &org, budget.id).await.unwrap().spent.to_string(), "16.00");
    days(&world, 17.0).await;
    shop.resume("vm").await;
    assert_sound(&world).await;
}

#[tokio::test]
async fn the_forecast_knows_end_times_and_announced_prices() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("long", "h100-1x").await;
    shop.run_with(vm(json!({ "ends_at": "2027-01-15T20:00:00Z" }))).await;
    set_price(&world, "3.00", "2027-01-31T00:00:00Z").await.unwrap();
    hours(&world, 2.0).await;
    // 10 hours at 2.00, 374 at 2.00 and 24 at 3.00.
    let spending = shop.outlook().await;
    assert_eq!(
        [spending.spent, spending.hourly_rate, spending.forecast].map(|one| one.to_string()),
        ["8.00", "4.00", "840.00"]
    );
    days(&world, 17.0).await;
    let january = request(json!({ "from": "2027-01-01", "to": "2027-02-01" }));
    let usage = world.services.billing.usage(&shop.tenant.owner, &shop.tenant.at(), &january).await.unwrap();
    assert_eq!(usage.total, spending.forecast);
}

#[tokio::test]
async fn a_budget_goes_with_its_project() {
    let world = world(0).await;
    let shop = Shop::open(&world, "acme", 0).await;
    set(&shop, json!({ "project": "default", "amount": "1" })).await;
    shop.delete_project().await.unwrap();
    let left = world.services.compute.budgets(&shop.tenant.owner, &shop.tenant.at(), ALL).await.unwrap();
    assert!(left.items.is_empty());
}
