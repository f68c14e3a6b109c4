//! An org's trust report.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_types::{OrgId, Ref};
use berth_wire::trust::{SignedTrustReport, TrustReport};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller},
    reply,
};

const TAG: &str = "Trust report";

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_trust_report)).routes(routes!(export_trust_report))
}

/// Read how an org's resources are isolated, patched and cleaned, and who has had access.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/trust-report", tag = TAG,
    responses((status = 200, body = TrustReport))
)]
async fn get_trust_report(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
) -> Response {
    reply::ok(services.compute.trust_report(&ctx, &org).await)
}

/// Download the trust report, signed with the key of the audit logs. It can be verified offline.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/trust-report/export", tag = TAG,
    responses((status = 200, body = SignedTrustReport))
)]
async fn export_trust_report(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
) -> Response {
    reply::ok(services.compute.sign_trust_report(&ctx, &org).await)
}
