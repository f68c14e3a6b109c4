//! One payment, for its org and for operators. A checkout comes back here.

use berth_wire::payments::{Payment, PaymentKind, PaymentState};

use super::shown;
use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    let payment = tenant.services.billing.payment(&tenant.ctx, &tenant.org, tenant.param("payment")?).await?;
    let paths = tenant.paths();
    // Someone who came from the price list has paid in order to go on.
    let wish = tenant.wish.as_ref().filter(|_| payment.state == PaymentState::Succeeded);
    let order = |offering| view! { <a class="button primary" href=paths::order(offering)>{format!("Order {offering}")}</a> };
    let onward = || view! { <LinkButton href=paths.billing() label="See the balance" /> {wish.map(order)} };
    tenant
        .render(|| page(&payment, &paths.invoices()).under("Payments", paths.payments()).actions(onward()))
        .await
}

pub async fn show_operator(operator: Operator) -> Reply {
    let payment = operator
        .services
        .billing
        .payment(&operator.ctx, &operator.param("org")?, operator.param("payment")?)
        .await?;
    let nothing_left =
        (!payment.left.is_positive()).then(|| "Nothing of this payment is left to refund.".to_owned());
    let (org, unless) = (&payment.org, operator.lacks(Permission::FinanceManage).or(nothing_left));
    let page = || {
        page(&payment, &format!("{}/invoices", paths::admin("orgs", org)))
            .under("Payments", "/admin/payments")
            .under(org.as_str(), shown::admin_list(org))
            .actions(view! { <LinkButton href=format!("{}/refund", shown::admin_path(&payment)) label="Refund" icon=LuUndo2 unless=unless /> })
    };
    operator.render(page).await
}

fn page(payment: &Payment, invoices: &str) -> Page {
    let shown = |amount| money(amount, payment.currency);
    let is_checkout =
        matches!(payment.kind, PaymentKind::TopUp | PaymentKind::Invoice | PaymentKind::SaveCard);
    let lede = match payment.state {
        PaymentState::Succeeded if payment.kind == PaymentKind::SaveCard => "The card was saved.".to_owned(),
        PaymentState::Succeeded => format!("{} was paid in.", shown(payment.amount)),
        PaymentState::Pending if is_checkout => {
            "Stripe has not confirmed this yet. A checkout that is left unfinished expires after an hour."
                .to_owned()
        }
        PaymentState::Pending => "Stripe has not confirmed this yet.".to_owned(),
        PaymentState::NeedsAuthentication => {
            "The bank wants the card's holder to confirm. Pay through a checkout instead.".to_owned()
        }
        PaymentState::Failed | PaymentState::Expired => "Nothing was paid in.".to_owned(),
    };
    let facts = Facts::new()
        .maybe("Amount", payment.amount.is_positive().then(|| shown(payment.amount)))
        .maybe("Invoice", payment.invoice_id.map(|id| link(format!("{invoices}/{id}"), "Open the invoice")))
        .maybe("Reference", payment.reference.as_ref().map(mono))
        .maybe("Failure", payment.failure.clone())
        .row("Started", when(payment.created_at))
        .row("Id", mono(payment.id));
    let refunds = (!payment.refunds.is_empty()).then(|| {
        let table = Table::new("Refunds", &payment.refunds)
            .column("Reason", |refund| two_lines(refund.reason.clone(), refund.failure.clone()))
            .column("State", |refund| state(refund.state))
            .number("Amount", |refund| shown(refund.amount))
            .wide()
            .number("Started", |refund| when(refund.created_at));
        Card::new("Refunds").body(table.view())
    });
    let disputes = (!payment.disputes.is_empty()).then(|| {
        let table = Table::new("Disputes", &payment.disputes)
            .column("Reason", |dispute| {
                two_lines(sentence_case(&dispute.reason), Some(dispute.reference.clone()))
            })
            .column("State", |dispute| state(dispute.state))
            .number("Amount", |dispute| shown(dispute.amount))
            .wide()
            .number("Opened", |dispute| when(dispute.created_at));
        Card::new("Disputes").body(table.view())
    });
    Page::new(&payment.description).lede(lede).live().badges(state(payment.state)).body((
        Card::new("Details").body(facts.view()),
        refunds,
        disputes,
    ))
}
