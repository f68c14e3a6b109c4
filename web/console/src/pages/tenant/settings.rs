//! The org's settings.

use berth_wire::{
    iam::UpdateOrg,
    spending::{Closing, ClosingState},
};

use super::sections;
use crate::pages::{prelude::*, shared::names::retitle_form};

pub async fn show(tenant: Tenant) -> Reply {
    let org = tenant.services.iam.org(&tenant.ctx, &tenant.org).await?;
    let closing = match tenant.lacks(Permission::BillingRead) {
        None => tenant.services.compute.standing(&tenant.ctx, &tenant.org).await?.closing,
        Some(_) => None,
    };
    let page = || {
        let form = retitle_form(&org.display_name, org.version, tenant.lacks(Permission::OrgUpdate));
        let facts = Facts::new()
            .row("Name", org.name.clone())
            .row("Currency", org.currency.as_str())
            .row("Your role", role_name(tenant.grant.role.as_deref()))
            .row("Created", exact_time(org.created_at))
            .row("Id", copyable(org.id, "org id"));
        Page::new("Settings").lede("The org's name, and who owns it.").body(view! {
            {sections::settings(&tenant)}
            <div class="split">
                <div class="column">{Card::new("Name").body(form)} {ownership(&tenant, closing)}</div>
                {Card::new("Details").body(facts.view())}
            </div>
        })
    };
    tenant.render(page).await
}

fn ownership(tenant: &Tenant, closing: Option<Closing>) -> AnyView {
    let item = |title: &'static str, effect: &str, href: String, label, look| {
        view! {
            <li>
                {two_lines(strong(title), Some(effect.to_owned()))}
                <LinkButton href=href label=label look=look unless=tenant.lacks(Permission::OrgOwn) />
            </li>
        }
    };
    let paths = tenant.paths();
    let transfer = item(
        "Transfer the org",
        "Another member becomes an owner, and you an admin.",
        paths.transfer(),
        "Transfer",
        Look::Plain,
    );
    let close = match &closing {
        None => item(
            "Close the org",
            "After time to fetch its data, everyone loses access to it for good.",
            paths.close(),
            "Close",
            Look::Danger,
        )
        .into_any(),
        Some(closing) => {
            let begun =
                (closing.state != ClosingState::Waiting).then(|| "Its data is being destroyed.".to_owned());
            let (effect, unless) = (
                format!("Its data is destroyed at {}.", exact_time(closing.destroy_at)),
                tenant.lacks(Permission::OrgOwn).or(begun),
            );
            view! {
                <li>
                    {two_lines(strong("The org is closing"), Some(effect))}
                    <div class="inline">
                        <LinkButton href=paths.close() label="Change the time" unless=unless.clone() />
                        <ActionButton action=format!("{}/cancel", paths.close()) label="Keep it open" unless=unless />
                    </div>
                </li>
            }
            .into_any()
        }
    };
    let export = tenant.lacks(Permission::OrgOwn).is_none().then(|| {
        let holds = "Members, instances, orders, usage and invoices, as JSON Lines.".to_owned();
        view! {
            <li>
                {two_lines(strong("Export its records"), Some(holds))}
                <a class="button" href=format!("{}/export", paths.settings()) download="">"Download"</a>
            </li>
        }
    });
    Card::new("Ownership").body(view! { <ul class="items controls">{export} {transfer} {close}</ul> })
}

pub async fn export(tenant: Tenant) -> Reply {
    tenant.download(tenant.services.compute.export_org(&tenant.ctx, &tenant.org).await?)
}

pub async fn submit(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::OrgUpdate)?;
    let request = tenant
        .form
        .get("display_name")
        .map(|name| UpdateOrg { display_name: Some(name), ..UpdateOrg::default() });
    let org = async { tenant.services.iam.update_org(&tenant.writer()?, &tenant.org, request?).await }.await;
    let Some(_) = tenant.accept(org)? else { return show(tenant).await };
    tenant.done(&tenant.paths().settings(), "Saved.").await
}
