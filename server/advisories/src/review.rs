//! The one way to change verdicts.

use berth_kernel::{Result, WriteTx};
use berth_types::AdvisoryId;
use uuid::Uuid;

use crate::{alerts, baselines, service, stacks, verdicts};

const LOCK: Uuid = Uuid::from_bytes(*b"advisory reviews");

/// A write that holds the lock, and knows what each node runs.
pub(crate) struct Review {
    pub(crate) tx: WriteTx,
    /// Orders its changes among all others.
    step: i64,
}

impl Review {
    pub(crate) async fn begin(mut tx: WriteTx) -> Result<Self> {
        tx.lock(&[LOCK]).await?;
        let step = sqlx::query_scalar!(r#"select nextval('advisory_steps') as "step!""#);
        let step = step.fetch_one(tx.conn()).await?;
        if service::nodes_have_changed(&mut tx).await? {
            let new = stacks::catch_up(&mut tx, step).await?;
            if !new.is_empty() {
                verdicts::renew(&mut tx, step, None, &new).await?;
            }
        }
        Ok(Self { tx, step })
    }

    /// After a change to the advisory or to its judgements.
    pub(crate) async fn judge_anew(&mut self, advisory: AdvisoryId) -> Result<()> {
        let stacks = stacks::in_use(&mut self.tx).await?;
        verdicts::renew(&mut self.tx, self.step, Some(advisory), &stacks).await
    }

    pub(crate) async fn conclude(mut self) -> Result<WriteTx> {
        baselines::enforce(&mut self.tx).await?;
        alerts::take_stock(&mut self.tx).await?;
        Ok(self.tx)
    }

    /// [`Review::conclude`] for a change that may move a deadline.
    pub(crate) async fn conclude_and_wake(self) -> Result<WriteTx> {
        let mut tx = self.conclude().await?;
        service::wake(&mut tx).await.map(|()| tx)
    }
}
