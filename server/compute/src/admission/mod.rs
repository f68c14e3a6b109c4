//! The one admission. Creating and starting an instance or a cluster pass through a single transaction that
//! checks permission, policy, funds, quota and capacity, and records the order.
//!
//! Placement runs first, on a cached picture. The transaction then writes all that it can, locks
//! the org and the chosen node as late as possible, checks both again, and commits. Orders in one
//! org take turns only for those last steps, so each round trip there lowers their rate.

mod approval;
mod capacity;
mod gang;
mod reach;
mod recipe;
mod reserved;
mod ticket;

pub(crate) use approval::may_approve_own;
use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, WriteTx, audit::Recorded};
use berth_types::{OrgId, Ref};
use berth_wire::{
    compute::{Instance, InstanceState},
    training::Cluster,
};
pub(crate) use capacity::{Capacity, Chosen};
pub(crate) use gang::Gang;
pub(crate) use reach::{narrow, root_shelter, with_user_namespaces};
pub(crate) use recipe::Recipe;
pub(crate) use reserved::REFUSALS as RESERVATION_REFUSALS;
use serde::Serialize;
use serde_json::json;
pub use ticket::LONGEST_WAIT;
pub(crate) use ticket::{Ask, Stage, Subject, Ticket};

use crate::{
    Compute,
    calendar::{self, Refusal, Request},
    claims, images, instances,
    orchestrator::WorkloadKey,
    orders, queue, quotas,
    reconcile::INSTANCES,
    spending::{self, Funds},
};

/// An attempt is lost only to another order that won, so this is rarely approached.
const ATTEMPTS: usize = 64;

/// What was asked about, as a repeat of the request gets it too.
#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Answer {
    Instance(Box<Instance>),
    Cluster(Box<Cluster>),
}

impl Compute {
    pub(crate) async fn admit(&self, ctx: &Ctx, org: &Ref<OrgId>, ask: Ask<'_>) -> Result<Instance> {
        match self.answer(ctx, org, ask).await? {
            Answer::Instance(instance) => Ok(*instance),
            Answer::Cluster(_) => Err(Error::internal("an order for an instance made a cluster")),
        }
    }

    pub(crate) async fn admit_cluster(&self, ctx: &Ctx, org: &Ref<OrgId>, ask: Ask<'_>) -> Result<Cluster> {
        match self.answer(ctx, org, ask).await? {
            Answer::Cluster(cluster) => Ok(*cluster),
            Answer::Instance(_) => Err(Error::internal("an order for a cluster made an instance")),
        }
    }

    async fn answer(&self, ctx: &Ctx, org: &Ref<OrgId>, ask: Ask<'_>) -> Result<Answer> {
        let mut verdict = None;
        for _ in 0..ATTEMPTS {
            let mut tx = self.store.write(ctx, ask.permission(), Scope::Org(org)).await?;
            let mut ticket = Ticket::prepare(&mut tx, self.settings(), ask).await?;
            ticket.verdict.clone_from(&verdict);
            if let Some(inquiry) = images::inquiry(&mut tx, &mut ticket).await? {
                drop(tx);
                verdict = Some(Box::pin(self.verify_image(&inquiry)).await?);
                continue;
            }
            match self.attempt(tx, &mut ticket).await {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => {}
                Err(error) if ticket.may_wait(self.store.clock().now()) && queue::mends(&error).is_some() => {
                    return self.enqueue(ctx, org, ask, verdict, &error).await;
                }
                Err(error) => {
                    if ticket.stage.is_new() && orders::is_refusal(&error) {
                        self.record_refusal(ctx, org, &ticket, &error).await?;
                    }
                    return Err(error);
                }
            }
        }
        Err(Error::Unavailable("Many orders are competing for the same nodes. Try again.".to_owned()))
    }

    /// `None` if another order took the chosen room first, or if room has just been made.
    async fn attempt(&self, mut tx: WriteTx, ticket: &mut Ticket<'_>) -> Result<Option<Answer>> {
        ticket.apply_policy(&mut tx, false).await?;
        let request = ticket.request(&mut tx).await?;
        let funds = spending::check(&mut tx, ticket.want()).await?;
        if ticket.needs_approval() {
            return self.hold_for_approval(tx, ticket).await.map(Some);
        }
        reserved::check(&mut tx, ticket, false).await?;
        queue::check_turn(&mut tx, self.settings(), ticket).await?;
        if let Some(gang) = &ticket.gang {
            return Box::pin(self.attempt_gang(tx, ticket, gang, &request, funds)).await;
        }
        let chosen = match self.place(&mut tx, &request).await? {
            Ok(chosen) => chosen,
            Err(refusal) => {
                // More capacity mends neither of these, so they are what the tenant should hear.
                instances::check_name_free(&mut tx, ticket).await?;
                quotas::check(&mut tx, &self.shared.settings, ticket, false).await?;
                if !refusal.way_can_be_made {
                    return Err(no_capacity(ticket, &request, refusal));
                }
                drop(tx);
                return self.make_way(&request).await.map(|()| None);
            }
        };
        self.claim(tx, ticket, &request, &chosen, funds)
            .await
            .inspect_err(|_| self.shared.capacity.give_back(&chosen))
    }

