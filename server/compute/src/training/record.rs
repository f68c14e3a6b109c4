//! A cluster's row, with what its decisions need to know of its members.

use berth_kernel::{Error, Event, Result, Tx, WriteTx};
use berth_types::{InstanceId, NodeId, OrgId, ProjectId, Ref, TrainingClusterId};
use berth_wire::{
    compute::InstanceState,
    training::{ClusterKind, ClusterState, HealthCheck, HealthFinding},
};
use sqlx::types::Json;
use time::OffsetDateTime;

use super::Readiness;
use crate::orchestrator::WorkloadKey;

#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub(crate) id: TrainingClusterId,
    pub(crate) org: OrgId,
    pub(crate) project: ProjectId,
    pub(crate) name: String,
    pub(crate) kind: ClusterKind,
    pub(crate) nodes: i32,
    /// How many members have been handed over since it last started. They have the lowest ranks.
    pub(crate) settled: i32,
    pub(crate) state: ClusterState,
    pub(super) runs: i32,
    pub(super) run_on: Option<Vec<u8>>,
    pub(super) briefed: Option<Vec<u8>>,
    pub(super) seed: Vec<u8>,
    pub(super) findings: Json<Vec<HealthFinding>>,
    version: i64,
}

#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) id: InstanceId,
    pub(crate) rank: i32,
    pub(crate) name: String,
    pub(crate) state: InstanceState,
    pub(super) state_reason: Option<String>,
    /// In real time.
    pub(super) state_entered_at: OffsetDateTime,
    pub(super) run: i32,
    pub(super) readiness: Option<Readiness>,
    /// Where it has room now.
    pub(super) node: Option<NodeId>,
    /// The Kubernetes cluster of that node.
    pub(super) orchestrator: Option<String>,
    pub(super) gpus: i32,
}

impl Row {
    pub(super) async fn load(tx: &mut Tx, id: TrainingClusterId) -> Result<Option<Self>> {
        let query = sqlx::query_as!(
            Self,
            r#"select id, org_id as org, project_id as project, name, kind as "kind: _", nodes, settled, state as "state: _",
                      runs, run_on, briefed, seed, findings as "findings: _", version
               from training_clusters where id = $1 and deleted_at is null"#,
            id.uuid()
        );
        Ok(query.fetch_optional(tx.conn()).await?)
    }

    /// Keeps others from changing it or its members.
    pub(crate) async fn lock(tx: &mut WriteTx, id: TrainingClusterId) -> Result<Option<Self>> {
        sqlx::query!("select id from training_clusters where id = $1 for no key update", id.uuid())
            .fetch_all(tx.conn())
            .await?;
        sqlx::query!(
            "select id from instances where training_cluster_id = $1 and deleted_at is null order by id for no key update",
            id.uuid()
        )
        .fetch_all(tx.conn())
        .await?;
        Self::load(tx, id).await
    }

    /// For a tenant's request.
    pub(crate) async fn lock_named(
        tx: &mut WriteTx,
        project: ProjectId,
        cluster: &Ref<TrainingClusterId>,
    ) -> Result<Self> {
        let id = Self::find(tx, project, cluster).await?.ok_or(Error::NotFound("cluster"))?;
        let row = Self::lock(tx, id).await?.ok_or(Error::NotFound("cluster"))?;
        tx.check_version(row.version).map(|()| row)
    }

    pub(crate) async fn find(
        tx: &mut Tx,
        project: ProjectId,
        cluster: &Ref<TrainingClusterId>,
    ) -> Result<Option<TrainingClusterId>> {
        let query = sqlx::query_scalar!(
            r#"select id as "id: TrainingClusterId" from training_clusters
               where project_id = $1 and (id = $2 or name = $3) and deleted_at is null"#,
            project.uuid(),
            cluster.uuid(),
            cluster.name(),
        );
        Ok(query.fetch_optional(tx.conn()).await?)
    }

    /// Those that are not yet deleted, by rank. The limit makes Postgres look each claim up: with statistics from before
    /// the order, it would read all claims for each member.
    pub(crate) async fn members(&self, tx: &mut Tx) -> Result<Vec<Member>> {
        let query = sqlx::query_as!(
            Member,
            r#"select i.id, rank as "rank!", i.name, state as "state: _", state_reason, state_entered_at, i.run,
                      readiness as "readiness?: _", c.node_id as "node?: NodeId", p.cluster as "orchestrator?", o.gpus
               from instances i
               join offerings o on o.id = offering_id
               left join lateral (select * from claims where instance_id = i.id and phase = 'active' limit 1) c on true
               left join nodes n on n.id = c.node_id
               left join pools p on p.id = pool_id
               where training_cluster_id = $1 and deleted_at is null order by rank"#,
            self.id.uuid()
        );
        Ok(query.fetch_all(tx.conn()).await?)
    }

    pub(super) fn key(&self, member: &Member) -> WorkloadKey {
        WorkloadKey { project: self.project, instance: member.id, run: member.run }
    }

    /// Whether the NCCL test is behind it, since it last started.
    pub(super) fn is_tested(&self) -> bool {
        self.findings.iter().any(|finding| finding.check == HealthCheck::Nccl)
    }

    pub(crate) fn event(&self, action: &'static str) -> Event {
        Event::new(action, self.id, &self.name)
    }

    pub(crate) fn illegal(&self, done: &str, legal_states: &str) -> Error {
        let detail =
            format!("{} is {}. It can be {done} only when it is {legal_states}.", self.name, self.state);
        Error::conflict("invalid_state", detail)
    }
}

/// Locks the instance's cluster, if it has one. It comes before the instance's own lock.
pub(crate) async fn lock_around(tx: &mut WriteTx, instance: InstanceId) -> Result<Option<Row>> {
    let cluster =
        sqlx::query_scalar!("select training_cluster_id from instances where id = $1", instance.uuid());
    match cluster.fetch_optional(tx.conn()).await?.flatten() {
        Some(id) => Row::lock(tx, id.into()).await,
        None => Ok(None),
    }
}
