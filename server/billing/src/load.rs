//! Reading the usage of a period, and rating it.

use std::collections::BTreeMap;

use berth_catalog::prices::PriceList;
use berth_kernel::{Error, Result, Tx};
use berth_types::{Amount, Currency, OrgId, ProjectId, Ref};
use berth_wire::{catalog::Purchase, sla::Span};
use futures::TryStreamExt;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{
    contracts::tariff::{self, Agreed},
    rating::{Charge, Fixed, Use, hourly, rate},
};

pub struct Selection<'a> {
    pub from: OffsetDateTime,
    pub to: OffsetDateTime,
    pub project: Option<&'a Ref<ProjectId>>,
    /// With none, all.
    pub resources: &'a [Uuid],
}

impl Selection<'_> {
    pub fn all(from: OffsetDateTime, to: OffsetDateTime) -> Self {
        Self { from, to, project: None, resources: &[] }
    }
}

pub struct Interval {
    pub org_id: OrgId,
    pub org: String,
    pub project_id: ProjectId,
    pub project: String,
    pub resource_id: Uuid,
    pub resource: String,
    pub product_id: Uuid,
    pub product: String,
    pub is_storage: bool,
    pub purchase: Purchase,
    pub quantity: i32,
    pub started_at: OffsetDateTime,
    /// A reservation's can be in the future.
    pub ended_at: Option<OffsetDateTime>,
    unit_price: Option<Amount>,
    list_price: Option<Amount>,
}

impl Interval {
    /// Instances in a reservation have no meter, so what is `reserved` is the reservation itself.
    pub fn is_reservation(&self) -> bool {
        self.purchase == Purchase::Reserved
    }
}

/// An interval, with the charges for the part of it that was selected.
pub struct Rated {
    pub interval: Interval,
    pub charges: Vec<Charge>,
    /// Zero unless its meter is running.
    pub hourly_rate: Amount,
}

/// The prices of one currency, and what the transaction's org or all orgs have agreed.
pub(crate) struct Terms {
    prices: PriceList,
    deals: BTreeMap<OrgId, Vec<Agreed>>,
}

impl Terms {
    pub(crate) async fn load(tx: &mut Tx, currency: Currency) -> Result<Self> {
        Ok(Self { prices: PriceList::load_all(tx, currency).await?, deals: tariff::by_org(tx).await? })
    }

    fn agreed(&self, org: OrgId) -> &[Agreed] {
        self.deals.get(&org).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn rate(&self, org: OrgId, used: Use) -> Result<Vec<Charge>> {
        rate(used, &self.prices, self.agreed(org)).map_err(Error::internal)
    }

    /// What an hour of it would cost at `now`, whatever its own times.
    pub(crate) fn hourly(&self, org: OrgId, used: Use, now: OffsetDateTime) -> Amount {
        let Some(listed) = self.prices.at(used.product, used.purchase, now) else { return Amount::default() };
        let agreed = || tariff::price(self.agreed(org), used.product, listed, now);
        hourly(used.fixed.map_or_else(agreed, |fixed| fixed.unit_price), used.quantity)
    }
}

/// What the transaction's org may have used in the span, in the order of their ids.
pub async fn resources(tx: &mut Tx, span: Span, after: Option<Uuid>, most: usize) -> Result<Vec<Uuid>> {
    let ids = sqlx::query_scalar!(
        r#"select distinct resource_id as "id!" from usage_to_rate($1, $2, $3, $4)
           where $5::uuid is null or resource_id > $5 order by 1 limit $6"#,
        tx.org()?.uuid(),
        span.from,
        span.to,
        tx.now(),
        after,
        most as i64,
    );
    Ok(ids.fetch_all(tx.conn()).await?)
}

/// Hands `each` the usage of the transaction's org, or of all orgs, in one currency. Running intervals
/// are among it whatever the period. Rows are streamed, so only what `each` keeps takes memory.
pub async fn rate_each(
    tx: &mut Tx,
    currency: Currency,
    selection: &Selection<'_>,
    mut each: impl FnMut(Rated) -> Result<()>,
) -> Result<()> {
    let (now, terms) = (tx.now(), Terms::load(tx, currency).await?);
    let mut intervals = sqlx::query_as!(
        Interval,
        r#"select u.org_id as "org_id!", orgs.name as org, project_id as "project_id!", projects.name as project,
                  resource_id as "resource_id!", resource_name as "resource!", product_id as "product_id!",
                  coalesce(o.name, s.name) as "product!", o.id is null as "is_storage!",
                  purchase as "purchase!: _", quantity as "quantity!", started_at as "started_at!", ended_at,
                  unit_price as "unit_price: _", list_price as "list_price: _"
           from usage_to_rate($1, $2, $3, $8) u
           join orgs on orgs.id = u.org_id
           join projects on projects.id = project_id
           left join offerings o on o.id = product_id
           left join storage_classes s on s.id = product_id
           where ($4::uuid is null or project_id = $4) and ($5::text is null or projects.name = $5)
             and (cardinality($6::uuid[]) = 0 or resource_id = any($6)) and currency = $7"#,
        tx.org_if_any().map(OrgId::uuid),
        selection.from,
        selection.to,
        selection.project.and_then(Ref::uuid),
        selection.project.and_then(Ref::name),
        selection.resources,
        currency.as_str(),
        now,
    )
    .fetch(tx.conn());
    while let Some(interval) = intervals.try_next().await? {
        let Interval { product_id: product, purchase, quantity, started_at, ended_at, .. } = interval;
        let prices_fixed = interval.unit_price.zip(interval.list_price);
        let fixed = prices_fixed.map(|(unit_price, list_price)| Fixed { unit_price, list_price });
        let ended = ended_at.filter(|&end| fixed.is_none() || end <= now);
        let (from, to) = (started_at.max(selection.from), ended.unwrap_or(now).min(selection.to));
        let used = Use { product, purchase, quantity, from, to, fixed };
        let charges = terms.rate(interval.org_id, used)?;
        let hourly_rate =
            if ended.is_none() { terms.hourly(interval.org_id, used, now) } else { Amount::default() };
        each(Rated { interval, charges, hourly_rate })?;
    }
    Ok(())
}
