//! Links in mail, and the pages behind them.

use anyhow::Result;
use berth_lab::{OPERATOR_EMAIL, PASSWORD, World};
use berth_wire::{
    account::{PublishTerms, SetSignUpMode, SignUpMode},
    iam::CreateInvitation,
};

use crate::browser::{Browser, member, sql, without_nodes};

async fn publish_terms(world: &World, name: &str) -> Result<()> {
    let terms = PublishTerms { name: name.parse()?, url: "https://example.com/terms".parse()? };
    Ok(world.services.iam.publish_terms(&world.operator, terms).await.map(drop)?)
}

#[tokio::test]
async fn asking_for_a_link_looks_the_same_for_any_address_and_only_a_demo_shows_mail() -> Result<()> {
    let world = without_nodes().await?;
    let mut browser = Browser::new(&world);
    for path in ["/sign-up", "/forgot-password"] {
        for email in [OPERATOR_EMAIL, "nobody@example.com"] {
            assert_eq!(browser.submit(path, &[("email", email)]).await?.location(), "/check-mail");
        }
    }
    assert_eq!(browser.get("/mailbox").await?.status, 404);
    Ok(())
}

#[tokio::test]
async fn a_newcomer_accepts_the_terms_waits_for_approval_and_is_asked_again_for_new_terms() -> Result<()> {
    let world = without_nodes().await?;
    publish_terms(&world, "first").await?;
    world
        .services
        .iam
        .set_sign_up_mode(&world.operator, SetSignUpMode { mode: SignUpMode::Approval })
        .await?;
    let mut browser = Browser::new(&world);
    browser.submit("/sign-up", &[("email", "new@example.com")]).await?;
    let token = world.mailbox.token("new@example.com", "Finish").await?;
    let fields =
        [("token", token.expose()), ("display_name", "New"), ("password", PASSWORD), ("terms", "first")];
    assert_eq!(browser.submit("/sign-up", &fields[..3]).await?.status, 422);
    assert_eq!(browser.submit("/sign-up", &fields).await?.location(), "/");
    assert!(browser.get("/new-org").await?.html.contains("waits for the operator"));
    assert!(Browser::new(&world).submit("/sign-up", &fields).await?.html.contains("wrong, used or expired"));

    publish_terms(&world, "second").await?;
    assert_eq!(browser.get("/tokens").await?.location(), "/terms?next=%2Ftokens");
    assert_eq!(browser.submit("/new-token", &[("name", "early")]).await?.location(), "/terms");
    assert_eq!(browser.submit("/terms", &[("terms", "first")]).await?.status, 422);
    assert_eq!(
        browser.submit("/terms", &[("terms", "second"), ("next", "/tokens")]).await?.location(),
        "/tokens"
    );
    assert!(browser.get("/account").await?.html.contains("You accepted version second"));
    Ok(())
}

#[tokio::test]
async fn an_invitation_leads_each_kind_of_invitee_in_and_nobody_else() -> Result<()> {
    let world = without_nodes().await?;
    let (acme, iam) = (world.tenant("acme", 8).await?, &world.services.iam);
    iam.set_sign_up_mode(&world.operator, SetSignUpMode { mode: SignUpMode::Invitation }).await?;
    world.create_user("known@example.com", "Known", true, None).await?;
    let invite = async |email: &str| {
        let request = CreateInvitation { email: email.parse()?, role: Some("viewer".parse()?) };
        iam.create_invitation(&acme.owner, &acme.at(), request).await?;
        anyhow::Ok(world.mailbox.token(email, "You are invited").await?.expose().to_owned())
    };

    let (mut new, token) = (Browser::new(&world), invite("new@example.com").await?);
    assert!(new.get("/sign-up").await?.html.contains("by invitation"));
    assert_eq!(
        new.get(&format!("/invitation?token={token}")).await?.location(),
        format!("/sign-up?token={token}")
    );
    new.submit("/sign-up", &[("token", &token), ("display_name", "New"), ("password", PASSWORD)]).await?;
    assert_eq!(new.get("/").await?.location(), "/orgs/acme");

    let (mut known, token) = (Browser::new(&world), invite("known@example.com").await?);
    assert!(new.submit("/invitation", &[("token", &token)]).await?.html.contains("is for known@example.com"));
    let first = known.get(&format!("/invitation?token={token}")).await?;
    assert_eq!(first.location(), format!("/sign-in?next=%2Finvitation%3Ftoken%3D{token}"));
    let mut known = known.signed_in("known@example.com").await?;
    assert_eq!(known.submit("/invitation", &[("token", &token)]).await?.location(), "/orgs/acme");
    Ok(())
}

#[tokio::test]
async fn a_new_address_needs_the_password_again_and_a_click_behind_its_link() -> Result<()> {
    let world = without_nodes().await?;
    member(&world, &world.tenant("acme", 8).await?, "old@example.com", "viewer").await?;
    let mut browser = Browser::new(&world).signed_in("old@example.com").await?;
    sql(&world, "update tokens set confirmed_at = now() - interval '11 minutes'").await?;
    browser.headers.insert("referer", "http://berth.example/change-address".parse()?);
    let (change, detour) = ([("email", "new@example.com")], "/confirm?next=%2Fchange-address");
    assert_eq!(browser.get("/change-address").await?.location(), detour);
    assert_eq!(browser.submit("/change-address", &change).await?.location(), detour);
    assert_eq!(browser.submit("/confirm", &[("password", "not the password")]).await?.status, 422);
    assert_eq!(browser.submit("/confirm", &[("password", PASSWORD)]).await?.status, 303);
    assert_eq!(browser.submit("/change-address", &change).await?.location(), "/check-mail");

    let token = world.mailbox.token("new@example.com", "Confirm").await?;
    assert_eq!(browser.get(&format!("/new-address?token={}", token.expose())).await?.status, 200);
    assert!(browser.get("/account").await?.html.contains("old@example.com"));
    browser.submit("/new-address", &[("token", token.expose())]).await?;
    assert!(!browser.get("/account").await?.html.contains("old@example.com"));
    Ok(())
}
