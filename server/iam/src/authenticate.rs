//! From a credential to a caller. A revoked token or a removed member is refused on the very next
//! request, on every replica.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use berth_kernel::{
    Actor, Barrier, Credential, Ctx, Error, Event, Grant, Holdings, Identity, Operator, Origin, Permission,
    Permissions, Result, audit::Renew, token,
};
use berth_types::{OrgId, Secret, TokenId, UserId};
use berth_wire::{
    access::{BuiltInRole, OperatorRole, SupportAccess},
    account::Me,
    iam::Membership,
};
use serde::Deserialize;
use uuid::Uuid;

use crate::{
    Iam,
    access::{permissions_of, support},
    recent::Answer,
};

pub enum Browser {
    SignedOut,
    /// It has passed the first step, and owes a second factor.
    Challenged,
    SignedIn(Ctx),
}

pub(crate) enum Presented {
    Hash(Vec<u8>),
    Id(TokenId),
    Trusted(UserId),
}

/// The answer of the database's `resolve_caller`.
#[derive(Deserialize)]
struct Resolved {
    epoch: i64,
    caller: Holder,
    token: Option<Token>,
    /// The request comes from outside the token's networks.
    outside: bool,
}

#[derive(Deserialize)]
struct Holder {
    id: Uuid,
    name: String,
    operator_role: Option<OperatorRole>,
    /// `None` for a service account.
    has_factor: Option<bool>,
    orgs: Vec<Place>,
    support: Option<Vec<Place>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    id: Uuid,
    name: String,
    display_name: String,
    require_second_factor: bool,
    require_sso: bool,
    role: Option<String>,
    roles: Option<Vec<Held>>,
    manages: bool,
}

#[derive(Deserialize)]
struct Held {
    role: String,
    permissions: Option<Vec<String>>,
    project_id: Option<Uuid>,
}

#[derive(Deserialize)]
struct Token {
    id: Uuid,
    permissions: Option<Vec<String>>,
    project_id: Option<Uuid>,
    second_factor: bool,
    vouched_by: Vec<Uuid>,
    second_factor_for: Vec<Uuid>,
    confined_to: Option<Uuid>,
    confirmed_seconds_ago: Option<f64>,
}

impl Iam {
    pub async fn authenticate_token(&self, secret: &Secret, origin: Origin) -> Result<Ctx> {
        let key = (token::hash(secret), origin.ip);
        if let Some(identity) = self.shared.recent.get(&self.shared.verifier, &key).await? {
            return Ok(self.shared.verifier.vouch(identity, origin));
        }
        let answer = self.look_up(Presented::Hash(key.0.clone()), origin, true).await?;
        let answer = answer
            .ok_or(Error::Unauthenticated("The token is unknown, expired or deleted. Make a new one."))?;
        self.shared.recent.keep(key, answer.clone());
        Ok(self.shared.verifier.vouch(answer.identity, origin))
    }

    /// Only a request that a person made, which is `attended`, keeps the session from going idle.
    pub async fn authenticate_browser(
        &self,
        session: TokenId,
        origin: Origin,
        attended: bool,
    ) -> Result<Browser> {
        Ok(match self.resolve(Presented::Id(session), origin, attended).await? {
            None => Browser::SignedOut,
            Some(ctx) if is_challenged(&ctx) => Browser::Challenged,
            Some(ctx) => Browser::SignedIn(ctx),
        })
    }

    /// For a pass that Berth has sealed, and that names a token or a key. `None` once that has ended.
    pub async fn authenticate_credential(&self, id: TokenId, origin: Origin) -> Result<Option<Ctx>> {
        self.resolve(Presented::Id(id), origin, true).await
    }

    /// For Berth to act as a user, with no credential and so with no barrier. Never serve a request with it.
    pub async fn authenticate_user(&self, user: UserId, origin: Origin) -> Result<Ctx> {
        let caller = self.resolve(Presented::Trusted(user), origin, false).await?;
        caller.ok_or(Error::Unauthenticated("This account is disabled. Ask the operator."))
    }

