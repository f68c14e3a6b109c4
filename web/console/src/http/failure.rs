//! Why a request gets no page of its own, and the page that it gets instead.

use axum::{
    Extension,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use berth_iam::Branding;
use berth_kernel::{Barrier, Error};
use berth_types::RequestId;

use super::{Refused, Visit, upload::MAX_FILE_BYTES, visit::MAX_FORM_BYTES};
use crate::{frame, paths};

pub enum Failure {
    /// The page that must come first, and the path to come back to.
    First(&'static str, Option<String>),
    /// The sign-in has ended. It has the path to come back to.
    Expired(Option<String>),
    Forged,
    TooLarge,
    TooSlow,
    WrongMethod,
    Service(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Service(error)
    }
}

impl Failure {
    pub fn into_response(self, request_id: RequestId, branding: &Branding) -> Response {
        let mut retry_after = None;
        let (status, detail) = match self {
            Self::First(page, next) => {
                return Redirect::to(&paths::with_query(page, [("next", next)])).into_response();
            }
            Self::Expired(next) => {
                let query = [("next", next), ("after", Some("expiry".to_owned()))];
                return Redirect::to(&paths::with_query("/sign-in", query)).into_response();
            }
            Self::Forged => (
                403,
                "This form did not come from this console, or your browser has dropped its cookie. \
                 Nothing was changed. Go back, reload the page and try again."
                    .to_owned(),
            ),
            Self::TooLarge => {
                let (form, file) = (MAX_FORM_BYTES / 1024, MAX_FILE_BYTES / 1024);
                (413, format!("A form can hold at most {form} KiB, and a file {file} KiB."))
            }
            Self::TooSlow => (408, "The form did not arrive whole, in time. Send it again.".to_owned()),
            Self::WrongMethod => (405, "This address belongs to a button, or takes no form.".to_owned()),
            Self::Service(error) => {
                retry_after = error.retry_after().map(|seconds| [(header::RETRY_AFTER, seconds)]);
                let problem = error.into_problem(request_id);
                (problem.status, problem.detail)
            }
        };
        let refused = Extension(Refused { status, reason: detail.clone() });
        let html = Html(frame::error_page(status, detail, request_id, branding));
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, retry_after, refused, html).into_response()
    }
}

/// Leads to the page on which a barrier can be passed, and from there back.
pub(super) fn detour(visit: &Visit, barrier: Barrier) -> Response {
    // A port's address names no org.
    let barring =
        || visit.ctx.grants().iter().find(|grant| visit.has_param("port") && grant.barrier == Some(barrier));
    let org = visit.grant_in_path().or_else(barring).map(|grant| grant.org_name.clone());
    let (page, org, reason) = match barrier {
        Barrier::SecondFactor => {
            ("/needs-second-factor", org, Some("This needs a sign-in with a second factor."))
        }
        Barrier::SingleSignOn => ("/needs-sso", org, Some("This org requires single sign-on.")),
        // Being asked again is routine, and no refusal.
        Barrier::Confirmation => ("/confirm", None, None),
    };
    let refused = reason.map(|reason| Extension(Refused { status: 403, reason: reason.to_owned() }));
    let address = paths::with_query(page, [("org", org), ("next", visit.way_back.clone())]);
    (refused, Redirect::to(&address)).into_response()
}
