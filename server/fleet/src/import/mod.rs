//! Importing nodes from a spreadsheet: all of it, or nothing. An empty cell leaves a node as it is.

mod plan;
mod sheet;

use berth_kernel::{Ctx, Error, Event, Exempt, Permission, Result, Scope, Tx, WriteTx};
use berth_types::NodeId;
use berth_wire::{
    estate::{ImportEffect, ImportQuery, NodeImport},
    fleet::HoldKind,
};
use serde_json::json;
use uuid::Uuid;

use self::plan::{Estate, Known, Plan};
use crate::{
    Fleet, cluster, estate,
    holds::{self},
    inventory,
    nodes::NodeKey,
    ratings,
};

/// Each changed node takes one of the locks that Postgres keeps in shared memory.
const MAX_CHANGES: usize = 2000;

impl Fleet {
    pub async fn import_nodes(&self, ctx: &Ctx, file: &[u8], query: &ImportQuery) -> Result<NodeImport> {
        // A large file takes a while to read, so that is done outside a transaction, and off the async threads.
        ctx.require(Permission::FleetManage, Scope::Installation)?;
        let file = file.to_vec();
        let sheet = tokio::task::spawn_blocking(move || sheet::read(&file)).await.map_err(Error::internal)?;
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let sheet = sheet.map_err(Error::Invalid)?;
        cluster::lock_roster(&mut tx).await?;
        let plan =
            plan::make(&load(&mut tx).await?, sheet.rows, query.pool.as_ref()).map_err(Error::Invalid)?;
        let changed = plan.nodes.iter().filter(|node| node.row.effect != ImportEffect::Unchanged).count();
        if changed > MAX_CHANGES {
            let detail = format!(
                "It would change {changed} nodes, and one import can change {MAX_CHANGES}. Split it."
            );
            return Err(Error::invalid("file", detail));
        }
        let answer = NodeImport {
            applied: query.apply == Some(true),
            rows: plan.nodes.iter().map(|node| node.row.clone()).collect(),
            new_sites: plan.sites.keys().cloned().collect(),
            new_racks: plan.racks.keys().map(|(site, rack)| format!("{site}/{rack}")).collect(),
            ignored_columns: sheet.ignored_columns,
        };
        if !answer.applied || changed == 0 {
            return tx.commit(Exempt::NoChange, answer).await;
        }
        apply(&mut tx, plan).await?;
        let event = Event::new("fleet.import", self.store.installation(), "installation");
        tx.commit(event.detail(json!({ "nodes": changed })), answer).await
    }
}

async fn load(tx: &mut Tx) -> Result<Estate> {
    let pools =
        sqlx::query!("select p.name, r.id, r.name as region from pools p join regions r on r.id = region_id");
    let pools = pools.fetch_all(tx.conn()).await?;
    let sites = sqlx::query!("select name, region_id from sites").fetch_all(tx.conn()).await?;
    let racks = sqlx::query!("select s.name as site, k.name from racks k join sites s on s.id = site_id");
    let racks = racks.fetch_all(tx.conn()).await?;
    let nodes = sqlx::query_as!(
        Known,
        r#"select n.name as "name!", p.name as "pool!", serial, s.name as "site?", k.name as "rack?", position, expected_gpus as gpus,
                  rated_watts as "rated_watts?", idle_watts as "idle_watts?", enrolled_at is not null as "enrolled!"
           from nodes n join pools p on p.id = pool_id left join node_ratings on node_id = n.id
           left join racks k on k.id = rack_id left join sites s on s.id = site_id"#
    );
    Ok(Estate {
        pools: pools.into_iter().map(|pool| (pool.name, (pool.id.into(), pool.region))).collect(),
        sites: sites.into_iter().map(|site| (site.name, site.region_id.into())).collect(),
        racks: racks.into_iter().map(|rack| (rack.site, rack.name)).collect(),
        nodes: nodes.fetch_all(tx.conn()).await?.into_iter().map(|node| (node.name.clone(), node)).collect(),
    })
}

async fn apply(tx: &mut WriteTx, mut plan: Plan) -> Result<()> {
    for (name, (region, display_name)) in &plan.sites {
        estate::add_site(tx, *region, name, display_name).await?;
    }
    for ((site, name), display_name) in &plan.racks {
        let site =
            sqlx::query_scalar!("select id from sites where name = $1", site).fetch_one(tx.conn()).await?;
        estate::add_rack(tx, site.into(), name, display_name).await?;
    }
    plan.nodes.retain(|node| node.row.effect != ImportEffect::Unchanged);
    let names: Vec<_> = plan.nodes.iter().map(|node| node.wanted.name.clone()).collect();
    let known: Vec<Uuid> =
        sqlx::query_scalar!("select id from nodes where name = any($1) order by id", &names)
            .fetch_all(tx.conn())
            .await?;
    tx.lock(&known).await?;
    // Serial numbers may be changing places.
    sqlx::query!("update nodes set serial = null where id = any($1)", &known).execute(tx.conn()).await?;

    for plan::Change { row, wanted } in plan.nodes {
        let rating = wanted.rating();
        let id = sqlx::query_scalar!(
            "insert into nodes (id, name, pool_id, rack_id, position, serial, expected_gpus)
             values ($1, $2, (select id from pools where name = $3),
                     (select k.id from racks k join sites s on s.id = site_id where s.name = $4 and k.name = $5), $6, $7, $8)
             on conflict (name) do update
             set pool_id = excluded.pool_id, rack_id = excluded.rack_id, position = $6, serial = $7, expected_gpus = $8
             returning id",
            NodeId::generate().uuid(),
            wanted.name,
            wanted.pool,
            wanted.site,
            wanted.rack,
            wanted.position,
            wanted.serial,
            wanted.gpus,
        );
        let node = NodeKey { id: id.fetch_one(tx.conn()).await?.into(), name: wanted.name };
        tx.record(node.event("node.import").detail(json!({ "reason": row.changes.join("; ") }))).await?;
        if rating.is_some() {
            ratings::set(tx, &[node.id.uuid()], rating).await?;
        }
        if wanted.enrolled {
            // Its rack or its rating may have changed, and with them what fits under a power limit.
            node.announce(tx).await?;
        }
        if row.effect == ImportEffect::Create {
            holds::set(
                tx,
                &node,
                HoldKind::AwaitingAgent,
                Some("It was imported, and its agent has not enrolled."),
            )
            .await?;
        }
        inventory::assess(tx, &node).await?;
        cluster::assess(tx, &node).await?;
    }
    Ok(())
}
