//! Security advisories: their verdicts, operators' judgements, and the feeds that they come from.

use axum::{
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    response::Response,
};
use berth_compute::Services;
use berth_types::{AdvisoryId, FeedId, JudgementId, NodeId, Ref};
use berth_wire::{
    Page, PageQuery,
    advisories::{
        Advisory, AdvisoryFeed, AdvisoryFilter, AdvisoryNode, AdvisoryNodeFilter, CreateAdvisoryFeed,
        CreateJudgement, EnterAdvisory, ExposureCounts, FlawVerdict, Judgement,
    },
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{At, Input, List, Operator},
    reply,
};

pub(super) const TAG: &str = "Operator: advisories";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_advisories, import_advisory))
        .routes(routes!(enter_advisory))
        .routes(routes!(get_advisory, withdraw_advisory))
        .routes(routes!(get_advisory_exposure))
        .routes(routes!(list_advisory_nodes))
        .routes(routes!(list_advisory_flaws))
        .routes(routes!(list_judgements, create_judgement))
        .routes(routes!(delete_judgement))
        .routes(routes!(list_advisory_feeds, create_advisory_feed))
        .routes(routes!(check_advisory_feed))
        .routes(routes!(delete_advisory_feed))
        .layer(DefaultBodyLimit::max(berth_advisories::MAX_BULLETIN_BYTES))
}

/// List advisories, the last to come in first.
#[utoipa::path(
    get, path = "/v1/admin/advisories", tag = TAG,
    params(PageQuery, AdvisoryFilter), responses((status = 200, body = Page<Advisory>))
)]
async fn list_advisories(
    State(services): State<Services>,
    Operator(ctx): Operator,
    List(page, filter): List<AdvisoryFilter>,
) -> Response {
    reply::ok(services.advisories.advisories(&ctx, &filter, &page).await)
}

/// Import a CSAF 2.0 document of up to 4 MiB. A revision replaces its advisory and keeps the id; an older one is refused.
#[utoipa::path(
    post, path = "/v1/admin/advisories", tag = TAG,
    request_body(content = Object, content_type = "application/json"), responses((status = 201, body = Advisory))
)]
async fn import_advisory(State(services): State<Services>, Operator(ctx): Operator, file: Bytes) -> Response {
    reply::created(services.advisories.import(&ctx, &file).await)
}

/// Enter an advisory by hand.
#[utoipa::path(
    post, path = "/v1/admin/advisory-entries", tag = TAG,
    request_body = EnterAdvisory, responses((status = 201, body = Advisory))
)]
async fn enter_advisory(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<EnterAdvisory>,
) -> Response {
    reply::created(services.advisories.enter(&ctx, request).await)
}

/// Read an advisory, by its id or by its publisher's.
#[utoipa::path(
    get, path = "/v1/admin/advisories/{advisory}", tag = TAG,
    responses((status = 200, body = Advisory))
)]
async fn get_advisory(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(advisory): At<Ref<AdvisoryId>>,
) -> Response {
    reply::ok(services.advisories.advisory(&ctx, &advisory).await)
}

/// Withdraw an advisory. Nodes keep it in their history.
#[utoipa::path(
    delete, path = "/v1/admin/advisories/{advisory}", tag = TAG,
    responses((status = 204))
)]
async fn withdraw_advisory(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(advisory): At<Ref<AdvisoryId>>,
) -> Response {
    reply::deleted(services.advisories.withdraw(&ctx, &advisory).await)
}

/// Count the nodes that an advisory affects, does not affect, and may affect.
#[utoipa::path(
    get, path = "/v1/admin/advisories/{advisory}/exposure", tag = TAG,
    responses((status = 200, body = ExposureCounts))
)]
async fn get_advisory_exposure(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(advisory): At<Ref<AdvisoryId>>,
) -> Response {
    reply::ok(services.advisories.advisory(&ctx, &advisory).await.map(|advisory| advisory.exposure))
}

