//! The objects of a tenant's namespace. `tenants.yaml` has the roles and the policies that they rely on.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use berth_compute::orchestrator::{Hardware, TenantSpace, Vlan, tenant_namespace};
use berth_types::{OrgId, TrainingClusterId};
use serde_json::{Map, Value, json};

use super::{Owner, gib, gpu_resource, member, pod::claim_template_for};
use crate::labels;

/// Each has a service account, a ClusterRole, and a Role for the kinds that the operator has opened.
pub const VIEWER: &str = "viewer";
pub const MANAGER: &str = "manager";
/// The NetworkAttachmentDefinition's name does not change with the VLAN, so a pod that waited through a stop gets the new one.
pub const FABRIC: &str = "fabric";
pub const STORAGE_CLASSES: &str = "berth.dev/storage-classes";
const QUEUE: &str = "main";

/// They keep one tenant from filling the operator's etcd.
const PODS_PER_NODE: i32 = 250;
const COUNTS: [(&str, i32); 14] = [
    ("configmaps", 500),
    ("secrets", 500),
    ("services", 100),
    ("serviceaccounts", 100),
    ("persistentvolumeclaims", 500),
    ("jobs.batch", 999),
    ("cronjobs.batch", 100),
    ("deployments.apps", 200),
    ("replicasets.apps", 999),
    ("statefulsets.apps", 200),
    ("daemonsets.apps", 50),
    ("controllerrevisions.apps", 999),
    ("horizontalpodautoscalers.autoscaling", 200),
    ("poddisruptionbudgets.policy", 200),
];
const OF_EACH_OPENED_KIND: i32 = 500;

pub fn account(role: &str) -> String {
    format!("berth-tenant-{role}")
}

/// The user that a tenant's requests are forwarded as.
pub fn user(cluster: TrainingClusterId, role: &str) -> String {
    format!("system:serviceaccount:{}:{}", tenant_namespace(cluster), account(role))
}

pub fn toleration(org: OrgId) -> Value {
    json!({ "key": labels::DEDICATED, "operator": "Equal", "value": org, "effect": "NoSchedule" })
}

/// A member's own pod asks for next to nothing. Its requests are its limits, so it is among the last to be evicted.
pub fn shrink(pod: &mut Value) {
    let limits = json!({ "cpu": "100m", "memory": "128Mi", "ephemeral-storage": "256Mi" });
    let container = &mut pod["spec"]["containers"][0];
    container["command"] = json!(["sh", "-c", "trap exit TERM; while :; do sleep 86400 & wait; done"]);
    (container["resources"], container["stdin"]) = (json!({ "limits": limits }), json!(false));
}

pub struct Tenant<'a> {
    pub owner: Owner,
    pub space: &'a TenantSpace,
}

