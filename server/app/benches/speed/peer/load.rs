//! Reads, orders and the memory after them. Each round starts both sides afresh, and runs one while the other is off.

use berth_lab::{ControlPlane, find_program};
use serde_json::json;

use super::{
    PODS, Peer, compare, heading,
    wrk::{CONNECTIONS, Load, load},
};
use crate::{
    machine,
    rig::{INSTANCES, Rig},
};

const ROUNDS: usize = 5;
const SECONDS: u32 = 4;
/// They have room for 512 orders a second.
const NODES: u32 = 320;

struct Round {
    reads: Load,
    orders: Load,
    megabytes: f64,
}

pub async fn run() {
    if let Err(missing) = ControlPlane::installed().and(find_program("wrk")) {
        return println!("\nskipped the comparison with kube-apiserver: {missing}");
    }
    let (mut rounds, stolen) = (Vec::new(), machine::stolen_seconds());
    for round in 1..=ROUNDS {
        rounds.push((berth(round == ROUNDS).await, kubernetes().await));
    }
    heading(&format!("{CONNECTIONS} connections, {ROUNDS} rounds"), "ratio");
    let row = |what, figure: fn(&Round) -> f64| {
        let pairs = Vec::from_iter(rounds.iter().map(|(ours, theirs)| (figure(ours), figure(theirs))));
        compare(what, &pairs, |ours, theirs| ours / theirs);
    };
    row("reads a second", |round| round.reads.a_second);
    row("  p99, ms", |round| round.reads.p99_milliseconds);
    row("orders a second", |round| round.orders.a_second);
    row("  p99, ms", |round| round.orders.p99_milliseconds);
    row("MB resident after", |round| round.megabytes);
    println!("the host took {:.1} s of the cores meanwhile", machine::stolen_seconds() - stolen);
}

async fn berth(until_running: bool) -> Round {
    let rig = Rig::start(NODES, None).await.unwrap();
    let (url, token) = (format!("{}{INSTANCES}", rig.url), rig.owner.token());
    rig.order("one").await;
    rig.settle().await;
    let reads = load(&format!("{url}/one"), token, None, SECONDS).await;
    let (started, order) = (std::time::Instant::now(), json!({ "name": "NAME", "offering": "h100-1x" }));
    let orders = load(&url, token, Some(&order.to_string()), SECONDS).await;
    let megabytes = machine::megabytes(rig.server.child.id()) as f64;
    if until_running {
        rig.until_count("select count(*) from instances where state <> 'running'", 0).await;
        let rate =
            rig.count("select count(*) - 1 from instances").await as f64 / started.elapsed().as_secs_f64();
        println!("\nordered and running, in memory: {rate:.0} a second; {}", rig.cluster_memory());
    }
    Round { reads, orders, megabytes }
}

async fn kubernetes() -> Round {
    let peer = Peer::start().await;
    let (url, token) = (format!("{}{PODS}", peer.url), peer.admin.token());
    // No scheduler has this name, so nothing follows from a pod and the API server has the cores to itself.
    let pod = |name: &str| {
        let limits = json!({ "nvidia.com/gpu": "1", "cpu": "22", "memory": "240Gi" });
        let container =
            json!({ "name": "instance", "image": "ubuntu:24.04", "resources": { "limits": limits } });
        json!({ "metadata": { "name": name }, "spec": { "schedulerName": "none", "containers": [container] } })
    };
    peer.admin.post(PODS, pod("one")).await.expect(201);
    let reads = load(&format!("{url}/one"), token, None, SECONDS).await;
    let orders = load(&url, token, Some(&pod("NAME").to_string()), SECONDS).await;
    let megabytes = machine::megabytes(machine::find("kube-apiserver", peer.dir.path())) as f64;
    peer.plane.stop().await;
    Round { reads, orders, megabytes }
}
