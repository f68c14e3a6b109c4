//! The tenant console at `/` and the operator console at `/admin`, rendered on the server.
//!
//! A page calls the same services as the REST API, as the signed-in user, so it has no privilege
//! that the API lacks. `routes` lists the pages, `http` turns a request into a caller and a form,
//! `frame` is what surrounds a page, and `kit` is what pages are made of.

mod assets;
mod brand;
mod format;
mod frame;
mod http;
mod kit;
mod pages;
mod paths;
mod routes;
mod settings;

use std::sync::Arc;

use axum::{Router, body::Bytes, middleware::map_response_with_state};
use berth_compute::Services;

pub use routes::route_list;
pub use settings::{ConsoleSettings, Demo, DemoProvider, DemoSignIn};

/// Gives the OpenAPI document as JSON, from which the API reference is drawn.
pub type ApiDocument = Arc<dyn Fn() -> Bytes + Send + Sync>;

/// Expects a [`berth_kernel::Origin`] in each request's extensions. Unknown paths get its 404 page.
pub fn router(services: Services, settings: ConsoleSettings, api_document: ApiDocument) -> Router {
    let sessions = http::session::layer(&services, &settings);
    let console = Arc::new(http::Console { services, settings, api_document, api_tree: Default::default() });
    routes::router()
        .layer(sessions)
        .merge(assets::router())
        .merge(brand::router())
        .layer(map_response_with_state(console.clone(), http::headers::harden))
        .with_state(console)
}
