//! The operator's terms for reservations, and the limits that they set for one org.

use berth_billing::accounts::check_percent;
use berth_iam::orgs;
use berth_kernel::{Ctx, Error, Event, Permission, Result, Scope, Tx, check_range};
use berth_types::{OrgId, Ref};
use berth_wire::reservations::{
    CancellationTerms, LimitsSource, OrgReservationTerms, ReservationLimits, ReservationSettings,
    ReservationTerms,
};
use serde_json::json;
use sqlx::types::Json;

use super::draft::MAX_DAYS;
use crate::{Compute, MAX_QUOTA};

const MAX_DISCOUNTS: usize = 10;

pub(super) async fn load(tx: &mut Tx) -> Result<ReservationSettings> {
    let row =
        sqlx::query!(r#"select terms as "terms: Json<ReservationTerms>", version from reservation_settings"#);
    Ok(row
        .map(|row| ReservationSettings { terms: row.terms.0, version: row.version })
        .fetch_one(tx.conn())
        .await?)
}

pub(super) async fn of_org(tx: &mut Tx) -> Result<OrgReservationTerms> {
    let terms = load(tx).await?.terms;
    let row = sqlx::query!(
        r#"select limits as "own?: Json<ReservationLimits>",
                  kind = 'invoiced' or exists (select from payments where org_id = $1 and payment_left(id) > 0)
                      as "proven!"
           from billing_accounts left join reservation_limits using (org_id) where org_id = $1"#,
        tx.org()?.uuid()
    );
    let row = row.fetch_one(tx.conn()).await?;
    let (limits, limits_source) = match row.own {
        Some(own) => (own.0, LimitsSource::Own),
        None if row.proven => (terms.limits, LimitsSource::Standard),
        None => (terms.unproven_limits, LimitsSource::Unproven),
    };
    let ReservationTerms { term_discounts, up_front_percent_off, cancellation, quote_minutes, .. } = terms;
    Ok(OrgReservationTerms {
        term_discounts,
        up_front_percent_off,
        cancellation,
        quote_minutes,
        limits,
        limits_source,
    })
}

pub(super) fn check_cancellation(terms: CancellationTerms) -> Result<()> {
    check_range("cancellation.notice_hours", terms.notice_hours.unwrap_or_default(), 0..=24 * MAX_DAYS)?;
    check_percent("cancellation.fee_percent", terms.fee_percent)
}

fn check_limits(within: &str, limits: ReservationLimits) -> Result<()> {
    let fields = [
        ("max_gpus", limits.max_gpus, MAX_QUOTA),
        ("max_fleet_percent", limits.max_fleet_percent, 100),
        ("max_days_ahead", limits.max_days_ahead, 2 * MAX_DAYS),
    ];
    fields.into_iter().try_for_each(|(field, limit, most)| {
        check_range(&format!("{within}{field}"), limit.unwrap_or_default(), 0..=most)
    })
}

fn check(terms: &ReservationTerms) -> Result<()> {
    if terms.term_discounts.len() > MAX_DISCOUNTS {
        return Err(Error::invalid("term_discounts", format!("Use at most {MAX_DISCOUNTS}.")));
    }
    for (place, tier) in terms.term_discounts.iter().enumerate() {
        check_range(&format!("term_discounts[{place}].min_days"), tier.min_days, 1..=MAX_DAYS)?;
        check_percent(&format!("term_discounts[{place}].percent_off"), tier.percent_off)?;
    }
    check_percent("up_front_percent_off", terms.up_front_percent_off)?;
    check_cancellation(terms.cancellation)?;
    check_range("quote_minutes", terms.quote_minutes, 1..=60)?;
    check_limits("unproven_limits.", terms.unproven_limits)?;
    check_limits("limits.", terms.limits)
}

impl Compute {
    pub async fn reservation_settings(&self, ctx: &Ctx) -> Result<ReservationSettings> {
        load(&mut self.store.read(ctx, Permission::BillingRead, Scope::Installation).await?).await
    }

    /// Reservations and quotes keep the terms that they have.
    pub async fn set_reservation_settings(
        &self,
        ctx: &Ctx,
        terms: ReservationTerms,
    ) -> Result<ReservationSettings> {
        let mut tx = self.store.write(ctx, Permission::FinanceManage, Scope::Installation).await?;
        check(&terms)?;
        tx.lock_one(self.store.installation()).await?;
        let before = load(&mut tx).await?;
        tx.check_version(before.version)?;
        sqlx::query!("update reservation_settings set terms = $1, version = version + 1", json!(terms))
            .execute(tx.conn())
            .await?;
        let settings = load(&mut tx).await?;
        let event = Event::new("reservation_settings.update", self.store.installation(), "reservations");
        tx.commit(event.changes(&before, &settings), settings).await
    }

    pub async fn org_reservation_terms(&self, ctx: &Ctx, org: &Ref<OrgId>) -> Result<OrgReservationTerms> {
        of_org(&mut self.store.read(ctx, Permission::OrgRead, Scope::Org(org)).await?).await
    }

    /// `None` returns it to the installation's. What it has booked stays.
    pub async fn set_reservation_limits(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        limits: Option<ReservationLimits>,
    ) -> Result<OrgReservationTerms> {
        let mut tx = self.store.write(ctx, Permission::QuotaManage, Scope::Org(org)).await?;
        check_limits("", limits.unwrap_or_default())?;
        let org = orgs::lock_open(&mut tx).await?;
        sqlx::query!("delete from reservation_limits where org_id = $1", org.id.uuid())
            .execute(tx.conn())
            .await?;
        if let Some(limits) = limits {
            sqlx::query!("insert into reservation_limits values ($1, $2)", org.id.uuid(), json!(limits))
                .execute(tx.conn())
                .await?;
        }
        let terms = of_org(&mut tx).await?;
        let event =
            Event::new("org.reservation_limits", org.id, org.name).detail(json!({ "limits": limits }));
        tx.commit(event, terms).await
    }
}
