//! What an agent says its node holds, and whether that is what is expected of it.

use std::collections::HashSet;

use berth_kernel::{Error, Exempt, Result, Tx, WriteTx, check_range, outbox};
use berth_types::printable;
use berth_wire::{
    catalog::GpuVendor,
    fleet::HoldKind,
    health::FaultKind,
    inventory::{Gpu, Machine, Stack},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use sqlx::types::Json;
use uuid::Uuid;

use crate::{
    AgentStream, StackChanged, add_ons, cluster,
    faults::{self, Sighting},
    holds,
    nodes::NodeKey,
    service::Report,
    validation,
};

/// Of GPUs, of disks and of ports.
const MAX_DEVICES: usize = 64;
const MAX_SLICES: usize = 8;
const MAX_MEMORY_MIB: i64 = 1 << 24;
const MAX_TEXT: usize = 100;
/// A GPU shows less memory than it is sold with: error correction and the driver take some.
const LEAST_MEMORY_PERCENT: i64 = 90;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Inventory {
    pub simulated: bool,
    pub stack: Stack,
    pub machine: Machine,
    pub gpus: Vec<Gpu>,
}

/// What the operator has said of a node, and what its agent last did.
struct Expectation {
    vendor: GpuVendor,
    model: String,
    memory_gib: i32,
    count: Option<i32>,
    serial: Option<String>,
    found_serial: Option<String>,
    gpus: Option<Json<Vec<Gpu>>>,
}

impl AgentStream {
    pub async fn report_inventory(&mut self, inventory: Inventory) -> Result<()> {
        let mut inventory = inventory.checked()?;
        self.check_rate(Report::Inventory)?;
        let digest = Sha256::digest(serde_json::to_vec(&inventory)?).to_vec();
        if self.stored_inventory.take().as_ref() == Some(&digest) {
            return Ok(());
        }
        let (mut tx, node) = (self.write().await?, &self.node);
        sqlx::query!("update agents set inventory_sha256 = $2 where node_id = $1", node.id.uuid(), digest)
            .execute(tx.conn())
            .await?;

        // A new identity may come with new hardware. Otherwise a GPU that vanishes is broken.
        let fresh = holds::lift(&mut tx, node, HoldKind::AwaitingAgent, Uuid::nil()).await?;
        let earlier = if fresh { Vec::new() } else { gpus_of(&mut tx, node).await? };
        for old in earlier {
            if inventory.gpus.iter().all(|gpu| gpu.uuid != old.uuid) && inventory.gpus.len() < 2 * MAX_DEVICES
            {
                if !old.lost {
                    faults::record(&mut tx, node, &vanished(&old)).await?;
                }
                inventory.gpus.push(Gpu { lost: true, slices: Vec::new(), ..old });
            }
        }
        if save(&mut tx, node, &inventory).await? || fresh {
            assess(&mut tx, node).await?;
            cluster::assess(&mut tx, node).await?;
            outbox::publish(&mut tx, &StackChanged { node: node.id }).await?;
        }
        tx.commit(Exempt::Sample, ()).await
    }
}

fn vanished(gpu: &Gpu) -> Sighting {
    Sighting {
        id: Uuid::now_v7().to_string(),
        kind: FaultKind::GpuLost,
        xid: None,
        recovery: None,
        device: gpu.uuid.clone(),
        evidence: format!("Its agent no longer finds it. It was GPU {}.", gpu.index),
    }
}

impl Inventory {
    /// Numbers and ids must be in order. Text that is only shown is mended instead.
    fn checked(mut self) -> Result<Self> {
        let lengths = [
            ("gpus", self.gpus.len()),
            ("disks", self.machine.disks.len()),
            ("ports", self.machine.ports.len()),
        ];
        if let Some((field, _)) = lengths.iter().find(|(_, length)| *length > MAX_DEVICES) {
            return Err(Error::invalid(*field, format!("Report at most {MAX_DEVICES}.")));
        }
        let mut seen = HashSet::new();
        for gpu in &self.gpus {
            check_range("gpus.index", gpu.index, 0..=1023)?;
            check_range("gpus.memory_mib", gpu.memory_mib.unwrap_or(0), 0..=MAX_MEMORY_MIB)?;
            check_range("gpus.slices", gpu.slices.len(), 0..=MAX_SLICES)?;
            for uuid in [&gpu.uuid].into_iter().chain(gpu.slices.iter().map(|slice| &slice.uuid)) {
                check_identifier("gpus.uuid", uuid)?;
                if !seen.insert(uuid) {
                    return Err(Error::invalid("gpus.uuid", format!("Report {uuid} only once.")));
                }
            }
        }
        self.gpus.sort_by(|a, b| (a.index, &a.uuid).cmp(&(b.index, &b.uuid)));
        Ok(Self {
            stack: mended(&self.stack)?,
            machine: mended(&self.machine)?,
            gpus: mended(&self.gpus)?,
            ..self
        })
    }
}

/// With every text in it cut and made printable.
fn mended<T: Serialize + DeserializeOwned>(report: &T) -> Result<T> {
    fn mend(value: &mut Value) {
        match value {
            Value::String(text) => *text = printable(text, MAX_TEXT),
            Value::Array(items) => items.iter_mut().for_each(mend),
            Value::Object(fields) => fields.values_mut().for_each(mend),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(report)?;
    mend(&mut value);
    Ok(serde_json::from_value(value)?)
}

pub(crate) fn is_identifier(text: &str) -> bool {
    (1..=MAX_TEXT).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())
}

pub(crate) fn check_identifier(field: &str, text: &str) -> Result<()> {
    if is_identifier(text) {
        return Ok(());
    }
    Err(Error::invalid(field, format!("Use from 1 to {MAX_TEXT} visible ASCII characters.")))
}

/// Answers whether anything differs.
async fn save(tx: &mut WriteTx, node: &NodeKey, inventory: &Inventory) -> Result<bool> {
    let present: Vec<_> = inventory.gpus.iter().filter(|gpu| !gpu.lost).collect();
    let slices = present.iter().flat_map(|gpu| &gpu.slices).map(|slice| slice.uuid.clone());
    let devices: Vec<_> =
        present.iter().filter(|gpu| !gpu.mig_enabled).map(|gpu| gpu.uuid.clone()).chain(slices).collect();
    let stack = add_ons::complete(tx, node, inventory.stack.clone()).await?;
    let saved = sqlx::query!(
        "with saved as (
             insert into inventories as i (node_id, stack, machine, gpus, devices, host_dcgm) values ($1, $2, $3, $4, $5, $9)
             on conflict (node_id) do update set (stack, machine, gpus, devices, host_dcgm) = ($2, $3, $4, $5, $9)
             where (i.stack, i.machine, i.gpus, i.host_dcgm) is distinct from ($2, $3, $4, $9)
             returning node_id
         )
         update nodes set simulated = $6, gpus = $7, expected_gpus = coalesce(expected_gpus, nullif($8, 0))
         where id in (table saved)",
        node.id.uuid(),
        json!(stack),
        json!(inventory.machine),
        json!(inventory.gpus),
        &devices,
        inventory.simulated,
        present.len() as i32,
        inventory.gpus.len() as i32,
        inventory.stack.dcgm,
    );
    let differs = saved.execute(tx.conn()).await?.rows_affected() > 0;
    if differs {
        let gpus: Vec<_> = present.iter().map(|gpu| &gpu.uuid).collect();
        let detail = json!({ "simulated": inventory.simulated, "gpus": gpus, "stack": stack });
        tx.record(node.event("node.inventory").detail(detail)).await?;
    }
    Ok(differs)
}

pub(crate) async fn gpus_of(tx: &mut Tx, node: &NodeKey) -> Result<Vec<Gpu>> {
    let gpus = sqlx::query_scalar!(
        r#"select gpus as "gpus: Json<Vec<Gpu>>" from inventories where node_id = $1"#,
        node.id.uuid()
    );
    Ok(gpus.fetch_optional(tx.conn()).await?.unwrap_or_default().0)
}

/// For a node that has all its GPUs again, some of them new.
pub(crate) async fn forget_lost_gpus(tx: &mut WriteTx, node: &NodeKey) -> Result<()> {
    sqlx::query!(
        r#"update inventories set gpus = jsonb_path_query_array(gpus, '$[*] ? (@.lost == false)')
           where node_id = $1 and gpus @> '[{"lost": true}]'"#,
        node.id.uuid()
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// After a change to a locked node's hardware, or to what is expected of it.
pub(crate) async fn assess(tx: &mut WriteTx, node: &NodeKey) -> Result<()> {
    let expectation = Expectation::load(tx, node).await?;
    if expectation.gpus.is_some() {
        holds::set(tx, node, HoldKind::InventoryMismatch, expectation.mismatch(true).as_deref()).await?;
        validation::resume(tx, node).await?;
    }
    Ok(())
}

/// How the node falls short of what is expected, if it does.
pub(crate) async fn shortfall(tx: &mut Tx, node: &NodeKey) -> Result<Option<String>> {
    Ok(Expectation::load(tx, node).await?.mismatch(false))
}

impl Expectation {
    async fn load(tx: &mut Tx, node: &NodeKey) -> Result<Self> {
        let query = sqlx::query_as!(
            Self,
            r#"select gpu_vendor as "vendor: _", gpu_model as model, gpu_memory_gib as memory_gib, expected_gpus as count,
                      serial, machine->>'serial' as found_serial, i.gpus as "gpus?: _"
               from nodes n join pools p on p.id = pool_id left join inventories i on node_id = n.id where n.id = $1"#,
            node.id.uuid()
        );
        Ok(query.fetch_one(tx.conn()).await?)
    }

    /// A lost GPU has a fault of its own, so it can be forgiven here.
    fn mismatch(&self, forgive_lost: bool) -> Option<String> {
        let Self { vendor, model, memory_gib, .. } = self;
        let (lost, present): (Vec<_>, Vec<_>) =
            self.gpus.iter().flat_map(|gpus| &gpus.0).partition(|gpu| gpu.lost);
        let least_mib = i64::from(*memory_gib) * 1024 * LEAST_MEMORY_PERCENT / 100;
        let fits = |gpu: &Gpu| {
            gpu.vendor == *vendor
                && names_model(&gpu.model, model)
                && gpu.memory_mib.is_some_and(|mib| mib >= least_mib)
        };
        if let Some(gpu) = present.iter().find(|gpu| !fits(gpu)) {
            let memory = gpu.memory_mib.map_or("unknown memory".to_owned(), |mib| format!("{mib} MiB"));
            return Some(format!(
                "GPU {} is {} with {memory}, but its pool sells {vendor} {model} with {memory_gib} GiB.",
                gpu.index, gpu.model
            ));
        }
        let (found, excused) = (present.len() as i32, if forgive_lost { lost.len() as i32 } else { 0 });
        match (self.count, &self.serial, &self.found_serial) {
            _ if found + excused == 0 => Some("Its agent finds no GPUs.".to_owned()),
            (Some(count), ..) if !(found..=found + excused).contains(&count) => {
                Some(format!("Its agent finds {found} working GPUs, and {count} are expected."))
            }
            (_, Some(serial), Some(found)) if !serial.eq_ignore_ascii_case(found) => {
                Some(format!("Its serial number is {found}, and {serial} was imported."))
            }
            _ => None,
        }
    }
}

/// By whole words, since an L40S is no `l4` and an A100 no `a10`.
fn names_model(product: &str, model: &str) -> bool {
    let has =
        |wanted| product.split(|c: char| !c.is_alphanumeric()).any(|word| word.eq_ignore_ascii_case(wanted));
    model.split('-').all(has)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(product: &str, memory_mib: i64, model: &str, memory_gib: i32) -> bool {
        let gpus = json!([{
            "uuid": "GPU-1", "index": 0, "vendor": "nvidia", "model": product, "memory_mib": memory_mib,
            "lost": false, "mig_enabled": false, "slices": [],
        }]);
        let (vendor, gpus) = (GpuVendor::Nvidia, serde_json::from_value(gpus).unwrap());
        let expectation = Expectation {
            vendor,
            model: model.into(),
            memory_gib,
            count: Some(1),
            serial: None,
            found_serial: None,
            gpus,
        };
        expectation.mismatch(false).is_none()
    }

    #[test]
    fn a_model_is_matched_by_whole_words() {
        assert!(fits("NVIDIA A100-SXM4-80GB", 81_920, "a100", 80));
        assert!(fits("NVIDIA A100-SXM4-80GB", 81_920, "a100-80gb", 80));
        assert!(!fits("NVIDIA A100-SXM4-80GB", 81_920, "a10", 24));
        assert!(!fits("NVIDIA L40S", 46_068, "l4", 24));
    }

    #[test]
    fn reserved_memory_is_forgiven_but_a_smaller_variant_is_not() {
        assert!(fits("NVIDIA L40S", 46_068, "l40s", 48));
        assert!(!fits("NVIDIA A100-SXM4-40GB", 40_960, "a100", 80));
    }
}
