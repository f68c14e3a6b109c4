//! Limits on how much one party has under way at once, which each replica keeps for itself.

use std::{collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

use crate::{Error, Result};

type Lines<K> = Arc<Mutex<HashMap<K, Line>>>;

/// Each key has a line of its own, so a long one delays no other.
pub struct Turns<K> {
    lines: Lines<K>,
    at_once: usize,
    longest: usize,
}

struct Line {
    room: Arc<Semaphore>,
    length: usize,
}

/// It lasts until it is dropped.
#[must_use]
pub struct Turn<K: Hash + Eq> {
    lines: Lines<K>,
    key: K,
    _permit: Option<OwnedSemaphorePermit>,
}

impl<K: Hash + Eq + Clone> Turns<K> {
    /// `at_once` have their turn, and `waiting` more wait for it. A limit that is not `enforced` allows everything.
    pub fn new(enforced: bool, at_once: usize, waiting: usize) -> Self {
        let at_once = if enforced { at_once } else { Semaphore::MAX_PERMITS };
        Self { lines: Arc::default(), at_once, longest: at_once.saturating_add(waiting) }
    }

    /// Refuses at once if the line is full.
    pub async fn take(&self, key: K) -> Result<Turn<K>> {
        let room = {
            let mut lines = self.lines.lock();
            let new = || Line { room: Arc::new(Semaphore::new(self.at_once)), length: 0 };
            let line = lines.entry(key.clone()).or_insert_with(new);
            if line.length >= self.longest {
                return Err(Error::TooFast { retry_after: Duration::ZERO });
            }
            line.length += 1;
            line.room.clone()
        };
        // Made first, so that one who stops waiting leaves the line too.
        let mut turn = Turn { lines: self.lines.clone(), key, _permit: None };
        turn._permit = Some(room.acquire_owned().await.map_err(Error::internal)?);
        Ok(turn)
    }
}

impl Turns<()> {
    /// [`Turns::take`] in the one line of all callers, where it is nobody's fault that it is full.
    pub async fn take_shared(&self) -> Result<Turn<()>> {
        self.take(()).await.map_err(busy)
    }

    /// For a caller that gives up after a while. In a line longer than that, each would get its turn just too late to
    /// finish, and none would.
    pub async fn take_within(&self, patience: Duration) -> Result<Turn<()>> {
        timeout(patience, self.take_shared()).await.map_err(busy)?
    }
}

fn busy<E>(_: E) -> Error {
    Error::Unavailable("The server is busy. Try again in a moment.".to_owned())
}

impl<K: Hash + Eq> Drop for Turn<K> {
    fn drop(&mut self) {
        let mut lines = self.lines.lock();
        match lines.get_mut(&self.key) {
            Some(line) if line.length > 1 => line.length -= 1,
            _ => drop(lines.remove(&self.key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_full_line_refuses_its_own_and_delays_no_other() {
        let turns = Turns::new(true, 1, 1);
        let now = |key| turns.take(key).now_or_never();
        let first = now("noisy").unwrap().unwrap();
        assert!(now("noisy").is_none(), "it waits, and here gives up");
        let mut second = Box::pin(turns.take("noisy"));
        assert!(second.as_mut().now_or_never().is_none());
        assert!(matches!(now("noisy"), Some(Err(Error::TooFast { .. }))));
        assert!(matches!(now("quiet"), Some(Ok(_))));
        drop(first);
        assert!(matches!(second.now_or_never(), Some(Ok(_))));
        assert!(turns.lines.lock().is_empty());
    }

    #[tokio::test]
    async fn one_who_has_waited_too_long_is_refused_and_leaves_the_line() {
        let turns = Turns::new(true, 1, usize::MAX);
        let first = turns.take_within(Duration::ZERO).await.unwrap();
        assert!(matches!(turns.take_within(Duration::from_millis(1)).await, Err(Error::Unavailable(_))));
        drop(first);
        assert!(turns.lines.lock().is_empty());
    }
}
