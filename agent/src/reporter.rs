//! Sending reports and answers on one stream, in the order that the protocol promises.

use std::{collections::HashSet, convert::Infallible, time::Duration};

use berth_agent_proto::v1::{Fault, Holder, Holders, Inventory, Readings, agent_message::Kind};
use tokio::{
    sync::watch::Receiver,
    time::{Instant, MissedTickBehavior, interval_at, sleep_until},
};

use crate::{Action, Hardware, Reports, commands::Commands, session::Outgoing};

/// Pods come and go in bursts, and each message lists them all.
const HOLDERS_PAUSE: Duration = Duration::from_millis(100);

pub(crate) struct Reporter<'a> {
    outgoing: &'a Outgoing,
    faults: Receiver<Vec<Fault>>,
    inventory: Receiver<Option<Inventory>>,
    holders: Receiver<Option<Vec<Holder>>>,
    /// The unrecorded faults that have gone out since `resend_at` was set.
    sent: HashSet<String>,
    resend_period: Duration,
    resend_at: Instant,
    holders_due: Instant,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(reports: &Reports, outgoing: &'a Outgoing, resend_period: Duration) -> Self {
        Self {
            outgoing,
            faults: reports.faults.subscribe(),
            inventory: reports.inventory.subscribe(),
            holders: reports.holders.subscribe(),
            sent: HashSet::new(),
            resend_period,
            resend_at: Instant::now(),
            holders_due: Instant::now(),
        }
    }

    pub(crate) async fn run(mut self, commands: &Commands) -> Infallible {
        self.send_inventory().await;
        self.send_holders().await;
        loop {
            let holders_changed = async {
                sleep_until(self.holders_due).await;
                self.holders.changed().await
            };
            tokio::select! {
                Ok(()) = self.faults.changed() => self.send_faults().await,
                Ok(()) = self.inventory.changed() => self.send_inventory().await,
                Ok(()) = holders_changed => self.send_holders().await,
                () = sleep_until(self.resend_at), if !self.sent.is_empty() => {
                    self.sent.clear();
                    self.send_faults().await;
                }
                (action, answer) = commands.next_answer() => {
                    self.prepare_for_answer(action).await;
                    self.outgoing.send(Kind::Answer(answer)).await;
                }
            }
        }
    }

    async fn prepare_for_answer(&mut self, action: Option<Action>) {
        self.send_faults().await;
        let reshapes =
            matches!(action, Some(Action::Reset | Action::Partition | Action::Reboot | Action::Update));
        if reshapes || self.inventory.has_changed().unwrap_or(false) {
            self.send_inventory().await;
        }
        if action == Some(Action::Wipe) {
            self.send_holders().await;
        }
    }

    async fn send_faults(&mut self) {
        if self.sent.is_empty() {
            self.resend_at = Instant::now() + self.resend_period;
        }
        let unsent: Vec<_> = {
            let faults = self.faults.borrow_and_update();
            let unsent = faults.iter().filter(|fault| !self.sent.contains(&fault.id)).cloned().collect();
            self.sent = faults.iter().map(|fault| fault.id.clone()).collect();
            unsent
        };
        for fault in unsent {
            self.outgoing.send(Kind::Fault(fault)).await;
        }
    }

    async fn send_inventory(&mut self) {
        let inventory = self.inventory.borrow_and_update().clone();
        // Faults go first, so that a node that is broken is not on sale for a moment.
        self.send_faults().await;
        if let Some(inventory) = inventory {
            self.outgoing.send(Kind::Inventory(inventory)).await;
        }
    }

    async fn send_holders(&mut self) {
        let holders = self.holders.borrow_and_update().clone();
        if let Some(holders) = holders {
            self.outgoing.send(Kind::Holders(Holders { holders })).await;
            self.holders_due = Instant::now() + HOLDERS_PAUSE;
        }
    }
}

/// A server that names no period wants no readings.
pub(crate) async fn keep_measuring(
    hardware: &impl Hardware,
    outgoing: &Outgoing,
    period: Option<Duration>,
) -> Infallible {
    let Some(period) = period else { return std::future::pending().await };
    // A fleet that reconnects at once must not go on reporting in step.
    let mut ticks = interval_at(Instant::now() + period.mul_f64(rand::random()), period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        ticks.tick().await;
        let readings = Box::pin(take_readings(hardware)).await;
        if !readings.readings.is_empty() {
            outgoing.send(Kind::Readings(readings)).await;
        }
    }
}

/// A device that changed hands while it was read is credited to neither pod.
pub(crate) async fn take_readings(hardware: &impl Hardware) -> Readings {
    let before = hardware.holders().await.unwrap_or_default();
    let mut readings = hardware.measure().await;
    let after = hardware.holders().await.unwrap_or_default();
    for reading in &mut readings {
        let holds = |holder: &&Holder| holder.devices.contains(&reading.device);
        let stayed = |holder: &&Holder| after.iter().filter(holds).any(|later| later.pod == holder.pod);
        reading.pods = before.iter().filter(holds).filter(stayed).map(|holder| holder.pod.clone()).collect();
    }
    Readings { readings }
}
