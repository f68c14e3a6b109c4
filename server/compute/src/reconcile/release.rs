//! Getting hardware back: the workload is confirmed gone, the node's agent cleans, the node leaves any
//! partition, and only then can anything start there.

use berth_catalog::offerings;
use berth_fleet::{cleaning, commands};
use berth_kernel::{Error, Event, Exempt, Result, Tx, WriteTx, work::Next};
use berth_planner::Purpose;
use berth_types::{ClaimId, InstanceId};
use berth_wire::catalog::Purchase;
use serde_json::json;

use super::{CLEANINGS, INSTANCES, RECHECK, RECONCILER, STALL, instance};
use crate::{
    Compute,
    admission::{self, Chosen},
    calendar::{self, Refusal, Request},
    claims::{self, Leaving},
    cluster::Cluster,
    instances::Record,
    orchestrator::{OrchestratorError, WorkloadState},
    rollouts,
    training::{self, Among},
    volumes,
};

/// Pushes on the removal of each workload that the instance has given up, and says whether all are gone.
pub(super) async fn remove_workloads(compute: &Compute, instance: InstanceId) -> Result<bool> {
    let releasing = claims::releasing(&mut compute.store.read_as_system(RECONCILER).await?, instance).await?;
    let mut all_gone = true;
    for claim in releasing {
        match remove(compute.cluster(&claim.cluster)?, &claim).await {
            Ok(true) => vacate(compute.store.write_as_system(RECONCILER).await?, &claim).await?,
            Ok(false) => all_gone = false,
            // Not the step's failure: the instance's deadline must pass even if its cluster is down.
            Err(error) => {
                tracing::warn!(%error, %instance, "could not remove the workload");
                all_gone = false;
            }
        }
    }
    Ok(all_gone)
}

async fn remove(cluster: &Cluster, claim: &Leaving) -> Result<bool, OrchestratorError> {
    match cluster.look(claim.key).await? {
        None => Ok(true),
        Some(WorkloadState::Terminating) if !claim.node_fenced => Ok(false),
        Some(_) => cluster.remove_workload(claim.key, claim.node_fenced).await.map(|()| false),
    }
}

/// For a workload that is confirmed gone: its GPUs are cleaned, and the instance keeps its room.
pub(super) async fn renew(compute: &Compute, record: &Record) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let old = next_claim(&mut tx, record, None).await?;
    vacate(tx, &old).await
}

/// What an instance that has lost its node needs of another in its region.
pub(crate) async fn next_room(tx: &mut Tx, record: &Record) -> Result<Request> {
    let mut offering = offerings::find(tx, &record.offering.into()).await?;
    crate::images::keep_to_accepting_pools(tx, record, &mut offering.pools).await?;
    let disks = volumes::of_instance(tx, record.id).await?;
    let node = match admission::narrow(tx, &mut offering, record.region, record.root, &disks).await {
        Err(Error::Invalid(_)) => {
            offering.pools.clear();
            None
        }
        other => other?,
    };
    let purpose = match record.reservation {
        Some(reservation) => Purpose::Reserved(reservation.uuid()),
        None if record.purchase == Purchase::Spot => Purpose::Spot,
        None => Purpose::Recovery,
    };
    let mut request = Request {
        node,
        region: record.region,
        ends_at: record.ends_at.clone(),
        replaces: record.claim,
        ..Request::new(&offering, &[record.org], purpose)
    };
    if record.training_cluster.is_some() {
        training::keep_to_island(tx, &mut request, record.training_cluster).await?;
    }
    Ok(request)
}

/// A cluster's member goes as near to the others as it can, and only to a node with their driver.
async fn place(
    compute: &Compute,
    tx: &mut Tx,
    record: &Record,
    request: &Request,
) -> Result<Result<Chosen, Refusal>> {
    if record.training_cluster.is_none() {
        return compute.place(tx, request).await;
    }
    let mut picture = compute.calendar(tx).await?;
    picture.lift(request);
    Ok(
        match training::gather(tx, &picture, request, Among { count: 1, beside: record.training_cluster })
            .await?
        {
            Ok(mut chosen) => Ok(chosen.remove(0)),
            Err(shortage) => {
                let refusal = picture.refusal(&picture.need(request));
                // The room that is made could be on a node that will not do.
                Err(Refusal { way_can_be_made: refusal.way_can_be_made && !shortage.choosy, ..refusal })
            }
        },
    )
}

