//! What an org has ordered and not yet given up, at its own prices: running, on its way, or recovering.

use berth_billing::{
    contracts::{
        Tariff,
        reserved::{self, Term, ToCome},
    },
    rating::hourly,
};
use berth_kernel::{Result, Tx};
use berth_types::{Amount, Currency, ProjectId, next_month_start};
use berth_wire::catalog::Purchase;
use time::OffsetDateTime;
use uuid::Uuid;

use super::paces::over;

struct Part {
    project: ProjectId,
    product: Uuid,
    purchase: Purchase,
    quantity: i32,
    ends_at: Option<OffsetDateTime>,
}

pub(super) struct Ordered {
    parts: Vec<Part>,
    reserved: Vec<ToCome>,
    tariff: Tariff,
    now: OffsetDateTime,
}

impl Ordered {
    /// Of all projects, whichever the caller may see.
    pub(super) async fn load(tx: &mut Tx, currency: Currency) -> Result<Self> {
        let parts = sqlx::query_as!(
            Part,
            r#"select project as "project!: _", product as "product!", purchase as "purchase!: _", quantity as "quantity!", ends_at
               from ordered_use($1)"#,
            tx.org()?.uuid()
        );
        let parts = parts.fetch_all(tx.conn()).await?;
        let products = Vec::from_iter(parts.iter().map(|part| part.product));
        let tariff = Tariff::load(tx, products, currency).await?;
        Ok(Self { parts, reserved: Vec::new(), tariff, now: tx.now() })
    }

    /// For a forecast. The transaction must see all projects.
    pub(super) async fn with_reservations(tx: &mut Tx, currency: Currency) -> Result<Self> {
        Ok(Self { reserved: reserved::to_come(tx).await?, ..Self::load(tx, currency).await? })
    }

    fn hourly_at(&self, part: &Part, time: OffsetDateTime) -> Amount {
        let price = self.tariff.quote(part.product, part.purchase, time);
        price.map(|price| hourly(price.amount, part.quantity)).unwrap_or_default()
    }

    pub(super) fn hourly(&self) -> Amount {
        self.parts.iter().map(|part| self.hourly_at(part, self.now)).sum()
    }

    /// What is still to come this month, in one project or in all.
    pub(super) fn rest_of_month(&self, project: Option<ProjectId>) -> Amount {
        let (month_end, mut sum) = (next_month_start(self.now), Amount::default());
        for part in self.parts.iter().filter(|part| project.is_none_or(|only| only == part.project)) {
            let (mut from, end) = (self.now, part.ends_at.map_or(month_end, |end| end.min(month_end)));
            while from < end {
                let to = self
                    .tariff
                    .next_change(part.product, part.purchase, from)
                    .map_or(end, |change| change.min(end));
                (sum, from) = (sum + over(to - from, self.hourly_at(part, from)), to);
            }
        }
        for part in self.reserved.iter().filter(|part| project.is_none_or(|only| only == part.project)) {
            let Term { unit_price, quantity, span } = part.term.until(month_end);
            sum = sum + over(span.to - span.from, hourly(unit_price, quantity));
        }
        sum
    }
}
