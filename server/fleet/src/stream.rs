//! One connection of one agent. Its certificate decides which node it speaks for, and only a
//! node's newest stream counts.

use base64::{Engine, prelude::BASE64_STANDARD};
use berth_kernel::{Ctx, Error, Exempt, Permission, Result, Scope, WriteTx};
use berth_types::NodeId;
use time::OffsetDateTime;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::{
    Fleet,
    authority::ProvenKey,
    commands::{self, Command},
    holders,
    nodes::NodeKey,
    power,
    readings::Idle,
    service::{LONGEST_WAIT, Report},
    silence,
};

const WITHDRAWN: Error =
    Error::Unauthenticated("This certificate is no longer the node's identity. Enrol the node again.");

/// Dropping it ends the stream, which is not yet silence.
pub struct AgentStream {
    pub(crate) fleet: Fleet,
    pub(crate) id: Uuid,
    pub(crate) node: NodeKey,
    pub(crate) key: ProvenKey,
    pub(crate) certificate_pem: String,
    pub(crate) expires_at: OffsetDateTime,
    commands: mpsc::Receiver<Box<Command>>,
    /// Digests of what the database had when the stream opened, until the first report of each. An agent repeats
    /// both on every new stream, and a repeat needs no transaction.
    pub(crate) stored_inventory: Option<Vec<u8>>,
    pub(crate) stored_holders: Option<Vec<u8>>,
    pub(crate) idle: Option<Idle>,
}

impl Fleet {
    /// For an agent that has proved, in a TLS handshake, that it holds this certificate's key.
    pub async fn open_stream(&self, certificate_der: &[u8]) -> Result<AgentStream> {
        // While agents are turned away, the absence of one says nothing of its node.
        let _turn =
            self.opening.take_within(LONGEST_WAIT).await.inspect_err(|_| self.presence.stop_listening())?;
        let (key, expires_at) = self.read_certificate(certificate_der).await?.ok_or(WITHDRAWN)?;
        let (fingerprint, id) = (key.fingerprint(), Uuid::now_v7());
        let node = sqlx::query_as!(
            NodeKey,
            "select n.id, n.name from agents a join nodes n on n.id = a.node_id where a.key_sha256 = $1",
            fingerprint,
        )
        .fetch_optional(self.store.read_as_system("fleet").await?.conn())
        .await?
        .ok_or(WITHDRAWN)?;
        self.report_rate.check(&(node.id, Report::Stream))?;

        let mut tx = self.write_as_node(node.id).await?;
        let stored = sqlx::query!(
            r#"update agents a set stream_id = $2, replica_id = $3, last_sign_at = null where key_sha256 = $1
               returning inventory_sha256,
                         (select silent_since is not null or fenced from nodes where id = a.node_id) as "was_lost!",
                         array(select pod || ' ' || device from holdings
                               where node_id = a.node_id and receipt_after is null and not ended) as "holdings!""#,
            fingerprint,
            id,
            self.store.replica().uuid(),
        );
        let stored = stored.fetch_optional(tx.conn()).await?.ok_or(WITHDRAWN)?;
        if stored.was_lost {
            silence::set(&mut tx, &node, None).await?;
            power::set_fenced(&mut tx, &node, None).await?;
        }
        commands::announce(&mut tx);

        // It must be there when the announced commands are offered.
        let (commands, certificate_pem) = (self.presence.open(id), pem(certificate_der));
        let stream = AgentStream {
            fleet: self.clone(),
            id,
            node,
            key,
            certificate_pem,
            expires_at,
            commands,
            stored_inventory: stored.inventory_sha256,
            stored_holders: Some(holders::digest(stored.holdings)),
            idle: None,
        };
        tx.commit(Exempt::Heartbeat, ()).await?;
        self.presence.confirm(id);
        Ok(stream)
    }

    async fn write_as_node(&self, node: NodeId) -> Result<WriteTx> {
        let mut tx = self.store.write(&Ctx::node(node), Permission::Reconcile, Scope::Installation).await?;
        tx.lock_one(node).await?;
        Ok(tx)
    }
}

impl AgentStream {
    pub fn node_name(&self) -> &str {
        &self.node.name
    }

    /// Notes a sign of life, in memory only.
    pub fn heartbeat(&self) {
        self.fleet.presence.hear(self.id);
    }

    /// Waits for the next command. It fails once another stream has taken this one's place.
    pub async fn next_command(&mut self) -> Result<Command> {
        self.commands.recv().await.map(|command| *command).ok_or_else(superseded)
    }

    pub(crate) fn check_rate(&self, report: Report) -> Result<()> {
        self.fleet.report_rate.check(&(self.node.id, report))
    }

    /// A transaction that holds the node's lock, if this stream still counts.
    pub(crate) async fn write(&self) -> Result<WriteTx> {
        let mut tx = self.fleet.write_as_node(self.node.id).await?;
        if counts(&mut tx, self.node.id, self.id).await? { Ok(tx) } else { Err(superseded()) }
    }
}

impl Drop for AgentStream {
    fn drop(&mut self) {
        self.fleet.presence.end(self.id);
    }
}

pub(crate) async fn counts(tx: &mut WriteTx, node: NodeId, stream: Uuid) -> Result<bool> {
    let newest = sqlx::query_scalar!("select stream_id from agents where node_id = $1", node.uuid());
    Ok(newest.fetch_one(tx.conn()).await? == Some(stream))
}

fn pem(certificate_der: &[u8]) -> String {
    let lines: Vec<_> = certificate_der.chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}

fn superseded() -> Error {
    Error::conflict("superseded", "This is no longer the node's newest stream. Connect again.")
}
