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
/// The rounds are spread over everything that is periodic. Requests in one unbroken row would all meet the same burst of
/// readings, or all miss it.
const ROUNDS: usize = 31;
const IN_A_ROUND: usize = 3;
/// Placement's picture of the fleet is then out of date.
const PAUSE: Duration = Duration::from_millis(2100);
const BETWEEN_ORDERS: Duration = Duration::from_millis(100);
const PAGE: usize = 20;

pub async fn run(rig: &Rig) {
    let (operator, browser) = rig.operator().await;
    for n in 0..12 {
        rig.order(&format!("untimed-{n}")).await;
    }
    let reads = reads(&rig.owner, &operator, &browser).await;
    for (_, client, path) in &reads {
        several(client, path, UNTIMED).await;
    }

    let (mut after_pauses, mut orders, mut times) = (Vec::new(), Vec::new(), vec![Vec::new(); reads.len()]);
    for round in 0..ROUNDS {
        for (series, pause, orders) in
            [("paused", PAUSE, &mut after_pauses), ("next", BETWEEN_ORDERS, &mut orders)]
        {
            sleep(pause).await;
            orders.push(milliseconds(rig.order(&format!("{series}-{round}"))).await);
        }
        // The orders' instances start meanwhile.
        sleep(BETWEEN_ORDERS).await;
        for ((_, client, path), times) in reads.iter().zip(&mut times) {
            times.extend(several(client, path, IN_A_ROUND).await);
        }
    }
    let names =
        ["an order", "an order after a pause"].into_iter().chain(reads.iter().map(|read| read.0.as_str()));
    for (what, times) in names.zip([orders, after_pauses].into_iter().chain(times)) {
        println!("  {what:<40}{:>22.1} ms", Spread::of(times));
    }
}

/// What each is called, who asks, and for which path.
async fn reads<'a>(
    owner: &'a Client,
    operator: &'a Client,
    browser: &'a Client,
) -> Vec<(String, &'a Client, String)> {
    let mut reads = Vec::new();
    for (what, client, list) in [
        ("an org's instances", owner, "/v1/orgs/bench/instances?"),
        ("the same by name", owner, "/v1/orgs/bench/instances?sort=name&"),
        ("everyone's orders", operator, "/v1/admin/orders?"),
        ("the orgs", operator, "/v1/admin/orgs?"),
        ("the nodes", operator, "/v1/admin/nodes?"),
    ] {
        let page = |cursor: &str| format!("{list}limit={PAGE}&cursor={cursor}");
        reads.push((format!("{what}, first page"), client, page("")));
        reads.push(("  last page".to_owned(), client, page(&last_cursor(client, list).await)));
    }
    for (what, client, path) in [
        ("the catalog", owner, "/v1/offerings?org=bench"),
        ("the fleet page", browser, "/admin/nodes"),
        ("the operator's home", browser, "/admin"),
        // Its work is the same at any size, so it shows what the machine adds.
        ("one instance", owner, "/v1/orgs/bench/projects/default/instances/untimed-0"),
    ] {
        reads.push((what.to_owned(), client, path.to_owned()));
    }
    reads
}

async fn several(client: &Client, path: &str, count: usize) -> Vec<f64> {
    let mut times = Vec::new();
    for _ in 0..count {
        times.push(milliseconds(async { client.get(path).await.expect(200) }).await);
    }
    times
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
