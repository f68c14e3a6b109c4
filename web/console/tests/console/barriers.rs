//! What an org or the installation requires of a sign-in, and trips to an identity provider.

use std::sync::Arc;

use anyhow::{Context, Result};
use berth_compute::Services;
use berth_kernel::{Clock, Scope, Store};
use berth_lab::{IdentityProvider, OPERATOR_EMAIL, ScratchDir, World, WorldSettings, or_skip};
use serde_json::{from_value, json};

use crate::browser::{Answer, Browser, member, settings, sql, without_nodes};

const MEMBER: &str = "member@acme.example";

#[tokio::test]
async fn someone_without_the_second_factor_that_their_org_requires_is_told_and_can_leave() -> Result<()> {
    let world = without_nodes().await?;
    let acme = world.tenant("acme", 8).await?;
    member(&world, &acme, MEMBER, "member").await?;
    let mut browser = Browser::new(&world).signed_in(MEMBER).await?;
    sql(&world, "update orgs set require_second_factor = true").await?;

    let detour = browser.get("/orgs/acme/catalog").await?;
    assert_eq!(detour.location(), "/needs-second-factor?org=acme&next=%2Forgs%2Facme%2Fcatalog");
    assert!(browser.get(detour.location()).await?.html.contains("Add an authenticator app"));
    for path in ["/account", "/security", "/tokens", "/new-authenticator"] {
        assert_eq!(browser.get(path).await?.status, 200, "{path}");
    }
    assert_eq!(browser.submit("/leave/acme", &[("confirm", "acme")]).await?.location(), "/account");
    assert_eq!(browser.get("/orgs/acme").await?.status, 404);

    let (org, refusals) = (acme.at(), from_value(json!({ "action": "request.refuse" }))?);
    let events =
        world.services.audit.events(&acme.owner, Scope::Org(&org), &refusals, &Default::default()).await?;
    assert_eq!(
        events.items.iter().map(|event| event.target_name.as_deref()).collect::<Vec<_>>(),
        [Some("GET /orgs/acme/catalog")]
    );
    Ok(())
}

#[tokio::test]
async fn an_operator_without_a_second_factor_reaches_only_their_own_pages() -> Result<()> {
    let world = without_nodes().await?;
    let mut strict = WorldSettings::default();
    strict.services.iam.operators_need_second_factor = true;
    let (store, verifier) = Store::connect(&world.database.url(), Clock::real(), strict.store).await?;
    let outside = berth_lab::outside(&world.mailbox, None);
    let services =
        Services::new(store, verifier, Default::default(), world.fleet.clone(), outside, strict.services);
    let mut browser =
        Browser::with(&services, settings("http://berth.example")).signed_in(OPERATOR_EMAIL).await?;
    let detour = browser.get("/admin").await?;
    assert_eq!(detour.location(), "/needs-second-factor?next=%2Fadmin");
    assert!(browser.get(detour.location()).await?.html.contains("Operators of this installation"));
    assert_eq!(browser.get("/security").await?.status, 200);
    Ok(())
}

/// Follows a page that leads to the provider, and answers the callback that the provider sends back to.
async fn through(provider: &IdentityProvider, leaving: Answer, email: &str) -> Result<String> {
    let url =
        leaving.headers.get("refresh").context("it leads nowhere")?.to_str()?.trim_start_matches("0; url=");
    let query = provider.sign_in(url, &[("email", email)]).await?;
    Ok(format!(
        "/sso/acme/callback?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish()
    ))
}

#[tokio::test]
async fn single_sign_on_ends_only_in_the_browser_that_began_it_and_passes_the_barrier() -> Result<()> {
    let directory = ScratchDir::new()?;
    let Some(provider) = or_skip(IdentityProvider::start(directory.path()).await).map(Arc::new) else {
        return Ok(());
    };
    let world =
        World::with(WorldSettings { nodes: 0, provider: Some(provider.clone()), ..WorldSettings::default() })
            .await?;
    let (acme, iam) = (world.tenant("acme", 8).await?, &world.services.iam);
    let (org, id, secret) = (acme.at(), IdentityProvider::CLIENT_ID, IdentityProvider::CLIENT_SECRET);
    let connection = json!({
        "display_name": "Test", "issuer": provider.issuer(), "client_id": id, "client_secret": secret,
        "default_role": "viewer",
    });
    iam.set_provider(&acme.owner, Scope::Org(&org), from_value(connection)?).await?;
    let domain = iam.create_domain(&acme.owner, &org, from_value(json!({ "name": "acme.example" }))?).await?;
    iam.verify_domain(&acme.owner, &org, &domain.id.into()).await?;
    member(&world, &acme, MEMBER, "member").await?;
    sql(&world, "update orgs set require_sso = true").await?;

    let (mut own, mut other) = (Browser::new(&world), Browser::new(&world));
    assert_eq!(own.submit("/sso", &[("org", "someone@other.example")]).await?.status, 422);
    let leaving = own.submit("/sso", &[("org", "new@acme.example"), ("next", "/orgs/acme/catalog")]).await?;
    let callback = through(&provider, leaving, "new@acme.example").await?;
    assert_eq!(other.get(&callback).await?.status, 403);
    other.submit("/sso", &[("org", "acme")]).await?;
    assert_eq!(other.get(&callback).await?.status, 403);
    assert_eq!(own.get(&callback).await?.location(), "/orgs/acme/catalog");
    assert_eq!(own.get("/orgs/acme/catalog").await?.status, 200);
    assert_eq!(own.get("/change-password").await?.status, 403);

    let leaving = other.submit("/sso", &[("org", "acme")]).await?;
    assert!(other.get(&through(&provider, leaving, MEMBER).await?).await?.html.contains("is not linked"));
    let mut member = other.signed_in(MEMBER).await?;
    assert_eq!(member.get("/orgs/acme").await?.location(), "/needs-sso?org=acme&next=%2Forgs%2Facme");
    let leaving = member.submit("/sso/acme/link", &[("next", "/orgs/acme")]).await?;
    assert_eq!(member.get(&through(&provider, leaving, MEMBER).await?).await?.location(), "/orgs/acme");
    assert_eq!(member.get("/orgs/acme").await?.status, 200);
    Ok(())
}
