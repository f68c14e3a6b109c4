//! The labels that say whose an object is.

use std::str::FromStr;

use berth_compute::orchestrator::WorkloadKey;
use berth_types::InstallationId;
use kube::ResourceExt;

pub const INSTALLATION: &str = "berth.dev/installation";
pub const ORG: &str = "berth.dev/org";
pub const PROJECT: &str = "berth.dev/project";
pub const INSTANCE: &str = "berth.dev/instance";
/// The tenant's cluster that a pod is a member of, that a namespace is, or that a node is lent to.
pub const CLUSTER: &str = "berth.dev/cluster";
pub const RUN: &str = "berth.dev/run";
/// Of what an object was written from. An earlier version never replaces a later one.
pub const VERSION: &str = "berth.dev/version";
/// On the namespaces and pods of a cluster's check.
pub const PROBE: &str = "berth.dev/probe";
/// On a pod in a tenant's namespace that neither the tenant nor a controller has made.
pub const OUTSIDER: &str = "berth.dev/outsider";
/// A node with this label has no kubelet.
pub const SIMULATED: &str = "berth.dev/simulated";
/// Both a label and a taint of a dedicated node. Its value is the org's id.
pub const DEDICATED: &str = "berth.dev/dedicated";

pub fn selector(installation: InstallationId) -> String {
    format!("{INSTALLATION}={installation}")
}

pub fn belongs_to(installation: InstallationId, object: &impl ResourceExt) -> bool {
    parsed(object, INSTALLATION) == Some(installation)
}

/// `None` for a pod that only borrows a workload's labels, as a copy made for debugging does.
pub fn workload_key(pod: &impl ResourceExt) -> Option<WorkloadKey> {
    let key = WorkloadKey {
        project: parsed(pod, PROJECT)?,
        instance: parsed(pod, INSTANCE)?,
        run: parsed(pod, RUN)?,
    };
    (pod.name_any() == key.pod() && pod.namespace()? == key.namespace()).then_some(key)
}

pub fn parsed<T: FromStr>(object: &impl ResourceExt, label: &str) -> Option<T> {
    object.labels().get(label)?.parse().ok()
}
