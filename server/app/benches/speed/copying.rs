//! A gigabyte through the SSH gateway, beside `kubectl exec`.

use std::process::Stdio;

use berth_lab::{ScratchDir, find_program};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    machine::watched,
    spread::{Spread, milliseconds},
    worker::{self, Worker, real_dev},
};

const RUNS: usize = 3;
const GB: u64 = 1_000_000_000;
const ZEROS: &str = "dd if=/dev/zero bs=1000000 count=1000 status=none";
/// Busybox's `wc` reads a byte at a time, and would be all that is measured. `dd` alone would close the
/// standard output, at which `kubectl exec` ends.
const SINK: &str = "echo 'cat | dd of=/dev/null bs=1000000 iflag=fullblock' > /tmp/sink";
const COUNT: &str = "sh /tmp/sink 2>&1 | awk -F+ '/records out/ { print $1 \"000000\" }'";

pub async fn run() {
    let dir = ScratchDir::new().unwrap();
    let Some(mut dev) = real_dev(&dir).await else { return };
    let owner = Worker::new(&dev, &dir, "acme").await;
    owner.order(json!({ "offering": "real-1x" })).await;
    let instance = owner.reaches("running").await;
    worker::until(&dev.operator, "/v1/admin/clusters/lab", |cluster| cluster["checking"] == false).await;
    owner.remote(SINK).await;
    let kubectl = format!(
        "{:?} --kubeconfig {} --cache-dir cache exec -i -n {} {} -c instance --",
        find_program("kubectl").unwrap(),
        dev.ready["kubeconfig"],
        instance["namespace"],
        instance["pod"]
    );
    watched("`dev`, through all of that", dev.process.child.id(), compare(&owner, &kubectl)).await;
    dev.process.end(Signal::SIGINT);
}

async fn compare(owner: &Worker, kubectl: &str) {
    println!("\n{:<16}{:>10}{:>14}{:>20}", "1 GB", "gateway", "kubectl exec", "ratio");
    for (what, script) in
        [("in", format!("head -c {GB} /dev/zero | VIA {COUNT}")), ("out", format!("VIA {ZEROS} | wc -c"))]
    {
        let mut pairs = Vec::<(f64, f64)>::new();
        for _ in 0..RUNS {
            let gateway = seconds(owner, &script.replace("VIA", "ssh -F config gateway")).await;
            pairs.push((gateway, seconds(owner, &script.replace("VIA", kubectl)).await));
        }
        let gateway = Spread::of(pairs.iter().map(|pair| pair.0)).median;
        let direct = Spread::of(pairs.iter().map(|pair| pair.1)).median;
        let ratio = Spread::of(pairs.iter().map(|pair| pair.0 / pair.1));
        println!("{what:<16}{gateway:>8.1} s{direct:>12.1} s{ratio:>20.2}");
    }
    let _stuck = owner.ssh(ZEROS).stdout(Stdio::piped()).spawn().unwrap();
    let beside = seconds(owner, &format!("ssh -F config gateway {ZEROS} | wc -c")).await;
    println!("out, beside a reader that reads nothing: {beside:.1} s");
}

/// The script must print how many bytes arrived.
async fn seconds(owner: &Worker, script: &str) -> f64 {
    milliseconds(async { assert_eq!(owner.local(script).await, GB.to_string()) }).await / 1000.0
}
