//! Real agents against the real gateway and fleet, over mTLS on loopback and on a real Postgres.
//! Only the GPUs are simulated, and the tests say what Kubernetes would.

#![allow(clippy::unwrap_used)]

mod agent;
mod cleaning;
mod enrolment;
mod faults;
mod identity;
mod program;
mod readings;
mod sale;
mod silence;
mod site;
mod streams;
