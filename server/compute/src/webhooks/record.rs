//! A webhook's row, as requests and the sender both find it and end it.

use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{Error, Event, Permission, Result, Tx, WriteTx};
use berth_types::{OrgId, Ref, WebhookId};
use berth_wire::webhooks::{Webhook, WebhookDisabledReason};
use serde_json::json;
use time::OffsetDateTime;
use uuid::Uuid;

/// `$1` is the org.
macro_rules! select_webhooks {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select id, name, url, event_types, enabled, author, failing_since, created_at, version,
                      disabled_reason as "reason: berth_wire::webhooks::WebhookDisabledReason",
                      case when previous_secret_expires_at > now() then previous_secret_expires_at end as overlap_ends
               from webhooks where org_id = $1 "# + $rest $(, $arg)*
        )
        .map(|row| berth_wire::webhooks::Webhook {
            id: row.id.into(),
            name: row.name,
            url: row.url,
            event_types: row.event_types,
            enabled: row.enabled,
            disabled_reason: row.reason,
            author: row.author,
            failing_since: row.failing_since,
            previous_secret_expires_at: row.overlap_ends,
            created_at: row.created_at,
            version: row.version,
            secret: None,
        })
    };
}

pub(super) use select_webhooks;

pub(super) async fn find(tx: &mut Tx, webhook: &Ref<WebhookId>) -> Result<Webhook> {
    let found =
        select_webhooks!("and (id = $2 or name = $3)", tx.org()?.uuid(), webhook.uuid(), webhook.name());
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("webhook"))
}

/// Whoever changes a webhook's deliveries locks the webhook first.
pub(super) async fn lock(tx: &mut WriteTx, webhook: &Ref<WebhookId>) -> Result<Webhook> {
    let found = select_webhooks!(
        "and (id = $2 or name = $3) for no key update",
        tx.org()?.uuid(),
        webhook.uuid(),
        webhook.name()
    );
    found.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("webhook"))
}

/// Ends the retries of all but the types in `kept`. They stay in the log, to be replayed.
pub(super) async fn fail_pending(tx: &mut WriteTx, webhook: WebhookId, kept: &[String]) -> Result<()> {
    sqlx::query!(
        "update webhook_deliveries set state = 'failed', next_attempt_at = null, urgent = false
         where webhook_id = $1 and state = 'pending' and event_type <> all($2)",
        webhook.uuid(),
        kept,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// For an org that closes. Their secrets and logs go too.
pub(crate) async fn delete_all(tx: &mut WriteTx) -> Result<()> {
    sqlx::query!("delete from webhooks where org_id = $1", tx.org()?.uuid()).execute(tx.conn()).await?;
    Ok(())
}

/// What the sender knows of a webhook.
pub(super) struct Record {
    pub id: WebhookId,
    pub org: OrgId,
    pub org_name: String,
    pub name: String,
    pub url: String,
    pub event_types: Vec<String>,
    pub enabled: bool,
    pub author_id: Uuid,
    pub collected: i64,
    pub failing_since: Option<OffsetDateTime>,
}

impl Record {
    pub(super) async fn lock(tx: &mut WriteTx, id: WebhookId) -> Result<Option<Self>> {
        let found = sqlx::query_as!(
            Self,
            "select w.id, org_id as org, o.name as org_name, w.name, url, event_types, enabled, author_id, collected,
                    failing_since
             from webhooks w join orgs o on o.id = org_id where w.id = $1 for no key update of w",
            id.uuid()
        );
        Ok(found.fetch_optional(tx.conn()).await?)
    }

    /// Tells the org by mail, and through its other webhooks.
    pub(super) async fn disable(&self, tx: &mut WriteTx, reason: WebhookDisabledReason) -> Result<()> {
        sqlx::query!(
            "update webhooks set enabled = false, disabled_reason = $2, version = version + 1 where id = $1",
            self.id.uuid(),
            reason.as_str()
        )
        .execute(tx.conn())
        .await?;
        fail_pending(tx, self.id, &[]).await?;
        let notice = Notice {
            topic: Topic::Webhooks,
            readers: Readers::Holders(self.org, Permission::WebhookManage),
            subject: format!("The webhook {} of {} was disabled", self.name, self.org_name),
            text: format!(
                "{} Nothing is sent to it until someone enables it. Deliveries that failed can be replayed.",
                reason.explanation()
            ),
            path: format!("/orgs/{}/webhooks/{}", self.org_name, self.name),
        };
        notice.send(tx).await?;
        let event = Event::new("webhook.disable", self.id, &self.name).detail(json!({ "reason": reason }));
        tx.record(event.in_orgs([self.org])).await.map(drop)
    }
}
