//! Incidents and maintenance windows, as operators declare and update them.

mod read;
mod step;
mod tenants;

use berth_catalog::{pools, regions};
use berth_fleet::nodes::NodeKey;
use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tasks, Tx, WriteTx, work::Queue};
use berth_types::{IncidentId, NodeId, PoolId, Ref, RegionId, StatedTime, rfc3339};
use berth_wire::incidents::{
    CreateIncident, CreateIncidentUpdate, IncidentKind, IncidentState, IncidentUpdate, OperatorIncident,
};
use serde_json::json;
use time::{Duration, OffsetDateTime};
use uuid::Uuid;

pub(crate) use self::{
    read::find,
    tenants::{mail, orgs_on_its_nodes, record_for, tell_tenants},
};
use crate::{Compute, calendar};

pub(crate) const INCIDENTS: Queue = Queue { name: "incidents", concurrency: 2 };
const MAX_NAMED: usize = 500;
const MAX_BROKEN_NAMED: usize = 10;
const MAX_UPDATES: usize = 200;
const LONGEST_WINDOW: Duration = Duration::days(14);
/// Tenants who are on its nodes this long before maintenance starts hear of it again.
pub(crate) const REMINDER: Duration = Duration::DAY;
/// A form takes a while to send, so a time this close to now is taken as it comes.
pub(crate) const SLACK: Duration = Duration::minutes(5);

pub(crate) fn start(compute: &Compute, tasks: &Tasks) {
    INCIDENTS.reconcile(tasks, compute, step::step);
}

impl Compute {
    /// Tells the orgs that hold GPUs on its nodes.
    pub async fn create_incident(&self, ctx: &Ctx, request: CreateIncident) -> Result<OperatorIncident> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let (id, now, planned) =
            (IncidentId::generate(), tx.now(), request.kind == IncidentKind::Maintenance);
        let starts_at = request.starts_at.clone().unwrap_or_else(|| now.into());
        let allowed =
            if planned { now - SLACK..=now + Duration::days(366) } else { now - Duration::days(31)..=now };
        check_time("starts_at", starts_at.instant(), allowed)?;
        match &request.ends_at {
            Some(end) => check_end(request.kind, starts_at.instant(), end.instant(), now)?,
            None if planned => return Err(Error::invalid("ends_at", "Say when the maintenance ends.")),
            None => {}
        }
        let (nodes, regions) = scope(&mut tx, &request.regions, &request.pools, &request.nodes).await?;
        sqlx::query!(
            "with added as (
                 insert into incidents (id, kind, title, regions, starts_at, stated_starts_at, ends_at, stated_ends_at,
                                        announced_in_time, reminded, updates)
                 values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
             )
             insert into incident_nodes select $1, unnest($12::uuid[])",
            id.uuid(),
            request.kind.as_str(),
            request.title.as_str(),
            &regions,
            starts_at.instant(),
            starts_at.as_str(),
            request.ends_at.as_ref().map(StatedTime::instant),
            request.ends_at.as_ref().map(StatedTime::as_str),
            planned && starts_at.instant() >= now + self.shared.settings.maintenance_notice,
            starts_at.instant() <= now + REMINDER,
            json!([IncidentUpdate { message: request.message.to_string(), posted_at: now }]),
            &nodes,
        )
        .execute(tx.conn())
        .await?;
        if planned {
            self.make_room_for_maintenance(&mut tx, id, request.break_promises).await?;
        }
        publish(tx, id, "incident.create", "incident.announce", json!(request)).await
    }

    pub async fn update_incident(
        &self,
        ctx: &Ctx,
        id: IncidentId,
        request: CreateIncidentUpdate,
    ) -> Result<OperatorIncident> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        tx.lock_one(id).await?;
        let (before, now) = (read::find(&mut tx, id).await?, tx.now());
        if let Some(rollout) = before.rollout_id {
            let detail = format!("This window belongs to {rollout}. Pause or cancel that instead.");
            return Err(Error::conflict("invalid_state", detail));
        }
        let scheduled = before.state == IncidentState::Scheduled;
        if before.updates.len() >= MAX_UPDATES && !request.end {
            return Err(Error::conflict(
                "too_many_updates",
                format!("It has {MAX_UPDATES} updates. End it, and declare another."),
            ));
        }
        if (request.end || request.ends_at.is_some()) && !scheduled && before.state != IncidentState::Ongoing
        {
            return Err(Error::conflict(
                "invalid_state",
                format!("It is {}, so its end cannot change.", before.state),
            ));
        }
        let lengthened = request.ends_at.as_ref().map(StatedTime::instant)
            > before.ends_at.as_ref().map(StatedTime::instant);
        let ends_at = match (&request.ends_at, request.end) {
            (Some(_), true) => return Err(Error::invalid("ends_at", "Send either this or `end`.")),
            (Some(end), false) => check_end(before.kind, before.starts_at.instant(), end.instant(), now)
                .map(|()| Some(end.clone()))?,
            (None, true) if !scheduled => Some(now.into()),
            (None, _) => before.ends_at,
        };
        sqlx::query!(
            "update incidents set ends_at = $2, stated_ends_at = $3, cancelled = cancelled or $4, updates = $5::jsonb || updates
             where id = $1",
            id.uuid(),
            ends_at.as_ref().map(StatedTime::instant),
            ends_at.as_ref().map(StatedTime::as_str),
            request.end && scheduled,
            json!([IncidentUpdate { message: request.message.to_string(), posted_at: now }]),
        )
        .execute(tx.conn())
        .await?;
        if before.kind == IncidentKind::Maintenance {
            self.make_room_for_maintenance(&mut tx, id, request.break_promises || !lengthened).await?;
        }
        publish(tx, id, "incident.update", "incident.amend", json!(request)).await
    }

    /// Moves the bookings on its nodes. It is refused if any cannot be moved, unless the operator `accepts` that.
    async fn make_room_for_maintenance(&self, tx: &mut WriteTx, id: IncidentId, accepts: bool) -> Result<()> {
        self.rehouse(tx).await?;
        let broken = read::broken_promises(tx, id).await?;
        if accepts || broken.is_empty() {
            return calendar::wake_later(tx).await;
        }
        let named = broken.iter().take(MAX_BROKEN_NAMED);
        let named: Vec<_> = named
            .map(|short| format!("{} of {} by {}", short.reservation, short.org, short.instances))
            .collect();
        let more = if broken.len() > named.len() {
            format!(", and {} more", broken.len() - named.len())
        } else {
            String::new()
        };
        let detail = format!(
            "No other nodes have room then, so this would leave reservations short of instances: {}{more}. \
             Choose other nodes or another time, or set break_promises.",
            named.join(", ")
        );
        Err(Error::conflict("breaks_promise", detail))
    }
}

