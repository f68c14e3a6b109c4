//! The one rating function, and the rounding of its results. Everything here is pure.

use std::{iter::Sum, ops::AddAssign};

use berth_catalog::prices::PriceList;
use berth_types::{Amount, Currency};
use berth_wire::catalog::{PriceUnit, Purchase};
use rust_decimal::Decimal;
use time::{Duration, OffsetDateTime};
use uuid::Uuid;

use crate::contracts::tariff::{self, Agreed};

const SECONDS_IN_AN_HOUR: i64 = 3600;

/// Some units of one offering or storage class, from `from` up to but not including `to`.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    pub product: Uuid,
    pub purchase: Purchase,
    pub quantity: i32,
    pub from: OffsetDateTime,
    pub to: OffsetDateTime,
    /// In place of the list and the org's agreements.
    pub fixed: Option<Fixed>,
}

/// A reservation's prices, as they were when it was bought.
#[derive(Clone, Copy, Debug)]
pub struct Fixed {
    pub unit_price: Amount,
    pub list_price: Amount,
}

/// The part of a use that falls on one UTC day and has one price.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Charge {
    pub day: OffsetDateTime,
    pub from: OffsetDateTime,
    pub to: OffsetDateTime,
    pub unit: PriceUnit,
    pub unit_price: Amount,
    /// What an org with no agreement would pay.
    pub list_price: Amount,
    pub cost: Cost,
}

/// An exact cost. A second is 1/3,600 of an hour, which no decimal holds, so the division waits
/// until the cost is rounded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cost {
    pub unit_seconds: i64,
    /// Those of them that are GPUs'.
    pub gpu_seconds: i64,
    hourly_price_seconds: Decimal,
}

/// Admission refuses what has no price and prices are never removed, so this means damaged data.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("product {0} was used at {1}, when it had no price")]
pub struct Unpriced(Uuid, OffsetDateTime);

/// Prices a use at the prices that were in effect during it, and what its org had agreed.
pub fn rate(used: Use, prices: &PriceList, agreed: &[Agreed]) -> Result<Vec<Charge>, Unpriced> {
    let mut charges = Vec::new();
    let mut from = used.from;
    while from < used.to {
        let price = prices.at(used.product, used.purchase, from).ok_or(Unpriced(used.product, from))?;
        let next_price = prices.after(used.product, used.purchase, from).next();
        let changes = tariff::changes(agreed, from).chain(next_price.map(|next| next.effective_at.instant()));
        let until = changes.fold(used.to, Ord::min);
        let Fixed { unit_price, list_price } = used.fixed.unwrap_or_else(|| Fixed {
            unit_price: tariff::price(agreed, used.product, price, from),
            list_price: price.amount,
        });
        while from < until {
            let day = from.truncate_to_day();
            let to = until.min(day + Duration::DAY);
            let cost = Cost::of(unit_price, used.quantity, to - from);
            let gpu_seconds = if price.unit == PriceUnit::GpuHour { cost.unit_seconds } else { 0 };
            let cost = Cost { gpu_seconds, ..cost };
            charges.push(Charge { day, from, to, unit: price.unit, unit_price, list_price, cost });
            from = to;
        }
    }
    Ok(charges)
}

/// What `units` cost for an hour at `unit_price`: the figure in the catalog and on an order.
pub fn hourly(unit_price: Amount, units: i32) -> Amount {
    unit_price.times(units)
}

impl Cost {
    /// Of `quantity` units at one hourly price. A negative length costs nothing.
    pub fn of(unit_price: Amount, quantity: i32, length: Duration) -> Self {
        let unit_seconds = length.whole_seconds().max(0) * i64::from(quantity);
        let hourly_price_seconds = unit_price.decimal() * Decimal::from(unit_seconds);
        Self { unit_seconds, gpu_seconds: 0, hourly_price_seconds }
    }

    /// The amount to pay: rounded half to even, to the currency's smallest unit. Do it once for each line.
    pub fn payable(self, currency: Currency) -> Amount {
        self.rounded(currency.decimals())
    }

    /// The amount for a breakdown, fine enough to show one second.
    pub fn precise(self) -> Amount {
        self.rounded(Amount::MAX_DECIMALS)
    }

    /// A part of the money, and none of the time.
    pub(crate) fn share(self, percent: Amount) -> Self {
        Self {
            hourly_price_seconds: Amount::from(self.hourly_price_seconds).percent(percent).decimal(),
            ..Self::default()
        }
    }

