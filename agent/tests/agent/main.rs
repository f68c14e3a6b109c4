//! The agent against mocks of everything around it: the gateway, the kubelet, sysfs and the vendors' tools.

#![allow(clippy::unwrap_used)]

mod captures;
mod gateway;
mod kubelet;
mod machine;
mod program;
mod servicing;
mod simulated;
mod stream;
mod updates;
mod watching;

use std::time::Duration;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

async fn until(condition: impl Fn() -> bool) {
    let holds = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, holds).await.unwrap();
}
