//! What happens around every handler: the caller is authenticated and rate-limited, the body is
//! read within its limits, `Idempotency-Key` and `If-Match` are put in the caller's context, and
//! the audit log hears of the answer.

use std::time::Duration;

use axum::{
    RequestPartsExt,
    body::{Body, Bytes},
    extract::{RawPathParams, Request, State},
    http::{HeaderMap, Method, header, request::Parts},
    middleware::Next,
    response::Response,
};
use berth_compute::Services;
use berth_kernel::{Ctx, Error, Idempotency, Origin};
use berth_types::Secret;
use berth_wire::Problem;
use futures::StreamExt;

use crate::{reply::Refusal, trace};

/// Room for an order with all its variables and its script at their largest.
pub const MAX_BODY_BYTES: usize = 1 << 20;
/// `ibnetdiscover` prints about 6 KiB for a node with eight ports.
pub(crate) const MAX_TOPOLOGY_BYTES: usize = 16 << 20;
/// A client that is still sending does not hear a refusal, so this much is read and thrown away.
const MAX_DISCARDED_BYTES: usize = 32 * 1024 * 1024;
pub(crate) const BODY_TIMEOUT: Duration = Duration::from_secs(30);

async fn authenticate(services: &Services, headers: &HeaderMap, origin: Origin) -> Result<Ctx, Error> {
    match bearer(headers) {
        Ok(Some(token)) => services.iam.authenticate_token(&token, origin).await,
        other => other.map(|_| Ctx::anonymous(origin)),
    }
}

/// Only an operator can make a replica hold a large body.
async fn body_limit(services: &Services, request: &Parts) -> usize {
    let large = match request.uri.path() {
        "/v1/admin/advisories" => berth_advisories::MAX_BULLETIN_BYTES,
        path if path.ends_with("/topology-imports") => MAX_TOPOLOGY_BYTES,
        _ => return MAX_BODY_BYTES,
    };
    let caller = authenticate(services, &request.headers, trace::origin()).await;
    if caller.is_ok_and(|ctx| ctx.is_operator()) { large } else { MAX_BODY_BYTES }
}

pub(crate) async fn admit(
    State(services): State<Services>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    services.iam.limit_address(trace::origin())?;
    let limit = body_limit(&services, &parts).await;
    let body = read_in_time(body, limit).await?;

    // Only now, or a slow body would let a request outlast its caller's revocation.
    let caller = authenticate(&services, &parts.headers, trace::origin()).await;
    services.iam.limit_caller(trace::origin(), caller.as_ref().ok())?;
    let ctx = caller?;

    let key = parts.headers.get("idempotency-key").filter(|_| parts.method == Method::POST);
    let target = parts.uri.path_and_query().map_or("", |target| target.as_str());
    let idempotency = key.map(|key| Idempotency::new(key.as_bytes(), target, &body)).transpose()?;
    parts
        .extensions
        .insert(ctx.clone().with_idempotency(idempotency).with_if_match(if_match(&parts.headers)?));

    let (method, uri, path) =
        (parts.method.clone(), parts.uri.clone(), parts.extract::<RawPathParams>().await.ok());
    let org = path.iter().flatten().find(|(name, _)| *name == "org").and_then(|(_, org)| org.parse().ok());
    let _turn = services.iam.take_turn(trace::origin(), &ctx, org.as_ref()).await?;
    let response = next.run(Request::from_parts(parts, Body::from(body))).await;
    let (status, reason) = (
        response.status().as_u16(),
        response.extensions().get::<Problem>().map(|problem| problem.detail.clone()),
    );
    services
        .audit
        .answered(&ctx, (method.as_str(), uri.path()), org.as_ref(), status, reason.as_deref())
        .await;
    Ok(response)
}

pub(crate) fn bearer(headers: &HeaderMap) -> Result<Option<Secret>, Error> {
    let Some(value) = headers.get(header::AUTHORIZATION) else { return Ok(None) };
    match value.to_str().ok().and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Some(Secret::new(token.trim()))),
        _ => Err(Ctx::no_credential()),
    }
}

/// A tag that Berth never gave out matches no version.
fn if_match(headers: &HeaderMap) -> Result<Option<i64>, Error> {
    let Some(value) = headers.get(header::IF_MATCH) else { return Ok(None) };
    match value.to_str().unwrap_or_default().trim() {
        "*" => Ok(None),
        tags if tags.contains(',') => Err(Error::invalid("If-Match", "Send one tag.")),
        tag => Ok(Some(tag.trim_start_matches("W/").trim_matches('"').parse().unwrap_or(-1))),
    }
}

pub(crate) async fn read_in_time(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    tokio::time::timeout(BODY_TIMEOUT, read(body, limit)).await.map_err(|_| Refusal::incomplete())?
}

/// The body, less the byte-order mark that some editors put in a file.
async fn read(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let (mut chunks, mut kept, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while let Some(chunk) = chunks.next().await.transpose().map_err(|_| Refusal::incomplete())? {
        length += chunk.len();
        match length {
            _ if length <= limit => kept.extend_from_slice(&chunk),
            MAX_DISCARDED_BYTES.. => break,
            _ => {}
        }
    }
    if length > limit {
        return Err(Refusal::too_large(limit));
    }
    let mark = if kept.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    Ok(Bytes::from(kept).slice(mark..))
}
