//! Single sign-on, against npm's `oidc-provider`. The console's part is left to the browser tests.

use std::sync::Arc;

use berth_iam::{Browser, Return, SsoPurpose};
use berth_kernel::{Ctx, Origin, Result};
use berth_lab::{IdentityProvider, ScratchDir, WorldSettings, or_skip};
use berth_types::{Secret, TokenId};

use crate::{factors::App, server::*};

pub struct Federation {
    pub server: Server,
    pub provider: Arc<IdentityProvider>,
    pub _dir: ScratchDir,
}

fn stranger() -> Ctx {
    Ctx::anonymous(Origin::new(None))
}

impl Federation {
    pub async fn start() -> Option<Self> {
        let dir = ScratchDir::new().unwrap();
        let provider = Arc::new(or_skip(IdentityProvider::start(dir.path()).await)?);
        let server = Server::with(WorldSettings {
            nodes: 1,
            provider: Some(provider.clone()),
            ..WorldSettings::default()
        })
        .await;
        Some(Self { server, provider, _dir: dir })
    }

    /// `acme` has the provider and the domain `acme.example`, and the provider's group `gpu` are members.
    pub async fn of_acme() -> Option<Self> {
        let federation = Self::start().await?;
        let (server, owner) = (&federation.server, &federation.server.owner);
        owner.put(&format!("{ORG}/provider"), federation.settings()).await.expect(200);
        server.create("domains", json!({ "name": "acme.example" })).await;
        owner.post(&format!("{ORG}/domains/acme.example/verify"), json!({})).await.expect(200);
        server.create("groups", json!({ "name": "gpu", "provider_group": "gpu", "role": "member" })).await;
        Some(federation)
    }

    fn settings(&self) -> Value {
        let (id, secret) = (IdentityProvider::CLIENT_ID, IdentityProvider::CLIENT_SECRET);
        json!({ "display_name": "Test", "issuer": self.provider.issuer(), "client_id": id, "client_secret": secret })
    }

    /// Leaves from one org's provider, and comes back to another's callback. Neither is the installation's.
    async fn round_trip(
        &self,
        ctx: &Ctx,
        orgs: [Option<&str>; 2],
        purpose: SsoPurpose,
        form: &[(&str, &str)],
    ) -> Result<TokenId> {
        let (iam, [from, to]) =
            (&self.server.world.services.iam, orgs.map(|org| org.map(|org| org.parse().unwrap())));
        let query = self
            .provider
            .sign_in(&iam.start_sso(ctx, from.as_ref(), purpose).await?.url, form)
            .await
            .unwrap();
        let answer = query.get("code").map(Secret::new).ok_or_else(|| format!("{query:?}"));
        iam.finish_sso(
            ctx,
            Return { org: to.as_ref(), state: Secret::new(&query["state"]), answer, user_agent: "test" },
        )
        .await
    }

    async fn session(&self, id: TokenId) -> Ctx {
        match self.server.world.services.iam.authenticate_browser(id, Origin::new(None), true).await.unwrap()
        {
            Browser::SignedIn(ctx) => ctx,
            _ => panic!("the browser is not signed in"),
        }
    }

    /// A token that the session makes, which opens what the session does.
    async fn client(&self, session: TokenId) -> Client {
        self.server
            .stranger
            .with_token(self.server.world.create_token(&self.session(session).await).await.unwrap().expose())
    }

    async fn arrive_at(&self, org: Option<&str>, form: &[(&str, &str)]) -> Result<Client, String> {
        match self.round_trip(&stranger(), [org; 2], SsoPurpose::SignIn, form).await {
            Ok(session) => Ok(self.client(session).await),
            Err(refusal) => Err(refusal.to_string()),
        }
    }

    pub async fn arrive(&self, email: &str, groups: &str) -> Result<Client, String> {
        self.arrive_at(Some("acme"), &[("email", email), ("groups", groups)]).await
    }

