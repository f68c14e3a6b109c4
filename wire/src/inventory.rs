//! What a node's agent finds in it. What cannot be read is null.

use berth_types::Component;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::catalog::GpuVendor;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Gpu {
    pub uuid: String,
    /// It can change when another GPU vanishes. The UUID cannot.
    pub index: i32,
    pub vendor: GpuVendor,
    pub model: String,
    pub memory_mib: Option<i64>,
    pub serial: Option<String>,
    pub pci_address: Option<String>,
    pub firmware: Option<String>,
    /// The driver cannot reach it, or it has vanished since the node was last validated.
    pub lost: bool,
    pub mig_enabled: bool,
    pub slices: Vec<Slice>,
}

/// A MIG GPU instance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Slice {
    pub uuid: String,
    pub profile: String,
}

/// The versions of a node's software and firmware. Each GPU and port has its own firmware.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Stack {
    pub agent: Option<String>,
    pub kernel: Option<String>,
    pub driver: Option<String>,
    pub container_toolkit: Option<String>,
    pub runtime: Option<String>,
    pub kubelet: Option<String>,
    pub bmc_firmware: Option<String>,
    /// Whether containers get NVIDIA's GPUs through the Container Device Interface.
    pub cdi: Option<bool>,
    /// Whether its agent has a program to update the driver and the toolkit with.
    pub update_program: Option<bool>,
    pub device_plugin: Option<String>,
    pub gpu_operator: Option<String>,
    pub mig_manager: Option<String>,
    pub dcgm: Option<String>,
    pub dcgm_exporter: Option<String>,
    /// The parts that are known not to be installed. Any other that is null is not known.
    #[serde(default)]
    pub absent: Vec<Component>,
}

impl Stack {
    pub fn version(&self, component: Component) -> Option<&str> {
        let version = match component {
            Component::Driver => &self.driver,
            Component::ContainerToolkit => &self.container_toolkit,
            Component::DevicePlugin => &self.device_plugin,
            Component::GpuOperator => &self.gpu_operator,
            Component::MigManager => &self.mig_manager,
            Component::Dcgm => &self.dcgm,
            Component::DcgmExporter => &self.dcgm_exporter,
        };
        version.as_deref()
    }
}

/// The server around the GPUs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Machine {
    pub serial: Option<String>,
    pub product: Option<String>,
    pub cpu_model: Option<String>,
    pub cpus: Option<i32>,
    pub memory_mib: Option<i64>,
    pub disks: Vec<Disk>,
    pub ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Disk {
    pub name: String,
    pub model: Option<String>,
    pub serial: Option<String>,
    pub firmware: Option<String>,
    pub size_mib: i64,
}

/// A port of an InfiniBand or RoCE adapter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = AdapterPort)]
pub struct Port {
    pub name: String,
    pub guid: Option<String>,
    pub firmware: Option<String>,
    pub rate_gbps: Option<i32>,
    pub active: bool,
}
