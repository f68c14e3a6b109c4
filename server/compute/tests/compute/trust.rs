//! An org's trust report.

use berth_agent::Component;
use berth_kernel::{
    Event,
    audit::{Verdict, verify_report},
};
use berth_lab::{World, eventually};
use berth_wire::{
    catalog::Sharing,
    compute::InstanceState,
    trust::{PatchState, TrustReport},
};
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};

use crate::{shop::*, yard::Yard};

impl Shop {
    pub async fn trust(&self) -> TrustReport {
        self.services.compute.trust_report(&self.tenant.owner, &self.tenant.at()).await.unwrap()
    }

    async fn until_trust(&self, state: PatchState) -> TrustReport {
        let in_state = || async { Ok(Some(self.trust().await).filter(|report| report.patch_state == state)) };
        eventually(&format!("the report to say {state}"), in_state).await.unwrap()
    }
}

async fn advise(world: &World) {
    let advisory = json!({ "name": "escape", "title": "A way out", "severity": "critical", "component": "container_toolkit", "fixed": ["1.18.0"] });
    world.services.advisories.enter(&world.operator, request(advisory)).await.unwrap();
}

#[tokio::test]
async fn a_report_goes_from_exposed_to_patched_when_the_node_is_updated_or_the_work_moves() {
    let (world, memory) = watched(3).await;
    let (stays, moves) = (Shop::open(&world, "stays", 8).await, Shop::open(&world, "moves", 8).await);
    assert_eq!(stays.trust().await.patch_state, PatchState::NotApplicable);
    let node_of = async |shop: &Shop| memory.given(key(&shop.run("vm", "h100-8x").await)).unwrap().node;
    let (_, left) = (node_of(&stays).await, node_of(&moves).await);
    minutes(&world, 5).await;
    advise(&world).await;
    let report = stays.until_trust(PatchState::Exposed).await;
    let open = &report.advisories[0];
    assert_eq!(
        (&*open.name, open.open_hosts, open.deadline.map(|due| (due - open.since).whole_days())),
        ("escape", 1, Some(7))
    );
    assert_eq!(report.hosts[0].stack.container_toolkit.as_deref(), Some("1.17.8"));

    minutes(&world, 10).await;
    for node in world.fleet.names().iter().filter(|node| **node != left) {
        world.fleet.hardware(node).unwrap().set_version(Component::ContainerToolkit, "1.18.0");
    }
    let report = stays.until_trust(PatchState::Patched).await;
    assert_eq!(
        (report.advisories[0].state, report.advisories[0].seconds_to_patch),
        (PatchState::Patched, Some(600))
    );
    assert_eq!(report.hosts[0].stack.container_toolkit.as_deref(), Some("1.18.0"));
    assert_eq!(moves.trust().await.patch_state, PatchState::Exposed);

    minutes(&world, 10).await;
    Yard::named(&world, left).hold(true).await;
    assert_eq!(moves.until_trust(PatchState::Patched).await.advisories[0].seconds_to_patch, Some(1200));
    moves.until("vm", InstanceState::Running).await;
    world.settle().await.unwrap();
    let cleaning = moves.trust().await.cleaning;
    assert_eq!((cleaning.after, cleaning.awaited, cleaning.latest.len()), (8, 0, 8));
}

#[tokio::test]
async fn a_report_stays_exposed_until_a_rollouts_window_and_is_patched_after_it() {
    let world = world(2).await;
    let acme = Shop::open(&world, "acme", 8).await;
    acme.run("vm", "h100-1x").await;
    advise(&world).await;
    let rollout = request(json!({ "component": "container_toolkit", "version": "1.18.0" }));
    world.services.compute.create_rollout(&world.operator, rollout).await.unwrap();
    hours(&world, 72.0).await;
    let before = acme.trust().await;
    assert_eq!(before.patch_state, PatchState::Exposed);
    hours(&world, 4.0).await;
    acme.until("vm", InstanceState::Running).await;
    let after = acme.until_trust(PatchState::Patched).await;
    assert_eq!(after.hosts[0].stack.container_toolkit.as_deref(), Some("1.18.0"));
    assert_eq!(after.advisories[0].seconds_to_patch.map(|seconds| seconds / 3600), Some(74));
}

