//! A reservation's availability: GPU-seconds deliverable over GPU-seconds promised.

use std::collections::BTreeMap;

use berth_kernel::{Result, Tx};
use berth_wire::sla::{Shortfall, Span};
use uuid::Uuid;

use crate::{lines::Lines, rating::Cost};

#[derive(Default)]
pub(super) struct Reserved {
    pub(super) name: String,
    pub(super) offering: String,
    pub(super) offering_id: Uuid,
    pub(super) runs: Vec<Span>,
    pub(super) shortfalls: Vec<Shortfall>,
    /// What the shortfalls would have cost.
    pub(super) uncharged: Cost,
    /// Which are for exactly what was deliverable.
    pub(super) charges: Lines,
}

impl Reserved {
    pub(super) fn new(name: String, offering: String, offering_id: Uuid) -> Self {
        Self { name, offering, offering_id, ..Self::default() }
    }

    /// How many were promised, and how many of those could not be delivered.
    pub(super) fn unit_seconds(&self) -> (i64, i64) {
        let short = self.uncharged.unit_seconds;
        (self.charges.cost().unit_seconds + short, short)
    }
}

pub(super) async fn fallen_short(tx: &mut Tx, span: Span) -> Result<BTreeMap<Uuid, Reserved>> {
    let shortfalls = sqlx::query!(
        r#"select r.id, r.name, o.name as offering, r.offering_id, s.quantity, unit_price, since as "from!", until as "to!"
           from shortfalls s
           join reservations r on r.id = s.reservation_id
           join reserved_periods p on p.reservation_id = r.id
           join offerings o on o.id = r.offering_id,
           lateral (select greatest(started_at, p.starts_at, $2), least(ended_at, p.ends_at, over_at, $3)) part (since, until)
           where s.org_id = $1 and counts_against_sla and (ended_at is null or ended_at > $2) and since < until
           order by since"#,
        tx.org()?.uuid(),
        span.from,
        span.to,
    );
    let mut reservations = BTreeMap::new();
    for row in shortfalls.fetch_all(tx.conn()).await? {
        let reserved = reservations
            .entry(row.id)
            .or_insert_with(|| Reserved::new(row.name, row.offering, row.offering_id));
        reserved.shortfalls.push(Shortfall { span: Span { from: row.from, to: row.to }, gpus: row.quantity });
        reserved.uncharged += Cost::of(row.unit_price.into(), row.quantity, row.to - row.from);
    }
    Ok(reservations)
}
