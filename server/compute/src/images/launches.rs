//! Signatures at each launch, whatever has led to it.

use berth_kernel::{Exempt, Result, Tx};

use super::{requirement::Requirement, set_reference, verify::Inquiry};
use crate::{Compute, instances::Record, orchestrator::Workload, reconcile::RECONCILER};

/// Gives the workload the digest that was verified, or answers why it must not start.
pub(crate) async fn vet_launch(
    compute: &Compute,
    record: &Record,
    pool: String,
    workload: &mut Workload,
) -> Result<Option<String>> {
    let image = &record.image_reference;
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let requirement = Requirement::load(&mut tx, record.org, &[pool], Some(image)).await?;
    drop(tx);
    if requirement.check_all(&requirement.on_record(image)).is_ok() {
        return Ok(None);
    }
    let login = workload.contents.login.clone();
    let inquiry = Inquiry { org: record.org, image: image.clone(), login, requirement };
    let verdict = compute.verify_image(&inquiry).await?;
    if let Err(refusal) = inquiry.requirement.check_all(&verdict) {
        return Ok(Some(refusal.to_string()));
    }
    if let Some(pinned) = verdict.pinned() {
        // A gate is opened with the reference in the row.
        let mut tx = compute.store.write_as_system(RECONCILER).await?;
        set_reference(&mut tx, record.id, None, pinned).await?;
        tx.commit(Exempt::Bookkeeping, ()).await?;
        workload.image = pinned.to_string();
    }
    Ok(None)
}

/// For an instance that must move. The pool that it is in is kept even if that has got keys since, as its launch finds out.
pub(crate) async fn keep_to_accepting_pools(
    tx: &mut Tx,
    record: &Record,
    pools: &mut Vec<String>,
) -> Result<()> {
    let requirement = Requirement::load(tx, record.org, pools, Some(&record.image_reference)).await?;
    let accepting = requirement.pools_for(&requirement.on_record(&record.image_reference), pools);
    if let Some(accepting) = accepting.ok().filter(|accepting| accepting.len() < pools.len()) {
        let own = sqlx::query_scalar!(
            "select p.name from instances i join nodes n on n.id = node_id join pools p on p.id = pool_id where i.id = $1",
            record.id.uuid()
        );
        let own = own.fetch_optional(tx.conn()).await?;
        pools.retain(|pool| accepting.contains(pool) || own.as_ref() == Some(pool));
    }
    Ok(())
}
