//! Billing accounts, their ledger, and the operator's terms.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{OrgId, Ref};
use berth_wire::{
    Page, PageQuery,
    billing::{BillingAccount, BillingSettings, BillingTerms, LedgerEntry, SetAccountTerms, SetBuyer},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller, Input, List, Operator},
    reply,
};

const TAG: &str = "Billing";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_billing_account))
        .routes(routes!(set_billing_details))
        .routes(routes!(list_ledger_entries))
        .routes(routes!(list_billing_accounts))
        .routes(routes!(set_account_terms))
        .routes(routes!(get_billing_settings, set_billing_settings))
}

/// Read an org's balance, what it owes, and its terms.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/billing", tag = TAG,
    responses((status = 200, body = BillingAccount))
)]
async fn get_billing_account(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
) -> Response {
    reply::ok(services.billing.account(&ctx, &org).await)
}

/// Set the details that an org's invoices show.
#[utoipa::path(
    put, path = "/v1/orgs/{org}/billing/details", tag = TAG,
    request_body = SetBuyer, responses((status = 200, body = BillingAccount))
)]
async fn set_billing_details(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<SetBuyer>,
) -> Response {
    reply::ok(services.billing.set_buyer(&ctx, &org, request).await)
}

/// List an org's ledger entries, newest first.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/ledger", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<LedgerEntry>))
)]
async fn list_ledger_entries(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.ledger(&ctx, &org, &page).await)
}

/// List every org's account.
#[utoipa::path(
    get, path = "/v1/admin/billing-accounts", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<BillingAccount>))
)]
async fn list_billing_accounts(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.accounts(&ctx, &page).await)
}

/// Set how an org pays and is taxed.
#[utoipa::path(
    put, path = "/v1/admin/orgs/{org}/billing", tag = TAG,
    request_body = SetAccountTerms, responses((status = 200, body = BillingAccount))
)]
async fn set_account_terms(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<SetAccountTerms>,
) -> Response {
    reply::ok(services.billing.set_account_terms(&ctx, &org, request).await)
}

/// Read the seller's details, the tax rates and the periods of notice.
#[utoipa::path(
    get, path = "/v1/admin/billing", tag = TAG,
    responses((status = 200, body = BillingSettings))
)]
async fn get_billing_settings(State(services): State<Services>, Operator(ctx): Operator) -> Response {
    reply::ok(services.billing.settings(&ctx).await)
}

/// Replace them. What is left out takes its default.
#[utoipa::path(
    put, path = "/v1/admin/billing", tag = TAG,
    request_body = BillingTerms, responses((status = 200, body = BillingSettings))
)]
async fn set_billing_settings(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<BillingTerms>,
) -> Response {
    reply::ok(services.billing.set_settings(&ctx, request).await)
}
