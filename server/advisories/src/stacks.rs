//! Which nodes run the same software in the same pool.

use std::collections::HashMap;

use berth_csaf::{Gpus, Software};
use berth_kernel::{Result, Tx, WriteTx};
use berth_types::Component;
use berth_wire::{catalog::GpuVendor, inventory};
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use crate::baselines;

pub(crate) struct Stack {
    pub id: i64,
    pub pool: Uuid,
    pub software: Software,
    pub nodes: i32,
}

pub(crate) async fn in_use(tx: &mut Tx) -> Result<Vec<Stack>> {
    let query = sqlx::query!(
        r#"select id, pool_id, software as "software: Json<Software>", nodes from stacks where nodes > 0 order by id"#
    );
    let stacks =
        query.map(|row| Stack { id: row.id, pool: row.pool_id, software: row.software.0, nodes: row.nodes });
    Ok(stacks.fetch_all(tx.conn()).await?)
}

fn software(vendor: GpuVendor, model: &str, stack: &inventory::Stack) -> Software {
    let gpus = match vendor {
        GpuVendor::Nvidia => Gpus::of_nvidia_model(model),
        GpuVendor::Amd => Gpus::Amd,
    };
    // All parts but the driver are NVIDIA's.
    let may_have = |part: &&Component| match stack.version(**part) {
        Some(_) => true,
        None => !stack.absent.contains(part) && (gpus != Gpus::Amd || **part == Component::Driver),
    };
    let parts =
        Component::ALL.iter().filter(may_have).map(|&part| (part, stack.version(part).map(str::to_owned)));
    Software { gpus, parts: parts.collect() }
}

/// Moves the nodes whose reports have changed, and answers the stacks that this has made.
pub(crate) async fn catch_up(tx: &mut WriteTx, step: i64) -> Result<Vec<Stack>> {
    // Nodes come in groups that are alike, so that each report is read once.
    let groups = sqlx::query!(
        r#"select n.pool_id, gpu_vendor as "vendor: GpuVendor", coalesce(i.gpus -> 0 ->> 'model', gpu_model) as "model!",
                  i.stack as "stack: Json<inventory::Stack>", s.stack_id as "stack_id?", array_agg(n.id) as "nodes!"
           from nodes n
           join pools p on p.id = n.pool_id
           join inventories i on i.node_id = n.id
           left join node_stacks s on s.node_id = n.id and until_step is null
           where not exists (select from holds where node_id = n.id and kind = 'retired')
           group by 1, 2, 3, 4, 5"#
    );
    let groups = groups.fetch_all(tx.conn()).await?;
    let before = in_use(tx).await?;
    let mut known: HashMap<_, _> =
        before.iter().map(|stack| ((stack.pool, stack.software.clone()), stack.id)).collect();
    let (mut new, mut moved, mut targets) = (Vec::new(), Vec::new(), Vec::new());
    let mut sizes: HashMap<i64, i32> = before.iter().map(|stack| (stack.id, 0)).collect();
    for group in &groups {
        let key = (group.pool_id, software(group.vendor, &group.model, &group.stack));
        let id = match known.get(&key) {
            Some(&id) => id,
            None => {
                let insert = sqlx::query_scalar!(
                    "insert into stacks (pool_id, software, nodes) values ($1, $2, 1) returning id",
                    key.0,
                    json!(key.1)
                );
                let id = insert.fetch_one(tx.conn()).await?;
                new.push(Stack { id, pool: key.0, software: key.1.clone(), nodes: 1 });
                known.insert(key, id);
                id
            }
        };
        *sizes.entry(id).or_default() += group.nodes.len() as i32;
        if group.stack_id != Some(id) {
            moved.extend(&group.nodes);
            targets.extend(group.nodes.iter().map(|_| id));
        }
    }
    if moved.is_empty() && before.iter().all(|stack| sizes.get(&stack.id) == Some(&stack.nodes)) {
        return Ok(new);
    }
    let present: Vec<Uuid> = groups.iter().flat_map(|group| group.nodes.clone()).collect();
    let (ids, sizes): (Vec<_>, Vec<_>) = sizes.into_iter().unzip();
    sqlx::query!(
        "with resized as (
             update stacks s set nodes = new.nodes from unnest($1::bigint[], $2::integer[]) new (id, nodes)
             where s.id = new.id and s.nodes <> new.nodes returning s.id, s.nodes
         ), unused as (
             update verdicts set until_step = $5, until = $6
             where until_step is null and stack_id in (select id from resized where nodes = 0)
         )
         update node_stacks set until_step = $5, until = $6
         where until_step is null and (node_id in (select unnest($3::uuid[])) or node_id not in (select unnest($4::uuid[])))",
        &ids,
        &sizes,
        &moved,
        &present,
        step,
        tx.now(),
    )
    .execute(tx.conn())
    .await?;
    sqlx::query!(
        "insert into node_stacks (node_id, stack_id, from_step, since) select unnest($1::uuid[]), unnest($2::bigint[]), $3, $4",
        &moved,
        &targets,
        step,
        tx.now(),
    )
    .execute(tx.conn())
    .await?;
    baselines::announce_moves(tx, step).await?;
    Ok(new)
}
