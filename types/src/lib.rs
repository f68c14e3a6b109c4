//! Ids, names, money and times: the small, stable vocabulary of every other crate.
//!
//! Each type checks its text when it is parsed, so a value that exists is valid.

mod advisory;
mod colour;
mod container;
mod id;
mod money;
mod name;
mod net;
mod secret;
mod stack;
mod text;
mod textual;
mod time;
mod zone;

pub use advisory::{AdvisorySeverity, AdvisoryVerdict};
pub use colour::Colour;
pub use container::{ImageReference, Repository, ResourceName, Script, VariableName, VariableValue};
pub use id::*;
pub use money::{Amount, Currency};
pub use name::{Name, NodeName, ObjectName, Ref};
pub use net::{Domain, Network, WebUrl, network};
pub use secret::Secret;
pub use stack::{Component, Version};
pub use text::{CommandWord, Country, DisplayName, Email, MigProfile, Note, printable};
pub use textual::ParseError;
pub use time::{Day, StatedTime, add_months, month_start, next_month_start, rfc3339};
pub use zone::TimeZone;

#[doc(hidden)]
pub mod macro_support {
    pub use serde;
    #[cfg(feature = "server")]
    pub use sqlx;
    pub use utoipa;

    pub use crate::textual::{enum_schema, string_schema};
}
