//! What compute may count on from any orchestrator. Every case runs in memory and on Kubernetes.

use berth_compute::orchestrator::{
    Change, ClusterNode, Contents, Disk, DiskKind, OrchestratorError, Workload, WorkloadKey,
    WorkloadState::{Gated, Running, Starting, Terminating},
};
use berth_types::{OrgId, ProjectId, VolumeId};
use berth_wire::catalog::GpuVendor;

use crate::rig::{KubernetesRig, Rig, eventually, hear, node_spec};

macro_rules! contract {
    ($($case:ident,)+) => {$(
        mod $case {
            #[tokio::test]
            async fn in_memory() {
                super::$case(&super::Rig::in_memory().await).await;
            }

            #[tokio::test]
            async fn on_kubernetes() {
                let Some(rig) = super::KubernetesRig::new().await else { return };
                super::$case(&rig).await;
            }
        }
    )+};
}

contract! {
    a_workload_runs_until_it_is_removed,
    starting_again_leaves_a_workload_as_it_is,
    each_run_is_a_workload_of_its_own,
    removing_what_is_not_there_succeeds,
    a_missing_image_keeps_it_starting_and_says_why,
    an_offline_node_does_nothing_and_then_catches_up,
    a_full_node_takes_a_workload_once_there_is_room,
    a_workload_goes_only_to_its_node_and_its_vendor,
    the_project_limit_is_a_passing_obstacle,
    a_dedicated_node_takes_only_its_orgs_dedicated_workloads,
    a_node_that_is_gone_can_be_opened_but_not_dedicated,
    removing_a_project_removes_its_workloads_only,
    nodes_show_what_workloads_can_be_given,
    a_node_shows_the_versions_of_its_add_ons,
    a_dropped_workload_is_announced,
    a_gated_workload_takes_its_devices_and_runs_only_once_it_is_let,
    a_workload_on_a_fenced_node_goes_without_that_nodes_word,
    a_divided_node_lists_its_slices_and_runs_workloads_on_them,
    a_workload_with_no_gpu_runs_beside_one_with_all,
    a_volume_is_made_used_grown_copied_and_removed,
}

async fn a_workload_runs_until_it_is_removed(rig: &Rig) {
    let key = rig.run(&rig.workload(1)).await;
    assert_eq!(rig.orchestrator.workloads().await.unwrap(), [(key, Running)]);

    rig.orchestrator.remove_workload(key, false).await.unwrap();
    rig.reaches(key, None).await;
    assert_eq!(rig.orchestrator.workloads().await.unwrap(), []);
}

async fn starting_again_leaves_a_workload_as_it_is(rig: &Rig) {
    let filling_the_limit = Workload { project_gpu_limit: 2, ..rig.workload(2) };
    let start = || rig.orchestrator.start_workload(&filling_the_limit);
    tokio::try_join!(start(), start(), start()).unwrap();
    let key = rig.run(&filling_the_limit).await;

    rig.orchestrator
        .start_workload(&Workload { image: "missing".into(), ..filling_the_limit })
        .await
        .unwrap();
    assert_eq!(rig.orchestrator.workloads().await.unwrap(), [(key, Running)]);
}

async fn each_run_is_a_workload_of_its_own(rig: &Rig) {
    let first = rig.run(&rig.workload(1)).await;
    let second = rig.run(&Workload { key: WorkloadKey { run: 2, ..first }, ..rig.workload(1) }).await;

    rig.orchestrator.remove_workload(first, false).await.unwrap();
    rig.reaches(first, None).await;
    assert_eq!(rig.state(second).await, Some(Running));
}

async fn removing_what_is_not_there_succeeds(rig: &Rig) {
    let key = rig.workload(1).key;
    assert_eq!(rig.state(key).await, None);
    assert_eq!(rig.orchestrator.remove_workload(key, false).await, Ok(()));
    assert_eq!(rig.orchestrator.remove_project(rig.project).await, Ok(()));
}

async fn a_missing_image_keeps_it_starting_and_says_why(rig: &Rig) {
    let workload = Workload { image: "registry.example.com/missing:1".into(), ..rig.workload(1) };
    let reason = rig.held_up(&workload).await;
    assert!(reason.contains("image"), "{reason}");

    rig.orchestrator.remove_workload(workload.key, false).await.unwrap();
    rig.reaches(workload.key, None).await;
}

