//! Who the agent is. It is one file in the state directory, so that it is replaced whole or not at all.

use std::{fmt, io, path::Path};

use berth_agent_proto::v1::Renewal;
use rcgen::{KeyPair, PublicKeyData};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use tonic::transport::{self, Certificate, Endpoint};

use crate::{
    Error, Result, channel,
    state::{Draft, off_thread, read_json},
};

const FILE: &str = "identity.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Identity {
    pub node: String,
    /// Where it enrolled, as HOST:PORT.
    pub server: String,
    pub authority_pem: String,
    pub certificate_pem: String,
    /// It never leaves the node.
    pub key_pem: String,
}

impl Identity {
    /// `None` if the agent has not enrolled with this directory.
    pub fn load(state_dir: &Path) -> Result<Option<Self>> {
        read_json(state_dir, FILE).map_err(Error::file(state_dir.join(FILE)))
    }

    /// Like [`Self::load`], for a caller that cannot do without it.
    pub fn require(state_dir: &Path) -> Result<Self> {
        Self::load(state_dir)?.ok_or_else(|| {
            Error::Invalid(format!(
                "{} holds no identity. Run `berth-agent enrol` first.",
                state_dir.display()
            ))
        })
    }

    pub(crate) fn save(&self, draft: Draft) -> io::Result<()> {
        draft.save(FILE, &serde_json::to_vec_pretty(self)?, true)
    }

    /// How to dial `server` as this node.
    pub(crate) fn endpoint(&self, server: &str) -> Result<Endpoint> {
        let damaged =
            || Error::Invalid("The stored key or certificate is damaged. Enrol the node again.".to_owned());
        let (_, expiry) = key_and_expiry(&self.certificate_pem).ok_or_else(damaged)?;
        if expiry < OffsetDateTime::now_utc() {
            return Err(Error::Invalid(format!(
                "The node's certificate expired on {}. Check this machine's clock, or enrol the node again.",
                expiry.date()
            )));
        }
        let tls = channel::tls()
            .ca_certificate(Certificate::from_pem(&self.authority_pem))
            .identity(transport::Identity::from_pem(&self.certificate_pem, &self.key_pem));
        channel::endpoint(server)?.tls_config(tls).map_err(|_| damaged())
    }

    /// Takes a later certificate. One that cannot be stored is still used until the agent stops.
    pub(crate) async fn renew(&mut self, renewal: Renewal, state_dir: &Path) -> Result<()> {
        let Renewal { certificate_pem, authority_pem } = renewal;
        let authority_pem = authority_pem.unwrap_or_else(|| self.authority_pem.clone());
        let own_key = KeyPair::from_pem(&self.key_pem)?.subject_public_key_info();
        let usable = |(key, expiry)| key == own_key && expiry > OffsetDateTime::now_utc();
        if !key_and_expiry(&certificate_pem).is_some_and(usable) || key_and_expiry(&authority_pem).is_none() {
            return Err(Error::Invalid("It is damaged, expired or for another key.".to_owned()));
        }
        (self.certificate_pem, self.authority_pem) = (certificate_pem, authority_pem);
        let (renewed, directory) = (self.clone(), state_dir.to_owned());
        off_thread(move || match read_json::<Self>(&directory, FILE)? {
            // The node has enrolled again while this agent ran.
            Some(stored) if stored.key_pem != renewed.key_pem => Ok(()),
            _ => renewed.save(Draft::create(&directory)?),
        })
        .await
        .map_err(Error::file(state_dir.join(FILE)))
    }
}

fn key_and_expiry(certificate_pem: &str) -> Option<(Vec<u8>, OffsetDateTime)> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(certificate_pem.as_bytes()).ok()?;
    let certificate = pem.parse_x509().ok()?;
    Some((certificate.public_key().raw.to_vec(), certificate.validity().not_after.to_datetime()))
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("node", &self.node).finish_non_exhaustive()
    }
}
