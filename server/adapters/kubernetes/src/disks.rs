//! The calls that make, grow and remove volumes and snapshots.

use berth_compute::orchestrator::{Disk, DiskKind, OrchestratorError};
use k8s_openapi::api::{core::v1::PersistentVolumeClaim, storage::v1::StorageClass};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams},
};
use serde_json::json;

use crate::{Kubernetes, error::classify, manifest::disk, space::Space};

fn snapshots(space: &Space) -> Api<DynamicObject> {
    Api::namespaced_with(space.client.clone(), &space.owner.namespace_name(), &disk::snapshots())
}

pub fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    claim.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Bound")
}

impl Kubernetes {
    pub(crate) async fn make(&self, wanted: &Disk) -> Result<bool, OrchestratorError> {
        let space = self.space(wanted.org, wanted.project);
        let manifest = disk::disk(space.owner, wanted);
        space.open().await?;
        match &wanted.kind {
            DiskKind::Volume { class, .. } => {
                let unknown = || OrchestratorError::Refused(format!("it has no StorageClass {class}"));
                let class =
                    self.all::<StorageClass>().get_opt(class).await.map_err(classify)?.ok_or_else(unknown)?;
                let claim = space.make(&space.api(), manifest).await?;
                Ok(is_bound(&claim) || class.volume_binding_mode.as_deref() == Some("WaitForFirstConsumer"))
            }
            DiskKind::Snapshot { of, .. } => {
                self.used_claim(&space, &disk::name(*of)).await?;
                Ok(space.make(&snapshots(&space), manifest).await?.data["status"]["readyToUse"] == true)
            }
        }
    }

    /// Some classes make a volume only for its first pod. Until then there is nothing to grow or to copy.
    async fn used_claim(
        &self,
        space: &Space,
        name: &str,
    ) -> Result<PersistentVolumeClaim, OrchestratorError> {
        let unused = || OrchestratorError::Refused("no instance has used the volume yet".to_owned());
        self.get(&space.api(), name).await?.filter(is_bound).ok_or_else(unused)
    }

    pub(crate) async fn grow(&self, wanted: &Disk) -> Result<(), OrchestratorError> {
        let (space, name) = (self.space(wanted.org, wanted.project), disk::name(wanted.id));
        let uid = self.used_claim(&space, &name).await?.uid();
        let patch =
            Patch::Merge(json!({ "metadata": { "uid": uid }, "spec": { "resources": disk::size(wanted) } }));
        let claims = space.api::<PersistentVolumeClaim>();
        claims.patch(&name, &PatchParams::default(), &patch).await.map(drop).map_err(classify)
    }

    pub(crate) async fn discard(&self, unwanted: &Disk) -> Result<(), OrchestratorError> {
        let (space, name) = (self.space(unwanted.org, unwanted.project), disk::name(unwanted.id));
        match unwanted.kind {
            DiskKind::Volume { .. } => self.delete(space.api::<PersistentVolumeClaim>(), &name, false).await,
            DiskKind::Snapshot { .. } => {
                // A volume that is made only for its first pod is restored only then.
                let restores =
                    |claim: &PersistentVolumeClaim| json!(claim.spec)["dataSource"]["name"] == name;
                let claims = space.api().list(&ListParams::default()).await.map_err(classify)?;
                if claims.iter().any(|claim| !is_bound(claim) && restores(claim)) {
                    return Err(OrchestratorError::Unavailable(
                        "a volume has yet to be restored from it".to_owned(),
                    ));
                }
                self.delete(snapshots(&space), &name, false).await
            }
        }
    }
}
