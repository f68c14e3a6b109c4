//! The org's service accounts.

use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    let accounts =
        tenant.services.iam.service_accounts(&tenant.ctx, &tenant.org, &tenant.sortable_paging()).await?;
    let paths = tenant.paths();
    let page = || {
        let table = Sorted::page(&accounts)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("Role", |one| &one.role)
            .by("Created", |one| one.created_at)
            .table("Service accounts")
            .column("Name", |account| link(paths.service_account(&account.name), &account.name))
            .column("Role", |account| role_name(account.role.as_deref()))
            .number("Created", |account| when(account.created_at))
            .or(view! {
                <Empty
                    icon=LuBot
                    title="No service accounts"
                    text="Create one for each pipeline or script, then give it a key."
                />
            });
        Page::new("Service accounts")
            .lede("A role in this org for a program. It stays when people leave.")
            .actions(view! {
                <LinkButton
                    href=paths.new_service_account()
                    label="New service account"
                    icon=LuPlus
                    look=Look::Primary
                    unless=tenant.lacks(Permission::AccessManage)
                />
            })
            .body(table)
    };
    tenant.render(page).await
}
