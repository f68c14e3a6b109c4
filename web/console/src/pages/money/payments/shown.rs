//! What the pages about payments share.

use berth_kernel::Scope;
use berth_types::{Name, OrgId, PaymentId, Ref};
use berth_wire::{
    invoices::{Invoice, InvoiceFilter, InvoiceState},
    payments::{Checkout, DifferenceKind, DisputeState, Payment, PaymentProfile, PaymentState, RefundState},
};

use crate::pages::prelude::*;

macro_rules! states {
    ($($type:ident { $($variant:ident = $label:literal $tone:ident),+ })+) => {$(
        impl Label for $type {
            fn label(self) -> &'static str {
                match self { $(Self::$variant => $label),+ }
            }
        }

        impl State for $type {
            fn tone(self) -> Tone {
                match self { $(Self::$variant => Tone::$tone),+ }
            }
        }
    )+};
}

states! {
    PaymentState {
        Pending = "Pending" Busy, Succeeded = "Succeeded" Good, Failed = "Failed" Bad,
        NeedsAuthentication = "Needs authentication" Warning, Expired = "Expired" Plain
    }
    RefundState { Pending = "Pending" Busy, Succeeded = "Refunded" Good, Failed = "Failed" Bad }
    DisputeState {
        Inquiry = "Inquiry" Warning, Closed = "Closed" Plain, Open = "Open" Warning, Won = "Payment stands" Good,
        Lost = "Payment reversed" Bad
    }
    DifferenceKind {
        Missed = "Caught up" Plain, Unknown = "Not in Berth" Bad, Mismatch = "Differs" Bad, Missing = "Not in Stripe" Bad
    }
}

pub fn admin_list(org: impl std::fmt::Display) -> String {
    format!("{}/payments", paths::admin("orgs", org))
}

pub fn admin_path(payment: &Payment) -> String {
    format!("{}/{}", admin_list(&payment.org), payment.id)
}

/// An org's name as a link to its payment, for what Stripe has reported. That may match no payment.
pub fn payment_of(org: Option<&Name>, payment: Option<PaymentId>) -> AnyView {
    or_dash(org.zip(payment).map(|(org, id)| link(format!("{}/{id}", admin_list(org)), org.as_str())))
}

pub fn history(
    payments: &berth_wire::Page<Payment>,
    with_org: bool,
    path: impl Fn(&Payment) -> String,
) -> AnyView {
    let amount = |payment: &Payment| {
        let back = (payment.state == PaymentState::Succeeded && payment.left != payment.amount)
            .then(|| format!("{} went back", money(payment.amount - payment.left, payment.currency)));
        two_lines(money(payment.amount, payment.currency), back)
    };
    Sorted::page(payments).named(|one| format!("{} {}", one.description, one.org)).by("Org", |one| &one.org).by("State", |one| one.state).by("Amount", |one| (one.currency, one.amount)).by("Started", |one| one.created_at).table("Payments")
        .keyed(|payment| payment.id)
        .column("Payment", |payment| link(path(payment), &payment.description))
        .each(with_org.then_some(()), |table, ()| table.column("Org", |payment| payment.org.to_string()))
        .column("State", |payment| state(payment.state))
        .number("Amount", amount)
        .wide()
        .number("Started", |payment| when(payment.created_at))
        .or(view! { <Empty icon=LuCreditCard title="No payments" text="Card payments and bank transfers appear here." /> })
}

/// Those that are due first.
pub async fn unpaid(visit: &Visit, org: &Ref<OrgId>) -> Result<Vec<Invoice>> {
    let mut unpaid = Vec::new();
    for state in [InvoiceState::Overdue, InvoiceState::Open] {
        let filter = InvoiceFilter { kind: None, state: Some(state) };
        unpaid.extend(
            visit.services.billing.invoices(&visit.ctx, Scope::Org(org), &filter, WHOLE).await?.items,
        );
    }
    Ok(unpaid)
}

/// Why the caller cannot use a card, for a disabled button.
pub fn no_card_use(tenant: &Tenant, profile: &PaymentProfile) -> Option<String> {
    let no_cards = (!profile.cards_accepted)
        .then(|| "This installation takes no cards. Pay by bank transfer.".to_owned());
    no_cards.or_else(|| tenant.lacks(Permission::BillingManage))
}

pub fn simulated(profile: &PaymentProfile) -> Option<AnyView> {
    let text = "Card payments here are simulated. No money moves.";
    profile.simulated.then(|| view! { <Notice text=text /> }.into_any())
}

pub fn leave_for(visit: &Visit, checkout: Checkout) -> Reply {
    visit.lead_away(checkout.url, "Going to checkout", "You enter your card there, and come back afterwards.")
}
