//! What a browser remembers for the console before it has a session. None of it is trusted.

use axum::{
    http::{HeaderMap, header},
    response::Response,
};
use berth_types::{Name, TimeZone};
use time::Duration;
use tower_sessions::cookie::{Cookie, SameSite};

/// `assets/boot.js` sets it.
const ZONE: &str = "berth_zone";
const WISH: &str = "berth_wish";
/// As long as the link of a sign-up works.
const WISH_LASTS: Duration = Duration::DAY;

pub(super) fn values<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = String> + 'a {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.filter(move |cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

pub(super) fn set(response: &mut Response, cookie: &Cookie<'_>) {
    if let Ok(line) = cookie.to_string().parse() {
        response.headers_mut().append(header::SET_COOKIE, line);
    }
}

pub(super) fn zone(headers: &HeaderMap) -> Option<TimeZone> {
    values(headers, ZONE).next()?.parse().ok()
}

/// The offering that someone chose in the price list, before they could order it.
pub(super) fn wish(headers: &HeaderMap) -> Option<Name> {
    values(headers, WISH).next()?.parse().ok()
}

/// Has the browser keep the offering, or without one forget it.
pub fn with_wish(mut response: Response, offering: Option<&Name>) -> Response {
    let cookie = Cookie::build((WISH, offering.map_or("", Name::as_str))).path("/").http_only(true);
    let lasts = offering.map_or(Duration::ZERO, |_| WISH_LASTS);
    set(&mut response, &cookie.same_site(SameSite::Lax).max_age(lasts).build());
    response
}
