//! Security advisories: taking them in, judging the fleet by them, and chasing their deadlines.
//!
//! `berth-csaf` reads a bulletin and judges one stack. This crate keeps the stacks that are in use, and a
//! verdict for each advisory and stack. Every change is made under one lock, in a `Review` that first
//! catches up with the nodes, so an import's counts are right when it answers.
//!
//! Higher services pass a transaction of any access to [`exposures`], for the open and past exposures of some nodes.

mod advisories;
mod alerts;
mod baselines;
mod feeds;
mod history;
mod import;
mod judgements;
mod listings;
mod review;
mod service;
mod stacks;
mod verdicts;

use advisories::find;
pub use berth_csaf::MAX_BYTES as MAX_BULLETIN_BYTES;
pub use history::exposures;
pub use service::{Advisories, AdvisorySettings};
