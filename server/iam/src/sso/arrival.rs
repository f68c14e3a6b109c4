//! Someone has come back from a provider. Which account is theirs, and what does it get?

use berth_kernel::{Ctx, Error, Event, OnConstraint, Result, Tx, WriteTx};
use berth_types::{DisplayName, Email, OrgId, TokenId, UserId};
use berth_wire::{
    access::OperatorRole,
    account::{Standing, User},
    sso::Provider,
};
use serde_json::json;
use time::OffsetDateTime;
use uuid::Uuid;

use super::{claims::Person, domains::org_of_domain, providers::Stored};
use crate::{
    Iam,
    access::members,
    credentials::Witness,
    people::{
        standing_of_newcomer,
        users::{self, Row},
    },
    scim::directory,
};

pub(super) struct Arrival<'a> {
    pub(super) stored: &'a Stored,
    pub(super) person: Person,
    /// The signed-in user who asked to link.
    pub(super) linking: Option<&'a Ctx>,
    pub(super) user_agent: &'a str,
}

fn refused(reason: impl Into<String>) -> Error {
    Error::conflict("sso_refused", reason)
}

impl Iam {
    /// A refusal rolls all of it back.
    pub(super) async fn arrive(&self, ctx: &Ctx, arrival: Arrival<'_>) -> Result<TokenId> {
        let Arrival { stored: Stored { provider, org, .. }, person, linking, user_agent } = &arrival;
        let mut tx = self.shared.verifier.write(ctx).await?;
        tx.lock(&[org.map_or(self.store.installation().uuid(), OrgId::uuid)]).await?;
        let user = match arrival.account(&mut tx).await? {
            Some(user) if user.standing == Standing::Disabled => {
                return Err(refused("This account is disabled. Ask the operator."));
            }
            Some(user) => {
                tx.act_as(
                    &self.shared.verifier,
                    linking
                        .cloned()
                        .unwrap_or_else(|| self.newcomer(user.id, &user.email, ctx.origin_or_new())),
                );
                user
            }
            None => {
                let (id, email) = (UserId::generate(), arrival.vouched_address(&mut tx).await?);
                tx.act_as(&self.shared.verifier, self.newcomer(id, email.as_str(), ctx.origin_or_new()));
                arrival.create_account(&mut tx, id, email).await?
            }
        };
        let identity = arrival.link(&mut tx, &user).await?;
        match *org {
            Some(org) => arrival.enter_org(&mut tx, org, &user).await?,
            None => arrival.follow_operator_groups(&mut tx, &user).await?,
        }

        let second_factor = provider.checks_second_factor || person.second_factor;
        let vouched_by: Vec<Uuid> = org.iter().map(|org| org.uuid()).collect();
        let second_factor_for = if second_factor { vouched_by.clone() } else { Vec::new() };
        if let Some(session) = linking.and_then(Ctx::credential) {
            sqlx::query!(
                "update tokens set vouched_by = array(select distinct unnest(vouched_by || $2::uuid[])),
                                   second_factor_for = array(select distinct unnest(second_factor_for || $3::uuid[])),
                                   identity_id = coalesce($4, identity_id)
                 where id = $1",
                session.id.uuid(), &vouched_by, &second_factor_for, org.is_none().then_some(identity),
            )
            .execute(tx.conn())
            .await?;
            let event =
                Event::about_person("user.sign_in", user.id, &user.email).in_orgs(*org).in_installation();
            return tx.commit(event.detail(json!({ "method": "sso" })), session.id).await;
        }
        let witness = Witness {
            // An org's provider says nothing about the account, so it never answers the account's own challenge.
            second_factor: second_factor && org.is_none(),
            confirmed_at: person.checked_at.map(|time| time.min(OffsetDateTime::now_utc())),
            vouched_by,
            second_factor_for,
            confined_to: org.map(OrgId::uuid),
            identity_id: Some(identity),
        };
        self.open_session(tx, "sso", user_agent, witness).await
    }
}