#[tokio::test]
async fn a_report_is_the_same_whatever_another_org_does_on_its_host() {
    let world = world(1).await;
    let (acme, rival) = (Shop::open(&world, "acme", 8).await, Shop::open(&world, "rival", 8).await);
    acme.run("vm", "h100-1x").await;
    acme.make_volume("data", 1).await;
    advise(&world).await;
    world.settle().await.unwrap();
    let alone = acme.until_trust(PatchState::Exposed).await;
    assert_eq!((alone.instances[0].host_shared, alone.instances[0].sharing), (true, Sharing::SharedKernel));
    assert!(alone.simulated && alone.disks.iter().any(|disk| disk.name == "data" && disk.class_shared));

    rival.run("secret", "h100-1x").await;
    let gone = rival.run("gone", "h100-1x").await;
    rival.delete("gone").await.unwrap();
    rival.make_volume("plans", 1).await;
    let reason = request(json!({ "reason": "Slow disks" }));
    world.services.iam.request_support(&world.operator, &rival.tenant.at(), reason).await.unwrap();
    let mut tx = world.services.store.write_as_system("test").await.unwrap();
    let visit = Event::new("kubernetes.staff_access", gone.id, "gone").detail(json!({ "how": "exec" }));
    tx.record(visit.in_orgs([rival.tenant.org.id])).await.unwrap();
    tx.commit_recorded(()).await.unwrap();
    world.settle().await.unwrap();

    assert_eq!(json!(acme.trust().await), json!(alone));
    let rivals = rival.trust().await;
    assert_eq!(
        (rivals.support_grants.len(), &*rivals.staff_access[0].how, rivals.cleaning.after),
        (1, "exec", 1)
    );
    assert_ne!(rivals.hosts[0].name, alone.hosts[0].name);
    assert!(!json!(alone).to_string().contains("lab-1-h100-001"));
}

#[tokio::test]
async fn a_download_is_verified_with_the_audit_key_and_says_when_the_chain_is_broken() {
    let world = world(1).await;
    let acme = Shop::open(&world, "acme", 8).await;
    acme.run("vm", "h100-8x").await;
    let key = world.services.audit.key().await.unwrap().public_key;
    let download = async || {
        json!(world.services.compute.sign_trust_report(&acme.tenant.owner, &acme.tenant.at()).await.unwrap())
    };
    let signed = download().await;
    let report: TrustReport = serde_json::from_str(signed["report"].as_str().unwrap()).unwrap();
    assert_eq!((report.instances[0].host_shared, &report.audit_chain.fault), (false, &None));
    let resaved = format!("\u{feff}{signed:#}").replace('\n', "\r\n");
    let Ok(Verdict::Whole { end, .. }) = verify_report(&resaved, Some(&key)) else { panic!("{resaved}") };
    assert_eq!(end, format!("{}:{}", report.audit_chain.length, report.audit_chain.hash));
    for (file, key) in [(resaved.replace("patched", "exposed"), key.clone()), (resaved, "1".repeat(64))] {
        assert!(matches!(verify_report(&file, Some(&key)), Ok(Verdict::Broken(_))));
    }

    let mut root = PgConnection::connect(&world.database.superuser_url()).await.unwrap();
    let forgery = "set session_replication_role = replica; update audit_events set target_name = 'x' where action = 'instance.create'";
    root.execute(forgery).await.unwrap();
    let verdict = verify_report(&download().await.to_string(), Some(&key)).unwrap().to_string();
    assert!(verdict.contains("its audit chain is broken") && verdict.contains("was altered"), "{verdict}");
}

#[tokio::test]
async fn a_brief_report_lists_fewer_and_counts_all() {
    let world = world(1).await;
    let acme = Shop::open(&world, "acme", 8).await;
    acme.set_quota(&world, "cpus", 1000).await;
    for number in 0..26 {
        acme.order(&format!("vm-{number}"), "cpu-4x").await.unwrap();
    }
    world.settle().await.unwrap();
    let brief =
        world.services.compute.brief_trust_report(&acme.tenant.owner, &acme.tenant.at()).await.unwrap();
    let whole = acme.trust().await;
    assert_eq!((brief.instances.len(), brief.instance_count, brief.truncated.is_empty()), (25, 26, false));
    assert_eq!((whole.instances.len(), whole.instance_count, whole.truncated.is_empty()), (26, 26, true));
}
