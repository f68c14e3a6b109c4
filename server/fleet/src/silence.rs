//! Noticing that an agent has gone quiet, and that it is back.
//!
//! One replica answers for each node: the one that holds, or last held, its stream. When that
//! replica's lease ends, another takes its nodes over and gives them their full time to come back.

use std::time::Instant;

use berth_kernel::{Exempt, Result, WriteTx};
use berth_types::rfc3339;
use berth_wire::fleet::HoldKind;
use time::OffsetDateTime;

use crate::{Fleet, holds, nodes::NodeKey, presence::Verdict, samples, stream};

pub(crate) async fn sweep(fleet: &Fleet) -> Result<()> {
    // Without the database no agent can open a stream, so that time does not count against any.
    compare(fleet).await.inspect_err(|_| fleet.presence.stop_listening())
}

async fn compare(fleet: &Fleet) -> Result<()> {
    let asked_at = Instant::now();
    let mut tx = fleet.store.write_as_system("fleet").await?;
    save_last_signs(fleet, &mut tx).await?;
    take_over_orphans(fleet, &mut tx).await?;
    let own = sqlx::query!(
        r#"select n.id, n.name, n.silent_since, a.stream_id as "stream!", a.last_sign_at
           from agents a join nodes n on n.id = a.node_id where a.replica_id = $1"#,
        fleet.store.replica().uuid(),
    )
    .fetch_all(tx.conn())
    .await?;
    tx.commit(Exempt::Heartbeat, ()).await?;

    fleet.presence.align(asked_at, &own.iter().map(|row| (row.stream, row.last_sign_at)).collect::<Vec<_>>());
    for row in own {
        fleet.presence.listen(Instant::now());
        let since = match (fleet.presence.judge(row.stream), row.silent_since) {
            (Verdict::Silent { since }, None) => Some(since),
            (Verdict::Alive, Some(_)) => None,
            _ => continue,
        };
        let node = NodeKey { id: row.id.into(), name: row.name };
        let mut tx = fleet.store.write_as_system("fleet").await?;
        tx.lock_one(node.id).await?;
        if stream::counts(&mut tx, node.id, row.stream).await? {
            set(&mut tx, &node, since).await?;
        }
        tx.commit(Exempt::Heartbeat, ()).await?;
    }
    Ok(())
}

impl Fleet {
    /// Writes down when the agents of ended streams were last heard, for the replica that takes them over.
    pub async fn hand_over_streams(&self) -> Result<()> {
        let mut tx = self.store.write_as_system("fleet").await?;
        save_last_signs(self, &mut tx).await?;
        tx.commit(Exempt::Heartbeat, ()).await
    }
}

async fn save_last_signs(fleet: &Fleet, tx: &mut WriteTx) -> Result<()> {
    let (streams, last_signs) = fleet.presence.ended();
    if !streams.is_empty() {
        sqlx::query!(
            "update agents set last_sign_at = ended.at from unnest($1::uuid[], $2::timestamptz[]) ended (stream, at)
             where stream_id = ended.stream and last_sign_at is null",
            &streams,
            &last_signs,
        )
        .execute(tx.conn())
        .await?;
    }
    Ok(())
}

/// A stream that was open when its replica died counts as heard until that replica's lease ended.
async fn take_over_orphans(fleet: &Fleet, tx: &mut WriteTx) -> Result<()> {
    sqlx::query!(
        "update agents set
             stream_id = gen_random_uuid(),
             replica_id = $1,
             last_sign_at = coalesce(
                 last_sign_at,
                 (select date_trunc('second', $2::timestamptz - (now() - alive_until))
                  from replicas where id = agents.replica_id and $3),
                 $2
             )
         where node_id in (
             select node_id from agents
             where replica_id <> $1 and replica_id not in (select id from replicas where alive_until > now())
             for update skip locked
         )",
        fleet.store.replica().uuid(),
        tx.now(),
        fleet.presence.clock_runs(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Marks a locked node as silent since a business time, or as heard again.
pub(crate) async fn set(tx: &mut WriteTx, node: &NodeKey, since: Option<OffsetDateTime>) -> Result<()> {
    let update = sqlx::query!(
        "update nodes set silent_since = $2 where id = $1 and (silent_since is null) <> ($2::timestamptz is null)",
        node.id.uuid(),
        since,
    );
    if update.execute(tx.conn()).await?.rows_affected() == 0 {
        return Ok(());
    }
    if since.is_some() {
        samples::outdate(tx, node.id).await?;
    }
    let reason = since.map(|since| format!("Its agent was last heard at {}.", rfc3339(since)));
    holds::set(tx, node, HoldKind::Silent, reason.as_deref()).await
}
