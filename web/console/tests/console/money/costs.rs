//! The cost explorer, labels and the finance page.

use anyhow::Result;
use berth_kernel::Permission::*;
use berth_lab::World;
use serde_json::json;

use crate::{
    access::audiences::Needs,
    browser::{Browser, member, request},
};

pub const IN_ORGS: Needs = &[
    (UsageRead, UsageRead, "/costs"),
    (BillingRead, BillingRead, "/invoices/{invoice}/csv /invoices/{invoice}/focus /invoices/{invoice}/pdf"),
    (InstanceManage, InstanceManage, "/P/instances/{instance}/labels"),
];
pub const IN_ADMIN: Needs = &[(
    BillingRead,
    BillingRead,
    "/finance /finance/journal /orgs/{org}/invoices/{invoice}/csv /orgs/{org}/invoices/{invoice}/pdf",
)];

#[tokio::test]
async fn a_label_that_is_typed_divides_the_costs_and_stays_text() -> Result<()> {
    let world = World::start().await?;
    let tenant = world.tenant("acme", 8).await?;
    member(&world, &tenant, "a@example.com", "member").await?;
    let order = request(json!({ "name": "vm", "offering": "h100-1x" }))?;
    world.services.compute.create_instance(&tenant.owner, &tenant.at(), &"default".parse()?, order).await?;
    world.advance(time::Duration::hours(3)).await?;
    let mut browser = Browser::new(&world).signed_in("a@example.com").await?;

    let form = "/orgs/acme/projects/default/instances/vm/labels";
    let refused = browser.submit(form, &[("labels", "team")]).await?;
    assert!(refused.status == 422 && refused.html.contains("name=value"));
    assert_eq!(browser.submit(form, &[("labels", "\"team=<b>R&D 1\", env=prod")]).await?.status, 303);
    let page = browser.get("/orgs/acme/costs?by=label:team").await?.html;
    assert!(
        page.contains("&lt;b&gt;R&amp;D 1") && page.contains("$6.00") && page.contains("By label env"),
        "{page}"
    );
    let refused = browser.get("/orgs/acme/costs?from=2020-01-01").await?;
    assert!(refused.status == 422 && refused.html.contains("at most 366 days"));

    assert_eq!(browser.submit(form, &[("labels", "")]).await?.status, 303);
    assert!(browser.get("/orgs/acme/costs?by=label:team").await?.html.contains("No team"));
    Ok(())
}
