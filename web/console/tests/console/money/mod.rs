//! The pages about money, by subject. Each adds its own to the walk.

mod billing;
mod costs;
mod payments;
mod spending;

use anyhow::Result;
use berth_lab::{Tenant, World};

use crate::access::audiences::Needs;

pub const IN_ORGS: [Needs; 4] = [billing::IN_ORGS, costs::IN_ORGS, payments::IN_ORGS, spending::IN_ORGS];
pub const IN_ADMIN: [Needs; 4] = [billing::IN_ADMIN, costs::IN_ADMIN, payments::IN_ADMIN, spending::IN_ADMIN];

pub async fn furnish(world: &World, tenant: &Tenant) -> Result<Vec<(&'static str, String)>> {
    Ok([
        billing::furnish(world, tenant).await?,
        payments::furnish(world, tenant).await?,
        spending::furnish(world, tenant).await?,
    ]
    .concat())
}
