//! The agent on OpenSM's host: its enrolment, and the plans that it fetches. It has a certificate of the
//! nodes' authority, but is no node, and a node's key is good for nothing here.

use std::time::Duration;

use berth_fleet::{Certified, ProvenKey};
use berth_kernel::{Ctx, Error, OnConstraint, Result, Signal, token};
use berth_types::{FabricId, Ref, Secret};
use berth_wire::fabric::{FabricEnrolment, SubnetManagerKind};
use serde_json::json;
use time::OffsetDateTime;
use tokio::time::{Instant, timeout};

use crate::{
    Fabrics, Plan, Report, rounds,
    service::{FABRICS, RECONCILER},
};

const TOKEN_PREFIX: &str = "berth_enrol_fabric_";
/// How long an agent's question is held open, and how often that looks for work which no signal announced.
const HOLD: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_secs(2);
const UNKNOWN_TOKEN: Error =
    Error::Unauthenticated("The enrolment token is unknown, used or expired. Ask an operator for a new one.");
const WITHDRAWN: Error =
    Error::Unauthenticated("This certificate is no fabric's. Enrol with a token from the fabric's page.");

/// What an agent gets for its token.
#[derive(Clone, Debug)]
pub struct AgentIdentity {
    pub fabric: String,
    pub certificate_pem: String,
    pub authority_pem: String,
}

/// An agent that has shown a fabric's certificate.
pub struct SubnetAgent {
    fabrics: Fabrics,
    fabric: FabricId,
    key: ProvenKey,
    expires_at: OffsetDateTime,
}

impl Fabrics {
    /// The token lasts a day, and withdraws any earlier one. The present agent works on until it is used.
    pub async fn create_enrolment(&self, ctx: &Ctx, fabric: &Ref<FabricId>) -> Result<FabricEnrolment> {
        let token = self.fleet.mint_agent_token(TOKEN_PREFIX).await?;
        let (mut tx, fabric) = self.manage(ctx, fabric).await?;
        fabric.require(SubnetManagerKind::OpenSm)?;
        let expires_at = sqlx::query_scalar!(
            r#"insert into fabric_agents (fabric_id, token_hash, token_expires_at)
               values ($1, $2, date_trunc('second', now() + interval '1 day'))
               on conflict (fabric_id) do update set token_hash = $2, token_expires_at = excluded.token_expires_at
               returning token_expires_at as "expires_at!""#,
            fabric.id.uuid(),
            token::hash(&token),
        );
        let expires_at = expires_at.fetch_one(tx.conn()).await?;
        tx.commit(fabric.event("fabric.invite_agent"), FabricEnrolment { expires_at, token: Some(token) })
            .await
    }

    /// Cuts the agent off, and withdraws any token. OpenSM keeps the partitions that it has.
    pub async fn revoke_agent(&self, ctx: &Ctx, fabric: &Ref<FabricId>) -> Result<()> {
        let (mut tx, fabric) = self.manage(ctx, fabric).await?;
        let revoked = sqlx::query!("delete from fabric_agents where fabric_id = $1", fabric.id.uuid());
        if revoked.execute(tx.conn()).await?.rows_affected() == 0 {
            return Err(Error::NotFound("agent"));
        }
        tx.commit(fabric.event("fabric.revoke_agent"), ()).await
    }

    /// Whether a token is for [`Fabrics::enrol`], rather than for a node.
    pub fn is_enrolment_token(token: &Secret) -> bool {
        token.expose().starts_with(TOKEN_PREFIX)
    }

    pub async fn enrol(&self, token: &Secret, signing_request_der: &[u8]) -> Result<AgentIdentity> {
        let (key, hash) = (ProvenKey::from_request(signing_request_der)?, token::hash(token));
        let invited = sqlx::query_scalar!("select fabric_id from fabric_agents where token_hash = $1", hash);
        let invited = invited.fetch_optional(self.store.read_as_system(RECONCILER).await?.conn()).await?;
        let id = FabricId::from(invited.ok_or(UNKNOWN_TOKEN)?);
        let Certified { certificate_pem, authority_pem } = self.fleet.certify_agent(id, &key).await?;

        let (mut tx, fabric) = self.tend(id).await?;
        let used = sqlx::query!(
            "update fabric_agents set token_hash = null, token_expires_at = null, key_sha256 = $2
             where token_hash = $1 and token_expires_at > now()",
            hash,
            key.fingerprint(),
        );
        let taken = || Error::invalid("csr", "Another fabric has this key. Make a new one.");
        if used.execute(tx.conn()).await.on_constraint("fabric_agents_key", taken)?.rows_affected() == 0 {
            return Err(UNKNOWN_TOKEN);
        }
        let fingerprint = hex::encode(key.fingerprint());
        tx.commit(fabric.event("fabric.enrol_agent").detail(json!({ "key_sha256": fingerprint })), ())
            .await?;
        Ok(AgentIdentity { fabric: fabric.name, certificate_pem, authority_pem })
    }

    /// For an agent that has proved, in a TLS handshake, that it holds this certificate's key.
    pub async fn agent(&self, certificate_der: &[u8]) -> Result<SubnetAgent> {
        let (key, expires_at) = self.fleet.read_certificate(certificate_der).await?.ok_or(WITHDRAWN)?;
        Ok(SubnetAgent { fabric: self.served_by(&key).await?, fabrics: self.clone(), key, expires_at })
    }

    async fn served_by(&self, key: &ProvenKey) -> Result<FabricId> {
        let query = sqlx::query_scalar!(
            "select fabric_id from fabric_agents where key_sha256 = $1",
            key.fingerprint()
        );
        let fabric = query.fetch_optional(self.store.read_as_system(RECONCILER).await?.conn()).await?;
        fabric.map(Into::into).ok_or(WITHDRAWN)
    }
}

impl SubnetAgent {
    /// Waits some seconds for a round to fall due.
    pub async fn next_plan(&self, at_once: bool) -> Result<Option<Plan>> {
        let mut woken = self.fabrics.store.subscribe(Signal::Work(FABRICS.name.to_owned()));
        let started = Instant::now();
        while started.elapsed() < HOLD {
            let round_in = rounds::schedule(&self.fabrics, self.fabric).await?.round_in;
            if at_once || round_in.is_zero() {
                // It may have been replaced while it waited.
                self.fabrics.served_by(&self.key).await?;
                return rounds::begin(&self.fabrics, self.fabric).await.map(Some);
            }
            timeout(round_in.min(POLL), woken.wait()).await.ok();
        }
        Ok(None)
    }

    pub async fn report(&self, round: i64, outcome: Result<Report, String>) -> Result<()> {
        rounds::conclude(&self.fabrics, self.fabric, round, outcome).await
    }

    /// A later certificate for the same key, once a third of this one's life is over.
    pub async fn renewal(&self) -> Result<Option<Certified>> {
        let fleet = &self.fabrics.fleet;
        if !fleet.renewal_due_in(self.expires_at).is_zero() {
            return Ok(None);
        }
        let certified = fleet.certify_agent(self.fabric, &self.key).await?;
        let (tx, fabric) = self.fabrics.tend(self.fabric).await?;
        tx.commit(fabric.event("fabric.renew_agent"), ()).await?;
        Ok(Some(certified))
    }
}
