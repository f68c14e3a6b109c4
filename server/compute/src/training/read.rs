//! Clusters as tenants see them.

use berth_iam::projects;
use berth_kernel::{Ctx, Error, Paging, Permission, Result, Scope, Tx, audit};
use berth_types::{InstanceId, NodeId, OrgId, ProjectId, Ref, StatedTime, TrainingClusterId};
use berth_wire::{
    Page, PageQuery,
    audit::TimelineEntry,
    catalog::Purchase,
    compute::{InstanceState, Setup},
    training::{Cluster, ClusterKind, ClusterMember, ClusterState, HealthFinding},
};
use sqlx::types::Json;

use super::{ClusterPath, Row, health};
use crate::Compute;

/// What its members have in common is read from rank 0, which is never replaced by another instance.
pub(crate) async fn by_id(tx: &mut Tx, id: TrainingClusterId) -> Result<Cluster> {
    let row = sqlx::query!(
        r#"select c.name, c.kind as "kind: ClusterKind", c.state as "state: ClusterState", c.state_reason, c.state_since,
                  p.name as project, c.project_id, o.name as offering, c.nodes, o.gpus, o.gpu_model,
                  purchase as "purchase: Purchase", (select name from reservations where id = reservation_id) as reservation,
                  r.name as "region?", image, command, setup as "setup: Json<Setup>", root,
                  array(select (select name from volumes where id = volume_id) from attachments where instance_id = i.id order by 1)
                      as "volumes!",
                  (select size_gib from volumes where home_of = i.id) as home_gib, runs,
                  findings as "findings: Json<Vec<HealthFinding>>", checked_at, stated_ends_at as "ends_at: StatedTime",
                  simulated is true as "simulated!", c.created_at, c.version
           from training_clusters c
           join instances i on training_cluster_id = c.id and rank = 0
           join projects p on p.id = c.project_id
           join offerings o on o.id = offering_id
           left join regions r on r.id = region_id
           left join nodes n on n.id = node_id
           where c.id = $1 and c.org_id = $2 and c.deleted_at is null"#,
        id.uuid(),
        tx.org()?.uuid(),
    );
    let row = row.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("cluster"))?;
    let members = sqlx::query!(
        r#"select i.id as "id: InstanceId", i.name, rank as "rank!", state as "state: InstanceState", state_reason,
                  c.node_id as "node?: NodeId", fabric, stack ->> 'driver' as driver
           from instances i
           left join lateral (select * from claims where instance_id = i.id and phase = 'active' limit 1) c on true
           left join nodes n on n.id = c.node_id
           left join pools p on p.id = pool_id
           left join inventories v on v.node_id = n.id
           where training_cluster_id = $1 and deleted_at is null and rank < $2 order by rank"#,
        id.uuid(),
        row.nodes,
    );
    let members = members.fetch_all(tx.conn()).await?;
    let nodes = Vec::from_iter(members.iter().filter_map(|member| member.node));
    let mut cabling = berth_fabric::attachments(tx, &nodes).await?;
    let membership = match nodes.first() {
        Some(&node) => berth_fabric::membership(tx, node).await?,
        None => None,
    };
    // While members are on their way, what holds one up holds up all.
    let on_its_way =
        members.iter().filter(|member| member.state.can_stop() && member.state != InstanceState::Running);
    let obstacle = on_its_way.into_iter().find_map(|member| {
        let reason = member.state_reason.as_ref()?;
        Some(if member.state.waits() { reason.clone() } else { format!("{}: {reason}", member.name) })
    });
    let fabric = members.iter().find_map(|member| member.fabric.clone());
    let members = members.into_iter().map(|member| {
        let at = member.node.and_then(|node| cabling.remove(&node));
        let (switches, nvlink_domain) = at.map(|at| (at.switches, at.nvlink_domain)).unwrap_or_default();
        ClusterMember {
            name: member.name,
            rank: member.rank,
            instance_id: member.id,
            state: member.state,
            state_reason: member.state_reason,
            switches,
            nvlink_domain,
            driver: member.driver,
        }
    });
    Ok(Cluster {
        id,
        name: row.name,
        kind: row.kind,
        state: row.state,
        state_reason: obstacle.or(row.state_reason),
        state_since: row.state_since,
        project: row.project,
        project_id: row.project_id.into(),
        offering: row.offering,
        nodes: row.nodes,
        gpus: row.gpus * row.nodes,
        gpu_model: row.gpu_model,
        purchase: row.purchase,
        reservation: row.reservation,
        region: row.region,
        fabric,
        partition: membership.as_ref().and_then(health::in_words),
        image: row.image,
        command: row.command,
        setup: row.setup.0,
        root: row.root,
        volumes: row.volumes,
        home_gib: row.home_gib,
        runs: row.runs,
        members: members.collect(),
        health: row.findings.0,
        checked_at: row.checked_at,
        ends_at: row.ends_at,
        simulated: row.simulated,
        created_at: row.created_at,
        version: row.version,
    })
}

pub(super) async fn find(tx: &mut Tx, path: &ClusterPath) -> Result<TrainingClusterId> {
    let project = projects::find(tx, &path.project).await?;
    Row::find(tx, project.id, &path.cluster).await?.ok_or(Error::NotFound("cluster"))
}

impl Compute {
    pub async fn training_cluster(&self, ctx: &Ctx, path: &ClusterPath) -> Result<Cluster> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?;
        let id = find(&mut tx, path).await?;
        by_id(&mut tx, id).await
    }

    /// One project's clusters, or the whole org's. Newest first.
    pub async fn training_clusters(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        project: Option<&Ref<ProjectId>>,
        page: &PageQuery,
    ) -> Result<Page<Cluster>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let project = projects::find_if_named(&mut tx, project).await?.map(|project| project.id.uuid());
        let paging = Paging::<TrainingClusterId>::new(page)?;
        let ids = sqlx::query_scalar!(
            r#"select id as "id: TrainingClusterId" from training_clusters
               where org_id = $1 and deleted_at is null and project_id = coalesce($2, project_id) and id < $3
               order by id desc limit $4"#,
            tx.org()?.uuid(),
            project,
            paging.below(),
            paging.fetch(),
        );
        let Page { items: ids, next_cursor } = paging.page(ids.fetch_all(tx.conn()).await?, |id| *id);
        let mut items = Vec::new();
        for id in ids {
            match by_id(&mut tx, id).await {
                Err(Error::NotFound(_)) => {}
                found => items.push(found?),
            }
        }
        Ok(Page { items, next_cursor })
    }

    /// Its latest 100 steps, oldest first.
    pub async fn cluster_timeline(&self, ctx: &Ctx, path: &ClusterPath) -> Result<Vec<TimelineEntry>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?;
        let id = find(&mut tx, path).await?;
        audit::timeline(&mut tx, id).await
    }
}
