//! What operators do to rollouts. Each records intent, and the rollout's loop does the rest.

use berth_kernel::{Ctx, Error, Permission, Result, Scope, WriteTx};
use berth_types::RolloutId;
use berth_wire::rollouts::{
    CreateRollout, ResumeRollout, Rollout,
    RolloutState::{self, *},
    UpdateStep,
};
use serde_json::json;
use uuid::Uuid;

use super::{ROLLOUTS, draft::Draft, members, record::Record};
use crate::Compute;

/// Held to give nodes to a rollout, since a node is part of only one at a time.
const ROSTER: Uuid = Uuid::from_bytes(*b"rollouts' roster");

impl Compute {
    pub async fn create_rollout(&self, ctx: &Ctx, request: CreateRollout) -> Result<Rollout> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        tx.lock(&[ROSTER]).await?;
        let Draft { terms, nodes, versions, left_out } = self.draft_rollout(&mut tx, &request).await?;
        if nodes.is_empty() {
            let reasons = left_out.iter().map(|left| format!(" {} ({})", left.reason, left.count));
            let detail = format!("None of the chosen nodes can be updated.{}", reasons.collect::<String>());
            return Err(Error::conflict("no_nodes", detail));
        }
        let id = RolloutId::generate();
        sqlx::query!(
            "with added as (
                 insert into rollouts (id, component, version, method, state, canary_nodes, soak_minutes, max_out, notice_hours,
                                       window_minutes, checkpoint_minutes, break_promises, roll_back_canary, deadline, created_at)
                 values ($1, $2, $3, $4, 'running', $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
             )
             insert into rollout_nodes (rollout_id, node_id, previous) select $1, * from unnest($15::uuid[], $16::text[])",
            id.uuid(),
            terms.component.as_str(),
            terms.version.as_str(),
            terms.method.as_str(),
            terms.canary_nodes,
            terms.soak_minutes,
            terms.max_out,
            terms.notice_hours,
            terms.window_minutes,
            terms.checkpoint_minutes,
            terms.break_promises,
            terms.roll_back_canary,
            terms.deadline,
            tx.now(),
            &nodes,
            &versions,
        )
        .execute(tx.conn())
        .await?;
        let rollout = Record::load(&mut tx, id).await?;
        tx.record(rollout.event("rollout.create").detail(json!(request))).await?;
        conclude(tx, rollout).await
    }

    pub async fn pause_rollout(&self, ctx: &Ctx, id: RolloutId) -> Result<Rollout> {
        let (mut tx, mut rollout) = self.control(ctx, id, "paused", &[Running, RollingBack]).await?;
        rollout.enter(&mut tx, Paused, Some("An operator paused it.")).await?;
        conclude(tx, rollout).await
    }

    pub async fn resume_rollout(&self, ctx: &Ctx, id: RolloutId, request: ResumeRollout) -> Result<Rollout> {
        let (mut tx, mut rollout) = self.control(ctx, id, "resumed", &[Paused]).await?;
        let state = if rollout.reverting { RollingBack } else { Running };
        rollout.enter(&mut tx, state, None).await?;
        for mut member in members::lock(&mut tx, &rollout, None).await? {
            match member.step {
                UpdateStep::Failed if member.reverting != rollout.reverting => {}
                UpdateStep::Failed if request.skip_failed => member.give_up(&mut tx, &rollout).await?,
                UpdateStep::Failed => member.take(&mut tx, &rollout, UpdateStep::Draining).await?,
                _ => {}
            }
        }
        conclude(tx, rollout).await
    }

    /// Nodes keep the versions that they have.
    pub async fn cancel_rollout(&self, ctx: &Ctx, id: RolloutId) -> Result<Rollout> {
        let (mut tx, mut rollout) =
            self.control(ctx, id, "cancelled", &[Running, Paused, RollingBack]).await?;
        rollout.enter(&mut tx, Cancelling, None).await?;
        conclude(tx, rollout).await
    }

    /// Each node that it has changed goes back to its own previous version, in waves and windows again.
    pub async fn roll_back(&self, ctx: &Ctx, id: RolloutId) -> Result<Rollout> {
        let (mut tx, mut rollout) =
            self.control(ctx, id, "rolled back", &[Running, Paused, Done, Cancelled]).await?;
        if rollout.ended_at.is_some() {
            reopen(&mut tx, id).await?;
        } else if rollout.reverting {
            return Err(Error::conflict(
                "invalid_state",
                "It is being rolled back, and is paused. Resume it.",
            ));
        }
        let reason = rollout.state_reason.clone();
        rollout.enter(&mut tx, RollingBack, reason.as_deref()).await?;
        conclude(tx, rollout).await
    }

    async fn control(
        &self,
        ctx: &Ctx,
        id: RolloutId,
        verb: &str,
        from: &[RolloutState],
    ) -> Result<(WriteTx, Record)> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let rollout = Record::lock(&mut tx, id).await?;
        if !from.contains(&rollout.state) {
            return Err(Error::conflict(
                "invalid_state",
                format!("It is {}, so it cannot be {verb}.", rollout.state),
            ));
        }
        Ok((tx, rollout))
    }
}

async fn reopen(tx: &mut WriteTx, id: RolloutId) -> Result<()> {
    tx.lock(&[ROSTER]).await?;
    let other = sqlx::query_scalar!(
        r#"select other.rollout_id as "id: RolloutId" from rollout_nodes own join rollout_nodes other using (node_id)
           where own.rollout_id = $1 and other.open and (own.step = 'updated' or own.step = 'skipped' and own.changed and not own.reverting)
           limit 1"#,
        id.uuid()
    );
    if let Some(other) = other.fetch_optional(tx.conn()).await? {
        let detail = format!("Some of its nodes are part of {other}. Let that end, or cancel it.");
        return Err(Error::conflict("node_in_use", detail));
    }
    let opened = sqlx::query!(
        "update rollout_nodes set open = true
         where rollout_id = $1 and (step = 'updated' or step = 'skipped' and changed and not reverting)",
        id.uuid()
    );
    if opened.execute(tx.conn()).await?.rows_affected() == 0 {
        return Err(Error::conflict(
            "invalid_state",
            "It has changed no node, so there is nothing to roll back.",
        ));
    }
    Ok(())
}

async fn conclude(mut tx: WriteTx, rollout: Record) -> Result<Rollout> {
    ROLLOUTS.wake(&mut tx, rollout.id).await?;
    let answer = rollout.shown(&mut tx).await?;
    tx.commit_recorded(answer).await
}
