//! Deciding what is a new fault: one for each episode of a condition, and one for a burst of Xid lines.
//!
//! It does no I/O. Times are seconds since the boot, so they mean the same after a restart.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use berth_agent_proto::v1::{Fault, fault::Kind};
use serde::{Deserialize, Serialize};

use super::kernel_log::{Event, Record};
use crate::{
    Condition,
    hardware::{DRIVER, FALLEN_OFF_THE_BUS, random_id},
    real::{gpus::SeenGpu, host::Host, text},
};

const BURST_SECONDS: u64 = 60;
const THROTTLING_SECONDS: u64 = 5 * 60;
/// How long a link that went down, or a disk's I/O error, counts.
const RECENT_SECONDS: u64 = 10 * 60;
const FLAPS: usize = 3;
const FAILED_LOOKS: u32 = 3;
/// A driver that runs in a container is loaded some minutes after the boot.
pub(crate) const BOOTING_SECONDS: u64 = 10 * 60;

/// Who found a condition. Only the same source can find that it has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Source {
    Gpus,
    Driver,
    Bus,
    Wear,
    Host,
    Smart,
    Mounts,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) condition: Condition,
    pub(crate) device: String,
    pub(crate) evidence: String,
}

impl Finding {
    pub(crate) fn new(condition: Condition, device: &str, evidence: &str) -> Self {
        Self { condition, device: text::device_name(device), evidence: text::excerpt(evidence) }
    }

