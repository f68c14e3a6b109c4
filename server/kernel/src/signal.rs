//! Wake-ups between tasks and replicas. They carry no state and may be lost, so whoever listens
//! also looks for itself now and then.
//!
//! `NOTIFY` inside a transaction would serialise commits, so signals are sent after the commit,
//! and coalesced.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use berth_types::{OrgId, ReplicaId};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sqlx::postgres::PgListener;
use tokio::sync::{Notify, watch};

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

/// To one signal.
pub struct Subscription(watch::Receiver<()>);

/// For a prompt that stays within one replica.
impl From<watch::Receiver<()>> for Subscription {
    fn from(receiver: watch::Receiver<()>) -> Self {
        Self(receiver)
    }
}

impl Subscription {
    /// Returns once it has been sent, however often, since the last call or since subscribing.
    pub async fn wait(&mut self) {
        if self.0.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

pub(crate) struct Signals {
    /// Each has its own listeners, so one org's writes wake no other org's pages.
    local: Mutex<HashMap<Signal, watch::Sender<()>>>,
    unsent: Mutex<HashSet<Signal>>,
    has_unsent: Notify,
}

impl Signals {
    pub(crate) fn new() -> Self {
        Self { local: Mutex::default(), unsent: Mutex::default(), has_unsent: Notify::new() }
    }

    pub(crate) fn subscribe(&self, signal: Signal) -> Subscription {
        let mut local = self.local.lock();
        if local.len() == local.capacity() {
            local.retain(|_, listeners| !listeners.is_closed());
        }
        Subscription(local.entry(signal).or_default().subscribe())
    }

    pub(crate) fn send(&self, signals: impl IntoIterator<Item = Signal>) {
        for signal in signals {
            self.deliver(&signal);
            self.unsent.lock().insert(signal);
            self.has_unsent.notify_one();
        }
    }

    /// To this replica alone.
    pub(crate) fn deliver(&self, signal: &Signal) {
        if let Some(listeners) = self.local.lock().get(signal) {
            listeners.send_replace(());
        }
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
            Ok((sender, signal)) if sender != store.replica() => store.signals().deliver(&signal),
            // Our own, or a kind from a newer replica.
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_signal_wakes_only_its_own_listeners_and_those_who_left_are_forgotten() {
        let (signals, work) = (Signals::new(), |name: &str| Signal::Work(name.to_owned()));
        let mut listening = [signals.subscribe(work("one")), signals.subscribe(work("other"))];
        (0..1000).for_each(|n| drop(signals.subscribe(work(&n.to_string()))));
        signals.send([work("one"), work("one")]);
        let mut woken = || listening.each_mut().map(|one| one.wait().now_or_never().is_some());
        assert_eq!([woken(), woken()], [[true, false], [false, false]]);
        assert!(signals.local.lock().len() < 20);
    }
}
