//! The demo: two regions, five GPU models, three orgs, and six weeks of their history. All of it
//! is made through the real services, on a clock that is set back and then moved forward.

mod advisories;
mod capacity;
mod care;
mod catalog;
mod history;
mod money;

use berth_kernel::Ctx;

pub use catalog::{servers, stock_catalog};
pub use history::LENGTH;
use serde_json::json;

use crate::{Lab, Tenant, world::request};

/// Who can sign in, and as what.
pub const SIGN_INS: [(&str, &str); 4] = [
    ("Owner of Demo Research", "research@demo.example"),
    ("Viewer in Demo Research", "viewer@demo.example"),
    ("Owner of Demo Startup", "startup@demo.example"),
    ("Owner of Demo Studio", "studio@demo.example"),
];

/// Makes the orgs and plays their history, which takes the lab's held clock on by [`LENGTH`].
pub async fn populate(lab: &Lab, operator: &Ctx) -> anyhow::Result<()> {
    let user = |index: usize| lab.create_user(SIGN_INS[index].1, SIGN_INS[index].0, true, None);
    let (research, viewer, startup, studio) = tokio::try_join!(user(0), user(1), user(2), user(3))?;
    let orgs = [
        (research, "demo-research", "Demo Research", 32, &["language", "vision"][..]),
        (startup, "demo-startup", "Demo Startup", 16, &["inference"]),
        (studio, "demo-studio", "Demo Studio", 8, &[]),
    ];
    let mut tenants = Vec::new();
    for (owner, name, display_name, quota, projects) in orgs {
        let org = request(json!({ "name": name, "display_name": display_name }))?;
        let tenant = lab.found_org(operator, &owner, org, quota).await?;
        for project in projects {
            lab.services
                .iam
                .create_project(&tenant.owner, &tenant.at(), request(json!({ "name": project }))?)
                .await?;
        }
        tenants.push(tenant);
    }
    furnish(lab, operator, &tenants[0], &viewer).await?;
    equip(lab, &tenants[0]).await?;
    money::agree(lab, operator, tenants[..].try_into()?).await?;
    care::begin(lab, operator).await?;
    history::play(lab, operator, &tenants).await?;
    money::pay(lab, operator, &tenants[0]).await?;
    advisories::enter(lab, operator).await?;
    capacity::plan(lab, operator, &tenants[0]).await?;
    care::finish(lab, operator).await
}

/// Gives the first org a colleague, a service account, a role and a group of its own, and quotas of each kind.
async fn furnish(lab: &Lab, operator: &Ctx, tenant: &Tenant, viewer: &Ctx) -> anyhow::Result<()> {
    let (iam, compute, owner, org) = (&lab.services.iam, &lab.services.compute, &tenant.owner, tenant.at());
    lab.add_member(tenant, viewer, Some("viewer")).await?;
    iam.create_service_account(owner, &org, request(json!({ "name": "ci", "role": "member" }))?).await?;
    let approver = json!({ "name": "approver", "display_name": "Approver", "permissions": ["order.read", "order.approve", "usage.read"] });
    iam.create_role(owner, &org, request(approver)?).await?;
    iam.create_group(owner, &org, request(json!({ "name": "vision-team", "display_name": "Vision team" }))?)
        .await?;
    iam.create_binding(
        owner,
        &org,
        request(json!({ "group": "vision-team", "role": "member", "project": "vision" }))?,
    )
    .await?;
    let more =
        json!({ "resource": "gpus.h200", "limit": 16, "reason": "A second training run starts next month." });
    compute.request_quota(owner, &org, request(more)?).await?;
    let limit = |limit: i32| request(json!({ "limit": limit }));
    compute.set_quota(operator, &org, None, &"gpus.h200".parse()?, limit(8)?).await?;
    compute.set_quota(owner, &org, Some(&"vision".parse()?), &"gpus".parse()?, limit(10)?).await?;
    Ok(())
}

/// Gives its first project volumes, a secret, and a template that uses them.
async fn equip(lab: &Lab, tenant: &Tenant) -> anyhow::Result<()> {
    let (compute, owner, org, project) =
        (&lab.services.compute, &tenant.owner, &tenant.at(), &"default".parse()?);
    for (name, class, size_gib, shared) in
        [("datasets", "us-standard", 2000, true), ("checkpoints", "us-fast", 500, false)]
    {
        let volume = json!({ "name": name, "storage_class": class, "size_gib": size_gib, "shared": shared });
        compute.create_volume(owner, org, project, request(volume)?).await?;
    }
    lab.settle().await?;
    let snapshot = json!({ "name": "baseline", "volume": "checkpoints" });
    compute.create_snapshot(owner, org, project, request(snapshot)?).await?;
    let secret = request(json!({ "value": "made-up-for-the-demo" }))?;
    compute.set_secret(owner, org, project, &"hub-token".parse()?, secret).await?;
    let template = json!({
        "name": "workbench", "offering": "h100-1x", "volumes": ["datasets"], "idle_minutes": 120,
        "env": { "HF_HOME": "/mnt/datasets/hub" }, "secrets": { "HF_TOKEN": "hub-token" },
    });
    compute.create_template(owner, org, project, request(template)?).await?;
    Ok(())
}
