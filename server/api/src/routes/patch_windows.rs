//! The windows in which rollouts restart an org's instances.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{IncidentId, OrgId, Ref};
use berth_wire::{
    Page,
    rollouts::{MoveWindow, PatchWindow},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller, Input},
    reply,
};

const TAG: &str = "Hardware";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_patch_windows))
        .routes(routes!(get_patch_window))
        .routes(routes!(move_patch_window))
}

/// List the windows in which the org's instances are restarted for an update.
#[utoipa::path(get, path = "/v1/orgs/{org}/patch-windows", tag = TAG, responses((status = 200, body = Page<PatchWindow>)))]
async fn list_patch_windows(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
) -> Response {
    reply::whole(services.compute.patch_windows(&ctx, &org).await)
}

/// Read a patch window.
#[utoipa::path(get, path = "/v1/orgs/{org}/patch-windows/{window}", tag = TAG, responses((status = 200, body = PatchWindow)))]
async fn get_patch_window(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At((org, window)): At<(Ref<OrgId>, IncidentId)>,
) -> Response {
    reply::ok(services.compute.patch_window(&ctx, &org, window).await)
}

/// Move a patch window, within its deadline.
#[utoipa::path(
    post, path = "/v1/orgs/{org}/patch-windows/{window}/move", tag = TAG,
    request_body = MoveWindow, responses((status = 200, body = PatchWindow))
)]
async fn move_patch_window(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At((org, window)): At<(Ref<OrgId>, IncidentId)>,
    Input(request): Input<MoveWindow>,
) -> Response {
    reply::ok(services.compute.move_window(&ctx, &org, window, request).await)
}
