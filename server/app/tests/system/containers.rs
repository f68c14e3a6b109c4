//! What real containers make of an order, and what the cluster's check makes of the real node.
//!
//! Tests start in the order of their names. This is the longest, so its name has to come early.

use berth_lab::{Answer, RealNode, ScratchDir};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{journey::assert_doctor_is_content, process::Dev, registry, worker::*};

#[tokio::test]
async fn work_runs_as_ordered_within_its_limits_and_its_failures_are_explained() {
    let (dir, images) = (ScratchDir::new().unwrap(), ScratchDir::new().unwrap());
    let Some(mut dev) = real_dev(&dir).await else { return };
    let owner = Worker::new(&dev, &dir, "acme").await;

    the_check_finds_what_this_node_cannot_do(&dev).await;
    a_job_gets_its_setup_and_keeps_its_outcome(&owner).await;
    a_private_image_needs_its_login_and_may_be_root_on_a_node_of_its_own(
        &owner,
        &registry::start(images.path()).await,
    )
    .await;
    failures_are_explained(&owner).await;
    limits_hold(&owner).await;
    spot_hears_its_notice_and_nothing_dies_of_it(&dev, &owner).await;
    assert_doctor_is_content(&dev);
    assert!(dev.process.end(Signal::SIGINT).success());
}

async fn the_check_finds_what_this_node_cannot_do(dev: &Dev) {
    let cluster =
        until(&dev.operator, "/v1/admin/clusters/lab", |cluster| cluster["checking"] == false).await;
    let findings = cluster["findings"].as_array().unwrap();
    let detail = |check: &str, result: &str| {
        let found = findings.iter().find(|finding| finding["check"] == check && finding["result"] == result);
        found.unwrap_or_else(|| panic!("{check} has not {result}: {findings:#?}"))["detail"].as_str().unwrap()
    };
    assert!(detail("network_policy", "failed").contains("NetworkPolicy is not enforced"));
    assert!(detail("storage", "passed").contains("lab-directories"));
    assert!(detail("process_limit", "passed").contains("limit is 4096"));
    assert_eq!(cluster["unproven"], json!(["network_policy"]), "{findings:#?}");
    // Whether user namespaces work depends on this machine's containerd.
    let expected = ["network_policy", "user_namespaces"].map(|check| json!(check));
    assert!(
        findings.iter().all(|finding| finding["result"] != "failed" || expected.contains(&finding["check"])),
        "{findings:#?}"
    );
}

async fn a_job_gets_its_setup_and_keeps_its_outcome(owner: &Worker) {
    owner.api.put(&format!("{PROJECT}/secrets/key"), json!({ "value": "hush $(HOME)" })).await;
    let command =
        r#"echo "$PLAIN, $KEY, $(cat /scratch/made), $(tr -cd . <$BERTH_IDENTITY_TOKEN_FILE)"; exit 3"#;
    owner
        .order(json!({
            "offering": RealNode::OFFERING, "job": true, "command": ["sh", "-c", command],
            "env": { "PLAIN": "$(HOME) $$" }, "secrets": { "KEY": "key" },
            "startup_script": "\u{feff}#!/bin/sh\r\necho by the script >/scratch/made\r\n",
        }))
        .await;
    assert_eq!(owner.reaches("stopped").await["exit_code"], 3);
    assert_eq!(
        owner.api.get(&vm("/logs")).await.text("text"),
        "$(HOME) $$, hush $(HOME), by the script, ..\n"
    );
    owner.delete().await;
}

async fn a_private_image_needs_its_login_and_may_be_root_on_a_node_of_its_own(owner: &Worker, host: &str) {
    let (login, image) = (format!("{PROJECT}/secrets/login"), format!("{host}/team/tools:1"));
    owner
        .api
        .put(&login, json!({ "registry": host, "username": registry::LOGIN.0, "value": registry::LOGIN.1 }))
        .await;
    owner.order(json!({ "offering": "real-8x", "image": image, "root": true })).await;
    owner.reaches("running").await;
    // What a package manager does: write to the image, give files away, and drop to another user.
    let installing = "mkdir /usr/lib2; chown _apt /usr/lib2; su _apt -c 'touch /usr/lib2/file; id -u'; ! mount -t tmpfs none /tmp";
    assert_eq!(owner.remote(installing).await, "42");
    owner.local("mkdir -p src/a; echo 1 >src/a/b; rsync -a -e 'ssh -F config' src gateway:").await;
    assert_eq!(owner.remote("cat src/a/b").await, "1");
    owner.delete().await;

    // The node still has the image.
    owner.api.delete(&login).await.expect(204);
    owner.order(json!({ "offering": "real-cpu", "image": image })).await;
    assert_eq!(explained(owner, "Its image could not be fetched").await["state"], "provisioning");
    owner.delete().await;
}

