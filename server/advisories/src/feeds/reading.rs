//! Reading a feed: a round fetches each file that is new or has changed, in as many steps as that takes.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use berth_csaf::Refusal;
use berth_kernel::{Error, Event, Exempt, Result, work::Next};
use berth_types::{FeedId, printable};
use berth_wire::advisories::AdvisorySource;
use serde_json::json;

use super::{find, sources::Source};
use crate::{Advisories, alerts::tell_operators, import, review::Review, service::RECONCILER};

/// After this long a step starts on no further file.
const STEP_TIME: Duration = Duration::from_secs(20);
const MAX_PROBLEM: usize = 1000;

pub(crate) async fn step(service: Advisories, id: FeedId) -> Result<Next> {
    let started = Instant::now();
    let mut tx = service.store.read_as_system(RECONCILER).await?;
    let feed = sqlx::query!("select url, period_minutes, round from advisory_feeds where id = $1", id.uuid());
    let Some(feed) = feed.fetch_optional(tx.conn()).await? else { return Ok(Next::Rest) };
    let known = sqlx::query!("select name, stamp, round from advisory_files where feed_id = $1", id.uuid());
    let known = known.fetch_all(tx.conn()).await?;
    let known: HashMap<_, _> = known.iter().map(|file| (&file.name, file)).collect();
    drop(tx);

    let later = Next::Stalled(Duration::from_mins(feed.period_minutes.unsigned_abs().into()));
    let (source, kind) = match (&feed.url, &service.settings.folder) {
        (Some(url), _) => (Source::Feed(&service.egress, url), AdvisorySource::Feed),
        (None, Some(folder)) => (Source::Folder(folder), AdvisorySource::Folder),
        (None, None) => return Ok(later),
    };
    let files = match source.list().await {
        Ok(files) => files,
        Err(problem) => return service.end_round(id, Err(problem)).await.map(|()| later),
    };
    let is_settled = |name: &String, stamp: &Option<String>| {
        known
            .get(name)
            .is_some_and(|file| file.round == feed.round || stamp.is_some() && file.stamp == *stamp)
    };
    for (done, (name, stamp)) in files.iter().filter(|(name, stamp)| !is_settled(name, stamp)).enumerate() {
        if done > 0 && started.elapsed() > STEP_TIME {
            return Ok(Next::Stalled(Duration::ZERO));
        }
        // A file that is refused waits until it changes. One that could not be had or kept is tried in the next round.
        let (stamp, problem) = match source.fetch(name).await {
            Err(problem) => (None, Some(problem)),
            Ok(file) => match service.take_in(file, kind).await {
                Ok(refusal) => (stamp.as_deref(), refusal.map(|refusal| refusal.to_string())),
                Err(Error::Conflict { detail, .. }) => (None, Some(detail)),
                Err(error) => return Err(error),
            },
        };
        let mut tx = service.store.write_as_system(RECONCILER).await?;
        sqlx::query!(
            "insert into advisory_files values ($1, $2, $3, $4, $5)
             on conflict (feed_id, name) do update set stamp = $3, round = $4, problem = $5",
            id.uuid(),
            name,
            stamp,
            feed.round,
            problem.map(|problem| printable(&problem, MAX_PROBLEM)),
        )
        .execute(tx.conn())
        .await?;
        tx.commit(Exempt::Bookkeeping, ()).await?;
    }
    service.end_round(id, Ok(files.into_keys().collect())).await.map(|()| later)
}

impl Advisories {
    /// NVIDIA keeps CVE records beside its bulletins, and a folder may keep old revisions. Neither is a problem.
    async fn take_in(&self, file: Vec<u8>, source: AdvisorySource) -> Result<Option<Refusal>> {
        let bulletin = match import::read(file).await? {
            Ok(bulletin) => bulletin,
            Err(refusal) => return Ok(Some(refusal).filter(|refusal| *refusal != Refusal::CveRecord)),
        };
        let mut review = Review::begin(self.store.write_as_system(RECONCILER).await?).await?;
        match import::save(&mut review, &bulletin, source).await {
            Ok(_) => review.conclude_and_wake().await?.commit(Exempt::NoChange, ()).await.map(|()| None),
            Err(error) if error.code() == import::OLDER => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// With the files that it lists, or why it lists none.
    async fn end_round(&self, id: FeedId, listed: Result<Vec<String>, String>) -> Result<()> {
        let mut tx = self.store.write_as_system(RECONCILER).await?;
        let alerted = sqlx::query_scalar!(
            "with gone as (delete from advisory_files where feed_id = $1 and $3::text is null and name <> all($2))
             update advisory_feeds set round = round + 1, problem = $3, read_at = case when $3 is null then now() else read_at end
             where id = $1 returning alerted",
            id.uuid(),
            listed.as_deref().unwrap_or_default(),
            listed.as_ref().err().map(|problem| printable(problem, MAX_PROBLEM)),
        );
        let Some(alerted) = alerted.fetch_optional(tx.conn()).await? else { return Ok(()) };
        let feed = find(&mut tx, &id.into()).await?;
        let is_troubled = !feed.problems.is_empty();
        if is_troubled != alerted {
            sqlx::query!("update advisory_feeds set alerted = $2 where id = $1", id.uuid(), is_troubled)
                .execute(tx.conn())
                .await?;
        }
        if is_troubled && !alerted {
            let text =
                format!("Bulletins may be missing until this is mended.\n\n{}", feed.problems.join("\n"));
            let subject = format!("The advisory feed {} has a problem", feed.name);
            tell_operators(&mut tx, subject, text, "/admin/advisories?tab=feeds".to_owned()).await?;
            let detail = json!({ "problems": feed.problems });
            tx.record(Event::new("advisory_feed.fail", id, &feed.name).detail(detail)).await?;
        }
        tx.commit(Exempt::Bookkeeping, ()).await
    }
}
