//! Tries out a cluster: what its API server says and refuses ([`api`]), and what pods meet there ([`probes`]).

mod api;
mod probes;

use berth_compute::orchestrator::{CHECK_TIME, CheckPlan, Network, OrchestratorError};
use berth_types::{OrgId, ProjectId, printable};
use berth_wire::{
    clusters::{ClusterCheck, Finding},
    health::CheckResult,
};
use k8s_openapi::api::core::v1::{Namespace, Node};
use kube::{
    ResourceExt,
    api::{ListParams, PostParams},
};
use serde_json::json;
use tokio::time::timeout;

use crate::{
    Kubernetes,
    error::classify,
    guard::stamped,
    labels,
    space::{Space, typed},
};

const MAX_DETAIL_CHARS: usize = 600;

/// A result, and what was seen.
type Verdict = (CheckResult, String);

fn verdict(passed: bool, detail: String) -> Verdict {
    (if passed { CheckResult::Passed } else { CheckResult::Failed }, detail)
}

/// It passes if nothing is `wrong`.
fn unless(wrong: &[String], complaint: &str, otherwise: &str) -> Verdict {
    let detail =
        if wrong.is_empty() { otherwise.to_owned() } else { format!("{complaint}: {}.", wrong.join(", ")) };
    verdict(wrong.is_empty(), detail)
}

pub async fn run(cluster: &Kubernetes, plan: &CheckPlan) -> Result<Vec<Finding>, OrchestratorError> {
    let late = |_| OrchestratorError::Unavailable(format!("the check took more than {CHECK_TIME:?}"));
    let verdicts = timeout(CHECK_TIME, verdicts(cluster, plan)).await.map_err(late)??;
    let finding = |(check, (result, detail)): (_, Verdict)| Finding {
        check,
        result,
        detail: printable(&detail, MAX_DETAIL_CHARS),
    };
    Ok(verdicts.into_iter().map(finding).collect())
}

async fn verdicts(
    cluster: &Kubernetes,
    plan: &CheckPlan,
) -> Result<Vec<(ClusterCheck, Verdict)>, OrchestratorError> {
    let permissions = api::permissions(cluster).await?;
    let mut verdicts = vec![
        (ClusterCheck::Version, api::version(cluster).await?),
        (ClusterCheck::Permissions, permissions.clone()),
    ];
    if permissions.0 == CheckResult::Failed {
        return Ok(verdicts);
    }
    let slim = |node: &Node| {
        let mut node = node.clone();
        node.metadata.managed_fields = None;
        node.status.iter_mut().for_each(|status| status.images = None);
        Some(node)
    };
    let mut nodes = cluster.list(ListParams::default(), slim).await?;
    nodes.retain(|node| plan.nodes.iter().any(|(name, _)| *name == node.name_any()));

    // Those of a check that was cut short.
    sweep(cluster).await?;
    let (home, stranger) = match tokio::try_join!(trial_space(cluster, plan), trial_space(cluster, plan)) {
        Err(OrchestratorError::Refused(why)) => {
            let detail =
                format!("Nothing else was checked, as the cluster refuses a project's objects: {why}");
            verdicts.push((ClusterCheck::Permissions, verdict(false, detail)));
            return sweep(cluster).await.map(|()| verdicts);
        }
        made => made?,
    };
    verdicts.extend([
        (ClusterCheck::Permissions, api::confinement(cluster).await),
        (ClusterCheck::GpuResources, api::gpu_resources(cluster, plan).await?),
        (ClusterCheck::AdmissionPolicies, api::admission_policies(&home).await?),
        (ClusterCheck::NodeAddresses, api::node_addresses(&nodes, &plan.blocked_networks)),
    ]);
    verdicts.extend(probes::run(plan, &nodes, &home, &stranger).await);

    sweep(cluster).await.map(|()| verdicts)
}

async fn sweep(cluster: &Kubernetes) -> Result<(), OrchestratorError> {
    let trials = ListParams::default().labels(&format!(
        "{},{}",
        labels::selector(cluster.installation),
        labels::PROBE
    ));
    for name in cluster.list(trials, |namespace: &Namespace| Some(namespace.name_any())).await? {
        cluster.delete(cluster.all::<Namespace>(), &name, false).await?;
    }
    Ok(())
}

/// Guarded as a tenant's is, for an org that does not exist.
async fn trial_space(cluster: &Kubernetes, plan: &CheckPlan) -> Result<Space, OrchestratorError> {
    let space = cluster.space(OrgId::generate(), ProjectId::generate());
    let mut namespace = stamped::<Namespace>(space.owner.namespace(true));
    namespace["metadata"]["labels"][labels::PROBE] = json!("true");
    cluster.all::<Namespace>().create(&PostParams::default(), &typed(&namespace)?).await.map_err(classify)?;
    space.prepare(true, 0, &Network { blocked: plan.blocked_networks.clone(), ..Network::default() }).await?;
    Ok(space)
}
