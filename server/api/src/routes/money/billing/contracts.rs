//! What the operator agrees with one org.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{ChargeId, CommitmentId, DealId, OrgId, Ref};
use berth_wire::{
    Page, PageQuery,
    contracts::{Charge, Commitment, CreateCharge, CreateCommitment, CreateCredit, CreateDeal, Credit, Deal},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller, Input, List, Operator},
    reply,
};

const TAG: &str = "Agreements";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_deals))
        .routes(routes!(create_deal))
        .routes(routes!(end_deal))
        .routes(routes!(list_credits))
        .routes(routes!(create_credit))
        .routes(routes!(list_commitments))
        .routes(routes!(create_commitment))
        .routes(routes!(end_commitment))
        .routes(routes!(list_charges))
        .routes(routes!(create_charge))
        .routes(routes!(end_charge))
}

/// List an org's negotiated prices and discounts.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/deals", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Deal>))
)]
async fn list_deals(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.deals(&ctx, &org, &page).await)
}

/// Agree a price or a discount.
#[utoipa::path(
    post, path = "/v1/admin/orgs/{org}/deals", tag = TAG,
    request_body = CreateDeal, responses((status = 201, body = Deal))
)]
async fn create_deal(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<CreateDeal>,
) -> Response {
    reply::created(services.billing.create_deal(&ctx, &org, request).await)
}

/// End a price or a discount now.
#[utoipa::path(
    delete, path = "/v1/admin/orgs/{org}/deals/{deal}", tag = TAG,
    responses((status = 204))
)]
async fn end_deal(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((org, id)): At<(Ref<OrgId>, DealId)>,
) -> Response {
    reply::deleted(services.billing.end_deal(&ctx, &org, id).await)
}

/// List an org's promotional credit.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/credits", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Credit>))
)]
async fn list_credits(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.credits(&ctx, &org, &page).await)
}

/// Give promotional credit.
#[utoipa::path(
    post, path = "/v1/admin/orgs/{org}/credits", tag = TAG,
    request_body = CreateCredit, responses((status = 201, body = Credit))
)]
async fn create_credit(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<CreateCredit>,
) -> Response {
    reply::created(services.billing.create_credit(&ctx, &org, request).await)
}

/// List an org's commitments to a minimum spend.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/commitments", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Commitment>))
)]
async fn list_commitments(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.commitments(&ctx, &org, &page).await)
}

/// Agree a minimum spend for each month.
#[utoipa::path(
    post, path = "/v1/admin/orgs/{org}/commitments", tag = TAG,
    request_body = CreateCommitment, responses((status = 201, body = Commitment))
)]
async fn create_commitment(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<CreateCommitment>,
) -> Response {
    reply::created(services.billing.create_commitment(&ctx, &org, request).await)
}

/// Release an org from the periods that are not yet invoiced.
#[utoipa::path(
    delete, path = "/v1/admin/orgs/{org}/commitments/{commitment}", tag = TAG,
    responses((status = 204))
)]
async fn end_commitment(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((org, id)): At<(Ref<OrgId>, CommitmentId)>,
) -> Response {
    reply::deleted(services.billing.end_commitment(&ctx, &org, id).await)
}

/// List an org's one-off and recurring charges.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/charges", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Charge>))
)]
async fn list_charges(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.charges(&ctx, &org, &page).await)
}

/// Add a line to the next invoice, or to every one.
#[utoipa::path(
    post, path = "/v1/admin/orgs/{org}/charges", tag = TAG,
    request_body = CreateCharge, responses((status = 201, body = Charge))
)]
async fn create_charge(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<CreateCharge>,
) -> Response {
    reply::created(services.billing.create_charge(&ctx, &org, request).await)
}

/// Take a line off the invoices that are not yet final.
#[utoipa::path(
    delete, path = "/v1/admin/orgs/{org}/charges/{charge}", tag = TAG,
    responses((status = 204))
)]
async fn end_charge(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((org, id)): At<(Ref<OrgId>, ChargeId)>,
) -> Response {
    reply::deleted(services.billing.end_charge(&ctx, &org, id).await)
}
