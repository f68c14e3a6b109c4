//! The check before members are handed over. What cannot be checked is skipped, and says why.

use std::{collections::BTreeSet, time::Duration};

use berth_fabric::Membership;
use berth_kernel::{Error, Result, Tx};
use berth_wire::{
    health::CheckResult::{self, Failed, Passed, Skipped},
    training::{ClusterKind, HealthCheck, HealthFinding},
};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Row, record::Member, settings};
use crate::{
    Compute,
    orchestrator::{Command, NOTHING_RUNS, OrchestratorError, Output},
    reconcile::RECONCILER,
};

const AT_ONCE: usize = 16;
/// Two checks wait this long, in a step that the work queue ends after a minute.
pub(super) const PATIENCE: Duration = Duration::from_secs(25);
/// Longer lines are cut.
const MAX_LINE_BYTES: usize = 4096;
pub(super) const SIMULATED: &str = "Its nodes are simulated, so nothing runs on them.";

pub(super) fn finding(
    check: HealthCheck,
    (result, detail): (CheckResult, impl Into<String>),
) -> HealthFinding {
    HealthFinding { check, result, detail: detail.into() }
}

pub(super) async fn check(
    compute: &Compute,
    cluster: &Row,
    joining: &[&Member],
) -> Result<Vec<HealthFinding>> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let (nodes, partition) = (nodes(&mut tx, joining).await?, partition(&mut tx, joining).await?);
    let first = joining.first().and_then(|member| member.node).ok_or(Error::Stale)?;
    let settings = settings::at(&mut tx, first).await?;
    drop(tx);
    let memory = locked_memory(compute, cluster, joining, settings.rdma_resource.is_some()).await;

    let untested = match settings.nccl_image {
        _ if cluster.kind == ClusterKind::Kubernetes => "It is not run on a Kubernetes cluster.",
        Some(_) if memory.1 == SIMULATED => SIMULATED,
        _ => "The operator has set no NCCL test for these nodes.",
    };
    let tested = cluster.findings.iter().find(|finding| finding.check == HealthCheck::Nccl).cloned();
    let mut findings = vec![
        finding(HealthCheck::Nodes, nodes),
        finding(HealthCheck::Partition, partition),
        finding(HealthCheck::LockedMemory, memory),
        tested.unwrap_or_else(|| finding(HealthCheck::Nccl, (Skipped, untested))),
    ];
    if let (ClusterKind::Slurm, Some(member)) = (cluster.kind, joining.first()) {
        findings.push(super::slurm::check(compute, cluster, member).await?);
    }
    Ok(findings)
}

async fn nodes(tx: &mut Tx, members: &[&Member]) -> Result<(CheckResult, String)> {
    let rows = sqlx::query!(
        r#"select i.name, stack ->> 'driver' as driver, n.gpus,
                  n.gpus < o.gpus or exists (
                      select from holds where node_id = n.id
                        and kind in ('fault', 'inventory_mismatch', 'unvalidated', 'cleaning_failed')
                  ) as "unfit!"
           from instances i join offerings o on o.id = offering_id join nodes n on n.id = i.node_id
           left join inventories v on v.node_id = n.id
           where i.id = any($1) order by rank"#,
        &members.iter().map(|member| member.id.uuid()).collect::<Vec<_>>()
    );
    let rows = rows.fetch_all(tx.conn()).await?;
    if let Some(unfit) = rows.iter().find(|row| row.unfit) {
        return Ok((Failed, format!("The node of {} has a fault.", unfit.name)));
    }
    let drivers: BTreeSet<_> = rows.iter().map(|row| row.driver.as_deref().unwrap_or("unknown")).collect();
    let (gpus, drivers) =
        (rows.iter().map(|row| row.gpus).sum::<i32>(), Vec::from_iter(drivers).join(" and "));
    Ok((Passed, format!("{gpus} GPUs are present and have no fault. Driver: {drivers}.")))
}

