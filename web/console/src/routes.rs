//! Every address of both consoles. The router and [`route_list`] are made from the areas' tables, and
//! the test `access` fails on a route that it has no expectation for.

use std::sync::Arc;

use axum::{Router, extract::Request, http::Method, routing::MethodRouter};
use berth_kernel::Error;

use crate::{
    http::{Console, Failure, refuse},
    pages::{
        advisories, capacity, clusters, fabrics, money, operator, personal, public, rollouts, tenant, trust,
        webhooks,
    },
};

pub(crate) type Route = (Method, &'static str, MethodRouter<Arc<Console>>);

/// `page` is a module with `show`, `form` one with `show` and `submit`; `get` and `post` name a handler.
macro_rules! routes {
    ($($kind:ident $path:literal => $($target:ident)::+,)+) => {
        [$(routes!(@$kind $path $($target)::+)),+].concat()
    };
    (@page $path:literal $($module:ident)::+) => { routes!(@get $path $($module)::+::show) };
    (@form $path:literal $($module:ident)::+) => {
        [routes!(@get $path $($module)::+::show), routes!(@post $path $($module)::+::submit)].concat()
    };
    (@get $path:literal $handler:expr) => {
        vec![(axum::http::Method::GET, $path, axum::routing::get(|console, request| $crate::http::serve($handler, console, request)))]
    };
    (@post $path:literal $handler:expr) => {
        vec![(axum::http::Method::POST, $path, axum::routing::post(|console, request| $crate::http::serve($handler, console, request)))]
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
    table()
        .fold(Router::new(), |router, (_, path, handler)| router.route(path, handler))
        .method_not_allowed_fallback(async |request: Request| refuse(Failure::WrongMethod, &request))
        .fallback(async |request: Request| refuse(Error::NotFound("page").into(), &request))
}