    /// Signs in with the password, then links `acme`'s provider.
    async fn link(&self, email: &str, at_provider: &str) -> Result<Client> {
        let request = serde_json::from_value(json!({ "email": email, "password": PASSWORD })).unwrap();
        let ctx =
            self.session(self.server.world.services.iam.sign_in(&stranger(), "test", request).await?).await;
        let session = self
            .round_trip(
                &ctx,
                [Some("acme"); 2],
                SsoPurpose::Link,
                &[("email", at_provider), ("groups", "gpu")],
            )
            .await?;
        Ok(self.client(session).await)
    }
}

#[track_caller]
pub fn assert_refused(outcome: Result<Client, String>, words: &str) {
    let said = outcome.err().unwrap_or_else(|| "they got in".to_owned());
    assert!(said.contains(words), "{said}");
}

#[tokio::test]
async fn a_colleague_arrives_with_the_role_of_their_groups_and_loses_it_with_them() {
    let Some(sso) = Federation::of_acme().await else { return };
    assert_refused(sso.arrive("a@acme.example", "sales").await, "None of your groups");
    assert_refused(sso.arrive("a@other.example", "gpu").await, "not verified the domain");
    let unverified = [("email", "a@acme.example"), ("groups", "gpu"), ("quirks", "unverified")];
    assert_refused(sso.arrive_at(Some("acme"), &unverified).await, "not verified your e-mail");
    assert_eq!(sso.server.events("action=user.sign_in&outcome=refused").await.each("id").len(), 3);
    assert_eq!(sso.server.operator.get("/v1/admin/users?search=a@").await.each("id").len(), 0);

    let colleague = sso.arrive("a@acme.example", "sales gpu").await.unwrap();
    colleague.post(INSTANCES, order("vm")).await.expect(201);
    sso.arrive("a@acme.example", "sales").await.unwrap();
    colleague.get(INSTANCES).await.expect(403);
    sso.server.owner.delete(&format!("{ORG}/provider")).await.expect(204);
    colleague.get("/v1/me").await.expect(401);
}

/// Worked case 28.
#[tokio::test]
async fn sign_in_survives_a_new_key_a_time_as_text_and_email_verified_only_in_userinfo() {
    let Some(sso) = Federation::start().await else { return };
    // The installation's provider is the one that must say that the address is verified.
    sso.server.operator.put("/v1/admin/provider", sso.settings()).await.expect(200);
    sso.arrive_at(None, &[("email", "a@example.com")]).await.unwrap();
    sso.provider.rotate_key().await;
    let quirks = [("email", "b@example.com"), ("quirks", "text-time"), ("quirks", "verified-in-userinfo")];
    assert_eq!(sso.arrive_at(None, &quirks).await.unwrap().get("/v1/me").await["name"], "b@example.com");
}

/// Worked case 29.
#[tokio::test]
async fn too_many_groups_is_said_clearly_and_neither_gives_nor_takes_anything() {
    let Some(sso) = Federation::of_acme().await else { return };
    let known = sso.arrive("a@acme.example", "gpu").await.unwrap();
    for email in ["a@acme.example", "b@acme.example"] {
        assert_refused(
            sso.arrive_at(Some("acme"), &[("email", email), ("quirks", "overage")]).await,
            "too many groups",
        );
    }
    assert_eq!(known.get(&format!("{ORG}/groups/gpu/members")).await.each("email"), ["a@acme.example"]);
    assert_eq!(known.get(&format!("{ORG}/members")).await.each("id").len(), 2);
}

