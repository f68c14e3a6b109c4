//! NVIDIA's software on each node, by the images of the pods that are there.

use std::collections::HashMap;

use berth_compute::orchestrator::AddOns;
use berth_types::{Component, Version};
use k8s_openapi::api::core::v1::Pod;

/// How the namespaces of projects, of tenants' clusters and of checks begin. What runs there says nothing of a node.
const OWN_NAMESPACES: &str = "berth-";

type Sighting = (Component, Option<Version>);

/// Its node, and what it runs.
pub fn of_pod(pod: &Pod) -> Option<(String, Vec<Sighting>)> {
    let spec = pod
        .spec
        .as_ref()
        .filter(|_| !pod.metadata.namespace.iter().any(|name| name.starts_with(OWN_NAMESPACES)))?;
    let images = spec.containers.iter().filter_map(|container| container.image.as_deref());
    let parts: Vec<_> = images.flat_map(of_image).collect();
    (!parts.is_empty()).then_some((spec.node_name.clone()?, parts))
}

/// A mirror may have any registry and path, so only the last part of the name counts.
fn of_image(image: &str) -> Vec<Sighting> {
    let reference = image.split('@').next().unwrap_or_default();
    let (path, last) = reference.rsplit_once('/').unwrap_or(("", reference));
    let (name, tag) = last.split_once(':').unwrap_or((last, ""));
    if path.split('/').any(|part| matches!(part, "rocm" | "amd" | "amdpsdo")) {
        return Vec::new();
    }
    let is_early = |word: &str| ["rc", "alpha", "beta", "dev"].iter().any(|start| word.starts_with(start));
    let version = |place: usize| {
        let word = tag.split('-').nth(place).filter(|_| !tag.split('-').any(is_early))?;
        word.trim_start_matches('v').parse::<Version>().ok()
    };
    match name.split("-rhel").next().unwrap_or_default() {
        "k8s-device-plugin" => vec![(Component::DevicePlugin, version(0))],
        "gpu-operator" => vec![(Component::GpuOperator, version(0))],
        "k8s-mig-manager" => vec![(Component::MigManager, version(0))],
        "dcgm" => vec![(Component::Dcgm, version(0))],
        // As in 4.3.1-4.4.0-ubuntu22.04: the DCGM inside it, and then its own.
        "dcgm-exporter" if version(1).is_some() => {
            vec![(Component::Dcgm, version(0)), (Component::DcgmExporter, version(1))]
        }
        "dcgm-exporter" => vec![(Component::Dcgm, None), (Component::DcgmExporter, version(0))],
        _ => Vec::new(),
    }
}

/// The GPU Operator's pod is on one node, and acts on all. Of several versions the oldest counts, and before it one
/// that is not known.
pub fn by_node(nodes: &[String], pods: Vec<(String, Vec<Sighting>)>) -> HashMap<String, AddOns> {
    let is_operator = |sighting: &&Sighting| sighting.0 == Component::GpuOperator;
    let operator = pods.iter().flat_map(|pod| &pod.1).filter(is_operator).min().cloned();
    let mut found: HashMap<_, AddOns> =
        nodes.iter().map(|node| (node.clone(), operator.iter().cloned().collect())).collect();
    for (node, sightings) in pods {
        let Some(parts) = found.get_mut(&node) else { continue };
        for (part, version) in sightings {
            let oldest = parts.entry(part).or_insert(version.clone());
            *oldest = version.min(oldest.take());
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn versions_come_from_the_tags_of_nvidias_images() {
        for (image, parts) in [
            ("nvcr.io/nvidia/k8s-device-plugin:v0.17.3-ubi9", json!({ "device_plugin": "0.17.3" })),
            ("mirror:5000/k8s-mig-manager:v0.12.2-ubuntu20.04@sha256:0a", json!({ "mig_manager": "0.12.2" })),
            (
                "nvcr.io/nvidia/k8s/dcgm-exporter:4.5.2-4.8.1-distroless",
                json!({ "dcgm": "4.5.2", "dcgm_exporter": "4.8.1" }),
            ),
            ("nvcr.io/nvidia/cloud-native/dcgm:3.0.4-1-ubuntu20.04", json!({ "dcgm": "3.0.4" })),
            ("nvcr.io/nvidia/gpu-operator@sha256:0a", json!({ "gpu_operator": null })),
            ("nvcr.io/nvidia/gpu-operator:v25.3.0-rc.1", json!({ "gpu_operator": null })),
            ("docker.io/rocm/k8s-device-plugin:1.31.0.7", json!({})),
        ] {
            assert_eq!(json!(AddOns::from_iter(of_image(image))), parts, "{image}");
        }
    }

    #[test]
    fn the_oldest_copy_counts_and_a_tenants_does_not() {
        let pod = |namespace: &str, node: &str, image: &str| {
            let pod = json!({ "metadata": { "namespace": namespace }, "spec": { "nodeName": node, "containers": [{ "name": "c", "image": image }] } });
            of_pod(&serde_json::from_value(pod).unwrap())
        };
        let pods = [
            pod("gpus", "control", "gpu-operator:v25.3.2"),
            pod("gpus", "a", "k8s-device-plugin:v0.17.3"),
            pod("kube-system", "a", "k8s-device-plugin:v0.9.0"),
            pod("berth-proj-1", "b", "k8s-device-plugin:v9.9.9"),
        ];
        let found = by_node(&["a".into(), "b".into()], pods.into_iter().flatten().collect());
        let expected = json!({ "a": { "device_plugin": "0.9.0", "gpu_operator": "25.3.2" }, "b": { "gpu_operator": "25.3.2" } });
        assert_eq!(json!(found), expected);
    }
}
