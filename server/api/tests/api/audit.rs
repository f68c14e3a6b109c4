//! What events say, and exports.

use berth_kernel::{
    Error, Origin, Scope,
    audit::{Verdict, verify_export},
};
use berth_wire::audit::{AuditFilter, ExportQuery};
use futures::StreamExt;

use crate::server::*;

async fn export(server: &Server, query: &str) -> String {
    server
        .owner
        .get(&format!("{ORG}/audit-events/export?{query}"))
        .await
        .expect(200)
        .body
        .as_str()
        .unwrap()
        .to_owned()
}

/// The end of an export that is whole, or else its fault.
async fn verdict(server: &Server, file: &str, through: Option<&str>) -> Result<String, String> {
    match verify_export(
        file.as_bytes(),
        Some(server.stranger.get("/v1/audit-key").await.text("public_key")),
        through,
    )
    .unwrap()
    {
        Verdict::Whole { end, .. } => Ok(end),
        Verdict::Broken(fault) => Err(fault),
    }
}

#[tokio::test]
async fn an_event_says_who_did_what_with_which_credential_from_where_and_how_it_ended() {
    let server = Server::start().await;
    let viewer = server.member("viewer").await.with_header("x-forwarded-for", "192.0.2.7");
    let refusal = viewer.post(INSTANCES, order("vm")).await.expect(403);
    let found = server.events(&format!("request={}", refusal.text("request_id"))).await;
    let (event, credential) = (&found["items"][0], viewer.get("/v1/me/tokens").await.each("id").remove(0));
    let fields = ["action", "outcome", "actor_name", "ip", "target_name"].map(|field| &event[field]);
    assert_eq!(
        fields,
        ["request.refuse", "refused", "viewer@example.com", "192.0.2.7", &format!("POST {INSTANCES}")]
    );
    assert_eq!((&event["credential_id"], &event["detail"]["reason"]), (&credential, &refusal["detail"]));
    assert_eq!(
        server.events(&format!("credential={}", credential.as_str().unwrap())).await.each("id").len(),
        1
    );

    server.owner.patch(ORG, json!({ "display_name": "New" })).await.expect(200);
    let change = json!({ "display_name": "New", "previous_display_name": "acme" });
    assert_eq!(server.events("action=org.update").await.each("detail"), [change]);

    // An org hears nothing of outsiders, and the installation does.
    server.other_owner().await.get(ORG).await.expect(404);
    server.try_sign_in("nobody@example.com", None).await.expect(401);
    assert_eq!(server.events("outcome=refused").await.each("id").len(), 1);
    let outside = server.operator.get("/v1/admin/audit-events?outcome=refused").await.each("target_name");
    assert_eq!(outside, ["GET /v1/orgs/acme", "nobody@example.com"]);
    assert!(server.events("from=2027-01-15T10:00:01Z").await.each("id").is_empty());
}

#[tokio::test]
async fn the_offline_check_names_the_first_altered_or_missing_event() {
    let server = Server::without_nodes().await;
    server.create("projects", json!({ "name": "p", "display_name": "研究 \"1\" \\ 🚀" })).await;
    let file = export(&server, "").await;
    let end = verdict(&server, &file, None).await.unwrap();
    let lines: Vec<_> = file.lines().collect();
    let without = |place| {
        lines
            .iter()
            .enumerate()
            .filter(|line| line.0 != place)
            .map(|line| format!("{}\n", line.1))
            .collect::<String>()
    };
    let last = lines.len() - 1;
    for (damaged, fault) in [
        (without(2), "event 2 is missing".to_owned()),
        (without(last), format!("event {last} is missing")),
        (file.replacen("project.create", "project.delete", 1), "event 2 (".to_owned()),
        (file.replacen("owner@acme.example", "someone@acme.example", 1), "event 1 (".to_owned()),
        (
            without(last).replacen(&format!("\"last\":{last}"), &format!("\"last\":{}", last - 1), 1),
            "its header".to_owned(),
        ),
    ] {
        let said = verdict(&server, &damaged, None).await.unwrap_err();
        assert!(said.starts_with(&fault), "{said}");
    }
    assert_eq!(
        verdict(&server, &format!("\u{feff}{}\r\n", file.replace('\n', "\r\n")), None).await,
        Ok(end.clone())
    );
    assert!(matches!(
        verify_export(file.as_bytes(), Some(&"1".repeat(64)), None).unwrap(),
        Verdict::Broken(_)
    ));

    server.sql("update audit_events set personal = null where sequence = 1").await;
    verdict(&server, &export(&server, "").await, Some(&end)).await.unwrap();
    let rest = export(&server, &format!("after={last}")).await;
    verdict(&server, &rest, Some(&end)).await.unwrap();
    assert!(
        verdict(&server, &rest, Some(&format!("{last}:0")))
            .await
            .unwrap_err()
            .contains("does not pass through")
    );
}

#[tokio::test]
async fn a_chain_that_is_rewritten_in_the_database_is_never_signed_again() {
    let server = Server::without_nodes().await;
    export(&server, "").await;
    // Whoever can write to the database alters event 3, and has Berth itself hash the whole chain again.
    server
        .sql(
            "update audit_chains set length = 0, hash = '', signature = null where id in (select id from orgs);
             update audit_events
             set sequence = null, hash = null, signature = null, detail = case when sequence = 3 then '{}' else detail end
             where chain_id in (select id from orgs)",
        )
        .await;
    let said = verdict(&server, &export(&server, "").await, None).await.unwrap_err();
    assert!(said.contains("match no signed checkpoint"), "{said}");
    assert!(server.world.breaches().await.unwrap()[0].contains("match no signed checkpoint"));
}

#[tokio::test]
async fn a_csv_export_is_filtered_and_keeps_a_formula_as_text() {
    let server = Server::without_nodes().await;
    server.create("invitations", json!({ "email": "=1+1@example.com" })).await;
    let file = export(&server, "format=csv&action=invitation.").await;
    let lines: Vec<_> = file.trim_start_matches('\u{feff}').lines().collect();
    assert!(
        lines.len() == 2 && lines[0].starts_with("sequence,id,") && lines[1].contains(",'=1+1@example.com,"),
        "{file}"
    );
    assert!(
        verify_export(file.as_bytes(), None, None)
            .unwrap_err()
            .to_string()
            .contains("only unfiltered JSON Lines")
    );
}

#[tokio::test]
async fn a_download_ends_when_its_caller_is_removed() {
    let server = Server::without_nodes().await;
    let (auditor, services) = (server.member("auditor").await, &server.world.services);
    let token = auditor.post("/v1/me/tokens", json!({ "name": "export" })).await.expect(201);
    let secret = berth_types::Secret::new(token.text("token"));
    let ctx = services.iam.authenticate_token(&secret, Origin::new(None)).await.unwrap();
    let (org, query) = ("acme".parse().unwrap(), ExportQuery { format: None, after: None });
    let begun = services.audit.export(&ctx, &services.iam, Scope::Org(&org), AuditFilter::default(), query);
    let mut chunks = begun.await.unwrap().chunks;
    chunks.next().await.unwrap().unwrap();

    server.owner.delete(&format!("{ORG}/members/{}", id_of(&auditor).await)).await.expect(204);
    assert!(matches!(chunks.next().await, Some(Err(Error::NotFound(_)))));
}
