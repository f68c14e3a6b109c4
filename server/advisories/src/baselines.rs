//! The least versions that each pool's nodes should run. Compute shares no node whose stack is `barred`.

use std::collections::BTreeMap;

use berth_catalog::pools;
use berth_csaf::{Found, Software};
use berth_fleet::nodes::NodeKey;
use berth_kernel::{Ctx, Error, Event, Paging, Result, Tx, WriteTx};
use berth_types::{Component, Name, NodeName, PoolId, Ref, Version};
use berth_wire::{
    Page, PageQuery,
    advisories::{Baseline, LaggingNode, SetBaseline},
};
use serde_json::json;
use sqlx::types::Json;

use crate::{Advisories, alerts::tell_operators, review::Review};

type Minimums = BTreeMap<Component, Version>;

/// A version that is not known is below any. A part that is not installed is below none.
fn shortfall(minimums: &Minimums, software: &Software) -> Option<String> {
    let lags = minimums.iter().filter_map(|(part, least)| match (part.title(), software.found(*part)) {
        (_, Found::Absent) => None,
        (part, Found::Unknown) => {
            Some(format!("{part} must be at least {least}, and its version is not known."))
        }
        (part, Found::Version(text)) => match text.parse::<Version>() {
            Ok(version) => (version < *least).then(|| format!("{part} {version} is below {least}.")),
            Err(_) => Some(format!("{part} {text} cannot be compared with {least}.")),
        },
    });
    lags.reduce(|all, lag| format!("{all} {lag}"))
}

/// Holds each stack in use against its pool's baseline.
pub(crate) async fn enforce(tx: &mut WriteTx) -> Result<()> {
    let stacks = sqlx::query!(
        r#"select s.id, s.pool_id, p.name as pool, software as "software: Json<Software>", nodes, shortfall, barred,
                  minimums as "minimums?: Json<Minimums>", stop_sharing as "stop_sharing?"
           from stacks s join pools p on p.id = s.pool_id left join baselines b on b.pool_id = s.pool_id
           where nodes > 0 and (minimums is not null or shortfall is not null)"#
    );
    for stack in stacks.fetch_all(tx.conn()).await? {
        let shortfall = stack.minimums.and_then(|minimums| shortfall(&minimums, &stack.software));
        let barred = shortfall.is_some() && stack.stop_sharing == Some(true);
        if (&shortfall, barred) == (&stack.shortfall, stack.barred) {
            continue;
        }
        sqlx::query!(
            "update stacks set shortfall = $2, barred = $3 where id = $1",
            stack.id,
            shortfall,
            barred
        )
        .execute(tx.conn())
        .await?;
        let detail = json!({ "nodes": stack.nodes, "reason": shortfall, "sharing_stopped": barred });
        let action = if shortfall.is_some() { "pool.miss_baseline" } else { "pool.meet_baseline" };
        tx.record(Event::new(action, PoolId::from(stack.pool_id), &stack.pool).detail(detail)).await?;
        if let Some(shortfall) = shortfall {
            let effect = if barred { "They take no more shared instances." } else { "They stay on sale." };
            let (subject, path) = (
                format!("Nodes of {} are below its baseline", stack.pool),
                format!("/admin/pools/{}/baseline", stack.pool),
            );
            tell_operators(tx, subject, format!("{shortfall} {effect}"), path).await?;
        }
        if barred != stack.barred {
            announce(tx, stack.id).await?;
        }
    }
    Ok(())
}

/// For nodes that have just come to a barred stack, or left one.
pub(crate) async fn announce_moves(tx: &mut WriteTx, step: i64) -> Result<()> {
    let stack = sqlx::query_scalar!(
        "select stack_id from node_stacks join stacks s on s.id = stack_id where barred and $1 in (from_step, until_step) limit 1",
        step
    );
    match stack.fetch_optional(tx.conn()).await? {
        Some(stack) => announce(tx, stack).await,
        None => Ok(()),
    }
}

/// One node is enough to have bookings and the queue looked at again.
async fn announce(tx: &mut WriteTx, stack: i64) -> Result<()> {
    let node = sqlx::query_as!(
        NodeKey,
        "select id, name from nodes where id = (select node_id from node_stacks where stack_id = $1 order by until_step desc limit 1)",
        stack
    );
    match node.fetch_optional(tx.conn()).await? {
        Some(node) => node.announce(tx).await,
        None => Ok(()),
    }
}

