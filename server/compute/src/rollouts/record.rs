//! A rollout's row, and what operators read of it.

use berth_kernel::{Ctx, Error, Event, Paging, Permission, Result, Scope, Tx, WriteTx};
use berth_types::{Component, IncidentId, NodeName, RolloutId, Version};
use berth_wire::{
    Page, PageQuery,
    rollouts::{
        Rollout, RolloutNode, RolloutNodeFilter, RolloutState, RolloutTerms, UpdateMethod, UpdateStep,
    },
};
use serde_json::json;
use time::{Duration, OffsetDateTime};

use crate::{Compute, remedies};

#[derive(Clone, Debug)]
pub(super) struct Record {
    pub(super) id: RolloutId,
    pub(super) terms: RolloutTerms,
    pub(super) state: RolloutState,
    pub(super) state_reason: Option<String>,
    pub(super) reverting: bool,
    pub(super) overdue: bool,
    pub(super) soak_ends_at: Option<OffsetDateTime>,
    pub(super) soaked: bool,
    created_at: OffsetDateTime,
    pub(super) ended_at: Option<OffsetDateTime>,
}

macro_rules! select_rollouts {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select id, component as "component: Component", version as "version: Version", method as "method: UpdateMethod",
                      deadline, canary_nodes, soak_minutes, max_out, notice_hours, window_minutes, checkpoint_minutes,
                      break_promises, roll_back_canary, state as "state: RolloutState", state_reason, reverting, overdue,
                      soak_from, soaked, created_at, ended_at
               from rollouts "# + $rest $(, $arg)*
        )
        .map(|row| Record {
            id: row.id.into(),
            terms: RolloutTerms {
                component: row.component,
                version: row.version,
                method: row.method,
                deadline: row.deadline,
                canary_nodes: row.canary_nodes,
                soak_minutes: row.soak_minutes,
                max_out: row.max_out,
                notice_hours: row.notice_hours,
                window_minutes: row.window_minutes,
                checkpoint_minutes: row.checkpoint_minutes,
                break_promises: row.break_promises,
                roll_back_canary: row.roll_back_canary,
            },
            state: row.state,
            state_reason: row.state_reason,
            reverting: row.reverting,
            overdue: row.overdue,
            soak_ends_at: row.soak_from.map(|from| from + Duration::minutes(row.soak_minutes.into())),
            soaked: row.soaked,
            created_at: row.created_at,
            ended_at: row.ended_at,
        })
    };
}

impl Record {
    pub(super) async fn load(tx: &mut Tx, id: RolloutId) -> Result<Self> {
        select_rollouts!("where id = $1", id.uuid())
            .fetch_optional(tx.conn())
            .await?
            .ok_or(Error::NotFound("rollout"))
    }

    pub(super) async fn lock(tx: &mut WriteTx, id: RolloutId) -> Result<Self> {
        tx.lock_one(id).await?;
        Self::load(tx, id).await
    }

    pub(super) fn title(&self) -> String {
        format!("{} {}", self.terms.component.title(), self.terms.version)
    }

    pub(super) fn event(&self, action: &'static str) -> Event {
        Event::new(action, self.id, self.title())
    }

    /// Whether nodes may begin.
    pub(super) const fn is_moving(&self) -> bool {
        matches!(self.state, RolloutState::Running | RolloutState::RollingBack)
    }

    /// With its event. A soak that it interrupts starts again.
    pub(super) async fn enter(
        &mut self,
        tx: &mut WriteTx,
        state: RolloutState,
        reason: Option<&str>,
    ) -> Result<()> {
        let (action, ends) = match state {
            RolloutState::RollingBack if !self.reverting => ("rollout.roll_back", false),
            RolloutState::Running | RolloutState::RollingBack => ("rollout.resume", false),
            RolloutState::Paused => ("rollout.pause", false),
            RolloutState::Cancelling => ("rollout.cancel", false),
            RolloutState::Done => ("rollout.done", true),
            RolloutState::RolledBack => ("rollout.rolled_back", true),
            RolloutState::Cancelled => ("rollout.cancelled", true),
        };
        sqlx::query!(
            "with members as (update rollout_nodes set open = false where rollout_id = $1 and $4::timestamptz is not null)
             update rollouts
             set state = $2, state_reason = $3, ended_at = $4, reverting = reverting or $2 = 'rolling_back', soak_from = null
             where id = $1",
            self.id.uuid(),
            state.as_str(),
            reason,
            ends.then(|| tx.now()),
        )
        .execute(tx.conn())
        .await?;
        tx.record(self.event(action).detail(json!({ "from": self.state, "reason": reason }))).await?;
        *self = Self::load(tx, self.id).await?;
        Ok(())
    }