async fn explained(owner: &Worker, phrase: &str) -> Answer {
    until(&owner.api, &vm(""), |instance| {
        instance["state_reason"].as_str().is_some_and(|reason| reason.contains(phrase))
    })
    .await
}

async fn failures_are_explained(owner: &Worker) {
    for (command, phrase, state) in [
        (json!(["sh", "-c", "exit 9"]), "ended with exit code 9", "running"),
        (
            json!(["dd", "if=/dev/zero", "of=/dev/null", "bs=1500M"]),
            "more memory than its offering has",
            "running",
        ),
        (json!(["no-such-program"]), "Its command could not be run: \"no-such-program\"", "stopped"),
    ] {
        owner.order(json!({ "offering": "real-cpu", "command": command })).await;
        explained(owner, phrase).await;
        owner.reaches(state).await;
        owner.delete().await;
    }
}

async fn limits_hold(owner: &Worker) {
    owner.order(json!({ "name": "neighbour", "offering": "real-cpu" })).await;
    owner.order(json!({ "offering": "real-cpu", "startup_script": "exit 1" })).await;
    owner.reaches("running").await;
    let cpu = "cd /sys/fs/cgroup; { cat cpu.max || cat cpu/cpu.cfs_quota_us; } 2>/dev/null | cut -d' ' -f1";
    assert_eq!(owner.remote(cpu).await, "100000");
    assert!(owner.remote("df -k /dev/shm").await.contains(" 1048576 "));

    owner.remote("head -c 1200000000 /dev/zero >/scratch/big || true").await;
    explained(owner, "It wrote more to /scratch").await;
    owner.reaches("stopped").await;
    assert_eq!(owner.api.get(&format!("{PROJECT}/instances/neighbour")).await["state"], "running");
}

async fn spot_hears_its_notice_and_nothing_dies_of_it(dev: &Dev, owner: &Worker) {
    owner.delete().await;
    // The trap starts no process, which the signal to all could reach too.
    let hear = r#"trap "read -r at </dev/shm/berth-reclaim-at; echo $1 heard \$at" URG; echo listening; while :; do sleep 1 & wait $!; done"#;
    let command = format!(
        "hear() {{ {hear}; }}; sleep 9999 & echo $! >/dev/shm/deaf; hear child & trap exit TERM; hear first"
    );
    owner
        .order(
            json!({ "offering": RealNode::OFFERING, "purchase": "spot", "command": ["sh", "-c", command] }),
        )
        .await;
    owner.reaches("running").await;
    let prints = async |word: &str| {
        let logs = until(&owner.api, &vm("/logs"), |logs| logs.text("text").matches(word).count() >= 2).await;
        assert_eq!(logs.text("text").matches(word).count(), 2, "{}", logs.body);
        logs
    };
    prints("listening").await;

    let node = dev.operator.get("/v1/admin/nodes").await["items"][0].clone();
    let sheet = format!(
        "name,site,rack,rated_watts,idle_watts\n{},hall,r1,1000,100\n",
        node["name"].as_str().unwrap()
    );
    dev.operator.send("POST", "/v1/admin/node-imports?apply=true", sheet).await.expect(200);
    let budget =
        dev.operator.put("/v1/admin/sites/hall/power-budget", json!({ "watts": 100 })).await.expect(200);
    assert_eq!(budget["effect"]["spot_to_shed"], 1);
    let noticed = until(&owner.api, &vm(""), |instance| instance["reclaim_at"].is_string()).await;
    let deadline = noticed.text("reclaim_at");
    let logs = prints("heard").await;
    for who in ["first", "child"] {
        assert!(
            logs.text("text").contains(&format!("{who} heard {deadline}\n")),
            "{deadline}: {}",
            logs.body
        );
    }
    assert_eq!(owner.remote("grep -c sleeping /proc/$(cat /dev/shm/deaf)/status").await, "1");

    dev.operator.post("/v1/dev/clock", json!({ "advance_seconds": 120 })).await.expect(200);
    owner.reaches("stopped").await;
    assert_eq!(owner.api.get(&format!("{PROJECT}/instances/neighbour")).await["state"], "running");
}
