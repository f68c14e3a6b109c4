//! Wake-ups between tasks and replicas. They carry no state and may be lost, so whoever listens
//! also looks for itself now and then.
//!
//! `NOTIFY` inside a transaction would serialise commits, so signals are sent after the commit,
//! and coalesced.

use std::{collections::HashSet, time::Duration};

use berth_types::{OrgId, ReplicaId};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgListener;
use tokio::sync::{Notify, broadcast};

use crate::{Result, Store};

const CHANNEL: &str = "berth";
const COALESCE: Duration = Duration::from_millis(20);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Signal {
    /// This queue has work that is due.
    Work(String),
    /// Something changed that this org can see.
    Org(OrgId),
}

pub struct Subscription(broadcast::Receiver<Signal>);

impl Subscription {
    /// Returns when `wanted` has been sent, or may have been missed.
    pub async fn wait_for(&mut self, wanted: &Signal) {
        loop {
            match self.0.recv().await {
                Ok(signal) if signal != *wanted => {}
                Err(broadcast::error::RecvError::Closed) => std::future::pending().await,
                // One look at the database answers everything that was sent before it.
                _ => return self.0 = self.0.resubscribe(),
            }
        }
    }
}

pub(crate) struct Signals {
    local: broadcast::Sender<Signal>,
    unsent: Mutex<HashSet<Signal>>,
    has_unsent: Notify,
}

impl Signals {
    pub(crate) fn new() -> Self {
        Self { local: broadcast::Sender::new(4096), unsent: Mutex::default(), has_unsent: Notify::new() }
    }

    pub(crate) fn subscribe(&self) -> Subscription {
        Subscription(self.local.subscribe())
    }

    pub(crate) fn send(&self, signals: impl IntoIterator<Item = Signal>) {
        for signal in signals {
            self.deliver(signal.clone());
            self.unsent.lock().insert(signal);
            self.has_unsent.notify_one();
        }
    }

    /// To this replica alone.
    pub(crate) fn deliver(&self, signal: Signal) {
        // It fails only when nobody is listening.
        self.local.send(signal).ok();
    }
}

/// Passes this replica's signals to the others, until the database fails.
pub(crate) async fn forward(store: &Store) -> Result<()> {
    let signals = store.signals();
    loop {
        signals.has_unsent.notified().await;
        let unsent = std::mem::take(&mut *signals.unsent.lock());
        let payloads = unsent.iter().map(|signal| serde_json::to_string(&(store.replica(), signal)));
        let payloads = payloads.collect::<Result<Vec<_>, _>>()?;
        sqlx::query!(
            "select count(pg_notify($1, payload)) from unnest($2::text[]) payload",
            CHANNEL,
            &payloads
        )
        .fetch_one(store.pool())
        .await?;
        tokio::time::sleep(COALESCE).await;
    }
}

/// Delivers the other replicas' signals here, until the database fails.
pub(crate) async fn listen(store: &Store) -> Result<()> {
    let mut listener = PgListener::connect_with(store.own_pool()).await?;
    listener.listen(CHANNEL).await?;
    loop {
        match serde_json::from_str::<(ReplicaId, Signal)>(listener.recv().await?.payload()) {
            Ok((sender, signal)) if sender != store.replica() => store.signals().deliver(signal),
            // Our own, or a kind from a newer replica.
            _ => {}
        }
    }
}
