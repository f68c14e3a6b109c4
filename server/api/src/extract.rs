//! The parts of a request that handlers ask for. Each refuses with a problem document.

use std::fmt::Display;

use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, RawPathParams, Request},
    http::request::Parts,
};
use berth_compute::InstancePath;
use berth_kernel::{Actor, Ctx, Error};
use berth_types::{Name, ParseError, printable};
use berth_wire::{
    PageQuery,
    audit::{AuditFilter, ExportQuery},
};
use serde::{Deserialize, de::DeserializeOwned};

use crate::reply::Refusal;

/// Whoever is calling, with or without a token.
pub struct Anyone(pub Ctx);

/// A caller with a token. If the path names an org that they cannot see, that is their answer,
/// whatever else is wrong with the request. The service decides the rest.
pub struct Caller(pub Ctx);

/// As [`Caller`], for routes that only operators can see.
pub struct Operator(pub Ctx);

/// The path's parameters. One that cannot be a name or an id names nothing.
pub struct At<T>(pub T);

/// An instance, and the parameter that follows it.
pub struct InInstance<T>(pub InstancePath, pub T);

pub struct Params<T>(pub T);

/// A list's `limit` and `cursor`, and its other parameters.
pub struct List<F = Nothing>(pub PageQuery, pub F);

/// An export's own parameters, and its filter.
pub struct Exporting(pub ExportQuery, pub AuditFilter);

/// A JSON object, whatever its content type. No body is the same as `{}`.
pub struct Input<T>(pub T);

/// No parameters, or no fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl<S: Sync> FromRequestParts<S> for Anyone {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Ok(Self(
            parts.extensions.remove().ok_or_else(|| Error::internal("this route is not behind the gate"))?,
        ))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let Anyone(ctx) = Anyone::from_request_parts(parts, state).await?;
        if *ctx.actor() == Actor::Anonymous {
            return Err(Ctx::no_credential().into());
        }
        let path =
            RawPathParams::from_request_parts(parts, state).await.map_err(|_| Error::NotFound("resource"))?;
        let org = path.iter().find(|(name, _)| *name == "org").map(|(_, org)| org.parse());
        if !ctx.is_operator() && org.is_some_and(|org| !org.is_ok_and(|org| ctx.grant(&org).is_some())) {
            return Err(Error::NotFound("org").into());
        }
        Ok(Self(ctx))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Operator {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let Caller(ctx) = Caller::from_request_parts(parts, state).await?;
        if ctx.is_operator() { Ok(Self(ctx)) } else { Err(Error::NotFound("route").into()) }
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for At<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let Path(path) =
            Path::from_request_parts(parts, state).await.map_err(|_| Error::NotFound("resource"))?;
        Ok(Self(path))
    }
}

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for InInstance<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let At((org, project, instance, last)) = At::from_request_parts(parts, state).await?;
        Ok(Self(InstancePath { org, project, instance }, last))
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Params<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        Ok(Self(parameters(parts, |_| true)?))
    }
}

impl<S: Sync, F: DeserializeOwned> FromRequestParts<S> for List<F> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let is_paging = |name: &str| matches!(name, "limit" | "cursor");
        Ok(Self(parameters(parts, is_paging)?, parameters(parts, |name| !is_paging(name))?))
    }
}

impl<S: Sync> FromRequestParts<S> for Exporting {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let is_own = |name: &str| matches!(name, "format" | "after");
        Ok(Self(parameters(parts, is_own)?, parameters(parts, |name| !is_own(name))?))
    }
}

/// For a PUT that creates what its path names: a bad name there is bad input, and not a missing resource.
pub(crate) fn new_name(text: &str) -> Result<Name, Error> {
    text.parse().map_err(|error: ParseError| Error::invalid("name", error.to_string()))
}

/// An empty parameter counts as absent, as a script with an unset variable sends it.
fn parameters<T: DeserializeOwned>(parts: &Parts, wanted: impl Fn(&str) -> bool) -> Result<T, Error> {
    let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    let pairs = pairs.filter(|(name, value)| wanted(name) && !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    let deserializer = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(deserializer).map_err(field_error)
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Input<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let body = Bytes::from_request(request, state).await.map_err(|_| Refusal::incomplete())?;
        let body = if body.trim_ascii().is_empty() { b"{}" } else { &body[..] };
        let problem = match serde_json::from_slice::<serde_json::Value>(body) {
            Ok(document) if document.is_object() => {
                let fields =
                    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body));
                return Ok(Self(fields.map_err(field_error)?));
            }
            Ok(_) => "Send a JSON object.".to_owned(),
            Err(_) if body.starts_with(b"\xff\xfe") || body.starts_with(b"\xfe\xff") => {
                "This is UTF-16. Send JSON in UTF-8.".to_owned()
            }
            Err(error) => format!("This is not JSON in UTF-8: {error}."),
        };
        Err(Error::invalid("body", problem).into())
    }
}

/// Puts serde's complaint beside the field that it is about.
fn field_error<E: Display>(error: serde_path_to_error::Error<E>) -> Error {
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    let named = |prefix: &str| message.strip_prefix(prefix).and_then(|rest| rest.strip_suffix('`'));
    // The path of a missing or repeated field ends at the object around it.
    let inside = |field: &str| match error.path().iter().next() {
        Some(_) => format!("{}.{field}", error.path()),
        None => field.to_owned(),
    };
    let (field, detail) = if let Some(field) = named("missing field `") {
        (inside(field), "This field is required.".to_owned())
    } else if let Some(field) = named("duplicate field `") {
        (inside(field), "Send this field only once.".to_owned())
    } else if message.starts_with("unknown field") {
        let known = message.rsplit_once("`, expected ").map(|(_, known)| format!(" Expected {known}."));
        (error.path().to_string(), format!("This field is not known.{}", known.unwrap_or_default()))
    } else if message.ends_with('.') {
        (error.path().to_string(), message.to_owned())
    } else {
        let expected = message.rsplit_once(", expected ").map_or(message, |(_, expected)| expected);
        let expected = match expected {
            "i32" | "i64" | "u32" | "u64" | "invalid digit found in string" => {
                "a whole number, within its limits"
            }
            "a sequence" => "a list",
            other => other,
        };
        (error.path().to_string(), format!("This value cannot be used: expected {expected}."))
    };
    Error::invalid(printable(&field, 100), detail)
}
