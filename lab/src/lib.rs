//! What `berth-server dev` and the tests run on: a private Postgres, a real Kubernetes control plane,
//! and simulated nodes. Nothing in production uses it.

pub mod demo;

mod client;
mod cluster;
mod control_plane;
mod fabric;
mod fleet;
mod home;
mod logo;
mod outside;
mod port;
mod postgres;
mod process;
mod programs;
mod real_node;
mod scratch;
mod world;

pub use client::{Answer, Client};
pub use cluster::{KubernetesCluster, MemoryCluster, NodeSpec, SimulatedCluster};
pub use control_plane::ControlPlane;
pub use fabric::{OpenSm, SimulatedSubnet};
pub use fleet::{Fittings, Servers, SimulatedFleet};
pub use home::Home;
pub use logo::sample_logo;
pub use outside::{
    BmcEmulator, CosignKey, IdentityProvider, Mailbox, Registry, SignatureFormat, SmtpServer, outside, stripe,
};
pub use port::free_port;
pub use postgres::{Postgres, TestDatabase};
pub use programs::{find_program, or_skip, or_skip_even_in_ci};
pub use real_node::RealNode;
pub use scratch::ScratchDir;
pub use world::{
    Fault, LAB_FABRIC, Lab, OPERATOR_EMAIL, PASSWORD, Tenant, World, WorldSettings, eventually, lab_keyring,
    lab_servers, lab_settings, within,
};