#[tokio::test]
async fn an_orgs_provider_takes_over_no_account_and_opens_no_other_org() {
    let Some(sso) = Federation::of_acme().await else { return };
    let (server, email) = (&sso.server, "boss@acme.example");
    let boss = server.user(email).await;
    boss.post("/v1/orgs", json!({ "name": "private" })).await.expect(201);
    server
        .operator
        .put(&format!("/v1/admin/users/{}/operator-role", id_of(&boss).await), json!({ "role": "admin" }))
        .await
        .expect(200);
    assert_refused(sso.arrive(email, "gpu").await, "not linked");
    assert_eq!(sso.link(email, email).await.unwrap().get("/v1/orgs").await.each("name"), ["acme", "private"]);

    // Whoever runs the provider can now pose as them, in `acme` alone.
    let poser = sso.arrive(email, "gpu").await.unwrap();
    assert_eq!(poser.get("/v1/orgs").await.each("name"), ["acme"]);
    assert_eq!(poser.get("/v1/me/tokens").await.each("id").len(), 1);
    assert_eq!(
        (poser.get("/v1/orgs/private").await.status, poser.get("/v1/admin/users").await.status),
        (404, 404)
    );
    poser
        .put("/v1/me/password", json!({ "password": "stolen password" }))
        .await
        .expect_problem(403, "forbidden");
    poser
        .post("/v1/me/address-changes", json!({ "email": "x@example.com" }))
        .await
        .expect_problem(403, "forbidden");
    poser.post("/v1/me/totp-offers", json!({})).await.expect_problem(403, "forbidden");
    poser.post("/v1/orgs", json!({ "name": "more" })).await.expect(403);
    poser.delete("/v1/me/tokens/sign-in").await.expect(404);

    let provider = boss.get("/v1/me/providers").await.each("id").remove(0);
    boss.delete(&format!("/v1/me/providers/{}", provider.as_str().unwrap())).await.expect(204);
    poser.get("/v1/me").await.expect(401);
    assert_refused(sso.arrive(email, "gpu").await, "not linked");

    // An address that the provider hands to someone new is not the old holder's account.
    sso.arrive("a@acme.example", "gpu").await.unwrap();
    assert_refused(
        sso.arrive_at(Some("acme"), &[("email", "a@acme.example"), ("subject", "new"), ("groups", "gpu")])
            .await,
        "not linked",
    );
}

#[tokio::test]
async fn a_domain_is_one_orgs_and_one_providers_answer_is_no_good_at_anothers_callback() {
    let Some(sso) = Federation::of_acme().await else { return };
    let other = sso.server.other_owner().await;
    other.put("/v1/orgs/other/provider", sso.settings()).await.expect(200);
    for (domain, code) in [("acme.example", "already_exists"), ("example.com", "unverified")] {
        other.post("/v1/orgs/other/domains", json!({ "name": domain })).await.expect(201);
        other
            .post(&format!("/v1/orgs/other/domains/{domain}/verify"), json!({}))
            .await
            .expect_problem(409, code);
    }
    let form = [("email", "a@acme.example"), ("groups", "gpu")];
    assert_refused(sso.arrive_at(Some("other"), &form).await, "not verified the domain");
    let mixed = sso.round_trip(&stranger(), [Some("other"), Some("acme")], SsoPurpose::SignIn, &form).await;
    assert_eq!(mixed.unwrap_err().code(), "sso_failed");
}

#[tokio::test]
async fn enforced_single_sign_on_keeps_passwords_out_but_for_an_owner_with_a_second_factor() {
    let Some(sso) = Federation::of_acme().await else { return };
    let (server, require) = (&sso.server, json!({ "require_sso": true }));
    let (owner, admin) = (server.member("owner").await, server.member("admin").await);
    owner.patch(ORG, require.clone()).await.expect_invalid("require_sso");
    let personal = sso.link("owner@example.com", "owner@example.com").await.err().unwrap();
    assert!(personal.to_string().contains("not verified the domain"));
    let linked = sso.link("owner@example.com", "owner2@acme.example").await.unwrap();
    linked.patch(ORG, require).await.expect(200);
    linked.delete(&format!("{ORG}/provider")).await.expect_problem(409, "in_use");

    sso.arrive("a@acme.example", "gpu").await.unwrap().get(INSTANCES).await.expect(200);
    for user in [&owner, &admin] {
        user.get(INSTANCES).await.expect_problem(403, "sso_required");
        App::add(user).await;
    }
    admin.get(INSTANCES).await.expect_problem(403, "sso_required");
    owner.patch(ORG, json!({ "require_sso": false, "require_second_factor": true })).await.expect(200);
    admin.get(INSTANCES).await.expect(200);

    sso.arrive("a@acme.example", "gpu")
        .await
        .unwrap()
        .get(INSTANCES)
        .await
        .expect_problem(403, "second_factor_required");
    let strong =
        sso.arrive_at(Some("acme"), &[("email", "a@acme.example"), ("groups", "gpu"), ("mfa", "on")]).await;
    strong.unwrap().get(INSTANCES).await.expect(200);
}

