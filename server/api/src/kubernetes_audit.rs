//! Where API servers send their audit events. Kubernetes defines the request, so it is not in the OpenAPI document.

use axum::{Router, body::Body, extract::State, http::HeaderMap, response::Response, routing::post};
use berth_compute::{AUDIT_PATH, MAX_AUDIT_BYTES, Services};
use berth_kernel::Ctx;

use crate::{
    extract::At,
    gate,
    reply::{self, Refusal},
    trace,
};

/// Wrap it in [`crate::trace_requests`].
pub fn audit_webhook() -> Router<Services> {
    Router::new().route(&format!("{AUDIT_PATH}{{cluster}}"), post(receive))
}

/// Only a cluster can make a replica hold a large body.
async fn receive(
    State(services): State<Services>,
    At(cluster): At<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Refusal> {
    services.iam.limit_address(trace::origin())?;
    let token = gate::bearer(&headers)?.ok_or_else(Ctx::no_credential)?;
    let source = match services.compute.audit_source(&cluster, &token).await {
        Err(refusal) => {
            return Err(services.iam.limit_caller(trace::origin(), None).err().unwrap_or(refusal).into());
        }
        Ok(source) => source,
    };
    let body = gate::read_in_time(body, MAX_AUDIT_BYTES).await?;
    Ok(reply::done(services.compute.receive_audit_events(&source, &body).await))
}
