//! Second factors, and proving who one is again.

mod passkeys;
mod recovery_codes;
mod totp;

use berth_kernel::{
    Ctx, Error, Event, OnConstraint, Origin, Permission, Result, Scope, Tx, WriteTx, check_count,
};
use berth_types::{DisplayName, FactorId, Secret, TokenId, UserId};
use berth_wire::account::{Confirmation, Factor, FactorKind, User};
pub use passkeys::Ceremony;
use serde::Serialize;
use serde_json::json;

use crate::{
    Iam,
    authenticate::{Presented, is_challenged, own_orgs},
    people::users::{self, own_event},
};

const MAX_FACTORS: i64 = 20;

pub enum Proof {
    /// Only for an account that has no second factor.
    Password(Secret),
    /// From an authenticator app, or a recovery code.
    Code(Secret),
    /// A [`Ceremony`]'s token, and the browser's answer as JSON.
    Passkey { ceremony: Secret, answer: String },
}

pub(crate) fn wrong(proof: &Proof) -> Error {
    match proof {
        Proof::Password(_) => Error::invalid("password", "The password is wrong."),
        Proof::Code(_) => {
            Error::invalid("code", "This code is wrong, or has been used. Wait for the next one.")
        }
        Proof::Passkey { .. } => Error::invalid("passkey", "This passkey was not accepted. Try again."),
    }
}

async fn list(tx: &mut Tx, user: UserId) -> Result<Vec<Factor>> {
    let factors = sqlx::query!(
        r#"select id, kind as "kind: FactorKind", name, created_at, last_used_at from factors where user_id = $1 order by id"#,
        user.uuid()
    );
    let factors = factors.map(|row| Factor {
        id: row.id.into(),
        kind: row.kind,
        name: row.name,
        created_at: row.created_at,
        last_used_at: row.last_used_at,
        recovery_codes: None,
    });
    Ok(factors.fetch_all(tx.conn()).await?)
}

/// What tells one kind of factor's row from the other's.
enum Marker {
    Totp { step: i64 },
    Passkey { id: Vec<u8> },
}

/// Adds a factor that the caller has just shown they have, so their credential now counts as having passed it.
async fn add(
    mut tx: WriteTx,
    name: &DisplayName,
    material: &impl Serialize,
    marker: Marker,
) -> Result<Factor> {
    let (ctx, id) = (tx.ctx().clone(), FactorId::generate());
    let user = ctx.user()?;
    let earlier = list(&mut tx, user).await?.len();
    check_count(earlier.try_into().ok(), MAX_FACTORS, "second factors")?;
    let (kind, step, passkey) = match marker {
        Marker::Totp { step } => (FactorKind::Totp, Some(step), None),
        Marker::Passkey { id } => (FactorKind::Passkey, None, Some(id)),
    };
    let (sealed, created_at) = (tx.keyring().seal(user.uuid(), material)?, tx.now());
    let inserted = sqlx::query!(
        "with passed as (update tokens set second_factor = true where id = $9)
         insert into factors (id, user_id, kind, name, material, passkey_id, last_step, created_at)
         values ($1, $2, $3, $4, $5::bytea, $6, $7, $8)",
        id.uuid(),
        user.uuid(),
        kind.as_str(),
        name.as_str(),
        sealed,
        passkey,
        step,
        created_at,
        ctx.credential().map(|credential| credential.id.uuid()),
    );
    inserted.execute(tx.conn()).await.on_constraint("factors_passkey", || {
        Error::taken("passkey", "This passkey has been added already.")
    })?;
    let recovery_codes =
        if earlier == 0 { Some(recovery_codes::replace(&mut tx, user).await?) } else { None };
    users::warn_caller(&mut tx, "A second factor was added to your account").await?;
    let factor = Factor { id, kind, name: name.to_string(), created_at, last_used_at: None, recovery_codes };
    tx.commit(own_event("factor.add", &ctx)?.detail(json!({ "factor": id, "kind": kind })), factor).await
}

/// Also ends every session and token, which may have come from the lost factor.
pub(crate) async fn remove_all(tx: &mut WriteTx, user: &User) -> Result<()> {
    users::end_credentials(tx, user.id).await?;
    sqlx::query!(
        "with codes as (delete from recovery_codes where user_id = $1) delete from factors where user_id = $1",
        user.id.uuid()
    )
    .execute(tx.conn())
    .await?;
    users::warn(tx, &user.email, "The operator removed your account's second factors").await
}

impl Iam {
    pub async fn factors(&self, ctx: &Ctx) -> Result<Vec<Factor>> {
        let mut tx = self.store.read(ctx, Permission::SelfManage, Scope::User).await?;
        users::check_unconfined(ctx)?;
        list(&mut tx, ctx.user()?).await
    }