#[tokio::test]
async fn the_installations_provider_makes_and_unmakes_operators_and_links_no_account_by_address() {
    let Some(sso) = Federation::start().await else { return };
    let mut settings = sso.settings();
    settings["operator_groups"] = json!({ "rack-team": "hardware" });
    sso.server
        .owner
        .put(&format!("{ORG}/provider"), settings.clone())
        .await
        .expect_invalid("operator_groups");
    assert!(
        !sso.server
            .operator
            .put("/v1/admin/provider", settings)
            .await
            .expect(200)
            .body
            .to_string()
            .contains("test-secret")
    );

    assert_refused(sso.arrive_at(None, &[("email", "owner@acme.example")]).await, "not linked");
    let form = [("email", "a@example.com"), ("groups", "rack-team")];
    let session = sso.round_trip(&stranger(), [None; 2], SsoPurpose::SignIn, &form).await.unwrap();
    let staff = sso.client(session).await;
    staff.get("/v1/admin/nodes").await.expect(200);
    let password = json!({ "password": PASSWORD });
    // A token does not inherit its session's confirmation.
    staff.put("/v1/me/password", password.clone()).await.expect_problem(403, "confirmation_required");
    let (iam, browser) = (&sso.server.world.services.iam, sso.session(session).await);
    iam.change_password(&browser, serde_json::from_value(password).unwrap()).await.unwrap();
    sso.server.sign_in("a@example.com", None).await.get("/v1/admin/nodes").await.expect(404);
    sso.arrive_at(None, &[("email", "a@example.com")]).await.unwrap();
    staff.get("/v1/admin/nodes").await.expect(404);
}

#[tokio::test]
async fn an_issuer_that_the_operator_has_not_allowed_is_never_called() {
    let Some(sso) = Federation::start().await else { return };
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    for host in ["127.0.0.1", "localhost"] {
        let mut settings = sso.settings();
        settings["issuer"] = format!("https://{host}:{}", listener.local_addr().unwrap().port()).into();
        let refusal =
            sso.server.owner.put(&format!("{ORG}/provider"), settings).await.expect_invalid("issuer");
        assert!(refusal.text("detail").contains("internal address"), "{}", refusal.body);
    }
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
async fn unlinking_a_provider_ends_what_it_signed_in_and_its_way_in() {
    let Some(sso) = Federation::of_acme().await else { return };
    let email = "boss@acme.example";
    let boss = sso.server.user(email).await;
    sso.link(email, email).await.unwrap();
    let arrived = sso.arrive(email, "gpu").await.unwrap();
    let linked = boss.get("/v1/me/providers").await;
    assert_eq!(linked.each("org"), ["acme"]);

    let path = format!("/v1/me/providers/{}", linked.each("id")[0].as_str().unwrap());
    sso.server.user("other@acme.example").await.delete(&path).await.expect(404);
    boss.delete(&path).await.expect(204);
    arrived.get(INSTANCES).await.expect(401);
    assert_refused(sso.arrive(email, "gpu").await, "not linked");
    assert_eq!(sso.server.events("action=identity.unlink").await.each("actor_name"), [email]);
}
