//! One step of a node's update: look, decide, act.

use std::time::Duration;

use berth_fleet::{
    commands::{self, CommandKind, Target},
    faults, holds,
};
use berth_kernel::{Exempt, Result, Tx, WriteTx, work::Next};
use berth_types::{CommandId, Component, NodeId, RolloutId, printable};
use berth_wire::{
    fleet::HoldKind,
    rollouts::{UpdateMethod, UpdateStep},
};

use super::{
    ROLLOUTS,
    decide::{Facts, Move, decide, reports},
    members::{self, Member},
    record::Record,
};
use crate::{
    Compute, layouts,
    orchestrator::OrchestratorError,
    reconcile::{RECHECK, RECONCILER, STALL},
};

const POLL: Duration = Duration::from_millis(300);
const MAX_REFUSAL_CHARS: usize = 500;

pub(super) async fn step(compute: Compute, node: NodeId) -> Result<Next> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let part = sqlx::query!(
        r#"select rollout_id as "rollout: RolloutId", cluster
           from rollout_nodes join nodes n on n.id = node_id join pools p on p.id = pool_id where node_id = $1 and open"#,
        node.uuid()
    );
    let Some(part) = part.fetch_optional(tx.conn()).await? else { return Ok(Next::Rest) };
    let (rollout, only) = (Record::load(&mut tx, part.rollout).await?, [node.uuid()]);
    let Some(seen) = members::load(&mut tx, &rollout, Some(&only)).await?.pop() else {
        return Ok(Next::Rest);
    };
    drop(tx);
    let mut refusal = None;
    if seen.step == UpdateStep::Updating && rollout.terms.method == UpdateMethod::GpuOperator {
        match compute.cluster(&part.cluster)?.select_driver(&seen.node.name, seen.target(&rollout)).await {
            Ok(()) => {}
            Err(OrchestratorError::Refused(why)) => refusal = Some(printable(&why, MAX_REFUSAL_CHARS)),
            // The step's deadline must still pass.
            Err(error) => tracing::warn!(%error, node = seen.node.name, "could not select a driver"),
        }
    }

    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let mut rollout = Record::lock(&mut tx, part.rollout).await?;
    let member = members::lock(&mut tx, &rollout, Some(&only)).await?.pop();
    let Some(mut member) = member.filter(|member| member.step.is_under_way()) else { return Ok(Next::Rest) };
    if member.step != seen.step {
        return Ok(Next::NOW);
    }
    let target = member.target(&rollout).clone();
    if member.step == UpdateStep::Checking && reports(member.reported.as_deref(), &target) {
        layouts::restore(&mut tx, &member.node).await?;
    }
    // A refusal leaves the node's label as it was.
    if refusal.is_some() && !member.reverting && reports(member.reported.as_deref(), &member.previous) {
        member.changed = false;
    }
    let facts = facts(&compute, &mut tx, &rollout, &member, refusal).await?;
    let next = match decide(member.step, &target, &facts) {
        Move::Stay => {
            let by_others = facts.by_operator && member.step == UpdateStep::Updating;
            let soon = !by_others && member.seconds_in_step < 2.0 * STALL.as_secs_f64();
            if soon { Next::After(POLL) } else { Next::Stalled(RECHECK) }
        }
        onward => go(&mut tx, &mut rollout, &mut member, onward).await.map(|()| Next::NOW)?,
    };
    tx.commit(Exempt::NoChange, ()).await.map(|()| next)
}

async fn facts(
    compute: &Compute,
    tx: &mut Tx,
    rollout: &Record,
    member: &Member,
    refusal: Option<String>,
) -> Result<Facts> {
    let row = sqlx::query!(
        r#"select exists (select from claims where node_id = $1 and phase in ('active', 'releasing') and not parked) as "occupied!",
                  exists (select from claims where node_id = $1 and phase = 'cleaning')
                      and not exists (select from holds where node_id = $1 and kind in ('fault', 'cleaning_failed'))
                      or exists (select from remedies where node_id = $1 and ended_at is null and step not in ('waiting', 'ticketed'))
                      as "tended!",
                  exists (select from commands where id = $2 and wants_reboot) as "wants_reboot!",
                  (select reason from holds where node_id = $1 and kind in ('not_ready', 'layout') limit 1) as unready"#,
        member.node.id.uuid(),
        member.command.map(CommandId::uuid),
    );
    let (row, settings) = (row.fetch_one(tx.conn()).await?, compute.settings());
    // An update program has as long as diagnostics do, and the agent's own limit should come first.
    let deadline = settings.remedies.deadline * if member.step == UpdateStep::Updating { 2 } else { 1 };
    Ok(Facts {
        has_window: member.window.is_some(),
        occupied: row.occupied,
        tended: row.tended,
        by_operator: rollout.terms.method == UpdateMethod::GpuOperator,
        answer: match member.command {
            Some(command) => commands::outcome(tx, command).await?,
            None => refusal.map(Err),
        },
        wants_reboot: row.wants_reboot,
        is_driver: rollout.terms.component == Component::Driver,
        reported: member.reported.clone(),
        unready: row.unready,
        settled: compute.is_overdue(member.seconds_in_step, settings.driver_deadline),
        overdue: compute.is_overdue(member.seconds_in_step, deadline),
    })
}

async fn go(tx: &mut WriteTx, rollout: &mut Record, member: &mut Member, onward: Move) -> Result<()> {
    match onward {
        Move::Stay => return Ok(()),
        Move::To(step) => {
            let target =
                Target { component: rollout.terms.component, version: member.target(rollout).clone() };
            let command = match step {
                UpdateStep::Updating if rollout.terms.method == UpdateMethod::Program => {
                    Some(commands::request_update(tx, &member.node, &target).await?)
                }
                UpdateStep::Rebooting => {
                    Some(commands::request(tx, &member.node, CommandKind::Reboot, &[]).await?)
                }
                UpdateStep::Validating => {
                    Some(commands::request(tx, &member.node, CommandKind::Validate, &[]).await?)
                }
                _ => None,
            };
            member.changed = true;
            return member.go_with(tx, rollout, step, None, command).await;
        }
        Move::PutBack => member.release(tx, rollout, UpdateStep::Waiting, None).await?,
        Move::Return => {
            faults::excuse_driver(tx, &member.node).await?;
            // It has this hold if it had been given up.
            holds::lift(tx, &member.node, HoldKind::Operator, rollout.id.uuid()).await?;
            let step = if member.reverting { UpdateStep::Restored } else { UpdateStep::Updated };
            member.release(tx, rollout, step, None).await?;
        }
        Move::Fail(why) => {
            member.go(tx, rollout, UpdateStep::Failed, Some(&why)).await?;
            // One that was still on its way forward is about to be rolled back like the others.
            if member.reverting == rollout.reverting {
                rollout.fail(tx, &member.node.name, &why).await?;
            }
        }
    }
    ROLLOUTS.wake(tx, rollout.id).await
}