async fn an_offline_node_does_nothing_and_then_catches_up(rig: &Rig) {
    let (kept, removed) = (rig.run(&rig.workload(1)).await, rig.run(&rig.workload(1)).await);
    rig.cluster.set_online(&rig.node, false).await.unwrap();
    assert!(!rig.cluster_node().await.ready);

    let late = rig.workload(1);
    rig.orchestrator.start_workload(&late).await.unwrap();
    rig.orchestrator.remove_workload(removed, false).await.unwrap();
    rig.orchestrator.remove_workload(removed, false).await.unwrap();
    // By the time that another node has started a later workload, this one has had its chance.
    let other = format!("{}-b", rig.node);
    rig.cluster.add_node(&node_spec(&other, GpuVendor::Nvidia)).await.unwrap();
    rig.run(&Workload { node: other, ..rig.workload(1) }).await;
    assert_eq!(rig.state(kept).await, Some(Running));
    assert_eq!(rig.state(removed).await, Some(Terminating));
    assert_eq!(rig.state(late.key).await, Some(Starting { reason: None }));

    rig.cluster.set_online(&rig.node, true).await.unwrap();
    assert!(rig.cluster_node().await.ready);
    rig.reaches(removed, None).await;
    rig.reaches(late.key, Some(Running)).await;
}

async fn a_full_node_takes_a_workload_once_there_is_room(rig: &Rig) {
    let (first, waiting) = (rig.run(&rig.workload(8)).await, rig.workload(1));
    assert!(rig.held_up(&waiting).await.contains("cannot take it"));

    rig.orchestrator.remove_workload(first, false).await.unwrap();
    rig.reaches(waiting.key, Some(Running)).await;
}

async fn a_workload_goes_only_to_its_node_and_its_vendor(rig: &Rig) {
    let amd = format!("{}-amd", rig.node);
    let on_amd = |gpu_vendor| Workload { node: amd.clone(), gpu_vendor, ..rig.workload(1) };
    let (right, wrong) = (on_amd(GpuVendor::Amd), on_amd(GpuVendor::Nvidia));
    rig.held_up(&right).await;

    rig.cluster.add_node(&node_spec(&amd, GpuVendor::Amd)).await.unwrap();
    rig.reaches(right.key, Some(Running)).await;
    assert!(rig.held_up(&wrong).await.contains("cannot take it"));

    // No node has it, so no node need confirm.
    rig.orchestrator.remove_workload(wrong.key, false).await.unwrap();
    assert_eq!(rig.state(wrong.key).await, None);
}

async fn the_project_limit_is_a_passing_obstacle(rig: &Rig) {
    // Kubernetes begins to enforce a new quota a moment after it is made.
    let refusal = eventually("the limit to be enforced", async || {
        let too_large = Workload { project_gpu_limit: 1, ..rig.workload(2) };
        let started = rig.orchestrator.start_workload(&too_large).await;
        rig.cluster.drop_workload(too_large.key).await.unwrap();
        started.err()
    });
    assert!(matches!(refusal.await, OrchestratorError::Unavailable(why) if why.contains("exceeded quota")));

    let allowed = Workload { project_gpu_limit: 2, ..rig.workload(2) };
    eventually("the raised limit", async || rig.orchestrator.start_workload(&allowed).await.ok()).await;
}

async fn a_dedicated_node_takes_only_its_orgs_dedicated_workloads(rig: &Rig) {
    let ours = Workload { dedicated: true, ..rig.workload(1) };
    rig.held_up(&ours).await;
    rig.orchestrator.dedicate_node(&rig.node, Some(rig.org)).await.unwrap();
    rig.orchestrator.dedicate_node(&rig.node, Some(rig.org)).await.unwrap();
    rig.reaches(ours.key, Some(Running)).await;

    let shared = rig.workload(1);
    let key = WorkloadKey { project: ProjectId::generate(), ..rig.workload(1).key };
    let strangers = Workload { key, org: OrgId::generate(), dedicated: true, ..rig.workload(1) };
    assert!(rig.held_up(&shared).await.contains("cannot take it"));
    assert!(rig.held_up(&strangers).await.contains("cannot take it"));

    rig.orchestrator.dedicate_node(&rig.node, None).await.unwrap();
    rig.reaches(shared.key, Some(Running)).await;
    assert_eq!(rig.state(ours.key).await, Some(Running));
}

async fn a_node_that_is_gone_can_be_opened_but_not_dedicated(rig: &Rig) {
    assert_eq!(rig.orchestrator.dedicate_node("gone", None).await, Ok(()));
    let dedicated = rig.orchestrator.dedicate_node("gone", Some(rig.org)).await;
    assert_eq!(dedicated, Err(OrchestratorError::Unavailable("the cluster has no node gone".into())));
}

