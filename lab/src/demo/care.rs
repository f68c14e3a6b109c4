//! What the demo's operator has had to deal with.

use berth_agent::Condition;
use berth_fleet::samples::{self, Reading};
use berth_kernel::{Ctx, Exempt};
use berth_types::rfc3339;
use serde_json::json;
use time::Duration;

use crate::{Lab, world::request};

/// Before the history: one node is divided, one has a fault that a reset mends, and one pool gets a new toolkit.
pub(super) async fn begin(lab: &Lab, operator: &Ctx) -> anyhow::Result<()> {
    let layout = request(json!({ "kind": "mig", "slices": ["3g.40gb", "3g.40gb"] }))?;
    lab.services.compute.set_layout(operator, &"us-a100-001".parse()?, layout).await?;
    lab.fleet.hardware("us-a100-002").map(|hardware| hardware.inject_xid(3, 48)).transpose()?;
    let rollout = json!({ "component": "container_toolkit", "version": "1.18.2", "pools": ["eu-h200"], "soak_minutes": 0 });
    lab.services.compute.create_rollout(operator, request(rollout)?).await?;
    lab.settle().await?;
    Ok(())
}

/// After it: a failing disk, an incident that is over, maintenance to come, and a finding.
pub(super) async fn finish(lab: &Lab, operator: &Ctx) -> anyhow::Result<()> {
    lab.fleet
        .hardware("us-a100-002")
        .map(|hardware| hardware.inject(Condition::DiskFailing, 0))
        .transpose()?;
    let from_now =
        |hours| rfc3339(lab.services.store.clock().now().truncate_to_hour() + Duration::hours(hours));
    let incidents = [
        json!({
            "kind": "fabric", "title": "Demo: packet loss on a spine switch", "pools": ["eu-h200"],
            "message": "A line card dropped packets between nodes, and has been replaced.",
            "starts_at": from_now(-56), "ends_at": from_now(-50),
        }),
        json!({
            "kind": "maintenance", "title": "Demo: firmware update", "pools": ["eu-h200"],
            "message": "Each node restarts once.", "starts_at": from_now(24 * 30), "ends_at": from_now(24 * 30 + 2),
        }),
    ];
    for incident in incidents {
        lab.services.compute.create_incident(operator, request(incident)?).await?;
    }
    lab.simulate_refused_pod(operator, "demo-intruder").await?;
    fill_charts(lab).await
}

/// The history passes too quickly for agents to read their GPUs, so the last 40 minutes' readings are made up here.
async fn fill_charts(lab: &Lab) -> anyhow::Result<()> {
    let mut tx = lab.services.store.write_as_system("lab").await?;
    let held = sqlx::query!(
        r#"select node_id, array_agg(pod order by id) as "pods!", array_agg(device order by id) as "devices!"
           from holdings where not ended group by node_id"#
    );
    for node in held.fetch_all(tx.conn()).await? {
        for minute in (0..40).rev() {
            let reading = |(place, (pod, device)): (usize, (&String, &String))| {
                let load = 0.82 + 0.14 * (minute as f32 / 4.0 + place as f32).sin();
                Reading {
                    device: device.clone(),
                    pod: pod.clone(),
                    utilization_percent: Some(100.0 * load),
                    memory_used_mib: Some(30_000.0 + 6000.0 * load),
                    temperature_celsius: Some(35.0 + 35.0 * load),
                    power_watts: Some(70.0 + 300.0 * load),
                }
            };
            let readings: Vec<_> = node.pods.iter().zip(&node.devices).enumerate().map(reading).collect();
            let at = tx.now() - Duration::minutes(minute);
            samples::record(&mut tx, node.node_id.into(), at, &readings).await?;
        }
    }
    Ok(tx.commit(Exempt::Sample, ()).await?)
}
