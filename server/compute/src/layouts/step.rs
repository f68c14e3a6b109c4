//! Applying a layout: through the GPU Operator's labels where there is one, or else by the agent.

use std::collections::BTreeMap;

use berth_catalog::mig;
use berth_fleet::{
    commands::{self, CommandKind, Placement},
    holds::{self, Wanted},
    nodes::NodeKey,
};
use berth_kernel::{Error, Exempt, Result, WriteTx, work::Next};
use berth_types::{CommandId, NodeId, OrgId};
use berth_wire::{
    catalog::Pool,
    fleet::{HoldKind, Node},
    layout::{LayoutKind, TIME_SLICE},
};
use serde_json::json;

use super::node_and_pool;
use crate::{
    Compute,
    orchestrator::{Division, MigProgress},
    reconcile::{RECHECK, RECONCILER, STALL},
    remedies::alert,
};

struct Record {
    kind: LayoutKind,
    slices: Vec<String>,
    replicas: Option<i32>,
    org: Option<OrgId>,
    config: Option<String>,
    requested: bool,
    command: Option<CommandId>,
    seconds: f64,
    version: i64,
}

pub(super) async fn step(compute: Compute, id: NodeId) -> Result<Next> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let record = sqlx::query_as!(
        Record,
        r#"select kind as "kind: _", slices, replicas, reserved_for as "org: OrgId", config, requested,
                  command_id as "command: CommandId", extract(epoch from now() - submitted_at)::float8 as "seconds!", version
           from layouts where node_id = $1 and state = 'applying'"#,
        id.uuid()
    );
    let Some(record) = record.fetch_optional(tx.conn()).await? else { return Ok(Next::Rest) };
    let answer = match record.command {
        Some(command) => commands::outcome(&mut tx, command).await?,
        None => Some(Ok(())),
    };
    let (node, pool) = node_and_pool(&mut tx, id).await?;
    drop(tx);

    if compute.is_overdue(record.seconds, compute.shared.settings.remedies.deadline) {
        let seen = json!(node.slices.clone().unwrap_or_default());
        return conclude(
            &compute,
            &node,
            &record,
            Some(format!("It was not seen in time. The node has the slices {seen}.")),
        )
        .await;
    }
    let operator = compute.cluster(&pool.cluster)?.mig_progress(&node.name).await?;
    if !record.requested {
        return request(&compute, &node, &pool, &record, operator.is_some()).await;
    }
    let failure = match (answer, operator) {
        (Some(Err(why)), _) => Some(format!("The agent could not apply it: {why}")),
        (_, Some(MigProgress::Failed)) => Some(format!(
            "The GPU Operator could not apply {}. See its MIG manager's log.",
            record.mig_config(&pool)
        )),
        (Some(Ok(())), None | Some(MigProgress::Done))
            if node.slices == record.wanted(node.gpus.len() as i32) =>
        {
            None
        }
        _ => {
            return Ok(if record.seconds < 2.0 * STALL.as_secs_f64() {
                Next::After(RECHECK / 4)
            } else {
                Next::Stalled(STALL)
            });
        }
    };
    conclude(&compute, &node, &record, failure).await
}

impl Record {
    /// What a node with this many GPUs should be able to sell.
    fn wanted(&self, gpus: i32) -> Option<BTreeMap<String, i32>> {
        let mut slices: BTreeMap<_, _> =
            self.replicas.map(|replicas| (TIME_SLICE.to_owned(), replicas * gpus)).into_iter().collect();
        for profile in &self.slices {
            *slices.entry(profile.clone()).or_default() += gpus;
        }
        (self.kind != LayoutKind::Whole).then_some(slices)
    }

    fn mig_config(&self, pool: &Pool) -> String {
        if self.kind != LayoutKind::Mig {
            return "all-disabled".to_owned();
        }
        let mut sorted = self.slices.clone();
        sorted.sort();
        self.config
            .clone()
            .or_else(|| mig::stock_config(pool, &sorted))
            .unwrap_or_else(|| format!("berth-{}", sorted.join("-")))
    }

    /// A transaction that holds the node's lock, unless the layout has been submitted again.
    async fn write(&self, compute: &Compute, node: &Node) -> Result<Option<(WriteTx, NodeKey)>> {
        let mut tx = compute.store.write_as_system(RECONCILER).await?;
        let node = NodeKey::lock(&mut tx, &node.id.into()).await?;
        let version = sqlx::query_scalar!("select version from layouts where node_id = $1", node.id.uuid());
        Ok((version.fetch_one(tx.conn()).await? == self.version).then_some((tx, node)))
    }
}

async fn request(
    compute: &Compute,
    node: &Node,
    pool: &Pool,
    record: &Record,
    has_operator: bool,
) -> Result<Next> {
    let cluster = compute.cluster(&pool.cluster)?;
    let plugin_config = record
        .replicas
        .map(|replicas| record.config.clone().unwrap_or_else(|| format!("berth-time-slice-{replicas}")));
    cluster.dedicate_node(&node.name, record.org).await?;
    let division = Division { mig_config: has_operator.then(|| record.mig_config(pool)), plugin_config };
    cluster.divide_node(&node.name, &division).await?;

    let Some((mut tx, key)) = record.write(compute, node).await? else { return Ok(Next::NOW) };
    let mut command = None;
    if !has_operator && (record.kind == LayoutKind::Mig || node.gpus.iter().any(|gpu| gpu.mig_enabled)) {
        let placed = if record.slices.is_empty() {
            Vec::new()
        } else {
            mig::place(pool, &record.slices).map_err(Error::internal)?
        };
        let slices: Vec<_> =
            placed.into_iter().map(|(profile, start)| Placement { profile, start }).collect();
        command = Some(commands::request(&mut tx, &key, CommandKind::Partition, &slices).await?.uuid());
    }
    sqlx::query!(
        "update layouts set requested = true, command_id = $2, mig_label = $3, plugin_label = $4 where node_id = $1",
        node.id.uuid(),
        command,
        division.mig_config,
        division.plugin_config,
    )
    .execute(tx.conn())
    .await?;
    tx.commit(Exempt::Bookkeeping, ()).await.map(|()| Next::NOW)
}

/// After a failure the hold stays. An operator submits the layout again, or releases it to sell what there is.
async fn conclude(compute: &Compute, node: &Node, record: &Record, failure: Option<String>) -> Result<Next> {
    let Some((mut tx, node)) = record.write(compute, node).await? else { return Ok(Next::NOW) };
    sqlx::query!(
        "update layouts set state = case when $2::text is null then 'applied' else 'failed' end, failure = $2 where node_id = $1",
        node.id.uuid(),
        failure
    )
    .execute(tx.conn())
    .await?;
    let Some(failure) = failure else {
        holds::set(&mut tx, &node, HoldKind::Layout, None).await?;
        return tx.commit(node.event("node.layout_applied"), ()).await.map(|()| Next::Rest);
    };
    if let Some(command) = record.command {
        commands::withdraw(&mut tx, command).await?;
    }
    let reason = format!("Its new layout failed. {failure}");
    holds::place(&mut tx, &node, Wanted { releasable: true, ..Wanted::of(HoldKind::Layout, &reason) })
        .await?;
    alert(
        &mut tx,
        format!("The layout of {} failed", node.name),
        failure.clone(),
        format!("/admin/nodes/{}", node.name),
    )
    .await?;
    tx.commit(node.event("node.layout_failed").detail(json!({ "reason": failure })), ())
        .await
        .map(|()| Next::Rest)
}
