//! A project's secrets and registry logins.

use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    tenant.require(Permission::InstanceRead)?;
    let (compute, project) = (&tenant.services.compute, tenant.project_paths()?);
    let secrets =
        compute.secrets(&tenant.ctx, &tenant.org, &tenant.project_ref()?, &tenant.sortable_paging()).await?;
    let lede =
        format!("For the instances of the project {}. A value is never shown again.", tenant.project()?.name);
    let unless = tenant.lacks(Permission::InstanceManage);
    let page = || {
        let table = Sorted::page(&secrets).named(|one| &one.name).by("Name", |one| &one.name).by("Set", |one| one.updated_at).table("Secrets")
            .column("Name", |secret| strong(&secret.name))
            .column("For", |secret| match &secret.registry {
                Some(registry) => two_lines(view! { <span class="breaks">{format!("Images from {registry}")}</span> }, secret.username.as_ref().map(|user| format!("As {user}"))),
                None => "A variable".into_any(),
            })
            .wide()
            .number("Set", |secret| when(secret.updated_at))
            .actions(|secret| {
                let here = project.secret(&secret.name);
                view! {
                    <LinkButton href=here.clone() label="Replace" look=Look::Quiet unless=unless.clone() />
                    <LinkButton href=format!("{here}/delete") label="Delete" look=Look::Quiet unless=unless.clone() />
                }
            })
            .or(view! {
                <Empty icon=LuKeyRound title="No secrets" text="Add a token to give to instances as a variable, or a login for private images." />
            });
        Page::new("Secrets")
            .lede(lede)
            .actions(view! {
                <LinkButton href=project.new_login() label="New registry login" icon=LuPlus unless=unless.clone() />
                <LinkButton href=project.new_secret() label="New secret" icon=LuPlus look=Look::Primary unless=unless.clone() />
            })
            .body(table)
    };
    tenant.render(page).await
}
