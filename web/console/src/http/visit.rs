//! One request from anyone, signed in or not, and the ways to answer it.

use std::{str::FromStr, sync::Arc, time::Duration};

use axum::{
    Extension, Json, RequestPartsExt,
    body::{Body, to_bytes},
    extract::{RawPathParams, Request},
    http::{HeaderValue, Method, StatusCode, Uri, header, request::Parts},
    response::{Html, IntoResponse, Redirect},
};
use berth_compute::Services;
use berth_iam::{Branding, Browser};
use berth_islands::{ABRIDGED, REFRESH_HEADER};
use berth_kernel::{Ctx, Error, Export, Grant, Origin, Result};
use berth_types::{Name, TimeZone, TokenId};
use berth_wire::PageQuery;
use leptos::prelude::{AnyView, ClassAttribute, ElementChild, IntoAny, view};
use serde::{Serialize, de::DeserializeOwned};
use time::OffsetDateTime;

use super::{
    Console, Failure, Form, Refused, Reply, cookies, csrf,
    session::{Flash, Session},
    socket::Handshake,
    upload,
};
use crate::{
    ConsoleSettings,
    format::Clients,
    frame::{self, Page, Sidebar},
    kit::{LinkButton, Look, ROWS_A_PAGE, SameRequest, Scene, is_sorted, page_of},
    paths,
};

pub(super) const MAX_FORM_BYTES: usize = 256 * 1024;
const FORM_TIMEOUT: Duration = Duration::from_secs(30);

/// As much of a list as a service answers at once, for menus and short lists.
pub const WHOLE: &PageQuery = &PageQuery::first(PageQuery::MAX_LIMIT);

#[derive(Clone)]
pub struct Visit {
    pub services: Services,
    pub ctx: Ctx,
    pub origin: Origin,
    pub form: Form,
    pub session: Session,
    pub uri: Uri,
    pub user_agent: String,
    /// The browser's credential. It may still owe a second factor, and `ctx` is then anonymous.
    pub credential: Option<TokenId>,
    /// Set if the request asks for a WebSocket.
    pub handshake: Option<Handshake>,
    /// Whether a page says that it has led here.
    pub referred: bool,
    pub branding: Arc<Branding>,
    /// In which its times are shown and read.
    pub zone: TimeZone,
    /// How many notifications its user has not read.
    pub unread: i64,
    /// The offering that it chose in the price list, until it has ordered something.
    pub wish: Option<Name>,
    /// Whether it came with a sign-in that has ended since.
    pub(super) expired: bool,
    /// Whether an island asked, rather than a person.
    pub(super) unattended: bool,
    /// Where to resume after a page that must come first.
    pub(super) way_back: Option<String>,
    console: Arc<Console>,
    csrf: String,
    params: Vec<(String, String)>,
}

/// This page, or for a POST the one that it was sent from.
fn way_back(request: &Parts, posted: bool) -> Option<String> {
    let referrer = || request.headers.get(header::REFERER)?.to_str().ok()?.parse().ok();
    let page: Uri = if posted { referrer()? } else { request.uri.clone() };
    paths::local(page.path_and_query().map(|path| path.as_str()))
        .filter(|path| *path != "/")
        .map(str::to_owned)
}

async fn posted_form(request: &Parts, body: Body) -> Result<Form, Failure> {
    let content_type = request.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let boundary = content_type.and_then(|value| multer::parse_boundary(value).ok());
    // A file that is carried along takes two digits a byte.
    let limit = MAX_FORM_BYTES + boundary.as_ref().map_or(0, |_| 2 * upload::MAX_FILE_BYTES);
    let body = tokio::time::timeout(FORM_TIMEOUT, to_bytes(body, limit)).await;
    let body = body.map_err(|_| Failure::TooSlow)?.map_err(|_| Failure::TooLarge)?;
    let Some(boundary) = boundary else { return Ok(Form::parse(&body, true)) };
    let upload = upload::parse(body, &boundary).await.ok_or(Failure::TooSlow)?;
    if upload.fields.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MAX_FORM_BYTES {
        return Err(Failure::TooLarge);
    }
    Ok(Form::uploaded(upload))
}