async fn publish(
    mut tx: WriteTx,
    id: IncidentId,
    action: &'static str,
    tenants_action: &'static str,
    detail: serde_json::Value,
) -> Result<OperatorIncident> {
    let answer = read::with_scope(&mut tx, id).await?;
    tell_tenants(&mut tx, &answer.incident, tenants_action, "").await?;
    INCIDENTS.wake(&mut tx, id).await?;
    tx.commit(Event::new(action, id, &answer.incident.title).detail(detail), answer).await
}

pub(crate) fn check_time(
    field: &str,
    time: OffsetDateTime,
    allowed: std::ops::RangeInclusive<OffsetDateTime>,
) -> Result<()> {
    if allowed.contains(&time) {
        return Ok(());
    }
    Err(Error::invalid(
        field,
        format!("Use a time from {} to {}.", rfc3339(*allowed.start()), rfc3339(*allowed.end())),
    ))
}

/// Maintenance ends in the future, and an incident is declared over once it is.
fn check_end(
    kind: IncidentKind,
    start: OffsetDateTime,
    end: OffsetDateTime,
    now: OffsetDateTime,
) -> Result<()> {
    let planned = kind == IncidentKind::Maintenance;
    check_time(
        "ends_at",
        end,
        if planned { start.max(now) + Duration::SECOND..=start + LONGEST_WINDOW } else { start..=now },
    )
}

/// The nodes that it covers, and the names of their regions.
pub(crate) async fn scope(
    tx: &mut Tx,
    regions: &[Ref<RegionId>],
    pools: &[Ref<PoolId>],
    nodes: &[Ref<NodeId>],
) -> Result<(Vec<Uuid>, Vec<String>)> {
    let named = regions.len() + pools.len() + nodes.len();
    if !(1..=MAX_NAMED).contains(&named) {
        return Err(Error::invalid("nodes", format!("Name from 1 to {MAX_NAMED} regions, pools or nodes.")));
    }
    let mut ids = Vec::new();
    for (place, region) in regions.iter().enumerate() {
        ids.push(
            regions::find(tx, region)
                .await
                .map_err(|error| error.in_field(&format!("regions[{place}]")))?
                .id
                .uuid(),
        );
    }
    for (place, pool) in pools.iter().enumerate() {
        ids.push(
            pools::find(tx, pool)
                .await
                .map_err(|error| error.in_field(&format!("pools[{place}]")))?
                .id
                .uuid(),
        );
    }
    for (place, node) in nodes.iter().enumerate() {
        ids.push(
            NodeKey::find(tx, node)
                .await
                .map_err(|error| error.in_field(&format!("nodes[{place}]")))?
                .id
                .uuid(),
        );
    }
    let covered = sqlx::query!(
        r#"select array_remove(array_agg(n.id), null) as "nodes!", array_agg(distinct r.name) as "regions!"
           from regions r left join pools p on p.region_id = r.id left join nodes n on n.pool_id = p.id
           where r.id = any($1) or p.id = any($1) or n.id = any($1)"#,
        &ids
    );
    let covered = covered.fetch_one(tx.conn()).await?;
    Ok((covered.nodes, covered.regions))
}
