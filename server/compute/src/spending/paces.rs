//! What an org's projects have used this month, and how fast that grows.

use std::collections::BTreeMap;

use berth_billing::{rating::Cost, together::rate_together};
use berth_kernel::{Result, Tx};
use berth_types::{Amount, ProjectId, month_start};
use berth_wire::{billing::BillingAccount, catalog::Purchase, sla::Span};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, Serialize};
use time::Duration;

/// Money that lasts longer than this is not running out.
const HORIZON: Duration = Duration::days(3650);

/// This month's usage, before tax and credits.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Pace {
    pub(super) spent: Amount,
    pub(super) hourly: Amount,
    /// The part of `hourly` that is for reservations.
    pub(super) reserved: Amount,
}

/// How long `left` lasts at `hourly`, rounded up to a second.
pub(super) fn lasts(left: Amount, hourly: Amount) -> Option<Duration> {
    let seconds = (left.decimal().max(Decimal::ZERO) * Decimal::from(3600)).checked_div(hourly.decimal())?;
    Some(Duration::seconds(seconds.ceil().to_i64()?)).filter(|span| *span < HORIZON)
}

/// An estimate, as if the rate held. A negative span costs nothing.
pub(super) fn over(span: Duration, hourly: Amount) -> Amount {
    Cost::of(hourly, 1, span).precise()
}

/// By project.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Paces(pub(super) BTreeMap<ProjectId, Pace>);

impl Paces {
    /// The transaction must see all of the org's projects.
    pub(super) async fn fresh(tx: &mut Tx, account: &BillingAccount) -> Result<Self> {
        let (now, mut sums) = (tx.now(), BTreeMap::<ProjectId, (Cost, Pace)>::new());
        rate_together(tx, account.currency, Span { from: month_start(now), to: now }, |used| {
            let (cost, pace) = sums.entry(used.project_id).or_default();
            *cost += used.charges.iter().map(|charge| charge.cost).sum();
            pace.hourly = pace.hourly + used.hourly_rate;
            if used.purchase == Purchase::Reserved {
                pace.reserved = pace.reserved + used.hourly_rate;
            }
        })
        .await?;
        let pace = |(cost, pace): (Cost, Pace)| Pace { spent: cost.precise(), ..pace };
        Ok(Self(sums.into_iter().map(|(project, sums)| (project, pace(sums))).collect()))
    }

    /// One project's, or the org's.
    pub(super) fn of(&self, project: Option<ProjectId>) -> Pace {
        let paces =
            || self.0.iter().filter(|(id, _)| project.is_none_or(|only| only == **id)).map(|(_, pace)| pace);
        let sum = |part: fn(&Pace) -> Amount| paces().map(part).sum();
        Pace { spent: sum(|p| p.spent), hourly: sum(|p| p.hourly), reserved: sum(|p| p.reserved) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_that_is_hardly_spent_does_not_run_out() {
        let amount = |text: &str| text.parse::<Amount>().unwrap();
        assert_eq!(lasts(amount("999999999999"), amount("0.000001")), None);
        assert_eq!(lasts(amount("1"), amount("0")), None);
        assert_eq!(lasts(amount("0.000001"), amount("2")), Some(Duration::SECOND));
    }
}
