//! Custom roles, groups and bindings.

use crate::server::*;

#[tokio::test]
async fn a_role_in_one_project_reaches_nothing_of_another() {
    let server = Server::start().await;
    let (member, own) = (server.member("none").await, format!("{ORG}/projects/vision/instances"));
    server.create("projects", json!({ "name": "vision" })).await;
    let hidden = server.owner.post(INSTANCES, order("hidden")).await.expect(201);
    member.get(&own).await.expect(403);
    server.create("groups", json!({ "name": "team" })).await;
    server.create("bindings", json!({ "group": "team", "role": "admin", "project": "vision" })).await;
    let seat = format!("{ORG}/groups/team/members/{}", id_of(&member).await);
    server.owner.put(&seat, json!({})).await.expect(200);

    member.post(&own, order("mine")).await.expect(201);
    server.world.advance(time::Duration::HOUR).await.unwrap();
    member.post(INSTANCES, order("theirs")).await.expect(403);
    member.get(INSTANCES).await.expect(403);
    for name in ["hidden", hidden.text("id")] {
        member.get(&format!("{INSTANCES}/{name}")).await.expect(404);
        member.delete(&format!("{own}/{name}")).await.expect(404);
    }
    assert_eq!(member.get(&format!("{ORG}/instances")).await.each("name"), ["mine"]);
    assert_eq!(member.get(&format!("{ORG}/orders")).await.each("instance_name"), ["mine"]);
    assert_eq!(member.get(&format!("{ORG}/instance-counts")).await.each("instances"), [1]);
    assert_eq!(member.get(&format!("{ORG}/usage")).await["total"], "2.00");
    member.get(&format!("{ORG}/audit-events")).await.expect(403);

    let why = member.get(&format!("{ORG}/members/{}/access", id_of(&member).await)).await;
    let reason = &why["items"][0];
    assert_eq!([&reason["role"], &reason["group"], &reason["project"]], ["admin", "team", "vision"]);
    assert_eq!(
        reason["permissions"],
        json!(["instance.read", "instance.manage", "order.read", "order.approve", "usage.read"])
    );
    server.owner.delete(&seat).await.expect(204);
    member.get(&own).await.expect(403);
}

#[tokio::test]
async fn nobody_can_grant_more_than_they_hold_by_any_route() {
    let server = Server::without_nodes().await;
    server.create("roles", json!({ "name": "clerk", "permissions": ["access.manage", "usage.read"] })).await;
    server.create("groups", json!({ "name": "admins", "role": "admin" })).await;
    server.create("service-accounts", json!({ "name": "strong" })).await;
    server
        .create("bindings", json!({ "service_account": "strong", "role": "member", "project": "default" }))
        .await;
    server.create("service-accounts/strong/keys", json!({ "name": "k" })).await;
    let (clerk, viewer) = (server.member("clerk").await, id_of(&server.member("viewer").await).await);
    let own = id_of(&clerk).await;
    let trust = json!({ "name": "t", "issuer": "https://ci.example", "subject": "s" });
    for (method, path, body) in [
        ("PATCH", format!("members/{own}"), json!({ "role": "viewer" })),
        ("DELETE", format!("members/{viewer}"), json!({})),
        ("POST", "invitations".into(), json!({ "email": "a@example.com", "role": "billing" })),
        ("POST", "roles".into(), json!({ "name": "more", "permissions": ["audit.read"] })),
        ("PATCH", "roles/clerk".into(), json!({ "permissions": ["access.manage", "instance.manage"] })),
        ("POST", "bindings".into(), json!({ "member": own, "role": "member", "project": "default" })),
        ("POST", "groups".into(), json!({ "name": "mine", "provider_group": "everyone", "role": "admin" })),
        ("PUT", format!("groups/admins/members/{own}"), json!({})),
        ("POST", "service-accounts".into(), json!({ "name": "mine", "role": "member" })),
        ("PATCH", "service-accounts/strong".into(), json!({ "role": "admin" })),
        ("POST", "service-accounts/strong/keys".into(), json!({ "name": "mine" })),
        ("POST", "service-accounts/strong/keys/k/rotate".into(), json!({})),
        ("POST", "service-accounts/strong/trusts".into(), trust),
    ] {
        let refusal = clerk
            .send(method, &format!("{ORG}/{path}"), body.to_string())
            .await
            .expect_problem(403, "forbidden");
        assert!(refusal.text("detail").contains("do not hold yourself"), "{path}");
    }
    clerk
        .post(&format!("{ORG}/roles"), json!({ "name": "less", "permissions": ["usage.read"] }))
        .await
        .expect(201);
    clerk.post(&format!("{ORG}/bindings"), json!({ "member": viewer, "role": "less" })).await.expect(201);
}

#[tokio::test]
async fn a_custom_role_changes_at_once_and_goes_only_when_unused() {
    let server = Server::without_nodes().await;
    let (roles, role) = (format!("{ORG}/roles"), format!("{ORG}/roles/reader"));
    for permission in ["org.own", "fleet.manage"] {
        server
            .owner
            .post(&roles, json!({ "name": "r", "permissions": [permission] }))
            .await
            .expect_invalid("permissions");
    }
    server.owner.post(&roles, json!({ "name": "admin", "permissions": ["org.read"] })).await.expect(409);
    server.owner.delete(&format!("{roles}/viewer")).await.expect_problem(409, "built_in");
    server.create("roles", json!({ "name": "reader", "permissions": ["instance.read"] })).await;
    let reader = server.member("reader").await;
    reader.get(INSTANCES).await.expect(200);
    server.owner.patch(&role, json!({ "permissions": ["usage.read"] })).await.expect(200);
    reader.get(INSTANCES).await.expect(403);
    assert_eq!(
        server.events("action=role.update").await["items"][0]["detail"]["previous_permissions"],
        json!(["instance.read"])
    );

    server.owner.delete(&role).await.expect_problem(409, "in_use");
    let member = format!("{ORG}/members/{}", id_of(&reader).await);
    server.owner.patch(&member, json!({})).await.expect_invalid("role");
    server.owner.patch(&member, json!({ "role": null })).await.expect(200);
    server.owner.delete(&role).await.expect(204);
}
