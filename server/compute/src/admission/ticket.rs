//! Turning a request to create or start an instance into one checked, priced thing to admit.

use std::borrow::Cow;

use berth_billing::{contracts::Tariff, rating::hourly};
use berth_catalog::offerings;
use berth_iam::projects;
use berth_kernel::{Error, Permission, Result, Tx, WriteTx, check_range};
use berth_planner::Purpose;
use berth_types::{
    Amount, Currency, ImageReference, InstanceId, NodeId, OrderId, ProjectId, Ref, RegionId, StatedTime,
    rfc3339,
};
use berth_wire::{
    catalog::{Offering, Price, Purchase},
    compute::{CreateInstance, Instance, StartInstance},
    iam::Project,
    policy::Policy,
    training::{CreateCluster, ResizeCluster},
};
use time::{Duration, OffsetDateTime};

use super::{Answer, Gang, Recipe, approval, gang, reach, reserved};
use crate::{
    ComputeSettings,
    calendar::Request,
    images::{self, Verdict},
    instances::{Record, illegal},
    policy, queue,
    reservations::Entitlement,
    spending::Want,
    templates,
    training::{self, ClusterPath},
    volumes,
};

/// How far ahead `wait_until` can be.
pub const LONGEST_WAIT: Duration = Duration::days(30);

#[derive(Clone, Copy)]
pub(crate) enum Ask<'a> {
    Create(&'a Ref<ProjectId>, &'a CreateInstance),
    Start(&'a Ref<ProjectId>, &'a Ref<InstanceId>, &'a StartInstance),
    CreateCluster(&'a Ref<ProjectId>, &'a CreateCluster),
    StartCluster(&'a ClusterPath, &'a StartInstance),
    GrowCluster(&'a ClusterPath, &'a ResizeCluster),
    Approve(OrderId),
    /// Berth starts a spot instance that it had reclaimed.
    Resume(ProjectId, InstanceId),
    /// A queued order's turn has come, on this node. A cluster chooses its own.
    Dequeue(ProjectId, InstanceId, Option<NodeId>),
}

/// How an order comes to admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    New,
    Resumed,
    Approved,
    Queued(Option<NodeId>),
}

impl Stage {
    /// Whether the order has no row yet.
    pub(crate) fn is_new(self) -> bool {
        matches!(self, Self::New | Self::Resumed)
    }
}

impl Ask<'_> {
    pub(crate) fn permission(self) -> Permission {
        if matches!(self, Self::Approve(_)) { Permission::OrderApprove } else { Permission::InstanceManage }
    }
}

pub(crate) struct Ticket<'a> {
    pub(crate) order: OrderId,
    pub(crate) stage: Stage,
    pub(crate) project: Project,
    pub(crate) offering: Offering,
    pub(crate) price: Price,
    pub(crate) region: Option<RegionId>,
    pub(crate) ends_at: Option<StatedTime>,
    pub(crate) wait_until: Option<StatedTime>,
    pub(crate) priority: i32,
    pub(crate) reservation: Option<Entitlement>,
    /// For a cluster, its rank 0 or the member that waits.
    pub(crate) subject: Subject<'a>,
    pub(crate) gang: Option<Gang>,
    pub(crate) policy: Policy,
    /// What the registry has said of its image's signatures, if it had to be asked.
    pub(crate) verdict: Option<Verdict>,
}

pub(crate) enum Subject<'a> {
    New { request: Box<Cow<'a, CreateInstance>>, recipe: Box<Recipe> },
    Existing(Box<Record>),
}

