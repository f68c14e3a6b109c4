//! Findings, and each cluster's audit webhook.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{ClusterId, FindingId, Ref};
use berth_wire::{
    Page, PageQuery,
    findings::{AcknowledgeFinding, AuditWebhook, FindingFilter, SecurityFinding},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Input, List, Nothing, Operator},
    reply,
};

const TAG: &str = "Operator: findings";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_findings))
        .routes(routes!(get_finding))
        .routes(routes!(acknowledge_finding))
        .routes(routes!(get_audit_webhook, create_audit_webhook, delete_audit_webhook))
}

/// List drift and signs of abuse, newest first.
#[utoipa::path(
    get, path = "/v1/admin/findings", tag = TAG,
    params(FindingFilter, PageQuery), responses((status = 200, body = Page<SecurityFinding>))
)]
async fn list_findings(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, filter): List<FindingFilter>,
) -> Response {
    reply::ok(services.compute.findings(&ctx, &filter, &page).await)
}

/// Read a finding.
#[utoipa::path(
    get, path = "/v1/admin/findings/{finding}", tag = TAG,
    responses((status = 200, body = SecurityFinding))
)]
async fn get_finding(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(id): At<FindingId>,
) -> Response {
    reply::ok(services.compute.finding(&ctx, id).await)
}

/// Acknowledge a finding, with a note.
///
/// An `order_burst` needs `finance.manage`, and any other `fleet.manage`.
#[utoipa::path(
    post, path = "/v1/admin/findings/{finding}/acknowledge", tag = TAG,
    request_body = AcknowledgeFinding, responses((status = 200, body = SecurityFinding))
)]
async fn acknowledge_finding(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(id): At<FindingId>,
    Input(request): Input<AcknowledgeFinding>,
) -> Response {
    reply::ok(services.compute.acknowledge_finding(&ctx, id, request).await)
}

/// See whether a cluster's API server sends its audit events.
#[utoipa::path(
    get, path = "/v1/admin/clusters/{cluster}/audit-webhook", tag = TAG,
    responses((status = 200, body = AuditWebhook))
)]
async fn get_audit_webhook(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(cluster): At<Ref<ClusterId>>,
) -> Response {
    reply::ok(services.compute.audit_webhook(&ctx, &cluster).await)
}

/// Make the configuration with which a cluster's API server sends its audit events.
///
/// Its token replaces any earlier one at once.
#[utoipa::path(
    post, path = "/v1/admin/clusters/{cluster}/audit-webhook", tag = TAG,
    responses((status = 201, body = AuditWebhook))
)]
async fn create_audit_webhook(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(cluster): At<Ref<ClusterId>>,
    _: Input<Nothing>,
) -> Response {
    reply::created(services.compute.create_audit_webhook(&ctx, &cluster).await)
}

/// Revoke the token of a cluster's audit webhook.
#[utoipa::path(
    delete, path = "/v1/admin/clusters/{cluster}/audit-webhook", tag = TAG,
    responses((status = 204))
)]
async fn delete_audit_webhook(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(cluster): At<Ref<ClusterId>>,
) -> Response {
    reply::deleted(services.compute.delete_audit_webhook(&ctx, &cluster).await)
}
