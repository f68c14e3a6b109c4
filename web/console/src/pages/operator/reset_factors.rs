//! Removing the second factors of a user who has lost them all.

use super::user::{load, subpage};
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    operator.require_sensitive(Permission::InstallationManage)?;
    let (user, back) = load(&operator).await?;
    let loss = "Their authenticator apps, passkeys and recovery codes are removed, so their password alone lets them in. Make sure that it is they who ask. Their orgs' audit logs record it.";
    let form = || view! { <Confirm name=&user.email loss=loss submit="Reset second factors" cancel=back /> };
    operator.render(|| subpage(&user, "Reset second factors").body(form())).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let (user, back) = load(&operator).await?;
    let changed = async {
        operator.form.confirm(&user.email)?;
        operator.services.iam.reset_factors(&operator.writer()?, user.id).await
    }
    .await;
    let Some(()) = operator.accept(changed)? else { return show(operator).await };
    operator.done(&back, format!("Removed the second factors of {}.", user.email)).await
}
