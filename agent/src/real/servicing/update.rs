//! Running the update program that the node's operator has installed.

use crate::{Attempt, Component, Installed, real::RealHardware};

/// The program's exit code for an update that is installed, and takes effect with the next boot.
const REBOOT_WANTED: i32 = 194;

impl RealHardware {
    pub(in crate::real) async fn run_update(
        &self,
        component: Component,
        version: &str,
    ) -> Attempt<Installed> {
        let program = self.settings.update_program.as_ref();
        let program = program.ok_or("this agent has no update program; start it with --update-program")?;
        let output = {
            // A look at a driver that is being replaced would raise a fault, and keep its module in use.
            let _turn = self.gpu_turn.lock().await;
            let (name, limit) = (program.to_string_lossy(), self.tools.patience * 60);
            self.tools.run_at(program, &name, &[component.word(), version], None, limit).await
        };
        *self.versions.lock() = None;
        // A driver's new libraries cannot talk to its old module.
        let answers = self.observe().await.is_ok();
        match output? {
            output if output.code == Some(0) && answers => Ok(Installed::Running),
            output if matches!(output.code, Some(0 | REBOOT_WANTED)) => Ok(Installed::AfterReboot),
            output => Err(output.failure().into()),
        }
    }
}
