//! Keeping up with the software that each cluster runs on its nodes.

use std::{sync::Arc, time::Duration};

use berth_fleet::Fleet;
use berth_kernel::{Result, Tasks};
use berth_types::Name;
use tokio::sync::watch;

use crate::{Compute, orchestrator::Orchestrator};

/// It lists every pod that is not Berth's, so it is done less often than the other lists.
const RELISTS_A_PERIOD: u32 = 2;

#[derive(Clone)]
struct Reader {
    name: Name,
    cluster: Arc<dyn Orchestrator>,
    nodes: watch::Receiver<Vec<String>>,
    period: Duration,
    fleet: Fleet,
}

/// Answers where to send the names of the cluster's nodes. New names have it read at once.
pub(super) fn start(
    compute: &Compute,
    tasks: &Tasks,
    name: &Name,
    cluster: Arc<dyn Orchestrator>,
) -> watch::Sender<Vec<String>> {
    let (sender, nodes) = watch::channel(Vec::new());
    let period = compute.shared.settings.relist_period * RELISTS_A_PERIOD;
    let reader = Reader { name: name.clone(), cluster, nodes, period, fleet: compute.fleet.clone() };
    tasks.every("add-on list", period, &reader, follow);
    sender
}

async fn follow(mut reader: Reader) -> Result<()> {
    loop {
        let nodes = reader.nodes.borrow_and_update().clone();
        if !nodes.is_empty() {
            let add_ons = reader.cluster.add_ons(&nodes).await?;
            reader.fleet.observe_add_ons(reader.name.as_str(), &add_ons).await?;
        }
        if let Ok(Err(_closed)) = tokio::time::timeout(reader.period, reader.nodes.changed()).await {
            return Ok(());
        }
    }
}
