//! A service account: its keys, the workloads that it trusts, and why it has each permission.

use berth_kernel::Error;
use berth_types::{Ref, TokenId};
use berth_wire::credentials::{ServiceAccount, Token, TokenKind, Trust};

use crate::pages::{
    prelude::*,
    shared::{permissions, tokens},
};

/// The account in the path, and the address of its page.
pub(super) async fn load(tenant: &Tenant) -> Result<(ServiceAccount, String)> {
    let account =
        tenant.services.iam.service_account(&tenant.ctx, &tenant.org, &tenant.param("account")?).await?;
    let href = tenant.paths().service_account(&account.name);
    Ok((account, href))
}

/// A narrow page under the account's.
pub(super) fn subpage(tenant: &Tenant, account: &ServiceAccount, title: impl Into<String>) -> Page {
    let paths = tenant.paths();
    Page::new(title)
        .under("Service accounts", paths.service_accounts())
        .under(&account.name, paths.service_account(&account.name))
        .narrow()
}

/// The key in the path. A rotated key shares its name with its successor, so links use ids.
pub(super) async fn load_key(tenant: &Tenant, account: &ServiceAccount) -> Result<Token> {
    let (wanted, mut query) = (tenant.param::<Ref<TokenId>>("key")?, WHOLE.clone());
    loop {
        let keys = tenant.services.iam.keys(&tenant.ctx, &tenant.org, &account.id.into(), &query).await?;
        if let Some(key) = keys.items.into_iter().find(|key| wanted.matches(key.id, &key.name)) {
            return Ok(key);
        }
        query.cursor = Some(keys.next_cursor.ok_or(Error::NotFound("key"))?);
    }
}

pub async fn show(tenant: Tenant) -> Reply {
    let ((account, here), paths) = (load(&tenant).await?, tenant.paths());
    let (iam, ctx, org, which) = (&tenant.services.iam, &tenant.ctx, &tenant.org, account.id.into());
    let (reasons, unless) =
        (iam.service_account_access(ctx, org, &which).await?, tenant.lacks(Permission::AccessManage));
    let credentials = match unless {
        None => {
            Some((iam.keys(ctx, org, &which, &tenant.paging()).await?, iam.trusts(ctx, org, &which).await?))
        }
        Some(_) => None,
    };
    let page = || {
        let credentials = credentials
            .map(|(keys, trusts)| (keys_card(&keys, &here), trusts_card(&tenant, &account, &trusts, &here)));
        let lede = match &account.role {
            Some(role) => format!("Its own role is {role}. A key's scope can narrow what it may do."),
            None => "It has no role of its own, and holds only what is bound to it.".to_owned(),
        };
        Page::new(&account.name)
            .under("Service accounts", paths.service_accounts())
            .lede(lede)
            .actions(view! {
                <LinkButton href=format!("{here}/role") label="Change role" icon=LuPencil unless=unless.clone() />
                <LinkButton
                    href=paths::with(&paths.new_binding(), "subject", account.id)
                    label="Bind a role"
                    icon=LuLink
                    unless=unless.clone()
                />
                <LinkButton
                    href=format!("{here}/delete")
                    label="Delete account"
                    icon=LuTrash2
                    look=Look::Danger
                    unless=unless.clone()
                />
                <LinkButton href=format!("{here}/new-key") label="New key" icon=LuPlus look=Look::Primary unless=unless />
            })
            .body((credentials, permissions::explanation(&reasons, &paths)))
    };
    tenant.render(page).await
}

fn keys_card(keys: &berth_wire::Page<Token>, here: &str) -> AnyView {
    let table = Table::paged("Keys", keys)
        .column("Name", |key| two_lines(strong(&key.name), Some(format!("…{}", key.hint))))
        .wide()
        .column("Scope", |key| {
            let permissions = key
                .permissions
                .as_ref()
                .and_then(joined)
                .unwrap_or_else(|| "All that the account may".to_owned());
            two_lines(permissions, key.project.as_ref().map(|project| format!("In the project {project}")))
        })
        .wide()
        .column("From", |key| joined(&key.allowed_ips).unwrap_or_else(|| "Anywhere".to_owned()))
        .column("Last used", tokens::last_use)
        .wide()
        .column("Expires", tokens::expiry)
        .actions(|key| {
            let path = format!("{here}/keys/{}", key.id);
            let unless = (key.kind != TokenKind::Key)
                .then(|| "A workload exchanges for a new token instead.".to_owned());
            view! {
                <LinkButton href=format!("{path}/rotate") label="Rotate" look=Look::Quiet unless=unless />
                <LinkButton href=format!("{path}/delete") label="Delete" look=Look::Quiet />
            }
        })
        .or(view! { <Empty icon=LuKeyRound title="No keys" text="Make one, and give it to the program." /> });
    Card::new("Keys").body(table)
}

fn trusts_card(tenant: &Tenant, account: &ServiceAccount, trusts: &[Trust], here: &str) -> AnyView {
    let item = |trust: &Trust| {
        let facts = Facts::new()
            .row("Issuer", mono(&trust.issuer))
            .row("Audience", mono(&trust.audience))
            .row("Subject", mono(&trust.subject))
            .maybe(
                "Claims",
                joined(trust.claims.iter().map(|(name, value)| format!("{name}={value}"))).map(mono),
            );
        view! {
            <li>
                {two_lines(strong(&trust.name), None)}
                <LinkButton href=format!("{here}/trusts/{}/delete", trust.name) label="Delete" look=Look::Quiet />
                {facts.view()}
            </li>
        }
    };
    let list = (!trusts.is_empty()).then(|| {
        view! {
            <ul class="items controls">{trusts.iter().map(item).collect_view()}</ul>
            <p class="prose">"With its own token in " <code>"ID_TOKEN"</code> ", a workload runs:"</p>
            <Code text=exchange(tenant, account) what="command" />
        }
    });
    Card::new("Trusted workloads")
        .note("A CI job, for example, can exchange its OpenID Connect token for one of this account's that lasts an hour, and so needs no key.")
        .aside(view! { <LinkButton href=format!("{here}/new-trust") label="Trust a workload" icon=LuPlus /> })
        .body(list)
}

fn exchange(tenant: &Tenant, account: &ServiceAccount) -> String {
    let (url, org, account) =
        (shell_word(&tenant.settings().url("/v1/workload-tokens")), &tenant.grant.org_name, &account.name);
    let body = format!(r#"'{{"org":"{org}","service_account":"{account}","token":"'"$ID_TOKEN"'"}}'"#);
    format!("curl {url} \\\n  -H 'Content-Type: application/json' \\\n  -d {body}")
}
