//! Signing in and out, cookies, and the streams that outlive a request.

use anyhow::{Context, Result, bail};
use axum::body::{Body, to_bytes};
use berth_compute::Services;
use berth_kernel::{Clock, Origin, Store};
use berth_lab::{OPERATOR_EMAIL, PASSWORD, SimulatedFleet, TestDatabase, World, WorldSettings, lab_settings};
use berth_wire::iam::UpdateOrg;
use tokio::time::{Duration, timeout};

use crate::browser::{Browser, member, settings, sql, without_nodes};

const SESSION: &str = "berth_session";

/// Far less than a stream's own lifetime.
async fn ends(stream: Body) -> bool {
    timeout(Duration::from_secs(60), to_bytes(stream, usize::MAX)).await.is_ok_and(|body| body.is_ok())
}

#[tokio::test]
async fn a_session_starts_at_sign_in_changes_its_id_and_ends_on_the_server() -> Result<()> {
    let world = without_nodes().await?;
    let mut browser = Browser::new(&world);
    browser.get("/sign-in").await?;
    browser.get("/pricing").await?;
    assert!(!browser.cookies.contains_key(SESSION));

    let mut first = browser.signed_in(OPERATOR_EMAIL).await?;
    let mut second = first.clone().signed_in(OPERATOR_EMAIL).await?;
    assert_eq!(first.get("/admin").await?.location(), "/sign-in?next=%2Fadmin");

    assert!(second.get("/security").await?.html.contains("No other browser is signed in"));

    let mut copy = second.clone();
    assert_eq!(copy.get("/admin").await?.status, 200);
    second.submit("/sign-out", &[]).await?;
    assert_eq!(copy.get("/admin").await?.status, 303);
    Ok(())
}

#[tokio::test]
async fn over_https_both_cookies_are_secure_and_bound_to_the_host() -> Result<()> {
    let world = without_nodes().await?;
    let mut browser = Browser::with(&world.services, settings("https://berth.example"));
    let page = browser.get("/sign-in").await?;
    let signed_in = browser.submit("/sign-in", &[("email", OPERATOR_EMAIL), ("password", PASSWORD)]).await?;
    for answer in [page, signed_in] {
        let cookie = answer.headers["set-cookie"].to_str()?;
        assert!(
            ["__Host-", "Secure", "HttpOnly", "SameSite=Lax"].iter().all(|part| cookie.contains(part)),
            "{cookie}"
        );
        assert!(answer.headers.contains_key("strict-transport-security"));
    }
    Ok(())
}

#[tokio::test]
async fn signing_in_returns_only_to_a_page_of_this_site() -> Result<()> {
    let world = without_nodes().await?;
    for (next, expected) in
        [("/admin/nodes?held=true", "/admin/nodes?held=true"), ("//elsewhere.example", "/")]
    {
        let fields = [("email", OPERATOR_EMAIL), ("password", PASSWORD), ("next", next)];
        assert_eq!(Browser::new(&world).submit("/sign-in", &fields).await?.location(), expected);
    }
    Ok(())
}

#[tokio::test]
async fn the_setup_link_makes_the_first_operator_once_and_a_wrong_one_never() -> Result<()> {
    let (database, (store_settings, service_settings)) = (TestDatabase::create().await, lab_settings());
    berth_kernel::migrate(&database.url()).await?;
    let (store, verifier) = Store::connect(&database.url(), Clock::real(), store_settings).await?;
    let outside = berth_lab::outside(&Default::default(), None);
    let unused = WorldSettings::default();
    let no_servers = SimulatedFleet::new(unused.cluster, String::new(), Default::default(), unused.fittings);
    let services = Services::new(store, verifier, Default::default(), no_servers, outside, service_settings);
    let link = services.iam.offer_setup().await?.context("no link was offered")?;
    let mut browser = Browser::with(&services, settings("http://berth.example"));
    let fields =
        |token, email| [("token", token), ("email", email), ("display_name", "A"), ("password", PASSWORD)];

    let wrong = browser.submit("/setup", &fields("wrong", "a@example.com")).await?;
    assert!(wrong.status == 403 && wrong.html.contains("wrong, used or expired"));
    assert_eq!(browser.submit("/setup", &fields(link.expose(), "a@example.com")).await?.location(), "/admin");
    assert!(browser.get("/admin").await?.html.contains("Create a region"));
    assert_eq!(browser.submit("/setup", &fields(link.expose(), "b@example.com")).await?.status, 403);
    Ok(())
}

