//! What a cluster of the kind `kubernetes` needs of the orchestrator: a namespace that is the tenant's to use.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
};

use async_trait::async_trait;
use berth_types::{OrgId, ProjectId, TrainingClusterId, VolumeId};
use berth_wire::catalog::GpuVendor;
use bytes::Bytes;
use futures::stream::BoxStream;
use serde_json::Value;

use super::{Network, OrchestratorError, Vlan};

const ID_PREFIX: &str = "cluster_";
const NAMESPACE_PREFIX: &str = "berth-kube-";

pub fn tenant_namespace(cluster: TrainingClusterId) -> String {
    cluster.to_string().replace(ID_PREFIX, NAMESPACE_PREFIX)
}

pub fn cluster_of_namespace(namespace: &str) -> Option<TrainingClusterId> {
    format!("{ID_PREFIX}{}", namespace.strip_prefix(NAMESPACE_PREFIX)?).parse().ok()
}

#[async_trait]
pub trait Tenants: Send + Sync {
    /// Makes the namespace and all that guards it, or brings them up to date.
    async fn make_space(&self, space: &TenantSpace) -> Result<(), OrchestratorError>;

    /// Also removes the pods that are on a node which is not lent.
    async fn survey(&self, cluster: TrainingClusterId) -> Result<Survey, OrchestratorError>;

    /// Asks for its removal, and answers whether its volume claims have gone.
    async fn remove_space(&self, cluster: TrainingClusterId) -> Result<bool, OrchestratorError>;

    /// Lets the tenant's pods onto a node that is dedicated to its org.
    async fn lend_node(&self, cluster: TrainingClusterId, node: &str) -> Result<(), OrchestratorError>;

    /// Closes the node to the tenant's pods and removes them. Answers whether they are confirmed gone, which takes the
    /// node's word unless it is `fenced`.
    async fn recall_node(
        &self,
        cluster: TrainingClusterId,
        node: &str,
        fenced: bool,
    ) -> Result<bool, OrchestratorError>;

    /// Unlike the other calls it is not idempotent, and its answer lasts until it is dropped.
    async fn forward(
        &self,
        cluster: TrainingClusterId,
        view: View,
        request: http::Request<Bytes>,
    ) -> Result<Forwarded, OrchestratorError>;

    /// The images that an AdmissionReview would put into a pod's containers.
    fn new_images(&self, review: &Value) -> BTreeSet<String>;

    /// Answers an AdmissionReview of a pod or a volume claim in the namespace.
    fn amend(&self, terms: &Terms<'_>, review: &Value) -> Result<Value, OrchestratorError>;
}

/// The API server's answer. One that switches protocols has the connection in its extensions.
pub type Forwarded = http::Response<BoxStream<'static, io::Result<Bytes>>>;

/// How a tenant's request is put to the API server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum View {
    /// As it is, under the service account for those who can read the cluster.
    Viewer,
    /// As it is, under that for those who can manage it.
    Manager,
    /// Of all nodes or all namespaces, only the tenant's own. With a name, it is one of them.
    Own { resource: &'static str, name: Option<String> },
}

#[derive(Clone, Debug)]
pub struct TenantSpace {
    pub cluster: TrainingClusterId,
    pub org: OrgId,
    pub project: ProjectId,
    pub network: Network,
    pub vlan: Option<Vlan>,
    /// Where the API server sends its AdmissionReviews, and the authority that it trusts there.
    pub webhook_url: String,
    pub authority_pem: String,
    /// Kinds of add-ons that are open to tenants, each as `PLURAL.GROUP`.
    pub kinds: Vec<String>,
    pub classes: Vec<ClaimClass>,
    /// The most that its volume claims may add up to.
    pub storage_gib: i32,
    /// `None` while it has no nodes.
    pub hardware: Option<Hardware>,
}

/// A storage class that a tenant's claims may name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClaimClass {
    /// In the catalog.
    pub name: String,
    pub kubernetes_class: String,
}

/// How many nodes it has, and what each gives.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub nodes: i32,
    pub gpu_vendor: GpuVendor,
    pub gpus: i32,
    pub cpus: i32,
    pub memory_gib: i32,
    pub scratch_gib: i32,
    pub device_class: Option<String>,
    /// A device plugin's resource.
    pub rdma: Option<String>,
}

/// What the tenant's pods and claims are held to.
pub struct Terms<'a> {
    pub cluster: TrainingClusterId,
    pub org: OrgId,
    pub has_vlan: bool,
    /// The first is for a claim that names none.
    pub classes: Vec<ClaimClass>,
    /// Any other is pulled at each start, or it could come from the node's cache without its login.
    pub catalog_images: Vec<String>,
    /// Why the org's policy does not allow an image.
    pub refuse_image: &'a dyn Fn(&str) -> Option<String>,
    /// Where signatures are required: for each new image, what runs in its place, or why it is refused.
    pub signed_images: BTreeMap<String, Result<String, String>>,
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// Those that are lent.
    pub nodes: Vec<String>,
    pub claims: Vec<VolumeClaim>,
}

/// Its sizes are rounded up.
#[derive(Clone, Debug)]
pub struct VolumeClaim {
    pub id: VolumeId,
    pub name: String,
    pub kubernetes_class: String,
    pub requested_gib: i32,
    /// How much of that it has been given. `None` until it is bound.
    pub bound_gib: Option<i32>,
}
