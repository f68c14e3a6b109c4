//! A whole installation inside a test: real Postgres, real agents over mTLS, and a held clock.

use std::{collections::BTreeSet, ops::Deref, sync::Arc};

use anyhow::Context;
use berth_compute::{Services, Settings, check_invariants, orchestrator::Orchestrator};
use berth_kernel::{Clock, ClockSetting, Ctx, Origin, Store, StoreSettings, Tasks};
use berth_types::Secret;
use berth_wire::fabric::SubnetManagerKind;
use time::{OffsetDateTime, macros::datetime};
use tokio::net::TcpListener;

use super::{LAB_FABRIC, Lab, Tenant, eventually, lab_servers, lab_settings};
use crate::{
    Fittings, IdentityProvider, Mailbox, MemoryCluster, OpenSm, ScratchDir, SimulatedCluster, SimulatedFleet,
    SimulatedSubnet, TestDatabase, outside,
    stripe::{Endpoint, StripeStandIn},
};

pub struct WorldSettings {
    pub nodes: u32,
    pub fittings: Fittings,
    pub now: OffsetDateTime,
    pub store: StoreSettings,
    pub services: Settings,
    pub cluster: Arc<dyn SimulatedCluster>,
    /// What Berth talks to, if a test puts something between it and the cluster.
    pub orchestrator: Option<Arc<dyn Orchestrator>>,
    /// The one internal address that Berth may call.
    pub provider: Option<Arc<IdentityProvider>>,
    /// Whether Berth takes cards, through the stand-in for Stripe.
    pub cards: bool,
    /// Whether the fabric's manager is the real OpenSM, on `ibsim`. Check [`OpenSm::installed`] first.
    pub opensm: bool,
}

impl Default for WorldSettings {
    fn default() -> Self {
        let (store, mut services) = lab_settings();
        // Only a test that waits for silence should have to fear a busy machine.
        services.fleet.silence_after *= 10;
        services.compute.remedies.fence_after *= 1000;
        // Many tests place a burst of orders, and then count mails or events.
        services.compute.findings.period *= 1000;
        services.compute.ports_url = Some("http://*.localhost:8081".to_owned());
        // Each connection costs Postgres a process, which has to read the schema and prepare its statements.
        let (store, cluster) =
            (StoreSettings { max_connections: 8, ..store }, Arc::new(MemoryCluster::default()));
        Self {
            nodes: 2,
            fittings: Fittings::default(),
            now: datetime!(2027-01-15 10:00 UTC),
            store,
            services,
            cluster,
            orchestrator: None,
            provider: None,
            cards: true,
            opensm: false,
        }
    }
}

/// It sells `h100-1x` and `h100-8x` at USD 2.00 a GPU-hour, `cpu-4x` at 0.20 an hour, and the storage class
/// `standard` at 0.0001 a GiB-hour. It ends with the test's runtime.
pub struct World {
    lab: Lab,
    pub operator: Ctx,
    pub operator_token: Secret,
    pub database: TestDatabase,
    /// The fabric's manager, unless that is `opensm`.
    pub subnet: Arc<SimulatedSubnet>,
    pub opensm: Option<OpenSm>,
    settings: WorldSettings,
    _agents: ScratchDir,
}

impl World {
    pub async fn start() -> anyhow::Result<Self> {
        Self::with(WorldSettings::default()).await
    }

