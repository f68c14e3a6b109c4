//! Writing the objects that guard a namespace: itself, its NetworkPolicies, its quota and its RoleBindings.
//!
//! Each carries a digest of the part that Berth decides, written in the same call. So one object alone shows whether someone
//! else has changed it, whatever Berth is doing to it at the time.

use berth_compute::orchestrator::{Deviation, OrchestratorError, Redress};
use berth_wire::findings::FindingKind;
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use ring::digest::SHA256;
use serde_json::{Map, Value, json};

use crate::{
    error::{classify, lost_race},
    labels,
    manifest::tenant::STORAGE_CLASSES,
    quantity,
    space::{Object, Space, typed},
};

const DIGEST: &str = "berth.dev/digest";
const LABELS: [&str; 7] = [
    labels::INSTALLATION,
    labels::ORG,
    labels::PROJECT,
    labels::CLUSTER,
    labels::VERSION,
    "pod-security.kubernetes.io/enforce",
    "pod-security.kubernetes.io/enforce-version",
];
/// Until the next sweep takes them.
const MAX_NOTES: usize = 1000;

/// The same for equal values, in whatever order their fields came.
pub fn digest(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    let hash = ring::digest::digest(&SHA256, sorted.to_string().as_bytes());
    hex::encode(&hash.as_ref()[..16])
}

/// Those of its fields that it has.
pub fn only(object: &Value, fields: &[&str]) -> Value {
    let present = fields.iter().filter_map(|&field| Some((field.to_owned(), object.get(field)?.clone())));
    Value::Object(present.collect())
}

/// The part of an object that Berth decides, in the object's own shape.
fn decided(kind: &str, object: &Value) -> Value {
    let mut part = only(object, if kind == "Namespace" { &[] } else { &["spec", "roleRef", "subjects"] });
    let metadata = &object["metadata"];
    part["metadata"] = json!({
        "labels": only(&metadata["labels"], &LABELS),
        "annotations": only(&metadata["annotations"], &[STORAGE_CLASSES]),
    });
    part
}

/// The API server respells a quota's 1000 as 1k.
fn digest_of(kind: &str, object: &Value) -> String {
    let mut part = decided(kind, object);
    for (resource, amount) in
        part.pointer_mut("/spec/hard").and_then(Value::as_object_mut).into_iter().flatten()
    {
        let unit = if resource == "requests.storage" { quantity::GIB } else { 1.0 };
        *amount = json!(amount.as_str().and_then(|text| quantity::whole(&Quantity(text.to_owned()), unit)));
    }
    digest(&part)
}

pub fn stamped<K: Object<DynamicType = ()>>(mut manifest: Value) -> Value {
    manifest["metadata"]["annotations"][DIGEST] = json!(digest_of(&K::kind(&()), &manifest));
    manifest
}

/// What is to be said of a guard that is not as Berth last wrote it.
pub fn tampering<K: Object<DynamicType = ()>>(found: &K) -> Option<String> {
    let (kind, object) = (K::kind(&()), json!(found));
    if found.annotations().get(DIGEST) == Some(&digest_of(&kind, &object)) {
        return None;
    }
    let mut part = decided(&kind, &object);
    let metadata = part.as_object_mut().and_then(|part| part.remove("metadata"));
    Some(format!("It was changed to {}.", metadata.filter(|_| kind == "Namespace").unwrap_or(part)))
}

pub fn drifted(
    kind: &str,
    namespace: &str,
    name: &str,
    detail: impl Into<String>,
    redress: Redress,
) -> Deviation {
    let subject =
        if kind == "Namespace" { format!("{kind} {name}") } else { format!("{kind} {namespace}/{name}") };
    Deviation {
        namespace: Some(namespace.to_owned()),
        redress,
        ..Deviation::new(FindingKind::Drift, subject, detail)
    }
}

/// A merge patch that leaves nothing of `actual` but `wanted`.
fn replacing(actual: &Value, wanted: &Value) -> Value {
    let (Value::Object(present), Value::Object(fields)) = (actual, wanted) else { return wanted.clone() };
    let mut patch = Map::from_iter(present.keys().map(|name| (name.clone(), Value::Null)));
    patch.extend(fields.iter().map(|(name, field)| (name.clone(), replacing(&actual[name], field))));
    Value::Object(patch)
}

impl Space {
    /// Creates the guard, or makes it exactly as the manifest says. A later version of Berth's own is left as it is.
    pub async fn guard<K: Object<DynamicType = ()>>(
        &self,
        api: &Api<K>,
        manifest: Value,
    ) -> Result<(), OrchestratorError> {
        let manifest = stamped::<K>(manifest);
        while !self.mend(api, &self.make(api, manifest.clone()).await?, &manifest).await? {}
        Ok(())
    }

    /// Answers `false` if the object must be read again.
    pub async fn mend<K: Object<DynamicType = ()>>(
        &self,
        api: &Api<K>,
        found: &K,
        manifest: &Value,
    ) -> Result<bool, OrchestratorError> {
        let (kind, name, tampering) = (K::kind(&()), found.name_any(), tampering(found));
        let (version, digest) = (
            |object: &K| labels::parsed::<i64>(object, labels::VERSION),
            &manifest["metadata"]["annotations"][DIGEST],
        );
        let is_current = found.annotations().get(DIGEST).map(String::as_str) == digest.as_str();
        if tampering.is_none() && (is_current || version(found) > version(&typed(manifest)?)) {
            return Ok(true);
        }
        let mut patch = replacing(&decided(&kind, &json!(found)), &decided(&kind, manifest));
        (patch["metadata"]["annotations"][DIGEST], patch["metadata"]["resourceVersion"]) =
            (digest.clone(), json!(found.resource_version()));
        let mended = match api.patch(&name, &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(error) if lost_race(&error) => return Ok(false),
            // Someone has made it anew, with another role or other scopes.
            Err(kube::Error::Api(status))
                if matches!(&*kind, "ResourceQuota" | "RoleBinding")
                    && found.meta().deletion_timestamp.is_none()
                    && ["immutable", "cannot change roleRef"]
                        .iter()
                        .any(|why| status.message.contains(why)) =>
            {
                let same = Preconditions { uid: found.uid(), resource_version: None };
                api.delete(&name, &DeleteParams::default().preconditions(same)).await.map(|_| false)
            }
            patched => patched.map(|_| true),
        };
        let mended = mended.map_err(classify)?;
        if let Some(detail) = tampering {
            let (namespace, mut notes) =
                (found.namespace().unwrap_or_else(|| name.clone()), self.notes.lock());
            if notes.len() < MAX_NOTES {
                notes.push(drifted(&kind, &namespace, &name, detail, Redress::Done));
            }
        }
        Ok(mended)
    }
}
