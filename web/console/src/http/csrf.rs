//! Protection from forged POSTs. A form must repeat a random cookie, which works before there is a
//! session. A browser must also not say that another origin sent it, which covers a neighbouring
//! host or port that can plant cookies.

use axum::{http::HeaderMap, response::Response};
use berth_kernel::token;
use subtle::ConstantTimeEq;
use tower_sessions::cookie::{Cookie, SameSite};

use super::{Failure, Form, cookies};
use crate::ConsoleSettings;

pub struct Token {
    cookie: Cookie<'static>,
    is_new: bool,
}

impl Token {
    pub fn of(headers: &HeaderMap, settings: &ConsoleSettings) -> Self {
        let name = if settings.is_https() { "__Host-berth_csrf" } else { "berth_csrf" };
        let sent = cookies::values(headers, name).find(|value| (32..=64).contains(&value.len()));
        let is_new = sent.is_none();
        let value = sent.unwrap_or_else(|| token::mint("").expose().to_owned());
        let cookie = Cookie::build((name, value)).path("/").http_only(true).same_site(SameSite::Lax);
        Self { cookie: cookie.secure(settings.is_https()).build(), is_new }
    }

    pub fn value(&self) -> &str {
        self.cookie.value()
    }

    pub fn check(&self, headers: &HeaderMap, form: &Form) -> Result<(), Failure> {
        let repeated = form.value("_csrf").unwrap_or_default().as_bytes().ct_eq(self.value().as_bytes());
        let foreign =
            headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
        if bool::from(repeated) && !foreign { Ok(()) } else { Err(Failure::Forged) }
    }

    pub fn hand_out(&self, response: &mut Response) {
        if self.is_new {
            cookies::set(response, &self.cookie);
        }
    }
}
