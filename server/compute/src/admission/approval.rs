//! Orders that wait for approval. One holds no quota or capacity, and is admitted only when approved.

use berth_billing::rating::hourly;
use berth_iam::{
    notices::{Notice, Readers, Topic},
    orgs,
};
use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, WriteTx};
use berth_types::{InstanceId, OrderId, OrgId, ProjectId, Ref};
use berth_wire::{
    compute::{Instance, InstanceState, OrderState},
    policy::RejectOrder,
};
use serde_json::json;

use super::{Answer, Ask, Ticket, ordered};
use crate::{
    Compute,
    instances::{self, Record, Transition},
    orders, quotas,
    reconcile::INSTANCES,
    training::{self, Row},
};

const MAX_WAITING: i64 = 2000;

impl Compute {
    pub(super) async fn hold_for_approval(&self, mut tx: WriteTx, ticket: &Ticket<'_>) -> Result<Answer> {
        let id = instances::hold(&mut tx, ticket, InstanceState::PendingApproval).await?;
        orders::hold(&mut tx, ticket, id, OrderState::PendingApproval).await?;
        INSTANCES.wake(&mut tx, id).await?;
        // Nobody should be asked to approve what cannot be admitted.
        let org = orgs::lock_open(&mut tx).await?;
        match quotas::check(&mut tx, &self.shared.settings, ticket, false).await {
            Err(Error::OverLimit { .. }) if ticket.may_wait(tx.now()) => {}
            other => other?,
        }
        let waiting = sqlx::query_scalar!(
            "select count(*) from instances where org_id = $1 and deleted_at is null and state = 'pending_approval'",
            org.id.uuid()
        );
        if waiting.fetch_one(tx.conn()).await? > Some(MAX_WAITING) {
            return Err(Error::conflict(
                "too_many",
                format!("{MAX_WAITING} orders wait for approval already. Have some decided first."),
            ));
        }
        let (who, price) =
            (tx.ctx().actor().name().unwrap_or_default(), hourly(ticket.price.amount, ticket.units()));
        let what = match &ticket.gang {
            Some(gang) => {
                format!("{} of {} for the cluster {}", ticket.count(), ticket.offering.name, gang.name)
            }
            None => ticket.offering.name.clone(),
        };
        let notice = Notice {
            topic: Topic::Approvals,
            readers: Readers::Holders(org.id, Permission::OrderApprove),
            subject: format!("An order in {} waits for approval", org.name),
            text: format!("{who} has ordered {what} at {} {price} an hour.", ticket.price.currency),
            path: format!("/orgs/{}/orders/{}", org.name, ticket.order),
        };
        notice.send(&mut tx).await?;
        let instance = instances::by_id(&mut tx, id).await?;
        let (event, answer) = (ordered(ticket, &instance), ticket.answer(&mut tx, instance).await?);
        tx.commit(event, answer).await
    }

    /// Admits the order, at today's price. If funds, quota or capacity are short, it goes on waiting
    /// for approval, unless it can queue.
    pub async fn approve_order(&self, ctx: &Ctx, org: &Ref<OrgId>, order: OrderId) -> Result<Instance> {
        self.admit(ctx, org, Ask::Approve(order)).await
    }

    /// Its instance becomes `failed`, and can be started as a new order.
    pub async fn reject_order(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        order: OrderId,
        request: RejectOrder,
    ) -> Result<Instance> {
        let mut tx = self.store.write(ctx, Permission::OrderApprove, Scope::Org(org)).await?;
        let (record, cluster) = lock_for_review(&mut tx, order, false).await?;
        let failed = record
            .apply(
                &mut tx,
                Transition::Rejected { reason: format!("Its order was rejected: {}", request.reason) },
            )
            .await?;
        let name = cluster.as_ref().map_or(&record.name, |cluster| &cluster.name);
        let rejected = review(&mut tx, order, name, false).await?.detail(json!(request));
        tx.record(rejected).await?;
        let instance = instances::by_id(&mut tx, record.id).await?;
        tx.commit(failed, instance).await
    }
}

/// Whoever placed an order can approve it only if they could as well change the policy.
pub(crate) fn may_approve_own(ctx: &Ctx, org: OrgId, project: ProjectId) -> bool {
    ctx.grant(&org.into()).is_none_or(|own| {
        own.refusal(Permission::OrderApprove, Some(project)).is_none()
            && own.refusal(Permission::PolicyManage, None).is_none()
    })
}

/// The instance that waits for the order, and its cluster.
pub(super) async fn lock_for_review(
    tx: &mut WriteTx,
    order: OrderId,
    approving: bool,
) -> Result<(Record, Option<Row>)> {
    let org = tx.org()?;
    let find = || {
        sqlx::query!(
            r#"select project_id as "project: ProjectId", instance_id as "instance: InstanceId", ordered_by_id, state
               from orders where org_id = $1 and id = $2"#,
            org.uuid(),
            order.uuid(),
        )
    };
    let over = |state: &str| {
        Error::conflict("invalid_state", format!("This order is {state}, and waits for nobody."))
    };
    let found = find().fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("order"))?;
    let instance =
        found.instance.filter(|_| found.state == "pending_approval").ok_or_else(|| over(&found.state))?;
    let cluster = training::lock_around(tx, instance).await?;
    let record = Record::lock(tx, found.project, &instance.into()).await?;
    // While this waited for the lock, the instance may have moved on to another order.
    let state = find().fetch_one(tx.conn()).await?.state;
    if record.state != InstanceState::PendingApproval || state != found.state {
        return Err(over(&state));
    }
    if approving
        && found.ordered_by_id == tx.ctx().actor().uuid()
        && !may_approve_own(tx.ctx(), org, found.project)
    {
        return Err(Error::Forbidden("You placed this order, so someone else must approve it.".to_owned()));
    }
    Ok((record, cluster))
}

/// Notes who reviewed the order, tells whoever placed it, and answers the event.
pub(super) async fn review(
    tx: &mut WriteTx,
    order: OrderId,
    instance: &str,
    approved: bool,
) -> Result<Event> {
    let (org, reviewer) = (orgs::current(tx).await?, tx.ctx().actor().name().unwrap_or_default().to_owned());
    let asker = sqlx::query_scalar!(
        "update orders set reviewed_by = $2 where id = $1 returning ordered_by_id",
        order.uuid(),
        reviewer
    );
    let (action, verdict) =
        if approved { ("order.approve", "approved") } else { ("order.reject", "rejected") };
    let notice = Notice {
        topic: Topic::Approvals,
        readers: Readers::Member(org.id, asker.fetch_one(tx.conn()).await?),
        subject: format!("Your order of {instance} was {verdict}"),
        text: format!("{reviewer} has {verdict} it."),
        path: format!("/orgs/{}/orders/{order}", org.name),
    };
    notice.send(tx).await.map(|()| Event::new(action, order, instance))
}
