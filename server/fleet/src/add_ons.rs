//! The parts of a node's stack that Kubernetes runs, such as the device plugin.
//!
//! The agent and the cluster each report a part of `inventories.stack`, and [`complete`] puts the two together.

use std::collections::{BTreeMap, HashMap};

use berth_kernel::{
    Exempt, Result, Tx, WriteTx,
    outbox::{self, Message},
};
use berth_types::{Component, NodeId, Version};
use berth_wire::{catalog::GpuVendor, inventory::Stack};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;

use crate::{Fleet, cluster, nodes::NodeKey};

/// The parts that have a pod, each with its version if its image tells.
pub type AddOns = BTreeMap<Component, Option<Version>>;

/// What a node runs has changed, or it has left the fleet.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct StackChanged {
    pub node: NodeId,
}

impl Message for StackChanged {
    const TOPIC: &'static str = "stack changed";
}

impl Fleet {
    /// Takes what runs on each of the cluster's nodes. What has not changed costs one read.
    pub async fn observe_add_ons(&self, cluster: &str, nodes: &HashMap<String, AddOns>) -> Result<()> {
        // A pod that is being replaced, as the MIG manager has them be, has not been uninstalled.
        let known = sqlx::query!(
            r#"select name, parts as "parts: Json<AddOns>", missing_since < now() - interval '15 minutes' as long_missing
               from add_ons where cluster = $1"#,
            cluster
        );
        let known = known.fetch_all(self.store.read_as_system("fleet").await?.conn()).await?;
        let known: HashMap<_, _> = known.iter().map(|row| (&row.name, row)).collect();
        let mut changes = Vec::new();
        for (name, seen) in nodes {
            let before = known.get(name);
            let remembered = before.filter(|row| row.long_missing != Some(true));
            let mut parts = remembered.map(|row| row.parts.0.clone()).unwrap_or_default();
            parts.extend(seen.clone());
            let missing = parts.len() > seen.len();
            if before.is_none_or(|row| row.parts.0 != parts || row.long_missing.is_some() != missing) {
                changes.push((name, parts, missing));
            }
        }
        for batch in changes.chunks(cluster::BATCH) {
            let mut tx = self.store.write_as_system("fleet").await?;
            let names: Vec<_> = batch.iter().map(|change| change.0.clone()).collect();
            let enrolled = cluster::lock_enrolled(&mut tx, cluster, &names).await?;
            sqlx::query!(
                "insert into add_ons as a (cluster, name, parts, missing_since)
                 select $1, name, parts, case when missing then now() end
                 from unnest($2::text[], $3::jsonb[], $4::boolean[]) seen (name, parts, missing)
                 on conflict (cluster, name) do update set parts = excluded.parts,
                     missing_since = case when excluded.missing_since is not null then coalesce(a.missing_since, now()) end",
                cluster,
                &names,
                &Vec::from_iter(batch.iter().map(|change| json!(change.1))),
                &Vec::from_iter(batch.iter().map(|change| change.2)),
            )
            .execute(tx.conn())
            .await?;
            for node in &enrolled {
                refresh(&mut tx, node, known.contains_key(&node.name)).await?;
            }
            tx.commit(Exempt::Sample, ()).await?;
        }
        Ok(())
    }
}

/// For a locked node. Its first reading is no change, and so has no event.
async fn refresh(tx: &mut WriteTx, node: &NodeKey, was_known: bool) -> Result<()> {
    let row = sqlx::query!(
        r#"select stack as "stack: Json<Stack>", host_dcgm from inventories where node_id = $1"#,
        node.id.uuid()
    );
    let Some(row) = row.fetch_optional(tx.conn()).await? else { return Ok(()) };
    let stack = complete(tx, node, Stack { dcgm: row.host_dcgm, ..row.stack.0.clone() }).await?;
    if stack == row.stack.0 {
        return Ok(());
    }
    sqlx::query!("update inventories set stack = $2 where node_id = $1", node.id.uuid(), json!(stack))
        .execute(tx.conn())
        .await?;
    if was_known {
        tx.record(node.event("node.inventory").detail(json!({ "stack": stack }))).await?;
    }
    outbox::publish(tx, &StackChanged { node: node.id }).await
}

/// The agent's stack, with what the node's cluster last ran on it.
pub(crate) async fn complete(tx: &mut Tx, node: &NodeKey, stack: Stack) -> Result<Stack> {
    let row = sqlx::query!(
        r#"select parts as "parts: Json<AddOns>", gpu_vendor as "vendor: GpuVendor", device_class is not null as "dra!"
           from nodes n join pools p on p.id = pool_id join add_ons a on (a.cluster, a.name) = (p.cluster, n.name)
           where n.id = $1"#,
        node.id.uuid()
    );
    Ok(match row.fetch_optional(tx.conn()).await? {
        Some(row) => merge(stack, row.parts.0, row.vendor, row.dra),
        None => stack,
    })
}

fn merge(mut stack: Stack, mut parts: AddOns, vendor: GpuVendor, dra: bool) -> Stack {
    if vendor != GpuVendor::Nvidia {
        // The GPU Operator is the whole cluster's, and leaves this node alone.
        parts.remove(&Component::GpuOperator);
    } else if !dra {
        // Something offers its GPUs, if under another name.
        parts.entry(Component::DevicePlugin).or_default();
    }
    // Of two copies the older counts, and one whose version is not known may be the older.
    if let Some(on_host) = stack.dcgm.take().map(|text| text.parse().ok()) {
        let version = parts.entry(Component::Dcgm).or_insert(on_host.clone());
        *version = on_host.min(version.take());
    }
    let fields = [
        (Component::DevicePlugin, &mut stack.device_plugin),
        (Component::GpuOperator, &mut stack.gpu_operator),
        (Component::MigManager, &mut stack.mig_manager),
        (Component::Dcgm, &mut stack.dcgm),
        (Component::DcgmExporter, &mut stack.dcgm_exporter),
    ];
    stack.absent.clear();
    for (part, field) in fields {
        *field = parts.get(&part).and_then(|version| version.as_ref().map(Version::to_string));
        stack.absent.extend((!parts.contains_key(&part)).then_some(part));
    }
    stack
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_older_dcgm_counts_and_only_a_pool_with_dra_can_lack_a_device_plugin() {
        let agents = Stack { dcgm: Some("3.3.9".into()), ..Stack::default() };
        let parts = AddOns::from([(Component::Dcgm, "4.3.1".parse().ok()), (Component::MigManager, None)]);
        let merged = merge(agents, parts.clone(), GpuVendor::Nvidia, false);
        assert_eq!((merged.dcgm.as_deref(), merged.mig_manager), (Some("3.3.9"), None));
        assert_eq!(merged.absent, [Component::GpuOperator, Component::DcgmExporter]);
        let merged = merge(Stack::default(), parts, GpuVendor::Nvidia, true);
        assert!(merged.dcgm.as_deref() == Some("4.3.1") && merged.absent.contains(&Component::DevicePlugin));
    }
}
