//! Signatures of the pods that a tenant makes in its Kubernetes cluster.

use std::collections::{BTreeMap, BTreeSet};

use berth_kernel::{Result, Tx};
use berth_types::ImageReference;
use berth_wire::policy::Policy;
use futures::future::join_all;

use super::{requirement::Requirement, verify::Inquiry};
use crate::{Compute, policy, secrets, training::Row};

const MAX_IMAGES: usize = 10;

/// For each of the images, what runs in its place or why it is refused. It is empty if no key applies.
///
/// A pod can wait for nodes that its cluster gets later, so every pool that those could be in counts.
pub(crate) async fn vet_pod(
    compute: &Compute,
    mut tx: Tx,
    (cluster, orchestrator): (&Row, &str),
    policy: &Policy,
    images: BTreeSet<String>,
) -> Result<BTreeMap<String, Result<String, String>>> {
    if images.is_empty() || !policy.require_signature && policy.signed_pools.is_empty() {
        return Ok(BTreeMap::new());
    }
    let pools = sqlx::query_scalar!(
        "select name from pools where cluster = $2 and id in (
             select pool_id from instances join offering_pools using (offering_id) where training_cluster_id = $1
             union select pool_id from instances i join nodes n on n.id = node_id where training_cluster_id = $1 and i.deleted_at is null
         )",
        cluster.id.uuid(),
        orchestrator,
    );
    let pools = pools.fetch_all(tx.conn()).await?;
    let requirement = Requirement::load(&mut tx, cluster.org, &pools, None).await?;
    if requirement.keys.is_empty() {
        return Ok(BTreeMap::new());
    }
    let (mut outcomes, mut inquiries, too_many) = (BTreeMap::new(), Vec::new(), images.len() > MAX_IMAGES);
    for text in images {
        let refusal = match text.parse::<ImageReference>() {
            _ if too_many => {
                format!("Where images must be signed, a pod can have at most {MAX_IMAGES} different ones.")
            }
            Err(error) => format!("Images must be signed here, and this one cannot be checked. {error}"),
            Ok(image) if let Err(refusal) = policy::check_image(policy, &image) => refusal.to_string(),
            Ok(image) => {
                let login = secrets::login(&mut tx, cluster.project, &image).await?;
                inquiries.push(Inquiry { org: cluster.org, image, login, requirement: requirement.clone() });
                continue;
            }
        };
        outcomes.insert(text, Err(refusal));
    }
    drop(tx);
    for verdict in join_all(inquiries.iter().map(|inquiry| compute.ask_registry(inquiry))).await {
        let pinned =
            requirement.check_all(&verdict).map(|()| verdict.pinned().unwrap_or(&verdict.asked).to_string());
        outcomes.insert(verdict.asked.to_string(), pinned.map_err(|refusal| refusal.to_string()));
    }
    Ok(outcomes)
}
