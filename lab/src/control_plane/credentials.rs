//! The keys and the token of a control plane, made anew at every start.

use std::path::PathBuf;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use rcgen::{CertifiedKey, KeyPair};
use serde_json::{Value, json};

use crate::{
    ControlPlane,
    home::{Home, random_secret},
};

const BERTH_ACCOUNT: &str = "system:serviceaccount:berth-system:berth-server";

pub struct Credentials {
    /// Self-signed, for 127.0.0.1. Every program serves with it, and etcd demands it of its clients.
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub token_signing_key: PathBuf,
    pub token_checking_key: PathBuf,
    pub tokens: PathBuf,
    pub audit_token: String,
    certificate_pem: String,
    admin_token: String,
    berth_token: String,
}

impl Credentials {
    pub fn generate(home: &Home) -> Result<Self> {
        let CertifiedKey { cert, signing_key } =
            rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let (admin_token, berth_token, token_key) = (random_secret(), random_secret(), KeyPair::generate()?);
        let tokens =
            format!("{admin_token},admin,admin,system:masters\n{berth_token},{BERTH_ACCOUNT},berth\n");
        Ok(Self {
            certificate: home.write_secret("tls.crt", &cert.pem())?,
            key: home.write_secret("tls.key", &signing_key.serialize_pem())?,
            token_signing_key: home.write_secret("service-account.key", &token_key.serialize_pem())?,
            token_checking_key: home.write_secret("service-account.pub", &token_key.public_key_pem())?,
            tokens: home.write_secret("tokens.csv", &tokens)?,
            audit_token: random_secret(),
            certificate_pem: cert.pem(),
            admin_token,
            berth_token,
        })
    }

    /// Berth's certificate is not checked, since its authority may not have been made yet.
    pub fn audit_kubeconfig(&self, url: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "berth",
            "contexts": [{ "name": "berth", "context": { "cluster": "berth", "user": "api-server" } }],
            "clusters": [{ "name": "berth", "cluster": { "server": url, "insecure-skip-tls-verify": true } }],
            "users": [{ "name": "api-server", "user": { "token": self.audit_token } }],
        })
    }

    /// For the server on `port`. Its current context is the administrator's.
    pub fn kubeconfig(&self, port: u16) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "berth-lab",
            "contexts": [
                { "name": "berth-lab", "context": { "cluster": "berth-lab", "user": "admin" } },
                { "name": ControlPlane::BERTH_CONTEXT, "context": { "cluster": "berth-lab", "user": "berth" } },
            ],
            "clusters": [{ "name": "berth-lab", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority-data": BASE64_STANDARD.encode(&self.certificate_pem),
            } }],
            "users": [
                { "name": "admin", "user": { "token": self.admin_token } },
                { "name": "berth", "user": { "token": self.berth_token } },
            ],
        })
    }
}
