//! Orders that wait for capacity or quota. One holds neither, and passes the whole of admission when its turn comes.

mod turns;

use berth_iam::{orgs, projects};
use berth_kernel::{
    Ctx, Error, Paging, Permission, Result, Scope, Tasks, Tx, WriteTx, check_count, work::Queue,
};
use berth_types::{InstanceId, NodeId, OrderId, OrgId, Ref, StatedTime};
use berth_wire::{
    Page, PageQuery,
    capacity::{WaitingOrder, WaitsFor},
    catalog::Purchase,
    compute::{InstanceState, OrderState},
};
use uuid::Uuid;

use crate::{
    Compute, ComputeSettings,
    admission::{self, Answer, Ask, RESERVATION_REFUSALS, Ticket},
    calendar, instances, orders,
    reconcile::INSTANCES,
};

const QUEUE: Queue = Queue { name: "queued orders", concurrency: 1 };
const MAX_WAITING: i64 = 2000;
/// It ends each refusal that waiting can mend.
pub(crate) const HOW_TO_WAIT: &str = " To queue for it, set wait_until.";
const NOT_ITS_TURN: &str = "An earlier order of the org is waiting for quota, and goes first.";

pub(crate) fn start(compute: &Compute, tasks: &Tasks) {
    QUEUE.reconcile(tasks, compute, turns::step);
}

/// For the keeper, which serves reservations first. Anything else wakes that.
pub(crate) async fn wake(tx: &mut WriteTx) -> Result<()> {
    let any = sqlx::query_scalar!(
        r#"select exists (select from waiting) or exists (select from claims where phase = 'active' and parked) as "any!""#
    );
    if any.fetch_one(tx.conn()).await? { QUEUE.wake(tx, Uuid::nil()).await } else { Ok(()) }
}

/// What an order that met this refusal would wait for, if waiting can mend it.
pub(crate) fn mends(refusal: &Error) -> Option<WaitsFor> {
    match refusal.code() {
        "no_capacity" => Some(WaitsFor::Capacity),
        "quota_exceeded" => Some(WaitsFor::Quota),
        "not_its_turn" => Some(WaitsFor::Turn),
        code => RESERVATION_REFUSALS.contains(&code).then_some(WaitsFor::Reservation),
    }
}

fn reason_for(refusal: &Error) -> String {
    refusal.to_string().replace(HOW_TO_WAIT, "")
}

/// An order that can wait goes behind one of its org that has waited too long for quota.
pub(crate) async fn check_turn(tx: &mut Tx, settings: &ComputeSettings, ticket: &Ticket<'_>) -> Result<()> {
    if !ticket.may_wait(tx.now()) || ticket.reservation.is_some() {
        return Ok(());
    }
    let behind = sqlx::query_scalar!(
        r#"select exists (select from waiting where org_id = $1 and waits_for = 'quota' and priority >= $2 and queued_at <= $3) as "any!""#,
        tx.org()?.uuid(),
        ticket.priority,
        tx.now() - settings.capacity.queue_patience,
    );
    if behind.fetch_one(tx.conn()).await? {
        Err(Error::conflict("not_its_turn", NOT_ITS_TURN))
    } else {
        Ok(())
    }
}

pub(crate) async fn order_of(tx: &mut Tx, instance: InstanceId) -> Result<Option<OrderId>> {
    let order = sqlx::query_scalar!(
        r#"select order_id as "id: OrderId" from waiting where instance_id = $1"#,
        instance.uuid()
    );
    Ok(order.fetch_optional(tx.conn()).await?)
}

pub(crate) async fn leave(tx: &mut WriteTx, instance: InstanceId) -> Result<()> {
    sqlx::query!("delete from waiting where instance_id = $1", instance.uuid()).execute(tx.conn()).await?;
    Ok(())
}

impl Compute {
    /// For an order that admission has just refused.
    pub(crate) async fn enqueue(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        ask: Ask<'_>,
        verdict: Option<crate::images::Verdict>,
        refusal: &Error,
    ) -> Result<Answer> {
        let mut tx = self.store.write(ctx, ask.permission(), Scope::Org(org)).await?;
        let mut ticket = Ticket::prepare(&mut tx, self.settings(), ask).await?;
        ticket.verdict = verdict;
        let sold_in = ticket.offering.pools.len();
        ticket.apply_policy(&mut tx, true).await?;
        let request = ticket.request(&mut tx).await?;
        let id = instances::hold(&mut tx, &ticket, InstanceState::Queued).await?;
        orders::hold(&mut tx, &ticket, id, OrderState::Queued).await?;
        INSTANCES.wake(&mut tx, id).await?;

        let org = orgs::lock_open(&mut tx).await?.id;
        projects::find(&mut tx, &ticket.project.id.into()).await?;
        let count = sqlx::query_scalar!("select count(*) from waiting where org_id = $1", org.uuid());
        check_count(count.fetch_one(tx.conn()).await?, MAX_WAITING, "queued orders in an org")?;
        sqlx::query!(
            "with explained as (update instances set state_reason = $13 where id = $1)
             insert into waiting (instance_id, order_id, org_id, offering_id, pools, node_id, spot, priority, queued_at, wait_until,
                                  ends_at, waits_for, count, place)
             select $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $14, count(*) + 1 from waiting where offering_id = $4",
            id.uuid(),
            ticket.order.uuid(),
            org.uuid(),
            ticket.offering.id.uuid(),
            (request.pools.len() < sold_in).then_some(&request.pools[..]),
            request.node.map(NodeId::uuid),
            ticket.price.purchase == Purchase::Spot,
            ticket.priority,
            tx.now(),
            ticket.wait_until.as_ref().map_or(tx.now(), StatedTime::instant),
            ticket.ends_at.as_ref().map(StatedTime::instant),
            mends(refusal).unwrap_or(WaitsFor::Turn).as_str(),
            reason_for(refusal),
            ticket.count(),
        )
        .execute(tx.conn())
        .await?;
        let instance = instances::by_id(&mut tx, id).await?;
        let recorded = admission::record_order(&mut tx, &ticket, &instance).await?;
        calendar::wake_later(&mut tx).await?;
        let answer = ticket.answer(&mut tx, instance).await?;
        tx.commit(recorded, answer).await
    }

    /// Everyone's, the oldest first.
    pub async fn waiting_orders(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<WaitingOrder>> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let paging = Paging::<OrderId>::new(page)?;
        let orders = sqlx::query_as!(
            WaitingOrder,
            r#"select order_id, instance_id, orgs.name as org, o.name as offering, o.gpus * count as "gpus!", spot, priority, place,
                      waits_for as "waits_for: _", n.name as "earmarked_node?", queued_at, wait_until
               from waiting join orgs on orgs.id = org_id join offerings o on o.id = offering_id
               left join nodes n on n.id = earmarked_node_id
               where order_id > $1 order by order_id limit $2"#,
            paging.above(),
            paging.fetch(),
        );
        Ok(paging.page(orders.fetch_all(tx.conn()).await?, |order| order.order_id))
    }
}
