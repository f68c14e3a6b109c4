//! Judging Berth's namespaces, and the objects that guard them.

use std::collections::{BTreeMap, BTreeSet};

use berth_compute::orchestrator::{Deviation, Expected, Redress, cluster_of_namespace};
use berth_types::InstallationId;
use berth_wire::findings::FindingKind;
use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;
use serde_json::json;

use super::is_berths;
use crate::{
    guard::{digest, drifted, only, tampering},
    labels,
    space::Object,
};

/// A kind and a name.
type Key = (&'static str, &'static str);

const OF_PROJECTS: &[Key] =
    &[("NetworkPolicy", "default-deny"), ("NetworkPolicy", "allow"), ("ResourceQuota", "gpus")];
const OF_TENANTS: &[Key] = &[
    ("NetworkPolicy", "default-deny"),
    ("NetworkPolicy", "allow"),
    ("ResourceQuota", "berth"),
    ("RoleBinding", "berth-tenant-viewer"),
    ("RoleBinding", "berth-tenant-manager"),
    ("RoleBinding", "berth-kinds-viewer"),
    ("RoleBinding", "berth-kinds-manager"),
];
const DELETED: &str = "It was deleted.";

/// An object of a guard's kind, in a namespace that may be Berth's.
pub struct Guard {
    kind: String,
    namespace: String,
    name: String,
    uid: Option<String>,
    tampering: Option<String>,
    /// What it says, less its namespace, so that copies are alike. Only of one that is not as Berth wrote it.
    content: String,
}

pub fn guard<K: Object<DynamicType = ()>>(object: &K) -> Option<Guard> {
    let (namespace, tampering) =
        (object.namespace().filter(|namespace| is_berths(namespace))?, tampering(object));
    let content =
        tampering.as_ref().map(|_| only(&json!(object), &["spec", "roleRef", "subjects"]).to_string());
    Some(Guard {
        kind: K::kind(&()).into_owned(),
        content: content.unwrap_or_default().replace(&namespace, "NAMESPACE"),
        namespace,
        name: object.name_any(),
        uid: object.uid(),
        tampering,
    })
}

/// What the last sweep saw.
#[derive(Default)]
pub struct Seen {
    /// Berth deletes a guard only with its namespace, so one that has gone or has another uid was deleted by someone else, even
    /// if Berth has made it again since.
    uids: BTreeMap<String, Uids>,
    /// The subjects that it found wrong.
    told: BTreeSet<String>,
}

#[derive(Default)]
struct Uids {
    namespace: Option<String>,
    /// `None` for one that was found wrong, since putting it right may give it another uid.
    guards: BTreeMap<Key, Option<String>>,
}

impl Seen {
    /// Putting a namespace right also mends what was changed after the sweep had read it. Only that is news.
    pub fn untold(&self, mut notes: Vec<Deviation>) -> Vec<Deviation> {
        notes.retain(|note| !self.told.contains(&note.subject));
        notes
    }

    pub fn judge(
        &mut self,
        installation: InstallationId,
        namespaces: &[Namespace],
        guards: Vec<Guard>,
        expected: &Expected,
    ) -> Vec<Deviation> {
        let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
        for guard in guards {
            by_namespace.entry(guard.namespace.clone()).or_default().push(guard);
        }
        let (mut earlier, mut deviations) = (std::mem::take(&mut self.uids), Vec::new());
        let mut gone = BTreeSet::from_iter(earlier.keys().chain(&expected.in_use).cloned());
        for namespace in namespaces {
            let name = namespace.name_any();
            if !(gone.contains(&name) || is_berths(&name) && labels::belongs_to(installation, namespace)) {
                continue;
            }
            if namespace.metadata.deletion_timestamp.is_some() {
                gone.insert(name);
                continue;
            }
            gone.remove(&name);
            let same = earlier.remove(&name).filter(|uids| uids.namespace == namespace.uid());
            let mut uids = same.unwrap_or_else(|| Uids { namespace: namespace.uid(), ..Uids::default() });
            deviations.extend(
                tampering(namespace).map(|how| drifted("Namespace", &name, &name, how, Redress::Namespace)),
            );
            let guards = by_namespace.remove(&name).unwrap_or_default();
            deviations.extend(uids.judge(&name, &guards, expected.in_use.contains(&name)));
            self.uids.insert(name, uids);
        }
        // Compute knows which of these Berth has deleted itself.
        deviations
            .extend(gone.iter().map(|name| drifted("Namespace", name, name, DELETED, Redress::Namespace)));
        let to_mend = deviations.iter().filter(|one| matches!(one.redress, Redress::Namespace));
        self.told = to_mend.map(|one| one.subject.clone()).collect();
        deviations
    }
}

