//! Passkeys. Each verifies its user, so one alone signs in with both factors.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use berth_kernel::{Ctx, Error, Exempt, Origin, Result, Tx, WriteTx};
use berth_types::{DisplayName, Secret, TokenId, UserId};
use berth_wire::account::Factor;
use serde_json::{Value, json};
use url::Url;
use webauthn_rs::prelude::{Passkey, PublicKeyCredential, Webauthn, WebauthnBuilder};

use super::{Marker, Proof, wrong};
use crate::{
    Iam,
    authenticate::Presented,
    credentials::Witness,
    one_time::{self, Issued, Purpose},
};

/// The first half of adding or using a passkey.
#[derive(Debug)]
pub struct Ceremony {
    /// To send back with the browser's answer.
    pub token: Secret,
    /// WebAuthn's creation or request options, in their JSON form.
    pub options: Value,
}

/// The user's passkeys, as WebAuthn's options list them.
async fn descriptors(tx: &mut Tx, user: Option<UserId>) -> Result<Vec<Value>> {
    let ids = sqlx::query_scalar!(
        r#"select passkey_id as "id!" from factors where user_id = $1 and kind = 'passkey'"#,
        user.map(UserId::uuid)
    );
    let descriptor = |id| json!({ "type": "public-key", "id": BASE64_URL_SAFE_NO_PAD.encode(id) });
    Ok(ids.fetch_all(tx.conn()).await?.iter().map(descriptor).collect())
}

impl Iam {
    /// The only origin at which passkeys work. They need a host name, so on loopback it is `localhost`.
    pub fn passkey_origin(&self) -> Option<Url> {
        let mut url = Url::parse(&self.settings().public_url).ok()?;
        if matches!(url.host_str(), Some("127.0.0.1" | "[::1]")) {
            url.set_host(Some("localhost")).ok()?;
        }
        url.domain().is_some().then_some(url)
    }

    fn webauthn(&self) -> Result<Webauthn> {
        let unusable = || {
            Error::conflict("no_passkeys", "Passkeys need a host name in the installation's `public_url`.")
        };
        let origin = self.passkey_origin().ok_or_else(unusable)?;
        let builder = WebauthnBuilder::new(origin.domain().unwrap_or_default(), &origin);
        let branding = self.last_branding();
        builder.and_then(|builder| builder.rp_name(&branding.brand.name).build()).map_err(Error::internal)
    }

    pub async fn offer_passkey(&self, ctx: &Ctx) -> Result<Ceremony> {
        let (user, mut tx) = (ctx.user()?, self.write_own_security(ctx).await?);
        let email = ctx.actor().name().unwrap_or_default();
        let (challenge, state) = self
            .webauthn()?
            .start_passkey_registration(user.uuid(), email, email, None)
            .map_err(Error::internal)?;
        let mut options = json!(challenge.public_key);
        options["excludeCredentials"] = descriptors(&mut tx, Some(user)).await?.into();
        // One that the authenticator can find by itself signs in without an address.
        options["authenticatorSelection"]["residentKey"] = "preferred".into();
        let token = Issued::to(Some(user), state).issue(&mut tx, Purpose::NewPasskey).await?;
        tx.commit(Exempt::Bookkeeping, ()).await.map(|()| Ceremony { token, options })
    }

    pub async fn create_passkey(
        &self,
        ctx: &Ctx,
        name: &DisplayName,
        ceremony: &Secret,
        answer: &str,
    ) -> Result<Factor> {
        let mut tx = self.write_own_security(ctx).await?;
        let refused = |cause: &dyn std::fmt::Display| {
            Error::invalid("passkey", format!("The passkey was not added: {cause}."))
        };
        let offered = one_time::redeem(&mut tx, Purpose::NewPasskey, ceremony).await?;
        let state = offered.ok_or_else(|| refused(&"the page had expired"))?.payload;
        let answer = serde_json::from_str(answer).map_err(|_| refused(&"the browser did not make one"))?;
        let passkey =
            self.webauthn()?.finish_passkey_registration(&answer, &state).map_err(|error| refused(&error))?;
        super::add(tx, name, &passkey, Marker::Passkey { id: passkey.cred_id().to_vec() }).await
    }

    /// Asks for a passkey of the session's user, or with no session for anyone's. `None` if they have none.
    pub async fn ask_for_passkey(
        &self,
        origin: Origin,
        session: Option<TokenId>,
    ) -> Result<Option<Ceremony>> {
        let user = match session {
            Some(session) => {
                self.resolve(Presented::Id(session), origin, false).await?.and_then(|ctx| ctx.user().ok())
            }
            None => self.limit_costly(&Ctx::anonymous(origin)).map(|()| None)?,
        };
        let mut tx = self.store.write_as_system("sign-in").await?;
        let allowed = descriptors(&mut tx, user).await?;
        if self.passkey_origin().is_none() || session.is_some() && allowed.is_empty() {
            return Ok(None);
        }
        let (challenge, state) =
            self.webauthn()?.start_discoverable_authentication().map_err(Error::internal)?;
        let mut options = json!(challenge.public_key);
        options["allowCredentials"] = allowed.into();
        let token = Issued::to(user, state).issue(&mut tx, Purpose::PasskeySignIn).await?;
        tx.commit(Exempt::Bookkeeping, ()).await.map(|()| Some(Ceremony { token, options }))
    }

    /// `ctx` is the caller without credentials.
    pub async fn sign_in_with_passkey(
        &self,
        ctx: &Ctx,
        user_agent: &str,
        ceremony: Secret,
        answer: String,
    ) -> Result<TokenId> {
        self.limit_costly(ctx)?;
        let mut tx = self.shared.verifier.write(ctx).await?;
        let holder = self.check_passkey(&mut tx, &ceremony, &answer).await?;
        tx.commit(Exempt::Bookkeeping, ()).await?;
        let Some(user) = holder else {
            self.record_refusal(ctx, None, "unknown", "a passkey was not accepted").await?;
            return Err(wrong(&Proof::Passkey { ceremony, answer }));
        };
        let tx =
            self.shared.verifier.write(&self.authenticate_user(user, ctx.origin_or_new()).await?).await?;
        self.open_session(tx, "passkey", user_agent, Witness { second_factor: true, ..Witness::just_now() })
            .await
    }

    /// Whose passkey answered the ceremony, if anyone's did.
    pub(super) async fn check_passkey(
        &self,
        tx: &mut WriteTx,
        ceremony: &Secret,
        answer: &str,
    ) -> Result<Option<UserId>> {
        let Ok(answer) = serde_json::from_str::<PublicKeyCredential>(answer) else { return Ok(None) };
        let Some(asked) = one_time::redeem(tx, Purpose::PasskeySignIn, ceremony).await? else {
            return Ok(None);
        };
        let stored = sqlx::query!(
            "select id, user_id, material from factors where passkey_id = $1 for update",
            answer.get_credential_id()
        );
        let Some(stored) = stored.fetch_optional(tx.conn()).await? else { return Ok(None) };
        let mut passkey: Passkey = tx.keyring().open(stored.user_id, &stored.material)?;
        let checked =
            self.webauthn()?.finish_discoverable_authentication_v2(&answer, asked.payload, &passkey);
        let Ok(result) = checked else { return Ok(None) };
        passkey.update_credential(&result);
        let sealed = tx.keyring().seal(stored.user_id, &passkey)?;
        sqlx::query!(
            "update factors set material = $2::bytea, last_used_at = now() where id = $1",
            stored.id,
            sealed
        )
        .execute(tx.conn())
        .await?;
        Ok(Some(stored.user_id.into()))
    }
}
