//! A webhook shows nobody more than they may read.

use super::{receiver::Behaviour, *};

#[tokio::test]
async fn a_narrow_role_can_neither_subscribe_to_nor_redirect_nor_read_what_it_may_not_see() {
    let (server, receiver) = (Server::without_nodes().await, Receiver::start().await);
    server
        .create("roles", json!({ "name": "hooks", "permissions": ["webhook.manage", "billing.read"] }))
        .await;
    let clerk = server.member("hooks").await;
    server
        .create("bindings", json!({ "member": id_of(&clerk).await, "role": "admin", "project": "default" }))
        .await;
    for (types, lacking) in
        [("*", "instance.read"), ("order.approved", "order.read"), ("key.*", "access.manage")]
    {
        let request =
            json!({ "name": "mine", "url": receiver.url("mine"), "event_types": ["invoice.*", types] });
        let refusal = clerk.post(WEBHOOKS, request).await.expect_problem(403, "forbidden");
        assert!(refusal.text("detail").contains(lacking), "{}", refusal.body);
    }

    let hook = Hook::new(&server, &receiver, "owners", &["key.*", "project.*"]).await;
    receiver.behave("owners", Behaviour::Busy);
    server.create("service-accounts", json!({ "name": "ci" })).await;
    server.create("service-accounts/ci/keys", json!({ "name": "deploy" })).await;
    make_projects(&server, &["open"]).await;
    hook.until("/deliveries", |log| log.each("attempt_count") == [1, 1]).await;
    let hidden = format!("{}/deliveries/{}", hook.path, hook.received()[0].header("webhook-id"));
    assert_eq!(clerk.get(&format!("{}/deliveries", hook.path)).await.each("event_type"), ["project.created"]);
    clerk.get(&hidden).await.expect(404);
    clerk.post(&format!("{hidden}/replay"), json!({})).await.expect(404);
    clerk.patch(&hook.path, json!({ "url": receiver.url("mine") })).await.expect(403);

    // Taking it over with fewer types does not bring along what was pending of the others.
    let taken = json!({ "url": receiver.url("mine"), "event_types": ["project.*"] });
    assert_eq!(clerk.patch(&hook.path, taken).await.expect(200)["author"], "hooks@example.com");
    hook.until("/deliveries", |log| log.each("state") == ["succeeded", "failed"]).await;
    assert_eq!(subjects(&receiver.received("mine")), ["open"]);

    hook.patch(json!({ "event_types": ["*"] })).await.expect(200);
    let disabled = clerk.patch(&hook.path, json!({ "enabled": false })).await.expect(200);
    assert_eq!(disabled["author"], "owner@acme.example");
    clerk.patch(&hook.path, json!({ "enabled": true })).await.expect(403);
}

#[tokio::test]
async fn a_webhook_falls_silent_when_its_author_loses_access_until_someone_else_takes_it_over() {
    let (server, receiver) = (Server::without_nodes().await, Receiver::start().await);
    let admin = server.member("admin").await;
    server.create("service-accounts", json!({ "name": "ci", "role": "admin" })).await;
    let program = server.holder(server.create("service-accounts/ci/keys", json!({ "name": "key" })).await);
    let mut hooks = Vec::new();
    for (name, author) in [("persons", &admin), ("programs", &program)] {
        let hook = Hook::of(author, WEBHOOKS, &receiver, name, &["project.created"]).await;
        hooks.push(Hook { caller: server.owner.clone(), ..hook });
    }
    make_projects(&server, &["seen"]).await;
    for hook in &hooks {
        hook.until_received(1).await;
    }

    server
        .owner
        .patch(&format!("{ORG}/members/{}", id_of(&admin).await), json!({ "role": "viewer" }))
        .await
        .expect(200);
    server.owner.delete(&format!("{ORG}/service-accounts/ci")).await.expect(204);
    make_projects(&server, &["unseen"]).await;
    for hook in &hooks {
        assert_eq!(
            hook.until("", |webhook| webhook["enabled"] == false).await["disabled_reason"],
            "access_lost"
        );
        hook.patch(json!({ "enabled": true })).await.expect(200);
    }
    make_projects(&server, &["resumed"]).await;
    for hook in &hooks {
        assert_eq!(subjects(&hook.until_received(2).await), ["seen", "resumed"]);
    }
}