impl Uids {
    fn judge(&mut self, namespace: &str, guards: &[Guard], in_use: bool) -> Vec<Deviation> {
        let wanted = if cluster_of_namespace(namespace).is_some() { OF_TENANTS } else { OF_PROJECTS };
        let mut deviations = Vec::new();
        for &(kind, name) in wanted {
            let wrong = match guards.iter().find(|guard| guard.kind == kind && guard.name == name) {
                None => (in_use || self.guards.contains_key(&(kind, name)))
                    .then(|| (DELETED.to_owned(), Redress::Namespace)),
                Some(guard) => {
                    let earlier = self.guards.insert((kind, name), guard.uid.clone()).flatten();
                    let remade = earlier.is_some() && earlier != guard.uid;
                    let changed = guard.tampering.clone().map(|how| (how, Redress::Namespace));
                    changed.or(remade.then(|| (DELETED.to_owned(), Redress::Done)))
                }
            };
            if matches!(wrong, Some((_, Redress::Namespace))) {
                self.guards.insert((kind, name), None);
            }
            deviations.extend(wrong.map(|(detail, redress)| drifted(kind, namespace, name, detail, redress)));
        }
        // A further quota can only take away.
        let added = guards.iter().filter(|guard| {
            guard.kind != "ResourceQuota"
                && !wanted.iter().any(|&(kind, name)| guard.kind == kind && guard.name == name)
        });
        deviations.extend(added.map(|Guard { kind, name, content, .. }| {
            let subject = format!("{kind} {name} ({})", &digest(&json!(content))[..8]);
            let detail = format!(
                "It is in one or more of Berth's namespaces, and Berth did not make it. See where with \
                 `kubectl get {} -A --field-selector metadata.name={name}`. It has {content}.",
                kind.to_lowercase()
            );
            Deviation::new(FindingKind::Drift, subject, detail)
        }));
        deviations
    }
}

#[cfg(test)]
mod tests {
    use berth_compute::orchestrator::project_namespace;
    use berth_types::ProjectId;

    use super::*;

    #[test]
    fn a_guard_that_is_deleted_while_a_sweep_mends_another_is_told_by_the_next_and_each_only_once() {
        let (namespace, mut uids) = (project_namespace(ProjectId::generate()), Uids::default());
        // The uid of each of the project's guards, with 0 for one that is missing.
        let mut sweep = |present: [u8; 3]| {
            let guards = OF_PROJECTS.iter().zip(present).filter(|(_, uid)| *uid > 0);
            let guards = guards.map(|(&(kind, name), uid)| Guard {
                kind: kind.to_owned(),
                namespace: namespace.clone(),
                name: name.to_owned(),
                uid: Some(uid.to_string()),
                tampering: None,
                content: String::new(),
            });
            let found = uids.judge(&namespace, &Vec::from_iter(guards), true);
            Vec::from_iter(found.iter().map(|one| one.subject.replace(&namespace, "")))
        };
        assert_eq!(sweep([1, 2, 3]), [""; 0]);
        assert_eq!(sweep([0, 2, 3]), ["NetworkPolicy /default-deny"]);
        assert_eq!(sweep([4, 2, 5]), ["ResourceQuota /gpus"]);
        assert_eq!(sweep([4, 2, 5]), [""; 0]);
    }
}
