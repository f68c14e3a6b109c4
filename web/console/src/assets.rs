//! Styles, scripts and wasm, embedded in the binary. They share one directory whose name is a hash of
//! them all, so they refer to each other by plain names and can be cached for good.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use axum::{
    Router,
    extract::Path,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};

macro_rules! stylesheet {
    ($($part:literal),+) => {
        concat!($(include_str!(concat!("../../../assets/styles/", $part, ".css"))),+).as_bytes()
    };
}

/// In the order of the cascade.
const STYLES: &[u8] = stylesheet!(
    "tokens",
    "base",
    "sidebar",
    "frame",
    "controls",
    "cards",
    "text",
    "forms",
    "charts",
    "invoices",
    "pictures",
    "racks",
    "waves",
    "wiring",
    "capacity",
    "account",
    "terminal",
    "reference"
);
const WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/islands_bg.wasm"));

/// Name, media type and content.
static FILES: [(&str, &str, &[u8]); 6] = [
    ("console.css", "text/css", STYLES),
    ("logo.svg", "image/svg+xml", include_bytes!("../../../assets/logo.svg")),
    ("boot.js", "text/javascript", include_bytes!("../../../assets/boot.js")),
    ("passkeys.js", "text/javascript", include_bytes!("../../../assets/passkeys.js")),
    ("islands.js", "text/javascript", include_bytes!(concat!(env!("OUT_DIR"), "/islands.js"))),
    ("islands_bg.wasm", "application/wasm", WASM),
];

static EDITION: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    FILES.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
});

pub fn url(name: &str) -> String {
    format!("/assets/{}/{name}", *EDITION)
}

/// The script that wakes the islands, if they were built.
pub fn boot_script() -> Option<String> {
    (!WASM.is_empty()).then(|| url("boot.js"))
}

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new().route("/assets/{edition}/{name}", get(serve))
}

async fn serve(Path((edition, name)): Path<(String, String)>) -> Response {
    let Some((_, media_type, content)) = FILES.iter().find(|file| file.0 == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    // During an upgrade, another replica's page may ask. It gets these files, but must not keep them.
    let caching = if edition == *EDITION { "public, max-age=31536000, immutable" } else { "no-store" };
    ([(header::CONTENT_TYPE, *media_type), (header::CACHE_CONTROL, caching)], *content).into_response()
}
