//! Images.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{ImageId, Ref};
use berth_wire::{
    Page, PageQuery,
    catalog::{CreateImage, Image, ImageVersion, UpdateImage, WithdrawImageVersion},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Input, List, Operator},
    reply,
};

const TAG: &str = "Operator: images";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(admin_list_images, create_image))
        .routes(routes!(get_image, update_image))
        .routes(routes!(list_image_versions))
        .routes(routes!(withdraw_image_version))
        .routes(routes!(reinstate_image_version))
}

/// List images, retired ones too.
#[utoipa::path(
    get, path = "/v1/admin/images", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Image>))
)]
async fn admin_list_images(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, _): List,
) -> Response {
    reply::ok(services.catalog.all_images(&ctx, &page).await)
}

/// Add an image.
#[utoipa::path(
    post, path = "/v1/admin/images", tag = TAG,
    request_body = CreateImage, responses((status = 201, body = Image))
)]
async fn create_image(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<CreateImage>,
) -> Response {
    reply::created(services.catalog.create_image(&ctx, request).await)
}

/// Read an image.
#[utoipa::path(get, path = "/v1/admin/images/{image}", tag = TAG, responses((status = 200, body = Image)))]
async fn get_image(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(image): At<Ref<ImageId>>,
) -> Response {
    reply::ok(services.catalog.image(&ctx, &image).await)
}

/// Change or retire an image.
#[utoipa::path(
    patch, path = "/v1/admin/images/{image}", tag = TAG,
    request_body = UpdateImage, responses((status = 200, body = Image))
)]
async fn update_image(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(image): At<Ref<ImageId>>,
    Input(request): Input<UpdateImage>,
) -> Response {
    reply::ok(services.catalog.update_image(&ctx, &image, request).await)
}

/// List an image's versions, newest first.
#[utoipa::path(
    get, path = "/v1/admin/images/{image}/versions", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<ImageVersion>))
)]
async fn list_image_versions(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(image): At<Ref<ImageId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.catalog.image_versions(&ctx, &image, &page).await)
}

/// Withdraw a version. It takes no more orders, and the tenants who have it are told.
#[utoipa::path(
    post, path = "/v1/admin/images/{image}/versions/{number}/withdraw", tag = TAG,
    request_body = WithdrawImageVersion, responses((status = 200, body = ImageVersion))
)]
async fn withdraw_image_version(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((image, number)): At<(Ref<ImageId>, i32)>,
    Input(request): Input<WithdrawImageVersion>,
) -> Response {
    reply::ok(services.catalog.withdraw_image_version(&ctx, &image, number, request).await)
}

/// Take a version's withdrawal back.
#[utoipa::path(
    post, path = "/v1/admin/images/{image}/versions/{number}/reinstate", tag = TAG,
    responses((status = 200, body = ImageVersion))
)]
async fn reinstate_image_version(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((image, number)): At<(Ref<ImageId>, i32)>,
) -> Response {
    reply::ok(services.catalog.reinstate_image_version(&ctx, &image, number).await)
}
