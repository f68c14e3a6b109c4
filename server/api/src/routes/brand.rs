//! The operator's name, logo, colour and links.

use axum::{body::Bytes, extract::State, response::Response};
use berth_compute::Services;
use berth_wire::brand::{Brand, SetBrand};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{Input, Operator},
    reply,
};

const TAG: &str = "Brand";

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_brand)).routes(routes!(set_brand)).routes(routes!(set_logo, delete_logo))
}

/// See who runs this installation, and where to ask for help.
#[utoipa::path(get, path = "/v1/brand", tag = TAG, security(()), responses((status = 200, body = Brand)))]
async fn get_brand(State(services): State<Services>) -> Response {
    reply::ok(services.iam.brand().await)
}

/// Set the name, colour and links that the console, mail and invoices carry.
#[utoipa::path(put, path = "/v1/admin/brand", tag = TAG, request_body = SetBrand, responses((status = 200, body = Brand)))]
async fn set_brand(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<SetBrand>,
) -> Response {
    reply::ok(services.iam.set_brand(&ctx, request).await)
}

/// Set the logo from a PNG, JPEG, WebP or GIF file of up to 512 KiB.
#[utoipa::path(
    put, path = "/v1/admin/brand/logo", tag = TAG,
    request_body(content = String, content_type = "application/octet-stream"), responses((status = 200, body = Brand))
)]
async fn set_logo(State(services): State<Services>, Operator(ctx): Operator, file: Bytes) -> Response {
    reply::ok(services.iam.set_logo(&ctx, Some(&file)).await)
}

/// Remove the logo.
#[utoipa::path(delete, path = "/v1/admin/brand/logo", tag = TAG, responses((status = 204)))]
async fn delete_logo(State(services): State<Services>, Operator(ctx): Operator) -> Response {
    reply::deleted(services.iam.set_logo(&ctx, None).await)
}
