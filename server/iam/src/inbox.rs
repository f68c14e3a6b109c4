//! The notices that a user has had, as the console and the API list them.

use berth_kernel::{Ctx, Error, Exempt, Paging, Permission, Result, Scope, WriteTx};
use berth_types::{NotificationId, OrgId, TimeZone};
use berth_wire::{
    Page, PageQuery,
    notifications::{MarkRead, Notification, NotificationFilter, Topic},
};
use time::Duration;
use uuid::Uuid;

use crate::Iam;

const KEPT_FOR: Duration = Duration::days(90);
/// A count of unread notifications stops here.
pub const MOST_COUNTED: i64 = 100;

/// What the frame of every page needs to know of its reader.
#[derive(Clone, Debug, Default)]
pub struct Glance {
    pub time_zone: Option<TimeZone>,
    pub unread: i64,
}

/// The orgs that this credential opens, with the nil UUID for the operator's console. What was sent elsewhere is hidden.
fn open_to(ctx: &Ctx) -> Vec<Uuid> {
    let orgs = ctx.grants().iter().filter(|grant| grant.barrier.is_none() && !grant.support);
    let operator = ctx.operator().filter(|operator| operator.barrier.is_none());
    orgs.map(|grant| grant.org.uuid()).chain(operator.map(|_| Uuid::nil())).collect()
}

pub(crate) async fn forget_old(tx: &mut WriteTx) -> Result<()> {
    sqlx::query!("delete from notifications where created_at < $1", tx.now() - KEPT_FOR)
        .execute(tx.conn())
        .await?;
    Ok(())
}

impl Iam {
    /// Newest first.
    pub async fn notifications(
        &self,
        ctx: &Ctx,
        filter: &NotificationFilter,
        page: &PageQuery,
    ) -> Result<Page<Notification>> {
        let mut tx = self.store.read(ctx, Permission::SelfManage, Scope::User).await?;
        let paging = Paging::<NotificationId>::new(page)?;
        let found = sqlx::query_as!(
            Notification,
            r#"select id, sent_in as "org_id: OrgId", topic as "topic: Topic", subject, text, path, created_at, read
               from notifications
               where user_id = $1 and coalesce(sent_in, $2) = any($3) and id < $4
                   and read = coalesce($5, read) and topic = coalesce($6, topic)
               order by id desc limit $7"#,
            ctx.user()?.uuid(),
            Uuid::nil(),
            &open_to(ctx),
            paging.below(),
            filter.read,
            filter.topic.map(Topic::as_str),
            paging.fetch(),
        );
        Ok(paging.page(found.fetch_all(tx.conn()).await?, |one| one.id))
    }

    /// An id that is not among the caller's is passed over.
    pub async fn mark_read(&self, ctx: &Ctx, request: MarkRead) -> Result<()> {
        let mut tx = self.store.write(ctx, Permission::SelfManage, Scope::User).await?;
        let ids = request.ids.map(|ids| Vec::from_iter(ids.into_iter().map(NotificationId::uuid)));
        if ids.as_ref().is_some_and(|ids| ids.len() > PageQuery::MAX_LIMIT as usize) {
            return Err(Error::invalid("ids", format!("Name at most {} at once.", PageQuery::MAX_LIMIT)));
        }
        sqlx::query!(
            "update notifications set read = true
             where user_id = $1 and not read and coalesce(sent_in, $2) = any($3) and coalesce(id = any($4), true)",
            ctx.user()?.uuid(),
            Uuid::nil(),
            &open_to(ctx),
            ids.as_deref(),
        )
        .execute(tx.conn())
        .await?;
        tx.commit(Exempt::Bookkeeping, ()).await
    }

    pub async fn glance(&self, ctx: &Ctx) -> Result<Glance> {
        let mut tx = self.store.read(ctx, Permission::SelfManage, Scope::User).await?;
        let row = sqlx::query!(
            r#"select (select time_zone from preferences where user_id = $1), count(*) as "unread!" from (
                   select from notifications where user_id = $1 and not read and coalesce(sent_in, $2) = any($3) limit $4
               ) unread"#,
            ctx.user()?.uuid(),
            Uuid::nil(),
            &open_to(ctx),
            MOST_COUNTED,
        );
        let row = row.fetch_one(tx.conn()).await?;
        Ok(Glance { time_zone: row.time_zone.and_then(|name| name.parse().ok()), unread: row.unread })
    }
}
