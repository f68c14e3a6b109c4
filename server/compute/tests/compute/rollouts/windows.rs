//! Busy nodes: their windows, clusters and reservations.

use berth_kernel::{Ctx, Origin};
use berth_wire::{compute::InstanceState::*, rollouts::PatchWindow, training::ClusterState};
use serde_json::json;

use super::*;

impl Shop {
    async fn windows(&self, world: &World) -> Vec<PatchWindow> {
        world.settle().await.unwrap();
        self.services.compute.patch_windows(&self.tenant.owner, &self.tenant.at()).await.unwrap()
    }

    /// When each opens, without the year and the month.
    async fn openings(&self, world: &World) -> Vec<String> {
        let opening = |window: PatchWindow| window.maintenance.incident.starts_at.as_str()[8..16].to_owned();
        self.windows(world).await.into_iter().map(opening).collect()
    }

    async fn move_window(&self, world: &World, to: &str) -> Result<PatchWindow> {
        let (id, to) = (self.windows(world).await[0].maintenance.incident.id, format!("2027-01-{to}:00Z"));
        let to = request(json!({ "starts_at": to }));
        self.services.compute.move_window(&self.tenant.owner, &self.tenant.at(), id, to).await
    }
}

async fn advance_to(world: &World, time: &str) {
    let time: berth_types::StatedTime = format!("2027-01-{time}:00Z").parse().unwrap();
    world.advance(time.instant() - world.services.store.clock().now()).await.unwrap();
}

