//! What the clock does to an incident: a reminder, the holds of maintenance, and its downtime.

use berth_billing::downtime;
use berth_fleet::{
    holds::{self, Wanted},
    nodes::NodeKey,
    validation,
};
use berth_kernel::{Event, Exempt, Result, WriteTx, work::Next};
use berth_types::{IncidentId, StatedTime};
use berth_wire::{
    fleet::HoldKind,
    incidents::{Incident, IncidentKind, IncidentState},
};

use super::{
    REMINDER, read,
    tenants::{record_for_tenants, tell_tenants},
};
use crate::{Compute, reconcile::RECONCILER};

/// How many nodes one transaction locks. Admission waits for those locks.
const BATCH: i64 = 50;

pub(super) async fn step(compute: Compute, id: IncidentId) -> Result<Next> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    tx.lock_one(id).await?;
    let incident = read::find(&mut tx, id).await?;
    if let (IncidentState::Over, true, Some(end)) =
        (incident.state, incident.announced_in_time, &incident.ends_at)
    {
        // Instances are locked before nodes, as when one moves.
        sqlx::query!(
            "select from instances where id in (select instance_id from downtime where incident_id = $1 and ended_at is null)
             order by id for no key update",
            id.uuid()
        )
        .execute(tx.conn())
        .await?;
        downtime::outlast_window(&mut tx, id, end.instant()).await?;
    }
    // A rollout holds the nodes of its own windows.
    let holds = incident.kind == IncidentKind::Maintenance && incident.rollout_id.is_none();
    let next = if holds && align_holds(&mut tx, &incident).await? {
        Next::NOW
    } else {
        match incident.state {
            IncidentState::Scheduled => remind(&mut tx, &incident).await?,
            IncidentState::Ongoing => {
                let again =
                    record_downtime(&mut tx, &incident).await?.then(|| next_record(&incident, tx.now()));
                let end = incident.ends_at.as_ref().map(StatedTime::instant);
                end.into_iter().chain(again).min().map_or(Next::Rest, Next::At)
            }
            IncidentState::Over | IncidentState::Cancelled => {
                close(&mut tx, &incident).await.map(|()| Next::Rest)?
            }
        }
    };
    tx.commit(Exempt::Bookkeeping, ()).await.map(|()| next)
}

/// Holds the nodes while it is ongoing, and has them validated afterwards. Answers whether anything changed.
async fn align_holds(tx: &mut WriteTx, incident: &Incident) -> Result<bool> {
    let (ongoing, cause) = (incident.state == IncidentState::Ongoing, incident.id.uuid());
    let nodes = sqlx::query_as!(
        NodeKey,
        "select n.id, n.name from incident_nodes join nodes n on n.id = node_id
         where incident_id = $1 and $2 <> exists (select from holds where node_id = n.id and cause = $1)
         order by n.id limit $3",
        cause,
        ongoing,
        BATCH
    );
    let (nodes, reason) = (nodes.fetch_all(tx.conn()).await?, format!("Maintenance: {}", incident.title));
    tx.lock(&nodes.iter().map(|node| node.id.uuid()).collect::<Vec<_>>()).await?;
    for node in &nodes {
        if ongoing {
            holds::place(
                tx,
                node,
                Wanted { cause, drains: true, ..Wanted::of(HoldKind::Maintenance, &reason) },
            )
            .await?;
        } else {
            validation::require(tx, node, "It has not been validated since its maintenance.").await?;
            holds::lift(tx, node, HoldKind::Maintenance, cause).await?;
        }
    }
    Ok(!nodes.is_empty())
}

async fn remind(tx: &mut WriteTx, incident: &Incident) -> Result<Next> {
    let starts_at = incident.starts_at.instant();
    if tx.now() < starts_at - REMINDER {
        return Ok(Next::At(starts_at - REMINDER));
    }
    let first_time = sqlx::query!(
        "update incidents set reminded = true where id = $1 and not reminded",
        incident.id.uuid()
    );
    if first_time.execute(tx.conn()).await?.rows_affected() > 0 {
        tell_tenants(tx, incident, "incident.remind", "Reminder. ").await?;
    }
    Ok(Next::At(starts_at))
}

async fn close(tx: &mut WriteTx, incident: &Incident) -> Result<()> {
    let first_time =
        sqlx::query!("update incidents set closed = true where id = $1 and not closed", incident.id.uuid());
    if first_time.execute(tx.conn()).await?.rows_affected() == 0 {
        return Ok(());
    }
    record_downtime(tx, incident).await?;
    record_for_tenants(tx, incident, "incident.end", Vec::new()).await?;
    tx.record(Event::new("incident.close", incident.id, &incident.title)).await.map(drop)
}

/// Up to now. Answers false for a kind whose downtime is recorded as instances move.
async fn record_downtime(tx: &mut WriteTx, incident: &Incident) -> Result<bool> {
    if !matches!(incident.kind, IncidentKind::Storage | IncidentKind::Fabric) {
        return Ok(false);
    }
    let stays = sqlx::query!(
        r#"select instance_id, greatest(c.starts_at, i.starts_at) as "from!", least(c.ends_at, i.ends_at, $2) as "to!"
           from incidents i join incident_nodes on incident_id = i.id join claims c using (node_id)
           where i.id = $1 and greatest(c.starts_at, i.starts_at) < least(c.ends_at, i.ends_at, $2)"#,
        incident.id.uuid(),
        tx.now(),
    );
    let stays = stays.map(|stay| (stay.instance_id, stay.from, stay.to)).fetch_all(tx.conn()).await?;
    downtime::record_incident(tx, incident.id, stays.into_iter().collect()).await.map(|()| true)
}

/// Ever more rarely, and just before each month's invoice.
fn next_record(incident: &Incident, now: time::OffsetDateTime) -> time::OffsetDateTime {
    let pause = ((now - incident.starts_at.instant()).whole_seconds() / 10).max(300);
    let second = time::Duration::SECOND;
    (now + time::Duration::seconds(pause)).min(berth_types::next_month_start(now + second) - second)
}
