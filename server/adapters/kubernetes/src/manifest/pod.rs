//! A workload's pod.

use std::path::Path;

use berth_compute::orchestrator::{HELPER, HOME, User, Workload, WorkloadKey};
use berth_wire::{catalog::GpuVendor, training::ClusterKind};
use serde_json::{Value, json};

use super::{Owner, SERVICE_ACCOUNT, SUBDOMAIN, disk, gib, gpu_resource, member, secret, tenant};
use crate::{division::slice_resource, labels};

pub const CONTAINER: &str = "instance";
pub const INSTALLER: &str = "helper";

/// What a gated pod has for an image. No registry can have it, so the kubelet gives the pod its devices
/// and then waits. An image can be changed later, which few other fields of a pod can.
pub const GATE_IMAGE: &str = "berth.invalid/gate:closed";
pub const VISIBLE_DEVICES: &str = "NVIDIA_VISIBLE_DEVICES";

/// Restricted forbids root, which is whom most images name, so the user is always set.
const USER: u32 = 1000;
/// Where the token and the start-up script are.
const RUN: &str = "/run/berth";
const CLAIM: &str = "gpus";

/// Its arguments are the script, whether this is a job, and the command. After a script that fails, any
/// other instance stays up, so that its tenant can get in and look. A first process hears only the
/// signals that it traps.
const STARTER: &str = r#"trap 'exit 143' TERM
"$0" & wait $!
status=$? job=$1
shift
[ $status = 0 ] || echo "The start-up script ended with status $status." >&2
if [ "$job" = true ] && { [ $status != 0 ] || [ $# = 0 ]; }; then exit $status; fi
[ $# = 0 ] || exec "$@"
while :; do sleep 86400 & wait $!; done"#;

pub fn metadata(owner: Owner, key: WorkloadKey, name: &str) -> Value {
    let mut metadata = owner.metadata(name);
    metadata["labels"][labels::INSTANCE] = json!(key.instance);
    metadata["labels"][labels::RUN] = json!(key.run.to_string());
    metadata
}

/// What every pod of Berth's has. None of its tolerations has a time limit: Berth, not Kubernetes, decides
/// what becomes of work on a lost node.
pub fn spec(node: &str, vendor: GpuVendor, user: User) -> Value {
    let id = if user == User::Plain { USER } else { 0 };
    let taints = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable", gpu_resource(vendor)];
    json!({
        // An affinity, since `nodeName` would bypass the scheduler and with it taints and volume binding.
        "affinity": { "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{ "matchFields": is("metadata.name", node) }],
        } } },
        "tolerations": taints.map(|key| json!({ "key": key, "operator": "Exists" })),
        "serviceAccountName": SERVICE_ACCOUNT,
        "automountServiceAccountToken": false,
        "enableServiceLinks": false,
        "hostUsers": (user == User::RootInUserNamespace).then_some(false),
        "securityContext": {
            "runAsNonRoot": user == User::Plain,
            "runAsUser": id,
            "runAsGroup": id,
            "fsGroup": USER,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": { "type": "RuntimeDefault" },
        },
    })
}

pub fn pod(owner: Owner, workload: &Workload) -> Value {
    let (key, contents) = (workload.key, &workload.contents);
    let (volumes, mounts): (Vec<_>, Vec<_>) = volumes(workload).into_iter().unzip();
    let mut spec = spec(&workload.node, workload.gpu_vendor, contents.user);
    spec["initContainers"] =
        workload.helper_image.iter().map(|image| installer(image, contents.user)).collect();
    spec["containers"] = json!([container(workload, &mounts)]);
    spec["volumes"] = json!(volumes);
    spec["restartPolicy"] = json!(if contents.job { "Never" } else { "Always" });
    spec["runtimeClassName"] = json!(workload.runtime_class);
    spec["imagePullSecrets"] =
        contents.login.iter().map(|_| json!({ "name": secret::login_name(key) })).collect();
    if let Some(hostname) = &contents.hostname {
        (spec["hostname"], spec["subdomain"]) = (json!(hostname), json!(SUBDOMAIN));
    }
    if let Some(template) = claim_template(owner, workload) {
        spec["resourceClaims"] =
            json!([{ "name": CLAIM, "resourceClaimTemplateName": template["metadata"]["name"] }]);
        spec["containers"][0]["resources"]["claims"] = json!([{ "name": CLAIM }]);
    }
    if workload.dedicated {
        let required =
            &mut spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        required["nodeSelectorTerms"][0]["matchExpressions"] = is(labels::DEDICATED, &owner.org.to_string());
        let toleration = json!({ "key": labels::DEDICATED, "operator": "Equal", "value": owner.org });
        spec["tolerations"].as_array_mut().into_iter().for_each(|all| all.push(toleration.clone()));
    }
    let mut pod = json!({ "metadata": metadata(owner, key, &key.pod()), "spec": spec });
    match &contents.member {
        Some(member) if member.kind == ClusterKind::Kubernetes => tenant::shrink(&mut pod),
        Some(member) => member::equip(&mut pod, workload, member),
        None => {}
    }
    pod
}

/// For a workload that gets its GPUs by DRA.
pub fn claim_template(owner: Owner, workload: &Workload) -> Option<Value> {
    let class = workload.device_class.as_ref().filter(|_| workload.gpus > 0)?;
    Some(claim_template_for(owner, class, workload.gpus))
}

/// A template cannot be changed, so its name says all that it holds.
pub fn claim_template_for(owner: Owner, class: &str, gpus: i32) -> Value {
    let exactly = json!({ "deviceClassName": class, "allocationMode": "ExactCount", "count": gpus });
    json!({
        "metadata": owner.metadata(&format!("{gpus}-{class}")),
        "spec": { "spec": { "devices": { "requests": [{ "name": CLAIM, "exactly": exactly }] } } },
    })
}

fn is(key: &str, value: &str) -> Value {
    json!([{ "key": key, "operator": "In", "values": [value] }])
}

/// The kubelet expands `$(NAME)` in commands and variables, and turns `$$` back into `$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// The device plugin's resource, if the GPUs come from one.
fn plugin_resource(workload: &Workload) -> Option<String> {
    let whole = || gpu_resource(workload.gpu_vendor).to_owned();
    (workload.gpus > 0 && workload.device_class.is_none())
        .then(|| workload.slice.as_deref().map_or_else(whole, slice_resource))
}

fn container(workload: &Workload, mounts: &[Value]) -> Value {
    let contents = &workload.contents;
    let starter = contents.script.iter().flat_map(|_| {
        ["sh", "-c", STARTER, &format!("{RUN}/{}", secret::SCRIPT), &contents.job.to_string()]
            .map(str::to_owned)
    });
    // Requests default to the limits, so an instance is never short of what it pays for.
    let mut limits = json!({ "cpu": workload.cpus.to_string(), "memory": gib(workload.memory_gib) });
    if let Some(resource) = plugin_resource(workload) {
        limits[resource] = json!(workload.gpus.to_string());
    }
    if let Some(size) = contents.scratch_gib {
        limits["ephemeral-storage"] = json!(gib(size));
    }
    json!({
        "name": CONTAINER,
        "image": if workload.gated { GATE_IMAGE } else { &workload.image },
        "imagePullPolicy": if contents.own_image { "Always" } else { pull_policy(&workload.image) },
        "command": Vec::from_iter(starter.chain(workload.command.clone()).map(|word| literal(&word))),
        // An image whose own command is a shell then waits, instead of ending at once.
        "stdin": !contents.job && workload.command.is_empty(),
        "env": environment(workload),
        "volumeMounts": mounts,
        "resources": { "limits": limits },
        "securityContext": privileges(contents.user),
    })
}

fn environment(workload: &Workload) -> Vec<Value> {
    let contents = &workload.contents;
    let mut plain = contents.env.clone();
    plain.entry("HOME".to_owned()).or_insert_with(|| HOME.to_owned());
    plain.extend(
        contents
            .token
            .iter()
            .map(|_| ("BERTH_IDENTITY_TOKEN_FILE".into(), format!("{RUN}/{}", secret::TOKEN))),
    );
    // Most GPU images set it to `all`. NVIDIA's device plugin sets its own.
    if workload.gpu_vendor != GpuVendor::Nvidia || plugin_resource(workload).is_none() {
        plain.insert(VISIBLE_DEVICES.to_owned(), "void".to_owned());
    }
    plain.retain(|name, _| !contents.secrets.contains_key(name));
    let secrets = contents.secrets.keys().map(|name| {
        let source = json!({ "name": workload.key.pod(), "key": secret::variable_key(name) });
        json!({ "name": name, "valueFrom": { "secretKeyRef": source } })
    });
    plain
        .iter()
        .map(|(name, value)| json!({ "name": name, "value": literal(value) }))
        .chain(secrets)
        .collect()
}

/// Each volume, and its mount.
fn volumes(workload: &Workload) -> Vec<(Value, Value)> {
    let contents = &workload.contents;
    let volume = |name: &str, path: Value, read_only: bool, (kind, source): (&str, Value)| {
        (
            json!({ "name": name, kind: source }),
            json!({ "name": name, "mountPath": path, "readOnly": read_only }),
        )
    };
    let claim = |id| ("persistentVolumeClaim", json!({ "claimName": disk::name(id) }));
    let local = |settings| ("emptyDir", settings);
    let token =
        contents.token.iter().map(|_| json!({ "key": secret::TOKEN, "path": secret::TOKEN, "mode": 0o444 }));
    let script = contents
        .script
        .iter()
        .map(|_| json!({ "key": secret::SCRIPT, "path": secret::SCRIPT, "mode": 0o555 }));
    let files: Vec<_> = token.chain(script).collect();

    let mut all = vec![
        volume("home", json!(HOME), false, contents.home.map_or_else(|| local(json!({})), claim)),
        volume("helper", json!(Path::new(HELPER).parent()), true, local(json!({}))),
    ];
    if !files.is_empty() {
        all.push(volume(
            "run",
            json!(RUN),
            true,
            ("secret", json!({ "secretName": workload.key.pod(), "items": files })),
        ));
    }
    if let Some(size) = contents.shared_memory_gib {
        all.push(volume(
            "shm",
            json!("/dev/shm"),
            false,
            local(json!({ "medium": "Memory", "sizeLimit": gib(size) })),
        ));
    }
    if let Some(size) = contents.scratch_gib {
        all.push(volume("scratch", json!("/scratch"), false, local(json!({ "sizeLimit": gib(size) }))));
    }
    all.extend(contents.mounts.iter().map(|mount| {
        volume(
            &disk::name(mount.volume),
            json!(format!("/mnt/{}", mount.name)),
            mount.read_only,
            claim(mount.volume),
        )
    }));
    all
}

/// Root keeps what package managers need of the runtime's defaults.
pub fn privileges(user: User) -> Value {
    let dropped = if user == User::Plain { &["ALL"][..] } else { &["MKNOD", "NET_RAW"] };
    json!({ "allowPrivilegeEscalation": false, "capabilities": { "drop": dropped } })
}

/// Copies the helper to where the tenant's container finds it. It has no GPU, so it may run before the gate opens.
/// Some runtimes silently ignore `hostUsers`, so it also holds back a root that would be the node's own.
fn installer(image: &str, user: User) -> Value {
    let verb = if user == User::RootInUserNamespace { "install-if-mapped" } else { "install" };
    json!({
        "name": INSTALLER,
        "image": image,
        "command": ["/berth-helper", verb, HELPER],
        "env": [{ "name": VISIBLE_DEVICES, "value": "void" }],
        "volumeMounts": [{ "name": "helper", "mountPath": Path::new(HELPER).parent() }],
        "resources": { "limits": { "cpu": "1", "memory": "128Mi" } },
        "securityContext": privileges(User::Plain),
    })
}

/// Kubernetes' own default, which it would otherwise take from the gate's image.
fn pull_policy(image: &str) -> &'static str {
    let name = image.rsplit('/').next().unwrap_or(image);
    let untagged = !name.contains([':', '@']);
    if untagged || name.split('@').next().is_some_and(|name| name.ends_with(":latest")) {
        "Always"
    } else {
        "IfNotPresent"
    }
}
