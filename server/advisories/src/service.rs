//! The service itself, with its settings and its background work.

use std::{path::PathBuf, time::Duration};

use berth_fleet::StackChanged;
use berth_kernel::{
    Ctx, Exempt, Permission, Result, Scope, Store, Tasks, Tx, WriteTx,
    egress::{Egress, Guard},
    outbox::{self, Message},
    work::{Next, Queue},
};
use uuid::Uuid;

use crate::{alerts, feeds, review::Review};

/// Each has one subject, the whole fleet, so that many changes make one step.
const STACKS: Queue = Queue { name: "stacks", concurrency: 1 };
const DEADLINES: Queue = Queue { name: "advisory deadlines", concurrency: 1 };
pub(crate) const RECONCILER: &str = "advisories";
/// For what no message announces, such as a node that is imported into another pool.
const SWEEP_PERIOD: Duration = Duration::from_mins(5);

#[derive(Clone, Debug)]
pub struct AdvisorySettings {
    /// Its bulletins are imported as a feed's are. Every replica must have the same.
    pub folder: Option<PathBuf>,
    pub folder_period_minutes: i32,
    /// The internal addresses that feeds may have.
    pub guard: Guard,
}

impl Default for AdvisorySettings {
    fn default() -> Self {
        Self { folder: None, folder_period_minutes: 5, guard: Guard::default() }
    }
}

#[derive(Clone)]
pub struct Advisories {
    pub(crate) store: Store,
    pub(crate) egress: Egress,
    pub(crate) settings: AdvisorySettings,
}

impl Advisories {
    pub fn new(store: Store, settings: AdvisorySettings) -> Self {
        Self { store, egress: Egress::new(settings.guard.clone()), settings }
    }

    pub fn start(&self, tasks: &Tasks) {
        STACKS.reconcile(tasks, self, |service, _: Uuid| async move { service.follow_nodes().await });
        DEADLINES.reconcile(tasks, self, |service, _: Uuid| async move { service.chase().await });
        feeds::FEEDS.reconcile(tasks, self, feeds::step);
        outbox::deliver(tasks, self, |service, _: StackChanged| async move { service.sweep().await });
        tasks.every("advisory sweep", SWEEP_PERIOD, self, |service| async move {
            service.list_folder().await?;
            service.sweep().await
        });
    }

    pub(crate) async fn read(&self, ctx: &Ctx) -> Result<Tx> {
        self.store.read(ctx, Permission::FleetRead, Scope::Installation).await
    }

    pub(crate) async fn write(&self, ctx: &Ctx) -> Result<WriteTx> {
        self.store.write(ctx, Permission::FleetManage, Scope::Installation).await
    }

    async fn sweep(&self) -> Result<()> {
        let mut tx = self.store.write_as_system(RECONCILER).await?;
        STACKS.wake(&mut tx, Uuid::nil()).await?;
        tx.commit(Exempt::Bookkeeping, ()).await
    }

    async fn follow_nodes(&self) -> Result<Next> {
        let tx = self.store.write_as_system(RECONCILER).await?;
        let started = std::time::Instant::now();
        Review::begin(tx).await?.conclude_and_wake().await?.commit(Exempt::Bookkeeping, ()).await?;
        // It reads the whole fleet, and would do so without a pause while a large one enrols or is patched. The pause
        // is inside the step, so that its lease makes the other replicas pause too.
        tokio::time::sleep((3 * started.elapsed()).min(std::time::Duration::from_secs(2))).await;
        Ok(Next::Rest)
    }

    async fn chase(&self) -> Result<Next> {
        let mut tx = Review::begin(self.store.write_as_system(RECONCILER).await?).await?.conclude().await?;
        let next = alerts::next_due(&mut tx).await?;
        tx.commit(Exempt::Bookkeeping, ()).await?;
        Ok(next.map_or(Next::Rest, Next::At))
    }
}

pub(crate) async fn wake(tx: &mut WriteTx) -> Result<()> {
    DEADLINES.wake(tx, Uuid::nil()).await
}

/// Whether a node's change is on its way, or being taken in. Otherwise the fleet need not be read.
pub(crate) async fn nodes_have_changed(tx: &mut Tx) -> Result<bool> {
    let queues = [StackChanged::TOPIC, STACKS.name];
    let waiting = sqlx::query_scalar!("select subject from work where queue = any($1) limit 1", &queues as _);
    Ok(waiting.fetch_optional(tx.conn()).await?.is_some())
}
