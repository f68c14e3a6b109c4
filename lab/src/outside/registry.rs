//! Debian's `docker-registry` on loopback, and the real `cosign` to sign what is in it. Cosign is given a key, and no
//! transparency log, so it calls nothing but this registry.

use std::{fs, net::Ipv4Addr, path::PathBuf};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use reqwest::{Client, Method, Response};
use ring::digest::{SHA256, digest};
use serde_json::json;

use crate::{
    Home, ScratchDir, find_program, free_port,
    process::{Launch, Process},
};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
/// By bcrypt at its lowest cost, since every request checks it.
const PASSWORD_HASH: &str = "$2b$04$Kq3Zr8mW1xTn5vYb7cHd2eJpzA0brheqLPSerGL4uotS/u4eUVinm";

pub struct Registry {
    _process: Process,
    home: Home,
    _directory: ScratchDir,
    client: Client,
    /// With its port.
    pub host: String,
}

pub struct CosignKey {
    private: PathBuf,
    /// The content of its `.pub` file.
    pub public: String,
}

impl CosignKey {
    /// A public key for tests that sign nothing.
    pub const SAMPLE: &str = "-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAECJ1o7YfOngIAMyV6p5lNHbBSjch8\n\
                       SAmmF7ZmNQav4H79d+qFAVGeAMnq5XoQJIch4uCDmxNAYUhTgvOMRUUe8A==\n-----END PUBLIC KEY-----\n";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignatureFormat {
    /// Under a `.sig` tag, as by cosign 2.
    Classic,
    /// As a referrer, which is the default of cosign 3.
    Bundle,
}

impl Registry {
    pub const LOGIN: (&str, &str) = ("robot", "lab-registry-password");

    /// A `private` one asks for [`Registry::LOGIN`].
    pub async fn start(private: bool) -> Result<Self> {
        let (program, directory) =
            (find_program("cosign").and(find_program("docker-registry"))?, ScratchDir::new()?);
        let (home, port) = (Home::claim(&directory.path().join("registry")).await?, free_port()?);
        let host = format!("{}:{port}", Ipv4Addr::LOCALHOST);
        let mut settings = json!({
            "version": "0.1",
            "log": { "level": "error", "accesslog": { "disabled": true } },
            "storage": { "inmemory": {} },
            "http": { "addr": host },
        });
        if private {
            fs::write(home.join("users"), format!("{}:{PASSWORD_HASH}\n", Self::LOGIN.0))?;
            settings["auth"] = json!({ "htpasswd": { "realm": "lab", "path": home.join("users") } });
        }
        fs::write(home.join("settings.yml"), settings.to_string())?;
        let arguments = vec!["serve".into(), home.join("settings.yml").into()];
        let launch = Launch::new(&program, arguments, Signal::SIGTERM);
        let mut process = Process::spawn(&home, launch).await?;
        process.listening(port).await?;
        let client = berth_kernel::egress::client().build()?;
        Ok(Self { _process: process, home, _directory: directory, client, host })
    }

    /// Points `name`, such as `team/app:1`, at a new image with no layers. Answers the name with the host and the digest.
    pub async fn push(&self, name: &str) -> Result<String> {
        let (path, tag) = name.split_once(':').context("name a tag")?;
        let config =
            json!({ "architecture": "amd64", "os": "linux", "author": rand::random::<u64>().to_string() })
                .to_string();
        let upload = self.send(Method::POST, &self.url(path, "blobs/uploads/"), "", Vec::new()).await?;
        let place = upload.headers().get("location").context("no place to upload to")?.to_str()?;
        let place = format!("{place}&digest={}", sha256(&config));
        self.send(Method::PUT, &place, "application/octet-stream", config.clone().into()).await?;
        let config = json!({ "mediaType": "application/vnd.oci.image.config.v1+json", "digest": sha256(&config), "size": config.len() });
        let manifest =
            json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [] }).to_string();
        self.send(
            Method::PUT,
            &self.url(path, &format!("manifests/{tag}")),
            MANIFEST,
            manifest.clone().into(),
        )
        .await?;
        Ok(format!("{}/{name}@{}", self.host, sha256(&manifest)))
    }

    /// Has the tag `to` name what `from` does.
    pub async fn retag(&self, path: &str, from: &str, to: &str) -> Result<()> {
        let found =
            self.send(Method::GET, &self.url(path, &format!("manifests/{from}")), "", Vec::new()).await?;
        let kind = found.headers().get("content-type").context("no media type")?.to_str()?.to_owned();
        let manifest = found.bytes().await?.into();
        self.send(Method::PUT, &self.url(path, &format!("manifests/{to}")), &kind, manifest).await.map(drop)
    }

    pub async fn new_key(&self, name: &str) -> Result<CosignKey> {
        self.key(name, &["generate-key-pair"]).await
    }

    /// For a kind of key that cosign does not make itself.
    pub async fn import_key(&self, name: &str, private_pem: &[u8]) -> Result<CosignKey> {
        fs::write(self.home.join("imported.pem"), private_pem)?;
        self.key(name, &["import-key-pair", "--key", "imported.pem"]).await
    }

    /// `image` is as [`Registry::push`] answers it.
    pub async fn sign(&self, image: &str, key: &CosignKey, format: SignatureFormat) -> Result<()> {
        let format = format!("--new-bundle-format={}", format == SignatureFormat::Bundle);
        self.vouch(&["sign", &format], image, key).await
    }

    /// Signs a statement about the image, which is no signature of it.
    pub async fn attest(&self, image: &str, key: &CosignKey) -> Result<()> {
        fs::write(self.home.join("scan.json"), r#"{"faults": 3}"#)?;
        self.vouch(&["attest", "--type=https://scanner.example/v1", "--predicate=scan.json"], image, key)
            .await
    }

    async fn vouch(&self, command: &[&str], image: &str, key: &CosignKey) -> Result<()> {
        let (key, (user, password)) = (key.private.to_string_lossy(), Self::LOGIN);
        let offline = ["--yes", "--use-signing-config=false", "--tlog-upload=false"];
        let rest = ["--key", &key, "--registry-username", user, "--registry-password", password, image];
        self.cosign(&[command, &offline, &rest].concat()).await
    }

    async fn key(&self, name: &str, command: &[&str]) -> Result<CosignKey> {
        self.cosign(&[command, &["--output-key-prefix", name]].concat()).await?;
        let public = fs::read_to_string(self.home.join(&format!("{name}.pub")))?;
        Ok(CosignKey { private: self.home.join(&format!("{name}.key")), public })
    }

    async fn cosign(&self, arguments: &[&str]) -> Result<()> {
        let (mut cosign, home) = (tokio::process::Command::new(find_program("cosign")?), self.home.join(""));
        cosign.args(arguments).current_dir(&home).env_clear().env("HOME", &home).env("COSIGN_PASSWORD", "");
        let output = cosign.kill_on_drop(true).output().await?;
        ensure!(output.status.success(), "cosign {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    fn url(&self, path: &str, rest: &str) -> String {
        format!("http://{}/v2/{path}/{rest}", self.host)
    }

    async fn send(&self, method: Method, url: &str, kind: &str, body: Vec<u8>) -> Result<Response> {
        let request = self.client.request(method, url).basic_auth(Self::LOGIN.0, Some(Self::LOGIN.1));
        let request = request.header("accept", format!("{MANIFEST}, {INDEX}")).header("content-type", kind);
        Ok(request.body(body).send().await?.error_for_status()?)
    }
}

fn sha256(text: &str) -> String {
    format!("sha256:{}", hex::encode(digest(&SHA256, text.as_bytes())))
}