#[tokio::test]
async fn an_instance_runs_until_its_moved_window_and_its_signal_and_a_node_that_falls_free_goes_early() {
    let (world, script) = Unreliable::world(WorldSettings { nodes: 3, ..WorldSettings::default() }).await;
    let (acme, zeta) = (Shop::open(&world, "acme", 8).await, Shop::open(&world, "zeta", 8).await);
    let pod = acme.run("vm", "h100-8x").await.pod;
    zeta.run("vm", "h100-8x").await;
    let fields = json!({ "deadline": "2027-01-25T00:00:00Z" });
    let preview =
        world.services.compute.preview_rollout(&world.operator, &wish(fields.clone())).await.unwrap();
    assert_eq!(
        Vec::from_iter(preview.tenants.iter().map(|one| (&*one.org, one.instances))),
        [("acme", 1), ("zeta", 1)]
    );
    assert_eq!(
        (preview.idle, berth_types::rfc3339(preview.expected_end)),
        (1, "2027-01-18T16:00:00Z".to_owned())
    );

    let rollout = Patching::start(&world, fields).await;
    assert!(acme.windows(&world).await.is_empty(), "nobody is troubled before the canary has soaked");
    hours(&world, 1.0).await;
    assert_eq!([acme.openings(&world).await, zeta.openings(&world).await], [["18T12:00"], ["18T14:00"]]);
    assert!(
        world
            .mailbox
            .take("owner@acme.example", "GPU driver update")
            .await
            .unwrap()
            .text
            .contains("patch-windows")
    );
    let status = world.services.compute.status(&Ctx::anonymous(Origin::new(None))).await.unwrap();
    assert!(status.incidents.is_empty());

    assert_refused(acme.move_window(&world, "24T22:01").await, "to 2027-01-24T22:00:00Z");
    assert_refused(acme.move_window(&world, "18T13:00").await, "next free start is 2027-01-18T16:00:00Z");
    acme.move_window(&world, "20T09:30").await.unwrap();
    world.mailbox.take("owner@acme.example", "Moved.").await.unwrap();
    zeta.halt("vm").await;
    assert_eq!(rollout.read().await.updated, 2);

    advance_to(&world, "20T09:29").await;
    assert!(script.lock().commands.is_empty());
    advance_to(&world, "20T09:34").await;
    assert_eq!(script.lock().commands[0].last().unwrap(), "2027-01-20T09:35:00Z");
    world.mailbox.take("owner@acme.example", "Checkpoint now").await.unwrap();
    assert_eq!((acme.get("vm").await.unwrap().pod, acme.downtime("vm").await), (pod.clone(), vec![]));
    assert_eq!(code(acme.move_window(&world, "21T09:30").await), "invalid_state");
    advance_to(&world, "20T09:35").await;
    assert_ne!(acme.until("vm", Running).await.pod, pod);
    assert_eq!(acme.downtime("vm").await, [("maintenance", Some(0), false)]);
    assert_eq!(rollout.steps().await, "done: updated updated updated");
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_shared_window_can_only_be_put_off_and_ends_nothing_while_the_rollout_is_paused() {
    let world = world(1).await;
    let (acme, zeta) = (Shop::open(&world, "acme", 1).await, Shop::open(&world, "zeta", 1).await);
    acme.run("vm", "h100-1x").await;
    let rollout = Patching::start(&world, json!({})).await;
    assert_eq!(acme.openings(&world).await, ["18T10:00"]);
    zeta.run("vm", "h100-1x").await;
    assert_refused(acme.move_window(&world, "17T10:00").await, "only be put off");
    acme.move_window(&world, "19T10:00").await.unwrap();
    world.mailbox.take("owner@zeta.example", "Moved.").await.unwrap();
    let heard = zeta.actions(&zeta.windows(&world).await[0].maintenance.incident.id.to_string()).await;
    assert_eq!(heard, ["incident.announce", "incident.amend"]);

    advance_to(&world, "19T10:02").await;
    assert_eq!(rollout.steps().await, "running: signalled");
    rollout.tell("pause").await.unwrap();
    advance_to(&world, "20T10:00").await;
    assert_eq!((acme.downtime("vm").await, Yard::nth(&world, 1).holds().await), (vec![], vec![]));
    rollout.tell("resume").await.unwrap();
    assert_eq!(zeta.openings(&world).await, ["23T10:00"]);
    advance_to(&world, "23T11:05").await;
    assert_eq!(rollout.steps().await, "done: updated");
    assert_eq!([acme.states(&world).await, zeta.states(&world).await], ["vm running"; 2]);
}

#[tokio::test]
async fn a_cluster_is_patched_whole_in_one_window_and_keeps_its_nodes() {
    let world = world(4).await;
    let shop = Shop::open(&world, "acme", 16).await;
    shop.run_cluster(&world, 2, json!({})).await;
    let has_pods = |name: &String| !world.fleet.hardware(name).unwrap().pods().is_empty();
    let (own, idle): (Vec<_>, Vec<_>) = world.fleet.names().into_iter().partition(has_pods);
    // One idle node keeps the old driver, and would take a member.
    let rollout = Patching::start(&world, json!({ "nodes": [own[0], own[1], idle[0]] })).await;
    hours(&world, 1.0).await;
    let windows = shop.windows(&world).await;
    assert_eq!((windows.len(), windows[0].maintenance.instances.len()), (1, 2));

    shop.move_window(&world, "15T11:00").await.unwrap();
    minutes(&world, 5).await;
    rollout.until(RolloutState::Done).await;
    shop.until_cluster(&world, ClusterState::Running).await;
    assert_eq!(Vec::from_iter(world.fleet.names().into_iter().filter(has_pods)), own);
    for member in ["train-0", "train-1"] {
        assert_eq!(shop.downtime(member).await, [("maintenance", Some(0), false)]);
    }
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_reservation_moves_to_a_patched_node_if_there_is_one_and_is_otherwise_waited_for() {
    let world = world(2).await;
    let shop = Shop::open(&world, "acme", 0).await;
    shop.reserve(&world, json!({ "name": "long" }), 0, 600).await.unwrap();
    shop.reserve(&world, json!({ "name": "short" }), 0, 300).await.unwrap();
    let preview = world.services.compute.preview_rollout(&world.operator, &wish(json!({}))).await.unwrap();
    assert_eq!(Vec::from_iter(preview.reservations.iter().map(|one| &*one.reservation)), ["long", "short"]);

    let rollout = Patching::start(&world, json!({})).await;
    hours(&world, 4.0).await;
    assert_eq!(rollout.steps().await, "running: waiting waiting");
    assert!(rollout.nodes().await.iter().all(|node| node.note.as_ref().unwrap().contains("reservation")));
    hours(&world, 3.0).await;
    assert_eq!(rollout.steps().await, "done: updated updated");
    shop.run_with(json!({ "name": "vm", "offering": "h100-8x", "reservation": "long" })).await;
    for name in ["long", "short"] {
        assert!(!shop.actions(name).await.contains(&"reservation.short".to_owned()));
    }
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_reserved_instance_stays_until_its_window_and_then_follows_its_reservation_to_a_patched_node() {
    let world = world(2).await;
    let shop = Shop::open(&world, "acme", 0).await;
    shop.reserve(&world, json!({}), 0, 30 * 24 * 60).await.unwrap();
    let pod = shop.run_with(json!({ "name": "vm", "offering": "h100-8x", "reservation": "block" })).await.pod;
    let rollout = Patching::start(&world, json!({})).await;
    advance_to(&world, "18T12:04").await;
    assert_eq!(shop.get("vm").await.unwrap().pod, pod);
    advance_to(&world, "18T12:05").await;
    rollout.until(RolloutState::Done).await;
    assert_ne!(shop.until("vm", Running).await.pod, pod);
    assert_eq!(shop.downtime("vm").await, [("maintenance", Some(0), false)]);
    assert_sound(&world).await;
}
