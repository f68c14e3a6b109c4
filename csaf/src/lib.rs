//! Reading CSAF 2.0 bulletins, and judging a node's software by them. It is pure.
//!
//! [`read`] boils a document down to [`Statement`]s about what a Linux GPU server runs, and [`judge`] holds one
//! node's [`Software`] against them. Whatever cannot be read, contradicts itself or is left out becomes
//! `unknown`: a node is `not_affected` only where the bulletin says so.

pub mod index;

mod bulletin;
mod document;
mod finding;
mod judge;
mod product;
mod range;
mod read;
mod software;
mod tree;
mod wording;

pub use bulletin::{Bulletin, Flaw, Statement, Status, Subject};
pub use document::{MAX_BYTES, Refusal};
pub use finding::{Assessment, Finding};
pub use judge::judge;
pub use read::read;
pub use software::{Found, Gpus, Software};

#[cfg(test)]
mod tests;
