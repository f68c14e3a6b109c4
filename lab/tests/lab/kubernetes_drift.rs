//! Telling others' changes from Berth's own, and undoing them, under Berth's role.

use berth_compute::orchestrator::{
    Deviation, Expected, Network, NodeTerms, Redress, Term, Undo, Warden, Workload, project_namespace,
};
use berth_lab::ControlPlane;
use futures::future::try_join_all;
use k8s_openapi::api::{
    admissionregistration::v1::ValidatingAdmissionPolicy,
    core::v1::{ConfigMap, Namespace, Node, ResourceQuota},
    networking::v1::NetworkPolicy,
};
use kube::{
    Api,
    api::{DeleteParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, from_value, json};

use crate::rig::KubernetesRig;

impl KubernetesRig {
    fn warden(&self) -> &dyn Warden {
        self.orchestrator.warden().unwrap()
    }

    /// Other tests share the cluster, so only what is about this one's project or node.
    async fn deviations(&self, expected: &Expected) -> Vec<Deviation> {
        let mut all = self.warden().inspect(expected).await.unwrap().deviations;
        all.retain(|one| {
            one.namespace == Some(project_namespace(self.project)) || one.node.as_ref() == Some(&self.node)
        });
        all
    }

    async fn drifted(&self, expected: &Expected) -> Vec<String> {
        let describe = |one: Deviation| {
            let name = one.subject.replace(&project_namespace(self.project), "");
            format!("{name}{}", if matches!(one.redress, Redress::Done) { " undone" } else { "" })
        };
        self.deviations(expected).await.into_iter().map(describe).collect()
    }

    async fn guards(&self) -> Value {
        let policies = self.in_project::<NetworkPolicy>();
        json!([
            self.all::<Namespace>().get(&project_namespace(self.project)).await.unwrap().metadata.labels,
            policies.get("default-deny").await.unwrap().spec,
            policies.get("allow").await.unwrap().spec,
            self.in_project::<ResourceQuota>().get("gpus").await.unwrap().spec,
        ])
    }
}

#[tokio::test]
async fn berths_own_changes_are_never_drift_however_they_race_with_a_sweep() {
    let Some(rig) = KubernetesRig::new().await else { return };
    let start = async |number: i32| {
        let network = Network { version: number.into(), mail: number % 2 == 0, ..Network::default() };
        let workload = Workload {
            project_gpu_limit: 1000 * number,
            project_has_root: number % 2 == 0,
            network,
            ..rig.workload(0)
        };
        rig.orchestrator.start_workload(&workload).await
    };
    let starts = async {
        for first in [1, 5, 9] {
            try_join_all((first..first + 4).map(start)).await.unwrap();
        }
    };
    let sweeps = async {
        loop {
            assert_eq!(rig.drifted(&Expected::default()).await, [""; 0]);
        }
    };
    tokio::select! { () = starts => {}, () = sweeps => {} }
    let in_use = Expected { in_use: [project_namespace(rig.project)].into(), ..Expected::default() };
    assert_eq!(rig.drifted(&in_use).await, [""; 0]);
}

#[tokio::test]
async fn a_changed_guard_is_put_back_exactly_and_is_reported_even_if_a_launch_does_that_first() {
    let Some(rig) = KubernetesRig::new().await else { return };
    let (namespace, expected) = (rig.run(&rig.workload(1)).await.namespace(), Expected::default());
    let (policies, quotas, patch) =
        (rig.in_project::<NetworkPolicy>(), rig.in_project::<ResourceQuota>(), PatchParams::default());
    let before = rig.guards().await;
    assert_eq!(rig.drifted(&expected).await, [""; 0]);

    let open = Patch::Merge(json!({ "spec": { "ingress": [{}] } }));
    policies.patch("default-deny", &patch, &open).await.unwrap();
    policies.delete("allow", &DeleteParams::default()).await.unwrap();
    rig.run(&rig.workload(1)).await;
    assert_eq!(
        rig.drifted(&expected).await,
        ["NetworkPolicy /allow undone", "NetworkPolicy /default-deny undone"]
    );
    assert_eq!((rig.drifted(&expected).await, rig.guards().await), (vec![], before.clone()));

    let labels =
        json!({ "berth.dev/installation": null, "pod-security.kubernetes.io/enforce-version": "v1.0" });
    rig.all::<Namespace>()
        .patch(&namespace, &patch, &Patch::Merge(json!({ "metadata": { "labels": labels } })))
        .await
        .unwrap();
    let later =
        json!({ "metadata": { "labels": { "berth.dev/version": "99" } }, "spec": { "egress": [{}] } });
    policies.patch("allow", &patch, &Patch::Merge(later)).await.unwrap();
    quotas.delete("gpus", &DeleteParams::default()).await.unwrap();
    let scoped = json!({ "metadata": { "name": "gpus" }, "spec": { "hard": { "pods": "9" }, "scopes": ["BestEffort"] } });
    quotas.create(&PostParams::default(), &from_value(scoped).unwrap()).await.unwrap();
    assert_eq!(rig.drifted(&expected).await, ["Namespace ", "NetworkPolicy /allow", "ResourceQuota /gpus"]);

    let guards = Undo::Project {
        org: rig.org,
        project: rig.project,
        has_root: false,
        gpu_limit: 16,
        network: Network::default(),
    };
    assert_eq!(rig.warden().undo(&guards).await, Ok(true));
    assert_eq!((rig.drifted(&expected).await, rig.guards().await), (vec![], before));
}

#[tokio::test]
async fn a_node_is_put_back_only_as_it_was_read_and_keeps_others_taints() {
    let Some(rig) = KubernetesRig::new().await else { return };
    let (nodes, patch) = (rig.all::<Node>(), PatchParams::default());
    let expect = |dedicated| {
        let terms =
            NodeTerms { dedicated, lent: Term::Is(None), division: Term::Is(None), epoch: String::new() };
        Expected { nodes: [(rig.node.clone(), terms)].into(), ..Expected::default() }
    };
    let undo = async |expected| match rig.deviations(&expect(expected)).await.pop().map(|one| one.redress) {
        Some(Redress::Undo(undo)) => undo,
        other => panic!("{other:?}"),
    };
    rig.orchestrator.dedicate_node(&rig.node, Some(rig.org)).await.unwrap();
    assert!(rig.deviations(&expect(Term::Moving)).await.is_empty());

    let stale = undo(Term::Is(None)).await;
    let theirs = json!({ "key": "example.com/theirs", "effect": "NoSchedule" });
    nodes.patch(&rig.node, &patch, &Patch::Merge(json!({ "spec": { "taints": [theirs] } }))).await.unwrap();
    assert_eq!(rig.warden().undo(&stale).await, Ok(false));

    crate::rig::eventually("the taint", async || {
        rig.warden().undo(&*undo(Term::Is(Some(rig.org))).await).await.unwrap().then_some(())
    })
    .await;
    let ours = json!({ "key": "berth.dev/dedicated", "value": rig.org, "effect": "NoSchedule" });
    assert_eq!(json!(nodes.get(&rig.node).await.unwrap())["spec"]["taints"], json!([theirs, ours]));
    assert!(rig.deviations(&expect(Term::Is(Some(rig.org)))).await.is_empty());
}

#[tokio::test]
async fn berths_account_can_neither_lift_its_own_confinement_nor_add_a_policy_nor_read_config_maps() {
    let Some(rig) = KubernetesRig::new().await else { return };
    let berth =
        berth_kubernetes::client(Some(rig.kubeconfig), Some(ControlPlane::BERTH_CONTEXT)).await.unwrap();
    let (policies, dry_run) =
        (Api::<ValidatingAdmissionPolicy>::all(berth.clone()), PatchParams::default().dry_run());
    let loosen = Patch::Merge(json!({ "spec": { "failurePolicy": "Ignore" } }));
    let mut copy = policies.patch("berth-pods", &dry_run, &loosen).await.unwrap();
    copy.metadata = from_value(json!({ "name": "another" })).unwrap();
    for refusal in [
        policies.patch("berth-server", &dry_run, &loosen).await.unwrap_err(),
        policies.patch("berth-server-tenants", &dry_run, &loosen).await.unwrap_err(),
        policies.create(&PostParams { dry_run: true, field_manager: None }, &copy).await.unwrap_err(),
        policies.delete("berth-pods", &DeleteParams::default().dry_run()).await.unwrap_err(),
        Api::<ConfigMap>::namespaced(berth, "kube-system").get("kube-root-ca.crt").await.unwrap_err(),
    ] {
        assert!(refusal.to_string().contains("berth-server\" cannot"), "{refusal}");
    }
}
