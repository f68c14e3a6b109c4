//! The checks that need only the API server.

use std::net::IpAddr;

use berth_compute::orchestrator::{CheckPlan, Orchestrator, OrchestratorError, User};
use berth_wire::catalog::GpuVendor;
use futures::future::try_join_all;
use k8s_openapi::api::{
    authorization::v1::SelfSubjectAccessReview,
    core::v1::{Node, Pod, ServiceAccount},
    resource::v1::DeviceClass,
};
use kube::{Api, ResourceExt, api::PostParams};
use serde_json::{Value, json};

use super::{Verdict, unless, verdict};
use crate::{
    Kubernetes,
    error::classify,
    manifest::{network, pod},
    space::{Space, typed},
};

/// DRA became stable in it.
const OLDEST_MINOR: u32 = 34;
const DRY_RUN: PostParams = PostParams { dry_run: true, field_manager: None };

/// The role's rules, which `rbac.yaml` writes one to a line for this purpose.
fn role() -> impl Iterator<Item = Value> {
    include_str!("../../rbac.yaml")
        .lines()
        .filter_map(|line| serde_json::from_str(line.strip_prefix("  - ")?).ok())
}

pub async fn version(cluster: &Kubernetes) -> Result<Verdict, OrchestratorError> {
    let version = cluster.client.apiserver_version().await.map_err(classify)?;
    let recent = version.minor.trim_end_matches('+').parse().is_ok_and(|minor: u32| minor >= OLDEST_MINOR);
    Ok(verdict(recent, format!("It runs {}. Berth needs 1.{OLDEST_MINOR} or later.", version.git_version)))
}

pub async fn permissions(cluster: &Kubernetes) -> Result<Verdict, OrchestratorError> {
    let words = |list: &Value| {
        Vec::from_iter(list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned))
    };
    let mut asked = Vec::new();
    for rule in role() {
        for resource in words(&rule["resources"]) {
            let group = &rule["apiGroups"][0];
            asked.extend(
                words(&rule["verbs"])
                    .into_iter()
                    .map(|verb| lacking(cluster, group.clone(), resource.clone(), verb)),
            );
        }
    }
    let granted = format!("Berth's account has all {} permissions of its role.", asked.len());
    let lacking = Vec::from_iter(try_join_all(asked).await?.into_iter().flatten());
    Ok(unless(&lacking, "Nothing else was checked. Apply rbac.yaml, as Berth's account may not", &granted))
}

async fn lacking(
    cluster: &Kubernetes,
    group: Value,
    resource: String,
    verb: String,
) -> Result<Option<String>, OrchestratorError> {
    let (kind, part) = resource.split_once('/').unwrap_or((&resource, ""));
    let attributes = json!({ "group": group, "resource": kind, "subresource": part, "verb": verb });
    let review = typed(&json!({ "metadata": {}, "spec": { "resourceAttributes": attributes } }))?;
    let answer = cluster.all::<SelfSubjectAccessReview>().create(&PostParams::default(), &review).await;
    let allowed = answer.map_err(classify)?.status.is_some_and(|status| status.allowed);
    Ok((!allowed).then(|| format!("{verb} {resource}")))
}

pub async fn confinement(cluster: &Kubernetes) -> Verdict {
    let mut account = ServiceAccount::default();
    account.metadata.generate_name = Some("berth-check-".to_owned());
    match Api::namespaced(cluster.client.clone(), "default").create(&DRY_RUN, &account).await {
        Err(error) if error.to_string().contains("'berth-server'") => {
            verdict(true, "Berth's account cannot write outside its projects' namespaces.".to_owned())
        }
        _ => verdict(false, "No policy keeps Berth to its own namespaces. Use the account of rbac.yaml, and apply admission.yaml.".to_owned()),
    }
}

