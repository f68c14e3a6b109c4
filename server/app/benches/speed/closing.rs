//! Closing the month of one large org, and exporting it.

use std::time::Duration;

use berth_lab::ScratchDir;
use nix::sys::signal::Signal;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tokio::{process::Command, time::sleep};

use crate::{
    machine::watched,
    process::Dev,
    rig::INSTANCES,
    spread::{Spread, milliseconds},
};

/// Twenty intervals to a resource, of an hour each.
const FILL: &str = "set berth.access = 'system';
    insert into usage_intervals (org_id, project_id, resource_id, resource_name, product_id, purchase, quantity, started_at, ended_at)
    select p.org_id, p.id, lpad(to_hex(n / 20), 32, '0')::uuid, 'vm-' || n / 20, o.id, 'on_demand', 1, start, start + interval '1 hour'
    from generate_series(0, COUNT - 1) n, projects p, offerings o,
         lateral (select timestamptz '2027-01-02 00:00Z' + n % 20 * interval '29 hours 7 minutes') starts (start)
    where o.name = 'h100-1x';
    analyze usage_intervals";

pub async fn run() {
    for intervals in [100_000, 1_000_000] {
        let dir = ScratchDir::new().unwrap();
        let mut dev =
            Dev::start(&dir, "--empty --orchestrator memory --nodes 16 --clock 2027-01-01T00:00:00Z").await;
        let owner = dev.tenant("bench", 128).await;
        dev.advance(31 * 86_400 - 1).await;
        let mut database = PgConnection::connect(dev.ready["database_url"].as_str().unwrap()).await.unwrap();
        database.execute(AssertSqlSafe(FILL.replace("COUNT", &intervals.to_string()))).await.unwrap();
        println!("\n{intervals} intervals of one org");

        let (server, mut orders) = (dev.process.child.id(), Vec::new());
        let closed = async {
            loop {
                sleep(Duration::from_millis(100)).await;
                let invoices = owner.get("/v1/orgs/bench/invoices").await;
                if let Some(id) = invoices.each("id").pop() {
                    assert_eq!(invoices.each("total"), [json!(format!("{}.00", 2 * intervals))]);
                    return id;
                }
                if orders.len() < 128 {
                    let order = json!({ "name": format!("new-{}", orders.len()), "offering": "h100-1x" });
                    orders.push(milliseconds(async { owner.post(INSTANCES, order).await.expect(201) }).await);
                }
            }
        };
        let (_, invoice) = tokio::join!(dev.advance(1), watched("closing", server, closed));
        println!("  its orders meanwhile: {:.0} ms", Spread::of(orders));

        let (url, invoice) = (dev.ready["url"].as_str().unwrap(), invoice.as_str().unwrap());
        let mut curl = Command::new("curl");
        curl.args([
            "--fail",
            "--silent",
            "--output",
            "/dev/null",
            "--write-out",
            "%{size_download}",
            "--oauth2-bearer",
        ])
        .args([owner.token(), &format!("{url}/v1/orgs/bench/invoices/{invoice}/focus")]);
        let download = watched("the FOCUS export", server, curl.output()).await.unwrap();
        assert!(download.status.success());
        println!("  it has {} bytes", String::from_utf8_lossy(&download.stdout));
        dev.process.end(Signal::SIGINT);
    }
}