async fn baselines(tx: &mut Tx, pool: Option<PoolId>, after: &str, limit: i64) -> Result<Vec<Baseline>> {
    let query = sqlx::query!(
        r#"select name, minimums as "minimums?: Json<Minimums>", stop_sharing as "stop_sharing?",
                  coalesce(sum(nodes), 0)::integer as "nodes!",
                  coalesce(sum(nodes) filter (where shortfall is not null), 0)::integer as "below!"
           from pools p left join baselines b on b.pool_id = p.id left join stacks s on s.pool_id = p.id and nodes > 0
           where ($1::uuid is null or p.id = $1) and name > $2 group by p.id, b.pool_id order by name limit $3"#,
        pool.map(PoolId::uuid),
        after,
        limit,
    );
    let baselines = query.map(|row| Baseline {
        pool: row.name,
        minimums: row.minimums.unwrap_or_default().0,
        stop_sharing: row.stop_sharing.unwrap_or_default(),
        nodes: row.nodes,
        below: row.below,
    });
    Ok(baselines.fetch_all(tx.conn()).await?)
}

async fn of(tx: &mut Tx, pool: PoolId) -> Result<Baseline> {
    baselines(tx, Some(pool), "", 1).await?.pop().ok_or(Error::NotFound("pool"))
}

impl Advisories {
    /// One for every pool, even if it has no minimums.
    pub async fn baselines(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<Baseline>> {
        let mut tx = self.read(ctx).await?;
        let paging = Paging::<Name>::new(page)?;
        let baselines = baselines(&mut tx, None, paging.after_name(), paging.fetch()).await?;
        Ok(paging.page(baselines, |baseline| baseline.pool.clone()))
    }

    pub async fn baseline(&self, ctx: &Ctx, pool: &Ref<PoolId>) -> Result<Baseline> {
        let mut tx = self.read(ctx).await?;
        let pool = pools::find(&mut tx, pool).await?;
        of(&mut tx, pool.id).await
    }

    pub async fn set_baseline(
        &self,
        ctx: &Ctx,
        pool: &Ref<PoolId>,
        request: SetBaseline,
    ) -> Result<Baseline> {
        let mut review = Review::begin(self.write(ctx).await?).await?;
        let tx = &mut review.tx;
        let pool = pools::find(tx, pool).await?;
        sqlx::query!(
            "insert into baselines values ($1, $2, $3) on conflict (pool_id) do update set minimums = $2, stop_sharing = $3",
            pool.id.uuid(),
            json!(request.minimums),
            request.stop_sharing,
        )
        .execute(tx.conn())
        .await?;
        tx.record(Event::new("pool.set_baseline", pool.id, &pool.name).detail(json!(request))).await?;
        let mut tx = review.conclude_and_wake().await?;
        let baseline = of(&mut tx, pool.id).await?;
        tx.commit_recorded(baseline).await
    }

    pub async fn lagging_nodes(
        &self,
        ctx: &Ctx,
        pool: &Ref<PoolId>,
        page: &PageQuery,
    ) -> Result<Page<LaggingNode>> {
        let mut tx = self.read(ctx).await?;
        let (pool, paging) = (pools::find(&mut tx, pool).await?, Paging::<NodeName>::new(page)?);
        let query = sqlx::query_as!(
            LaggingNode,
            r#"select n.id, n.name, shortfall as "reason!"
               from stacks s join node_stacks on stack_id = s.id and until_step is null join nodes n on n.id = node_id
               where s.pool_id = $1 and shortfall is not null and n.name > $2 order by n.name limit $3"#,
            pool.id.uuid(),
            paging.after_name(),
            paging.fetch(),
        );
        Ok(paging.page(query.fetch_all(tx.conn()).await?, |node| node.name.clone()))
    }
}

#[cfg(test)]
mod tests {
    use berth_csaf::Gpus;

    use super::*;

    #[test]
    fn a_version_that_is_lower_or_not_known_falls_short_and_an_absent_part_does_not() {
        let minimums = [(Component::DevicePlugin, "0.17.3".parse().unwrap())].into();
        let falls_short = |parts: &[Option<&str>]| {
            let parts =
                parts.iter().map(|version| (Component::DevicePlugin, version.map(str::to_owned))).collect();
            shortfall(&minimums, &Software { gpus: Gpus::DataCenter, parts }).is_some()
        };
        assert!([Some("0.17.2"), Some("0.18.0-rc.1"), None].iter().all(|version| falls_short(&[*version])));
        assert!(!falls_short(&[Some("0.17.10")]) && !falls_short(&[]));
    }
}
