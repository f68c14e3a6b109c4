//! Whom a rollout would touch and how long it would take, from the planner that would run it.

use berth_kernel::{Ctx, Permission, Result, Scope, Tx};
use berth_wire::rollouts::{CreateRollout, RolloutPreview, TouchedReservation, TouchedTenant};
use uuid::Uuid;

use super::{
    draft::Draft,
    plan::{Facts, Stage},
    survey,
};
use crate::{Compute, calendar::moment, reconcile::RECONCILER};

impl Compute {
    /// It changes nothing.
    pub async fn preview_rollout(&self, ctx: &Ctx, request: &CreateRollout) -> Result<RolloutPreview> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let Draft { terms, nodes, left_out, .. } = self.draft_rollout(&mut tx, request).await?;
        drop(tx);
        // Operators see no instances. Only their numbers leave this transaction.
        let mut tx = self.store.read_as_system(RECONCILER).await?;
        let mut facts = Facts {
            now: tx.now().unix_timestamp(),
            stage: Stage::Waves,
            out: 0,
            in_wave: false,
            waiting: survey::candidates(&mut tx, &terms, &nodes).await?,
            windows: Vec::new(),
            node_time: survey::node_time(&mut tx, &terms).await?,
            batch: usize::MAX,
        };
        let idle = facts.waiting.iter().filter(|node| node.orgs.is_empty()).count();
        let canary: Vec<_> = facts.idle().take(terms.canary_nodes as usize).map(|node| node.id).collect();
        if !nodes.is_empty() {
            let in_window = i64::from(terms.notice_hours) * 3600 + i64::from(terms.window_minutes) * 60;
            facts.now += i64::from(terms.soak_minutes) * 60
                + if canary.is_empty() { in_window } else { facts.node_time };
        }
        let unfit = facts.waiting.iter().filter(|node| node.unfit).count();
        let plan = self.plan_rollout(&mut tx, &terms, &facts).await?;
        facts.waiting.retain(|node| !canary.contains(&node.id));
        // With no idle node the first window is the canary's, which has been counted.
        let windows = plan.announce.iter().skip(canary.is_empty().into()).map(|(span, _)| span.to);
        let expected_end =
            moment(windows.fold(facts.now + facts.idle_time(terms.max_out as usize), i64::max));

        let largest = plan.announce.iter().map(|(_, nodes)| nodes.len()).max().unwrap_or(0);
        let notice = time::Duration::hours(terms.notice_hours.into());
        let warnings = [
            (expected_end > terms.deadline, "It is expected to end after its deadline."),
            (
                !plan.announce.is_empty() && notice < self.settings().maintenance_notice,
                "The notice is too short to keep its windows out of the SLA.",
            ),
            (
                largest > terms.max_out as usize,
                "A tenant's cluster has more nodes than the limit. It goes out whole, and alone.",
            ),
            (
                splits_cluster(&mut tx, &nodes).await?,
                "A tenant's cluster also has nodes that are not part of it.",
            ),
            (canary.is_empty() && !nodes.is_empty(), "No node is idle, so the canary is a tenant's."),
            (
                !plan.reserved.is_empty(),
                "Reservations have no room elsewhere, and their nodes wait until they end.",
            ),
            (unfit > 0, "Some nodes are faulty, silent or in maintenance, and wait until they are not."),
        ];
        Ok(RolloutPreview {
            nodes: nodes.len() as i32,
            idle: idle as i32,
            windows: plan.announce.len() as i32,
            held_up: (unfit + plan.reserved.len()) as i32,
            left_out,
            tenants: tenants(&mut tx, &nodes).await?,
            reservations: reservations(&mut tx, &nodes, terms.deadline.max(expected_end)).await?,
            expected_end,
            warnings: warnings
                .into_iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, text)| text.to_owned())
                .collect(),
            terms,
        })
    }
}

async fn tenants(tx: &mut Tx, nodes: &[Uuid]) -> Result<Vec<TouchedTenant>> {
    let tenants = sqlx::query_as!(
        TouchedTenant,
        r#"select o.name as org, count(distinct c.node_id)::integer as "nodes!", count(*)::integer as "instances!",
                  count(distinct training_cluster_id)::integer as "clusters!"
           from claims c join instances i on i.id = instance_id join orgs o on o.id = c.org_id
           where c.node_id = any($1) and phase = 'active' group by o.id order by 2 desc, 1"#,
        nodes
    );
    Ok(tenants.fetch_all(tx.conn()).await?)
}

async fn reservations(
    tx: &mut Tx,
    nodes: &[Uuid],
    until: time::OffsetDateTime,
) -> Result<Vec<TouchedReservation>> {
    let reservations = sqlx::query_as!(
        TouchedReservation,
        r#"select r.id as reservation_id, r.name as reservation, o.name as org, count(distinct node_id)::integer as "nodes!"
           from bookings b join reservations r on r.id = promise_id join orgs o on o.id = r.org_id
           where node_id = any($1) and b.usable_until > $2 and b.starts_at < $3 group by r.id, o.id order by r.id"#,
        nodes,
        tx.now(),
        until
    );
    Ok(reservations.fetch_all(tx.conn()).await?)
}

async fn splits_cluster(tx: &mut Tx, nodes: &[Uuid]) -> Result<bool> {
    let split = sqlx::query_scalar!(
        "select training_cluster_id from claims c join instances i on i.id = instance_id
         where phase = 'active' and training_cluster_id is not null
         group by 1 having bool_or(c.node_id = any($1)) and not bool_and(c.node_id = any($1)) limit 1",
        nodes
    );
    Ok(split.fetch_optional(tx.conn()).await?.is_some())
}
