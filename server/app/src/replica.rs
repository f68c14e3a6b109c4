//! One running server: its listeners and background work, and the order in which they stop.
//! `serve` and `dev` both run on it.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::Router;
use berth_api::Listener;
use berth_compute::Services;
use berth_console::ConsoleSettings;
use berth_kernel::Tasks;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;

use crate::tls::Tls;

/// How long requests in flight get to finish.
const DRAIN: Duration = Duration::from_secs(15);
/// Longer than proxies and load balancers usually keep an idle connection, so that they close it first.
const IDLE: Duration = Duration::from_secs(120);

pub struct Replica {
    services: Services,
    tasks: Tasks,
    servers: JoinSet<anyhow::Result<()>>,
    shutdown: CancellationToken,
}

impl Replica {
    /// Starts the background work and the agents' gateway. They run until `shutdown`.
    pub async fn start(
        services: Services,
        agents: TcpListener,
        shutdown: &CancellationToken,
    ) -> anyhow::Result<Self> {
        allow_many_connections();
        let (tasks, mut servers) = (services.start().await?, JoinSet::new());
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        crate::memory::keep_trimming(&tasks);
        let gateway = berth_gateway::serve(
            agents,
            services.fleet.clone(),
            services.fabrics.clone(),
            shutdown.clone().cancelled_owned(),
        );
        servers.spawn(async { gateway.await.context("the agents' gateway failed") });
        Ok(Self { services, tasks, servers, shutdown: shutdown.clone() })
    }

    pub fn serve_web(
        &mut self,
        socket: TcpListener,
        tls: Option<Arc<Tls>>,
        console: ConsoleSettings,
        proxies: berth_api::TrustedProxies,
        extra: berth_api::Routes,
    ) -> anyhow::Result<()> {
        let (api, document) = berth_api::router(self.services.clone(), extra);
        let app = api.merge(berth_console::router(self.services.clone(), console, document));
        let app = berth_api::guarded(app, self.services.clone(), proxies.clone());
        let tls = tls.map(|tls| tls.start(&self.tasks)).transpose()?;
        self.serve(Listener { socket, tls, proxies, patience: IDLE, drain: DRAIN }, app);
        Ok(())
    }

    pub fn serve_metrics(&mut self, socket: TcpListener) {
        let listener = Listener { patience: IDLE, ..Listener::plain(socket, Default::default()) };
        self.serve(listener, berth_api::metrics(self.services.clone()));
    }

    fn serve(&mut self, listener: Listener, app: Router) {
        self.spawn(listener.serve(app, self.shutdown.clone()));
    }

    fn spawn(&mut self, server: impl Future<Output = ()> + Send + 'static) {
        self.servers.spawn(async move {
            server.await;
            Ok(())
        });
    }

    pub async fn serve_ssh(&mut self, listener: TcpListener) -> anyhow::Result<()> {
        let gateway = berth_ssh::Gateway::new(self.services.clone()).await?;
        self.spawn(gateway.serve(listener, self.shutdown.clone()));
        Ok(())
    }

    pub fn serve_ports(&mut self, listener: TcpListener, proxies: berth_api::TrustedProxies) {
        self.spawn(berth_ports::serve(listener, self.services.clone(), proxies, self.shutdown.clone()));
    }

    pub async fn serve_kubernetes(&mut self, listener: TcpListener) -> anyhow::Result<()> {
        let proxy = berth_ports::KubernetesProxy::new(self.services.clone()).await?;
        self.spawn(proxy.serve(listener, self.shutdown.clone()));
        Ok(())
    }

    /// Runs until shutdown, or until a listener fails. It then takes no more requests, finishes those
    /// in flight, and hands its background work to other replicas.
    pub async fn finish(mut self) -> anyhow::Result<()> {
        let ended_early = self.shutdown.run_until_cancelled(self.servers.join_next()).await.flatten();
        self.shutdown.cancel();
        tracing::info!("shutting down");
        // Each says so itself if it cuts something off.
        tokio::time::timeout(DRAIN + Duration::from_secs(1), self.servers.join_all()).await.ok();
        self.tasks.stop().await;
        ended_early.unwrap_or(Ok(Ok(())))?
    }
}

/// Every agent holds a connection, and many systems start a process with room for only 256 or 1,024.
pub fn allow_many_connections() {
    let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) else { return };
    // macOS reports no hard limit, and yet refuses more than 10,240.
    let wanted = [hard.min(1 << 20), hard.min(10_240)].into_iter().filter(|&limit| limit > soft);
    wanted.map(|limit| setrlimit(Resource::RLIMIT_NOFILE, limit, hard)).find(Result::is_ok);
}

/// Is cancelled by Ctrl-C or SIGTERM.
pub fn shutdown_on_signal() -> anyhow::Result<CancellationToken> {
    let shutdown = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, shutdown) = (signal(kind)?, shutdown.clone());
        tokio::spawn(async move {
            signals.recv().await;
            shutdown.cancel();
        });
    }
    Ok(shutdown)
}

pub async fn bind(setting: &str, address: SocketAddr) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("{setting}: cannot listen on {address}"))?;
    let listening = listener.local_addr()?;
    Ok((listener, listening))
}
