//! What an administrator does to the cluster behind Berth's back, with the real API server's audit webhook.

use std::collections::BTreeSet;

use berth_lab::{ControlPlane, or_skip};

use super::*;

const WAITING: &str = "/v1/admin/findings?acknowledged=false&limit=500";

fn pod(name: &str, mut container: Value) -> Value {
    (container["name"], container["image"]) = (json!("main"), json!("registry.invalid/any:1"));
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": { "containers": [container] } })
}

/// Waits until the findings that wait are exactly these, each as the start of `KIND STATE SUBJECT`, and acknowledges them.
async fn expect_findings(dev: &Dev, wanted: &[String]) {
    let read = async || {
        let found = dev.operator.get(WAITING).await;
        let line =
            |one: &Value| ["kind", "state", "subject"].map(|field| one[field].as_str().unwrap()).join(" ");
        (BTreeSet::from_iter(found["items"].as_array().unwrap().iter().map(line)), found)
    };
    let has_all = |lines: &BTreeSet<String>| {
        wanted.iter().all(|start| lines.iter().any(|line| line.starts_with(start)))
    };
    within(PATIENCE / 2, "the findings", || async { Ok(has_all(&read().await.0).then_some(())) }).await.ok();
    let (lines, found) = read().await;
    assert!(has_all(&lines) && lines.len() == wanted.len(), "wanted {wanted:#?}, found {:#}", found.body);
    for id in found.each("id") {
        let path = format!("/v1/admin/findings/{}/acknowledge", id.as_str().unwrap());
        dev.operator.post(&path, json!({ "note": "A test" })).await.expect(200);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn changes_behind_berths_back_are_undone_or_reported_and_its_own_work_is_neither() {
    let Some(()) = or_skip(ControlPlane::installed()) else { return };
    let dir = ScratchDir::new().unwrap();
    let dev = Dev::start(&dir, "--empty --nodes 3").await;
    let (acme, admin) = (dev.tenant("acme", 16).await, Kubectl::of_operator(&dir, &dev));
    let tenants = order(&acme, "acme", "h100-8x").await.replace("cluster_", "berth-kube-");
    let kubectl = Kubectl::fetched(&dir, &acme, "acme").await;
    let (node, project) = (kubectl.node().await, acme.get("/v1/orgs/acme/projects/default").await);
    let projects = format!("berth-{}", project.text("id").replace('_', "-"));
    let shared = admin.run("get nodes -l !berth.dev/dedicated -o jsonpath={.items[0].metadata.name}").await;
    let gpu = json!({ "resources": { "limits": { "nvidia.com/gpu": 1 } } });
    kubectl.feed("create -f -", pod("own", gpu.clone())).await.unwrap();
    kubectl
        .feed("create -f -", job("train", pod("", gpu.clone())["spec"]["containers"][0].clone()))
        .await
        .unwrap();
    let words = |lines: &str| {
        let line = |line: &str| {
            line.trim()
                .replace("KUBE", &tenants)
                .replace("PROJ", &projects)
                .replace("NODE", &node)
                .replace("SHARED", &shared)
        };
        Vec::from_iter(lines.lines().map(line))
    };
    let run_all = async |commands: &str| {
        for command in words(commands) {
            admin.run(&command).await;
        }
    };
    // The sweep that finds these has seen the tenant's namespace too.
    admin.feed("apply -f -", include_str!("drift.yaml")).await.unwrap();
    let installed = "device_plugin open DaemonSet gpu-operator/plugin
        foreign_pod open DaemonSet kube-system/cni
        unwatched open ConfigMaps in gpu-operator";
    expect_findings(&dev, &words(installed)).await;

    let guards = async || {
        let spaces = "get networkpolicies,rolebindings -n KUBE -l berth.dev/installation -o jsonpath={.items[*].spec}{.items[*].roleRef}{.items[*].subjects}
            get networkpolicies -n PROJ -o jsonpath={.items[*].spec}
            get namespace PROJ -o jsonpath={.metadata.labels}
            get nodes -o jsonpath={.items[*].spec.taints}{.items[*].metadata.labels.berth\\.dev/dedicated}
            get validatingadmissionpolicy/berth-pods validatingadmissionpolicybinding/berth-tenant-pods -o jsonpath={..spec}";
        futures::future::join_all(words(spaces).iter().map(|command| admin.run(command))).await
    };
    let (before, privileged) = (guards().await, json!({ "securityContext": { "privileged": true } }));
    kubectl.refuses("create -f -", pod("escape", privileged.clone()), "PodSecurity").await;
    admin.feed("create -f -", pod("root", privileged)).await.unwrap();
    admin.feed("create -f -", pod("miner", gpu.clone())).await.unwrap();
    admin.feed(&format!("create -n {tenants} -f -"), pod("guest", gpu)).await.unwrap();
    // A simulated node has no kubelet, so neither session begins.
    kubectl.feed("exec own -- id", "").await.unwrap_err();
    admin.feed(&format!("exec -n {tenants} own -- id"), "").await.unwrap_err();
    run_all(
        r#"create rolebinding berth-gpu-config -n gpu-operator --clusterrole berth-server-gpu-config --serviceaccount berth-system:berth-server
        delete networkpolicy default-deny -n PROJ
        patch resourcequota gpus -n PROJ -p {"spec":{"hard":{"requests.nvidia.com/gpu":"99"}}}
        label namespace PROJ pod-security.kubernetes.io/enforce=privileged --overwrite
        patch networkpolicy allow -n KUBE --type merge -p {"spec":{"ingress":[{}]}}
        set subject rolebinding berth-tenant-manager -n KUBE --user mallory
        delete rolebinding berth-tenant-viewer -n KUBE
        create rolebinding extra -n KUBE --clusterrole admin --user mallory
        taint node NODE berth.dev/dedicated-
        label node SHARED berth.dev/dedicated=someone berth.dev/cluster=some nvidia.com/mig.config=all-1g.10gb
        patch validatingadmissionpolicy berth-pods --type merge -p {"spec":{"failurePolicy":"Ignore"}}
        delete validatingadmissionpolicybinding berth-tenant-pods
        patch validatingadmissionpolicy berth-server --type merge -p {"spec":{"failurePolicy":"Ignore"}}
        set image daemonset/plugin -n gpu-operator plugin=registry.invalid/plugin:2
        create clusterrolebinding power --clusterrole cluster-admin --serviceaccount gpu-operator:nvidia-driver"#,
    )
    .await;
    let changed = "refused_pod open A pod in KUBE, by its tenant
        foreign_pod open Pod default/root
        foreign_pod open Pod default/miner
        foreign_pod open Pod KUBE/guest
        drift undone NetworkPolicy PROJ/default-deny
        drift undone ResourceQuota PROJ/gpus
        drift undone Namespace PROJ
        drift undone NetworkPolicy KUBE/allow
        drift undone RoleBinding KUBE/berth-tenant-manager
        drift undone RoleBinding KUBE/berth-tenant-viewer
        drift open RoleBinding extra
        drift undone Node NODE
        drift undone Node SHARED
        gpu_configuration open The layout of SHARED
        drift undone ValidatingAdmissionPolicy berth-pods
        drift undone ValidatingAdmissionPolicyBinding berth-tenant-pods
        drift open ValidatingAdmissionPolicy berth-server
        device_plugin open DaemonSet gpu-operator/plugin
        operator_binding open ClusterRoleBinding power";
    expect_findings(&dev, &words(changed)).await;
    assert_eq!(guards().await, before);
    assert_eq!(admin.run("get nodes -l berth.dev/cluster -o name").await, format!("node/{node}"));
    assert_ne!(
        admin
            .run(
                &words("get resourcequota gpus -n PROJ -o jsonpath={.spec.hard.requests\\.nvidia\\.com/gpu}")
                    [0]
            )
            .await,
        "99"
    );
    let access = until(&acme, "/v1/orgs/acme/audit-events?action=kubernetes.staff_access", |log| {
        !log.each("id").is_empty()
    })
    .await;
    for event in access["items"].as_array().unwrap() {
        assert_eq!(
            [&event["actor_name"], &event["target_name"], &event["detail"]["how"]],
            ["admin", "train", "exec"]
        );
    }

    // Berth's own layout and its release of a node go unremarked, and what was acknowledged stays quiet.
    run_all("delete pod miner root --wait=false").await;
    let layout = json!({ "kind": "time_slice", "replicas": 4, "org": "acme" });
    dev.operator.put(&format!("/v1/admin/nodes/{shared}/layout"), layout).await.expect(200);
    acme.delete(&cluster_of("acme")).await.expect(202);
    admin.until("get nodes -l berth.dev/dedicated -o name", |names| names == format!("node/{shared}")).await;
    run_all(r#"patch configmap time-slicing -n gpu-operator -p {"data":{"berth-time-slice-4":"more"}}"#)
        .await;
    // The node still has the MIG label that the administrator gave it.
    let last = "gpu_configuration open ConfigMap gpu-operator/time-slicing
        gpu_configuration open The layout of SHARED";
    expect_findings(&dev, &words(last)).await;
    assert!(
        dev.operator
            .get("/v1/admin/findings?state=ended")
            .await
            .each("subject")
            .contains(&json!("Pod default/miner"))
    );
}