    pub fn me(&self, ctx: &Ctx) -> Result<Me> {
        let (actor, operator_role) = (ctx.actor(), ctx.operator().map(|operator| operator.role));
        let (id, name) = actor.id().zip(actor.name()).ok_or_else(Ctx::no_credential)?;
        Ok(Me {
            id,
            name: name.to_owned(),
            operator_role,
            operator_permissions: operator_role
                .map(Permissions::of_operator)
                .unwrap_or_default()
                .iter()
                .collect(),
            orgs: ctx.grants().iter().map(membership).collect(),
        })
    }

    pub(crate) async fn resolve(
        &self,
        presented: Presented,
        origin: Origin,
        is_use: bool,
    ) -> Result<Option<Ctx>> {
        Ok(self
            .look_up(presented, origin, is_use)
            .await?
            .map(|answer| self.shared.verifier.vouch(answer.identity, origin)))
    }

    async fn look_up(&self, presented: Presented, origin: Origin, is_use: bool) -> Result<Option<Answer>> {
        let asked_at = Instant::now();
        let (hash, id, user) = match presented {
            Presented::Hash(hash) => (Some(hash), None, None),
            Presented::Id(id) => (None, Some(id.uuid()), None),
            Presented::Trusted(user) => (None, None, Some(user.uuid())),
        };
        let ip = origin.ip.map(|ip| ip.to_string());
        let query = sqlx::query_scalar!(
            "select resolve_caller($1, $2, $3, $4::text::inet, $5)::text",
            hash,
            id,
            user,
            ip,
            is_use
        );
        let Some(json) = query.fetch_one(&mut *self.shared.verifier.connection().await?).await? else {
            return Ok(None);
        };
        let Resolved { epoch, caller, token, outside } = serde_json::from_str(&json)?;
        let identity = Arc::new(self.identify(caller, token.as_ref()));
        if let Some(token) = token.filter(|_| outside) {
            let ctx = self.shared.verifier.vouch(identity, origin);
            self.limit_costly(&Ctx::anonymous(origin))?;
            let event = Event::new("key.refuse_address", TokenId::from(token.id), "key").refused();
            self.shared.verifier.write(&ctx).await?.commit(event.in_orgs(own_orgs(&ctx)), ()).await?;
            return Err(Error::Forbidden("This key may not be used from your address.".to_owned()));
        }
        Ok(Some(Answer { identity, epoch, asked_at }))
    }

    fn identify(&self, holder: Holder, token: Option<&Token>) -> Identity {
        let orgs = |ids: &[Uuid]| ids.iter().copied().map(OrgId::from).collect();
        let credential = token.map(|token| Credential {
            id: token.id.into(),
            confined_to: token.confined_to.map(Into::into),
            holder_has_factor: holder.has_factor == Some(true),
            second_factor: token.second_factor,
            vouched_by: orgs(&token.vouched_by),
            second_factor_for: orgs(&token.second_factor_for),
            confirmed_ago: token
                .confirmed_seconds_ago
                .map(|ago| Duration::try_from_secs_f64(ago).unwrap_or_default()),
        });
        let confined_to = token.and_then(|token| token.confined_to);
        let too_weak =
            self.settings().operators_need_second_factor && token.is_some_and(|token| !token.second_factor);
        let barrier = too_weak.then_some(Barrier::SecondFactor);
        let operator =
            holder.operator_role.filter(|_| confined_to.is_none()).map(|role| Operator { role, barrier });

        let places = holder.orgs.into_iter().filter(|place| confined_to.is_none_or(|only| only == place.id));
        let mut grants: Vec<_> = places.map(|place| place.as_member(token)).collect();
        let may_support =
            operator.is_some_and(|operator| operator.refusal(Permission::SupportRequest).is_none());
        for place in holder.support.into_iter().flatten().filter(|_| may_support) {
            if grants.iter().all(|grant| grant.org.uuid() != place.id) {
                grants.push(place.as_support(barrier));
            }
        }
        grants.sort_by(|a, b| a.org_name.cmp(&b.org_name));
        let actor = match holder.has_factor {
            Some(_) => Actor::User { id: holder.id.into(), email: holder.name },
            None => Actor::ServiceAccount { id: holder.id.into(), name: holder.name },
        };
        Identity { actor, grants, operator, credential }
    }

