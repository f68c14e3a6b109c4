//! One step of a node's remedy: look, decide, act.

use std::time::Duration;

use berth_fleet::{
    cleaning,
    commands::{self, CommandKind},
    faults,
    nodes::NodeKey,
    power, validation,
};
use berth_kernel::{Exempt, Result, Tx, WriteTx, work::Next};
use berth_types::{NodeId, RemedyId};
use berth_wire::{
    fleet::PowerState,
    health::{RemedyAction, RemedyStep},
};
use uuid::Uuid;

use super::{
    alert,
    decide::{Facts, Move, decide, next_action},
    record::{Origin, Record},
    tickets,
};
use crate::{
    Compute, claims,
    reconcile::{RECONCILER, STALL},
};

/// A device that faults again within this long of a remedy gets the next one.
const REPEAT_WINDOW: time::Duration = time::Duration::WEEK;
/// A node counts against the limit for this long after it was drained, so that a bad signal cannot take the fleet in turns.
const LIMIT_WINDOW: time::Duration = time::Duration::HOUR;
const LIMIT_LOCK: Uuid = Uuid::from_bytes(*b"the remedy limit");
const LOST: &str = "It stopped answering.";
const POLL: Duration = Duration::from_millis(300);

struct NodeState {
    cluster: String,
    silent: bool,
    lost: bool,
    fenced: bool,
    has_bmc: bool,
    dirty: bool,
    retired: bool,
    updating: bool,
    /// Its update has failed, and the rollout's operator is to say what happens next.
    half_updated: bool,
    /// Someone is working on it, so it may be off on purpose.
    attended: bool,
    ticket_for_silence: Option<bool>,
}

pub(super) async fn step(compute: Compute, id: NodeId) -> Result<Next> {
    let (seen, empty) = look_for_workloads(&compute, id).await?;
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let node = NodeKey::lock(&mut tx, &id.into()).await?;
    let (state, record) = (NodeState::load(&mut tx, id).await?, Record::load(&mut tx, id).await?);
    if record.as_ref().map(|record| (record.id, record.version)) != seen {
        return Ok(Next::NOW);
    }
    let called_for = called_for(&mut tx, id, record.as_ref().map(|record| record.id)).await?;
    let mut record = match (record, called_for) {
        _ if state.retired => return Ok(Next::Rest),
        // A node whose driver is being replaced looks broken. Each of those steps has a deadline.
        _ if state.updating => return Ok(Next::Stalled(STALL)),
        (None, Some(_)) if state.half_updated => return Ok(Next::Stalled(STALL)),
        (None, Some((action, cause))) => Record::open(&mut tx, &node, action, cause, Origin::Fault).await?,
        (None, None) if state.lost && !state.attended => {
            Record::open(&mut tx, &node, RemedyAction::Reboot, LOST.to_owned(), Origin::Outage).await?
        }
        // Nothing announces that the hold which excuses it has ended.
        (None, None) => return Ok(if state.lost { Next::Stalled(6 * STALL) } else { Next::Rest }),
        // What comes once the validation has begun is for the next remedy.
        (Some(record), Some(new))
            if !matches!(record.step, RemedyStep::Validating | RemedyStep::Cleaning) =>
        {
            take_on(&mut tx, &node, record, new).await?;
            return tx.commit(Exempt::Bookkeeping, ()).await.map(|()| Next::NOW);
        }
        (Some(record), _) => record,
    };

    let facts = facts(&compute, &mut tx, id, &record, &state, empty).await?;
    let next = match decide(record.action, record.step, &facts) {
        Move::Stay => pause(&compute, &record, &facts),
        Move::Limited => {
            hold_back(&mut tx, &node, record).await?;
            Next::Stalled(STALL)
        }
        onward => {
            record.leave_step(&mut tx, &node).await?;
            go(&mut tx, &node, record, onward, &state).await?;
            Next::NOW
        }
    };
    tx.commit(Exempt::NoChange, ()).await.map(|()| next)
}

/// The remedy's id and version as they were, and whether the cluster then had no workload on the node.
async fn look_for_workloads(compute: &Compute, node: NodeId) -> Result<(Option<(RemedyId, i64)>, bool)> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let Some(record) = Record::load(&mut tx, node).await? else { return Ok((None, false)) };
    let seen = Some((record.id, record.version));
    if !matches!(record.step, RemedyStep::Draining | RemedyStep::Fencing) {
        return Ok((seen, false));
    }
    let (state, workloads) =
        (NodeState::load(&mut tx, node).await?, claims::workloads_on(&mut tx, node).await?);
    drop(tx);
    for key in workloads {
        // A cluster that does not answer fails the step, so that its silence is not held against the node.
        if compute.cluster(&state.cluster)?.look(key).await?.is_some() {
            return Ok((seen, false));
        }
    }
    Ok((seen, true))
}

