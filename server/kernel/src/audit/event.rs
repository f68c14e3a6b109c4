//! Describing a change, and writing it down.

use std::net::IpAddr;

use berth_types::{EventId, Id, OrgId};
use berth_wire::audit::{ActorKind, AuditEvent, Outcome};
use serde::Serialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{INSTALLATION, link::Link};
use crate::{Actor, Result, Tx, authorize::Access};

/// What happened, to what. The transaction adds who did it, when and from where.
#[derive(Debug)]
#[must_use]
pub struct Event {
    action: &'static str,
    target_kind: &'static str,
    target_id: String,
    target_name: Option<String>,
    target_email: Option<String>,
    detail: Value,
    outcome: Outcome,
    orgs: Vec<OrgId>,
    installation: bool,
    staff: Option<(String, Option<IpAddr>)>,
}

impl Event {
    /// `action` is `kind.verb`, such as `instance.create`.
    pub fn new<I: Id>(action: &'static str, target: I, name: impl ToString) -> Self {
        Self {
            action,
            target_kind: I::KIND,
            target_id: target.to_string(),
            target_name: Some(name.to_string()),
            target_email: None,
            detail: json!({}),
            outcome: Outcome::Success,
            orgs: Vec::new(),
            installation: false,
            staff: None,
        }
    }

    /// For a target whose name is someone's address, which must stay erasable.
    pub fn about_person(action: &'static str, target: impl Id, email: impl ToString) -> Self {
        let event = Self::new(action, target, email);
        Self { target_email: event.target_name, target_name: None, ..event }
    }

    /// A JSON object that says what changed. It holds no secrets and nothing personal.
    pub fn detail(self, detail: Value) -> Self {
        Self { detail, ..self }
    }

    /// A detail of the fields that differ: each as it is now, and as `previous_…`.
    pub fn changes<T: Serialize>(self, before: &T, after: &T) -> Self {
        let (before, after) = (json!(before), json!(after));
        let changed = after
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, now)| *name != "version" && before[name] != **now);
        let both = changed.flat_map(|(name, now)| {
            [(name.clone(), now.clone()), (format!("previous_{name}"), before[name].clone())]
        });
        self.detail(Value::Object(both.collect()))
    }

    /// For an attempt that changed nothing.
    pub fn refused(self) -> Self {
        Self { outcome: Outcome::Refused, ..self }
    }

    /// For what one of the operator's staff did outside Berth, under the name that they have there.
    pub fn by_staff(self, name: String, ip: Option<IpAddr>) -> Self {
        Self { staff: Some((name, ip)), installation: true, ..self }
    }

    /// Files it in the installation's log, whichever orgs' it is in too.
    pub fn in_installation(self) -> Self {
        Self { installation: true, ..self }
    }

    /// Files it in these orgs' logs. It is needed only where the transaction is not scoped to the org.
    pub fn in_orgs(mut self, orgs: impl IntoIterator<Item = OrgId>) -> Self {
        self.orgs.extend(orgs);
        self
    }
}

/// The only writes that have no event.
#[derive(Clone, Copy, Debug)]
pub enum Exempt {
    /// An agent is alive, or its stream has moved to another replica.
    Heartbeat,
    /// A reading from outside that changes no state, such as what a pod is waiting for.
    Sample,
    /// Berth's own records, which mean the same afterwards: queues, seals, expired keys.
    Bookkeeping,
    /// The request asked for what was already so.
    NoChange,
}

/// Proof that a transaction holds an event.
#[derive(Debug)]
pub struct Recorded(pub(crate) ());

/// What lets a transaction commit.
#[derive(Debug)]
pub enum Audit {
    Event(Box<Event>),
    Recorded(Recorded),
    Exempt(Exempt),
}

impl From<Event> for Audit {
    fn from(event: Event) -> Self {
        Self::Event(Box::new(event))
    }
}

impl From<Recorded> for Audit {
    fn from(recorded: Recorded) -> Self {
        Self::Recorded(recorded)
    }
}