/// List each node's verdict on an advisory, with the reason.
#[utoipa::path(
    get, path = "/v1/admin/advisories/{advisory}/nodes", tag = TAG,
    params(PageQuery, AdvisoryNodeFilter), responses((status = 200, body = Page<AdvisoryNode>))
)]
async fn list_advisory_nodes(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(advisory): At<Ref<AdvisoryId>>,
    List(page, filter): List<AdvisoryNodeFilter>,
) -> Response {
    reply::ok(services.advisories.nodes(&ctx, &advisory, &filter, &page).await)
}

/// List what each of an advisory's CVEs means for one node.
#[utoipa::path(
    get, path = "/v1/admin/advisories/{advisory}/nodes/{node}/flaws", tag = TAG,
    responses((status = 200, body = Page<FlawVerdict>))
)]
async fn list_advisory_flaws(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((advisory, node)): At<(Ref<AdvisoryId>, Ref<NodeId>)>,
) -> Response {
    reply::whole(services.advisories.flaws(&ctx, &advisory, &node).await)
}

/// List operators' judgements of an advisory, newest first.
#[utoipa::path(
    get, path = "/v1/admin/advisories/{advisory}/judgements", tag = TAG,
    responses((status = 200, body = Page<Judgement>))
)]
async fn list_judgements(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(advisory): At<Ref<AdvisoryId>>,
) -> Response {
    reply::whole(services.advisories.judgements(&ctx, &advisory).await)
}

/// Record a judgement, with its reason.
#[utoipa::path(
    post, path = "/v1/admin/advisories/{advisory}/judgements", tag = TAG,
    request_body = CreateJudgement, responses((status = 201, body = Judgement))
)]
async fn create_judgement(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(advisory): At<Ref<AdvisoryId>>,
    Input(request): Input<CreateJudgement>,
) -> Response {
    reply::created(services.advisories.judge(&ctx, &advisory, request).await)
}

/// Retract a judgement.
#[utoipa::path(
    delete, path = "/v1/admin/advisories/{advisory}/judgements/{judgement}", tag = TAG,
    responses((status = 204))
)]
async fn delete_judgement(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At((advisory, judgement)): At<(Ref<AdvisoryId>, JudgementId)>,
) -> Response {
    reply::deleted(services.advisories.retract(&ctx, &advisory, judgement).await)
}

/// List the feeds of bulletins, and the server's folder.
#[utoipa::path(
    get, path = "/v1/admin/advisory-feeds", tag = TAG,
    responses((status = 200, body = Page<AdvisoryFeed>))
)]
async fn list_advisory_feeds(State(services): State<Services>, Operator(ctx): Operator) -> Response {
    reply::whole(services.advisories.feeds(&ctx).await)
}

/// Add a feed of bulletins. Berth reads it at once, and then on its schedule.
#[utoipa::path(
    post, path = "/v1/admin/advisory-feeds", tag = TAG,
    request_body = CreateAdvisoryFeed, responses((status = 201, body = AdvisoryFeed))
)]
async fn create_advisory_feed(
    State(services): State<Services>,
    Operator(ctx): Operator,
    Input(request): Input<CreateAdvisoryFeed>,
) -> Response {
    reply::created(services.advisories.create_feed(&ctx, request).await)
}

/// Have a feed read now. It shows the result shortly.
#[utoipa::path(
    post, path = "/v1/admin/advisory-feeds/{feed}/check", tag = TAG,
    responses((status = 200, body = AdvisoryFeed))
)]
async fn check_advisory_feed(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(feed): At<Ref<FeedId>>,
) -> Response {
    reply::ok(services.advisories.check_feed(&ctx, &feed).await)
}

/// Delete a feed. Its advisories stay.
#[utoipa::path(
    delete, path = "/v1/admin/advisory-feeds/{feed}", tag = TAG,
    responses((status = 204))
)]
async fn delete_advisory_feed(
    State(services): State<Services>,
    Operator(ctx): Operator,
    At(feed): At<Ref<FeedId>>,
) -> Response {
    reply::deleted(services.advisories.delete_feed(&ctx, &feed).await)
}
