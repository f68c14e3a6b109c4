//! The OpenAPI document. Handlers describe what is their own; `conventions` adds what all routes
//! share, and `examples` an example for each.

mod conventions;
mod examples;

use std::sync::{Arc, LazyLock};

use axum::{Router, body::Bytes, routing::get};
use berth_wire::{
    Problem,
    audit::{Direction, ExportFormat},
    compute::InstanceSort,
};
use serde_json::Value;
use utoipa::{OpenApi, openapi};

use crate::reply;

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Berth",
        description = "Order GPUs, run on them, and see what they cost. A path takes a name or an id. \
                       Errors are RFC 9457 problem documents. Money is a decimal string beside a currency.",
        license(name = "Apache-2.0", identifier = "Apache-2.0")
    ),
    security(("token" = [])),
    components(schemas(Problem, Direction, ExportFormat, InstanceSort))
)]
pub(crate) struct Base;

/// Gives the document as JSON. It is finished on first use, and only its text is kept, which is a tenth of its tree.
pub type Document = Arc<dyn Fn() -> Bytes + Send + Sync>;

pub(crate) fn finish(described: openapi::OpenApi) -> Document {
    let text = LazyLock::new(move || {
        let mut document = serde_json::to_value(described).unwrap_or_default();
        conventions::add(&mut document);
        examples::add(&mut document);
        Bytes::from(document.to_string())
    });
    Arc::new(move || Bytes::clone(&text))
}

pub(crate) fn route(document: Document) -> Router {
    let serve = move || std::future::ready((reply::headers("application/json"), document()));
    Router::new().route("/v1/openapi.json", get(serve))
}

/// The members of an object. Anything else has none.
fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

/// The name of the schema that this one refers to.
fn referent(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.rsplit('/').next()
}
