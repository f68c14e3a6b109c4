//! Keeping a cluster's namespace as it should be, for as long as the cluster exists.

use berth_fabric::Membership;
use berth_kernel::{Ctx, Exempt, Permission, Result, Scope, Tx, work::Next};
use berth_types::{NodeId, OrgId, TrainingClusterId};
use berth_wire::{compute::QuotaResource, training::ClusterState};

use super::{Row, claims, settings};
use crate::{
    Compute, network,
    orchestrator::{Hardware, TenantSpace, Vlan},
    quotas,
    reconcile::{INSTANCES, RECONCILER, STALL},
};

/// The operator's cluster that has the namespace, if it has been made.
pub(super) async fn orchestrator(tx: &mut Tx, cluster: TrainingClusterId) -> Result<Option<String>> {
    let found =
        sqlx::query_scalar!("select orchestrator from tenant_spaces where cluster_id = $1", cluster.uuid());
    Ok(found.fetch_optional(tx.conn()).await?)
}

/// Prices, quotas and policy are read for one org.
pub(super) async fn read_in(compute: &Compute, org: OrgId) -> Result<Tx> {
    compute.store.read(&Ctx::system(RECONCILER), Permission::Reconcile, Scope::Org(&org.into())).await
}

pub(super) async fn vlan(tx: &mut Tx, cluster: TrainingClusterId) -> Result<Option<Vlan>> {
    let nodes = sqlx::query_scalar!(
        r#"select c.node_id as "node: NodeId" from instances i join claims c on c.instance_id = i.id and phase = 'active'
           where training_cluster_id = $1 order by state <> 'running', rank"#,
        cluster.uuid()
    );
    for node in nodes.fetch_all(tx.conn()).await? {
        match berth_fabric::membership(tx, node).await? {
            Some(Membership::Roce { vlan, interface }) => return Ok(Some(Vlan { id: vlan, interface })),
            Some(Membership::Waiting(_)) => {}
            _ => break,
        }
    }
    Ok(None)
}

pub(super) async fn describe(compute: &Compute, cluster: &Row, orchestrator: &str) -> Result<TenantSpace> {
    let (settings, authority) = (settings(compute)?, compute.fleet.node_authority().await?);
    let mut tx = read_in(compute, cluster.org).await?;
    let hardware = sqlx::query_as!(
        Hardware,
        r#"select (count(*) over ())::integer as "nodes!", p.gpu_vendor as "gpu_vendor: _", c.gpus, c.cpus, c.memory_gib,
                  c.scratch_gib, device_class, rdma_resource as "rdma?"
           from instances i
           join claims c on c.instance_id = i.id and phase = 'active'
           join nodes n on n.id = c.node_id
           join pools p on p.id = n.pool_id
           left join cluster_settings s on s.pool_id = p.id
           where training_cluster_id = $1 order by rank limit 1"#,
        cluster.id.uuid()
    );
    let hardware = hardware.fetch_optional(tx.conn()).await?;
    let room = quotas::room(&mut tx, compute.settings(), cluster.project, QuotaResource::StorageGib).await?;
    Ok(TenantSpace {
        cluster: cluster.id,
        org: cluster.org,
        project: cluster.project,
        network: network::of(&mut tx, compute.settings(), cluster.org, cluster.project).await?,
        vlan: vlan(&mut tx, cluster.id).await?,
        webhook_url: settings.webhook_url.clone(),
        authority_pem: authority.certificate,
        kinds: settings.kinds.clone(),
        classes: claims::classes(&mut tx, cluster.id, orchestrator).await?,
        storage_gib: claims::total_gib(&mut tx, cluster.id).await?.saturating_add(room).max(0),
        hardware,
    })
}

/// `None` if it has no namespace, or is being deleted.
pub(crate) async fn wanted_space(compute: &Compute, id: TrainingClusterId) -> Result<Option<TenantSpace>> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let cluster = Row::load(&mut tx, id).await?.filter(|cluster| cluster.state != ClusterState::Deleting);
    let Some((cluster, orchestrator)) = cluster.zip(orchestrator(&mut tx, id).await?) else {
        return Ok(None);
    };
    drop(tx);
    describe(compute, &cluster, &orchestrator).await.map(Some)
}

/// Nothing announces a volume claim, so it never rests while the cluster exists.
pub(super) async fn step(compute: Compute, id: TrainingClusterId) -> Result<Next> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let Some(orchestrator) = orchestrator(&mut tx, id).await? else { return Ok(Next::Rest) };
    let cluster = Row::load(&mut tx, id).await?;
    drop(tx);
    let outcome = match cluster {
        // Until its members are gone, a launch could make the namespace again.
        Some(cluster) if cluster.state == ClusterState::Deleting => Ok(Next::Rest),
        Some(cluster) => keep_up(&compute, &cluster, &orchestrator).await,
        None => remove(&compute, id, &orchestrator).await,
    };
    Ok(outcome.unwrap_or_else(|error| {
        tracing::warn!(%error, cluster = %id, "could not bring a tenant's namespace up to date");
        Next::Stalled(STALL)
    }))
}

async fn keep_up(compute: &Compute, cluster: &Row, orchestrator: &str) -> Result<Next> {
    let tenants = compute.cluster(orchestrator)?.tenants();
    let survey = tenants.survey(cluster.id).await?;
    claims::follow(compute, cluster.id, orchestrator, &survey.claims).await?;

    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let unlent = sqlx::query_scalar!(
        "select i.id from instances i join nodes n on n.id = node_id
         where training_cluster_id = $1 and state = 'running' and n.name <> all($2)",
        cluster.id.uuid(),
        &survey.nodes
    );
    let unlent = unlent.fetch_all(tx.conn()).await?;
    INSTANCES.wake_all(&mut tx, &unlent).await?;
    tx.commit(Exempt::Bookkeeping, ()).await?;

    tenants.make_space(&describe(compute, cluster, orchestrator).await?).await?;
    Ok(Next::Stalled(compute.settings().relist_period))
}

async fn remove(compute: &Compute, cluster: TrainingClusterId, orchestrator: &str) -> Result<Next> {
    if !compute.cluster(orchestrator)?.tenants().remove_space(cluster).await? {
        return Ok(Next::Stalled(STALL));
    }
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    sqlx::query!("delete from tenant_spaces where cluster_id = $1", cluster.uuid())
        .execute(tx.conn())
        .await?;
    tx.commit(Exempt::Bookkeeping, ()).await.map(|()| Next::Rest)
}
