//! What the agent needs from its machine, real or simulated.
//!
//! Hardware only measures and acts. Whether a command may run, which devices it takes on and what
//! a receipt says are decided in `commands`, the same way for both.

use std::{convert::Infallible, str::FromStr};

use berth_agent_proto::v1::{self, Check, CheckResult, Gpu, Holder, Inventory, Placement, Reading, Slice};

use crate::{Error, Reports};

/// Its error is text for the operator.
pub type Attempt<T = ()> = Result<T, String>;

/// The heartbeat shares a task with these calls, so they may be slow but must not block the thread.
pub trait Hardware: Sync {
    const SIMULATED: bool;

    fn reports(&self) -> &Reports;

    /// Keeps [`Self::reports`] up to date for as long as it is polled.
    fn watch(&self) -> impl Future<Output = Infallible> + Send;

    /// The inventory as it is now. It is also published.
    fn survey(&self) -> impl Future<Output = Attempt<Inventory>> + Send;

    /// The pods that hold devices now. They are also published.
    fn holders(&self) -> impl Future<Output = Attempt<Vec<Holder>>> + Send;

    /// Fresh readings, without their pods.
    fn measure(&self) -> impl Future<Output = Vec<Reading>> + Send;

    /// Resolves once the holders can be trusted to be all of them.
    fn begin_wipe(&self) -> impl Future<Output = ()> + Send;

    /// Removes the scratch space of pods that are gone. `false` if the node has none to look after.
    fn wipe_scratch(&self) -> impl Future<Output = Attempt<bool>> + Send;

    /// Cleans and verifies a device that no pod holds, adding each step to `method` once it is done.
    /// Answers the device's UUID afterwards.
    fn clean(
        &self,
        device: Device<'_>,
        method: &mut Vec<Step>,
    ) -> impl Future<Output = Attempt<String>> + Send;

    fn reset(&self) -> impl Future<Output = Attempt> + Send;

    fn partition(&self, slices: &[Placement]) -> impl Future<Output = Attempt> + Send;

    fn validate(&self) -> impl Future<Output = Vec<Check>> + Send;

    /// Installs a version, which may be the one that is there. Afterwards, the inventory is published.
    fn update(&self, component: Component, version: &str) -> impl Future<Output = Attempt<Installed>> + Send;

    /// It differs after every boot.
    fn boot_id(&self) -> Attempt<String>;

    /// Asks for a reboot, and may return before it happens.
    fn reboot(&self) -> impl Future<Output = Attempt> + Send;

    /// Resolves once the boot id is no longer `boot_id`.
    fn booted_since(&self, boot_id: &str) -> impl Future<Output = ()> + Send;
}

/// A whole GPU, or one slice of it.
#[derive(Clone, Copy, Debug)]
pub struct Device<'a> {
    pub gpu: &'a Gpu,
    pub slice: Option<&'a Slice>,
}

impl<'a> Device<'a> {
    /// The GPU, and then its slices.
    pub(crate) fn all_of(gpu: &'a Gpu) -> impl Iterator<Item = Self> {
        std::iter::once(None).chain(gpu.slices.iter().map(Some)).map(move |slice| Self { gpu, slice })
    }

    pub fn uuid(self) -> &'a str {
        self.slice.map_or(&self.gpu.uuid, |slice| &slice.uuid)
    }

    /// Whether cleaning it would disturb a pod. A slice's neighbours are not in the way.
    pub(crate) fn is_held(self, holders: &[Holder]) -> bool {
        holders.iter().flat_map(|holder| &holder.devices).any(|held| match self.slice {
            Some(slice) => *held == slice.uuid || *held == self.gpu.uuid,
            None => Self::all_of(self.gpu).any(|device| device.uuid() == held),
        })
    }
}

/// One thing done in a cleaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    ScratchWiped,
    GpuReset,
    SliceDestroyed,
    SliceCreated,
    MemoryScrubbed,
    VerifiedIdle,
}

impl Step {
    /// How a receipt names it.
    pub fn word(self) -> &'static str {
        match self {
            Self::ScratchWiped => "scratch_wiped",
            Self::GpuReset => "gpu_reset",
            Self::SliceDestroyed => "slice_destroyed",
            Self::SliceCreated => "slice_created",
            Self::MemoryScrubbed => "memory_scrubbed",
            Self::VerifiedIdle => "verified_idle",
        }
    }
}

/// A kind of command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Wipe,
    Reset,
    Partition,
    Validate,
    Reboot,
    Update,
}

/// What an update can replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Driver,
    ContainerToolkit,
}

impl Component {
    pub(crate) const ALL: [Self; 2] = [Self::Driver, Self::ContainerToolkit];

    /// How the server and the update program name it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Driver => "driver",
            Self::ContainerToolkit => "container_toolkit",
        }
    }
}

/// When an update takes effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Installed {
    Running,
    AfterReboot,
}

/// A fault that is a state, where an Xid is an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    GpuLost,
    DriverUnresponsive,
    UncorrectableMemory,
    WornMemory,
    ResetWanted,
    RebootWanted,
    Throttling,
    LinkFlapping,
    DiskFailing,
    MountHung,
}

/// The device of a fault that is the driver's as a whole.
pub(crate) const DRIVER: &str = "driver";

/// The Xid after which a GPU is lost until the next boot.
pub(crate) const FALLEN_OFF_THE_BUS: i32 = 79;

/// For a fault, a boot or a receipt.
pub(crate) fn random_id() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        serde_json::from_value(text.into())
            .map_err(|error| Error::Invalid(format!("That is no condition: {error}.")))
    }
}

impl From<Condition> for v1::fault::Kind {
    fn from(condition: Condition) -> Self {
        let condition = match condition {
            Condition::GpuLost => v1::Condition::GpuLost,
            Condition::DriverUnresponsive => v1::Condition::DriverUnresponsive,
            Condition::UncorrectableMemory => v1::Condition::UncorrectableMemory,
            Condition::WornMemory => v1::Condition::WornMemory,
            Condition::ResetWanted => v1::Condition::ResetWanted,
            Condition::RebootWanted => v1::Condition::RebootWanted,
            Condition::Throttling => v1::Condition::Throttling,
            Condition::LinkFlapping => v1::Condition::LinkFlapping,
            Condition::DiskFailing => v1::Condition::DiskFailing,
            Condition::MountHung => v1::Condition::MountHung,
        };
        Self::Condition(condition.into())
    }
}

/// A check that ran. Either side of `outcome` is its detail.
pub(crate) fn check(name: &str, outcome: Attempt<String>) -> Check {
    let (result, detail) = match outcome {
        Ok(detail) => (CheckResult::Passed, detail),
        Err(detail) => (CheckResult::Failed, detail),
    };
    Check { name: name.to_owned(), result: result.into(), detail }
}

pub(crate) fn skipped(name: &str, reason: &str) -> Check {
    Check { name: name.to_owned(), result: CheckResult::Skipped.into(), detail: reason.to_owned() }
}
