//! What a pod's status means to Berth, in words for its tenant.

use berth_compute::orchestrator::{
    Ending, NO_COMMAND, NO_IMAGE, WRONG_PROCESSOR, WorkloadKey, WorkloadState,
};
use berth_types::printable;
use k8s_openapi::api::core::v1::{ContainerState, ContainerStateTerminated, ContainerStatus, Pod, PodStatus};
use time::OffsetDateTime;

use crate::{
    labels,
    manifest::{
        member::CHECK,
        pod::{CONTAINER, GATE_IMAGE},
    },
};

/// A field selector for the pods that have not ended.
pub const NOT_OVER: &str = "status.phase!=Succeeded,status.phase!=Failed";

const MAX_REASON_CHARS: usize = 300;

/// The scheduler's own message describes other nodes and other orgs' taints, and tenants read this.
const UNSCHEDULABLE: &str = "Its node cannot take it yet.";
const DISK_FULL: &str =
    "It wrote more to /scratch, its logs and its image's directories than its offering allows.";
/// The kubelet has one reason for every eviction. Only the message says that the pod broke its own limit.
const OWN_DISK_LIMIT: [&str; 4] = [
    "Usage of EmptyDir volume",
    "exceeds the total limit",
    "exceeded its local ephemeral",
    "has larger consumption of ephemeral-storage",
];

pub fn workload(pod: &Pod) -> Option<(WorkloadKey, WorkloadState)> {
    Some((labels::workload_key(pod)?, workload_state(pod)))
}

pub fn workload_state(pod: &Pod) -> WorkloadState {
    if pod.metadata.deletion_timestamp.is_some() {
        return WorkloadState::Terminating;
    }
    let Some(status) = &pod.status else { return WorkloadState::Starting { reason: None } };
    let container = status.container_statuses.iter().flatten().find(|container| container.name == CONTAINER);
    if let Some(phase @ ("Failed" | "Succeeded")) = status.phase.as_deref() {
        return outcome(
            status,
            phase,
            container.and_then(|container| container.state.as_ref()?.terminated.as_ref()),
        );
    }
    let check = status.init_container_statuses.iter().flatten().find(|container| container.name == CHECK);
    if let Some(state) = check.and_then(|check| check.state.as_ref()) {
        if state.running.is_some() {
            return WorkloadState::Checking;
        }
        if let Some((reason, _)) = waiting(state) {
            return WorkloadState::Starting {
                reason: Some(format!("The operator's test does not start: {reason}.")),
            };
        }
    }
    if is_gated(pod) && pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some()) {
        return WorkloadState::Gated;
    }
    let mut installers = status.init_container_statuses.iter().flatten();
    if let Some(reason) = installers.find_map(|installer| waiting(installer.state.as_ref()?)) {
        return WorkloadState::Starting {
            reason: Some(format!("The operator's helper does not start: {}.", reason.0)),
        };
    }
    match container {
        // The gate has been opened, and the kubelet has not caught up.
        Some(container) if container.image == GATE_IMAGE => WorkloadState::Starting { reason: None },
        Some(container) => container_state(container, pod),
        None => WorkloadState::Starting { reason: is_unschedulable(status).then(|| UNSCHEDULABLE.into()) },
    }
}

pub fn is_gated(pod: &Pod) -> bool {
    let mut containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    containers.any(|container| container.name == CONTAINER && container.image.as_deref() == Some(GATE_IMAGE))
}

/// Of a pod that is over.
fn outcome(status: &PodStatus, phase: &str, exit: Option<&ContainerStateTerminated>) -> WorkloadState {
    let message = status.message.as_deref().unwrap_or_default();
    if OWN_DISK_LIMIT.iter().any(|phrase| message.contains(phrase)) {
        return finished(exit, DISK_FULL.to_owned());
    }
    let disrupted = status.reason.is_some() || has_condition(status, "DisruptionTarget", "True");
    match exit.filter(|_| !disrupted).map(cause) {
        Some(Cause::Own(what) | Cause::Command(what)) => finished(exit, format!("{what}.")),
        Some(Cause::Node(reason) | Cause::Runtime(reason)) => WorkloadState::Ended { reason },
        None => WorkloadState::Ended { reason: explain(status.reason.as_deref().unwrap_or(phase), message) },
    }
}

