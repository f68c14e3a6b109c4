//! Instances that stop by themselves: jobs, and those left idle.

use berth_compute::orchestrator::{Ending, OrchestratorError, WorkloadState};
use berth_fleet::samples::{self, Reading};
use berth_kernel::{ClockSetting, Exempt};
use berth_lab::{MemoryCluster, World, WorldSettings};
use berth_wire::{
    compute::{Instance, InstanceState::*},
    ssh::{LogQuery, Logs},
};
use serde_json::json;
use time::{Duration, OffsetDateTime, macros::datetime};

use crate::{shop::*, unreliable::Unreliable};

fn end(memory: &MemoryCluster, instance: &Instance, exit_code: Option<i32>, at: Option<OffsetDateTime>) {
    let reason = "It is\0over.".to_owned();
    memory.report(key(instance), WorkloadState::Finished(Ending { exit_code, reason, at }));
}

async fn logs(shop: &Shop, lines: u32) -> Logs {
    shop.services
        .compute
        .logs(&shop.tenant.owner, &shop.path("vm"), &LogQuery { lines: Some(lines) })
        .await
        .unwrap()
}

#[tokio::test]
async fn a_job_that_ends_keeps_its_exit_code_and_logs_and_stops_being_charged() {
    let (settings, memory) = in_memory(WorldSettings { nodes: 1, ..WorldSettings::default() });
    let (world, script) = Unreliable::world(settings).await;
    let shop = Shop::open(&world, "acme", 1).await;
    let job = shop.run_with(vm(json!({ "job": true, "startup_script": "train" }))).await;
    let given = memory.given(key(&job)).unwrap();
    assert!(given.contents.job && given.command.is_empty());
    hours(&world, 2.0).await;
    script.lock().logs = Some(Ok("one\ntw\0o\nthree\n".into()));
    end(&memory, &job, Some(3), None);
    let over = shop.until("vm", Stopped).await;
    script.lock().logs = None;
    hours(&world, 10.0).await;

    assert_eq!((over.exit_code, over.state_reason.as_deref()), (Some(3), Some("It is\u{fffd}over.")));
    assert_eq!(
        (shop.total().await.as_str(), shop.gpus_used().await, workloads(&world).await),
        ("4.00", 0, 0)
    );
    assert_eq!(logs(&shop, 2).await.text, "tw\u{fffd}o\nthree\n");
    assert_eq!(shop.actions("vm").await[2..], ["instance.finish", "instance.stopped"]);
    world.mailbox.take("owner@acme.example", "vm in acme/default has stopped").await.unwrap();

    let again = shop.resume("vm").await;
    assert_eq!(again.exit_code, None);
    end(&memory, &again, Some(0), None);
    assert_eq!(shop.until("vm", Stopped).await.exit_code, Some(0));
    assert_eq!(logs(&shop, 2).await.unavailable.unwrap(), "Its node did not hand over the job's logs.");
    assert_sound(&world).await;
}

#[tokio::test]
async fn a_job_whose_end_is_noticed_late_is_charged_only_until_it_ended() {
    let (settings, memory) = in_memory(WorldSettings { nodes: 1, ..WorldSettings::default() });
    let (world, script) = Unreliable::world(settings).await;
    let shop = Shop::open(&world, "acme", 1).await;
    let job = shop.run_with(vm(json!({ "job": true, "command": ["train"] }))).await;
    hours(&world, 3.0).await;
    script.lock().logs = Some(Err(OrchestratorError::Unavailable("timed out".into())));
    end(&memory, &job, Some(0), Some(OffsetDateTime::now_utc() - Duration::HOUR));
    shop.until("vm", Stopped).await;
    let charged = shop.usage().await.gpu_seconds;
    assert!((2 * 3600 - 120..=2 * 3600).contains(&charged), "{charged}");
}

#[tokio::test]
async fn a_job_that_is_stopped_keeps_its_logs_until_its_next_start() {
    let (world, script) = Unreliable::world(WorldSettings { nodes: 1, ..WorldSettings::default() }).await;
    let shop = Shop::open(&world, "acme", 1).await;
    shop.run_with(vm(json!({ "job": true, "command": ["train"], "ends_at": "2027-01-15T11:00:00Z" }))).await;
    script.lock().logs = Some(Ok("epoch 7\n".into()));
    hours(&world, 2.0).await;
    script.lock().logs = None;
    let stopped = shop.get("vm").await.unwrap();
    assert_eq!(
        (stopped.state, stopped.exit_code, logs(&shop, 9).await.text.as_str()),
        (Stopped, None, "epoch 7\n")
    );

    shop.resume("vm").await;
    shop.halt("vm").await;
    assert_eq!((logs(&shop, 9).await.text.as_str(), shop.total().await.as_str()), ("", "2.00"));
}

