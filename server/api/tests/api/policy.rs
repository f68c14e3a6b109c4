//! What an org lets its members order, approvals, and requests for quota.

use time::Duration;

use crate::server::*;

async fn set_policy(server: &Server, policy: Value) {
    server.owner.put(&format!("{ORG}/policy"), policy).await.expect(200);
}

async fn latest_order(server: &Server) -> String {
    format!(
        "{ORG}/orders/{}",
        server.owner.get(&format!("{ORG}/orders")).await.each("id")[0].as_str().unwrap()
    )
}

#[tokio::test]
async fn an_org_cannot_lift_the_operators_restriction_to_dedicated_nodes() {
    let server = Server::start().await;
    let restrict = async |on| {
        server
            .operator
            .put("/v1/admin/orgs/acme/restriction", json!({ "dedicated_only": on }))
            .await
            .expect(200)
    };
    restrict(true).await;
    set_policy(&server, json!({})).await;
    assert_eq!(server.owner.get(&format!("{ORG}/policy")).await["dedicated_only"], true);
    server.owner.post(INSTANCES, order("shared")).await.expect_problem(409, "policy_denied");
    server.owner.post(INSTANCES, json!({ "name": "own", "offering": "h100-8x" })).await.expect(201);
    server.owner.delete(&format!("{INSTANCES}/own")).await.expect(202);
    restrict(false).await;
    server.owner.post(INSTANCES, order("shared")).await.expect(201);
    assert_eq!(server.events("action=org.restrict").await.each("id").len(), 2);
}

#[tokio::test]
async fn an_order_outside_the_policy_is_refused_and_recorded() {
    let server = Server::start().await;
    server.operator.post("/v1/admin/regions", json!({ "name": "elsewhere" })).await.expect(201);
    server
        .owner
        .put(&format!("{ORG}/policy"), json!({ "regions": ["lab-2"] }))
        .await
        .expect_invalid("regions[0]");
    server.owner.post(INSTANCES, order("old")).await.expect(201);
    server.owner.post(&format!("{INSTANCES}/old/stop"), json!({})).await.expect(200);
    server.world.settle().await.unwrap();
    for policy in [
        json!({ "regions": ["elsewhere"] }),
        json!({ "offerings": ["h100-8x"] }),
        json!({ "isolations": ["dedicated_node"] }),
    ] {
        set_policy(&server, policy).await;
        server.owner.post(INSTANCES, order("vm")).await.expect_problem(409, "policy_denied");
        server
            .owner
            .post(&format!("{INSTANCES}/old/start"), json!({}))
            .await
            .expect_problem(409, "policy_denied");
    }
    assert_eq!(server.events("action=order.refuse&outcome=refused").await.each("id").len(), 6);
    set_policy(
        &server,
        json!({ "regions": ["elsewhere", "lab-1"], "offerings": ["h100-1x"], "isolations": ["whole_gpu"] }),
    )
    .await;
    server.owner.post(INSTANCES, order("vm")).await.expect(201);
}

#[tokio::test]
async fn the_maximum_lifetime_is_the_default_and_the_limit_of_ends_at() {
    let server = Server::start().await;
    set_policy(&server, json!({ "max_lifetime_hours": 2 })).await;
    let long = json!({ "name": "vm", "offering": "h100-1x", "ends_at": "2027-01-15T12:00:01Z" });
    server.owner.post(INSTANCES, long).await.expect_problem(409, "policy_denied");
    assert_eq!(
        server.owner.post(INSTANCES, order("vm")).await.expect(201)["ends_at"],
        "2027-01-15T12:00:00Z"
    );
    server.world.advance(Duration::DAY).await.unwrap();
    assert_eq!(server.owner.get(&format!("{ORG}/usage")).await["total"], "4.00");
}

