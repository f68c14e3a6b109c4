use std::{collections::BTreeSet, fs};

use crate::{
    server::*,
    walk::{fill, spelled_out, things},
};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/openapi.json");

fn values_of<'a>(key: &str, value: &'a Value) -> Vec<&'a str> {
    match value {
        Value::Object(fields) => {
            let own = fields.get(key).and_then(Value::as_str);
            own.into_iter().chain(fields.values().flat_map(|value| values_of(key, value))).collect()
        }
        Value::Array(items) => items.iter().flat_map(|item| values_of(key, item)).collect(),
        _ => Vec::new(),
    }
}

/// The snapshot puts every change of the contract in a diff, where a reviewer sees it.
#[tokio::test]
async fn the_document_is_whole_and_equals_its_snapshot() {
    let server = Server::without_nodes().await;
    let document = server.stranger.get("/v1/openapi.json").await.expect(200).body;
    assert_eq!(document["openapi"], "3.1.0");
    for reference in values_of("$ref", &document) {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }
    let operations = values_of("operationId", &document);
    assert_eq!(operations.len(), operations.iter().collect::<BTreeSet<_>>().len());

    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(SNAPSHOT, format!("{document:#}\n")).unwrap();
    }
    let snapshot: Value = serde_json::from_slice(&fs::read(SNAPSHOT).unwrap()).unwrap();
    assert!(
        document == snapshot,
        "the API has changed; if that is meant, run the tests with UPDATE_SNAPSHOTS=1"
    );
}

/// The examples name what `things` makes. Only their secrets and ids are made up.
#[tokio::test]
async fn no_example_of_a_request_is_malformed() {
    let server = Server::start().await;
    let (document, things) = (server.stranger.get("/v1/openapi.json").await, things(&server).await);
    server.create("projects", json!({ "name": "vision" })).await;
    let mut refused = Vec::new();
    for (route, ..) in crate::routes::all() {
        let (described, (method, path)) = (spelled_out(route), fill(route, &things));
        let operation = &document["paths"][described.split_once(' ').unwrap().1][method.to_lowercase()];
        let example = &operation["requestBody"]["content"]["application/json"]["example"];
        // Berth would call these addresses.
        if example.is_null() || example.get("url").or(example.get("issuer")).is_some() {
            continue;
        }
        let caller = if path.starts_with("/v1/admin") { &server.operator } else { &server.owner };
        let answer = caller.send(&method, &path, example.to_string()).await;
        let made_up = ["token", "password", "user_code", "terms", "member", "Stripe-Signature"];
        if answer.status == 422 && !made_up.iter().any(|field| answer["errors"][0]["field"] == *field) {
            refused.push(format!("{route}: {}", answer["errors"]));
        }
    }
    assert_eq!(refused, [""; 0]);
}

/// Of two types with one name, the document would describe both as the last.
#[test]
fn no_two_wire_types_share_a_name_in_the_document() {
    let (mut names, mut renamed) = (BTreeSet::new(), false);
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../wire/src")).unwrap() {
        for line in fs::read_to_string(file.unwrap().path()).unwrap().lines() {
            let name = ["pub struct ", "pub enum ", "    "].iter().find_map(|start| line.strip_prefix(start));
            let name = name
                .and_then(|name| name.strip_suffix(" {"))
                .filter(|name| name.chars().all(char::is_alphanumeric));
            if let Some(name) = name.filter(|_| !renamed) {
                assert!(names.insert(name.to_owned()), "there are two of {name}");
            }
            renamed = line.starts_with("#[schema(as");
        }
    }
    assert!(names.contains("Instance") && names.contains("InstanceState"));
}
