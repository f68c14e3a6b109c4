//! Getting into a real container and keeping data there, with OpenSSH and curl.

use std::process::Stdio;

use berth_lab::{RealNode, ScratchDir, eventually, free_port};
use nix::sys::signal::Signal;
use serde_json::json;
use sqlx::{Connection, Executor, PgConnection};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Child,
};

use crate::{journey::assert_doctor_is_content, process::Dev, worker::*};

#[tokio::test]
async fn a_tenant_works_in_an_instance_and_only_its_members_get_in() {
    let dir = ScratchDir::new().unwrap();
    let Some(mut dev) = real_dev(&dir).await else { return };
    let (owner, outsider) = (Worker::new(&dev, &dir, "acme").await, Worker::new(&dev, &dir, "other").await);
    let volume = json!({ "name": "data", "storage_class": "directories", "size_gib": 1 });
    owner.api.post(&format!("{PROJECT}/volumes"), volume).await.expect(201);
    until(&owner.api, &format!("{PROJECT}/volumes/data"), |volume| volume["state"] == "ready").await;
    owner.order(json!({ "offering": RealNode::OFFERING, "volumes": ["data"] })).await;
    owner.reaches("running").await;

    commands_run_as_with_any_ssh_server(&owner).await;
    files_go_both_ways(&owner).await;
    // Both mostly wait: one for pods to come and go, and the other for its 12 seconds of slow reading.
    tokio::join!(
        crate::cli::on_the_real_node(&dev, &owner),
        a_stuck_reader_holds_up_nobody_and_a_slow_one_gets_everything(&owner),
    );
    a_web_server_is_reached_by_forwarding_and_by_its_link(&owner, &outsider).await;
    a_lost_terminal_is_hung_up(&owner).await;
    only_members_get_in(&dev, &owner, &outsider).await;
    a_fault_of_the_database_is_not_blamed_on_the_key(&dev, &owner).await;
    disks_outlast_a_stop_and_a_volume_outlasts_its_instance(&owner).await;
    assert_doctor_is_content(&dev);
    assert!(dev.process.end(Signal::SIGINT).success());
}

async fn commands_run_as_with_any_ssh_server(owner: &Worker) {
    assert_eq!(owner.remote("id -u; pwd; hostname").await, "1000\n/home/berth\nvm");
    let failed = owner.ssh("echo out; echo err >&2; exit 7").output().await.unwrap();
    assert_eq!(
        (failed.status.code(), &failed.stdout[..], &failed.stderr[..]),
        (Some(7), &b"out\n"[..], &b"err\n"[..])
    );
    assert!(owner.remote("echo $SIMULATED_GPUS").await.starts_with("GPU-"));
    assert_eq!(owner.remote("ls /var/run/secrets /run/secrets 2>/dev/null | wc -l").await, "0");
    assert!(owner.api.get(&vm("/logs")).await.text("text").contains("Started, with the simulated GPU"));

    // `script` gives the client a terminal, whose size changes once the instance has seen the first.
    let watch = r#"until [ "$(stty size 2>/dev/null)" = "30 100" ]; do sleep 0.1; done; echo first; until [ "$(stty size)" = "50 132" ]; do sleep 0.1; done; echo resized"#;
    let resizing = format!(
        "stty rows 30 cols 100; ssh -t -F config gateway '{watch}' | {{ read -r _; stty -F /dev/tty rows 50 cols 132; cat; }}"
    );
    std::fs::write(owner.home.join("resize"), resizing).unwrap();
    let mut script = owner.shell("exec timeout 120 script -qec 'sh resize' /dev/null >seen");
    let mut script = script.stdin(Stdio::piped()).spawn().unwrap();
    let _open = script.stdin.take();
    assert!(script.wait().await.unwrap().success());
    assert!(owner.local("cat seen").await.contains("resized"));
}

