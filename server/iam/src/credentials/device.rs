//! Signing in a program by a code that its user types into a browser, after RFC 8628.

use berth_kernel::{Ctx, Error, Event, Exempt, Result, Tx, token};
use berth_types::{TokenId, UserId};
use berth_wire::credentials::{DecideDevice, Device, DeviceCode, PollDevice, StartDevice, Token, TokenKind};
use serde_json::json;
use time::Duration;

use super::{Draft, Witness};
use crate::{
    Iam,
    one_time::keyed_by,
    people::users::{self, own_event},
};

/// No vowels, so no words, and nothing that looks like a digit.
const LETTERS: &[u8] = b"BCDFGHJKLMNPQRSTVWXZ";
const CODE_LIFETIME: Duration = Duration::minutes(10);
const INTERVAL: Duration = Duration::seconds(2);
const TOKEN_LIFETIME: Duration = Duration::days(30);

async fn waiting(tx: &mut Tx, typed: &str) -> Result<Device> {
    let letters: String = typed.chars().filter(char::is_ascii_alphabetic).collect();
    let device = sqlx::query_as!(
        Device,
        "select user_code, name, ip from device_codes
         where user_code = overlay(upper($1) placing '-' from 5 for 0) and expires_at > now()
           and not denied and approved_with is null
         for update",
        letters
    );
    let unknown = || {
        Error::invalid("user_code", "No program waits with this code. Check it, or start signing in again.")
    };
    device.fetch_optional(tx.conn()).await?.ok_or_else(unknown)
}

impl Iam {
    pub async fn start_device(&self, ctx: &Ctx, request: StartDevice) -> Result<DeviceCode> {
        self.limit_costly(ctx)?;
        let ip = ctx.origin_or_new().ip.map(|ip| ip.to_string());
        let mut tx = self.shared.verifier.write(&keyed_by(ctx, ip.as_deref().unwrap_or_default())).await?;
        let half = || {
            [(); 4]
                .map(|()| char::from(LETTERS[rand::random_range(..LETTERS.len())]))
                .iter()
                .collect::<String>()
        };
        let (secret, user_code) = (token::mint("berth_device_"), format!("{}-{}", half(), half()));
        sqlx::query!(
            "insert into device_codes (hash, user_code, name, ip, expires_at)
             values ($1, $2, $3, $4, now() + make_interval(secs => $5))",
            token::hash(&secret),
            user_code,
            request.name.as_str(),
            ip,
            CODE_LIFETIME.as_seconds_f64(),
        )
        .execute(tx.conn())
        .await?;
        let code = DeviceCode {
            device_code: Some(secret),
            user_code,
            verification_uri: self.url("/device"),
            expires_in: CODE_LIFETIME.whole_seconds(),
            interval: INTERVAL.whole_seconds(),
        };
        tx.commit(Event::new("device.request", self.store.installation(), request.name), code).await
    }

    /// What the caller is about to sign in.
    pub async fn device(&self, ctx: &Ctx, user_code: &str) -> Result<Device> {
        ctx.user()?;
        self.limit_costly(ctx)?;
        waiting(&mut *self.store.write_as_system("device").await?, user_code).await
    }

    pub async fn decide_device(&self, ctx: &Ctx, request: DecideDevice) -> Result<Device> {
        let (_, credential) = (ctx.user()?, ctx.credential().ok_or_else(Ctx::no_credential)?);
        let mut tx = self.shared.verifier.write(ctx).await?;
        self.limit_costly(ctx)?;
        if request.approve {
            ctx.check_sensitive()?;
        }
        let device = waiting(&mut tx, request.user_code.as_str()).await?;
        sqlx::query!(
            "update device_codes set denied = not $2, approved_with = case when $2 then $3::uuid end where user_code = $1",
            device.user_code,
            request.approve,
            credential.id.uuid(),
        )
        .execute(tx.conn())
        .await?;
        let event = own_event(if request.approve { "device.approve" } else { "device.deny" }, ctx)?;
        tx.commit(event.detail(json!({ "name": device.name })), device).await
    }

    /// The token opens what the credential that approved it opens.
    pub async fn poll_device(&self, ctx: &Ctx, request: PollDevice) -> Result<Token> {
        let mut tx = self.shared.verifier.write(&keyed_by(ctx, request.device_code.expose())).await?;
        let hash = token::hash(&request.device_code);
        let code = sqlx::query!(
            r#"select d.name, denied, approved_with as "maker: TokenId", t.user_id as "user?: UserId",
                      polled_at > now() - make_interval(secs => $2) as too_soon
               from device_codes d left join tokens t on t.id = approved_with
               where d.hash = $1 and d.expires_at > now() for update of d"#,
            hash,
            // Half, since a client that keeps to the interval can still be early by the network's jitter.
            INTERVAL.as_seconds_f64() / 2.0,
        );
        let expired =
            || Error::conflict("expired_token", "This code is used or expired. Start signing in again.");
        let code = code.fetch_optional(tx.conn()).await?.ok_or_else(expired)?;
        let Some((maker, user)) = code.maker.zip(code.user) else {
            drop(tx);
            return Err(self.still_waiting(&hash, code.denied, code.too_soon == Some(true)).await?);
        };
        sqlx::query!("delete from device_codes where hash = $1", hash).execute(tx.conn()).await?;
        let (email, witness) =
            (users::find(&mut tx, user).await?.email, Witness::inherited(&mut tx, user, maker).await?);
        let orgs = users::orgs_reached(&mut tx, user, witness.confined_to).await?;
        tx.act_as(&self.shared.verifier, self.newcomer(user, &email, ctx.origin_or_new()));
        let token = Draft::new(TokenKind::Device, code.name, witness)
            .lasting(TOKEN_LIFETIME)
            .mint(&mut tx, user.into())
            .await?;
        let event = own_event("user.sign_in", tx.ctx())?.in_orgs(orgs);
        tx.commit(event.detail(json!({ "method": "device", "credential": token.id })), token).await
    }

    /// The refusal for a poll that gets no token.
    async fn still_waiting(&self, hash: &[u8], denied: bool, too_soon: bool) -> Result<Error> {
        if denied {
            return Ok(Error::conflict("access_denied", "The sign-in was denied."));
        }
        if too_soon {
            return Ok(Error::conflict("slow_down", "Wait `interval` seconds between polls."));
        }
        let mut tx = self.store.write_as_system("device").await?;
        sqlx::query!("update device_codes set polled_at = now() where hash = $1", hash)
            .execute(tx.conn())
            .await?;
        tx.commit(Exempt::Heartbeat, ()).await?;
        Ok(Error::conflict("authorization_pending", "Nobody has approved this code yet. Poll again."))
    }
}
