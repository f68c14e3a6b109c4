//! Tenants' clusters. Each member is an instance on a dedicated node, so metering, recovery, cleaning and SSH are
//! those of instances. This module makes them act as one: they are admitted together, handed over when all are
//! ready and healthy, stopped together, and told of each other.
//!
//! A cluster's row is locked before its members', and those in the order of their ids.

mod briefing;
mod decide;
mod health;
pub(crate) mod kubernetes;
mod launch;
mod members;
mod nccl;
mod placement;
mod read;
mod record;
mod settings;
pub(crate) mod slurm;
mod step;

use berth_iam::projects;
use berth_kernel::{Ctx, Error, Exempt, Permission, Result, Scope, Tasks, WriteTx, check_range, work::Queue};
use berth_types::{OrgId, ProjectId, Ref, TrainingClusterId};
use berth_wire::{
    compute::StartInstance,
    training::{Cluster, ClusterKind, ClusterState, CreateCluster, ResizeCluster},
};
pub(crate) use launch::{Readiness, equip, join_partition, note_readiness};
pub(crate) use members::provision;
pub(crate) use placement::{Among, gather, keep_to_island};
pub(crate) use read::by_id;
pub(crate) use record::{Row, lock_around};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Compute,
    admission::Ask,
    instances::{Record, Transition},
};

pub const MAX_CLUSTER_NODES: i32 = 512;
pub(crate) const CLUSTERS: Queue = Queue { name: "clusters", concurrency: 8 };

/// Where a cluster is, as a URL says it.
#[derive(Clone, Debug, Deserialize)]
pub struct ClusterPath {
    pub org: Ref<OrgId>,
    pub project: Ref<ProjectId>,
    pub cluster: Ref<TrainingClusterId>,
}

pub(crate) fn start(compute: &Compute, tasks: &Tasks) {
    CLUSTERS.reconcile(tasks, compute, step::step);
    slurm::start(compute, tasks);
    kubernetes::start(compute, tasks);
}

/// For what can be done only to a whole cluster.
pub(crate) fn check_not_a_member(record: &Record, done: &str) -> Result<()> {
    if record.training_cluster.is_none() {
        return Ok(());
    }
    let detail = format!("{} is a member of a cluster, and cannot be {done} alone.", record.name);
    Err(Error::conflict("cluster_member", detail))
}

impl Compute {
    pub async fn create_cluster(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: &Ref<ProjectId>,
        request: CreateCluster,
    ) -> Result<Cluster> {
        kubernetes::check_order(self, ctx, org, &request).await?;
        self.admit_cluster(ctx, org, Ask::CreateCluster(project, &request)).await
    }

    /// A new admission of all its members, at today's price and on any fabric of its region.
    pub async fn start_cluster(
        &self,
        ctx: &Ctx,
        path: &ClusterPath,
        request: StartInstance,
    ) -> Result<Cluster> {
        self.admit_cluster(ctx, &path.org, Ask::StartCluster(path, &request)).await
    }

    /// Growing is an order. Shrinking deletes the highest ranks, whose charges end now.
    pub async fn resize_cluster(
        &self,
        ctx: &Ctx,
        path: &ClusterPath,
        request: ResizeCluster,
    ) -> Result<Cluster> {
        let (mut tx, mut cluster) = self.lock_cluster(ctx, path).await?;
        check_range("nodes", request.nodes, 1..=MAX_CLUSTER_NODES)?;
        if request.nodes > cluster.nodes {
            drop(tx);
            return self.admit_cluster(ctx, &path.org, Ask::GrowCluster(path, &request)).await;
        }
        if request.nodes == cluster.nodes {
            return answer(tx, Exempt::NoChange, cluster.id).await;
        }
        if !cluster.state.is_in_use() && !cluster.state.can_start() {
            return Err(cluster.illegal("shrunk", "running, resizing, recovering, stopped or failed"));
        }
        if cluster.state.is_in_use() && request.nodes > cluster.settled {
            let detail = format!(
                "{} is growing from {} nodes. Wait for that, or set nodes to {1} or fewer to call it off.",
                cluster.name, cluster.settled
            );
            return Err(Error::conflict("invalid_state", detail));
        }
        let detail = json!({ "nodes": request.nodes, "previous_nodes": cluster.nodes });
        let recorded = tx.record(cluster.event("cluster.shrink").detail(detail)).await?;
        members::shrink(&mut tx, &mut cluster, request.nodes).await?;
        step::show(&mut tx, &mut cluster, None).await?;
        answer(tx, recorded, cluster.id).await
    }

    /// Charging ends and quota is freed now. Its shared home disk is kept.
    pub async fn stop_cluster(&self, ctx: &Ctx, path: &ClusterPath) -> Result<Cluster> {
        let (mut tx, mut cluster) = self.lock_cluster(ctx, path).await?;
        if matches!(cluster.state, ClusterState::Stopping | ClusterState::Stopped) {
            return answer(tx, Exempt::NoChange, cluster.id).await;
        }
        if !cluster.state.can_stop() {
            return Err(cluster.illegal("stopped", "in use or on its way"));
        }
        let recorded = tx.record(cluster.event("cluster.stop")).await?;
        members::halt(&mut tx, &mut cluster, |_| Transition::Stop { reason: None }).await?;
        step::show(&mut tx, &mut cluster, None).await?;
        answer(tx, recorded, cluster.id).await
    }

    /// Legal in every state.
    pub async fn delete_cluster(&self, ctx: &Ctx, path: &ClusterPath) -> Result<Cluster> {
        let (mut tx, mut cluster) = self.lock_cluster(ctx, path).await?;
        if cluster.state == ClusterState::Deleting {
            return answer(tx, Exempt::NoChange, cluster.id).await;
        }
        let recorded = tx.record(cluster.event("cluster.delete")).await?;
        members::delete_from(&mut tx, &cluster, 0).await?;
        step::show(&mut tx, &mut cluster, None).await?;
        answer(tx, recorded, cluster.id).await
    }

    /// Ends its command on every member, and starts it again.
    pub async fn rerun_cluster(&self, ctx: &Ctx, path: &ClusterPath) -> Result<Cluster> {
        let (mut tx, mut cluster) = self.lock_cluster(ctx, path).await?;
        if cluster.kind != ClusterKind::Instances {
            let detail =
                format!("{} is a {} cluster, which has no command of its own.", cluster.name, cluster.kind);
            return Err(Error::conflict("invalid_state", detail));
        }
        if !matches!(cluster.state, ClusterState::Running | ClusterState::Resizing) {
            return Err(cluster.illegal("run again", "whole"));
        }
        cluster.run_on = None;
        step::show(&mut tx, &mut cluster, None).await?;
        CLUSTERS.wake(&mut tx, cluster.id).await?;
        let shown = by_id(&mut tx, cluster.id).await?;
        tx.commit_recorded(shown).await
    }

    async fn lock_cluster(&self, ctx: &Ctx, path: &ClusterPath) -> Result<(WriteTx, Row)> {
        let mut tx = self.store.write(ctx, Permission::InstanceManage, Scope::Org(&path.org)).await?;
        let project = projects::find(&mut tx, &path.project).await?;
        let cluster = Row::lock_named(&mut tx, project.id, &path.cluster).await?;
        Ok((tx, cluster))
    }
}

async fn answer(
    mut tx: WriteTx,
    audit: impl Into<berth_kernel::audit::Audit>,
    id: TrainingClusterId,
) -> Result<Cluster> {
    let cluster = by_id(&mut tx, id).await?;
    tx.commit(audit, cluster).await
}
