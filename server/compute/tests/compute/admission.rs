use berth_kernel::{Error, Result};
use berth_wire::{
    Limit,
    compute::{Instance, InstanceState, OrderState, SetQuota},
};
use futures::future::join_all;
use serde_json::json;

use crate::shop::*;

fn limit(result: Result<Instance>) -> (&'static str, Limit) {
    match result {
        Err(Error::OverLimit { code, limit, .. }) => (code, *limit),
        other => panic!("{other:?}"),
    }
}

/// Orders from each shop in turn, all at once, and answers the codes of the refusals.
async fn stampede(shops: &[Shop], offering: &'static str, orders: usize) -> Vec<&'static str> {
    let tasks = shops.iter().cloned().cycle().take(orders).enumerate();
    let tasks =
        tasks.map(|(n, shop)| tokio::spawn(async move { shop.order(&format!("vm-{n}"), offering).await }));
    join_all(tasks)
        .await
        .into_iter()
        .filter_map(|result| result.unwrap().err())
        .map(|error| error.code())
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn twenty_parallel_orders_over_two_projects_and_two_replicas_fill_a_quota_of_eight_exactly() {
    let world = world(4).await;
    let first = Shop::open(&world, "acme", 8).await;
    let second = first.new_project("second").await;
    let replica = world.replica().await.unwrap();
    let elsewhere = |shop: &Shop| Shop { services: replica.clone(), ..shop.clone() };
    let shops = [elsewhere(&first), elsewhere(&second), first.clone(), second];

    assert_eq!(stampede(&shops, "h100-1x", 20).await, ["quota_exceeded"; 12]);

    world.settle().await.unwrap();
    assert_eq!((first.gpus_used().await, workloads(&world).await), (8, 8));
    let orders = first.orders().await;
    let count = |state| orders.iter().filter(|order| order.state == state).count();
    assert_eq!((count(OrderState::Fulfilled), count(OrderState::Refused)), (8, 12));
    assert_sound(&world).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn orgs_racing_on_two_replicas_sell_the_fleet_exactly_once() {
    let world = world(3).await;
    let replica = world.replica().await.unwrap();
    let shops = [
        Shop::open(&world, "a", 100).await,
        Shop { services: replica, ..Shop::open(&world, "b", 100).await },
    ];

    assert_eq!(stampede(&shops, "h100-1x", 40).await, ["no_capacity"; 16]);

    world.settle().await.unwrap();
    assert_eq!(workloads(&world).await, 24);
    assert_sound(&world).await;
}

#[tokio::test]
async fn an_order_must_fit_the_org_and_the_project_in_all_and_by_model() {
    let world = world(2).await;
    let shop = Shop::open(&world, "acme", 8).await;
    let (compute, org, project) = (&world.services.compute, shop.tenant.at(), "default".parse().unwrap());
    shop.order("first", "h100-1x").await.unwrap();

    for (scope, resource) in [("org", "gpus.h100"), ("project", "gpus"), ("project", "gpus.h100")] {
        let (setter, project) =
            if scope == "org" { (&world.operator, None) } else { (&shop.tenant.owner, Some(&project)) };
        let parsed = resource.parse().unwrap();
        compute
            .set_quota(setter, &org, project, &parsed, Some(SetQuota { limit: 1, shared: None }))
            .await
            .unwrap();
        let expected = Limit {
            scope: scope.into(),
            resource: resource.into(),
            limit: Some(1),
            used: Some(1),
            requested: 1,
            amount: None,
        };
        assert_eq!(limit(shop.order("second", "h100-1x").await), ("quota_exceeded", expected));
        compute.set_quota(setter, &org, project, &parsed, None).await.unwrap();
    }

    shop.order("second", "h100-1x").await.unwrap();
    let (_, whole_node) = limit(shop.order("big", "h100-8x").await);
    assert_eq!((whole_node.resource.as_str(), whole_node.used, whole_node.requested), ("gpus", Some(2), 8));
    let typo = compute
        .set_quota(
            &world.operator,
            &org,
            None,
            &"gpus.h10".parse().unwrap(),
            Some(SetQuota { limit: 1, shared: None }),
        )
        .await;
    assert_eq!(code(typo), "invalid");
}

#[tokio::test]
async fn a_dedicated_node_is_shared_with_nobody_and_opens_again_afterwards() {
    let world = world(1).await;
    let (whole, part) = (Shop::open(&world, "whole", 16).await, Shop::open(&world, "part", 8).await);
    whole.run("big", "h100-8x").await;
    assert_eq!(limit(part.order("small", "h100-1x").await).0, "no_capacity");
    assert_eq!(code(whole.order("big", "h100-8x").await), "already_exists");

    whole.delete("big").await.unwrap();
    whole.until_gone("big").await;
    part.run("small", "h100-1x").await;
    assert_eq!(limit(whole.order("big", "h100-8x").await).0, "no_capacity");
}

#[tokio::test]
async fn a_held_node_takes_no_orders_and_keeps_its_instances() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("first", "h100-1x").await;
    let node = first_node(&world).await.node.id.into();
    let hold = world
        .services
        .fleet
        .hold_node(&world.operator, &node, request(json!({ "reason": "fan" })))
        .await
        .unwrap();

    assert_eq!(code(shop.order("second", "h100-1x").await), "no_capacity");
    world.settle().await.unwrap();
    assert_eq!(shop.get("first").await.unwrap().state, InstanceState::Running);

    world.services.fleet.release_hold(&world.operator, &node, hold.id).await.unwrap();
    shop.run("second", "h100-1x").await;
}

#[tokio::test]
async fn a_retired_offering_takes_no_orders_but_its_instance_is_still_counted_and_billed() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("old", "h100-1x").await;
    let retire = request(json!({ "retired": true }));
    world
        .services
        .catalog
        .update_offering(&world.operator, &"h100-1x".parse().unwrap(), retire)
        .await
        .unwrap();
    hours(&world, 3.0).await;

    assert!(shop.order("new", "h100-1x").await.unwrap_err().to_string().contains("retired"));
    assert_eq!(shop.get("old").await.unwrap().state, InstanceState::Running);
    assert_eq!((shop.gpus_used().await, shop.total().await.as_str()), (1, "6.00"));
}

#[tokio::test(flavor = "multi_thread")]
async fn of_a_project_deletion_and_an_order_exactly_one_wins_every_time() {
    // Every order may win, and a node has room for 48 instances without a GPU.
    let world = world(3).await;
    let shop = Shop::open(&world, "acme", 0).await;
    shop.set_quota(&world, "cpus", 400).await;
    for round in 0..100 {
        let project = shop.new_project(format!("race-{round}").leak()).await;
        let buyer = project.clone();
        let order = tokio::spawn(async move { buyer.order("vm", "cpu-4x").await });
        // An order takes longer, so the deletion sets off at a different point of it each round.
        for _ in 0..round % 10 {
            project.gpus_used().await;
        }
        let outcome = (
            project.delete_project().await.map_err(|e| e.code()),
            order.await.unwrap().map(drop).map_err(|e| e.code()),
        );
        assert!(
            matches!(outcome, (Ok(()), Err("not_found")) | (Err("project_not_empty"), Ok(()))),
            "{outcome:?}"
        );
    }
    assert_sound(&world).await;
}

#[tokio::test]
async fn an_org_can_order_only_what_has_a_price_in_its_currency() {
    let world = world(1).await;
    let mut shop = Shop::open(&world, "acme", 8).await;
    let (iam, owner) = (&world.services.iam, shop.tenant.owner.clone());
    shop.tenant.org =
        iam.create_org(&owner, request(json!({ "name": "tokyo", "currency": "JPY" }))).await.unwrap();
    shop.tenant.owner = iam.authenticate_user(owner.user().unwrap(), owner.origin().unwrap()).await.unwrap();
    assert!(shop.order("vm", "h100-1x").await.unwrap_err().to_string().contains("no price in JPY"));

    let price =
        request(json!({ "purchase": "on_demand", "amount": "301", "currency": "JPY", "unit": "gpu_hour" }));
    world.services.catalog.create_price(&world.operator, &"h100-1x".parse().unwrap(), price).await.unwrap();
    let transfer = request(json!({ "amount": "1000", "reference": "1" }));
    world.services.billing.record_transfer(&world.operator, &shop.tenant.at(), transfer).await.unwrap();
    shop.run("vm", "h100-1x").await;
    hours(&world, 1.5).await;
    assert_eq!(shop.total().await, "452");
}
