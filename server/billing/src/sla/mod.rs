//! Availability, from recorded downtime, and the credit that it earns.

mod report;
mod reserved;
mod terms;

use std::collections::BTreeMap;

use berth_kernel::{Result, Tx};
use berth_types::{Amount, IncidentId};
use berth_wire::{
    catalog::Purchase,
    incidents::DowntimeCause,
    sla::{Outage, SlaTier, Span},
};
use reserved::Reserved;
use rust_decimal::Decimal;
use terms::Promised;
use uuid::Uuid;

use crate::{lines::Lines, load::Rated};

/// One org's month. Only the instances that it watches take memory: those that were down, and as many others as asked.
pub(crate) struct Watch {
    promised: Promised,
    instances: BTreeMap<Uuid, Watched>,
    reservations: BTreeMap<Uuid, Reserved>,
    room_for_healthy: usize,
}

#[derive(Default)]
struct Watched {
    name: String,
    project: String,
    offering: String,
    offering_id: Uuid,
    quantity: i32,
    runs: Vec<Span>,
    outages: Vec<Outage>,
    charges: Lines,
}

impl Watch {
    /// `span` lies within one month. A cluster's member is also down for as long as it runs while another is down.
    pub(crate) async fn new(tx: &mut Tx, span: Span, room_for_healthy: usize) -> Result<Self> {
        let outages = sqlx::query!(
            r#"with own as (
                   select instance_id, project_id, cause, incident_id, greatest(started_at, $2) as since, least(ended_at, $3) as until
                   from downtime
                   where org_id = $1 and counts_against_sla and purchase = 'on_demand' and (ended_at is null or ended_at > $2)
               ), shared as (
                   select distinct other.instance_id, d.project_id, cause, incident_id, greatest(since, started_at),
                          least(until, ended_at)
                   from own d join cluster_members down using (instance_id)
                   join cluster_members other on other.cluster_id = down.cluster_id and other.instance_id <> d.instance_id
                   join usage_intervals on resource_id = other.instance_id and purchase = 'on_demand' and started_at < until
               )
               select instance_id as "instance_id!", resource_name, p.name as project, o.name as offering, o.id as offering_id,
                      quantity, cause as "cause!: DowntimeCause", incident_id as "incident: IncidentId",
                      since as "from!", until as "to!"
               from (table own union table shared) d
               join lateral (select * from usage_intervals where resource_id = instance_id limit 1) u on true
               join offerings o on o.id = product_id
               join projects p on p.id = d.project_id
               where since < until order by since"#,
            tx.org()?.uuid(),
            span.from,
            span.to,
        );
        let mut instances = BTreeMap::new();
        for row in outages.fetch_all(tx.conn()).await? {
            let watched = instances.entry(row.instance_id).or_insert_with(|| Watched {
                name: row.resource_name,
                project: row.project,
                offering: row.offering,
                offering_id: row.offering_id,
                quantity: row.quantity,
                ..Watched::default()
            });
            let span = Span { from: row.from, to: row.to };
            watched.outages.push(Outage { span, cause: row.cause, incident_id: row.incident });
        }
        let reservations = reserved::fallen_short(tx, span).await?;
        Ok(Self { promised: Promised::load(tx, span.from).await?, instances, reservations, room_for_healthy })
    }

    pub(crate) fn add(&mut self, rated: &Rated) {
        let (used, Some(first), Some(last)) = (&rated.interval, rated.charges.first(), rated.charges.last())
        else {
            return;
        };
        if used.is_reservation() {
            let named = || Reserved::new(used.resource.clone(), used.product.clone(), used.product_id);
            let reserved = self.reservations.entry(used.resource_id).or_insert_with(named);
            reserved.runs.push(Span { from: first.from, to: last.to });
            return reserved.charges.add(rated);
        }
        // An instance can be spot in one run and on demand in the next.
        if used.is_storage || used.purchase == Purchase::Spot {
            return;
        }
        if self.room_for_healthy > 0 && !self.instances.contains_key(&used.resource_id) {
            self.room_for_healthy -= 1;
            let (name, project, offering) =
                (used.resource.clone(), used.project.clone(), used.product.clone());
            self.instances
                .insert(used.resource_id, Watched { name, project, offering, ..Watched::default() });
        }
        if let Some(watched) = self.instances.get_mut(&used.resource_id) {
            watched.runs.push(Span { from: first.from, to: last.to });
            watched.charges.add(rated);
        }
    }

    pub(crate) fn was_down(&self, id: Uuid) -> bool {
        self.instances.get(&id).is_some_and(|watched| !watched.outages.is_empty())
            || self.reservations.get(&id).is_some_and(|reserved| !reserved.shortfalls.is_empty())
    }

    /// Of an instance or a reservation.
    pub(crate) fn credit_percent(&self, id: Uuid) -> Amount {
        let instance = self.instances.get(&id).map(|watched| (watched.offering_id, watched.seconds()));
        let reservation = || self.reservations.get(&id).map(|one| (one.offering_id, one.unit_seconds()));
        let earned = |(offering, (promised, down))| earned(self.promised.tiers(offering), promised, down);
        instance.or_else(reservation).map(earned).unwrap_or_default()
    }

    /// Positive, and still exact.
    pub(crate) fn credits(&self) -> Lines {
        let mut credits = Lines::default();
        let instances = self.instances.iter().map(|(id, watched)| (id, &watched.charges));
        for (&id, charges) in instances.chain(self.reservations.iter().map(|(id, one)| (id, &one.charges))) {
            let percent = self.credit_percent(id);
            if percent.is_positive() {
                credits.add_share(charges, percent);
            }
        }
        credits
    }
}