fn finished(exit: Option<&ContainerStateTerminated>, reason: String) -> WorkloadState {
    let at = exit
        .and_then(|exit| OffsetDateTime::from_unix_timestamp(exit.finished_at.as_ref()?.0.as_second()).ok());
    WorkloadState::Finished(Ending { exit_code: exit.map(|exit| exit.exit_code), reason, at })
}

/// Why a container ended.
enum Cause {
    Own(String),
    /// Its command does not exist, or is no program.
    Command(String),
    /// The runtime could not start it for another reason.
    Runtime(String),
    Node(String),
}

fn cause(exit: &ContainerStateTerminated) -> Cause {
    let message = exit.message.as_deref().unwrap_or_default();
    match (exit.reason.as_deref(), message.split_once("exec: ")) {
        (Some("StartError"), Some((_, detail))) => {
            Cause::Command(explain("Its command could not be run", detail.trim_end_matches(": unknown")))
        }
        (Some("StartError"), None) => Cause::Runtime(explain("Its node could not start it", message)),
        (Some("Unknown" | "ContainerStatusUnknown"), _) => Cause::Node("Its node was restarted.".to_owned()),
        (Some("OOMKilled"), _) => {
            Cause::Own("It used more memory than its offering has, and was killed".to_owned())
        }
        _ => Cause::Own(format!("Its command ended with exit code {}", exit.exit_code)),
    }
}

fn container_state(container: &ContainerStatus, pod: &Pod) -> WorkloadState {
    let blank = ContainerState::default();
    let (now, before) =
        (container.state.as_ref().unwrap_or(&blank), container.last_state.as_ref().unwrap_or(&blank));
    let is_job = pod.spec.as_ref().is_some_and(|spec| spec.restart_policy.as_deref() == Some("Never"));
    let exit = now.terminated.as_ref().or(before.terminated.as_ref());
    match exit.map(cause) {
        Some(Cause::Node(reason)) => WorkloadState::Ended { reason },
        Some(Cause::Command(what)) if now.running.is_none() => finished(exit, format!("{what}.")),
        Some(Cause::Runtime(reason)) if now.running.is_none() => {
            WorkloadState::Starting { reason: Some(reason) }
        }
        // Only the pod's phase, which follows, tells the end of a job from an eviction.
        Some(Cause::Own(what)) if !is_job => {
            let again = if container.restart_count > 1 {
                " It keeps ending, and each restart waits longer."
            } else {
                ""
            };
            WorkloadState::Restarted {
                reason: format!("{what}, so it is restarted.{again} Its logs may say why."),
            }
        }
        None if now.running.is_none() && container.restart_count == 0 => {
            WorkloadState::Starting { reason: waiting(now).map(obstacle) }
        }
        _ => WorkloadState::Running,
    }
}

/// The kubelet's reason and message, unless the wait is ordinary.
pub fn waiting(state: &ContainerState) -> Option<(&str, &str)> {
    let waiting = state.waiting.as_ref()?;
    let reason = waiting
        .reason
        .as_deref()
        .filter(|reason| !["ContainerCreating", "PodInitializing"].contains(reason))?;
    Some((reason, waiting.message.as_deref().unwrap_or_default()))
}

/// A failed pull's own message is kept back. The node fetches whatever address the tenant names, and
/// the message would tell what answered there.
fn obstacle((reason, message): (&str, &str)) -> String {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.to_lowercase().contains(phrase));
    match reason {
        "ErrImagePull" | "ImagePullBackOff" if says(&["no match for platform"]) => WRONG_PROCESSOR.to_owned(),
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "RegistryUnavailable" => {
            NO_IMAGE.to_owned()
        }
        _ if says(&["no command specified"]) => NO_COMMAND.to_owned(),
        _ => explain(reason, message),
    }
}

