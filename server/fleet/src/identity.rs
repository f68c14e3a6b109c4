//! A node's identity: trading an enrolment token for a certificate, renewing it, and revoking it.

use std::time::Duration;

use berth_kernel::{Ctx, Error, OnConstraint, Result, Tx, WriteTx, token};
use berth_types::{EnrolmentId, NodeId, PoolId, Ref, Secret, rfc3339};
use berth_wire::fleet::{HoldKind, NodeAction};
use serde_json::json;
use time::OffsetDateTime;

use crate::{
    AgentStream, Fleet,
    authority::{Certified, ProvenKey},
    cluster, estate,
    holds::{self, Wanted},
    inventory::is_identifier,
    nodes::NodeKey,
    power,
    service::LONGEST_WAIT,
    validation,
};

/// What an agent gets for its token.
#[derive(Clone, Debug)]
pub struct NodeIdentity {
    pub node: NodeId,
    pub name: String,
    pub certificate_der: Vec<u8>,
    pub certificate_pem: String,
    pub authority_pem: String,
}

impl Fleet {
    /// Uses up `token`, unless it is for all imported nodes. If the node has enrolled before, its earlier key stops working.
    pub async fn enrol(
        &self,
        token: &Secret,
        signing_request_der: &[u8],
        serial: Option<&str>,
    ) -> Result<NodeIdentity> {
        let _turn = self.enrolling.take_within(LONGEST_WAIT).await?;
        let key = ProvenKey::from_request(signing_request_der)?;
        let authority = self.authority().await?;

        let mut tx = self.store.write_as_system("enrolment").await?;
        let enrolment = sqlx::query!(
            r#"with used as (delete from enrolments where token_hash = $1 and node_name is not null returning *)
               select id as "id!", node_name, pool_id, rack
               from (table used union all select * from enrolments where token_hash = $1 and node_name is null) found
               where expires_at > now()"#,
            token::hash(token),
        )
        .fetch_optional(tx.conn())
        .await?
        .ok_or(Error::Unauthenticated("The enrolment token is unknown, used or expired. Ask an operator for a new one."))?;

        cluster::lock_roster(&mut tx).await?;
        let node = match enrolment.node_name.zip(enrolment.pool_id) {
            Some((name, pool)) => named(&mut tx, name, pool.into(), enrolment.rack.as_deref()).await?,
            None => imported(&mut tx, serial).await?,
        };
        let expires_at = self.next_expiry();
        let certificate = authority.certify_agent(node.id, &key, expires_at)?;
        let replaces = sqlx::query_scalar!(
            r#"update nodes set enrolled_at = $2 where id = $1
               returning exists (select from agents where node_id = $1) as "known!""#,
            node.id.uuid(),
            tx.now()
        );
        let replaces = replaces.fetch_one(tx.conn()).await?;
        trust_only(&mut tx, node.id, Some((&key, expires_at))).await?;
        let detail = json!({
            "enrolment": EnrolmentId::from(enrolment.id),
            "key_sha256": hex::encode(key.fingerprint()),
            "replaces_identity": replaces,
        });
        let recorded = tx.record(node.event("node.enrol").detail(detail)).await?;
        let awaiting =
            "Its agent has enrolled, but has not reported its GPUs. Start `berth-agent run` on it.";
        holds::set(&mut tx, &node, HoldKind::AwaitingAgent, Some(awaiting)).await?;
        holds::set(&mut tx, &node, HoldKind::Retired, None).await?;
        validation::require(&mut tx, &node, "It has not been validated since it enrolled.").await?;
        cluster::assess(&mut tx, &node).await?;
        tx.commit(recorded, ()).await?;

        Ok(NodeIdentity {
            node: node.id,
            name: node.name,
            certificate_der: certificate.der().to_vec(),
            certificate_pem: certificate.pem(),
            authority_pem: authority.certificate_pem.clone(),
        })
    }

    /// Cuts the node's agent off, until the node is enrolled again by name. Its instances run on.
    pub async fn revoke_certificate(&self, ctx: &Ctx, node: &Ref<NodeId>, request: NodeAction) -> Result<()> {
        let (mut tx, node) = self.manage(ctx, node).await?;
        revoke(&mut tx, &node).await?;
        let reason = "Its certificate was revoked. Enrol it again.";
        holds::set(&mut tx, &node, HoldKind::AwaitingAgent, Some(reason)).await?;
        tx.commit(node.event("node.revoke").detail(json!(request)), ()).await
    }

    /// How long until a third of a certificate's life is over.
    pub fn renewal_due_in(&self, expires_at: OffsetDateTime) -> Duration {
        let due = expires_at - self.settings.certificate_lifetime * 2 / 3;
        (due - OffsetDateTime::now_utc()).try_into().unwrap_or_default()
    }

    pub(crate) fn next_expiry(&self) -> OffsetDateTime {
        (OffsetDateTime::now_utc() + self.settings.certificate_lifetime).truncate_to_second()
    }
}

impl AgentStream {
    pub fn renewal_due_in(&self) -> Duration {
        self.fleet.renewal_due_in(self.expires_at)
    }

