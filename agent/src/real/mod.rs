//! A real machine, with NVIDIA's GPUs, AMD's or none.

mod cdi;
mod gpus;
mod health;
mod host;
mod inspection;
mod kubelet;
mod lane;
mod servicing;
mod text;
pub(crate) mod tools;
mod versions;
mod watching;

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    time::Duration,
};

use berth_agent_proto::v1::{Check, Holder, Inventory, Placement, Reading};
use gpus::SeenGpu;
pub use gpus::nvml::read_nvml;
use health::{Health, ledger::Ledger, probes::Mounts};
pub use host::serial;
pub use inspection::{Captures, Inspection};
pub use kubelet::holders_at;
use parking_lot::Mutex;
pub use servicing::scrub::scrub;
use tools::{ToolError, Tools};

use crate::{Attempt, Component, Device, Hardware, Installed, Reports, Step, hardware::random_id};

/// Where everything outside the agent is. It reaches nothing by any other way.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Holds `proc`, `sys` and `dev`.
    pub root: PathBuf,
    /// Where tools are looked for, in order.
    pub tool_directories: Vec<PathBuf>,
    /// The `berth-agent` program, which is started to load NVIDIA's libraries.
    pub helper: PathBuf,
    pub kubelet_socket: PathBuf,
    /// How long a kubelet that has just started may take to know all its pods.
    pub kubelet_warm_up: Duration,
    /// Holds a directory NAMESPACE/NAME for each pod that has scratch space.
    pub scratch_dir: Option<PathBuf>,
    /// Whether a wipe may overwrite an NVIDIA GPU's memory when the driver refuses to reset it.
    pub scrub_if_reset_refused: bool,
    /// Installs a component's version. The server cannot choose another.
    pub update_program: Option<PathBuf>,
    /// For anything that only reads. What changes a GPU gets ten times as long, and diagnostics and updates sixty.
    pub tool_timeout: Duration,
    /// The pace of the fastest round of reading. The others are multiples of it.
    pub tick: Duration,
}

pub struct RealHardware {
    settings: Settings,
    tools: Tools,
    reports: Reports,
    health: Health,
    sysfs: lane::Lane,
    scratch: lane::Lane,
    /// Held to look at the GPUs or to change them. A look would block a reset, or see half of one.
    gpu_turn: tokio::sync::Mutex<()>,
    kubelet_turn: tokio::sync::Mutex<()>,
    mounts: tokio::sync::Mutex<Mounts>,
    /// What the CDI specification was last generated from.
    cdi: tokio::sync::Mutex<Option<Vec<String>>>,
    // As last read.
    gpus: Mutex<Vec<SeenGpu>>,
    host: Mutex<host::Host>,
    versions: Mutex<Option<versions::Versions>>,
}

impl RealHardware {
    /// Faults are remembered in `state_dir`, if there is one.
    pub fn new(settings: Settings, state_dir: Option<&Path>) -> Self {
        let reports = Reports::default();
        // Without one, ids of faults must still differ from those of other boots.
        let boot_id = boot_id(&settings.root).unwrap_or_else(|_| random_id());
        Self {
            tools: Tools::new(settings.tool_directories.clone(), settings.tool_timeout),
            health: Health::load(&settings.root, state_dir, &boot_id, &reports),
            settings,
            reports,
            sysfs: lane::Lane::default(),
            scratch: lane::Lane::default(),
            gpu_turn: tokio::sync::Mutex::default(),
            kubelet_turn: tokio::sync::Mutex::default(),
            mounts: tokio::sync::Mutex::default(),
            cdi: tokio::sync::Mutex::default(),
            gpus: Mutex::default(),
            host: Mutex::default(),
            versions: Mutex::default(),
        }
    }

    fn ledger<T>(&self, change: impl FnOnce(&mut Ledger) -> T) -> T {
        self.health.with(&self.reports, change)
    }
}

fn boot_id(root: &Path) -> Attempt<String> {
    let path = root.join("proc/sys/kernel/random/boot_id");
    host::value(&path).ok_or_else(|| format!("cannot read {}", path.display()))
}

impl Hardware for RealHardware {
    const SIMULATED: bool = false;

    fn reports(&self) -> &Reports {
        &self.reports
    }

    async fn watch(&self) -> Infallible {
        self.keep_watching().await
    }

    async fn survey(&self) -> Attempt<Inventory> {
        let (inventory, _) = self.observe().await?;
        // A failure is tried again in each round, and fails a validation.
        self.refresh_cdi().await.ok();
        Ok(inventory)
    }

    async fn holders(&self) -> Attempt<Vec<Holder>> {
        self.ask_kubelet().await
    }

    async fn measure(&self) -> Vec<Reading> {
        let gpus = self.observe().await.map(|(_, sighting)| sighting.gpus).unwrap_or_default();
        gpus.iter().flat_map(SeenGpu::readings).collect()
    }

    async fn begin_wipe(&self) {
        kubelet::await_age(&self.settings.kubelet_socket, self.settings.kubelet_warm_up).await;
    }

    async fn wipe_scratch(&self) -> Attempt<bool> {
        self.remove_stale_scratch().await
    }

    async fn clean(&self, device: Device<'_>, method: &mut Vec<Step>) -> Attempt<String> {
        let cleaned = self.clean_device(device, method).await;
        self.survey().await.ok();
        cleaned
    }

    async fn reset(&self) -> Attempt {
        self.reset_all().await
    }

    async fn partition(&self, slices: &[Placement]) -> Attempt {
        self.lay_out(slices).await
    }

    async fn validate(&self) -> Vec<Check> {
        self.run_checks().await
    }

    async fn update(&self, component: Component, version: &str) -> Attempt<Installed> {
        let installed = self.run_update(component, version).await;
        self.refresh_cdi().await.ok();
        installed
    }

    fn boot_id(&self) -> Attempt<String> {
        boot_id(&self.settings.root)
    }

    async fn reboot(&self) -> Attempt {
        self.remember().await.ok();
        let output = match self.tools.run("systemctl", &["reboot"], self.tools.patience).await {
            Err(ToolError::Missing(_)) => self.tools.run("reboot", &[], self.tools.patience).await,
            other => other,
        };
        match output {
            Ok(output) if output.code.is_some_and(|code| code != 0) => Err(output.failure().into()),
            // The shutdown itself may kill or stall the tool. The boot id will tell.
            Ok(_) | Err(ToolError::Hung(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// A process does not outlive its boot. The next one finds the command in the journal.
    async fn booted_since(&self, _: &str) {
        std::future::pending().await
    }
}