    /// The caller of a write in which a user's account or session first comes to be.
    pub(crate) fn newcomer(&self, id: UserId, email: &str, origin: Origin) -> Ctx {
        self.without_grants(Actor::User { id, email: email.to_owned() }, origin)
    }

    /// For events to name someone who has no credential yet.
    pub(crate) fn without_grants(&self, actor: Actor, origin: Origin) -> Ctx {
        let identity = Identity { actor, grants: Vec::new(), operator: None, credential: None };
        self.shared.verifier.vouch(identity, origin)
    }
}

impl Renew for Iam {
    async fn renew(&self, ctx: &Ctx) -> Result<Ctx> {
        let Some((held, origin)) = ctx.credential().zip(ctx.origin()) else { return Ok(ctx.clone()) };
        self.resolve(Presented::Id(held.id), origin, false).await?.ok_or_else(Ctx::no_credential)
    }
}

impl Place {
    fn as_member(&self, token: Option<&Token>) -> Grant {
        let own = self.role.as_deref().map(|role| permissions_of(role, None)).unwrap_or_default();
        let start = Holdings::default().with(Permissions::MEMBERSHIP | own, None);
        let mut holdings = self.roles.iter().flatten().fold(start, |sum, held| {
            sum.with(permissions_of(&held.role, held.permissions.as_deref()), held.project_id.map(Into::into))
        });
        if let Some(Token { permissions, project_id, .. }) = token {
            let scope = permissions.as_deref().map_or(Permissions::IN_ORGS, Permissions::named);
            holdings = holdings.within(scope, project_id.map(Into::into));
        }
        self.grant(holdings, token.and_then(|token| self.barrier(token)), false)
    }

    fn barrier(&self, token: &Token) -> Option<Barrier> {
        // An owner's way back in, for the day when the provider fails.
        let excused = self.role.as_deref() == Some(BuiltInRole::Owner.as_str()) && token.second_factor;
        if self.require_sso && !token.vouched_by.contains(&self.id) && !excused {
            return Some(Barrier::SingleSignOn);
        }
        let has_second = token.second_factor || token.second_factor_for.contains(&self.id);
        (self.require_second_factor && !has_second).then_some(Barrier::SecondFactor)
    }

    fn as_support(&self, barrier: Option<Barrier>) -> Grant {
        let role = support::role_for(if self.manages { SupportAccess::Manage } else { SupportAccess::Read });
        self.grant(Holdings::default().with(Permissions::of_role(role), None), barrier, true)
    }

    fn grant(&self, holdings: Holdings, barrier: Option<Barrier>, support: bool) -> Grant {
        let (org_name, org_display_name, role) =
            (self.name.clone(), self.display_name.clone(), self.role.clone());
        Grant { org: self.id.into(), org_name, org_display_name, role, holdings, barrier, support }
    }
}

/// For a browser's session.
pub(crate) fn is_challenged(ctx: &Ctx) -> bool {
    ctx.credential().is_some_and(|held| held.holder_has_factor && !held.second_factor)
}

/// A user's credentials open each of their orgs, so each of those orgs hears of them.
pub(crate) fn own_orgs(ctx: &Ctx) -> impl Iterator<Item = OrgId> {
    ctx.grants().iter().filter(|grant| !grant.support).map(|grant| grant.org)
}

pub(crate) fn membership(grant: &Grant) -> Membership {
    Membership {
        id: grant.org,
        name: grant.org_name.clone(),
        display_name: grant.org_display_name.clone(),
        role: grant.role.clone(),
        permissions: grant.holdings.at(None).iter().collect(),
        support: grant.support,
    }
}
