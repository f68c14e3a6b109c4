//! Requests to one UFM. Each carries the password, so no redirect is followed.

use std::{error::Error, sync::Arc, time::Duration};

use berth_fabric::UfmAccess;
use berth_kernel::egress::{
    self, appliance,
    trust::{Roots, Trust},
};
use berth_types::printable;
use reqwest::{Client, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 32 << 20;

pub(crate) struct Connection<'a> {
    access: &'a UfmAccess,
    client: Client,
    trust: Arc<Trust>,
}

impl<'a> Connection<'a> {
    pub(crate) fn new(access: &'a UfmAccess, roots: &Arc<Roots>) -> Result<Self, String> {
        let builder = egress::client().timeout(REQUEST_TIMEOUT);
        let (client, trust) = Trust::client(builder, access.certificate_sha256.clone(), roots.clone())?;
        Ok(Self { access, client, trust })
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, resource: &str) -> Result<T, String> {
        serde_json::from_slice(&self.send(Method::GET, resource, None).await?)
            .map_err(|_| format!("The answer to {resource} is not one of UFM's. Check the URL."))
    }

    pub(crate) async fn send(
        &self,
        method: Method,
        resource: &str,
        body: Option<Value>,
    ) -> Result<Vec<u8>, String> {
        let UfmAccess { url, username, password, .. } = self.access;
        let mut request = self.client.request(method.clone(), format!("{url}/ufmRest/resources/{resource}"));
        if let Some(body) = &body {
            request = request.json(body);
        }
        let sent = request.basic_auth(username, Some(password.expose())).send().await;
        let mut response = sent.map_err(|error| self.unreachable(&error))?;
        let answer = egress::body_within(&mut response, MAX_ANSWER_BYTES)
            .await
            .map_err(|error| self.unreachable(&error))?
            .ok_or_else(|| format!("UFM's answer is over {} MiB.", MAX_ANSWER_BYTES >> 20))?;
        match response.status() {
            status if status.is_success() => Ok(answer),
            StatusCode::UNAUTHORIZED => Err("UFM refused the user name or the password.".to_owned()),
            status => {
                let said = appliance::quote(&String::from_utf8_lossy(&answer), password);
                Err(format!("UFM answered {status} to {method} {}: {said}", printable(resource, 40)))
            }
        }
    }

    fn unreachable(&self, error: &reqwest::Error) -> String {
        self.trust.refusal("UFM server").unwrap_or_else(|| {
            let cause = std::iter::successors(Some(error as &dyn Error), |&error| error.source()).last();
            format!("UFM at {} could not be reached: {}.", self.access.url, cause.unwrap_or(error))
        })
    }
}
