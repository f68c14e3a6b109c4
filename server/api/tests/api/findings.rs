//! Findings over HTTP, and the Kubernetes audit webhook.

use berth_compute::orchestrator::project_namespace;

use crate::{routes::*, server::*};

#[rustfmt::skip]
pub const ROUTES: &[(&str, OpenTo, &str)] = &[
    ("GET A/findings", STAFF, ""),
    ("GET A/findings/{finding}", STAFF, ""),
    ("POST A/findings/{finding}/acknowledge", HARDWARE, r#"{"note": "Seen"}"#),
    ("GET A/clusters/{cluster}/audit-webhook", STAFF, ""),
    ("POST A/clusters/{cluster}/audit-webhook", HARDWARE, ""),
    ("DELETE A/clusters/{cluster}/audit-webhook", HARDWARE, ""),
];

const SETUP: &str = "/v1/admin/clusters/lab/audit-webhook";
const HOOK: &str = "/berth/audit/lab";
const BERTH: &str = "system:serviceaccount:berth-system:berth-server";

fn batch(events: impl Into<Value>) -> Value {
    json!({ "apiVersion": "audit.k8s.io/v1", "kind": "EventList", "items": events.into() })
}

fn event(second: u8, user: &str, object: Value, status: Value) -> Value {
    json!({
        "auditID": "chosen-by-the-client", "requestReceivedTimestamp": format!("2027-01-15T10:00:{second:02}.000001Z"),
        "verb": "create", "user": { "username": user }, "sourceIPs": ["203.0.113.9", "192.0.2.7"],
        "requestURI": "/exec?command=secret", "objectRef": object, "responseStatus": status,
    })
}

#[tokio::test]
async fn only_the_clusters_present_token_is_heard_and_a_bad_batch_changes_nothing() {
    let server = Server::start().await;
    let keyed = server.operator.with_header("idempotency-key", "one");
    let created = async |caller: &Client| caller.post(SETUP, json!({})).await.expect(201);
    let (old, new, repeat) = (created(&server.operator).await, created(&keyed).await, created(&keyed).await);
    assert!(repeat["token"].is_null() && repeat["kubeconfig"].is_null(), "{}", repeat.body);
    let (hook, config) = (
        server.stranger.with_token(new.text("token")),
        serde_json::from_str::<Value>(new.text("kubeconfig")).unwrap(),
    );
    assert_eq!(
        config["clusters"][0]["cluster"]["server"],
        "https://kubernetes.berth.invalid/berth/audit/lab"
    );
    assert_eq!(config["users"][0]["user"]["token"], new["token"]);

    let refusal = json!({ "code": 403, "message": "privileged\0" });
    let good = batch([event(1, "mal\0ory", json!({ "resource": "pods", "namespace": "default" }), refusal)]);
    for caller in [&server.stranger, &server.operator, &server.stranger.with_token(old.text("token"))] {
        caller.post(HOOK, good.clone()).await.expect_problem(401, "unauthenticated");
    }
    hook.post("/berth/audit/another", good.clone()).await.expect_problem(401, "unauthenticated");
    hook.get("/v1/admin/findings").await.expect_problem(401, "unauthenticated");
    for body in
        ["", "[]", r#"{"apiVersion": "v1", "kind": "Pod"}"#, &good.to_string()[..200], &"[".repeat(100_000)]
    {
        hook.send("POST", HOOK, body).await.expect_invalid("body");
    }
    hook.post(HOOK, batch(vec![good["items"][0].clone(); 5001])).await.expect_invalid("items");
    hook.send("POST", HOOK, vec![b' '; 17 << 20]).await.expect_problem(413, "too_large");
    assert!(server.operator.get("/v1/admin/findings").await.each("id").is_empty());
    assert!(server.operator.get(SETUP).await["heard_at"].is_null());

    for answer in futures::future::join_all([(); 3].map(|()| hook.post(HOOK, good.clone()))).await {
        answer.expect(204);
    }
    let found = server.operator.get("/v1/admin/findings?kind=refused_pod&acknowledged=false").await;
    assert_eq!(
        (found.each("subject"), found.each("times")),
        (vec![json!("A pod in default, by mal\u{fffd}ory")], vec![json!(1)])
    );
    let status = server.operator.get(SETUP).await;
    assert!(status["heard_at"].is_string() && status["token"].is_null());
    server.operator.delete(SETUP).await.expect(204);
    hook.post(HOOK, good).await.expect_problem(401, "unauthenticated");
}

#[tokio::test]
async fn each_session_of_staff_is_in_its_tenants_log_once_and_none_of_berths_is() {
    let server = Server::start().await;
    let (other, vm) =
        (server.other_owner().await, server.create("projects/default/instances", order("vm")).await);
    let hook = server.stranger.with_token(server.operator.post(SETUP, json!({})).await.text("token"));
    let namespace = project_namespace(vm.text("project_id").parse().unwrap());
    let pod = format!("{}-1", vm.text("id").replace('_', "-"));
    let session = |second, user, (namespace, pod): (&str, &str), how, code: u16| {
        let object = json!({ "resource": "pods", "subresource": how, "namespace": namespace, "name": pod });
        event(second, user, object, json!({ "code": code }))
    };
    let (ann, theirs) = ("ann@operator.example", (&*namespace, &*pod));
    let mut disguised = session(2, ann, theirs, "attach", 101);
    disguised["impersonatedUser"] = json!({ "username": BERTH });
    let events = batch([
        session(1, ann, theirs, "exec", 101),
        session(1, ann, theirs, "exec", 101),
        disguised,
        session(3, ann, (&namespace, "debug"), "portforward", 403),
        session(4, BERTH, theirs, "exec", 101),
        session(5, "system:serviceaccount:berth-kube-x:default", theirs, "exec", 403),
        session(6, ann, ("kube-system", "etcd"), "exec", 101),
        session(7, ann, theirs, "status", 200),
    ]);
    hook.post(HOOK, events.clone()).await.expect(204);
    hook.post(HOOK, events).await.expect(204);

    let log = server.events("action=kubernetes.staff_access").await;
    let line = |event: &Value| {
        format!("{} {} {}", event["detail"]["how"], event["target_name"], event["outcome"]).replace('"', "")
    };
    let lines = Vec::from_iter(log["items"].as_array().unwrap().iter().map(line));
    assert_eq!(lines, ["exec vm success", "attach vm success", "port_forward default refused"]);
    let first = &log["items"][0];
    assert_eq!([&first["actor_kind"], &first["actor_name"], &first["ip"]], ["operator", ann, "192.0.2.7"]);
    assert!(!log.body.to_string().contains("secret"));
    assert_eq!(
        server.operator.get("/v1/admin/audit-events?action=kubernetes.staff").await.each("id").len(),
        3
    );
    assert!(other.get("/v1/orgs/other/audit-events?action=kubernetes").await.each("id").is_empty());
    assert_eq!(server.world.breaches().await.unwrap(), [""; 0]);
}
