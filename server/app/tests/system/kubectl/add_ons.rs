//! What a tenant's namespace gets where the cluster has Kueue, Multus, DRA or Ray. Only their definitions are there.

use berth_compute::orchestrator::{Hardware, Network, TenantSpace, Tenants, Terms, Vlan, tenant_namespace};
use berth_kubernetes::Kubernetes;
use berth_lab::ControlPlane;
use berth_types::{InstallationId, OrgId, ProjectId, TrainingClusterId};
use berth_wire::catalog::GpuVendor;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_namespace_gets_its_queues_its_vlan_and_the_opened_kinds_and_berth_can_give_no_more() {
    let Some(plane) = ControlPlane::shared().await else { return };
    let dir = ScratchDir::new().unwrap();
    let operator = Kubectl::with(&dir, plane.kubeconfig());
    operator.feed("apply --server-side -f -", include_str!("add_ons.yaml")).await.unwrap();
    let kinds = "get resourceflavors,clusterqueues,localqueues,network-attachment-definitions,rayjobs,rayservices -o name";
    operator.until(kinds, str::is_empty).await;

    let berth = Kubernetes::connect(
        Some(plane.kubeconfig()),
        Some(ControlPlane::BERTH_CONTEXT),
        InstallationId::generate(),
    );
    let (berth, cluster, org) = (berth.await.unwrap(), TrainingClusterId::generate(), OrgId::generate());
    let hardware = |nodes| Hardware {
        nodes,
        gpu_vendor: GpuVendor::Nvidia,
        gpus: 4,
        cpus: 64,
        memory_gib: 512,
        scratch_gib: 100,
        device_class: Some("gpu.nvidia.com".into()),
        rdma: Some("rdma/roce".into()),
    };
    let space = |nodes, id| TenantSpace {
        cluster,
        org,
        project: ProjectId::from(cluster.uuid()),
        network: Network::default(),
        vlan: Some(Vlan { id, interface: "eth1".into() }),
        webhook_url: "https://berth.invalid/".into(),
        authority_pem: fs::read_to_string(plane.kubeconfig().with_file_name("tls.crt")).unwrap(),
        kinds: vec!["rayjobs.ray.io".into()],
        classes: Vec::new(),
        storage_gib: 0,
        hardware: Some(hardware(nodes)),
    };
    berth.make_space(&space(2, 100)).await.unwrap();
    berth.make_space(&space(3, 101)).await.unwrap();

    let name = tenant_namespace(cluster);
    let quota = format!(
        "get clusterqueue {name} -o jsonpath={{..resources[?(@.name==\"nvidia.com/gpu\")].nominalQuota}}"
    );
    assert_eq!(operator.run(&quota).await, "12");
    assert!(
        operator
            .run(&format!("get resourceflavor {name} -o jsonpath={{.spec.nodeLabels}}"))
            .await
            .contains(&cluster.to_string())
    );
    let as_berth = format!("--context {} -n {name}", ControlPlane::BERTH_CONTEXT);
    let as_tenant = format!("{as_berth} --as system:serviceaccount:{name}:berth-tenant-manager");
    let read = async |words: &str| {
        operator.until(&format!("{as_tenant} {words}"), |printed| !printed.is_empty()).await
    };
    assert_eq!(read("get localqueue main -o jsonpath={.spec.clusterQueue}").await, name);
    assert!(
        read("get network-attachment-definitions fabric -o jsonpath={.spec.config}")
            .await
            .contains("\"vlanId\":101")
    );
    assert_eq!(read("get resourceclaimtemplates -o jsonpath={..count}").await, "1 2 4");
    assert_eq!(read("auth can-i create rayjobs.ray.io").await, "yes");
    operator.refuses(&format!("{as_tenant} get rayservices"), "", "cannot list").await;
    operator.refuses(&format!("{as_tenant} delete localqueue main"), "", "cannot delete").await;

    let terms = Terms {
        cluster,
        org,
        has_vlan: true,
        classes: Vec::new(),
        catalog_images: Vec::new(),
        refuse_image: &|_| None,
        signed_images: Default::default(),
    };
    let amended = |resource: &str| {
        let pod = json!({ "metadata": {}, "spec": { "containers": [{ "resources": { "limits": { resource: "1" } } }] } });
        let review = json!({ "request": { "resource": { "resource": "pods" }, "object": pod } });
        let patch = berth.amend(&terms, &review).unwrap()["response"]["patch"].as_str().unwrap().to_owned();
        String::from_utf8(base64::Engine::decode(&base64::prelude::BASE64_STANDARD, patch).unwrap()).unwrap()
    };
    assert_eq!(["rdma/roce", "cpu"].map(|resource| amended(resource).contains("\"fabric\"")), [true, false]);

    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": { "name": "berth-kinds-manager" },
        "rules": [{ "apiGroups": ["networking.k8s.io"], "resources": ["networkpolicies"], "verbs": ["delete"] }],
    });
    let webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": { "name": name },
        "webhooks": [{
            "name": "all.berth.dev", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": { "url": "https://berth.invalid/" },
        }],
    });
    for (words, input, why) in [
        ("apply --server-side --force-conflicts -f -", role, "only add-ons' kinds"),
        ("create -f -", webhook, "only its tenants' namespaces"),
        (
            "create rolebinding all --clusterrole berth-tenant-manager --group system:authenticated",
            json!({}),
            "of that namespace",
        ),
        ("get secrets --as system:serviceaccount:kube-system:default", json!({}), "cannot impersonate"),
    ] {
        operator.refuses(&format!("{as_berth} {words}"), input, why).await;
    }

    assert!(berth.remove_space(cluster).await.unwrap());
    assert_eq!(operator.run("get resourceflavors,clusterqueues -o name").await, "");
}
