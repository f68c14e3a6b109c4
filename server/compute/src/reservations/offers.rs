//! Private offers: quotes that the operator makes, at a price and on terms of their own.

use berth_billing::accounts;
use berth_iam::{
    notices::{Notice, Readers, Topic},
    orgs,
};
use berth_kernel::{Ctx, Error, Permission, Result, check_count, check_range};
use berth_types::{OrgId, QuoteId, Ref, rfc3339};
use berth_wire::reservations::{CreateOffer, Quote, ReservationQuery};
use time::Duration;

use super::{
    book::moment,
    draft::Draft,
    quotes::{Hold, LAST_CALL},
    terms,
};
use crate::{Compute, spending::money};

const MAX_OPEN: i64 = 20;

impl Compute {
    pub async fn create_offer(&self, ctx: &Ctx, org: &Ref<OrgId>, request: CreateOffer) -> Result<Quote> {
        let (mut tx, account) = accounts::write(&self.store, ctx, Permission::FinanceManage, org).await?;
        let CreateOffer { offering, count, starts_at, ends_at, region, one_fabric, payment, .. } = request;
        let query = ReservationQuery { offering, count, starts_at, ends_at, region, one_fabric, payment };
        let (id, now) = (QuoteId::generate(), moment(&tx, &account));
        let mut draft = Draft::of(&mut tx, &query, now).await?;
        check_range("unit_price", request.unit_price.decimal(), 0.into()..=1_000_000.into())?;
        draft.set_price(request.unit_price);
        draft.cancellation = request.cancellation.unwrap_or(draft.cancellation);
        terms::check_cancellation(draft.cancellation)?;

        let latest = (now + Duration::days(30)).min(draft.price.ends_at - LAST_CALL);
        let usual = draft.price.starts_at.clamp(now + Duration::HOUR, now + Duration::WEEK).min(latest);
        let expires_at = request.expires_at.map_or(usual, |time| time.instant());
        if expires_at <= now || expires_at > latest {
            return Err(Error::invalid("expires_at", format!("Use a time from now to {}.", rfc3339(latest))));
        }
        let open = sqlx::query_scalar!(
            "select count(*) from quotes where org_id = $1 and expires_at > $2 and open and private_offer",
            account.org_id.uuid(),
            now
        );
        check_count(open.fetch_one(tx.conn()).await?, MAX_OPEN, "open offers")?;
        draft.apply_policy(&mut tx).await?;
        orgs::lock_open(&mut tx).await?;
        let booked = self.promise(&mut tx, id.uuid(), &draft.wish(), Some(expires_at)).await?;
        let note = request.note.map(|note| note.to_string());
        let hold = Hold { id, booked, expires_at, private_offer: true, note };
        let offer = hold.save(&mut tx, &account, query, draft).await?;
        let notice = Notice {
            topic: Topic::Reservations,
            readers: Readers::Holders(account.org_id, Permission::BillingManage),
            subject: format!("The operator offers {} {} of {}", offer.org, offer.count, offer.offering),
            text: format!(
                "They would be reserved from {} to {}, for {} before tax. The offer holds until {}.",
                offer.starts_at,
                offer.ends_at,
                money(offer.price.total, offer.currency),
                rfc3339(expires_at)
            ),
            path: format!("/orgs/{}/reservations", offer.org),
        };
        notice.send(&mut tx).await?;
        tx.commit_recorded(offer).await
    }

    /// It drops the org's own quotes too.
    pub async fn withdraw_offer(&self, ctx: &Ctx, org: &Ref<OrgId>, id: QuoteId) -> Result<()> {
        let (mut tx, _) = accounts::write(&self.store, ctx, Permission::FinanceManage, org).await?;
        self.release_quote(&mut tx, id).await?;
        tx.commit_recorded(()).await
    }
}
