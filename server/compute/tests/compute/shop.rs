//! A tenant's side of a test, in few words.

use std::sync::Arc;

use berth_compute::{InstancePath, Services, VolumePath, orchestrator::WorkloadKey};
use berth_kernel::{Error, Origin, Result, Scope};
use berth_lab::{Fault, MemoryCluster, Tenant, World, WorldSettings, eventually};
use berth_types::{Name, ProjectId, Ref};
use berth_wire::{
    PageQuery,
    audit::AuditFilter,
    compute::{Instance, InstanceState, Order, OrderFilter, StartInstance},
    fleet::{FleetNode, NodeFilter},
    incidents::Downtime,
    invoices::Invoice,
    reservations::Reservation,
    secrets::ProjectSecret,
    storage::{Volume, VolumeKind, VolumeState},
    templates::Template,
    usage::{Usage, UsageQuery},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use time::Duration;

pub const ALL: &PageQuery = &PageQuery::first(500);

pub fn request<T: DeserializeOwned>(body: Value) -> T {
    serde_json::from_value(body).unwrap()
}

pub fn code<T: std::fmt::Debug>(result: Result<T>) -> &'static str {
    result.unwrap_err().code()
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T>, words: &str) {
    let refusal = result.unwrap_err().to_string();
    assert!(refusal.contains(words), "{refusal}");
}

pub fn name(text: &str) -> Name {
    text.parse().unwrap()
}

/// The base with these fields added.
pub fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(request::<serde_json::Map<_, _>>(fields));
    base
}

/// An order for `vm`, with one GPU unless the fields say otherwise.
pub fn vm(fields: Value) -> Value {
    with(json!({ "name": "vm", "offering": "h100-1x" }), fields)
}

pub fn sized(volume: &str, size_gib: i32) -> Value {
    json!({ "name": volume, "storage_class": "standard", "size_gib": size_gib })
}

/// Of its latest start.
pub fn key(instance: &Instance) -> WorkloadKey {
    let run = instance.pod.rsplit('-').next().unwrap().parse().unwrap();
    WorkloadKey { project: instance.project_id, instance: instance.id, run }
}

/// The settings, with a cluster that the test can look into.
pub fn in_memory(settings: WorldSettings) -> (WorldSettings, MemoryCluster) {
    let memory = MemoryCluster::default();
    (WorldSettings { cluster: Arc::new(memory.clone()), ..settings }, memory)
}

pub async fn watched(nodes: u32) -> (World, MemoryCluster) {
    let (settings, memory) = in_memory(WorldSettings { nodes, ..WorldSettings::default() });
    (World::with(settings).await.unwrap(), memory)
}

/// One more storage class in the lab's region, at USD 0.001 a GiB-hour. It can do only what the fields say.
pub async fn add_class(world: &World, class: &str, fields: Value) {
    let body = with(json!({ "name": class, "region": "lab-1", "kubernetes_class": class }), fields);
    let (catalog, price) =
        (&world.services.catalog, json!({ "purchase": "on_demand", "amount": "0.001", "unit": "gib_hour" }));
    let class = catalog.create_storage_class(&world.operator, request(body)).await.unwrap().id.into();
    catalog.create_storage_price(&world.operator, &class, request(price)).await.unwrap();
}

pub async fn retire_class(world: &World, class: &str) {
    let retire = request(json!({ "retired": true }));
    world
        .services
        .catalog
        .update_storage_class(&world.operator, &class.parse().unwrap(), retire)
        .await
        .unwrap();
}

/// Of `h100-1x` on demand, for a GPU-hour.
pub async fn set_price(world: &World, amount: &str, effective_at: &str) -> Result<()> {
    let price = json!({ "purchase": "on_demand", "amount": amount, "unit": "gpu_hour", "effective_at": effective_at });
    let offering = "h100-1x".parse().unwrap();
    world.services.catalog.create_price(&world.operator, &offering, request(price)).await.map(drop)
}

/// Its lines, its taxes and its total.
pub fn figures(invoice: &Invoice) -> String {
    let content = &invoice.content;
    let lines = content.lines.iter().map(|line| format!("{} {}, ", line.kind, line.amount));
    let taxes = content.taxes.iter().map(|tax| format!("{} {}, ", tax.name, tax.amount));
    lines.chain(taxes).collect::<String>() + &format!("total {}", content.total)
}

pub async fn world(nodes: u32) -> World {
    World::with(WorldSettings { nodes, ..WorldSettings::default() }).await.unwrap()
}