impl<'a> Ticket<'a> {
    pub(crate) async fn prepare(tx: &mut WriteTx, settings: &ComputeSettings, ask: Ask<'a>) -> Result<Self> {
        let (mut order, mut members, now) = (OrderId::generate(), None, tx.now());
        let (record, mut terms, stage) = match ask {
            Ask::Create(project, request) => {
                let project = projects::find(tx, project).await?;
                let request = templates::fill_in(tx, project.id, request).await?;
                return Self::for_new_instance(tx, project, request).await;
            }
            Ask::CreateCluster(project, request) => {
                let mut ticket = Box::pin(Self::for_new_cluster(tx, project, request)).await?;
                return training::slurm::complete_order(&mut ticket, settings).map(|()| ticket);
            }
            Ask::Start(project, instance, request) => {
                let project = projects::find(tx, project).await?;
                let record = Record::lock(tx, project.id, instance).await?;
                training::check_not_a_member(&record, "started")?;
                check_can_start(&record)?;
                let terms = anew(&record, request, now)?;
                (record, terms, Stage::New)
            }
            Ask::StartCluster(path, request) => {
                let (gang, record) = gang::to_start(tx, path, request).await?;
                members = Some(gang);
                let terms = anew(&record, request, now)?;
                (record, terms, Stage::New)
            }
            Ask::GrowCluster(path, request) => {
                let (gang, record) = gang::to_grow(tx, path, request).await?;
                members = Some(gang);
                let terms = StartInstance { wait_until: request.wait_until.clone(), ..as_before(&record) };
                check_terms(&terms, now)?;
                (record, terms, Stage::New)
            }
            Ask::Resume(project, instance) => {
                let record = Record::lock(tx, project, &instance.into()).await?;
                check_can_start(&record)?;
                if !record.resume_due {
                    return Err(Error::Stale);
                }
                let terms =
                    StartInstance { wait_until: Some((now + LONGEST_WAIT).into()), ..as_before(&record) };
                (record, terms, Stage::Resumed)
            }
            Ask::Approve(reviewed) => {
                let (record, cluster) = approval::lock_for_review(tx, reviewed, true).await?;
                (order, members) = (reviewed, cluster.map(Gang::awaited));
                (record.clone(), as_before(&record), Stage::Approved)
            }
            Ask::Dequeue(project, instance, node) => {
                members = training::lock_around(tx, instance).await?.map(Gang::awaited);
                let record = Record::lock(tx, project, &instance.into()).await?;
                order = queue::order_of(tx, instance).await?.ok_or(Error::Stale)?;
                (record.clone(), as_before(&record), Stage::Queued(node))
            }
        };
        terms.priority = terms.priority.or(Some(record.priority));
        let project = projects::find(tx, &record.project.into()).await?;
        let (offering, region) = (offerings::find(tx, &record.offering.into()).await?, record.region);
        let ticket =
            Self::priced(tx, project, offering, region, terms, Subject::Existing(record.into())).await?;
        Ok(Self { order, stage, gang: members, ..ticket })
    }

    pub(super) async fn for_new_instance(
        tx: &mut WriteTx,
        project: Project,
        request: Cow<'a, CreateInstance>,
    ) -> Result<Self> {
        let (offering, recipe) = Recipe::of(tx, project.id, &request).await?;
        let region = offerings::choose_region(tx, request.region.as_ref(), &offering).await?;
        let terms = StartInstance {
            ends_at: request.ends_at.clone(),
            purchase: request.purchase,
            reservation: request.reservation.clone(),
            wait_until: request.wait_until.clone(),
            priority: request.priority,
        };
        check_terms(&terms, tx.now())?;
        if request.resume == Some(true) && request.purchase != Some(Purchase::Spot) {
            return Err(Error::invalid(
                "resume",
                "Only a spot instance is reclaimed. Set purchase to spot, or leave this out.",
            ));
        }
        Self::priced(
            tx,
            project,
            offering,
            region,
            terms,
            Subject::New { request: request.into(), recipe: recipe.into() },
        )
        .await
    }

