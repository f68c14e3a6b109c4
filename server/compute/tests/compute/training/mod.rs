//! Tenants' clusters. Each is named `train`, and a node costs USD 16.00 an hour.

mod health;
mod kubernetes;
mod life;
mod orders;
mod slurm;
mod wiring;

use berth_compute::{ClusterPath, orchestrator::Workload};
use berth_kernel::Result;
use berth_lab::{MemoryCluster, World, eventually};
use berth_wire::{
    compute::StartInstance,
    training::{Cluster, ClusterState},
};
use serde_json::{Value, json};

use crate::{shop::*, yard::Yard};

impl Shop {
    pub fn cluster_path(&self) -> ClusterPath {
        ClusterPath { org: self.tenant.at(), project: self.at(), cluster: "train".parse().unwrap() }
    }

    pub async fn order_cluster(&self, nodes: i32, fields: Value) -> Result<Cluster> {
        let body = request(with(json!({ "name": "train", "offering": "h100-8x", "nodes": nodes }), fields));
        self.services.compute.create_cluster(&self.tenant.owner, &self.tenant.at(), &self.at(), body).await
    }

    pub async fn cluster(&self) -> Result<Cluster> {
        self.services.compute.training_cluster(&self.tenant.owner, &self.cluster_path()).await
    }

    /// Also until nothing more happens by itself.
    pub async fn until_cluster(&self, world: &World, state: ClusterState) -> Cluster {
        let in_state = || async { Ok(Some(self.cluster().await?).filter(|cluster| cluster.state == state)) };
        let reached = eventually(&format!("the cluster to be {state}"), in_state).await;
        assert!(reached.is_ok(), "it is not {state}: {:#?}", self.cluster().await);
        world.settle().await.unwrap();
        self.cluster().await.unwrap()
    }

    pub async fn run_cluster(&self, world: &World, nodes: i32, fields: Value) -> Cluster {
        self.order_cluster(nodes, fields).await.unwrap();
        self.until_cluster(world, ClusterState::Running).await
    }

    pub async fn resize(&self, body: Value) -> Result<Cluster> {
        self.services.compute.resize_cluster(&self.tenant.owner, &self.cluster_path(), request(body)).await
    }

    pub async fn start_cluster(&self) -> Result<Cluster> {
        self.services
            .compute
            .start_cluster(&self.tenant.owner, &self.cluster_path(), StartInstance::default())
            .await
    }

    pub async fn workload_of(&self, memory: &MemoryCluster, rank: i32) -> Workload {
        memory.given(key(&self.get(&format!("train-{rank}")).await.unwrap())).unwrap()
    }

    /// As that member has it now.
    pub async fn file_of(&self, memory: &MemoryCluster, rank: i32, file: &str) -> String {
        self.workload_of(memory, rank).await.contents.member.unwrap().files[file].text.expose().to_owned()
    }

    async fn yard_of<'a>(&self, world: &'a World, memory: &MemoryCluster, rank: i32) -> Yard<'a> {
        Yard::named(world, self.workload_of(memory, rank).await.node)
    }

    /// Each as its kind, its GPUs and its state. Oldest first.
    async fn ordered(&self) -> Vec<String> {
        let orders = self.orders().await.into_iter();
        orders.map(|order| format!("{} {} {}", order.kind, order.gpus.unwrap(), order.state)).collect()
    }
}
