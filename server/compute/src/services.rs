//! All services, wired together. The API, the console and the gateway are given one of these.

use std::{ops::Deref, sync::Arc};

use berth_advisories::{Advisories, AdvisorySettings};
use berth_billing::{Billing, payments::processor::Processor};
use berth_catalog::{Catalog, CatalogSettings};
use berth_fabric::{FabricSettings, Fabrics};
use berth_fleet::{Fleet, FleetSettings, power::Bmcs};
use berth_iam::{Iam, IamSettings, outside::Outside};
use berth_kernel::{Result, Store, Tasks, Verifier, audit::AuditLog};
use berth_types::Currency;

use crate::{Clusters, Compute, ComputeSettings, WebhookSettings, Webhooks, checks, reconcile};

#[derive(Clone, Debug)]
pub struct Settings {
    /// For orgs and prices that name none.
    pub currency: Currency,
    pub rate_limits: bool,
    pub iam: IamSettings,
    pub fleet: FleetSettings,
    pub fabric: FabricSettings,
    pub advisories: AdvisorySettings,
    pub compute: ComputeSettings,
    pub webhooks: WebhookSettings,
    /// Without one, orgs pay by bank transfer alone.
    pub processor: Option<Arc<dyn Processor>>,
}

/// Every layer of every request copies it.
#[derive(Clone)]
pub struct Services(Arc<AllServices>);

impl Deref for Services {
    type Target = AllServices;

    fn deref(&self) -> &AllServices {
        &self.0
    }
}

pub struct AllServices {
    pub store: Store,
    pub audit: AuditLog,
    pub iam: Iam,
    pub catalog: Catalog,
    pub fleet: Fleet,
    pub fabrics: Fabrics,
    pub advisories: Advisories,
    pub billing: Billing,
    pub compute: Compute,
    pub webhooks: Webhooks,
}

impl Services {
    pub fn new(
        store: Store,
        verifier: Verifier,
        clusters: Clusters,
        bmcs: Arc<dyn Bmcs>,
        outside: Outside,
        settings: Settings,
    ) -> Self {
        let Settings { currency, rate_limits, iam, fleet, fabric, advisories, compute, webhooks, processor } =
            settings;
        let cluster_names = clusters.keys().cloned().collect();
        let fleet = Fleet::new(store.clone(), bmcs, fleet);
        let iam = Iam::new(store.clone(), verifier, outside, iam, currency, rate_limits);
        Self(Arc::new(AllServices {
            audit: AuditLog::new(store.clone(), rate_limits),
            catalog: Catalog::new(store.clone(), CatalogSettings { currency, clusters: cluster_names }),
            fabrics: Fabrics::new(store.clone(), fleet.clone(), fabric),
            advisories: Advisories::new(store.clone(), advisories),
            billing: Billing::new(store.clone(), iam.clone(), processor),
            compute: Compute::new(store.clone(), iam.clone(), fleet.clone(), clusters, currency, compute),
            webhooks: Webhooks::new(store.clone(), webhooks, rate_limits),
            iam,
            fleet,
            store,
        }))
    }

    /// Starts all background work.
    pub async fn start(&self) -> Result<Tasks> {
        let tasks = Tasks::start(&self.store).await?;
        self.billing.start(&tasks).await?;
        self.iam.start(&tasks);
        self.fleet.start(&tasks);
        self.fabrics.start(&tasks);
        self.advisories.start(&tasks);
        checks::start(&self.compute, &tasks).await?;
        reconcile::start(&self.compute, &tasks);
        crate::findings::start(&self.compute, &tasks);
        self.webhooks.start(&tasks);
        Ok(tasks)
    }
}
