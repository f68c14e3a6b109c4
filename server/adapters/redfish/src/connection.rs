//! Requests to one BMC. Each carries the password, so none goes to another origin, whatever a link or
//! a redirect says.

use std::{error::Error, sync::Arc, time::Duration};

use berth_fleet::power::BmcAccess;
use berth_kernel::egress::{
    self,
    appliance::{self, MAX_QUOTED_CHARS},
    trust::{Roots, Trust},
};
use berth_types::printable;
use reqwest::{
    Client, Response, StatusCode, Url,
    header::{ACCEPT, LOCATION},
};
use serde_json::Value;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 1024 * 1024;
const MAX_REDIRECTS: usize = 3;

pub(crate) struct Connection<'a> {
    bmc: &'a BmcAccess,
    url: Url,
    client: Client,
    trust: Arc<Trust>,
}

impl<'a> Connection<'a> {
    pub(crate) fn new(bmc: &'a BmcAccess, roots: &Arc<Roots>) -> Result<Self, String> {
        // A bad URL is not repeated, since it may hold a password.
        let url = Url::parse(&bmc.url).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
        let url = url.ok_or("The BMC's address is not a URL such as https://10.0.0.7.")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("Give the BMC's user name and password apart from its URL.".into());
        }
        if url.scheme() == "http" && bmc.certificate_sha256.is_some() {
            return Err("The BMC has a pinned certificate, so its URL must begin with https.".into());
        }
        let builder = egress::client().connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT);
        // Some firmware reads header names only in their usual case.
        let builder = builder.http1_title_case_headers();
        let (client, trust) = Trust::client(builder, bmc.certificate_sha256.clone(), roots.clone())?;
        Ok(Self { bmc, url, client, trust })
    }

    /// As the operator gave it.
    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn resolve(&self, link: &str) -> Result<Url, String> {
        self.within_origin(&self.url, link)
    }

    pub(crate) async fn get(&self, link: &str) -> Result<Value, String> {
        let url = self.resolve(link)?;
        let answer = self.call(url.clone(), None).await?;
        json(&answer).filter(Value::is_object).ok_or_else(|| {
            format!(
                "The BMC's answer at {} is not Redfish; check the URL, and that Redfish is on.",
                self.path(&url)
            )
        })
    }

    /// The resource that `reference` links to, for those that may be missing or broken.
    pub(crate) async fn follow(&self, reference: &Value) -> Option<Value> {
        self.get(link(reference)?).await.ok()
    }

    pub(crate) async fn post(&self, link: &str, body: &Value) -> Result<(), String> {
        self.call(self.resolve(link)?, Some(body)).await.map(drop)
    }

    pub(crate) fn quote(&self, text: &str) -> String {
        appliance::quote(text, &self.bmc.password)
    }

    fn path(&self, url: &Url) -> String {
        printable(url.path(), MAX_QUOTED_CHARS)
    }

    fn within_origin(&self, base: &Url, link: &str) -> Result<Url, String> {
        let own = |url: &Url| url.origin() == self.url.origin() && url.authority() == self.url.authority();
        base.join(link).ok().filter(own).ok_or_else(|| {
            format!(
                "The BMC points away from its own address, to {}; if that is the BMC, give that address instead.",
                self.quote(link)
            )
        })
    }

    /// Follows redirects itself, because the client would turn a redirected POST into a GET, whose
    /// success would pass for a reset.
    async fn call(&self, mut url: Url, body: Option<&Value>) -> Result<Vec<u8>, String> {
        for _ in 0..=MAX_REDIRECTS {
            let request = match body {
                Some(body) => self.client.post(url.clone()).json(body),
                None => self.client.get(url.clone()),
            };
            let request = request
                .basic_auth(&self.bmc.username, Some(self.bmc.password.expose()))
                .header(ACCEPT, "application/json")
                .header("OData-Version", "4.0");
            let response = request.send().await.map_err(|error| self.unreachable(&error))?;
            let status = response.status();
            let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok());
            match (status.as_u16(), location) {
                (301 | 302 | 307 | 308, Some(location)) => url = self.within_origin(&url, location)?,
                (200..=299, _) => return self.body(response).await,
                _ => return Err(self.refusal(&url, status, &self.body(response).await.unwrap_or_default())),
            }
        }
        Err(format!("The BMC keeps redirecting at {}; check that Redfish is on.", self.path(&url)))
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>, String> {
        let body = egress::body_within(&mut response, MAX_ANSWER_BYTES).await;
        body.map_err(|error| self.unreachable(&error))?
            .ok_or_else(|| format!("The BMC's answer at {} is over 1 MiB.", self.path(response.url())))
    }

    fn unreachable(&self, error: &reqwest::Error) -> String {
        let place = self.url.authority();
        if let Some(refusal) = self.trust.refusal("BMC") {
            refusal
        } else if error.is_timeout() {
            format!("The BMC at {place} did not answer in time.")
        } else {
            let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
            let cause = causes.last().map(ToString::to_string).unwrap_or_default();
            format!("The BMC at {place} could not be reached: {cause}.")
        }
    }

    fn refusal(&self, url: &Url, status: StatusCode, body: &[u8]) -> String {
        let answer = json(body).unwrap_or_default();
        let (error, path) = (&answer["error"], self.path(url));
        let first = &error["@Message.ExtendedInfo"][0];
        // The outer message mostly says to see the inner one, of which some BMCs give only the id.
        let id = first["MessageId"].as_str().filter(|id| !id.ends_with(".GeneralError"));
        let said = first["Message"].as_str().or(id).or(error["message"].as_str());
        let said =
            said.map(|said| format!(" ({})", self.quote(said).trim_end_matches('.'))).unwrap_or_default();
        match status {
            StatusCode::UNAUTHORIZED => "The BMC refused the user name or the password.".into(),
            StatusCode::FORBIDDEN => {
                format!("The BMC's account may not use {path}{said}; give it a role that controls power.")
            }
            StatusCode::NOT_FOUND => {
                format!("The BMC has nothing at {path}; check the URL, and that Redfish is on.")
            }
            _ => format!("The BMC answered {status} at {path}{said}."),
        }
    }
}

/// Where a reference such as `{"@odata.id": "/redfish/v1/Systems"}` leads.
pub(crate) fn link(reference: &Value) -> Option<&str> {
    reference["@odata.id"].as_str()
}

/// An unprogrammed inventory field can hold any bytes, and must not spoil the rest of the answer.
fn json(body: &[u8]) -> Option<Value> {
    serde_json::from_str(String::from_utf8_lossy(body).trim_start_matches('\u{feff}')).ok()
}
