//! Creating, changing and deleting webhooks, and replacing their secrets.

use berth_iam::orgs;
use berth_kernel::{
    Ctx, Error, Event, OnConstraint, Paging, Permission, Permissions, Result, Scope, Tx, WriteTx, audit,
    check_count, check_range,
};
use berth_types::{Name, OrgId, Ref, WebUrl, WebhookId};
use berth_wire::{
    Page, PageQuery,
    webhooks::{CreateWebhook, RotateWebhookSecret, UpdateWebhook, Webhook},
};
use serde_json::{Value, json};
use url::Url;

use super::{
    WEBHOOKS, Webhooks, event_types,
    record::{self, select_webhooks},
    signature,
};

const MAX_WEBHOOKS: i64 = 20;

/// What the caller holds in the whole org, since a webhook hears of all its projects.
pub(super) fn held(tx: &Tx) -> Result<Permissions> {
    Ok(tx.ctx().grant(&tx.org()?.into()).map(|own| own.holdings.at(None)).unwrap_or_default())
}

/// For the audit log. A URL's path or query is often a secret.
fn terms(webhook: &Webhook) -> Value {
    let origin = Url::parse(&webhook.url).ok().map(|url| url.origin().ascii_serialization());
    json!({ "origin": origin, "event_types": webhook.event_types, "enabled": webhook.enabled })
}

