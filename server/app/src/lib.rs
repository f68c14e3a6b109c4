//! `berth-server`: configuration, wiring, and the commands. It is a library so that the benchmark can run `serve` on a
//! simulated fleet.

mod commands;
mod config;
mod dev;
mod doctor;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod memory;
mod replica;
mod serve;
mod tls;
mod upkeep;
mod verify_audit;

pub use commands::main;
pub use replica::allow_many_connections;
pub use serve::{StandIns, serve_on};
