//! The networks between nodes: how they are cabled, and keeping orgs apart on them.
//!
//! Compute says where each node belongs, with [`join`] and [`leave`]. A round then turns all such wishes
//! into a [`Plan`], a subnet manager applies it and reads the ports back, and only what was read counts.
//! Berth calls UFM itself, while OpenSM's agent fetches its plans through the gateway. Every change to a
//! fabric is made under the fabric's lock, which is taken after any org's or node's.

mod agent;
mod fabrics;
mod guid;
mod invariants;
mod listings;
mod manager;
mod members;
mod ports;
mod rounds;
mod service;
mod survey;
mod topology;
mod ufm;

pub use agent::{AgentIdentity, SubnetAgent};
pub use guid::Guid;
pub use invariants::invariants;
pub use manager::{DEFAULT_KEY, FULL, Plan, PortKeys, Report, Subnet, SubnetManager, UfmAccess};
pub use members::{Attachment, MembersSettled, Membership, attachments, join, leave, membership};
pub use service::{FabricSettings, Fabrics};
