//! Styles, scripts and wasm, embedded in the binary. They share one directory whose name is a hash of
//! them all, so they refer to each other by plain names and can be cached for good.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use axum::{
    Router,
    extract::Path,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};

#[derive(Hash)]
struct File {
    name: &'static str,
    media_type: &'static str,
    content: &'static [u8],
    gzipped: &'static [u8],
}

/// `build.rs` makes them.
macro_rules! files {
    ($($name:literal $media_type:literal,)+) => {
        &[$(File {
            name: $name,
            media_type: $media_type,
            content: include_bytes!(concat!(env!("OUT_DIR"), "/", $name)),
            gzipped: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz")),
        }),+]
    };
}

static FILES: &[File] = files! {
    "console.css" "text/css",
    "logo.svg" "image/svg+xml",
    "boot.js" "text/javascript",
    "passkeys.js" "text/javascript",
    "islands.js" "text/javascript",
    "islands_bg.wasm" "application/wasm",
};

static EDITION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
});

pub fn edition() -> &'static str {
    &EDITION
}

pub fn url(name: &str) -> String {
    format!("/assets/{}/{name}", *EDITION)
}

/// The script that wakes the islands, if they were built.
pub fn boot_script() -> Option<String> {
    FILES.iter().all(|file| !file.content.is_empty()).then(|| url("boot.js"))
}

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/assets/{edition}/{name}", get(serve))
}

/// During an upgrade, another replica's page may ask for a file. It gets this one's, but must not keep it.
pub fn caching(is_current: bool) -> &'static str {
    if is_current { "public, max-age=31536000, immutable" } else { "no-store" }
}

async fn serve(Path((edition, name)): Path<(String, String)>, request: HeaderMap) -> Response {
    let Some(file) = FILES.iter().find(|file| file.name == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let headers = [
        (header::CONTENT_TYPE, file.media_type),
        (header::CACHE_CONTROL, caching(edition == *EDITION)),
        (header::VARY, "accept-encoding"),
    ];
    let accepted =
        request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    // Browsers send no weights. Whoever does gets the plain file, which is always right.
    if accepted.split(',').any(|coding| coding.trim() == "gzip") {
        (headers, [(header::CONTENT_ENCODING, "gzip")], file.gzipped).into_response()
    } else {
        (headers, file.content).into_response()
    }
}
