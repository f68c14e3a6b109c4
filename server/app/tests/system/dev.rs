//! `berth-server dev`: its flags, its routes, and its children.

use std::process::Command;

use berth_lab::{ScratchDir, eventually, find_program};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::{journey::assert_doctor_is_content, process::*};

const HELD: &str = "--empty --nodes 2 --orchestrator memory --clock 2027-01-31T22:00:00Z";
const INSTANCES: &str = "/v1/orgs/acme/projects/default/instances";

/// The command lines that mention the data directory, as every child's does.
pub fn processes_in(dir: &ScratchDir) -> Vec<String> {
    let listing =
        String::from_utf8(Command::new("ps").args(["-A", "-ww", "-o", "args="]).output().unwrap().stdout)
            .unwrap();
    let data = format!("{}/data", dir.path().file_name().unwrap().display());
    listing.lines().filter(|line| line.contains(&data)).map(str::to_owned).collect()
}

#[tokio::test]
async fn the_clock_and_faults_are_driven_through_the_dev_routes_and_survive_a_kill() {
    let dir = ScratchDir::new().unwrap();
    let mut dev = Dev::start(&dir, HELD).await;
    assert!(dev.ready.get("kubeconfig").is_none());
    assert_eq!(dev.operator.get("/v1/admin/nodes").await.each("holds"), [json!([]), json!([])]);
    assert_eq!(dev.stranger.get("/v1/offerings").await.each("name"), ["h100-1x", "h100-8x"]);

    let tenant = json!({ "name": "acme", "gpu_quota": 4 });
    let keyed = dev.operator.with_header("idempotency-key", "k");
    let token = keyed.post("/v1/dev/tenants", tenant.clone()).await.expect(201).text("token").to_owned();
    assert!(keyed.post("/v1/dev/tenants", tenant.clone()).await.expect(201)["token"].is_null());
    dev.operator.post("/v1/dev/tenants", tenant).await.expect_problem(409, "already_exists");
    let in_parallel = (0..20).map(async |n| {
        let keyed = dev.operator.with_header("idempotency-key", &n.to_string());
        keyed
            .post("/v1/dev/tenants", json!({ "name": format!("org-{n}"), "gpu_quota": 1 }))
            .await
            .expect(201);
    });
    futures::future::join_all(in_parallel).await;
    let owner = dev.stranger.with_token(&token);
    for route in ["tenants", "clock", "faults"] {
        owner.post(&format!("/v1/dev/{route}"), json!({})).await.expect(404);
        dev.stranger.post(&format!("/v1/dev/{route}"), json!({})).await.expect(401);
    }
    dev.operator
        .post("/v1/dev/clock", json!({ "advance_seconds": -1 }))
        .await
        .expect_invalid("advance_seconds");
    let staff = dev.tenant("staff", 0).await;
    let role = format!("/v1/admin/users/{}/operator-role", staff.get("/v1/me").await.text("id"));
    dev.operator.put(&role, json!({ "role": "support" })).await.expect(200);
    staff.post("/v1/dev/clock", json!({ "advance_seconds": 60 })).await.expect(403);
    assert_eq!(dev.advance(0).await, "2027-01-31T22:00:00Z");

    owner.post(INSTANCES, json!({ "name": "vm", "offering": "h100-1x" })).await.expect(201);
    assert_eq!(dev.advance(3 * 3600).await, "2027-02-01T01:00:00Z");
    let nodes = dev.operator.get("/v1/admin/nodes").await;
    let node = &nodes.each("name")[nodes.each("gpus_sold").iter().position(|sold| sold == 1).unwrap()];
    let fault = async |kind, code: Option<u32>| {
        let node = dev
            .operator
            .post("/v1/dev/faults", json!({ "node": node, "kind": kind, "code": code }))
            .await
            .expect(200);
        let holds = node["holds"].as_array().unwrap().iter().map(|hold| hold["kind"].as_str().unwrap());
        (
            holds.collect::<Vec<_>>().join(" "),
            owner.get(&format!("{INSTANCES}/vm")).await.text("state").to_owned(),
        )
    };
    assert_eq!(fault("xid", Some(31)).await, (String::new(), "running".into()));
    let (holds, state) = fault("offline", None).await;
    assert!(
        holds.contains("silent") && holds.contains("not_ready") && state == "recovering",
        "{holds}, {state}"
    );
    // Its BMC switches the node off, and the instance moves.
    dev.advance(3600).await;
    assert_eq!(fault("online", None).await, (String::new(), "running".into()));
    assert!(fault("xid", Some(79)).await.0.contains("fault"));

    assert!(processes_in(&dir).len() > 1, "the listing should show children while they live");
    dev.process.end(Signal::SIGKILL);
    eventually("the children to end", || async { Ok(processes_in(&dir).is_empty().then_some(())) })
        .await
        .unwrap();
    let dev = Dev::start(&dir, HELD).await;
    assert_eq!(dev.advance(0).await, "2027-02-01T02:00:00Z");
    let usage = dev.stranger.with_token(&token).get("/v1/orgs/acme/usage?from=2027-01-01").await.expect(200);
    assert_eq!(usage["total"], "8.00");
    assert_doctor_is_content(&dev);
}

#[tokio::test]
async fn without_the_kubernetes_programs_it_says_so_and_runs_in_memory() {
    let dir = ScratchDir::new().unwrap();
    let only_postgres = dir.path().join("tools");
    std::fs::create_dir(&only_postgres).unwrap();
    for program in ["postgres", "initdb"] {
        std::os::unix::fs::symlink(find_program(program).unwrap(), only_postgres.join(program)).unwrap();
    }
    let mut command = Dev::command(&dir, "--empty --nodes 1");
    command.env("BERTH_TOOLS", only_postgres);
    let dev = Dev::run(&dir, command).await;
    assert!(dev.process.output().contains("in-memory orchestrator instead of Kubernetes"));

    let owner = dev.tenant("acme", 1).await;
    owner.post(INSTANCES, json!({ "name": "vm", "offering": "h100-1x" })).await.expect(201);
    dev.advance(0).await;
    assert_eq!(owner.get(INSTANCES).await.each("state"), ["running"]);

    let second = Dev::command(&dir, "--empty").output().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another running process"), "{second:?}");
}

#[tokio::test]
async fn a_first_run_that_is_killed_while_it_makes_the_demo_starts_afresh() {
    let dir = ScratchDir::new().unwrap();
    let mut first = Process::start(Dev::command(&dir, "--orchestrator memory"), dir.path());
    first.until(|_| dir.path().join("data/agents").exists().then_some(())).await;
    first.end(Signal::SIGKILL);

    let dev = Dev::start(&dir, "--orchestrator memory").await;
    assert_eq!(
        dev.operator.get("/v1/admin/orgs").await.each("name"),
        ["demo-research", "demo-startup", "demo-studio"]
    );
    assert_doctor_is_content(&dev);
}

#[test]
fn it_listens_only_on_loopback() {
    let refusal = berth_server(&["dev", "--listen", "0.0.0.0:0"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("loopback"), "{refusal:?}");
}
