//! Which certificate an operator's appliance may show: one that the system's roots vouch for, or exactly the pinned one.

use std::sync::{Arc, OnceLock};

use reqwest::{Client, ClientBuilder};
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
};
use rustls_platform_verifier::Verifier;
use sha2::{Digest, Sha256};

/// The system's roots, read when the first one without a pin shows a certificate.
pub type Roots = OnceLock<Result<Verifier, Error>>;

#[derive(Debug)]
pub struct Trust {
    pin: Option<String>,
    roots: Arc<Roots>,
    provider: Arc<CryptoProvider>,
    /// The SHA-256 of a refused certificate, which the error from the HTTP client does not carry.
    refused: OnceLock<String>,
}

/// A fingerprint as an operator typed it, in lower-case hex.
pub fn checked_pin(typed: Option<&str>) -> crate::Result<Option<String>> {
    let pin = typed.map(|pin| pin.replace(':', "").to_lowercase());
    if pin.as_ref().is_some_and(|pin| !hex::decode(pin).is_ok_and(|bytes| bytes.len() == 32)) {
        return Err(crate::Error::invalid(
            "certificate_sha256",
            "Use 64 hex digits, with or without colons.",
        ));
    }
    Ok(pin)
}

impl Trust {
    /// Finishes a builder from [`super::client`], which has installed the provider. An error is a sentence for the operator.
    pub fn client(
        builder: ClientBuilder,
        pin: Option<String>,
        roots: Arc<Roots>,
    ) -> Result<(Client, Arc<Self>), String> {
        let unready = |error: &dyn std::error::Error| format!("TLS could not be set up: {error}.");
        let trust = Self::new(pin, roots).map_err(|error| unready(&error))?;
        let config = trust.config().map_err(|error| unready(&error))?;
        let client = builder.tls_backend_preconfigured(config).build().map_err(|error| unready(&error))?;
        Ok((client, trust))
    }

    fn new(pin: Option<String>, roots: Arc<Roots>) -> Result<Arc<Self>, Error> {
        let provider = CryptoProvider::get_default().cloned();
        let provider = provider.ok_or_else(|| Error::General("it has no provider".to_owned()))?;
        Ok(Arc::new(Self { pin, roots, provider, refused: OnceLock::new() }))
    }

    fn config(self: &Arc<Self>) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()?;
        Ok(builder.dangerous().with_custom_certificate_verifier(self.clone()).with_no_client_auth())
    }

    /// What to tell the operator, once a certificate has been refused. `peer` is a word such as "BMC".
    pub fn refusal(&self, peer: &str) -> Option<String> {
        let shown = self.refused.get()?;
        Some(match self.pin {
            Some(_) => format!(
                "The {peer}'s certificate is not the pinned one; if you replaced it, pin the new SHA-256, {shown}."
            ),
            None => format!(
                "No trusted authority vouches for the {peer}'s certificate at this address; if it is the {peer}'s own, \
                 pin its SHA-256, {shown}."
            ),
        })
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let shown = hex::encode(Sha256::digest(certificate));
        let verdict = match &self.pin {
            // Names and dates are not checked: a factory certificate names no real host, and has often expired.
            Some(pin) if pin.eq_ignore_ascii_case(&shown) => Ok(ServerCertVerified::assertion()),
            Some(_) => Err(rustls::CertificateError::ApplicationVerificationFailure.into()),
            None => match self.roots.get_or_init(|| Verifier::new(self.provider.clone())) {
                Ok(roots) => roots.verify_server_cert(certificate, intermediates, name, ocsp, now),
                Err(no_roots) => Err(no_roots.clone()),
            },
        };
        verdict.inspect_err(|_| {
            self.refused.get_or_init(|| shown);
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
