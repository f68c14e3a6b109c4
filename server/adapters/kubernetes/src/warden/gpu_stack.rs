//! The vendor's software in the cluster, which decides who gets which GPU. Berth owns none of it, and only describes it.

use std::collections::BTreeSet;

use berth_compute::orchestrator::{Deviation, Fact, Inspection, OrchestratorError};
use berth_wire::findings::FindingKind;
use k8s_openapi::api::{
    apps::v1::DaemonSet,
    core::v1::{ConfigMap, PodSpec},
    rbac::v1::{ClusterRoleBinding, RoleBinding, RoleRef, Subject},
};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::{Kubernetes, error::classify, guard::digest};

const NAMES: [&str; 3] = ["device-plugin", "mig-manager", "dra-driver"];

/// Each with its namespace and its name.
fn plugins(daemon_sets: &[DaemonSet]) -> impl Iterator<Item = (String, String, &PodSpec)> {
    daemon_sets.iter().filter_map(|set| {
        let (name, spec) = (set.name_any(), set.spec.as_ref()?.template.spec.as_ref()?);
        let mut paths = spec.volumes.iter().flatten().filter_map(|volume| volume.host_path.as_ref());
        let is_plugin = NAMES.iter().any(|part| name.contains(part))
            || paths.any(|host| host.path.contains("/device-plugins"));
        is_plugin.then_some((set.namespace()?, name, spec))
    })
}

pub fn judge(
    daemon_sets: &[DaemonSet],
    bindings: &[RoleBinding],
    cluster_bindings: &[ClusterRoleBinding],
    inspection: &mut Inspection,
) {
    let mut accounts = BTreeSet::new();
    for (namespace, name, spec) in plugins(daemon_sets) {
        let images =
            BTreeSet::from_iter(spec.containers.iter().filter_map(|container| container.image.as_deref()));
        inspection.facts.push(Fact {
            kind: FindingKind::DevicePlugin,
            subject: format!("DaemonSet {namespace}/{name}"),
            value: format!("the spec {} with {}", digest(&json!(spec)), Vec::from_iter(images).join(" and ")),
            node: None,
        });
        accounts.extend(spec.service_account_name.clone().map(|account| (namespace, account)));
    }

    let mut describe = |subject: String, home: &str, role: &RoleRef, holders: &Option<Vec<Subject>>| {
        let theirs = holders.iter().flatten().filter_map(|holder| {
            let (namespace, name) = account(holder, home)?;
            let is_theirs = namespace.contains("gpu-operator")
                || ["gpu-operator", "nvidia-"].iter().any(|start| name.starts_with(start))
                || accounts.iter().any(|known| known.0 == namespace && (known.1 == name || name == "*"));
            is_theirs.then(|| format!("{namespace}/{name}"))
        });
        let theirs = Vec::from_iter(BTreeSet::from_iter(theirs));
        if !theirs.is_empty() {
            let value = format!("the {} {} for {}", role.kind, role.name, theirs.join(" and "));
            inspection.facts.push(Fact { kind: FindingKind::OperatorBinding, subject, value, node: None });
        }
    };
    for binding in bindings {
        // Berth binds only its tenants' own accounts, and any other binding there is drift.
        if let Some(namespace) = binding.namespace().filter(|namespace| !super::is_berths(namespace)) {
            describe(
                format!("RoleBinding {namespace}/{}", binding.name_any()),
                &namespace,
                &binding.role_ref,
                &binding.subjects,
            );
        }
    }
    for binding in cluster_bindings {
        describe(
            format!("ClusterRoleBinding {}", binding.name_any()),
            "",
            &binding.role_ref,
            &binding.subjects,
        );
    }
}

/// The service account that a binding's subject is, with `*` for all of a namespace.
fn account<'a>(subject: &'a Subject, home: &'a str) -> Option<(&'a str, &'a str)> {
    match subject.kind.as_str() {
        "ServiceAccount" => Some((subject.namespace.as_deref().unwrap_or(home), &subject.name)),
        "User" => subject.name.strip_prefix("system:serviceaccount:")?.split_once(':'),
        _ => Some((subject.name.strip_prefix("system:serviceaccounts:")?, "*")),
    }
}

impl Kubernetes {
    /// The ConfigMaps that the plugins mount.
    pub(super) async fn read_gpu_configuration(
        &self,
        daemon_sets: &[DaemonSet],
        inspection: &mut Inspection,
    ) -> Result<(), OrchestratorError> {
        let mounted = plugins(daemon_sets).flat_map(|(namespace, _, spec)| {
            let maps = spec.volumes.iter().flatten().filter_map(|volume| volume.config_map.as_ref());
            maps.map(move |map| (namespace.clone(), map.name.clone()))
        });
        for (namespace, name) in BTreeSet::from_iter(mounted) {
            let maps = Api::<ConfigMap>::namespaced(self.client.clone(), &namespace);
            let value = match self.in_time(async { Ok(maps.get_opt(&name).await) }).await? {
                Err(kube::Error::Api(status)) if status.code == 403 => {
                    let detail = format!(
                        "Berth may not read the device plugin's configuration. Run `kubectl create rolebinding berth-gpu-config \
                         --namespace {namespace} --clusterrole berth-server-gpu-config --serviceaccount berth-system:berth-server`."
                    );
                    inspection.deviations.push(Deviation::new(
                        FindingKind::Unwatched,
                        format!("ConfigMaps in {namespace}"),
                        detail,
                    ));
                    continue;
                }
                found => found.map_err(classify)?.map_or_else(
                    || "no content".to_owned(),
                    |map| format!("the content {}", digest(&json!([map.data, map.binary_data]))),
                ),
            };
            let subject = format!("ConfigMap {namespace}/{name}");
            inspection.facts.push(Fact { kind: FindingKind::GpuConfiguration, subject, value, node: None });
        }
        Ok(())
    }
}
