//! Two orgs side by side, on simulated nodes.

use berth_lab::{ControlPlane, Registry, SignatureFormat, or_skip};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_tenant_runs_a_job_on_its_own_node_and_reaches_nothing_else() {
    let Some(()) = or_skip(ControlPlane::installed()) else { return };
    let dir = ScratchDir::new().unwrap();
    let dev = Dev::start(&dir, "--empty --nodes 2").await;
    let (acme, rival) = (dev.tenant("acme", 8).await, dev.tenant("rival", 16).await);
    let (id, rivals_id) = tokio::join!(order(&acme, "acme", "h100-8x"), order(&rival, "rival", "h100-8x"));
    let [namespace, rivals_namespace] = [&id, &rivals_id].map(|id| id.replace("cluster_", "berth-kube-"));
    let (kubectl, operator) = (Kubectl::fetched(&dir, &acme, "acme").await, Kubectl::of_operator(&dir, &dev));
    let (node, rivals_node) =
        (kubectl.node().await, Kubectl::fetched(&dir, &rival, "rival").await.node().await);
    assert_ne!(node, rivals_node);

    // `apply` reads the OpenAPI documents.
    let container = json!({ "name": "train", "image": "registry.invalid/train:1", "resources": { "limits": { "nvidia.com/gpu": 8 } } });
    kubectl.feed("apply -f -", job("train", container)).await.unwrap();
    let placed =
        "get pods -o jsonpath={.items[*].spec.nodeName},{.items[*].status.phase},{..imagePullPolicy}";
    kubectl.until(placed, |printed| printed == format!("{node},Running,Always")).await;
    assert_eq!(kubectl.run("get namespaces -o name").await, format!("namespace/{namespace}"));
    assert!(kubectl.run(&format!("describe node {node}")).await.contains("nvidia.com/gpu"));
    let images = r#"{"status":{"images":[{"names":["private/model"]}]}}"#;
    operator.run(&format!("patch node {node} --subresource status --type merge -p {images}")).await;
    assert!(!kubectl.run("get nodes -o json").await.contains("private/model"));
    assert_eq!(kubectl.run(&format!("get nodes -o name -l berth.dev/cluster!={id}")).await, "");

    let rivals_org = rival.get("/v1/orgs/rival").await.text("id").to_owned();
    tokio::join!(pods_are_confined(&kubectl, &rivals_id, &rivals_node, &rivals_org), async {
        for (words, why) in [
            (format!("get pods -n {rivals_namespace}"), "Nothing outside it"),
            ("get pods -A".to_owned(), "Nothing outside it"),
            ("create namespace more".to_owned(), "Nothing outside it"),
            (format!("get node {rivals_node}"), "not found"),
            (format!("label node {node} berth.dev/cluster-"), "change none"),
            (format!("label namespace {namespace} pod-security.kubernetes.io/enforce-"), "cannot patch"),
            ("delete resourcequota berth".to_owned(), "cannot delete"),
            ("delete networkpolicy default-deny".to_owned(), "cannot delete"),
            ("create token berth-tenant-manager".to_owned(), "cannot create"),
            (
                "create rolebinding all --clusterrole berth-tenant-manager --group system:authenticated"
                    .to_owned(),
                "cannot create",
            ),
            ("create service nodeport open --tcp 80".to_owned(), "only addresses inside"),
            ("delete pods --all --force".to_owned(), "by force"),
            ("get pods --as admin".to_owned(), "only as yourself"),
        ] {
            kubectl.refuses(&words, "", why).await;
        }
    });
    let metadata = json!({ "name": "token", "annotations": { "kubernetes.io/service-account.name": "berth-tenant-manager" } });
    let token = json!({ "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/service-account-token", "metadata": metadata });
    kubectl.refuses("create -f -", token, "service account's token").await;
    pods_run_the_digest_that_was_signed(&rival, &Kubectl::fetched(&dir, &rival, "rival").await).await;
    acme.put("/v1/orgs/acme/policy", json!({ "registries": ["registry.invalid"] })).await.expect(200);
    kubectl.refuses("run other --image elsewhere.invalid/a:1", "", "allows only images from").await;

    claims_are_bounded_and_charged(&dev, &acme, &kubectl).await;
    access_follows_the_role_and_ends_with_the_key(&dir, &dev, &acme, &kubectl).await;
    let events = acme.get("/v1/orgs/acme/audit-events?action=kubernetes.request").await.each("detail");
    assert_eq!(events[0], json!({ "cluster_id": id, "verb": "create", "resource": "jobs", "name": "train" }));

    // The Job's next pod waits, and the node is cleaned for the other org.
    acme.post(&format!("{}/stop", cluster_of("acme")), json!({})).await.expect(200);
    until(&acme, &cluster_of("acme"), |cluster| cluster["state"] == "stopped").await;
    kubectl.until("get pods -o jsonpath={.items[*].spec.nodeName}", str::is_empty).await;
    assert_eq!(kubectl.run("get nodes -o name").await, "");
    let grow = || async {
        Ok((rival.patch(&cluster_of("rival"), json!({ "nodes": 2 })).await.status == 200).then_some(()))
    };
    within(PATIENCE, "room for the other org", grow).await.unwrap();
    let lent = format!("get node {node} -o jsonpath={{.metadata.labels.berth\\.dev/cluster}}");
    operator.until(&lent, |cluster| cluster == rivals_id).await;
    assert_eq!(rival.get(&cluster_of("rival")).await["members"][1]["state"], "running");

    acme.delete(&cluster_of("acme")).await.expect(202);
    kubectl.refuses("get pods", "", "No such cluster").await;
    operator.until("get persistentvolumeclaims,persistentvolumes -A -o name", str::is_empty).await;
}

