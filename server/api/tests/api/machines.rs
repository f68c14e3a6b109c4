//! Keys, workloads and devices.

use crate::{server::*, sso::Federation};

const KEYS: &str = "service-accounts/ci/keys";

async fn with_account() -> Server {
    let server = Server::without_nodes().await;
    server.create("service-accounts", json!({ "name": "ci", "role": "admin" })).await;
    server
}

#[tokio::test]
async fn a_key_does_only_what_its_scope_allows_and_cannot_make_a_wider_one() {
    let server = with_account().await;
    server.create("projects", json!({ "name": "vision" })).await;
    let key = async |scope| server.holder(server.create(KEYS, scope).await);
    let reader = key(json!({ "name": "a", "permissions": ["instance.read", "access.manage"] })).await;
    reader.get(INSTANCES).await.expect(200);
    reader.post(INSTANCES, order("vm")).await.expect(403);
    reader.post(&format!("{ORG}/{KEYS}"), json!({ "name": "wider" })).await.expect(403);

    let (local, own) =
        (key(json!({ "name": "b", "project": "vision" })).await, format!("{ORG}/projects/vision"));
    local.post(INSTANCES, order("vm")).await.expect(403);
    local.get(&format!("{ORG}/audit-events")).await.expect(403);
    local.get(&format!("{own}/instances")).await.expect(200);
    server.owner.delete(&own).await.expect(204);
    local.get(ORG).await.expect(401);
}

#[tokio::test]
async fn a_key_works_only_from_its_networks_and_shows_its_last_use() {
    let server = with_account().await;
    let keys = format!("{ORG}/{KEYS}");
    server
        .owner
        .post(&keys, json!({ "name": "k", "allowed_ips": ["office"] }))
        .await
        .expect_invalid("allowed_ips[0]");
    let key = server.holder(
        server.create(KEYS, json!({ "name": "k", "allowed_ips": ["192.0.2.9/24", "2001:db8::1"] })).await,
    );
    let from = async |address| key.with_header("x-forwarded-for", address).get(ORG).await.status;
    assert_eq!((from("198.51.100.1").await, from("192.0.2.7, 198.51.100.1").await), (403, 403));
    assert_eq!(server.owner.get(&keys).await.each("last_used_at"), [Value::Null]);
    assert_eq!(
        (from("192.0.2.7").await, from("2001:db8::1").await, from("2001:db8::2").await),
        (200, 200, 403)
    );
    assert_eq!(server.owner.get(&keys).await.each("last_used_ip"), ["192.0.2.7"]);
    assert_eq!(
        server.events("action=key.refuse_address").await.each("ip"),
        ["198.51.100.1", "198.51.100.1", "2001:db8::2"]
    );
}

#[tokio::test]
async fn a_rotated_key_overlaps_with_a_successor_of_the_same_scope() {
    let server = with_account().await;
    let first = server
        .create(
            KEYS,
            json!({ "name": "k", "permissions": ["org.read"], "expires_at": "2999-01-01T00:00:00Z" }),
        )
        .await;
    let rotate = async |key: &berth_lab::Answer, body| {
        server.create(&format!("{KEYS}/{}/rotate", key.text("id")), body).await
    };
    let second = rotate(&first, json!({})).await;
    let third = rotate(&second, json!({ "overlap_hours": 0 })).await;
    assert!(third["permissions"] == json!(["org.read"]) && third.text("expires_at").starts_with("299"));
    assert!(rotate(&first, json!({})).await.text("expires_at").starts_with("299"));
    let lasting = server.create(KEYS, json!({ "name": "lasting" })).await;
    for _ in 0..2 {
        assert!(rotate(&lasting, json!({})).await["expires_at"].is_null());
    }
    let mut statuses = Vec::new();
    for key in [first, second, third] {
        statuses.push(server.holder(key).get(ORG).await.status);
    }
    assert_eq!(statuses, [200, 401, 200]);
}

#[tokio::test]
async fn a_workload_trades_a_trusted_token_for_a_short_lived_one() {
    let Some(Federation { server, provider, _dir }) = Federation::start().await else { return };
    server.create("service-accounts", json!({ "name": "ci", "role": "member" })).await;
    let trust = json!({ "name": "main", "issuer": provider.issuer(), "subject": "repo:acme/train:*", "claims": { "ref": "main" } });
    let good = json!({ "aud": server.create("service-accounts/ci/trusts", trust).await["audience"], "sub": "repo:acme/train:1", "ref": "main" });
    let exchange = async |token: &str| {
        server
            .stranger
            .post("/v1/workload-tokens", json!({ "org": "acme", "service_account": "ci", "token": token }))
            .await
    };
    let wrong = [
        ("sub", json!("repo:acme/trainer:1")),
        ("aud", json!("another-service")),
        ("ref", json!("fork")),
        ("iss", json!("https://other.example")),
        ("exp", json!(1)),
        ("nbf", json!(4_000_000_000_u32)),
    ];
    for (claim, value) in wrong {
        let mut claims = good.clone();
        claims[claim] = value;
        exchange(&provider.workload_token(claims).await).await.expect_problem(401, "unauthenticated");
    }
    let retired = provider.workload_token(good.clone()).await;
    // The header says `"alg":"none"`.
    exchange(&format!("eyJhbGciOiJub25lIn0.{}.", retired.split('.').nth(1).unwrap())).await.expect(401);
    provider.rotate_key().await;
    exchange(&retired).await.expect(401);
    assert_eq!(server.events("action=workload.&outcome=refused").await.each("id").len(), 8);

    let bought = exchange(&provider.workload_token(good).await).await;
    assert!(bought["expires_at"].is_string());
    let job = server.holder(bought);
    job.post(INSTANCES, order("vm")).await.expect(201);
    server.owner.delete(&format!("{ORG}/service-accounts/ci/trusts/main")).await.expect(204);
    job.get(INSTANCES).await.expect(401);
}

#[tokio::test]
async fn a_device_gets_one_token_once_its_user_approves() {
    let server = Server::without_nodes().await;
    let start = async || server.stranger.post("/v1/device-codes", json!({ "name": "cli" })).await.expect(201);
    let poll = async |code: &berth_lab::Answer| {
        server.stranger.post("/v1/device-tokens", json!({ "device_code": code["device_code"] })).await
    };
    let decide = async |typed: &str, approve| {
        server.owner.post("/v1/me/devices", json!({ "user_code": typed, "approve": approve })).await
    };
    let (approved, denied, late) = (start().await, start().await, start().await);
    poll(&approved).await.expect_problem(409, "authorization_pending");
    server.sql("update device_codes set polled_at = now() + interval '1 minute'").await;
    poll(&approved).await.expect_problem(409, "slow_down");

    decide(&approved.text("user_code").to_lowercase().replace('-', " "), true).await.expect(200);
    assert_eq!(server.holder(poll(&approved).await).get("/v1/me").await["name"], "owner@acme.example");
    poll(&approved).await.expect_problem(409, "expired_token");
    decide(denied.text("user_code"), false).await.expect(200);
    decide(denied.text("user_code"), true).await.expect_invalid("user_code");
    poll(&denied).await.expect_problem(409, "access_denied");
    server.sql("update device_codes set expires_at = now()").await;
    decide(late.text("user_code"), true).await.expect_invalid("user_code");
}
