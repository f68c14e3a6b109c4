//! The one way to call a URL that a tenant supplied.
//!
//! The guard sits in the resolver, so the address that it passes is the one that is dialled, and a
//! name cannot answer differently the second time. Redirects and proxies are not used.

pub mod appliance;
pub mod trust;

mod guard;

use std::{net::SocketAddr, sync::Arc, time::Duration};

pub use guard::Guard;
use guard::{INTERNAL, Route};
use hickory_resolver::TokioResolver;
use reqwest::{
    Client, ClientBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use tokio::sync::OnceCell;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1024 * 1024;

/// Why a call got no answer, in words for the tenant who supplied the URL.
#[derive(Debug, thiserror::Error)]
#[error("{url} could not be read: {cause}")]
pub struct Unreachable {
    url: String,
    cause: String,
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

impl Unreachable {
    fn new(url: &str, error: &Cause) -> Self {
        let root =
            std::iter::successors(Some(&**error as &dyn std::error::Error), |error| error.source()).last();
        Self { url: url.to_owned(), cause: root.map(ToString::to_string).unwrap_or_default() }
    }

    /// Without the URL.
    pub fn cause(&self) -> &str {
        &self.cause
    }
}

#[derive(Clone)]
pub struct Egress {
    guard: Arc<Guard>,
    /// For named places, and for all others. They are made on first use, which reads the system's certificates.
    clients: Arc<[OnceCell<Client>; 2]>,
}

impl Egress {
    pub fn new(guard: Guard) -> Self {
        Self { guard: Arc::new(guard), clients: Arc::default() }
    }

    /// Why `url` would be refused, as far as that shows without resolving its host.
    pub fn check(&self, url: &str) -> Result<(), &'static str> {
        self.guard.route(&Url::parse(url).map_err(|_| "it is not a URL")?).map(drop)
    }

    pub async fn call(
        &self,
        request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Vec<u8>>, Unreachable> {
        let url = request.uri().to_string();
        self.try_call(request, MAX_ANSWER_BYTES).await.map_err(|error| Unreachable::new(&url, &error))
    }

    /// For a file that may be larger than other answers. `max_bytes` is whole MiB.
    pub async fn get(&self, url: &str, max_bytes: usize) -> Result<http::Response<Vec<u8>>, Unreachable> {
        let fetched = async { self.try_call(http::Request::get(url).body(Vec::new())?, max_bytes).await };
        fetched.await.map_err(|error| Unreachable::new(url, &error))
    }

    async fn try_call(
        &self,
        request: http::Request<Vec<u8>>,
        max_bytes: usize,
    ) -> Result<http::Response<Vec<u8>>, Cause> {
        let request = reqwest::Request::try_from(request)?;
        let mut response = self.client_for(request.url()).await?.execute(request).await?;
        let mut answer = head_of(&response);
        let body = body_within(&mut response, max_bytes).await?;
        *answer.body_mut() = body.ok_or_else(|| format!("its answer is over {} MiB", max_bytes >> 20))?;
        Ok(answer)
    }

    /// For a caller to whom the status is the answer. Of the body it reads `kept_bytes`, or as much as comes in time.
    pub async fn post(
        &self,
        url: &str,
        headers: &[(&'static str, String)],
        body: String,
        timeout: Duration,
        kept_bytes: usize,
    ) -> Result<http::Response<Vec<u8>>, Unreachable> {
        let sent = async {
            let url: Url = url.parse()?;
            let request = self.client_for(&url).await?.post(url).timeout(timeout).body(body);
            let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
            request.send().await.map_err(|error| -> Cause {
                if error.is_timeout() {
                    format!("it gave no answer in {timeout:?}").into()
                } else {
                    error.into()
                }
            })
        };
        let mut response = sent.await.map_err(|error| Unreachable::new(url, &error))?;
        let mut answer = head_of(&response);
        while answer.body().len() < kept_bytes
            && let Ok(Some(chunk)) = response.chunk().await
        {
            answer.body_mut().extend_from_slice(&chunk);
        }
        answer.body_mut().truncate(kept_bytes);
        Ok(answer)
    }

    async fn client_for(&self, url: &Url) -> Result<&Client, Cause> {
        let route = self.guard.route_now(url)?;
        let build = || async {
            match route {
                Route::Named => client().build(),
                Route::Guarded => client().dns_resolver(Arc::new(Resolver(self.guard.clone()))).build(),
            }
        };
        Ok(self.clients[route as usize].get_or_try_init(build).await?)
    }
}

fn head_of(response: &reqwest::Response) -> http::Response<Vec<u8>> {
    let mut answer = http::Response::new(Vec::new());
    (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
    answer
}

/// `None` as soon as it is over `max_bytes`.
pub async fn body_within(
    response: &mut reqwest::Response,
    max_bytes: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            return Ok(None);
        }
    }
    Ok(Some(body))
}

/// A client that follows no redirect and takes no proxy from the environment.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, and is the one provider that Berth builds"
)]
pub fn client() -> ClientBuilder {
    // This fails only when a provider is installed already.
    rustls::crypto::ring::default_provider().install_default().ok();
    Client::builder().no_proxy().redirect(Policy::none()).timeout(TIMEOUT).user_agent("Berth")
}

struct Resolver(Arc<Guard>);

impl Resolver {
    /// One internal address among them refuses all.
    fn screen(&self, addresses: Vec<SocketAddr>) -> Result<Addrs, &'static str> {
        let allowed = addresses.iter().all(|address| self.0.allows(address.ip()));
        if allowed { Ok(Box::new(addresses.into_iter())) } else { Err(INTERNAL) }
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = Self(self.0.clone());
        // The system's own lookup takes a thread that no timeout gets back, and tenants' name servers can be slow.
        Box::pin(async move {
            let found = TokioResolver::builder_tokio()?.build()?.lookup_ip(name.as_str()).await?;
            Ok(resolver.screen(found.iter().map(|ip| SocketAddr::new(ip, 0)).collect())?)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_any_internal_address_is_refused() {
        let [public, internal] = ["1.1.1.1:0", "10.0.0.1:0"].map(|address| address.parse().unwrap());
        let resolver = Resolver(Arc::default());
        assert_eq!(resolver.screen(vec![public]).unwrap().count(), 1);
        assert_eq!(resolver.screen(vec![public, internal]).err(), Some(INTERNAL));
    }

    #[tokio::test]
    async fn a_name_is_judged_by_what_it_resolves_to() {
        let resolve = |allowed: &str| {
            Resolver(Arc::new(allowed.parse().unwrap())).resolve("localhost".parse().unwrap())
        };
        assert_eq!(resolve("").await.err().unwrap().to_string(), INTERNAL);
        assert!(resolve("127.0.0.0/8, ::1").await.unwrap().all(|address| address.ip().is_loopback()));
    }
}