    async fn claim(
        &self,
        mut tx: WriteTx,
        ticket: &Ticket<'_>,
        request: &Request,
        chosen: &Chosen,
        funds: Option<Funds>,
    ) -> Result<Option<Answer>> {
        let (id, run) =
            instances::provision(&mut tx, ticket, InstanceState::Provisioning, Some(chosen)).await?;
        orders::accept(&mut tx, ticket, id, chosen.region).await?;
        INSTANCES.wake(&mut tx, id).await?;
        if matches!(ticket.stage, Stage::Queued(_)) {
            queue::leave(&mut tx, id).await?;
        }
        let instance = instances::by_id(&mut tx, id).await?;
        let key = WorkloadKey { project: ticket.project.id, instance: id, run };
        claims::insert(&mut tx, ticket, key, &request.unit, chosen).await?;
        let recorded = record_order(&mut tx, ticket, &instance).await?;

        let org = tx.org()?;
        chosen.lock(&mut tx, Some(org)).await?;
        quotas::check(&mut tx, &self.shared.settings, ticket, true).await?;
        reserved::check(&mut tx, ticket, true).await?;
        if let Some(funds) = funds {
            funds.confirm(&mut tx, true).await?;
        }
        if !self.confirm(&mut tx, chosen, request).await? {
            return Ok(None);
        }
        tx.commit(recorded, Answer::Instance(instance.into())).await.map(Some)
    }

    /// A refused order is kept, but its idempotency key is not: the same request may succeed later.
    async fn record_refusal(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        ticket: &Ticket<'_>,
        refusal: &Error,
    ) -> Result<()> {
        let ctx = ctx.clone().with_idempotency(None);
        let mut tx = self.store.write(&ctx, Permission::InstanceManage, Scope::Org(org)).await?;
        orders::refuse(&mut tx, ticket, refusal).await?;
        let detail = json!({ "project": ticket.project.name, "offering": ticket.offering.name });
        tx.commit(orders::refused(ticket.order, ticket.name(), refusal, detail), ()).await
    }
}

pub(crate) async fn record_order(
    tx: &mut WriteTx,
    ticket: &Ticket<'_>,
    instance: &Instance,
) -> Result<Recorded> {
    if ticket.stage == Stage::Approved {
        let detail = json!({ "state": instance.state, "offering": instance.offering });
        let approved = approval::review(tx, ticket.order, ticket.name(), true).await?.detail(detail);
        tx.record(approved).await?;
    }
    tx.record(ordered(ticket, instance)).await
}

fn ordered(ticket: &Ticket<'_>, instance: &Instance) -> Event {
    let action = match (&ticket.subject, ticket.stage) {
        (Subject::New { .. }, _) => "instance.create",
        (_, Stage::Approved) => "instance.approved",
        (_, Stage::Queued(_)) => "instance.admit",
        (_, Stage::New | Stage::Resumed) => "instance.start",
    };
    let detail = json!({
        "order_id": ticket.order,
        "state": instance.state,
        "project": instance.project,
        "offering": instance.offering,
        "purchase": instance.purchase,
        "reservation": instance.reservation,
        "wait_until": instance.wait_until,
        "image": instance.image,
        "root": instance.root,
        "job": instance.job,
        "secrets": instance.setup.secrets,
        "volumes": instance.volumes,
        "region": instance.region,
        "ends_at": instance.ends_at,
        "unit_price": ticket.price.amount,
        "currency": ticket.price.currency,
    });
    match &ticket.gang {
        Some(gang) => gang.event(ticket, detail),
        None => Event::new(action, instance.id, &instance.name).detail(detail),
    }
}

fn no_capacity(ticket: &Ticket<'_>, request: &Request, refusal: Refusal) -> Error {
    let offering = &ticket.offering;
    let place = match request.region {
        _ if request.node.is_some() => " on the node that has its disk",
        _ if ticket.reservation.is_some() => " in its reservation",
        Some(_) => " in that region",
        None => "",
    };
    let (name, cause) = (&offering.name, calendar::in_words(refusal));
    let detail = format!("There is no room for {name}{place} now. {cause}{}", queue::HOW_TO_WAIT);
    calendar::no_capacity(detail, name, offering.units())
}
