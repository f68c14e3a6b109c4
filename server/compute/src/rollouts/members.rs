//! A node's part in a rollout, and the hold that goes with it. These expect the rollout's lock and the node's.

use berth_fleet::{
    commands,
    holds::{self, Wanted},
    nodes::NodeKey,
    validation,
};
use berth_kernel::{Result, Tx, WriteTx};
use berth_types::{CommandId, Version};
use berth_wire::{fleet::HoldKind, rollouts::UpdateStep};
use serde_json::json;
use uuid::Uuid;

use super::{UPDATES, record::Record};

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub(super) node: NodeKey,
    pub(super) step: UpdateStep,
    pub(super) reverting: bool,
    pub(super) previous: Version,
    pub(super) reported: Option<String>,
    pub(super) changed: bool,
    pub(super) wave: Option<i32>,
    pub(super) window: Option<Uuid>,
    pub(super) command: Option<CommandId>,
    /// In real time.
    pub(super) seconds_in_step: f64,
}

/// These nodes, in the order of their ids. With `None`, all that the rollout holds.
pub(super) async fn load(tx: &mut Tx, rollout: &Record, nodes: Option<&[Uuid]>) -> Result<Vec<Member>> {
    let members = sqlx::query!(
        r#"select n.id, n.name, step as "step: UpdateStep", reverting, previous as "previous: Version", changed, wave, window_id,
                  command_id, stack ->> $2 as reported, extract(epoch from now() - step_since)::float8 as "seconds!"
           from rollout_nodes r join nodes n on n.id = r.node_id left join inventories i on i.node_id = n.id
           where rollout_id = $1 and open
             and (r.node_id = any($3) or $3 is null and step not in ('waiting', 'updated', 'restored', 'skipped'))
           order by n.id"#,
        rollout.id.uuid(),
        rollout.terms.component.as_str(),
        nodes,
    )
    .map(|row| Member {
        node: NodeKey { id: row.id.into(), name: row.name },
        step: row.step,
        reverting: row.reverting,
        previous: row.previous,
        reported: row.reported,
        changed: row.changed,
        wave: row.wave,
        window: row.window_id,
        command: row.command_id.map(Into::into),
        seconds_in_step: row.seconds,
    });
    Ok(members.fetch_all(tx.conn()).await?)
}

/// [`load`], with the nodes' locks.
pub(super) async fn lock(tx: &mut WriteTx, rollout: &Record, nodes: Option<&[Uuid]>) -> Result<Vec<Member>> {
    let members = load(tx, rollout, nodes).await?;
    tx.lock(&Vec::from_iter(members.iter().map(|member| member.node.id.uuid()))).await?;
    Ok(members)
}

impl Member {
    pub(super) fn target<'a>(&'a self, rollout: &'a Record) -> &'a Version {
        if self.reverting { &self.previous } else { &rollout.terms.version }
    }

    /// Saves all of it, with its event. What the step before asked of the agent is withdrawn.
    pub(super) async fn go(
        &mut self,
        tx: &mut WriteTx,
        rollout: &Record,
        step: UpdateStep,
        note: Option<&str>,
    ) -> Result<()> {
        self.go_with(tx, rollout, step, note, None).await
    }

    pub(super) async fn go_with(
        &mut self,
        tx: &mut WriteTx,
        rollout: &Record,
        step: UpdateStep,
        note: Option<&str>,
        command: Option<CommandId>,
    ) -> Result<()> {
        if let Some(earlier) = std::mem::replace(&mut self.command, command) {
            commands::withdraw(tx, earlier).await?;
        }
        self.step = step;
        sqlx::query!(
            "update rollout_nodes
             set step = $3, step_since = now(), reverting = $4, previous = $5, changed = $6, wave = $7, window_id = $8,
                 command_id = $9, note = $10,
                 started_at = case $3 when 'draining' then $11::timestamptz when 'waiting' then null else started_at end,
                 ended_at = case when $3 in ('failed', 'updated', 'restored', 'skipped') then $11 end
             where rollout_id = $1 and node_id = $2",
            rollout.id.uuid(),
            self.node.id.uuid(),
            step.as_str(),
            self.reverting,
            self.previous.as_str(),
            self.changed,
            self.wave,
            self.window,
            command.map(CommandId::uuid),
            note,
            tx.now(),
        )
        .execute(tx.conn())
        .await?;
        let (component, version) = (rollout.terms.component, self.target(rollout));
        let reason = format!("{} {version}: {step}. {}", component.title(), note.unwrap_or_default());
        let detail = json!({
            "rollout": rollout.id, "step": step, "component": component, "version": version, "previous": self.previous,
            "reason": reason.trim_end(),
        });
        tx.record(self.node.event("node.update").detail(detail)).await?;
        if step == UpdateStep::Draining {
            UPDATES.wake(tx, self.node.id).await?;
        }
        Ok(())
    }

    /// Takes it off sale, for `Signalled` or `Draining`. Only in a window does the hold end instances.
    pub(super) async fn take(&mut self, tx: &mut WriteTx, rollout: &Record, step: UpdateStep) -> Result<()> {
        if !self.changed
            && let Some(version) = self.reported.as_deref().and_then(|text| text.parse().ok())
        {
            self.previous = version;
        }
        let reason =
            format!("A rollout is installing {} {}.", rollout.terms.component.title(), self.target(rollout));
        let (cause, drains) = (self.cause(rollout), self.window.is_some() && step == UpdateStep::Draining);
        holds::place(tx, &self.node, Wanted { cause, drains, ..Wanted::of(HoldKind::Maintenance, &reason) })
            .await?;
        self.go(tx, rollout, step, None).await
    }

    /// Lifts its hold, if it has one, and takes it out of its window.
    pub(super) async fn release(
        &mut self,
        tx: &mut WriteTx,
        rollout: &Record,
        step: UpdateStep,
        note: Option<&str>,
    ) -> Result<()> {
        holds::lift(tx, &self.node, HoldKind::Maintenance, self.cause(rollout)).await?;
        sqlx::query!(
            "delete from incident_nodes where incident_id = $1 and node_id = $2",
            self.window.take(),
            self.node.id.uuid()
        )
        .execute(tx.conn())
        .await?;
        self.wave = self.wave.filter(|_| step != UpdateStep::Waiting);
        self.go(tx, rollout, step, note).await
    }

    /// For one that has failed. Nobody knows what a failed update has left, so an operator decides when it is sold again.
    pub(super) async fn give_up(&mut self, tx: &mut WriteTx, rollout: &Record) -> Result<()> {
        if self.changed {
            let reason = format!("Its update to {} failed, and was not undone.", rollout.title());
            let hold = Wanted {
                cause: rollout.id.uuid(),
                releasable: true,
                ..Wanted::of(HoldKind::Operator, &reason)
            };
            holds::place(tx, &self.node, hold).await?;
            validation::require(tx, &self.node, "It has not been validated since its update failed.").await?;
        }
        self.release(tx, rollout, UpdateStep::Skipped, Some("It failed, and was given up.")).await
    }

    fn cause(&self, rollout: &Record) -> Uuid {
        self.window.unwrap_or(rollout.id.uuid())
    }
}
