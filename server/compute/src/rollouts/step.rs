//! One step of a rollout: put it in order, plan, and act on the plan.

use berth_kernel::{Exempt, Result, Tx, WriteTx, work::Next};
use berth_types::RolloutId;
use berth_wire::rollouts::UpdateStep;

use super::{
    members,
    plan::{self, Facts, Plan, Stage},
    record::Record,
    survey, tend, windows,
};
use crate::{
    Compute,
    calendar::{self, moment},
    reconcile::RECONCILER,
};

/// How many windows one transaction announces. Orders wait for it.
const BATCH: usize = 25;
const RESERVED: &str = "A reservation needs it, and has no room on other nodes.";

pub(super) async fn step(compute: Compute, id: RolloutId) -> Result<Next> {
    // Apart from what follows, since this locks nodes, and the calendar's lock comes before theirs.
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let mut rollout = Record::lock(&mut tx, id).await?;
    if rollout.ended_at.is_none() {
        tend::tend(&mut tx, &mut rollout).await?;
    }
    tx.commit(Exempt::NoChange, ()).await?;

    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let rollout = Record::lock(&mut tx, id).await?;
    if rollout.ended_at.is_some() {
        return Ok(Next::Rest);
    }
    let facts = look(&mut tx, &rollout).await?;
    let own = [rollout.soak_ends_at, Some(rollout.terms.deadline).filter(|_| !rollout.overdue)];
    let rest =
        own.into_iter().flatten().chain(facts.next_moment().map(moment)).min().map_or(Next::Rest, Next::At);
    if plan::plan(&rollout.terms, &facts, &mut |_, _| true) == Plan::default() {
        return Ok(rest);
    }
    // From here on no order or booking is confirmed, so a node that is idle stays so until it is held.
    calendar::lock(&mut tx).await?;
    let facts = look(&mut tx, &rollout).await?;
    let mut plan = compute.plan_rollout(&mut tx, &rollout.terms, &facts).await?;
    note_reserved(&mut tx, &rollout, &std::mem::take(&mut plan.reserved)).await?;
    let next = if plan == Plan::default() { rest } else { Next::NOW };
    act(&compute, &mut tx, &rollout, facts.stage, plan).await?;
    tx.commit(Exempt::NoChange, ()).await.map(|()| next)
}

async fn look(tx: &mut Tx, rollout: &Record) -> Result<Facts> {
    let row = sqlx::query!(
        r#"select array(select node_id from rollout_nodes where rollout_id = $1 and step = 'waiting' and reverting = $2) as "waiting!",
                  exists (
                      select from rollout_nodes r where rollout_id = $1 and wave = 0 and step <> 'skipped'
                        and not exists (select from holds where node_id = r.node_id and kind = 'retired')
                  ) as "has_canary!",
                  exists (
                      select from rollout_nodes where rollout_id = $1 and reverting <> $2 and step in ('waiting', 'signalled')
                  ) as "turning!""#,
        rollout.id.uuid(),
        rollout.reverting,
    );
    let (row, out) = (row.fetch_one(tx.conn()).await?, members::load(tx, rollout, None).await?);
    Ok(Facts {
        now: tx.now().unix_timestamp(),
        stage: match row.has_canary {
            _ if !rollout.is_moving() || row.turning => Stage::Halted,
            _ if rollout.soaked || rollout.reverting => Stage::Waves,
            true => Stage::Soak,
            false => Stage::Canary,
        },
        out: out.len(),
        in_wave: out.iter().any(|member| member.step.is_under_way() && member.window.is_none()),
        waiting: survey::candidates(tx, &rollout.terms, &row.waiting).await?,
        windows: survey::windows(tx, rollout.id).await?,
        node_time: survey::node_time(tx, &rollout.terms).await?,
        batch: BATCH,
    })
}

async fn note_reserved(tx: &mut WriteTx, rollout: &Record, nodes: &[uuid::Uuid]) -> Result<()> {
    sqlx::query!(
        "update rollout_nodes set note = $3 where rollout_id = $1 and node_id = any($2) and note is null",
        rollout.id.uuid(),
        nodes,
        RESERVED
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

async fn act(compute: &Compute, tx: &mut WriteTx, rollout: &Record, stage: Stage, plan: Plan) -> Result<()> {
    let last =
        sqlx::query_scalar!("select max(wave) from rollout_nodes where rollout_id = $1", rollout.id.uuid());
    let last = last.fetch_one(tx.conn()).await?;
    let wave = if stage == Stage::Canary { 0 } else { last.unwrap_or(0) + 1 };
    for (node, window) in plan.join {
        windows::add(tx, rollout, window, &[node]).await?;
    }
    let why =
        if rollout.is_moving() { "It could not begin in time." } else { "The update has been stopped." };
    for window in plan.call_off {
        windows::call_off(tx, rollout, window, why).await?;
    }
    for &window in &plan.drain {
        windows::drain(tx, rollout, window).await?;
    }
    for &window in &plan.open {
        windows::open(tx, rollout, window, wave).await?;
    }
    for mut member in members::lock(tx, rollout, Some(&plan.take)).await? {
        member.wave = Some(wave);
        member.take(tx, rollout, UpdateStep::Draining).await?;
    }
    for (span, nodes) in plan.announce {
        windows::announce(compute, tx, rollout, span, &nodes).await?;
    }
    // Before an order can take the room that was found for them.
    if plan.drain.len() + plan.open.len() + plan.take.len() > 0
        && calendar::has_bookings_on_held_nodes(tx).await?
    {
        compute.rehouse(tx).await?;
        calendar::wake_later(tx).await?;
    }
    Ok(())
}