/// One node, which is soon missed when it goes offline.
pub async fn fragile_world() -> World {
    let mut settings = WorldSettings { nodes: 1, ..WorldSettings::default() };
    settings.services.fleet.silence_after = std::time::Duration::from_secs(3);
    settings.services.compute.removal_deadline = std::time::Duration::from_secs(1);
    World::with(settings).await.unwrap()
}

pub async fn hours(world: &World, hours: f64) {
    world.advance(Duration::seconds_f64(hours * 3600.0)).await.unwrap();
}

/// So many minutes from now, as a request says it.
pub fn in_minutes(world: &World, minutes: i64) -> String {
    berth_types::rfc3339(world.services.store.clock().now() + Duration::minutes(minutes))
}

pub async fn minutes(world: &World, minutes: i64) {
    world.advance(Duration::minutes(minutes)).await.unwrap();
}

pub async fn first_node(world: &World) -> FleetNode {
    world.services.compute.nodes(&world.operator, &NodeFilter::default(), ALL).await.unwrap().items.remove(0)
}

pub async fn inject(world: &World, fault: Fault) {
    world.inject(&world.operator, &first_node(world).await.node.id.into(), fault).await.unwrap();
}

pub async fn workloads(world: &World) -> usize {
    world.fleet.cluster().orchestrator().workloads().await.unwrap().len()
}

/// A node that changes while it is compared differs once, and one whose change was missed keeps differing.
pub async fn nodes_out_of_step(world: &World) -> Vec<uuid::Uuid> {
    let mut stale = world.services.compute.nodes_out_of_step().await.unwrap();
    for _ in 0..5 {
        if !stale.is_empty() {
            let again = world.services.compute.nodes_out_of_step().await.unwrap();
            stale.retain(|node| again.contains(node));
        }
    }
    stale
}

pub async fn assert_sound(world: &World) {
    assert_eq!(nodes_out_of_step(world).await, Vec::<uuid::Uuid>::new());
    assert_eq!(world.breaches().await.unwrap(), [""; 0]);
    // Revenue is rated in sums, and an org's usage interval by interval.
    let (billing, operator) = (&world.services.billing, &world.operator);
    for revenue in billing.revenue(operator).await.unwrap() {
        let mut hourly_rate = revenue.hourly_rate;
        for earned in revenue.by_org {
            let usage =
                billing.usage(operator, &earned.org.parse().unwrap(), &UsageQuery::default()).await.unwrap();
            assert_eq!((earned.amount, earned.gpu_seconds), (usage.total, usage.gpu_seconds));
            hourly_rate = hourly_rate - usage.hourly_rate;
        }
        // An instance that starts between the readings makes them differ, and changes the revenue's rate too.
        let later = billing.revenue(operator).await.unwrap();
        let moved = later
            .iter()
            .any(|later| later.currency == revenue.currency && later.hourly_rate != revenue.hourly_rate);
        assert!(moved || hourly_rate.decimal().is_zero(), "the hourly rates differ by {hourly_rate}");
    }
}

#[derive(Clone)]
pub struct Shop {
    pub services: Services,
    pub tenant: Tenant,
    pub project: &'static str,
}

impl Shop {
    pub async fn open(world: &World, org: &str, gpu_quota: i32) -> Self {
        Self {
            services: world.services.clone(),
            tenant: world.tenant(org, gpu_quota).await.unwrap(),
            project: "default",
        }
    }

    pub async fn new_project(&self, project: &'static str) -> Self {
        let body = request(json!({ "name": project }));
        self.services.iam.create_project(&self.tenant.owner, &self.tenant.at(), body).await.unwrap();
        Self { project, ..self.clone() }
    }

    /// The same shop in the hands of a new member, who has the role in one project or in all.
    pub async fn member(&self, world: &World, role: &str, project: Option<&str>) -> Self {
        let user = world.create_user(&format!("{role}@example.com"), role, false, None).await.unwrap();
        let id = world.add_member(&self.tenant, &user, None).await.unwrap().user().unwrap();
        let binding = request(json!({ "member": id, "role": role, "project": project }));
        self.services.iam.create_binding(&self.tenant.owner, &self.tenant.at(), binding).await.unwrap();
        let owner = self.services.iam.authenticate_user(id, Origin::new(None)).await.unwrap();
        Self { tenant: Tenant { owner, ..self.tenant.clone() }, ..self.clone() }
    }

    pub fn at(&self) -> Ref<ProjectId> {
        self.project.parse().unwrap()
    }

