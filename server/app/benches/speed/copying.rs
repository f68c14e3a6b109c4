//! A gigabyte through the SSH gateway, beside `kubectl exec`.

use std::{
    cell::Cell,
    pin::pin,
    process::Stdio,
    time::{Duration, Instant},
};

use berth_lab::{ScratchDir, find_program};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{
    machine::megabytes,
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
    let server = dev.process.child.id();
    let (before, peak) = (megabytes(server), Cell::new(0));
    let time = async |script: String| {
        let (started, mut copy) = (Instant::now(), pin!(owner.local(&script)));
        loop {
            match tokio::time::timeout(Duration::from_millis(500), &mut copy).await {
                Ok(counted) => {
                    return Some(started.elapsed().as_secs_f64())
                        .filter(|_| counted == GB.to_string())
                        .unwrap();
                }
                Err(_) => peak.set(peak.get().max(megabytes(server))),
            }
        }
    };

    println!("\n{:<16}{:>10}{:>14}{:>8}{:>12}", "1 GB", "gateway", "kubectl exec", "ratio", "range");
    for (what, script) in
        [("in", format!("head -c {GB} /dev/zero | VIA {COUNT}")), ("out", format!("VIA {ZEROS} | wc -c"))]
    {
        let mut runs = Vec::new();
        for _ in 0..RUNS {
            let through = |via: &str| script.replace("VIA", via);
            let (gateway, direct) =
                (time(through("ssh -F config gateway")).await, time(through(&kubectl)).await);
            runs.push((gateway / direct, gateway, direct));
        }
        runs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let ((ratio, gateway, direct), range) =
            (runs[RUNS / 2], format!("{:.2}-{:.2}", runs[0].0, runs[RUNS - 1].0));
        println!("{what:<16}{gateway:>8.1} s{direct:>12.1} s{ratio:>8.2}{range:>12}");
    }
    let _stuck = owner.ssh(ZEROS).stdout(Stdio::piped()).spawn().unwrap();
    let beside = time(format!("ssh -F config gateway {ZEROS} | wc -c")).await;
    println!("out, beside a reader that reads nothing: {beside:.1} s");
    println!("`dev` resident: {before} MB before, at most {} MB during", peak.get());
    dev.process.end(Signal::SIGINT);
}
