//! A webhook: where it sends what, how that is going, and its log of deliveries.

use berth_wire::webhooks::{UpdateWebhook, Webhook, WebhookDelivery, WebhookDeliveryFilter};

use super::delivery::outcome;
use crate::pages::prelude::*;

const TABS: &[(&str, &str)] =
    &[("", "All"), ("pending", "Pending"), ("failed", "Failed"), ("succeeded", "Succeeded")];

/// The webhook in the path, and the address of its page.
pub(super) async fn load(tenant: &Tenant) -> Result<(Webhook, String)> {
    let webhook = tenant.services.webhooks.get(&tenant.ctx, &tenant.org, &tenant.param("webhook")?).await?;
    let href = tenant.paths().webhook(&webhook.name);
    Ok((webhook, href))
}

pub(super) fn under(tenant: &Tenant, webhook: &Webhook, title: impl Into<String>) -> Page {
    let paths = tenant.paths();
    Page::new(title).under("Webhooks", paths.webhooks()).under(&webhook.name, paths.webhook(&webhook.name))
}

/// A narrow page under the webhook's.
pub(super) fn subpage(tenant: &Tenant, webhook: &Webhook, title: impl Into<String>) -> Page {
    under(tenant, webhook, title).narrow()
}

pub(super) fn health(webhook: &Webhook) -> AnyView {
    let (tone, text) = match webhook {
        Webhook { disabled_reason: Some(_), .. } => (Tone::Bad, "Disabled"),
        Webhook { enabled: false, .. } => (Tone::Plain, "Disabled"),
        Webhook { failing_since: Some(_), .. } => (Tone::Warning, "Failing"),
        _ => (Tone::Good, "Enabled"),
    };
    view! { <Badge tone=tone text=text /> }.into_any()
}

/// The answer to the POST that made a secret.
pub(super) async fn reveal(tenant: &Tenant, webhook: Webhook) -> Reply {
    let page = || {
        let (secret, back) = (webhook.secret.clone(), tenant.paths().webhook(&webhook.name));
        subpage(tenant, &webhook, "Signing secret")
            .lede("Give it to the receiver, which checks each delivery with any Standard Webhooks library.")
            .body(view! {
                <ShownOnce secret=secret what="secret" />
                <div><LinkButton href=back label="Done" look=Look::Primary /></div>
            })
    };
    tenant.render(page).await
}

pub async fn show(tenant: Tenant) -> Reply {
    let (webhook, here) = load(&tenant).await?;
    let filter = WebhookDeliveryFilter { state: tenant.form.get("state").unwrap_or_default() };
    let (webhooks, which) = (&tenant.services.webhooks, webhook.id.into());
    let log = webhooks.deliveries(&tenant.ctx, &tenant.org, &which, &filter, &tenant.paging()).await?;
    let page = || {
        let (label, icon) = if webhook.enabled { ("Disable", LuPause) } else { ("Enable", LuPlay) };
        let switch = vec![("enabled", (!webhook.enabled).to_string())];
        Page::new(&webhook.name)
            .under("Webhooks", tenant.paths().webhooks())
            .live()
            .badges(health(&webhook))
            .actions(view! {
                <LinkButton href=format!("{here}/edit") label="Edit" icon=LuPencil />
                <ActionButton action=format!("{here}/switch") label=label icon=icon fields=switch />
                <LinkButton href=format!("{here}/delete") label="Delete" icon=LuTrash2 look=Look::Danger />
                <ActionButton action=format!("{here}/test") label="Send a test" icon=LuSend look=Look::Primary />
            })
            .body((trouble(&webhook), endpoint(&webhook, &here), deliveries(&log, filter.state.is_some(), &here)))
    };
    tenant.render(page).await
}

fn trouble(webhook: &Webhook) -> Option<AnyView> {
    let (tone, text) = match (webhook.disabled_reason, webhook.failing_since) {
        (Some(reason), _) => (
            Tone::Bad,
            format!(
                "It was disabled. {} Enable it once that is mended, and replay what failed.",
                reason.explanation()
            ),
        ),
        (None, Some(since)) if webhook.enabled => (
            Tone::Warning,
            format!(
                "Every attempt has failed since {}. After three days of that, it is disabled.",
                exact_time(since)
            ),
        ),
        _ => return None,
    };
    Some(view! { <Notice tone=tone text=text /> }.into_any())
}

fn endpoint(webhook: &Webhook, here: &str) -> AnyView {
    let facts = Facts::new()
        .row("URL", copyable(&webhook.url, "URL"))
        .row("Events", mono(webhook.event_types.join(", ")))
        .maybe(
            "Old secret",
            webhook.previous_secret_expires_at.map(|end| format!("Signs too until {}", exact_time(end))),
        )
        .row("Author", webhook.author.clone())
        .row("Created", when(webhook.created_at))
        .row("Id", copyable(webhook.id, "id"));
    Card::new("Endpoint")
        .aside(view! { <LinkButton href=format!("{here}/rotate") label="Rotate secret" icon=LuKeyRound /> })
        .body(facts.view())
}

fn deliveries(log: &berth_wire::Page<WebhookDelivery>, filtered: bool, here: &str) -> AnyView {
    let href = |delivery: &WebhookDelivery| format!("{here}/deliveries/{}", delivery.id);
    let text = if filtered { "None is in this state." } else { "Send a test, or wait for an event." };
    let table = Table::paged("Deliveries", log)
        .keyed(|delivery| delivery.id)
        .column("Event", |delivery| {
            let subject = delivery.payload.data["name"].as_str().map(str::to_owned);
            two_lines(link(href(delivery), &delivery.event_type), subject)
        })
        .column("State", |delivery| state(delivery.state))
        .wide()
        .column("Last answer", |delivery| or_dash(delivery.attempts.first().map(outcome)))
        .wide()
        .number("Attempts", |delivery| delivery.attempt_count.to_string())
        .wide()
        .number("Next attempt", |delivery| or_dash(delivery.next_attempt_at.map(really_when)))
        .wide()
        .number("Created", |delivery| really_when(delivery.created_at))
        .actions(|delivery| {
            view! { <ActionButton action=format!("{}/replay", href(delivery)) label="Replay" look=Look::Quiet /> }
        })
        .or(view! { <Empty icon=LuSend title="No deliveries" text=text /> });
    Card::new("Deliveries")
        .note("Newest first. They are kept for 30 days.")
        .aside(view! { <Tabs name="state" label="State of deliveries" tabs=TABS /> })
        .body(table)
}

pub async fn test(tenant: Tenant) -> Reply {
    let (webhook, here) = load(&tenant).await?;
    let sent = tenant.services.webhooks.test(&tenant.writer()?, &tenant.org, &webhook.id.into()).await;
    tenant.report(sent, &here, "A test is on its way. Its answer appears below.").await
}

pub async fn switch(tenant: Tenant) -> Reply {
    let ((webhook, here), enabled) = (load(&tenant).await?, tenant.form.get("enabled")?);
    let request = UpdateWebhook { enabled: Some(enabled), ..UpdateWebhook::default() };
    let saved =
        tenant.services.webhooks.update(&tenant.writer()?, &tenant.org, &webhook.id.into(), request).await;
    let message = if enabled {
        "Enabled. It hears of events from now on."
    } else {
        "Disabled. It hears of nothing until it is enabled."
    };
    tenant.report(saved, &here, message).await
}
