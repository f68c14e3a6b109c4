//! The org's directory: where SCIM connects, its key, and the people that it has sent.

use berth_kernel::Error;
use berth_types::{Name, Ref};
use berth_wire::{
    access::CreateRole,
    credentials::{CreateKey, CreateServiceAccount, Token},
    sso::DirectoryUser,
};

use super::sections;
use crate::pages::prelude::*;

/// The name of the directory's service account, and of its role.
const SCIM: &str = "scim";

pub async fn show(tenant: Tenant) -> Reply {
    let (iam, ctx, org) = (&tenant.services.iam, &tenant.ctx, &tenant.org);
    let (base, people) =
        (iam.scim_base(ctx, org).await?, iam.directory_users(ctx, org, &tenant.paging()).await?);
    let account = found(iam.service_account(ctx, org, &Ref::Name(name(SCIM)?)).await)?;
    let page = || {
        let keys = account.map(|account| more(tenant.paths().service_account(account.name), "Its keys"));
        let connection = Card::new("Connection")
            .note("Give your identity provider this base URL, and a key as its bearer token.")
            .aside(keys)
            .body(view! {
                <Code text=base what="base URL" />
                <p class="prose">
                    "The key belongs to the service account scim, whose role holds only directory.manage. \
                     Both are created if they are missing."
                </p>
                <PostForm submit="Create SCIM key" unless=tenant.lacks(Permission::AccessManage)>""</PostForm>
            });
        sections::in_settings(&tenant, "Directory")
            .lede("Your identity provider sends people and groups through SCIM 2.0. Deactivating someone there ends their access here at once.")
            .body((sections::settings(&tenant), connection, Card::new("People").body(table(&tenant, &people))))
    };
    tenant.render(page).await
}

fn table(tenant: &Tenant, people: &berth_wire::Page<DirectoryUser>) -> AnyView {
    let text = "Turn provisioning on at your identity provider, and assign people to this application.";
    Table::paged("People", people)
        .column("User name", |person| {
            let name = person.user_name.clone();
            let name = person
                .member
                .map_or_else(|| name.clone().into_any(), |id| link(tenant.paths().member(id), &name));
            let name = two_lines(name, person.email.clone().filter(|email| *email != person.user_name));
            view! { <div class="breaks">{name}</div> }
        })
        .column("State", |person| match (person.active, person.member) {
            (false, _) => view! { <Badge text="Deactivated" /> },
            (true, None) => view! { <Badge tone=Tone::Warning text="Not signed in yet" /> },
            (true, Some(_)) => view! { <Badge tone=Tone::Good text="Member" /> },
        })
        .or(view! { <Empty icon=LuUsers title="Nobody has been sent" text=text /> })
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let base = tenant.services.iam.scim_base(&tenant.ctx, &tenant.org).await?;
    tenant.require_sensitive(Permission::AccessManage)?;
    let key = create_key(&tenant).await;
    let Some(key) = tenant.accept(key)? else { return show(tenant).await };
    let page = || {
        let back = tenant.paths().directory();
        sections::in_settings(&tenant, "New SCIM key").under("Directory", &back).narrow().body(view! {
            <ShownOnce secret=key.token what="key" />
            {Card::new("Base URL").body(view! { <Code text=base what="base URL" /> })}
            <div><LinkButton href=back label="Done" look=Look::Primary /></div>
        })
    };
    tenant.render(page).await
}

/// A role or an account that exists is never changed: someone who holds less may have a key of it.
async fn create_key(tenant: &Tenant) -> Result<Token> {
    let (iam, ctx, org, scim) = (&tenant.services.iam, &tenant.ctx, &tenant.org, name(SCIM)?);
    let (account, permissions) = (Ref::Name(scim.clone()), vec![Permission::DirectoryManage]);
    if found(iam.service_account(ctx, org, &account).await)?.is_none() {
        if found(iam.role(ctx, org, &Ref::Name(scim.clone())).await)?.is_none() {
            let role =
                CreateRole { name: scim.clone(), display_name: None, permissions: permissions.clone() };
            iam.create_role(ctx, org, role).await?;
        }
        iam.create_service_account(ctx, org, CreateServiceAccount { name: scim.clone(), role: Some(scim) })
            .await?;
    }
    let reasons = iam.service_account_access(ctx, org, &account).await?;
    if !reasons.iter().any(|reason| reason.permissions.contains(&Permission::DirectoryManage)) {
        return Err(Error::conflict(
            "in_use",
            "The service account scim lacks directory.manage. Check who has its keys and give it that, or delete it and its role.",
        ));
    }
    let now = tenant.now();
    let (hour, minute, second) = now.time().as_hms();
    let name = name(&format!("scim-{}-{hour:02}{minute:02}{second:02}", now.date()))?;
    let key = CreateKey {
        name,
        expires_at: None,
        permissions: Some(permissions),
        project: None,
        allowed_ips: Vec::new(),
    };
    iam.create_key(&tenant.writer()?, org, &account, key).await
}

fn name(text: &str) -> Result<Name> {
    text.parse().map_err(Error::internal)
}

fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound(_)) => Ok(None),
        other => other.map(Some),
    }
}
