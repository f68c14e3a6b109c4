//! The node's faults: gathering them from every source, and remembering them through restarts.

pub(crate) mod kernel_log;
pub(crate) mod kmsg;
pub(crate) mod ledger;
pub(crate) mod probes;

use std::{
    io,
    path::{Path, PathBuf},
};

use berth_agent_proto::v1::Fault;
use kmsg::Kmsg;
use ledger::Ledger;
use parking_lot::Mutex;
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::{
    Attempt, Reports,
    state::{Draft, off_thread, read_json},
};

const FILE: &str = "faults.json";

#[derive(Serialize, Deserialize)]
struct Stored<L> {
    ledger: L,
    /// Protobuf in hex.
    unrecorded: Vec<String>,
}

pub(crate) struct Health {
    ledger: Mutex<Ledger>,
    log: Mutex<Log>,
    root: PathBuf,
    state_dir: Option<PathBuf>,
    /// What the file holds.
    saved: tokio::sync::Mutex<Vec<u8>>,
}

struct Log {
    kmsg: Option<Kmsg>,
    /// With no memory of resets, the agent cannot tell which of the log's old faults were mended.
    skip_history: bool,
}

impl Health {
    /// Raises again what the server had not recorded. Without `state_dir`, nothing is remembered.
    pub(crate) fn load(root: &Path, state_dir: Option<&Path>, boot_id: &str, reports: &Reports) -> Self {
        let stored = state_dir.map_or(Ok(None), |directory| read_json::<Stored<Ledger>>(directory, FILE));
        let stored = stored.unwrap_or_else(|error| {
            tracing::warn!(%error, "cannot read {FILE}, and so begins it anew");
            None
        });
        let log = Log { kmsg: None, skip_history: stored.is_none() };
        let Stored { mut ledger, unrecorded } =
            stored.unwrap_or(Stored { ledger: Ledger::default(), unrecorded: Vec::new() });
        ledger.enter_boot(boot_id);
        for fault in
            unrecorded.iter().filter_map(|text| Fault::decode(hex::decode(text).ok()?.as_slice()).ok())
        {
            reports.raise(fault);
        }
        Self {
            ledger: Mutex::new(ledger),
            log: Mutex::new(log),
            root: root.to_owned(),
            state_dir: state_dir.map(Path::to_owned),
            saved: tokio::sync::Mutex::default(),
        }
    }

    /// Changes or consults the ledger, and reports the faults that come of it.
    pub(crate) fn with<T>(&self, reports: &Reports, change: impl FnOnce(&mut Ledger) -> T) -> T {
        let mut ledger = self.ledger.lock();
        let result = change(&mut ledger);
        for fault in ledger.raised.drain(..) {
            tracing::info!(device = fault.device, evidence = ?fault.evidence, "found a fault");
            if !reports.raise(fault) {
                tracing::warn!("dropped it, as too many faults are waiting for the server");
            }
        }
        result
    }

    /// Catches up with the kernel's log.
    pub(crate) async fn read_log(&self, reports: &Reports) -> Attempt {
        while self.read_some(reports).map_err(|error| format!("cannot read /dev/kmsg: {error}"))? {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    fn read_some(&self, reports: &Reports) -> io::Result<bool> {
        let mut log = self.log.lock();
        let mut kmsg = log.kmsg.take().map_or_else(|| Kmsg::open(&self.root), Ok)?;
        let more = self.with(reports, |ledger| {
            kmsg.read(
                |record, event| {
                    if log.skip_history { ledger.skip(record) } else { ledger.logged(record, event) }
                },
            )
        })?;
        *log = Log { kmsg: Some(kmsg), skip_history: log.skip_history && more };
        Ok(more)
    }

    /// Writes the file if anything has changed.
    pub(crate) async fn save(&self, reports: &Reports) -> io::Result<()> {
        let Some(directory) = self.state_dir.clone() else { return Ok(()) };
        let mut saved = self.saved.lock().await;
        let bytes = self.with(reports, |ledger| {
            let faults = reports.unrecorded_faults();
            let unrecorded = faults.iter().map(|fault| hex::encode(fault.encode_to_vec())).collect();
            serde_json::to_vec(&Stored { ledger, unrecorded })
        })?;
        if bytes != *saved {
            *saved = off_thread(move || Draft::create(&directory)?.save(FILE, &bytes, true).map(|()| bytes))
                .await?;
        }
        Ok(())
    }
}
