//! Authorized transactions. Dropping one rolls it back; none may span a network call.

use std::{
    ops::{Deref, DerefMut},
    time::Duration,
};

use berth_types::{Id, OrgId, ProjectId};
use serde::Serialize;
use sqlx::{Executor, PgConnection, Postgres, Transaction};
use time::OffsetDateTime;

use crate::{
    Ctx, Error, Event, Keyring, Permission, Result, Signal, Store, Verifier,
    audit::{self, Audit, Recorded},
    authorize::Access,
    context::lacking,
    crowd::Place,
    idempotency,
};

/// A transaction that can read what its caller may see.
pub struct Tx {
    pub(crate) inner: Transaction<'static, Postgres>,
    pub(crate) ctx: Ctx,
    pub(crate) permission: Permission,
    pub(crate) access: Access,
    pub(crate) org: Option<OrgId>,
    pub(crate) store: Store,
    pub(crate) _writer: Option<Place>,
}

impl Tx {
    pub fn conn(&mut self) -> &mut PgConnection {
        &mut self.inner
    }

    pub fn ctx(&self) -> &Ctx {
        &self.ctx
    }

    /// The org of its scope. Filter by it as well: row-level security is the second lock, and an
    /// operator's policy covers every org.
    pub fn org(&self) -> Result<OrgId> {
        self.org.ok_or_else(|| Error::internal("this transaction is not scoped to an org"))
    }

    /// The org of its scope, for a query that also serves the whole installation.
    pub fn org_if_any(&self) -> Option<OrgId> {
        self.org
    }

    /// Refuses a project in which the caller lacks the permission that this was opened with.
    /// Row-level security hides its rows in any case.
    pub fn check_project(&self, project: ProjectId) -> Result<()> {
        match &self.access {
            Access::Tenant(_, Some(only)) if !only.contains(&project) => {
                Err(Error::Forbidden(lacking(self.permission)))
            }
            _ => Ok(()),
        }
    }

    pub fn keyring(&self) -> &Keyring {
        self.store.keyring()
    }

    /// For tools, whose one transaction may take longer than any request should.
    pub async fn lift_timeouts(&mut self) -> Result<()> {
        let lift = "set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0";
        Ok(self.inner.execute(lift).await.map(drop)?)
    }

    /// Business time.
    pub fn now(&self) -> OffsetDateTime {
        self.store.clock().now()
    }
}

/// A transaction that can also write, and that commits only with an audit event.
pub struct WriteTx {
    tx: Tx,
    signals: Vec<Signal>,
    has_event: bool,
    work_delay: Duration,
}

impl WriteTx {
    pub(crate) async fn new(mut tx: Tx) -> Result<Self> {
        idempotency::claim(&mut tx).await?;
        Ok(Self { tx, signals: Vec::new(), has_event: false, work_delay: Duration::ZERO })
    }

    /// Names who has turned out to be calling, for the events that follow. Its access and its
    /// idempotency key stay as they were.
    pub fn act_as(&mut self, _: &Verifier, caller: Ctx) {
        self.tx.ctx = caller.with_idempotency(self.tx.ctx.idempotency.take());
    }

    /// Refuses the write if the caller asked for another version of the resource than this one.
    pub fn check_version(&self, current: i64) -> Result<()> {
        self.ctx.check_version(current)
    }

    /// Waits until no other transaction holds any of `ids`, and holds them to the end. They are
    /// taken in the order given: an org before a node. Statements after this one see what the
    /// last holder committed. Unlike row locks, these cannot deadlock with foreign-key checks.
    pub async fn lock(&mut self, ids: &[uuid::Uuid]) -> Result<()> {
        self.lock_sharing(ids, None).await
    }

    /// [`WriteTx::lock`], except that one of `ids` is `shared` with all others who share it.
    pub async fn lock_sharing(&mut self, ids: &[uuid::Uuid], shared: Option<uuid::Uuid>) -> Result<()> {
        let key = |id: &uuid::Uuid| (id.as_u64_pair().0 ^ id.as_u64_pair().1).cast_signed();
        sqlx::query!(
            "select count(case when key = $2 then pg_advisory_xact_lock_shared(key) else pg_advisory_xact_lock(key) end)
             from unnest($1::bigint[]) key",
            &ids.iter().map(key).collect::<Vec<_>>(),
            shared.as_ref().map(key),
        )
        .fetch_one(self.conn())
        .await?;
        Ok(())
    }

    /// [`WriteTx::lock`] for one thing.
    pub async fn lock_one(&mut self, id: impl Id) -> Result<()> {
        self.lock(&[id.into()]).await
    }

    /// Sends `signal` to every replica, if and after this commits.
    pub fn signal(&mut self, signal: Signal) {
        self.signals.push(signal);
    }

    /// The subjects that it wakes from now on, and the messages that it publishes, fall due only after `delay`.
    pub fn put_off_work(&mut self, delay: Duration) {
        self.work_delay = delay;
    }

    /// For work that it adds to the queue: answers in how many seconds that is due, and announces it if that is at once.
    pub(crate) fn announce_work(&mut self, queue: &str) -> f64 {
        if self.work_delay.is_zero() {
            self.signal(Signal::Work(queue.to_owned()));
        }
        self.work_delay.as_secs_f64()
    }

    /// Writes an event now, for a change with several or one that wants to hold its locks briefly.
    pub async fn record(&mut self, event: Event) -> Result<Recorded> {
        let orgs = audit::write(&mut self.tx, event).await?;
        self.signals.extend(orgs.into_iter().map(Signal::Org));
        self.has_event = true;
        Ok(Recorded(()))
    }

    /// Commits a change whose events were recorded on the way. It fails if there was none.
    pub async fn commit_recorded<T: Serialize>(self, answer: T) -> Result<T> {
        if !self.has_event {
            return Err(Error::internal("this change has no audit event"));
        }
        self.commit(Recorded(()), answer).await
    }

    pub(crate) async fn commit_quietly(self) -> Result<()> {
        Ok(self.tx.inner.commit().await?)
    }

    /// Gives the rest of the transaction the system's access. Its events still name the caller as before.
    pub async fn elevate(&mut self, _: &Verifier) -> Result<()> {
        Ok(self.conn().execute("set local berth.access = 'system'").await.map(drop)?)
    }

    /// Commits, and hands back `answer`, which a repeat of the request will get too.
    pub async fn commit<T: Serialize>(mut self, audit: impl Into<Audit>, answer: T) -> Result<T> {
        if let Audit::Event(event) = audit.into() {
            self.record(*event).await?;
        }
        idempotency::remember(&mut self.tx, &answer).await?;
        self.tx.inner.commit().await?;
        self.tx.store.signals().send(self.signals);
        Ok(answer)
    }
}

impl Deref for WriteTx {
    type Target = Tx;

    fn deref(&self) -> &Tx {
        &self.tx
    }
}

impl DerefMut for WriteTx {
    fn deref_mut(&mut self) -> &mut Tx {
        &mut self.tx
    }
}
