//! What the agent's commands do to a simulated server.

use std::{convert::Infallible, time::SystemTime};

use berth_agent_proto::v1::{Check, Holder, Inventory, Placement, Reading};
use tokio::time::{Instant, timeout_at};

use super::SimulatedHardware;
use crate::{
    Action, Attempt, Component, Device, Hardware, Installed, Reports, Step,
    hardware::{check, skipped},
    placement,
};

impl SimulatedHardware {
    /// Notes the command, and fails if it has been told to.
    fn begin(&self, action: Action) -> Attempt {
        let mut machine = self.0.machine.lock();
        machine.history.push(action);
        machine.failures.get(&action).cloned().map_or(Ok(()), Err)
    }

    fn all_answer(&self) -> Attempt {
        let lost = self.0.machine.lock().present().find(|gpu| gpu.lost).map(|gpu| gpu.uuid.clone());
        lost.map_or(Ok(()), |uuid| Err(format!("{uuid} is lost")))
    }
}

impl Hardware for SimulatedHardware {
    const SIMULATED: bool = true;

    fn reports(&self) -> &Reports {
        &self.0.reports
    }

    /// Every control publishes its own change, so only the end of a reboot has to be waited for.
    async fn watch(&self) -> Infallible {
        let mut boot = self.0.boot.subscribe();
        loop {
            let next_at = boot.borrow_and_update().next_at;
            match next_at {
                None => drop(boot.changed().await),
                Some(next_at) if timeout_at(next_at, boot.changed()).await.is_err() => self.power_cycle(),
                Some(_) => {}
            }
        }
    }

    async fn survey(&self) -> Attempt<Inventory> {
        Ok(self.inventory())
    }

    async fn holders(&self) -> Attempt<Vec<Holder>> {
        Ok(self.0.machine.lock().holders())
    }

    async fn measure(&self) -> Vec<Reading> {
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        self.0.machine.lock().readings(self.0.simulation, seconds)
    }

    async fn begin_wipe(&self) {
        self.begin(Action::Wipe).ok();
    }

    async fn wipe_scratch(&self) -> Attempt<bool> {
        self.0.machine.lock().failures.get(&Action::Wipe).cloned().map_or(Ok(true), Err)
    }

    async fn clean(&self, device: Device<'_>, method: &mut Vec<Step>) -> Attempt<String> {
        let renames = {
            let mut machine = self.0.machine.lock();
            if !machine.present().any(|gpu| gpu.uuid == device.gpu.uuid && !gpu.lost) {
                return Err("the GPU is lost".to_owned());
            }
            for part in Device::all_of(device.gpu) {
                if device.slice.is_none() || part.uuid() == device.uuid() {
                    machine.residue.remove(part.uuid());
                }
            }
            machine.renames_slices
        };
        if device.slice.is_none() {
            method.extend([Step::GpuReset, Step::VerifiedIdle]);
            return Ok(device.uuid().to_owned());
        }
        method.extend([Step::SliceDestroyed, Step::SliceCreated, Step::MemoryScrubbed, Step::VerifiedIdle]);
        Ok(if renames {
            self.change_gpus(|machine| machine.rename_slice(device.uuid()))
        } else {
            device.uuid().to_owned()
        })
    }

    async fn reset(&self) -> Attempt {
        self.begin(Action::Reset)?;
        self.all_answer()
    }

    async fn partition(&self, slices: &[Placement]) -> Attempt {
        let result = self.begin(Action::Partition);
        placement::fit(&self.0.simulation.profiles(), slices)?;
        self.all_answer()?;
        let profiles: Vec<_> = slices.iter().map(|slice| slice.profile.clone()).collect();
        self.change_gpus(|machine| machine.lay_out(&profiles, if result.is_ok() { usize::MAX } else { 1 }));
        result
    }

    async fn validate(&self) -> Vec<Check> {
        let simulated = |result: Attempt| result.map(|()| "simulated".to_owned());
        vec![
            check("simulated GPUs answer", simulated(self.all_answer())),
            check("simulated diagnostics", simulated(self.begin(Action::Validate))),
            skipped("vendor diagnostics", "the hardware is simulated"),
        ]
    }

    async fn update(&self, component: Component, version: &str) -> Attempt<Installed> {
        self.begin(Action::Update)?;
        self.install(component, version)
    }

    fn boot_id(&self) -> Attempt<String> {
        Ok(self.0.boot.borrow().id.clone())
    }

    async fn reboot(&self) -> Attempt {
        self.begin(Action::Reboot)?;
        let time = self.0.machine.lock().reboot_time;
        if time.is_zero() {
            self.power_cycle();
        } else {
            self.0.boot.send_modify(|boot| boot.next_at = Instant::now().checked_add(time));
        }
        Ok(())
    }

    async fn booted_since(&self, boot_id: &str) {
        self.0.boot.subscribe().wait_for(|boot| boot.id != boot_id).await.ok();
    }
}
