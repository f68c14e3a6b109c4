//! Bringing a rollout's records into line with what has happened: orders from operators, nodes that have changed by
//! themselves, the soak, and the end.

use berth_kernel::{Result, WriteTx};
use berth_types::{Version, rfc3339};
use berth_wire::rollouts::{RolloutState, UpdateStep};

use super::{decide::reports, members, record::Record, survey, windows};

pub(super) async fn tend(tx: &mut WriteTx, rollout: &mut Record) -> Result<()> {
    if rollout.state == RolloutState::Running && !rollout.soaked {
        soak(tx, rollout).await?;
    }
    match rollout.state {
        RolloutState::RollingBack => turn_round(tx, rollout).await?,
        RolloutState::Cancelling => wind_up(tx, rollout).await?,
        _ => {}
    }
    skip_needless(tx, rollout).await?;
    windows::tend(tx, rollout).await?;
    finish(tx, rollout).await
}

/// The canary is on sale meanwhile, so that real work tries the new version.
async fn soak(tx: &mut WriteTx, rollout: &mut Record) -> Result<()> {
    let canaries = sqlx::query!(
        r#"select n.name, step as "step: UpdateStep", stack ->> $2 as reported,
                  (select summary from faults
                   where node_id = n.id and id > soak_after_fault and class in ('reset', 'reboot', 'repair') limit 1) as fault,
                  (select reason from holds where node_id = n.id and kind in ('remedy', 'not_ready') limit 1) as trouble
           from rollouts join rollout_nodes r on rollout_id = id join nodes n on n.id = r.node_id
           left join inventories i on i.node_id = n.id
           where rollout_id = $1 and wave = 0 and step <> 'skipped'
             and not exists (select from holds where node_id = n.id and kind = 'retired')"#,
        rollout.id.uuid(),
        rollout.terms.component.as_str(),
    );
    let canaries = canaries.fetch_all(tx.conn()).await?;
    if canaries.is_empty() || canaries.iter().any(|canary| canary.step != UpdateStep::Updated) {
        // If the canary has been retired, another takes its place.
        sqlx::query!(
            "update rollouts set soak_from = null where id = $1 and soak_from is not null",
            rollout.id.uuid()
        )
        .execute(tx.conn())
        .await?;
        rollout.soak_ends_at = None;
        return Ok(());
    }
    let Some(ends_at) = rollout.soak_ends_at else {
        sqlx::query!(
            "update rollouts set soak_from = $2, soak_after_fault = (select coalesce(max(id), 0) from faults) where id = $1",
            rollout.id.uuid(),
            tx.now()
        )
        .execute(tx.conn())
        .await?;
        *rollout = Record::load(tx, rollout.id).await?;
        return Ok(());
    };
    let over = tx.now() >= ends_at;
    for canary in canaries {
        let reverted = !reports(canary.reported.as_deref(), &rollout.terms.version);
        let lasting = canary.trouble.or(reverted.then(|| "It no longer reports the version.".to_owned()));
        if let Some(why) = canary.fault.or(lasting.filter(|_| over)) {
            return rollout.fail(tx, &canary.name, &format!("It failed its soak. {why}")).await;
        }
    }
    if over {
        sqlx::query!("update rollouts set soaked = true, soak_from = null where id = $1", rollout.id.uuid())
            .execute(tx.conn())
            .await?;
        tx.record(rollout.event("rollout.soaked")).await?;
        *rollout = Record::load(tx, rollout.id).await?;
    }
    Ok(())
}