impl Visit {
    pub(super) async fn read(
        console: Arc<Console>,
        origin: Origin,
        csrf: &csrf::Token,
        request: Request,
    ) -> Result<Self, Failure> {
        console.services.iam.limit_address(origin)?;
        let (mut parts, body) = request.into_parts();
        let form = if matches!(parts.method, Method::GET | Method::HEAD) {
            Form::parse(parts.uri.query().unwrap_or_default().as_bytes(), false)
        } else {
            let form = posted_form(&parts, body).await?;
            csrf.check(&parts.headers, &form)?;
            form
        };
        let params = parts.extract::<RawPathParams>().await.map_err(|_| Error::NotFound("page"))?;
        let session = parts.extensions.get().cloned().ok_or_else(|| Error::internal("no session layer"))?;
        let session = Session(session);
        let text = |name| parts.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let by_island =
            text(header::ACCEPT) == "text/event-stream" || parts.headers.contains_key(REFRESH_HEADER);

        let mut visit = Self {
            services: console.services.clone(),
            ctx: Ctx::anonymous(origin),
            origin,
            user_agent: text(header::USER_AGENT).to_owned(),
            credential: session.credential().await?,
            handshake: Handshake::of(&parts, &console.settings),
            referred: parts.headers.contains_key(header::REFERER),
            branding: console.services.iam.branding().await,
            zone: cookies::zone(&parts.headers).unwrap_or(TimeZone::UTC),
            unread: 0,
            wish: cookies::wish(&parts.headers),
            expired: false,
            unattended: by_island && !form.posted,
            way_back: way_back(&parts, form.posted),
            form,
            session,
            uri: parts.uri,
            console,
            csrf: csrf.value().to_owned(),
            params: params.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        };
        visit.authenticate().await?;
        visit.services.iam.limit_caller(origin, Some(&visit.ctx))?;
        if visit.is_signed_in() {
            let glance = visit.services.iam.glance(&visit.ctx).await?;
            (visit.zone, visit.unread) = (glance.time_zone.unwrap_or(visit.zone), glance.unread);
        }
        // A form's times are in the zone that its labels named, even if the reader's has changed since.
        visit.zone = visit.form.get("_zone").unwrap_or(visit.zone);
        Ok(visit)
    }

    /// Looks up the credential's user and their present roles.
    pub(super) async fn authenticate(&mut self) -> Result<()> {
        self.ctx = self.stranger();
        let Some(credential) = self.credential else { return Ok(()) };
        match self.services.iam.authenticate_browser(credential, self.origin, !self.unattended).await? {
            Browser::SignedIn(ctx) => self.ctx = ctx,
            Browser::Challenged => {}
            Browser::SignedOut => {
                (self.credential, self.expired) = (None, true);
                // An island's late answer must not take away the cookie of a newer sign-in.
                if !self.unattended {
                    self.session.end().await?;
                }
            }
        }
        Ok(())
    }

    /// The caller without credentials, for signing in and for following a link from mail.
    pub fn stranger(&self) -> Ctx {
        Ctx::anonymous(self.origin)
    }

    /// Puts a new credential in the place of any that the browser had, and leads on to `next`.
    pub async fn sign_in(&mut self, credential: TokenId, next: Option<String>) -> Reply {
        if let Some(old) = self.credential.replace(credential) {
            self.services.iam.sign_out(self.origin, old).await?;
        }
        self.session.begin(credential).await?;
        self.authenticate().await?;
        if self.is_challenged() {
            return Err(Failure::First("/sign-in/second-factor", next));
        }
        self.redirect(next.as_deref().unwrap_or("/"))
    }

    pub async fn sign_out(&self) -> Result<()> {
        if let Some(credential) = self.credential {
            self.services.iam.sign_out(self.origin, credential).await?;
        }
        self.session.end().await
    }

    /// Whether it has passed the first step of signing in, and owes a second factor.
    pub fn is_challenged(&self) -> bool {
        self.credential.is_some() && !self.is_signed_in()
    }