impl Arrival<'_> {
    fn provider(&self) -> &Provider {
        &self.stored.provider
    }

    /// The account that exists for them, if one does and the provider may have it.
    async fn account(&self, tx: &mut Tx) -> Result<Option<User>> {
        let known = sqlx::query_scalar!(
            r#"select user_id as "user: UserId" from identities where provider_id = $1 and issuer = $2 and subject = $3"#,
            self.provider().id.uuid(),
            self.provider().issuer,
            self.person.subject,
        );
        match (known.fetch_optional(tx.conn()).await?, self.linking.map(Ctx::user).transpose()?) {
            (Some(known), Some(own)) if known != own => {
                return Err(refused(
                    "That identity belongs to another account here. Sign out, and sign in through the provider.",
                ));
            }
            (Some(user), _) | (_, Some(user)) => return users::find(tx, user).await.map(Some),
            (None, None) => {}
        }
        let email = self.vouched_address(tx).await?;
        let Some(user) = users::with_address(tx, email.as_str()).await? else { return Ok(None) };
        // After a change of provider, the org gets back the accounts that were only ever its own.
        let orphan = sqlx::query_scalar!(
            "select id from users where id = $1 and managed_by = $2 and not exists (select from identities where user_id = $1)",
            user.id.uuid(),
            self.stored.org.map(OrgId::uuid),
        );
        orphan.fetch_optional(tx.conn()).await?.map(|_| Some(user)).ok_or_else(|| {
            refused(
                "Your address has an account here that is not linked to this identity. Sign in with your password, \
                 or reset it, and then link the provider under Security.",
            )
        })
    }

    /// Their address, if the provider's word for it is good.
    async fn vouched_address(&self, tx: &mut Tx) -> Result<&Email> {
        let email = self.person.email.as_ref().ok_or_else(|| {
            refused("The provider sent no e-mail address. Have it release the `email` claim.")
        })?;
        // Some providers never send the claim. An org has shown that the domain is its own.
        if !self.person.email_verified.unwrap_or(self.stored.org.is_some()) {
            return Err(refused("The provider has not verified your e-mail address."));
        }
        if self.stored.org.is_some() && org_of_domain(tx, email).await? != self.stored.org {
            return Err(refused(format!(
                "The org has not verified the domain {}. Ask its owner.",
                email.domain()
            )));
        }
        Ok(email)
    }

    async fn create_account(&self, tx: &mut WriteTx, id: UserId, email: &Email) -> Result<User> {
        let standing = match self.stored.org {
            Some(_) => Standing::Guest,
            None if self.operator_role().is_some() => Standing::Active,
            None => standing_of_newcomer(tx).await.map_err(|error| match error {
                Error::Forbidden(reason) => refused(reason),
                other => other,
            })?,
        };
        let row = Row {
            id,
            email: email.as_str(),
            display_name: self.person.name.as_ref().map_or(email.as_str(), DisplayName::as_str),
            password_hash: None,
            operator_role: None,
            standing,
            managed_by: self.stored.org,
        };
        let user = users::insert(tx, row).await?;
        let event = Event::about_person("user.sign_up", id, email)
            .detail(json!({ "method": "sso", "standing": standing }));
        tx.record(event).await.map(|_| user)
    }

    async fn link(&self, tx: &mut WriteTx, user: &User) -> Result<Uuid> {
        let (new, provider) = (Uuid::now_v7(), self.provider());
        let vouched = self.vouched_address(tx).await;
        let id = sqlx::query_scalar!(
            "insert into identities (id, provider_id, org_id, issuer, subject, email, user_id, added_by_user)
             values ($1, $2, $3, $4, $5, $6, $7, $8)
             on conflict (provider_id, issuer, subject) do update set email = coalesce($6, identities.email) returning id",
            new,
            provider.id.uuid(),
            self.stored.org.map(OrgId::uuid),
            provider.issuer,
            self.person.subject,
            vouched.as_ref().ok().map(|email| email.as_str()), user.id.uuid(), self.linking.is_some(),
        )
        .fetch_one(tx.conn())
        .await
        .on_constraint("identities_one_a_user", || refused("Your account is linked to another identity at this provider."))?;
        if id == new {
            // Many orgs can share an issuer, so only its own domains' people count as this org's.
            if self.stored.org.is_some() {
                vouched?;
            }
            let event = Event::about_person("identity.link", user.id, &user.email)
                .in_orgs(self.stored.org)
                .in_installation();
            tx.record(event.detail(json!({ "issuer": provider.issuer }))).await?;
            if self.linking.is_some() {
                users::warn(tx, &user.email, "An identity provider was linked to your account").await?;
            }
        }
        Ok(id)
    }

    /// A list that was left out is not an empty one, so it changes nothing and lets nobody in.
    fn groups(&self, needed: bool) -> Result<&[String]> {
        match &self.person.groups {
            Some(groups) => Ok(groups),
            None if needed => Err(refused(
                "You are in too many groups for the provider to list them, so your roles are not known. Nothing was \
                 changed. Have the provider send only the groups that are assigned to this application.",
            )),
            None => Ok(&[]),
        }
    }

    async fn enter_org(&self, tx: &mut WriteTx, org: OrgId, user: &User) -> Result<()> {
        let state = sqlx::query!(
            r#"select exists (select from members where org_id = $1 and user_id = $2) as "member!",
                      exists (select from groups where org_id = $1 and source = 'provider') as "maps_groups!""#,
            org.uuid(),
            user.id.uuid(),
        );
        let state = state.fetch_one(tx.conn()).await?;
        let (groups, role) = (self.groups(state.maps_groups)?, self.provider().default_role.as_deref());
        let event = |action| Event::about_person(action, user.id, &user.email).in_orgs([org]);
        if state.member {
            directory::admit(tx, org, user.id).await?;
        } else {
            self.vouched_address(tx).await?;
            members::join(tx, org, role).await?;
            tx.record(event("member.join").detail(json!({ "role": role, "method": "sso" }))).await?;
        }
        let change = sqlx::query!(
            r#"with mapped as (select id, name, external_name = any($3) as listed from groups where org_id = $1 and source = 'provider'),
                    added as (insert into group_members select $1, id, $2 from mapped where listed on conflict do nothing returning group_id),
                    removed as (delete from group_members where user_id = $2 and group_id in (select id from mapped where not listed)
                                returning group_id)
               select array(select name from mapped where id in (table added)) as "added!",
                      array(select name from mapped where id in (table removed)) as "removed!""#,
            org.uuid(),
            user.id.uuid(),
            groups,
        );
        let change = change.fetch_one(tx.conn()).await?;
        if !change.added.is_empty() || !change.removed.is_empty() {
            tx.record(
                event("member.set_groups")
                    .detail(json!({ "added": change.added, "removed": change.removed })),
            )
            .await?;
        }
        let bound =
            sqlx::query_scalar!("select count(*) from bound_roles($1, $2)", org.uuid(), user.id.uuid());
        if !state.member && role.is_none() && bound.fetch_one(tx.conn()).await? == Some(0) {
            return Err(refused("None of your groups has a role in this org. Ask its owner."));
        }
        Ok(())
    }

    /// Of several, the first in the order admin, support, finance, hardware.
    fn operator_role(&self) -> Option<OperatorRole> {
        self.person
            .groups
            .iter()
            .flatten()
            .filter_map(|group| self.provider().operator_groups.get(group).copied())
            .min()
    }

    /// A role that an admin gave by hand is left alone.
    async fn follow_operator_groups(&self, tx: &mut WriteTx, user: &User) -> Result<()> {
        self.groups(!self.provider().operator_groups.is_empty())?;
        let role = self.operator_role();
        let changed = sqlx::query!(
            "update users set operator_role = $2, role_from_provider = $2::text is not null, version = version + 1
             where id = $1 and (role_from_provider or operator_role is null) and operator_role is distinct from $2",
            user.id.uuid(),
            role.map(OperatorRole::as_str),
        );
        if changed.execute(tx.conn()).await?.rows_affected() == 1 {
            let detail = json!({ "role": role, "previous_role": user.operator_role, "method": "sso" });
            tx.record(Event::about_person("operator.set_role", user.id, &user.email).detail(detail)).await?;
        }
        Ok(())
    }
}
