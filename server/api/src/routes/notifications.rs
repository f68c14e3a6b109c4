//! What the caller has been told, and their preferences.

use axum::{extract::State, response::Response};
use berth_compute::Services;
use berth_wire::{
    Page, PageQuery,
    notifications::{MarkRead, Notification, NotificationFilter, Preferences, SetPreferences},
};
use utoipa_axum::routes;

use crate::{
    Routes,
    extract::{Caller, Input, List},
    reply,
};

const TAG: &str = "Account";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_notifications))
        .routes(routes!(mark_notifications_read))
        .routes(routes!(get_preferences, set_preferences))
}

/// List your notifications of the last 90 days, newest first.
#[utoipa::path(
    get, path = "/v1/me/notifications", tag = TAG,
    params(PageQuery, NotificationFilter), responses((status = 200, body = Page<Notification>))
)]
async fn list_notifications(
    State(services): State<Services>,
    Caller(ctx): Caller,
    List(page, filter): List<NotificationFilter>,
) -> Response {
    reply::ok(services.iam.notifications(&ctx, &filter, &page).await)
}

/// Mark some of your notifications as read, or all.
#[utoipa::path(post, path = "/v1/me/notifications/read", tag = TAG, request_body = MarkRead, responses((status = 204)))]
async fn mark_notifications_read(
    State(services): State<Services>,
    Caller(ctx): Caller,
    Input(request): Input<MarkRead>,
) -> Response {
    reply::done(services.iam.mark_read(&ctx, request).await)
}

/// Read your time zone, and the topics that you have muted.
#[utoipa::path(get, path = "/v1/me/preferences", tag = TAG, responses((status = 200, body = Preferences)))]
async fn get_preferences(State(services): State<Services>, Caller(ctx): Caller) -> Response {
    reply::ok(services.iam.preferences(&ctx).await)
}

/// Set your time zone, and the topics that are not mailed to you.
#[utoipa::path(
    put, path = "/v1/me/preferences", tag = TAG,
    request_body = SetPreferences, responses((status = 200, body = Preferences))
)]
async fn set_preferences(
    State(services): State<Services>,
    Caller(ctx): Caller,
    Input(request): Input<SetPreferences>,
) -> Response {
    reply::ok(services.iam.set_preferences(&ctx, request).await)
}
