//! Closing an org.

use berth_kernel::{Origin, Result};
use berth_lab::OPERATOR_EMAIL;
use berth_wire::{
    compute::InstanceState::*,
    spending::{Closing, ClosingState},
};

use super::*;

async fn ask(shop: &Shop, body: Value) -> Result<Closing> {
    shop.services.compute.request_closing(&shop.tenant.owner, &shop.tenant.at(), request(body)).await
}

async fn as_operator(world: &World, shop: &Shop) -> Closing {
    world.services.compute.standing(&world.operator, &shop.tenant.at()).await.unwrap().closing.unwrap()
}

#[tokio::test]
async fn closing_leaves_time_then_destroys_invoices_refunds_and_lists() {
    let (world, memory) = watched(1).await;
    let (shop, compute) = (prepaid(&world, "400.00").await, &world.services.compute);
    shop.pay_by_card(&world, "100.00").await;
    let (owner, org) = (&shop.tenant.owner, shop.tenant.at());
    shop.make_volume("data", 100).await;
    shop.snapshot("data", "copy").await.unwrap();
    shop.set_secret("token", json!({ "value": "hunter2" })).await.unwrap();
    shop.run_with(vm(json!({ "volumes": ["data"] }))).await;
    shop.halt("vm").await;
    world.settle().await.unwrap();

    assert_refused(ask(&shop, json!({ "keep_days": 31 })).await, "from 0 to 30");
    let closing = ask(&shop, json!({})).await.unwrap();
    assert_eq!(closing.destroy_at - closing.requested_at, time::Duration::days(30));
    assert_eq!(code(shop.order("new", "h100-1x").await), "org_closing");
    let reason = || request(json!({ "reason": "Abuse" }));
    compute.suspend_org(&world.operator, &org, reason()).await.unwrap();
    assert!(world.mailbox.take(OWNER, "has suspended").await.unwrap().text.contains("closing is cancelled"));
    let filter = request(json!({ "action": "org.suspend" }));
    let events = world.services.audit.events(owner, berth_kernel::Scope::Org(&org), &filter, ALL).await;
    assert_eq!(events.unwrap().items[0].detail["closing_cancelled"], true);
    compute.restore_org(&world.operator, &org, reason()).await.unwrap();
    ask(&shop, json!({})).await.unwrap();
    compute.cancel_closing(owner, &org).await.unwrap();
    shop.order("new", "h100-1x").await.unwrap();
    shop.delete("new").await.unwrap();

    ask(&shop, json!({ "keep_days": 5 })).await.unwrap();
    assert_eq!(code(shop.create_volume(sized("more", 1)).await), "org_closing");
    // What it has can be started, or its data could not be fetched.
    shop.resume("vm").await;
    hours(&world, 119.0).await;
    assert_eq!((shop.state_of("vm").await, mails(&world, OWNER, "closes soon").len()), (Running, 1));
    days(&world, 2.0).await;

    // 120 hours of a GPU, and of 200 GiB.
    let last = as_operator(&world, &shop).await.final_account.unwrap();
    let invoice =
        world.services.billing.invoice(&world.operator, &org, last.invoice_id.unwrap()).await.unwrap();
    assert_eq!(
        [invoice.content.total, last.refunded_to_cards, last.to_refund_by_hand, last.owed]
            .map(|one| one.to_string()),
        ["242.40", "100.00", "157.60", "0.00"]
    );
    assert_eq!((memory.disks().len(), workloads(&world).await), (0, 0));
    let statement = &mails(&world, OWNER, "closing statement")[0];
    for line in [
        "volume default/data (vol",
        "snapshot default/copy",
        "secret default/token",
        "instance default/vm",
        "USD 157.60",
    ] {
        assert!(statement.contains(line) && !statement.contains("hunter2"), "{line} in {statement}");
    }
    assert_eq!(mails(&world, OWNER, &invoice.number.unwrap()).len(), 1);
    assert_eq!(mails(&world, OPERATOR_EMAIL, "Return the balance").len(), 1);
    assert_eq!(compute.destroyed(&world.operator, &org, ALL).await.unwrap().items.len(), 4);
    let former =
        world.services.iam.authenticate_user(owner.user().unwrap(), Origin::new(None)).await.unwrap();
    assert_eq!(code(compute.standing(&former, &org).await), "not_found");
    assert_sound(&world).await;
}

#[tokio::test]
async fn closing_waits_for_a_draft_under_review_and_what_is_owed_stays_receivable() {
    let world = world(1).await;
    let (shop, billing) = (Shop::open(&world, "acme", 8).await, &world.services.billing);
    let org = shop.tenant.at();
    shop.agree(&world, json!({ "kind": "invoiced", "hold_drafts": true })).await;
    shop.run("vm", "h100-1x").await;
    hours(&world, 3.0).await;
    ask(&shop, json!({ "keep_days": 0 })).await.unwrap();
    assert_eq!(code(world.services.compute.cancel_closing(&shop.tenant.owner, &org).await), "invalid_state");
    days(&world, 1.0).await;
    assert_eq!(as_operator(&world, &shop).await.state, ClosingState::Invoicing);

    let drafts =
        billing.invoices(&world.operator, berth_kernel::Scope::Org(&org), &request(json!({})), ALL).await;
    billing
        .approve_invoice(&world.operator, &org, drafts.unwrap().items[0].id, request(json!({})))
        .await
        .unwrap();
    days(&world, 60.0).await;
    assert!(mails(&world, OWNER, "closing statement")[0].contains("Still owed: USD 6.00"));
    assert_eq!(mails(&world, OPERATOR_EMAIL, "closed with a debt").len(), 1);
    let arrears = async || world.services.compute.arrears(&world.operator, ALL).await.unwrap().items;
    assert!(matches!(&arrears().await[..], [one] if one.closed && one.owed.to_string() == "6.00"));
    shop.transfer(&world, "6.00").await;
    assert!(arrears().await.is_empty());
    assert_sound(&world).await;
}

#[tokio::test]
async fn orders_that_race_a_closing_leave_nothing_behind() {
    let (world, memory) = watched(1).await;
    for round in 0..5 {
        let shop = Shop::open(&world, &format!("org-{round}"), 1).await;
        let (_, _, closing) = tokio::join!(
            shop.order("vm", "h100-1x"),
            shop.create_volume(sized("data", 1)),
            ask(&shop, json!({ "keep_days": 0 }))
        );
        closing.unwrap();
        world.settle().await.unwrap();
        assert_eq!(as_operator(&world, &shop).await.state, ClosingState::Closed);
    }
    assert_eq!((memory.disks().len(), workloads(&world).await), (0, 0));
    assert_sound(&world).await;
}

#[tokio::test]
async fn an_org_with_nothing_in_it_and_nothing_to_bill_closes_at_once() {
    let world = world(0).await;
    let shop = prepaid(&world, "0").await;
    shop.set_secret("token", json!({ "value": "x" })).await.unwrap();
    assert!(world.services.compute.close_org(&shop.tenant.owner, &shop.tenant.at()).await.unwrap().is_none());
    world.settle().await.unwrap();
    assert!(mails(&world, OWNER, "closing statement")[0].contains("secret default/token"));
    assert_sound(&world).await;
}
