//! Replacing a service account's key, with an overlap in which both work.

use berth_wire::credentials::RotateKey;

use super::service_account::{load, load_key, subpage};
use crate::pages::{prelude::*, shared::tokens};

fn request(visit: &Visit) -> Result<RotateKey> {
    read!(visit.form, RotateKey { overlap_hours, expires_at })
}

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require_sensitive(Permission::AccessManage)?;
    let (account, back) = load(&tenant).await?;
    let key = load_key(&tenant, &account).await?;
    let page = || {
        let summary = tenant.same_request(tenant.uri.path(), request(&tenant));
        subpage(&tenant, &account, format!("Rotate {}", key.name))
            .lede(format!(
                "The new key has the name, scope and networks of the one that ends in {}.",
                key.hint
            ))
            .body(view! {
                <PostForm submit="Rotate key" cancel=&back summary=summary>
                    <Input
                        name="overlap_hours"
                        label="Overlap in hours"
                        kind="number"
                        value="24"
                        hint="How long the old key goes on working. With 0 it stops at once."
                    />
                    <Input
                        name="expires_at"
                        label="The new key expires"
                        kind="datetime-local"
                        optional=true
                        hint="Without a time, it lasts as long as the old one was made to."
                    />
                </PostForm>
            })
    };
    tenant.render(page).await
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let (account, back) = load(&tenant).await?;
    let key = async {
        tenant
            .services
            .iam
            .rotate_key(
                &tenant.writer()?,
                &tenant.org,
                &account.id.into(),
                &tenant.param("key")?,
                request(&tenant)?,
            )
            .await
    }
    .await;
    let Some(key) = tenant.accept(key)? else { return show(tenant).await };
    tenant
        .render(|| subpage(&tenant, &account, "New key").body(tokens::reveal(&tenant, key, "key", &back)))
        .await
}
