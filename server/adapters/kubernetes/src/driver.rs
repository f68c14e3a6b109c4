//! Choosing the driver that the GPU Operator runs on one node.
//!
//! The GPU Operator gives a node the driver of the `NVIDIADriver` whose `nodeSelector` matches it. Berth only moves
//! a label. Those resources name an image that runs privileged, so writing them stays with the cluster's operator.

use std::collections::BTreeMap;

use berth_compute::orchestrator::OrchestratorError;
use berth_types::Version;
use k8s_openapi::api::core::v1::Node;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
};
use serde_json::json;

use crate::{
    Kubernetes,
    error::{classify, missing},
};

/// Its value is a driver's version.
const DRIVER: &str = "berth.dev/driver";

impl Kubernetes {
    pub(crate) async fn label_driver(&self, name: &str, version: &Version) -> Result<(), OrchestratorError> {
        let kind = GroupVersionKind::gvk("nvidia.com", "v1alpha1", "NVIDIADriver");
        let resource = ApiResource::from_gvk_with_plural(&kind, "nvidiadrivers");
        let drivers = Api::<DynamicObject>::all_with(self.client.clone(), &resource);
        let drivers = match drivers.list(&ListParams::default()).await {
            Err(error) if missing(&error) => Vec::new(),
            listed => listed.map_err(classify)?.items,
        };
        let nodes = self.all::<Node>();
        let mut labels = nodes.get_metadata(name).await.map_err(classify)?.labels().clone();
        labels.insert(DRIVER.to_owned(), version.to_string());
        check(&drivers, &labels, version).map_err(OrchestratorError::Refused)?;
        let patch = Patch::Merge(json!({ "metadata": { "labels": { DRIVER: version } } }));
        nodes.patch(name, &PatchParams::default(), &patch).await.map(drop).map_err(classify)
    }
}

/// With none, the label would take the node's driver away. Two are a conflict to the GPU Operator.
fn check(
    drivers: &[DynamicObject],
    labels: &BTreeMap<String, String>,
    version: &Version,
) -> Result<(), String> {
    let selects = |driver: &&DynamicObject| {
        let mut wanted = driver.data["spec"]["nodeSelector"].as_object().into_iter().flatten();
        wanted.all(|(key, value)| labels.get(key).map(String::as_str) == value.as_str())
    };
    let advice =
        format!("Exactly one must, with the version {version} and the nodeSelector {DRIVER}={version}.");
    match drivers.iter().filter(selects).collect::<Vec<_>>()[..] {
        [one] if one.data["spec"]["version"] == version.as_str() => Ok(()),
        [] => Err(format!("No NVIDIADriver would select the node. {advice}")),
        ref found => {
            let names = found.iter().map(|driver| driver.name_any()).collect::<Vec<_>>().join(" and ");
            Err(format!("The NVIDIADriver {names} would select the node. {advice}"))
        }
    }
}
