//! Commands for agents. They wait in the database, and whichever replica holds the node's stream
//! delivers them, again and again until they are answered.

use std::time::Duration;

use berth_kernel::{Exempt, Pace, Result, Signal, Tasks, Tx, WriteTx};
use berth_types::{CommandId, Component, Version, printable};
use berth_wire::health::Check;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::types::Json;

use crate::{AgentStream, Fleet, cleaning, nodes::NodeKey, receipts::SignedReceipt, validation};

const MAX_FAILURE_TEXT: usize = 1000;
/// Every stream that opens asks for a look, and a whole fleet can open them at once.
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

berth_types::text_enum! {
    /// Everything that Berth can ask of an agent. None of them runs a program of the server's choosing.
    CommandKind {
        Wipe = "wipe",
        Reset = "reset",
        Partition = "partition",
        Validate = "validate",
        Reboot = "reboot",
        Update = "update",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub id: CommandId,
    /// Counts from 1, and rises when a failed command is run again.
    pub attempt: i32,
    pub kind: CommandKind,
    /// Of a wipe. An empty list means all that no pod holds.
    pub devices: Vec<String>,
    /// Of a partition.
    pub slices: Vec<Placement>,
    /// Of an update.
    pub target: Option<Target>,
    pub traceparent: Option<String>,
}

/// All that an agent is told of an update. How it is installed is the node's own business.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub component: Component,
    pub version: Version,
}

/// A MIG slice, and its first memory slot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub profile: String,
    pub start: i32,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub command: CommandId,
    pub attempt: i32,
    pub outcome: Result<(), String>,
    pub receipts: Vec<SignedReceipt>,
    pub checks: Vec<Check>,
    pub wants_reboot: bool,
}

/// One signal for all nodes, since one look serves them all.
fn signal() -> Signal {
    Signal::Work("agent commands".to_owned())
}

/// Has every replica look for commands to deliver, if `tx` commits.
pub(crate) fn announce(tx: &mut WriteTx) {
    tx.signal(signal());
}

/// For any kind but a wipe or an update, which [`cleaning::request`] and [`request_update`] ask for. The node is announced when it answers.
pub async fn request(
    tx: &mut WriteTx,
    node: &NodeKey,
    kind: CommandKind,
    slices: &[Placement],
) -> Result<CommandId> {
    insert(tx, node, kind, slices, None).await
}

pub async fn request_update(tx: &mut WriteTx, node: &NodeKey, target: &Target) -> Result<CommandId> {
    insert(tx, node, CommandKind::Update, &[], Some(target)).await
}

async fn insert(
    tx: &mut WriteTx,
    node: &NodeKey,
    kind: CommandKind,
    slices: &[Placement],
    target: Option<&Target>,
) -> Result<CommandId> {
    let id = CommandId::generate();
    sqlx::query!(
        "insert into commands (id, node_id, kind, slices, target, traceparent) values ($1, $2, $3, $4, $5, $6)",
        id.uuid(),
        node.id.uuid(),
        kind.as_str(),
        json!(slices),
        target.map(|target| json!(target)),
        berth_telemetry::traceparent(),
    )
    .execute(tx.conn())
    .await?;
    let detail = json!({ "command": id, "kind": kind, "reason": format!("Its agent was asked to {kind}.") });
    tx.record(node.event("node.command").detail(detail)).await?;
    announce(tx);
    Ok(id)
}

/// So that a node which comes back later does not run what is no longer wanted.
pub async fn withdraw(tx: &mut WriteTx, command: CommandId) -> Result<()> {
    sqlx::query!(
        "update commands set state = 'withdrawn' where id = $1 and state = 'pending'",
        command.uuid()
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// `None` until it is answered.
pub async fn outcome(tx: &mut Tx, command: CommandId) -> Result<Option<Result<(), String>>> {
    let answered = sqlx::query_scalar!(
        "select failure from commands where id = $1 and state in ('done', 'failed')",
        command.uuid()
    );
    Ok(answered.fetch_optional(tx.conn()).await?.map(|failure| failure.map_or(Ok(()), Err)))
}

/// How many validations connected agents have yet to answer.
pub async fn validations_under_way(tx: &mut Tx) -> Result<i64> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from commands join agents using (node_id) join nodes n on n.id = node_id
           where kind = 'validate' and state = 'pending' and stream_id is not null
             and last_sign_at is null and silent_since is null"#
    );
    Ok(count.fetch_one(tx.conn()).await?)
}

