//! Reading a batch of `audit.k8s.io/v1` events, and picking those that matter.

use std::net::IpAddr;

use berth_kernel::{Error, Result};
use berth_types::printable;
use ring::digest::{SHA256, digest};
use serde::Deserialize;

use crate::orchestrator::{cluster_of_namespace, project_of_namespace};

const MAX_EVENTS: usize = 5000;
const MAX_NAME_CHARS: usize = 253;
/// The account of `rbac.yaml`. Through the proxy it is the one that authenticates, and a tenant's is only impersonated.
const BERTH: &str = "system:serviceaccount:berth-system:berth-server";
/// As pod security, Berth's policies and most others word them.
const PRIVILEGES: [&str; 8] = [
    "privileged",
    "host namespaces",
    "node's namespaces",
    "hostpath",
    "host path",
    "sys_admin",
    "add capabilities",
    "non-default capabilities",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Batch {
    api_version: String,
    kind: String,
    items: Option<Vec<Event>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    #[serde(rename = "auditID")]
    audit_id: String,
    request_received_timestamp: Option<String>,
    verb: String,
    user: User,
    impersonated_user: Option<User>,
    #[serde(rename = "sourceIPs")]
    source_ips: Vec<String>,
    object_ref: Object,
    response_status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Object {
    api_group: String,
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    message: String,
}

/// A request about a pod. Its texts are safe to store.
#[derive(Debug)]
pub(super) struct Request {
    /// The same in each of the request's events. A client can choose its audit id, so that alone would let it hide one.
    pub(super) digest: Vec<u8>,
    pub(super) audit_id: String,
    pub(super) requested_at: String,
    /// `None` for a tenant, through the proxy.
    pub(super) user: Option<String>,
    pub(super) ip: Option<IpAddr>,
    pub(super) namespace: String,
    pub(super) pod: String,
    pub(super) status: u16,
    /// How staff went into a tenant's pod, or tried to.
    pub(super) access: Option<&'static str>,
    /// Why a privileged pod was refused.
    pub(super) refusal: Option<String>,
}

pub(super) fn read(body: &[u8]) -> Result<Vec<Request>> {
    let unreadable =
        |cause: String| Error::invalid("body", format!("Send an EventList of audit.k8s.io/v1. {cause}."));
    let batch: Batch = serde_json::from_slice(body)
        .map_err(|error| unreadable(format!("This is none: {}", printable(&error.to_string(), 200))))?;
    if (&*batch.api_version, &*batch.kind) != ("audit.k8s.io/v1", "EventList") {
        return Err(unreadable("This has another kind or version".to_owned()));
    }
    let events = batch.items.unwrap_or_default();
    if events.len() > MAX_EVENTS {
        return Err(Error::invalid("items", format!("Send at most {MAX_EVENTS} events at once.")));
    }
    Ok(events.into_iter().filter_map(judge).collect())
}

fn judge(event: Event) -> Option<Request> {
    let (object, user) = (&event.object_ref, event.user.username.as_str());
    let status = event
        .response_status
        .as_ref()
        .filter(|_| object.resource == "pods" && object.api_group.is_empty())?;
    let (by_berth, writes) = (user == BERTH, matches!(&*event.verb, "create" | "update" | "patch"));

    let is_a_tenants = project_of_namespace(&object.namespace).is_some()
        || cluster_of_namespace(&object.namespace).is_some();
    // Tenants' own service accounts, and strangers, are refused all the time.
    let is_no_staff = status.code >= 400
        && (matches!(user, "" | "system:anonymous") || user.starts_with("system:serviceaccount:berth-kube-"));
    let access = match &*object.subresource {
        _ if by_berth || is_no_staff || !is_a_tenants => None,
        "exec" => Some("exec"),
        "attach" => Some("attach"),
        "portforward" => Some("port_forward"),
        "ephemeralcontainers" if writes => Some("debug"),
        _ => None,
    };
    // Berth's check of a cluster asks for pods that must be refused.
    let refused = writes
        && (!by_berth || event.impersonated_user.is_some())
        && matches!(&*object.subresource, "" | "ephemeralcontainers")
        && matches!(status.code, 400 | 403 | 422)
        && is_about_privilege(&status.message);

    let (time, name) =
        (event.request_received_timestamp.unwrap_or_default(), |text| printable(text, MAX_NAME_CHARS));
    (access.is_some() || refused).then(|| Request {
        digest: digest(&SHA256, format!("{time} {}", event.audit_id).as_bytes()).as_ref().to_vec(),
        audit_id: name(&event.audit_id),
        requested_at: name(&time),
        user: (!by_berth).then(|| name(user)),
        // Those before the last come from headers.
        ip: event.source_ips.last().and_then(|ip| ip.parse().ok()),
        namespace: name(&object.namespace),
        pod: name(&object.name),
        status: status.code,
        access,
        refusal: refused.then(|| status.message.clone()),
    })
}

/// What is in quotation marks is someone's choice of a name, but for the two that the Restricted level quotes.
fn is_about_privilege(message: &str) -> bool {
    let own_words = message.split('"').step_by(2).collect::<String>().to_lowercase();
    PRIVILEGES.iter().any(|phrase| own_words.contains(phrase))
        || [r#""hostPath""#, r#""SYS_ADMIN""#].iter().any(|quoted| message.contains(quoted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_counts_by_its_reason_and_not_by_the_names_in_it() {
        for (message, counts) in [
            (
                r#"pods "a" is forbidden: violates PodSecurity "baseline:latest": privileged (container "a" must not set securityContext.privileged=true)"#,
                true,
            ),
            (
                r#"pods "a" is forbidden: violates PodSecurity "restricted:latest": restricted volume types (volume "v" uses restricted volume type "hostPath")"#,
                true,
            ),
            (
                r#"pods "a" is forbidden: violates PodSecurity "restricted:latest": allowPrivilegeEscalation != false (container "unprivileged" must set it)"#,
                false,
            ),
            (r#"pods "privileged" is forbidden: exceeded quota: berth"#, false),
        ] {
            assert_eq!(is_about_privilege(message), counts, "{message}");
        }
    }
}
