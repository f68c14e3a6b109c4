//! One org's payments, for operators.

use berth_kernel::Scope;

use super::shown;
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let (billing, org) = (&operator.services.billing, operator.param("org")?);
    let account = billing.account(&operator.ctx, &org).await?;
    let payments = billing.payments(&operator.ctx, Scope::Org(&org), &operator.sortable_paging()).await?;
    let home = paths::admin("orgs", &account.org);
    let page = || {
        Page::new(format!("Payments of {}", account.org))
            .under("Orgs", "/admin/orgs")
            .under(&account.org_display_name, &home)
            .lede(format!("Its balance is {}.", money(account.balance, account.currency)))
            .actions(view! {
                <LinkButton
                    href=format!("{home}/new-transfer")
                    label="Record a transfer"
                    icon=LuPlus
                    look=Look::Primary
                    unless=operator.lacks(Permission::FinanceManage)
                />
            })
            .body(shown::history(&payments, false, shown::admin_path))
    };
    operator.render(page).await
}
