//! A tenant's side of a rollout: its windows, and moving one.

use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx};
use berth_planner::Span;
use berth_types::{IncidentId, OrgId, Ref, rfc3339};
use berth_wire::{
    incidents::{OrgIncident, TouchedInstance},
    rollouts::{MoveWindow, PatchWindow},
};
use serde_json::json;
use time::Duration;

use super::{ROLLOUTS, record::Record, slots::Slots, survey};
use crate::{
    Compute,
    calendar::moment,
    incidents::{self, INCIDENTS, REMINDER, SLACK},
};

const MAX_MOVES: i32 = 10;

/// Only while the caller can see an instance in it.
async fn find(tx: &mut Tx, id: IncidentId) -> Result<(PatchWindow, Record)> {
    let org = tx.org()?.uuid();
    let instances = sqlx::query_as!(
        TouchedInstance,
        "select p.name as project, i.name
         from patch_windows w join incident_nodes on incident_id = w.id join claims c using (node_id)
         join instances i on i.id = c.instance_id join projects p on p.id = i.project_id
         where w.id = $1 and c.phase = 'active' and i.org_id = $2 order by 1, 2",
        id.uuid(),
        org,
    );
    let instances = instances.fetch_all(tx.conn()).await?;
    if instances.is_empty() {
        return Err(Error::NotFound("window"));
    }
    let row = sqlx::query!(
        r#"select moves, drain_at is not null as "opened!", exists (
                      select from incident_nodes join claims using (node_id)
                      where incident_id = $1 and phase = 'active' and org_id <> $2
                  ) as "shared!"
           from patch_windows where id = $1"#,
        id.uuid(),
        org,
    );
    let (row, incident) = (row.fetch_one(tx.conn()).await?, incidents::find(tx, id).await?);
    let rollout = Record::load(tx, incident.rollout_id.ok_or(Error::NotFound("window"))?).await?;
    let window = PatchWindow {
        maintenance: OrgIncident { incident, instances },
        component: rollout.terms.component,
        deadline: rollout.terms.deadline,
        can_be_earlier: !row.shared,
        moves_left: if row.opened { 0 } else { MAX_MOVES - row.moves },
        checkpoint_minutes: rollout.terms.checkpoint_minutes,
    };
    Ok((window, rollout))
}

impl Compute {
    /// Those that are not over, the earliest first. At most 500.
    pub async fn patch_windows(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<Vec<PatchWindow>> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let ids = sqlx::query_scalar!(
            r#"select id as "id: IncidentId" from incidents w
               where rollout_id is not null and not cancelled and ends_at > $2 and exists (
                   select from incident_nodes join claims c using (node_id) join instances i on i.id = c.instance_id
                   where incident_id = w.id and phase = 'active' and i.org_id = $1
               )
               order by starts_at, id limit 500"#,
            tx.org()?.uuid(),
            tx.now(),
        );
        let mut windows = Vec::new();
        for id in ids.fetch_all(tx.conn()).await? {
            match find(&mut tx, id).await {
                Err(Error::NotFound(_)) => {}
                found => windows.push(found?.0),
            }
        }
        Ok(windows)
    }

    pub async fn patch_window(&self, ctx: &Ctx, org: &Ref<OrgId>, id: IncidentId) -> Result<PatchWindow> {
        Ok(find(&mut self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?, id).await?.0)
    }

    /// It takes the permission in every project that has an instance in the window.
    pub async fn move_window(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        id: IncidentId,
        request: MoveWindow,
    ) -> Result<PatchWindow> {
        let mut tx = self.store.write(ctx, Permission::InstanceManage, Scope::Org(org)).await?;
        let rollout = find(&mut tx, id).await?.1.id;
        tx.lock_one(rollout).await?;
        let ((window, rollout), now) = (find(&mut tx, id).await?, tx.now());
        let own = sqlx::query_scalar!(
            "select distinct project_id from incident_nodes join claims using (node_id)
             where incident_id = $1 and phase = 'active' and org_id = $2",
            id.uuid(),
            tx.org()?.uuid(),
        );
        for project in own.fetch_all(tx.conn()).await? {
            tx.check_project(project.into())?;
        }
        if window.moves_left == 0 {
            let detail =
                format!("It has opened, or has been moved {MAX_MOVES} times, so it stays where it is.");
            return Err(Error::conflict("invalid_state", detail));
        }

        let (before, length) =
            (&window.maintenance.incident, Duration::minutes(rollout.terms.window_minutes.into()));
        let (was, asked) = (before.starts_at.instant(), request.starts_at.map_or(now, |time| time.instant()));
        // Bringing it forward is always within the deadline, as far as the tenant can help it.
        let latest = (window.deadline - length).max(was).max(now);
        if !window.can_be_earlier && asked < was {
            let detail = format!(
                "Others share its nodes, so it can only be put off. Use a time from {}.",
                rfc3339(was)
            );
            return Err(Error::invalid("starts_at", detail));
        }
        incidents::check_time("starts_at", asked, now - SLACK..=latest)?;
        let from = asked.max(now).unix_timestamp();
        let span = Span { from, to: from + length.whole_seconds() };
        self.check_free(&mut tx, &rollout, id, span).await?;

        let (starts_at, ends_at) = (moment(span.from), moment(span.to));
        sqlx::query!(
            "with counted as (update patch_windows set moves = moves + 1, moved = true where id = $1)
             update incidents
             set starts_at = $2, stated_starts_at = $3, ends_at = $4, stated_ends_at = $5,
                 announced_in_time = announced_in_time or $6, reminded = $7
             where id = $1",
            id.uuid(),
            starts_at,
            rfc3339(starts_at),
            ends_at,
            rfc3339(ends_at),
            starts_at >= now + self.settings().maintenance_notice,
            starts_at <= now + REMINDER,
        )
        .execute(tx.conn())
        .await?;
        let detail = json!({ "starts_at": rfc3339(starts_at), "previous_starts_at": rfc3339(was) });
        let (event, moved) =
            (Event::new("incident.move", id, &before.title).detail(detail), find(&mut tx, id).await?.0);
        INCIDENTS.wake(&mut tx, id).await?;
        ROLLOUTS.wake(&mut tx, rollout.id).await?;
        tx.commit(event, moved).await
    }

    async fn check_free(&self, tx: &mut Tx, rollout: &Record, window: IncidentId, span: Span) -> Result<()> {
        let nodes =
            sqlx::query_scalar!("select node_id from incident_nodes where incident_id = $1", window.uuid());
        let nodes = nodes.fetch_all(tx.conn()).await?;
        let others =
            survey::windows(tx, rollout.id).await?.into_iter().filter(|other| other.id != window.uuid());
        let others = others.map(|other| (other.span, other.nodes));
        let mut slots = Slots::new(span.to - span.from, rollout.terms.max_out as usize, others);
        if !slots.has_room(span, nodes.len()) {
            let next = rfc3339(moment(slots.first(span.from, nodes.len()).from));
            let detail = format!("Too many other nodes are updated then. The next free start is {next}.");
            return Err(Error::conflict("window_taken", detail));
        }
        let booked =
            sqlx::query_scalar!("select node_id from bookings where node_id = any($1) limit 1", &nodes);
        if !rollout.terms.break_promises
            && booked.fetch_optional(tx.conn()).await?.is_some()
            && !self.calendar(tx).await?.calendar.take_out(&nodes, span)
        {
            let detail =
                "A reservation needs its nodes then, and has no room on others. Choose another time.";
            return Err(Error::conflict("breaks_promise", detail));
        }
        Ok(())
    }
}
