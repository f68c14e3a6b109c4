//! Invoices and credit notes.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_kernel::Scope;
use berth_types::{InvoiceId, OrgId, Ref};
use berth_wire::{
    Page, PageQuery,
    invoices::{
        ApproveInvoice, CreateCreditNote, Invoice, InvoiceFilter, LineInterval, LineResource, Statement,
    },
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Caller, Input, List, Operator},
    reply,
};

const TAG: &str = "Invoices";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_invoices))
        .routes(routes!(get_invoice))
        .routes(routes!(list_line_resources))
        .routes(routes!(list_line_intervals))
        .routes(routes!(get_upcoming_invoice))
        .routes(routes!(admin_list_invoices))
        .routes(routes!(approve_invoice))
        .routes(routes!(create_credit_note))
}

/// List an org's invoices or credit notes, newest first.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/invoices", tag = TAG,
    params(InvoiceFilter, PageQuery), responses((status = 200, body = Page<Invoice>))
)]
async fn list_invoices(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
    List(page, filter): List<InvoiceFilter>,
) -> Response {
    reply::ok(services.billing.invoices(&ctx, Scope::Org(&org), &filter, &page).await)
}

/// Read an invoice or a credit note.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/invoices/{invoice}", tag = TAG,
    responses((status = 200, body = Invoice))
)]
async fn get_invoice(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At((org, id)): At<(Ref<OrgId>, InvoiceId)>,
) -> Response {
    reply::ok(services.billing.invoice(&ctx, &org, id).await)
}

/// List the instances or volumes under a line. Lines count from 1.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/invoices/{invoice}/lines/{line}/resources", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<LineResource>))
)]
async fn list_line_resources(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(line): At<(Ref<OrgId>, InvoiceId, usize)>,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.line_resources(&ctx, &line, &page).await)
}

/// List the intervals of one of them, by its id.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/invoices/{invoice}/lines/{line}/resources/{metered}/intervals", tag = TAG,
    params(PageQuery), responses((status = 200, body = Page<LineInterval>))
)]
async fn list_line_intervals(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(resource): At<(Ref<OrgId>, InvoiceId, usize, String)>,
    List(page, _): List,
) -> Response {
    reply::ok(services.billing.line_intervals(&ctx, &resource, &page).await)
}

/// Read what the time that is not yet invoiced comes to, with credits and tax.
#[utoipa::path(
    get, path = "/v1/orgs/{org}/upcoming-invoice", tag = TAG,
    responses((status = 200, body = Statement))
)]
async fn get_upcoming_invoice(
    State(services): State<Services>,
    Caller(ctx): Caller,
    At(org): At<Ref<OrgId>>,
) -> Response {
    reply::ok(services.billing.upcoming_invoice(&ctx, &org).await)
}

/// List every org's invoices, drafts or credit notes.
#[utoipa::path(
    get, path = "/v1/admin/invoices", tag = TAG,
    params(InvoiceFilter, PageQuery), responses((status = 200, body = Page<Invoice>))
)]
async fn admin_list_invoices(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, filter): List<InvoiceFilter>,
) -> Response {
    reply::ok(services.billing.invoices(&ctx, Scope::Installation, &filter, &page).await)
}

/// Make a draft final, and send it.
#[utoipa::path(
    post, path = "/v1/admin/orgs/{org}/invoices/{invoice}/approve", tag = TAG,
    request_body = ApproveInvoice, responses((status = 200, body = Invoice))
)]
async fn approve_invoice(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((org, id)): At<(Ref<OrgId>, InvoiceId)>,
    Input(request): Input<ApproveInvoice>,
) -> Response {
    reply::ok(services.billing.approve_invoice(&ctx, &org, id, request).await)
}

/// Credit a final invoice, wholly or in part.
#[utoipa::path(
    post, path = "/v1/admin/orgs/{org}/invoices/{invoice}/credit-notes", tag = TAG,
    request_body = CreateCreditNote, responses((status = 201, body = Invoice))
)]
async fn create_credit_note(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((org, id)): At<(Ref<OrgId>, InvoiceId)>,
    Input(request): Input<CreateCreditNote>,
) -> Response {
    reply::created(services.billing.create_credit_note(&ctx, &org, id, request).await)
}
