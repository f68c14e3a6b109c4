//! Two `serve` processes, and all that they stand on. The nodes are simulated in this process.

use std::{fs, sync::Arc, time::Duration};

use berth_kernel::Ctx;
use berth_lab::{
    Client, ControlPlane, Fittings, Lab, Postgres, ScratchDir, SmtpServer, free_port, lab_servers,
    stripe::{self, Endpoint, StripeStandIn},
};
use nix::sys::signal::Signal;
use tokio::time::sleep;

use super::relay::{Mood, Relay};
use crate::{
    process::{Process, berth_server},
    shop,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mishap {
    KillAServer,
    KillBothServers,
    CrashPostgres,
    CrashApiServer,
    CutAgentsOff,
    HangStripe,
    HangSmtp,
}

pub struct Site {
    pub lab: Arc<Lab>,
    pub operator: Ctx,
    /// It leads to either server.
    pub stranger: Client,
    pub smtp: SmtpServer,
    servers: Vec<Process>,
    agents: Relay,
    stripe: Relay,
    mail: Relay,
    pub plane: ControlPlane,
    pub postgres: Postgres,
    pub dir: ScratchDir,
}

async fn serve(dir: &ScratchDir, which: usize) -> Process {
    let mut command = berth_server(&["serve", "--config"]);
    command.arg(dir.path().join(format!("{which}.toml")));
    Process::serving(command, dir.path()).await
}

impl Site {
    pub async fn start(nodes: u32) -> anyhow::Result<Self> {
        let dir = ScratchDir::new()?;
        let postgres = Postgres::start(&dir.path().join("postgres")).await?;
        let plane = ControlPlane::start(&dir.path().join("kubernetes")).await?;
        let (stand_in, smtp_port) = (StripeStandIn::start().await?, free_port()?);
        let smtp = SmtpServer::start(&dir.path().join("smtp"), smtp_port).await?;
        let [web_ports, agent_ports] = [[free_port()?, free_port()?], [free_port()?, free_port()?]];
        let (web, agents) = (Relay::to(web_ports.into()).await, Relay::to(agent_ports.into()).await);
        let (stripe, mail) = (Relay::to(vec![stand_in.port()]).await, Relay::to(vec![smtp_port]).await);
        let (url, mut servers) = (format!("http://127.0.0.1:{}", web.port), Vec::new());
        stand_in.send_webhooks_to(Endpoint::Url(url.clone()));
        for which in 0..2 {
            let settings = serde_json::json!({
                "database_url": postgres.url(), "encryption_keys": "0".repeat(64), "public_url": url, "rate_limits": false,
                "listen": format!("127.0.0.1:{}", web_ports[which]), "default_storage_quota_gib": 1_000_000,
                "agents": { "listen": format!("127.0.0.1:{}", agent_ports[which]), "silence_seconds": 12 },
                "clusters": { "lab": { "kubeconfig": plane.kubeconfig(), "context": ControlPlane::BERTH_CONTEXT } },
                "mail": { "url": format!("smtp://127.0.0.1:{}", mail.port), "from": "cloud@example.com" },
                "stripe": {
                    "secret_key": stripe::SECRET_KEY, "webhook_secrets": stripe::WEBHOOK_SECRET,
                    "api_url": format!("http://127.0.0.1:{}/", stripe.port),
                },
            });
            fs::write(dir.path().join(format!("{which}.toml")), toml::to_string(&settings)?)?;
            servers.push(serve(&dir, which).await);
        }

        let (gateway, keys) = (format!("127.0.0.1:{}", agents.port), dir.path().join("agents"));
        let (lab, operator, _) =
            shop::stock(&postgres.url(), Some(&plane), gateway, keys, Fittings::default(), stand_in).await?;
        lab.start_servers(&operator, &[lab_servers(nodes)]).await?;
        Ok(Self {
            lab: Arc::new(lab),
            operator,
            stranger: Client::new(url),
            smtp,
            servers,
            agents,
            stripe,
            mail,
            plane,
            postgres,
            dir,
        })
    }

    /// Returns when its cause is over. What hangs or is cut off stays so for four times as long.
    pub async fn suffer(&mut self, mishap: Mishap, server: usize, outage: Duration) {
        let (relay, mood) = match mishap {
            Mishap::KillAServer => return self.kill(&[server], outage).await,
            Mishap::KillBothServers => return self.kill(&[0, 1], outage).await,
            Mishap::CrashPostgres => return self.postgres.crash(outage).await.unwrap(),
            Mishap::CrashApiServer => return self.plane.crash_api_server(outage).await.unwrap(),
            Mishap::CutAgentsOff => (&self.agents, Mood::Cut),
            Mishap::HangStripe => (&self.stripe, Mood::Hung),
            Mishap::HangSmtp => (&self.mail, Mood::Hung),
        };
        relay.mood.send_replace(mood);
        sleep(4 * outage).await;
        relay.mood.send_replace(Mood::Open);
    }

    async fn kill(&mut self, servers: &[usize], outage: Duration) {
        for &which in servers {
            let server = &mut self.servers[which];
            assert!(
                server.child.try_wait().unwrap().is_none(),
                "a server has ended by itself:\n{}",
                server.output()
            );
            server.end(Signal::SIGKILL);
        }
        sleep(outage).await;
        for &which in servers {
            self.servers[which] = serve(&self.dir, which).await;
        }
    }
}