/// Calls off the windows of the nodes that have not begun, and skips them. `all` includes those that are going back.
async fn drop_waiting(tx: &mut WriteTx, rollout: &Record, all: bool, note: &str) -> Result<()> {
    let any = sqlx::query_scalar!(
        "select node_id from rollout_nodes where rollout_id = $1 and step in ('waiting', 'signalled') and ($2 or not reverting) limit 1",
        rollout.id.uuid(),
        all
    );
    if any.fetch_optional(tx.conn()).await?.is_none() {
        return Ok(());
    }
    for window in survey::windows(tx, rollout.id).await? {
        windows::call_off(tx, rollout, window.id, "The update has been stopped.").await?;
    }
    sqlx::query!(
        "update rollout_nodes set step = case when reverting then 'updated' else 'skipped' end, note = $3, ended_at = $4
         where rollout_id = $1 and step = 'waiting' and ($2 or not reverting)",
        rollout.id.uuid(),
        all,
        note,
        tx.now()
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// A node that is under way finishes first.
async fn turn_round(tx: &mut WriteTx, rollout: &Record) -> Result<()> {
    drop_waiting(tx, rollout, false, "The rollout was rolled back before its turn.").await?;
    sqlx::query!(
        "update rollout_nodes set step = 'waiting', reverting = true, wave = null, note = null, started_at = null, ended_at = null
         where rollout_id = $1 and open and (step = 'updated' or step = 'skipped' and changed and not reverting)",
        rollout.id.uuid()
    )
    .execute(tx.conn())
    .await?;
    for mut member in members::lock(tx, rollout, None).await? {
        match member.step {
            UpdateStep::Failed if !member.reverting && member.changed => {
                member.reverting = true;
                member.take(tx, rollout, UpdateStep::Draining).await?;
            }
            UpdateStep::Failed if !member.reverting => member.give_up(tx, rollout).await?,
            _ => {}
        }
    }
    Ok(())
}

async fn wind_up(tx: &mut WriteTx, rollout: &Record) -> Result<()> {
    drop_waiting(tx, rollout, true, "The rollout was cancelled before its turn.").await?;
    for mut member in members::lock(tx, rollout, None).await? {
        if member.step == UpdateStep::Failed {
            member.give_up(tx, rollout).await?;
        }
    }
    Ok(())
}

/// Nodes that were retired while they waited, or that someone else has updated.
async fn skip_needless(tx: &mut WriteTx, rollout: &Record) -> Result<()> {
    let version = &rollout.terms.version;
    let changed = sqlx::query!(
        r#"select node_id, retired as "retired!", reverting, previous as "previous: Version", stack ->> $2 as reported
           from rollout_nodes r left join inventories using (node_id),
           lateral (select exists (select from holds where node_id = r.node_id and kind = 'retired')) h (retired)
           where rollout_id = $1 and step = 'waiting'
             and (retired or stack ->> $2 <> case when reverting then $3 else previous end)"#,
        rollout.id.uuid(),
        rollout.terms.component.as_str(),
        version.as_str(),
    );
    for row in changed.fetch_all(tx.conn()).await? {
        let note = match row.reported.and_then(|text| text.parse::<Version>().ok()) {
            _ if row.retired => "It was retired.".to_owned(),
            Some(now) if row.reverting && now != *version => {
                format!("It has {now}, which this rollout did not install.")
            }
            Some(now) if !row.reverting && (now == *version || now > *version && *version > row.previous) => {
                format!("It already has {now}.")
            }
            _ => continue,
        };
        for mut member in members::lock(tx, rollout, Some(&[row.node_id])).await? {
            member.release(tx, rollout, UpdateStep::Skipped, Some(&note)).await?;
        }
    }
    Ok(())
}

async fn finish(tx: &mut WriteTx, rollout: &mut Record) -> Result<()> {
    let shown = rollout.clone().shown(tx).await?;
    let left = shown.waiting + shown.out + shown.failed;
    let end = match rollout.state {
        RolloutState::Running if rollout.soak_ends_at.is_none() => Some(RolloutState::Done),
        RolloutState::RollingBack => Some(RolloutState::RolledBack),
        RolloutState::Cancelling => Some(RolloutState::Cancelled),
        _ => None,
    };
    if let Some(end) = end.filter(|_| left == 0) {
        let text =
            format!("Updated: {}. Restored: {}. Skipped: {}.", shown.updated, shown.restored, shown.skipped);
        rollout.enter(tx, end, shown.state_reason.as_deref()).await?;
        return rollout.alert(tx, &format!("is {}", end.as_str().replace('_', " ")), text).await;
    }
    if !rollout.overdue && tx.now() >= rollout.terms.deadline {
        sqlx::query!("update rollouts set overdue = true where id = $1", rollout.id.uuid())
            .execute(tx.conn())
            .await?;
        tx.record(rollout.event("rollout.overdue")).await?;
        let text = format!(
            "Its deadline was {}, and {left} of its nodes are left.",
            rfc3339(rollout.terms.deadline)
        );
        rollout.alert(tx, "is past its deadline", text).await?;
    }
    Ok(())
}
