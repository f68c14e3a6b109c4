//! What a cluster's member has beyond other pods: its files, its RDMA devices, its VLAN and its check.

use berth_compute::orchestrator::{
    CLUSTER_FILES, Files, HOME, Member, SSH_CONFIG, Vlan, Workload, WorkloadKey,
};
use berth_wire::training::ClusterKind;
use kube::api::{ApiResource, GroupVersionKind};
use serde_json::{Map, Value, json};

use super::{Owner, pod};
use crate::labels;

/// The container that runs the operator's test before the tenant's image starts.
pub const CHECK: &str = "check";
/// The annotation by which a pod asks Multus for an attachment.
pub const NETWORKS: &str = "k8s.v1.cni.cncf.io/networks";
const FIRST_PROCESS: &str = include_str!("member.sh");
const FILES: &str = "cluster";
/// Reserved for benchmarks, so it is neither on the internet nor likely to be the pods' own.
const VLAN_ADDRESSES: &str = "198.18.0.0/16";

pub fn secret_name(key: WorkloadKey) -> String {
    format!("{}-cluster", key.pod())
}

pub fn texts(files: &Files) -> Map<String, Value> {
    files.iter().map(|(&name, file)| (name.to_owned(), json!(file.text.expose()))).collect()
}

pub fn attachments() -> ApiResource {
    let kind = GroupVersionKind::gvk("k8s.cni.cncf.io", "v1", "NetworkAttachmentDefinition");
    ApiResource::from_gvk_with_plural(&kind, "network-attachment-definitions")
}

/// The name says all that it holds, since a VLAN's number is used on many fabrics.
pub fn attachment_name(vlan: &Vlan) -> String {
    format!("vlan-{}-{}", vlan.id, hex::encode(&vlan.interface))
}

/// For Multus, with the `vlan` and `whereabouts` plugins.
pub fn attachment(owner: Owner, vlan: &Vlan) -> Value {
    let (name, resource) = (attachment_name(vlan), attachments());
    let addresses = json!({ "type": "whereabouts", "range": VLAN_ADDRESSES, "network_name": format!("berth-vlan-{}", vlan.id) });
    let config = json!({ "cniVersion": "0.3.1", "name": name, "type": "vlan", "master": vlan.interface, "vlanId": vlan.id, "ipam": addresses });
    json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": owner.metadata(&name),
        "spec": { "config": config.to_string() },
    })
}

fn push(list: &mut Value, items: impl IntoIterator<Item = Value>) {
    if let Some(list) = list.as_array_mut() {
        list.extend(items);
    }
}

/// Makes an instance's pod a member's.
pub fn equip(pod: &mut Value, workload: &Workload, member: &Member) {
    pod["metadata"]["labels"][labels::CLUSTER] = json!(member.cluster);
    if let Some(vlan) = &member.vlan {
        pod["metadata"]["annotations"] = json!({ NETWORKS: attachment_name(vlan) });
    }
    let spec = &mut pod["spec"];
    let items = member.files.iter().map(
        |(name, file)| json!({ "key": name, "path": name, "mode": if file.private { 0o440 } else { 0o444 } }),
    );
    let source = json!({ "secretName": secret_name(workload.key), "items": Vec::from_iter(items) });
    push(&mut spec["volumes"], [json!({ "name": FILES, "secret": source })]);
    let mounts = [
        json!({ "name": FILES, "mountPath": CLUSTER_FILES, "readOnly": true }),
        json!({ "name": FILES, "mountPath": "/etc/ssh/ssh_config.d/berth.conf", "subPath": SSH_CONFIG, "readOnly": true }),
    ];
    let first_process = |mode: &str, command: &[String]| {
        let words =
            ["sh", "-c", FIRST_PROCESS, "sh", mode].into_iter().chain(command.iter().map(String::as_str));
        words.map(pod::literal).collect::<Value>()
    };

    let container = &mut spec["containers"][0];
    (container["command"], container["stdin"]) = (first_process("run", &workload.command), json!(false));
    push(&mut container["volumeMounts"], mounts.clone());
    // Each of Slurm's logins has a directory on the home disk.
    if member.kind == ClusterKind::Slurm {
        let all = container["volumeMounts"].as_array_mut().into_iter().flatten();
        all.filter(|mount| mount["mountPath"] == HOME).for_each(|mount| mount["mountPath"] = json!("/home"));
    }
    if let Some((resource, count)) = &member.rdma {
        container["resources"]["limits"][resource] = json!(count.to_string());
    }
    let Some(image) = &member.check_image else { return };
    // The tenant's variables could steer NCCL, and its disks are none of the operator's business.
    let named = |list: &str, name: &str| {
        Vec::from_iter(
            container[list].as_array().into_iter().flatten().filter(|item| item["name"] == name).cloned(),
        )
    };
    let check = json!({
        "name": CHECK,
        "image": image,
        "command": first_process("check", &[]),
        "env": named("env", pod::VISIBLE_DEVICES),
        "volumeMounts": Vec::from_iter(named("volumeMounts", "shm").into_iter().chain(mounts)),
        "resources": container["resources"],
        "securityContext": container["securityContext"],
    });
    push(&mut spec["initContainers"], [check]);
}