/// As [`renew`], on another node of its region. The instance keeps its quota, so only capacity is
/// checked. Without room it keeps its place, and runs there again if its node is back first.
pub(super) async fn relocate(compute: &Compute, record: &Record) -> Result<Next> {
    // Reservations choose first among the nodes that are left.
    if !record.parked
        && calendar::has_bookings_on_held_nodes(&mut compute.store.read_as_system(RECONCILER).await?).await?
    {
        compute.keep_promises().await?;
    }
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let request = next_room(&mut tx, record).await?;
    // A member that moved could land on a node that is not patched, and leave its cluster with two drivers.
    let stays = record.training_cluster.is_some() && rollouts::is_patching_under(&mut tx, record.id).await?;
    let placed =
        if stays { Err(None) } else { place(compute, &mut tx, record, &request).await?.map_err(Some) };
    let Ok(chosen) = placed else {
        drop(tx);
        if placed.is_err_and(|refusal| refusal.is_some_and(|refusal| refusal.way_can_be_made)) {
            return compute.make_way(&request).await.map(|()| Next::NOW);
        }
        if record.interrupted {
            return renew(compute, record).await.map(|()| Next::Rest);
        }
        if !record.parked {
            park(compute, record, true).await?;
        }
        let reason = if stays {
            "Waiting for its node to be patched."
        } else if request.node.is_some() {
            "Waiting for the node that has its disk."
        } else if record.node_unclean && record.node_drained_by.is_none() {
            "Waiting for GPUs on its node to be cleaned, or for room on another."
        } else if record.training_cluster.is_some() {
            "Waiting for a healthy node on its cluster's fabric, with the same driver."
        } else {
            "Waiting for room on a healthy node."
        };
        instance::wait(compute, record, Some(reason), STALL).await?;
        return Ok(Next::Stalled(STALL / 2));
    };
    let old = next_claim(&mut tx, record, Some(&chosen))
        .await
        .inspect_err(|_| compute.shared.capacity.give_back(&chosen))?;
    chosen.lock(&mut tx, None).await?;
    if compute.confirm(&mut tx, &chosen, &request).await? {
        vacate(tx, &old).await?;
    }
    Ok(Next::NOW)
}

/// A parked claim has no workload, so it does not keep an operator from switching its node off.
pub(super) async fn park(compute: &Compute, record: &Record, parked: bool) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    claims::set_parked(&mut tx, record.workload(), parked).await?;
    if record.reservation.is_some() {
        calendar::wake_later(&mut tx).await?;
    }
    tx.commit(Exempt::Bookkeeping, ()).await
}

async fn next_claim(tx: &mut WriteTx, record: &Record, elsewhere: Option<&Chosen>) -> Result<Leaving> {
    let event = record.next_run(tx, elsewhere.map(|chosen| chosen.node)).await?;
    tx.record(event).await?;
    claims::renew(tx, record.workload(), elsewhere).await
}

async fn vacate(mut tx: WriteTx, claim: &Leaving) -> Result<()> {
    if !claims::start_cleaning(&mut tx, claim.id).await? {
        return Ok(());
    }
    let successors = claims::waiting_for(&mut tx, claim.id).await?;
    INSTANCES.wake_all(&mut tx, &successors).await?;
    rollouts::wake(&mut tx, claim.node.id).await?;
    calendar::offer_room(&mut tx).await?;
    if claim.gpus == 0 {
        claims::release(&mut tx, claim.id).await?;
        return tx.commit(event("claim.release", claim), ()).await;
    }
    cleaning::request(&mut tx, &claim.node, claim.id.uuid().into(), &claim.key.holder()).await?;
    CLEANINGS.wake(&mut tx, claim.id).await?;
    tx.commit(event("claim.vacate", claim), ()).await
}

pub(super) async fn finish_cleaning(compute: Compute, id: ClaimId) -> Result<Next> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let Some(claim) = claims::cleaning(&mut tx, id).await? else { return Ok(Next::Rest) };
    // Nothing starts on the node while this claim is `cleaning`, so no later member can have joined.
    let left = !claim.dedicated || berth_fabric::leave(&mut tx, claim.node.id).await?;
    let cleaned = commands::outcome(&mut tx, id.uuid().into()).await? == Some(Ok(()));
    tx.commit(Exempt::Bookkeeping, ()).await?;
    if !cleaned {
        // The fleet says when it is done, which may be never.
        return Ok(if claim.node_can_clean { Next::After(RECHECK) } else { Next::Rest });
    }
    if !left {
        let overdue = claim.seconds_in_phase > STALL.as_secs_f64();
        return Ok(if overdue { Next::Stalled(RECHECK) } else { Next::After(RECHECK) });
    }

    if claim.dedicated {
        compute.cluster(&claim.cluster)?.dedicate_node(&claim.node.name, None).await?;
    }
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    if claims::release(&mut tx, id).await? {
        let waiting = claims::instances_on(&mut tx, claim.node.id).await?;
        INSTANCES.wake_all(&mut tx, &waiting).await?;
        tx.commit(event("claim.release", &claim), ()).await?;
    }
    Ok(Next::Rest)
}

fn event(action: &'static str, claim: &Leaving) -> Event {
    claim.node.event(action).detail(json!({ "claim_id": claim.id, "instance_id": claim.key.instance }))
}
