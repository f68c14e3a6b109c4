//! Adding and removing an org's signing keys, which its policy's page lists.

use berth_compute::KeyHolder;
use berth_wire::signing::{CreateSigningKey, SigningKey};

use super::keys::{KeyFields, columns};
use crate::pages::prelude::*;

pub fn card(tenant: &Tenant, keys: &[SigningKey], signed_pools: &[String]) -> AnyView {
    let (org, unless) = (tenant.paths().home(), tenant.lacks(Permission::PolicyManage));
    let text = "Any image can run. Add a cosign public key to run only what it has signed.";
    let table = columns(Table::new("Signing keys", keys), |_| org.clone(), unless.clone())
        .or(view! { <Empty icon=LuSignature title="No signature is required" text=text /> });
    let pools = joined(signed_pools).map(|pools| {
        view! { <Notice text=format!("The operator's own keys must have signed what runs in these pools: {pools}.") /> }
    });
    Card::new("Signing keys")
        .note("If there are any, one of them must have signed each image that starts.")
        .aside(view! { <LinkButton href=format!("{org}/new-signing-key") label="Add a key" icon=LuPlus unless=unless /> })
        .body((pools, table))
}

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require_sensitive(Permission::PolicyManage)?;
    let back = tenant.paths().policy();
    let page = || {
        Page::new("Add a signing key")
            .under("Policy", &back)
            .narrow()
            .lede(
                "From then on, only signed images start, the catalog's included. What runs is left running.",
            )
            .body(view! { <PostForm submit="Add key" cancel=&back><KeyFields /></PostForm> })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::PolicyManage)?;
    let key = async {
        let request = read!(tenant.form, CreateSigningKey { name, public_key })?;
        tenant
            .services
            .compute
            .create_signing_key(&tenant.writer()?, KeyHolder::Org(&tenant.org), request)
            .await
    }
    .await;
    let Some(key) = tenant.accept(key)? else { return show(tenant).await };
    tenant.done(&tenant.paths().policy(), format!("Added the key {}.", key.name)).await
}

pub async fn delete(tenant: Tenant) -> Reply {
    let (holder, key) = (KeyHolder::Org(&tenant.org), tenant.param("signing_key")?);
    let deleted = tenant.services.compute.delete_signing_key(&tenant.writer()?, holder, &key).await;
    tenant.report(deleted, &tenant.paths().policy(), "Removed the key.").await
}
