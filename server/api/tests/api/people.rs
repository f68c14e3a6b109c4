//! Signing up, passwords and addresses.

use crate::server::*;

#[tokio::test]
async fn no_reply_tells_whether_an_address_has_an_account() {
    let server = Server::without_nodes().await;
    let user = server.user("known@example.com").await;
    for (caller, path) in [
        (&server.stranger, "/v1/sign-up"),
        (&server.stranger, "/v1/password-resets"),
        (&user, "/v1/me/address-changes"),
    ] {
        let ask = async |email| caller.post(path, json!({ "email": email })).await.expect(202).body;
        assert_eq!(ask("owner@acme.example").await, ask("unknown@example.com").await);
    }
    server.world.settle().await.unwrap();
    let mut sent: Vec<_> =
        server.world.mailbox.all().into_iter().map(|mail| format!("{} {}", mail.to, mail.subject)).collect();
    sent.sort();
    let expected = [
        "owner@acme.example Reset your password",
        "owner@acme.example Reset your password",
        "unknown@example.com Confirm your new address",
        "unknown@example.com Finish creating your account",
    ];
    assert_eq!(sent, expected);
}

#[tokio::test]
async fn an_account_exists_only_once_its_link_is_used_and_a_flood_of_links_stops() {
    let server = Server::without_nodes().await;
    for _ in 0..8 {
        server.stranger.post("/v1/sign-up", json!({ "email": "a@example.com" })).await.expect(202);
    }
    server.world.settle().await.unwrap();
    assert_eq!(server.world.mailbox.all().len(), 5);
    server.try_sign_in("a@example.com", None).await.expect(401);

    let mut request = sign_up(&server.mailed("a@example.com", "Finish").await);
    let valid = request.clone();
    request["password"] = "short".into();
    server.stranger.post("/v1/users", request).await.expect_invalid("password");
    server.stranger.post("/v1/users", valid.clone()).await.expect(201);
    server.stranger.post("/v1/users", valid).await.expect_invalid("token");
    let second_link = sign_up(&server.mailed("a@example.com", "Finish").await);
    server.stranger.post("/v1/users", second_link).await.expect_problem(409, "already_exists");
}

#[tokio::test]
async fn a_reset_works_once_within_its_hour_and_ends_every_token() {
    let server = Server::without_nodes().await;
    let user = server.user("a@example.com").await;
    let script = server.holder(user.post("/v1/me/tokens", json!({ "name": "t" })).await);
    let link = async || {
        server.stranger.post("/v1/password-resets", json!({ "email": "A@example.com" })).await.expect(202);
        json!({ "token": server.mailed("a@example.com", "Reset").await, "password": "another password" })
    };
    let reset = async |link| server.stranger.post("/v1/password-resets/complete", link).await;
    let old = link().await;
    server.sql("update one_time_secrets set expires_at = now()").await;
    reset(old).await.expect_invalid("token");

    let (first, second) = (link().await, link().await);
    reset(first.clone()).await.expect(204);
    reset(first).await.expect_invalid("token");
    reset(second).await.expect_invalid("token");
    assert_eq!((user.get("/v1/me").await.status, script.get("/v1/me").await.status), (401, 401));
    server.try_sign_in("a@example.com", None).await.expect(401);
    server
        .stranger
        .post("/v1/sign-in", json!({ "email": "a@example.com", "password": "another password" }))
        .await
        .expect(201);
    server.world.mailbox.take("a@example.com", "password was changed").await.unwrap();
}

#[tokio::test]
async fn a_password_and_an_address_change_only_soon_after_a_confirmation() {
    let server = Server::without_nodes().await;
    let (user, elsewhere) = (server.user("a@example.com").await, server.sign_in("a@example.com", None).await);
    server.sql("update tokens set confirmed_at = now() - interval '11 minutes'").await;
    let (address, password) = (json!({ "email": "b@example.com" }), json!({ "password": PASSWORD }));
    user.post("/v1/me/address-changes", address.clone()).await.expect_problem(403, "confirmation_required");
    user.put("/v1/me/password", password.clone()).await.expect_problem(403, "confirmation_required");
    user.post("/v1/me/confirmation", json!({ "password": "a wrong password" }))
        .await
        .expect_invalid("password");
    user.post("/v1/me/confirmation", password.clone()).await.expect(204);

    user.put("/v1/me/password", password).await.expect(204);
    elsewhere.get("/v1/me").await.expect(401);
    user.post("/v1/me/address-changes", address).await.expect(202);
    let link = json!({ "token": server.mailed("b@example.com", "Confirm").await });
    assert_eq!(user.get("/v1/me").await["name"], "a@example.com");
    server.owner.post("/v1/me/address-changes/complete", link.clone()).await.expect_invalid("token");
    user.post("/v1/me/address-changes/complete", link).await.expect(204);
    assert_eq!(user.get("/v1/me").await["name"], "b@example.com");
    server.world.mailbox.take("a@example.com", "address is now b@example.com").await.unwrap();
}

