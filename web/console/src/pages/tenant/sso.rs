//! Single sign-on: the org's provider, its domains and groups, and what the org requires of a sign-in.

use berth_kernel::Scope;
use berth_wire::{
    access::{Group, GroupSource},
    iam::{Org, UpdateOrg},
    sso::{CreateDomain, OrgDomain, Provider},
};

use super::{members::role_names, sections};
use crate::pages::{prelude::*, shared::provider};

pub async fn show(tenant: Tenant) -> Reply {
    let (iam, ctx, which) = (&tenant.services.iam, &tenant.ctx, &tenant.org);
    let (connected, domains) =
        (provider::load(&tenant, Scope::Org(which)).await?, iam.domains(ctx, which).await?);
    let (org, mut groups) = (iam.org(ctx, which).await?, iam.groups(ctx, which, WHOLE).await?.items);
    groups.retain(|group| group.source == GroupSource::Provider);
    let page = || {
        let lede = format!(
            "Colleagues type their work address at {}, and sign in at your provider.",
            tenant.settings().url("/sso")
        );
        sections::in_settings(&tenant, "Single sign-on").lede(lede).body(view! {
            {sections::settings(&tenant)}
            <div class="halves">
                <div class="column">{provider_card(&tenant, connected.as_ref())} {domains_card(&tenant, &domains)}</div>
                <div class="column">{groups_card(&tenant, &groups)} {requirements(&tenant, &org)}</div>
            </div>
        })
    };
    tenant.render(page).await
}

/// Whether this browser has signed in through the org's provider.
fn vouched(tenant: &Tenant) -> bool {
    tenant.ctx.credential().is_some_and(|own| own.vouched_by.contains(&tenant.grant.org))
}

fn provider_card(tenant: &Tenant, provider: Option<&Provider>) -> AnyView {
    let (card, here) = (Card::new("Identity provider"), tenant.paths().sso());
    let form = format!("{here}/provider");
    let Some(provider) = provider else {
        let action =
            view! { <LinkButton href=form label="Connect a provider" look=Look::Primary /> }.into_any();
        let text = "Any provider that speaks OpenID Connect will do.";
        return card
            .body(view! { <Empty icon=LuShieldCheck title="None is connected" text=text action=action /> });
    };
    let (tone, tested) = if vouched(tenant) {
        (Tone::Good, "Signed in through it")
    } else {
        (Tone::Plain, "Not signed in through it")
    };
    let facts = Facts::new()
        .row("Name", provider.display_name.clone())
        .row("Issuer", mono(&provider.issuer))
        .row("Client id", mono(&provider.client_id))
        .row("Redirect URI", copyable(&provider.redirect_uri, "redirect URI"))
        .row("Newcomers get", role_name(provider.default_role.as_deref()))
        .row("This browser", view! { <Badge tone=tone text=tested /> });
    let note = "A test links your account to the identity that you sign in with. Verify its domain first.";
    card.note(note).body(view! {
        {facts.view()}
        <div class="inline">
            <ActionButton
                action=format!("/sso/{}/link", tenant.grant.org_name)
                fields=vec![("next", here)]
                label="Test sign-in"
                icon=LuLogIn
            />
            <LinkButton href=&form label="Edit" icon=LuPencil />
            <LinkButton href=format!("{form}/delete") label="Disconnect" look=Look::Danger />
        </div>
    })
}

fn domains_card(tenant: &Tenant, domains: &[OrgDomain]) -> AnyView {
    let item = |domain: &OrgDomain| {
        let (path, open) =
            (format!("{}/domains/{}", tenant.paths().sso(), domain.name), domain.verified_at.is_none());
        let (tone, text) = if open { (Tone::Warning, "Not verified") } else { (Tone::Good, "Verified") };
        let record = Facts::new()
            .row("TXT record", copyable(&domain.record_name, "record name"))
            .row("Value", copyable(&domain.record_value, "record value"));
        let advice = open.then(|| "Publish this record, then verify.".to_owned());
        view! {
            <li>
                {two_lines(strong(&domain.name), advice)}
                <Badge tone=tone text=text />
                {open.then(|| view! { <ActionButton action=format!("{path}/verify") label="Verify" /> })}
                <LinkButton href=format!("{path}/delete") label="Remove" look=Look::Quiet />
                {open.then(|| record.view())}
            </li>
        }
    };
    let hint = match tenant.settings().demo {
        Some(_) => "In the demo, one that ends in .example verifies at once.",
        None => "The part of your colleagues' addresses after the @.",
    };
    Card::new("Domains").note("The provider can bring in only people whose address is in a verified domain.").body(view! {
        {(!domains.is_empty()).then(|| view! { <ul class="items controls">{domains.iter().map(item).collect_view()}</ul> })}
        <PostForm submit="Add domain" look=Look::Plain><Input name="name" label="Domain" hint=hint /></PostForm>
    })
}

