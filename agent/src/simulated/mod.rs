//! A server that does not exist, with the controls to break it and the hooks for a simulated kubelet.

mod machine;
mod presets;
mod servicing;
mod software;

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use berth_agent_proto::v1::{Fault, Gpu, GpuVendor, Holder, Inventory, fault::Kind};
use machine::Machine;
pub use machine::Resource;
use parking_lot::Mutex;
pub use presets::Simulation;
use tokio::{sync::watch, time::Instant};

use crate::{
    Action, Condition, Error, Reports, Result,
    hardware::{DRIVER, FALLEN_OFF_THE_BUS, random_id},
};

/// Clones are the same machine. It runs no task, and its commands take no time unless told to.
#[derive(Clone)]
pub struct SimulatedHardware(Arc<Shared>);

struct Shared {
    simulation: Simulation,
    node: String,
    machine: Mutex<Machine>,
    reports: Reports,
    layouts: watch::Sender<u64>,
    boot: watch::Sender<Boot>,
}

struct Boot {
    id: String,
    /// When the reboot that is under way will be over.
    next_at: Option<Instant>,
}

impl SimulatedHardware {
    /// The same node always gets the same UUIDs and serial numbers.
    pub fn new(simulation: Simulation, node: &str) -> Self {
        let hardware = Self(Arc::new(Shared {
            simulation,
            node: node.to_owned(),
            machine: Mutex::new(Machine { gpus: simulation.gpus(node).collect(), ..Machine::default() }),
            reports: Reports::default(),
            layouts: watch::Sender::new(0),
            boot: watch::Sender::new(Boot { id: random_id(), next_at: None }),
        }));
        hardware.change_gpus(|_| ());
        hardware.change_pods(|_| ());
        hardware
    }

    pub fn serial(&self) -> String {
        presets::serial(&self.0.node)
    }

    /// What its agent reports.
    pub fn inventory(&self) -> Inventory {
        self.0.reports.inventory.borrow().clone().unwrap_or_default()
    }

    /// Publishes under the lock, so that reports cannot overtake each other.
    fn change_gpus<T>(&self, change: impl FnOnce(&mut Machine) -> T) -> T {
        let mut machine = self.0.machine.lock();
        let before = capacity(&machine);
        let result = change(&mut machine);
        let inventory = self.0.simulation.inventory(&self.0.node, machine.listed());
        self.0.reports.publish_inventory(Some(machine.software.describe(inventory)));
        if capacity(&machine) != before {
            self.0.layouts.send_modify(|layout| *layout += 1);
        }
        result
    }

    fn change_pods<T>(&self, change: impl FnOnce(&mut Machine) -> T) -> T {
        let mut machine = self.0.machine.lock();
        let result = change(&mut machine);
        self.0.reports.publish_holders(Some(machine.holders()));
        result
    }

    fn gpu(&self, index: u32) -> Result<Gpu> {
        let gpu = self.0.machine.lock().present().nth(index as usize).cloned();
        gpu.ok_or_else(|| invalid("It has no such GPU."))
    }

    /// Makes the GPU with this index report an Xid. After 79 it is lost until the next boot.
    pub fn inject_xid(&self, gpu_index: u32, xid: u32) -> Result<Fault> {
        let gpu = self.gpu(gpu_index)?;
        if gpu.vendor() != GpuVendor::Nvidia {
            return Err(invalid("Only NVIDIA's GPUs report Xid codes."));
        }
        let code = u16::try_from(xid).ok().filter(|xid| *xid > 0).map(i32::from);
        let code = code.ok_or_else(|| invalid("Use an Xid from 1 to 65535."))?;
        let evidence =
            format!("NVRM: Xid (PCI:{}): {xid}, simulated", gpu.pci_address().trim_end_matches(".0"));
        self.raise(gpu.uuid, Kind::Xid(code), evidence, code == FALLEN_OFF_THE_BUS)
    }

    /// Reports a condition once, on the GPU, port or disk that the index picks. Only
    /// [`Condition::GpuLost`] lasts, like Xid 79. [`Self::fail`] makes another outlive its remedy.
    pub fn inject(&self, condition: Condition, gpu_index: u32) -> Result<Fault> {
        let (gpu, inventory, index) = (self.gpu(gpu_index)?, self.inventory(), gpu_index as usize);
        let device = match condition {
            Condition::LinkFlapping => inventory.ports[index % inventory.ports.len()].name.clone(),
            Condition::DiskFailing => inventory.disks[index % inventory.disks.len()].name.clone(),
            Condition::MountHung => "/mnt/shared".to_owned(),
            Condition::DriverUnresponsive => DRIVER.to_owned(),
            _ => gpu.uuid,
        };
        self.raise(device, condition.into(), "simulated".to_owned(), condition == Condition::GpuLost)
    }

