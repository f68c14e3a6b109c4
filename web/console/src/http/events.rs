//! Server-sent events that tell a page to look again. They carry no data, so what a page shows is
//! always authorized by the page itself.

use std::{convert::Infallible, ops::DerefMut, time::Duration};

use axum::response::{
    IntoResponse, Response,
    sse::{Event, Sse},
};
use berth_kernel::{Ctx, Signal};
use futures::{StreamExt, stream};
use tokio::time::{sleep, timeout};

use super::{Operator, Reply, Tenant, Visit};

/// The browser then reconnects, perhaps to another replica.
const LIFETIME: Duration = Duration::from_secs(300);
/// A burst of changes becomes one event.
const MIN_GAP: Duration = Duration::from_millis(300);
/// Costs and relative times move without any signal. `?brisk` is for a cost that is shown rising.
const TICK: Duration = Duration::from_secs(5);
const BRISK_TICK: Duration = Duration::from_secs(1);

pub async fn org_events(tenant: Tenant) -> Reply {
    let (signal, org) = (Signal::Org(tenant.grant.org), tenant.org.clone());
    Ok(events(tenant, Some(signal), move |ctx| ctx.grant(&org).is_some_and(|grant| grant.barrier.is_none())))
}

pub async fn operator_events(operator: Operator) -> Reply {
    Ok(events(operator, None, |ctx| ctx.operator().is_some_and(|operator| operator.barrier.is_none())))
}

fn events(
    mut caller: impl DerefMut<Target = Visit> + Send + 'static,
    signal: Option<Signal>,
    allowed: impl Fn(&Ctx) -> bool + Send + 'static,
) -> Response {
    // An open stream must not keep its session from going idle.
    caller.unattended = true;
    let tick = if caller.form.value("brisk").is_some() { BRISK_TICK } else { TICK };
    let end = timeout(LIFETIME, caller.settings().shutdown.clone().cancelled_owned());
    let state = (signal.map(|signal| caller.services.store.subscribe(signal)), caller, allowed);
    let changes = stream::unfold(state, move |(mut changed, mut caller, allowed)| async move {
        sleep(MIN_GAP).await;
        match &mut changed {
            Some(changed) => drop(timeout(tick - MIN_GAP, changed.wait()).await),
            None => sleep(tick - MIN_GAP).await,
        }

        caller.authenticate().await.ok()?;
        allowed(&caller.ctx).then_some(((), (changed, caller, allowed)))
    });
    // The first event makes up for whatever happened between rendering and connecting.
    let events = stream::iter([()]).chain(changes).take_until(end);
    let event = |()| Ok::<_, Infallible>(Event::default().data("changed").retry(Duration::from_secs(1)));
    ([("x-accel-buffering", "no")], Sse::new(events.map(event))).into_response()
}
