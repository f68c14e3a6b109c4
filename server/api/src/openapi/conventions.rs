//! What all routes share: the token, parameters in the path, guarding headers, refusals and pages.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{members, referent};

pub(super) fn add(document: &mut Value) {
    document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    name_items_of_pages(&mut document["components"]["schemas"]);
    open_flattened_requests(&mut document["components"]["schemas"]);
    for (path, item) in members(&mut document["paths"]) {
        for (method, operation) in members(item) {
            add_parameters(operation, method, path);
            add_responses(&mut operation["responses"]);
            if let Some(file) = operation.pointer_mut("/requestBody/content/application~1octet-stream/schema")
            {
                file["format"] = "binary".into();
            }
        }
    }
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

/// utoipa spells out a page's items, from which a generator would make a second type for each resource.
fn name_items_of_pages(schemas: &mut Value) {
    let mut items = Vec::new();
    for (name, page) in members(schemas) {
        if let Some(item) = name.strip_prefix("Page_") {
            let spelled_out = std::mem::replace(&mut page["properties"]["items"]["items"], reference(item));
            items.push((item.to_owned(), spelled_out));
        }
    }
    for (name, schema) in items {
        schemas[name] = schema;
    }
}

/// An answer that is a request with more fields must not inherit the request's refusal of unknown ones.
fn open_flattened_requests(schemas: &mut Value) {
    let named = schemas.clone();
    for part in members(schemas).filter_map(|(_, schema)| schema.get_mut("allOf")?.as_array_mut()).flatten() {
        let mut whole = referent(part).and_then(|name| named[name].as_object()).cloned().unwrap_or_default();
        if whole.remove("additionalProperties").is_some() {
            *part = whole.into();
        }
    }
}

fn add_parameters(operation: &mut Value, method: &str, path: &str) {
    let names = path.split('/').filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = names
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
    let header = match method {
        "get" => None,
        "post" => Some(("Idempotency-Key", "For 24 hours, a repeat gets the first answer, less any secret.")),
        _ => Some((
            "If-Match",
            "The `ETag` that was read. If the resource has changed since, the answer is 412.",
        )),
    };
    let header = header.map(|(name, description)| {
        json!({
            "name": name, "in": "header", "required": false, "description": description,
            "schema": { "type": "string" },
        })
    });
    let own = operation["parameters"].as_array().into_iter().flatten().cloned();
    operation["parameters"] = in_path.chain(own).chain(header).collect();
}

fn add_responses(responses: &mut Value) {
    // OpenAPI 3.1 requires a description, and utoipa leaves out an empty one.
    for (status, response) in members(responses).filter(|(_, response)| response["description"].is_null()) {
        response["description"] =
            status.parse().ok().and_then(|status: StatusCode| status.canonical_reason()).into();
    }
    responses["default"] = json!({
        "description": "A refusal or a fault.",
        "content": { "application/problem+json": { "schema": reference("Problem") } },
    });
}
