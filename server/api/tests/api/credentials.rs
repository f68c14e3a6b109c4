use berth_lab::WorldSettings;
use sqlx::{Connection, PgConnection};

use crate::server::*;

#[tokio::test]
async fn a_stranger_signs_up_founds_an_org_and_orders() {
    let server = Server::start().await;
    let user = server.user("New@Example.com").await;
    user.post("/v1/orgs", json!({ "name": "fresh" })).await.expect(201);
    let token = user.post("/v1/me/tokens", json!({ "name": "laptop" })).await.expect(201);
    assert!(token.text("token").starts_with("berth_"));

    let script = server.stranger.with_token(token.text("token"));
    assert_eq!(script.get("/v1/me").await["name"], "New@Example.com");
    let place = async || script.post("/v1/orgs/fresh/projects/default/instances", order("vm")).await;
    place().await.expect_problem(409, "insufficient_funds");
    server
        .operator
        .post("/v1/admin/orgs/fresh/transfers", json!({ "amount": "10", "reference": "1" }))
        .await
        .expect(201);
    place().await.expect(201);
    let actions = script.get("/v1/orgs/fresh/audit-events?actor=new@example.com").await.each("action");
    assert_eq!(actions, ["org.create", "project.create", "token.create", "order.refuse", "instance.create"]);

    assert!(user.get("/v1/me/tokens").await.each("token").iter().all(|token| token.is_null()));
    user.delete("/v1/me/tokens/laptop").await.expect(204);
    script.get("/v1/me").await.expect_problem(401, "unauthenticated");
}

#[tokio::test]
async fn addresses_match_in_any_case_and_a_wrong_one_reads_like_a_wrong_password() {
    let server = Server::without_nodes().await;
    server.user("a@example.com").await;
    let sign_in = async |email, password| {
        server.stranger.post("/v1/sign-in", json!({ "email": email, "password": password })).await
    };
    sign_in("A@EXAMPLE.com", "a long password").await.expect(201);
    let wrong_password = sign_in("a@example.com", "another password").await.expect(401);
    assert_eq!(
        sign_in("b@example.com", "a long password").await.expect(401)["detail"],
        wrong_password["detail"]
    );
    sign_in("owner@acme.example", "").await.expect(401);
}

#[tokio::test]
async fn guessing_a_password_is_slowed_down_for_the_guesser_only() {
    let mut settings = WorldSettings { nodes: 0, ..WorldSettings::default() };
    settings.services.rate_limits = true;
    let server = Server::with(settings).await;
    let guess = json!({ "email": "a@example.com", "password": "a guess" });
    let answers =
        futures::future::join_all((0..20).map(|_| server.stranger.post("/v1/sign-in", guess.clone()))).await;
    assert!(answers.iter().any(|answer| answer.status == 429));
    let elsewhere = server.stranger.with_header("x-forwarded-for", "192.0.2.7");
    elsewhere.post("/v1/sign-in", guess).await.expect(401);
}

#[tokio::test]
async fn no_secret_is_stored_as_it_is_and_an_expired_token_is_refused() {
    let server = Server::without_nodes().await;
    let user = server.user("a@example.com").await.with_header("idempotency-key", "k");
    user.post("/v1/me/tokens", json!({ "name": "t", "expires_at": "2020-01-01T00:00:00Z" }))
        .await
        .expect_invalid("expires_at");
    let token = user
        .post("/v1/me/tokens", json!({ "name": "t", "expires_at": "2999-01-01T00:00:00+01:00" }))
        .await
        .expect(201);
    assert_eq!(token["expires_at"], "2999-01-01T00:00:00+01:00");

    let mut root = PgConnection::connect(&server.world.database.superuser_url()).await.unwrap();
    let dump = sqlx::query_scalar(
        "select concat((select json_agg(t) from tokens t), (select json_agg(u) from users u),
                       (select json_agg(k) from idempotency_keys k), (select json_agg(e) from audit_events e))",
    );
    let dump: String = dump.fetch_one(&mut root).await.unwrap();
    assert!(
        dump.contains("$argon2id$")
            && !dump.contains("a long password")
            && !dump.contains(&token.text("token")[6..])
    );

    sqlx::query("update tokens set expires_at = now() where name = 't'").execute(&mut root).await.unwrap();
    server.stranger.with_token(token.text("token")).get("/v1/me").await.expect(401);
}

#[tokio::test]
async fn a_service_account_has_its_role_until_its_key_or_itself_is_deleted() {
    let server = Server::start().await;
    let accounts = "/v1/orgs/acme/service-accounts";
    server.owner.post(accounts, json!({ "name": "ci", "role": "owner" })).await.expect_invalid("role");
    server.owner.post(accounts, json!({ "name": "ci", "role": "member" })).await.expect(201);
    let new_key = async || {
        server.owner.post(&format!("{accounts}/ci/keys"), json!({ "name": "key" })).await.expect(201)
    };
    let (first, second) = (new_key().await, new_key().await);
    let [first_key, second_key] = [&first, &second].map(|key| server.stranger.with_token(key.text("token")));

    first_key.post(INSTANCES, order("vm")).await.expect(201);
    assert_eq!(first_key.get("/v1/orgs/acme/orders").await.each("ordered_by"), ["ci"]);
    first_key.post("/v1/orgs", json!({ "name": "mine" })).await.expect(403);
    first_key.post("/v1/me/tokens", json!({ "name": "mine" })).await.expect(403);

    server.owner.delete(&format!("{accounts}/ci/keys/key")).await.expect_problem(409, "ambiguous_name");
    server.owner.delete(&format!("{accounts}/ci/keys/{}", first.text("id"))).await.expect(204);
    assert_eq!((first_key.get(INSTANCES).await.status, second_key.get(INSTANCES).await.status), (401, 200));
    server.owner.delete(&format!("{accounts}/ci")).await.expect(204);
    second_key.get(INSTANCES).await.expect(401);
}

#[tokio::test]
async fn a_user_at_the_limit_of_tokens_can_still_sign_in() {
    let server = Server::without_nodes().await;
    let user = server.user("a@example.com").await;
    for _ in 0..200 {
        user.post("/v1/me/tokens", json!({ "name": "t" })).await.expect(201);
    }
    user.post("/v1/me/tokens", json!({ "name": "t" })).await.expect_problem(409, "too_many");
    server
        .stranger
        .post("/v1/sign-in", json!({ "email": "a@example.com", "password": "a long password" }))
        .await
        .expect(201);
}
