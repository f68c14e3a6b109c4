//! Privileged and GPU pods that are not Berth's.

use berth_compute::orchestrator::{Deviation, Expected, Inspection, Redress, cluster_of_namespace};
use berth_wire::findings::FindingKind;
use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{Pod, PodSpec},
};
use kube::ResourceExt;

use super::is_berths;
use crate::{labels, manifest::pod::VISIBLE_DEVICES};

const CAPABILITIES: [&str; 4] = ["ALL", "SYS_ADMIN", "SYS_MODULE", "SYS_PTRACE"];
const ASKS_FOR_GPUS: &str = "a request for GPUs";

/// A pod that has privileges or GPUs.
pub struct Suspect {
    namespace: String,
    /// The same for all the pods of one controller.
    subject: String,
    controlled: bool,
    node: Option<String>,
    /// It says that it is part of a cluster's check.
    probe: bool,
    privileges: Vec<&'static str>,
    gpus: Option<&'static str>,
}

fn powers(spec: &PodSpec) -> (Vec<&'static str>, Option<&'static str>) {
    let containers = || spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let debuggers = spec
        .ephemeral_containers
        .iter()
        .flatten()
        .filter_map(|container| container.security_context.as_ref());
    let contexts = Vec::from_iter(
        containers().filter_map(|container| container.security_context.as_ref()).chain(debuggers),
    );
    let mut added =
        contexts.iter().filter_map(|context| context.capabilities.as_ref()?.add.as_ref()).flatten();
    let privileges = [
        (contexts.iter().any(|context| context.privileged == Some(true)), "a privileged container"),
        (
            added.any(|name| CAPABILITIES.contains(&name.to_uppercase().trim_start_matches("CAP_"))),
            "a capability over the node",
        ),
        (spec.volumes.iter().flatten().any(|volume| volume.host_path.is_some()), "a host path"),
        (spec.host_network == Some(true), "the node's network"),
        (spec.host_pid == Some(true), "the node's processes"),
        (spec.host_ipc == Some(true), "the node's IPC"),
    ];
    let mut limits =
        containers().filter_map(|container| container.resources.as_ref()?.limits.as_ref()).flatten();
    let asks = spec.resource_claims.iter().flatten().next().is_some()
        || limits.any(|(name, count)| {
            (name.starts_with("nvidia.com/") || name.starts_with("amd.com/")) && count.0 != "0"
        });
    let sees = containers().flat_map(|container| container.env.iter().flatten()).any(|variable| {
        variable.name == VISIBLE_DEVICES && !matches!(variable.value.as_deref(), Some("void" | "none" | ""))
    });
    let gpus = asks.then_some(ASKS_FOR_GPUS).or(sees.then_some("GPUs by NVIDIA_VISIBLE_DEVICES"));
    (privileges.into_iter().filter_map(|(has, what)| has.then_some(what)).collect(), gpus)
}

/// The kind and the name of what makes the pod, less what differs from one of its pods to the next.
fn controller(pod: &Pod) -> Option<(&str, String)> {
    let owner = pod.owner_references().iter().find(|owner| owner.controller == Some(true))?;
    let (stem, suffix) = owner.name.rsplit_once('-').unwrap_or_default();
    Some(match owner.kind.as_str() {
        "Node" => ("Static pod", pod.name_any().trim_end_matches(&format!("-{}", owner.name)).to_owned()),
        "ReplicaSet" if pod.labels().get("pod-template-hash").is_some_and(|hash| hash == suffix) => {
            ("Deployment", stem.to_owned())
        }
        "Job" if suffix.len() >= 8 && suffix.bytes().all(|byte| byte.is_ascii_digit()) => {
            ("CronJob", stem.to_owned())
        }
        kind => (kind, owner.name.clone()),
    })
}

pub fn suspect(pod: &Pod) -> Option<Suspect> {
    let (spec, namespace) = (pod.spec.as_ref()?, pod.namespace()?);
    let (privileges, gpus) = powers(spec);
    let is_the_tenants =
        cluster_of_namespace(&namespace).is_some() && !pod.labels().contains_key(labels::OUTSIDER);
    let gpus = gpus.filter(|_| !is_the_tenants);
    if privileges.is_empty() && gpus.is_none() {
        return None;
    }
    let controller = controller(pod);
    let controlled = controller.is_some();
    let (kind, name) = controller.unwrap_or_else(|| ("Pod", pod.name_any()));
    Some(Suspect {
        subject: format!("{kind} {namespace}/{name}"),
        probe: namespace.starts_with("berth-proj-") && pod.labels().contains_key(labels::PROBE),
        namespace,
        controlled,
        node: spec.node_name.clone(),
        privileges,
        gpus,
    })
}

pub fn judge(pods: &[Suspect], daemon_sets: &[DaemonSet], expected: &Expected, inspection: &mut Inspection) {
    // One may have no pods until the first GPU node joins.
    for set in daemon_sets {
        let Some((privileges, gpus)) =
            set.spec.as_ref().and_then(|spec| spec.template.spec.as_ref()).map(powers)
        else {
            continue;
        };
        if gpus != Some(ASKS_FOR_GPUS) && (gpus.is_some() || !privileges.is_empty()) {
            inspection.residents.insert(format!(
                "DaemonSet {}/{}",
                set.namespace().unwrap_or_default(),
                set.name_any()
            ));
        }
    }
    for pod in pods {
        let on_ours = pod.node.as_ref().is_some_and(|node| expected.nodes.contains_key(node));
        let gpus = pod.gpus.filter(|_| on_ours && (!pod.probe || expected.in_use.contains(&pod.namespace)));
        let powers = Vec::from_iter(pod.privileges.iter().copied().chain(gpus)).join(", ");
        if powers.is_empty() {
            continue;
        }
        let (detail, redress) = if pod.controlled {
            let may_reside = gpus != Some(ASKS_FOR_GPUS) && !is_berths(&pod.namespace);
            inspection.residents.extend(may_reside.then(|| pod.subject.clone()));
            (format!("Its pods have {powers}."), Redress::Controller { may_reside })
        } else {
            (format!("It has {powers}."), Redress::Person)
        };
        let deviation = Deviation::new(FindingKind::ForeignPod, &pod.subject, detail);
        inspection.deviations.push(Deviation {
            namespace: Some(pod.namespace.clone()),
            redress,
            ..deviation
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_pods_of_one_workload_share_a_subject() {
        for (kind, owner, name, subject) in [
            ("Node", "cp-1", "etcd-cp-1", "Static pod kube-system/etcd"),
            (
                "ReplicaSet",
                "cni-operator-5d9c7b",
                "cni-operator-5d9c7b-x",
                "Deployment kube-system/cni-operator",
            ),
            ("Job", "trim-29451234", "trim-29451234-x", "CronJob kube-system/trim"),
            ("Job", "trim-2", "trim-2-x", "Job kube-system/trim-2"),
        ] {
            let owner =
                json!({ "apiVersion": "v1", "kind": kind, "name": owner, "uid": "u", "controller": true });
            let metadata = json!({ "name": name, "namespace": "kube-system", "labels": { "pod-template-hash": "5d9c7b" }, "ownerReferences": [owner] });
            let pod = crate::space::typed(
                &json!({ "metadata": metadata, "spec": { "containers": [], "hostNetwork": true } }),
            );
            assert_eq!(suspect(&pod.unwrap()).unwrap().subject, subject);
        }
    }
}
