//! The rounds in which a real machine is read. Each has its own pace, and none waits for another's tool.

use std::{convert::Infallible, time::Duration};

use berth_agent_proto::v1::{Holder, Inventory};
use tokio::time::sleep;

use super::{
    RealHardware,
    gpus::{SeenGpu, Sighting, Vendor, nvidia_smi},
    health::{
        ledger::{Finding, Source},
        probes,
    },
    host::{self, Host},
    kubelet, text,
    tools::ToolError,
    versions::Versions,
};
use crate::{Attempt, Condition};

const MAX_HOLDERS: usize = 1024;
// In ticks, which are seconds unless a test says otherwise.
const KUBELET_TICKS: u32 = 2;
const GPU_TICKS: u32 = 15;
const MOUNT_TICKS: u32 = 60;
const SLOW_TICKS: u32 = 600;

/// Runs `round` for ever, and logs when its trouble begins, changes or ends.
async fn every<F: Future<Output = Attempt>>(
    pause: Duration,
    name: &str,
    round: impl Fn() -> F,
) -> Infallible {
    let mut last = Ok(());
    loop {
        let result = round().await;
        match &result {
            _ if result == last => {}
            Ok(()) => tracing::info!("{name} can be read again"),
            Err(cause) => tracing::warn!(?cause, "cannot read {name}"),
        }
        last = result;
        sleep(pause).await;
    }
}

impl RealHardware {
    pub(super) async fn keep_watching(&self) -> Infallible {
        // Log lines and the kubelet name GPUs by address, which takes a first look to translate.
        self.observe().await.ok();
        let tick = self.settings.tick;
        let log = || async {
            let read = self.health.read_log(&self.reports).await;
            self.remember().await.and(read)
        };
        let slow = || async {
            *self.versions.lock() = Some(Versions::read(&self.tools, &self.settings.root).await);
            Ok(())
        };
        let wear = || async {
            let disks = self.probe_disks().await;
            [self.probe_wear().await, disks].into_iter().try_for_each(|result| match result {
                Err(ToolError::Missing(_)) => Ok(()),
                other => Ok(other?),
            })
        };
        let gpus = || async {
            self.observe().await?;
            self.refresh_cdi()
                .await
                .map(drop)
                .map_err(|cause| format!("the CDI specification is stale: {cause}"))
        };
        let mounts = || async {
            self.probe_mounts().await;
            Ok(())
        };
        tokio::select! {
            never = every(tick, "the kernel's log", log) => never,
            never = every(tick * KUBELET_TICKS, "the pods", || async { self.ask_kubelet().await.map(drop) }) => never,
            never = every(tick * GPU_TICKS, "the GPUs", gpus) => never,
            never = every(tick * MOUNT_TICKS, "the mounts", mounts) => never,
            never = every(tick * SLOW_TICKS, "the versions", slow) => never,
            never = every(tick * SLOW_TICKS, "the wear of disks and GPUs", wear) => never,
        }
    }

    pub(super) async fn remember(&self) -> Attempt {
        self.health.save(&self.reports).await.map_err(|error| format!("cannot store the faults: {error}"))
    }

    /// Seconds since the boot.
    pub(super) fn uptime(&self) -> u64 {
        let uptime = host::value(&self.settings.root.join("proc/uptime"));
        uptime.and_then(|uptime| text::number(uptime.split(' ').next()?)).unwrap_or_default() as u64
    }

    /// The last reading stands in for one that hangs, as a sick adapter can make it.
    pub(super) async fn read_host(&self) -> Host {
        let root = self.settings.root.clone();
        if let Some(host) = self.sysfs.run(self.tools.patience, move || Host::read(&root)).await {
            *self.host.lock() = host;
        }
        self.host.lock().clone()
    }

    /// Looks at the whole machine, raises its faults and then publishes its inventory.
    pub(super) async fn observe(&self) -> Attempt<(Inventory, Sighting)> {
        if self.versions.lock().is_none() {
            let versions = Versions::read(&self.tools, &self.settings.root).await;
            *self.versions.lock() = Some(versions);
        }
        let _turn = self.gpu_turn.lock().await;
        let host = self.read_host().await;
        let mut looked = self.look(&host).await;
        if let Ok(sighting) = &mut looked {
            self.ledger(|ledger| ledger.recognise(&mut sighting.gpus));
            self.gpus.lock().clone_from(&sighting.gpus);
        }
        // An Xid says more than the absence that it explains, so it goes first.
        self.health.read_log(&self.reports).await.ok();
        let now = self.uptime();
        self.ledger(|ledger| {
            ledger.saw_host(&host, now);
            match &looked {
                Ok(sighting) => ledger.saw_gpus(&sighting.gpus, now),
                Err(cause) => ledger.failed_to_see_gpus(cause, now),
            }
        });
        let observed = looked.map(|sighting| (self.inventory(host, &sighting), sighting));
        self.reports.publish_inventory(observed.as_ref().ok().map(|(inventory, _)| inventory.clone()));
        observed
    }

    pub(super) fn inventory(&self, host: Host, sighting: &Sighting) -> Inventory {
        let versions = self.versions.lock().clone().unwrap_or_default();
        Inventory {
            driver_version: sighting.driver_version.clone(),
            gpus: sighting.gpus.iter().map(SeenGpu::listing).collect(),
            cdi: Some(versions.cdi).filter(|&used| used || versions.container_toolkit.is_some()),
            update_program: Some(self.settings.update_program.is_some()),
            container_toolkit_version: versions.container_toolkit,
            runtime_version: versions.runtime,
            kubelet_version: versions.kubelet,
            dcgm_version: versions.dcgm,
            bmc_firmware: host.inventory.bmc_firmware.clone().or(versions.bmc),
            ..host.inventory
        }
    }

    pub(super) async fn ask_kubelet(&self) -> Attempt<Vec<Holder>> {
        // One at a time, so that an older answer cannot be published over a newer.
        let _turn = self.kubelet_turn.lock().await;
        let pods = kubelet::pods(&self.settings.kubelet_socket, self.tools.patience).await;
        let holders = pods.map(|pods| kubelet::holders(&pods, &self.gpus.lock()));
        let published =
            holders.as_ref().ok().map(|holders| holders.iter().take(MAX_HOLDERS).cloned().collect());
        self.reports.publish_holders(published);
        holders
    }

    /// The SRAM threshold is not among what NVML is asked, so the tool is asked for it now and then.
    pub(super) async fn probe_wear(&self) -> Result<(), ToolError> {
        if self.gpus.lock().iter().all(|gpu| gpu.vendor != Vendor::Nvidia) {
            return Ok(());
        }
        let _turn = self.gpu_turn.lock().await;
        let sighting = nvidia_smi::look(&self.tools).await?;
        let worn = sighting
            .gpus
            .iter()
            .flat_map(Finding::all_of)
            .filter(|found| found.condition == Condition::WornMemory);
        self.ledger(|ledger| ledger.update(Source::Wear, worn.collect()));
        Ok(())
    }

    pub(super) async fn probe_disks(&self) -> Result<(), ToolError> {
        let disks = self.host.lock().inventory.disks.clone();
        let (findings, asked) = probes::failing_disks(&self.tools, &disks).await;
        self.ledger(|ledger| ledger.update(Source::Smart, findings));
        asked
    }

    pub(super) async fn probe_mounts(&self) {
        let findings = self.mounts.lock().await.hung(&self.settings.root, self.tools.patience).await;
        self.ledger(|ledger| ledger.update(Source::Mounts, findings));
    }
}
