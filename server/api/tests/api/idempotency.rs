use futures::future::join_all;

use crate::server::*;

#[tokio::test(flavor = "multi_thread")]
async fn parallel_repeats_order_once_and_all_get_the_first_answer() {
    let server = Server::start().await;
    let keyed = server.owner.with_header("idempotency-key", "once");
    let whole_quota = json!({ "name": "vm", "offering": "h100-8x" });
    let answers = join_all((0..10).map(|_| keyed.post(INSTANCES, whole_quota.clone()))).await;
    assert!(
        answers.iter().all(|answer| answer.status == 201 && answer.body == answers[0].body),
        "{answers:?}"
    );
    assert_eq!(answers.iter().filter(|answer| answer.header("idempotent-replayed").is_empty()).count(), 1);

    server.world.settle().await.unwrap();
    let reworded =
        keyed.send("POST", INSTANCES, r#"{ "offering":"h100-8x", "name":"vm" }"#).await.expect(201);
    assert_eq!((&reworded.body, reworded.header("etag")), (&answers[0].body, "\"1\""));
    assert_eq!(server.owner.get("/v1/orgs/acme/orders").await.each("id").len(), 1);
}

#[tokio::test]
async fn a_key_belongs_to_its_caller_and_to_one_request() {
    let server = Server::start().await;
    let keyed = server.owner.with_header("idempotency-key", "k");
    keyed.post(INSTANCES, order("first")).await.expect(201);
    keyed.post(INSTANCES, order("second")).await.expect_invalid("Idempotency-Key");
    keyed.post("/v1/orgs/acme/projects", json!({ "name": "first" })).await.expect_invalid("Idempotency-Key");

    let colleague = server.member("member").await.with_header("idempotency-key", "k");
    assert_eq!(colleague.post(INSTANCES, order("second")).await.expect(201)["name"], "second");
    server
        .owner
        .with_header("idempotency-key", &"k".repeat(256))
        .post(INSTANCES, order("third"))
        .await
        .expect_invalid("Idempotency-Key");
}

#[tokio::test]
async fn a_refusal_is_not_remembered() {
    let server = Server::start().await;
    let keyed = server.owner.with_header("idempotency-key", "k");
    server.operator.put("/v1/admin/orgs/acme/quotas/gpus", json!({ "limit": 0 })).await.expect(200);
    let refusal = keyed.post(INSTANCES, order("vm")).await.expect_problem(409, "quota_exceeded");
    assert_eq!(
        refusal["limit"],
        json!({ "scope": "org", "resource": "gpus", "limit": 0, "used": 0, "requested": 1 })
    );

    server.operator.put("/v1/admin/orgs/acme/quotas/gpus", json!({ "limit": 1 })).await.expect(200);
    keyed.post(INSTANCES, order("vm")).await.expect(201);
}

#[tokio::test]
async fn a_stop_that_is_repeated_late_does_not_stop_the_next_run() {
    let server = Server::start().await;
    let (vm, keyed) = (format!("{INSTANCES}/vm"), server.owner.with_header("idempotency-key", "stop-1"));
    server.owner.post(INSTANCES, order("vm")).await.expect(201);
    keyed.post(&format!("{vm}/stop"), json!({})).await.expect(200);
    server.world.settle().await.unwrap();
    server.owner.send("POST", &format!("{vm}/start"), "").await.expect(200);

    assert_eq!(keyed.post(&format!("{vm}/stop"), json!({})).await.expect(200)["state"], "stopping");
    server.world.settle().await.unwrap();
    assert_eq!(server.owner.get(&vm).await["state"], "running");
}

#[tokio::test]
async fn every_kind_of_create_can_be_repeated_and_shows_its_secret_only_once() {
    let server = Server::start().await;
    let (stranger, owner, operator) = (&server.stranger, &server.owner, &server.operator);
    let sign_in = json!({ "email": "a@example.com", "password": "a long password" });
    let pool = json!({ "name": "p", "region": "lab-1", "gpu_vendor": "amd", "gpu_model": "mi300x", "gpu_memory_gib": 192 });
    stranger.post("/v1/sign-up", json!({ "email": "a@example.com" })).await.expect(202);
    let creates = [
        (stranger, "/v1/users", sign_up(&server.mailed("a@example.com", "Finish").await)),
        (stranger, "/v1/device-codes", json!({ "name": "cli" })),
        (owner, "/v1/orgs/acme/roles", json!({ "name": "r", "permissions": ["org.read"] })),
        (owner, "/v1/orgs/acme/groups", json!({ "name": "g" })),
        (owner, "/v1/orgs/acme/bindings", json!({ "group": "g", "role": "r" })),
        (owner, "/v1/orgs/acme/domains", json!({ "name": "acme.example" })),
        (owner, "/v1/orgs/acme/quota-requests", json!({ "resource": "gpus", "limit": 9, "reason": "r" })),
        (operator, "/v1/admin/orgs/acme/support-grants", json!({ "reason": "r" })),
        (stranger, "/v1/sign-in", sign_in),
        (owner, "/v1/me/tokens", json!({ "name": "t" })),
        (owner, "/v1/orgs", json!({ "name": "second" })),
        (owner, "/v1/orgs/acme/projects", json!({ "name": "p" })),
        (owner, "/v1/orgs/acme/invitations", json!({ "email": "a@example.com", "role": "viewer" })),
        (owner, "/v1/orgs/acme/service-accounts", json!({ "name": "ci", "role": "member" })),
        (owner, "/v1/orgs/acme/service-accounts/ci/keys", json!({ "name": "k" })),
        (owner, "/v1/orgs/acme/network-rules", json!({ "from": "p", "to": "default" })),
        (owner, "/v1/orgs/acme/projects/p/templates", order("t")),
        (owner, "/v1/orgs/acme/projects/p/volumes", volume("v", 1)),
        (
            operator,
            "/v1/admin/storage-classes",
            json!({ "name": "s", "region": "lab-1", "kubernetes_class": "s" }),
        ),
        (operator, "/v1/admin/regions", json!({ "name": "r" })),
        (operator, "/v1/admin/pools", pool),
        (operator, "/v1/admin/images", json!({ "name": "i", "reference": "i" })),
        (
            operator,
            "/v1/admin/offerings/h100-1x/prices",
            json!({ "purchase": "spot", "amount": "1.0", "unit": "gpu_hour" }),
        ),
        (operator, "/v1/admin/enrolments", json!({ "node": "n", "pool": "p" })),
        (operator, "/v1/admin/nodes/lab-1-h100-001/holds", json!({ "reason": "r" })),
    ];
    for (caller, path, body) in creates {
        let keyed = caller.with_header("idempotency-key", path);
        let mut first = keyed.post(path, body.clone()).await.expect(201).body;
        first.as_object_mut().unwrap().retain(|field, _| field != "token" && field != "device_code");
        assert_eq!(keyed.post(path, body).await.expect(201).body, first, "{path}");
    }
}

#[tokio::test]
async fn requests_that_differ_only_in_a_secret_are_different_and_strangers_do_not_share_keys() {
    let server = Server::without_nodes().await;
    let keyed = server.stranger.with_header("idempotency-key", "k");
    for email in ["a@example.com", "b@example.com"] {
        keyed.post("/v1/sign-up", json!({ "email": email })).await.expect(202);
        let user = keyed.post("/v1/users", sign_up(&server.mailed(email, "Finish").await)).await.expect(201);
        assert_eq!(user["email"], email);
    }

    server.create("invitations", json!({ "email": "c@example.com", "role": "viewer" })).await;
    let token = server.mailed("c@example.com", "You are invited").await;
    let user = server.user("c@example.com").await.with_header("idempotency-key", "k");
    user.post("/v1/me/memberships", json!({ "token": token })).await.expect(201);
    user.post("/v1/me/memberships", json!({ "token": "another" })).await.expect_invalid("Idempotency-Key");
}