impl NodeState {
    async fn load(tx: &mut Tx, node: NodeId) -> Result<Self> {
        let query = sqlx::query_as!(
            Self,
            r#"select cluster, silent_since is not null as "silent!", fenced,
                      silent_since is not null and not cluster_ready as "lost!",
                      exists (select from bmcs where node_id = n.id) as "has_bmc!",
                      exists (select from claims where node_id = n.id and phase in ('releasing', 'cleaning'))
                          and not kinds && '{cleaning_failed, fault}' as "dirty!",
                      'retired' = any(kinds) as "retired!",
                      exists (
                          select from rollout_nodes
                          where node_id = n.id and open and step in ('updating', 'rebooting', 'checking', 'validating')
                      ) as "updating!",
                      exists (select from rollout_nodes where node_id = n.id and open and step = 'failed' and changed) as "half_updated!",
                      kinds && '{operator, drain, maintenance, layout, awaiting_agent}'
                          and not exists (
                              select from claims where node_id = n.id and phase in ('active', 'releasing') and not parked
                          ) as "attended!",
                      (select unreachable from tickets where node_id = n.id and closed_at is null) as ticket_for_silence
               from nodes n join pools p on p.id = pool_id, lateral (select array(select kind from holds where node_id = n.id)) h (kinds)
               where n.id = $1"#,
            node.uuid()
        );
        Ok(query.fetch_one(tx.conn()).await?)
    }
}

/// The most that any open fault calls for, of those that `remedy` does not have, and why.
async fn called_for(
    tx: &mut Tx,
    node: NodeId,
    remedy: Option<RemedyId>,
) -> Result<Option<(RemedyAction, String)>> {
    let faults = sqlx::query!(
        r#"select distinct on (class, device) class as "class: RemedyAction", summary,
                  (select action from faults earlier join remedies r on r.id = earlier.remedy_id
                   where earlier.node_id = $1 and earlier.device = f.device and earlier.resolved_at > $3
                     and action <> 'validate' order by r.id desc limit 1) as "tried: RemedyAction"
           from faults f where node_id = $1 and resolved_at is null and ($2::uuid is null or remedy_id is distinct from $2)"#,
        node.uuid(),
        remedy.map(RemedyId::uuid),
        tx.now() - REPEAT_WINDOW,
    );
    let calls = faults.fetch_all(tx.conn()).await?.into_iter().map(|fault| match fault.tried {
        Some(tried) if fault.class > RemedyAction::Validate && tried >= fault.class => {
            (next_action(tried), format!("{} It had a {tried} within the last week.", fault.summary))
        }
        _ => (fault.class, fault.summary),
    });
    Ok(calls.max())
}

async fn take_on(
    tx: &mut WriteTx,
    node: &NodeKey,
    mut record: Record,
    (action, cause): (RemedyAction, String),
) -> Result<()> {
    faults::hand_over(tx, node.id, record.id).await?;
    let explains_outage = record.outage && action > RemedyAction::Validate;
    if action <= record.action && !explains_outage {
        return Ok(());
    }
    if record.step == RemedyStep::Acting {
        record.leave_step(tx, node).await?;
        record.step = RemedyStep::Draining;
    } else if record.step == RemedyStep::Ticketed && !record.drains {
        tickets::close(tx, node, "A worse fault has come, and it is being drained for that.").await?;
        record.step = RemedyStep::Waiting;
    }
    let record = Record { action: action.max(record.action), cause, outage: false, ordered: false, ..record };
    record.save(tx, node, &record.cause).await
}

async fn facts(
    compute: &Compute,
    tx: &mut WriteTx,
    node: NodeId,
    record: &Record,
    state: &NodeState,
    empty: bool,
) -> Result<Facts> {
    let settings = &compute.shared.settings;
    let deadline = match record.step {
        RemedyStep::Waiting => settings.remedies.fence_after,
        RemedyStep::Draining => settings.removal_deadline,
        _ => settings.remedies.deadline,
    };
    let exempt = record.step != RemedyStep::Waiting || record.ordered || record.drains;
    Ok(Facts {
        outage: record.outage,
        silent: state.silent,
        lost: state.lost,
        strands: state.lost && !state.attended && !record.drains,
        fenced: state.fenced,
        has_bmc: state.has_bmc,
        allowed: exempt || within_limit(compute, tx, node).await?,
        empty,
        dirty: state.dirty,
        overdue: compute.is_overdue(record.seconds_in_step, deadline),
        answer: match record.command {
            Some(command) => commands::outcome(tx, command).await?,
            None => None,
        },
        ticket_for_silence: state.ticket_for_silence,
    })
}

