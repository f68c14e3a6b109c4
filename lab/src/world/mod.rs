//! A running installation on simulated servers, and the controls that `/v1/dev` and tests have over it.

mod audit;
mod faults;
mod real;
mod stock;
mod tenants;
mod testing;
mod time;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use berth_advisories::AdvisorySettings;
use berth_compute::{
    ComputeSettings, FindingSettings, KubernetesSettings, RemedySettings, Services, Settings, WebhookSettings,
};
use berth_fabric::FabricSettings;
use berth_fleet::FleetSettings;
use berth_iam::IamSettings;
use berth_kernel::{Ctx, Error, Keyring, Result, StoreSettings, egress::Guard};
use berth_types::Currency;
use berth_wire::{
    PageQuery,
    fleet::{HoldKind, Node, NodeFilter},
};
pub use faults::Fault;
use futures::{StreamExt, TryStreamExt};
pub(crate) use stock::request;
pub use stock::{LAB_FABRIC, lab_servers};
pub use tenants::{OPERATOR_EMAIL, PASSWORD, Tenant};
pub use testing::{World, WorldSettings};

use crate::{Mailbox, Servers, SimulatedFleet, SimulatedSubnet, stripe::StripeStandIn};

/// How long anything here waits for the installation.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);

/// Like its passwords, the lab's key is no secret.
pub fn lab_keyring() -> Keyring {
    "0".repeat(64).parse().unwrap_or_default()
}

/// Periods that are short enough to sit through.
pub fn lab_settings() -> (StoreSettings, Settings) {
    let seconds = Duration::from_secs;
    let compute = ComputeSettings {
        default_gpu_quota: 8,
        default_cpu_quota: 64,
        default_storage_quota_gib: 100_000,
        kubernetes: Some(KubernetesSettings {
            url: "https://kubernetes.berth.invalid".to_owned(),
            webhook_url: "https://kubernetes.berth.invalid/".to_owned(),
            kinds: vec!["rayjobs.ray.io".to_owned()],
        }),
        start_deadline: seconds(300),
        removal_deadline: seconds(10),
        relist_period: seconds(5),
        driver_deadline: seconds(1),
        registries: Some(Arc::new(berth_cosign::Cosign::new(Guard::loopback_only()))),
        slurm_image: crate::real_node::SLURM_IMAGE.parse().ok(),
        slurm_period: seconds(2),
        findings: FindingSettings { period: seconds(5), ..FindingSettings::default() },
        remedies: RemedySettings { fence_after: seconds(3), ..RemedySettings::default() },
        ..ComputeSettings::default()
    };
    let fleet = FleetSettings { silence_after: seconds(3), ..FleetSettings::default() };
    // Like every other outside system, no real UFM is called.
    let simulated = Arc::new(SimulatedSubnet::default());
    let fabric =
        FabricSettings { retry_period: seconds(1), simulated: Some(simulated), ..FabricSettings::default() };
    let iam = IamSettings { operators_need_second_factor: false, ..IamSettings::default() };
    let store =
        StoreSettings { replica_lease: seconds(4), keyring: lab_keyring(), ..StoreSettings::default() };
    let webhooks = WebhookSettings { guard: Guard::loopback_only(), ..WebhookSettings::default() };
    let advisories = AdvisorySettings { guard: Guard::loopback_only(), ..AdvisorySettings::default() };
    let currency = Currency::Usd;
    (
        store,
        Settings {
            currency,
            rate_limits: false,
            iam,
            fleet,
            fabric,
            advisories,
            compute,
            webhooks,
            processor: None,
        },
    )
}

pub struct Lab {
    pub services: Services,
    pub fleet: Arc<SimulatedFleet>,
    pub mailbox: Mailbox,
    pub stripe: StripeStandIn,
    /// Moves of the clock and faults take turns, so that each happens at one business time.
    turn: tokio::sync::Mutex<()>,
}

impl Lab {
    pub fn new(
        services: Services,
        fleet: Arc<SimulatedFleet>,
        mailbox: Mailbox,
        stripe: StripeStandIn,
    ) -> Self {
        Self { services, fleet, mailbox, stripe, turn: tokio::sync::Mutex::new(()) }
    }

    /// Starts the servers, and returns once Berth hears from each one's agent and kubelet, and knows its cables.
    pub async fn start_servers(&self, operator: &Ctx, pools: &[Servers]) -> anyhow::Result<()> {
        let servers: Vec<_> = pools
            .iter()
            .flat_map(|&servers| (1..=servers.count).map(move |number| (servers, number)))
            .collect();
        let starts = futures::stream::iter(servers)
            .map(|(servers, number)| self.fleet.start(&self.services, operator, servers, number));
        starts.buffer_unordered(8).try_collect::<()>().await?;

        let (names, held) = (self.fleet.names(), NodeFilter { held: Some(true), ..NodeFilter::default() });
        let all_heard = || async {
            let page =
                self.services.compute.nodes(operator, &held, &PageQuery::first(PageQuery::MAX_LIMIT)).await?;
            Ok(page
                .items
                .iter()
                .all(|held| is_up(&held.node) || !names.contains(&held.node.name))
                .then_some(()))
        };
        let patience = PATIENCE + names.len() as u32 * Duration::from_millis(50);
        within(patience, "the nodes to go on sale", all_heard).await?;
        eventually("the nodes' add-ons to be read", || self.add_ons_are_read(&names)).await?;
        self.cable_servers(operator).await
    }

    /// No simulated node has a MIG manager, so each then has something absent.
    async fn add_ons_are_read(&self, names: &[String]) -> Result<Option<()>> {
        let unread = sqlx::query_scalar!(
            "select node_id from inventories join nodes n on n.id = node_id join cluster_nodes using (name)
             where name = any($1) and stack -> 'absent' = '[]' limit 1",
            names
        );
        let unread = unread.fetch_optional(self.services.store.read_as_system("lab").await?.conn()).await?;
        Ok(unread.is_none().then_some(()))
    }
}

/// It is heard and validated, or something is wrong that waiting will not mend.
fn is_up(node: &Node) -> bool {
    let in_remedy = || {
        node.holds.iter().any(|hold| {
            matches!(hold.kind, HoldKind::Remedy | HoldKind::Retired | HoldKind::InventoryMismatch)
        })
    };
    in_remedy() || is_heard(node) && node.holds.iter().all(|hold| hold.kind != HoldKind::Unvalidated)
}

fn is_heard(node: &Node) -> bool {
    !node
        .holds
        .iter()
        .any(|hold| matches!(hold.kind, HoldKind::AwaitingAgent | HoldKind::Silent | HoldKind::NotReady))
}

/// Asks `probe` until it has an answer, for up to a minute.
pub async fn eventually<T, F>(what: &str, probe: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    within(PATIENCE, what, probe).await
}

pub async fn within<T, F>(patience: Duration, what: &str, mut probe: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    let started = Instant::now();
    while started.elapsed() < patience {
        let asked = Instant::now();
        if let Some(answer) = probe().await? {
            return Ok(answer);
        }
        // A costly question must not slow down what it asks about.
        tokio::time::sleep(asked.elapsed().max(POLL)).await;
    }
    Err(Error::Unavailable(format!("Gave up waiting for {what} after {} s.", patience.as_secs())))
}