#[tokio::test]
async fn an_order_above_the_price_holds_nothing_until_someone_else_approves_it() {
    let server = Server::start().await;
    server
        .create("roles", json!({ "name": "lead", "permissions": ["instance.manage", "order.approve"] }))
        .await;
    let (lead, big) = (server.member("lead").await, json!({ "name": "big", "offering": "h100-8x" }));
    set_policy(&server, json!({ "approval_above": "2.00", "max_lifetime_hours": 10 })).await;
    assert_eq!(lead.post(INSTANCES, big).await.expect(201)["state"], "pending_approval");
    let approve = format!("{}/approve", latest_order(&server).await);
    server.world.mailbox.take("owner@acme.example", "waits for approval").await.unwrap();
    assert_eq!(lead.post(INSTANCES, order("small")).await.expect(201)["state"], "provisioning");
    server.world.advance(Duration::HOUR).await.unwrap();
    assert_eq!(server.owner.get(&format!("{ORG}/usage")).await["total"], "2.00");
    assert_eq!(server.world.breaches().await.unwrap(), [""; 0]);

    lead.post(&approve, json!({})).await.expect(403);
    server.owner.post(&approve, json!({})).await.expect_problem(409, "quota_exceeded");
    lead.delete(&format!("{INSTANCES}/small")).await.expect(202);
    let (first, second) =
        tokio::join!(server.owner.post(&approve, json!({})), server.owner.post(&approve, json!({})));
    assert_eq!(first.status + second.status, 200 + 409);
    server.world.settle().await.unwrap();
    let running = server.owner.get(&format!("{INSTANCES}/big")).await;
    assert_eq!(
        [&running["state"], &running["ends_at"], &running["region"]],
        ["running", "2027-01-15T21:00:00Z", "lab-1"]
    );
    let order = server.owner.get(approve.trim_end_matches("/approve")).await;
    assert_eq!([&order["state"], &order["reviewed_by"]], ["fulfilled", "owner@acme.example"]);
    server.world.mailbox.take("lead@example.com", "was approved").await.unwrap();
    assert_eq!(server.world.breaches().await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_waiting_order_is_rejected_lapses_or_is_called_off() {
    let server = Server::start().await;
    let (owner, vm) = (&server.owner, format!("{INSTANCES}/vm"));
    set_policy(&server, json!({ "approval_above": "0" })).await;
    owner.post(INSTANCES, order("vm")).await.expect(201);
    let rejected = latest_order(&server).await;
    assert_eq!(
        owner.post(&format!("{rejected}/reject"), json!({ "reason": "Too dear" })).await.expect(200)["state"],
        "failed"
    );

    let start = async || {
        assert_eq!(
            owner.post(&format!("{vm}/start"), json!({})).await.expect(200)["state"],
            "pending_approval"
        )
    };
    start().await;
    owner.post(&format!("{rejected}/approve"), json!({})).await.expect_problem(409, "invalid_state");
    server.world.advance(Duration::WEEK).await.unwrap();
    start().await;
    owner.post(&format!("{vm}/stop"), json!({})).await.expect(200);
    server.world.settle().await.unwrap();
    start().await;
    owner.delete(&vm).await.expect(204);
    assert_eq!(
        owner.get(&format!("{ORG}/orders")).await.each("state"),
        ["cancelled", "cancelled", "failed", "rejected"]
    );
    assert_eq!(server.world.breaches().await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_request_for_quota_goes_to_the_operator_and_comes_back_with_an_answer() {
    let server = Server::without_nodes().await;
    let wish = json!({ "resource": "gpus", "limit": 64, "reason": "A larger model" });
    let ask = async || {
        format!(
            "/v1/admin/orgs/acme/quota-requests/{}/answer",
            server.create("quota-requests", wish.clone()).await.text("id")
        )
    };
    let answer = ask().await;
    server.owner.post(&format!("{ORG}/quota-requests"), wish.clone()).await.expect(409);
    server.world.mailbox.take(berth_lab::OPERATOR_EMAIL, "acme asks for more quota").await.unwrap();
    server.operator.post(&answer, json!({})).await.expect_invalid("answer");
    server.operator.post(&answer, json!({ "answer": "Not this month" })).await.expect(200);
    server.operator.post(&answer, json!({ "limit": 64 })).await.expect_problem(409, "invalid_state");
    assert!(
        server
            .world
            .mailbox
            .take("owner@acme.example", "declined")
            .await
            .unwrap()
            .text
            .contains("Not this month")
    );

    server.operator.post(&ask().await, json!({ "limit": 32, "answer": "Half for now" })).await.expect(200);
    assert_eq!(server.owner.get(&format!("{ORG}/quotas")).await.each("limit"), [32, 64, 100_000]);
    assert_eq!(
        server.owner.get(&format!("{ORG}/quota-requests")).await.each("state"),
        ["granted", "declined"]
    );
}