    /// Without any, no credential of the account counts as having passed a second factor.
    pub async fn delete_factor(&self, ctx: &Ctx, factor: FactorId) -> Result<()> {
        let (user, mut tx) = (ctx.user()?, self.write_own_security(ctx).await?);
        let deleted = sqlx::query_scalar!(
            "delete from factors where user_id = $1 and id = $2 returning kind",
            user.uuid(),
            factor.uuid()
        );
        let kind = deleted.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("second factor"))?;
        if list(&mut tx, user).await?.is_empty() {
            sqlx::query!(
                "with codes as (delete from recovery_codes where user_id = $1)
                 update tokens set second_factor = false where holder_id = $1",
                user.uuid()
            )
            .execute(tx.conn())
            .await?;
        }
        users::warn_caller(&mut tx, "A second factor was removed from your account").await?;
        let event = Event::new("factor.remove", factor, kind).in_orgs(own_orgs(ctx));
        tx.commit(event, ()).await
    }

    /// [`Iam::prove`] for the caller's own token.
    pub async fn confirm(&self, ctx: &Ctx, request: Confirmation) -> Result<()> {
        let (_, credential) = (ctx.user()?, ctx.credential().ok_or_else(Ctx::no_credential)?);
        let proof = match (request.code, request.password) {
            (Some(code), _) if credential.holder_has_factor => Proof::Code(code),
            _ if credential.holder_has_factor => {
                return Err(Error::invalid("code", "Send a code from your second factor."));
            }
            (_, Some(password)) => Proof::Password(password),
            _ => return Err(Error::invalid("password", "Send your password.")),
        };
        self.prove_as(ctx, proof, false).await
    }

    /// Completes a session's challenge, or lets it do what is sensitive for the next ten minutes.
    pub async fn prove(&self, origin: Origin, session: TokenId, proof: Proof) -> Result<()> {
        let ctx = self
            .resolve(Presented::Id(session), origin, true)
            .await?
            .ok_or(Error::Unauthenticated("Sign in again."))?;
        self.prove_as(&ctx, proof, is_challenged(&ctx)).await
    }

    async fn prove_as(&self, ctx: &Ctx, proof: Proof, signing_in: bool) -> Result<()> {
        let (user, credential) = (ctx.user()?, ctx.credential().ok_or_else(Ctx::no_credential)?);
        let mut by_password = None;
        if let Proof::Password(password) = &proof {
            users::check_unconfined(ctx)?;
            self.shared.limits.guesses.check(&(user, None))?;
            let hash = sqlx::query_scalar!("select password_hash from users where id = $1", user.uuid());
            let hash = hash.fetch_one(self.store.read_as_system("sign-in").await?.conn()).await?;
            let correct = self.is_password(ctx, password.clone(), hash).await?;
            by_password = (correct && !credential.holder_has_factor).then_some("password");
        }
        let mut tx = self.store.write(ctx, Permission::SelfManage, Scope::User).await?;
        let by_factor = self.check_factor(&mut tx, user, &proof).await?;
        let Some(method) = by_factor.or(by_password) else {
            drop(tx);
            let email = ctx.actor().name().unwrap_or_default();
            self.record_refusal(
                &Ctx::anonymous(ctx.origin_or_new()),
                Some(user),
                email,
                "wrong second factor or password",
            )
            .await?;
            return Err(wrong(&proof));
        };
        sqlx::query!(
            "update tokens set confirmed_at = now(), second_factor = second_factor or $2 and kind = 'browser',
                               idle_seconds = case when kind = 'browser' then $3::integer end
             where id = $1",
            credential.id.uuid(),
            by_factor.is_some(),
            self.idle_seconds(),
        )
        .execute(tx.conn())
        .await?;
        let (action, key) =
            if signing_in { ("user.sign_in", "second_factor") } else { ("user.confirm", "method") };
        tx.commit(own_event(action, ctx)?.detail(json!({ key: method })), ()).await
    }

    /// The kind of factor that `proof` shows, if it does. It is used up if `tx` commits.
    pub(crate) async fn check_factor(
        &self,
        tx: &mut WriteTx,
        user: UserId,
        proof: &Proof,
    ) -> Result<Option<&'static str>> {
        Ok(match proof {
            Proof::Password(_) => None,
            Proof::Passkey { ceremony, answer } => {
                (self.check_passkey(tx, ceremony, answer).await? == Some(user)).then_some("passkey")
            }
            Proof::Code(code) => {
                self.shared.limits.guesses.check(&(user, tx.ctx().confined_to()))?;
                // People type and paste codes with spaces and hyphens.
                let code = code
                    .expose()
                    .chars()
                    .filter(char::is_ascii_alphanumeric)
                    .collect::<String>()
                    .to_lowercase();
                if totp::spend(tx, user, &code).await? {
                    Some("totp")
                } else {
                    recovery_codes::spend(tx, user, &code).await?.then_some("recovery_code")
                }
            }
        })
    }
}
