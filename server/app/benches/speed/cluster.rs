//! A cluster of 128 nodes among 1,250, from its order until it is whole.

use std::time::Instant;

use berth_lab::ScratchDir;
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{process::Dev, spread::Spread, worker::until};

const CLUSTERS: &str = "/v1/orgs/bench/projects/default/clusters";
const RUNS: usize = 5;

pub async fn run() {
    let dir = ScratchDir::new().unwrap();
    let mut dev = Dev::start(&dir, "--empty --orchestrator memory --nodes 1250").await;
    let (owner, mut answered, mut whole) = (dev.tenant("bench", 10_000).await, Vec::new(), Vec::new());
    for run in 0..RUNS {
        dev.advance(0).await;
        let (started, name) = (Instant::now(), format!("run-{run}"));
        owner.post(CLUSTERS, json!({ "name": name, "offering": "h100-8x", "nodes": 128 })).await.expect(201);
        answered.push(started.elapsed().as_secs_f64());
        until(&owner, &format!("{CLUSTERS}/{name}"), |cluster| cluster["state"] == "running").await;
        whole.push(started.elapsed().as_secs_f64());
    }
    println!("\n128 nodes among 1,250");
    for (what, times) in [("the order is answered", answered), ("it is running", whole)] {
        println!("{what:<32}{:>24.2} s", Spread::of(times));
    }
    dev.process.end(Signal::SIGINT);
}
