//! GPU servers: where they stand, how they join, what they hold, and what keeps them from sale.
//!
//! A node has three witnesses: its agent, its Kubernetes cluster and its BMC. Whatever one of them
//! finds wrong becomes a hold, and a node without holds is on sale. The gateway speaks for agents,
//! through [`Fleet::enrol`] and [`AgentStream`]; compute speaks for clusters, through
//! [`Fleet::observe_cluster`], and decides what is done about faults. Every change to a node is
//! made under the node's lock.

pub mod cleaning;
pub mod commands;
pub mod estate;
pub mod faults;
pub mod holds;
pub mod nodes;
pub mod power;
pub mod ratings;
pub mod receipts;
pub mod samples;
pub mod sheet;
pub mod validation;

mod add_ons;
mod authority;
mod cluster;
mod enrolments;
mod holders;
mod identity;
mod import;
mod invariants;
mod inventory;
mod presence;
mod readings;
mod service;
mod silence;
mod stream;
mod xid;

pub use add_ons::{AddOns, StackChanged};
pub use authority::{Certified, ProvenKey, ServerIdentity};
pub use cleaning::CleaningDone;
pub use cluster::ClusterNode;
pub use holders::Holder;
pub use identity::{NodeIdentity, retire};
pub use invariants::invariants;
pub use inventory::Inventory;
pub use nodes::NodeChanged;
pub use service::{Fleet, FleetSettings};
pub use stream::AgentStream;
pub use xid::Recovery;
