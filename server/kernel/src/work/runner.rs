//! The loop that leases due subjects, steps them, and writes down when each is due again.

use std::time::Duration;

use berth_types::printable;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use uuid::Uuid;

use super::{Next, Queue};
use crate::{Error, Result, Signal, Store, metrics};

/// How often to look for work that no signal announced.
pub(crate) const POLL: Duration = Duration::from_millis(250);
/// The pause after leasing, which lets a busy queue lease in batches.
const GATHER: Duration = Duration::from_millis(5);
/// People wait for requests, and a burst of them is over sooner without the work that it causes. So while requests crowd
/// the database, no step starts for this long,
const BURST: Duration = Duration::from_secs(3);
/// and then each queue starts only this many in this long.
const CROWDED_PACE: (usize, Duration) = (2, Duration::from_millis(200));
const STEP_TIMEOUT: Duration = Duration::from_secs(60);
/// A lease ends with its replica's, or after this long in any case.
const LEASE: Duration = Duration::from_secs(90);
/// A step that follows sooner than this is in the same trace. Periodic work would otherwise never end its own.
const SAME_TRACE: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(200);
pub(crate) const SLOWEST_RETRY: Duration = Duration::from_secs(30);

pub(crate) struct Item {
    pub(crate) subject: Uuid,
    pub(crate) payload: Option<serde_json::Value>,
    traceparent: Option<String>,
    version: i64,
    failures: i32,
}

pub(super) async fn run<F>(store: Store, queue: Queue, slowest_retry: Duration, step: impl Fn(&Item) -> F)
where
    F: Future<Output = Result<Next>> + Send + 'static,
{
    let mut due = store.subscribe(Signal::Work(queue.name.to_owned()));
    let (mut steps, [worked, failed]) = (JoinSet::new(), metrics::steps(queue.name));
    loop {
        while steps.try_join_next().is_some() {}
        let (most, pause) = match store.crowded_for() {
            None => (queue.concurrency, GATHER),
            Some(time) if time < BURST => (0, GATHER),
            Some(_) => CROWDED_PACE,
        };
        let room = most.min(queue.concurrency - steps.len());
        let items = lease(&store, queue, room).await.unwrap_or_else(|error| {
            tracing::warn!(queue = queue.name, %error, "could not look for work");
            Vec::new()
        });
        let more_may_wait = items.len() == room;
        for item in items {
            let span = tracing::info_span!("step", queue = queue.name, subject = %item.subject);
            let span = berth_telemetry::follow(span, item.traceparent.as_deref());
            let outcome = tokio::time::timeout(STEP_TIMEOUT, isolated(step(&item).instrument(span.clone())));
            let (store, worked, failed) = (store.clone(), worked.clone(), failed.clone());
            let stepped = async move {
                let outcome = outcome.await.unwrap_or_else(|_| Err(Error::internal("the step timed out")));
                if outcome.is_ok() { worked } else { failed }.inc();
                conclude(&store, queue, &item, outcome, slowest_retry).await
            };
            steps.spawn(stepped.instrument(span));
        }
        tokio::time::sleep(pause).await;
        loop {
            tokio::select! {
                () = due.wait() => break,
                Some(due_again) = steps.join_next() => if more_may_wait || due_again.unwrap_or(true) { break },
            }
        }
    }
}

/// Wakes this replica's loop for each queue that has something to lease. One query serves all of them.
pub(crate) async fn announce_due(store: &Store) -> Result<()> {
    let queues = sqlx::query_scalar!(
        "select distinct queue from work
         where due_at <= now() and (
             leased_by is null or leased_until < now()
             or leased_by <> $1 and leased_by not in (select id from replicas where alive_until > now())
         )",
        store.replica().uuid(),
    );
    for queue in queues.fetch_all(store.pool()).await? {
        store.signals().deliver(&Signal::Work(queue));
    }
    Ok(())
}

/// Runs `task` so that a panic in it is an error, and dropping this ends it.
pub(crate) async fn isolated<T: Send + 'static>(
    task: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    AbortOnDropHandle::new(tokio::spawn(task)).await.map_err(Error::internal)?
}

async fn lease(store: &Store, queue: Queue, room: usize) -> Result<Vec<Item>> {
    if room == 0 {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as!(
        Item,
        "update work set leased_by = $2, leased_until = now() + make_interval(secs => $3)
         where queue = $1 and subject = any(array(
             select subject from work
             where queue = $1 and due_at <= now() and (
                 leased_by is null or leased_until < now()
                 or leased_by <> $2 and leased_by not in (select id from replicas where alive_until > now())
             )
             order by due_at limit $4 for update skip locked
         ))
         returning subject, payload, traceparent, version, failures",
        queue.name,
        store.replica().uuid(),
        LEASE.as_secs_f64(),
        room as i64,
    );
    Ok(query.fetch_all(store.pool()).await?)
}

/// Answers whether the subject is due again already.
async fn conclude(
    store: &Store,
    queue: Queue,
    item: &Item,
    outcome: Result<Next>,
    slowest_retry: Duration,
) -> bool {
    let (next, error) = match outcome {
        Ok(next) => (next, None),
        Err(error) => {
            tracing::warn!(%error, failures = item.failures + 1, "the step failed and will be tried again");
            (
                Next::After(retry_delay(item.failures).min(slowest_retry)),
                Some(printable(&error.to_string(), 1000)),
            )
        }
    };
    // Until this is saved the subject stays leased, so it is worth waiting for the database.
    loop {
        match save(store, queue, item, next, error.as_deref()).await {
            Ok(due_again) => return due_again,
            Err(cause) => tracing::warn!(error = %cause, "could not save the step's outcome"),
        }
        tokio::time::sleep(4 * POLL).await;
    }
}

async fn save(store: &Store, queue: Queue, item: &Item, next: Next, error: Option<&str>) -> Result<bool> {
    let (delay, business_time) = match next {
        Next::Rest => (None, None),
        Next::After(delay) | Next::Stalled(delay) => (Some(delay.as_secs_f64()), None),
        Next::At(time) => (None, Some(time)),
    };
    // If the version has moved, something woke the subject during the step, and it stays due.
    // The update must be valid for the row as it was too: Postgres checks that before it notices a change.
    let due_again = sqlx::query_scalar!(
        "with done as (
             delete from work where queue = $1 and subject = $2 and version = $4 and leased_by = $3
                 and $5::float8 is null and $6::timestamptz is null
             returning subject
         )
         update work set
             leased_by = null,
             leased_until = null,
             due_at = case when version <> $4 then now()
                           when $6 is null then now() + make_interval(secs => coalesce($5, 0)) end,
             business_due_at = case when version = $4 then $6 end,
             stalled = version = $4 and $8,
             failures = case when $7::text is null then 0 else failures + 1 end,
             last_error = $7,
             troubled_since = case when $7 is not null or $8 then coalesce(troubled_since, now()) end,
             traceparent = case when version <> $4 or $9 then traceparent end
         where queue = $1 and subject = $2 and leased_by = $3 and not exists (select from done)
         returning due_at <= now()",
        queue.name,
        item.subject,
        store.replica().uuid(),
        item.version,
        delay,
        business_time,
        error,
        matches!(next, Next::Stalled(_)),
        matches!(next, Next::After(delay) if delay < SAME_TRACE),
    )
    .fetch_optional(store.pool())
    .await?;
    Ok(due_again.flatten() == Some(true))
}

fn retry_delay(earlier_failures: i32) -> Duration {
    FIRST_RETRY.saturating_mul(1 << earlier_failures.clamp(0, 16))
}
