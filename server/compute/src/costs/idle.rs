//! Which part of a charge paid for GPUs that did nothing, by the hourly means of their readings.

use std::{collections::HashMap, ops::AddAssign};

use berth_billing::{
    load::Interval,
    rating::{Charge, Cost},
    reports::Days,
};
use berth_kernel::{Result, Tx};
use berth_types::Amount;
use time::{Duration, OffsetDateTime};
use uuid::Uuid;

use crate::reconcile::BUSY_PERCENT;

/// Hours in a row in which as many of an instance's GPUs were read, and as many idle.
struct Stretch {
    from: OffsetDateTime,
    to: OffsetDateTime,
    measured: i64,
    idle: i64,
}

pub(super) struct Readings(HashMap<Uuid, Vec<Stretch>>);

#[derive(Clone, Copy, Default)]
pub(super) struct Idleness {
    pub(super) gpu_seconds: i64,
    pub(super) measured_gpu_seconds: i64,
    cost: Cost,
}

impl Idleness {
    pub(super) fn amount(self) -> Amount {
        self.cost.precise()
    }
}

impl AddAssign for Idleness {
    fn add_assign(&mut self, other: Self) {
        self.gpu_seconds += other.gpu_seconds;
        self.measured_gpu_seconds += other.measured_gpu_seconds;
        self.cost += other.cost;
    }
}

impl Readings {
    pub(super) async fn load(tx: &mut Tx, days: Days) -> Result<Self> {
        let stretches = sqlx::query!(
            r#"with devices as (
                   select instance_id, at, sum(utilization_percent * readings) / sum(readings) < $4::real as idle
                   from claims c, lateral (
                       select * from gpu_samples s
                       where s.node_id = c.node_id and s.pod = c.pod and step_seconds = 3600 and utilization_percent is not null
                         and at >= $2 and at > starts_at - interval '1 hour' and at < least($3, ends_at)
                       -- This keeps it a lookup for each claim, and not a scan of the fleet's samples.
                       offset 0
                   ) samples
                   where org_id = $1 and gpus > 0
                   group by instance_id, at, device
               ), hours as (
                   select instance_id, at, count(*) as measured, count(*) filter (where idle) as idle from devices group by 1, 2
               ), stretches as (
                   select instance_id, measured, idle, unnest(range_agg(tstzrange(at, at + interval '1 hour'))) as span
                   from hours group by 1, 2, 3
               )
               select instance_id as "instance!", measured as "measured!", idle as "idle!", lower(span) as "from!", upper(span) as "to!"
               from stretches order by span"#,
            tx.org()?.uuid(),
            days.from,
            days.to,
            BUSY_PERCENT,
        );
        let mut instances = HashMap::<_, Vec<_>>::new();
        for row in stretches.fetch_all(tx.conn()).await? {
            instances.entry(row.instance).or_default().push(Stretch {
                from: row.from,
                to: row.to,
                measured: row.measured,
                idle: row.idle,
            });
        }
        Ok(Self(instances))
    }

    pub(super) fn during(&self, used: &Interval, charges: &[Charge]) -> Idleness {
        let (all, mut sum) =
            (self.0.get(&used.resource_id).map_or(&[][..], Vec::as_slice), Idleness::default());
        for charge in charges {
            let later = &all[all.partition_point(|stretch| stretch.to <= charge.from)..];
            for stretch in later.iter().take_while(|stretch| stretch.from < charge.to) {
                let seconds = (stretch.to.min(charge.to) - stretch.from.max(charge.from)).whole_seconds();
                // An instance that moved within the hour was read on more GPUs than it has.
                let measured_gpu_seconds = seconds * stretch.measured.min(used.quantity.into());
                let gpu_seconds = measured_gpu_seconds * stretch.idle / stretch.measured;
                let cost = Cost::of(charge.unit_price, 1, Duration::seconds(gpu_seconds));
                sum += Idleness { gpu_seconds, measured_gpu_seconds, cost };
            }
        }
        sum
    }
}
