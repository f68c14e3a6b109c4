//! Idempotency keys. A key is inserted by the transaction that has the effect, so it commits with
//! it, a refusal forgets it, and a parallel repeat waits on it.

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Error, Exempt, Result, Store, Tx};

const HEADER: &str = "Idempotency-Key";
/// A fast hash of these could be guessed from, so they are left out of a request's fingerprint.
const WEAK_SECRETS: &[&str] = &["password", "code"];
/// A secret in an answer is always one of these top-level fields, which are not kept.
const SHOWN_ONCE: &[&str] =
    &["token", "secret", "kubeconfig", "device_code", "otpauth_url", "recovery_codes"];

/// A caller's key, with the request that it was sent for.
#[derive(Clone, Debug)]
pub struct Idempotency {
    key: String,
    fingerprint: Vec<u8>,
}

impl Idempotency {
    /// Bodies that differ only in spacing or the order of their fields are the same request.
    pub fn new(key: &[u8], path: &str, body: &[u8]) -> Result<Self> {
        if !(1..=255).contains(&key.len()) || !key.iter().all(|byte| (b' '..=b'~').contains(byte)) {
            return Err(Error::invalid(HEADER, "Use from 1 to 255 printable ASCII characters."));
        }
        let file = || if body.is_empty() { Value::Null } else { hex::encode(Sha256::digest(body)).into() };
        let mut body = without(WEAK_SECRETS, serde_json::from_slice(body).unwrap_or_else(|_| file()));
        body.sort_all_objects();
        let fingerprint = Sha256::digest(format!("{path} {body}")).to_vec();
        Ok(Self { key: String::from_utf8_lossy(key).into_owned(), fingerprint })
    }

    /// For a caller without credentials: keeps the key apart from those of anyone who gives another name.
    #[must_use]
    pub fn belonging_to(&self, name: &str) -> Self {
        Self { key: format!("{} {}", hex::encode(Sha256::digest(name)), self.key), ..self.clone() }
    }

    fn reused() -> Error {
        Error::invalid(HEADER, "This key was used for a different request. Send a new key.")
    }
}

fn without(secrets: &[&str], mut document: Value) -> Value {
    if let Some(fields) = document.as_object_mut() {
        fields.retain(|name, _| !secrets.contains(&name.as_str()));
    }
    document
}

pub(crate) async fn claim(tx: &mut Tx) -> Result<()> {
    let Some(Idempotency { key, fingerprint }) = &tx.ctx.idempotency else { return Ok(()) };
    // The update changes nothing; it makes the statement wait for, and return, an existing row.
    let row = sqlx::query!(
        "insert into idempotency_keys (caller_id, key, fingerprint) values ($1, $2, $3)
         on conflict (caller_id, key) do update set key = excluded.key
         returning fingerprint, answer::text",
        tx.ctx.actor().uuid(),
        key,
        fingerprint,
    )
    .fetch_one(&mut *tx.inner)
    .await?;
    match row.answer {
        None => Ok(()),
        Some(answer) if row.fingerprint == *fingerprint => Err(Error::Repeated(answer)),
        Some(_) => Err(Idempotency::reused()),
    }
}

pub(crate) async fn remember(tx: &mut Tx, answer: &impl Serialize) -> Result<()> {
    let Some(Idempotency { key, .. }) = &tx.ctx.idempotency else { return Ok(()) };
    sqlx::query!(
        "update idempotency_keys set answer = $2::text::json
         where caller_id = current_setting('berth.caller')::uuid and key = $1",
        key,
        without(SHOWN_ONCE, serde_json::to_value(answer)?).to_string(),
    )
    .execute(&mut *tx.inner)
    .await?;
    Ok(())
}

/// Keys are kept for a day.
pub(crate) async fn forget_old(store: &Store) -> Result<()> {
    let mut tx = store.write_as_system("housekeeping").await?;
    sqlx::query!("delete from idempotency_keys where created_at < now() - interval '24 hours'")
        .execute(tx.conn())
        .await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}
