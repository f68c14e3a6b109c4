//! What nodes run and should run: versions, exposures, deadlines and pools' baselines.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{NodeId, PoolId, Ref};
use berth_wire::{
    Page, PageQuery,
    advisories::{
        Baseline, LaggingNode, NodeExposure, PatchDeadlines, SetBaseline, VersionCount, VersionFilter,
    },
};
use utoipa_axum::routes;

use super::advisories::TAG;
use crate::{
    Routes,
    extract::{At, Input, List, Operator, Params},
    reply,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_node_versions))
        .routes(routes!(list_node_exposures))
        .routes(routes!(get_patch_deadlines, set_patch_deadlines))
        .routes(routes!(list_baselines))
        .routes(routes!(get_baseline, set_baseline))
        .routes(routes!(list_lagging_nodes))
}

/// Count nodes by the version of each part.
#[utoipa::path(
    get, path = "/v1/admin/node-versions", tag = TAG,
    params(VersionFilter), responses((status = 200, body = Page<VersionCount>))
)]
async fn list_node_versions(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Params(filter): Params<VersionFilter>,
) -> Response {
    reply::whole(services.advisories.versions(&ctx, &filter).await)
}

/// List a node's open and past exposures to advisories, newest first.
#[utoipa::path(
    get, path = "/v1/admin/nodes/{node}/exposures", tag = TAG,
    responses((status = 200, body = Page<NodeExposure>))
)]
async fn list_node_exposures(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(node): At<Ref<NodeId>>,
) -> Response {
    reply::whole(services.advisories.node_exposures(&ctx, &node).await)
}

/// Read the days allowed for patching, by severity.
#[utoipa::path(
    get, path = "/v1/admin/patch-deadlines", tag = TAG,
    responses((status = 200, body = PatchDeadlines))
)]
async fn get_patch_deadlines(State(services): State<Services>, Operator(ctx): Operator) -> Response {
    reply::ok(services.advisories.deadlines(&ctx).await)
}

/// Set the days allowed for patching. Open advisories' deadlines move too.
#[utoipa::path(
    put, path = "/v1/admin/patch-deadlines", tag = TAG,
    request_body = PatchDeadlines, responses((status = 200, body = PatchDeadlines))
)]
async fn set_patch_deadlines(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<PatchDeadlines>,
) -> Response {
    reply::ok(services.advisories.set_deadlines(&ctx, request).await)
}

/// List each pool's baseline.
#[utoipa::path(
    get, path = "/v1/admin/baselines", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Baseline>))
)]
async fn list_baselines(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, _): List,
) -> Response {
    reply::ok(services.advisories.baselines(&ctx, &page).await)
}

/// Read a pool's baseline.
#[utoipa::path(
    get, path = "/v1/admin/pools/{pool}/baseline", tag = TAG,
    responses((status = 200, body = Baseline))
)]
async fn get_baseline(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(pool): At<Ref<PoolId>>,
) -> Response {
    reply::ok(services.advisories.baseline(&ctx, &pool).await)
}

/// Set the least versions that a pool's nodes should run.
#[utoipa::path(
    put, path = "/v1/admin/pools/{pool}/baseline", tag = TAG,
    request_body = SetBaseline, responses((status = 200, body = Baseline))
)]
async fn set_baseline(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(pool): At<Ref<PoolId>>,
    Input(request): Input<SetBaseline>,
) -> Response {
    reply::ok(services.advisories.set_baseline(&ctx, &pool, request).await)
}

/// List the nodes that are below a pool's baseline.
#[utoipa::path(
    get, path = "/v1/admin/pools/{pool}/baseline/nodes", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<LaggingNode>))
)]
async fn list_lagging_nodes(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(pool): At<Ref<PoolId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.advisories.lagging_nodes(&ctx, &pool, &page).await)
}