pub async fn gpu_resources(cluster: &Kubernetes, plan: &CheckPlan) -> Result<Verdict, OrchestratorError> {
    let mut unknown = Vec::new();
    for class in &plan.device_classes {
        let found = cluster.all::<DeviceClass>().get_opt(class).await.map_err(classify)?;
        unknown.extend(found.is_none().then(|| class.clone()));
    }
    let mut nodes = cluster.nodes().await?;
    nodes.retain(|node| {
        (node.gpus > 0 || !node.slices.is_empty()) && plan.nodes.iter().any(|(name, _)| *name == node.name)
    });
    let offered = format!("{} of Berth's {} nodes offer GPUs or slices.", nodes.len(), plan.nodes.len());
    Ok(if nodes.is_empty() {
        verdict(false, offered)
    } else {
        unless(&unknown, "It has no DeviceClass", &offered)
    })
}

/// Each of these pods would pass the Baseline level, so only Berth's policy can refuse it.
pub async fn admission_policies(space: &Space) -> Result<Verdict, OrchestratorError> {
    let mut admitted = Vec::new();
    for (what, path, value) in [
        ("a variable that exposes every GPU", "/containers/0/env/0/value", json!("all")),
        ("an added capability", "/containers/0/securityContext/capabilities", json!({ "add": ["CHOWN"] })),
        ("a toleration of other orgs' nodes", "/tolerations", json!([{ "operator": "Exists" }])),
    ] {
        let mut spec = pod::spec("none", GpuVendor::Nvidia, User::Plain);
        spec["containers"] = json!([{
            "name": "trial",
            "image": pod::GATE_IMAGE,
            "env": [{ "name": pod::VISIBLE_DEVICES, "value": "void" }],
            "securityContext": pod::privileges(User::Plain),
        }]);
        spec.pointer_mut(path).into_iter().for_each(|place| *place = value.clone());
        let pod: Pod = typed(&json!({ "metadata": space.owner.metadata("trial"), "spec": spec }))?;
        let refused = space
            .api()
            .create(&DRY_RUN, &pod)
            .await
            .is_err_and(|error| error.to_string().contains("'berth-pods'"));
        admitted.extend((!refused).then(|| what.to_owned()));
    }
    Ok(unless(
        &admitted,
        "Apply admission.yaml. Its policy did not refuse a pod with",
        "Berth's policy refused three trial pods.",
    ))
}

pub fn node_addresses(nodes: &[Node], blocked: &[String]) -> Verdict {
    let internet = network::internet(blocked);
    let is_open = |address: &IpAddr| {
        !address.is_loopback()
            && internet.iter().any(|(range, holes)| {
                range.contains(address) && !holes.iter().any(|hole| hole.contains(address))
            })
    };
    let open = nodes.iter().flat_map(|node| {
        let listed = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        listed
            .filter_map(|listed| listed.address.parse().ok())
            .filter(is_open)
            .map(|address| format!("{address} ({})", node.name_any()))
    });
    let complaint = "Add these to instances.blocked_networks, or instances can reach them";
    unless(&Vec::from_iter(open), complaint, "No node lists an address that counts as the internet.")
}

#[cfg(test)]
mod tests {
    use berth_wire::health::CheckResult;

    use super::*;

    #[test]
    fn every_rule_of_the_role_is_read() {
        assert_eq!(role().count(), include_str!("../../rbac.yaml").matches("\"verbs\"").count());
    }

    #[test]
    fn a_public_node_address_fails_until_it_is_blocked() {
        let addresses =
            ["10.1.2.3", "203.0.113.7"].map(|address| json!({ "type": "InternalIP", "address": address }));
        let node =
            [typed(&json!({ "metadata": { "name": "a" }, "status": { "addresses": addresses } })).unwrap()];
        let (result, detail) = node_addresses(&node, &[]);
        assert!(result == CheckResult::Failed && detail.ends_with("them: 203.0.113.7 (a)."), "{detail}");
        assert_eq!(node_addresses(&node, &["203.0.113.0/24".into()]).0, CheckResult::Passed);
    }
}
