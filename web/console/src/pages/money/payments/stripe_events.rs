//! The webhooks that Stripe has sent.

use super::shown;
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let events = operator.services.billing.stripe_events(&operator.ctx, &operator.paging()).await?;
    let page = || {
        let table = Table::paged("Webhooks", &events)
            .column("Event", |event| two_lines(event.kind.clone(), Some(event.reference.clone())))
            .column("Payment of", |event| shown::payment_of(event.org.as_ref(), event.payment_id))
            .number("Arrivals", |event| grouped(event.deliveries))
            .wide()
            .number("First", |event| really_when(event.received_at))
            .or(view! { <Empty icon=LuWebhook title="No webhooks" text="Stripe sends them to /v1/stripe-events." /> });
        Page::new("Webhooks")
            .under("Payments", "/admin/payments")
            .lede("Those of the last 90 days. One that arrives again has no effect.")
            .body(table)
    };
    operator.render(page).await
}
