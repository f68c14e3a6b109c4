//! Authenticator apps and recovery codes. Passkeys are tested in a browser.

use berth_lab::WorldSettings;
use totp_rs::Totp;

use crate::server::*;

pub struct App {
    totp: Totp,
    pub recovery_codes: Vec<String>,
}

impl App {
    pub async fn add(user: &Client) -> Self {
        let offer = user.post("/v1/me/totp-offers", json!({})).await.expect(201);
        let totp = Totp::from_url(offer.text("otpauth_url")).unwrap();
        let add = async |code: &str| {
            user.post("/v1/me/factors", json!({ "token": offer["token"], "name": "Phone", "code": code }))
                .await
        };
        add("12345").await.expect_invalid("code");
        let added = add(&totp.generate_current().to_string()).await.expect(201);
        Self { totp, recovery_codes: serde_json::from_value(added["recovery_codes"].clone()).unwrap() }
    }

    /// That of the next step, since adding it used this one's.
    fn code(&self) -> String {
        self.totp.generate(self.totp.next_step_current()).to_string()
    }
}

#[tokio::test]
async fn a_code_is_needed_to_sign_in_and_none_works_twice() {
    let server = Server::without_nodes().await;
    let user = server.member("viewer").await;
    let (app, email) = (App::add(&user).await, "viewer@example.com");
    server.try_sign_in(email, None).await.expect_problem(403, "second_factor_required");
    for code in [app.code(), format!(" {} ", app.recovery_codes[0].to_uppercase())] {
        server.try_sign_in(email, Some(&code)).await.expect(201);
        server.try_sign_in(email, Some(&code)).await.expect_invalid("code");
    }
    assert_eq!(user.get("/v1/me/recovery-codes").await["unused"], 9);
    assert_eq!(server.events("action=user.sign_in&outcome=refused").await.each("target_name"), [email; 3]);

    user.post("/v1/me/recovery-codes", json!({})).await.expect(201);
    server.try_sign_in(email, Some(&app.recovery_codes[1])).await.expect_invalid("code");
    server.stranger.post("/v1/password-resets", json!({ "email": email })).await.expect(202);
    let reset = json!({ "token": server.mailed(email, "Reset").await, "password": PASSWORD });
    server.stranger.post("/v1/password-resets/complete", reset).await.expect(204);
    server.try_sign_in(email, None).await.expect_problem(403, "second_factor_required");
}

#[tokio::test]
async fn a_sensitive_action_asks_for_the_factor_again_and_a_revocation_does_not() {
    let server = Server::start().await;
    let admin = server.member("admin").await;
    let app = App::add(&admin).await;
    server.create("service-accounts", json!({ "name": "ci", "role": "member" })).await;
    server.create("service-accounts/ci/keys", json!({ "name": "old" })).await;
    server.sql("update tokens set confirmed_at = now() - interval '11 minutes'").await;

    let keys = format!("{ORG}/service-accounts/ci/keys");
    for path in [&keys, "/v1/me/tokens"] {
        admin.post(path, json!({ "name": "k" })).await.expect_problem(403, "confirmation_required");
    }
    admin.delete(&format!("{keys}/old")).await.expect(204);
    admin.post(INSTANCES, order("vm")).await.expect(201);
    admin.post("/v1/me/confirmation", json!({ "password": PASSWORD })).await.expect_invalid("code");
    admin.post("/v1/me/confirmation", json!({ "code": app.code() })).await.expect(204);
    admin.post(&keys, json!({ "name": "k" })).await.expect(201);
}

#[tokio::test]
async fn an_org_that_requires_a_second_factor_lets_in_only_what_came_with_one() {
    let server = Server::without_nodes().await;
    let (owner, member, require) = (
        server.member("owner").await,
        server.member("member").await,
        json!({ "require_second_factor": true }),
    );
    server.create("service-accounts", json!({ "name": "ci", "role": "member" })).await;
    let key = server.holder(server.create("service-accounts/ci/keys", json!({ "name": "k" })).await);
    let earlier = server.holder(member.post("/v1/me/tokens", json!({ "name": "t" })).await);
    owner.patch(ORG, require.clone()).await.expect_invalid("require_second_factor");
    App::add(&owner).await;
    owner.patch(ORG, require).await.expect(200);

    member.get(INSTANCES).await.expect_problem(403, "second_factor_required");
    key.get(INSTANCES).await.expect(200);
    App::add(&member).await;
    server
        .holder(member.post("/v1/me/tokens", json!({ "name": "t" })).await)
        .get(INSTANCES)
        .await
        .expect(200);
    earlier.get(INSTANCES).await.expect(403);
    let factor = member.get("/v1/me/factors").await.each("id").remove(0);
    member.delete(&format!("/v1/me/factors/{}", factor.as_str().unwrap())).await.expect(204);
    member.get(INSTANCES).await.expect(403);
}

#[tokio::test]
async fn guessing_codes_is_slowed_from_every_address_and_an_operator_can_remove_lost_factors() {
    let mut settings = WorldSettings { nodes: 0, ..WorldSettings::default() };
    settings.services.rate_limits = true;
    let server = Server::with(settings).await;
    let user = server.member("viewer").await;
    App::add(&user).await;
    let mut statuses = Vec::new();
    for host in 1..=11 {
        let guesser = user.with_header("x-forwarded-for", &format!("192.0.2.{host}"));
        statuses.push(guesser.post("/v1/me/confirmation", json!({ "code": "1234567" })).await.status);
    }
    assert_eq!(statuses[9..], [422, 429]);

    server.operator.delete(&format!("/v1/admin/users/{}/factors", id_of(&user).await)).await.expect(204);
    user.get("/v1/me").await.expect(401);
    server.sign_in("viewer@example.com", None).await;
    assert_eq!(server.events("action=factor.reset").await.each("actor_name"), [berth_lab::OPERATOR_EMAIL]);
}
