//! The state of a simulated server: its GPUs, who holds them, and what tenants have left on them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use berth_agent_proto::v1::{Gpu, Holder, Reading, Slice};

use super::{
    presets::{self, Simulation},
    software::Software,
};
use crate::{Action, Device};

/// What a pod asks its kubelet for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resource {
    Gpu,
    /// Of this MIG profile.
    Slice(String),
    TimeSlice,
}

#[derive(Debug)]
pub(super) struct Pod {
    devices: Vec<String>,
    shares: bool,
    started: bool,
}

#[derive(Debug, Default)]
pub(super) struct Machine {
    /// Those that have been removed too.
    pub(super) gpus: Vec<Gpu>,
    pub(super) removed: BTreeSet<String>,
    pub(super) pods: BTreeMap<String, Pod>,
    /// By device, the owners whose code has run there since it was wiped.
    pub(super) residue: HashMap<String, BTreeSet<String>>,
    pub(super) exposures: usize,
    pub(super) failures: HashMap<Action, String>,
    pub(super) history: Vec<Action>,
    pub(super) renames_slices: bool,
    pub(super) reboot_time: std::time::Duration,
    pub(super) software: Software,
    pub(super) kept_in: Option<std::path::PathBuf>,
}

impl Machine {
    pub(super) fn present(&self) -> impl Iterator<Item = &Gpu> {
        self.gpus.iter().filter(|gpu| !self.removed.contains(&gpu.uuid))
    }

    /// As the driver would list them.
    pub(super) fn listed(&self) -> Vec<Gpu> {
        self.present().zip(0..).map(|(gpu, index)| Gpu { index, ..gpu.clone() }).collect()
    }

    pub(super) fn holders(&self) -> Vec<Holder> {
        let holding = self.pods.iter().filter(|(_, pod)| !pod.devices.is_empty());
        holding.map(|(name, pod)| Holder { pod: name.clone(), devices: pod.devices.clone() }).collect()
    }

    pub(super) fn set_holders(&mut self, holders: Vec<Holder>) {
        let pod = |Holder { pod, devices }| (pod, Pod { devices, shares: false, started: true });
        self.pods = holders.into_iter().map(pod).collect();
    }

    fn users<'a>(&'a self, device: &'a String) -> impl Iterator<Item = &'a Pod> {
        self.pods.values().filter(move |pod| pod.devices.contains(device))
    }

    pub(super) fn allocate(&mut self, pod: &str, resource: &Resource, count: usize) -> bool {
        if self.pods.contains_key(pod) {
            return true;
        }
        let whole = || self.present().filter(|gpu| !gpu.mig_enabled).map(|gpu| &gpu.uuid);
        let free = |device: &&String| self.users(device).next().is_none();
        let candidates: Vec<_> = match resource {
            Resource::Gpu => whole().filter(free).collect(),
            Resource::Slice(profile) => {
                let slices = self.present().flat_map(|gpu| &gpu.slices);
                slices
                    .filter(|slice| slice.profile == *profile)
                    .map(|slice| &slice.uuid)
                    .filter(free)
                    .collect()
            }
            Resource::TimeSlice => {
                let mut shared: Vec<_> =
                    whole().filter(|gpu| self.users(gpu).all(|pod| pod.shares)).collect();
                shared.sort_by_key(|gpu| self.users(gpu).count());
                shared
            }
        };
        let Some(taken) = candidates.get(..count) else { return false };
        let devices = taken.iter().copied().cloned().collect();
        self.pods.insert(
            pod.to_owned(),
            Pod { devices, shares: *resource == Resource::TimeSlice, started: false },
        );
        true
    }

    pub(super) fn start(&mut self, pod: &str, owner: &str) {
        let Some(pod) = self.pods.get_mut(pod).filter(|pod| !pod.started) else { return };
        pod.started = true;
        let mut exposed = false;
        for device in &pod.devices {
            let residue = self.residue.entry(device.clone()).or_default();
            residue.insert(owner.to_owned());
            exposed |= residue.len() > 1;
        }
        self.exposures += usize::from(exposed);
    }

    /// Cuts up the first `gpus` GPUs. That cleans nothing: every new device has the old ones' residue.
    pub(super) fn lay_out(&mut self, profiles: &[String], gpus: usize) {
        for gpu in self.gpus.iter_mut().filter(|gpu| !self.removed.contains(&gpu.uuid)).take(gpus) {
            if gpu.slices.iter().map(|slice| &slice.profile).eq(profiles) {
                continue;
            }
            let left: BTreeSet<_> = Device::all_of(gpu)
                .filter_map(|device| self.residue.remove(device.uuid()))
                .flatten()
                .collect();
            let slice = |(place, profile): (usize, &String)| Slice {
                uuid: format!("MIG-{}", presets::uuid(&format!("{} {place} {profile}", gpu.uuid))),
                profile: profile.clone(),
            };
            gpu.slices = profiles.iter().enumerate().map(slice).collect();
            gpu.mig_enabled = !profiles.is_empty();
            let sold = Device::all_of(gpu).filter(|device| device.slice.is_some() == gpu.mig_enabled);
            self.residue.extend(sold.map(|device| (device.uuid().to_owned(), left.clone())));
        }
    }

    /// Answers the slice's new UUID.
    pub(super) fn rename_slice(&mut self, uuid: &str) -> String {
        let successor = format!("MIG-{}", presets::uuid(uuid));
        for slice in self.gpus.iter_mut().flat_map(|gpu| &mut gpu.slices).filter(|slice| slice.uuid == uuid) {
            slice.uuid.clone_from(&successor);
        }
        successor
    }

    /// `seconds` moves a busy device slowly between 72% and 98% of its capacity.
    pub(super) fn readings(&self, simulation: Simulation, seconds: f64) -> Vec<Reading> {
        let mut readings = Vec::new();
        for gpu in self.present().filter(|gpu| !gpu.lost) {
            let busy = (0.85 + 0.13 * (seconds / 45.0 + f64::from(gpu.index)).sin()) as f32;
            let load = |device| if self.users(device).any(|pod| pod.started) { busy } else { 0.0 };
            let memory_mib = gpu.memory_mib.unwrap_or_default() as f32;
            let mut total = load(&gpu.uuid);
            let slices = gpu.slices.iter().map(|slice| {
                let compute = slice.profile.split_once("g.").and_then(|(count, _)| count.parse().ok());
                let share = load(&slice.uuid) * compute.unwrap_or(1.0) / 7.0;
                total += share;
                let memory_used_mib = Some((share * 0.85 * memory_mib).round());
                Reading { device: slice.uuid.clone(), memory_used_mib, ..Reading::default() }
            });
            let slices: Vec<_> = slices.collect();
            readings.push(Reading {
                device: gpu.uuid.clone(),
                pods: Vec::new(),
                utilization_percent: Some((100.0 * total).round()).filter(|_| !gpu.mig_enabled),
                memory_used_mib: Some((total * 0.85 * memory_mib).round()),
                temperature_celsius: Some((31.0 + 42.0 * total).round()),
                power_watts: Some((simulation.preset.full_watts * (0.1 + 0.88 * total)).round()),
            });
            readings.extend(slices);
        }
        readings
    }
}
