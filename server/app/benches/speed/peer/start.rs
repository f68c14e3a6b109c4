//! From an order to `running` on Kubernetes, beside making the same pod there directly.

use std::time::{Duration, Instant};

use berth_lab::{Answer, Client, ControlPlane};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{PODS, Peer, compare, heading};
use crate::{
    machine, replica,
    rig::{INSTANCES, Rig},
    spread::milliseconds,
};

const ROUNDS: usize = 15;
const BURST: usize = 100;
const REST: Duration = Duration::from_millis(500);

/// It asks more often than the tests do, since the wait is what is measured.
async fn until(client: &Client, path: &str, reached: fn(&Answer) -> bool) {
    let asking = async {
        while !reached(&client.get(path).await) {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(Duration::from_secs(60), asking).await.unwrap_or_else(|_| panic!("gave up waiting for {path}"));
}

pub async fn run() {
    if let Err(missing) = ControlPlane::installed() {
        return println!("\nskipped starting on Kubernetes: {missing}");
    }
    let peer = Peer::start().await;
    let rig = Rig::start(16, Some(&peer.plane)).await.unwrap();
    rig.lab.fleet.cluster().add_node(&replica::node("peer-node".to_owned())).await.unwrap();
    let ordered = async |name: &str| {
        rig.order(name).await;
        until(&rig.owner, &format!("{INSTANCES}/{name}"), |instance| instance["state"] == "running").await;
    };
    ordered("first").await;
    let (pod, path) = (same_pod(&rig, &peer).await, format!("{PODS}/direct"));

    let mut pairs = Vec::new();
    for round in 0..ROUNDS {
        sleep(REST).await;
        let ours = milliseconds(ordered(&format!("vm-{round}"))).await;
        sleep(REST).await;
        let direct = async {
            peer.admin.post(PODS, pod.clone()).await.expect(201);
            until(&peer.admin, &path, |pod| pod["status"]["phase"] == "Running").await;
        };
        pairs.push((ours, milliseconds(direct).await));
        peer.admin.delete(&path).await.expect(200);
        until(&peer.admin, &path, |pod| pod.status == 404).await;
    }
    heading(&format!("an idle lab, {ROUNDS} rounds"), "difference");
    compare("until it runs, ms", &pairs, |ours, theirs| ours - theirs);
    println!("`serve` is then {} MB resident", machine::megabytes(rig.server.child.id()));

    let started = Instant::now();
    futures::future::join_all((0..BURST).map(async |n| rig.order(&format!("burst-{n}")).await)).await;
    rig.until_count("select count(*) from instances where state <> 'running'", 0).await;
    println!(
        "ordered and running, on Kubernetes: {:.0} a second",
        BURST as f64 / started.elapsed().as_secs_f64()
    );
}

/// The pod of the instance `first`, for another node. Its volumes and its account are in Berth's namespace, so it does without them.
async fn same_pod(rig: &Rig, peer: &Peer) -> Value {
    let instance = rig.owner.get(&format!("{INSTANCES}/first")).await;
    let path = format!("/api/v1/namespaces/{}/pods/{}", instance.text("namespace"), instance.text("pod"));
    let mut spec = peer.admin.get(&path).await.expect(200)["spec"].clone();
    let node = spec["nodeName"].take();
    for field in ["volumes", "serviceAccount", "serviceAccountName"] {
        spec[field].take();
    }
    spec["containers"][0]["volumeMounts"].take();
    let spec = spec.to_string().replace(node.as_str().unwrap(), "peer-node");
    json!({ "metadata": { "name": "direct" }, "spec": serde_json::from_str::<Value>(&spec).unwrap() })
}
