//! Incidents and maintenance, and the downtime that they leave.

use berth_agent::Action;
use berth_lab::{Fault, OPERATOR_EMAIL, World};
use berth_wire::{
    compute::InstanceState::*,
    fleet::HoldKind,
    incidents::{IncidentState, OperatorIncident, RegionStanding},
};
use serde_json::json;

use crate::{
    shop::*,
    yard::{Yard, quick_to_fence},
};

async fn declare(
    world: &World,
    kind: &str,
    node: &str,
    times: (Option<i64>, Option<i64>),
) -> berth_kernel::Result<OperatorIncident> {
    let [starts_at, ends_at] =
        [times.0, times.1].map(|hours| hours.map(|hours| in_minutes(world, hours * 60)));
    let body = json!({ "kind": kind, "title": "Test", "message": "Words", "nodes": [node], "starts_at": starts_at, "ends_at": ends_at });
    world.services.compute.create_incident(&world.operator, request(body)).await
}

async fn end(world: &World, incident: &OperatorIncident) -> berth_kernel::Result<OperatorIncident> {
    world
        .services
        .compute
        .update_incident(
            &world.operator,
            incident.incident.id,
            request(json!({ "message": "Over", "end": true })),
        )
        .await
}

async fn standing(world: &World) -> RegionStanding {
    let stranger = berth_kernel::Ctx::anonymous(berth_kernel::Origin::new(None));
    world.services.compute.status(&stranger).await.unwrap().regions[0].standing
}

