//! When each node was exposed to what, and how that ended.

use berth_kernel::{Ctx, Result, Tx};
use berth_types::{AdvisorySeverity, AdvisoryVerdict, Component, NodeId, Ref};
use berth_wire::advisories::NodeExposure;

use crate::{Advisories, alerts};

/// The open and past exposures of these nodes, newest first. They hold no operator's words, and nothing of
/// other nodes.
pub async fn exposures(tx: &mut Tx, nodes: &[NodeId]) -> Result<Vec<NodeExposure>> {
    let deadlines = alerts::deadlines(tx).await?;
    let spans = sqlx::query!(
        r#"select s.node_id, a.id, a.name, a.title, a.opened_at, v.cves, v.installed_version, v.fixed_version,
                  v.severity as "severity: AdvisorySeverity", v.verdict as "verdict: AdvisoryVerdict",
                  v.component as "component: Component",
                  greatest(s.from_step, v.from_step) as "from_step!", least(s.until_step, v.until_step) as until_step,
                  greatest(s.since, v.since) as "since!", least(s.until, v.until) as until,
                  exists (
                      select from node_stacks next
                      join stacks before on before.id = s.stack_id join stacks after on after.id = next.stack_id
                      where next.node_id = s.node_id and next.from_step = least(s.until_step, v.until_step)
                        and after.software <> before.software
                  ) as "updated!"
           from node_stacks s
           join verdicts v on v.stack_id = s.stack_id
                and int8range(s.from_step, s.until_step) && int8range(v.from_step, v.until_step)
           join advisories a on a.id = v.advisory_id
           where s.node_id = any($1) and v.verdict <> 'not_affected'
           order by s.node_id, a.id, greatest(s.from_step, v.from_step)"#,
        &Vec::from_iter(nodes.iter().map(|node| node.uuid())),
    );
    let (mut found, mut reached) = (Vec::<NodeExposure>::new(), None);
    for span in spans.fetch_all(tx.conn()).await? {
        // A change that leaves the node exposed does not start its time anew.
        let continues = reached == Some((span.node_id, span.id, Some(span.from_step)));
        let since = found.pop_if(|_| continues).map_or(span.since, |earlier| earlier.since);
        let start = span.opened_at.filter(|opened| *opened <= since).unwrap_or(since);
        reached = Some((span.node_id, span.id, span.until_step));
        found.push(NodeExposure {
            node: span.node_id.into(),
            advisory: span.id.into(),
            name: span.name,
            title: span.title,
            cves: span.cves,
            severity: span.severity,
            verdict: span.verdict,
            component: span.component,
            installed_version: span.installed_version,
            fixed_version: span.fixed_version,
            since,
            deadline: start + alerts::allowed(deadlines, span.severity),
            ended_at: span.until,
            patched_at: span.until.filter(|_| span.updated),
        });
    }
    found.sort_by_key(|exposure| exposure.since);
    found.reverse();
    Ok(found)
}

impl Advisories {
    pub async fn node_exposures(&self, ctx: &Ctx, node: &Ref<NodeId>) -> Result<Vec<NodeExposure>> {
        let mut tx = self.read(ctx).await?;
        let node = berth_fleet::nodes::NodeKey::find(&mut tx, node).await?;
        exposures(&mut tx, &[node.id]).await
    }
}
