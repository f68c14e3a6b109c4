//! Budgets, an org's standing, and closing an org.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{BudgetId, OrgId, Ref};
use berth_wire::{
    Page, PageQuery,
    spending::{
        AccountStanding, Arrears, Budget, CloseOrg, Closing, CreateBudget, Destroyed, Spending, StateReason,
        UpdateBudget,
    },
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller, Input, List, Operator},
    reply,
};

const TAG: &str = "Spending";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_spending))
        .routes(routes!(list_budgets, create_budget))
        .routes(routes!(get_budget, update_budget, delete_budget))
        .routes(routes!(request_closing, cancel_closing))
        .routes(routes!(list_destroyed))
        .routes(routes!(list_arrears))
        .routes(routes!(suspend_org))
        .routes(routes!(restore_org))
}

/// Read an org's forecast, how long its funds last, and its standing.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/spending", tag = TAG,
    responses((status = 200, body = Spending))
)]
async fn get_spending(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
) -> Response {
    reply::ok(services.compute.spending(&ctx, &org).await)
}

/// List the budgets of an org and its projects.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/budgets", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Budget>))
)]
async fn list_budgets(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.compute.budgets(&ctx, &org, &page).await)
}

/// Set a monthly budget for the org or a project.
#[utoipa::path(
    post, path = "/v1/orgs/{org}/budgets", tag = TAG,
    request_body = CreateBudget, responses((status = 201, body = Budget))
)]
async fn create_budget(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<CreateBudget>,
) -> Response {
    reply::created(services.compute.create_budget(&ctx, &org, request).await)
}

/// Read a budget.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/budgets/{budget}", tag = TAG,
    responses((status = 200, body = Budget))
)]
async fn get_budget(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At((org, budget)): At<(Ref<OrgId>, BudgetId)>,
) -> Response {
    reply::ok(services.compute.budget(&ctx, &org, budget).await)
}

/// Change a budget.
#[utoipa::path(
    patch, path = "/v1/orgs/{org}/budgets/{budget}", tag = TAG,
    request_body = UpdateBudget, responses((status = 200, body = Budget))
)]
async fn update_budget(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At((org, budget)): At<(Ref<OrgId>, BudgetId)>,
    Input(request): Input<UpdateBudget>,
) -> Response {
    reply::ok(services.compute.update_budget(&ctx, &org, budget, request).await)
}

/// Delete a budget.
#[utoipa::path(
    delete, path = "/v1/orgs/{org}/budgets/{budget}", tag = TAG,
    responses((status = 204))
)]
async fn delete_budget(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At((org, budget)): At<(Ref<OrgId>, BudgetId)>,
) -> Response {
    reply::deleted(services.compute.delete_budget(&ctx, &org, budget).await)
}

/// Close an org after time to fetch its data.
///
/// Its instances, volumes, snapshots and secrets are then destroyed. Asking again sets another time.
#[utoipa::path(
    post, path = "/v1/orgs/{org}/closing", tag = TAG,
    request_body = CloseOrg, responses((status = 200, body = Closing))
)]
async fn request_closing(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<CloseOrg>,
) -> Response {
    reply::ok(services.compute.request_closing(&ctx, &org, request).await)
}

/// Cancel a closing, before its data is destroyed.
#[utoipa::path(
    delete, path = "/v1/orgs/{org}/closing", tag = TAG,
    responses((status = 204))
)]
async fn cancel_closing(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
) -> Response {
    reply::deleted(services.compute.cancel_closing(&ctx, &org).await)
}

/// List what was destroyed because the org closed or did not pay.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/destroyed", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Destroyed>))
)]
async fn list_destroyed(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, _): List,
) -> Response {
    reply::ok(services.compute.destroyed(&ctx, &org, &page).await)
}

/// List the orgs that are behind with paying, at their credit limit, or suspended.
#[utoipa::path(
    get, path = "/v1/admin/arrears", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<Arrears>))
)]
async fn list_arrears(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, _): List,
) -> Response {
    reply::ok(services.compute.arrears(&ctx, &page).await)
}

/// Stop an org's instances and refuse its orders, until it is restored.
#[utoipa::path(
    post, path = "/v1/admin/orgs/{org}/suspend", tag = TAG,
    request_body = StateReason, responses((status = 200, body = AccountStanding))
)]
async fn suspend_org(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<StateReason>,
) -> Response {
    reply::ok(services.compute.suspend_org(&ctx, &org, request).await)
}

/// End an org's suspension.
#[utoipa::path(
    post, path = "/v1/admin/orgs/{org}/restore", tag = TAG,
    request_body = StateReason, responses((status = 200, body = AccountStanding))
)]
async fn restore_org(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(org): At<Ref<OrgId>>,
    Input(request): Input<StateReason>,
) -> Response {
    reply::ok(services.compute.restore_org(&ctx, &org, request).await)
}
