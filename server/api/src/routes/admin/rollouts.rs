//! Rollouts of drivers and toolkits.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::RolloutId;
use berth_wire::{
    Page, PageQuery,
    rollouts::{CreateRollout, ResumeRollout, Rollout, RolloutNode, RolloutNodeFilter, RolloutPreview},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Input, List, Operator},
    reply,
};

const TAG: &str = "Operator: rollouts";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_rollouts, create_rollout))
        .routes(routes!(preview_rollout))
        .routes(routes!(get_rollout))
        .routes(routes!(list_rollout_nodes))
        .routes(routes!(pause_rollout))
        .routes(routes!(resume_rollout))
        .routes(routes!(cancel_rollout))
        .routes(routes!(roll_back_rollout))
}

/// List rollouts.
#[utoipa::path(get, path = "/v1/admin/rollouts", tag = TAG, params(PageQuery), responses((status = 200, body = Page<Rollout>)))]
async fn list_rollouts(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, _): List,
) -> Response {
    reply::ok(services.compute.rollouts(&ctx, &page).await)
}

/// Start a rollout.
#[utoipa::path(post, path = "/v1/admin/rollouts", tag = TAG, request_body = CreateRollout, responses((status = 201, body = Rollout)))]
async fn create_rollout(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<CreateRollout>,
) -> Response {
    reply::created(services.compute.create_rollout(&ctx, request).await)
}

/// See whom a rollout would touch, and how long it would take. It changes nothing.
#[utoipa::path(
    post, path = "/v1/admin/rollout-previews", tag = TAG,
    request_body = CreateRollout, responses((status = 200, body = RolloutPreview))
)]
async fn preview_rollout(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<CreateRollout>,
) -> Response {
    reply::ok(services.compute.preview_rollout(&ctx, &request).await)
}

/// Read a rollout.
#[utoipa::path(get, path = "/v1/admin/rollouts/{rollout}", tag = TAG, responses((status = 200, body = Rollout)))]
async fn get_rollout(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(id): At<RolloutId>,
) -> Response {
    reply::ok(services.compute.rollout(&ctx, id).await)
}

/// List a rollout's nodes, each with its step.
#[utoipa::path(
    get, path = "/v1/admin/rollouts/{rollout}/nodes", tag = TAG,
    params(RolloutNodeFilter, PageQuery), responses((status = 200, body = Page<RolloutNode>))
)]
async fn list_rollout_nodes(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(id): At<RolloutId>,
    List(page, filter): List<RolloutNodeFilter>,
) -> Response {
    reply::ok(services.compute.rollout_nodes(&ctx, id, &filter, &page).await)
}

/// Pause a rollout. The nodes that are being updated finish.
#[utoipa::path(post, path = "/v1/admin/rollouts/{rollout}/pause", tag = TAG, responses((status = 200, body = Rollout)))]
async fn pause_rollout(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(id): At<RolloutId>,
) -> Response {
    reply::ok(services.compute.pause_rollout(&ctx, id).await)
}

/// Resume a rollout, and try its failed nodes again.
#[utoipa::path(
    post, path = "/v1/admin/rollouts/{rollout}/resume", tag = TAG,
    request_body = ResumeRollout, responses((status = 200, body = Rollout))
)]
async fn resume_rollout(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(id): At<RolloutId>,
    Input(request): Input<ResumeRollout>,
) -> Response {
    reply::ok(services.compute.resume_rollout(&ctx, id, request).await)
}

/// Cancel a rollout. Its nodes keep the versions that they have.
#[utoipa::path(post, path = "/v1/admin/rollouts/{rollout}/cancel", tag = TAG, responses((status = 200, body = Rollout)))]
async fn cancel_rollout(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(id): At<RolloutId>,
) -> Response {
    reply::ok(services.compute.cancel_rollout(&ctx, id).await)
}

/// Take each node that a rollout has changed back to its previous version.
#[utoipa::path(post, path = "/v1/admin/rollouts/{rollout}/roll-back", tag = TAG, responses((status = 200, body = Rollout)))]
async fn roll_back_rollout(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(id): At<RolloutId>,
) -> Response {
    reply::ok(services.compute.roll_back(&ctx, id).await)
}
