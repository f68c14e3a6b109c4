//! What Kubernetes says about nodes.
//!
//! Its word is kept for nodes that have not enrolled too, so that one which enrols later is on
//! sale at once.

use std::collections::{BTreeMap, HashMap};

use berth_kernel::{Exempt, Result, WriteTx};
use berth_wire::{fleet::HoldKind, inventory::Gpu, layout::TIME_SLICE};
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use crate::{Fleet, holds, inventory, nodes::NodeKey};

/// How many nodes one transaction locks. Admission waits for those locks.
pub(crate) const BATCH: usize = 50;
const ROSTER_LOCK: Uuid = Uuid::from_bytes(*b"the fleet roster");

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterNode {
    pub name: String,
    /// Whether the cluster hears from the node and finds it healthy.
    pub ready: bool,
    /// Whether someone has cordoned it, which leaves its workloads running.
    pub cordoned: bool,
    /// What workloads can be given, rounded down.
    pub gpus: i32,
    pub cpus: i32,
    pub memory_gib: i32,
    pub scratch_gib: i32,
    /// By MIG profile, or as [`TIME_SLICE`]. None of the counts is zero.
    pub slices: Slices,
}

type Slices = BTreeMap<String, i32>;

macro_rules! select_listed {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select name, ready, cordoned, gpus, cpus, memory_gib, scratch_gib, slices as "slices: Json<Slices>"
               from cluster_nodes "# + $rest $(, $arg)*
        )
        .map(|row| ClusterNode {
            name: row.name,
            ready: row.ready,
            cordoned: row.cordoned,
            gpus: row.gpus,
            cpus: row.cpus,
            memory_gib: row.memory_gib,
            scratch_gib: row.scratch_gib,
            slices: row.slices.0,
        })
    };
}

/// A node's name, and what the cluster now says of it, if anything.
type Difference<'a> = (&'a str, Option<&'a ClusterNode>);

impl Fleet {
    /// Takes the cluster's whole list. A list that has not changed costs one read, and noting the time.
    pub async fn observe_cluster(&self, cluster: &str, nodes: &[ClusterNode]) -> Result<()> {
        let known = select_listed!("where cluster = $1", cluster)
            .fetch_all(self.store.read_as_system("fleet").await?.conn())
            .await?;
        for batch in differences(&known, nodes).chunks(BATCH) {
            let mut tx = self.store.write_as_system("fleet").await?;
            apply(&mut tx, cluster, batch).await?;
            tx.commit(Exempt::Sample, ()).await?;
        }
        let mut tx = self.store.write_as_system("fleet").await?;
        sqlx::query!(
            "insert into cluster_listings values ($1, $2) on conflict (cluster) do update set listed_at = $2",
            cluster,
            tx.now(),
        )
        .execute(tx.conn())
        .await?;
        tx.commit(Exempt::Sample, ()).await
    }
}

/// Enrolling a node and observing it take turns, or each could miss the other. Take it before any node.
pub(crate) async fn lock_roster(tx: &mut WriteTx) -> Result<()> {
    tx.lock(&[ROSTER_LOCK]).await
}

fn differences<'a>(known: &'a [ClusterNode], listed: &'a [ClusterNode]) -> Vec<Difference<'a>> {
    let mut unlisted: HashMap<_, _> = known.iter().map(|node| (node.name.as_str(), node)).collect();
    let changed = listed.iter().filter(|node| unlisted.remove(node.name.as_str()) != Some(node));
    let mut differences: Vec<_> = changed.map(|node| (node.name.as_str(), Some(node))).collect();
    differences.extend(unlisted.into_keys().map(|name| (name, None)));
    differences
}

/// Locks the roster, and those of the cluster's nodes of these names that Berth has.
pub(crate) async fn lock_enrolled(tx: &mut WriteTx, cluster: &str, names: &[String]) -> Result<Vec<NodeKey>> {
    lock_roster(tx).await?;
    let enrolled = sqlx::query_as!(
        NodeKey,
        "select n.id, n.name from nodes n join pools p on p.id = n.pool_id
         where p.cluster = $1 and n.name = any($2) order by n.id",
        cluster,
        names,
    )
    .fetch_all(tx.conn())
    .await?;
    tx.lock(&enrolled.iter().map(|node| node.id.uuid()).collect::<Vec<_>>()).await?;
    Ok(enrolled)
}

