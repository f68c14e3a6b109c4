//! The operator's terms for all orgs.

use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx, check_range, outbox};
use berth_wire::billing::{BillingAccount, BillingSettings, BillingTerms, TaxRate, TaxTreatment};
use serde_json::json;
use sqlx::types::Json;

use super::{AccountChanged, check_party, check_percent};
use crate::{Billing, invoices::CLOSINGS};

const MAX_TAX_RATES: usize = 300;

pub async fn load(tx: &mut Tx) -> Result<BillingSettings> {
    let row = sqlx::query!(r#"select terms as "terms: Json<BillingTerms>", version from billing_settings"#);
    Ok(row
        .map(|row| BillingSettings { terms: row.terms.0, version: row.version })
        .fetch_one(tx.conn())
        .await?)
}

pub fn tax_rates<'a>(terms: &'a BillingTerms, account: &BillingAccount) -> Vec<&'a TaxRate> {
    let of = |country| Vec::from_iter(terms.tax_rates.iter().filter(|rate| rate.country.as_ref() == country));
    match of(account.buyer.country.as_ref().or(terms.seller.country.as_ref())) {
        _ if account.tax_treatment != TaxTreatment::Standard => Vec::new(),
        own if own.is_empty() => of(None),
        own => own,
    }
}

fn check(terms: &BillingTerms) -> Result<()> {
    check_party("seller", &terms.seller)?;
    if terms.tax_rates.len() > MAX_TAX_RATES {
        return Err(Error::invalid("tax_rates", format!("Use at most {MAX_TAX_RATES} rates.")));
    }
    for (place, rate) in terms.tax_rates.iter().enumerate() {
        check_percent(&format!("tax_rates[{place}].percent"), rate.percent)?;
        if terms.tax_rates[..place]
            .iter()
            .any(|other| (&other.country, &other.name) == (&rate.country, &rate.name))
        {
            return Err(Error::invalid(
                format!("tax_rates[{place}].name"),
                format!("That country has {} already.", rate.name),
            ));
        }
    }
    check_range("refuse_after_days", terms.refuse_after_days, 1..=365)?;
    check_range("stop_after_days", terms.stop_after_days, 1..=365)?;
    check_range("keep_data_days", terms.keep_data_days, 1..=365)
}

impl Billing {
    pub async fn settings(&self, ctx: &Ctx) -> Result<BillingSettings> {
        load(&mut self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?).await
    }

    /// Final invoices keep the terms that they had.
    pub async fn set_settings(&self, ctx: &Ctx, terms: BillingTerms) -> Result<BillingSettings> {
        let mut tx = self.store.write(ctx, Permission::FinanceManage, Scope::Installation).await?;
        check(&terms)?;
        tx.lock_one(self.store.installation()).await?;
        let before = load(&mut tx).await?;
        tx.check_version(before.version)?;
        sqlx::query!("update billing_settings set terms = $1, version = version + 1", json!(terms))
            .execute(tx.conn())
            .await?;
        let in_review = sqlx::query_scalar!("select org_id from invoices where serial is null")
            .fetch_all(tx.conn())
            .await?;
        CLOSINGS.wake_all(&mut tx, &in_review).await?;
        if terms.tax_rates != before.terms.tax_rates {
            let spending = sqlx::query_scalar!(
                "select distinct org_id from usage_intervals where ended_at is null or ended_at > $1",
                tx.now()
            );
            for org in spending.fetch_all(tx.conn()).await? {
                outbox::publish(&mut tx, &AccountChanged { org: org.into() }).await?;
            }
        }
        let settings = load(&mut tx).await?;
        let event =
            Event::new("billing.settings", self.store.installation(), "billing").changes(&before, &settings);
        tx.commit(event, settings).await
    }
}
