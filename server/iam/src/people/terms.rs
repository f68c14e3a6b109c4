//! The operator's terms, and who has accepted which version.

use berth_kernel::{Ctx, Error, Event, OnConstraint, Paging, Permission, Result, Scope, Tx, WriteTx};
use berth_types::{DisplayName, TermsId, UserId};
use berth_wire::{
    Page, PageQuery,
    account::{AcceptTerms, PublishTerms, Terms, User},
};
use serde_json::json;
use uuid::Uuid;

use super::users::{self, own_event};
use crate::Iam;

async fn latest(tx: &mut Tx, below: Uuid, limit: i64) -> Result<Vec<Terms>> {
    let terms = sqlx::query_as!(
        Terms,
        "select id, version as name, url, published_at from terms where id < $1 order by id desc limit $2",
        below,
        limit
    );
    Ok(terms.fetch_all(tx.conn()).await?)
}

pub(super) async fn in_force(tx: &mut Tx) -> Result<Option<Terms>> {
    Ok(latest(tx, Uuid::max(), 1).await?.pop())
}

/// Answers the version that was accepted, if there are terms at all.
pub(super) async fn accept(
    tx: &mut WriteTx,
    user: UserId,
    version: Option<&DisplayName>,
) -> Result<Option<String>> {
    let Some(Terms { id, name, url, .. }) = in_force(tx).await? else { return Ok(None) };
    if version.map(DisplayName::as_str) != Some(&name) {
        return Err(Error::invalid(
            "terms",
            format!("Accept the terms in force, which are version {name}, at {url}"),
        ));
    }
    sqlx::query!(
        "insert into acceptances values ($1, $2, $3) on conflict do nothing",
        user.uuid(),
        id.uuid(),
        tx.now()
    )
    .execute(tx.conn())
    .await?;
    Ok(Some(name))
}

impl Iam {
    /// Every version, newest first.
    pub async fn terms(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<Terms>> {
        let mut tx = self.store.read(ctx, Permission::CatalogRead, Scope::Installation).await?;
        let paging = Paging::<TermsId>::new(page)?;
        Ok(paging.page(latest(&mut tx, paging.below(), paging.fetch()).await?, |terms| terms.id))
    }

    pub async fn publish_terms(&self, ctx: &Ctx, request: PublishTerms) -> Result<Terms> {
        let mut tx = self.store.write(ctx, Permission::InstallationManage, Scope::Installation).await?;
        let (name, url) = (request.name.to_string(), request.url.to_string());
        let terms = Terms { id: TermsId::generate(), name, url, published_at: tx.now() };
        sqlx::query!(
            "insert into terms values ($1, $2, $3, $4)",
            terms.id.uuid(),
            terms.name,
            terms.url,
            terms.published_at
        )
        .execute(tx.conn())
        .await
        .on_name_taken("terms_version", "version", &terms.name)?;
        let event = Event::new("terms.publish", terms.id, &terms.name).detail(json!(request));
        tx.commit(event, terms).await.inspect(|_| self.forget_branding())
    }

    /// The terms in force, if the calling user has yet to accept them.
    pub async fn terms_to_accept(&self, ctx: &Ctx) -> Result<Option<Terms>> {
        let mut tx = self.store.read(ctx, Permission::SelfManage, Scope::User).await?;
        let Some(terms) = in_force(&mut tx).await? else { return Ok(None) };
        let accepted = users::find(&mut tx, ctx.user()?).await?.accepted_terms;
        Ok(Some(terms).filter(|terms| accepted.as_ref() != Some(&terms.name)))
    }

    pub async fn accept_terms(&self, ctx: &Ctx, request: AcceptTerms) -> Result<User> {
        let mut tx = self.store.write(ctx, Permission::SelfManage, Scope::User).await?;
        let accepted = accept(&mut tx, ctx.user()?, Some(&request.terms)).await?;
        accepted.ok_or_else(|| Error::invalid("terms", "There are no terms to accept."))?;
        let user = users::find(&mut tx, ctx.user()?).await?;
        tx.commit(own_event("terms.accept", ctx)?.detail(json!(request)), user).await
    }
}
