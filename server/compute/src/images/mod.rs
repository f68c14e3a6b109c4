//! Which images may run: those that the org's and the pool's keys have signed, and no withdrawn version.
//!
//! An order is checked against the registry, and its instance then names the digest. Every launch checks again, so
//! nothing gets round a key through the queue, a recovery or a move. A launch asks the registry only about an image
//! that has not been verified for the org before. A tenant's own pods are checked by the admission webhook.

mod keys;
mod launches;
mod orders;
mod pods;
mod requirement;
mod verify;
mod withdrawals;

use berth_kernel::{Result, Tasks, WriteTx, outbox};
use berth_types::{ImageReference, InstanceId, TrainingClusterId};
pub use keys::KeyHolder;
pub(crate) use launches::{keep_to_accepting_pools, vet_launch};
pub(crate) use orders::{apply_signatures, inquiry};
pub(crate) use pods::vet_pod;
pub(crate) use requirement::REFUSALS;
pub(crate) use verify::Verdict;
pub(crate) use withdrawals::replace_withdrawn;

use crate::Compute;

pub(crate) fn start(compute: &Compute, tasks: &Tasks) {
    outbox::deliver(tasks, compute, withdrawals::announce);
}

/// Of the instance, or of all members of the cluster. Their rows are about to be written in any case.
async fn set_reference(
    tx: &mut WriteTx,
    instance: InstanceId,
    cluster: Option<TrainingClusterId>,
    reference: &ImageReference,
) -> Result<()> {
    sqlx::query!(
        "update instances set image_reference = $3 where (id = $1 or training_cluster_id = $2) and deleted_at is null",
        instance.uuid(),
        cluster.map(TrainingClusterId::uuid),
        reference.as_str(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
