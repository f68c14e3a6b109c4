//! Orders: the record of each billable request, and what came of it.

use berth_billing::rating::hourly;
use berth_kernel::{Ctx, Error, Event, Paging, Permission, Result, Scope, WriteTx};
use berth_types::{Amount, Currency, InstanceId, Name, OrderId, OrgId, RegionId, VolumeId};
use berth_wire::{
    Page, PageQuery,
    catalog::Purchase,
    compute::{Order, OrderFilter, OrderKind, OrderState},
};
use serde_json::{Value, json};

use crate::{
    Compute,
    admission::{RESERVATION_REFUSALS, Subject, Ticket},
    spending,
};

macro_rules! select_orders {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select o.id, kind as "kind: OrderKind", state as "state: OrderState", code, reason, orgs.name as org,
                      projects.name as project, instance_id as "instance_id: InstanceId", instance_name,
                      offerings.name as "offering?", gpus as "gpus?", volume_id as "volume_id: VolumeId", volume_name,
                      classes.name as "storage_class?", size_gib, previous_size_gib,
                      o.reservation_id, reservation_name, o.count, o.starts_at, o.ends_at,
                      o.purchase as "purchase: Purchase", regions.name as "region?",
                      unit_price as "unit_price: Amount", prices.currency as "currency: Currency",
                      ordered_by, reviewed_by, o.created_at, decided_at
               from orders o
               join orgs on orgs.id = o.org_id
               join projects on projects.id = project_id
               join prices on prices.id = price_id
               left join offerings on offerings.id = o.offering_id
               left join storage_classes classes on classes.id = o.storage_class_id
               left join regions on regions.id = o.region_id
               where ($1::uuid is null or o.org_id = $1) "# + $rest $(, $arg)*
        )
        .map(|row| Order {
            id: row.id.into(),
            kind: row.kind,
            state: row.state,
            code: row.code,
            reason: row.reason,
            org: row.org,
            project: row.project,
            instance_id: row.instance_id,
            instance_name: row.instance_name,
            offering: row.offering,
            gpus: row.gpus.map(|gpus| gpus * row.count.unwrap_or(1)),
            volume_id: row.volume_id,
            volume_name: row.volume_name,
            storage_class: row.storage_class,
            size_gib: row.size_gib,
            previous_size_gib: row.previous_size_gib,
            reservation_id: row.reservation_id.map(Into::into),
            reservation_name: row.reservation_name,
            count: row.count,
            starts_at: row.starts_at,
            ends_at: row.ends_at,
            purchase: row.purchase,
            region: row.region,
            unit_price: row.unit_price,
            hourly_price: hourly(row.unit_price, row.size_gib.or(row.gpus).unwrap_or(0).max(1) * row.count.unwrap_or(1)),
            currency: row.currency,
            ordered_by: row.ordered_by,
            reviewed_by: row.reviewed_by,
            created_at: row.created_at,
            decided_at: row.decided_at,
        })
    };
}

impl Compute {
    /// An org's orders, or for an operator everyone's. Newest first.
    pub async fn orders(
        &self,
        ctx: &Ctx,
        scope: Scope<'_>,
        filter: &OrderFilter,
        page: &PageQuery,
    ) -> Result<Page<Order>> {
        let mut tx = self.store.read(ctx, Permission::OrderRead, scope).await?;
        let paging = Paging::<OrderId>::new(page)?;
        let orders = select_orders!(
            "and o.id < $2 and ($3::text is null or state = $3) and ($4::text is null or projects.name = $4)
             and ($5::uuid is null or instance_id = $5) and ($6::uuid is null or volume_id = $6)
             order by o.id desc limit $7",
            tx.org_if_any().map(OrgId::uuid),
            paging.below(),
            filter.state.map(OrderState::as_str),
            filter.project.as_ref().map(Name::as_str),
            filter.instance.map(InstanceId::uuid),
            filter.volume.map(VolumeId::uuid),
            paging.fetch()
        )
        .fetch_all(tx.conn())
        .await?;
        Ok(paging.page(orders, |order| order.id))
    }

    pub async fn order(&self, ctx: &Ctx, scope: Scope<'_>, id: OrderId) -> Result<Order> {
        let mut tx = self.store.read(ctx, Permission::OrderRead, scope).await?;
        let org = tx.org_if_any().map(OrgId::uuid);
        select_orders!("and o.id = $2", org, id.uuid())
            .fetch_optional(tx.conn())
            .await?
            .ok_or(Error::NotFound("order"))
    }
}

