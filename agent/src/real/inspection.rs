//! What `berth-agent inspect` prints: of this machine, of files captured on another, or of a simulation.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use berth_agent_proto::v1::{Gpu, GpuVendor, Holder, Inventory, Reading, Recovery};
use serde_json::{Value, json};

use super::{
    RealHardware,
    gpus::{SeenGpu, Sighting, Vendor, nvidia_smi, rocm_smi},
    health::{
        kernel_log::{Event, Scanner},
        kmsg::Kmsg,
        ledger::{Finding, Ledger},
    },
    text,
    tools::ToolError,
};
use crate::{Attempt, Condition, Error, Hardware, Result, SimulatedHardware, hardware::FALLEN_OFF_THE_BUS};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Files to read in place of the machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct Captures {
    /// What `nvidia-smi -q -x` printed.
    #[arg(long, value_name = "FILE")]
    pub nvidia_smi_xml: Option<PathBuf>,
    /// What `nvidia-smi -L` printed, which names the MIG devices in the XML.
    #[arg(long, value_name = "FILE", requires = "nvidia_smi_xml")]
    pub nvidia_smi_list: Option<PathBuf>,
    /// What `rocm-smi --json` printed.
    #[arg(long, value_name = "FILE")]
    pub rocm_smi_json: Option<PathBuf>,
    /// Lines of dmesg, journalctl, syslog or /dev/kmsg.
    #[arg(long, value_name = "FILE")]
    pub kernel_log: Option<PathBuf>,
}

#[derive(Default)]
pub struct Inspection {
    /// For all but the GPUs.
    inventory: Inventory,
    sighting: Sighting,
    holders: Option<Vec<Holder>>,
    findings: Vec<Finding>,
    /// With their lines.
    events: Vec<(Event, String)>,
}

fn read<T>(path: &Path, parse: impl FnOnce(&str) -> Attempt<T>) -> Result<T> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(Error::file(path))?;
    let parsed = match bytes[..] {
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] | [0xfd, b'7', b'z', ..] => {
            Err("it is compressed; unpack it first".to_owned())
        }
        _ if bytes.starts_with(b"LPKSHHRH") => {
            Err("it is a binary journal; export it with `journalctl -k`".to_owned())
        }
        _ if bytes.len() as u64 > MAX_FILE_BYTES => Err(format!("it is over {} MiB", MAX_FILE_BYTES >> 20)),
        _ => parse(&text::decode(&bytes)),
    };
    parsed.map_err(|cause| Error::Invalid(format!("Cannot read {}: {cause}.", path.display())))
}

fn scan(log: &str) -> Attempt<Vec<(Event, String)>> {
    // A crash leaves runs of NUL in a log, so those prove nothing.
    let odd =
        log.chars().filter(|c| *c == '\u{fffd}' || (c.is_control() && !"\0\n\t\x1b".contains(*c))).count();
    if odd > log.len() / 20 {
        return Err("it is not text".to_owned());
    }
    if log.trim_start().starts_with("<?xml") || log.trim_start().starts_with('{') {
        return Err("it is XML or JSON, and not lines as dmesg or journalctl print them".to_owned());
    }
    let mut scanner = Scanner::default();
    let lines = log.lines().map(text::plain);
    Ok(lines.filter_map(|line| Some((scanner.line(&line)?, text::excerpt(&line)))).collect())
}

impl Inspection {
    pub fn of_captures(captures: &Captures) -> Result<Self> {
        let mut inspection = Self::default();
        let sighting = &mut inspection.sighting;
        if let Some(path) = &captures.nvidia_smi_xml {
            sighting.add(read(path, nvidia_smi::parse)?);
        }
        if let Some(path) = &captures.nvidia_smi_list {
            nvidia_smi::name_mig_devices(sighting, &read(path, |listing| Ok(listing.to_owned()))?);
        }
        if let Some(path) = &captures.rocm_smi_json {
            sighting.add(read(path, rocm_smi::parse)?);
        }
        if let Some(path) = &captures.kernel_log {
            inspection.events = read(path, |log| {
                // As `dmesg` leaves it when it lacks the right to read.
                sighting.unread.extend(log.trim().is_empty().then(|| "the kernel log is empty".to_owned()));
                scan(log)
            })?;
        }
        inspection.findings = sighting.gpus.iter().flat_map(Finding::all_of).collect();
        Ok(inspection)
    }

    /// It changes nothing, and what it cannot read is no error.
    pub async fn of_machine(hardware: &RealHardware) -> Self {
        let mut sighting = match hardware.observe().await {
            Ok((_, sighting)) => sighting,
            Err(cause) => Sighting { unread: vec![cause], ..Sighting::default() },
        };
        // Only the tool tells the numbers of MIG instances.
        if sighting.gpus.iter().all(|gpu| gpu.vendor == Vendor::Nvidia)
            && sighting
                .gpus
                .iter()
                .flat_map(|gpu| &gpu.mig_devices)
                .any(|device| device.gpu_instance.is_none())
        {
            sighting = nvidia_smi::look(&hardware.tools).await.unwrap_or(sighting);
        }
        let holders = hardware.ask_kubelet().await;
        hardware.probe_mounts().await;
        let probes = [hardware.probe_wear().await, hardware.probe_disks().await];
        let mut events = Vec::new();
        let logged = Kmsg::open(&hardware.settings.root).and_then(|mut kmsg| {
            while kmsg.read(|record, event| events.push((event, text::excerpt(record.message))))? {}
            Ok(())
        });
        sighting.unread.extend(holders.clone().err());
        sighting
            .unread
            .extend(probes.into_iter().filter_map(Result::err).map(|error: ToolError| error.to_string()));
        sighting.unread.extend(logged.err().map(|error| format!("cannot read /dev/kmsg: {error}")));
        let inventory = hardware.inventory(hardware.host.lock().clone(), &sighting);
        let findings = hardware.ledger(|ledger| ledger.findings());
        Self { inventory, sighting, holders: holders.ok(), findings, events }
    }

