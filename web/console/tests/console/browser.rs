//! A client that keeps cookies and fills in forms, and follows no redirect.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, LazyLock},
};

use anyhow::{Context, Result, ensure};
use axum::{
    Router,
    body::{Body, to_bytes},
    http::{HeaderMap, Request, Response, header},
};
use berth_compute::{InstancePath, Services};
use berth_console::ConsoleSettings;
use berth_kernel::Ctx;
use berth_lab::{PASSWORD, Tenant, World, WorldSettings, eventually};
use berth_wire::cleaning::{Receipt, ReceiptTime};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sqlx::{Connection, Executor, PgConnection};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

#[derive(Clone)]
pub struct Browser {
    console: Router,
    pub cookies: BTreeMap<String, String>,
    /// Sent with every request.
    pub headers: HeaderMap,
    csrf_token: Option<String>,
}

pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

pub fn settings(public_url: &str) -> ConsoleSettings {
    let (public_url, agent_address) = (public_url.to_owned(), "berth.example:7443".to_owned());
    ConsoleSettings { public_url, agent_address, demo: None, shutdown: CancellationToken::new() }
}

/// For tests that run no instance, since nodes take a while to go on sale.
pub async fn without_nodes() -> Result<World> {
    World::with(WorldSettings { nodes: 0, ..WorldSettings::default() }).await
}

/// Makes a user with a password and a role in the tenant's org.
pub async fn member(world: &World, tenant: &Tenant, email: &str, role: impl Display) -> Result<Ctx> {
    let user = world.create_user(email, "Test user", true, None).await?;
    world.add_member(tenant, &user, Some(&role.to_string())).await
}

pub fn request<T: DeserializeOwned>(body: Value) -> Result<T> {
    Ok(serde_json::from_value(body)?)
}

/// Runs and deletes an instance in the project, and answers the receipt of the cleaning after it.
pub async fn cleaned_for(world: &World, tenant: &Tenant, project: &str) -> Result<Receipt> {
    let (compute, owner) = (&world.services.compute, &tenant.owner);
    let path = InstancePath { org: tenant.at(), project: project.parse()?, instance: "gone".parse()? };
    let order = request(json!({ "name": "gone", "offering": "h100-1x" }))?;
    compute.create_instance(owner, &path.org, &path.project, order).await?;
    world.settle().await?;
    compute.delete_instance(owner, &path).await?;
    let after = || async {
        let all = compute.receipts(owner, &path.org, &Default::default(), &Default::default()).await?;
        Ok(all.items.into_iter().find(|one| one.when == ReceiptTime::After))
    };
    Ok(eventually("a receipt", after).await?.receipt)
}

/// Changes rows behind the services' back, as time would.
pub async fn sql(world: &World, statement: &'static str) -> Result<()> {
    PgConnection::connect(&world.database.superuser_url()).await?.execute(statement).await?;
    Ok(())
}

/// The API's own tests keep this snapshot true.
pub static API_DOCUMENT: LazyLock<Arc<serde_json::Value>> = LazyLock::new(|| {
    let snapshot = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../server/api/openapi.json"));
    Arc::new(serde_json::from_slice(&snapshot.expect("the snapshot is there")).expect("it is JSON"))
});

impl Browser {
    pub fn new(world: &World) -> Self {
        Self::with(&world.services, settings("http://berth.example"))
    }

    pub fn with(services: &Services, settings: ConsoleSettings) -> Self {
        let console =
            berth_console::router(services.clone(), settings, Arc::new(|| API_DOCUMENT.to_string().into()));
        Self { console, cookies: BTreeMap::new(), headers: HeaderMap::new(), csrf_token: None }
    }

    pub async fn signed_in(mut self, email: &str) -> Result<Self> {
        let answer = self.submit("/sign-in", &[("email", email), ("password", PASSWORD)]).await?;
        ensure!(answer.status == 303, "signing in as {email} answered {}", answer.status);
        Ok(self)
    }

    /// The response with its body unread, for streams.
    pub async fn send(&mut self, method: &str, path: &str, body: impl Into<Body>) -> Result<Response<Body>> {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::COOKIE, cookies.join("; "))
            .body(body.into())?;
        request.headers_mut().extend(self.headers.clone());
        let response = self.console.clone().oneshot(request).await?;
        for cookie in response.headers().get_all(header::SET_COOKIE) {
            let pair = cookie.to_str()?.split(';').next().and_then(|pair| pair.split_once('='));
            self.cookies.extend(pair.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        Ok(response)
    }

    pub async fn get(&mut self, path: &str) -> Result<Answer> {
        Answer::read(self.send("GET", path, String::new()).await?).await
    }

    /// Posts exactly these fields.
    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Result<Answer> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Answer::read(self.send("POST", path, body).await?).await
    }

    /// It lasts as long as its cookie, so only the first form needs a page to read it from.
    async fn csrf_token(&mut self) -> Result<String> {
        if let Some(token) = &self.csrf_token {
            return Ok(token.clone());
        }
        let token = self.get("/sign-in").await?.hidden("_csrf")?;
        self.csrf_token = Some(token.clone());
        Ok(token)
    }

    /// Posts these fields with a valid CSRF token.
    pub async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Result<Answer> {
        let token = self.csrf_token().await?;
        self.post(path, &[fields, &[("_csrf", &token)]].concat()).await
    }

    /// [`Browser::submit`] as a form that sends a file does it.
    pub async fn upload(&self, path: &str, fields: &[(&str, &str)], file: Option<&[u8]>) -> Result<Answer> {
        let mut browser = self.clone();
        let token = browser.csrf_token().await?;
        let part = |name: &str, content: &[u8]| {
            [
                format!("--cut\r\nContent-Disposition: form-data; name={name}\r\n\r\n").as_bytes(),
                content,
                b"\r\n",
            ]
            .concat()
        };
        let mut body = part("\"_csrf\"", token.as_bytes());
        body.extend(fields.iter().flat_map(|(name, value)| part(&format!("\"{name}\""), value.as_bytes())));
        body.extend(file.into_iter().flat_map(|file| part("\"file\"; filename=\"nodes.csv\"", file)));
        body.extend(b"--cut--\r\n");
        browser.headers.insert(header::CONTENT_TYPE, "multipart/form-data; boundary=\"cut\"".parse()?);
        Answer::read(browser.send("POST", path, body).await?).await
    }
}

impl Answer {
    async fn read(response: Response<Body>) -> Result<Self> {
        let (parts, body) = response.into_parts();
        // A PDF is not text.
        let html = String::from_utf8_lossy(&to_bytes(body, usize::MAX).await?).into_owned();
        Ok(Self { status: parts.status.as_u16(), headers: parts.headers, html })
    }

    pub fn location(&self) -> &str {
        self.headers.get(header::LOCATION).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The value of the page's last hidden field of this name.
    pub fn hidden(&self, name: &str) -> Result<String> {
        let rest = self.html.rsplit_once(&format!("name=\"{name}\" value=\"")).context("no such field")?.1;
        Ok(rest.split('"').next().unwrap_or_default().to_owned())
    }
}
