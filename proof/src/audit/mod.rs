//! The audit log's hash chains and signatures. `docs/audit.md` states the format.

mod export;
mod link;

pub use export::{Header, Verdict, verify_export};
pub use link::{Hashes, Link, Walk};
use ring::signature::{ED25519, UnparsedPublicKey};
use uuid::Uuid;

/// The public key that the reader has `given`, or else the file's `own`.
pub(crate) fn chosen_key(given: Option<&str>, own: &str) -> Result<Vec<u8>, &'static str> {
    let key = hex::decode(given.unwrap_or(own).trim()).ok().filter(|key| key.len() == 32);
    key.ok_or("a public key has 64 hex digits")
}

pub fn is_signed(public_key: &[u8], statement: &str, signature: &[u8]) -> bool {
    UnparsedPublicKey::new(&ED25519, public_key).verify(statement.as_bytes(), signature).is_ok()
}

/// That the event at `sequence` of a log has this hash, which covers all before it.
pub fn checkpoint(log: Uuid, sequence: i64, hash: &str) -> String {
    format!("berth-audit-checkpoint-1 {log} {sequence} {hash}")
}

/// Whose log it is: the installation's, or that of the org with this id, spelled as the API does.
pub fn owner(log: Uuid) -> String {
    if log.is_nil() {
        return "the installation".to_owned();
    }
    let digit =
        |place: u32| b"0123456789abcdefghjkmnpqrstvwxyz"[(log.as_u128() >> (5 * place)) as usize & 31];
    format!("org_{}", (0..26).rev().map(|place| char::from(digit(place))).collect::<String>())
}
