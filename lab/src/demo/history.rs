//! What the demo's orgs did, and when.

use anyhow::bail;
use berth_compute::InstancePath;
use berth_kernel::{Ctx, Error};
use berth_types::rfc3339;
use berth_wire::compute::CreateInstance;
use serde_json::json;
use time::Duration;

use self::Act::*;
use crate::{Lab, Tenant, world::request};

pub const LENGTH: Duration = Duration::days(42);

/// An org, by its place among the demo's, and one of its projects.
type Project = (usize, &'static str);

const RESEARCH: Project = (0, "default");
const LANGUAGE: Project = (0, "language");
const VISION: Project = (0, "vision");
const STARTUP: Project = (1, "default");
const INFERENCE: Project = (1, "inference");
const STUDIO: Project = (2, "default");

#[derive(Clone, Copy)]
enum Act {
    Order(&'static str),
    /// An order that passes a quota.
    Overreach(&'static str),
    Stop,
    Delete,
}

type Scene = &'static [(Project, &'static str, Act)];

/// By the hour from the start. Each scene adds about a second to the first `make run`.
const SCENES: [(i64, Scene); 5] = [
    (
        2,
        &[
            (RESEARCH, "notebook", Order("h100-1x")),
            (LANGUAGE, "pretrain-small", Order("h100-8x")),
            (INFERENCE, "api-1", Order("l40s-2x")),
            (STUDIO, "render-1", Order("l40s-1x")),
        ],
    ),
    (
        220,
        &[
            (VISION, "segmentation", Order("h100-4x")),
            (VISION, "labelling", Order("l40s-2x")),
            (STARTUP, "finetune", Order("mi300x-8x")),
        ],
    ),
    (
        510,
        &[
            (LANGUAGE, "pretrain-small", Delete),
            (LANGUAGE, "pretrain-large", Order("h200-8x")),
            (INFERENCE, "api-2", Order("l40s-2x")),
            (VISION, "ablation", Overreach("h100-8x")),
        ],
    ),
    (770, &[(VISION, "segmentation", Stop), (LANGUAGE, "reward-model", Order("h100-4x"))]),
    (930, &[(VISION, "detector", Order("mi300x-1x")), (STARTUP, "benchmark", Order("h100-1x"))]),
];

/// Offering, USD for a GPU-hour, and the hour at which it takes effect. The last is still to come.
const PRICE_CHANGES: [(&str, &str, i64); 2] = [("h100-1x", "2.00", 600), ("l40s-1x", "0.79", 1248)];

pub(super) async fn play(lab: &Lab, operator: &Ctx, tenants: &[Tenant]) -> anyhow::Result<()> {
    let clock = lab.services.store.clock();
    let start = clock.now();
    for (offering, amount, hour) in PRICE_CHANGES {
        let effective_at = rfc3339((start + Duration::hours(hour)).truncate_to_day());
        let price = json!({ "purchase": "on_demand", "amount": amount, "unit": "gpu_hour", "effective_at": effective_at });
        lab.services.catalog.create_price(operator, &offering.parse()?, request(price)?).await?;
    }
    for (hour, scene) in SCENES {
        lab.advance(start + Duration::hours(hour) - clock.now()).await?;
        for &((org, project), instance, act) in scene {
            let path = InstancePath {
                org: tenants[org].at(),
                project: project.parse()?,
                instance: instance.parse()?,
            };
            perform(lab, &tenants[org].owner, &path, act).await?;
        }
    }
    Ok(lab.advance(start + LENGTH - clock.now()).await?)
}

async fn perform(lab: &Lab, owner: &Ctx, path: &InstancePath, act: Act) -> anyhow::Result<()> {
    let compute = &lab.services.compute;
    match act {
        Order(offering) | Overreach(offering) => {
            let mut order = CreateInstance::new(path.instance.to_string().parse()?, offering.parse()?);
            let work = if order.name.as_str().starts_with("api") { "serving" } else { "training" };
            order.labels = request(json!({ "work": work }))?;
            if order.name.as_str() == "notebook" {
                order.volumes = Some(vec!["datasets".parse()?]);
            }
            match (act, compute.create_instance(owner, &path.org, &path.project, order).await) {
                (Overreach(_), Err(Error::OverLimit { .. })) => {}
                (Overreach(_), Ok(_)) => {
                    bail!("the demo's order for {} should have passed a quota", path.instance)
                }
                (_, outcome) => drop(outcome?),
            }
        }
        Stop => drop(compute.stop_instance(owner, path).await?),
        Delete => drop(compute.delete_instance(owner, path).await?),
    }
    Ok(())
}
