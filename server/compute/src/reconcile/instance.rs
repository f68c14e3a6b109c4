//! One step in the life of an instance: look, decide, act.
//!
//! Launching and removing an instance's workloads both happen here, under one lease, so a removal
//! is never confirmed while a launch is still in flight.

use std::time::Duration;

use berth_kernel::{Error, Exempt, Result, WriteTx, work::Next};
use berth_types::{InstanceId, StatedTime, printable};
use berth_wire::compute::InstanceState;
use time::OffsetDateTime;

use super::{
    RECHECK, RECONCILER, STALL,
    decide::{self, Facts, Step},
    gate, idle,
    launch::launch,
    release, spot,
};
use crate::{
    Compute,
    instances::{Record, Transition},
    orchestrator::{Ending, OrchestratorError, WorkloadState},
    projects, sessions,
    training::{self, Readiness},
};

const MAX_REASON_CHARS: usize = 500;
/// How long a finished job waits for its logs. That time is not charged.
const LOG_PATIENCE: time::Duration = time::Duration::MINUTE;
const APPROVAL_WAIT: time::Duration = time::Duration::WEEK;

pub(super) async fn step(compute: Compute, id: InstanceId) -> Result<Next> {
    let loaded = Record::load(&mut compute.store.read_as_system(RECONCILER).await?, id).await?;
    let Some(mut record) = loaded else { return Ok(Next::Rest) };
    let nodes_settled = training::kubernetes::tend_nodes(&compute, &record).await?;
    if record.workload_lingers && nodes_settled {
        if record.job && record.state == InstanceState::Stopping && record.node_ready {
            rescue_logs(&compute, &record).await?;
        }
        record.workload_lingers = !release::remove_workloads(&compute, id).await?;
        if !record.workload_lingers && record.state.holds_gpus() {
            // That began a cleaning, perhaps on the node of this start.
            return Ok(Next::NOW);
        }
    }

    if record.reclaim_at.is_some() && !record.notice_sent {
        return spot::announce(&compute, &record).await;
    }

    let (ends_at, facts) = (business_deadline(&record), facts(&compute, &record));
    let (idle_at, mut seen) = (idle::deadline(&compute, &record).await?, None);
    let passed = |time: Option<OffsetDateTime>| time.is_some_and(|time| time <= compute.store.clock().now());
    let stop = |reason: &str| Some(Transition::Stop { reason: Some(reason.to_owned()) });
    let stop = match record.idle_minutes {
        _ if passed(record.ends_at.as_ref().map(StatedTime::instant)) => stop("It reached its end time."),
        _ if passed(record.reserved_until) => stop("Its reservation is ending."),
        // One that is not running has nothing to save.
        _ if passed(record.reclaim_at)
            || record.reclaim_at.is_some() && record.state != InstanceState::Running =>
        {
            Some(Transition::Reclaim { reason: spot::reason(&record).to_owned() })
        }
        Some(minutes) if passed(idle_at) => stop(&format!("It was idle for {minutes} minutes.")),
        _ => None,
    };
    let step = if record.state.waits() && passed(ends_at) {
        let reason = match (record.state, &record.state_reason) {
            (InstanceState::Queued, _) if passed(record.reserved_until) => {
                "Its reservation ended or was cancelled before its turn came.".to_owned()
            }
            (InstanceState::Queued, obstacle) => {
                format!("Its turn did not come in time. {}", obstacle.as_deref().unwrap_or_default())
            }
            _ => "Nobody approved its order in time.".to_owned(),
        };
        Step::Move(Transition::Failed { reason })
    } else if record.state == InstanceState::Stopped && record.resume_due && !record.workload_lingers {
        Step::Resume
    } else if !record.state.holds_gpus() {
        decide::toward_gone(record.state, record.deleted, facts)
    } else if let Some(stop) = stop.clone().filter(|_| !record.job) {
        Step::Move(stop)
    } else {
        let looked = compute.cluster(&record.cluster)?.look(record.workload()).await;
        seen = looked.clone().ok().flatten();
        let mut step = decide::toward_running(record.state, facts, &looked);
        if let Some(cluster) = record.training_cluster.filter(|_| record.state == InstanceState::Provisioning)
        {
            if looked.is_ok() {
                training::note_readiness(&compute, &record, cluster, seen.as_ref()).await?;
            }
            step = decide::with_its_cluster(step, facts, &looked);
        }
        match (step, stop) {
            // A job that is over already keeps its exit code, and is charged only until it ended.
            (step @ Step::Finish(_), _) | (step, None) => step,
            (_, Some(stop)) => Step::Move(stop),
        }
    };

    let next = match step {
        Step::Clear | Step::Renew | Step::Relocate if !nodes_settled => {
            wait(&compute, &record, Some("Waiting for the cluster's pods on its node to end."), RECHECK).await
        }
        Step::Rest => {
            if record.state == InstanceState::Running
                && let Some(
                    WorkloadState::Restarted { reason } | WorkloadState::Starting { reason: Some(reason) },
                ) = &seen
            {
                say(&compute, &record, Some(reason)).await?;
            }
            Ok(ends_at.into_iter().chain(idle_at).min().map_or(Next::Rest, Next::At))
        }
        Step::AwaitCluster => explain(&compute, &record, None).await.map(|()| Next::Stalled(STALL)),
        Step::Finish(ending) => finish(&compute, &record, ending).await,
        Step::Move(Transition::Running)
            if seen != Some(WorkloadState::Running) || record.training_cluster.is_some() =>
        {
            apply(&compute, &record, Transition::Running).await.map(|_| Next::NOW)
        }
        // Any other move, or a renewal, wakes the instance again if more is to come.
        Step::Move(transition) => apply(&compute, &record, transition).await,
        Step::Renew => release::renew(&compute, &record).await.map(|()| Next::Rest),
        Step::Relocate => release::relocate(&compute, &record).await,
        Step::Resume => spot::resume(&compute, &record).await,
        Step::AwaitRoom => spot::wait_for_room(&compute, &record, record.room_occupied == Some(true)).await,
        Step::Inspect => gate::inspect(&compute, &record).await,
        Step::Launch if record.parked => release::park(&compute, &record, false).await.map(|()| Next::NOW),
        Step::Launch => launch(&compute, &record).await,
        Step::Clear => {
            compute.cluster(&record.cluster)?.remove_workload(record.workload(), record.node_fenced).await?;
            Ok(Next::After(RECHECK))
        }
        Step::Wait(reason) => wait(&compute, &record, reason.as_deref(), RECHECK).await,
    };
    match next {
        Err(Error::Stale) => Ok(Next::NOW),
        Ok(Next::Rest | Next::At(_)) if !nodes_settled => {
            Ok(Next::Stalled(if record.node_ready { RECHECK } else { STALL }))
        }
        other => other,
    }
}

