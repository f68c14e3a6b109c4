//! Messages that are written in the transaction that causes them, and delivered at least once,
//! in no particular order. It is how a lower service tells a higher one. Each topic has one receiver.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use uuid::Uuid;

use crate::{
    Result, Tasks, WriteTx,
    work::{Next, Queue, SLOWEST_RETRY},
};

pub trait Message: Serialize + DeserializeOwned + Send + 'static {
    const TOPIC: &'static str;
    /// The longest pause between two tries.
    const SLOWEST_RETRY: Duration = SLOWEST_RETRY;
}

pub async fn publish<M: Message>(tx: &mut WriteTx, message: &M) -> Result<()> {
    let (payload, delay) = (serde_json::to_value(message)?, tx.announce_work(M::TOPIC));
    sqlx::query!(
        "insert into work (queue, subject, payload, traceparent, due_at)
         values ($1, $2, $3, $4, now() + make_interval(secs => $5))",
        M::TOPIC,
        Uuid::now_v7(),
        payload,
        berth_telemetry::traceparent(),
        delay,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Hands each message of the topic to `receive` until that succeeds.
pub fn deliver<S, M, F>(tasks: &Tasks, state: &S, receive: fn(S, M) -> F)
where
    S: Clone + Send + Sync + 'static,
    M: Message,
    F: Future<Output = Result<()>> + Send + 'static,
{
    let state = state.clone();
    Queue { name: M::TOPIC, concurrency: 4 }.run(tasks, M::SLOWEST_RETRY, move |item| {
        let (state, payload) = (state.clone(), item.payload.clone().unwrap_or_default());
        async move {
            let message = serde_json::from_value(payload)?;
            receive(state, message).await.map(|()| Next::Rest)
        }
    });
}