impl Tenant<'_> {
    pub fn name(&self) -> String {
        tenant_namespace(self.space.cluster)
    }

    /// Its nodes are dedicated, so root is allowed.
    pub fn namespace(&self) -> Value {
        let mut metadata = self.owner.metadata(&self.name());
        metadata["labels"][labels::CLUSTER] = json!(self.space.cluster);
        metadata["labels"]["pod-security.kubernetes.io/enforce"] = json!("baseline");
        let classes = Vec::from_iter(self.space.classes.iter().map(|class| class.kubernetes_class.as_str()));
        metadata["annotations"] = json!({ STORAGE_CLASSES: classes.join(",") });
        json!({ "metadata": metadata })
    }

    pub fn service_account(&self, role: &str) -> Value {
        json!({ "metadata": self.owner.metadata(&account(role)), "automountServiceAccountToken": false })
    }

    /// A manager is a viewer too.
    pub fn bindings(&self, role: &str) -> [Value; 2] {
        let holders = if role == VIEWER { &[VIEWER, MANAGER][..] } else { &[MANAGER] };
        let subject = |role: &&str| json!({ "kind": "ServiceAccount", "name": account(role), "namespace": self.name() });
        [("ClusterRole", account(role)), ("Role", format!("berth-kinds-{role}"))].map(|(kind, name)| {
            json!({
                "metadata": self.owner.metadata(&name),
                "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name },
                "subjects": Vec::from_iter(holders.iter().map(subject)),
            })
        })
    }

    pub fn opened_kinds(&self, role: &str) -> Value {
        let verbs = match role {
            VIEWER => json!(["get", "list", "watch"]),
            _ => json!(["create", "update", "patch", "delete", "deletecollection"]),
        };
        let kinds = self.space.kinds.iter().filter_map(|kind| kind.split_once('.'));
        let rules = kinds
            .map(|(plural, group)| json!({ "apiGroups": [group], "resources": [plural], "verbs": verbs }));
        json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "Role",
            "metadata": self.owner.metadata(&format!("berth-kinds-{role}")),
            "rules": Vec::from_iter(rules),
        })
    }

    /// GPUs, CPUs and memory need none: the tenant's nodes are all that its pods can have.
    pub fn quota(&self) -> Value {
        let pods = PODS_PER_NODE * self.space.hardware.as_ref().map_or(1, |hardware| hardware.nodes);
        let opened = self.space.kinds.iter().map(|kind| (kind.as_str(), OF_EACH_OPENED_KIND));
        let counts = COUNTS.into_iter().chain([("pods", pods)]).chain(opened);
        let mut hard: Map<_, _> =
            counts.map(|(kind, most)| (format!("count/{kind}"), json!(most.to_string()))).collect();
        hard.insert("requests.storage".to_owned(), json!(gib(self.space.storage_gib)));
        json!({ "metadata": self.owner.metadata("berth"), "spec": { "hard": hard } })
    }

    pub fn attachment(&self, vlan: &Vlan) -> Value {
        let mut attachment = member::attachment(self.owner, vlan);
        attachment["metadata"]["name"] = json!(FABRIC);
        attachment
    }

    /// On a pool with DRA: for one GPU, two, four and so on, and for a whole node.
    pub fn claim_templates(&self) -> Vec<Value> {
        let Some(Hardware { gpus, device_class: Some(class), .. }) = &self.space.hardware else {
            return Vec::new();
        };
        let counts = (1..=*gpus).filter(|count| count.count_ones() == 1 || count == gpus);
        counts.map(|count| claim_template_for(self.owner, class, count)).collect()
    }

    /// One serves all of the installation's tenants. It is not asked about updates that leave images and classes alone, so
    /// controllers can finish their work while Berth is down.
    pub fn webhook(&self) -> Value {
        let images = |of: &str| {
            format!("({of}.spec.containers + {of}.spec.?initContainers.orValue([])).map(c, c.image)")
        };
        let class = |of: &str| format!("{of}.spec.?storageClassName.orValue('')");
        let differs = |part: fn(&str) -> String| format!("{} != {}", part("object"), part("oldObject"));
        let (images, class) = (differs(images), differs(class));
        let matters =
            format!("oldObject == null || (request.resource.resource == 'pods' ? {images} : {class})");
        let installation = self.owner.installation;
        let name = format!("berth-kube-{installation}").replace('_', "-");
        json!({
            "metadata": { "name": name, "labels": { labels::INSTALLATION: installation } },
            "webhooks": [{
                "name": "tenants.berth.dev",
                "clientConfig": { "url": self.space.webhook_url, "caBundle": BASE64.encode(&self.space.authority_pem) },
                "rules": [{
                    "apiGroups": [""],
                    "apiVersions": ["v1"],
                    "operations": ["CREATE", "UPDATE"],
                    "resources": ["pods", "persistentvolumeclaims"],
                    "scope": "Namespaced",
                }],
                "namespaceSelector": { "matchLabels": { labels::INSTALLATION: installation } },
                "objectSelector": {},
                "matchConditions": [
                    { "name": "of-a-tenant", "expression": "request.namespace.startsWith('berth-kube-')" },
                    { "name": "matters", "expression": matters },
                ],
                "matchPolicy": "Equivalent",
                "failurePolicy": "Fail",
                "reinvocationPolicy": "IfNeeded",
                "sideEffects": "None",
                "timeoutSeconds": 10,
                "admissionReviewVersions": ["v1"],
            }],
        })
    }

    /// Kueue's ResourceFlavor, ClusterQueue and LocalQueue, without their `apiVersion` and `kind`.
    pub fn queues(&self, hardware: &Hardware) -> [Value; 3] {
        let (name, all) = (self.name(), |each: i32| each.saturating_mul(hardware.nodes));
        let mut quotas = vec![
            ("cpu", all(hardware.cpus).to_string()),
            ("memory", gib(all(hardware.memory_gib))),
            ("ephemeral-storage", gib(all(hardware.scratch_gib))),
            (gpu_resource(hardware.gpu_vendor), all(hardware.gpus).to_string()),
        ];
        // Kueue admits nothing that asks for a resource which the queue lacks. The nodes limit this one.
        quotas
            .extend(hardware.rdma.iter().map(|resource| (resource.as_str(), all(PODS_PER_NODE).to_string())));
        let resources =
            quotas.iter().map(|(resource, quota)| json!({ "name": resource, "nominalQuota": quota }));
        let flavor = json!({
            "nodeLabels": { labels::CLUSTER: self.space.cluster },
            "tolerations": [toleration(self.space.org)],
        });
        let queue = json!({
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": name } },
            "resourceGroups": [{
                "coveredResources": Vec::from_iter(quotas.iter().map(|(resource, _)| resource)),
                "flavors": [{ "name": name, "resources": Vec::from_iter(resources) }],
            }],
        });
        [(name.as_str(), flavor), (&name, queue), (QUEUE, json!({ "clusterQueue": name }))]
            .map(|(name, spec)| json!({ "metadata": self.owner.metadata(name), "spec": spec }))
    }
}
