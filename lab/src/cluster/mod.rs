//! Clusters of simulated nodes, on real Kubernetes or wholly in memory. The two pass one contract
//! test suite. Neither runs a container: a workload is running when its node says so.

mod add_ons;
mod kubelet;
mod kubernetes;
mod memory;
pub(crate) mod provisioner;
mod reports;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use berth_agent::{Resource, SimulatedHardware};
use berth_compute::orchestrator::{Orchestrator, WorkloadKey};
use berth_wire::{catalog::GpuVendor, layout::TIME_SLICE};

pub use self::{kubernetes::KubernetesCluster, memory::MemoryCluster};

#[async_trait]
pub trait SimulatedCluster: Send + Sync {
    fn orchestrator(&self) -> Arc<dyn Orchestrator>;

    /// Adds the node, or takes it up again after a restart. It is then online.
    async fn add_node(&self, node: &NodeSpec) -> Result<()>;

    /// An offline node reads as not ready at once, and neither starts workloads nor confirms their
    /// removal. It catches up when it is back. Either way, the node reports its GPUs anew.
    async fn set_online(&self, node: &str, online: bool) -> Result<()>;

    /// Makes a workload vanish without a word from its node, as a forced deletion does.
    async fn drop_workload(&self, key: WorkloadKey) -> Result<()>;
}

#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub name: String,
    pub gpu_vendor: GpuVendor,
    pub cpus: i32,
    pub memory_gib: i32,
    /// The kubelet hands out its devices, and its agent sees to whom.
    pub hardware: SimulatedHardware,
}

impl NodeSpec {
    /// What the device plugin offers: whole GPUs, and slices. The only configurations that it knows
    /// end in their number of time slices.
    fn allocatable(&self, plugin_config: Option<&str>) -> (i32, BTreeMap<String, i32>) {
        let (whole, mut slices) = (self.hardware.whole_gpus(), self.hardware.slices());
        let Some(replicas) = plugin_config.and_then(|name| name.rsplit('-').next()?.parse::<i32>().ok())
        else {
            return (whole, slices);
        };
        slices.extend((whole > 0).then(|| (TIME_SLICE.to_owned(), whole * replicas)));
        (0, slices)
    }

    /// Whether the pod has its devices.
    fn allocate(&self, pod: &str, slice: Option<&str>, count: i32) -> bool {
        let resource = match slice {
            None => Resource::Gpu,
            Some(TIME_SLICE) => Resource::TimeSlice,
            Some(profile) => Resource::Slice(profile.to_owned()),
        };
        self.hardware.allocate(pod, &resource, count)
    }
}

/// What every simulated node has.
const SCRATCH_GIB: i32 = 30_000;
const PULL_FAILURE: &str = "ImagePullBackOff";

/// Why a simulated node cannot pull the image. Any with "missing" in its name fails.
fn pull_failure(image: &str) -> Option<String> {
    image.contains("missing").then(|| format!("the simulated registry has no image {image}"))
}
