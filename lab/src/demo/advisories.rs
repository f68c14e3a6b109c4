//! An advisory that is made up, and a baseline that the fleet meets.

use berth_kernel::Ctx;
use serde_json::json;

use crate::{Lab, world::request};

pub(super) async fn enter(lab: &Lab, operator: &Ctx) -> anyhow::Result<()> {
    let advisory = json!({
        "name": "demo-1", "title": "Demo: a made-up flaw in the GPU driver", "severity": "medium",
        "component": "driver", "fixed": ["580.126.09"],
    });
    lab.services.advisories.enter(operator, request(advisory)?).await?;
    let baseline =
        json!({ "minimums": { "driver": "580.95.05", "container_toolkit": "1.17.8" }, "stop_sharing": true });
    lab.services.advisories.set_baseline(operator, &"us-a100".parse()?, request(baseline)?).await?;
    Ok(())
}
