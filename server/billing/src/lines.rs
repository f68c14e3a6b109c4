//! Adding charges up into lines, as an invoice has them.

use std::collections::BTreeMap;

use berth_types::{Amount, Currency, ProjectId, month_start};
use berth_wire::{
    catalog::{PriceUnit, Purchase},
    usage::UsageLine,
};
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{
    load::Rated,
    rating::{Charge, Cost},
    together::Together,
};

/// What the charges of one line share, in the order that lines are listed by.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    period_start: OffsetDateTime,
    project: String,
    project_id: ProjectId,
    unit: PriceUnit,
    product: String,
    product_id: Uuid,
    purchase: Purchase,
    unit_price: Amount,
}

/// One org's lines, while they are still exact.
#[derive(Default)]
pub(crate) struct Lines(BTreeMap<Key, Cost>);

impl Lines {
    pub(crate) fn add(&mut self, Rated { interval: used, charges, .. }: &Rated) {
        self.add_charges(
            (used.project_id, &used.project),
            (used.product_id, &used.product),
            used.purchase,
            charges,
        );
    }

    pub(crate) fn add_together(&mut self, used: &Together) {
        let (project, product) = ((used.project_id, &*used.project), (used.product_id, &*used.product));
        self.add_charges(project, product, used.purchase, &used.charges);
    }

    fn add_charges(
        &mut self,
        (project_id, project): (ProjectId, &str),
        (product_id, product): (Uuid, &str),
        purchase: Purchase,
        charges: &[Charge],
    ) {
        for same in charges.chunk_by(|a, b| (a.day.month(), a.unit_price) == (b.day.month(), b.unit_price)) {
            let key = Key {
                period_start: month_start(same[0].day),
                project: project.to_owned(),
                project_id,
                unit: same[0].unit,
                product: product.to_owned(),
                product_id,
                purchase,
                unit_price: same[0].unit_price,
            };
            *self.0.entry(key).or_default() += same.iter().map(|charge| charge.cost).sum();
        }
    }

    pub(crate) fn add_share(&mut self, of: &Self, percent: Amount) {
        for (key, cost) in &of.0 {
            *self.0.entry(key.clone()).or_default() += cost.share(percent);
        }
    }

    pub(crate) fn cost(&self) -> Cost {
        self.0.values().copied().sum()
    }

    pub(crate) fn rounded(self, currency: Currency) -> Vec<UsageLine> {
        let line = |(key, cost): (Key, Cost)| {
            let Key { period_start, project, project_id, unit, product, product_id, purchase, unit_price } =
                key;
            let (is_storage, unit_seconds) = (unit == PriceUnit::GibHour, cost.unit_seconds);
            let (gpu_seconds, amount) = (cost.gpu_seconds, cost.payable(currency));
            UsageLine {
                period_start,
                project_id,
                project,
                offering_id: (!is_storage).then(|| product_id.into()),
                offering: (!is_storage).then(|| product.clone()),
                storage_class_id: is_storage.then(|| product_id.into()),
                storage_class: is_storage.then_some(product),
                purchase,
                unit,
                unit_seconds,
                unit_price,
                gpu_seconds,
                amount,
            }
        };
        self.0.into_iter().map(line).collect()
    }
}

/// A sum with at least the currency's decimal places, even of nothing.
pub(crate) fn total(currency: Currency, amounts: impl IntoIterator<Item = Amount>) -> Amount {
    Amount::zero(currency) + amounts.into_iter().sum()
}
