//! Setting up a new installation.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_wire::{Page, checklist::ChecklistItem};
use utoipa_axum::routes;

use crate::{Routes, extract::Operator, reply};

const TAG: &str = "Operator: setting up";

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(get_checklist)).routes(routes!(send_test_mail))
}

/// List the steps to the first sale, and which are done.
#[utoipa::path(get, path = "/v1/admin/checklist", tag = TAG, responses((status = 200, body = Page<ChecklistItem>)))]
async fn get_checklist(State(services): State<Services>, Operator(ctx): Operator) -> Response {
    reply::whole(services.checklist(&ctx).await)
}

/// Mail yourself. If the mail server refuses, the answer says why.
#[utoipa::path(post, path = "/v1/admin/test-mail", tag = TAG, responses((status = 204)))]
async fn send_test_mail(State(services): State<Services>, Operator(ctx): Operator) -> Response {
    reply::done(services.iam.send_test_mail(&ctx).await)
}
