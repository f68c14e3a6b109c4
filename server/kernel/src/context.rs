//! Who is calling, with which grants, and from where.

use std::{
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
    time::Duration,
};

use berth_types::{NodeId, OrgId, ProjectId, Ref, RequestId, ServiceAccountId, TokenId, UserId};
use berth_wire::access::OperatorRole;
use uuid::Uuid;

use crate::{Error, Holdings, Idempotency, Permission, Permissions, Result};

/// How long after proving who they are someone may do what is sensitive.
const CONFIRMATION_LASTS: Duration = Duration::from_secs(10 * 60);

/// A caller. Only [`crate::Verifier`] makes one for a user or a service account.
#[derive(Clone, Debug)]
pub struct Ctx {
    identity: Arc<Identity>,
    origin: Option<Origin>,
    pub(crate) idempotency: Option<Idempotency>,
    pub(crate) if_match: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub actor: Actor,
    pub grants: Vec<Grant>,
    pub operator: Option<Operator>,
    /// `None` where Berth itself acts, or acts as a user.
    pub credential: Option<Credential>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Actor {
    User {
        id: UserId,
        email: String,
    },
    ServiceAccount {
        id: ServiceAccountId,
        name: String,
    },
    /// An agent whose certificate the gateway has verified. It acts with the system's access.
    Node(NodeId),
    /// A part of Berth, by name.
    System(&'static str),
    Anonymous,
}

/// A place in one org.
#[derive(Clone, Debug)]
pub struct Grant {
    pub org: OrgId,
    pub org_name: String,
    pub org_display_name: String,
    /// The caller's own role, if they have one besides what is bound to them.
    pub role: Option<String>,
    pub holdings: Holdings,
    /// A requirement of the org's that this credential does not meet.
    pub barrier: Option<Barrier>,
    /// Whether the caller is here only as an operator whom the org has let in.
    pub support: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub role: OperatorRole,
    pub barrier: Option<Barrier>,
}

/// A stronger sign-in that the caller must make first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Barrier {
    SecondFactor,
    SingleSignOn,
    Confirmation,
}

/// A token, a key or a browser's session, and what was shown to get it.
#[derive(Clone, Debug)]
pub struct Credential {
    pub id: TokenId,
    /// The org whose provider is its only witness. It opens nothing else.
    pub confined_to: Option<OrgId>,
    /// Whether its holder has a second factor to be asked for.
    pub holder_has_factor: bool,
    pub second_factor: bool,
    /// Orgs whose provider signed its holder in, and those where it checked a second factor.
    pub vouched_by: Vec<OrgId>,
    pub second_factor_for: Vec<OrgId>,
    pub confirmed_ago: Option<Duration>,
}

impl Grant {
    /// Why the caller may not, in words for a refusal or a disabled button. With no project, it is
    /// enough to hold the permission in any.
    pub fn refusal(&self, permission: Permission, project: Option<ProjectId>) -> Option<String> {
        let held = self
            .holdings
            .projects_with(permission)
            .is_none_or(|some| project.map_or(!some.is_empty(), |project| some.contains(&project)));
        (!held).then(|| lacking(permission))
    }
}

pub(crate) fn lacking(permission: Permission) -> String {
    format!(
        "This needs the permission {permission}, which you do not have here. Ask an owner or admin of the org."
    )
}

impl Operator {
    /// Why their role does not allow it.
    pub fn refusal(self, permission: Permission) -> Option<String> {
        let role = self.role;
        (!Permissions::of_operator(role).contains(permission))
            .then(|| format!("This needs the permission {permission}, which the operator role {role} lacks."))
    }
}

/// The request behind a call, for logs and audit events.
#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub request_id: RequestId,
    pub ip: Option<IpAddr>,
    /// A keyed hash of the token or cookie that it came with, valid or not. It decides only where the request waits.
    pub presented: Option<u64>,
}

impl Origin {
    pub fn new(ip: Option<IpAddr>) -> Self {
        Self { request_id: RequestId::generate(), ip, presented: None }
    }

    /// What a rate limit counts as one address. An IPv6 client has a whole /64 to choose from.
    pub fn network(&self) -> Option<IpAddr> {
        self.ip.map(|ip| match ip {
            IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
            IpAddr::V4(_) => ip,
        })
    }
}

impl Ctx {
    pub(crate) fn new(identity: impl Into<Arc<Identity>>, origin: Option<Origin>) -> Self {
        Self { identity: identity.into(), origin, idempotency: None, if_match: None }
    }

