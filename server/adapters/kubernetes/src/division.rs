//! The labels and resource names by which NVIDIA's MIG manager and device plugin divide a node's GPUs.

use berth_compute::orchestrator::{Division, MigProgress};
use berth_wire::layout::TIME_SLICE;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::{Value, json};

pub const PLUGIN_CONFIG: &str = "nvidia.com/device-plugin.config";
pub const MIG_CONFIG: &str = "nvidia.com/mig.config";
const MIG_STATE: &str = "nvidia.com/mig.config.state";
/// The GPU Operator puts it on the nodes where it runs its MIG manager.
const MIG_MANAGER: &str = "nvidia.com/gpu.deploy.mig-manager";
const MIG_RESOURCE: &str = "nvidia.com/mig-";
const SHARED_RESOURCE: &str = "nvidia.com/gpu.shared";

/// As the device plugin names it, with the MIG strategy `mixed` and with `renameByDefault`.
pub fn slice_resource(slice: &str) -> String {
    if slice == TIME_SLICE { SHARED_RESOURCE.to_owned() } else { format!("{MIG_RESOURCE}{slice}") }
}

/// `None` for other resources, among them MIG slices that are themselves time-sliced.
pub fn slice_of(resource: &str) -> Option<&str> {
    let profile = resource.strip_prefix(MIG_RESOURCE).filter(|profile| profile.ends_with("gb"));
    profile.or((resource == SHARED_RESOURCE).then_some(TIME_SLICE))
}

/// Merge patches, in order. The MIG manager acts only when its label changes, and leaves its last
/// verdict standing, so both labels are removed first.
pub fn patches(division: &Division) -> Vec<Value> {
    let labels = match &division.mig_config {
        Some(config) => vec![
            json!({ MIG_CONFIG: null, MIG_STATE: null }),
            json!({ MIG_CONFIG: config, PLUGIN_CONFIG: division.plugin_config }),
        ],
        None => vec![json!({ PLUGIN_CONFIG: division.plugin_config })],
    };
    labels.into_iter().map(|labels| json!({ "metadata": { "labels": labels } })).collect()
}

pub fn progress(node: &Node) -> Option<MigProgress> {
    node.labels().get(MIG_MANAGER).filter(|runs| *runs != "false")?;
    Some(match node.labels().get(MIG_STATE).map(String::as_str) {
        Some("success") => MigProgress::Done,
        Some("failed") => MigProgress::Failed,
        _ => MigProgress::Pending,
    })
}
