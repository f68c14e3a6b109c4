//! Orders, quota, capacity, placement and instances: the highest service, and so the home of work
//! that spans the others.
//!
//! A request passes [`admission`] or changes an instance's state, and returns. The [`reconcile`]
//! loops then bring the cluster into line through an [`orchestrator::Orchestrator`].

pub mod orchestrator;
pub mod registries;

mod accounts;
mod admission;
mod calendar;
mod checklist;
mod checks;
mod claims;
mod cluster;
mod costs;
mod findings;
mod gauges;
mod images;
mod incidents;
mod instances;
mod invariants;
mod layouts;
mod listings;
mod metrics;
mod network;
mod nodes;
mod orders;
mod planning;
mod policy;
mod ports;
mod power;
mod privacy;
mod projects;
mod queue;
mod quota_requests;
mod quotas;
mod receipts;
mod reconcile;
mod remedies;
mod reservations;
mod rollouts;
mod search;
mod secrets;
mod services;
mod sessions;
mod spending;
mod templates;
mod training;
mod trust;
mod visitors;
mod volumes;
mod webhooks;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

pub use admission::LONGEST_WAIT;
use berth_fleet::Fleet;
use berth_iam::Iam;
use berth_kernel::{Error, Result, Store};
use berth_types::{Currency, ImageReference, Name};
pub use calendar::CapacitySettings;
use cluster::Cluster;
pub use findings::{AUDIT_PATH, AuditSource, FindingSettings, MAX_AUDIT_BYTES, keeper_of};
pub use images::KeyHolder;
pub use instances::InstancePath;
pub use invariants::{check_invariants, check_records};
use orchestrator::Orchestrator;
pub use policy::check_offering;
pub use ports::{Door, port_at};
pub use quotas::MAX_QUOTA;
pub use remedies::{REMEDIES, RemedySettings};
pub use services::{AllServices, Services, Settings};
pub use sessions::Program;
pub use training::{
    ClusterPath, MAX_CLUSTER_NODES,
    kubernetes::{KubeconfigPass, KubernetesSettings, KubernetesVisit},
};
pub use volumes::VolumePath;
pub use webhooks::{WEBHOOKS, WebhookSettings, Webhooks};

/// The clusters that run workloads, by the names that pools know them by.
pub type Clusters = BTreeMap<Name, Arc<dyn Orchestrator>>;

#[derive(Clone, Debug)]
pub struct ComputeSettings {
    /// The `gpus` quota of an org that has been given none.
    pub default_gpu_quota: i32,
    pub default_cpu_quota: i32,
    pub default_storage_quota_gib: i32,
    /// Where instances' ports are served, with a `*` for each one's own label.
    pub ports_url: Option<String>,
    /// Without it, no cluster of the kind `kubernetes` can be ordered.
    pub kubernetes: Option<KubernetesSettings>,
    /// Networks with public addresses that instances must not reach.
    pub blocked_networks: Vec<String>,
    /// Holds `/berth-helper`. Without it, instances have no SFTP and no forwarded ports.
    pub helper_image: Option<String>,
    /// Without it, no signing key can be added, and nothing starts that needs a signature.
    pub registries: Option<Arc<dyn registries::Registries>>,
    /// What a Slurm cluster runs, unless its order names an image.
    pub slurm_image: Option<ImageReference>,
    /// How often a Slurm cluster's accounting is read, and its logins are compared with the project's people.
    pub slurm_period: Duration,
    /// How long an instance may be `provisioning` before it is `failed`.
    pub start_deadline: Duration,
    /// How long it may be `stopping` or `deleting` before that is over for the tenant.
    pub removal_deadline: Duration,
    /// How often to list each cluster, in case its watch missed something.
    pub relist_period: Duration,
    /// How long before it starts maintenance must be announced, not to count against the SLA.
    pub maintenance_notice: Duration,
    /// How long an updated node may take to report its new version.
    pub driver_deadline: Duration,
    pub findings: FindingSettings,
    pub remedies: RemedySettings,
    pub capacity: CapacitySettings,
}

impl Default for ComputeSettings {
    fn default() -> Self {
        Self {
            default_gpu_quota: 0,
            default_cpu_quota: 0,
            default_storage_quota_gib: 1024,
            ports_url: None,
            kubernetes: None,
            blocked_networks: Vec::new(),
            helper_image: None,
            registries: None,
            slurm_image: None,
            slurm_period: Duration::from_secs(60),
            start_deadline: Duration::from_secs(20 * 60),
            removal_deadline: Duration::from_secs(5 * 60),
            relist_period: Duration::from_secs(30),
            maintenance_notice: Duration::from_hours(72),
            driver_deadline: Duration::from_mins(10),
            findings: FindingSettings::default(),
            remedies: RemedySettings::default(),
            capacity: CapacitySettings::default(),
        }
    }
}

#[derive(Clone)]
pub struct Compute {
    store: Store,
    iam: Iam,
    fleet: Fleet,
    shared: Arc<Shared>,
}

struct Shared {
    settings: ComputeSettings,
    currency: Currency,
    clusters: BTreeMap<Name, Cluster>,
    capacity: admission::Capacity,
    latest: calendar::Latest,
    visitors: visitors::Visitors,
    started: Instant,
    /// The same moment in business time.
    started_at: time::OffsetDateTime,
}

impl Compute {
    fn new(
        store: Store,
        iam: Iam,
        fleet: Fleet,
        clusters: Clusters,
        currency: Currency,
        settings: ComputeSettings,
    ) -> Self {
        let capacity = admission::Capacity::default();
        let clusters = clusters.into_iter().map(|(name, cluster)| (name, Cluster::new(cluster))).collect();
        let (started, started_at) = (Instant::now(), store.clock().now());
        Self {
            store,
            iam,
            fleet,
            shared: Arc::new(Shared {
                settings,
                currency,
                clusters,
                capacity,
                latest: calendar::Latest::default(),
                visitors: Default::default(),
                started,
                started_at,
            }),
        }
    }

    pub fn settings(&self) -> &ComputeSettings {
        &self.shared.settings
    }

    /// Time in which this replica was down does not count: an outage of Berth's ends nothing.
    fn is_overdue(&self, seconds_passed: f64, deadline: Duration) -> bool {
        Duration::try_from_secs_f64(seconds_passed).unwrap_or_default().min(self.shared.started.elapsed())
            >= deadline
    }

    fn cluster(&self, name: &str) -> Result<&Cluster> {
        let found = self.shared.clusters.iter().find(|(known, _)| known.as_str() == name);
        found.map(|(_, cluster)| cluster).ok_or_else(|| {
            Error::internal(format!("the cluster {name} is not in this server's configuration"))
        })
    }
}