impl From<Exempt> for Audit {
    fn from(exempt: Exempt) -> Self {
        Self::Exempt(exempt)
    }
}

/// Writes the event to each log that it belongs in, and answers the orgs among them.
pub(crate) async fn write(tx: &mut Tx, mut event: Event) -> Result<Vec<OrgId>> {
    event.orgs.extend(tx.org);
    event.orgs.sort();
    event.orgs.dedup();
    let as_support =
        event.orgs.iter().any(|&org| tx.ctx.grant(&org.into()).is_some_and(|grant| grant.support));
    let as_operator = as_support || tx.access == Access::Operator;
    // What an operator does to an org, or a user to their own account, the installation records too.
    let installation =
        event.installation || event.orgs.is_empty() || as_operator || matches!(tx.access, Access::User(_));
    let chains: Vec<Uuid> =
        event.orgs.iter().map(|org| org.uuid()).chain(installation.then_some(INSTALLATION)).collect();

    let (actor, origin) = (tx.ctx.actor(), tx.ctx.origin());
    let (actor_name, ip) = match &event.staff {
        Some((name, ip)) => (Some(name.as_str()), *ip),
        None => (actor.name(), origin.and_then(|origin| origin.ip)),
    };
    let actor_kind = match actor {
        _ if event.staff.is_some() => ActorKind::Operator,
        Actor::User { .. } if as_operator => ActorKind::Operator,
        Actor::User { .. } => ActorKind::User,
        Actor::ServiceAccount { .. } => ActorKind::ServiceAccount,
        Actor::Node(_) => ActorKind::Node,
        Actor::System(_) => ActorKind::System,
        Actor::Anonymous => ActorKind::Anonymous,
    };
    let (salt, ip) = (hex::encode(rand::random::<[u8; 16]>()), ip.map(|ip| ip.to_string()));
    let personal =
        json!({ "salt": salt, "actor_name": actor_name, "target_name": event.target_email, "ip": ip });
    let written = AuditEvent {
        id: EventId::generate(),
        sequence: 0,
        occurred_at: tx.now(),
        action: event.action.to_owned(),
        actor_kind,
        actor_id: actor.id(),
        actor_name: actor_name.map(str::to_owned),
        credential_id: tx.ctx.credential().map(|credential| credential.id),
        ip,
        outcome: event.outcome,
        target_kind: event.target_kind.to_owned(),
        target_id: event.target_id,
        target_name: event.target_name.clone().or(event.target_email),
        detail: event.detail,
        request_id: origin.map(|origin| origin.request_id.to_string()),
        hash: String::new(),
    };
    let (signer, mut ids, mut witnesses) = (tx.store.signer().await?, Vec::new(), Vec::new());
    for &chain in &chains {
        let link = Link {
            event: AuditEvent { id: EventId::generate(), ..written.clone() },
            personal_target: event.target_name.is_none(),
            salt: Some(salt.clone()),
            personal_hash: String::new(),
            checkpoint: None,
            witness: Vec::new(),
        };
        ids.push(link.event.id.uuid());
        witnesses.push(signer.witness(chain, &link));
    }
    sqlx::query!(
        "insert into audit_events (id, chain_id, witness, occurred_at, action, actor_kind, actor_id, credential_id, outcome,
                                   target_kind, target_id, target_name, detail, request_id, personal)
         select unnest($1::uuid[]), unnest($2::uuid[]), unnest($3::bytea[]), $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15",
        &ids,
        &chains,
        &witnesses,
        written.occurred_at,
        written.action,
        written.actor_kind.as_str(),
        written.actor_id,
        written.credential_id.map(Uuid::from),
        written.outcome.as_str(),
        written.target_kind,
        written.target_id,
        event.target_name,
        written.detail,
        written.request_id,
        personal,
    )
    .execute(&mut *tx.inner)
    .await?;
    Ok(event.orgs)
}
