//! Reading what a plan is made from.

use berth_kernel::{Result, Tx};
use berth_planner::{Calendar, Span};
use berth_types::RolloutId;
use berth_wire::rollouts::RolloutTerms;
use uuid::Uuid;

use super::plan::{self, Candidate, Facts, Plan, Window};
use crate::Compute;

/// What a node is expected to take until some have been timed, in seconds.
const USUAL_NODE_TIME: i64 = 1800;
// Each trial plans the whole calendar anew, perhaps under its lock. After so many refusals there is no room to find.
const MAX_REFUSALS: usize = 8;
/// More than one step of a rollout can need. Beyond it, a preview hopes for the best.
const MAX_TRIALS: usize = 500;

/// These nodes, by name. It takes the system's access, since instances say which cluster a node is part of.
pub(super) async fn candidates(tx: &mut Tx, terms: &RolloutTerms, nodes: &[Uuid]) -> Result<Vec<Candidate>> {
    let candidates = sqlx::query_as!(
        Candidate,
        r#"select n.id, coalesce(orgs, '{}') as "orgs!", cluster, r.window_id as "window?",
                  -- What is wrong with a node that is going back may be the version's doing.
                  case when r.reverting then exists (
                      select from holds where node_id = n.id
                        and kind in ('awaiting_agent', 'silent', 'layout', 'maintenance', 'powered_off', 'retired')
                  ) else exists (select from unfit_holds where node_id = n.id) end as "unfit!",
                  (select seconds(max(usable_until)) from bookings
                   where node_id = n.id and usable_until > $2 and starts_at < $3) as booked_until
           from nodes n left join rollout_nodes r on r.node_id = n.id and open,
           lateral (
               select array_agg(distinct c.org_id), (array_agg(training_cluster_id order by training_cluster_id))[1]
               from claims c join instances i on i.id = instance_id
               where c.node_id = n.id and phase in ('active', 'releasing')
           ) there (orgs, cluster)
           where n.id = any($1) order by n.name"#,
        nodes,
        tx.now(),
        terms.deadline.max(tx.now()) + time::Duration::minutes(terms.window_minutes.into()),
    );
    Ok(candidates.fetch_all(tx.conn()).await?)
}

pub(super) async fn windows(tx: &mut Tx, rollout: RolloutId) -> Result<Vec<Window>> {
    let windows = sqlx::query!(
        r#"select w.id, seconds(starts_at) as "from!", seconds(ends_at) as "to!", seconds(drain_at) as drain_at, count(*) as "nodes!"
           from rollout_nodes r join patch_windows w on w.id = window_id join incidents i on i.id = w.id
           where r.rollout_id = $1 and step in ('waiting', 'signalled') group by w.id, i.id order by starts_at, w.id"#,
        rollout.uuid()
    )
    .map(|row| Window {
        id: row.id,
        span: Span { from: row.from, to: row.to },
        nodes: row.nodes as usize,
        drain_at: row.drain_at,
    });
    Ok(windows.fetch_all(tx.conn()).await?)
}

/// The mean of the latest 100 updates of the component, in seconds.
pub(super) async fn node_time(tx: &mut Tx, terms: &RolloutTerms) -> Result<i64> {
    let mean = sqlx::query_scalar!(
        "select avg(seconds(ended_at) - seconds(started_at))::bigint
         from (
             select n.started_at, n.ended_at from rollout_nodes n join rollouts r on r.id = rollout_id
             where component = $1 and method = $2 and step = 'updated' order by n.ended_at desc limit 100
         ) latest",
        terms.component.as_str(),
        terms.method.as_str(),
    );
    Ok(mean.fetch_one(tx.conn()).await?.unwrap_or(USUAL_NODE_TIME).max(60))
}

impl Compute {
    /// Plans with the reservations in view.
    pub(super) async fn plan_rollout(
        &self,
        tx: &mut Tx,
        terms: &RolloutTerms,
        facts: &Facts,
    ) -> Result<Plan> {
        let nodes = Vec::from_iter(facts.waiting.iter().map(|node| node.id));
        let booked = sqlx::query_scalar!(
            "select distinct node_id from bookings where node_id = any($1) order by 1",
            &nodes
        );
        let booked = booked.fetch_all(tx.conn()).await?;
        let mut calendar =
            if booked.is_empty() { Calendar::default() } else { self.calendar(tx).await?.calendar };
        let (mut trials, mut refusals) = (0, 0);
        let mut spare = |nodes: &[Uuid], span| {
            let is_trial = nodes.iter().any(|node| booked.binary_search(node).is_ok());
            trials += usize::from(is_trial);
            let hopeless = is_trial && refusals >= MAX_REFUSALS;
            let spared = !hopeless && (trials > MAX_TRIALS || calendar.take_out(nodes, span));
            refusals += usize::from(!spared);
            spared
        };
        Ok(plan::plan(terms, facts, &mut spare))
    }
}
