//! Dividing a node's GPUs into MIG slices or time slices. What is sold never follows from what was
//! asked for here, only from what the agent and the cluster then report.

mod step;

use berth_catalog::{mig, pools};
use berth_fleet::{
    commands,
    holds::{self},
    nodes,
};
use berth_iam::orgs;
use berth_kernel::{Ctx, Error, Result, Tasks, Tx, WriteTx, check_range, work::Queue};
use berth_types::{Name, NodeId, Ref};
use berth_wire::{
    catalog::{GpuVendor, Pool},
    fleet::{HoldKind, Node},
    layout::{Layout, LayoutKind, LayoutState, SetLayout},
};
use serde_json::json;

use crate::{Compute, claims, nodes::check_empty};

/// Its subjects are nodes.
const LAYOUTS: Queue = Queue { name: "layouts", concurrency: 4 };

pub(crate) fn start(compute: &Compute, tasks: &Tasks) {
    LAYOUTS.reconcile(tasks, compute, step::step);
}

/// Applies a locked node's MIG layout again if it has lost its slices, as it does when a driver is loaded.
pub(crate) async fn restore(tx: &mut WriteTx, node: &nodes::NodeKey) -> Result<()> {
    let lost = sqlx::query!(
        "update layouts
         set state = 'applying', failure = null, requested = false, command_id = null, submitted_at = now(), version = version + 1
         where node_id = $1 and kind = 'mig' and state = 'applied'
           and not exists (select from inventories where node_id = $1 and gpus @? '$[*].slices[*]')",
        node.id.uuid()
    );
    if lost.execute(tx.conn()).await?.rows_affected() > 0 {
        holds::set(tx, node, HoldKind::Layout, Some("Its slices are being made again.")).await?;
        LAYOUTS.wake(tx, node.id).await?;
    }
    Ok(())
}

async fn node_and_pool(tx: &mut Tx, node: NodeId) -> Result<(Node, Pool)> {
    let node = nodes::find(tx, &node.into()).await?;
    let pool = pools::find(tx, &node.pool.parse().map_err(Error::internal)?).await?;
    Ok((node, pool))
}

async fn read(tx: &mut Tx, id: NodeId) -> Result<Layout> {
    let (node, pool) = node_and_pool(tx, id).await?;
    let row = sqlx::query!(
        r#"select kind as "kind?: LayoutKind", l.slices as "slices?", replicas, o.name as "org?", config,
                  state as "state?: LayoutState", failure
           from nodes n left join layouts l on l.node_id = n.id left join orgs o on o.id = reserved_for where n.id = $1"#,
        id.uuid()
    );
    let row = row.fetch_one(tx.conn()).await?;
    Ok(Layout {
        kind: row.kind.unwrap_or(LayoutKind::Whole),
        slices: row.slices.unwrap_or_default(),
        replicas: row.replicas,
        org: row.org,
        config: row.config,
        state: row.state.unwrap_or(LayoutState::Applied),
        failure: row.failure,
        observed: node.slices.unwrap_or_default(),
        profiles: mig::profiles(&pool),
    })
}

fn check(request: &SetLayout, slices: &[String], pool: &Pool) -> Result<()> {
    let (is_mig, is_timed) = (request.kind == LayoutKind::Mig, request.kind == LayoutKind::TimeSlice);
    let fields = [
        ("slices", !slices.is_empty(), is_mig),
        ("replicas", request.replicas.is_some(), is_timed),
        ("org", request.org.is_some(), is_timed),
    ];
    if let Some((field, given, _)) = fields.into_iter().find(|(_, given, wanted)| given != wanted) {
        let advice = if given { "Leave it out for" } else { "This field is required for" };
        return Err(Error::invalid(field, format!("{advice} the kind {}.", request.kind)));
    }
    if pool.gpu_vendor != GpuVendor::Nvidia {
        return Err(Error::invalid("kind", "Only NVIDIA's GPUs can be divided."));
    }
    check_range("replicas", request.replicas.unwrap_or(2), 2..=16)?;
    if is_mig {
        mig::place(pool, slices).map_err(|why| Error::invalid("slices", why))?;
    }
    Ok(())
}

impl Compute {
    pub async fn layout(&self, ctx: &Ctx, node: &Ref<NodeId>) -> Result<Layout> {
        let (mut tx, node) = self.fleet.inspect(ctx, node).await?;
        read(&mut tx, node.id).await
    }

    /// Holds the node until the layout is seen.
    pub async fn set_layout(&self, ctx: &Ctx, node: &Ref<NodeId>, request: SetLayout) -> Result<Layout> {
        let (mut tx, node) = self.fleet.manage(ctx, node).await?;
        let slices: Vec<_> = request.slices.iter().map(ToString::to_string).collect();
        check(&request, &slices, &node_and_pool(&mut tx, node.id).await?.1)?;
        let org = match &request.org {
            Some(org) => Some(orgs::id_of(&mut tx, org).await.map_err(|error| error.in_field("org"))?.uuid()),
            None => None,
        };
        check_empty(&mut tx, node.id).await?;
        if !claims::instances_on(&mut tx, node.id).await?.is_empty() {
            return Err(Error::conflict(
                "node_in_use",
                "Instances that have no room elsewhere are waiting for it.",
            ));
        }
        let (_, cleanings) = claims::work_on(&mut tx, &[node.id]).await?;
        if !cleanings.is_empty() {
            return Err(Error::conflict(
                "node_in_use",
                "Its GPUs are still being cleaned. Try again when that is done.",
            ));
        }
        let earlier =
            sqlx::query_scalar!("select command_id from layouts where node_id = $1", node.id.uuid());
        if let Some(command) = earlier.fetch_optional(tx.conn()).await?.flatten() {
            commands::withdraw(&mut tx, command.into()).await?;
        }
        sqlx::query!(
            "insert into layouts (node_id, kind, slices, replicas, reserved_for, config, state, requested, submitted_at)
             values ($1, $2, $3, $4, $5, $6, 'applying', false, now())
             on conflict (node_id) do update
             set kind = $2, slices = $3, replicas = $4, reserved_for = $5, config = $6, state = 'applying', failure = null,
                 requested = false, command_id = null, submitted_at = now(), version = layouts.version + 1",
            node.id.uuid(),
            request.kind.as_str(),
            &slices,
            request.replicas,
            org,
            request.config.as_ref().map(Name::as_str),
        )
        .execute(tx.conn())
        .await?;
        holds::set(&mut tx, &node, HoldKind::Layout, Some("The layout of its GPUs is being changed."))
            .await?;
        LAYOUTS.wake(&mut tx, node.id).await?;
        let layout = read(&mut tx, node.id).await?;
        tx.commit(node.event("node.layout").detail(json!(request)), layout).await
    }
}