pub(super) async fn wait(
    compute: &Compute,
    record: &Record,
    reason: Option<&str>,
    recheck: Duration,
) -> Result<Next> {
    explain(compute, record, reason).await?;
    let stalled = reason.is_some() && record.seconds_in_state > STALL.as_secs_f64();
    Ok(if stalled { Next::Stalled(STALL) } else { Next::After(recheck) })
}

/// When it must stop running, or stop waiting.
fn business_deadline(record: &Record) -> Option<OffsetDateTime> {
    let ends_at = record.must_end_at().filter(|_| record.state.can_stop());
    let waited = match record.state {
        InstanceState::PendingApproval => Some(record.state_since + APPROVAL_WAIT),
        InstanceState::Queued => record.wait_until.as_ref().map(StatedTime::instant),
        _ => None,
    };
    ends_at.into_iter().chain(waited).min()
}

fn facts(compute: &Compute, record: &Record) -> Facts {
    let settings = &compute.shared.settings;
    let deadline = match record.room_occupied {
        _ if !record.state.holds_gpus() => settings.removal_deadline,
        // So that its cluster fails for the member that is late.
        _ if record.readiness == Some(Readiness::Ready) && record.state == InstanceState::Provisioning => {
            2 * (settings.capacity.spot_notice + settings.removal_deadline + settings.start_deadline)
        }
        Some(_) => settings.capacity.spot_notice + settings.removal_deadline + settings.start_deadline,
        None => settings.start_deadline,
    };
    Facts {
        node_ready: record.node_ready,
        node_lost: record.node_lost_since.is_some(),
        node_fenced: record.node_fenced,
        node_drained_by: record.node_drained_by,
        displaced: record.displaced,
        awaits_room: record.room_occupied.is_some(),
        node_unfit: record.node_unfit,
        node_unclean: record.node_unclean,
        workload_lingers: record.workload_lingers,
        interrupted: record.interrupted,
        overdue: compute.is_overdue(record.seconds_in_state, deadline),
    }
}

