//! Every org's payments, and where Berth and Stripe differ.

use berth_kernel::Scope;
use berth_wire::payments::Comparison;

use super::shown;
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let (billing, ctx) = (&operator.services.billing, &operator.ctx);
    let comparison = billing.comparison(ctx).await?;
    let payments = billing.payments(ctx, Scope::Installation, &operator.sortable_paging()).await?;
    let no_stripe = (!comparison.cards_accepted).then(|| "Stripe is not set up.".to_owned());
    let page = || {
        Page::new("Payments")
            .lede("Record a bank transfer from its org's page.")
            .live()
            .actions(view! {
                <LinkButton href="/admin/payments/webhooks" label="Webhooks" />
                <ActionButton
                    action="/admin/payments/compare"
                    label="Compare now"
                    icon=LuRefreshCw
                    unless=no_stripe.or(operator.lacks(Permission::FinanceManage))
                />
            })
            .body((
                comparison.cards_accepted.then(|| compared(&comparison)),
                shown::history(&payments, true, shown::admin_path),
            ))
    };
    operator.render(page).await
}

fn compared(comparison: &Comparison) -> AnyView {
    let outcome = match (comparison.running, &comparison.failure, comparison.finished_at) {
        (true, ..) => "Under way".to_owned(),
        (_, Some(failure), _) => format!("Stopped early. {failure}"),
        (_, _, None) => "None yet".to_owned(),
        _ => format!(
            "{} compared, {}",
            count(comparison.compared, "record"),
            count(comparison.differences.len(), "difference")
        ),
    };
    let facts =
        Facts::new().row("Latest", outcome).maybe("Finished", comparison.finished_at.map(really_when));
    let differences = (!comparison.differences.is_empty()).then(|| {
        Table::new("Differences", &comparison.differences)
            .column("Difference", |difference| {
                two_lines(difference.detail.clone(), Some(difference.reference.clone()))
            })
            .column("Kind", |difference| state(difference.kind))
            .column("Payment of", |one| shown::payment_of(one.org.as_ref(), one.payment_id))
            .wide()
            .number("Found", |difference| really_when(difference.found_at))
            .view()
    });
    Card::new("Comparison with Stripe")
        .note("Each hour, over the last 35 days.")
        .body((facts.view(), differences))
}

pub async fn compare(operator: Operator) -> Reply {
    let started = operator.services.billing.compare(&operator.writer()?).await;
    operator.report(started, "/admin/payments", "The comparison has started.").await
}
