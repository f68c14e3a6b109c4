//! A real Kubernetes control plane on loopback: etcd, the API server, the scheduler and the
//! controller manager. It has no nodes until [`crate::KubernetesCluster`] adds simulated ones.

mod credentials;
mod flags;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Ok, Result};
use berth_types::Secret;
use kube::{
    Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use nix::sys::signal::Signal;
use tokio::sync::OnceCell;

use self::credentials::Credentials;
use crate::{
    ScratchDir, find_program, free_port,
    home::Home,
    or_skip,
    process::{Launch, Process},
};

const PROGRAMS: [&str; 5] =
    ["kubectl", "etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager"];

/// Only etcd has state, and it syncs each write. A gentler signal would have the API server wait a
/// minute for its watches.
const STOP: Signal = Signal::SIGKILL;

pub struct ControlPlane {
    /// In the order in which they are stopped.
    processes: [Process; 4],
    kubeconfig: PathBuf,
    audit_token: Secret,
    home: Home,
    api_flags: Vec<String>,
}

impl ControlPlane {
    /// The kubeconfig's context for Berth's own account.
    pub const BERTH_CONTEXT: &str = "berth-server";

    /// Fails with the name of a program that is missing.
    pub fn installed() -> Result<()> {
        PROGRAMS.into_iter().try_for_each(|program| find_program(program).map(drop))
    }

    /// Starts the cluster whose data is in `directory`, or a new one.
    pub async fn start(directory: &Path) -> Result<Self> {
        Self::start_audited(directory, None).await
    }

    /// The same, with an API server that sends its audit events to this `https` address on loopback.
    pub async fn start_audited(directory: &Path, webhook: Option<&str>) -> Result<Self> {
        Self::installed()?;
        let home = Home::claim(directory).await?;
        let credentials = Credentials::generate(&home)?;
        let (etcd_port, api_port) = (free_port()?, free_port()?);
        let kubeconfig =
            home.write_secret("kubeconfig", &format!("{:#}\n", credentials.kubeconfig(api_port)))?;

        let etcd_flags = flags::etcd(&credentials, &home.join("etcd"), etcd_port, free_port()?);
        let mut etcd = spawn(&home, "etcd", etcd_flags).await?;
        etcd.listening(etcd_port).await?;

        let mut api_flags = flags::api_server(&credentials, api_port, etcd_port);
        if let Some(url) = webhook {
            let policy = home.write_secret("audit-policy.yaml", berth_kubernetes::AUDIT_POLICY)?;
            let config =
                home.write_secret("audit.kubeconfig", &credentials.audit_kubeconfig(url).to_string())?;
            api_flags.extend(flags::audit(&policy, &config));
        }
        let mut api = spawn(&home, "kube-apiserver", api_flags.clone()).await?;
        answering(&mut api, &credentials, api_port, "/readyz").await?;
        // Nodes keep their leases here. The server makes it in the background.
        answering(&mut api, &credentials, api_port, "/api/v1/namespaces/kube-node-lease").await?;

        let (scheduler_port, controllers_port) = (free_port()?, free_port()?);
        let scheduler_flags = flags::scheduler(&credentials, scheduler_port, &kubeconfig);
        let controller_flags = flags::controller_manager(&credentials, controllers_port, &kubeconfig);
        let mut scheduler = spawn(&home, "kube-scheduler", scheduler_flags).await?;
        let mut controllers = spawn(&home, "kube-controller-manager", controller_flags).await?;
        set_up(&home, &kubeconfig).await?;
        answering(&mut scheduler, &credentials, scheduler_port, "/readyz").await?;
        answering(&mut controllers, &credentials, controllers_port, "/healthz").await?;

        let audit_token = Secret::new(credentials.audit_token);
        Ok(Self { processes: [controllers, scheduler, api, etcd], kubeconfig, audit_token, home, api_flags })
    }

    /// The one that all tests of this process share, so their nodes need names of their own.
    /// `None` means that the test is skipped.
    ///
    /// # Panics
    /// When it is installed but does not start.
    pub async fn shared() -> Option<&'static Self> {
        static SHARED: OnceCell<(ControlPlane, ScratchDir)> = OnceCell::const_new();
        or_skip(Self::installed())?;
        let start = || async {
            let directory = ScratchDir::new()?;
            Ok((Self::start(directory.path()).await?, directory))
        };
        let shared = SHARED.get_or_try_init(start).await;
        Some(&shared.unwrap_or_else(|error| panic!("no control plane for this test: {error:#}")).0)
    }

    /// An administrator's kubeconfig, good until the next start.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// What the API server shows its audit webhook, until the next start.
    pub fn audit_token(&self) -> &Secret {
        &self.audit_token
    }

    /// Kills the API server, and starts it again on the same port. It answers some seconds later.
    pub async fn crash_api_server(&mut self, outage: Duration) -> Result<()> {
        let (program, arguments) =
            (find_program("kube-apiserver")?, self.api_flags.iter().map(Into::into).collect());
        let launch = Launch::new(&program, arguments, STOP);
        self.processes[2].restart(&self.home, launch, outage).await
    }

    pub async fn stop(self) {
        for process in self.processes {
            process.stop(STOP).await;
        }
    }
}

/// Applies what an operator would, and the lab's storage.
async fn set_up(home: &Home, kubeconfig: &Path) -> Result<()> {
    let files = [&berth_kubernetes::CLUSTER_SETUP[..], &[include_str!("storage.yaml")]].concat();
    let file = home.write_secret("setup.yaml", &files.join("---\n"))?;
    let mut kubectl = tokio::process::Command::new(find_program("kubectl")?);
    kubectl.args(["apply", "--server-side", "--force-conflicts", "--validate=false", "--filename"]).arg(file);
    let applied =
        kubectl.env("KUBECONFIG", kubeconfig).env("KUBECACHEDIR", home.join("cache")).output().await?;
    anyhow::ensure!(applied.status.success(), "kubectl apply: {}", String::from_utf8_lossy(&applied.stderr));
    Ok(())
}

async fn spawn(home: &Home, program: &str, flags: Vec<String>) -> Result<Process> {
    let (program, arguments) = (find_program(program)?, flags.into_iter().map(Into::into).collect());
    Process::spawn(home, Launch::new(&program, arguments, STOP)).await
}

/// Waits until a GET of `path` succeeds.
async fn answering(process: &mut Process, credentials: &Credentials, port: u16, path: &str) -> Result<()> {
    let kubeconfig: Kubeconfig = serde_json::from_value(credentials.kubeconfig(port))?;
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    (config.proxy_url, config.default_retry) = (None, false);
    let client = Client::try_from(config)?;
    let probe = || async {
        let status = client.send(http::Request::get(path).body(Vec::new().into())?).await?.status();
        anyhow::ensure!(status.is_success(), "{path} answered {status}");
        Ok(())
    };
    process.ready(probe).await
}
