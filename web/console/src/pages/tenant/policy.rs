//! What the org lets its members order.

use crate::pages::{prelude::*, trust::org_keys};

pub async fn show(tenant: Tenant) -> Reply {
    let policy = tenant.services.compute.policy(&tenant.ctx, &tenant.org).await?;
    let currency = tenant.services.iam.org(&tenant.ctx, &tenant.org).await?.currency;
    let keys = tenant.services.compute.signing_keys(&tenant.ctx, Some(&tenant.org), WHOLE).await?.items;
    let page = || {
        let or_any = |list: Option<String>| list.unwrap_or_else(|| "Any".to_owned());
        let lifetime = policy.max_lifetime_hours.map_or("No limit".to_owned(), |hours| {
            format!("At most {} from each start", count(hours, "hour"))
        });
        let approval = policy.approval_above.map_or("Never needed".to_owned(), |limit| {
            format!("For orders above {} an hour", price(limit, currency))
        });
        let facts = Facts::new()
            .row("Regions", or_any(joined(&policy.regions)))
            .row("Offerings", or_any(joined(&policy.offerings)))
            .row("Isolation", or_any(joined(policy.isolations.iter().map(|isolation| isolation.label()))))
            .row("Registries", or_any(joined(&policy.registries)))
            .row(
                "Images",
                if policy.require_digest { "Only when pinned by digest" } else { "By tag or by digest" },
            )
            .row("Lifetime", lifetime)
            .row("Approval", approval);
        let (edit, unless) =
            (format!("{}/edit", tenant.paths().policy()), tenant.lacks(Permission::PolicyManage));
        Page::new("Policy")
            .narrow()
            .lede("It applies to each order and start. Running instances are left alone.")
            .actions(view! { <LinkButton href=edit label="Edit" icon=LuPencil unless=unless /> })
            .body(view! {
                {policy.dedicated_only.then(|| view! { <Notice text="The operator allows this org only dedicated nodes, whatever its policy says." /> })}
                {Card::new("What may be ordered").body(facts.view())}
                {org_keys::card(&tenant, &keys, &policy.signed_pools)}
            })
    };
    tenant.render(page).await
}
