//! The org's webhooks.

use super::webhook::health;
use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    let webhooks = tenant.services.webhooks.list(&tenant.ctx, &tenant.org, &tenant.sortable_paging()).await?;
    let paths = tenant.paths();
    let page = || {
        let table = Sorted::page(&webhooks)
            .named(|one| &one.name)
            .by("Name", |one| &one.name)
            .by("Created", |one| one.created_at)
            .table("Webhooks")
            .keyed(|webhook| webhook.id)
            .column("Name", |webhook| {
                // The rest of a URL is long, and often a secret.
                let host = webhook.url.split(['/', '?', '#']).nth(2).map(str::to_owned);
                two_lines(link(paths.webhook(&webhook.name), &webhook.name), host)
            })
            .column("State", health)
            .wide()
            .column("Events", |webhook| match &webhook.event_types[..] {
                [first, second, rest @ ..] if rest.len() > 1 => {
                    (mono(format!("{first}, {second}")), format!(" and {} more", rest.len())).into_any()
                }
                all => mono(all.join(", ")),
            })
            .wide()
            .number("Created", |webhook| when(webhook.created_at))
            .or(view! {
                <Empty
                    icon=LuWebhook
                    title="No webhooks"
                    text="Create one to hear when an instance fails, an order waits or an invoice is issued."
                />
            });
        Page::new("Webhooks")
            .lede("This org's events are posted to your URLs, signed as Standard Webhooks specifies.")
            .live()
            .actions(view! {
                <LinkButton href=paths.new_webhook() label="New webhook" icon=LuPlus look=Look::Primary />
            })
            .body(table)
    };
    tenant.render(page).await
}
