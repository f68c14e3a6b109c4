//! The two ways in which cosign stores a signature. Each yields only messages that vouch for the digest.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use sigstore_types::{DsseEnvelope, Sha256Hash, SignatureBytes, Statement};

use crate::registry::Repository;

/// Of each format. The newest come last.
const MAX_SIGNATURES: usize = 32;
/// A signature takes a few KiB. An attestation can be too large to read, and a signature may follow it.
const MAX_BUNDLE_BYTES: u64 = 512 * 1024;
const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// What a registry's client lists a bundle as, when it keeps the list of referrers itself.
const UNTYPED: &str = "application/vnd.oci.empty.v1+json";
const PREDICATE: &str = "dev.sigstore.bundle.predicateType";
/// Any other predicate is an attestation, such as a report that the image has faults.
const SIGNS: &str = "https://sigstore.dev/cosign/sign/v1";

pub(crate) struct Signed {
    pub(crate) message: Vec<u8>,
    pub(crate) signature: SignatureBytes,
}

/// An image's manifest has `layers`, and an index has `manifests`.
#[derive(Default, Deserialize)]
struct Manifest {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    artifact_type: Option<String>,
    digest: String,
    size: u64,
    annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: DsseEnvelope,
}

/// What is missing or cannot be read lists nothing.
fn listed(manifest: Option<Vec<u8>>) -> impl Iterator<Item = Descriptor> {
    let manifest =
        manifest.and_then(|bytes| serde_json::from_slice::<Manifest>(&bytes).ok()).unwrap_or_default();
    manifest.layers.or(manifest.manifests).unwrap_or_default().into_iter().rev()
}

/// Under the tag `sha256-HEX.sig`, each layer is a payload with its signature in an annotation.
pub(crate) async fn classic(
    repository: &mut Repository<'_>,
    digest: &str,
    found: &mut Vec<Signed>,
) -> Result<(), String> {
    let manifest = repository.manifest(&format!("{}.sig", digest.replace(':', "-"))).await?;
    let mut payloads = BTreeMap::new();
    for layer in listed(manifest).take(MAX_SIGNATURES) {
        let Some(Ok(signature)) =
            layer.annotations.get(SIGNATURE).map(|text| SignatureBytes::from_base64(text))
        else {
            continue;
        };
        if !payloads.contains_key(&layer.digest) {
            payloads.insert(layer.digest.clone(), repository.blob(&layer.digest).await?);
        }
        let message = payloads.get(&layer.digest).cloned().flatten().unwrap_or_default();
        let critical = &serde_json::from_slice::<Value>(&message).unwrap_or_default()["critical"];
        if critical["type"] == "cosign container image signature"
            && critical["image"]["docker-manifest-digest"] == digest
        {
            found.push(Signed { message, signature });
        }
    }
    Ok(())
}

/// Each is a referrer of the image, whose layer is a Sigstore bundle with a signed in-toto statement.
pub(crate) async fn bundles(
    repository: &mut Repository<'_>,
    digest: &str,
    found: &mut Vec<Signed>,
) -> Result<(), String> {
    let may_sign = |referrer: &Descriptor| {
        referrer.artifact_type.as_deref().is_none_or(|kind| kind.starts_with(BUNDLE) || kind == UNTYPED)
            && referrer.annotations.get(PREDICATE).is_none_or(|predicate| predicate == SIGNS)
    };
    for referrer in listed(repository.referrers(digest).await?).filter(may_sign).take(MAX_SIGNATURES) {
        let manifest = repository.manifest(&referrer.digest).await?;
        let is_bundle =
            |layer: &Descriptor| layer.media_type.starts_with(BUNDLE) && layer.size <= MAX_BUNDLE_BYTES;
        let Some(layer) = listed(manifest).find(is_bundle) else { continue };
        let bundle = repository.blob(&layer.digest).await?;
        found.extend(bundle.and_then(|bundle| in_bundle(&bundle, digest)));
    }
    Ok(())
}

fn in_bundle(bundle: &[u8], digest: &str) -> Option<Signed> {
    let envelope = serde_json::from_slice::<Bundle>(bundle).ok()?.dsse_envelope;
    let statement: Statement = serde_json::from_slice(envelope.payload.as_bytes()).ok()?;
    let hash = Sha256Hash::from_hex(digest.strip_prefix("sha256:")?).ok()?;
    let vouches = envelope.payload_type == "application/vnd.in-toto+json"
        && statement.predicate_type == SIGNS
        && statement.matches_sha256(&hash);
    vouches.then(|| Signed { message: envelope.pae(), signature: envelope.signature.sig })
}
