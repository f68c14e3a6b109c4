//! Where bulletins come from on a schedule: feeds, and the folder of the server's settings.

mod reading;
mod sources;

use berth_kernel::{
    Ctx, Error, Event, Exempt, OnConstraint, Result, Tx, check_count, check_range, work::Queue,
};
use berth_types::{FeedId, Ref};
use berth_wire::advisories::{AdvisoryFeed, CreateAdvisoryFeed};
pub(crate) use reading::step;
use serde_json::json;
use uuid::Uuid;

use crate::{Advisories, service::RECONCILER};

pub(crate) const FEEDS: Queue = Queue { name: "advisory feeds", concurrency: 2 };
const MAX_FEEDS: i64 = 20;
const FOLDER: (Uuid, &str) = (Uuid::from_u128(1), "folder");

async fn all(tx: &mut Tx) -> Result<Vec<AdvisoryFeed>> {
    let query = sqlx::query_as!(
        AdvisoryFeed,
        r#"select id, name, url, period_minutes, read_at,
                  (select count(*)::integer from advisory_files where feed_id = f.id) as "files!",
                  case when problem is not null then array[problem] else array(
                      select name || ': ' || problem from advisory_files where feed_id = f.id and problem is not null
                      order by name limit 10
                  ) end as "problems!"
           from advisory_feeds f order by name"#
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

async fn find(tx: &mut Tx, feed: &Ref<FeedId>) -> Result<AdvisoryFeed> {
    all(tx).await?.into_iter().find(|one| feed.matches(one.id, &one.name)).ok_or(Error::NotFound("feed"))
}

impl Advisories {
    pub async fn feeds(&self, ctx: &Ctx) -> Result<Vec<AdvisoryFeed>> {
        all(&mut self.read(ctx).await?).await
    }

    pub async fn create_feed(&self, ctx: &Ctx, request: CreateAdvisoryFeed) -> Result<AdvisoryFeed> {
        let mut tx = self.write(ctx).await?;
        let (id, period) = (FeedId::generate(), request.period_minutes.unwrap_or(60));
        check_range("period_minutes", period, 5..=10_080)?;
        let refused = |cause| Error::invalid("url", format!("Berth will not call it, because {cause}."));
        self.egress.check(request.url.as_str()).map_err(refused)?;
        if request.name.as_str() == FOLDER.1 {
            return Err(Error::taken("name", "That name is kept for the server's folder. Choose another."));
        }
        check_count(Some(all(&mut tx).await?.len() as i64), MAX_FEEDS, "feeds")?;
        sqlx::query!(
            "insert into advisory_feeds (id, name, url, period_minutes) values ($1, $2, $3, $4)",
            id.uuid(),
            request.name.as_str(),
            request.url.as_str(),
            period,
        )
        .execute(tx.conn())
        .await
        .on_name_taken("advisory_feeds_name", "feed", &request.name)?;
        FEEDS.wake(&mut tx, id).await?;
        let feed = find(&mut tx, &id.into()).await?;
        tx.commit(Event::new("advisory_feed.create", id, &feed.name).detail(json!(request)), feed).await
    }

    /// Has it read now, ahead of its time.
    pub async fn check_feed(&self, ctx: &Ctx, feed: &Ref<FeedId>) -> Result<AdvisoryFeed> {
        let mut tx = self.write(ctx).await?;
        let feed = find(&mut tx, feed).await?;
        FEEDS.wake(&mut tx, feed.id).await?;
        tx.commit(Event::new("advisory_feed.check", feed.id, &feed.name), feed).await
    }

    /// Its advisories stay.
    pub async fn delete_feed(&self, ctx: &Ctx, feed: &Ref<FeedId>) -> Result<()> {
        let mut tx = self.write(ctx).await?;
        let feed = find(&mut tx, feed).await?;
        if feed.url.is_none() {
            return Err(Error::conflict(
                "server_setting",
                "Remove `advisories.folder` from the server's settings instead.",
            ));
        }
        sqlx::query!("delete from advisory_feeds where id = $1", feed.id.uuid()).execute(tx.conn()).await?;
        tx.commit(Event::new("advisory_feed.delete", feed.id, &feed.name), ()).await
    }

    /// Brings the folder's row into line with the settings.
    pub(crate) async fn list_folder(&self) -> Result<()> {
        let mut tx = self.store.write_as_system(RECONCILER).await?;
        if self.settings.folder.is_none() {
            sqlx::query!("delete from advisory_feeds where id = $1", FOLDER.0).execute(tx.conn()).await?;
            return tx.commit(Exempt::Bookkeeping, ()).await;
        }
        let saved = sqlx::query!(
            "insert into advisory_feeds as f (id, name, period_minutes) values ($1, $2, $3)
             on conflict (id) do update set period_minutes = $3 where f.period_minutes <> $3",
            FOLDER.0,
            FOLDER.1,
            self.settings.folder_period_minutes,
        );
        if saved.execute(tx.conn()).await?.rows_affected() > 0 {
            FEEDS.wake(&mut tx, FOLDER.0).await?;
        }
        tx.commit(Exempt::Bookkeeping, ()).await
    }
}
