//! Clusters of the kind `kubernetes`. The tenant gets a namespace in the operator's cluster, and reaches it through Berth.
//!
//! A member's own workload is a placeholder that holds no GPUs. While the member is `running`, and so charged, its node is
//! lent to the namespace.

mod access;
mod claims;
mod nodes;
mod placeholder;
mod route;
mod space;
mod webhook;

pub use access::{KubeconfigPass, KubernetesVisit};
use berth_kernel::{Ctx, Error, Permission, Result, Scope, Tasks, Tx, WriteTx, work::Queue};
use berth_types::{OrgId, Ref, TrainingClusterId};
use berth_wire::training::{ClusterKind, ClusterState, CreateCluster};
pub(crate) use nodes::tend_nodes;
pub(crate) use placeholder::make_placeholder;
pub(crate) use space::wanted_space;

use super::Row;
use crate::{Compute, calendar::Request, reconcile::INSTANCES};

/// Its subjects are clusters.
const SPACES: Queue = Queue { name: "tenant spaces", concurrency: 4 };

#[derive(Clone, Debug)]
pub struct KubernetesSettings {
    /// Where tenants reach the proxy, with no slash at the end.
    pub url: String,
    /// Where API servers reach the webhook, with its path.
    pub webhook_url: String,
    /// Kinds of add-ons that are open to tenants, each as `PLURAL.GROUP`.
    pub kinds: Vec<String>,
}

pub(super) fn start(compute: &Compute, tasks: &Tasks) {
    SPACES.reconcile(tasks, compute, space::step);
}

fn settings(compute: &Compute) -> Result<&KubernetesSettings> {
    let detail = "This installation has no Kubernetes clusters. Ask the operator to set `kubernetes.listen`.";
    compute.settings().kubernetes.as_ref().ok_or_else(|| Error::conflict("no_kubernetes", detail))
}

pub(super) async fn check_order(
    compute: &Compute,
    ctx: &Ctx,
    org: &Ref<OrgId>,
    request: &CreateCluster,
) -> Result<()> {
    if request.kind != Some(ClusterKind::Kubernetes) {
        return Ok(());
    }
    compute.store.read(ctx, Permission::InstanceManage, Scope::Org(org)).await?;
    settings(compute)?;
    let given = [
        ("command", request.command.as_ref().is_some_and(|words| !words.is_empty())),
        ("env", request.env.as_ref().is_some_and(|variables| !variables.is_empty())),
        ("secrets", request.secrets.as_ref().is_some_and(|variables| !variables.is_empty())),
        ("startup_script", request.startup_script.is_some()),
        ("volumes", request.volumes.as_ref().is_some_and(|volumes| !volumes.is_empty())),
        ("image", request.image.as_ref().is_some_and(|image| image.is_qualified())),
    ];
    let detail = "A Kubernetes cluster runs only what you give it with kubectl. Leave this out.";
    given
        .into_iter()
        .find(|(_, given)| *given)
        .map_or(Ok(()), |(field, _)| Err(Error::invalid(field, detail)))
}

/// A cluster that starts again must find its namespace, with its objects and its volumes.
pub(crate) async fn keep_to_its_space(
    tx: &mut Tx,
    request: &mut Request,
    cluster: TrainingClusterId,
) -> Result<()> {
    let pools = sqlx::query_scalar!(
        "select name from pools
         where name = any($1) and cluster = coalesce((select orchestrator from tenant_spaces where cluster_id = $2), cluster)",
        &request.pools,
        cluster.uuid()
    );
    request.pools = pools.fetch_all(tx.conn()).await?;
    Ok(())
}

/// For a transaction that holds the cluster's lock, and has changed its state or handed members over.
pub(super) async fn changed(tx: &mut WriteTx, cluster: &Row) -> Result<()> {
    if cluster.kind != ClusterKind::Kubernetes {
        return Ok(());
    }
    if cluster.state == ClusterState::Deleting {
        claims::end_all_but(tx, cluster.id, &[]).await?;
    }
    let members = sqlx::query_scalar!(
        "select i.id from instances i join claims c on c.instance_id = i.id and phase = 'active'
         where training_cluster_id = $1 and state = 'running' and not lent",
        cluster.id.uuid()
    );
    let members = members.fetch_all(tx.conn()).await?;
    INSTANCES.wake_all(tx, &members).await?;
    SPACES.wake(tx, cluster.id).await
}
