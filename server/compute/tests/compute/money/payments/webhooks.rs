use berth_lab::{OPERATOR_EMAIL, stripe::StripeStandIn};
use berth_wire::payments::{Comparison, PaymentState};
use sqlx::{Connection, Executor, PgConnection};

use super::*;

async fn compare(till: &Till) -> Comparison {
    till.billing.compare(&till.world.operator).await.unwrap();
    till.settle().await;
    till.billing.comparison(&till.world.operator).await.unwrap()
}

fn kinds(comparison: &Comparison) -> Vec<&str> {
    let mut kinds: Vec<_> =
        comparison.differences.iter().map(|difference| difference.kind.as_str()).collect();
    kinds.sort();
    kinds
}

#[tokio::test]
async fn case_17_paid_failed_and_paid_in_every_order_is_one_payment() {
    let till = Till::prepaid().await;
    till.webhooks("hold").await;
    for (round, order) in
        [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]].into_iter().enumerate()
    {
        let checkout = till.checkout(json!({ "amount": "10" })).await.unwrap();
        for card in ["declined", "good"] {
            till.stripe("pay", json!({ "url": checkout.url, "card": card })).await;
        }
        let events = till.world.stripe.take_held();
        let types: Vec<_> = events.iter().map(|event| &event["type"]).collect();
        assert_eq!(
            types,
            ["payment_intent.payment_failed", "payment_intent.succeeded", "checkout.session.completed"]
        );
        assert_eq!(till.entries(EntryKind::Payment).await, round);
        for place in order {
            assert!(till.world.stripe.deliver(&with(events[place].clone(), json!({ "created": 1 }))).await);
            till.settle().await;
            assert_eq!(till.payments().await[round], "top_up 10.00 succeeded");
        }
    }
    assert_eq!((till.entries(EntryKind::Payment).await, till.balance().await), (6, "60.00".into()));
    assert!(till.world.mailbox.all().iter().all(|mail| mail.subject.contains("received")));
    assert_sound(&till.world).await;
}

#[tokio::test]
async fn a_webhook_is_stored_once_and_believed_only_as_far_as_stripe_confirms_it() {
    let till = Till::prepaid().await;
    till.webhooks("twice").await;
    till.top_up("10").await;
    let events = till.billing.stripe_events(&till.world.operator, ALL).await.unwrap().items;
    assert_eq!(events.iter().map(|event| event.deliveries).collect::<Vec<_>>(), [2, 2]);

    till.checkout(json!({ "amount": "99" })).await.unwrap();
    let session =
        with(till.world.stripe.objects("checkout.session").remove(1), json!({ "payment_status": "paid" }));
    let early = json!({ "id": "evt_1", "type": "checkout.session.completed", "data": { "object": session } })
        .to_string();
    assert_eq!(
        code(till.billing.receive_webhook(&StripeStandIn::sign("{}"), early.as_bytes()).await),
        "invalid"
    );
    till.billing.receive_webhook(&StripeStandIn::sign(&early), early.as_bytes()).await.unwrap();
    till.settle().await;
    assert_eq!(till.balance().await, "10.00");
}

#[tokio::test]
async fn another_installations_webhook_is_passed_over() {
    let till = Till::prepaid().await;
    till.webhooks("hold").await;
    let payment = till.top_up("10").await;
    let mut event = till.world.stripe.take_held().remove(0);
    event["data"]["object"]["metadata"]["berth_installation"] =
        json!(berth_types::InstallationId::generate());
    assert!(till.world.stripe.deliver(&event).await);
    till.settle().await;
    assert_eq!(till.reread(&payment).await.state, PaymentState::Pending);
    assert!(till.billing.stripe_events(&till.world.operator, ALL).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn the_comparison_catches_up_on_dropped_webhooks() {
    let till = Till::prepaid().await;
    let (refunded, disputed) = (till.top_up("10").await, till.top_up("20").await);
    assert_eq!(kinds(&compare(&till).await), [""; 0]);
    till.webhooks("drop").await;
    till.top_up("40").await;
    till.stripe("refund", json!({ "reference": refunded.reference, "units": 300 })).await;
    till.stripe("dispute", json!({ "reference": disputed.reference, "status": "needs_response" })).await;
    assert_eq!(till.balance().await, "30.00");

    let comparison = compare(&till).await;
    assert_eq!((comparison.compared, till.balance().await), (5, "47.00".into()));
    // A comparison also wakes pending payments, so the top-up can be recorded before it is listed.
    let kinds = kinds(&comparison);
    assert!(kinds == ["missed"; 3] || kinds == ["missed"; 2], "{kinds:?}");
    assert_sound(&till.world).await;
}

#[tokio::test]
async fn the_comparison_lists_what_it_cannot_mend_and_says_when_it_could_not_finish() {
    let till = Till::prepaid().await;
    let vanishing = till.top_up("10").await;
    till.stripe("forget", json!({ "reference": vanishing.reference })).await;
    till.webhooks("drop").await;
    till.top_up("20").await;
    till.top_up("30").await;
    // As a restore from an older backup might leave them.
    let mut root = PgConnection::connect(&till.world.database.superuser_url()).await.unwrap();
    root.execute("delete from work where subject in (select id from payments); delete from payments where amount = 20; update payments set amount = 31 where amount = 30").await.unwrap();
    assert_eq!(kinds(&compare(&till).await), ["mismatch", "missing", "unknown"]);
    assert_eq!(till.balance().await, "10.00");
    till.world.mailbox.take(OPERATOR_EMAIL, "Berth and Stripe disagree").await.unwrap();

    till.stripe("offline", json!({ "offline": true })).await;
    let comparison = compare(&till).await;
    assert!(comparison.failure.is_some() && !comparison.running && comparison.differences.len() == 3);

    root.execute("update payments set amount = 11 where amount = 10").await.unwrap();
    assert!(till.world.breaches().await.unwrap()[0].contains("is for 11, and the ledger has 10.00"));
}

#[tokio::test]
async fn the_comparison_reads_every_page_and_passes_over_other_installations() {
    use berth_billing::payments::processor::{Money, Order, Tag};

    let till = Till::prepaid().await;
    till.top_up("10").await;
    let (stripe, money) =
        (till.world.stripe.processor().unwrap(), Money { units: 100, currency: "USD".into() });
    let tag = || Tag {
        installation: berth_types::InstallationId::generate(),
        payment: berth_types::PaymentId::generate(),
    };
    let customer = stripe.create_customer(tag(), "elsewhere").await.unwrap();
    for _ in 0..101 {
        stripe
            .charge_card(
                Order { tag: tag(), customer: &customer, money: &money, description: "x" },
                "pm_card_visa",
            )
            .await
            .unwrap();
    }
    let comparison = compare(&till).await;
    assert_eq!((comparison.compared, kinds(&comparison), till.balance().await), (1, vec![], "10.00".into()));
}
