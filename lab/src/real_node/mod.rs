//! This machine as a node: a real kubelet and real containers, on simulated GPUs.

mod device_plugin;
mod files;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use berth_agent::SimulatedHardware;
use k8s_openapi::api::{core::v1::Node, storage::v1::StorageClass};
use kube::{
    Api,
    api::{Patch, PatchParams},
};
use nix::sys::signal::Signal;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    ControlPlane, ScratchDir,
    cluster::provisioner::PROVISIONER,
    find_program, free_port,
    home::Home,
    process::{Launch, Process},
};

pub(crate) const NAME: &str = "real-001";
pub(crate) const STORAGE_CLASS: &str = "lab-directories";
/// Busybox, with `berth-helper`.
pub(crate) const IMAGE: &str = "berth.invalid/busybox:1";
/// It is there if `scripts/install.sh slurm` has built it.
pub(crate) const SLURM_IMAGE: &str = "berth.invalid/slurm:1";
const NAMESPACES: [&str; 6] = ["--pid", "--fork", "--kill-child", "--mount", "--mount-proc", "--uts"];
const PLUGIN_DIRECTORIES: [&str; 2] = ["/usr/lib/cni", "/opt/cni/bin"];
const POLL: Duration = Duration::from_millis(200);

pub struct RealNode {
    pub(crate) hardware: SimulatedHardware,
    _tasks: [AbortOnDropHandle<()>; 2],
    process: Process,
    /// The paths of sockets must be short, and nothing here outlasts a run.
    _work: ScratchDir,
    _home: Home,
}

impl RealNode {
    pub const REGION: &str = "this-machine";
    pub const OFFERING: &str = "real-1x";
    pub const HELPER_IMAGE: &str = IMAGE;

    /// Whether this process may make the namespaces.
    pub fn permitted() -> Result<()> {
        let made = Command::new("unshare").args(NAMESPACES).args(["--net", "true"]).output();
        ensure!(
            made.is_ok_and(|made| made.status.success()),
            "a real node needs Linux, and root with the right to make namespaces"
        );
        Ok(())
    }

    /// The kubelet, busybox, the helper and the network plugins, or what is missing.
    pub fn installed() -> Result<[PathBuf; 4]> {
        let missing = "`make run ARGS=--real-node` installs what a real node needs";
        let find =
            |program| find_program(program).with_context(|| format!("{program} is missing; {missing}"));
        ["containerd", "ctr", "runc"].into_iter().try_for_each(|program| find(program).map(drop))?;
        let plugins =
            PLUGIN_DIRECTORIES.map(PathBuf::from).into_iter().find(|place| place.join("bridge").exists());
        let plugins = plugins.with_context(|| format!("the CNI plugins are missing; {missing}"))?;
        Ok([find("kubelet")?, find("busybox")?, find("berth-helper")?, plugins])
    }

    /// The archive of the image that has Slurm and OpenSSH.
    pub fn slurm_image() -> Result<PathBuf> {
        find_program("slurm-image.tar").context("`make run ARGS=--real-node` builds the Slurm image")
    }

    /// Its log and its volumes go to `directory`.
    pub async fn start(directory: &Path, control_plane: &ControlPlane) -> Result<Self> {
        Self::permitted()?;
        let (programs, home, scratch) =
            (Self::installed()?, Home::claim(directory).await?, ScratchDir::new()?);
        let (work, port) = (scratch.path(), free_port()?);
        for file in ["kubeconfig", "tls.crt", "tls.key"] {
            fs::copy(control_plane.kubeconfig().with_file_name(file), work.join(file))?;
        }
        fs::write(work.join("containerd.toml"), files::containerd(work))?;
        fs::write(work.join("container.json"), files::container().to_string())?;
        fs::write(work.join("pods.conflist"), files::network().to_string())?;
        fs::write(work.join("kubelet.yaml"), files::kubelet(work, port).to_string())?;
        announce(control_plane, &home.join("volumes")).await?;

        let script = ["sh", "-c", include_str!("node.sh"), "node"];
        let mut arguments: Vec<_> = NAMESPACES.into_iter().chain(script).map(Into::into).collect();
        arguments.extend([work.into(), NAME.into()].into_iter().chain(programs.map(Into::into)));
        arguments.extend(Self::slurm_image().ok().map(Into::into));
        let program = &find_program("unshare")?;
        let launch = Launch::new(program, arguments, Signal::SIGKILL);
        let mut process = Process::spawn(&home, launch).await?;

        let hardware = SimulatedHardware::new("h100:8".parse()?, NAME);
        let gpus: Vec<_> = hardware.inventory().gpus.into_iter().map(|gpu| gpu.uuid).collect();
        let plugins = work.join("kubelet/device-plugins");
        let plugin = process.ready(|| device_plugin::register(&plugins, gpus.clone())).await?;
        let holders = follow_holders(work.join("kubelet/pod-resources/kubelet.sock"), hardware.clone());
        let tasks = [plugin, AbortOnDropHandle::new(tokio::spawn(holders))];
        Ok(Self { hardware, _tasks: tasks, process, _work: scratch, _home: home })
    }

    pub async fn stop(self) {
        self.process.stop(Signal::SIGKILL).await;
    }
}

/// Makes its storage class and its Node. A kubelet would not say that its address is loopback.
async fn announce(control_plane: &ControlPlane, volumes: &Path) -> Result<()> {
    let client = berth_kubernetes::client(Some(control_plane.kubeconfig()), None).await?;
    let here = json!({ "key": "kubernetes.io/hostname", "values": [NAME] });
    let class = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": { "name": STORAGE_CLASS },
        "provisioner": PROVISIONER,
        "parameters": { "directory": std::path::absolute(volumes)? },
        "volumeBindingMode": "WaitForFirstConsumer",
        "allowVolumeExpansion": true,
        "allowedTopologies": [{ "matchLabelExpressions": [here] }],
    });
    Api::<StorageClass>::all(client.clone())
        .patch(STORAGE_CLASS, &PatchParams::apply("lab"), &Patch::Apply(class))
        .await?;
    let nodes = Api::<Node>::all(client);
    let node = json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": NAME } });
    nodes.patch(NAME, &PatchParams::apply("lab"), &Patch::Apply(node)).await?;
    let status = json!({ "status": { "addresses": [{ "type": "InternalIP", "address": "127.0.0.1" }] } });
    nodes.patch_status(NAME, &PatchParams::default(), &Patch::Merge(status)).await?;
    Ok(())
}

/// Tells the simulated hardware which pods have its GPUs, by the real agent's way of asking.
async fn follow_holders(socket: PathBuf, hardware: SimulatedHardware) {
    loop {
        if let Ok(holders) = berth_agent::real::holders_at(&socket, 10 * POLL).await {
            hardware.set_holders(holders);
        }
        tokio::time::sleep(POLL).await;
    }
}
