//! Where instances' ports are served. Tenants' pages run there, so it must be another site than the console.

use std::net::SocketAddr;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use url::Url;
use utoipa::ToSchema;

use super::origin;

/// Stands in for the `*`, at the length of the longest label that a port has.
const LABEL: &str = "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx";
const MAX_HOST_BYTES: usize = 253;

#[derive(Debug, Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ports {
    /// The proxy for [HTTP ports](operating.md#http-ports).
    #[schema(value_type = String)]
    pub listen: SocketAddr,
    /// Their origin, such as `https://*.example-ports.net`.
    url: String,
}

impl Ports {
    fn example(&self) -> Option<Url> {
        let (scheme, rest) = self.url.split_once("://*.")?;
        let url = origin(&format!("{scheme}://{LABEL}.{rest}"))?;
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let is_host =
            url.domain().is_some_and(|host| host.len() <= MAX_HOST_BYTES && host.split('.').all(is_label));
        is_host.then_some(url)
    }

    /// As a browser writes an origin.
    pub fn url(&self) -> Option<String> {
        Some(self.example()?.origin().ascii_serialization().replacen(LABEL, "*", 1))
    }

    pub fn check(&self, console: &str) -> anyhow::Result<()> {
        let example = self.example().context(
            "Use a scheme and a host whose first label is *, with no path, such as https://*.example-ports.net.",
        )?;
        let console = Url::parse(console)?;
        ensure!(
            example.scheme() == "https" || console.scheme() == "http",
            "Use https, as public_url does. Tokens and cookies are sent there."
        );
        let Some((host, console)) = example.domain().zip(console.domain()) else { return Ok(()) };
        let console = console.trim_end_matches('.');
        ensure!(
            !console.ends_with(&host[LABEL.len()..]),
            "The console's host, {console}, lies under it. Use a domain of its own."
        );
        if let Some(site) = psl::domain_str(host).filter(|&site| psl::domain_str(console) == Some(site)) {
            anyhow::bail!(
                "Tenants' pages could set cookies for the console, as both are under {site}. Use another registered domain."
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ports(url: &str) -> Ports {
        Ports { listen: ([127, 0, 0, 1], 0).into(), url: url.to_owned() }
    }

    #[test]
    fn a_url_is_written_as_browsers_write_origins() {
        assert_eq!(ports("HTTPS://*.Example.net:443/").url().unwrap(), "https://*.example.net");
        assert_eq!(ports("http://*.localhost:81").url().unwrap(), "http://*.localhost:81");
        for bad in [
            "https://example.net",
            "*.example.net",
            "https://p-*.example.net",
            "https://*.*.example.net",
            "https://*.example.net/ports",
            "https://*.a@example.net",
            "https://*.",
            "ftp://*.example.net",
        ] {
            assert_eq!(ports(bad).url(), None, "{bad}");
        }
    }

    #[test]
    fn ports_are_on_another_site_than_the_console() {
        for (url, console, apart) in [
            ("https://*.example.net", "https://cloud.example.com", true),
            ("https://*.ports.co.uk", "https://cloud.co.uk", true),
            ("http://*.localhost:81", "http://127.0.0.1:8080", true),
            ("http://*.example.net", "https://cloud.example.com", false),
            ("https://*.example.com", "https://cloud.example.com", false),
            ("https://*.ports.example.com", "https://cloud.example.com", false),
            ("https://*.example.co.uk", "https://example.co.uk", false),
            ("http://*.localhost:81", "http://cloud.localhost", false),
        ] {
            assert_eq!(ports(url).check(console).is_ok(), apart, "{url} beside {console}");
        }
    }
}
