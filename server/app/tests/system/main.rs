//! The `berth-server` binary, run as its users run it.
#![allow(clippy::unwrap_used, reason = "a failed step should fail its test")]

mod attachments;
mod chaos;
mod cli;
mod clusters;
mod config;
mod containers;
mod dev;
mod getting_in;
mod journey;
mod kubectl;
mod operating;
mod process;
mod queries;
mod real_clusters;
mod registry;
mod rollouts;
mod secrets;
mod serve;
mod shop;
mod worker;
