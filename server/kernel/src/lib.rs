//! The mechanisms that every service uses, one of each.
//!
//! A service function takes a [`Ctx`], asks the [`Store`] for a transaction with a [`Permission`]
//! and a [`Scope`], and commits it with an audit [`Event`]. Work that outlives the request goes
//! into the [`work`] queue or the [`outbox`], and runs under [`Tasks`].

pub mod audit;
pub mod egress;
pub mod mail;
pub mod metrics;
pub mod outbox;
pub mod token;
pub mod work;

mod authorize;
mod check;
mod clock;
mod context;
mod crowd;
mod error;
mod export;
mod idempotency;
mod keyring;
mod pace;
mod paging;
mod permission;
mod pools;
mod rate_limit;
mod schema;
mod signal;
mod store;
mod tasks;
mod transaction;
mod turns;

pub use audit::{Event, Exempt};
pub use authorize::Scope;
pub use berth_wire::access::Permission;
pub use check::Check;
pub use clock::{Clock, ClockSetting};
pub use context::{Actor, Barrier, Credential, Ctx, Grant, Identity, Operator, Origin};
pub use error::{Error, OnConstraint, Result, check_count, check_range};
pub use export::{Export, csv_rows};
pub use idempotency::Idempotency;
pub use keyring::{Keyring, reseal};
pub use pace::Pace;
pub use paging::Paging;
pub use permission::{Holdings, Permissions};
pub use rate_limit::RateLimit;
pub use schema::migrate;
pub use signal::{Signal, Subscription};
pub use store::{Store, StoreSettings, Verifier};
pub use tasks::Tasks;
pub use transaction::{Tx, WriteTx};
pub use turns::{Turn, Turns};