fn has_condition(status: &PodStatus, kind: &str, value: &str) -> bool {
    status.conditions.iter().flatten().any(|condition| condition.type_ == kind && condition.status == value)
}

fn is_unschedulable(status: &PodStatus) -> bool {
    has_condition(status, "PodScheduled", "False")
}

fn explain(reason: &str, message: &str) -> String {
    printable([reason, message].join(": ").trim_end_matches(": "), MAX_REASON_CHARS)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn state_of(status: Value) -> WorkloadState {
        workload_state(&serde_json::from_value(json!({ "status": status })).unwrap())
    }

    fn with_container(state: Value, last_state: Value) -> WorkloadState {
        state_of(
            json!({ "containerStatuses": [{ "name": CONTAINER, "state": state, "lastState": last_state }] }),
        )
    }

    fn held_up_by(reason: &str) -> WorkloadState {
        WorkloadState::Starting { reason: Some(reason.into()) }
    }

    fn ended(reason: &str) -> WorkloadState {
        WorkloadState::Ended { reason: reason.into() }
    }

    #[test]
    fn ordinary_waiting_has_no_reason() {
        let creating = with_container(json!({ "waiting": { "reason": "ContainerCreating" } }), json!({}));
        assert_eq!(creating, WorkloadState::Starting { reason: None });
    }

    #[test]
    fn a_restart_is_the_tenants_own_unless_the_node_lost_the_container() {
        let after = |reason| {
            with_container(
                json!({ "running": {} }),
                json!({ "terminated": { "exitCode": 137, "reason": reason } }),
            )
        };
        assert!(
            matches!(after("OOMKilled"), WorkloadState::Restarted { reason } if reason.contains("more memory"))
        );
        assert_eq!(after("Unknown"), ended("Its node was restarted."));
    }

    #[test]
    fn a_runtime_that_cannot_start_it_is_not_the_tenants_doing() {
        let failure =
            json!({ "terminated": { "exitCode": 128, "reason": "StartError", "message": "hook\0failed" } });
        let state = with_container(json!({ "waiting": { "reason": "CrashLoopBackOff" } }), failure);
        assert_eq!(state, held_up_by("Its node could not start it: hook\u{fffd}failed"));
    }

    #[test]
    fn a_failed_pull_does_not_say_what_answered_and_a_sidecar_does_not_count() {
        let state = state_of(json!({ "containerStatuses": [
            { "name": "mesh", "state": { "running": {} } },
            { "name": CONTAINER, "state": { "waiting": { "reason": "ErrImagePull", "message": "dial 10.0.0.9: refused" } } },
        ] }));
        assert!(
            matches!(state, WorkloadState::Starting { reason: Some(why) } if why.contains("image") && !why.contains("10.0"))
        );
    }

    #[test]
    fn a_pod_that_is_killed_from_outside_has_not_finished() {
        let killed =
            json!([{ "name": CONTAINER, "state": { "terminated": { "exitCode": 137, "reason": "Error" } } }]);
        let evicted = json!({ "phase": "Failed", "reason": "Evicted", "message": "low on disk", "containerStatuses": killed });
        assert_eq!(state_of(evicted), ended("Evicted: low on disk"));
        let disrupted = json!([{ "type": "DisruptionTarget", "status": "True" }]);
        assert_eq!(
            state_of(json!({ "phase": "Failed", "conditions": disrupted, "containerStatuses": killed })),
            ended("Failed")
        );
    }

    #[test]
    fn the_schedulers_account_of_the_fleet_is_not_passed_on() {
        let condition = json!({ "type": "PodScheduled", "status": "False", "message": "taint of org_other" });
        assert_eq!(state_of(json!({ "conditions": [condition] })), held_up_by(UNSCHEDULABLE));
    }
}