fn groups_card(tenant: &Tenant, groups: &[Group]) -> AnyView {
    let paths = tenant.paths();
    let table = Table::new("Mapped groups", groups)
        .column("At the provider", |group| or_dash(group.external_name.as_ref().map(mono)))
        .column("Group", |group| link(paths.group(&group.name), &group.name))
        .column("Roles", |group| or_dash(role_names(&group.roles)))
        .or(view! { <p class="prose">"None yet, so people get only the role for newcomers."</p> });
    let unless = tenant.lacks(Permission::AccessManage);
    Card::new("Mapped groups")
        .note("Each sign-in sets who is in them.")
        .aside(view! { <LinkButton href=paths.new_group() label="Map a group" icon=LuPlus unless=unless /> })
        .body(table)
}

fn requirements(tenant: &Tenant, org: &Org) -> AnyView {
    let item = |field, title: &'static str, on: bool, effect: &str, obstacle: Option<&str>| {
        let (tone, text, label) = if on {
            (Tone::Good, "Required", "Stop requiring")
        } else {
            (Tone::Plain, "Optional", "Require")
        };
        view! {
            <li>
                {two_lines(strong(title), Some(effect.to_owned()))}
                <Badge tone=tone text=text />
                <ActionButton
                    action=format!("{}/requirements", tenant.paths().sso())
                    fields=vec![(field, (!on).to_string())]
                    label=label
                    unless=obstacle.filter(|_| !on).map(str::to_owned)
                />
            </li>
        }
    };
    let shown = tenant
        .ctx
        .credential()
        .is_some_and(|own| own.second_factor || own.second_factor_for.contains(&org.id));
    let sso = item(
        "require_sso",
        "Single sign-on",
        org.require_sso,
        "Members get in only through the provider. If it fails, an owner can still get in with a password and a second factor, so set both up first.",
        (!vouched(tenant)).then_some("Connect a provider, and test the sign-in yourself first."),
    );
    let factor = item(
        "require_second_factor",
        "Second factor",
        org.require_second_factor,
        "Members who have none are asked to set one up. One that the provider checked counts.",
        (!shown).then_some("Sign in with a second factor yourself first."),
    );
    Card::new("Requirements")
        .note("They count from each member's next request, and not for service accounts.")
        .body(view! { <ul class="items controls">{sso} {factor}</ul> })
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    let domain = async {
        let request = read!(tenant.form, CreateDomain { name })?;
        tenant.services.iam.create_domain(&tenant.writer()?, &tenant.org, request).await
    }
    .await;
    let Some(domain) = tenant.accept(domain)? else { return show(tenant).await };
    tenant
        .done(
            &tenant.paths().sso(),
            format!("Added {}. Publish its TXT record, then verify it.", domain.name),
        )
        .await
}

pub async fn verify(tenant: Tenant) -> Reply {
    let domain = tenant.param("domain")?;
    let verified = tenant.services.iam.verify_domain(&tenant.writer()?, &tenant.org, &domain).await;
    tenant.report(verified, &tenant.paths().sso(), format!("Verified {domain}.")).await
}

pub async fn require(tenant: Tenant) -> Reply {
    tenant.require(Permission::SecurityManage)?;
    let request = UpdateOrg {
        display_name: None,
        require_second_factor: tenant.form.get("require_second_factor")?,
        require_sso: tenant.form.get("require_sso")?,
    };
    let updated = tenant.services.iam.update_org(&tenant.writer()?, &tenant.org, request).await;
    tenant.report(updated, &tenant.paths().sso(), "Saved the requirement.").await
}

/// A narrow page under this one.
pub(super) fn subpage(tenant: &Tenant, title: impl Into<String>) -> Page {
    sections::in_settings(tenant, title).under("Single sign-on", tenant.paths().sso()).narrow()
}