    fn rounded(self, decimals: u32) -> Amount {
        Amount::from(self.hourly_price_seconds / Decimal::from(SECONDS_IN_AN_HOUR)).rounded(decimals)
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.unit_seconds += other.unit_seconds;
        self.gpu_seconds += other.gpu_seconds;
        self.hourly_price_seconds += other.hourly_price_seconds;
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut total = Self::default();
        costs.for_each(|cost| total += cost);
        total
    }
}

#[cfg(test)]
mod tests {
    use berth_types::PriceId;
    use berth_wire::catalog::Price;
    use proptest::{prelude::*, test_runner::RngSeed};
    use time::macros::datetime;

    use super::*;

    const START: OffsetDateTime = datetime!(2027-01-31 10:00 UTC);

    /// Prices by the second after `START` at which they take effect, in the order they were made.
    fn price_list(prices: &[(i64, Decimal)]) -> PriceList {
        let price = |(made, &(second, amount)): (usize, &(i64, Decimal))| Price {
            id: PriceId::from(Uuid::from_u128(made as u128)),
            offering_id: Some(Uuid::nil().into()),
            storage_class_id: None,
            purchase: Purchase::OnDemand,
            amount: amount.into(),
            currency: Currency::Usd,
            unit: PriceUnit::GpuHour,
            effective_at: (START + Duration::seconds(second)).into(),
            created_at: START,
        };
        PriceList::new(prices.iter().enumerate().map(price).collect())
    }

    fn charges(prices: &[(i64, Decimal)], gpus: i32, from: i64, to: i64) -> Result<Vec<Charge>, Unpriced> {
        let (from, to) = (START + Duration::seconds(from), START + Duration::seconds(to));
        rate(
            Use { product: Uuid::nil(), purchase: Purchase::OnDemand, quantity: gpus, from, to, fixed: None },
            &price_list(prices),
            &[],
        )
    }

    fn cost(prices: &[(i64, Decimal)], gpus: i32, from: i64, to: i64) -> Cost {
        charges(prices, gpus, from, to).unwrap().iter().map(|charge| charge.cost).sum()
    }

    #[test]
    fn half_a_cent_rounds_to_even() {
        let payable = |seconds| cost(&[(0, 2.into())], 1, 0, seconds).payable(Currency::Usd).to_string();
        assert_eq!([9, 27, 45, 46].map(payable), ["0.00", "0.02", "0.02", "0.03"]);
    }

    #[test]
    fn yen_have_no_decimal_places() {
        assert_eq!(cost(&[(0, 301.into())], 1, 0, 1800).payable(Currency::Jpy).to_string(), "150");
    }

    #[test]
    fn use_before_any_price_is_an_error_and_not_free() {
        assert_eq!(charges(&[(10, 2.into())], 1, 0, 20), Err(Unpriced(Uuid::nil(), START)));
    }

    fn prices() -> impl Strategy<Value = Vec<(i64, Decimal)>> {
        let amount = || (0..5_000_000i64).prop_map(|millionths| Decimal::new(millionths, 6));
        let changes = prop::collection::vec(((0..20i64).prop_map(|n| n * 3000), amount()), 0..6);
        (amount(), changes).prop_map(|(first, changes)| [(0, first)].into_iter().chain(changes).collect())
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn cutting_a_use_anywhere_changes_nothing(prices in prices(), gpus in 1..9, a in 0..200_000i64, b in 0..200_000i64) {
            let parts: Cost = [cost(&prices, gpus, 0, a), cost(&prices, gpus, a, a + b)].into_iter().sum();
            prop_assert_eq!(parts, cost(&prices, gpus, 0, a + b));
        }

        #[test]
        fn it_equals_adding_up_every_second(prices in prices(), from in 0..60_000i64, length in 0..7000i64) {
            // `max_by_key` takes the last of equals, as the later of two prices for one second holds.
            let price_at = |second| prices.iter().filter(|price| price.0 <= second).max_by_key(|price| price.0).unwrap().1;
            let expected = Cost { unit_seconds: length, gpu_seconds: length, hourly_price_seconds: (from..from + length).map(price_at).sum() };
            prop_assert_eq!(cost(&prices, 1, from, from + length), expected);
        }
    }
}