impl Watched {
    /// How long it should have run, and how much of that it was down. Under an incident it can be both charged and down.
    fn seconds(&self) -> (i64, i64) {
        let outages = || self.outages.iter().map(|outage| outage.span);
        (seconds(outages().chain(self.runs.iter().copied())), seconds(outages()))
    }
}

/// In order, and without overlaps.
fn union(spans: impl Iterator<Item = Span>) -> Vec<Span> {
    let mut spans = Vec::from_iter(spans);
    spans.sort();
    spans.dedup_by(|later, earlier| {
        let touches = later.from <= earlier.to;
        if touches {
            earlier.to = earlier.to.max(later.to);
        }
        touches
    });
    spans
}

fn seconds(spans: impl Iterator<Item = Span>) -> i64 {
    union(spans).iter().map(|span| (span.to - span.from).whole_seconds()).sum()
}

fn earned(tiers: &[SlaTier], promised: i64, down: i64) -> Amount {
    let missed = |tier: &&SlaTier| {
        Decimal::from(100 * (promised - down)) < tier.below.decimal() * Decimal::from(promised)
    };
    tiers.iter().filter(missed).map(|tier| tier.credit_percent).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use time::{Duration, OffsetDateTime};

    use super::*;

    #[test]
    fn a_tier_is_earned_only_below_its_figure() {
        let earned = |down| earned(&terms::default_tiers(), 1000, down).to_string();
        assert_eq!(
            [0, 5, 6, 10, 11, 50, 51, 1000].map(earned),
            ["0", "0", "10", "10", "30", "30", "100", "100"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_second_in_several_spans_counts_once(spans in prop::collection::vec((0..100i64, 0..30i64), 0..8)) {
            let at = |second| OffsetDateTime::UNIX_EPOCH + Duration::seconds(second);
            let covered = (0..130).filter(|second| spans.iter().any(|&(from, length)| (from..from + length).contains(second)));
            let spans = spans.iter().map(|&(from, length)| Span { from: at(from), to: at(from + length) });
            prop_assert_eq!(seconds(spans), covered.count() as i64);
        }
    }
}
