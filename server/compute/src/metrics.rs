//! Tenants' own GPU metrics. A reading is an instance's only if its pod held the device at the time.

use berth_fleet::samples::{self, Reading};
use berth_kernel::{Ctx, Permission, Result, Scope};
use berth_types::{InstanceId, OrgId, Ref};
use berth_wire::metrics::{GpuSamples, SampleQuery};
use sqlx::types::Json;

use crate::{Compute, InstancePath, instances};

/// A name, its help, and its value in base units.
type Gauge = (&'static str, &'static str, fn(&Reading) -> Option<f64>);

const GAUGES: [Gauge; 4] = [
    ("utilization_ratio", "The share of the time in which the GPU was busy.", |r| {
        r.utilization_percent.map(|v| f64::from(v) / 100.0)
    }),
    ("memory_used_bytes", "GPU memory in use.", |r| {
        r.memory_used_mib.map(|mib| (f64::from(mib) * 1_048_576.0).round())
    }),
    ("temperature_celsius", "The GPU's temperature.", |r| r.temperature_celsius.map(f64::from)),
    ("power_watts", "The power that the GPU draws.", |r| r.power_watts.map(f64::from)),
];

/// As the value of a label. One bad line makes Prometheus drop the whole scrape.
fn escaped(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n")
}

impl Compute {
    pub async fn instance_samples(
        &self,
        ctx: &Ctx,
        path: &InstancePath,
        query: &SampleQuery,
    ) -> Result<GpuSamples> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?;
        let instance = instances::find(&mut tx, path).await?;
        let runs = sqlx::query!("select node_id, pod from claims where instance_id = $1", instance.id.uuid());
        let (nodes, pods): (Vec<_>, Vec<_>) =
            runs.map(|run| (run.node_id, run.pod)).fetch_all(tx.conn()).await?.into_iter().unzip();
        samples::read(&mut tx, &nodes, Some(&pods), query).await
    }

    /// The latest readings of the org's running instances, in Prometheus's text format.
    pub async fn prometheus_metrics(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<String> {
        let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(org)).await?;
        let rows = sqlx::query!(
            r#"select p.name as project, i.name, i.id as "id: InstanceId", reading as "reading!: Json<Reading>"
               from instances i
               join projects p on p.id = i.project_id
               join claims c on c.instance_id = i.id and c.phase = 'active'
               join gpu_readings g on g.node_id = c.node_id and g.good_until > now(),
               jsonb_array_elements(g.readings) reading
               where i.org_id = $1 and i.deleted_at is null and reading->>'pod' = c.pod
               order by 1, 2, reading->>'device'"#,
            tx.org()?.uuid()
        );
        let (rows, mut text) = (rows.fetch_all(tx.conn()).await?, String::new());
        for (name, help, value) in GAUGES {
            text += &format!("# HELP berth_gpu_{name} {help}\n# TYPE berth_gpu_{name} gauge\n");
            for (row, value) in rows.iter().filter_map(|row| Some((row, value(&row.reading)?))) {
                // Prometheus keeps the label `instance` for itself. Only the device is not a checked name.
                let device = escaped(&row.reading.device);
                let labels = format!(
                    r#"project="{}",instance_name="{}",instance_id="{}",device="{device}""#,
                    row.project, row.name, row.id
                );
                text += &format!("berth_gpu_{name}{{{labels}}} {}\n", (value * 1000.0).round() / 1000.0);
            }
        }
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_name_cannot_end_its_label_or_its_line() {
        assert_eq!(escaped("a\\b\"c\nd"), r#"a\\b\"c\nd"#);
    }
}