    pub async fn with(mut settings: WorldSettings) -> anyhow::Result<Self> {
        let stripe = StripeStandIn::start().await?;
        settings.services.processor = settings.cards.then(|| stripe.processor()).transpose()?;
        let subnet = Arc::new(SimulatedSubnet::default());
        settings.services.fabric.simulated = Some(subnet.clone());
        let (database, agents) = (TestDatabase::migrated().await, ScratchDir::new()?);
        let (mailbox, listener) = (Mailbox::default(), TcpListener::bind("127.0.0.1:0").await?);
        let gateway = listener.local_addr()?.to_string();
        let fleet = SimulatedFleet::new(
            settings.cluster.clone(),
            gateway.clone(),
            agents.path().into(),
            settings.fittings,
        );
        let clock = Clock::new(ClockSetting::Held { at: settings.now });
        let (services, tasks) = replica(&database, clock, &fleet, &mailbox, &settings).await?;
        tokio::spawn(berth_gateway::serve(
            listener,
            services.fleet.clone(),
            services.fabrics.clone(),
            tasks.stopping(),
        ));

        stripe.send_webhooks_to(Endpoint::Service(services.billing.clone()));
        let lab = Lab::new(services, fleet, mailbox, stripe);
        let operator_token = lab.create_operator().await?;
        let operator = lab.services.iam.authenticate_token(&operator_token, Origin::new(None)).await?;
        let manager = if settings.opensm { SubnetManagerKind::OpenSm } else { SubnetManagerKind::Simulated };
        lab.stock_catalog(&operator, manager).await?;
        lab.stock_cpu_offering(&operator, &[lab_servers(0).pool]).await?;
        lab.start_servers(&operator, &[lab_servers(settings.nodes)]).await?;
        let opensm = match settings.opensm {
            true => Some(start_opensm(&lab, &operator, &gateway).await?),
            false => None,
        };
        Ok(Self { lab, operator, operator_token, database, subnet, opensm, settings, _agents: agents })
    }

    /// The keys of each of the node's ports, with 0x8000 for a full member. With `opensm`, `smpquery` reads them.
    pub async fn port_keys(&self, node: &str) -> anyhow::Result<Vec<BTreeSet<u16>>> {
        let mut keys = Vec::new();
        for guid in self.fleet.port_guids(node) {
            keys.push(match &self.opensm {
                Some(opensm) => opensm.keys(guid).await?,
                None => self.subnet.keys(guid),
            });
        }
        anyhow::ensure!(!keys.is_empty(), "{node} is not a simulated node");
        Ok(keys)
    }

    /// Starts another server on the same database, cluster and clock.
    pub async fn replica(&self) -> anyhow::Result<Services> {
        Ok(replica(
            &self.database,
            self.services.store.clock().clone(),
            &self.fleet,
            &self.mailbox,
            &self.settings,
        )
        .await?
        .0)
    }

    pub async fn tenant(&self, name: &str, gpu_quota: i32) -> anyhow::Result<Tenant> {
        Ok(self.create_tenant(&self.operator, &name.parse()?, gpu_quota).await?)
    }

    /// What `doctor` would report.
    pub async fn breaches(&self) -> anyhow::Result<Vec<String>> {
        Ok(check_invariants(&self.services.store)
            .await?
            .into_iter()
            .flat_map(|check| check.breaches)
            .collect())
    }
}

/// Returns once its agent has applied a first plan.
async fn start_opensm(lab: &Lab, operator: &Ctx, gateway: &str) -> anyhow::Result<OpenSm> {
    let (fabrics, fabric) = (&lab.services.fabrics, &LAB_FABRIC.parse()?);
    let mut opensm = OpenSm::start(&lab.fleet.hosts()).await?;
    let token = fabrics.create_enrolment(operator, fabric).await?.token.context("no enrolment token")?;
    opensm.serve(gateway, token.expose()).await?;
    eventually("OpenSM's agent to report", || async { Ok(fabrics.fabric(operator, fabric).await?.read_at) })
        .await?;
    Ok(opensm)
}

async fn replica(
    database: &TestDatabase,
    clock: Clock,
    fleet: &Arc<SimulatedFleet>,
    mailbox: &Mailbox,
    settings: &WorldSettings,
) -> anyhow::Result<(Services, Tasks)> {
    let (store, verifier) = Store::connect(&database.url(), clock, settings.store.clone()).await?;
    let orchestrator = settings.orchestrator.clone().unwrap_or_else(|| settings.cluster.orchestrator());
    let services = Services::new(
        store,
        verifier,
        [("lab".parse()?, orchestrator)].into(),
        fleet.clone(),
        outside(mailbox, settings.provider.as_deref()),
        settings.services.clone(),
    );
    let tasks = services.start().await?;
    Ok((services, tasks))
}

impl Deref for World {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}