pub(super) fn in_words(membership: &Membership) -> Option<String> {
    match membership {
        Membership::InfiniBand { key } => Some(format!("InfiniBand partition {key:#06x}")),
        Membership::Roce { vlan, .. } => Some(format!("VLAN {vlan}")),
        Membership::NoFabric | Membership::Waiting(_) => None,
    }
}

async fn partition(tx: &mut Tx, members: &[&Member]) -> Result<(CheckResult, String)> {
    let mut verdict = (Skipped, "No fabric is managed between these nodes.".to_owned());
    for member in members {
        let membership = berth_fabric::membership(tx, member.node.ok_or(Error::Stale)?).await?;
        if let Some(Membership::Waiting(reason)) = &membership {
            return Ok((
                Failed,
                format!("{} is no longer known to be in its partition. {reason}", member.name),
            ));
        }
        if let Some(name) = membership.as_ref().and_then(in_words) {
            verdict = (Passed, format!("Every member is in the org's own {name}."));
        }
    }
    Ok(verdict)
}

/// RDMA pins its buffers, so a limit matters only where members have such devices. It is the tenant's own shell that
/// answers, so silence must not hold up the hand-over.
async fn locked_memory(
    compute: &Compute,
    cluster: &Row,
    members: &[&Member],
    has_rdma: bool,
) -> (CheckResult, String) {
    let mut probes = Vec::new();
    for &member in members {
        probes.push(async move {
            let mut limit = String::new();
            let ran =
                run(compute, cluster, member, "ulimit -H -l", false, |line| limit = line.to_owned()).await?;
            Ok::<_, Error>(ran.map(|_| (member.name.clone(), limit)))
        });
    }
    let limits = stream::iter(probes).buffered(AT_ONCE).try_collect::<Vec<_>>();
    let Ok(Ok(limits)) = tokio::time::timeout(PATIENCE, limits).await else {
        return (Skipped, "Not every member said its limit in time.".to_owned());
    };
    let Some(limits) = limits.into_iter().collect::<Option<Vec<_>>>() else {
        return (Skipped, SIMULATED.to_owned());
    };
    match limits.into_iter().find(|(_, limit)| limit != "unlimited") {
        None => (Passed, "Every member can lock as much memory as it has.".to_owned()),
        Some((name, limit)) => {
            let limit =
                limit.parse::<u64>().map_or("an unknown amount".to_owned(), |kib| format!("{kib} KiB"));
            match has_rdma {
                true => (Failed, format!("{name} can lock only {limit} of memory, and RDMA needs more.")),
                false => {
                    (Skipped, format!("These nodes have no RDMA devices. {name} can lock {limit} of memory."))
                }
            }
        }
    }
}

/// Runs a script on a member, and hands on each line that it prints. Answers its exit code, or `None` on a simulated node.
pub(super) async fn run(
    compute: &Compute,
    cluster: &Row,
    member: &Member,
    script: &str,
    in_check: bool,
    mut each_line: impl FnMut(&str),
) -> Result<Option<u32>> {
    let words = ["sh", "-c", &format!("exec 2>&1\n{script}")].map(str::to_owned).into();
    let command = Command { words, terminal: false, in_check, input: stream::empty().boxed() };
    let orchestrator = compute.cluster(member.orchestrator.as_deref().unwrap_or_default())?;
    let mut output = match orchestrator.run(cluster.key(member), command).await {
        Err(OrchestratorError::Refused(reason)) if reason == NOTHING_RUNS => return Ok(None),
        other => other?,
    };
    let mut line = Vec::new();
    while let Some(output) = output.next().await {
        match output {
            Output::Stdout(bytes) | Output::Stderr(bytes) => {
                for byte in bytes {
                    if byte == b'\n' {
                        each_line(&String::from_utf8_lossy(&std::mem::take(&mut line)));
                    } else if line.len() < MAX_LINE_BYTES {
                        line.push(byte);
                    }
                }
            }
            Output::Exit(code) => {
                if !line.is_empty() {
                    each_line(&String::from_utf8_lossy(&line));
                }
                return Ok(Some(code));
            }
            Output::Broken(reason) => return Err(Error::internal(reason)),
        }
    }
    Err(Error::internal("a member's check ended without an exit code"))
}
