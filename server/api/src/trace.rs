//! Gives every request, to the API or the console, an id and a line in the log.

use std::{
    hash::{BuildHasher, RandomState},
    net::SocketAddr,
    panic::AssertUnwindSafe,
    sync::LazyLock,
    time::Instant,
};

use axum::{
    extract::{ConnectInfo, Request, State},
    http::{HeaderMap, HeaderValue, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use berth_iam::SESSION_COOKIE;
use berth_kernel::{Error, Origin};
use futures::FutureExt;
use tracing::Instrument;

use crate::{TrustedProxies, reply::Refusal};

tokio::task_local! {
    static ORIGIN: Origin;
}

/// The request that this task is serving.
pub(crate) fn origin() -> Origin {
    ORIGIN.try_with(|origin| *origin).unwrap_or_else(|_| Origin::new(None))
}

/// Tells one token or session from another, before either has been looked up.
fn presented(headers: &HeaderMap) -> Option<u64> {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let lines = |name| headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    let cookies = lines(header::COOKIE).flat_map(|line| line.split(';'));
    let sessions = cookies.filter_map(|cookie| cookie.split_once(SESSION_COOKIE)?.1.strip_prefix('='));
    lines(header::AUTHORIZATION).chain(sessions).next().map(|secret| KEY.hash_one(secret))
}

/// Middleware that puts an [`Origin`] in the request's extensions and `X-Request-Id` on its response.
/// Query strings are not logged, since one-time links carry their token there.
pub async fn trace_requests(
    State(proxies): State<TrustedProxies>,
    mut request: Request,
    next: Next,
) -> Response {
    let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
    let client = peer.map(|peer| proxies.client(peer.ip(), request.headers()));
    let origin = Origin { presented: presented(request.headers()), ..Origin::new(client) };
    request.extensions_mut().insert(origin);
    let span = tracing::info_span!("request", id = %origin.request_id, method = %request.method(), path = request.uri().path());

    let serve = async {
        let started = Instant::now();
        let outcome = AssertUnwindSafe(next.run(request)).catch_unwind().await;
        let mut response = outcome
            .unwrap_or_else(|_| Refusal::from(Error::internal("the handler panicked")).into_response());
        tracing::info!(
            status = response.status().as_u16(),
            millis = started.elapsed().as_millis(),
            "answered"
        );
        if let Ok(id) = HeaderValue::try_from(origin.request_id.to_string()) {
            // An answer that comes from an instance keeps its own.
            response.headers_mut().entry("x-request-id").or_insert(id);
        }
        response
    };
    ORIGIN.scope(origin, serve.instrument(span)).await
}
