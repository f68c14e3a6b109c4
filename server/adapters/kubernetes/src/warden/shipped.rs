//! Comparing the cluster's policies and roles with the files that this server was built with.

use std::sync::LazyLock;

use berth_compute::orchestrator::{
    Deviation, Expected, OrchestratorError, Redress, Undo, cluster_of_namespace,
};
use berth_wire::findings::FindingKind;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use crate::{
    CLUSTER_SETUP,
    error::{classify, lost_race},
    guard::{digest, only},
    labels,
    space::Object,
};

const FILES: [&str; 4] = ["rbac.yaml", "admission.yaml", "tenants.yaml", "restore.yaml"];
const RESTORER: &str = "berth-server-restore";

static SHIPPED: LazyLock<[Vec<Shipped>; 4]> = LazyLock::new(|| {
    CLUSTER_SETUP.map(|text| {
        let manifests = serde_saphyr::from_multiple::<Value>(text).unwrap_or_default().into_iter();
        let watched = manifests
            .filter(|manifest| manifest["kind"] != "Namespace" && manifest["kind"] != "ServiceAccount");
        watched.map(|manifest| Shipped { summary: Summary::of(&manifest), manifest }).collect()
    })
});

struct Shipped {
    summary: Summary,
    manifest: Value,
}

pub struct Summary {
    kind: String,
    name: String,
    digest: String,
    version: i64,
}

impl Summary {
    fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let mut content = only(object, &["spec", "rules", "aggregationRule", "roleRef", "subjects"]);
        drop_defaults(&mut content);
        Self {
            kind: text(&object["kind"]),
            name: text(&object["metadata"]["name"]),
            digest: digest(&content),
            version: text(&object["metadata"]["labels"][labels::VERSION]).parse().unwrap_or(0),
        }
    }
}

/// Those that the API server fills in.
fn drop_defaults(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_defaults),
        Value::Object(fields) => {
            fields.retain(|name, field| match name.as_str() {
                "matchPolicy" => field != "Equivalent",
                "scope" => field != "*",
                "namespaceSelector" | "objectSelector" => *field != json!({}),
                _ => true,
            });
            fields.values_mut().for_each(drop_defaults);
        }
        _ => {}
    }
}

pub fn found<K: Object>(object: &K) -> Option<Summary> {
    object.name_any().starts_with("berth-").then(|| Summary::of(&json!(object)))
}

pub fn judge(found: &[Summary], expected: &Expected) -> Vec<Deviation> {
    let find = |wanted: &Summary| found.iter().find(|one| one.kind == wanted.kind && one.name == wanted.name);
    let applied = |file: &[Shipped]| file.iter().any(|shipped| find(&shipped.summary).is_some());
    let has_tenants = expected.in_use.iter().any(|namespace| cluster_of_namespace(namespace).is_some());
    let [_, _, tenants, restore] = &*SHIPPED;
    let needed = [true, true, has_tenants || applied(tenants), applied(restore)];
    let restorer =
        restore.iter().find(|shipped| shipped.summary.name == RESTORER).filter(|_| applied(restore));
    let restorable = restorer.and_then(|role| role.manifest["rules"][0]["resourceNames"].as_array());

    let mut deviations = Vec::new();
    for ((file, objects), _) in FILES.iter().zip(&*SHIPPED).zip(needed).filter(|(_, needed)| *needed) {
        for Shipped { summary: wanted, .. } in objects {
            let (detail, is_later) = match find(wanted) {
                Some(found) if found.digest == wanted.digest => continue,
                Some(found) => {
                    let detail =
                        format!("It differs from {file}, and has the digest {}.", &found.digest[..8]);
                    (detail, found.version > wanted.version)
                }
                None => (format!("It is in {file}, and was not in the cluster."), false),
            };
            let (kind, name) = (wanted.kind.clone(), wanted.name.clone());
            let mut deviation = Deviation::new(FindingKind::Drift, format!("{kind} {name}"), detail);
            if is_later {
                deviation.detail += " It says that it is of a later version, so Berth leaves it.";
            } else if kind.starts_with("Validating")
                && restorable.is_some_and(|names| names.contains(&json!(name)))
            {
                deviation.redress = Redress::Undo(Box::new(Undo::Shipped { kind, name }));
            } else {
                deviation.detail += " Berth may not write it, so apply the file again.";
            }
            deviations.push(deviation);
        }
    }
    deviations
}

pub async fn restore(client: &Client, kind: &str, name: &str) -> Result<bool, OrchestratorError> {
    let shipped =
        SHIPPED.iter().flatten().find(|shipped| shipped.summary.kind == kind && shipped.summary.name == name);
    let Some(Shipped { manifest, .. }) = shipped else { return Ok(false) };
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("admissionregistration.k8s.io", "v1", kind));
    let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
    let written = match api.get_opt(name).await.map_err(classify)? {
        // Applied, since only then does RBAC know the name of what is being created.
        None => api.patch(name, &PatchParams::apply("berth"), &Patch::Apply(manifest)).await,
        // Applying would keep the fields that someone has added.
        Some(mut found) => {
            found.data["spec"] = manifest["spec"].clone();
            api.replace(name, &PostParams::default(), &found).await
        }
    };
    match written {
        Err(error) if lost_race(&error) => Ok(false),
        written => written.map(|_| true).map_err(classify),
    }
}
