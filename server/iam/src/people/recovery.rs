//! Changing an account's password or address, and getting back into it.

use berth_kernel::{Ctx, Error, Event, OnConstraint, Permission, Result, Scope, WriteTx, outbox};
use berth_types::{Email, TokenId, UserId};
use berth_wire::account::{Address, Link, NewPassword, ResetPassword};

use super::{
    links::{LinkWanted, dead_link},
    users::{self, own_event},
};
use crate::{
    Iam, factors,
    one_time::{self, Issued, Purpose, keyed_by},
};

const PASSWORD_CHANGED: &str = "Your password was changed";

impl Iam {
    pub async fn request_password_reset(&self, ctx: &Ctx, request: Address) -> Result<()> {
        self.request_link(ctx, "password.request_reset", Purpose::Reset, request.email).await
    }

    /// It ends every session and token of the account, and its added providers. A second factor is still needed to sign in.
    pub async fn reset_password(&self, ctx: &Ctx, request: ResetPassword) -> Result<()> {
        let hash = self.hash_password(ctx, request.password).await?;
        let mut tx = self.shared.verifier.write(&keyed_by(ctx, request.token.expose())).await?;
        let link = one_time::peek::<()>(&mut tx, Purpose::Reset, &request.token).await?;
        let (user, email) = link.and_then(|link| link.user.zip(link.email)).ok_or_else(dead_link)?;
        tx.lock_one(user).await?;
        one_time::redeem::<()>(&mut tx, Purpose::Reset, &request.token).await?.ok_or_else(dead_link)?;
        tx.act_as(&self.shared.verifier, self.newcomer(user, &email, ctx.origin_or_new()));
        set_password(&mut tx, user, &hash).await?;
        users::end_credentials(&mut tx, user).await?;
        users::warn(&mut tx, &email, PASSWORD_CHANGED).await?;
        let event = account_event(&mut tx, "password.reset", user, &email).await?;
        tx.commit(event, ()).await
    }

    /// It ends the account's other sessions and sign-in tokens. Personal and device tokens stay.
    pub async fn change_password(&self, ctx: &Ctx, request: NewPassword) -> Result<()> {
        let (user, hash) = (ctx.user()?, self.hash_password(ctx, request.password).await?);
        let mut tx = self.write_own_security(ctx).await?;
        set_password(&mut tx, user, &hash).await?;
        sqlx::query!(
            "delete from tokens where holder_id = $1 and kind in ('browser', 'sign_in') and id is distinct from $2",
            user.uuid(),
            ctx.credential().map(|credential| TokenId::uuid(credential.id)),
        )
        .execute(tx.conn())
        .await?;
        users::warn_caller(&mut tx, PASSWORD_CHANGED).await?;
        tx.commit(own_event("password.change", ctx)?, ()).await
    }

    /// Nothing changes until the link that goes to the new address is opened.
    pub async fn request_new_address(&self, ctx: &Ctx, request: Address) -> Result<()> {
        let mut tx = self.write_own_security(ctx).await?;
        self.check_mail()?;
        self.shared.limits.guesses.check(&(ctx.user()?, None))?;
        let wanted =
            LinkWanted { purpose: Purpose::NewAddress, email: request.email, user: Some(ctx.user()?) };
        outbox::publish(&mut tx, &wanted).await?;
        tx.commit(own_event("address.request", ctx)?, ()).await
    }

    /// Only the user who asked can confirm, or one click would hand them a stranger's address.
    pub async fn confirm_new_address(&self, ctx: &Ctx, request: Link) -> Result<()> {
        let (user, mut tx) = (ctx.user()?, self.store.write(ctx, Permission::SelfManage, Scope::User).await?);
        users::check_unconfined(ctx)?;
        // Row-level security shows only the caller's own links.
        let link = one_time::redeem::<()>(&mut tx, Purpose::NewAddress, &request.token).await?;
        let email =
            link.filter(|link| link.user == Some(user)).and_then(|link| link.email).ok_or_else(dead_link)?;
        let old = users::find(&mut tx, user).await?.email;
        sqlx::query!("update users set email = $2, version = version + 1 where id = $1", user.uuid(), email)
            .execute(tx.conn())
            .await
            .on_constraint("users_email", users::address_taken)?;
        end_links(&mut tx, user).await?;
        users::warn(&mut tx, &old, &format!("Your account's address is now {email}")).await?;
        let event = account_event(&mut tx, "address.change", user, &email).await?;
        tx.commit(event, ()).await
    }

    /// For `berth-server recover`: removes the account's second factors and sessions, and answers
    /// a link that resets its password.
    pub async fn recover(&self, email: &Email) -> Result<String> {
        let mut tx = self.store.write_as_system("recover").await?;
        let user = users::with_address(&mut tx, email.as_str()).await?.ok_or(Error::NotFound("user"))?;
        factors::remove_all(&mut tx, &user).await?;
        let link = Issued { user: Some(user.id), email: Some(user.email.clone()), payload: () };
        let url = self
            .url(&format!("/reset-password?token={}", link.issue(&mut tx, Purpose::Reset).await?.expose()));
        let event = account_event(&mut tx, "user.recover", user.id, &user.email).await?;
        tx.commit(event, url).await
    }
}

async fn set_password(tx: &mut WriteTx, user: UserId, hash: &str) -> Result<()> {
    sqlx::query!("update users set password_hash = $2, managed_by = null where id = $1", user.uuid(), hash)
        .execute(tx.conn())
        .await?;
    end_links(tx, user).await
}

async fn end_links(tx: &mut WriteTx, user: UserId) -> Result<()> {
    sqlx::query!("delete from one_time_secrets where user_id = $1", user.uuid()).execute(tx.conn()).await?;
    Ok(())
}

pub(super) async fn account_event(
    tx: &mut WriteTx,
    action: &'static str,
    user: UserId,
    email: &str,
) -> Result<Event> {
    Ok(Event::about_person(action, user, email)
        .in_orgs(users::orgs_of(tx, Some(user)).await?)
        .in_installation())
}
