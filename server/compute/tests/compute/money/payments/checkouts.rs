use berth_kernel::{Error, Idempotency};
use berth_wire::payments::PaymentState;

use super::*;

#[tokio::test]
async fn a_top_up_counts_once_it_is_paid_and_a_decline_leaves_the_checkout_open() {
    let till = Till::prepaid().await;
    let checkout = till.checkout(json!({ "amount": "100" })).await.unwrap();
    till.stripe("pay", json!({ "url": checkout.url, "card": "declined" })).await;
    assert_eq!(
        (till.payments().await, till.balance().await),
        (vec!["top_up 100.00 pending".into()], "0.00".into())
    );

    till.stripe("pay", json!({ "url": checkout.url, "card": "good" })).await;
    assert_eq!(
        (till.payments().await, till.balance().await),
        (vec!["top_up 100.00 succeeded".into()], "100.00".into())
    );
    assert_eq!(till.profile().await.card, None);
    assert!(till.mail("Payment of USD 100.00 received").await.contains(&checkout.payment_id.to_string()));
    assert_sound(&till.world).await;
}

#[tokio::test]
async fn a_checkout_that_is_left_expires_at_stripe_too() {
    let till = Till::prepaid().await;
    let checkout = till.checkout(json!({ "amount": "10" })).await.unwrap();
    till.advance(Duration::HOUR).await;
    assert_eq!(till.payments().await, ["top_up 10.00 expired"]);
    assert_refused(till.world.stripe.pay(&checkout.url).await, "expired");
}

#[tokio::test]
async fn amounts_and_the_rate_of_checkouts_have_limits() {
    let till = Till::prepaid().await;
    for amount in ["0.49", "1000000", "-5", "0"] {
        assert_refused(till.checkout(json!({ "amount": amount })).await, "from USD 0.50 to 999999.99");
    }
    assert_refused(till.checkout(json!({ "amount": "1.005" })).await, "2 decimal places");
    assert_refused(till.checkout(json!({})).await, "Send an amount");
    for _ in 0..20 {
        till.billing
            .create_checkout(&till.owner, &till.org, request(json!({ "save_card": true })))
            .await
            .unwrap();
    }
    assert_eq!(code(till.checkout(json!({ "amount": "1" })).await), "rate_limited");
}

#[tokio::test]
async fn a_repeated_request_carries_on_with_its_checkout() {
    let till = Till::prepaid().await;
    let keyed = till.owner.clone().with_idempotency(Some(Idempotency::new(b"key", "/", b"").unwrap()));
    let ask =
        async || till.billing.create_checkout(&keyed, &till.org, request(json!({ "amount": "5" }))).await;
    till.stripe("offline", json!({ "offline": true })).await;
    assert_eq!(code(ask().await), "unavailable");
    till.stripe("offline", json!({ "offline": false })).await;
    let (Err(Error::Repeated(first)), Err(Error::Repeated(second))) = (ask().await, ask().await) else {
        panic!("not a repeat")
    };
    assert_eq!((&first, till.world.stripe.objects("checkout.session").len()), (&second, 1));
    till.world.stripe.pay(&serde_json::from_str::<Checkout>(&first).unwrap().url).await.unwrap();
    till.settle().await;
    assert_eq!(till.payments().await, ["top_up 5.00 succeeded"]);
}

#[tokio::test]
async fn a_card_is_saved_replaced_and_removed_at_stripe_too() {
    let till = Till::prepaid().await;
    assert_eq!(code(till.auto_top_up("5", "10").await), "no_card");
    till.save_card("needs_authentication").await;
    till.pay_with("good", json!({ "amount": "20", "save_card": true })).await;
    assert_eq!(till.auto_top_up("5", "10").await.unwrap().card.unwrap().last4, "4242");
    let attached = || {
        till.world
            .stripe
            .objects("payment_method")
            .iter()
            .map(|method| method["customer"].is_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(attached(), [false, true]);

    till.billing.remove_card(&till.owner, &till.org).await.unwrap();
    till.settle().await;
    let profile = till.profile().await;
    assert_eq!((profile.card, profile.auto_top_up, attached()), (None, None, vec![false, false]));
}

#[tokio::test]
async fn an_org_that_stripe_has_forgotten_starts_afresh() {
    let till = Till::prepaid().await;
    till.save_card("good").await;
    till.stripe("forget", json!({ "reference": till.world.stripe.objects("customer")[0]["id"] })).await;
    assert_eq!(code(till.checkout(json!({ "amount": "5" })).await), "customer_gone");
    assert_eq!((till.top_up("5").await.state, till.profile().await.card), (PaymentState::Succeeded, None));
}

#[tokio::test]
async fn without_stripe_cards_are_refused_and_a_transfer_pays_the_invoice_that_it_names() {
    let till =
        Till::open("invoiced", WorldSettings { nodes: 0, cards: false, ..WorldSettings::default() }).await;
    assert_eq!(code(till.checkout(json!({ "amount": "5" })).await), "no_cards");
    assert_eq!(code(till.billing.receive_webhook("", b"{}").await), "no_cards");
    assert_eq!(code(till.billing.compare(&till.world.operator).await), "no_cards");
    till.charge("30").await;
    till.until_february().await;
    till.charge("40").await;
    till.advance(Duration::days(28)).await;

    let newest = till.invoices().await[0].id;
    till.transfer(json!({ "amount": "45", "reference": "SEPA 1", "invoice": newest })).await.unwrap();
    assert_eq!(
        till.invoices().await.iter().map(|invoice| invoice.due.to_string()).collect::<Vec<_>>(),
        ["0.00", "25.00"]
    );
    assert_eq!(
        code(till.transfer(json!({ "amount": "45", "reference": " sepa 1" })).await),
        "already_exists"
    );
    assert_refused(
        till.transfer(json!({ "amount": "1", "reference": "2", "invoice": newest })).await,
        "left to pay",
    );
    assert_refused(till.transfer(json!({ "amount": "-1", "reference": "2" })).await, "above 0");
    assert_sound(&till.world).await;
}

#[tokio::test]
async fn two_checkouts_for_one_invoice_are_one() {
    let till = Till::prepaid().await;
    till.charge("90").await;
    till.until_february().await;
    let invoice = till.invoices().await[0].id;
    let body = json!({ "invoice": invoice });
    assert_eq!(till.checkout(body.clone()).await.unwrap().url, till.checkout(body).await.unwrap().url);
    let saving = json!({ "invoice": invoice, "save_card": true });
    assert_refused(till.checkout(saving).await, "does not save the card");
}
