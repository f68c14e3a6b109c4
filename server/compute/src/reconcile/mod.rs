//! The loops that bring clusters into line with what has been ordered.

mod add_ons;
mod decide;
mod gate;
mod identity;
mod idle;
mod instance;
mod launch;
mod notice;
mod release;
mod spot;
mod watch;

use std::time::Duration;

use berth_fabric::MembersSettled;
use berth_fleet::{CleaningDone, NodeChanged};
use berth_kernel::{Error, Exempt, Result, Tasks, WriteTx, outbox, work::Queue};
use berth_types::NodeId;
pub(crate) use idle::BUSY_PERCENT;
pub(crate) use instance::fail;
pub(crate) use notice::NOTICES;
pub(crate) use release::next_room;

use crate::{
    Compute, calendar, checks, claims, incidents, layouts, network, orchestrator::OrchestratorError, power,
    projects, queue, remedies, reservations, rollouts, spending, training, volumes,
};

pub(crate) const INSTANCES: Queue = Queue { name: "instances", concurrency: 16 };
/// Its subjects are running instances.
pub(crate) const TOKENS: Queue = Queue { name: "identity tokens", concurrency: 4 };
const CLEANINGS: Queue = Queue { name: "cleanings", concurrency: 4 };

/// The actor in the audit events of these loops.
pub(crate) const RECONCILER: &str = "reconciler";
/// How soon to look again at something under way. A watch or a message usually comes first.
pub(crate) const RECHECK: Duration = Duration::from_secs(2);
/// An obstacle that has lasted this long is no hiccup, and is looked at less often.
pub(crate) const STALL: Duration = Duration::from_secs(10);

pub(crate) fn start(compute: &Compute, tasks: &Tasks) {
    INSTANCES.reconcile(tasks, compute, instance::step);
    CLEANINGS.reconcile(tasks, compute, release::finish_cleaning);
    TOKENS.reconcile(tasks, compute, identity::renew);
    notice::NOTICES.reconcile(tasks, compute, notice::deliver);
    calendar::start(compute, tasks);
    queue::start(compute, tasks);
    reservations::start(compute, tasks);
    power::start(compute, tasks);
    training::start(compute, tasks);
    volumes::start(compute, tasks);
    network::start(compute, tasks);
    outbox::deliver(tasks, compute, node_changed);
    outbox::deliver(tasks, compute, cleaning_done);
    outbox::deliver(tasks, compute, members_settled);
    outbox::deliver(tasks, compute, projects::remove_from_clusters);
    watch::start(compute, tasks);
    remedies::start(compute, tasks);
    layouts::start(compute, tasks);
    crate::images::start(compute, tasks);
    incidents::start(compute, tasks);
    rollouts::start(compute, tasks);
    spending::start(compute, tasks);
}

async fn node_changed(compute: Compute, message: NodeChanged) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    wake_claims_on(&mut tx, &[message.node]).await?;
    remedies::wake(&mut tx, message.node).await?;
    rollouts::wake(&mut tx, message.node).await?;
    checks::wake_waiting(&mut tx).await?;
    calendar::wake(&mut tx).await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}

async fn members_settled(compute: Compute, message: MembersSettled) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    wake_claims_on(&mut tx, &message.nodes).await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}

async fn wake_claims_on(tx: &mut WriteTx, nodes: &[NodeId]) -> Result<()> {
    let (instances, cleanings) = claims::work_on(tx, nodes).await?;
    INSTANCES.wake_all(tx, &instances).await?;
    CLEANINGS.wake_all(tx, &cleanings).await
}

async fn cleaning_done(compute: Compute, message: CleaningDone) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    // A cleaning has the same UUID as the claim that it is for.
    CLEANINGS.wake(&mut tx, message.command).await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}

impl From<OrchestratorError> for Error {
    fn from(error: OrchestratorError) -> Self {
        Self::internal(error)
    }
}
