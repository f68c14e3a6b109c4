//! The calendar for whoever only looks. Reading a large fleet's takes Postgres tens of milliseconds, and anyone can
//! ask for the price list, so its readers share one reading for a moment. Nothing is sold on its word.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use berth_kernel::{Result, Tx};
use tokio::sync::Mutex;

use super::Picture;
use crate::Compute;

const FRESH_FOR: Duration = Duration::from_secs(1);
/// A fleet with fewer nodes is read every time.
const LARGE: usize = 256;

/// The latest reading of a large fleet, and when it was asked for.
#[derive(Default)]
pub(crate) struct Shown(Mutex<Option<(Instant, Arc<Picture>)>>);

impl Shown {
    async fn get(&self, now: Instant, read: impl Future<Output = Result<Picture>>) -> Result<Arc<Picture>> {
        let kept = self.0.lock().await;
        if let Some((_, picture)) = kept.as_ref().filter(|(at, _)| now.duration_since(*at) < FRESH_FOR) {
            return Ok(picture.clone());
        }
        // The others wait for this reading only if it will serve them too.
        let kept = Some(kept).filter(|kept| kept.is_some());
        let picture = Arc::new(read.await?);
        let mut kept = match kept {
            Some(kept) => kept,
            None => self.0.lock().await,
        };
        *kept = (picture.calendar.nodes().len() >= LARGE).then(|| (now, picture.clone()));
        Ok(picture)
    }
}

impl Compute {
    pub(crate) async fn calendar_to_show(&self, tx: &mut Tx) -> Result<Arc<Picture>> {
        self.shared.shown.get(Instant::now(), self.calendar(tx)).await
    }
}

#[cfg(test)]
mod tests {
    use berth_planner::{Calendar, Node};

    use super::*;

    /// How many nodes are shown at each of some times, in milliseconds, when the fleet really has so many.
    async fn seen<const N: usize>(fleet: [(u64, usize); N]) -> Vec<usize> {
        let (shown, start, mut seen) = (Shown::default(), Instant::now(), Vec::new());
        for (time, nodes) in fleet {
            let nodes = vec![(Node::default(), Vec::new()); nodes];
            let calendar = Calendar::new(Calendar::default().timing, Vec::new(), nodes);
            let read = async { Ok(Picture { calendar, ..Picture::default() }) };
            let picture = shown.get(start + Duration::from_millis(time), read).await.unwrap();
            seen.push(picture.calendar.nodes().len());
        }
        seen
    }

    #[tokio::test]
    async fn only_a_large_fleet_is_shown_as_it_was_and_for_less_than_a_second() {
        assert_eq!(seen([(0, 254), (1, 255), (2, 256)]).await, [254, 255, 256]);
        assert_eq!(
            seen([(0, 256), (999, 257), (1000, 258), (2000, 3), (2001, 4)]).await,
            [256, 256, 258, 3, 4]
        );
    }
}
