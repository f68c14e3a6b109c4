//! Paying over HTTP, and Stripe's webhooks.

use berth_lab::stripe::StripeStandIn;

use crate::{routes::*, server::*};

#[rustfmt::skip]
pub const ROUTES: &[(&str, OpenTo, &str)] = &[
    ("POST /v1/stripe-events", OpenTo::Anyone, ""),
    ("POST O/checkouts", BUYERS, r#"{"amount": "10"}"#),
    ("GET O/payments", ACCOUNT, ""),
    ("GET O/payments/{payment}", ACCOUNT, ""),
    ("GET O/payment-profile", ACCOUNT, ""),
    ("DELETE O/card", BUYERS, ""),
    ("PUT O/auto-top-up", BUYERS, r#"{"threshold": "5", "amount": "10"}"#),
    ("DELETE O/auto-top-up", BUYERS, ""),
    ("GET A/payments", OFFICE, ""),
    ("POST A/orgs/{org}/transfers", FINANCE, r#"{"amount": "1", "reference": "second"}"#),
    ("POST A/orgs/{org}/payments/{payment}/refunds", FINANCE, r#"{"amount": "0.01", "reason": "test"}"#),
    ("GET A/payment-comparison", OFFICE, ""),
    ("POST A/payment-comparison", FINANCE, ""),
    ("GET A/stripe-events", OFFICE, ""),
];

pub async fn things(server: &Server) -> Value {
    let transfer = json!({ "amount": "0.01", "reference": "first" });
    json!({ "payment": server.operator.post("/v1/admin/orgs/acme/transfers", transfer).await.expect(201)["id"] })
}

#[tokio::test]
async fn a_top_up_is_paid_once_by_a_signed_webhook_and_refunded() {
    let server = Server::without_nodes().await;
    let (stripe, keyed) = (&server.world.stripe, server.owner.with_header("idempotency-key", "one"));
    let start = async || keyed.post(&format!("{ORG}/checkouts"), json!({ "amount": "25" })).await.expect(201);
    let (checkout, repeat) = (start().await, start().await);
    assert_eq!((&repeat.body, repeat.header("idempotent-replayed")), (&checkout.body, "true"));
    server.world.settle().await.unwrap();
    stripe
        .control(serde_json::from_value(json!({ "action": "webhooks", "delivery": "hold" })).unwrap())
        .await
        .unwrap();
    stripe.pay(checkout.text("url")).await.unwrap();

    let path = format!("orgs/acme/payments/{}", checkout.text("payment_id"));
    let event = serde_json::to_string_pretty(&stripe.take_held()[0]).unwrap();
    let mut states = Vec::new();
    for (signed, status) in [("{}", 422), (&event, 204), (&event, 204)] {
        let sender = server.stranger.with_header("stripe-signature", &StripeStandIn::sign(signed));
        sender.send("POST", "/v1/stripe-events", event.clone()).await.expect(status);
        server.world.settle().await.unwrap();
        states.push(server.owner.get(&format!("/v1/{path}")).await["state"].clone());
    }
    assert_eq!(states, ["pending", "succeeded", "succeeded"]);
    server.stranger.send("POST", "/v1/stripe-events", event).await.expect_invalid("Stripe-Signature");
    assert_eq!(server.operator.get("/v1/admin/stripe-events").await.each("deliveries"), [2]);

    let refund = async |amount| {
        server
            .operator
            .post(&format!("/v1/admin/{path}/refunds"), json!({ "amount": amount, "reason": "r" }))
            .await
    };
    refund("25.01").await.expect_invalid("amount");
    assert_eq!(refund("20").await.expect(201)["left"], "5.00");
}