    fn bare(actor: Actor, origin: Option<Origin>) -> Self {
        Self::new(Identity { actor, grants: Vec::new(), operator: None, credential: None }, origin)
    }

    pub fn system(name: &'static str) -> Self {
        Self::bare(Actor::System(name), None)
    }

    pub fn node(id: NodeId) -> Self {
        Self::bare(Actor::Node(id), None)
    }

    pub fn anonymous(origin: Origin) -> Self {
        Self::bare(Actor::Anonymous, Some(origin))
    }

    /// Makes the call's write happen at most once for this key.
    #[must_use]
    pub fn with_idempotency(self, idempotency: Option<Idempotency>) -> Self {
        Self { idempotency, ..self }
    }

    /// Makes the call's write fail unless its resource still has this version.
    #[must_use]
    pub fn with_if_match(self, version: Option<i64>) -> Self {
        Self { if_match: version, ..self }
    }

    /// See [`crate::WriteTx::check_version`].
    pub fn check_version(&self, current: i64) -> Result<()> {
        if self.if_match.is_some_and(|expected| expected != current) { Err(Error::Stale) } else { Ok(()) }
    }

    pub fn idempotency(&self) -> Option<&Idempotency> {
        self.idempotency.as_ref()
    }

    pub fn actor(&self) -> &Actor {
        &self.identity.actor
    }

    pub fn grants(&self) -> &[Grant] {
        &self.identity.grants
    }

    pub fn grant(&self, org: &Ref<OrgId>) -> Option<&Grant> {
        self.grants().iter().find(|grant| org.matches(grant.org, &grant.org_name))
    }

    pub fn origin(&self) -> Option<Origin> {
        self.origin
    }

    /// A call that no request is behind gets a new id each time, and no address.
    pub fn origin_or_new(&self) -> Origin {
        self.origin.unwrap_or_else(|| Origin::new(None))
    }

    pub fn operator(&self) -> Option<Operator> {
        self.identity.operator
    }

    pub fn is_operator(&self) -> bool {
        self.operator().is_some()
    }

    pub fn credential(&self) -> Option<&Credential> {
        self.identity.credential.as_ref()
    }

    pub fn confined_to(&self) -> Option<OrgId> {
        self.credential()?.confined_to
    }

    /// For a sensitive action: whoever has a second factor must have shown it in the last ten minutes.
    pub fn check_sensitive(&self) -> Result<()> {
        let can_be_asked = |held: &Credential| {
            held.holder_has_factor || held.second_factor || !held.second_factor_for.is_empty()
        };
        if self.credential().is_some_and(can_be_asked) { self.check_confirmed() } else { Ok(()) }
    }

    /// For a change to how an account is signed in to. Without a second factor, its password is asked for.
    pub fn check_confirmed(&self) -> Result<()> {
        let recent = |held: &Credential| held.confirmed_ago.is_some_and(|ago| ago < CONFIRMATION_LASTS);
        if self.credential().is_none_or(recent) { Ok(()) } else { Err(Error::Barred(Barrier::Confirmation)) }
    }

    /// The calling user, for what only a person can do.
    pub fn user(&self) -> Result<UserId> {
        match self.actor() {
            Actor::User { id, .. } => Ok(*id),
            Actor::Anonymous => Err(Self::no_credential()),
            _ => Err(Error::Forbidden("Only a user can do this. Use a user's token, not a key.".to_owned())),
        }
    }

    pub fn no_credential() -> Error {
        Error::Unauthenticated("Sign in, or send an API token as `Authorization: Bearer TOKEN`.")
    }
}

impl Actor {
    pub fn id(&self) -> Option<String> {
        match self {
            Self::User { id, .. } => Some(id.to_string()),
            Self::ServiceAccount { id, .. } => Some(id.to_string()),
            Self::Node(id) => Some(id.to_string()),
            Self::System(_) | Self::Anonymous => None,
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::User { email: name, .. } | Self::ServiceAccount { name, .. } => Some(name),
            Self::System(name) => Some(name),
            Self::Node(_) | Self::Anonymous => None,
        }
    }

    /// Whom idempotency keys and rate limits belong to. Callers without credentials share the nil UUID.
    pub fn uuid(&self) -> Uuid {
        match self {
            Self::User { id, .. } => id.uuid(),
            Self::ServiceAccount { id, .. } => id.uuid(),
            Self::Node(id) => id.uuid(),
            Self::System(_) | Self::Anonymous => Uuid::nil(),
        }
    }
}
