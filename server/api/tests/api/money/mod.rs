//! The routes about money, by subject. Each adds its own to the walk.

mod billing;
mod costs;
mod payments;
mod spending;

use crate::{routes::OpenTo, server::*};

pub const ROUTES: [&[(&str, OpenTo, &str)]; 4] =
    [billing::ROUTES, costs::ROUTES, payments::ROUTES, spending::ROUTES];

pub async fn things(server: &Server) -> [Value; 3] {
    [billing::things(server).await, payments::things(server).await, spending::things(server).await]
}
