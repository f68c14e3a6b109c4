//! The authorization-code flow, with PKCE, state and nonce.

use std::time::Duration;

use berth_kernel::{Ctx, Error, Event, Exempt, Result, token};
use berth_types::{OrgId, ProviderId, Ref, Secret, TokenId, printable};
use serde::{Deserialize, Serialize};

use super::{arrival::Arrival, claims::Person, providers::Stored};
use crate::{
    Iam,
    one_time::{self, Issued, Purpose},
    outside::Attempt,
    people::users,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SsoPurpose {
    SignIn,
    /// The provider is asked to check the person again now.
    Confirm,
    /// Adds the provider's word to the caller's session, and links it to their account the first time.
    Link,
}

pub struct Departure {
    pub url: String,
    /// Keep it in the browser's session. Only a return with the same `state` is this browser's.
    pub state: Secret,
}

/// What the provider sent the browser back with.
pub struct Return<'a> {
    /// The org in the callback's path.
    pub org: Option<&'a Ref<OrgId>>,
    pub state: Secret,
    /// The `code`, or else the provider's `error` and its description.
    pub answer: Result<Secret, String>,
    pub user_agent: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    provider: ProviderId,
    version: i64,
    attempt: Attempt,
    /// The session that asked to link.
    session: Option<TokenId>,
}

impl Iam {
    /// At an org's provider, or with `None` the installation's.
    pub async fn start_sso(
        &self,
        ctx: &Ctx,
        org: Option<&Ref<OrgId>>,
        purpose: SsoPurpose,
    ) -> Result<Departure> {
        self.limit_costly(ctx)?;
        let mut tx = self.store.write_as_system("sign-in").await?;
        let stored = self.load_provider(&mut tx, org).await?;
        let Stored { provider, client, .. } = stored.ok_or(Error::NotFound("identity provider"))?;
        let mut session = None;
        if purpose == SsoPurpose::Link {
            users::check_unconfined(ctx)?;
            let linked = sqlx::query_scalar!(
                "select id from identities where provider_id = $1 and user_id = $2",
                provider.id.uuid(),
                ctx.user()?.uuid()
            );
            if linked.fetch_optional(tx.conn()).await?.is_none() {
                ctx.check_confirmed()?;
            }
            session = ctx.credential().map(|credential| credential.id);
        }
        let max_age =
            if purpose == SsoPurpose::Confirm { Duration::ZERO } else { self.settings().session_lifetime };
        let attempt = Attempt { nonce: token::mint(""), pkce_verifier: token::mint(""), max_age };
        let pending =
            Pending { provider: provider.id, version: provider.version, attempt: attempt.clone(), session };
        let state = Issued::to(None, pending).issue(&mut tx, Purpose::SingleSignOn).await?;
        tx.commit(Exempt::Bookkeeping, ()).await?;
        let url = self
            .shared
            .outside
            .oidc
            .authorization_url(&client, &attempt, &state)
            .await
            .map_err(provider_failed)?;
        Ok(Departure { url, state })
    }

    /// Answers the browser's session, which after a link is the one that it had.
    pub async fn finish_sso(&self, ctx: &Ctx, back: Return<'_>) -> Result<TokenId> {
        self.limit_costly(ctx)?;
        let mut tx = self.store.write_as_system("sign-in").await?;
        let pending = one_time::redeem::<Pending>(&mut tx, Purpose::SingleSignOn, &back.state).await?;
        let stored = self.load_provider(&mut tx, back.org).await?;
        tx.commit(Exempt::Bookkeeping, ()).await?;
        let (pending, stored) = pending
            .map(|issued| issued.payload)
            .zip(stored)
            .filter(|(pending, stored)| {
                (pending.provider, pending.version) == (stored.provider.id, stored.provider.version)
            })
            .filter(|(pending, _)| {
                pending.session.is_none() || pending.session == ctx.credential().map(|own| own.id)
            })
            .ok_or_else(|| {
                Error::conflict(
                    "sso_failed",
                    "This sign-in has expired, or was finished already. Start again.",
                )
            })?;

        let mut email = None;
        let arrived = async {
            let code = back.answer.map_err(provider_failed)?;
            let claims = self
                .shared
                .outside
                .oidc
                .redeem(&stored.client, &pending.attempt, &code)
                .await
                .map_err(provider_failed)?;
            let person = Person::read(&claims, &stored.provider.groups_claim)
                .ok_or_else(|| provider_failed("Its token has no usable subject.".to_owned()))?;
            if pending.attempt.max_age.is_zero() && person.checked_at.is_none() {
                let cause = "It does not say when it checked you, so it cannot confirm that it is you. Use a password; a reset gives you one.";
                return Err(provider_failed(cause.to_owned()));
            }
            email.clone_from(&person.email);
            let linking = pending.session.map(|_| ctx);
            self.arrive(ctx, Arrival { stored: &stored, person, linking, user_agent: back.user_agent }).await
        };
        let arrived = arrived.await;
        if let Err(refusal @ Error::Conflict { .. }) = &arrived {
            let event = Event::about_person(
                "user.sign_in",
                stored.provider.id,
                email.as_ref().map_or("unknown", |email| email.as_str()),
            );
            let detail = serde_json::json!({ "method": "sso", "reason": refusal.to_string() });
            let event = event.refused().in_orgs(stored.org).in_installation().detail(detail);
            self.shared.verifier.write(ctx).await?.commit(event, ()).await?;
        }
        arrived
    }
}

fn provider_failed(cause: String) -> Error {
    Error::conflict(
        "sso_failed",
        format!("The identity provider did not sign you in. {}", printable(&cause, 500)),
    )
}
