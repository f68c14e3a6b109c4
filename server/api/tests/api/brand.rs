//! The operator's brand, and the mail that carries it.

use berth_lab::{eventually, sample_logo};

use crate::server::*;

const BRAND: &str = "/v1/admin/brand";
const LOGO: &str = "/v1/admin/brand/logo";

#[tokio::test]
async fn mail_is_signed_by_the_operator_once_there_is_a_brand() {
    let server = Server::without_nodes().await;
    let invite = async |email: &str| {
        server.create("invitations", json!({ "email": email })).await;
        server.world.mailbox.take(email, "You are invited").await.unwrap()
    };
    assert!(invite("before@example.com").await.letterhead.is_none());

    let brand = json!({ "name": "Nord <GPU>", "colour": "FC0", "support_email": "help@nord.example" });
    assert_eq!(server.operator.put(BRAND, brand).await.expect(200)["colour"], "#ffcc00");
    let logo = server.operator.send("PUT", LOGO, sample_logo()).await.expect(200);
    let terms = json!({ "name": "1", "url": "https://nord.example/terms" });
    server.operator.post("/v1/admin/terms", terms).await.expect(201);

    let mail = invite("after@example.com").await;
    let signature = "\n-- \nNord <GPU>\nSupport: help@nord.example\nTerms: https://nord.example/terms\n";
    assert!(mail.text.ends_with(signature), "{}", mail.text);
    let head = mail.letterhead.unwrap();
    assert_eq!((&*head.sender, head.reply_to.as_deref()), ("Nord <GPU>", Some("help@nord.example")));
    for part in ["Nord &lt;GPU&gt;", "#ffcc00", logo.text("logo_url"), "/invitation?token="] {
        assert!(head.html.contains(part), "no {part} in {}", head.html);
    }
}

#[tokio::test]
async fn a_refused_change_leaves_the_brand_and_each_other_one_is_audited_and_reaches_every_replica() {
    let server = Server::without_nodes().await;
    let replica = server.world.replica().await.unwrap();
    assert_eq!(replica.iam.branding().await.brand.name, "Berth");
    server.operator.put(BRAND, json!({ "name": "Nord" })).await.expect(200);
    let set = server.operator.send("PUT", LOGO, sample_logo()).await.expect(200);

    server.operator.send("PUT", LOGO, "<svg/>").await.expect_invalid("file");
    for (field, value) in
        [("colour", "red;}"), ("privacy_url", "javascript:alert(1)"), ("name", "a\r\nBcc: b")]
    {
        let mut bad = json!({ "name": "Other" });
        bad[field] = value.into();
        server.operator.put(BRAND, bad).await.expect_invalid(field);
    }
    server.operator.with_header("if-match", "\"1\"").put(BRAND, json!({ "name": "Late" })).await.expect(412);
    assert_eq!(server.stranger.get("/v1/brand").await.expect(200).body, set.body);
    let seen = || async { Ok(replica.iam.branding().await.logo.as_ref().map(|logo| logo.height)) };
    assert_eq!(eventually("the logo", seen).await.unwrap(), 96);

    server.operator.delete(LOGO).await.expect(204);
    assert_eq!(server.stranger.get("/v1/brand").await["logo_url"], Value::Null);
    let mut actions =
        server.operator.get("/v1/admin/audit-events?limit=500&outcome=success").await.each("action");
    actions.retain(|action| action.as_str().unwrap().starts_with("brand."));
    assert_eq!(actions, ["brand.update", "brand.set_logo", "brand.remove_logo"]);
}