async fn removing_a_project_removes_its_workloads_only(rig: &Rig) {
    let doomed = rig.run(&rig.workload(1)).await;
    let spared = rig
        .run(&Workload { key: WorkloadKey { project: ProjectId::generate(), ..doomed }, ..rig.workload(1) })
        .await;
    rig.cluster.set_online(&rig.node, false).await.unwrap();

    rig.orchestrator.remove_project(rig.project).await.unwrap();
    rig.orchestrator.remove_project(rig.project).await.unwrap();
    rig.reaches(doomed, Some(Terminating)).await;
    let latecomer = rig.orchestrator.start_workload(&rig.workload(1)).await;
    assert!(matches!(latecomer, Err(OrchestratorError::Unavailable(_))), "{latecomer:?}");

    rig.cluster.set_online(&rig.node, true).await.unwrap();
    rig.reaches(doomed, None).await;
    assert_eq!(rig.orchestrator.workloads().await.unwrap(), [(spared, Running)]);
}

async fn nodes_show_what_workloads_can_be_given(rig: &Rig) {
    let expected = ClusterNode {
        name: rig.node.clone(),
        ready: true,
        cordoned: false,
        gpus: 8,
        cpus: 64,
        memory_gib: 512,
        scratch_gib: 30_000,
        slices: [].into(),
    };
    assert_eq!(rig.cluster_node().await, expected);
    assert!(rig.cluster.set_online("unknown", false).await.is_err());
}

async fn a_node_shows_the_versions_of_its_add_ons(rig: &Rig) {
    let found = rig.orchestrator.add_ons(std::slice::from_ref(&rig.node)).await.unwrap();
    let parts = serde_json::json!({ "device_plugin": "0.17.4", "gpu_operator": "25.3.4", "dcgm": "4.3.1", "dcgm_exporter": "4.4.0" });
    assert_eq!(serde_json::json!(found), serde_json::json!({ &rig.node: parts }));
}

async fn a_dropped_workload_is_announced(rig: &Rig) {
    let key = rig.run(&rig.workload(1)).await;
    let mut changes = rig.orchestrator.changes();
    hear(&mut changes, Change::Workload(key)).await;

    rig.cluster.drop_workload(key).await.unwrap();
    assert_eq!(rig.state(key).await, None);
    hear(&mut changes, Change::Workload(key)).await;
}

async fn a_gated_workload_takes_its_devices_and_runs_only_once_it_is_let(rig: &Rig) {
    let workload = Workload { gated: true, ..rig.workload(2) };
    rig.orchestrator.start_workload(&workload).await.unwrap();
    eventually("its devices", async || (rig.hardware.pods() == [workload.key.holder()]).then_some(())).await;
    assert_eq!(rig.state(workload.key).await, Some(Gated));

    for _ in 0..2 {
        rig.orchestrator.open_gate(workload.key, &workload.image).await.unwrap();
    }
    rig.reaches(workload.key, Some(Running)).await;
}

async fn a_workload_on_a_fenced_node_goes_without_that_nodes_word(rig: &Rig) {
    let key = rig.run(&rig.workload(1)).await;
    rig.cluster.set_online(&rig.node, false).await.unwrap();
    rig.orchestrator.remove_workload(key, false).await.unwrap();
    assert_eq!(rig.state(key).await, Some(Terminating));
    rig.orchestrator.remove_workload(key, true).await.unwrap();
    assert_eq!(rig.state(key).await, None);
}

async fn a_divided_node_lists_its_slices_and_runs_workloads_on_them(rig: &Rig) {
    rig.hardware.apply_layout(&["4g.40gb".into(), "3g.40gb".into()]);
    rig.cluster.set_online(&rig.node, true).await.unwrap();
    let listed = rig.cluster_node().await;
    assert_eq!((listed.gpus, listed.slices), (0, [("3g.40gb".into(), 8), ("4g.40gb".into(), 8)].into()));
    rig.run(&Workload { slice: Some("3g.40gb".into()), ..rig.workload(1) }).await;
    rig.held_up(&Workload { slice: Some("1g.10gb".into()), ..rig.workload(1) }).await;
}

async fn a_workload_with_no_gpu_runs_beside_one_with_all(rig: &Rig) {
    let full = rig.run(&rig.workload(8)).await;
    rig.run(&rig.workload(0)).await;
    assert_eq!(rig.state(full).await, Some(Running));
}

async fn a_volume_is_made_used_grown_copied_and_removed(rig: &Rig) {
    let volume = rig.made(rig.volume(None)).await;
    rig.run(&Workload {
        contents: Contents { home: Some(volume.id), ..Contents::default() },
        ..rig.workload(1)
    })
    .await;
    rig.orchestrator.grow_disk(&Disk { size_gib: 20, ..volume.clone() }).await.unwrap();
    let kind = DiskKind::Snapshot { class: "lab-simulated".into(), of: volume.id };
    let snapshot = rig.made(Disk { id: VolumeId::generate(), kind, ..volume.clone() }).await;
    let restored = rig.made(rig.volume(Some(snapshot.id))).await;
    for disk in [&restored, &restored, &snapshot, &snapshot] {
        assert_eq!(rig.orchestrator.remove_disk(disk).await, Ok(()));
    }
}
