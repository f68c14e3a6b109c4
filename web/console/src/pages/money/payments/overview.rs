//! What the org has to pay, its card, and what it has paid.

use berth_kernel::{Error, Scope};
use berth_wire::{
    billing::AccountKind,
    invoices::Invoice,
    payments::{CreateCheckout, PaymentProfile},
};

use super::shown;
use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    let (billing, ctx, org) = (&tenant.services.billing, &tenant.ctx, &tenant.org);
    let (account, profile) = (billing.account(ctx, org).await?, billing.payment_profile(ctx, org).await?);
    let payments = billing.payments(ctx, Scope::Org(org), &tenant.sortable_paging()).await?;
    let unpaid = shown::unpaid(&tenant, org).await?;
    let (paths, unless) = (tenant.paths(), shown::no_card_use(&tenant, &profile));
    let page = || {
        let history =
            shown::history(&payments, false, |payment| format!("{}/{}", paths.payments(), payment.id));
        let means =
            profile.cards_accepted.then(|| means(&tenant, &profile, account.kind == AccountKind::Prepaid));
        Page::new("Payments")
            .lede("Payments go into the balance, which pays invoices.")
            .live()
            .actions(view! { <LinkButton href=paths.top_up() label="Top up" icon=LuPlus look=Look::Primary unless=unless.clone() /> })
            .body((shown::simulated(&profile), to_pay(&tenant, &unpaid, unless.clone()), means, history))
    };
    tenant.render(page).await
}

pub(super) fn path(tenant: &Tenant, rest: &str) -> String {
    format!("/orgs/{}{rest}", tenant.grant.org_name)
}

fn to_pay(tenant: &Tenant, unpaid: &[Invoice], unless: Option<String>) -> Option<AnyView> {
    let pay = |invoice: &Invoice| {
        let fields = vec![("invoice", invoice.id.to_string())];
        view! { <ActionButton action=path(tenant, "/checkout") label="Pay by card" fields=fields unless=unless.clone() /> }
    };
    let number = |invoice: &Invoice| {
        link(
            format!("{}/{}", tenant.paths().invoices(), invoice.id),
            invoice.number.clone().unwrap_or_default(),
        )
    };
    let table = Table::new("Unpaid invoices", unpaid)
        .column("Invoice", number)
        .number("Left to pay", |invoice| money(invoice.due, invoice.content.currency))
        .wide()
        .number("Due", |invoice| or_dash(invoice.due_at.map(date)))
        .actions(pay);
    (!unpaid.is_empty()).then(|| Card::new("To pay").body(table.view()))
}

fn means(tenant: &Tenant, profile: &PaymentProfile, is_prepaid: bool) -> AnyView {
    let unless = tenant.lacks(Permission::BillingManage);
    let (title, about, label) = match &profile.card {
        Some(card) => (
            format!("{} ending in {}", sentence_case(&card.brand), card.last4),
            format!(
                "It expires in {:02}/{}, and pays invoices when they fall due.",
                card.expiry_month, card.expiry_year
            ),
            "Replace card",
        ),
        None => (
            "No saved card".to_owned(),
            "A saved card pays invoices when they fall due.".to_owned(),
            "Save a card",
        ),
    };
    let remove = profile.card.is_some().then(|| {
        view! { <ActionButton action=path(tenant, "/card/remove") label="Remove card" look=Look::Quiet unless=unless.clone() /> }
    });
    let card = view! {
        <li>
            {two_lines(strong(title), Some(about))}
            <div class="buttons">
                {remove}
                <ActionButton action=path(tenant, "/checkout") label=label fields=vec![("save_card", "true".to_owned())] unless=unless.clone() />
            </div>
        </li>
    };
    let top_up = (is_prepaid || profile.auto_top_up.is_some()).then(|| {
        let shown = |amount| money(amount, profile.currency);
        let (title, about, label) = match profile.auto_top_up {
            Some(rule) => {
                let about = format!("It adds {} when less than {} is left.", shown(rule.amount), shown(rule.threshold));
                ("Automatic top-up is on", about, "Change")
            }
            None => ("Automatic top-up is off", "It charges the saved card before the balance runs out.".to_owned(), "Turn on"),
        };
        let end = profile.auto_top_up.map(|_| {
            view! { <ActionButton action=path(tenant, "/auto-top-up/end") label="Turn off" look=Look::Quiet unless=unless.clone() /> }
        });
        let unless = unless.clone().or_else(|| profile.card.is_none().then(|| "Save a card first.".to_owned()));
        view! {
            <li>
                {two_lines(strong(title), Some(about))}
                <div class="buttons">{end} <LinkButton href=path(tenant, "/auto-top-up") label=label unless=unless /></div>
            </li>
        }
    });
    Card::new("Card").body(view! { <ul class="items controls">{card} {top_up}</ul> })
}

pub async fn checkout(tenant: Tenant) -> Reply {
    tenant.require(Permission::BillingManage)?;
    let checkout = async {
        let request = read!(tenant.form, CreateCheckout { amount, invoice, save_card })?;
        tenant.services.billing.create_checkout(&tenant.writer()?, &tenant.org, request).await
    };
    match checkout.await {
        Ok(checkout) => shown::leave_for(&tenant, checkout),
        Err(Error::Repeated(first)) => {
            shown::leave_for(&tenant, serde_json::from_str(&first).map_err(Error::from)?)
        }
        refused => tenant.report(refused, &tenant.paths().payments(), "").await,
    }
}

pub async fn remove_card(tenant: Tenant) -> Reply {
    let removed = tenant.services.billing.remove_card(&tenant.writer()?, &tenant.org).await;
    tenant.report(removed, &tenant.paths().payments(), "Removed the card.").await
}
