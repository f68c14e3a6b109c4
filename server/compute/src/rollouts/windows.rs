//! A rollout's windows. Each is maintenance, so it has that notice, those webhooks and that effect on the SLA. But
//! its nodes are held only when the rollout says so, and each leaves the window as soon as it is done.

use berth_kernel::{Event, Result, WriteTx};
use berth_planner::Span;
use berth_types::{IncidentId, OrgId, rfc3339};
use berth_wire::{incidents::IncidentUpdate, rollouts::UpdateStep};
use serde_json::json;
use time::Duration;
use uuid::Uuid;

use super::{
    members::{self, Member},
    record::Record,
};
use crate::{
    Compute,
    calendar::moment,
    incidents::{self, INCIDENTS, REMINDER},
    reconcile::NOTICES,
};

pub(super) async fn announce(
    compute: &Compute,
    tx: &mut WriteTx,
    rollout: &Record,
    span: Span,
    nodes: &[Uuid],
) -> Result<()> {
    let (id, now, starts_at, ends_at) =
        (IncidentId::generate(), tx.now(), moment(span.from), moment(span.to));
    let title = format!("{} update", rollout.terms.component.title());
    let message = format!(
        "Your instances get a signal to checkpoint when the window opens, and restart {} minutes later. What is in \
         memory or on scratch is lost. You can move the window, to end by {}.",
        rollout.terms.checkpoint_minutes,
        rfc3339(rollout.terms.deadline)
    );
    sqlx::query!(
        "with added as (
             insert into incidents (id, kind, title, regions, starts_at, stated_starts_at, ends_at, stated_ends_at,
                                    announced_in_time, reminded, updates, rollout_id)
             select $1, 'maintenance', $2, array_agg(distinct r.name), $3, $4, $5, $6, $7, $8, $9, $10
             from nodes n join pools p on p.id = pool_id join regions r on r.id = region_id where n.id = any($11)
         )
         insert into patch_windows (id) values ($1)",
        id.uuid(),
        title,
        starts_at,
        rfc3339(starts_at),
        ends_at,
        rfc3339(ends_at),
        starts_at >= now + compute.settings().maintenance_notice,
        starts_at <= now + REMINDER,
        json!([IncidentUpdate { message, posted_at: now }]),
        rollout.id.uuid(),
        nodes,
    )
    .execute(tx.conn())
    .await?;
    add(tx, rollout, id.uuid(), nodes).await?;
    let detail =
        json!({ "rollout": rollout.id, "starts_at": rfc3339(starts_at), "ends_at": rfc3339(ends_at) });
    tx.record(Event::new("incident.create", id, title).detail(detail)).await?;
    tell_newcomers(tx, id).await?;
    INCIDENTS.wake(tx, id).await
}