#[tokio::test]
async fn maintenance_is_announced_drains_its_node_for_its_time_and_counts_only_if_the_notice_was_short() {
    let world = world(1).await;
    let (shop, yard) = (Shop::open(&world, "acme", 1).await, Yard::nth(&world, 1));
    shop.run("vm", "h100-1x").await;
    assert_eq!(
        declare(&world, "maintenance", &yard.name, (Some(72), Some(74))).await.unwrap().orgs,
        ["acme"]
    );
    world.mailbox.take("owner@acme.example", "Maintenance (scheduled)").await.unwrap();
    let own = world.services.compute.org_incidents(&shop.tenant.owner, &shop.tenant.at()).await.unwrap();
    assert_eq!(own[0].instances[0].name, "vm");

    hours(&world, 71.0).await;
    world.mailbox.take("owner@acme.example", "Reminder").await.unwrap();
    assert_eq!(
        (shop.get("vm").await.unwrap().state, standing(&world).await),
        (Running, RegionStanding::Operational)
    );
    hours(&world, 2.0).await;
    assert_eq!(
        (shop.get("vm").await.unwrap().state, standing(&world).await),
        (Recovering, RegionStanding::Maintenance)
    );
    assert_eq!(yard.holds().await, [HoldKind::Maintenance]);
    hours(&world, 2.0).await;
    assert_eq!((shop.get("vm").await.unwrap().state, yard.holds().await), (Running, vec![]));
    assert_eq!(yard.hardware.history().iter().filter(|action| **action == Action::Validate).count(), 2);

    declare(&world, "maintenance", &yard.name, (Some(1), Some(2))).await.unwrap();
    hours(&world, 3.0).await;
    assert_eq!(
        shop.downtime("vm").await,
        [("maintenance", Some(120), false), ("maintenance", Some(0), true), ("maintenance", Some(60), true)]
    );
    assert_sound(&world).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_in_maintenance_can_be_unplugged_although_an_instance_waits_for_it() {
    let world = World::with(quick_to_fence(1, true)).await.unwrap();
    let (shop, yard) = (Shop::open(&world, "acme", 1).await, Yard::nth(&world, 1));
    shop.run("vm", "h100-1x").await;
    declare(&world, "maintenance", &yard.name, (Some(0), Some(2))).await.unwrap();
    yard.suffer(Fault::Offline).await;
    assert!(yard.remedies().await.is_empty());
    world
        .services
        .compute
        .set_power(&world.operator, &yard.node, request(json!({ "state": "off" })))
        .await
        .unwrap();
}

#[tokio::test]
async fn a_node_that_fails_validation_after_maintenance_runs_nothing_and_the_time_after_the_window_counts() {
    let world = world(1).await;
    let (shop, yard) = (Shop::open(&world, "acme", 1).await, Yard::nth(&world, 1));
    shop.run("vm", "h100-1x").await;
    declare(&world, "maintenance", &yard.name, (Some(72), Some(74))).await.unwrap();
    yard.hardware.fail(Action::Validate, Some("a cable is loose"));
    hours(&world, 77.0).await;
    assert_eq!(
        (shop.get("vm").await.unwrap().state, yard.holds().await),
        (Recovering, vec![HoldKind::Unvalidated])
    );
    assert!(world.mailbox.take(OPERATOR_EMAIL, "failed validation").await.unwrap().text.contains("cable"));

    yard.hardware.fail(Action::Validate, None);
    let again = request(json!({ "action": "validate", "reason": "Plugged in" }));
    world.services.compute.start_remedy(&world.operator, &yard.node, again).await.unwrap();
    shop.until("vm", Running).await;
    assert_eq!(
        shop.downtime("vm").await,
        [("maintenance", Some(120), false), ("maintenance", Some(180), true)]
    );
    assert_sound(&world).await;
}

#[tokio::test]
async fn orders_avoid_a_node_whose_maintenance_is_coming_and_cancelled_maintenance_does_nothing() {
    let world = world(2).await;
    let shop = Shop::open(&world, "acme", 2).await;
    shop.run("first", "h100-1x").await;
    let yard = Yard::busy(&world);
    let window = declare(&world, "maintenance", &yard.name, (Some(5), Some(6))).await.unwrap();
    // Another replica has no picture of the fleet from before.
    Shop { services: world.replica().await.unwrap(), ..shop.clone() }.run("second", "h100-1x").await;
    assert_eq!(yard.hardware.pods().len(), 1);

    assert_eq!(end(&world, &window).await.unwrap().incident.state, IncidentState::Cancelled);
    hours(&world, 7.0).await;
    assert_eq!((shop.downtime("first").await, code(end(&world, &window).await)), (vec![], "invalid_state"));
}

#[tokio::test]
async fn a_fabric_incident_is_downtime_for_what_ran_on_its_nodes_while_it_lasted() {
    let world = world(2).await;
    let shop = Shop::open(&world, "acme", 16).await;
    shop.run("through", "h100-1x").await;
    let yard = Yard::busy(&world);
    shop.run("elsewhere", "h100-8x").await;
    shop.run("leaves", "h100-1x").await;
    hours(&world, 2.0).await;
    let incident = declare(&world, "fabric", &yard.name, (Some(-1), None)).await.unwrap();
    declare(&world, "other", &yard.name, (Some(-2), Some(0))).await.unwrap();
    assert_eq!(standing(&world).await, RegionStanding::Disrupted);
    hours(&world, 0.5).await;
    shop.stop("leaves").await.unwrap();
    hours(&world, 0.5).await;
    end(&world, &incident).await.unwrap();
    hours(&world, 1.0).await;

    assert_eq!(shop.downtime("through").await, [("incident", Some(120), true)]);
    assert_eq!(shop.downtime("leaves").await, [("incident", Some(90), true)]);
    assert_eq!(
        (shop.downtime("elsewhere").await, standing(&world).await),
        (vec![], RegionStanding::Operational)
    );
    for (kind, times) in [
        ("maintenance", (Some(-1), Some(1))),
        ("maintenance", (Some(1), None)),
        ("storage", (Some(1), None)),
        ("storage", (Some(-1), Some(-2))),
    ] {
        assert_eq!(code(declare(&world, kind, &yard.name, times).await), "invalid", "{kind} {times:?}");
    }
}