async fn files_go_both_ways(owner: &Worker) {
    let copies = "mkdir -p 'a tree/deep'; head -c 5000000 /dev/urandom >'a tree/deep/größe'; chmod 750 'a tree/deep/größe'
        scp -F config -rp 'a tree' gateway:
        printf '%s\\n' 'rename \"a tree\" tree' 'get -Rp tree back' 'mkdir gone' 'rmdir gone' | sftp -F config -b - gateway >/dev/null
        diff -r 'a tree' back; stat -c %a back/deep/*
        ssh -F config gateway cat <back/deep/größe | cmp - back/deep/größe";
    assert_eq!(owner.local(copies).await, "750");
}

async fn a_web_server_is_reached_by_forwarding_and_by_its_link(owner: &Worker, outsider: &Worker) {
    owner.remote("mkdir www; echo served >www/index.html; httpd -p 127.0.0.1:8000 -h www").await;
    let port = free_port().unwrap();
    let _tunnel =
        owner.shell(&format!("exec ssh -F config -N -L {port}:localhost:8000 gateway")).spawn().unwrap();
    let fetch = async |flags: &str| {
        owner.local(&format!("curl -s --noproxy '*' -w '%{{http_code}}' {flags} || true")).await
    };
    let forwarded =
        || async { Ok((fetch(&format!("127.0.0.1:{port}")).await == "served\n200").then_some(())) };
    eventually("the tunnel", forwarded).await.unwrap();

    let url = owner.api.put(&vm("/ports/web"), json!({ "port": 8000 })).await.text("url").to_owned();
    let with_token = async |worker: &Worker| {
        let token = worker.api.post("/v1/me/tokens", json!({ "name": "curl" })).await.expect(201);
        fetch(&format!("-H 'Authorization: Bearer {}' {url}", token.text("token"))).await
    };
    assert_eq!(with_token(owner).await, "served\n200");
    assert!(with_token(outsider).await.ends_with("404") && fetch(&url).await.ends_with("401"));
    owner.api.put(&vm("/ports/web"), json!({ "port": 8000, "public": true })).await.expect(200);
    assert_eq!(fetch(&url).await, "served\n200");
}

/// Answers once the command has printed a line. Nothing more of it is read.
async fn hold_open(worker: &Worker, line: &str) -> (Child, impl Sized + use<>) {
    let mut ssh = worker.ssh(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(ssh.stdout.take().unwrap()).lines();
    assert_eq!(lines.next_line().await.unwrap().as_deref(), Some("in"));
    (ssh, lines)
}

async fn a_stuck_reader_holds_up_nobody_and_a_slow_one_gets_everything(owner: &Worker) {
    let _stuck = hold_open(owner, "yes in").await;
    // The command ends long before this reader has it all, which is when Kubernetes would drop the rest.
    let slowly = "for _ in $(seq 120); do head -c 100000; sleep 0.1; done";
    let counted =
        owner.local(&format!("ssh -F config gateway head -c 12000000 /dev/zero | {slowly} | wc -c")).await;
    assert_eq!(counted, "12000000");
}

async fn a_lost_terminal_is_hung_up(owner: &Worker) {
    // What `nohup` does, which the image lacks.
    let line = r#"(trap "" HUP; exec sleep 4001) & sleep 4002"#;
    let mut terminal =
        owner.shell(&format!("exec ssh -tt -F config gateway '{line}' >/dev/null")).spawn().unwrap();
    let only = async |wanted: &str| {
        let sleepers = || async {
            Ok((owner.remote("ps | grep -o 'sleep 400[12]$' | sort").await == wanted).then_some(()))
        };
        eventually(wanted, sleepers).await.unwrap();
    };
    only("sleep 4001\nsleep 4002").await;
    terminal.kill().await.unwrap();
    only("sleep 4001").await;
}

async fn only_members_get_in(dev: &Dev, owner: &Worker, outsider: &Worker) {
    let assert_refused = async || {
        let refused = outsider.ssh("true").output().await.unwrap();
        assert!(String::from_utf8_lossy(&refused.stderr).contains("Permission denied"), "{refused:?}");
    };
    assert_refused().await;

    let me = outsider.api.get("/v1/me").await;
    let invitation = json!({ "email": me["name"], "role": "admin" });
    owner.api.post("/v1/orgs/acme/invitations", invitation).await.expect(201);
    let mail =
        until(&dev.operator, "/v1/dev/mail", |mail| mail.body.to_string().contains("You are invited")).await;
    let link = mail.each("text").into_iter().find_map(|text| {
        let (_, rest) = text.as_str()?.split_once("berth_")?;
        Some(format!("berth_{}", rest.split_whitespace().next()?))
    });
    outsider.api.post("/v1/me/memberships", json!({ "token": link })).await.expect(201);
    let (session, _output) = hold_open(outsider, "echo in; sleep 150").await;

    let member = format!("/v1/orgs/acme/members/{}", me.text("id"));
    owner.api.delete(&member).await.expect(204);
    assert_eq!(session.wait_with_output().await.unwrap().status.code(), Some(255));
    assert_refused().await;
    let audited = owner.api.get("/v1/orgs/acme/audit-events?action=instance.connect").await.expect(200);
    assert!(audited.body.to_string().contains(me.text("id")));
}

async fn a_fault_of_the_database_is_not_blamed_on_the_key(dev: &Dev, owner: &Worker) {
    let mut database = PgConnection::connect(dev.ready["database_url"].as_str().unwrap()).await.unwrap();
    database.execute("alter table tokens rename fingerprint to hidden").await.unwrap();
    let failed = owner.ssh("true").output().await.unwrap();
    database.execute("alter table tokens rename hidden to fingerprint").await.unwrap();
    assert_eq!(failed.status.code(), Some(255));
    assert!(!String::from_utf8_lossy(&failed.stderr).contains("Permission denied"), "{failed:?}");
}

async fn disks_outlast_a_stop_and_a_volume_outlasts_its_instance(owner: &Worker) {
    let sum = owner.remote("echo kept >/mnt/data/note; touch /scratch/lost; md5sum tree/deep/*").await;
    owner.api.post(&vm("/stop"), json!({})).await.expect(200);
    owner.reaches("stopped").await;
    let stopped = owner.ssh("true").output().await.unwrap();
    assert!(String::from_utf8_lossy(&stopped.stderr).contains("stopped"), "{stopped:?}");
    owner.api.post(&vm("/start"), json!({})).await.expect(200);
    owner.reaches("running").await;
    assert_eq!(owner.remote("ls /scratch; md5sum tree/deep/*").await, sum);

    owner.delete().await;
    owner.order(json!({ "offering": "real-cpu", "volumes": ["data"] })).await;
    owner.reaches("running").await;
    assert_eq!(
        owner.remote("ls; cat /mnt/data/note; echo $NVIDIA_VISIBLE_DEVICES$SIMULATED_GPUS").await,
        "kept\nvoid"
    );
}