/// Whether one more node may be drained. In a fleet of several, the last one never is.
async fn within_limit(compute: &Compute, tx: &mut WriteTx, node: NodeId) -> Result<bool> {
    tx.lock(&[LIMIT_LOCK]).await?;
    let counts = sqlx::query!(
        r#"select (select count(distinct node_id) from remedies
                   where node_id <> $1 and not ordered and drained_at is not null
                     and (ended_at is null or drained_at > $2 and not outage)) as "out!",
                  (select count(*) from nodes n where enrolled_at is not null
                     and not exists (select from holds where node_id = n.id and kind = 'retired')) as "fleet!""#,
        node.uuid(),
        tx.now() - LIMIT_WINDOW,
    );
    let (counts, settings) = (counts.fetch_one(tx.conn()).await?, compute.shared.settings.remedies);
    let limit = settings.limit_nodes.max(counts.fleet * settings.limit_percent / 100);
    Ok(counts.out < limit.min((counts.fleet - 1).max(1)))
}

async fn hold_back(tx: &mut WriteTx, node: &NodeKey, record: Record) -> Result<()> {
    if record.limited {
        return Ok(());
    }
    let what = "Berth has taken as many nodes out of service as it may, so this one is held but not drained.";
    let text =
        format!("{what} {}: {} If the fault is real, start a remedy yourself.", node.name, record.cause);
    alert(tx, "Berth has stopped taking nodes out of service".to_owned(), text, "/admin/repairs".to_owned())
        .await?;
    Record { limited: true, ..record }.save(tx, node, what).await
}

/// Only what ends by itself within moments counts as under way.
fn pause(compute: &Compute, record: &Record, facts: &Facts) -> Next {
    let soon = match record.step {
        RemedyStep::Ticketed => return Next::Rest,
        RemedyStep::Waiting => compute.shared.settings.remedies.fence_after < STALL,
        RemedyStep::Acting | RemedyStep::Validating if facts.silent => false,
        _ => record.seconds_in_step < 2.0 * STALL.as_secs_f64(),
    };
    if soon { Next::After(POLL) } else { Next::Stalled(STALL / 5) }
}

async fn go(
    tx: &mut WriteTx,
    node: &NodeKey,
    mut record: Record,
    onward: Move,
    state: &NodeState,
) -> Result<()> {
    record.limited = false;
    let (from, to) = match onward {
        Move::Escalate(why) => {
            let record = Record {
                action: next_action(record.action),
                step: RemedyStep::Waiting,
                outage: false,
                ordered: false,
                ..record
            };
            return record.save(tx, node, &why).await;
        }
        Move::Outage => {
            tickets::close(tx, node, "Its BMC can switch it off.").await?;
            let (action, step) = (record.action.max(RemedyAction::Reboot), RemedyStep::Waiting);
            return Record { action, step, outage: true, ordered: false, ..record }
                .save(tx, node, LOST)
                .await;
        }
        Move::Ticket(why) => {
            tickets::open(
                tx,
                node,
                format!("{} {why}", record.cause),
                state.silent && record.action != RemedyAction::Repair,
            )
            .await?;
            return Record { step: RemedyStep::Ticketed, ..record }.save(tx, node, &why).await;
        }
        Move::To(to) => (std::mem::replace(&mut record.step, to), to),
        Move::Stay | Move::Limited => return Ok(()),
    };
    if matches!(to, RemedyStep::Draining | RemedyStep::Fencing)
        && !std::mem::replace(&mut record.drains, true)
        && !record.ordered
    {
        let text = format!("{} Its instances are being moved, for a {}.", record.cause, record.action);
        alert(
            tx,
            format!("Berth is taking {} out of service", node.name),
            text,
            format!("/admin/nodes/{}", node.name),
        )
        .await?;
    }
    let what = match to {
        RemedyStep::Waiting => {
            tickets::close(tx, node, "The node answers again.").await.map(|()| "It answers again.")?
        }
        RemedyStep::Draining => "Its instances are being moved away.",
        RemedyStep::Fencing => {
            power::want(tx, node, Some(PowerState::Off)).await.map(|()| "It is being switched off.")?
        }
        RemedyStep::Acting => {
            let kind =
                if record.action == RemedyAction::Reset { CommandKind::Reset } else { CommandKind::Reboot };
            record.command = Some(commands::request(tx, node, kind, &[]).await?);
            "It is empty."
        }
        RemedyStep::Validating => {
            if from == RemedyStep::Fencing {
                record.action = record.action.max(RemedyAction::Reboot);
            } else if record.outage && !record.drains {
                record.action = RemedyAction::Validate;
            }
            if state.fenced {
                power::want(tx, node, Some(PowerState::On)).await?;
            }
            record.command = Some(commands::request(tx, node, CommandKind::Validate, &[]).await?);
            "It is being validated."
        }
        RemedyStep::Cleaning => {
            faults::resolve(tx, node, record.id).await?;
            cleaning::run_again(tx, node).await?;
            "It has passed validation."
        }
        RemedyStep::Ticketed | RemedyStep::Done => "The remedy is over.",
    };
    record.save(tx, node, what).await?;
    if to == RemedyStep::Done {
        validation::resume(tx, node).await?;
    }
    Ok(())
}
