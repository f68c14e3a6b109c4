//! A simulated server's driver and toolkit, which are the only things about it that can outlast its process.

use std::path::Path;

use berth_agent_proto::v1::Inventory;
use serde::{Deserialize, Serialize};

use super::SimulatedHardware;
use crate::{
    Attempt, Component, Installed,
    state::{Draft, read_json},
};

const FILE: &str = "simulated-software.json";

/// A version that is `None` is the one that the server came with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Software {
    driver: Option<String>,
    /// It is installed, and is loaded by the next boot.
    next_driver: Option<String>,
    container_toolkit: Option<String>,
    updates_fail: bool,
}

impl Software {
    pub(super) fn describe(&self, inventory: Inventory) -> Inventory {
        Inventory {
            driver_version: self.driver.clone().or(inventory.driver_version),
            container_toolkit_version: self
                .container_toolkit
                .clone()
                .or(inventory.container_toolkit_version)
                .filter(|version| !version.is_empty()),
            ..inventory
        }
    }

    /// Answers whether it has loaded another driver.
    pub(super) fn boot(&mut self) -> bool {
        self.next_driver.take().map(|next| self.driver = Some(next)).is_some()
    }
}

impl SimulatedHardware {
    /// Takes up the software that an earlier process left in `directory`, and keeps it there from now on.
    pub fn remember_in(&self, directory: &Path) {
        let kept = read_json::<Software>(directory, FILE).ok().flatten();
        self.change_gpus(|machine| {
            (machine.software, machine.kept_in) = (kept.unwrap_or_default(), Some(directory.to_owned()));
            machine.software.boot();
        });
    }

    /// While it is set, only the version that is running can be installed, so a roll-back still works.
    pub fn fail_updates(&self, fail: bool) {
        self.change_software(|software| software.updates_fail = fail);
    }

    /// Changes what is running, as the GPU Operator or someone at the machine would. An empty version is one
    /// that the toolkit does not tell.
    pub fn set_version(&self, component: Component, version: &str) {
        self.change_software(|software| match component {
            Component::Driver => (software.driver, software.next_driver) = (Some(version.to_owned()), None),
            Component::ContainerToolkit => software.container_toolkit = Some(version.to_owned()),
        });
    }

    pub(super) fn install(&self, component: Component, version: &str) -> Attempt<Installed> {
        let inventory = self.inventory();
        let running = match component {
            Component::Driver => inventory.driver_version(),
            Component::ContainerToolkit => inventory.container_toolkit_version(),
        };
        if running != version && self.0.machine.lock().software.updates_fail {
            return Err("the simulated update program was told to fail".to_owned());
        }
        if running != version && component == Component::Driver {
            self.change_software(|software| software.next_driver = Some(version.to_owned()));
            return Ok(Installed::AfterReboot);
        }
        self.set_version(component, version);
        Ok(Installed::Running)
    }

    fn change_software(&self, change: impl FnOnce(&mut Software)) {
        self.change_gpus(|machine| {
            change(&mut machine.software);
            let Some(directory) = &machine.kept_in else { return };
            let bytes = serde_json::to_vec(&machine.software).unwrap_or_default();
            if let Err(error) = Draft::create(directory).and_then(|draft| draft.save(FILE, &bytes, false)) {
                tracing::warn!(%error, "cannot store the simulated software");
            }
        });
    }
}