#[tokio::test]
async fn by_approval_a_newcomer_founds_an_org_only_when_an_operator_agrees() {
    let server = Server::without_nodes().await;
    server.operator.put("/v1/admin/sign-up", json!({ "mode": "approval" })).await.expect(200);
    let (newcomer, guest) = (server.user("a@example.com").await, server.member("viewer").await);
    for user in [&newcomer, &guest] {
        user.post("/v1/orgs", json!({ "name": "mine" })).await.expect(403);
    }
    server.world.mailbox.take(berth_lab::OPERATOR_EMAIL, "waits for approval").await.unwrap();
    assert_eq!(
        server.operator.get("/v1/admin/users?standing=waiting").await.each("email"),
        ["a@example.com"]
    );

    let standing = format!("/v1/admin/users/{}/standing", id_of(&newcomer).await);
    server.operator.put(&standing, json!({ "standing": "active" })).await.expect(200);
    server.world.mailbox.take("a@example.com", "is approved").await.unwrap();
    newcomer.post("/v1/orgs", json!({ "name": "mine" })).await.expect(201);
    server.operator.put(&standing, json!({ "standing": "disabled" })).await.expect(200);
    assert_eq!(
        (newcomer.get("/v1/me").await.status, server.try_sign_in("a@example.com", None).await.status),
        (401, 401)
    );
    server.operator.put(&standing, json!({ "standing": "active" })).await.expect(200);
    newcomer.get("/v1/me").await.expect(401);
}

#[tokio::test]
async fn by_invitation_only_an_operators_link_makes_an_account() {
    let server = Server::without_nodes().await;
    let address = json!({ "email": "a@example.com" });
    server.stranger.post("/v1/sign-up", address.clone()).await.expect(202);
    let earlier = sign_up(&server.mailed("a@example.com", "Finish").await);
    server.operator.put("/v1/admin/sign-up", json!({ "mode": "invitation" })).await.expect(200);
    server.stranger.post("/v1/sign-up", address.clone()).await.expect(403);
    server.stranger.post("/v1/users", earlier).await.expect(403);

    server.operator.post("/v1/admin/invitations", address).await.expect(202);
    let user =
        server.stranger.post("/v1/users", sign_up(&server.mailed("a@example.com", "invited").await)).await;
    assert_eq!(user.expect(201)["standing"], "active");
}

#[tokio::test]
async fn the_version_of_the_terms_that_was_accepted_is_recorded() {
    let server = Server::without_nodes().await;
    let publish = async |name| {
        server
            .operator
            .post("/v1/admin/terms", json!({ "name": name, "url": "https://example.com/terms" }))
            .await
    };
    publish("1").await.expect(201);
    publish("1").await.expect(409);
    server.stranger.post("/v1/sign-up", json!({ "email": "a@example.com" })).await.expect(202);
    let mut request = sign_up(&server.mailed("a@example.com", "Finish").await);
    server.stranger.post("/v1/users", request.clone()).await.expect_invalid("terms");
    request["terms"] = server.stranger.get("/v1/sign-up").await["terms"]["name"].clone();
    assert_eq!(server.stranger.post("/v1/users", request).await.expect(201)["accepted_terms"], "1");

    publish("2").await.expect(201);
    let user = server.sign_in("a@example.com", None).await;
    user.post("/v1/me/terms", json!({ "terms": "1" })).await.expect_invalid("terms");
    assert_eq!(user.post("/v1/me/terms", json!({ "terms": "2" })).await.expect(200)["accepted_terms"], "2");
}

#[tokio::test]
async fn the_last_admin_stays_and_support_cannot_touch_operators() {
    let server = Server::without_nodes().await;
    let (support, admin) =
        (server.staff("support").await, format!("/v1/admin/users/{}", id_of(&server.operator).await));
    support.put(&format!("{admin}/standing"), json!({ "standing": "disabled" })).await.expect(403);
    server
        .operator
        .put(&format!("{admin}/standing"), json!({ "standing": "disabled" }))
        .await
        .expect_problem(409, "last_admin");
    server.operator.delete(&format!("{admin}/operator-role")).await.expect_problem(409, "last_admin");
}

#[tokio::test]
async fn a_fault_in_reading_a_link_is_not_blamed_on_the_link() {
    let server = Server::without_nodes().await;
    server.stranger.post("/v1/sign-up", json!({ "email": "a@example.com" })).await.expect(202);
    let request = sign_up(&server.mailed("a@example.com", "Finish").await);
    server.sql("update one_time_secrets set payload = ''").await;
    server.stranger.post("/v1/users", request).await.expect_problem(500, "internal");
}
