//! The work queue behind every reconciler.
//!
//! A request records intent and wakes a subject. A replica leases the subject, takes one
//! idempotent step, and says when to look again. One subject is stepped by one replica at a time,
//! except after a lapsed lease, which is why steps save under a version check.

mod runner;
mod stuck;

use std::time::Duration;

pub(crate) use runner::{Item, POLL, SLOWEST_RETRY, announce_due, isolated};
pub use stuck::{retry, stuck};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Result, Signal, Store, Tasks, Tx, WriteTx};

/// A kind of subject, such as instances.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub name: &'static str,
    /// How many subjects one replica steps at once, so that a few slow ones hold up no others.
    pub concurrency: usize,
}

/// When a subject needs its next step, unless something wakes it sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// Nothing is left to do.
    Rest,
    /// It is on its way; look again after this much real time.
    After(Duration),
    /// Something outside is in its way; look again after this much real time.
    Stalled(Duration),
    /// Nothing is left to do until this business time.
    At(OffsetDateTime),
}

impl Next {
    pub const NOW: Self = Self::After(Duration::ZERO);
}

impl Queue {
    /// Makes `subject` due, if `tx` commits.
    pub async fn wake(self, tx: &mut WriteTx, subject: impl Into<Uuid>) -> Result<()> {
        self.wake_all(tx, &[subject.into()]).await
    }

    pub async fn wake_all(self, tx: &mut WriteTx, subjects: &[Uuid]) -> Result<()> {
        if subjects.is_empty() {
            return Ok(());
        }
        let delay = tx.announce_work(self.name);
        sqlx::query!(
            "insert into work (queue, subject, traceparent, due_at)
             select distinct $1, unnest($2::uuid[]), $3::text, now() + make_interval(secs => $4) order by 2
             on conflict (queue, subject) do update
             set version = work.version + 1, due_at = least(work.due_at, excluded.due_at), business_due_at = null,
                 stalled = false, traceparent = coalesce($3, work.traceparent)",
            self.name,
            subjects,
            berth_telemetry::traceparent(),
            delay,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }

    /// Whether more than this many subjects are due.
    pub async fn is_longer_than(self, tx: &mut Tx, count: i64) -> Result<bool> {
        let beyond = sqlx::query_scalar!(
            "select due_at from work where queue = $1 and due_at <= now() order by due_at desc offset $2 limit 1",
            self.name,
            count
        );
        Ok(beyond.fetch_optional(tx.conn()).await?.is_some())
    }

    /// Steps this queue's due subjects until `tasks` stop. A step that fails is tried again, ever more slowly.
    pub fn reconcile<S, I, F>(self, tasks: &Tasks, state: &S, step: fn(S, I) -> F)
    where
        S: Clone + Send + Sync + 'static,
        I: From<Uuid> + 'static,
        F: Future<Output = Result<Next>> + Send + 'static,
    {
        let state = state.clone();
        self.run(tasks, SLOWEST_RETRY, move |item| step(state.clone(), item.subject.into()));
    }

    pub(crate) fn run<F>(
        self,
        tasks: &Tasks,
        slowest_retry: Duration,
        step: impl Fn(&Item) -> F + Send + 'static,
    ) where
        F: Future<Output = Result<Next>> + Send + 'static,
    {
        tasks.spawn(runner::run(tasks.store().clone(), self, slowest_retry, step));
    }
}

/// What all queues have left to do.
#[derive(Clone, Debug)]
pub struct Backlog {
    /// Subjects that are due, being stepped, or on their way.
    pub under_way: i64,
    /// The first business time at which something falls due.
    pub next_due: Option<OffsetDateTime>,
    pub last_error: Option<String>,
}

/// Makes due whatever business time has reached, and then counts all queues but those in `apart`.
pub async fn backlog(store: &Store, apart: &[&str]) -> Result<Backlog> {
    release_due(store).await?;
    let query = sqlx::query_as!(
        Backlog,
        r#"select count(due_at) filter (where not stalled) as "under_way!", min(business_due_at) as next_due,
                  max(last_error) as last_error
           from work where queue <> all($1)"#,
        apart as _
    );
    Ok(query.fetch_one(store.pool()).await?)
}

pub(crate) async fn release_due(store: &Store) -> Result<()> {
    let queues = sqlx::query_scalar!(
        "with released as (
             update work set due_at = now(), business_due_at = null
             where (queue, subject) in (select queue, subject from work where business_due_at <= $1 for update skip locked)
             returning queue
         )
         select distinct queue from released",
        store.clock().now(),
    );
    store.signals().send(queues.fetch_all(store.pool()).await?.into_iter().map(Signal::Work));
    Ok(())
}
