//! Simulated nodes in a real Kubernetes cluster, under the real adapter and with Berth's own role.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use async_trait::async_trait;
use berth_compute::orchestrator::{Orchestrator, WorkloadKey};
use berth_kubernetes::Kubernetes;
use berth_types::InstallationId;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, Client, api::DeleteParams};
use tokio_util::task::AbortOnDropHandle;

use super::{NodeSpec, SimulatedCluster, add_ons, kubelet::Kubelet, provisioner};
use crate::ControlPlane;

/// Dropping it silences its nodes.
pub struct KubernetesCluster {
    client: Client,
    orchestrator: Arc<Kubernetes>,
    kubelet: Arc<Kubelet>,
    _running: [AbortOnDropHandle<()>; 2],
}

impl KubernetesCluster {
    pub async fn connect(kubeconfig: &Path, installation: InstallationId) -> Result<Self> {
        let client = berth_kubernetes::client(Some(kubeconfig), None).await?;
        let kubelet = Arc::new(Kubelet::new(client.clone()));
        let storage = provisioner::run(client.clone(), berth_kubernetes::selector(installation));
        let orchestrator =
            Kubernetes::connect(Some(kubeconfig), Some(ControlPlane::BERTH_CONTEXT), installation).await?;
        Ok(Self {
            orchestrator: Arc::new(orchestrator),
            _running: [tokio::spawn(kubelet.clone().run()), tokio::spawn(storage)]
                .map(AbortOnDropHandle::new),
            client,
            kubelet,
        })
    }
}

#[async_trait]
impl SimulatedCluster for KubernetesCluster {
    fn orchestrator(&self) -> Arc<dyn Orchestrator> {
        self.orchestrator.clone()
    }

    async fn add_node(&self, node: &NodeSpec) -> Result<()> {
        // First, so that no list finds the node without them.
        add_ons::install(&self.client, node).await.context("adding a simulated node's add-ons")?;
        self.kubelet.register(node).await.with_context(|| format!("adding the simulated node {}", node.name))
    }

    async fn set_online(&self, node: &str, online: bool) -> Result<()> {
        self.kubelet.set_online(node, online).await
    }

    async fn drop_workload(&self, key: WorkloadKey) -> Result<()> {
        let pods = Api::<Pod>::namespaced(self.client.clone(), &key.namespace());
        match pods.delete(&key.pod(), &DeleteParams::default().grace_period(0)).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => Ok(deleted.map(drop)?),
        }
    }
}