    pub fn path(&self, name: &str) -> InstancePath {
        InstancePath {
            org: self.tenant.at(),
            project: self.project.parse().unwrap(),
            instance: name.parse().unwrap(),
        }
    }

    pub async fn order_with(&self, body: Value) -> Result<Instance> {
        let project = self.project.parse().unwrap();
        self.services
            .compute
            .create_instance(&self.tenant.owner, &self.tenant.at(), &project, request(body))
            .await
    }

    pub async fn order(&self, name: &str, offering: &str) -> Result<Instance> {
        self.order_with(json!({ "name": name, "offering": offering })).await
    }

    pub async fn run(&self, name: &str, offering: &str) -> Instance {
        self.order(name, offering).await.unwrap();
        self.until(name, InstanceState::Running).await
    }

    pub async fn run_with(&self, body: Value) -> Instance {
        self.until(&self.order_with(body).await.unwrap().name, InstanceState::Running).await
    }

    pub async fn halt(&self, name: &str) -> Instance {
        self.stop(name).await.unwrap();
        self.until(name, InstanceState::Stopped).await
    }

    pub async fn resume(&self, name: &str) -> Instance {
        self.start(name).await.unwrap();
        self.until(name, InstanceState::Running).await
    }

    pub async fn get(&self, name: &str) -> Result<Instance> {
        self.services.compute.instance(&self.tenant.owner, &self.path(name)).await
    }

    pub async fn stop(&self, name: &str) -> Result<Instance> {
        self.services.compute.stop_instance(&self.tenant.owner, &self.path(name)).await
    }

    pub async fn start(&self, name: &str) -> Result<Instance> {
        self.services
            .compute
            .start_instance(&self.tenant.owner, &self.path(name), StartInstance::default())
            .await
    }

    pub async fn delete(&self, name: &str) -> Result<Option<Instance>> {
        self.services.compute.delete_instance(&self.tenant.owner, &self.path(name)).await
    }

    pub async fn report(&self, name: &str) -> Result<()> {
        let words = request(json!({ "description": "All-reduce is slow" }));
        self.services.compute.report_node(&self.tenant.owner, &self.path(name), words).await
    }

    pub async fn delete_project(&self) -> Result<()> {
        self.services
            .compute
            .delete_project(&self.tenant.owner, &self.tenant.at(), &self.project.parse().unwrap())
            .await
    }

    pub async fn until(&self, name: &str, state: InstanceState) -> Instance {
        let in_state =
            || async { Ok(Some(self.get(name).await?).filter(|instance| instance.state == state)) };
        eventually(&format!("{name} to be {state}"), in_state).await.unwrap()
    }

    pub async fn until_waiting_for(&self, name: &str, words: &str) {
        let says =
            || async { Ok(self.get(name).await?.state_reason.filter(|reason| reason.contains(words))) };
        eventually(&format!("{name} to mention {words}"), says).await.unwrap();
    }

    pub async fn until_gone(&self, name: &str) {
        let gone = || async { Ok(matches!(self.get(name).await, Err(Error::NotFound(_))).then_some(())) };
        eventually(&format!("{name} to be gone"), gone).await.unwrap();
    }

    /// Each instance as its name and its state, in the order of their names, once nothing more happens by itself.
    pub async fn states(&self, world: &World) -> String {
        world.settle().await.unwrap();
        let (filter, org) = (request(json!({ "sort": "name" })), self.tenant.at());
        let all =
            self.services.compute.instances(&self.tenant.owner, &org, None, &filter, ALL).await.unwrap();
        Vec::from_iter(all.items.iter().map(|instance| format!("{} {}", instance.name, instance.state)))
            .join(", ")
    }

    /// From and to so many minutes from now.
    pub async fn reserve(&self, world: &World, fields: Value, from: i64, to: i64) -> Result<Reservation> {
        let (starts_at, ends_at) = (in_minutes(world, from), in_minutes(world, to));
        let wish = json!({ "name": "block", "offering": "h100-8x", "count": 1, "starts_at": starts_at, "ends_at": ends_at });
        self.services
            .compute
            .create_reservation(&self.tenant.owner, &self.tenant.at(), request(with(wish, fields)))
            .await
    }

    pub async fn gpus_used(&self) -> i32 {
        self.services.compute.quotas(&self.tenant.owner, &self.tenant.at(), None, ALL).await.unwrap().items[0]
            .used
    }