    /// Stops it for a node's failure, and tells the operators.
    pub(super) async fn fail(&mut self, tx: &mut WriteTx, node: &str, why: &str) -> Result<()> {
        let reason = format!("{node}: {why}");
        let news = if self.state == RolloutState::Running && !self.soaked && self.terms.roll_back_canary {
            self.enter(tx, RolloutState::RollingBack, Some(&reason)).await.map(|()| "is rolling back")?
        } else if self.is_moving() {
            self.enter(tx, RolloutState::Paused, Some(&reason)).await.map(|()| "is paused")?
        } else {
            "has a failed node"
        };
        self.alert(tx, news, reason).await
    }

    pub(super) async fn alert(&self, tx: &mut WriteTx, news: &str, text: String) -> Result<()> {
        let subject = format!("The rollout of {} {news}", self.title());
        remedies::alert(tx, subject, text, format!("/admin/rollouts/{}", self.id)).await
    }

    pub(super) async fn shown(self, tx: &mut Tx) -> Result<Rollout> {
        let counts = sqlx::query!(
            r#"select step as "step: UpdateStep", count(*)::integer as "nodes!" from rollout_nodes where rollout_id = $1 group by 1"#,
            self.id.uuid()
        );
        let counts = counts.fetch_all(tx.conn()).await?;
        let count = |wanted: &dyn Fn(UpdateStep) -> bool| -> i32 {
            counts.iter().filter(|row| wanted(row.step)).map(|row| row.nodes).sum()
        };
        let at = |wanted| count(&|step| step == wanted);
        Ok(Rollout {
            id: self.id,
            terms: self.terms,
            state: self.state,
            state_reason: self.state_reason,
            reverting: self.reverting,
            soak_ends_at: self.soak_ends_at,
            nodes: count(&|_| true),
            waiting: at(UpdateStep::Waiting),
            out: count(&UpdateStep::is_out) - at(UpdateStep::Failed),
            failed: at(UpdateStep::Failed),
            updated: at(UpdateStep::Updated),
            restored: at(UpdateStep::Restored),
            skipped: at(UpdateStep::Skipped),
            created_at: self.created_at,
            ended_at: self.ended_at,
        })
    }
}

impl Compute {
    /// Newest first.
    pub async fn rollouts(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<Rollout>> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let paging = Paging::<RolloutId>::new(page)?;
        let records =
            select_rollouts!("where id < $1 order by id desc limit $2", paging.below(), paging.fetch());
        let Page { items: records, next_cursor } =
            paging.page(records.fetch_all(tx.conn()).await?, |one| one.id);
        let mut items = Vec::new();
        for record in records {
            items.push(record.shown(&mut tx).await?);
        }
        Ok(Page { items, next_cursor })
    }

    pub async fn rollout(&self, ctx: &Ctx, id: RolloutId) -> Result<Rollout> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        Record::load(&mut tx, id).await?.shown(&mut tx).await
    }

    /// By name.
    pub async fn rollout_nodes(
        &self,
        ctx: &Ctx,
        id: RolloutId,
        filter: &RolloutNodeFilter,
        page: &PageQuery,
    ) -> Result<Page<RolloutNode>> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let (rollout, paging) = (Record::load(&mut tx, id).await?, Paging::<NodeName>::new(page)?);
        let nodes = sqlx::query_as!(
            RolloutNode,
            r#"select n.name as node, step as "step: _", wave, previous as "previous_version: _", stack ->> $2 as reported_version,
                      window_id as "window_id: IncidentId", w.starts_at as "window_starts_at?", started_at, ended_at,
                      case when step = 'waiting'
                           then coalesce((select 'It is held. ' || reason from unfit_holds where node_id = n.id limit 1), note)
                           else note end as note
               from rollout_nodes r join nodes n on n.id = r.node_id
               left join inventories i on i.node_id = n.id left join incidents w on w.id = window_id
               where r.rollout_id = $1 and n.name > $3 and ($4::text is null or step = $4) order by n.name limit $5"#,
            id.uuid(),
            rollout.terms.component.as_str(),
            paging.after_name(),
            filter.step.map(UpdateStep::as_str),
            paging.fetch(),
        );
        Ok(paging.page(nodes.fetch_all(tx.conn()).await?, |node| node.node.clone()))
    }
}
