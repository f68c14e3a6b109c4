//! The program on each GPU server. It dials the gateway, reports the hardware and services it.
//!
//! [`enrol`] trades a token for an [`Identity`], and [`run`] keeps a stream open with it. An agent
//! on simulated hardware spawns no tasks of its own and has no global state, so one process can
//! hold many.

mod channel;
mod commands;
mod enrolment;
mod error;
mod hardware;
mod identity;
pub mod opensm;
mod pin;
mod placement;
pub mod real;
mod reconnect;
mod reporter;
mod reports;
mod session;
mod simulated;
mod state;

pub use berth_agent_proto::v1::{Fault, Gpu, GpuVendor, Inventory};
pub use enrolment::enrol;
pub use error::{Error, Result};
pub use hardware::{Action, Attempt, Component, Condition, Device, Hardware, Installed, Step};
pub use identity::Identity;
pub use reconnect::run;
pub use reports::Reports;
pub use simulated::{Resource, SimulatedHardware, Simulation};