    pub async fn of_simulation(hardware: &SimulatedHardware) -> Self {
        let (inventory, readings) = (hardware.inventory(), hardware.measure().await);
        let gpus =
            inventory.gpus.iter().zip(&readings).map(|(gpu, reading)| simulated_gpu(gpu, reading)).collect();
        let sighting =
            Sighting { driver_version: inventory.driver_version.clone(), gpus, ..Sighting::default() };
        Self { inventory, sighting, holders: hardware.holders().await.ok(), ..Self::default() }
    }

    pub fn to_json(&self) -> Value {
        let Self { inventory: host, sighting, .. } = self;
        let (faults, conditions) = self.faults_and_conditions();
        let gpus = sighting.gpus.iter().map(|gpu| SeenGpu { uuid: Some(gpu.id()), ..gpu.clone() });
        let disks = host.disks.iter().map(|disk| {
            json!({ "name": disk.name, "model": disk.model, "serial": disk.serial, "firmware": disk.firmware,
                    "size_mib": disk.size_mib })
        });
        let ports = host.ports.iter().map(|port| {
            json!({ "name": port.name, "guid": port.guid, "firmware": port.firmware, "rate_gbps": port.rate_gbps,
                    "active": port.active })
        });
        let holder = |holder: &Holder| json!({ "pod": holder.pod, "devices": holder.devices });
        json!({
            "simulated": host.simulated,
            "agent_version": env!("CARGO_PKG_VERSION"),
            "driver_version": sighting.driver_version,
            "cuda_version": sighting.cuda_version,
            "container_toolkit_version": host.container_toolkit_version,
            "cdi": host.cdi,
            "kernel_version": host.kernel_version,
            "runtime_version": host.runtime_version,
            "kubelet_version": host.kubelet_version,
            "dcgm_version": host.dcgm_version,
            "bmc_firmware": host.bmc_firmware,
            "serial": host.serial,
            "product": host.product,
            "cpu_model": host.cpu_model,
            "cpus": host.cpus,
            "memory_mib": host.memory_mib,
            "disks": disks.collect::<Value>(),
            "ports": ports.collect::<Value>(),
            "gpus": gpus.collect::<Vec<_>>(),
            "holders": self.holders.as_ref().map(|holders| holders.iter().map(holder).collect::<Value>()),
            "faults": faults,
            "conditions": conditions,
            "unread": ([&sighting.left_out[..], &sighting.unread].concat()),
        })
    }

    /// A fault for every Xid line, where a running agent folds them.
    fn faults_and_conditions(&self) -> (Vec<Value>, Vec<Finding>) {
        let mut ledger = Ledger::default();
        ledger.recognise(&mut self.sighting.gpus.clone());
        let (mut faults, mut findings, mut fallen) = (Vec::new(), self.findings.clone(), Vec::new());
        for (event, line) in &self.events {
            let finding = match event {
                Event::GpuAt { address, uuid } => {
                    let (pci_address, uuid) = (Some(address.clone()), Some(uuid.clone()));
                    ledger.recognise(&mut [SeenGpu { pci_address, uuid, ..SeenGpu::default() }]);
                    continue;
                }
                Event::Xid { address, code, recovery } => {
                    fallen.extend((*code == FALLEN_OFF_THE_BUS).then_some(address));
                    let recovery = (*recovery != Recovery::Unspecified)
                        .then(|| recovery.as_str_name().trim_start_matches("RECOVERY_").to_lowercase());
                    faults.push(
                        json!({ "xid": code, "device": ledger.device_at(address), "pci_address": address,
                                        "recovery": recovery, "evidence": line }),
                    );
                    continue;
                }
                Event::OffTheBus { address } if fallen.contains(&address) => continue,
                Event::OffTheBus { address } => {
                    Finding::new(Condition::GpuLost, &ledger.device_at(address), line)
                }
                Event::DiskError { disk } if disk.starts_with("sd") || disk.starts_with("nvme") => {
                    Finding::new(Condition::DiskFailing, disk, line)
                }
                Event::DiskError { .. } => continue,
            };
            if !findings.iter().any(|other| other.is(&finding)) {
                findings.push(finding);
            }
        }
        (faults, findings)
    }
}

fn simulated_gpu(gpu: &Gpu, reading: &Reading) -> SeenGpu {
    SeenGpu {
        uuid: Some(gpu.uuid.clone()),
        index: gpu.index,
        vendor: if gpu.vendor() == GpuVendor::Amd { Vendor::Amd } else { Vendor::Nvidia },
        model: Some(gpu.model.clone()),
        memory_mib: gpu.memory_mib,
        serial: gpu.serial.clone(),
        pci_address: gpu.pci_address.clone(),
        firmware: gpu.firmware.clone(),
        utilization_percent: reading.utilization_percent.map(f64::from),
        memory_used_mib: reading.memory_used_mib.map(f64::from),
        temperature_celsius: reading.temperature_celsius.map(f64::from),
        power_watts: reading.power_watts.map(f64::from),
        ..SeenGpu::default()
    }
}
