//! Fetches the present page again, and patches its `data-live` regions in place.

use std::{cell::Cell, time::Duration};

use leptos::{ev, prelude::*, task::spawn_local};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{DomParser, Element, Headers, RequestInit, Response, SupportedType};

use crate::morph::morph;

/// Marks a request that no person made, so that it neither extends the session nor takes its message.
pub const REFRESH_HEADER: &str = "berth-refresh";

thread_local! {
    static FETCHING: Cell<bool> = const { Cell::new(false) };
    static WANTED: Cell<bool> = const { Cell::new(false) };
    static LEAVING: Cell<bool> = const { Cell::new(false) };
}

/// Reloading would cancel the way to another page, such as the one that signing out or deleting leads to. A download
/// also sets out, and leaves the page where it is.
pub(crate) fn note_departures() {
    window_event_listener(ev::beforeunload, |_| {
        LEAVING.set(true);
        set_timeout(|| LEAVING.set(false), Duration::from_secs(10));
    });
}

/// One fetch runs at a time, so an old answer never overwrites a newer one. `report` hears whether
/// the page is up to date.
pub(crate) fn refresh(report: impl Fn(bool) + 'static) {
    WANTED.set(true);
    if FETCHING.replace(true) {
        return;
    }
    spawn_local(async move {
        while WANTED.replace(false) {
            // After a failure the page stays as it is until the next event.
            report(fetch_and_patch().await.is_ok());
        }
        FETCHING.set(false);
    });
}

pub(crate) async fn fetch(address: &str) -> Result<Response, JsValue> {
    let (request, headers) = (RequestInit::new(), Headers::new()?);
    headers.set(REFRESH_HEADER, "1")?;
    request.set_headers(&headers);
    Ok(JsFuture::from(window().fetch_with_str_and_init(address, &request)).await?.unchecked_into())
}

async fn fetch_and_patch() -> Result<(), JsValue> {
    let response = fetch(&location().href()?).await?;
    if response.redirected() || matches!(response.status(), 403 | 404) {
        // The session has ended, or what the page shows is gone. Loading it says which.
        return if LEAVING.get() { Ok(()) } else { location().reload() };
    }
    if !response.ok() {
        return Err(response.into());
    }

    let html = JsFuture::from(response.text()?).await?.as_string().unwrap_or_default();
    let fresh = DomParser::new()?.parse_from_string(&html, SupportedType::TextHtml)?;
    let regions = fresh.query_selector_all("[data-live]")?;
    for region in (0..regions.length()).filter_map(|index| regions.item(index)) {
        if let Some(shown) = document().get_element_by_id(&region.unchecked_ref::<Element>().id()) {
            morph(&shown, &region)?;
        }
    }
    Ok(())
}
