//! The background tasks of one replica, and the lease that tells other replicas it is alive.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use tokio::time::MissedTickBehavior;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Pace, Result, Store, audit, idempotency, metrics, schema, signal, work};

/// Stopping drops each task wherever it is, as a crash would. Every task is safe under that.
#[derive(Clone)]
pub struct Tasks {
    store: Store,
    tracker: TaskTracker,
    stop: CancellationToken,
}

impl Tasks {
    /// Takes the replica's lease and starts the kernel's own tasks.
    pub async fn start(store: &Store) -> Result<Self> {
        const SECOND: Duration = Duration::from_secs(1);
        // The lease comes first, as it keeps the signing key from being replaced.
        renew_lease(store).await?;
        // This fails if the keys are not the ones that the database was written with.
        store.signer().await?;
        let tasks =
            Self { store: store.clone(), tracker: TaskTracker::new(), stop: CancellationToken::new() };
        tasks.every(
            "lease",
            store.settings().replica_lease / 4,
            store,
            |s| async move { renew_lease(&s).await },
        );
        tasks.every("signal sender", SECOND, store, |s| async move { signal::forward(&s).await });
        tasks.every("signal listener", SECOND, store, |s| async move { signal::listen(&s).await });
        tasks.every("due work", work::POLL, store, |s| async move { work::announce_due(&s).await });
        tasks.every("business timers", SECOND, store, |s| async move { work::release_due(&s).await });
        tasks.every("audit sealer", SECOND, store, |s| async move { audit::seal_all(&s).await });
        tasks.every(
            "idempotency keys",
            600 * SECOND,
            store,
            |s| async move { idempotency::forget_old(&s).await },
        );
        if let Some(age) = store.settings().audit_names_kept {
            let state = (store.clone(), age);
            tasks.every("old names", 86_400 * SECOND, &state, |(s, age)| async move {
                audit::erase_older(&s, age).await
            });
        }
        Ok(tasks)
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    /// Runs `task` on a clone of `state` now, and again each `period` or when it ends, whichever
    /// is later. A failure or a panic is logged, and does not end the series.
    pub fn every<S, F>(&self, name: &'static str, period: Duration, state: &S, task: fn(S) -> F)
    where
        S: Clone + Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (state, failures) = (state.clone(), metrics::task_failures(name));
        self.spawn(async move {
            let mut ticks = tokio::time::interval(period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            loop {
                ticks.tick().await;
                succeeds(name, failures.clone(), task(state.clone())).await;
            }
        });
    }

    /// As [`Tasks::every`], and sooner when it is prompted.
    pub fn prompted<S, F>(&self, name: &'static str, pace: Pace, state: &S, task: fn(S) -> F)
    where
        S: Clone + Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (state, failures) = (state.clone(), metrics::task_failures(name));
        self.spawn(pace.keep(move || succeeds(name, failures.clone(), task(state.clone()))));
    }

    /// Resolves when [`Tasks::stop`] is called.
    pub fn stopping(&self) -> impl Future<Output = ()> + Send + use<> {
        self.stop.clone().cancelled_owned()
    }

    /// Ends every task and gives up the lease, so that other replicas take over at once.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.tracker.close();
        self.tracker.wait().await;
        let resign = sqlx::query!("delete from replicas where id = $1", self.store.replica().uuid());
        if !matches!(
            tokio::time::timeout(Duration::from_secs(2), resign.execute(self.store.own_pool())).await,
            Ok(Ok(_))
        ) {
            tracing::warn!("could not give up the replica's lease; it will lapse by itself");
        }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }
}

async fn succeeds(
    name: &'static str,
    failures: Counter,
    task: impl Future<Output = Result<()>> + Send + 'static,
) -> bool {
    let Err(error) = work::isolated(task).await else { return true };
    failures.inc();
    tracing::warn!(task = name, %error, "a background task failed and will run again");
    false
}

async fn renew_lease(store: &Store) -> Result<()> {
    sqlx::query!(
        "insert into replicas (id, alive_until, last_migration) values ($1, now() + make_interval(secs => $2), $3)
         on conflict (id) do update set alive_until = excluded.alive_until",
        store.replica().uuid(),
        store.settings().replica_lease.as_secs_f64(),
        schema::last_migration(),
    )
    .execute(store.own_pool())
    .await?;
    sqlx::query!("delete from replicas where alive_until < now() - interval '1 day'")
        .execute(store.own_pool())
        .await?;
    Ok(())
}
