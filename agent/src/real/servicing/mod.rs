//! What commands do to a real machine.
//!
//! No text from the server reaches a command line, but for an update's version. A device is passed on
//! as the driver has just named it, and a profile as the number that the GPU gives for it.

mod cleaning;
mod mig;
mod nvidia;
mod scratch;
pub(super) mod scrub;
mod update;
mod validation;

use std::time::Duration;

use berth_agent_proto::v1::Placement;
use nvidia::Nvidia;

use super::{
    RealHardware,
    gpus::{SeenGpu, Vendor, rocm_smi},
    tools::Tools,
};
use crate::Attempt;

fn time_to_change(tools: &Tools) -> Duration {
    tools.patience * 10
}

impl RealHardware {
    pub(super) async fn reset_all(&self) -> Attempt {
        let (_, sighting) = self.observe().await?;
        if sighting.gpus.is_empty() {
            return Err("the node has no GPU to reset".to_owned());
        }
        let _turn = self.gpu_turn.lock().await;
        self.reset_gpus(&sighting.gpus).await
    }

    /// The caller has the turn.
    async fn reset_gpus(&self, gpus: &[SeenGpu]) -> Attempt {
        if let Some(lost) = gpus.iter().find(|gpu| gpu.lost) {
            return Err(format!("{} is lost, which takes a reboot", lost.id()));
        }
        // What was logged before the reset must not be found after it.
        self.health.read_log(&self.reports).await.ok();
        let (nvidia, amd): (Vec<_>, Vec<_>) = gpus.iter().partition(|gpu| gpu.vendor == Vendor::Nvidia);
        if !nvidia.is_empty() {
            Nvidia(&self.tools).reset(&nvidia.iter().map(|gpu| gpu.id()).collect::<Vec<_>>()).await?;
        }
        for gpu in amd {
            let arguments = ["--gpureset", "-d", &gpu.index.to_string()];
            let output = self.tools.run(rocm_smi::TOOL, &arguments, time_to_change(&self.tools)).await?;
            // Its exit code does not always show a refusal.
            if output.code != Some(0) || !output.stdout.contains("Successfully reset") {
                return Err(output.failure().into());
            }
        }
        self.ledger(|ledger| gpus.iter().for_each(|gpu| ledger.remedied(&gpu.id())));
        self.remember().await.ok();
        Ok(())
    }

    pub(super) async fn lay_out(&self, slices: &[Placement]) -> Attempt {
        let (_, sighting) = self.observe().await?;
        let unable = sighting.gpus.iter().find(|gpu| gpu.mig_enabled.is_none()).map(SeenGpu::id);
        match unable {
            _ if slices.is_empty() => {}
            Some(gpu) => return Err(format!("{gpu} has no MIG")),
            None if sighting.gpus.is_empty() => return Err("the node has no GPU".to_owned()),
            None => {}
        }
        let _turn = self.gpu_turn.lock().await;
        for gpu in sighting.gpus.iter().filter(|gpu| gpu.mig_enabled.is_some()) {
            Nvidia(&self.tools)
                .partition(gpu, slices)
                .await
                .map_err(|text| format!("{}: {text}", gpu.id()))?;
        }
        Ok(())
    }
}