    /// A later certificate for the same key. The present one stays good, so an agent that
    /// misses this loses nothing.
    pub async fn renew_certificate(&mut self) -> Result<Certified> {
        let expires_at = self.fleet.next_expiry();
        let certified = self.fleet.certify_agent(self.node.id, &self.key).await?;
        let mut tx = self.write().await?;
        sqlx::query!(
            "update agents set certificate_expires_at = $2 where node_id = $1",
            self.node.id.uuid(),
            expires_at
        )
        .execute(tx.conn())
        .await?;
        tx.commit(self.node.event("node.renew").detail(json!({ "expires_at": rfc3339(expires_at) })), ())
            .await?;
        (self.expires_at, self.certificate_pem) = (expires_at, certified.certificate_pem.clone());
        Ok(certified)
    }
}

/// Finds or makes the node, and locks it.
async fn named(tx: &mut WriteTx, name: String, pool: PoolId, rack: Option<&str>) -> Result<NodeKey> {
    let known =
        sqlx::query_scalar!("select id from nodes where name = $1", name).fetch_optional(tx.conn()).await?;
    let node = NodeKey { id: known.map_or_else(NodeId::generate, Into::into), name };
    tx.lock_one(node.id).await?;
    check_pool_change(tx, &node.name, pool).await?;
    let rack = match rack {
        Some(rack) => Some(estate::rack_near(tx, pool, rack).await?.uuid()),
        None => None,
    };
    sqlx::query!(
        "insert into nodes (id, name, pool_id, rack_id) values ($1, $2, $3, $4)
         on conflict (id) do update set pool_id = $3, rack_id = coalesce($4, nodes.rack_id)",
        node.id.uuid(),
        node.name,
        pool.uuid(),
        rack,
    )
    .execute(tx.conn())
    .await?;
    Ok(node)
}

/// Only a node that has never had an agent, so that a token which many machines hold can take over none.
async fn imported(tx: &mut WriteTx, serial: Option<&str>) -> Result<NodeKey> {
    let serial = serial.filter(|serial| is_identifier(&serial.replace(' ', "_"))).ok_or_else(|| {
        Error::invalid("serial", "This token knows nodes by their serial number, and the agent found none.")
    })?;
    let waiting = sqlx::query_as!(
        NodeKey,
        "select id, name from nodes n where upper(serial) = upper($1) and not exists (select from agents where node_id = n.id)",
        serial
    );
    let node = waiting.fetch_optional(tx.conn()).await?.ok_or_else(|| {
        let detail = format!(
            "No imported node with the serial number {serial} waits to enrol. Import it, or enrol it by name."
        );
        Error::invalid("serial", detail)
    })?;
    tx.lock_one(node.id).await.map(|()| node)
}

/// Takes a locked node out of the fleet. Its history stays, and enrolling it by name brings it back.
pub async fn retire(tx: &mut WriteTx, node: &NodeKey, reason: &str) -> Result<()> {
    revoke(tx, node).await?;
    power::forget(tx, node.id).await?;
    berth_kernel::outbox::publish(tx, &crate::StackChanged { node: node.id }).await?;
    sqlx::query!("update nodes set rack_id = null, position = null where id = $1", node.id.uuid())
        .execute(tx.conn())
        .await?;
    holds::place(tx, node, Wanted { drains: true, ..Wanted::of(HoldKind::Retired, reason) }).await.map(drop)
}

/// From now on no agent speaks for the locked node, and no token that is out can enrol it.
async fn revoke(tx: &mut WriteTx, node: &NodeKey) -> Result<()> {
    sqlx::query!("delete from enrolments where node_name = $1", node.name).execute(tx.conn()).await?;
    trust_only(tx, node.id, None).await
}

/// The earlier agent's stream gives way to one that nobody holds, so the node falls silent unless
/// a new agent comes.
async fn trust_only(tx: &mut WriteTx, node: NodeId, key: Option<(&ProvenKey, OffsetDateTime)>) -> Result<()> {
    sqlx::query!(
        "insert into agents (node_id, key_sha256, certificate_expires_at) values ($1, $2, $3)
         on conflict (node_id) do update set
             key_sha256 = $2,
             certificate_expires_at = $3,
             inventory_sha256 = null,
             stream_id = case when agents.stream_id is not null then gen_random_uuid() end,
             last_sign_at = $4",
        node.uuid(),
        key.map(|(key, _)| key.fingerprint()),
        key.map(|(_, expires_at)| expires_at),
        tx.now(),
    )
    .execute(tx.conn())
    .await
    .on_constraint("agents_key", || Error::invalid("csr", "Another node has this key. Make a new one."))?;
    Ok(())
}

/// A node may carry instances that were sold from its pool. So it moves to another only if its
/// cluster has let it go, or if it does not fit the pool that it is in.
pub(crate) async fn check_pool_change(tx: &mut Tx, node: &str, pool: PoolId) -> Result<()> {
    let bound_to = sqlx::query_scalar!(
        "select p.name from nodes n
         join pools p on p.id = n.pool_id
         join cluster_nodes c on (c.cluster, c.name) = (p.cluster, n.name)
         where n.name = $1 and p.id <> $2 and n.enrolled_at is not null
           and not exists (select from holds where node_id = n.id and kind = 'inventory_mismatch')",
        node,
        pool.uuid(),
    );
    match bound_to.fetch_optional(tx.conn()).await? {
        None => Ok(()),
        Some(present) => Err(Error::conflict(
            "node_in_other_pool",
            format!(
                "{node} is in pool {present}. Enrol it there, or first remove it from its Kubernetes cluster."
            ),
        )),
    }
}
