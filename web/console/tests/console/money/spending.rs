//! Budgets, standing and closing in the console.

use anyhow::Result;
use berth_kernel::Permission::*;
use berth_lab::{OPERATOR_EMAIL, Tenant, World};
use serde_json::json;

use crate::{
    access::audiences::Needs,
    browser::{Browser, member, request},
};

pub const IN_ORGS: Needs = &[
    (BillingRead, BillingRead, "/budgets /destroyed"),
    (BillingManage, BillingManage, "/new-budget /budgets/{budget} /budgets/{budget}/delete"),
    (OrgOwn, OrgOwn, "/close/cancel"),
];
pub const IN_ADMIN: Needs = &[
    (BillingRead, BillingRead, "/arrears /orgs/{org}/standing"),
    (FinanceManage, FinanceManage, "/orgs/{org}/suspend /orgs/{org}/restore"),
];

pub async fn furnish(world: &World, tenant: &Tenant) -> Result<Vec<(&'static str, String)>> {
    let budget = request(json!({ "amount": "1000000" }))?;
    let budget = world.services.compute.create_budget(&tenant.owner, &tenant.at(), budget).await?;
    Ok(vec![("{budget}", budget.id.to_string())])
}

const ORDER: &str = "/orgs/acme/projects/default/new-instance";

async fn owner(world: &World) -> Result<Browser> {
    member(world, &world.tenant("acme", 8).await?, "owner@example.com", "owner").await?;
    Browser::new(world).signed_in("owner@example.com").await
}

#[tokio::test]
async fn a_refusal_for_money_names_the_limit_and_links_to_the_remedy() -> Result<()> {
    let world = World::start().await?;
    let mut owner = owner(&world).await?;
    let wrong = owner.submit("/orgs/acme/new-budget", &[("amount", "4"), ("alert_percents", "half")]).await?;
    assert!(wrong.status == 422 && wrong.html.contains("Use whole numbers"));
    let budget = [("amount", "4"), ("alert_percents", "50%, 90%"), ("hard_stop", "true")];
    assert_eq!(owner.submit("/orgs/acme/new-budget", &budget).await?.status, 303);
    assert_eq!(owner.submit(ORDER, &[("name", "vm"), ("offering", "h100-1x")]).await?.status, 303);
    world.advance(time::Duration::DAY).await?;
    assert!(owner.get("/orgs/acme/budgets").await?.html.contains("Reached"));
    let more = [("name", "more"), ("offering", "h100-1x")];
    let refused = owner.submit(ORDER, &more).await?.html;
    assert!(refused.contains("budget of USD 4.00") && refused.contains("See the budgets"));

    let mut operator = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
    let suspension = [("reason", "<b>Unpaid</b>"), ("confirm", "acme")];
    assert_eq!(operator.submit("/admin/orgs/acme/suspend", &suspension[..1]).await?.status, 422);
    assert_eq!(operator.submit("/admin/orgs/acme/suspend", &suspension).await?.status, 303);
    assert!(operator.get("/admin/arrears").await?.html.contains("Suspended"));
    let refused = owner.submit(ORDER, &more).await?.html;
    assert!(refused.contains("&lt;b&gt;Unpaid") && !refused.contains("<b>Unpaid"));
    Ok(())
}

#[tokio::test]
async fn an_owner_closes_an_org_and_an_operator_reads_its_statement() -> Result<()> {
    let world = World::start().await?;
    let mut owner = owner(&world).await?;
    owner.submit(ORDER, &[("name", "last-box"), ("offering", "h100-1x")]).await?;
    owner.submit("/orgs/acme/close", &[("confirm", "acme")]).await?;
    assert!(owner.get("/orgs/acme/settings").await?.html.contains("Keep it open"));
    owner.submit("/orgs/acme/close/cancel", &[]).await?;
    assert!(!owner.get("/orgs/acme/settings").await?.html.contains("Keep it open"));

    owner.submit("/orgs/acme/close", &[("confirm", "acme"), ("keep_days", "1")]).await?;
    world.advance(time::Duration::DAY).await?;
    assert_eq!(owner.get("/orgs/acme").await?.status, 404);
    let mut operator = Browser::new(&world).signed_in(OPERATOR_EMAIL).await?;
    let statement = operator.get("/admin/orgs/acme/standing").await?.html;
    assert!(["Closing statement", "last-box", "48.00"].iter().all(|words| statement.contains(words)));
    Ok(())
}

#[tokio::test]
async fn the_home_and_the_usage_page_give_one_forecast_which_knows_of_end_times() -> Result<()> {
    let world = World::start().await?;
    let acme = world.tenant("acme", 8).await?;
    let order = request(json!({ "name": "vm", "offering": "cpu-4x", "ends_at": "2027-01-19T14:00:00Z" }))?;
    world.services.compute.create_instance(&acme.owner, &acme.at(), &"default".parse()?, order).await?;
    world.settle().await?;
    let forecast = world.services.compute.spending(&acme.owner, &acme.at()).await?.forecast;
    member(&world, &acme, "owner@example.com", "owner").await?;
    let mut owner = Browser::new(&world).signed_in("owner@example.com").await?;
    for page in ["/orgs/acme", "/orgs/acme/usage"] {
        assert!(owner.get(page).await?.html.contains(&format!("${forecast}")), "{page} lacks {forecast}");
    }
    Ok(())
}
