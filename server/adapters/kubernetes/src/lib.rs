//! Runs workloads on Kubernetes: one namespace for each project, one pod for each start of an instance.
//!
//! What to ask for ([`manifest`], [`dedication`], [`division`]) and how to read the answers ([`status`]) are pure
//! functions. [`Kubernetes`] makes the calls. `docs/kubernetes.md` describes the objects.

mod add_ons;
mod check;
mod client;
mod dedication;
mod disks;
mod division;
mod driver;
mod error;
mod exec;
mod framed;
mod guard;
mod labels;
mod launch;
mod manifest;
mod nodes;
mod orchestrator;
mod quantity;
mod space;
mod status;
mod tenants;
mod warden;
mod watch;

pub use client::{ConnectError, Timeouts, client};
pub use division::{PLUGIN_CONFIG, slice_of, slice_resource};
pub use labels::{SIMULATED, selector};
pub use manifest::{disk::snapshots, gpu_resource, pod::GATE_IMAGE};
pub use orchestrator::Kubernetes;

/// Berth's account and role, the admission policies, what tenants' namespaces need, and leave to restore policies.
pub const CLUSTER_SETUP: [&str; 4] = [
    include_str!("../rbac.yaml"),
    include_str!("../admission.yaml"),
    include_str!("../tenants.yaml"),
    include_str!("../restore.yaml"),
];
pub const AUDIT_POLICY: &str = include_str!("../audit-policy.yaml");
