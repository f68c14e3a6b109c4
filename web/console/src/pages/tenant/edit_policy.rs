//! Changing the org's policy.

use berth_wire::policy::SetPolicy;

use crate::pages::{prelude::*, shared::listings};

const ANY: &str = "With none ticked, any is allowed.";
const GONE: &str = "No longer in the catalog";

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require_sensitive(Permission::PolicyManage)?;
    let (services, ctx, back) = (&tenant.services, &tenant.ctx, tenant.paths().policy());
    let policy = services.compute.policy(ctx, &tenant.org).await?;
    let currency = services.iam.org(ctx, &tenant.org).await?.currency;
    let regions = services.catalog.regions(ctx, WHOLE).await?.items;
    let regions = with_unlisted(
        regions.iter().map(|region| Choice::new(&region.name, &region.name).note(&region.display_name)),
        &policy.regions,
        GONE,
    );
    let on_sale = super::catalog::load(&tenant).await?;
    let offerings = on_sale.iter().map(|listing| {
        Choice::new(&listing.offering.name, &listing.offering.name).note(listings::gpus(&listing.offering))
    });
    let offerings = with_unlisted(offerings, &policy.offerings, GONE);
    let page = || {
        let isolations = policy.isolations.iter().map(ToString::to_string).collect();
        Page::new("Edit the policy").under("Policy", &back).narrow().body(view! {
            <PostForm submit="Save policy" version=policy.version cancel=&back>
                <Input
                    name="approval_above"
                    label=format!("Approval above, in {currency} an hour")
                    optional=true
                    value=policy.approval_above.map(|limit| limit.to_string()).unwrap_or_default()
                    hint="A dearer instance waits for someone who holds order.approve. Dearer storage can be ordered only by those who also hold policy.manage. With 0, that goes for every order."
                />
                <Input
                    name="max_lifetime_hours"
                    label="Longest lifetime in hours"
                    kind="number"
                    optional=true
                    value=policy.max_lifetime_hours.map(|hours| hours.to_string()).unwrap_or_default()
                    hint="An instance is stopped this long after each start, at the latest."
                />
                <Checkboxes name="regions" label="Regions" choices=regions values=policy.regions hint=ANY />
                <Checkboxes name="isolations" label="Isolation" choices=listings::isolation_choices() values=isolations hint=ANY />
                <Checkboxes name="offerings" label="Offerings" choices=offerings values=policy.offerings hint=ANY />
                <Input
                    name="registries"
                    label="Allowed registries"
                    optional=true
                    value=joined(&policy.registries).unwrap_or_default()
                    hint="Such as ghcr.io/acme, docker.io/library. They bind the catalog's images too. With none, any is allowed."
                />
                <Tick name="require_digest" label="Require pinned images" value=policy.require_digest note="Every image must be named with its @sha256: digest." />
            </PostForm>
        })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let policy = async {
        let request = read!(
            tenant.form,
            SetPolicy {
                regions,
                offerings,
                isolations,
                max_lifetime_hours,
                approval_above,
                registries,
                require_digest
            }
        )?;
        tenant.services.compute.set_policy(&tenant.writer()?, &tenant.org, request).await
    }
    .await;
    let Some(_) = tenant.accept(policy)? else { return show(tenant).await };
    tenant.done(&tenant.paths().policy(), "Saved the policy.").await
}
