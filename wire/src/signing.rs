//! The keys that images must be signed with.

use berth_types::{Name, Secret, SigningKeyId};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::ToSchema;

/// An org or a pool that has any runs only images with a cosign signature by one of them.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SigningKey {
    pub id: SigningKeyId,
    pub name: String,
    /// Null for an org's key.
    pub pool: Option<String>,
    /// In PEM.
    pub public_key: String,
    /// The SHA-256 of its DER form, in hex.
    pub fingerprint: String,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateSigningKey {
    pub name: Name,
    /// The content of `cosign.pub`: ECDSA on P-256 or P-384, or RSA of 2,048 to 8,192 bits.
    pub public_key: Secret,
}
