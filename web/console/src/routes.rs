//! Every address of both consoles. The router and [`route_list`] are made from the areas' tables, and
//! the test `access` fails on a route that it has no expectation for.

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    http::Method,
    routing::{get, post},
};
use berth_kernel::Error;

use crate::{
    http::{Console, Failure, Handler, refuse, serve},
    pages::{
        advisories, capacity, clusters, fabrics, money, operator, personal, public, rollouts, tenant, trust,
        webhooks,
    },
};

pub(crate) type Route = (Method, &'static str, Handler);

/// `page` is a module with `show`, `form` one with `show` and `submit`; `get` and `post` name a handler.
macro_rules! routes {
    ($($kind:ident $path:literal => $($target:ident)::+,)+) => {
        [$(routes!(@$kind $path $($target)::+)),+].concat()
    };
    (@page $path:literal $($module:ident)::+) => { routes!(@get $path $($module)::+::show) };
    (@form $path:literal $($module:ident)::+) => {
        [routes!(@get $path $($module)::+::show), routes!(@post $path $($module)::+::submit)].concat()
    };
    (@get $path:literal $handler:expr) => { routes!(@with GET $path $handler) };
    (@post $path:literal $handler:expr) => { routes!(@with POST $path $handler) };
    (@with $method:ident $path:literal $handler:expr) => {
        vec![(axum::http::Method::$method, $path, (|visit| $crate::http::admitting($handler, visit)) as $crate::http::Handler)]
    };
}

pub(crate) use routes;

fn table() -> impl Iterator<Item = Route> {
    [
        public::routes::table,
        personal::routes::table,
        advisories::table,
        capacity::table,
        clusters::table,
        tenant::routes::table,
        operator::routes::table,
        fabrics::table,
        rollouts::table,
        crate::pages::findings::table,
        money::table,
        crate::pages::search::table,
        trust::table,
        webhooks::table,
    ]
    .into_iter()
    .flat_map(|area| area())
}

/// The method and path pattern of every route.
pub fn route_list() -> Vec<(Method, &'static str)> {
    table().map(|(method, path, _)| (method, path)).collect()
}

pub(crate) fn router() -> Router<Arc<Console>> {
    let add = |router: Router<_>, (method, path, handler): Route| {
        let page = move |State(console), request| serve(handler, console, request);
        router.route(path, if method == Method::GET { get(page) } else { post(page) })
    };
    let refusing = |failure: fn() -> Failure| {
        move |State(console): State<Arc<Console>>, request: Request| refuse(failure(), console, request)
    };
    table()
        .fold(Router::new(), add)
        .method_not_allowed_fallback(refusing(|| Failure::WrongMethod))
        .fallback(refusing(|| Error::NotFound("page").into()))
}
