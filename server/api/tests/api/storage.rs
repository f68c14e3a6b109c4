//! Volumes, snapshots and storage classes.

use crate::server::*;

#[tokio::test]
async fn a_volume_is_attached_grown_restored_and_outlives_its_instance() {
    let server = Server::start().await;
    let (owner, settle) = (&server.owner, async || server.world.settle().await.unwrap());
    let (data, vm) = (format!("{PROJECT}/volumes/data"), format!("{INSTANCES}/vm"));
    let attachment = format!("{vm}/volumes/data");
    assert_eq!(server.create("projects/default/volumes", volume("data", 10)).await["state"], "provisioning");
    owner.post(INSTANCES, order("vm")).await.expect(201);
    settle().await;
    owner.send("PUT", &attachment, "").await.expect_problem(409, "invalid_state");
    owner.post(&format!("{vm}/stop"), json!({})).await.expect(200);
    settle().await;
    assert_eq!(owner.send("PUT", &attachment, "").await.expect(200)["instances"], json!(["vm"]));
    owner.delete(&attachment).await.expect(204);
    owner.delete(&attachment).await.expect_problem(404, "not_found");
    owner.put(&attachment, json!({ "read_only": true })).await.expect(200);
    assert_eq!(owner.get(&vm).await["volumes"], json!(["data"]));
    owner.delete(&data).await.expect_problem(409, "in_use");

    let guarded = owner.with_header("if-match", owner.get(&data).await.header("etag"));
    guarded.patch(&data, json!({ "size_gib": 9 })).await.expect_invalid("size_gib");
    guarded.patch(&data, json!({ "size_gib": 20 })).await.expect(200);
    guarded.patch(&data, json!({ "size_gib": 30 })).await.expect_problem(412, "stale");
    settle().await;
    server.create("projects/default/snapshots", json!({ "name": "monday", "volume": "data" })).await;
    settle().await;
    let copy =
        server.create("projects/default/volumes", json!({ "name": "copy", "snapshot": "monday" })).await;
    assert_eq!((&copy["size_gib"], copy.text("source")), (&json!(20), "monday"));

    owner.delete(&vm).await;
    settle().await;
    owner.get(&vm).await.expect(404);
    assert_eq!(owner.get(&format!("{PROJECT}/volumes")).await.each("name"), ["copy", "data"]);
    assert_eq!(owner.get(&format!("{PROJECT}/snapshots")).await.each("name"), ["monday"]);
    owner.delete(&format!("{PROJECT}/volumes/monday")).await.expect_problem(404, "not_found");
    for path in [format!("{PROJECT}/snapshots/monday"), data] {
        assert_eq!(owner.delete(&path).await.expect(202)["state"], "deleting");
        settle().await;
        owner.get(&path).await.expect(404);
    }
    assert_eq!(server.world.breaches().await.unwrap(), [""; 0]);
}

#[tokio::test]
async fn a_class_that_is_kept_for_an_org_is_sold_to_it_alone_by_the_gib_hour() {
    let server = Server::without_nodes().await;
    let (owner, operator, other) = (&server.owner, &server.operator, server.other_owner().await);
    let class = json!({ "name": "vault", "region": "lab-1", "kubernetes_class": "luks", "encrypted": true, "kept_for": "acme" });
    operator.post("/v1/admin/storage-classes", class).await.expect(201);
    let (volumes, prices) = (format!("{PROJECT}/volumes"), "/v1/admin/storage-classes/vault/prices");
    let wanted = |name, size_gib| json!({ "name": name, "storage_class": "vault", "size_gib": size_gib });
    owner.post(&volumes, wanted("data", 100)).await.expect_invalid("storage_class");
    let price = |unit| json!({ "purchase": "on_demand", "amount": "0.01", "unit": unit });
    operator.post(prices, price("gpu_hour")).await.expect_invalid("unit");
    operator.post(prices, price("gib_hour")).await.expect(201);
    assert_eq!(operator.get(prices).await.each("amount"), ["0.01"]);

    assert_eq!(owner.get(&format!("{ORG}/storage-classes")).await.each("name"), ["standard", "vault"]);
    assert_eq!(other.get("/v1/orgs/other/storage-classes").await.each("name"), ["standard"]);
    other.post(&volumes.replace("acme", "other"), wanted("data", 1)).await.expect_invalid("storage_class");
    operator.put("/v1/admin/orgs/acme/quotas/storage_gib", json!({ "limit": 101 })).await.expect(200);
    assert_eq!(owner.post(&volumes, wanted("data", 100)).await.expect(201)["encrypted"], true);
    let refusal = owner.post(&volumes, wanted("more", 2)).await.expect_problem(409, "quota_exceeded");
    assert_eq!(refusal["limit"]["resource"], "storage_gib");

    operator.patch("/v1/admin/storage-classes/vault", json!({ "retired": true })).await.expect(200);
    owner.post(&volumes, wanted("more", 1)).await.expect_invalid("storage_class");
    server.world.advance(time::Duration::hours(3)).await.unwrap();
    assert_eq!(owner.get(&format!("{ORG}/usage")).await["total"], "3.00");
}
