//! One server at 128, 1,250 and 12,500 nodes: idle, restarted, nine tenths sold, and closing a month.

mod latency;

use std::{
    hint,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use berth_agent::Resource;
use serde_json::json;
use time::OffsetDateTime;
use tokio::time::sleep;

use crate::{
    machine,
    replica::{Sold, sold},
    rig::Rig,
    spread::{Spread, milliseconds},
};

const SIZES: [&str; 3] = ["128", "1250", "12500"];
/// Everything periodic happens within it.
const WINDOW: Duration = Duration::from_secs(60);
/// An idle connection reports what it has written this much later.
const STATISTICS_LAG: Duration = Duration::from_secs(11);
const CONNECTED: &str = "select count(*) from agents
    where last_sign_at is null and replica_id = (select id from replicas order by started_at desc limit 1)";
const OUTAGES: &str =
    "select (select count(*) from audit_events where target_kind = 'node' and detail ->> 'kind' = 'silent')
    + (select count(*) from downtime)";

pub async fn run(sizes: &[String]) {
    let usual = SIZES.map(str::to_owned);
    for size in if sizes.is_empty() { &usual } else { sizes } {
        at(size.parse().unwrap()).await;
    }
}

async fn at(nodes: u32) {
    println!("\n{nodes} nodes");
    let (started, stolen) = (Instant::now(), machine::stolen_seconds());
    let mut rig = Rig::start(nodes, None).await.unwrap();
    println!("  enrolled and on sale: {:.0} s", started.elapsed().as_secs_f64());
    rig.until_count("select count(*) from gpu_readings", nodes.into()).await;
    rig.sql("vacuum analyze").await;
    sleep(STATISTICS_LAG).await;
    watch(&rig, "idle").await;

    rig.restart(fill).await;
    let held = rig.count("select sum(gpus) from claims where phase = 'active'").await;
    rig.until_count("select count(*) from holdings", held).await;
    rig.until_count(CONNECTED, nodes.into()).await;
    reserve(&rig).await;
    rig.settle().await;
    rig.sql("analyze holdings").await;

    let killed = Instant::now();
    rig.restart(async |_| ()).await;
    rig.until_count(CONNECTED, nodes.into()).await;
    println!("  killed, until every agent is back: {:.1} s", killed.elapsed().as_secs_f64());
    sleep(STATISTICS_LAG).await;
    watch(&rig, "sold").await;
    let read =
        "select count(*) from gpu_readings where watts > 2000 and read_at > now() - interval '35 seconds'";
    assert_eq!(8 * rig.count(read).await, held, "the readings of some busy nodes were not stored");

    latency::run(&rig).await;
    close(&rig, nodes).await;
    // A node counts as silent after 90 seconds.
    sleep(Duration::from_secs(100).saturating_sub(killed.elapsed())).await;
    println!("  false outages: {}", rig.count(OUTAGES).await);
    println!(
        "  at most {} MB resident; {}",
        machine::peak_megabytes(rig.server.child.id()),
        rig.cluster_memory()
    );
    restart_beside_a_busy_thread(&mut rig, nodes).await;
    println!("  the host took {:.1} s of the cores meanwhile", machine::stolen_seconds() - stolen);
}

/// The invoices' mail and PDFs are still under way too.
async fn restart_beside_a_busy_thread(rig: &mut Rig, nodes: u32) {
    let (killed, alive) = (Instant::now(), Arc::new(()));
    let needed = Arc::downgrade(&alive);
    thread::spawn(move || {
        while needed.strong_count() > 0 {
            hint::spin_loop();
        }
    });
    rig.restart(async |_| ()).await;
    rig.until_count(CONNECTED, nodes.into()).await;
    let (seconds, outages) = (killed.elapsed().as_secs_f64(), rig.count(OUTAGES).await);
    println!(
        "  killed beside a busy thread, until every agent is back: {seconds:.1} s, with {outages} false outages"
    );
}

async fn watch(rig: &Rig, what: &str) {
    let (server, postgres) = (rig.server.child.id(), machine::find("postgres", rig.dir.path()));
    let totals = async || {
        let rows = "select sum(n_tup_ins + n_tup_upd + n_tup_del)::bigint from pg_stat_user_tables";
        let log = "select (pg_current_wal_lsn() - '0/0')::bigint / 1000";
        let (rows, log) = (rig.count(rows).await as f64, rig.count(log).await as f64);
        [machine::cpu_seconds(server), machine::cpu_seconds(postgres), rows, log]
    };
    let before = totals().await;
    sleep(WINDOW).await;
    let after = totals().await;
    let [ours, database, rows, log] = [0, 1, 2, 3].map(|n| (after[n] - before[n]) / WINDOW.as_secs_f64());
    println!(
        "  {what}: {ours:.2} cores and {} MB, and in Postgres {database:.2} cores, {rows:.1} rows and {log:.1} kB of log a second",
        machine::megabytes(server)
    );
}

/// The agents then find the instances' pods on their GPUs.
async fn fill(rig: &Rig) {
    rig.sql(include_str!("fill.sql")).await;
    let (mut instances, mut pods) = (Vec::new(), Vec::new());
    for Sold { key, org, node, gpus } in sold(&rig.database).await {
        let (hardware, pod) = (rig.lab.fleet.hardware(&node).unwrap(), key.holder());
        assert!(hardware.allocate(&pod, &Resource::Gpu, gpus));
        hardware.start(&pod, &org.to_string());
        instances.push(key.instance.uuid());
        pods.push(pod);
    }
    let name =
        "update claims set pod = named.pod from unnest($1, $2) named (id, pod) where instance_id = named.id";
    sqlx::query(name).bind(&instances).bind(pods).execute(&rig.database).await.unwrap();
    rig.sql("vacuum analyze").await;
    rig.sql("checkpoint").await;
    let orgs = rig.count("select count(*) from orgs").await;
    println!("  {orgs} orgs, with {} instances running", instances.len());
}

/// With a promise to keep, the calendar's keeper has work.
async fn reserve(rig: &Rig) {
    let day =
        |days| berth_types::rfc3339(OffsetDateTime::now_utc().truncate_to_day() + time::Duration::days(days));
    let order =
        json!({ "name": "later", "offering": "h100-8x", "count": 1, "starts_at": day(7), "ends_at": day(8) });
    rig.owner.post("/v1/orgs/bench/reservations", order).await.expect(201);
}

/// Last month is opened again for every org, while one of them orders twice a second.
async fn close(rig: &Rig, nodes: u32) {
    let (orgs, started) = (rig.count("select count(*) from orgs").await, Instant::now());
    rig.sql(
        "update billing_accounts set invoiced_until = invoiced_until - interval '1 month';
         insert into work (queue, subject) select 'closings', id from orgs on conflict do nothing",
    )
    .await;
    let mut orders = Vec::new();
    let ordering = async {
        for n in 0..nodes / 4 {
            orders.push(milliseconds(rig.order(&format!("closing-{n}"))).await);
            sleep(Duration::from_millis(500)).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        () = ordering => {}
        () = rig.until_count("select count(*) from invoices where serial is not null", orgs) => {}
    }
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(rig.count("select sum(total)::bigint from invoices").await, 200 * orgs);
    println!(
        "  {orgs} invoices for {} intervals: {seconds:.1} s, with orders in {:.0} ms",
        100 * orgs,
        Spread::of(orders)
    );
}
