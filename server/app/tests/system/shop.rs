//! Stocking an installation that `serve` runs in other processes. The benchmark uses this too.

use std::{path::PathBuf, sync::Arc};

use berth_compute::Services;
use berth_kernel::{Clock, Ctx, Origin, Store};
use berth_lab::{
    ControlPlane, Fittings, KubernetesCluster, Lab, Mailbox, MemoryCluster, SimulatedCluster, SimulatedFleet,
    lab_settings, outside, stripe::StripeStandIn,
};
use berth_types::Secret;
use berth_wire::fabric::SubnetManagerKind;

/// Answers a lab with a catalog and no nodes yet, its operator, and their token. Its services do no background work.
///
/// Its agents will dial `gateway` and keep their keys in `agents`. With no control plane, their cluster is in memory.
pub async fn stock(
    database_url: &str,
    plane: Option<&ControlPlane>,
    gateway: String,
    agents: PathBuf,
    fittings: Fittings,
    stripe: StripeStandIn,
) -> anyhow::Result<(Lab, Ctx, Secret)> {
    let ((store, settings), mailbox) = (lab_settings(), Mailbox::default());
    let (store, verifier) = Store::connect(database_url, Clock::real(), store).await?;
    let cluster: Arc<dyn SimulatedCluster> = match plane {
        Some(plane) => Arc::new(KubernetesCluster::connect(plane.kubeconfig(), store.installation()).await?),
        None => Arc::new(MemoryCluster::default()),
    };
    let clusters = [("lab".parse()?, cluster.orchestrator())].into();
    let fleet = SimulatedFleet::new(cluster, gateway, agents, fittings);
    let services = Services::new(store, verifier, clusters, fleet.clone(), outside(&mailbox, None), settings);
    let lab = Lab::new(services, fleet, mailbox, stripe);
    let token = lab.create_operator().await?;
    let operator = lab.services.iam.authenticate_token(&token, Origin::new(None)).await?;
    lab.stock_catalog(&operator, SubnetManagerKind::OpenSm).await?;
    Ok((lab, operator, token))
}
