//! A member's way from its node to the hand-over: into its org's partition, into a workload, and then waiting.

use berth_fabric::Membership;
use berth_kernel::{Error, Exempt, Result};
use berth_types::{TrainingClusterId, text_enum};
use berth_wire::training::ClusterKind;

use super::{CLUSTERS, Row, briefing, settings};
use crate::{
    Compute,
    instances::Record,
    orchestrator::{CLUSTER_FILES, File, Member, RUN_NUMBER, Vlan, Workload, WorkloadState},
    reconcile::RECONCILER,
};

const RENDEZVOUS_PORT: u16 = 29500;

text_enum! {
    /// How far a member has come that waits for the others.
    Readiness {
        Checking = "checking",
        Ready = "ready",
    }
}

/// Answers a member's VLAN if it has one, or why its node is not yet in its org's partition. Other instances need neither.
pub(crate) async fn join_partition(
    compute: &Compute,
    record: &Record,
) -> Result<Result<Option<Vlan>, String>> {
    if record.training_cluster.is_none() {
        return Ok(Ok(None));
    }
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let node = sqlx::query_scalar!(
        "select node_id from claims where instance_id = $1 and run = $2 and phase = 'active'",
        record.id.uuid(),
        record.run
    );
    let node = node.fetch_optional(tx.conn()).await?.ok_or(Error::Stale)?;
    let membership = berth_fabric::join(&mut tx, record.org, node.into()).await?;
    tx.commit(Exempt::Bookkeeping, ()).await?;
    Ok(match membership {
        Membership::Waiting(reason) => Err(reason),
        Membership::Roce { vlan, interface } => Ok(Some(Vlan { id: vlan, interface })),
        Membership::NoFabric | Membership::InfiniBand { .. } => Ok(None),
    })
}

/// Makes the workload a member's.
pub(crate) async fn equip(
    compute: &Compute,
    record: &Record,
    id: TrainingClusterId,
    vlan: Option<Vlan>,
    workload: &mut Workload,
) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let cluster = Row::load(&mut tx, id).await?.ok_or(Error::Stale)?;
    let members = cluster.members(&mut tx).await?;
    let own = members.iter().find(|member| member.id == record.id && member.run == record.run);
    let (rank, node) = own.and_then(|member| Some((member.rank, member.node?))).ok_or(Error::Stale)?;
    let (settings, mut files) =
        (settings::at(&mut tx, node).await?, briefing::files(&mut tx, &cluster, &members).await?);
    // Its command starts only when it has been handed over.
    files.insert(RUN_NUMBER, File::public(""));

    // A first container that had the GPUs would keep them from a Kubernetes tenant's own pods.
    let to_be_tested = !cluster.is_tested() && cluster.kind != ClusterKind::Kubernetes;
    // Slurm gives each task its rank, and would pass a login node's variables on to all.
    if cluster.kind == ClusterKind::Slurm {
        super::slurm::equip(&mut tx, &cluster, rank, workload).await?;
    } else {
        for (name, value) in variables(&cluster, rank, record.gpus) {
            workload.contents.env.entry(name).or_insert(value);
        }
    }
    workload.contents.member = Some(Member {
        cluster: id,
        kind: cluster.kind,
        files,
        rdma: settings
            .rdma_resource
            .map(|resource| (resource.to_string(), settings.rdma_devices.unwrap_or(1))),
        vlan,
        check_image: settings.nccl_image.filter(|_| to_be_tested).map(|image| image.to_string()),
    });
    tx.commit(Exempt::Bookkeeping, ()).await
}

/// Those that do not change with the cluster's size. `torchrun` takes each of its flags from `PET_` and its name.
fn variables(cluster: &Row, rank: i32, gpus: i32) -> Vec<(String, String)> {
    let torch = [
        ("NODE_RANK", rank.to_string()),
        ("NPROC_PER_NODE", gpus.to_string()),
        ("MASTER_ADDR", briefing::host(cluster, 0)),
        ("MASTER_PORT", RENDEZVOUS_PORT.to_string()),
    ];
    let torch = torch
        .into_iter()
        .flat_map(|(name, value)| [(format!("PET_{name}"), value.clone()), (name.to_owned(), value)]);
    let host_files = ["HOSTFILE", "OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"];
    let host_files = host_files.map(|name| (name.to_owned(), format!("{CLUSTER_FILES}/hostfile")));
    torch.chain(host_files).chain([("BERTH_CLUSTER".to_owned(), cluster.name.clone())]).collect()
}

/// Tells the cluster how far a member has come, if that is news.
pub(crate) async fn note_readiness(
    compute: &Compute,
    record: &Record,
    cluster: TrainingClusterId,
    seen: Option<&WorkloadState>,
) -> Result<()> {
    let readiness = match seen {
        Some(WorkloadState::Checking) => Some(Readiness::Checking),
        Some(WorkloadState::Running) => Some(Readiness::Ready),
        _ => None,
    };
    if readiness == record.readiness {
        return Ok(());
    }
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    // The instance is locked first, as it is by everything else that goes on to wake its cluster.
    sqlx::query!(
        "update claims set readiness = $3
         where instance_id = (select id from instances where id = $1 for no key update) and run = $2",
        record.id.uuid(),
        record.run,
        readiness.map(Readiness::as_str)
    )
    .execute(tx.conn())
    .await?;
    CLUSTERS.wake(&mut tx, cluster).await?;
    tx.commit(Exempt::Sample, ()).await
}