async fn apply(tx: &mut WriteTx, cluster: &str, differences: &[Difference<'_>]) -> Result<()> {
    let names: Vec<String> = differences.iter().map(|(name, _)| (*name).to_owned()).collect();
    let enrolled = lock_enrolled(tx, cluster, &names).await?;
    sqlx::query!("delete from cluster_nodes where cluster = $1 and name = any($2)", cluster, &names)
        .execute(tx.conn())
        .await?;
    for node in differences.iter().filter_map(|(_, listed)| *listed) {
        sqlx::query!(
            "insert into cluster_nodes (cluster, name, ready, cordoned, gpus, cpus, memory_gib, scratch_gib, slices)
             values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            cluster,
            node.name,
            node.ready,
            node.cordoned,
            node.gpus,
            node.cpus,
            node.memory_gib,
            node.scratch_gib,
            json!(node.slices),
        )
        .execute(tx.conn())
        .await?;
    }
    for node in &enrolled {
        assess(tx, node).await?;
    }
    Ok(())
}

/// Brings a locked node, and its `not_ready` hold, into line with what its cluster and its agent last said.
pub(crate) async fn assess(tx: &mut WriteTx, node: &NodeKey) -> Result<()> {
    let before = sqlx::query!(
        r#"select p.cluster, n.cpus, n.memory_gib, n.scratch_gib, n.cluster_ready, n.slices as "slices: Json<Slices>"
           from nodes n join pools p on p.id = n.pool_id where n.id = $1"#,
        node.id.uuid(),
    )
    .fetch_one(tx.conn())
    .await?;
    let listed = select_listed!("where cluster = $1 and name = $2", before.cluster, node.name)
        .fetch_optional(tx.conn())
        .await?;
    let (gpus, slices_before) = (inventory::gpus_of(tx, node).await?, before.slices.map(|slices| slices.0));

    // A node that is missing keeps its size: what was sold on it still has to fit.
    let (ready, cpus, memory_gib, scratch_gib, slices) = match &listed {
        Some(now) => (now.ready, now.cpus, now.memory_gib, now.scratch_gib, sellable_slices(&gpus, now)),
        None => (false, before.cpus, before.memory_gib, before.scratch_gib, slices_before.clone()),
    };
    if (ready, cpus, memory_gib, scratch_gib, &slices)
        != (before.cluster_ready, before.cpus, before.memory_gib, before.scratch_gib, &slices_before)
    {
        sqlx::query!(
            "update nodes set cluster_ready = $2, cpus = $3, memory_gib = $4, slices = $5, scratch_gib = $6 where id = $1",
            node.id.uuid(),
            ready,
            cpus,
            memory_gib,
            slices.as_ref().map(|slices| json!(slices)),
            scratch_gib,
        )
        .execute(tx.conn())
        .await?;
        let detail = json!({ "ready": ready, "cpus": cpus, "memory_gib": memory_gib, "scratch_gib": scratch_gib, "slices": slices });
        tx.record(node.event("node.observe").detail(detail)).await?;
        node.announce(tx).await?;
    }
    if before.cluster_ready && !ready {
        // It was ready at the listing before this one, and Kubernetes takes up to a minute to miss a node.
        sqlx::query!(
            "update nodes set cluster_heard_until = listed_at - interval '1 minute'
             from cluster_listings where id = $1 and cluster = $2",
            node.id.uuid(),
            before.cluster,
        )
        .execute(tx.conn())
        .await?;
    }
    let objection = objection(&before.cluster, listed.as_ref(), &gpus, slices.as_ref());
    holds::set(tx, node, HoldKind::NotReady, objection.as_deref()).await
}

/// `None` for a node of whole GPUs. A MIG slice counts only if the agent sees it and Kubernetes can allocate it.
fn sellable_slices(gpus: &[Gpu], listed: &ClusterNode) -> Option<Slices> {
    if listed.slices.is_empty() && gpus.iter().all(|gpu| !gpu.mig_enabled) {
        return None;
    }
    let sellable = listed.slices.iter().map(|(profile, &allocatable)| {
        let seen =
            gpus.iter().flat_map(|gpu| &gpu.slices).filter(|slice| slice.profile == *profile).count() as i32;
        (profile.clone(), if profile == TIME_SLICE { allocatable } else { allocatable.min(seen) })
    });
    Some(sellable.filter(|(_, count)| *count > 0).collect())
}

fn objection(
    cluster: &str,
    listed: Option<&ClusterNode>,
    gpus: &[Gpu],
    slices: Option<&Slices>,
) -> Option<String> {
    let reported = gpus.iter().filter(|gpu| !gpu.lost).count() as i32;
    Some(match (listed, slices) {
        (None, _) => format!("Kubernetes cluster {cluster} lists no node of this name."),
        (Some(node), _) if !node.ready => "Kubernetes lists it as not ready.".to_owned(),
        (Some(node), _) if node.cordoned => "It is cordoned in Kubernetes.".to_owned(),
        (_, Some(slices)) if slices.is_empty() => {
            "Kubernetes can allocate none of its slices. The device plugin's MIG strategy must be `mixed`."
                .to_owned()
        }
        (Some(node), None) if node.gpus < reported => {
            format!("Kubernetes can allocate {} of its {reported} GPUs. Check the device plugin.", node.gpus)
        }
        _ => return None,
    })
}
