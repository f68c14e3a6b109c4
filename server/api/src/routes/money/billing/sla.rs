//! Availability, and what is promised.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{OrgId, Ref};
use berth_wire::{
    Page, PageQuery,
    sla::{CreateSlaTerms, MonthQuery, OutageCost, SlaReport, SlaTerms},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller, Input, List, Operator, Params},
    reply,
};

const TAG: &str = "SLA";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_sla))
        .routes(routes!(list_sla_terms, create_sla_terms))
        .routes(routes!(list_outage_costs))
}

/// Read a month's availability, outages and credit so far.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/sla", tag = TAG,
    params(MonthQuery), responses((status = 200, body = SlaReport))
)]
async fn get_sla(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    Params(query): Params<MonthQuery>,
) -> Response {
    reply::ok(services.billing.sla(&ctx, &org, &query).await)
}

/// List the terms that have been set, newest first.
#[utoipa::path(
    get, path = "/v1/admin/sla-terms", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<SlaTerms>))
)]
async fn list_sla_terms(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.sla_terms(&ctx, &page).await)
}

/// Set terms for an offering, an org, both or all.
#[utoipa::path(
    post, path = "/v1/admin/sla-terms", tag = TAG,
    request_body = CreateSlaTerms, responses((status = 201, body = SlaTerms))
)]
async fn create_sla_terms(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<CreateSlaTerms>,
) -> Response {
    reply::created(services.billing.create_sla_terms(&ctx, request).await)
}

/// List what a month's outages cost, by org.
#[utoipa::path(
    get, path = "/v1/admin/outage-costs", tag = TAG,
    params(MonthQuery), responses((status = 200, body = Page<OutageCost>))
)]
async fn list_outage_costs(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Params(query): Params<MonthQuery>,
) -> Response {
    reply::whole(services.billing.outage_costs(&ctx, &query).await)
}