pub(super) async fn apply(compute: &Compute, record: &Record, mut transition: Transition) -> Result<Next> {
    if let Transition::Failed { reason } | Transition::Recovering { reason } = &mut transition {
        *reason = printable(reason, MAX_REASON_CHARS);
    }
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    match &transition {
        Transition::Recovering { reason } => {
            let text = format!(
                "{reason} It will be started again, and is not charged meanwhile. What was in its memory is lost if it restarts."
            );
            tell(&mut tx, record, "is recovering", text).await?;
        }
        Transition::Running if record.state == InstanceState::Recovering => {
            tell(&mut tx, record, "is running again", "The time that it was down is on its page.".to_owned())
                .await?;
        }
        Transition::Failed { reason }
            if record.state == InstanceState::Queued && record.training_cluster.is_none() =>
        {
            tell(&mut tx, record, "did not start", reason.clone()).await?;
        }
        Transition::Stop { reason: Some(reason) } | Transition::Failed { reason }
            if record.state == InstanceState::Recovering =>
        {
            tell(&mut tx, record, "has stopped", reason.clone()).await?;
        }
        _ => {}
    }
    let event = record.apply(&mut tx, transition).await?;
    tx.commit(event, ()).await.map(|()| Next::Rest)
}

pub(crate) async fn fail(compute: &Compute, record: &Record, reason: String) -> Result<Next> {
    apply(compute, record, Transition::Failed { reason }).await
}

async fn finish(
    compute: &Compute,
    record: &Record,
    Ending { exit_code, reason, at }: Ending,
) -> Result<Next> {
    let reason = printable(&reason, MAX_REASON_CHARS);
    let ago =
        at.map(|at| (OffsetDateTime::now_utc() - at).whole_seconds().max(0)).map(time::Duration::seconds);
    let logs = match compute.cluster(&record.cluster)?.logs(record.workload(), sessions::MAX_LOG_LINES).await
    {
        Err(OrchestratorError::Unavailable(_)) if ago.is_some_and(|ago| ago < LOG_PATIENCE) => {
            return Ok(Next::Stalled(RECHECK));
        }
        logs => logs.ok(),
    };
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    if let Some(logs) = logs {
        sessions::keep_logs(&mut tx, record, logs).await?;
    }
    if exit_code != Some(0) {
        tell(&mut tx, record, "has stopped", reason.clone()).await?;
    }
    let event =
        record.apply(&mut tx, Transition::Finish { reason, exit_code, ago: ago.unwrap_or_default() }).await?;
    tx.commit(event, ()).await.map(|()| Next::Rest)
}

/// For a job that is stopped before its end. It is stopped all the same if they cannot be read.
async fn rescue_logs(compute: &Compute, record: &Record) -> Result<()> {
    let (cluster, key) = (compute.cluster(&record.cluster)?, record.workload());
    let there =
        matches!(cluster.look(key).await, Ok(Some(WorkloadState::Running | WorkloadState::Finished(_))));
    if record.exit_code.is_none()
        && there
        && let Ok(logs) = cluster.logs(key, sessions::MAX_LOG_LINES).await
    {
        let mut tx = compute.store.write_as_system(RECONCILER).await?;
        sessions::keep_logs(&mut tx, record, logs).await?;
        tx.commit(Exempt::Bookkeeping, ()).await?;
    }
    Ok(())
}

pub(super) async fn tell(tx: &mut WriteTx, record: &Record, news: &str, text: String) -> Result<()> {
    let page = format!("instances/{}", record.name);
    projects::tell(tx, (record.org, record.project), (&record.name, news), &page, text).await
}

/// Only `provisioning` shows what it waits for. Other states keep the reason that they were entered for.
pub(super) async fn explain(compute: &Compute, record: &Record, reason: Option<&str>) -> Result<()> {
    if record.state == InstanceState::Provisioning { say(compute, record, reason).await } else { Ok(()) }
}

async fn say(compute: &Compute, record: &Record, reason: Option<&str>) -> Result<()> {
    let reason = reason.map(|reason| printable(reason, MAX_REASON_CHARS));
    if reason == record.state_reason {
        return Ok(());
    }
    record.explain(compute.store.write_as_system(RECONCILER).await?, reason.as_deref()).await
}
