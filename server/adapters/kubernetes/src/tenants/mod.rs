//! The calls behind each method of [`Tenants`]. `docs/tenant-kubernetes.md` describes the objects.

mod amend;
mod forward;
mod nodes;
mod space;

use async_trait::async_trait;
use berth_compute::orchestrator::{
    Forwarded, OrchestratorError, Survey, TenantSpace, Tenants, Terms, View, tenant_namespace,
};
use berth_types::TrainingClusterId;
use bytes::Bytes;
use k8s_openapi::NamespaceResourceScope;
use kube::Api;
use serde_json::Value;

use crate::{Kubernetes, labels, space::Object};

impl Kubernetes {
    fn of_tenant<K: Object<DynamicType = (), Scope = NamespaceResourceScope>>(
        &self,
        cluster: TrainingClusterId,
    ) -> Api<K> {
        Api::namespaced(self.client.clone(), &tenant_namespace(cluster))
    }

    /// It selects the cluster's namespace, and the nodes that are lent to it.
    fn tenants_own(&self, cluster: TrainingClusterId) -> String {
        format!("{},{}={cluster}", labels::selector(self.installation), labels::CLUSTER)
    }
}

#[async_trait]
impl Tenants for Kubernetes {
    async fn make_space(&self, space: &TenantSpace) -> Result<(), OrchestratorError> {
        self.in_time(self.furnish(space)).await
    }

    async fn survey(&self, cluster: TrainingClusterId) -> Result<Survey, OrchestratorError> {
        let nodes = self.remove_strays(cluster).await?;
        Ok(Survey { nodes, claims: self.in_time(self.claims(cluster)).await? })
    }

    async fn remove_space(&self, cluster: TrainingClusterId) -> Result<bool, OrchestratorError> {
        self.in_time(self.clear(cluster)).await
    }

    async fn lend_node(&self, cluster: TrainingClusterId, node: &str) -> Result<(), OrchestratorError> {
        self.in_time(self.lend(cluster, node)).await
    }

    async fn recall_node(
        &self,
        cluster: TrainingClusterId,
        node: &str,
        fenced: bool,
    ) -> Result<bool, OrchestratorError> {
        self.in_time(self.recall(cluster, node, fenced)).await
    }

    async fn forward(
        &self,
        cluster: TrainingClusterId,
        view: View,
        request: http::Request<Bytes>,
    ) -> Result<Forwarded, OrchestratorError> {
        forward::forward(self, cluster, view, request).await
    }

    fn new_images(&self, review: &Value) -> std::collections::BTreeSet<String> {
        let (pod, old) = (&review["request"]["object"], &review["request"]["oldObject"]);
        amend::new_images(pod, old).map(|(_, image)| image.to_owned()).collect()
    }

    fn amend(&self, terms: &Terms<'_>, review: &Value) -> Result<Value, OrchestratorError> {
        Ok(amend::review(self.installation, terms, &review["request"]))
    }
}
