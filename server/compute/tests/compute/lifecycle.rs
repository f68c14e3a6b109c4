use berth_compute::orchestrator::NO_IMAGE;
use berth_lab::{World, WorldSettings};
use berth_wire::compute::{InstanceState::*, OrderState};
use serde_json::json;

use crate::shop::*;

#[tokio::test]
async fn an_instance_runs_stops_starts_and_is_deleted_and_pays_only_for_running() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 1).await;
    assert_eq!(shop.order("vm", "h100-1x").await.unwrap().state, Provisioning);
    hours(&world, 1.0).await;

    assert_eq!(shop.stop("vm").await.unwrap().state, Stopping);
    assert_eq!(shop.gpus_used().await, 0);
    hours(&world, 5.0).await;
    assert_eq!((shop.get("vm").await.unwrap().state, workloads(&world).await), (Stopped, 0));

    shop.start("vm").await.unwrap();
    hours(&world, 0.5).await;
    assert_eq!(shop.delete("vm").await.unwrap().unwrap().state, Deleting);
    hours(&world, 5.0).await;

    assert_eq!(code(shop.get("vm").await), "not_found");
    assert_eq!((shop.total().await.as_str(), workloads(&world).await), ("3.00", 0));
    let steps = ["create", "running", "stop", "stopped", "start", "running", "delete", "deleted"];
    assert_eq!(shop.actions("vm").await, steps.map(|step| format!("instance.{step}")));
    assert_eq!(
        shop.orders().await.iter().map(|order| order.state).collect::<Vec<_>>(),
        [OrderState::Fulfilled; 2]
    );
    assert_eq!(first_node(&world).await.gpus_cleaning, 0);
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_late_report_of_the_first_stop_leaves_the_second_run_alone() {
    let (world, memory) = watched(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    let first_run = key(&shop.run("vm", "h100-1x").await);
    let ghost = memory.given(first_run).unwrap();
    shop.stop("vm").await.unwrap();
    shop.until("vm", Stopped).await;
    shop.start("vm").await.unwrap();
    hours(&world, 1.0).await;
    let before = shop.get("vm").await.unwrap();

    // The first run's pod is seen to come and go once more.
    let (cluster, orchestrator) = (world.fleet.cluster(), world.fleet.cluster().orchestrator());
    orchestrator.start_workload(&ghost).await.unwrap();
    cluster.drop_workload(first_run).await.unwrap();
    // Changes arrive in order, so once a later one has had its effect, that one has been heard.
    shop.run("witness", "h100-1x").await;
    shop.delete("witness").await.unwrap();
    hours(&world, 1.0).await;

    let after = shop.get("vm").await.unwrap();
    assert_eq!((after.state, after.version), (Running, before.version));
    assert_eq!((shop.gpus_used().await, shop.total().await.as_str()), (1, "4.00"));
    assert_sound(&world).await;
}

#[tokio::test]
async fn each_action_is_refused_or_harmless_where_it_is_not_legal() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("vm", "h100-1x").await;
    assert_eq!(code(shop.start("vm").await), "invalid_state");
    assert_eq!(code(shop.order("vm", "h100-1x").await), "already_exists");

    shop.stop("vm").await.unwrap();
    let stopped = shop.until("vm", Stopped).await;
    assert_eq!(shop.stop("vm").await.unwrap().version, stopped.version);

    assert!(shop.delete("vm").await.unwrap().is_none(), "nothing is left to do for a stopped instance");
    assert_eq!(code(shop.start("vm").await), "not_found");
    assert_ne!(shop.run("vm", "h100-1x").await.id, stopped.id);
}

#[tokio::test]
async fn starting_is_a_new_admission() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 1).await;
    shop.run("first", "h100-1x").await;
    shop.stop("first").await.unwrap();
    shop.run("second", "h100-1x").await;
    shop.until("first", Stopped).await;

    assert_eq!(code(shop.start("first").await), "quota_exceeded");
    assert_eq!(shop.get("first").await.unwrap().state, Stopped);
}

#[tokio::test]
async fn an_instance_stops_at_its_end_time_and_is_charged_to_that_second() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 8).await;
    let order =
        |ends_at: &str| shop.order_with(json!({ "name": "vm", "offering": "h100-1x", "ends_at": ends_at }));
    assert_eq!(code(order("2027-01-15T10:00:00Z").await), "invalid");
    let instance = order("2027-01-15T13:30:00+01:00").await.unwrap();
    assert_eq!(instance.ends_at.unwrap().as_str(), "2027-01-15T13:30:00+01:00");

    hours(&world, 24.0).await;
    let instance = shop.get("vm").await.unwrap();
    assert_eq!(
        (instance.state, instance.state_reason.as_deref()),
        (Stopped, Some("It reached its end time."))
    );
    assert_eq!(shop.total().await, "5.00");
    assert!(shop.start("vm").await.unwrap().ends_at.is_none());
}

async fn world_with_a_missing_image(start_deadline_seconds: u64) -> World {
    let mut settings = WorldSettings { nodes: 1, ..WorldSettings::default() };
    settings.services.compute.start_deadline = std::time::Duration::from_secs(start_deadline_seconds);
    let world = World::with(settings).await.unwrap();
    let image = request(json!({ "name": "broken", "reference": "example.com/missing:1" }));
    world.services.catalog.create_image(&world.operator, image).await.unwrap();
    world
}

#[tokio::test]
async fn an_instance_that_cannot_start_fails_at_its_deadline_costs_nothing_and_can_be_started() {
    let world = world_with_a_missing_image(3).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.order_with(json!({ "name": "vm", "offering": "h100-1x", "image": "broken" })).await.unwrap();
    let failed = shop.until("vm", Failed).await;
    assert!(failed.state_reason.as_ref().unwrap().contains(NO_IMAGE), "{failed:?}");
    hours(&world, 1.0).await;

    assert_eq!(
        (shop.gpus_used().await, shop.total().await.as_str(), workloads(&world).await),
        (0, "0.00", 0)
    );
    assert_eq!(shop.orders().await[0].state, OrderState::Failed);
    assert_eq!(code(shop.stop("vm").await), "invalid_state");
    assert_eq!(shop.start("vm").await.unwrap().state, Provisioning);
    assert_sound(&world).await;
}

#[tokio::test]
async fn stopping_an_instance_that_has_not_run_cancels_its_order() {
    let world = world_with_a_missing_image(600).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.order_with(json!({ "name": "vm", "offering": "h100-1x", "image": "broken" })).await.unwrap();
    shop.until_waiting_for("vm", NO_IMAGE).await;

    shop.stop("vm").await.unwrap();
    hours(&world, 1.0).await;
    let stopped = shop.get("vm").await.unwrap();
    assert_eq!((stopped.state, stopped.state_reason), (Stopped, None));
    assert_eq!((shop.orders().await[0].state, shop.total().await.as_str()), (OrderState::Cancelled, "0.00"));
}
