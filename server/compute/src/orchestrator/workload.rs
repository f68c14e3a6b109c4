//! What to run, and what has become of it.

use std::collections::BTreeMap;

use berth_types::{InstanceId, OrgId, ProjectId, Secret, VolumeId};
use berth_wire::catalog::GpuVendor;
use time::OffsetDateTime;

use super::Member;

/// Where every workload has a directory that it can write to.
pub const HOME: &str = "/home/berth";
/// Where a workload with a helper image has `berth-helper`.
pub const HELPER: &str = "/.berth/berth-helper";

/// Why a workload whose image cannot be pulled is still starting.
pub const NO_IMAGE: &str = "Its image could not be fetched. Check its name and tag, and for a private one, the project's registry login.";
pub const WRONG_PROCESSOR: &str = "Its image is not built for this node's kind of processor.";
pub const NO_COMMAND: &str = "Its image has no command, and the order gives none.";

/// One start of one instance. Every start has a workload of its own, so a late report about an
/// earlier one cannot be taken for news of the present one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadKey {
    pub project: ProjectId,
    pub instance: InstanceId,
    /// Counts the instance's starts and relaunches, from 1.
    pub run: i32,
}

impl WorkloadKey {
    pub fn namespace(&self) -> String {
        project_namespace(self.project)
    }

    pub fn pod(&self) -> String {
        format!("{}-{}", self.instance, self.run).replace('_', "-")
    }

    /// As the node's agent knows it.
    pub fn holder(&self) -> String {
        format!("{}/{}", self.namespace(), self.pod())
    }
}

pub fn project_namespace(project: ProjectId) -> String {
    format!("berth-{project}").replace('_', "-")
}

pub fn project_of_namespace(namespace: &str) -> Option<ProjectId> {
    namespace.strip_prefix("berth-")?.replace('-', "_").parse().ok()
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub key: WorkloadKey,
    pub org: OrgId,
    /// The only node that it may run on.
    pub node: String,
    /// Whether that node is dedicated to the org.
    pub dedicated: bool,
    /// Whether it waits, once it has its devices, until [`Orchestrator::open_gate`].
    pub gated: bool,
    pub image: String,
    /// Replaces the image's entry point unless empty.
    pub command: Vec<String>,
    pub helper_image: Option<String>,
    pub runtime_class: Option<String>,
    pub gpu_vendor: GpuVendor,
    /// A MIG profile or [`berth_wire::layout::TIME_SLICE`], if `gpus` counts slices.
    pub slice: Option<String>,
    /// Where its GPUs are claimed, unless they come from a device plugin.
    pub device_class: Option<String>,
    pub gpus: i32,
    pub cpus: i32,
    pub memory_gib: i32,
    /// A backstop for the project's space. Admission has already enforced the real quotas.
    pub project_gpu_limit: i32,
    /// Whether the project's space must admit root, for this workload or another.
    pub project_has_root: bool,
    pub network: Network,
    pub contents: Contents,
}

/// What is in its container, besides the image.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// The project's other workloads reach it as `NAME.instances`.
    pub hostname: Option<String>,
    /// Whether the image is the tenant's choice. It is then never taken from the node's cache unasked,
    /// where another org's password may have put it.
    pub own_image: bool,
    pub login: Option<Login>,
    pub env: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, Secret>,
    /// It runs before the command.
    pub script: Option<String>,
    pub token: Option<Secret>,
    /// Whether it runs once, and is not restarted.
    pub job: bool,
    pub user: User,
    pub home: Option<VolumeId>,
    pub mounts: Vec<Mount>,
    pub shared_memory_gib: Option<i32>,
    pub scratch_gib: Option<i32>,
    pub member: Option<Member>,
}

#[derive(Clone, Debug)]
pub struct Login {
    pub registry: String,
    pub username: String,
    pub password: Secret,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum User {
    #[default]
    Plain,
    /// On a dedicated node, or in a sandbox.
    Root,
    RootInUserNamespace,
}

/// A volume, at `/mnt/NAME`.
#[derive(Clone, Debug)]
pub struct Mount {
    pub volume: VolumeId,
    pub name: String,
    pub read_only: bool,
}

/// What a project's workloads can reach besides each other, DNS and the internet, and who can reach them.
#[derive(Clone, Debug, Default)]
pub struct Network {
    pub version: i64,
    pub mail: bool,
    /// Public networks that do not count as the internet.
    pub blocked: Vec<String>,
    pub outgoing: Vec<Peer>,
    pub incoming: Vec<Peer>,
}

#[derive(Clone, Copy, Debug)]
pub struct Peer {
    pub project: ProjectId,
    /// A TCP port, or else anything.
    pub port: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkloadState {
    /// The tenant's code has not run yet. `reason` is set when something is in the way.
    Starting {
        reason: Option<String>,
    },
    /// Its node has it, and nothing of the tenant's can run until its gate is opened.
    Gated,
    /// It is a cluster's member, whose check is running.
    Checking,
    /// The tenant's code has started, or for a cluster's member, can.
    Running,
    /// As `Running`, and that code has ended and been restarted, or soon will be.
    Restarted {
        reason: String,
    },
    /// It will never run again, by the tenant's own doing: its job is over, or it has filled its disk.
    Finished(Ending),
    /// It will never run again, for a reason that is not the tenant's code.
    Ended {
        reason: String,
    },
    Terminating,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub exit_code: Option<i32>,
    pub reason: String,
    /// In real time.
    pub at: Option<OffsetDateTime>,
}
