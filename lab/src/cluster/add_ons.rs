//! What a simulated NVIDIA node is said to run beside its driver. Nothing of it runs.

use anyhow::Result;
use berth_compute::orchestrator::AddOns;
use berth_types::Component;
use berth_wire::catalog::GpuVendor;
use k8s_openapi::api::core::v1::{Namespace, Pod, ServiceAccount};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::json;

use super::NodeSpec;

const NAMESPACE: &str = "simulated-add-ons";
const OPERATOR: &str = "25.3.4";
const PLUGIN: &str = "0.17.4";
const DCGM: &str = "4.3.1";
const EXPORTER: &str = "4.4.0";

/// For the cluster in memory.
pub(super) fn of(node: &NodeSpec) -> AddOns {
    let parts = [
        (Component::GpuOperator, OPERATOR),
        (Component::DevicePlugin, PLUGIN),
        (Component::Dcgm, DCGM),
        (Component::DcgmExporter, EXPORTER),
    ];
    let parts = parts.into_iter().filter(|_| node.gpu_vendor == GpuVendor::Nvidia);
    parts.map(|(part, version)| (part, version.parse().ok())).collect()
}

/// On Kubernetes, the node gets one pod with images that are named and tagged as NVIDIA's are.
pub(super) async fn install(client: &Client, node: &NodeSpec) -> Result<()> {
    if node.gpu_vendor != GpuVendor::Nvidia {
        return Ok(());
    }
    let as_lab = PatchParams::apply("simulated-add-ons").force();
    let object =
        |kind: &str, name: &str| json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": name } });
    let namespace = Patch::Apply(object("Namespace", NAMESPACE));
    Api::<Namespace>::all(client.clone()).patch(NAMESPACE, &as_lab, &namespace).await?;
    let account = Patch::Apply(object("ServiceAccount", NAMESPACE));
    Api::<ServiceAccount>::namespaced(client.clone(), NAMESPACE).patch(NAMESPACE, &as_lab, &account).await?;
    let images = [
        ("gpu-operator", format!("v{OPERATOR}")),
        ("k8s-device-plugin", format!("v{PLUGIN}")),
        ("dcgm-exporter", format!("{DCGM}-{EXPORTER}-ubuntu22.04")),
    ];
    let containers =
        images.map(|(name, tag)| json!({ "name": name, "image": format!("simulated.invalid/{name}:{tag}") }));
    let mut pod = object("Pod", &node.name);
    pod["spec"] = json!({
        "nodeName": node.name, "containers": containers, "tolerations": [{ "operator": "Exists" }],
        "serviceAccountName": NAMESPACE, "automountServiceAccountToken": false,
    });
    Api::<Pod>::namespaced(client.clone(), NAMESPACE).patch(&node.name, &as_lab, &Patch::Apply(pod)).await?;
    Ok(())
}
