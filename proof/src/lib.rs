//! Checking what an installation has signed: audit logs, cleaning receipts and trust reports.
//!
//! The server and the CLI both use this, so it knows neither the database nor the network.

pub mod audit;
pub mod receipt;
pub mod trust;