    fn raise(&self, device: String, kind: Kind, evidence: String, loses_gpu: bool) -> Result<Fault> {
        let fault = Fault { id: random_id(), device, kind: Some(kind), evidence, ..Fault::default() };
        let raise = || {
            let raised = self.0.reports.raise(fault.clone());
            raised
                .then(|| fault.clone())
                .ok_or_else(|| invalid("Too many of its faults are waiting to be recorded."))
        };
        if !loses_gpu {
            return raise();
        }
        // Under one lock, so that the remedy cannot run before the GPU is lost.
        self.change_gpus(|machine| {
            let fault = raise()?;
            machine.gpus.iter_mut().filter(|gpu| gpu.uuid == fault.device).for_each(|gpu| gpu.lost = true);
            Ok(fault)
        })
    }

    /// Resolves once the server has committed `fault`, and any hold for it. That takes a running agent.
    pub async fn recorded(&self, fault: &Fault) {
        // It would fail only if the sender, which is here, were gone.
        self.0.reports.faults.subscribe().wait_for(|faults| !faults.contains(fault)).await.ok();
    }

    /// The GPU that now has this index vanishes, through reboots too, and the rest renumber.
    pub fn remove_gpu(&self, index: u32) {
        if let Ok(gpu) = self.gpu(index) {
            self.change_gpus(|machine| machine.removed.insert(gpu.uuid));
        }
    }

    pub fn restore_gpus(&self) {
        self.change_gpus(|machine| machine.removed.clear());
    }

    /// Makes every such command fail with this text, or with `None` succeed again.
    pub fn fail(&self, action: Action, text: Option<&str>) {
        let failures = &mut self.0.machine.lock().failures;
        match text {
            Some(text) => failures.insert(action, text.to_owned()),
            None => failures.remove(&action),
        };
    }

    /// The agent stays connected meanwhile.
    pub fn reboot_takes(&self, time: Duration) {
        self.0.machine.lock().reboot_time = time;
    }

    /// Whether a wiped slice comes back under another UUID. At first it does not.
    pub fn rename_wiped_slices(&self, rename: bool) {
        self.0.machine.lock().renames_slices = rename;
    }

    /// Boots at once, which brings lost GPUs back. Pods and residue stay, and so do slices unless the driver is new.
    pub fn power_cycle(&self) {
        self.change_gpus(|machine| {
            machine.gpus.iter_mut().for_each(|gpu| gpu.lost = false);
            if machine.software.boot() {
                machine.lay_out(&[], usize::MAX);
            }
        });
        self.0.boot.send_replace(Boot { id: random_id(), next_at: None });
    }

    /// The commands that reached the hardware, failed ones too.
    pub fn history(&self) -> Vec<Action> {
        self.0.machine.lock().history.clone()
    }

    /// Gives every GPU these slices, as the GPU Operator would. With none, MIG is turned off.
    pub fn apply_layout(&self, profiles: &[String]) {
        self.change_gpus(|machine| machine.lay_out(profiles, usize::MAX));
    }

    /// How many slices the node has of each profile.
    pub fn slices(&self) -> BTreeMap<String, i32> {
        capacity(&self.0.machine.lock()).1
    }

    /// How many GPUs are not in MIG mode.
    pub fn whole_gpus(&self) -> i32 {
        capacity(&self.0.machine.lock()).0
    }

    /// Ticks when [`Self::slices`] or [`Self::whole_gpus`] changes.
    pub fn layouts(&self) -> watch::Receiver<u64> {
        self.0.layouts.subscribe()
    }

    /// Gives `pod`, which is NAMESPACE/NAME, the first free devices, dirty or not. A time slice goes on
    /// the least used GPU. `false` if there are too few. A pod that has been served keeps what it has.
    pub fn allocate(&self, pod: &str, resource: &Resource, count: i32) -> bool {
        usize::try_from(count)
            .is_ok_and(|count| self.change_pods(|machine| machine.allocate(pod, resource, count)))
    }

    /// The pod's code runs, and leaves `owner`'s residue on its devices until they are wiped.
    pub fn start(&self, pod: &str, owner: &str) {
        self.0.machine.lock().start(pod, owner);
    }

    /// For a real kubelet, which chooses the devices itself.
    pub fn set_holders(&self, holders: Vec<Holder>) {
        self.change_pods(|machine| machine.set_holders(holders));
    }

    pub fn release(&self, pod: &str) {
        self.change_pods(|machine| machine.pods.remove(pod));
    }

    pub fn pods(&self) -> Vec<String> {
        self.0.machine.lock().pods.keys().cloned().collect()
    }

    /// How many pods have started on a device with another owner's residue.
    pub fn exposures(&self) -> usize {
        self.0.machine.lock().exposures
    }
}

/// Whole GPUs, and slices by profile.
fn capacity(machine: &Machine) -> (i32, BTreeMap<String, i32>) {
    let (mut whole, mut slices) = (0, BTreeMap::new());
    for gpu in machine.present() {
        whole += i32::from(!gpu.mig_enabled);
        gpu.slices.iter().for_each(|slice| *slices.entry(slice.profile.clone()).or_default() += 1);
    }
    (whole, slices)
}

fn invalid(reason: &str) -> Error {
    Error::Invalid(reason.to_owned())
}

impl fmt::Debug for SimulatedHardware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimulatedHardware").field("node", &self.0.node).finish_non_exhaustive()
    }
}
