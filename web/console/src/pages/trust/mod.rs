//! The keys that images must be signed with, the versions of catalog images, and an org's trust page.

pub(super) mod image_versions;
pub(super) mod org_keys;

mod keys;
mod patching;
mod pool_keys;
mod report;

use crate::routes::{Route, routes};

pub fn table() -> Vec<Route> {
    routes! {
        page "/orgs/{org}/trust" => report,
        get  "/orgs/{org}/trust/export" => report::export,
        form "/orgs/{org}/new-signing-key" => org_keys,
        post "/orgs/{org}/signing-keys/{signing_key}/delete" => org_keys::delete,
        form "/admin/signed-images" => pool_keys,
        post "/admin/pools/{pool}/signing-keys/{signing_key}/delete" => pool_keys::delete,
        form "/admin/images/{image}/versions/{number}/withdraw" => image_versions,
        post "/admin/images/{image}/versions/{number}/reinstate" => image_versions::reinstate,
    }
}