async fn pods_are_confined(kubectl: &Kubectl, rivals_id: &str, rivals_node: &str, rivals_org: &str) {
    let container = json!({ "name": "a", "image": "registry.invalid/a:1" });
    let mut privileged = container.clone();
    privileged["securityContext"] = json!({ "privileged": true });
    for (path, value, why) in [
        ("spec/containers", json!([privileged]), "violates PodSecurity"),
        ("spec/nodeName", json!(rivals_node), "its own cluster's nodes"),
        ("spec/nodeSelector", json!({ "berth.dev/cluster": rivals_id }), "its own cluster's nodes"),
        (
            "spec/tolerations",
            json!([{ "key": "berth.dev/dedicated", "value": rivals_org }]),
            "another org's node",
        ),
        ("spec/tolerations", json!([{ "operator": "Exists" }]), "every taint"),
        ("spec/priorityClassName", json!("system-node-critical"), "priority class"),
        ("spec/serviceAccountName", json!("berth-tenant-manager"), "Berth's service accounts"),
        (
            "spec/volumes",
            json!([{ "name": "a", "nfs": { "server": "nfs.invalid", "path": "/" } }]),
            "a volume may only",
        ),
        (
            "metadata/annotations",
            json!({ "k8s.v1.cni.cncf.io/networks": "other/fabric" }),
            "only the network",
        ),
    ] {
        let mut pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "a" }, "spec": { "containers": [container] } });
        let (part, field) = path.split_once('/').unwrap();
        pod[part][field] = value;
        kubectl.refuses("create --validate=false -f -", pod, why).await;
    }
}

async fn claims_are_bounded_and_charged(dev: &Dev, acme: &Client, kubectl: &Kubectl) {
    dev.operator.put("/v1/admin/orgs/acme/quotas/storage_gib", json!({ "limit": 100 })).await.expect(200);
    let mut kept = claim("data", "standard", "60Gi");
    kept["metadata"]["finalizers"] = json!(["example.com/keep"]);
    kubectl.feed("apply -f -", &kept).await.unwrap();
    kubectl.feed("apply -f -", &kept).await.unwrap();
    kubectl.refuses("create -f -", claim("free", "operators-own", "1Gi"), "on sale: [lab-simulated]").await;
    until(acme, "/v1/orgs/acme/usage", |usage| usage["by_volume"].to_string().contains("train/data")).await;
    kubectl
        .until("get resourcequota berth -o jsonpath={.status.hard.requests\\.storage}", |most| {
            most == "100Gi"
        })
        .await;
    kubectl.refuses("create -f -", claim("more", "standard", "41Gi"), "exceeded quota").await;
}

async fn access_follows_the_role_and_ends_with_the_key(
    dir: &ScratchDir,
    dev: &Dev,
    acme: &Client,
    owners: &Kubectl,
) {
    owners.run("create secret generic password --from-literal a=b").await;
    assert_eq!(owners.run("get secrets -o name").await, "secret/password");
    let (viewer, key) = robot(dev, acme, "viewer").await;
    let kubectl = Kubectl::fetched(dir, &viewer, "acme").await;
    kubectl.refuses("get secrets", "", "cannot list").await;
    kubectl.refuses("delete job train", "", "instance.manage").await;

    let mut watch = kubectl.command("get jobs --watch -o name").spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "job.batch/train");
    owners.run("create job second --image registry.invalid/a:1").await;
    while lines.next_line().await.unwrap().unwrap() != "job.batch/second" {}
    acme.delete(&key).await.expect(204);
    tokio::time::timeout(PATIENCE, watch.wait()).await.unwrap().unwrap();
    kubectl.refuses("get jobs", "", "has ended").await;
}

async fn pods_run_the_digest_that_was_signed(rival: &Client, kubectl: &Kubectl) {
    let Some(registry) = or_skip(Registry::start(false).await) else { return };
    let (key, keys) = (registry.new_key("release").await.unwrap(), "/v1/orgs/rival/signing-keys");
    let (signed, unsigned) = (registry.push("app:1").await.unwrap(), registry.push("app:2").await.unwrap());
    registry.sign(&signed, &key, SignatureFormat::Bundle).await.unwrap();
    rival.post(keys, json!({ "name": "release", "public_key": key.public })).await.expect(201);

    let (tag, image) = (signed.split('@').next().unwrap(), "-o jsonpath={.spec.containers[0].image}");
    assert_eq!(kubectl.run(&format!("run app --image {tag} {image}")).await, signed);
    assert_eq!(kubectl.run(&format!("set image pod/app app={tag} {image}")).await, signed);
    kubectl.refuses(&format!("set image pod/app app={unsigned}"), "", "has no such signature").await;
    let spec = json!({ "containers": [{ "name": "a", "image": tag }], "initContainers": [{ "name": "b", "image": unsigned }] });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "first" }, "spec": spec });
    kubectl.refuses("create -f -", pod, "has no such signature").await;
    kubectl
        .refuses(&format!("debug app --profile=restricted --image {unsigned}"), "", "ephemeralcontainers")
        .await;
    kubectl.run("delete pod app").await;
    rival.delete(&format!("{keys}/release")).await.expect(204);
}
