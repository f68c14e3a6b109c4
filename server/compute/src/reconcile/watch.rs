//! Keeping up with each cluster. Its watch makes Berth quick; the periodic list makes it right.

use std::{collections::HashMap, sync::Arc, time::Duration};

use berth_fleet::Fleet;
use berth_kernel::{Exempt, Pace, Result, Store, Tasks};
use berth_types::Name;
use futures::{StreamExt, stream::BoxStream};
use tokio::sync::{Mutex, watch};
use uuid::Uuid;

use super::{INSTANCES, RECONCILER, add_ons};
use crate::{
    Compute,
    findings::unknown,
    orchestrator::{Change, Orchestrator, WorkloadKey, WorkloadState},
};

const BATCH: usize = 500;
/// A watch begins by naming every workload. So many hints at once are answered with one list, and not with a step each.
const FLOOD: usize = 100;
const WORKLOAD_LIST_GAP: Duration = Duration::from_secs(1);
/// The least time between two lists of nodes, however many of them change.
const NODE_LIST_GAP: Duration = Duration::from_millis(100);

struct Watcher {
    name: Name,
    cluster: Arc<dyn Orchestrator>,
    changes: Mutex<BoxStream<'static, Change>>,
    nodes_changed: watch::Sender<()>,
    flooded: watch::Sender<()>,
    node_names: watch::Sender<Vec<String>>,
    store: Store,
    fleet: Fleet,
}

pub(super) fn start(compute: &Compute, tasks: &Tasks) {
    let period = compute.shared.settings.relist_period;
    let pace = |prompter: &watch::Sender<()>, gap| Pace { prompt: prompter.subscribe().into(), gap, period };
    for (name, cluster) in &compute.shared.clusters {
        let watcher = Arc::new(Watcher {
            name: name.clone(),
            cluster: cluster.orchestrator.clone(),
            changes: Mutex::new(cluster.changes()),
            nodes_changed: watch::Sender::default(),
            flooded: watch::Sender::default(),
            node_names: add_ons::start(compute, tasks, name, cluster.orchestrator.clone()),
            store: compute.store.clone(),
            fleet: compute.fleet.clone(),
        });
        tasks.prompted("node list", pace(&watcher.nodes_changed, NODE_LIST_GAP), &watcher, list_nodes);
        tasks.prompted("workload list", pace(&watcher.flooded, WORKLOAD_LIST_GAP), &watcher, list_workloads);
        tasks.every("cluster watch", Duration::from_secs(1), &watcher, follow_changes);
    }
}

async fn follow_changes(watcher: Arc<Watcher>) -> Result<()> {
    let mut changes = watcher.changes.lock().await;
    let mut batches = changes.as_mut().ready_chunks(BATCH);
    while let Some(batch) = batches.next().await {
        let mut instances = Vec::new();
        for change in batch {
            match change {
                Change::Workload(key) => instances.push(key.instance.uuid()),
                Change::Nodes => watcher.nodes_changed.send_replace(()),
            }
        }
        if instances.len() >= FLOOD {
            watcher.flooded.send_replace(());
        } else {
            wake(&watcher.store, &instances).await?;
        }
    }
    Ok(())
}

/// Only this task reports the cluster's nodes, so an older list never overwrites a newer one.
async fn list_nodes(watcher: Arc<Watcher>) -> Result<()> {
    let nodes = watcher.cluster.nodes().await?;
    let names: Vec<_> = nodes.iter().map(|node| node.name.clone()).collect();
    if *watcher.node_names.borrow() != names {
        watcher.node_names.send_replace(names);
    }
    watcher.fleet.observe_cluster(watcher.name.as_str(), &nodes).await
}

/// Wakes each instance that is not simply running, removes workloads whose claim is over, and reports those that never had one.
async fn list_workloads(watcher: Arc<Watcher>) -> Result<()> {
    // The cluster is read first. A claim commits before its workload is made, so a workload that
    // has no claim in the later read is really a stray.
    let mut workloads: HashMap<_, _> = watcher.cluster.workloads().await?.into_iter().collect();
    let claims = sqlx::query!(
        r#"select c.project_id, instance_id, c.run, cluster, phase = 'active' and state = 'running' as "running!"
           from claims c
           join instances i on i.id = instance_id
           join nodes n on n.id = c.node_id
           join pools p on p.id = pool_id
           where phase in ('active', 'releasing')"#
    )
    .fetch_all(watcher.store.read_as_system(RECONCILER).await?.conn())
    .await?;

    let mut unsettled = Vec::new();
    for claim in claims {
        let key = WorkloadKey {
            project: claim.project_id.into(),
            instance: claim.instance_id.into(),
            run: claim.run,
        };
        // Claims in other clusters count too, in case two names lead to the same one.
        let seen = workloads.remove(&key);
        if claim.cluster == watcher.name.as_str() && !(claim.running && seen == Some(WorkloadState::Running))
        {
            unsettled.push(claim.instance_id);
        }
    }
    wake(&watcher.store, &unsettled).await?;
    let unknown = unknown::among(&watcher.store, workloads.keys().copied().collect()).await?;
    unknown::report(&watcher.store, watcher.name.as_str(), &unknown).await?;
    workloads.retain(|key, state| *state != WorkloadState::Terminating && !unknown.contains(key));
    for stray in workloads.into_keys() {
        tracing::info!(pod = stray.pod(), "removing a workload whose claim is over");
        watcher.cluster.remove_workload(stray, false).await?;
    }
    Ok(())
}

async fn wake(store: &Store, instances: &[Uuid]) -> Result<()> {
    if instances.is_empty() {
        return Ok(());
    }
    let mut tx = store.write_as_system(RECONCILER).await?;
    INSTANCES.wake_all(&mut tx, instances).await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}
