//! `berth-server serve`: one replica, on the operator's own Postgres and clusters.

use std::{path::Path, process::ExitCode, sync::Arc};

use anyhow::{Context, ensure};
use berth_compute::{Clusters, Services};
use berth_console::ConsoleSettings;
use berth_fleet::power::Bmcs;
use berth_kernel::{Clock, Store};
use berth_kubernetes::Kubernetes;
use berth_redfish::Redfish;

use crate::{
    config::Config,
    replica::{Replica, bind, shutdown_on_signal},
    tls::Tls,
};

/// What takes the place of the operator's clusters and BMCs.
pub struct StandIns {
    pub clusters: Clusters,
    pub bmcs: Arc<dyn Bmcs>,
}

#[tokio::main]
pub async fn serve_on(file: &Path, stand_ins: StandIns) -> anyhow::Result<ExitCode> {
    run(Some(file), Some(stand_ins)).await
}

pub async fn run(file: Option<&Path>, stand_ins: Option<StandIns>) -> anyhow::Result<ExitCode> {
    let config = Config::load(file)?;
    ensure!(
        !config.clusters.is_empty() || stand_ins.is_some(),
        "clusters: Name at least one, with a [clusters.main] section or BERTH_SERVER_CLUSTERS__MAIN__KUBECONFIG."
    );
    let (store_settings, outside) = (config.store_settings()?, config.outside()?);
    let tls = config.tls.clone().map(Tls::load).transpose()?;
    berth_telemetry::start("berth-server", config.log_format, "info,sqlx=warn,kube_client=off")?;
    let (web, listening) = bind("listen", config.listen).await?;
    let (agents, agents_listening) = bind("agents.listen", config.agents.listen).await?;
    let (ssh, ssh_listening) = match &config.ssh {
        Some(ssh) => Some(bind("ssh.listen", ssh.listen).await?),
        None => None,
    }
    .unzip();
    let ports = match &config.ports {
        Some(ports) => Some(bind("ports.listen", ports.listen).await?.0),
        None => None,
    };
    let kubernetes = match &config.kubernetes {
        Some(kubernetes) => Some(bind("kubernetes.listen", kubernetes.listen).await?.0),
        None => None,
    };
    let metrics = match &config.metrics {
        Some(metrics) => Some(bind("metrics.listen", metrics.listen).await?.0),
        None => None,
    };

    berth_kernel::migrate(&config.database_url).await.context("database_url")?;
    let (store, verifier) = Store::connect(&config.database_url, Clock::real(), store_settings).await?;
    let StandIns { mut clusters, bmcs } = stand_ins
        .unwrap_or_else(|| StandIns { clusters: Clusters::new(), bmcs: Arc::new(Redfish::default()) });
    for (name, cluster) in &config.clusters {
        let connected = Kubernetes::connect(
            cluster.kubeconfig.as_deref(),
            cluster.context.as_deref(),
            store.installation(),
        )
        .await;
        clusters.insert(
            name.clone(),
            Arc::new(connected.with_context(|| format!("clusters.{name}.kubeconfig"))?),
        );
    }
    if outside.mailer.is_none() {
        tracing::warn!("mail.url is not set, so nobody can sign up, be invited or reset a password");
    }
    let services =
        Services::new(store, verifier, clusters, bmcs, outside, config.settings(listening, ssh_listening)?);

    let (public_url, shutdown) = (config.public_url(listening), shutdown_on_signal()?);
    let mut replica = Replica::start(services.clone(), agents, &shutdown).await?;
    if let Some(token) = services.iam.offer_setup().await? {
        println!("Create the first operator within 24 hours at {public_url}/setup?token={}", token.expose());
    }
    let console = ConsoleSettings {
        public_url,
        agent_address: config.agent_address(agents_listening),
        demo: None,
        shutdown,
    };
    replica.serve_web(web, tls, console, config.trusted_proxies()?, berth_api::Routes::new())?;
    if let Some(metrics) = metrics {
        replica.serve_metrics(metrics);
    }
    if let Some(ssh) = ssh {
        replica.serve_ssh(ssh).await?;
    }
    if let Some(ports) = ports {
        replica.serve_ports(ports, config.trusted_proxies()?);
    }
    if let Some(kubernetes) = kubernetes {
        replica.serve_kubernetes(kubernetes).await?;
    }
    tracing::info!(web = %listening, agents = %agents_listening, "listening");
    replica.finish().await.map(|()| ExitCode::SUCCESS)
}
