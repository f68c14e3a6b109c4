//! Signatures in admission. The policy says whether any key applies, so an order that none applies to costs no query.

use berth_kernel::{Result, WriteTx};
use berth_wire::training::ClusterKind;

use super::{replace_withdrawn, requirement::Requirement, set_reference, verify::Inquiry};
use crate::{
    admission::{Stage, Subject, Ticket},
    policy, secrets,
};

/// A Kubernetes cluster's members are placeholders that run none of the tenant's code.
pub(super) fn is_placeholder(ticket: &Ticket<'_>) -> bool {
    ticket.gang.as_ref().is_some_and(|gang| gang.kind == ClusterKind::Kubernetes)
}

/// Whether it adds members to a cluster that runs.
pub(super) fn grows(ticket: &Ticket<'_>) -> bool {
    ticket.gang.as_ref().is_some_and(|gang| gang.ranks.start > 0)
}

async fn requirement(tx: &mut WriteTx, ticket: &Ticket<'_>) -> Result<Option<Requirement>> {
    let (policy, pools) = (&ticket.policy, &ticket.offering.pools);
    if !policy.require_signature && !pools.iter().any(|pool| policy.signed_pools.contains(pool))
        || is_placeholder(ticket)
    {
        return Ok(None);
    }
    let org = tx.org()?;
    Requirement::load(tx, org, pools, Some(ticket.image())).await.map(Some)
}

/// What the registry must be asked before the order can be decided. Only a tenant's own request waits for that: the
/// queue and the reconciler serve everyone.
pub(crate) async fn inquiry(tx: &mut WriteTx, ticket: &mut Ticket<'_>) -> Result<Option<Inquiry>> {
    if ticket.stage != Stage::New || ticket.verdict.is_some() {
        return Ok(None);
    }
    let Some(requirement) = requirement(tx, ticket).await? else { return Ok(None) };
    replace_withdrawn(tx, ticket).await?;
    // No registry is called that the policy forbids.
    if policy::check_image(&ticket.policy, ticket.image()).is_err() {
        return Ok(None);
    }
    let named = match &ticket.subject {
        Subject::New { recipe, .. } => &recipe.image,
        Subject::Existing(record) => &record.image,
    };
    let login = secrets::login_if_own(tx, ticket.project.id, named, ticket.image()).await?;
    Ok(Some(Inquiry { org: tx.org()?, image: ticket.image().clone(), login, requirement }))
}

/// Leaves the offering only the pools that accept the image, and has the order run the digest that was verified.
pub(crate) async fn apply_signatures(tx: &mut WriteTx, ticket: &mut Ticket<'_>) -> Result<()> {
    let Some(requirement) = requirement(tx, ticket).await? else { return Ok(()) };
    let Some(verdict) = ticket.verdict.clone().filter(|verdict| verdict.asked == *ticket.image()) else {
        // Its launch has the last word. The queue has chosen a lone instance's node already.
        let placed = matches!(ticket.stage, Stage::Queued(_)) && ticket.gang.is_none();
        let accepting = requirement.pools_for(&requirement.on_record(ticket.image()), &ticket.offering.pools);
        if let Some(pools) = accepting.ok().filter(|_| !placed) {
            ticket.offering.pools = pools;
        }
        return Ok(());
    };
    ticket.offering.pools = requirement.pools_for(&verdict, &ticket.offering.pools)?;
    let Some(pinned) = verdict.pinned().filter(|pinned| **pinned != verdict.asked && !grows(ticket)) else {
        return Ok(());
    };
    match &mut ticket.subject {
        Subject::New { recipe, .. } => recipe.reference = pinned.clone(),
        Subject::Existing(record) => set_reference(tx, record.id, record.training_cluster, pinned).await?,
    }
    Ok(())
}