    pub(crate) fn all_of(gpu: &SeenGpu) -> impl Iterator<Item = Self> {
        gpu.conditions().into_iter().map(|(condition, evidence)| Self::new(condition, &gpu.id(), &evidence))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.condition == other.condition && self.device == other.device
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    /// By PCI address, the GPU that was last seen there. It outlasts the GPU, and the boot.
    uuids: BTreeMap<String, String>,
    boot: Boot,
    /// New faults, for the caller to take.
    #[serde(skip)]
    pub(crate) raised: Vec<Fault>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Boot {
    id: String,
    /// Kernel records before this one have been dealt with.
    next_record: u64,
    /// When each burst of like Xid lines began.
    bursts: BTreeMap<String, u64>,
    episodes: Vec<(Source, Finding)>,
    seen_gpus: BTreeSet<String>,
    failed_looks: u32,
    throttled_since: BTreeMap<String, u64>,
    /// By port: its counter, and when it lately rose.
    link_downs: BTreeMap<String, (u64, Vec<u64>)>,
    /// By disk: when its last I/O error was, and the kernel's line.
    disk_errors: BTreeMap<String, (u64, String)>,
}

impl Ledger {
    pub(crate) fn enter_boot(&mut self, id: &str) {
        if self.boot.id != id {
            self.boot = Boot { id: id.to_owned(), ..Boot::default() };
        }
    }

    /// The conditions that hold.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = Vec::new();
        for (_, finding) in &self.boot.episodes {
            if !findings.iter().any(|other| other.is(finding)) {
                findings.push(finding.clone());
            }
        }
        findings
    }

    /// `findings` is all that `source` finds now.
    pub(crate) fn update(&mut self, source: Source, findings: Vec<Finding>) {
        self.boot.episodes.retain(|(by, old)| *by != source || findings.iter().any(|new| new.is(old)));
        findings.into_iter().for_each(|finding| self.begin(source, finding));
    }

    fn begin(&mut self, source: Source, finding: Finding) {
        if !self.boot.episodes.iter().any(|(_, old)| old.is(&finding)) {
            self.raised.push(Fault {
                id: random_id(),
                device: finding.device.clone(),
                kind: Some(finding.condition.into()),
                evidence: finding.evidence.clone(),
                ..Fault::default()
            });
        }
        self.note(source, finding);
    }

    fn note(&mut self, source: Source, finding: Finding) {
        if !self.boot.episodes.iter().any(|(by, old)| *by == source && old.is(&finding)) {
            self.boot.episodes.push((source, finding));
        }
    }

    /// The GPU has been reset, so whatever is wrong with it from here on is a new fault.
    pub(crate) fn remedied(&mut self, gpu: &str) {
        self.boot.episodes.retain(|(_, finding)| finding.device != gpu);
        self.boot.bursts.retain(|burst, _| burst.split(' ').next() != Some(gpu));
        self.boot.throttled_since.remove(gpu);
    }

    /// A lost GPU may no longer tell its UUID.
    pub(crate) fn recognise(&mut self, gpus: &mut [SeenGpu]) {
        for gpu in gpus {
            match (&gpu.pci_address, &gpu.uuid) {
                (Some(address), Some(uuid)) => drop(self.uuids.insert(address.clone(), uuid.clone())),
                (Some(address), None) => gpu.uuid = self.uuids.get(address).cloned(),
                (None, _) => {}
            }
        }
    }

    pub(crate) fn device_at(&self, address: &str) -> String {
        self.uuids.get(address).map_or(address, String::as_str).to_owned()
    }

    pub(crate) fn saw_gpus(&mut self, gpus: &[SeenGpu], now: u64) {
        let boot = &mut self.boot;
        let mut findings: Vec<_> = gpus.iter().flat_map(Finding::all_of).collect();
        boot.seen_gpus.extend(gpus.iter().filter(|gpu| gpu.uuid.is_some() || !gpu.lost).map(SeenGpu::id));
        let vanished = boot.seen_gpus.iter().filter(|id| gpus.iter().all(|gpu| gpu.id() != **id));
        findings.extend(
            vanished.map(|id| Finding::new(Condition::GpuLost, id, "the driver no longer lists the GPU")),
        );

        let throttled = gpus.iter().filter(|gpu| gpu.throttled == Some(true)).map(SeenGpu::id);
        let since = |id| (boot.throttled_since.get(&id).copied().unwrap_or(now), id);
        boot.throttled_since = throttled.map(since).map(|(since, id)| (id, since)).collect();
        let lasting = boot.throttled_since.iter().filter(|(_, since)| now >= *since + THROTTLING_SECONDS);
        let evidence = format!("slowed down by heat or hardware for {} minutes", THROTTLING_SECONDS / 60);
        findings.extend(lasting.map(|(id, _)| Finding::new(Condition::Throttling, id, &evidence)));

        boot.failed_looks = 0;
        self.update(Source::Driver, Vec::new());
        self.update(Source::Gpus, findings);
    }

    /// Whether a driver has answered in this boot, or still has time to load.
    pub(crate) fn expects_driver(&self, now: u64) -> bool {
        now < BOOTING_SECONDS || !self.boot.seen_gpus.is_empty()
    }

    pub(crate) fn failed_to_see_gpus(&mut self, cause: &str, now: u64) {
        if now >= BOOTING_SECONDS || !self.boot.seen_gpus.is_empty() {
            self.boot.failed_looks = FAILED_LOOKS.min(self.boot.failed_looks + 1);
        }
        if self.boot.failed_looks == FAILED_LOOKS {
            self.begin(Source::Driver, Finding::new(Condition::DriverUnresponsive, DRIVER, cause));
        }
    }

    pub(crate) fn saw_host(&mut self, host: &Host, now: u64) {
        let recent = |at: &u64| now < at + RECENT_SECONDS;
        let mut findings = Vec::new();
        for (port, count) in &host.link_downs {
            let (last, rises) = self.boot.link_downs.entry(port.clone()).or_insert((*count, Vec::new()));
            // Links go down and up while their drivers load.
            let new = if now < BOOTING_SECONDS { 0 } else { count.saturating_sub(*last) as usize };
            rises.extend(std::iter::repeat_n(now, new.min(FLAPS)));
            rises.retain(recent);
            *last = *count;
            if rises.len() >= FLAPS {
                let evidence =
                    format!("the link went down {FLAPS} times or more in {} minutes", RECENT_SECONDS / 60);
                findings.push(Finding::new(Condition::LinkFlapping, port, &evidence));
            }
        }
        self.boot.disk_errors.retain(|_, (at, _)| recent(at));
        for disk in &host.inventory.disks {
            let error = self.boot.disk_errors.get(&disk.name);
            findings.extend(error.map(|(_, line)| Finding::new(Condition::DiskFailing, &disk.name, line)));
        }
        self.update(Source::Host, findings);
    }

    /// Records up to this one will not be taken for faults.
    pub(crate) fn skip(&mut self, record: &Record<'_>) {
        self.boot.next_record = self.boot.next_record.max(record.sequence + 1);
    }

    pub(crate) fn logged(&mut self, record: &Record<'_>, event: Event) {
        if record.sequence < self.boot.next_record {
            return;
        }
        self.skip(record);
        let evidence = text::excerpt(&record.message.replace("\\x0a", " "));
        match event {
            Event::GpuAt { address, uuid } => drop(self.uuids.insert(address, uuid)),
            Event::DiskError { disk } => drop(self.boot.disk_errors.insert(disk, (record.seconds, evidence))),
            Event::OffTheBus { address } => {
                self.begin(
                    Source::Bus,
                    Finding::new(Condition::GpuLost, &self.device_at(&address), &evidence),
                );
            }
            Event::Xid { address, code, recovery } => {
                let device = self.device_at(&address);
                if code == FALLEN_OFF_THE_BUS {
                    // This is the fault, so the GPU's absence is not a second one.
                    self.note(Source::Bus, Finding::new(Condition::GpuLost, &device, &evidence));
                }
                self.boot.bursts.retain(|_, began| record.seconds < *began + BURST_SECONDS);
                let burst = format!("{device} {code} {}", recovery.as_str_name());
                if let Entry::Vacant(burst) = self.boot.bursts.entry(burst) {
                    burst.insert(record.seconds);
                    let id = text::device_name(&format!("{}-{}", self.boot.id, record.sequence));
                    let (kind, recovery) = (Some(Kind::Xid(code)), recovery.into());
                    self.raised.push(Fault { id, device, kind, evidence, recovery });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;
