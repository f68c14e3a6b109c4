//! The keys that an org's or a pool's images must be signed with.

use axum::{extract::State, response::Response};
use berth_compute::{KeyHolder, Services};
use berth_types::{OrgId, PoolId, Ref, SigningKeyId};
use berth_wire::{
    Page, PageQuery,
    signing::{CreateSigningKey, SigningKey},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller, Input, List, Operator},
    reply,
};

const TAG: &str = "Signed images";
const ADMIN_TAG: &str = "Operator: images";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_signing_keys, create_signing_key))
        .routes(routes!(delete_signing_key))
        .routes(routes!(admin_list_signing_keys))
        .routes(routes!(admin_create_signing_key))
        .routes(routes!(admin_delete_signing_key))
}

/// List an org's signing keys.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/signing-keys", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<SigningKey>))
)]
async fn list_signing_keys(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.compute.signing_keys(&ctx, Some(&org), &page).await)
}

/// Add a key. From then on, the org starts only images that one of its keys has signed.
#[utoipa::path(
    post, path = "/v1/orgs/{org}/signing-keys", tag = TAG,
    request_body = CreateSigningKey, responses((status = 201, body = SigningKey))
)]
async fn create_signing_key(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<CreateSigningKey>,
) -> Response {
    reply::created(services.compute.create_signing_key(&ctx, KeyHolder::Org(&org), request).await)
}

/// Remove a key. Without any, the org requires no signature.
#[utoipa::path(
    delete, path = "/v1/orgs/{org}/signing-keys/{signing_key}", tag = TAG,
    responses((status = 204))
)]
async fn delete_signing_key(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At((org, key)): At<(Ref<OrgId>, Ref<SigningKeyId>)>,
) -> Response {
    reply::deleted(services.compute.delete_signing_key(&ctx, KeyHolder::Org(&org), &key).await)
}

/// List the signing keys of all pools.
#[utoipa::path(
    get, path = "/v1/admin/signing-keys", tag = ADMIN_TAG,
    params(PageQuery), responses((status = 200, body = Page<SigningKey>))
)]
async fn admin_list_signing_keys(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, _): List,
) -> Response {
    reply::ok(services.compute.signing_keys(&ctx, None, &page).await)
}

/// Add a key. From then on, the pool starts only images that one of its keys has signed.
#[utoipa::path(
    post, path = "/v1/admin/pools/{pool}/signing-keys", tag = ADMIN_TAG,
    request_body = CreateSigningKey, responses((status = 201, body = SigningKey))
)]
async fn admin_create_signing_key(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(pool): At<Ref<PoolId>>,
    Input(request): Input<CreateSigningKey>,
) -> Response {
    reply::created(services.compute.create_signing_key(&ctx, KeyHolder::Pool(&pool), request).await)
}

/// Remove a key. Without any, the pool requires no signature.
#[utoipa::path(
    delete, path = "/v1/admin/pools/{pool}/signing-keys/{signing_key}", tag = ADMIN_TAG,
    responses((status = 204))
)]
async fn admin_delete_signing_key(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((pool, key)): At<(Ref<PoolId>, Ref<SigningKeyId>)>,
) -> Response {
    reply::deleted(services.compute.delete_signing_key(&ctx, KeyHolder::Pool(&pool), &key).await)
}
