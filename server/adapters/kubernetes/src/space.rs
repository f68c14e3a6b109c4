//! Makes a project's namespace and what guards it. It runs before every start, so an object that
//! went missing is back before the next pod is.

use std::{fmt::Debug, sync::Arc};

use berth_compute::orchestrator::{Deviation, Network, OrchestratorError};
use berth_types::InstallationId;
use k8s_openapi::{
    NamespaceResourceScope,
    api::{
        core::v1::{Namespace, ResourceQuota, Service, ServiceAccount},
        networking::v1::NetworkPolicy,
    },
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    error::{classify, lost_race},
    guard::stamped,
    labels,
    manifest::{Owner, network},
};

/// Any kind of Kubernetes object.
pub trait Object: Resource + Clone + Debug + Serialize + DeserializeOwned + Send + 'static {}

impl<K: Resource + Clone + Debug + Serialize + DeserializeOwned + Send + 'static> Object for K {}

/// What others had changed, and Berth's ordinary work has put back since the last sweep.
pub type Notes = Arc<Mutex<Vec<Deviation>>>;

/// One project's namespace.
#[derive(Clone)]
pub struct Space {
    pub client: Client,
    pub owner: Owner,
    pub notes: Notes,
    /// Whether this is a sweep, which takes back an object of Berth's name whatever its labels now say.
    pub restoring: bool,
}

impl Space {
    pub fn api<K: Object<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.owner.namespace_name())
    }

    /// Makes the namespace if it is missing, and leaves its level as it is otherwise.
    pub async fn open(&self) -> Result<(), OrchestratorError> {
        let namespaces = Api::<Namespace>::all(self.client.clone());
        self.make(&namespaces, stamped::<Namespace>(self.owner.namespace(false))).await.map(drop)
    }

    pub async fn prepare(
        &self,
        admits_root: bool,
        gpus: i32,
        network: &Network,
    ) -> Result<(), OrchestratorError> {
        let owner = self.owner;
        let (accounts, services, quotas) =
            (self.api::<ServiceAccount>(), self.api::<Service>(), self.api::<ResourceQuota>());
        self.guard(&Api::<Namespace>::all(self.client.clone()), owner.namespace(admits_root)).await?;
        tokio::try_join!(
            self.ensure(&accounts, owner.service_account()),
            self.ensure(&services, owner.names()),
            self.guard(&quotas, owner.quota(gpus)),
            self.fence(network),
        )
        .map(drop)
    }

    pub async fn fence(&self, network: &Network) -> Result<(), OrchestratorError> {
        let policies = self.api::<NetworkPolicy>();
        let (deny, allow) = (network::default_deny(self.owner), network::allow(self.owner, network));
        tokio::try_join!(self.guard(&policies, deny), self.guard(&policies, allow)).map(drop)
    }

    /// Creates the object unless it exists.
    pub async fn make<K: Object>(&self, api: &Api<K>, manifest: Value) -> Result<K, OrchestratorError> {
        let wanted: K = typed(&manifest)?;
        loop {
            if let Some(found) = api.get_opt(&wanted.name_any()).await.map_err(classify)? {
                return if self.restoring {
                    Ok(found)
                } else {
                    must_belong_to(self.owner.installation, &found).map(|()| found)
                };
            }
            let created = api.create(&PostParams::default(), &wanted).await;
            if !created.as_ref().is_err_and(lost_race) {
                return created.map_err(classify);
            }
        }
    }

    /// Creates the object, or brings ours up to date. Server-side apply would be shorter, but it cannot
    /// be told to leave another installation's object alone.
    pub async fn ensure<K: Object>(&self, api: &Api<K>, manifest: Value) -> Result<(), OrchestratorError> {
        loop {
            let found = self.make(api, manifest.clone()).await?;
            if covers(&json!(found), &manifest) {
                return Ok(());
            }
            let mut patch = manifest.clone();
            patch["metadata"]["resourceVersion"] = json!(found.resource_version());
            let written = api.patch(&found.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await;
            if !written.as_ref().is_err_and(lost_race) {
                return written.map(drop).map_err(classify);
            }
        }
    }
}

pub fn typed<K: Object>(manifest: &Value) -> Result<K, OrchestratorError> {
    K::deserialize(manifest).map_err(|error| OrchestratorError::Refused(format!("malformed object: {error}")))
}

pub fn must_belong_to<K: Object>(installation: InstallationId, object: &K) -> Result<(), OrchestratorError> {
    if labels::belongs_to(installation, object) {
        return Ok(());
    }
    Err(OrchestratorError::Refused(format!("{} exists, but is not this installation's", object.name_any())))
}

/// Whether merging `wanted` into `actual` would change nothing.
fn covers(actual: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(name, field)| covers(&actual[name], field)),
        _ => actual == wanted,
    }
}
