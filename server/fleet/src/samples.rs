//! Stored readings of GPUs. Each goes into the mean of its minute and of its hour, and the same write
//! drops the node's expired ones, so a node's share of the database has a fixed size.

use std::collections::BTreeMap;

use berth_kernel::{Ctx, Exempt, Result, Store, Tx, WriteTx, check_range};
use berth_types::{NodeId, Ref};
use berth_wire::metrics::{DeviceSamples, GpuSamples, Sample, SampleQuery};
use serde::{Deserialize, Serialize};
use time::{Duration, OffsetDateTime};

use crate::Fleet;

const MINUTES_KEPT: Duration = Duration::hours(25);
const HOURS_KEPT: Duration = Duration::days(90);
pub(crate) const GOOD_FOR: std::time::Duration = std::time::Duration::from_mins(5);

/// Of one device, while one pod held it, or none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    pub device: String,
    /// Empty if no pod held it.
    pub pod: String,
    pub utilization_percent: Option<f32>,
    pub memory_used_mib: Option<f32>,
    pub temperature_celsius: Option<f32>,
    pub power_watts: Option<f32>,
}

/// All that one node read at one time.
pub(crate) struct Taken {
    pub(crate) node: NodeId,
    pub(crate) at: OffsetDateTime,
    pub(crate) readings: Vec<Reading>,
    /// For how long they count as the node's latest.
    pub(crate) good_for: std::time::Duration,
}

pub async fn record(tx: &mut WriteTx, node: NodeId, at: OffsetDateTime, readings: &[Reading]) -> Result<()> {
    record_all(tx, &[&Taken { node, at, readings: readings.to_vec(), good_for: GOOD_FOR }]).await
}

/// No node may be among them twice.
pub(crate) async fn record_all(tx: &mut WriteTx, all: &[&Taken]) -> Result<()> {
    let Some(earliest) = all.iter().map(|taken| taken.at).min() else { return Ok(()) };
    let readings = all.iter().map(|taken| serde_json::to_string(&taken.readings));
    sqlx::query!(
        "with reports as materialized (
             select * from unnest($1::uuid[], $2::timestamptz[], $3::text[]::jsonb[], $4::float8[]) reports (node, taken_at, list, good_for)
         ), given as (
             select node, taken_at, reading.*
             from reports, lateral (select distinct on (device, pod) * from jsonb_populate_recordset(null::gpu_samples, list)) reading
         ), latest as (
             insert into gpu_readings (node_id, readings, watts, celsius, read_at, good_until)
             select node, list, watts, celsius, now(), now() + make_interval(secs => good_for)
             from reports left join (
                 select node, sum(power_watts) as watts, max(temperature_celsius) as celsius
                 from (select distinct on (node, device) * from given) devices group by node
             ) sums using (node)
             on conflict (node_id) do update
             set (readings, watts, celsius, read_at, good_until)
               = (excluded.readings, excluded.watts, excluded.celsius, excluded.read_at, excluded.good_until)
         ),
         old_minutes as (delete from gpu_minutes where node_id = any($1) and step_seconds = 60 and at < $5),
         old_hours as (delete from gpu_hours where node_id = any($1) and step_seconds = 3600 and at < $6)
         insert into gpu_samples as s
         select node, step, date_bin(make_interval(secs => step), taken_at, timestamptz 'epoch'), device, pod, 1,
                utilization_percent, memory_used_mib, temperature_celsius, power_watts
         from given, unnest(array[60, 3600]) step
         on conflict (node_id, step_seconds, at, device, pod) do update set
             readings = s.readings + 1,
             utilization_percent = running_mean(s.utilization_percent, s.readings, excluded.utilization_percent),
             memory_used_mib = running_mean(s.memory_used_mib, s.readings, excluded.memory_used_mib),
             temperature_celsius = running_mean(s.temperature_celsius, s.readings, excluded.temperature_celsius),
             power_watts = running_mean(s.power_watts, s.readings, excluded.power_watts)",
        &Vec::from_iter(all.iter().map(|taken| taken.node.uuid())),
        &Vec::from_iter(all.iter().map(|taken| taken.at)),
        &readings.collect::<Result<Vec<_>, _>>()?,
        &Vec::from_iter(all.iter().map(|taken| taken.good_for.as_secs_f64())),
        earliest - MINUTES_KEPT,
        earliest - HOURS_KEPT,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// From now on the node has no latest readings.
pub(crate) async fn outdate(tx: &mut WriteTx, node: NodeId) -> Result<()> {
    let outdate = sqlx::query!("update gpu_readings set good_until = now() where node_id = $1", node.uuid());
    Ok(outdate.execute(tx.conn()).await.map(drop)?)
}

/// Drops the expired samples of nodes that have stopped writing, and so stopped dropping their own.
pub async fn forget_abandoned(store: &Store) -> Result<()> {
    let mut tx = store.write_as_system("housekeeping").await?;
    sqlx::query!(
        "with gone as (select array(select node_id from gpu_readings where good_until < now()) as nodes),
              old_minutes as (delete from gpu_minutes using gone where node_id = any(nodes) and step_seconds = 60 and at < $1)
         delete from gpu_hours using gone where node_id = any(nodes) and step_seconds = 3600 and at < $2",
        tx.now() - MINUTES_KEPT,
        tx.now() - HOURS_KEPT,
    )
    .execute(tx.conn())
    .await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}

/// The samples of these nodes: all of them, or only those taken while one of `pods` held the device.
pub async fn read(
    tx: &mut Tx,
    nodes: &[uuid::Uuid],
    pods: Option<&[String]>,
    query: &SampleQuery,
) -> Result<GpuSamples> {
    let hours = query.hours.unwrap_or(1);
    check_range("hours", i64::from(hours), 1..=HOURS_KEPT.whole_hours())?;
    let (to, step_seconds) = (tx.now(), if hours <= 24 { 60 } else { 3600 });
    let from = to - Duration::hours(hours.into());
    let rows = sqlx::query!(
        "select device, at, avg(utilization_percent)::real as utilization, avg(memory_used_mib)::real as memory,
                avg(temperature_celsius)::real as temperature, avg(power_watts)::real as power
         from gpu_samples
         where node_id = any($1) and step_seconds = $2 and at >= $3 and ($4::text[] is null or pod = any($4))
         group by device, at order by at",
        nodes,
        step_seconds,
        from,
        pods,
    );
    let mut devices = BTreeMap::<_, Vec<_>>::new();
    for row in rows.fetch_all(tx.conn()).await? {
        devices.entry(row.device).or_default().push(Sample {
            at: row.at,
            utilization_percent: row.utilization,
            memory_used_mib: row.memory,
            temperature_celsius: row.temperature,
            power_watts: row.power,
        });
    }
    let devices = devices.into_iter().map(|(device, samples)| DeviceSamples { device, samples }).collect();
    Ok(GpuSamples { from, to, step_seconds, devices })
}

impl Fleet {
    pub async fn node_samples(
        &self,
        ctx: &Ctx,
        node: &Ref<NodeId>,
        query: &SampleQuery,
    ) -> Result<GpuSamples> {
        let (mut tx, node) = self.inspect(ctx, node).await?;
        read(&mut tx, &[node.id.uuid()], None, query).await
    }
}
