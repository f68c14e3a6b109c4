//! Cancelling: by the org for the fee in its terms, by the operator for none, and when an org closes or does not pay.

use berth_billing::accounts;
use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{Ctx, Error, Permission, Result, WriteTx};
use berth_types::{Amount, OrgId, Ref, ReservationId};
use berth_wire::{
    reservations::{CancelReservation, Reservation},
    spending::StateReason,
};
use serde_json::json;
use time::{Duration, OffsetDateTime};

use super::{book::moment, charges, record::Record};
use crate::{
    Compute,
    spending::{self, money},
};

const BATCH: i64 = 20;

impl Compute {
    pub async fn cancel_reservation(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        which: &Ref<ReservationId>,
        request: CancelReservation,
    ) -> Result<Reservation> {
        let (mut tx, account, record) =
            self.write_reservation(ctx, Permission::BillingManage, org, which).await?;
        let now = moment(&tx, &account);
        let fee = record.fee(now);
        if fee.is_positive() && request.accept_fee.is_none_or(|accepted| accepted < fee) {
            let detail = format!(
                "Cancelling now costs {} before tax. To agree, send \"{fee}\" as `accept_fee`.",
                money(fee, account.currency)
            );
            return Err(Error::conflict("fee_not_accepted", detail));
        }
        let cancelled = self.end_reservation(&mut tx, &record, fee, None, now).await?;
        tx.commit_recorded(cancelled).await
    }

    pub async fn revoke_reservation(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        which: &Ref<ReservationId>,
        request: StateReason,
    ) -> Result<Reservation> {
        let (mut tx, account, record) =
            self.write_reservation(ctx, Permission::FinanceManage, org, which).await?;
        let (now, free) = (moment(&tx, &account), Amount::zero(account.currency));
        let cancelled =
            self.end_reservation(&mut tx, &record, free, Some(request.reason.as_str()), now).await?;
        tx.commit_recorded(cancelled).await
    }

    /// Drops the org's quotes, and cancels a batch of its reservations for the fees in their terms. Answers whether
    /// there were any. Hold the account's lock.
    pub(crate) async fn cancel_all(&self, tx: &mut WriteTx, reason: &str) -> Result<bool> {
        let account = accounts::load(tx).await?;
        let (org, now) = (account.org_id.uuid(), moment(tx, &account));
        let quotes = sqlx::query_scalar!(
            "select id from quotes where org_id = $1 and expires_at > $2 and open",
            org,
            now
        );
        let quotes = quotes.fetch_all(tx.conn()).await?;
        for &id in &quotes {
            self.release_quote(tx, id.into()).await?;
        }
        let open = sqlx::query_scalar!(
            "select id from reservations where org_id = $1 and over_at > $2 and cancelled_at is null order by id limit $3",
            org,
            now,
            BATCH
        );
        let open = open.fetch_all(tx.conn()).await?;
        for &id in &open {
            let record = Record::find(tx, &ReservationId::from(id).into()).await?;
            self.end_reservation(tx, &record, record.fee(now), Some(reason), now).await?;
        }
        Ok(!quotes.is_empty() || !open.is_empty())
    }

    /// With a `reason` it was not the org's own doing, so the org is told.
    async fn end_reservation(
        &self,
        tx: &mut WriteTx,
        record: &Record,
        fee: Amount,
        reason: Option<&str>,
        now: OffsetDateTime,
    ) -> Result<Reservation> {
        // It can have reached its end since it was read.
        let (Reservation { id, name, org, currency, .. }, at) =
            (&record.shown, now.min(record.span.to - Duration::SECOND));
        tx.lock_one(record.org).await?;
        self.end_promise(tx, id.uuid()).await?;
        sqlx::query!(
            "update reservations set cancelled_at = $2, fee = $3, cancellation_reason = $4, version = version + 1 where id = $1",
            id.uuid(),
            at,
            fee.decimal(),
            reason,
        )
        .execute(tx.conn())
        .await?;
        let after = charges::rewrite(tx, *id, at).await?;
        spending::reserved_changed(tx).await?;
        if let Some(reason) = reason {
            let cost = if fee.is_zero() {
                "no fee".to_owned()
            } else {
                format!("a fee of {}", money(fee, *currency))
            };
            let notice = Notice {
                topic: Topic::Billing,
                readers: Readers::Holders(record.org, Permission::BillingManage),
                subject: format!("The reservation {name} of {org} has been cancelled"),
                text: format!(
                    "Its instances are stopped, and it is no longer charged. There is {cost}. The reason: {reason}"
                ),
                path: record.path(),
            };
            notice.send(tx).await?;
        }
        let detail = json!({ "fee": fee, "currency": currency, "reason": reason });
        tx.record(record.event("reservation.cancel").detail(detail)).await?;
        Ok(after.show(now))
    }
}