#[tokio::test]
async fn a_job_that_ended_unnoticed_before_its_end_time_keeps_its_exit_code() {
    let (settings, memory) = in_memory(WorldSettings { nodes: 1, ..WorldSettings::default() });
    let (world, script) = Unreliable::world(settings).await;
    let shop = Shop::open(&world, "acme", 1).await;
    let job = shop
        .run_with(vm(json!({ "job": true, "command": ["train"], "ends_at": "2027-01-15T11:00:00Z" })))
        .await;
    world.settle().await.unwrap();
    // The reconciler can look only once the job has ended and its time has passed.
    let mut pause = world.services.store.write_as_system("test").await.unwrap();
    sqlx::query("lock table instances").execute(pause.conn()).await.unwrap();
    world.services.store.clock().set(ClockSetting::Held { at: datetime!(2027-01-15 12:00 UTC) });
    script.lock().logs = Some(Ok("done\n".into()));
    end(&memory, &job, Some(0), None);
    drop(pause);

    assert_eq!(shop.until("vm", Stopped).await.exit_code, Some(0));
    assert_eq!((logs(&shop, 9).await.text.as_str(), shop.total().await.as_str()), ("done\n", "2.00"));
}

#[tokio::test]
async fn a_crash_is_explained_and_charged_and_is_no_downtime_and_a_full_disk_stops_only_its_instance() {
    let (world, memory) = watched(1).await;
    let shop = Shop::open(&world, "acme", 2).await;
    let (crashing, full) = (shop.run("vm", "h100-1x").await, shop.run("full", "h100-1x").await);
    memory.report(key(&crashing), WorkloadState::Restarted { reason: "It ran out of memory.".into() });
    end(&memory, &full, None, None);
    shop.until_waiting_for("vm", "ran out of memory").await;
    assert_eq!(shop.until("full", Stopped).await.exit_code, None);
    hours(&world, 1.0).await;

    assert_eq!((shop.get("vm").await.unwrap().state, shop.total().await.as_str()), (Running, "2.00"));
    assert_eq!([shop.downtime("vm").await, shop.downtime("full").await], [[], []]);
    shop.halt("vm").await;
    assert_eq!(shop.resume("vm").await.state_reason, None);
}

#[tokio::test]
async fn a_simulated_node_says_that_nothing_runs_on_it() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 1).await;
    shop.run("vm", "h100-1x").await;
    assert!(logs(&shop, 1).await.unavailable.unwrap().contains("simulated"));
    let (owner, path) = (&shop.tenant.owner, shop.path("vm"));
    let shell = berth_compute::Program::Shell { line: None, terminal: None };
    let enter = async || {
        world
            .services
            .compute
            .open_session(owner, &path, &shell, Box::pin(futures::stream::empty()))
            .await
            .map(drop)
    };
    assert_refused(enter().await, "simulated");
    shop.halt("vm").await;
    assert_eq!(code(enter().await), "invalid_state");
}

#[tokio::test]
async fn an_idle_instance_stops_to_the_second_and_a_visit_puts_that_off() {
    let world = world(1).await;
    let shop = Shop::open(&world, "acme", 0).await;
    let (compute, owner) = (&world.services.compute, &shop.tenant.owner);
    for name in ["left", "visited"] {
        shop.run_with(json!({ "name": name, "offering": "cpu-4x", "idle_minutes": 30 })).await;
    }
    shop.run("kept", "cpu-4x").await;
    let port =
        compute.set_port(owner, &shop.path("visited"), &name("web"), request(json!({ "port": 80 }))).await;
    minutes(&world, 20).await;
    compute.door(owner, port.unwrap().id).await.unwrap();
    minutes(&world, 100).await;

    assert_eq!(shop.get("left").await.unwrap().state_reason.unwrap(), "It was idle for 30 minutes.");
    let ran: Vec<_> =
        shop.usage().await.by_instance.into_iter().map(|row| (row.instance, row.unit_seconds)).collect();
    assert_eq!(json!(ran), json!([["kept", 120 * 60], ["visited", 51 * 60], ["left", 30 * 60]]));
    shop.resume("left").await;
    minutes(&world, 29).await;
    assert_eq!(shop.get("left").await.unwrap().state, Running);
}

#[tokio::test]
async fn a_gpu_that_works_or_cannot_say_keeps_its_instance_from_being_idle() {
    let mut settings = WorldSettings { nodes: 1, ..WorldSettings::default() };
    settings.services.fleet.reading_period = std::time::Duration::ZERO;
    let world = World::with(settings).await.unwrap();
    let shop = Shop::open(&world, "acme", 8).await;
    let mut readings = Vec::new();
    for (name, utilization_percent) in [("busy", Some(80.0)), ("mute", None), ("resting", Some(1.0))] {
        let pod = key(&shop.run_with(vm(json!({ "name": name, "idle_minutes": 10 }))).await).holder();
        readings.push(Reading { device: name.into(), pod, utilization_percent, ..Reading::default() });
    }
    minutes(&world, 8).await;
    let (node, mut tx) =
        (first_node(&world).await.node.id, world.services.store.write_as_system("test").await.unwrap());
    let now = tx.now();
    samples::record(&mut tx, node, now, &readings).await.unwrap();
    tx.commit(Exempt::Sample, ()).await.unwrap();
    minutes(&world, 60).await;

    let mut ran: Vec<_> =
        shop.usage().await.by_instance.into_iter().map(|row| (row.instance, row.gpu_seconds / 60)).collect();
    ran.sort();
    assert_eq!(json!(ran), json!([["busy", 19], ["mute", 19], ["resting", 10]]));
}