    /// Since long before any test's clock.
    pub async fn usage(&self) -> Usage {
        let query: UsageQuery = request(json!({ "from": "2020-01-01" }));
        self.services.billing.usage(&self.tenant.owner, &self.tenant.at(), &query).await.unwrap()
    }

    pub async fn total(&self) -> String {
        self.usage().await.total.to_string()
    }

    /// Each as its cause, its minutes if it is over, and whether it counts against the SLA. Oldest first.
    pub async fn downtime(&self, name: &str) -> Vec<(&'static str, Option<i64>, bool)> {
        let all =
            self.services.compute.instance_downtime(&self.tenant.owner, &self.path(name), ALL).await.unwrap();
        let minutes = |down: &Downtime| down.ended_at.map(|end| (end - down.started_at).whole_minutes());
        all.items
            .iter()
            .rev()
            .map(|down| (down.cause.as_str(), minutes(down), down.counts_against_sla))
            .collect()
    }

    /// Oldest first.
    pub async fn orders(&self) -> Vec<Order> {
        let (org, filter) = (self.tenant.at(), OrderFilter::default());
        let orders = self.services.compute.orders(&self.tenant.owner, Scope::Org(&org), &filter, ALL).await;
        orders.unwrap().items.into_iter().rev().collect()
    }

    /// The audited actions on what has this name.
    pub async fn actions(&self, target: &str) -> Vec<String> {
        let filter = AuditFilter { target: Some(target.parse().unwrap()), ..AuditFilter::default() };
        let events =
            self.services.audit.events(&self.tenant.owner, Scope::Org(&self.tenant.at()), &filter, ALL).await;
        events.unwrap().items.into_iter().map(|event| event.action).collect()
    }
}

/// What its instances are given.
impl Shop {
    pub fn volume_path(&self, kind: VolumeKind, name: &str) -> VolumePath {
        VolumePath { org: self.tenant.at(), project: self.at(), kind, volume: name.parse().unwrap() }
    }

    pub async fn create_volume(&self, body: Value) -> Result<Volume> {
        self.services
            .compute
            .create_volume(&self.tenant.owner, &self.tenant.at(), &self.at(), request(body))
            .await
    }

    pub async fn make_volume(&self, name: &str, size_gib: i32) -> Volume {
        self.make_volume_with(sized(name, size_gib)).await
    }

    pub async fn make_volume_with(&self, body: Value) -> Volume {
        self.until_volume(&self.create_volume(body).await.unwrap().name, VolumeState::Ready).await
    }

    pub async fn volume(&self, name: &str) -> Result<Volume> {
        self.services.compute.volume(&self.tenant.owner, &self.volume_path(VolumeKind::Volume, name)).await
    }

    pub async fn until_volume(&self, name: &str, state: VolumeState) -> Volume {
        let in_state = || async { Ok(Some(self.volume(name).await?).filter(|volume| volume.state == state)) };
        eventually(&format!("{name} to be {state}"), in_state).await.unwrap()
    }

    pub async fn delete_volume(&self, name: &str) -> Result<Volume> {
        self.services
            .compute
            .delete_volume(&self.tenant.owner, &self.volume_path(VolumeKind::Volume, name))
            .await
    }

    pub async fn set_secret(&self, secret: &str, body: Value) -> Result<ProjectSecret> {
        let (owner, org) = (&self.tenant.owner, self.tenant.at());
        self.services.compute.set_secret(owner, &org, &self.at(), &name(secret), request(body)).await
    }

    pub async fn save_template(&self, body: Value) -> Result<Template> {
        self.services
            .compute
            .create_template(&self.tenant.owner, &self.tenant.at(), &self.at(), request(body))
            .await
    }

    pub async fn set_policy(&self, body: Value) {
        self.services.compute.set_policy(&self.tenant.owner, &self.tenant.at(), request(body)).await.unwrap();
    }

    /// The org's, as the operator.
    pub async fn set_quota(&self, world: &World, resource: &str, limit: i32) {
        let (resource, limit) = (resource.parse().unwrap(), request(json!({ "limit": limit })));
        self.services
            .compute
            .set_quota(&world.operator, &self.tenant.at(), None, &resource, limit)
            .await
            .unwrap();
    }

    pub async fn used(&self, resource: &str) -> i32 {
        let quotas =
            self.services.compute.quotas(&self.tenant.owner, &self.tenant.at(), None, ALL).await.unwrap();
        quotas.items.iter().find(|quota| quota.resource.to_string() == resource).unwrap().used
    }
}