    /// The page to go on to, if the form or the URL names one on this site.
    pub fn next(&self) -> Option<String> {
        paths::local(self.form.value("next")).map(str::to_owned)
    }

    /// `path`, with [`Visit::next`] handed on to it.
    pub fn with_next(&self, path: &str) -> String {
        paths::with_query(path, [("next", self.next())])
    }

    /// Redirects to [`Visit::next`], or else to the console.
    pub fn go_on(&self) -> Reply {
        self.redirect(self.next().as_deref().unwrap_or("/"))
    }

    /// The caller's place in the org that the path names.
    pub fn grant_in_path(&self) -> Option<&Grant> {
        self.ctx.grant(&self.param("org").ok()?)
    }

    pub fn is_signed_in(&self) -> bool {
        self.ctx.user().is_ok()
    }

    pub fn settings(&self) -> &ConsoleSettings {
        &self.console.settings
    }

    pub fn api_document(&self) -> Arc<serde_json::Value> {
        let parse = || serde_json::from_slice(&(self.console.api_document)()).unwrap_or_default();
        self.console.api_tree.get_or_init(|| Arc::new(parse())).clone()
    }

    /// Business time.
    pub fn now(&self) -> OffsetDateTime {
        self.services.store.clock().now()
    }

    /// A part of the path. One that cannot name anything is not found, like one that names nothing.
    pub fn param<T: FromStr>(&self, name: &'static str) -> Result<T> {
        let param = self.params.iter().find(|param| param.0 == name);
        param.and_then(|param| param.1.parse().ok()).ok_or(Error::NotFound(name))
    }

    pub fn has_param(&self, name: &str) -> bool {
        self.params.iter().any(|param| param.0 == name)
    }

    /// The page of a table that the URL asks for.
    pub fn paging(&self) -> PageQuery {
        PageQuery { limit: Some(ROWS_A_PAGE as u32), cursor: self.form.given("cursor").map(str::to_owned) }
    }

    /// [`Visit::paging`] for a list that goes into a `Sorted`, which needs all of it once a column is chosen.
    pub fn sortable_paging(&self) -> PageQuery {
        if is_sorted(&self.form) { WHOLE.clone() } else { self.paging() }
    }

    /// [`Visit::paging`] for a list that a service answers whole.
    pub fn page_of<T: Clone>(&self, items: &[T]) -> berth_wire::Page<T> {
        page_of(&self.form, items)
    }

    /// How each client does what this form would do, once the form is valid.
    pub fn same_request(&self, path: &str, request: Result<impl Serialize>) -> AnyView {
        self.same_call("POST", path, request)
    }

    /// [`Visit::same_request`] with another method.
    pub fn same_call(&self, method: &str, path: &str, request: Result<impl Serialize>) -> AnyView {
        let (path, body) =
            (format!("/v1{path}"), request.ok().and_then(|body| serde_json::to_value(body).ok()));
        let lacking = match body {
            _ if self.form.value(ABRIDGED).is_some() => Some("A field is too long to show its request here."),
            None => Some("Fill in the form to see its request."),
            Some(_) => None,
        };
        let clients = Clients::of(method, &self.settings().url(&path), &path, &body.unwrap_or_default());
        view! { <SameRequest clients=clients lacking=lacking /> }.into_any()
    }

    /// The caller for a form's write: with the form's idempotency key, and the version that it showed.
    pub fn writer(&self) -> Result<Ctx> {
        let version = self.form.given("_version").map(str::parse).transpose().map_err(|_| Error::Stale)?;
        Ok(self
            .ctx
            .clone()
            .with_idempotency(self.form.idempotency(self.uri.path(), "")?)
            .with_if_match(version))
    }

    /// [`Visit::writer`] for one of several rows that a form changes.
    pub fn writer_for(&self, row: impl std::fmt::Display) -> Result<Ctx> {
        Ok(self.ctx.clone().with_idempotency(self.form.idempotency(self.uri.path(), &row.to_string())?))
    }

