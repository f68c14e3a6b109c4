//! Notifications, and the preferences that mute their mail.

use berth_iam::notices::{Notice, Topic};
use berth_lab::{Answer, eventually};

use crate::server::*;

const LIST: &str = "/v1/me/notifications";
const READ: &str = "/v1/me/notifications/read";
const PREFERENCES: &str = "/v1/me/preferences";

async fn with_count(reader: &Client, wanted: usize) -> Answer {
    let listed = || async { Ok(Some(reader.get(LIST).await).filter(|list| list.each("id").len() == wanted)) };
    eventually("the notifications", listed).await.unwrap()
}

/// Each order then tells the org's admins.
async fn hold_orders_for_approval(server: &Server) -> Client {
    server.owner.put(&format!("{ORG}/policy"), json!({ "approval_above": "0.01" })).await.expect(200);
    server.member("member").await
}

#[tokio::test]
async fn a_muted_topic_is_listed_and_not_mailed() {
    let server = Server::start().await;
    let (admin, member) = (server.member("admin").await, hold_orders_for_approval(&server).await);
    admin.put(PREFERENCES, json!({ "muted_topics": ["billing"] })).await.expect_invalid("muted_topics");
    admin.put(PREFERENCES, json!({ "time_zone": "Mars/Olympus" })).await.expect_invalid("time_zone");
    let wanted = json!({ "time_zone": "asia/tokyo", "muted_topics": ["approvals", "approvals"] });
    admin.put(PREFERENCES, wanted).await.expect(200);
    let saved = json!({ "time_zone": "Asia/Tokyo", "muted_topics": ["approvals"], "version": 2 });
    assert_eq!(admin.get(PREFERENCES).await.body, saved);

    member.post(INSTANCES, order("dear")).await.expect(201);
    let listed = with_count(&admin, 1).await;
    assert_eq!((listed.each("topic"), listed.each("read")), (vec![json!("approvals")], vec![json!(false)]));
    server.world.settle().await.unwrap();
    let told =
        server.world.mailbox.all().into_iter().filter(|mail| mail.subject.contains("waits for approval"));
    let owner = server.owner.get("/v1/me").await;
    assert_eq!(told.map(|mail| mail.to).collect::<Vec<_>>(), [owner.text("name")]);
    assert_eq!(member.get(LIST).await.each("id"), [""; 0]);
}

#[tokio::test]
async fn each_reader_marks_only_their_own_and_sees_none_after_leaving() {
    let server = Server::start().await;
    let (admin, member) = (server.member("admin").await, hold_orders_for_approval(&server).await);
    for name in ["one", "two"] {
        member.post(INSTANCES, order(name)).await.expect(201);
    }
    let (ids, unread) = (with_count(&admin, 2).await.each("id"), format!("{LIST}?read=false"));

    server.owner.post(READ, json!({ "ids": ids })).await.expect(204);
    admin.post(READ, json!({ "ids": [] })).await.expect(204);
    admin.post(READ, json!({ "ids": vec![&ids[0]; 501] })).await.expect_invalid("ids");
    assert_eq!(admin.get(&unread).await.each("id"), ids);
    admin.post(READ, json!({ "ids": [ids[0]] })).await.expect(204);
    assert_eq!(admin.get(&unread).await.each("id"), ids[1..]);
    admin.post(READ, json!({})).await.expect(204);
    assert_eq!(
        (admin.get(&unread).await.each("id").len(), server.owner.get(&unread).await.each("id").len()),
        (0, 2)
    );

    admin.delete("/v1/me/memberships/acme").await.expect(204);
    assert_eq!(admin.get(LIST).await.expect(200).each("id"), [""; 0]);
}

#[tokio::test]
async fn failed_deliveries_of_a_notice_are_not_taken_for_a_flood() {
    let mut settings = berth_lab::WorldSettings { nodes: 0, ..Default::default() };
    settings.services.rate_limits = true;
    let server = Server::with(settings).await;
    // A sequence is not rolled back, so exactly the first ten tries fail.
    let failing = "create sequence tries; grant usage on sequence tries to public;
                   alter table notifications add check (subject <> 'Again' or nextval('tries') > 10) not valid";
    server.sql(failing).await;
    let mut tx = server.world.services.store.write_as_system("test").await.unwrap();
    for _ in 0..10 {
        let notice = Notice::to_operators(Topic::Finance, "Again".into(), "Look.".into(), "/admin".into());
        notice.send(&mut tx).await.unwrap();
    }
    tx.commit(berth_kernel::Exempt::Bookkeeping, ()).await.unwrap();
    server.world.mailbox.take(berth_lab::OPERATOR_EMAIL, "Again").await.unwrap();
}
