//! When a task that keeps up with something runs again.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use crate::Subscription;

pub struct Pace {
    pub prompt: Subscription,
    /// The least pause between two runs, however many prompts come. A failure is tried again after ten.
    pub gap: Duration,
    /// With no prompt, it runs this often.
    pub period: Duration,
}

impl Pace {
    /// `run` answers whether it succeeded.
    pub(crate) async fn keep<F: Future<Output = bool>>(mut self, mut run: impl FnMut() -> F) {
        loop {
            let due = Instant::now() + self.period;
            if run().await {
                sleep(self.gap.min(self.period)).await;
                timeout_at(due, self.prompt.wait()).await.ok();
            } else {
                sleep((10 * self.gap).min(self.period)).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::ready;

    use tokio::sync::{mpsc, watch};

    use super::*;

    #[tokio::test]
    async fn it_runs_at_once_then_for_a_prompt_and_after_a_failure_unprompted() {
        let (gap, prompter) = (Duration::from_millis(5), watch::Sender::new(()));
        let pace = Pace { prompt: prompter.subscribe().into(), gap, period: Duration::from_hours(1) };
        let ((ran, mut runs), mut outcomes) = (mpsc::unbounded_channel(), [true, false].into_iter());
        tokio::spawn(pace.keep(move || {
            ran.send(Instant::now()).unwrap();
            ready(outcomes.next().unwrap_or(true))
        }));
        let first = runs.recv().await.unwrap();
        (0..100).for_each(|_| prompter.send_replace(()));
        let (prompted, retried) = (runs.recv().await.unwrap(), runs.recv().await.unwrap());
        assert!(prompted - first >= gap && retried - prompted >= 10 * gap);
        let more = timeout_at(retried + 4 * gap, runs.recv()).await;
        assert!(more.is_err(), "one run answered all the prompts");
    }
}