    /// The answer to a form's write, which for a repeat is the first one. After a refusal it is
    /// `None`, and rendering the form again shows why.
    pub fn accept<T: DeserializeOwned>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(Error::Repeated(answer)) => Ok(Some(serde_json::from_str(&answer)?)),
            result => self.attempt(result),
        }
    }

    /// [`Visit::accept`] for a call that has no idempotency key.
    pub fn attempt<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(answer) => Ok(Some(answer)),
            Err(error @ (Error::NotFound(_) | Error::Barred(_) | Error::Internal(_))) => Err(error),
            Err(refusal) => {
                self.form.refusal = Some(refusal.into_problem(self.origin.request_id));
                Ok(None)
            }
        }
    }

    pub fn redirect(&self, path: &str) -> Reply {
        Ok(Redirect::to(path).into_response())
    }

    /// The CSP lets no form lead to another site, even by a redirect. So this is a page that moves on by itself.
    pub fn lead_away(&self, url: String, title: &str, lede: &str) -> Reply {
        let refresh = HeaderValue::try_from(format!("0; url={url}")).map_err(Error::internal)?;
        let mut response = self.render_public(|| {
            let button = view! { <LinkButton href=url label="Continue" look=Look::Primary /> };
            Page::new(title).narrow().lede(lede).body(view! { <div class="ways">{button}</div> })
        })?;
        response.headers_mut().insert(header::REFRESH, refresh);
        Ok(response)
    }

    /// A fault half-way breaks the connection, so a short file does not pass for a whole one.
    pub fn download(&self, export: Export) -> Reply {
        let headers = [
            (header::CONTENT_TYPE, export.content_type.to_owned()),
            (header::CONTENT_DISPOSITION, export.disposition()),
        ];
        Ok((headers, Body::from_stream(export.chunks)).into_response())
    }

    /// A file with what the API would answer. `name` must need no quoting.
    pub fn download_json(&self, name: &str, value: &impl Serialize) -> Reply {
        let disposition = format!("attachment; filename=\"{name}.json\"");
        Ok(([(header::CONTENT_DISPOSITION, disposition)], Json(value)).into_response())
    }

    /// Redirects, and says on the next page what was done.
    pub async fn done(&self, path: &str, message: impl Into<String>) -> Reply {
        self.session.flash(Flash::Done(message.into())).await?;
        self.redirect(path)
    }

    /// Answers a lone button, which has no form in which to show a refusal.
    pub async fn report<T>(&self, result: Result<T>, path: &str, message: impl Into<String>) -> Reply {
        match result.map(drop) {
            Ok(()) | Err(Error::Repeated(_)) => self.done(path, message).await,
            Err(
                error @ (Error::NotFound(_) | Error::Forbidden(_) | Error::Barred(_) | Error::Internal(_)),
            ) => Err(error.into()),
            Err(refusal) => {
                self.session.flash(Flash::Refused(refusal.to_string())).await?;
                self.redirect(path)
            }
        }
    }

    /// A page outside the consoles, such as the sign-in page.
    pub fn render_public(&self, page: impl FnOnce() -> Page) -> Reply {
        self.respond(|| frame::public(self, page()))
    }

    pub(super) async fn render_framed(&self, sidebar: Sidebar, page: impl FnOnce() -> Page) -> Reply {
        let flash = if self.unattended { None } else { self.session.take_flash().await? };
        self.respond(|| frame::console(self, sidebar, flash, page()))
    }

    fn respond(&self, document: impl FnOnce() -> AnyView) -> Reply {
        let status = match self.form.refusal.as_ref().map(|problem| problem.status) {
            None => StatusCode::OK,
            Some(403) => StatusCode::FORBIDDEN,
            Some(429) => StatusCode::TOO_MANY_REQUESTS,
            Some(503) => StatusCode::SERVICE_UNAVAILABLE,
            Some(_) => StatusCode::UNPROCESSABLE_ENTITY,
        };
        let scene = Scene::new(self.now(), self.uri.clone(), self.csrf.clone(), self.form.clone());
        let refused = self.form.refusal.as_ref();
        let refused = refused
            .map(|problem| Extension(Refused { status: problem.status, reason: problem.detail.clone() }));
        Ok((status, refused, Html(format!("<!DOCTYPE html>{}", scene.render(document)))).into_response())
    }
}
