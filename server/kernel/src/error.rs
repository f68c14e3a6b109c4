//! The one error type of all services, and the problem document that each error becomes.

use std::{fmt::Display, ops::RangeInclusive, time::Duration};

use berth_types::RequestId;
use berth_wire::{FieldError, Limit, Problem};

use crate::Barrier;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every message is a sentence for the caller that says what to do next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unauthenticated(&'static str),
    #[error("{0}")]
    Forbidden(String),
    #[error("{}", explain(*.0))]
    Barred(Barrier),
    /// Also for what the caller may not see. It holds the kind of thing, and never its name.
    #[error("No such {0} was found. Check its name or id, and that you have access to it.")]
    NotFound(&'static str),
    #[error("{}", sentences(.0))]
    Invalid(Vec<FieldError>),
    #[error("{detail}")]
    Conflict { code: &'static str, detail: String },
    /// A field's value must be unique, and is not.
    #[error("{}", .0.detail)]
    Taken(FieldError),
    #[error("{detail}")]
    OverLimit { code: &'static str, detail: String, limit: Box<Limit> },
    #[error("It has changed since you read it. Read it again, then repeat your change.")]
    Stale,
    #[error("Too many requests. Try again in {} s.", whole_seconds(*.retry_after))]
    TooFast { retry_after: Duration },
    #[error("{0}")]
    Unavailable(String),
    /// The request's idempotency key has been used for the same request, which had this answer.
    #[error("This request has already been carried out.")]
    Repeated(String),
    /// Logged, and never shown to the caller.
    #[error(transparent)]
    Internal(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    pub fn invalid(field: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::Invalid(vec![FieldError { field: field.into(), detail: detail.into() }])
    }

    pub fn taken(field: &str, detail: impl Into<String>) -> Self {
        Self::Taken(FieldError { field: field.to_owned(), detail: detail.into() })
    }

    pub fn name_taken(kind: &str, name: impl Display) -> Self {
        Self::taken("name", format!("Another {kind} is named {name}. Choose another name."))
    }

    pub fn conflict(code: &'static str, detail: impl Into<String>) -> Self {
        Self::Conflict { code, detail: detail.into() }
    }

    pub fn internal(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Internal(cause.into())
    }

    /// Where a request's field names something that does not exist, the field is at fault, not the path.
    pub fn in_field(self, field: &str) -> Self {
        match self {
            Self::NotFound(kind) => Self::invalid(field, format!("There is no such {kind}.")),
            other => other,
        }
    }

    pub fn code(&self) -> &'static str {
        self.classify().2
    }

    pub fn status(&self) -> u16 {
        self.classify().0
    }

    /// The seconds for a `Retry-After` header.
    pub fn retry_after(&self) -> Option<u64> {
        match self {
            Self::TooFast { retry_after } => Some(whole_seconds(*retry_after)),
            Self::Unavailable(_) => Some(1),
            _ => None,
        }
    }

    /// What the caller is told. An internal error is logged here, and hidden.
    pub fn into_problem(self, request_id: RequestId) -> Problem {
        let (status, title, code) = self.classify();
        let detail = if let Self::Internal(cause) = &self {
            tracing::error!(error = %cause, "request failed");
            format!(
                "The server hit a fault. Try again; if it persists, give the operator the id {request_id}."
            )
        } else {
            self.to_string()
        };
        let (errors, limit) = match self {
            Self::Invalid(errors) => (errors, None),
            Self::Taken(error) => (vec![error], None),
            Self::OverLimit { limit, .. } => (Vec::new(), Some(*limit)),
            _ => (Vec::new(), None),
        };
        let (r#type, title, code) = ("about:blank".to_owned(), title.to_owned(), code.to_owned());
        Problem { r#type, title, status, code, detail, errors, limit, request_id }
    }

    fn classify(&self) -> (u16, &'static str, &'static str) {
        match self {
            Self::Unauthenticated(_) => (401, "Unauthorized", "unauthenticated"),
            Self::Forbidden(_) => (403, "Forbidden", "forbidden"),
            Self::Barred(Barrier::SecondFactor) => (403, "Forbidden", "second_factor_required"),
            Self::Barred(Barrier::SingleSignOn) => (403, "Forbidden", "sso_required"),
            Self::Barred(Barrier::Confirmation) => (403, "Forbidden", "confirmation_required"),
            Self::NotFound(_) => (404, "Not Found", "not_found"),
            Self::Conflict { code, .. } | Self::OverLimit { code, .. } => (409, "Conflict", code),
            Self::Taken(_) => (409, "Conflict", "already_exists"),
            Self::Repeated(_) => (409, "Conflict", "repeated"),
            Self::Stale => (412, "Precondition Failed", "stale"),
            Self::Invalid(_) => (422, "Unprocessable Content", "invalid"),
            Self::TooFast { .. } => (429, "Too Many Requests", "rate_limited"),
            Self::Internal(_) => (500, "Internal Server Error", "internal"),
            Self::Unavailable(_) => (503, "Service Unavailable", "unavailable"),
        }
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        if error.as_database_error().is_some_and(|cause| cause.is_foreign_key_violation()) {
            return Self::conflict(
                "concurrent_change",
                "Something that this refers to has just been deleted.",
            );
        }
        let passing = match &error {
            sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed | sqlx::Error::Io(_) => true,
            // Lost connections, deadlocks, exhausted resources, timeouts and shutdowns.
            sqlx::Error::Database(cause) => cause
                .code()
                .is_some_and(|code| ["08", "40", "53", "57"].iter().any(|class| code.starts_with(class))),
            _ => false,
        };
        if passing {
            tracing::warn!(%error, "the database is unavailable");
            Self::Unavailable("The database is busy or out of reach. Try again in a moment.".to_owned())
        } else {
            Self::internal(error)
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}

/// Turns the breach of a named constraint into the refusal that it stands for.
pub trait OnConstraint<T> {
    fn on_constraint(self, name: &str, refusal: impl FnOnce() -> Error) -> Result<T>;

    /// For a delete that some foreign key forbids.
    fn on_in_use(self, detail: &str) -> Result<T>;

    /// For the unique index on a resource's name.
    fn on_name_taken(self, index: &str, kind: &str, name: impl Display) -> Result<T>
    where
        Self: Sized,
    {
        self.on_constraint(index, || Error::name_taken(kind, name))
    }
}

impl<T> OnConstraint<T> for sqlx::Result<T> {
    fn on_constraint(self, name: &str, refusal: impl FnOnce() -> Error) -> Result<T> {
        self.map_err(|error| match &error {
            sqlx::Error::Database(cause) if cause.constraint() == Some(name) => refusal(),
            _ => error.into(),
        })
    }

    fn on_in_use(self, detail: &str) -> Result<T> {
        self.map_err(|error| match &error {
            sqlx::Error::Database(cause) if cause.is_foreign_key_violation() => {
                Error::conflict("in_use", detail)
            }
            _ => error.into(),
        })
    }
}

pub fn check_range<N: PartialOrd + Display>(field: &str, value: N, range: RangeInclusive<N>) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(field, format!("Use a number from {} to {}.", range.start(), range.end())))
}

/// Refuses one more of something that has reached its limit.
pub fn check_count(count: Option<i64>, limit: i64, things: &str) -> Result<()> {
    if count.unwrap_or_default() < limit {
        return Ok(());
    }
    Err(Error::conflict(
        "too_many",
        format!("The limit of {limit} {things} has been reached. Remove one first."),
    ))
}

fn explain(barrier: Barrier) -> &'static str {
    match barrier {
        Barrier::SecondFactor => {
            "This needs a sign-in with a second factor, or a token made after one. Send its `code` when you sign \
             in; if you have none, add one first."
        }
        Barrier::SingleSignOn => {
            "This org requires a sign-in through its identity provider, or a token made after one."
        }
        Barrier::Confirmation => {
            "Confirm that it is you with POST /v1/me/confirmation, then repeat this within 10 minutes."
        }
    }
}

fn sentences(errors: &[FieldError]) -> String {
    errors.iter().map(|error| format!("{}: {}", error.field, error.detail)).collect::<Vec<_>>().join(" ")
}

fn whole_seconds(duration: Duration) -> u64 {
    duration.as_secs() + 1
}
