//! Negotiated prices and discounts. They never reach into the past, so what has been used keeps its cost.

use berth_catalog::{offerings, storage};
use berth_kernel::{Ctx, Error, Event, Paging, Result, Tx, check_count, check_range};
use berth_types::{Amount, DealId, OrgId, Ref, StatedTime, rfc3339};
use berth_wire::{
    Page, PageQuery,
    catalog::Purchase,
    contracts::{CreateDeal, Deal},
};
use serde_json::json;

use super::{MAX_IN_FORCE, Tariff};
use crate::{Billing, accounts::check_percent};

macro_rules! select_deals {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Deal,
            r#"select d.id, o.name as "offering?", s.name as "storage_class?", purchase as "purchase: _",
                      unit_price as "unit_price: _", percent_off as "percent_off: _", starts_at, ends_at
               from deals d left join offerings o on o.id = product_id left join storage_classes s on s.id = product_id
               where org_id = $1 "# + $rest $(, $arg)*
        )
    };
}

async fn find(tx: &mut Tx, id: DealId) -> Result<Deal> {
    let deal = select_deals!("and d.id = $2", tx.org()?.uuid(), id.uuid());
    deal.fetch_optional(tx.conn()).await?.ok_or(Error::NotFound("deal"))
}

impl Billing {
    /// Newest first.
    pub async fn deals(&self, ctx: &Ctx, org: &Ref<OrgId>, page: &PageQuery) -> Result<Page<Deal>> {
        let (mut tx, paging) = (self.read_contract(ctx, org).await?, Paging::<DealId>::new(page)?);
        let deals = select_deals!(
            "and d.id < $2 order by d.id desc limit $3",
            tx.org()?.uuid(),
            paging.below(),
            paging.fetch()
        );
        Ok(paging.page(deals.fetch_all(tx.conn()).await?, |deal| deal.id))
    }

    pub async fn create_deal(&self, ctx: &Ctx, org: &Ref<OrgId>, request: CreateDeal) -> Result<Deal> {
        let (mut tx, account) = self.write_contract(ctx, org).await?;
        let (now, purchase) = (tx.now(), request.purchase.unwrap_or(Purchase::OnDemand));
        let product = match (&request.offering, &request.storage_class) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    "storage_class",
                    "Name an offering or a storage class, not both.",
                ));
            }
            (Some(offering), None) => Some(
                offerings::find(&mut tx, offering)
                    .await
                    .map_err(|error| error.in_field("offering"))?
                    .id
                    .uuid(),
            ),
            (None, Some(class)) => Some(
                storage::find(&mut tx, class)
                    .await
                    .map_err(|error| error.in_field("storage_class"))?
                    .id
                    .uuid(),
            ),
            (None, None) => None,
        };
        match (request.unit_price, request.percent_off) {
            (Some(_), None) if product.is_none() => {
                return Err(Error::invalid("offering", "Say what the price is for."));
            }
            (Some(price), None) => check_range("unit_price", price.decimal(), 0.into()..=1_000_000.into())?,
            (None, Some(percent)) => check_percent("percent_off", percent)?,
            _ => return Err(Error::invalid("unit_price", "Give either a price or a percentage off.")),
        }
        let starts_at = request.starts_at.as_ref().map_or(now, StatedTime::instant);
        let ends_at = request.ends_at.as_ref().map(StatedTime::instant);
        if starts_at < now {
            return Err(Error::invalid(
                "starts_at",
                format!("Use {} or later, or leave it out.", rfc3339(now)),
            ));
        }
        if ends_at.is_some_and(|end| end <= starts_at) {
            return Err(Error::invalid("ends_at", "Use a time after it starts."));
        }
        if let Some(product) = product
            && Tariff::load(&mut tx, [product], account.currency)
                .await?
                .quote(product, purchase, starts_at)
                .is_none()
        {
            let detail = format!(
                "It has no {purchase} list price in {} at that time. Add one first.",
                account.currency
            );
            return Err(Error::invalid("purchase", detail));
        }
        let in_force = sqlx::query_scalar!(
            "select count(*) from deals where org_id = $1 and (ends_at <= $2) is not true",
            account.org_id.uuid(),
            now
        );
        check_count(in_force.fetch_one(tx.conn()).await?, MAX_IN_FORCE, "prices and discounts")?;
        let id = DealId::generate();
        sqlx::query!(
            "insert into deals (id, org_id, product_id, purchase, unit_price, percent_off, starts_at, ends_at)
             values ($1, $2, $3, $4, $5, $6, $7, $8)",
            id.uuid(),
            account.org_id.uuid(),
            product,
            purchase.as_str(),
            request.unit_price.map(Amount::decimal),
            request.percent_off.map(Amount::decimal),
            starts_at,
            ends_at,
        )
        .execute(tx.conn())
        .await?;
        let deal = find(&mut tx, id).await?;
        tx.commit(Event::new("deal.create", id, &account.org).detail(json!(deal)), deal).await
    }

    /// From now on.
    pub async fn end_deal(&self, ctx: &Ctx, org: &Ref<OrgId>, id: DealId) -> Result<()> {
        let (mut tx, account) = self.write_contract(ctx, org).await?;
        find(&mut tx, id).await?;
        sqlx::query!(
            "update deals set ends_at = greatest(starts_at, least(ends_at, $2)) where id = $1",
            id.uuid(),
            tx.now()
        )
        .execute(tx.conn())
        .await?;
        tx.commit(Event::new("deal.end", id, &account.org), ()).await
    }
}
