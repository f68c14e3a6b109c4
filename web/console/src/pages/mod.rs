//! One file a page. A page has `show`; one with a form also has `submit`, which calls `show` again
//! when it is refused.

pub mod advisories;
pub mod capacity;
pub mod clusters;
pub mod fabrics;
pub mod findings;
pub mod money;
pub mod operator;
pub mod personal;
pub mod public;
pub mod rollouts;
pub mod search;
pub mod tenant;
pub mod trust;
pub mod webhooks;

mod identity;
mod shared;

/// What nearly every page uses.
mod prelude {
    pub use berth_kernel::{Permission, Result};
    pub use icondata_lu::*;
    pub use leptos::prelude::*;

    pub(crate) use crate::{
        format::*,
        frame::Page,
        http::{Operator, Person, Reply, Tenant, Visit, WHOLE, read},
        kit::*,
        paths,
    };
}
