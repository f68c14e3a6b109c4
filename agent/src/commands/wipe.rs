//! Cleaning between tenants: which devices are taken on, and the signed receipt for each.

use berth_agent_proto::{
    receipt::{KIND, Outcome, Statement},
    v1::{Holder, Inventory, Receipt},
};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, SigningKey};
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use crate::{Attempt, Device, Hardware, Step, hardware::random_id};

pub(super) async fn run<H: Hardware>(
    hardware: &H,
    named: &[String],
    key_pem: &str,
    receipts: &mut Vec<Receipt>,
) -> Attempt {
    let key = KeyPair::from_pem(key_pem).map_err(|error| format!("cannot read the node's key: {error}"))?;
    if key.algorithm() != &PKCS_ECDSA_P256_SHA256 {
        return Err(
            "the node's key cannot sign receipts, as it is not P-256; enrol the node again".to_owned()
        );
    }
    let inventory = hardware.survey().await?;
    let devices = choose(&inventory, named)?;
    hardware.begin_wipe().await;
    let mut failures: Vec<_> = hardware.wipe_scratch().await.err().into_iter().collect();
    for device in devices {
        // A cleaning takes a while, in which the kubelet may have given the next device away, or taken it back.
        let holders = hardware.holders().await?;
        check_recognised(&holders, &inventory)?;
        if device.is_held(&holders) {
            continue;
        }
        let (mut method, mut cleaned) = (Vec::new(), None);
        if let Ok(wiped) = hardware.wipe_scratch().await.map_err(|text| failures.push(text)) {
            method.extend(wiped.then_some(Step::ScratchWiped));
            match hardware.clean(device, &mut method).await {
                Ok(uuid) => cleaned = Some(uuid),
                Err(text) => failures.push(format!("{}: {text}", device.uuid())),
            }
        }
        let receipt = receipt(&key, device, &method, cleaned, H::SIMULATED);
        receipts.push(receipt.map_err(|error| format!("cannot sign a receipt: {error}"))?);
    }
    // The answer is preceded by the holders, which must be those after the wipe.
    failures.extend(hardware.holders().await.err());
    failures.dedup();
    if failures.is_empty() { Ok(()) } else { Err(failures.join("; ")) }
}

/// An id that is neither a UUID nor a name from the inventory could stand for any device.
fn check_recognised(holders: &[Holder], inventory: &Inventory) -> Attempt {
    let is_plain = |id: &&String| {
        id.starts_with("GPU-") || id.starts_with("MIG-") || inventory.gpus.iter().any(|gpu| gpu.uuid == **id)
    };
    match holders.iter().flat_map(|holder| &holder.devices).find(|id| !is_plain(id)) {
        Some(id) => {
            Err(format!("a pod holds {id:?}, which could be any device; have the device plugin use UUIDs"))
        }
        None => Ok(()),
    }
}

/// With none named, every device that can be sold: a GPU's slices, or the GPU if it has none.
fn choose<'a>(inventory: &'a Inventory, named: &[String]) -> Attempt<Vec<Device<'a>>> {
    let all = || inventory.gpus.iter().flat_map(Device::all_of);
    if let Some(missing) = named.iter().find(|name| all().all(|device| device.uuid() != *name)) {
        return Err(format!("the node has no device {missing:?}"));
    }
    let chosen = |device: &Device<'_>| match named {
        [] => device.slice.is_some() || device.gpu.slices.is_empty(),
        _ => named.iter().any(|name| name == device.uuid()),
    };
    Ok(all().filter(chosen).collect())
}

/// `cleaned` is the device's UUID after a cleaning that succeeded.
fn receipt(
    key: &KeyPair,
    device: Device<'_>,
    method: &[Step],
    cleaned: Option<String>,
    simulated: bool,
) -> Result<Receipt, Box<dyn std::error::Error + Send + Sync>> {
    let statement = serde_json::to_string(&Statement {
        kind: KIND.to_owned(),
        nonce: random_id(),
        device: device.uuid().to_owned(),
        result: if cleaned.is_some() { Outcome::Clean } else { Outcome::Failed },
        successor: cleaned.filter(|uuid| uuid != device.uuid()),
        model: match device.slice {
            Some(slice) => format!("{} MIG {}", device.gpu.model, slice.profile),
            None => device.gpu.model.clone(),
        },
        method: method.iter().map(|step| step.word().to_owned()).collect(),
        simulated,
        finished_at: OffsetDateTime::now_utc().truncate_to_second().format(&Rfc3339)?,
    })?;
    Ok(Receipt { signature: key.sign(statement.as_bytes())?, statement })
}