/// Feeds this replica's streams. A command that stays unanswered is sent again.
pub(crate) fn start(fleet: &Fleet, tasks: &Tasks) {
    let period = fleet.settings.heartbeat_period();
    let pace = Pace { prompt: fleet.store.subscribe(signal()), gap: BETWEEN_LOOKS, period };
    tasks.prompted("agent commands", pace, fleet, offer_pending);
    tasks.every("repeated commands", 2 * period, fleet, |fleet| async move {
        fleet.presence.forget_sent_commands();
        Ok(())
    });
}

/// A wipe waits until the kubelet has let go of the pod's devices, and while a fault would make it fail.
async fn offer_pending(fleet: Fleet) -> Result<()> {
    let pending = sqlx::query!(
        r#"select a.stream_id as "stream!", c.id, c.attempt, c.kind as "kind: CommandKind",
                  c.slices as "slices: Json<Vec<Placement>>", c.target as "target: Json<Target>", c.traceparent,
                  array(
                      select distinct device from holdings h join inventories i using (node_id)
                      where h.pod = c.pod and h.node_id = c.node_id and device = any(i.devices)
                  ) as "devices!"
           from commands c join agents a on a.node_id = c.node_id
           where c.state = 'pending' and a.replica_id = $1 and a.last_sign_at is null
             and not exists (select from holdings h where h.pod = c.pod and h.node_id = c.node_id and not ended)
             and (c.kind <> 'wipe' or not exists (
                 select from faults where node_id = c.node_id and resolved_at is null and class <> 'validate'
             ))
           order by c.id"#,
        fleet.store.replica().uuid(),
    )
    .fetch_all(fleet.store.read_as_system("fleet").await?.conn())
    .await?;
    for row in pending {
        let (id, devices, target) = (row.id.into(), row.devices, row.target.map(|target| target.0));
        fleet.presence.offer(
            row.stream,
            Command {
                id,
                attempt: row.attempt,
                kind: row.kind,
                devices,
                slices: row.slices.0,
                target,
                traceparent: row.traceparent,
            },
        );
    }
    Ok(())
}

impl AgentStream {
    /// Only the first answer to an attempt counts, and only from the node that was asked.
    pub async fn answer(&self, mut answer: Answer) -> Result<()> {
        let (mut tx, node) = (self.write().await?, &self.node);
        let asked = sqlx::query!(
            r#"select kind as "kind: CommandKind", pod from commands
               where id = $1 and node_id = $2 and attempt = $3 and state = 'pending' for update"#,
            answer.command.uuid(),
            node.id.uuid(),
            answer.attempt,
        );
        let Some(asked) = asked.fetch_optional(tx.conn()).await? else {
            return tx.commit(Exempt::NoChange, ()).await;
        };
        answer.outcome = answer.outcome.map_err(|text| printable(&text, MAX_FAILURE_TEXT));
        let (command, wants_reboot) = (answer.command, answer.wants_reboot);
        let outcome = match asked.kind {
            CommandKind::Wipe => {
                let pod = asked.pod.unwrap_or_default();
                let Some(outcome) = cleaning::conclude(&mut tx, self, &pod, answer).await? else {
                    return tx.commit(Exempt::Bookkeeping, ()).await;
                };
                outcome
            }
            CommandKind::Validate => validation::conclude(&mut tx, node, answer).await?,
            CommandKind::Reset | CommandKind::Partition | CommandKind::Reboot | CommandKind::Update => {
                answer.outcome
            }
        };
        let failure = outcome.err();
        sqlx::query!(
            "update commands set state = case when $2::text is null then 'done' else 'failed' end, failure = $2, wants_reboot = $3
             where id = $1",
            command.uuid(),
            failure,
            wants_reboot,
        )
        .execute(tx.conn())
        .await?;
        if asked.kind != CommandKind::Wipe || failure.is_some() {
            node.announce(&mut tx).await?;
        }
        let (action, reason) = match failure {
            None => ("node.command_done", format!("The command to {} succeeded.", asked.kind)),
            Some(text) => ("node.command_failed", format!("The command to {} failed: {text}", asked.kind)),
        };
        tx.commit(
            node.event(action).detail(json!({ "command": command, "kind": asked.kind, "reason": reason })),
            (),
        )
        .await
    }
}