impl Webhooks {
    pub(super) async fn read(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Tx> {
        self.store.read(ctx, Permission::WebhookManage, Scope::Org(org)).await
    }

    pub(super) async fn write(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<WriteTx> {
        self.store.write(ctx, Permission::WebhookManage, Scope::Org(org)).await
    }

    /// A host's addresses are checked at each attempt instead, since they can change.
    fn check_url(&self, url: &WebUrl) -> Result<()> {
        let checked = self.shared.egress.check(url.as_str());
        checked.map_err(|cause| Error::invalid("url", format!("This URL cannot be called: {cause}.")))
    }

    pub async fn list(&self, ctx: &Ctx, org: &Ref<OrgId>, page: &PageQuery) -> Result<Page<Webhook>> {
        let mut tx = self.read(ctx, org).await?;
        let paging = Paging::<Name>::new(page)?;
        let webhooks = select_webhooks!(
            "and name > $2 order by name limit $3",
            tx.org()?.uuid(),
            paging.after_name(),
            paging.fetch()
        );
        Ok(paging.page(webhooks.fetch_all(tx.conn()).await?, |webhook| webhook.name.clone()))
    }

    pub async fn get(&self, ctx: &Ctx, org: &Ref<OrgId>, webhook: &Ref<WebhookId>) -> Result<Webhook> {
        record::find(&mut self.read(ctx, org).await?, webhook).await
    }

    /// It hears of what commits from now on.
    pub async fn create(&self, ctx: &Ctx, org: &Ref<OrgId>, request: CreateWebhook) -> Result<Webhook> {
        let mut tx = self.write(ctx, org).await?;
        ctx.check_sensitive()?;
        self.check_url(&request.url)?;
        let patterns = event_types::check_known(&request.event_types)?;
        event_types::check_readable(&patterns, held(&tx)?)?;
        let org = orgs::lock_open(&mut tx).await?.id;
        let count = sqlx::query_scalar!("select count(*) from webhooks where org_id = $1", org.uuid());
        check_count(count.fetch_one(tx.conn()).await?, MAX_WEBHOOKS, "webhooks in an org")?;

        let (id, secret, start) =
            (WebhookId::generate(), signature::new_secret(), audit::length(&mut tx).await?);
        sqlx::query!(
            "insert into webhooks (id, org_id, name, url, event_types, enabled, author_id, author, secret, noticed,
                                   collected, created_at)
             values ($1, $2, $3, $4, $5, $6, $7, $8, $9::bytea, $10, $10, $11)",
            id.uuid(),
            org.uuid(),
            request.name.as_str(),
            request.url.as_str(),
            &patterns,
            request.enabled.unwrap_or(true),
            ctx.actor().uuid(),
            ctx.actor().name().unwrap_or_default(),
            tx.keyring().seal(id.uuid(), &secret)?,
            start,
            tx.now(),
        )
        .execute(tx.conn())
        .await
        .on_name_taken("webhooks_name", "webhook", &request.name)?;
        let webhook = Webhook { secret: Some(secret), ..record::find(&mut tx, &id.into()).await? };
        tx.commit(Event::new("webhook.create", id, &webhook.name).detail(terms(&webhook)), webhook).await
    }

    /// The caller becomes its author, unless they only disable it.
    pub async fn update(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        webhook: &Ref<WebhookId>,
        request: UpdateWebhook,
    ) -> Result<Webhook> {
        let mut tx = self.write(ctx, org).await?;
        let before = record::lock(&mut tx, webhook).await?;
        tx.check_version(before.version)?;
        let (id, enabled) = (before.id, request.enabled.unwrap_or(before.enabled));
        let new_url = request.url.filter(|url| url.as_str() != before.url);
        new_url.as_ref().map(|url| self.check_url(url)).transpose()?;
        let patterns = request.event_types.as_deref().map(event_types::check_known).transpose()?;
        let patterns = patterns.unwrap_or_else(|| before.event_types.clone());
        let author = (enabled || new_url.is_some() || patterns != before.event_types).then(|| ctx.actor());
        if author.is_some() {
            ctx.check_sensitive()?;
            event_types::check_readable(&patterns, held(&tx)?)?;
        }

        let restart = if enabled && !before.enabled { Some(audit::length(&mut tx).await?) } else { None };
        sqlx::query!(
            "update webhooks
             set url = coalesce($2, url), event_types = $3, enabled = $4,
                 disabled_reason = case when not $4 then disabled_reason end,
                 author_id = coalesce($5, author_id), author = coalesce($6, author),
                 noticed = coalesce($7, noticed), collected = coalesce($7, collected),
                 failing_since = case when $2::text is null and $7::bigint is null then failing_since end,
                 version = version + 1
             where id = $1",
            id.uuid(),
            new_url.as_ref().map(WebUrl::as_str),
            &patterns,
            enabled,
            author.map(|author| author.uuid()),
            author.and_then(|author| author.name()),
            restart,
        )
        .execute(tx.conn())
        .await?;
        // What is no longer subscribed to may be more than the new author can read.
        let kept = event_types::subscribed(if enabled { &patterns[..] } else { &[] });
        let kept = kept.into_iter().map(|kind| kind.name).chain([event_types::TEST]).map(str::to_owned);
        record::fail_pending(&mut tx, id, &kept.collect::<Vec<_>>()).await?;
        if new_url.is_some() {
            sqlx::query!(
                "update webhook_deliveries set next_attempt_at = now() where webhook_id = $1 and state = 'pending'",
                id.uuid()
            )
            .execute(tx.conn())
            .await?;
        }
        WEBHOOKS.wake(&mut tx, id).await?;

        let webhook = record::find(&mut tx, &id.into()).await?;
        let (mut was, mut is) = (terms(&before), terms(&webhook));
        (was["url_changed"], is["url_changed"]) = (false.into(), new_url.is_some().into());
        tx.commit(Event::new("webhook.update", id, &webhook.name).changes(&was, &is), webhook).await
    }

    /// Deliveries carry both secrets' signatures during the overlap. A secret from before these two ends at once.
    pub async fn rotate(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        webhook: &Ref<WebhookId>,
        request: RotateWebhookSecret,
    ) -> Result<Webhook> {
        let mut tx = self.write(ctx, org).await?;
        let (id, secret) = (record::lock(&mut tx, webhook).await?.id, signature::new_secret());
        ctx.check_sensitive()?;
        let overlap = request.overlap_hours.unwrap_or(24);
        check_range("overlap_hours", overlap, 0..=720)?;
        sqlx::query!(
            "update webhooks
             set secret = $2::bytea, previous_secret = case when $3 > 0 then secret end, version = version + 1,
                 previous_secret_expires_at = case when $3 > 0 then date_trunc('second', now()) + make_interval(hours => $3) end
             where id = $1",
            id.uuid(),
            tx.keyring().seal(id.uuid(), &secret)?,
            overlap,
        )
        .execute(tx.conn())
        .await?;
        let webhook = Webhook { secret: Some(secret), ..record::find(&mut tx, &id.into()).await? };
        let event =
            Event::new("webhook.rotate", id, &webhook.name).detail(json!({ "overlap_hours": overlap }));
        tx.commit(event, webhook).await
    }

    /// Its log goes with it, and what is pending is not sent.
    pub async fn delete(&self, ctx: &Ctx, org: &Ref<OrgId>, webhook: &Ref<WebhookId>) -> Result<()> {
        let mut tx = self.write(ctx, org).await?;
        let webhook = record::lock(&mut tx, webhook).await?;
        tx.check_version(webhook.version)?;
        sqlx::query!("delete from webhooks where id = $1", webhook.id.uuid()).execute(tx.conn()).await?;
        tx.commit(Event::new("webhook.delete", webhook.id, &webhook.name).detail(terms(&webhook)), ()).await
    }
}
