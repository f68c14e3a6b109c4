//! npm's `oidc-provider`, as `playwright/support/provider.mjs` sets it up. It signs in anyone as anyone.

use std::{
    collections::BTreeMap,
    fs,
    net::{Ipv4Addr, TcpListener},
    path::Path,
};

use anyhow::{Context, Result, bail};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::{
    Client, Home, find_program, free_port,
    process::{Launch, Process, end_survivors},
};

pub struct IdentityProvider {
    port: u16,
    _process: Process,
    _home: Home,
}

impl IdentityProvider {
    pub const CLIENT_ID: &str = "berth";
    pub const CLIENT_SECRET: &str = "test-secret";

    pub async fn start(directory: &Path) -> Result<Self> {
        let (node, script, home) =
            (find_program("node")?, find_program("berth-test-provider")?, Home::claim(directory).await?);
        end_survivors(&home, &node, Signal::SIGTERM).await?;
        // The port is part of the issuer, which orgs have stored.
        let earlier = fs::read_to_string(home.join("port")).ok().and_then(|port| port.parse().ok());
        let port = earlier
            .filter(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
            .map_or_else(free_port, Ok)?;
        fs::write(home.join("port"), port.to_string())?;
        let arguments = vec![script.into(), port.to_string().into()];
        let launch = Launch::new(&node, arguments, Signal::SIGTERM);
        let mut process = Process::spawn(&home, launch).await?;
        process.listening(port).await?;
        Ok(Self { port, _process: process, _home: home })
    }

    /// By name, so that a browser takes it for another site than Berth at 127.0.0.1.
    pub(super) fn address(&self) -> String {
        format!("localhost:{}", self.port)
    }

    pub fn issuer(&self) -> String {
        format!("http://{}", self.address())
    }

    /// Signs with a new key from now on, and forgets the old one.
    pub async fn rotate_key(&self) {
        Client::new(self.issuer()).post("/control/rotate", Value::Null).await.expect(204);
    }

    /// A token such as a CI job gets, with these claims over its defaults.
    pub async fn workload_token(&self, claims: Value) -> String {
        Client::new(self.issuer()).post("/control/token", claims).await.expect(200).text("token").to_owned()
    }

    /// Does what a browser would from the authorization URL on, filling in the provider's form.
    /// Answers the query that it is sent back to Berth with.
    pub async fn sign_in(&self, url: &str, form: &[(&str, &str)]) -> Result<BTreeMap<String, String>> {
        let http = berth_kernel::egress::client().build()?;
        let (mut url, mut cookies) = (reqwest::Url::parse(url)?, BTreeMap::new());
        for _ in 0..10 {
            if url.port() != Some(self.port) {
                return Ok(url.query_pairs().into_owned().collect());
            }
            let request = if url.path().starts_with("/interaction/") {
                http.post(url.clone()).form(form)
            } else {
                http.get(url.clone())
            };
            let jar: Vec<_> = cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
            let answer = request.header("cookie", jar.join("; ")).send().await?;
            let set = answer
                .headers()
                .get_all("set-cookie")
                .iter()
                .filter_map(|line| line.to_str().ok()?.split(';').next()?.split_once('='));
            cookies.extend(set.map(|(name, value)| (name.to_owned(), value.to_owned())));
            url = url.join(
                answer
                    .headers()
                    .get("location")
                    .with_context(|| format!("{url} answered {}", answer.status()))?
                    .to_str()?,
            )?;
        }
        bail!("the provider never sent the browser back")
    }
}
