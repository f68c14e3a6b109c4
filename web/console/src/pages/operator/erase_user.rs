//! Erasing a disabled user.

use super::user::{load, subpage};
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    operator.require_sensitive(Permission::InstallationManage)?;
    let (user, back) = load(&operator).await?;
    let loss = "Their name, addresses, memberships and credentials are erased for good, from the audit logs too. What they did stays recorded under their id. Issued invoices do not change.";
    let form = || view! { <Confirm name=&user.email loss=loss submit="Erase user" cancel=back /> };
    operator.render(|| subpage(&user, "Erase user").body(form())).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    operator.require(Permission::InstallationManage)?;
    let (user, back) = load(&operator).await?;
    let erased = async {
        operator.form.confirm(&user.email)?;
        operator.services.compute.erase_user(&operator.writer()?, user.id).await
    }
    .await;
    let Some(()) = operator.accept(erased)? else { return show(operator).await };
    operator.done(&back, "Erased the user.").await
}
