//! The steps to the first sale.

use berth_lab::{OPERATOR_EMAIL, WorldSettings};

use crate::server::*;

#[tokio::test]
async fn each_step_follows_the_records() {
    let server = Server::with(WorldSettings { cards: false, nodes: 1, ..WorldSettings::default() }).await;
    let open = async || {
        server.world.settle().await.unwrap();
        let items = server.operator.get("/v1/admin/checklist").await.expect(200)["items"].clone();
        let open = items.as_array().unwrap().iter().filter(|item| item["done"] == false);
        open.map(|item| item["step"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(open().await, ["seller", "payments", "brand", "sale"]);

    let terms = json!({ "seller": { "legal_name": "Nord Oy" }, "payment_instructions": "To our account" });
    server.operator.put("/v1/admin/billing", terms).await.expect(200);
    server.operator.put("/v1/admin/brand", json!({ "name": "Nord" })).await.expect(200);
    server.owner.post(INSTANCES, order("first")).await.expect(201);
    assert_eq!(open().await, [""; 0]);

    server
        .operator
        .post("/v1/admin/nodes/lab-1-h100-001/holds", json!({ "reason": "A fan" }))
        .await
        .expect(201);
    for offering in server.operator.get("/v1/admin/offerings").await.each("name") {
        let path = format!("/v1/admin/offerings/{}", offering.as_str().unwrap());
        server.operator.patch(&path, json!({ "retired": true })).await.expect(200);
    }
    assert_eq!(open().await, ["nodes", "offering", "price"]);
}

#[tokio::test]
async fn a_test_mail_goes_to_the_operator_who_asks() {
    let server = Server::without_nodes().await;
    server.operator.post("/v1/admin/test-mail", json!({})).await.expect(204);
    assert!(server.world.mailbox.take(OPERATOR_EMAIL, "A test").await.unwrap().text.contains("Mail works"));
}
