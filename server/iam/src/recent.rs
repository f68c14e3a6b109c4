//! Callers whose token was looked up a moment ago.
//!
//! An answer is used again only if a read of the database's access epoch, begun after the request
//! arrived, shows that nothing about access has changed. So a revocation still counts from the very
//! next request, on every replica, and requests that arrive together share that one read.

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use berth_kernel::{Identity, Result, Verifier};
use hashlink::LruCache;
use parking_lot::Mutex;

/// What ends by the clock, such as a token that expires, can be noticed this much late.
const KEPT_FOR: Duration = Duration::from_secs(1);
const MAX_KEPT: usize = 4096;

/// A token's hash, and the address that it came from.
pub(crate) type Key = (Vec<u8>, Option<IpAddr>);

#[derive(Clone)]
pub(crate) struct Answer {
    pub(crate) identity: Arc<Identity>,
    pub(crate) epoch: i64,
    pub(crate) asked_at: Instant,
}

pub(crate) struct Recent {
    answers: Mutex<LruCache<Key, Answer>>,
    /// The latest epoch that was read, and when that read began.
    epoch: tokio::sync::Mutex<Option<(i64, Instant)>>,
}

impl Recent {
    pub(crate) fn new() -> Self {
        Self { answers: Mutex::new(LruCache::new(MAX_KEPT)), epoch: tokio::sync::Mutex::new(None) }
    }

    pub(crate) async fn get(&self, verifier: &Verifier, key: &Key) -> Result<Option<Arc<Identity>>> {
        let kept =
            self.answers.lock().get(key).filter(|answer| answer.asked_at.elapsed() < KEPT_FOR).cloned();
        let Some(answer) = kept else { return Ok(None) };
        Ok((answer.epoch == self.epoch(verifier).await?).then_some(answer.identity))
    }

    pub(crate) fn keep(&self, key: Key, answer: Answer) {
        self.answers.lock().insert(key, answer);
    }

    async fn epoch(&self, verifier: &Verifier) -> Result<i64> {
        let arrived = Instant::now();
        let mut latest = self.epoch.lock().await;
        if let Some((epoch, _)) = latest.filter(|&(_, began)| began > arrived) {
            return Ok(epoch);
        }
        let mut connection = verifier.connection().await?;
        let began = Instant::now();
        let epoch = sqlx::query_scalar!("select epoch from access_epoch").fetch_one(&mut *connection).await?;
        *latest = Some((epoch, began));
        Ok(epoch)
    }
}