#[tokio::test]
async fn a_stream_ends_with_the_membership_the_session_a_barrier_or_the_server() -> Result<()> {
    let world = without_nodes().await?;
    let (acme, settings) = (world.tenant("acme", 8).await?, settings("http://berth.example"));
    let stream = async |email| {
        let user = member(&world, &acme, email, "viewer").await?.user()?;
        let mut browser = Browser::with(&world.services, settings.clone()).signed_in(email).await?;
        let response = browser.send("GET", "/orgs/acme/events?brisk", String::new()).await?;
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        anyhow::Ok((user, browser, response.into_body()))
    };

    let (user, _, removed) = stream("a@example.com").await?;
    world.services.iam.remove_member(&acme.owner, &acme.at(), user).await?;
    assert!(ends(removed).await);

    let (_, mut browser, signed_out) = stream("b@example.com").await?;
    browser.submit("/sign-out", &[]).await?;
    assert!(ends(signed_out).await);

    let (.., open) = stream("c@example.com").await?;
    let mut elsewhere = Browser::new(&world).signed_in("c@example.com").await?;
    elsewhere.submit("/sign-out-others", &[]).await?;
    assert!(ends(open).await);

    let (.., barred) = stream("d@example.com").await?;
    let require = async |on| {
        let request = UpdateOrg { require_second_factor: Some(on), ..UpdateOrg::default() };
        let owner = world.services.iam.authenticate_user(acme.owner.user()?, Origin::new(None)).await?;
        world.services.iam.update_org(&owner, &acme.at(), request).await
    };
    require(true).await?;
    assert!(ends(barred).await);
    require(false).await?;

    let (.., open) = stream("e@example.com").await?;
    settings.shutdown.cancel();
    assert!(ends(open).await);
    Ok(())
}

#[tokio::test]
async fn a_session_ends_when_idle_whatever_its_islands_ask_and_at_its_age_in_any_case() -> Result<()> {
    let world = without_nodes().await?;
    let seven_hours_pass = || {
        sql(
            &world,
            "update tokens set last_used_at = last_used_at - interval '7 hours' where kind = 'browser'",
        )
    };
    let mut browser = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
    let mut island = browser.clone();
    island.headers.insert(berth_islands::REFRESH_HEADER, "1".parse()?);
    for _ in 0..2 {
        seven_hours_pass().await?;
        assert_eq!(browser.get("/admin").await?.status, 200);
    }
    seven_hours_pass().await?;
    assert_eq!(island.get("/admin").await?.status, 200);
    seven_hours_pass().await?;
    assert_eq!(browser.get("/admin").await?.location(), "/sign-in?next=%2Fadmin&after=expiry");

    let mut browser = browser.signed_in(OPERATOR_EMAIL).await?;
    sql(&world, "update tokens set expires_at = expires_at - interval '6 days' where kind = 'browser'")
        .await?;
    assert_eq!(browser.get("/admin").await?.status, 200);
    sql(&world, "update tokens set expires_at = expires_at - interval '1 day' where kind = 'browser'")
        .await?;
    assert_eq!(browser.get("/admin").await?.status, 303);
    Ok(())
}

#[tokio::test]
async fn a_flood_from_a_stranger_is_slowed_and_a_signed_in_browser_is_not() -> Result<()> {
    let mut limited = WorldSettings { nodes: 0, ..WorldSettings::default() };
    limited.services.rate_limits = true;
    let world = World::with(limited).await?;
    let (mut stranger, mut known) =
        (Browser::new(&world), Browser::new(&world).signed_in(OPERATOR_EMAIL).await?);
    for _ in 0..5000 {
        let answer = stranger.get("/check-mail").await?;
        if answer.status == 429 {
            assert!(answer.headers.contains_key("retry-after"));
            assert_eq!(known.get("/admin").await?.status, 200);
            return Ok(());
        }
    }
    bail!("no request was refused")
}