/// Puts waiting nodes in the window, and takes them out of any other.
pub(super) async fn add(tx: &mut WriteTx, rollout: &Record, window: Uuid, nodes: &[Uuid]) -> Result<()> {
    sqlx::query!(
        "with gone as (
             delete from incident_nodes
             where (incident_id, node_id) in (select window_id, node_id from rollout_nodes where rollout_id = $1 and node_id = any($3))
         ), placed as (update rollout_nodes set window_id = $2, note = null where rollout_id = $1 and node_id = any($3))
         insert into incident_nodes select $2, unnest($3::uuid[])",
        rollout.id.uuid(),
        window,
        nodes,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Those of its nodes that have not been drained, locked.
async fn nodes_of(tx: &mut WriteTx, rollout: &Record, window: Uuid) -> Result<Vec<Member>> {
    let nodes = sqlx::query_scalar!(
        "select node_id from rollout_nodes where window_id = $1 and step in ('waiting', 'signalled')",
        window
    );
    let nodes = nodes.fetch_all(tx.conn()).await?;
    members::lock(tx, rollout, Some(&nodes)).await
}

/// Holds its nodes, and signals their instances.
pub(super) async fn open(tx: &mut WriteTx, rollout: &Record, window: Uuid, wave: i32) -> Result<()> {
    let drain_at = tx.now() + Duration::minutes(rollout.terms.checkpoint_minutes.into());
    for mut member in nodes_of(tx, rollout, window).await? {
        member.wave = Some(wave);
        member.take(tx, rollout, UpdateStep::Signalled).await?;
    }
    let instances = sqlx::query_scalar!(
        "with opened as (update patch_windows set drain_at = $2 where id = $1)
         select instance_id from incident_nodes join claims using (node_id) where incident_id = $1 and phase = 'active'",
        window,
        drain_at
    );
    let instances = instances.fetch_all(tx.conn()).await?;
    NOTICES.wake_all(tx, &instances).await?;
    let message = format!("Checkpoint now. Your instances restart at {}.", rfc3339(drain_at));
    post(tx, window.into(), message, "Checkpoint now. ").await
}

pub(super) async fn drain(tx: &mut WriteTx, rollout: &Record, window: Uuid) -> Result<()> {
    for mut member in nodes_of(tx, rollout, window).await? {
        member.take(tx, rollout, UpdateStep::Draining).await?;
    }
    Ok(())
}

/// Its nodes wait again, and get another window with the full notice.
pub(super) async fn call_off(tx: &mut WriteTx, rollout: &Record, window: Uuid, why: &str) -> Result<()> {
    let members = nodes_of(tx, rollout, window).await?;
    sqlx::query!("update incidents set cancelled = true where id = $1", window).execute(tx.conn()).await?;
    post(
        tx,
        window.into(),
        format!("{why} Your instances run on, and any new window will be announced."),
        "",
    )
    .await?;
    for mut member in members {
        member.release(tx, rollout, UpdateStep::Waiting, None).await?;
    }
    INCIDENTS.wake(tx, window).await
}

async fn post(tx: &mut WriteTx, window: IncidentId, message: String, prefix: &str) -> Result<()> {
    let update = json!([IncidentUpdate { message, posted_at: tx.now() }]);
    sqlx::query!("update incidents set updates = $2::jsonb || updates where id = $1", window.uuid(), update)
        .execute(tx.conn())
        .await?;
    let incident = incidents::find(tx, window).await?;
    incidents::tell_tenants(tx, &incident, "incident.amend", prefix).await
}

async fn tell_newcomers(tx: &mut WriteTx, window: IncidentId) -> Result<()> {
    let told = sqlx::query_scalar!("select told from patch_windows where id = $1", window.uuid());
    let (told, mut orgs) =
        (told.fetch_one(tx.conn()).await?, incidents::orgs_on_its_nodes(tx, window).await?);
    orgs.retain(|(org, _)| !told.contains(&org.uuid()));
    let ids: Vec<OrgId> = orgs.iter().map(|(org, _)| *org).collect();
    sqlx::query!(
        "update patch_windows set told = told || $2::uuid[] where id = $1",
        window.uuid(),
        &Vec::from_iter(ids.iter().map(|org| org.uuid()))
    )
    .execute(tx.conn())
    .await?;
    let incident = incidents::find(tx, window).await?;
    incidents::record_for(tx, &incident, "incident.announce", ids).await?;
    incidents::mail(tx, &incident, "", orgs).await
}

/// Nodes that have fallen free leave their windows, a window with none is cancelled, and tenants hear what is new.
pub(super) async fn tend(tx: &mut WriteTx, rollout: &Record) -> Result<()> {
    sqlx::query!(
        "with free as (
             select window_id, node_id from rollout_nodes r where rollout_id = $1 and step = 'waiting' and window_id is not null
               and not exists (select from claims where node_id = r.node_id and phase in ('active', 'releasing'))
         ), gone as (delete from incident_nodes where (incident_id, node_id) in (table free))
         update rollout_nodes set window_id = null where rollout_id = $1 and node_id in (select node_id from free)",
        rollout.id.uuid()
    )
    .execute(tx.conn())
    .await?;
    let windows = sqlx::query!(
        r#"select w.id, moved, starts_at, not exists (select from incident_nodes where incident_id = w.id) as "empty!",
                  exists (
                      select from incident_nodes join claims using (node_id)
                      where incident_id = w.id and phase = 'active' and org_id <> all(told)
                  ) as "has_newcomers!"
           from incidents i join patch_windows w using (id) where rollout_id = $1 and not cancelled and drain_at is null"#,
        rollout.id.uuid()
    );
    for window in windows.fetch_all(tx.conn()).await? {
        if window.empty {
            call_off(tx, rollout, window.id, "It is no longer needed.").await?;
            continue;
        }
        if window.has_newcomers {
            tell_newcomers(tx, window.id.into()).await?;
        }
        // Told here and not by the mover, whose name must not reach another org's log.
        if window.moved {
            sqlx::query!("update patch_windows set moved = false where id = $1", window.id)
                .execute(tx.conn())
                .await?;
            let message = format!("The window has moved, and now opens at {}.", rfc3339(window.starts_at));
            post(tx, window.id.into(), message, "Moved. ").await?;
        }
    }
    Ok(())
}