    async fn priced(
        tx: &mut WriteTx,
        project: Project,
        offering: Offering,
        mut region: Option<RegionId>,
        terms: StartInstance,
        subject: Subject<'a>,
    ) -> Result<Self> {
        let StartInstance { ends_at, purchase, reservation: named, wait_until, priority } = terms;
        if ends_at.as_ref().is_some_and(|time| time.instant() <= tx.now()) {
            return Err(Error::invalid(
                "ends_at",
                format!("Use a time after {}, or leave it out.", rfc3339(tx.now())),
            ));
        }
        let (policy, currency) = policy::load(tx).await?;
        let (price, reservation) =
            match purchase.or(named.as_ref().map(|_| Purchase::Reserved)).unwrap_or(Purchase::OnDemand) {
                Purchase::Reserved => {
                    let reservation =
                        reserved::choose(tx, project.id, offering.id, region, named.as_ref()).await?;
                    region = Some(reservation.region);
                    // The reservation is what is charged.
                    (Price { amount: Amount::default(), ..reservation.price.clone() }, Some(reservation))
                }
                purchase => (quote(tx, &offering, purchase, currency).await?, None),
            };
        let (order, stage, priority) = (OrderId::generate(), Stage::New, priority.unwrap_or(0));
        Ok(Self {
            order,
            stage,
            project,
            offering,
            price,
            region,
            ends_at,
            wait_until,
            priority,
            reservation,
            subject,
            gang: None,
            policy,
            verdict: None,
        })
    }

    /// Refuses what the org's policy does not allow, and narrows the rest to its regions and lifetime. The time that an
    /// order waits, in the queue or for approval, is not part of its lifetime.
    pub(crate) async fn apply_policy(&mut self, tx: &mut WriteTx, to_queue: bool) -> Result<()> {
        policy::check_offering(&self.policy, &self.offering)?;
        images::replace_withdrawn(tx, self).await?;
        policy::check_image(&self.policy, self.image())?;
        policy::narrow_pools(tx, &self.policy, &mut self.offering, self.region).await?;
        images::apply_signatures(tx, self).await?;
        let Some(hours) = self.policy.max_lifetime_hours else { return Ok(()) };
        let latest: OffsetDateTime = tx.now() + Duration::hours(hours.into());
        match &self.ends_at {
            Some(time) if time.instant() > latest => {
                return Err(policy::denial(format!(
                    "lets an instance run for {hours} hours, so until {}",
                    rfc3339(latest)
                )));
            }
            None if !to_queue && !self.needs_approval() => self.ends_at = Some(latest.into()),
            _ => {}
        }
        Ok(())
    }

    pub(crate) fn image(&self) -> &ImageReference {
        match &self.subject {
            Subject::New { recipe, .. } => &recipe.reference,
            Subject::Existing(record) => &record.image_reference,
        }
    }

    /// What it needs of a node, given its disks and whether it is root.
    pub(crate) async fn request(&mut self, tx: &mut Tx) -> Result<Request> {
        let (root, disks, id) = match &self.subject {
            Subject::New { recipe, .. } => (recipe.root, recipe.volumes.clone(), None),
            Subject::Existing(record) => {
                (record.root, volumes::of_instance(tx, record.id).await?, Some(record.id))
            }
        };
        let tied_to = reach::narrow(tx, &mut self.offering, self.region, root, &disks).await?;
        let (node, queued) = match self.stage {
            Stage::Queued(Some(node)) => (tied_to.or(Some(node)), id),
            _ => (tied_to, None),
        };
        let purpose = match &self.reservation {
            Some(reservation) => Purpose::Reserved(reservation.id.uuid()),
            None if self.price.purchase == Purchase::Spot => Purpose::Spot,
            None => Purpose::OnDemand,
        };
        let (region, ends_at) = (self.region, self.ends_at.clone());
        let mut request =
            Request { region, node, ends_at, queued, ..Request::new(&self.offering, &[tx.org()?], purpose) };
        if let Some(gang) = &self.gang {
            training::kubernetes::keep_to_its_space(tx, &mut request, gang.cluster).await?;
            training::keep_to_island(tx, &mut request, gang.beside()).await?;
        }
        Ok(request)
    }

    /// Whether it would join the queue instead of being refused.
    pub(crate) fn may_wait(&self, now: OffsetDateTime) -> bool {
        !matches!(self.stage, Stage::Queued(_))
            && self.wait_until.as_ref().is_some_and(|time| time.instant() > now)
    }

    pub(super) fn needs_approval(&self) -> bool {
        self.stage == Stage::New
            && self.policy.approval_above.is_some_and(|limit| hourly(self.price.amount, self.units()) > limit)
    }

