use berth_lab::{Fault, WorldSettings, eventually};
use berth_wire::compute::InstanceState::*;

use crate::{
    shop::*,
    unreliable::{OnStart, Unreliable},
};

#[tokio::test]
async fn a_pod_that_is_created_after_its_instance_was_deleted_is_removed_and_never_charged() {
    let (world, script) = Unreliable::world(WorldSettings { nodes: 1, ..WorldSettings::default() }).await;
    let shop = Shop::open(&world, "acme", 8).await;
    script.lock().starts.push(OnStart::Delay);
    shop.order("vm", "h100-1x").await.unwrap();
    let in_flight = eventually("the create", || async { Ok(script.lock().delayed.pop()) }).await.unwrap();
    shop.delete("vm").await.unwrap();
    shop.until_gone("vm").await;

    world.fleet.cluster().orchestrator().start_workload(&in_flight).await.unwrap();
    eventually("the pod to go", || async { Ok((workloads(&world).await == 0).then_some(())) }).await.unwrap();

    hours(&world, 1.0).await;
    assert_eq!((shop.gpus_used().await, shop.total().await.as_str()), (0, "0.00"));
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_create_whose_reply_is_lost_leaves_one_pod() {
    let (world, script) = Unreliable::world(WorldSettings { nodes: 1, ..WorldSettings::default() }).await;
    let shop = Shop::open(&world, "acme", 8).await;
    script.lock().starts.push(OnStart::LoseReply);
    shop.run("vm", "h100-1x").await;
    world.settle().await.unwrap();
    assert!(script.lock().starts.is_empty());
    assert_eq!(workloads(&world).await, 1);
    assert_eq!(shop.actions("vm").await, ["instance.create", "instance.running"]);
}

#[tokio::test]
async fn other_orders_proceed_while_a_call_hangs_and_the_relist_notices_what_a_dead_watch_missed() {
    let (world, script) = Unreliable::world(WorldSettings { nodes: 1, ..WorldSettings::default() }).await;
    let shop = Shop::open(&world, "acme", 8).await;
    script.lock().starts.push(OnStart::Hang);
    shop.order("stuck", "h100-1x").await.unwrap();
    eventually("the call", || async { Ok(script.lock().starts.is_empty().then_some(())) }).await.unwrap();
    let vm = shop.run("vm", "h100-1x").await;
    assert_eq!(shop.get("stuck").await.unwrap().state, Provisioning);

    script.lock().watch_is_dead = true;
    let key = berth_compute::orchestrator::WorkloadKey { project: vm.project_id, instance: vm.id, run: 1 };
    world.fleet.cluster().drop_workload(key).await.unwrap();
    let back = || async { Ok(Some(shop.actions("vm").await).filter(|actions| actions.len() == 5)) };
    let steps = eventually("recovery", back).await.unwrap();
    assert_eq!(steps[2..], ["instance.recovering", "instance.relaunch", "instance.running"]);
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_workload_that_the_cluster_refuses_fails_with_the_reason() {
    let (world, script) = Unreliable::world(WorldSettings { nodes: 1, ..WorldSettings::default() }).await;
    let shop = Shop::open(&world, "acme", 8).await;
    script.lock().starts.push(OnStart::Refuse);
    shop.order("vm", "h100-1x").await.unwrap();
    assert_eq!(
        shop.until("vm", Failed).await.state_reason.unwrap(),
        "The cluster refused it: a policy\u{fffd}forbids it"
    );

    shop.start("vm").await.unwrap();
    shop.until("vm", Running).await;
}

#[tokio::test]
async fn an_unreachable_cluster_ends_nothing_and_a_stop_still_ends_at_its_deadline() {
    let mut settings = WorldSettings { nodes: 1, ..WorldSettings::default() };
    settings.services.compute.removal_deadline = std::time::Duration::from_secs(1);
    let (world, script) = Unreliable::world(settings).await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("kept", "h100-1x").await;
    shop.run("stopped", "h100-1x").await;

    script.lock().unreachable = true;
    shop.stop("stopped").await.unwrap();
    shop.until("stopped", Stopped).await;
    assert_eq!((shop.get("kept").await.unwrap().state, workloads(&world).await), (Running, 2));

    script.lock().unreachable = false;
    hours(&world, 1.0).await;
    assert_eq!((workloads(&world).await, shop.total().await.as_str()), (1, "2.00"));
}

#[tokio::test(flavor = "multi_thread")]
async fn time_on_a_lost_node_is_not_charged() {
    let world = fragile_world().await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("vm", "h100-1x").await;
    hours(&world, 1.0).await;

    inject(&world, Fault::Offline).await;
    assert_eq!((shop.get("vm").await.unwrap().state, shop.gpus_used().await), (Recovering, 1));
    hours(&world, 4.0).await;
    inject(&world, Fault::Online).await;
    hours(&world, 1.0).await;

    assert_eq!((shop.get("vm").await.unwrap().state, shop.total().await.as_str()), (Running, "4.00"));
    assert_sound(&world).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn on_an_offline_node_stop_and_delete_end_for_the_tenant_but_the_gpus_wait_for_the_node() {
    let world = fragile_world().await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("deleted", "h100-1x").await;
    shop.run("stopped", "h100-1x").await;
    hours(&world, 1.0).await;

    inject(&world, Fault::Offline).await;
    shop.delete("deleted").await.unwrap();
    shop.stop("stopped").await.unwrap();
    hours(&world, 0.5).await;
    assert_eq!((code(shop.get("deleted").await), shop.gpus_used().await), ("not_found", 0));
    assert_eq!(code(shop.start("stopped").await), "workload_unconfirmed");
    assert_eq!((first_node(&world).await.gpus_cleaning, workloads(&world).await), (2, 2));

    inject(&world, Fault::Online).await;
    assert_eq!((first_node(&world).await.gpus_cleaning, workloads(&world).await), (0, 0));
    assert_eq!(shop.total().await, "4.00");
    shop.start("stopped").await.unwrap();
    assert_sound(&world).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_that_went_quiet_long_before_its_node_was_lost_erases_no_usage() {
    let world = fragile_world().await;
    let shop = Shop::open(&world, "acme", 8).await;
    shop.run("vm", "h100-1x").await;
    let node = first_node(&world).await.node.name;
    world.fleet.set_agent_running(&node, false).unwrap();
    eventually("silence", || async { Ok(first_node(&world).await.node.holds.pop()) }).await.unwrap();
    hours(&world, 72.0).await;
    let listed = world.fleet.cluster().orchestrator().nodes().await.unwrap();
    world.services.fleet.observe_cluster("lab", &listed).await.unwrap();
    assert_eq!(shop.get("vm").await.unwrap().state, Running);

    inject(&world, Fault::Offline).await;
    assert_eq!(shop.get("vm").await.unwrap().state, Recovering);
    assert_eq!(shop.usage().await.gpu_seconds, 72 * 3600 - 60, "less the minute that Kubernetes may take");
}

#[tokio::test]
async fn a_cluster_that_hangs_gets_one_step_at_a_time() {
    let (world, script) = Unreliable::world(WorldSettings { nodes: 4, ..WorldSettings::default() }).await;
    let shop = Shop::open(&world, "acme", 32).await;
    script.lock().unreachable = true;
    for n in 0..4 {
        shop.order(&format!("early-{n}"), "h100-1x").await.unwrap();
        shop.until_waiting_for(&format!("early-{n}"), "cluster").await;
    }

    // More instances than there are steps at once. Each still gets its turn, but for one that probes.
    script.lock().reads_hang = true;
    for n in 0..24 {
        shop.order(&format!("late-{n}"), "h100-1x").await.unwrap();
    }
    let explained = || async {
        let all = world
            .services
            .compute
            .instances(&shop.tenant.owner, &shop.tenant.at(), None, &Default::default(), ALL)
            .await?;
        Ok((all.items.iter().filter(|instance| instance.state_reason.is_some()).count() >= 27).then_some(()))
    };
    eventually("the other steps", explained).await.unwrap();
}
