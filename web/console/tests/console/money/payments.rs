//! Topping up, and recording a transfer.

use anyhow::{Context, Result};
use berth_kernel::Permission::*;
use berth_lab::{OPERATOR_EMAIL, Tenant, World};
use serde_json::json;

use crate::{
    access::audiences::Needs,
    browser::{Browser, member, request, without_nodes},
};

#[rustfmt::skip]
pub const IN_ORGS: Needs = &[
    (BillingRead, BillingRead, "/payments /payments/{payment}"),
    (BillingManage, BillingManage, "/auto-top-up /auto-top-up/end /card/remove /checkout /top-up"),
];

#[rustfmt::skip]
pub const IN_ADMIN: Needs = &[
    (BillingRead, BillingRead, "/orgs/{org}/payments /orgs/{org}/payments/{payment} /payments /payments/webhooks"),
    (FinanceManage, FinanceManage, "/orgs/{org}/new-transfer /orgs/{org}/payments/{payment}/refund /payments/compare"),
];

pub async fn furnish(world: &World, tenant: &Tenant) -> Result<Vec<(&'static str, String)>> {
    let top_up = request(json!({ "amount": "0.50", "save_card": true }))?;
    let checkout = world.services.billing.create_checkout(&tenant.owner, &tenant.at(), top_up).await?;
    world.stripe.pay(&checkout.url).await?;
    world.settle().await?;
    Ok(vec![("{payment}", checkout.payment_id.to_string())])
}

#[tokio::test]
async fn a_top_up_leaves_by_a_page_and_a_double_click_opens_one_checkout() -> Result<()> {
    let world = without_nodes().await?;
    member(&world, &world.tenant("acme", 8).await?, "payer@example.com", "billing").await?;
    let mut browser = Browser::new(&world).signed_in("payer@example.com").await?;
    let refused = browser.submit("/orgs/acme/top-up", &[("amount", "0.10")]).await?;
    assert!(refused.status == 422 && refused.html.contains("from USD 0.50"));

    let key = browser.get("/orgs/acme/top-up").await?.hidden("_key")?;
    let mut urls = Vec::new();
    for _ in 0..2 {
        let leaving = browser
            .submit("/orgs/acme/top-up", &[("amount", "25"), ("save_card", "true"), ("_key", &key)])
            .await?;
        urls.push(leaving.headers.get("refresh").context("no way out")?.to_str()?.replace("0; url=", ""));
    }
    assert_eq!(urls[0], urls[1]);
    world.stripe.pay(&urls[0]).await?;
    world.settle().await?;
    let html = browser.get("/orgs/acme/payments").await?.html;
    assert!(
        ["Visa ending in 4242", "25.00", "Succeeded", "simulated"].iter().all(|words| html.contains(words)),
        "{html}"
    );
    Ok(())
}

#[tokio::test]
async fn a_transfers_reference_stays_text_and_is_refused_the_second_time() -> Result<()> {
    let world = without_nodes().await?;
    let tenant = world.tenant("acme", 8).await?;
    let mut browser = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
    let fields = [("amount", "10"), ("reference", "<b>1</b>"), ("invoice", "")];
    assert_eq!(
        browser.submit("/admin/orgs/acme/new-transfer", &fields).await?.location(),
        "/admin/orgs/acme/payments"
    );
    assert!(
        browser
            .submit("/admin/orgs/acme/new-transfer", &fields)
            .await?
            .html
            .contains("recorded for this org already")
    );
    let scope = berth_kernel::Scope::Org(&tenant.at());
    let id = world.services.billing.payments(&tenant.owner, scope, &Default::default()).await?.items[0].id;
    assert!(browser.get(&format!("/admin/orgs/acme/payments/{id}")).await?.html.contains("&lt;b&gt;1"));
    Ok(())
}
