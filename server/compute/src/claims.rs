//! Claims: part of a node for one start of one instance. A claim is `active`, then `releasing`
//! until its workload is confirmed gone, then `cleaning`, and at last `released`.

use berth_fleet::nodes::NodeKey;
use berth_kernel::{Error, Result, Tx, WriteTx};
use berth_planner::{Tenancy, Unit};
use berth_types::{ClaimId, InstanceId, NodeId, StatedTime};
use berth_wire::catalog::Purchase;

use crate::{
    admission::{Chosen, Ticket},
    orchestrator::WorkloadKey,
};

/// A claim that is on its way out.
pub(crate) struct Leaving {
    pub(crate) id: ClaimId,
    pub(crate) key: WorkloadKey,
    pub(crate) dedicated: bool,
    pub(crate) gpus: i32,
    pub(crate) node: NodeKey,
    pub(crate) node_fenced: bool,
    /// Whether its agent is heard from, and no fault or failed cleaning is in the way.
    pub(crate) node_can_clean: bool,
    pub(crate) cluster: String,
    /// In real time.
    pub(crate) seconds_in_phase: f64,
}

macro_rules! select_leaving {
    ($rest:literal, $arg:expr) => {
        sqlx::query!(
            r#"select c.id, project_id, instance_id, run, dedicated, c.gpus, node_id, n.name, n.fenced, cluster,
                      not exists (
                          select from holds where node_id = n.id and kind in ('silent', 'fault', 'cleaning_failed')
                      ) as "can_clean!", extract(epoch from now() - phase_since)::float8 as "seconds_in_phase!"
               from claims c join nodes n on n.id = node_id join pools p on p.id = pool_id "#
                + $rest,
            $arg
        )
        .map(|row| Leaving {
            id: row.id.into(),
            key: WorkloadKey {
                project: row.project_id.into(),
                instance: row.instance_id.into(),
                run: row.run,
            },
            dedicated: row.dedicated,
            gpus: row.gpus,
            node: NodeKey { id: row.node_id.into(), name: row.name },
            node_fenced: row.fenced,
            node_can_clean: row.can_clean,
            cluster: row.cluster,
            seconds_in_phase: row.seconds_in_phase,
        })
    };
}

pub(crate) async fn releasing(tx: &mut Tx, instance: InstanceId) -> Result<Vec<Leaving>> {
    Ok(select_leaving!("where instance_id = $1 and phase = 'releasing'", instance.uuid())
        .fetch_all(tx.conn())
        .await?)
}

pub(crate) async fn cleaning(tx: &mut Tx, claim: ClaimId) -> Result<Option<Leaving>> {
    Ok(select_leaving!("where c.id = $1 and phase = 'cleaning'", claim.uuid())
        .fetch_optional(tx.conn())
        .await?)
}

