//! The whole path, on a real Kubernetes control plane.

use std::{process::Command, time::Duration};

use berth_lab::{ControlPlane, PASSWORD, ScratchDir, eventually, find_program, or_skip};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::process::*;

fn kubectl(dev: &Dev, args: &str) -> Value {
    let mut kubectl = Command::new(find_program("kubectl").unwrap());
    let cache =
        std::path::Path::new(dev.ready["kubeconfig"].as_str().unwrap()).with_file_name("kubectl-cache");
    kubectl
        .args(["--kubeconfig", dev.ready["kubeconfig"].as_str().unwrap(), "-o", "json", "--cache-dir"])
        .arg(cache);
    let output = kubectl.args(args.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn assert_doctor_is_content(dev: &Dev) {
    let output = berth_server(&["doctor", "--database-url", dev.ready["database_url"].as_str().unwrap()])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[tokio::test]
async fn a_demo_user_orders_a_gpu_finds_its_pod_sees_its_cost_and_deletes_it() {
    let Some(()) = or_skip(ControlPlane::installed()) else { return };
    let dir = ScratchDir::new().unwrap();
    let mut dev = Dev::start(&dir, "").await;
    let sign_in = async |email| {
        let token = dev
            .stranger
            .post("/v1/sign-in", json!({ "email": email, "password": PASSWORD }))
            .await
            .expect(201);
        dev.stranger.with_token(token.text("token"))
    };
    let (user, outsider) = (sign_in("research@demo.example").await, sign_in("studio@demo.example").await);
    let org = "/v1/orgs/demo-research";
    assert!(user.get(&format!("{org}/usage?from=2020-01-01")).await["by_day"].as_array().unwrap().len() > 35);
    assert!(user.get("/v1/offerings").await.each("gpu_vendor").contains(&json!("amd")));

    let (instances, vm) =
        (format!("{org}/projects/default/instances"), format!("{org}/projects/default/instances/first"));
    let created = user.post(&instances, json!({ "name": "first", "offering": "h100-1x" })).await.expect(201);
    eventually("running", || async { Ok((user.get(&vm).await["state"] == "running").then_some(())) })
        .await
        .unwrap();
    let pod = kubectl(&dev, &format!("get pod -n {} {}", created.text("namespace"), created.text("pod")));
    assert_eq!(
        (&pod["status"]["phase"], &pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"]),
        (&json!("Running"), &json!("1"))
    );

    let usage = format!("{org}/usage?from=2020-01-01&instance={}", created.text("id"));
    eventually("a second of usage", || async {
        Ok((user.get(&usage).await["gpu_seconds"] != 0).then_some(()))
    })
    .await
    .unwrap();
    for path in [&vm, &usage, &format!("{org}/audit-events")] {
        outsider.get(path).await.expect_problem(404, "not_found");
    }

    user.delete(&vm).await.expect(202);
    dev.advance(0).await;
    user.get(&vm).await.expect(404);
    let pods = kubectl(
        &dev,
        &format!(
            "get pods -n {} --field-selector metadata.name={}",
            created.text("namespace"),
            created.text("pod")
        ),
    );
    assert_eq!(pods["items"], json!([]));
    let actions = user.get(&format!("{org}/audit-events?target=first")).await.each("action");
    assert_eq!(actions, ["instance.create", "instance.running", "instance.delete", "instance.deleted"]);
    let tainted = kubectl(&dev, "get nodes -l berth.dev/dedicated")["items"].as_array().unwrap().len();
    assert_eq!(
        tainted,
        dev.operator.get("/v1/admin/nodes").await.each("dedicated").iter().filter(|is| **is == true).count()
    );
    assert!(tainted > 0);
    crate::cli::on_the_demo(&dev, &dir, &user).await;
    assert_doctor_is_content(&dev);

    assert!(dev.process.end(Signal::SIGINT).success());
    assert_eq!(crate::dev::processes_in(&dir), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_killed_at_any_moment_of_an_order_leaves_nothing_or_one_working_instance() {
    let Some(()) = or_skip(ControlPlane::installed()) else { return };
    const INSTANCES: &str = "/v1/orgs/acme/projects/default/instances";
    let dir = ScratchDir::new().unwrap();
    let flags = "--empty --nodes 8";
    let mut dev = Dev::start(&dir, flags).await;
    let token = dev
        .operator
        .post("/v1/dev/tenants", json!({ "name": "acme", "gpu_quota": 64 }))
        .await
        .text("token")
        .to_owned();

    let mut accepted = Vec::new();
    for round in 0..2 {
        // Orders set off one after another, so the kill finds each at a different stage.
        let owner = dev.stranger.with_token(&token);
        let orders: Vec<_> = (0..32)
            .map(|n| {
                let (owner, name) = (owner.clone(), format!("vm-{round}-{n}"));
                tokio::spawn(async move {
                    tokio::time::sleep(Duration::from_millis(8 * n)).await;
                    let answer = owner
                        .try_send(
                            "POST",
                            INSTANCES,
                            json!({ "name": name, "offering": "h100-1x" }).to_string(),
                        )
                        .await;
                    answer.ok().map(|answer| answer.expect(201)["name"].clone())
                })
            })
            .collect();
        let mut orders = orders.into_iter();
        for order in orders.by_ref().take(4 + 12 * round) {
            accepted.extend(order.await.unwrap());
        }
        dev.process.end(Signal::SIGKILL);
        for order in orders {
            accepted.extend(order.await.unwrap());
        }
        dev = Dev::start(&dir, flags).await;
    }
    dev.advance(0).await;

    let owner = dev.stranger.with_token(&token);
    let instances = owner.get(INSTANCES).await;
    assert!(accepted.len() >= 20 && accepted.iter().all(|name| instances.each("name").contains(name)));
    assert!(instances.each("state").iter().all(|state| state == "running"), "{}", instances.body);
    let pods = kubectl(&dev, "get pods -A --field-selector metadata.namespace!=simulated-add-ons");
    let sorted = |mut names: Vec<Value>| (names.sort_by_key(Value::to_string), names).1;
    let pods = pods["items"].as_array().unwrap().iter().map(|pod| pod["metadata"]["name"].clone()).collect();
    assert_eq!(sorted(pods), sorted(instances.each("pod")));
    assert_eq!(
        sorted(owner.get("/v1/orgs/acme/orders").await.each("instance_id")),
        sorted(instances.each("id"))
    );
    assert_doctor_is_content(&dev);
}
