//! The mutating webhook. It only fills in: what a tenant has set against it, the policies in `tenants.yaml` then refuse.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use berth_compute::orchestrator::Terms;
use berth_types::InstallationId;
use berth_wire::catalog::GpuVendor;
use serde_json::{Value, json};

use crate::{
    labels,
    manifest::{
        gpu_resource,
        member::NETWORKS,
        tenant::{FABRIC, MANAGER, toleration, user},
    },
};

/// A field's path, and its new value.
type Change = (String, Value);

pub fn review(installation: InstallationId, terms: &Terms<'_>, request: &Value) -> Value {
    let (object, old) = (&request["object"], &request["oldObject"]);
    let changes = match request["resource"]["resource"].as_str() {
        Some("pods") => pod(terms, object, old, &request["userInfo"]["username"]),
        _ => Ok(claim(installation, terms, object)),
    };
    let mut response = match changes {
        Ok(changes) => {
            let patch: Value = changes
                .into_iter()
                .map(|(path, value)| json!({ "op": "add", "path": path, "value": value }))
                .collect();
            json!({ "allowed": true, "patchType": "JSONPatch", "patch": BASE64.encode(patch.to_string()) })
        }
        Err(message) => json!({ "allowed": false, "status": { "code": 403, "message": message } }),
    };
    response["uid"] = request["uid"].clone();
    json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response })
}

/// The map at `path`, with `key` unless it has it.
fn with_entry(object: &Value, path: &str, key: &str, value: Value) -> Change {
    let mut map = object.pointer(path).and_then(Value::as_object).cloned().unwrap_or_default();
    map.entry(key).or_insert(value);
    (path.to_owned(), Value::Object(map))
}

/// Each with its path.
fn containers(pod: &Value) -> impl Iterator<Item = (String, &Value)> {
    ["containers", "initContainers"].into_iter().flat_map(|list| {
        let all = pod["spec"][list].as_array().into_iter().flatten();
        all.enumerate().map(move |(place, container)| (format!("/spec/{list}/{place}"), container))
    })
}

fn image(container: &Value) -> &str {
    container["image"].as_str().unwrap_or_default()
}

/// Each with its path. Those that an update leaves alone may be running, and would be restarted by a change.
pub fn new_images<'a>(pod: &'a Value, old: &'a Value) -> impl Iterator<Item = (String, &'a str)> {
    let all = containers(pod).map(|(path, container)| (format!("{path}/image"), image(container)));
    all.filter(|(path, image)| old.pointer(path).and_then(Value::as_str) != Some(image))
}

fn pod(terms: &Terms<'_>, pod: &Value, old: &Value, by: &Value) -> Result<Vec<Change>, String> {
    if let Some(refusal) = containers(pod).find_map(|(_, container)| (terms.refuse_image)(image(container))) {
        return Err(refusal);
    }
    let pins = new_images(pod, old).filter_map(|(path, image)| {
        Some(terms.signed_images.get(image)?.clone().map(|pinned| (path, json!(pinned))))
    });
    let pins = pins.collect::<Result<Vec<_>, _>>()?;
    if !old.is_null() {
        return Ok(pins);
    }
    let mut tolerations = pod["spec"]["tolerations"].as_array().cloned().unwrap_or_default();
    let gpus =
        GpuVendor::ALL.iter().map(|&vendor| json!({ "key": gpu_resource(vendor), "operator": "Exists" }));
    for wanted in gpus.chain([toleration(terms.org)]) {
        if !tolerations.contains(&wanted) {
            tolerations.push(wanted);
        }
    }
    let mut changes = vec![
        with_entry(pod, "/spec/nodeSelector", labels::CLUSTER, json!(terms.cluster)),
        ("/spec/tolerations".to_owned(), json!(tolerations)),
    ];
    if *by != user(terms.cluster, MANAGER) && pod["metadata"]["ownerReferences"].is_null() {
        changes.push(with_entry(pod, "/metadata/labels", labels::OUTSIDER, json!("true")));
    }
    changes.extend(pins);
    if pod["spec"]["terminationGracePeriodSeconds"] == 0 {
        changes.push(("/spec/terminationGracePeriodSeconds".to_owned(), json!(1)));
    }
    let own = containers(pod)
        .filter(|(_, container)| terms.catalog_images.iter().all(|known| known != image(container)));
    changes.extend(own.map(|(path, _)| (format!("{path}/imagePullPolicy"), json!("Always"))));
    let asks_for_devices = containers(pod).any(|(_, container)| {
        let limits = container["resources"]["limits"].as_object();
        limits.is_some_and(|limits| limits.keys().any(|resource| resource.contains('/')))
    });
    if terms.has_vlan && (asks_for_devices || pod["spec"]["resourceClaims"].is_array()) {
        changes.push(with_entry(pod, "/metadata/annotations", NETWORKS, json!(FABRIC)));
    }
    Ok(changes)
}

/// A claim may name its class as the catalog does.
fn claim(installation: InstallationId, terms: &Terms<'_>, claim: &Value) -> Vec<Change> {
    let class = match claim["spec"]["storageClassName"].as_str() {
        None => terms.classes.first(),
        Some(given) if terms.classes.iter().any(|class| class.kubernetes_class == given) => None,
        Some(given) => terms.classes.iter().find(|class| class.name == given),
    };
    let class = class.map(|class| ("/spec/storageClassName".to_owned(), json!(class.kubernetes_class)));
    class
        .into_iter()
        .chain([with_entry(claim, "/metadata/labels", labels::INSTALLATION, json!(installation))])
        .collect()
}