pub(crate) async fn insert(
    tx: &mut WriteTx,
    ticket: &Ticket<'_>,
    key: WorkloadKey,
    Unit { size, slice, tenancy }: &Unit,
    chosen: &Chosen,
) -> Result<()> {
    let dedicated = *tenancy == Tenancy::Nobody;
    let ends_at = ticket.ends_at.as_ref().map(StatedTime::instant);
    let starts_at = ends_at.map_or(tx.now(), |end| end.min(tx.now()));
    sqlx::query!(
        "insert into claims (id, node_id, org_id, project_id, instance_id, run, phase, dedicated,
                             gpu_model, gpus, cpus, memory_gib, starts_at, ends_at, runtime_class, slice, pod, scratch_gib,
                             spot, reservation_id)
         values ($1, $2, $3, $4, $5, $6, 'active', $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)",
        chosen.claim.uuid(),
        chosen.node.uuid(),
        tx.org()?.uuid(),
        ticket.project.id.uuid(),
        key.instance.uuid(),
        key.run,
        dedicated,
        ticket.offering.gpu_model,
        size.gpus,
        size.cpus,
        size.memory_gib,
        starts_at,
        ends_at,
        chosen.runtime_class.as_deref().filter(|_| !dedicated),
        slice.as_deref(),
        key.holder(),
        size.scratch_gib,
        ticket.price.purchase == Purchase::Spot,
        ticket.reservation.as_ref().map(|reservation| reservation.id.uuid()),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Frees the quota of the instance's active claim. Its hardware stays taken.
pub(crate) async fn start_releasing(tx: &mut WriteTx, instance: InstanceId) -> Result<()> {
    sqlx::query!(
        "update claims set phase = 'releasing', phase_since = now(), ends_at = greatest(starts_at, least(ends_at, $2))
         where instance_id = $1 and phase = 'active'",
        instance.uuid(),
        tx.now(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Takes room for the next workload: the same again, or as much `elsewhere`. The caller must vacate
/// the old claim before it commits, so that the room is never counted twice, nor free.
pub(crate) async fn renew(
    tx: &mut WriteTx,
    lost: WorkloadKey,
    elsewhere: Option<&Chosen>,
) -> Result<Leaving> {
    let old = sqlx::query!(
        "select ends_at, reclaim_at from claims where instance_id = $1 and run = $2 for no key update",
        lost.instance.uuid(),
        lost.run
    );
    let old = old.fetch_one(tx.conn()).await?;
    if old.reclaim_at.is_some() {
        return Err(Error::Stale);
    }
    let ends_at = old.ends_at;
    start_releasing(tx, lost.instance).await?;
    let old = sqlx::query_scalar!(
        r#"with old as (select * from claims where instance_id = $2 and run = $3), new as (
               insert into claims (id, node_id, org_id, project_id, instance_id, run, phase, dedicated, runtime_class,
                                   gpu_model, slice, gpus, cpus, memory_gib, scratch_gib, starts_at, ends_at, pod,
                                   spot, reservation_id, displaced)
               select $1, coalesce($6, node_id), org_id, project_id, instance_id, run + 1, 'active', dedicated,
                      case when $6::uuid is null or dedicated then runtime_class else $7 end,
                      gpu_model, slice, gpus, cpus, memory_gib, scratch_gib, ends_at, $4, $5,
                      spot, reservation_id, displaced and $6 is null
               from old
           )
           select id from old"#,
        elsewhere.map_or_else(ClaimId::generate, |chosen| chosen.claim).uuid(),
        lost.instance.uuid(),
        lost.run,
        ends_at,
        WorkloadKey { run: lost.run + 1, ..lost }.holder(),
        elsewhere.map(|chosen| chosen.node.uuid()),
        elsewhere.and_then(|chosen| chosen.runtime_class.as_deref()),
    );
    let old = old.fetch_one(tx.conn()).await?;
    Ok(select_leaving!("where c.id = $1", old).fetch_one(tx.conn()).await?)
}

pub(crate) async fn set_interrupted(tx: &mut WriteTx, instance: InstanceId, interrupted: bool) -> Result<()> {
    sqlx::query!(
        "update claims set interrupted = $2 where instance_id = $1 and phase = 'active'",
        instance.uuid(),
        interrupted
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

pub(crate) async fn set_parked(tx: &mut WriteTx, key: WorkloadKey, parked: bool) -> Result<()> {
    let (instance, run) = (key.instance.uuid(), key.run);
    sqlx::query!("update claims set parked = $3 where instance_id = $1 and run = $2", instance, run, parked)
        .execute(tx.conn())
        .await?;
    Ok(())
}

/// Whether this call was the one that moved it.
pub(crate) async fn start_cleaning(tx: &mut WriteTx, claim: ClaimId) -> Result<bool> {
    let query = sqlx::query!(
        "update claims set phase = 'cleaning', phase_since = now() where id = $1 and phase = 'releasing'",
        claim.uuid()
    );
    Ok(query.execute(tx.conn()).await?.rows_affected() == 1)
}

/// Whether this call was the one that moved it.
pub(crate) async fn release(tx: &mut WriteTx, claim: ClaimId) -> Result<bool> {
    let query = sqlx::query!(
        "update claims set phase = 'released', phase_since = now() where id = $1 and phase = 'cleaning'",
        claim.uuid()
    );
    Ok(query.execute(tx.conn()).await?.rows_affected() == 1)
}

/// The instances that were sold this claim's room or power.
pub(crate) async fn waiting_for(tx: &mut Tx, claim: ClaimId) -> Result<Vec<uuid::Uuid>> {
    let query = sqlx::query_scalar!(
        "select instance_id from claims where phase = 'active' and waits_for <> '{}' and $1 = any(waits_for)",
        claim.uuid()
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// The instances that have room on the node.
pub(crate) async fn instances_on(tx: &mut Tx, node: NodeId) -> Result<Vec<uuid::Uuid>> {
    let query = sqlx::query_scalar!(
        "select instance_id from claims where node_id = $1 and phase in ('active', 'releasing')",
        node.uuid()
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// The instances on these nodes, and the claims that are being cleaned there.
pub(crate) async fn work_on(tx: &mut Tx, nodes: &[NodeId]) -> Result<(Vec<uuid::Uuid>, Vec<uuid::Uuid>)> {
    let query = sqlx::query!(
        r#"select array_agg(instance_id) filter (where phase <> 'cleaning') as instances,
                  array_agg(id) filter (where phase = 'cleaning') as cleanings
           from claims where node_id = any($1) and phase <> 'released'"#,
        &Vec::from_iter(nodes.iter().map(|node| node.uuid()))
    );
    let found = query.fetch_one(tx.conn()).await?;
    Ok((found.instances.unwrap_or_default(), found.cleanings.unwrap_or_default()))
}

/// The workloads that the node has, or may still have.
pub(crate) async fn workloads_on(tx: &mut Tx, node: NodeId) -> Result<Vec<WorkloadKey>> {
    let query = sqlx::query_as!(
        WorkloadKey,
        "select project_id as project, instance_id as instance, run from claims
         where node_id = $1 and phase in ('active', 'releasing') and not parked",
        node.uuid()
    );
    Ok(query.fetch_all(tx.conn()).await?)
}
