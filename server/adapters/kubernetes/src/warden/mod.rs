//! The calls behind [`Warden`]. Each kind is listed once, and judged by a pure function. `docs/findings.md` has the rules.

mod gpu_stack;
mod nodes;
mod pods;
mod shipped;
mod spaces;

use std::collections::BTreeSet;

use async_trait::async_trait;
use berth_compute::orchestrator::{Expected, Inspection, OrchestratorError, Undo, Warden};
use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    apps::v1::DaemonSet,
    core::v1::{Namespace, Node, Pod, ResourceQuota},
    networking::v1::NetworkPolicy,
    rbac::v1::{ClusterRole, ClusterRoleBinding, RoleBinding},
};
use kube::{
    Api, ResourceExt,
    api::{ListParams, PartialObjectMeta, Patch, PatchParams},
};
pub use spaces::Seen;

use crate::{
    Kubernetes,
    error::{classify, lost_race, missing},
    guard::stamped,
    labels,
    manifest::tenant::Tenant,
    space::{Object, Space},
    status::NOT_OVER,
};

fn is_berths(namespace: &str) -> bool {
    namespace.starts_with("berth-proj-") || namespace.starts_with("berth-kube-")
}

fn slim<K: Object>(object: &K) -> Option<K> {
    let mut object = object.clone();
    object.meta_mut().managed_fields = None;
    Some(object)
}

impl Kubernetes {
    /// Those that are not workloads of this installation. Of its own, which are many, only the metadata is read.
    async fn other_pods(&self) -> Result<Vec<pods::Suspect>, OrchestratorError> {
        let (running, ours) = (ListParams::default().fields(NOT_OVER), labels::selector(self.installation));
        let mut pods = self.list(running.clone().labels(&ours.replace('=', "!=")), pods::suspect).await?;
        let borrowing =
            |pod: &PartialObjectMeta<Pod>| pod.namespace().filter(|_| labels::workload_key(pod).is_none());
        for namespace in BTreeSet::from_iter(self.list(running.clone().labels(&ours), borrowing).await?) {
            let there = Api::<Pod>::namespaced(self.client.clone(), &namespace);
            let borrower = |pod: &Pod| pods::suspect(pod).filter(|_| labels::workload_key(pod).is_none());
            pods.extend(self.list_in(there, running.clone().labels(&ours), borrower).await?);
        }
        Ok(pods)
    }

    async fn restore(&self, undo: &Undo) -> Result<bool, OrchestratorError> {
        let restoring = |org, project| Space { restoring: true, ..self.space(org, project) };
        match undo {
            Undo::Project { org, project, has_root, gpu_limit, network } => {
                let space = restoring(*org, *project);
                self.restore_namespace(&space, space.owner.namespace(*has_root)).await?;
                space.guard(&space.api::<ResourceQuota>(), space.owner.quota(*gpu_limit)).await?;
                space.fence(network).await?;
                Ok(true)
            }
            Undo::Tenant(wanted) => {
                let space = restoring(wanted.org, wanted.project);
                let tenant = Tenant { owner: space.owner, space: wanted };
                self.restore_namespace(&space, tenant.namespace()).await?;
                self.guard_tenant(&space, &tenant).await?;
                self.bind_roles(&space, &tenant).await?;
                Ok(true)
            }
            Undo::Node { name, patch } => {
                match self
                    .all::<Node>()
                    .patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch))
                    .await
                {
                    Err(error) if lost_race(&error) || missing(&error) => Ok(false),
                    patched => patched.map(|_| true).map_err(classify),
                }
            }
            Undo::Shipped { kind, name } => shipped::restore(&self.client, kind, name).await,
        }
    }

    /// It never makes one, which could outlive a project that is being deleted.
    async fn restore_namespace(
        &self,
        space: &Space,
        manifest: serde_json::Value,
    ) -> Result<(), OrchestratorError> {
        let (namespaces, manifest) = (self.all::<Namespace>(), stamped::<Namespace>(manifest));
        loop {
            let found = namespaces
                .get_opt(manifest["metadata"]["name"].as_str().unwrap_or_default())
                .await
                .map_err(classify)?;
            let gone =
                || OrchestratorError::Refused("a deleted namespace cannot be brought back.".to_owned());
            let found = found.filter(|found| found.metadata.deletion_timestamp.is_none()).ok_or_else(gone)?;
            if space.mend(&namespaces, &found, &manifest).await? {
                return Ok(());
            }
        }
    }
}

#[async_trait]
impl Warden for Kubernetes {
    /// One call at a time, since nothing waits for it.
    async fn inspect(&self, expected: &Expected) -> Result<Inspection, OrchestratorError> {
        let (all, mut inspection) = (ListParams::default, Inspection::default());
        let bindings = self.list(all(), slim::<RoleBinding>).await?;
        let mut guards = Vec::from_iter(bindings.iter().filter_map(spaces::guard));
        guards.extend(self.list(all(), spaces::guard::<NetworkPolicy>).await?);
        guards.extend(self.list(all(), spaces::guard::<ResourceQuota>).await?);
        // After their guards, so that a namespace which has lost them by its own deletion is seen to be going.
        let namespaces = self.list(all(), slim::<Namespace>).await?;

        let cluster_bindings = self.list(all(), slim::<ClusterRoleBinding>).await?;
        let mut setup = Vec::from_iter(cluster_bindings.iter().filter_map(shipped::found));
        setup.extend(
            self.list(all().labels("!kubernetes.io/bootstrapping"), shipped::found::<ClusterRole>).await?,
        );
        setup.extend(self.list(all(), shipped::found::<ValidatingAdmissionPolicy>).await?);
        setup.extend(self.list(all(), shipped::found::<ValidatingAdmissionPolicyBinding>).await?);
        inspection.deviations.extend(shipped::judge(&setup, expected));

        for node in self.list(all(), nodes::marks).await? {
            nodes::judge(self.installation, &node, expected, &mut inspection);
        }
        let mut daemon_sets = self.list(all(), slim::<DaemonSet>).await?;
        daemon_sets.retain(|set| !is_berths(&set.namespace().unwrap_or_default()));
        pods::judge(&self.other_pods().await?, &daemon_sets, expected, &mut inspection);
        gpu_stack::judge(&daemon_sets, &bindings, &cluster_bindings, &mut inspection);
        self.read_gpu_configuration(&daemon_sets, &mut inspection).await?;

        // Only now that nothing can fail, since these are told once.
        let (notes, mut seen) = (std::mem::take(&mut *self.notes.lock()), self.seen.lock());
        let mended = seen.untold(notes);
        inspection.deviations.extend(seen.judge(self.installation, &namespaces, guards, expected));
        inspection.deviations.extend(mended);
        Ok(inspection)
    }

    async fn undo(&self, undo: &Undo) -> Result<bool, OrchestratorError> {
        self.in_time(self.restore(undo)).await
    }
}
