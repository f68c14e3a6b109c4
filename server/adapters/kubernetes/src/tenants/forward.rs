//! Putting a tenant's request to the API server. Berth impersonates the role's service account, so no token of one ever exists.

use std::{io, pin::Pin, time::Duration};

use berth_compute::orchestrator::{Forwarded, OrchestratorError, View};
use berth_types::TrainingClusterId;
use bytes::Bytes;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header};
use hyper::body::Body;
use k8s_openapi::api::core::v1::Node;
use serde_json::{Value, json};

use crate::{
    Kubernetes,
    error::classify,
    labels,
    manifest::tenant::{MANAGER, VIEWER, user},
};

/// For an answer to begin. The API server gives up on a request after a minute.
const PATIENCE: Duration = Duration::from_secs(70);
/// No other header passes, either way.
const HEADERS: [&str; 17] = [
    "accept",
    "accept-encoding",
    "cache-control",
    "content-encoding",
    "content-type",
    "etag",
    "if-none-match",
    "location",
    "retry-after",
    "sec-websocket-accept",
    "sec-websocket-key",
    "sec-websocket-protocol",
    "sec-websocket-version",
    "user-agent",
    "vary",
    "warning",
    "x-stream-protocol-version",
];
/// Paging is not among them: its token would name the node that comes next.
const LIST_PARAMETERS: [&str; 8] = [
    "allowWatchBookmarks",
    "fieldSelector",
    "includeObject",
    "resourceVersion",
    "resourceVersionMatch",
    "sendInitialEvents",
    "timeoutSeconds",
    "watch",
];
const JSON: &str = "application/json";

pub async fn forward(
    kubernetes: &Kubernetes,
    cluster: TrainingClusterId,
    view: View,
    request: Request<Bytes>,
) -> Result<Forwarded, OrchestratorError> {
    let answer = async {
        match view {
            View::Viewer => as_account(kubernetes, cluster, VIEWER, request).await,
            View::Manager => as_account(kubernetes, cluster, MANAGER, request).await,
            View::Own { resource, name } => own(kubernetes, cluster, resource, name, request).await,
        }
    };
    let late = |_| OrchestratorError::Unavailable(format!("no answer within {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, answer).await.map_err(late)?
}

fn passed_on(headers: &HeaderMap) -> HeaderMap {
    let known = headers.iter().filter(|(name, _)| HEADERS.contains(&name.as_str()));
    let mut passed: HeaderMap = known.map(|(name, value)| (name.clone(), value.clone())).collect();
    if let Some(protocol) = headers.get(header::UPGRADE) {
        passed.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        passed.insert(header::UPGRADE, protocol.clone());
    }
    passed
}

fn malformed(error: http::Error) -> OrchestratorError {
    classify(kube::Error::HttpError(error))
}

async fn as_account(
    kubernetes: &Kubernetes,
    cluster: TrainingClusterId,
    role: &str,
    request: Request<Bytes>,
) -> Result<Forwarded, OrchestratorError> {
    let (parts, body) = request.into_parts();
    let target = parts.uri.path_and_query().map_or("/", |target| target.as_str());
    let outgoing =
        Request::builder().method(parts.method).uri(target).header("impersonate-user", user(cluster, role));
    let mut outgoing = outgoing.body(body.into()).map_err(malformed)?;
    outgoing.headers_mut().extend(passed_on(&parts.headers));

    let (mut parts, mut body) = kubernetes.client.send(outgoing).await.map_err(classify)?.into_parts();
    parts.headers = passed_on(&parts.headers);
    let frames = stream::poll_fn(move |context| Pin::new(&mut body).poll_frame(context));
    let chunks = frames.map_ok(|frame| frame.into_data().unwrap_or_default()).map_err(io::Error::other);
    Ok(Response::from_parts(parts, chunks.boxed()))
}

/// No role can be limited to objects by their labels, so these are read as Berth, with a selector that the caller can only narrow.
async fn own(
    kubernetes: &Kubernetes,
    cluster: TrainingClusterId,
    resource: &str,
    name: Option<String>,
    request: Request<Bytes>,
) -> Result<Forwarded, OrchestratorError> {
    let mut path = format!("/api/v1/{resource}");
    if let Some(name) = name {
        let node = kubernetes.get(&kubernetes.all::<Node>(), &name).await?;
        if node.and_then(|node| labels::parsed(&node, labels::CLUSTER)) != Some(cluster) {
            return Ok(failure(404, "NotFound", &format!("{resource} \"{name}\" not found")));
        }
        path = format!("{path}/{name}");
    }
    let query = narrowed(request.uri().query().unwrap_or_default(), kubernetes.tenants_own(cluster));
    let accepted =
        request.headers().get(header::ACCEPT).and_then(|types| types.to_str().ok()).unwrap_or_default();
    let accepted = Vec::from_iter(
        accepted.split(',').map(str::trim).filter(|kind| kind.starts_with(JSON)).chain([JSON]),
    );
    let outgoing = Request::get(format!("{path}?{query}")).header(header::ACCEPT, accepted.join(","));
    let lines = match kubernetes.client.request_stream(outgoing.body(Vec::new()).map_err(malformed)?).await {
        Err(kube::Error::Api(status)) => return Ok(failure(status.code, &status.reason, &status.message)),
        answer => answer.map_err(classify)?.lines(),
    };
    let documents = lines.map(|line| {
        let mut document = serde_json::from_str(&line?)?;
        hide_images(&mut document);
        Ok(Bytes::from(format!("{document}\n")))
    });
    Ok(in_json(StatusCode::OK, Response::new(documents.boxed())))
}

fn narrowed(query: &str, mut selector: String) -> String {
    let mut narrowed = form_urlencoded::Serializer::new(String::new());
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if name == "labelSelector" && !value.is_empty() {
            selector = format!("{selector},{value}");
        } else if LIST_PARAMETERS.contains(&&*name) {
            narrowed.append_pair(&name, &value);
        }
    }
    narrowed.append_pair("labelSelector", &selector).finish()
}

/// A node lists the images that its earlier tenants pulled.
fn hide_images(document: &mut Value) {
    match document {
        Value::Object(fields) if fields.contains_key("nodeInfo") => _ = fields.remove("images"),
        Value::Object(fields) => fields.values_mut().for_each(hide_images),
        Value::Array(items) => items.iter_mut().for_each(hide_images),
        _ => {}
    }
}

fn failure(code: u16, reason: &str, message: &str) -> Forwarded {
    let status = json!({ "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message });
    let body = stream::iter([Ok(Bytes::from(status.to_string()))]).boxed();
    in_json(StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY), Response::new(body))
}

fn in_json(status: StatusCode, mut answer: Forwarded) -> Forwarded {
    *answer.status_mut() = status;
    answer.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(JSON));
    answer
}
