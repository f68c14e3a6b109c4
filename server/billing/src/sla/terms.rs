//! What is promised. Terms are only ever added, and never for a month that is over.

use berth_catalog::offerings;
use berth_iam::orgs;
use berth_kernel::{Ctx, Error, Event, Paging, Permission, Result, Scope, Tx};
use berth_types::{Amount, Day, OfferingId, OrgId, SlaId, month_start};
use berth_wire::{
    Page, PageQuery,
    sla::{CreateSlaTerms, SlaTerms, SlaTier},
};
use rust_decimal::Decimal;
use serde_json::json;
use sqlx::types::Json;
use time::OffsetDateTime;
use uuid::Uuid;

use crate::{Billing, accounts::check_percent};

const MAX_TIERS: usize = 10;

pub(super) fn default_tiers() -> Vec<SlaTier> {
    let tier = |(tenths, percent): (i64, i64)| SlaTier {
        below: Decimal::new(tenths, 1).normalize().into(),
        credit_percent: Amount::from(Decimal::from(percent)),
    };
    [(995, 10), (990, 30), (950, 100)].map(tier).into()
}

/// One org's terms for one month, in their order of precedence, each with its offering.
pub(super) struct Promised(Vec<(Option<Uuid>, Vec<SlaTier>)>);

impl Promised {
    pub(super) async fn load(tx: &mut Tx, month: OffsetDateTime) -> Result<Self> {
        let terms = sqlx::query!(
            r#"select distinct on (org_id, offering_id) offering_id, tiers as "tiers: Json<Vec<SlaTier>>" from sla_terms
               where (org_id is null or org_id = $1) and starts_at <= $2
               order by org_id nulls last, offering_id nulls last, starts_at desc, id desc"#,
            tx.org()?.uuid(),
            month,
        );
        let terms = terms.map(|row| (row.offering_id, row.tiers.0)).fetch_all(tx.conn()).await?;
        Ok(Self([terms, vec![(None, default_tiers())]].concat()))
    }

    pub(super) fn tiers(&self, offering: Uuid) -> &[SlaTier] {
        self.0.iter().find(|(own, _)| own.is_none_or(|own| own == offering)).map_or(&[], |(_, tiers)| tiers)
    }
}

macro_rules! select_terms {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select t.id, orgs.name as "org?", o.name as "offering?", tiers as "tiers: Json<Vec<SlaTier>>", starts_at
               from sla_terms t left join orgs on orgs.id = org_id left join offerings o on o.id = offering_id "# + $rest $(, $arg)*
        )
        .map(|row| SlaTerms { id: row.id.into(), org: row.org, offering: row.offering, tiers: row.tiers.0, starts_on: row.starts_at.into() })
    };
}

impl Billing {
    /// Newest first.
    pub async fn sla_terms(&self, ctx: &Ctx, page: &PageQuery) -> Result<Page<SlaTerms>> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?;
        let paging = Paging::<SlaId>::new(page)?;
        let terms =
            select_terms!("where t.id < $1 order by t.id desc limit $2", paging.below(), paging.fetch());
        Ok(paging.page(terms.fetch_all(tx.conn()).await?, |terms| terms.id))
    }

    pub async fn create_sla_terms(&self, ctx: &Ctx, request: CreateSlaTerms) -> Result<SlaTerms> {
        let mut tx = self.store.write(ctx, Permission::FinanceManage, Scope::Installation).await?;
        if request.tiers.len() > MAX_TIERS {
            return Err(Error::invalid("tiers", format!("Use at most {MAX_TIERS} tiers.")));
        }
        for (place, tier) in request.tiers.iter().enumerate() {
            check_percent(&format!("tiers[{place}].below"), tier.below)?;
            check_percent(&format!("tiers[{place}].credit_percent"), tier.credit_percent)?;
        }
        let this_month = month_start(tx.now());
        let start = request.starts_on.map_or(this_month, |day| month_start(day.midnight()));
        if start < this_month {
            return Err(Error::invalid(
                "starts_on",
                format!("That month is over. Use {} or later.", Day::from(this_month)),
            ));
        }
        let org = match &request.org {
            Some(org) => Some(orgs::id_of(&mut tx, org).await.map_err(|error| error.in_field("org"))?),
            None => None,
        };
        let offering = match &request.offering {
            Some(offering) => {
                Some(offerings::find(&mut tx, offering).await.map_err(|error| error.in_field("offering"))?.id)
            }
            None => None,
        };
        let id = SlaId::generate();
        sqlx::query!(
            "insert into sla_terms (id, org_id, offering_id, tiers, starts_at) values ($1, $2, $3, $4, $5)",
            id.uuid(),
            org.map(OrgId::uuid),
            offering.map(OfferingId::uuid),
            json!(request.tiers),
            start,
        )
        .execute(tx.conn())
        .await?;
        let terms = select_terms!("where t.id = $1", id.uuid()).fetch_one(tx.conn()).await?;
        tx.commit(
            Event::new("sla.create", id, "SLA terms").detail(json!(terms)).in_orgs(org).in_installation(),
            terms,
        )
        .await
    }
}
