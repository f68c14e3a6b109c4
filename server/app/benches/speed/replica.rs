//! The benchmark's own program as the server: `serve`, with the in-memory orchestrator and BMCs that always say the same.
//!
//! The agents are in the benchmark's first process, so that they count against neither its memory nor its time. The
//! orchestrator here hands out the GPUs of a copy of their hardware.

use std::{path::Path, sync::Arc};

use berth_agent::SimulatedHardware;
use berth_compute::orchestrator::{Orchestrator, Workload, WorkloadKey};
use berth_fleet::power::{BmcAccess, Bmcs, PowerReading};
use berth_lab::{MemoryCluster, NodeSpec, SimulatedCluster, lab_servers};
use berth_server::{StandIns, serve_on};
use berth_types::OrgId;
use berth_wire::{catalog::GpuVendor, fleet::PowerState};
use sqlx::PgPool;
use uuid::Uuid;

use crate::machine::own_megabytes;

pub const ROLE: &str = "as-the-server";
pub const CLUSTER_TAKES: &str = "the simulated cluster inside the server takes ";

pub fn run(arguments: &[String]) {
    let [settings, superuser_url, nodes] = arguments else { panic!("the rig gives it three arguments") };
    let before = own_megabytes(std::process::id());
    let cluster = cluster(superuser_url, nodes.parse().unwrap());
    println!("{CLUSTER_TAKES}{} MB", own_megabytes(std::process::id()) - before);
    let clusters = [("lab".parse().unwrap(), cluster.orchestrator())].into();
    serve_on(Path::new(settings), StandIns { clusters, bmcs: Arc::new(Steady) }).unwrap();
}

pub fn node(name: String) -> NodeSpec {
    let hardware = SimulatedHardware::new("h100:8".parse().unwrap(), &name);
    NodeSpec { name, gpu_vendor: GpuVendor::Nvidia, cpus: 192, memory_gib: 2000, hardware }
}

/// An active claim.
pub struct Sold {
    pub key: WorkloadKey,
    pub org: OrgId,
    pub node: String,
    pub gpus: i32,
}

pub async fn sold(database: &PgPool) -> Vec<Sold> {
    let query = "select project_id, instance_id, run, org_id, name, c.gpus
                 from claims c join nodes n on n.id = node_id where phase = 'active'";
    let rows: Vec<(Uuid, Uuid, i32, Uuid, String, i32)> =
        sqlx::query_as(query).fetch_all(database).await.unwrap();
    let sold = rows.into_iter().map(|(project, instance, run, org, node, gpus)| {
        let key = WorkloadKey { project: project.into(), instance: instance.into(), run };
        Sold { key, org: org.into(), node, gpus }
    });
    sold.collect()
}

/// A real cluster outlives a restart of Berth, so this one begins with all that has been sold.
#[tokio::main(flavor = "current_thread")]
async fn cluster(superuser_url: &str, nodes: u32) -> MemoryCluster {
    let (cluster, database) = (MemoryCluster::default(), PgPool::connect(superuser_url).await.unwrap());
    for number in 1..=nodes {
        cluster.add_node(&node(lab_servers(nodes).name(number))).await.unwrap();
    }
    for Sold { key, org, node, gpus } in sold(&database).await {
        let dedicated = gpus == 8;
        cluster.dedicate_node(&node, dedicated.then_some(org)).await.unwrap();
        let (
            gated,
            command,
            helper_image,
            runtime_class,
            slice,
            device_class,
            project_has_root,
            network,
            contents,
        ) = Default::default();
        let (image, gpu_vendor, project_gpu_limit) = ("ubuntu:24.04".to_owned(), GpuVendor::Nvidia, i32::MAX);
        let (cpus, memory_gib) = (22 * gpus, 240 * gpus);
        let workload = Workload {
            key,
            org,
            node,
            dedicated,
            gated,
            image,
            command,
            helper_image,
            runtime_class,
            gpu_vendor,
            slice,
            device_class,
            gpus,
            cpus,
            memory_gib,
            project_gpu_limit,
            project_has_root,
            network,
            contents,
        };
        cluster.start_workload(&workload).await.unwrap();
    }
    database.close().await;
    cluster
}

struct Steady;

#[async_trait::async_trait]
impl Bmcs for Steady {
    async fn read(&self, _: &BmcAccess) -> Result<PowerReading, String> {
        Ok(PowerReading { state: PowerState::On, watts: Some(1900), serials: Vec::new(), firmware: None })
    }

    async fn switch(&self, _: &BmcAccess, _: bool) -> Result<(), String> {
        Err("The benchmark's BMCs switch nothing.".to_owned())
    }
}
