//! Which pods hold which devices. It decides what is wiped, and whose a receipt or a reading is.

use std::collections::BTreeSet;

use berth_kernel::{Error, Exempt, Result};
use sha2::{Digest, Sha256};

use crate::{AgentStream, commands, inventory::check_identifier, service::Report};

const MAX_HOLDINGS: usize = 2048;
/// A namespace, a slash and a name.
const MAX_POD_BYTES: usize = 63 + 1 + 253;

#[derive(Clone, Debug)]
pub struct Holder {
    /// `NAMESPACE/NAME`.
    pub pod: String,
    pub devices: Vec<String>,
}

pub(crate) fn check_pod(field: &str, pod: &str) -> Result<()> {
    if (1..=MAX_POD_BYTES).contains(&pod.len()) && pod.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Error::invalid(field, "Name a pod as NAMESPACE/NAME."))
}

/// Each holding is `POD DEVICE`.
pub(crate) fn digest(holdings: impl IntoIterator<Item = String>) -> Vec<u8> {
    Sha256::digest(Vec::from_iter(BTreeSet::from_iter(holdings)).join("\n")).to_vec()
}

impl AgentStream {
    /// Takes the whole list. A device's new holder gets its latest receipt, unless it has been used since.
    pub async fn report_holders(&mut self, holders: &[Holder]) -> Result<()> {
        let pairs = holders
            .iter()
            .flat_map(|holder| holder.devices.iter().map(|device| (holder.pod.clone(), device.clone())));
        let (pods, devices): (Vec<_>, Vec<_>) = pairs.take(MAX_HOLDINGS + 1).unzip();
        if pods.len() > MAX_HOLDINGS {
            return Err(Error::invalid("holders", format!("Report at most {MAX_HOLDINGS} held devices.")));
        }
        pods.iter().try_for_each(|pod| check_pod("holders.pod", pod))?;
        devices.iter().try_for_each(|device| check_identifier("holders.devices", device))?;
        self.check_rate(Report::Holders)?;
        let reported = || digest(pods.iter().zip(&devices).map(|(pod, device)| format!("{pod} {device}")));
        if self.stored_holders.take().is_some_and(|stored| stored == reported()) {
            return Ok(());
        }

        let mut tx = self.write().await?;
        let ended = sqlx::query!(
            "with held as (select distinct * from unnest($2::text[], $3::text[]) held (pod, device)),
             unclean as (select id, pod, device, ended from holdings where node_id = $1 and receipt_after is null),
             added as (
                 insert into holdings (node_id, pod, device, receipt_before)
                 select $1, pod, device, case when device not in (select device from unclean) then (
                     select id from receipts where node_id = $1 and device_after = held.device and clean
                     order by id desc limit 1
                 ) end
                 from held where (pod, device) not in (select pod, device from unclean where not ended)
             )
             update holdings set ended = true
             where id = any(array(select id from unclean where not ended and (pod, device) not in (table held)))",
            self.node.id.uuid(),
            &pods,
            &devices,
        );
        if ended.execute(tx.conn()).await?.rows_affected() > 0 {
            commands::announce(&mut tx);
        }
        tx.commit(Exempt::Sample, ()).await
    }
}
