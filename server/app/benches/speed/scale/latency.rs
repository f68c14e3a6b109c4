//! How long one request takes, with no other under way.

use std::time::Duration;

use berth_lab::Client;
use tokio::time::sleep;

use crate::{
    rig::Rig,
    spread::{Spread, milliseconds},
};

/// Each connection prepares a statement, and settles on a plan for it.
const UNTIMED: usize = 30;
const TIMED: usize = 51;
const PAGE: usize = 20;

pub async fn run(rig: &Rig) {
    let (owner, (operator, browser)) = (&rig.owner, rig.operator().await);
    let report = |what: &str, times: Spread| println!("  {what:<40}{times:>22.1} ms");
    let order = async |series: &str, count: usize, pause: Duration| {
        let mut times = Vec::new();
        for n in 0..count {
            sleep(pause).await;
            times.push(milliseconds(rig.order(&format!("{series}-{n}"))).await);
        }
        Spread::of(times)
    };
    order("untimed", 12, Duration::ZERO).await;
    report("an order", order("timed", 31, Duration::from_millis(100)).await);
    // Placement's picture of the fleet is then out of date.
    report("an order after a pause", order("paused", 7, Duration::from_millis(1100)).await);

    for (what, client, list) in [
        ("an org's instances", owner, "/v1/orgs/bench/instances?"),
        ("the same by name", owner, "/v1/orgs/bench/instances?sort=name&"),
        ("everyone's orders", &operator, "/v1/admin/orders?"),
        ("the orgs", &operator, "/v1/admin/orgs?"),
        ("the nodes", &operator, "/v1/admin/nodes?"),
    ] {
        let page = |cursor: &str| format!("{list}limit={PAGE}&cursor={cursor}");
        report(&format!("{what}, first page"), time(client, &page("")).await);
        report("  last page", time(client, &page(&last_cursor(client, list).await)).await);
    }
    report("the catalog", time(owner, "/v1/offerings?org=bench").await);
    report("the fleet page", time(&browser, "/admin/nodes").await);
    report("the operator's home", Spread::of(several(&browser, "/admin", 5).await));
}

async fn several(client: &Client, path: &str, count: usize) -> Vec<f64> {
    let mut times = Vec::new();
    for _ in 0..count {
        times.push(milliseconds(async { client.get(path).await.expect(200) }).await);
    }
    times
}

async fn time(client: &Client, path: &str) -> Spread {
    Spread::of(several(client, path, UNTIMED + TIMED).await.split_off(UNTIMED))
}

/// Of the last page that is full.
async fn last_cursor(client: &Client, list: &str) -> String {
    let page = async |limit, cursor: &str| {
        client.get(&format!("{list}limit={limit}&cursor={cursor}")).await.expect(200)
    };
    let mut cursor = String::new();
    for limit in [500, PAGE] {
        while let Some(next) = page(limit, &cursor).await["next_cursor"].as_str()
            && page(PAGE, next).await.each("id").len() == PAGE
        {
            next.clone_into(&mut cursor);
        }
    }
    assert!(!cursor.is_empty(), "{list} has only one page");
    cursor
}