    /// How many instances it is for.
    pub(crate) fn count(&self) -> i32 {
        self.gang.as_ref().map_or(1, |gang| gang.ranks.end - gang.ranks.start)
    }

    /// How many of what its price is for.
    pub(super) fn units(&self) -> i32 {
        self.offering.units() * self.count()
    }

    /// Whether its instances have been admitted before.
    pub(crate) fn restarts(&self) -> bool {
        matches!(&self.subject, Subject::Existing(record) if record.run > 0)
            && self.gang.as_ref().is_none_or(|gang| gang.beside().is_none())
    }

    pub(super) fn want(&self) -> Want {
        let (units, restarts) = (self.units(), self.restarts());
        Want { project: self.project.id, units, hourly: hourly(self.price.amount, units), restarts }
    }

    /// Its cluster's, or its instance's.
    pub(crate) fn name(&self) -> &str {
        match (&self.gang, &self.subject) {
            (Some(gang), _) => &gang.name,
            (None, Subject::New { request, .. }) => request.name.as_str(),
            (None, Subject::Existing(record)) => &record.name,
        }
    }

    /// A reviewer and the queue deal in instances, even where the order is for a cluster.
    pub(crate) async fn answer(&self, tx: &mut Tx, instance: Instance) -> Result<Answer> {
        Ok(match self.gang.as_ref().filter(|_| self.stage.is_new()) {
            Some(gang) => Answer::Cluster(training::by_id(tx, gang.cluster).await?.into()),
            None => Answer::Instance(instance.into()),
        })
    }
}

/// The terms of a new start: those that are given, and else those of the last.
fn anew(record: &Record, request: &StartInstance, now: OffsetDateTime) -> Result<StartInstance> {
    check_terms(request, now)?;
    let earlier = record.ends_at.clone().filter(|time| time.instant() > now);
    let purchase = request.purchase.or(request.reservation.is_none().then_some(record.purchase));
    Ok(StartInstance { ends_at: request.ends_at.clone().or(earlier), purchase, ..request.clone() })
}

fn as_before(record: &Record) -> StartInstance {
    StartInstance {
        ends_at: record.ends_at.clone(),
        purchase: Some(record.purchase),
        reservation: record.reservation.map(Into::into),
        wait_until: record.wait_until.clone(),
        priority: None,
    }
}

fn check_terms(terms: &StartInstance, now: OffsetDateTime) -> Result<()> {
    check_range("priority", terms.priority.unwrap_or(0), -100..=100)?;
    if terms.reservation.is_some() && terms.purchase.is_some_and(|purchase| purchase != Purchase::Reserved) {
        return Err(Error::invalid("reservation", "Set purchase to reserved, or leave this out."));
    }
    if terms
        .wait_until
        .as_ref()
        .is_some_and(|time| time.instant() <= now || time.instant() > now + LONGEST_WAIT)
    {
        let detail = format!(
            "Use a time after {} and up to {}, or leave it out.",
            rfc3339(now),
            rfc3339(now + LONGEST_WAIT)
        );
        return Err(Error::invalid("wait_until", detail));
    }
    Ok(())
}

pub(super) fn check_can_start(record: &Record) -> Result<()> {
    if !record.state.can_start() {
        return Err(illegal(record, "started", "stopped or failed"));
    }
    if record.workload_lingers && !record.node_ready && !record.node_fenced {
        let detail = "Its last node cannot be reached, so its earlier workload may still be running. \
                      Start it when the node is back, or order a new instance.";
        return Err(Error::conflict("workload_unconfirmed", detail));
    }
    Ok(())
}

async fn quote(tx: &mut Tx, offering: &Offering, purchase: Purchase, currency: Currency) -> Result<Price> {
    offerings::check_not_retired(offering)?;
    let prices = Tariff::load(tx, [offering.id], currency).await?;
    prices.quote(offering.id, purchase, tx.now()).ok_or_else(|| {
        let (field, kind) = if purchase == Purchase::Spot { ("purchase", "spot ") } else { ("offering", "") };
        Error::invalid(
            field,
            format!(
                "{} has no {kind}price in {currency}. Choose another, or ask the operator.",
                offering.name
            ),
        )
    })
}
