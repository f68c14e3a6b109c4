//! What compute needs from the system that runs workloads.
//!
//! Every call is idempotent, ends within a timeout, and touches only this installation's objects.

mod check;
mod disk;
mod member;
mod session;
mod tenants;
mod warden;
mod workload;

use std::collections::HashMap;

use async_trait::async_trait;
pub use berth_fleet::{AddOns, ClusterNode};
use berth_types::{OrgId, ProjectId, Secret, Version};
use berth_wire::clusters::Finding;
use futures::stream::BoxStream;

pub use self::{check::*, disk::*, member::*, session::*, tenants::*, warden::*, workload::*};

/// One cluster.
#[async_trait]
pub trait Orchestrator: Send + Sync + 'static {
    /// Makes the project's space if need be, then the workload. One that exists is left as it is.
    async fn start_workload(&self, workload: &Workload) -> Result<(), OrchestratorError>;

    /// Reads from the cluster itself, never from a cache: `None` confirms that the workload is gone.
    async fn workload(&self, key: WorkloadKey) -> Result<Option<WorkloadState>, OrchestratorError>;

    /// Lets a gated workload run `image`.
    async fn open_gate(&self, key: WorkloadKey, image: &str) -> Result<(), OrchestratorError>;

    /// Asks for removal. The workload stays until its node confirms that it has ended, unless the
    /// node is `fenced`: known to be off.
    async fn remove_workload(&self, key: WorkloadKey, fenced: bool) -> Result<(), OrchestratorError>;

    async fn workloads(&self) -> Result<Vec<(WorkloadKey, WorkloadState)>, OrchestratorError>;

    /// Replaces the workload's identity token, if it is still there.
    async fn renew_token(&self, key: WorkloadKey, token: &Secret) -> Result<(), OrchestratorError>;

    /// Replaces the files of a cluster's member, if it is still there.
    async fn brief(&self, key: WorkloadKey, files: &Files) -> Result<(), OrchestratorError>;

    /// Makes the project's space if need be. A later version of its network is left as it is.
    async fn set_network(
        &self,
        org: OrgId,
        project: ProjectId,
        network: &Network,
    ) -> Result<(), OrchestratorError>;

    /// Makes the disk unless it exists, and answers whether it can be used yet.
    async fn make_disk(&self, disk: &Disk) -> Result<bool, OrchestratorError>;

    async fn grow_disk(&self, disk: &Disk) -> Result<(), OrchestratorError>;

    /// Asks for its removal, which waits for the workloads that have it.
    async fn remove_disk(&self, disk: &Disk) -> Result<(), OrchestratorError>;

    /// Tries out the cluster, within [`CHECK_TIME`].
    async fn check(&self, plan: &CheckPlan) -> Result<Vec<Finding>, OrchestratorError>;

    /// Asks for the removal of the project's space.
    async fn remove_project(&self, project: ProjectId) -> Result<(), OrchestratorError>;

    /// Keeps everything but `org`'s dedicated workloads off the node; `None` opens it again.
    /// Opening a node that the cluster no longer has succeeds.
    async fn dedicate_node(&self, node: &str, org: Option<OrgId>) -> Result<(), OrchestratorError>;

    /// Asks the node's MIG manager and device plugin for these configurations, anew if it has them already.
    async fn divide_node(&self, node: &str, division: &Division) -> Result<(), OrchestratorError>;

    /// `None` if no GPU Operator manages the node's MIG.
    async fn mig_progress(&self, node: &str) -> Result<Option<MigProgress>, OrchestratorError>;

    /// Has the GPU Operator run this driver on the node. It is refused if the GPU Operator would not.
    async fn select_driver(&self, node: &str, version: &Version) -> Result<(), OrchestratorError>;

    async fn nodes(&self) -> Result<Vec<ClusterNode>, OrchestratorError>;

    /// NVIDIA's software on each of these nodes, by its pods.
    async fn add_ons(&self, nodes: &[String]) -> Result<HashMap<String, AddOns>, OrchestratorError>;

    /// Runs a command in a running workload. Unlike the other calls, it is not idempotent, and lasts
    /// until the command ends or the output is dropped.
    async fn run(
        &self,
        key: WorkloadKey,
        command: Command,
    ) -> Result<BoxStream<'static, Output>, OrchestratorError>;

    /// The last lines that the workload has printed, and of those at most [`MAX_LOG_BYTES`].
    async fn logs(&self, key: WorkloadKey, lines: u32) -> Result<String, OrchestratorError>;

    fn tenants(&self) -> &dyn Tenants;

    /// `None` for a cluster that nobody but Berth can change.
    fn warden(&self) -> Option<&dyn Warden> {
        None
    }

    /// Hints that something is worth reading again. The stream never ends, and may miss changes.
    fn changes(&self) -> BoxStream<'static, Change>;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OrchestratorError {
    /// Asking again may work. The call may or may not have had its effect.
    #[error("the cluster did not answer as hoped: {0}")]
    Unavailable(String),
    /// The cluster will never accept this request.
    #[error("the cluster refused: {0}")]
    Refused(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Workload(WorkloadKey),
    /// A [`ClusterNode`] differs, came or went.
    Nodes,
}

/// Entries in the ConfigMaps of NVIDIA's MIG manager and device plugin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Division {
    /// `None` leaves MIG to someone else.
    pub mig_config: Option<String>,
    /// `None` is the plugin's default.
    pub plugin_config: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MigProgress {
    Pending,
    Done,
    Failed,
}
