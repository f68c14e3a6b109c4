use crate::server::*;

async fn member_path(member: &Client) -> String {
    format!("/v1/orgs/acme/members/{}", member.get("/v1/me").await.text("id"))
}

#[tokio::test]
async fn a_changed_role_or_a_removal_counts_from_the_next_request() {
    let server = Server::start().await;
    let colleague = server.member("viewer").await;
    let path = member_path(&colleague).await;
    colleague.post(INSTANCES, order("vm")).await.expect_problem(403, "forbidden");

    server.owner.patch(&path, json!({ "role": "member" })).await.expect(200);
    colleague.post(INSTANCES, order("vm")).await.expect(201);
    server.owner.delete(&path).await.expect(204);
    colleague.get(INSTANCES).await.expect(404);
}

#[tokio::test]
async fn only_an_owner_makes_owners_and_the_last_one_stays() {
    let server = Server::without_nodes().await;
    let admin = server.member("admin").await;
    let (admin_path, owner_path) = (member_path(&admin).await, member_path(&server.owner).await);
    admin.patch(&admin_path, json!({ "role": "owner" })).await.expect(403);
    admin
        .post("/v1/orgs/acme/invitations", json!({ "email": "a@example.com", "role": "owner" }))
        .await
        .expect(403);
    admin.delete(&owner_path).await.expect(403);
    server.owner.delete(&owner_path).await.expect_problem(409, "last_owner");
    server.owner.patch(&owner_path, json!({ "role": "admin" })).await.expect_problem(409, "last_owner");

    server.owner.patch(&admin_path, json!({ "role": "owner" })).await.expect(200);
    server.owner.delete(&owner_path).await.expect(204);
}

#[tokio::test]
async fn an_invitation_works_once_for_its_address_and_not_once_withdrawn_or_expired() {
    let server = Server::without_nodes().await;
    let (invited, other) = (server.user("a@example.com").await, server.user("b@example.com").await);
    let invite = async || {
        let invitation =
            server.create("invitations", json!({ "email": "A@example.com", "role": "billing" })).await;
        assert!(!invitation.body.to_string().contains("berth_"), "only its recipient may see the link");
        (invitation, json!({ "token": server.mailed("a@example.com", "You are invited").await }))
    };
    let (withdrawn, link) = invite().await;
    server.owner.delete(&format!("{ORG}/invitations/{}", withdrawn.text("id"))).await.expect(204);
    invited.post("/v1/me/memberships", link).await.expect_invalid("token");
    let (_, link) = invite().await;
    server.sql("update invitations set expires_at = now()").await;
    invited.post("/v1/me/memberships", link).await.expect_invalid("token");

    let (_, link) = invite().await;
    other.post("/v1/me/memberships", link.clone()).await.expect_invalid("token");
    invited.post("/v1/me/memberships", link.clone()).await.expect(201);
    invited.post("/v1/me/memberships", link).await.expect_invalid("token");
    assert_eq!(invited.get("/v1/orgs").await.each("role"), ["billing"]);
}

#[tokio::test]
async fn an_invitation_ends_with_its_senders_right_to_give_it() {
    let server = Server::without_nodes().await;
    let admin = server.member("admin").await;
    admin
        .post(&format!("{ORG}/invitations"), json!({ "email": "alias@example.com", "role": "admin" }))
        .await
        .expect(201);
    server.owner.delete(&member_path(&admin).await).await.expect(204);
    let token = server.mailed("alias@example.com", "You are invited").await;
    server.stranger.post("/v1/users", sign_up(&token)).await.expect_invalid("token");
}

#[tokio::test]
async fn a_revocation_counts_at_once_on_a_replica_that_has_just_served_the_token() {
    let server = Server::without_nodes().await;
    let (replica, origin) = (server.world.replica().await.unwrap(), berth_kernel::Origin::new(None));
    server.create("service-accounts", json!({ "name": "ci", "role": "admin" })).await;
    for round in 0..10 {
        let key = server.create("service-accounts/ci/keys", json!({ "name": "k" })).await;
        let secret = berth_types::Secret::new(key.text("token"));
        replica.iam.authenticate_token(&secret, origin).await.unwrap();
        let role = ["viewer", "admin"][round % 2];
        server.owner.patch(&format!("{ORG}/service-accounts/ci"), json!({ "role": role })).await.expect(200);
        assert_eq!(
            replica.iam.authenticate_token(&secret, origin).await.unwrap().grants()[0].role.as_deref(),
            Some(role)
        );
        server.owner.delete(&format!("{ORG}/service-accounts/ci/keys/k")).await.expect(204);
        assert_eq!(
            replica.iam.authenticate_token(&secret, origin).await.unwrap_err().code(),
            "unauthenticated"
        );
    }
}

#[tokio::test]
async fn an_org_is_left_transferred_and_closed() {
    let server = Server::start().await;
    let (heir, leaver) = (server.member("viewer").await, server.member("member").await);
    leaver.delete("/v1/me/memberships/acme").await.expect(204);
    leaver.get(ORG).await.expect(404);
    server.owner.delete("/v1/me/memberships/acme").await.expect_problem(409, "last_owner");

    server
        .owner
        .post(&format!("{ORG}/transfer"), json!({ "member": id_of(&leaver).await }))
        .await
        .expect_invalid("member");
    server.owner.post(&format!("{ORG}/transfer"), json!({ "member": id_of(&heir).await })).await.expect(200);
    assert_eq!(heir.get(&format!("{ORG}/members")).await.each("role"), ["admin", "owner"]);
    server.owner.delete(ORG).await.expect(403);

    server.create("service-accounts", json!({ "name": "ci", "role": "admin" })).await;
    let key = server.holder(server.create("service-accounts/ci/keys", json!({ "name": "k" })).await);
    key.post(INSTANCES, order("vm")).await.expect(201);
    server.world.advance(time::Duration::HOUR).await.unwrap();
    heir.delete(ORG).await.expect_problem(409, "project_not_empty");
    key.delete(&format!("{INSTANCES}/vm")).await.expect(202);
    server.world.settle().await.unwrap();
    // Its last invoice comes first.
    heir.delete(ORG).await.expect(202);
    server.world.settle().await.unwrap();

    assert_eq!((heir.get(ORG).await.status, key.get(ORG).await.status), (404, 401));
    assert_eq!(server.operator.get(&format!("{ORG}/usage")).await["total"], "2.00");
    assert_eq!(server.operator.get("/v1/admin/orgs").await.each("closed"), [true]);
    heir.post("/v1/orgs", json!({ "name": "acme" })).await.expect_problem(409, "already_exists");
    assert_eq!(server.world.breaches().await.unwrap(), [""; 0]);
}
