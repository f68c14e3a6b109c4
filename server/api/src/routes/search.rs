//! Finding anything by its name or its id.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_kernel::Scope;
use berth_types::{OrgId, Ref};
use berth_wire::{
    Page,
    search::{Found, SearchQuery},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller, Operator, Params},
    reply,
};

const TAG: &str = "Search";

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(search_org)).routes(routes!(admin_search))
}

/// Find the 50 best matches among all that you can list in an org.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/search", tag = TAG,
    params(SearchQuery), responses((status = 200, body = Page<Found>))
)]
async fn search_org(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    Params(query): Params<SearchQuery>,
) -> Response {
    reply::whole(services.compute.search(&ctx, Scope::Org(&org), &query).await)
}

/// Find the 50 best matches among all that your operator's role can list.
#[utoipa::path(
    get, path = "/v1/admin/search", tag = TAG,
    params(SearchQuery), responses((status = 200, body = Page<Found>))
)]
async fn admin_search(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Params(query): Params<SearchQuery>,
) -> Response {
    reply::whole(services.compute.search(&ctx, Scope::Installation, &query).await)
}