/// Whether the error refuses a sound request, for quota, capacity, policy or money. Only that leaves a refused order.
pub(crate) fn is_refusal(error: &Error) -> bool {
    matches!(error, Error::OverLimit { .. } | Error::Conflict { code: "policy_denied", .. })
        || spending::REFUSALS.contains(&error.code())
        || crate::images::REFUSALS.contains(&error.code())
        || RESERVATION_REFUSALS.contains(&error.code())
}

/// `detail` is an object that says what was asked for.
pub(crate) fn refused(order: OrderId, subject: &str, refusal: &Error, mut detail: Value) -> Event {
    detail["code"] = json!(refusal.code());
    detail["reason"] = json!(refusal.to_string());
    Event::new("order.refuse", order, subject).refused().detail(detail)
}

pub(crate) async fn accept(
    tx: &mut WriteTx,
    ticket: &Ticket<'_>,
    instance: InstanceId,
    region: RegionId,
) -> Result<()> {
    if ticket.stage.is_new() {
        return insert(tx, ticket, OrderState::Accepted, Some(instance), Some(region), None).await;
    }
    sqlx::query!(
        "update orders set state = 'accepted', region_id = $2, price_id = $3, unit_price = $4 where id = $1",
        ticket.order.uuid(),
        region.uuid(),
        ticket.price.id.uuid(),
        ticket.price.amount.decimal(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// For an order that waits, for approval or in the queue.
pub(crate) async fn hold(
    tx: &mut WriteTx,
    ticket: &Ticket<'_>,
    instance: InstanceId,
    state: OrderState,
) -> Result<()> {
    if ticket.stage.is_new() {
        return insert(tx, ticket, state, Some(instance), ticket.region, None).await;
    }
    sqlx::query!("update orders set state = $2 where id = $1", ticket.order.uuid(), state.as_str())
        .execute(tx.conn())
        .await?;
    Ok(())
}

pub(crate) async fn refuse(tx: &mut WriteTx, ticket: &Ticket<'_>, refusal: &Error) -> Result<()> {
    let instance = match &ticket.subject {
        Subject::New { .. } => None,
        Subject::Existing(record) => Some(record.id),
    };
    insert(tx, ticket, OrderState::Refused, instance, ticket.region, Some(refusal)).await
}

async fn insert(
    tx: &mut WriteTx,
    ticket: &Ticket<'_>,
    state: OrderState,
    instance: Option<InstanceId>,
    region: Option<RegionId>,
    refusal: Option<&Error>,
) -> Result<()> {
    let kind = match (&ticket.gang, &ticket.subject) {
        (Some(gang), subject) => gang.order_kind(subject),
        (None, Subject::New { .. }) => OrderKind::CreateInstance,
        (None, Subject::Existing(_)) => OrderKind::StartInstance,
    };

    let (ordered_by, now) = (tx.ctx().actor().name().unwrap_or_default().to_owned(), tx.now());
    sqlx::query!(
        "insert into orders (id, org_id, project_id, kind, state, reason, instance_id, instance_name,
                             offering_id, purchase, region_id, price_id, ordered_by, created_at, decided_at, code,
                             ordered_by_id, unit_price, count)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19)",
        ticket.order.uuid(),
        tx.org()?.uuid(),
        ticket.project.id.uuid(),
        kind.as_str(),
        state.as_str(),
        refusal.map(Error::to_string),
        instance.map(InstanceId::uuid),
        ticket.name(),
        ticket.offering.id.uuid(),
        ticket.price.purchase.as_str(),
        region.map(RegionId::uuid),
        ticket.price.id.uuid(),
        ordered_by,
        now,
        refusal.map(|_| now),
        refusal.map(Error::code),
        tx.ctx().actor().uuid(),
        ticket.price.amount.decimal(),
        ticket.gang.as_ref().map(|_| ticket.count()),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Records what came of the instance's open order.
pub(crate) async fn decide(
    tx: &mut WriteTx,
    instance: InstanceId,
    outcome: OrderState,
    reason: Option<&str>,
) -> Result<()> {
    sqlx::query!(
        "update orders set state = $2, reason = $3, decided_at = $4 where instance_id = $1 and decided_at is null",
        instance.uuid(),
        outcome.as_str(),
        reason,
        tx.now(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
