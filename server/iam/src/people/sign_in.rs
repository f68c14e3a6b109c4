//! Signing in with a password.

use berth_kernel::{Barrier, Ctx, Error, Event, Permission, Result, Scope, WriteTx};
use berth_types::{Secret, TokenId, UserId};
use berth_wire::{
    account::SignIn,
    credentials::{Token, TokenKind},
};
use serde_json::json;
use time::Duration;

use super::users::{self, own_event};
use crate::{
    Iam,
    credentials::{Draft, Witness},
    factors::{self, Proof},
};

const WRONG: Error = Error::Unauthenticated("The e-mail address or the password is wrong.");
const TOKEN_LIFETIME: Duration = Duration::hours(12);

impl Iam {
    /// Starts a browser's session, which is challenged if the account has a second factor.
    /// `ctx` is the caller without credentials.
    pub async fn sign_in(&self, ctx: &Ctx, user_agent: &str, request: SignIn) -> Result<TokenId> {
        let tx = self.check_password(&ctx.clone().with_idempotency(None), &request).await?;
        self.open_session(tx, "password", user_agent, Witness::just_now()).await
    }

    /// Trades a password, and a code if the account has a second factor, for a token.
    pub async fn sign_in_for_token(&self, ctx: &Ctx, request: SignIn) -> Result<Token> {
        let mut tx = self.check_password(ctx, &request).await?;
        let (caller, user) = (tx.ctx().clone(), tx.ctx().user()?);
        let mut second_factor = None;
        if users::find(&mut tx, user).await?.second_factor {
            let code = request.code.map(Proof::Code);
            if let Some(code) = &code {
                second_factor = self.check_factor(&mut tx, user, code).await?;
            }
            if second_factor.is_none() {
                drop(tx);
                self.record_refusal(
                    ctx,
                    Some(user),
                    request.email.as_str(),
                    "right password, but no good second factor",
                )
                .await?;
                return Err(code.as_ref().map_or(Error::Barred(Barrier::SecondFactor), factors::wrong));
            }
        }
        let witness = Witness { second_factor: second_factor.is_some(), ..Witness::just_now() };
        let token = Draft::new(TokenKind::SignIn, "sign-in", witness)
            .lasting(TOKEN_LIFETIME)
            .mint(&mut tx, user.into())
            .await?;
        let detail = json!({ "method": "password", "second_factor": second_factor, "credential": token.id });
        tx.commit(own_event("user.sign_in", &caller)?.detail(detail), token).await
    }

    /// Opens the user's own transaction. Until then it does the same work whether or not the address has an account.
    async fn check_password(&self, ctx: &Ctx, request: &SignIn) -> Result<WriteTx> {
        let (origin, email) = (ctx.origin_or_new(), request.email.as_str());
        let account = sqlx::query!(
            r#"select id as "id?: UserId", password_hash, key as "key!"
               from lower($1) key left join users on lower(email) = key"#,
            email
        );
        let account = account.fetch_one(self.store.read_as_system("sign-in").await?.conn()).await?;
        self.shared.limits.sign_ins.check(&(origin.network(), account.key))?;
        let correct = self.is_password(ctx, request.password.clone(), account.password_hash.clone()).await?;
        let Some(user) = account.id.filter(|_| correct) else {
            self.record_refusal(ctx, account.id, email, "wrong address or password").await?;
            return Err(WRONG);
        };
        let caller = self.authenticate_user(user, origin).await;
        if let Err(Error::Unauthenticated(_)) = caller {
            self.record_refusal(ctx, Some(user), email, "the account is disabled").await?;
        }
        let caller = caller?.with_idempotency(ctx.idempotency().cloned());
        let mut tx = self.store.write(&caller, Permission::SelfManage, Scope::User).await?;
        // The password may have been reset while this one was being hashed.
        tx.lock_one(user).await?;
        let stored = sqlx::query_scalar!("select password_hash from users where id = $1", user.uuid());
        if stored.fetch_one(tx.conn()).await? == account.password_hash { Ok(tx) } else { Err(WRONG) }
    }

    pub(crate) async fn is_password(
        &self,
        ctx: &Ctx,
        password: Secret,
        hash: Option<String>,
    ) -> Result<bool> {
        self.limit_costly(ctx)?;
        self.shared.passwords.verify(password, hash).await
    }

    /// Records a failed sign-in, for the installation and the account's orgs.
    pub(crate) async fn record_refusal(
        &self,
        ctx: &Ctx,
        user: Option<UserId>,
        email: &str,
        reason: &str,
    ) -> Result<()> {
        let mut tx = self.shared.verifier.write(&ctx.clone().with_idempotency(None)).await?;
        let event = match user {
            Some(user) => Event::about_person("user.sign_in", user, email),
            None => Event::about_person("user.sign_in", self.store.installation(), email),
        };
        let event = event.in_orgs(users::orgs_of(&mut tx, user).await?).in_installation();
        tx.commit(event.refused().detail(json!({ "reason": reason })), ()).await
    }
}
