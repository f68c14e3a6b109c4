//! Public keys, as `cosign.pub` has them.

use berth_compute::registries::PublicKey;
use sigstore_crypto::{KeyAlgorithm, SigningScheme, VerificationKey, sha256, validate_raw_public_key};
use sigstore_types::{DerPublicKey, SignatureBytes};

/// An RSA key of 8,192 bits takes 1.5 KiB.
const MAX_BYTES: usize = 8 << 10;
const KINDS: &str = "Use an ECDSA key on P-256 or P-384, or an RSA key of 2,048 to 8,192 bits.";

pub(crate) struct Key {
    der: DerPublicKey,
    /// One for each scheme that cosign signs by with such a key.
    verifiers: Vec<VerificationKey>,
}

impl Key {
    pub(crate) fn read(text: &str) -> Result<Self, String> {
        if text.contains("PRIVATE KEY") {
            return Err("This is a private key, and was not kept. Give the content of cosign.pub.".to_owned());
        }
        if text.len() > MAX_BYTES || text.matches("-----BEGIN").count() > 1 {
            return Err("Give one key at a time, of at most 8 KiB.".to_owned());
        }
        let der = DerPublicKey::from_pem(text.trim_start_matches('\u{feff}'))
            .map_err(|_| "Give the content of cosign.pub, which begins with -----BEGIN PUBLIC KEY-----.")?;
        let schemes: &[_] = match KeyAlgorithm::from_spki(&der) {
            Ok(KeyAlgorithm::EcdsaP256) => &[SigningScheme::EcdsaP256Sha256],
            Ok(KeyAlgorithm::EcdsaP384) => &[SigningScheme::EcdsaP384Sha384, SigningScheme::EcdsaP384Sha256],
            Ok(KeyAlgorithm::Rsa) => &[SigningScheme::RsaPkcs1Sha256],
            // Ed25519 too: what cosign signs with such a key does not verify as pure Ed25519, the only form that ring has.
            _ => return Err(KINDS.to_owned()),
        };
        let verifier = |&scheme| {
            let key = VerificationKey::from_spki_with_scheme(&der, scheme).ok()?;
            validate_raw_public_key(scheme, key.as_bytes()).is_ok().then_some(key)
        };
        let verifiers = schemes.iter().map(verifier).collect::<Option<_>>().ok_or(KINDS)?;
        Ok(Self { der, verifiers })
    }

    pub(crate) fn describe(&self) -> PublicKey {
        PublicKey {
            pem: self.der.to_pem().replace('\r', ""),
            fingerprint: sha256(self.der.as_bytes()).to_hex(),
        }
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &SignatureBytes) -> bool {
        self.verifiers.iter().any(|key| key.verify(message, signature).is_ok())
    }
}
