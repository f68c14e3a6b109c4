//! Bringing nodes to another version of their driver or toolkit: a canary, a soak, and then waves.
//!
//! One loop for each rollout chooses nodes and keeps its windows, and one for each node takes it from draining to
//! sale. All that they know is in the database. Whatever changes a rollout holds its lock, which comes before the
//! calendar's and the nodes'.

mod control;
mod decide;
mod draft;
mod members;
mod moving;
mod plan;
mod preview;
mod record;
mod slots;
mod step;
mod survey;
mod tend;
mod update;
mod windows;

use std::time::Duration;

use berth_kernel::{Exempt, Result, Tasks, Tx, WriteTx, work::Queue};
use berth_types::{InstanceId, NodeId};
use berth_wire::rollouts::UpdateStep;

use crate::{Compute, reconcile::RECONCILER};

const ROLLOUTS: Queue = Queue { name: "rollouts", concurrency: 2 };
/// Its subjects are nodes.
const UPDATES: Queue = Queue { name: "node updates", concurrency: 4 };
/// Nothing wakes a rollout when an order lands on one of its nodes, so that orders do not wait for it.
const LOOK_AGAIN: Duration = Duration::from_secs(30);

pub(crate) fn start(compute: &Compute, tasks: &Tasks) {
    ROLLOUTS.reconcile(tasks, compute, step::step);
    UPDATES.reconcile(tasks, compute, update::step);
    tasks.every("open rollouts", LOOK_AGAIN, compute, wake_open);
}

async fn wake_open(compute: Compute) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let open =
        sqlx::query_scalar!("select id from rollouts where ended_at is null").fetch_all(tx.conn()).await?;
    ROLLOUTS.wake_all(&mut tx, &open).await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}

/// For a node that has changed, or that a workload has left.
pub(crate) async fn wake(tx: &mut WriteTx, node: NodeId) -> Result<()> {
    let part = sqlx::query!(
        r#"select rollout_id, step as "step: UpdateStep" from rollout_nodes where node_id = $1 and open"#,
        node.uuid()
    );
    match part.fetch_optional(tx.conn()).await? {
        Some(part) if part.step.is_under_way() => UPDATES.wake(tx, node).await,
        Some(part) => ROLLOUTS.wake(tx, part.rollout_id).await,
        None => Ok(()),
    }
}

/// Whether the instance's node is being updated, and has not failed.
pub(crate) async fn is_patching_under(tx: &mut Tx, instance: InstanceId) -> Result<bool> {
    let step = sqlx::query_scalar!(
        r#"select step as "step: UpdateStep" from claims join rollout_nodes using (node_id)
           where instance_id = $1 and phase = 'active' and open"#,
        instance.uuid()
    );
    Ok(step.fetch_optional(tx.conn()).await?.is_some_and(UpdateStep::is_under_way))
}
