//! Tenants' namespaces in the in-memory cluster. It has no API server, so only a test can put anything in one.

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use berth_compute::orchestrator::{
    Forwarded, OrchestratorError, Survey, TenantSpace, Tenants, Terms, View, VolumeClaim,
};
use berth_types::TrainingClusterId;
use bytes::Bytes;
use serde_json::Value;

use super::MemoryCluster;

const SIMULATED: &str =
    "This installation's Kubernetes is simulated in memory, so it has no API server for kubectl.";

#[derive(Default)]
pub struct Spaces {
    made: HashMap<TrainingClusterId, TenantSpace>,
    claims: HashMap<TrainingClusterId, Vec<VolumeClaim>>,
    lent: HashMap<String, TrainingClusterId>,
    /// The nodes whose tenant's pods do not end unless the node is fenced.
    stuck: BTreeSet<String>,
}

/// What tests read and bring about.
impl MemoryCluster {
    pub fn tenant_space(&self, cluster: TrainingClusterId) -> Option<TenantSpace> {
        self.1.lock().made.get(&cluster).cloned()
    }

    pub fn lent_nodes(&self, cluster: TrainingClusterId) -> Vec<String> {
        let spaces = self.1.lock();
        let lent = spaces.lent.iter().filter(|(_, to)| **to == cluster).map(|(node, _)| node.clone());
        BTreeSet::from_iter(lent).into_iter().collect()
    }

    pub fn set_volume_claims(&self, cluster: TrainingClusterId, claims: Vec<VolumeClaim>) {
        self.1.lock().claims.insert(cluster, claims);
    }

    /// On these nodes and no others, a tenant's pod does not end when it is told to.
    pub fn keep_tenants_pods_on(&self, nodes: &[String]) {
        self.1.lock().stuck = nodes.iter().cloned().collect();
    }
}

#[async_trait]
impl Tenants for MemoryCluster {
    async fn make_space(&self, space: &TenantSpace) -> Result<(), OrchestratorError> {
        self.1.lock().made.insert(space.cluster, space.clone());
        Ok(())
    }

    async fn survey(&self, cluster: TrainingClusterId) -> Result<Survey, OrchestratorError> {
        let claims = self.1.lock().claims.get(&cluster).cloned().unwrap_or_default();
        Ok(Survey { nodes: self.lent_nodes(cluster), claims })
    }

    async fn remove_space(&self, cluster: TrainingClusterId) -> Result<bool, OrchestratorError> {
        let mut spaces = self.1.lock();
        spaces.made.remove(&cluster);
        spaces.claims.remove(&cluster);
        Ok(true)
    }

    async fn lend_node(&self, cluster: TrainingClusterId, node: &str) -> Result<(), OrchestratorError> {
        self.1.lock().lent.insert(node.to_owned(), cluster);
        Ok(())
    }

    async fn recall_node(
        &self,
        cluster: TrainingClusterId,
        node: &str,
        fenced: bool,
    ) -> Result<bool, OrchestratorError> {
        let mut spaces = self.1.lock();
        spaces.lent.retain(|name, to| name != node || *to != cluster);
        Ok(fenced || !spaces.stuck.contains(node))
    }

    async fn forward(
        &self,
        _: TrainingClusterId,
        _: View,
        _: http::Request<Bytes>,
    ) -> Result<Forwarded, OrchestratorError> {
        Err(OrchestratorError::Refused(SIMULATED.to_owned()))
    }

    fn new_images(&self, _: &Value) -> std::collections::BTreeSet<String> {
        Default::default()
    }

    fn amend(&self, _: &Terms<'_>, _: &Value) -> Result<Value, OrchestratorError> {
        Err(OrchestratorError::Refused(SIMULATED.to_owned()))
    }
}
