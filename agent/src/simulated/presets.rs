//! The servers that can be simulated.

use std::str::FromStr;

use berth_agent_proto::v1::{Disk, Gpu, GpuVendor, Inventory, Port};
use sha2::{Digest, Sha256};

use crate::{Error, Result, placement::Profile};

const MAX_GPUS: i32 = 64;
const MAX_PORTS: i32 = 8;

#[derive(Debug)]
pub(super) struct Preset {
    name: &'static str,
    vendor: GpuVendor,
    product: &'static str,
    memory_mib: i64,
    firmware: &'static str,
    pub(super) full_watts: f32,
    /// The gigabytes in the names of MIG profiles with 1, 2, 4 and 8 memory slots.
    mig_sizes: Option<[u32; 4]>,
}

const H100: Preset = Preset {
    name: "h100",
    vendor: GpuVendor::Nvidia,
    product: "NVIDIA H100 80GB HBM3",
    memory_mib: 81_559,
    firmware: "96.00.99.00.01",
    full_watts: 700.0,
    mig_sizes: Some([10, 20, 40, 80]),
};

const PRESETS: &[Preset] = &[
    Preset {
        name: "a100",
        product: "NVIDIA A100-SXM4-80GB",
        memory_mib: 81_920,
        firmware: "92.00.36.00.02",
        full_watts: 400.0,
        ..H100
    },
    H100,
    Preset {
        name: "h200",
        product: "NVIDIA H200",
        memory_mib: 143_771,
        mig_sizes: Some([18, 35, 71, 141]),
        ..H100
    },
    Preset {
        name: "l40s",
        product: "NVIDIA L40S",
        memory_mib: 46_068,
        firmware: "95.02.66.00.02",
        full_watts: 350.0,
        mig_sizes: None,
        ..H100
    },
    Preset {
        name: "mi300x",
        vendor: GpuVendor::Amd,
        product: "AMD Instinct MI300X",
        memory_mib: 196_592,
        firmware: "113-M3000100-102",
        full_watts: 750.0,
        mig_sizes: None,
    },
];

/// A model and a number of GPUs, written as `h100:8`.
#[derive(Clone, Copy, Debug)]
pub struct Simulation {
    pub(super) preset: &'static Preset,
    gpus: i32,
}

impl FromStr for Simulation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parsed = text.split_once(':').and_then(|(name, gpus)| {
            let preset = PRESETS.iter().find(|preset| preset.name == name)?;
            Some(Self { preset, gpus: gpus.parse().ok().filter(|gpus| (1..=MAX_GPUS).contains(gpus))? })
        });
        parsed.ok_or_else(|| {
            let models = PRESETS.iter().map(|preset| preset.name).collect::<Vec<_>>().join(", ");
            Error::Invalid(format!("Write MODEL:COUNT, with 1 to {MAX_GPUS} GPUs of one of: {models}."))
        })
    }
}

/// The same seed always gives the same UUID.
pub(super) fn uuid(seed: &str) -> uuid::Uuid {
    let digest = Sha256::digest(seed);
    uuid::Builder::from_random_bytes(std::array::from_fn(|byte| digest[byte])).into_uuid()
}

pub(super) fn serial(seed: &str) -> String {
    format!("SIM{}", hex::encode_upper(&Sha256::digest(seed)[..6]))
}

impl Simulation {
    pub(super) fn gpus(self, node: &str) -> impl Iterator<Item = Gpu> {
        let Preset { name, vendor, product, memory_mib, firmware, .. } = *self.preset;
        (0..self.gpus).map(move |index| {
            let seed = format!("{node} {name} {index}");
            Gpu {
                uuid: format!("GPU-{}", uuid(&seed)),
                index,
                vendor: vendor.into(),
                model: product.to_owned(),
                memory_mib: Some(memory_mib),
                serial: Some(serial(&seed)),
                pci_address: Some(format!("0000:{:02x}:00.0", 0x18 + 3 * index)),
                firmware: Some(firmware.to_owned()),
                ..Gpu::default()
            }
        })
    }

    /// The server around these GPUs.
    pub(super) fn inventory(self, node: &str, gpus: Vec<Gpu>) -> Inventory {
        let some = |text: &str| Some(text.to_owned());
        let nvidia = self.preset.vendor == GpuVendor::Nvidia;
        let disk = |number| Disk {
            name: format!("nvme{number}n1"),
            model: some("Simulated NVMe 3.84TB"),
            serial: Some(serial(&format!("{node} disk {number}"))),
            firmware: some("1.2.0"),
            size_mib: 3_662_830,
        };
        let port = |number| Port {
            name: format!("mlx5_{number}/1"),
            guid: Some(format!("0x{}", hex::encode(&Sha256::digest(format!("{node} port {number}"))[..8]))),
            firmware: some("28.43.2026"),
            rate_gbps: Some(400),
            active: true,
        };
        Inventory {
            simulated: true,
            agent_version: some(env!("CARGO_PKG_VERSION")),
            driver_version: some(if nvidia { "580.105.08" } else { "6.12.12" }),
            container_toolkit_version: some("1.17.8").filter(|_| nvidia),
            cdi: nvidia.then_some(false),
            update_program: Some(true),
            gpus,
            kernel_version: some("6.8.0-87-generic"),
            runtime_version: some("containerd 2.1.4"),
            kubelet_version: some("1.34.1"),
            dcgm_version: None,
            bmc_firmware: some("7.20"),
            serial: Some(serial(node)),
            product: some("Simulated GPU server"),
            cpu_model: some("Simulated CPU"),
            cpus: Some(24 * self.gpus),
            memory_mib: Some(256 * 1024 * i64::from(self.gpus)),
            disks: (0..2).map(disk).collect(),
            ports: (0..self.gpus.min(MAX_PORTS)).map(port).collect(),
        }
    }

    /// What each GPU can be cut into. It is empty for a model without MIG.
    pub(super) fn profiles(self) -> Vec<Profile> {
        let Some([one, two, four, eight]) = self.preset.mig_sizes else { return Vec::new() };
        let profile = |name, id, slots, starts: &[i32], most| Profile {
            name,
            id,
            slots,
            starts: starts.to_vec(),
            most,
        };
        vec![
            profile(format!("1g.{one}gb"), 19, 1, &[0, 1, 2, 3, 4, 5, 6], 7),
            profile(format!("1g.{one}gb+me"), 20, 1, &[0, 1, 2, 3, 4, 5, 6], 1),
            profile(format!("1g.{two}gb"), 15, 2, &[0, 2, 4, 6], 4),
            profile(format!("2g.{two}gb"), 14, 2, &[0, 2, 4], 3),
            profile(format!("3g.{four}gb"), 9, 4, &[0, 4], 2),
            profile(format!("4g.{four}gb"), 5, 4, &[0], 1),
            profile(format!("7g.{eight}gb"), 0, 8, &[0], 1),
        ]
    }
}
