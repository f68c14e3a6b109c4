//! Minimum spend.

use berth_kernel::{Ctx, Error, Event, Paging, Result, Tx, check_count, check_range};
use berth_types::{Amount, CommitmentId, Currency, Day, OrgId, Ref, add_months};
use berth_wire::{
    Page, PageQuery,
    contracts::{Commitment, CreateCommitment},
    invoices::{InvoiceLine, LineKind},
    sla::Span,
};
use serde_json::json;

use super::MAX_IN_FORCE;
use crate::{
    Billing,
    accounts::check_amount,
    load::{Selection, rate_each},
    rating::Cost,
};

macro_rules! select_commitments {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query!("select id, amount, starts_at, months from commitments where org_id = $1 " + $rest $(, $arg)*)
            .map(|row| commitment(row.id.into(), row.amount.into(), row.starts_at.into(), row.months))
    };
}

fn commitment(id: CommitmentId, amount: Amount, starts_on: Day, months: i32) -> Commitment {
    Commitment { id, amount, starts_on, months, ends_on: add_months(starts_on.midnight(), months).into() }
}

/// Each is counted from the start, so that one short month does not pull the later ones forward.
fn periods(commitment: &Commitment) -> impl Iterator<Item = Span> + use<> {
    let start = commitment.starts_on.midnight();
    (0..commitment.months)
        .map(move |month| Span { from: add_months(start, month), to: add_months(start, month + 1) })
}

async fn all(tx: &mut Tx) -> Result<Vec<Commitment>> {
    Ok(select_commitments!("order by id", tx.org()?.uuid()).fetch_all(tx.conn()).await?)
}

/// For the periods that end in `span`. An org's last invoice has all later ones too.
pub(crate) async fn shortfalls(
    tx: &mut Tx,
    currency: Currency,
    span: Span,
    is_last: bool,
) -> Result<Vec<InvoiceLine>> {
    let mut lines = Vec::new();
    for commitment in all(tx).await? {
        let ending =
            periods(&commitment).filter(|period| span.from < period.to && (is_last || period.to <= span.to));
        for Span { from, to } in ending.collect::<Vec<_>>() {
            let mut used = Cost::default();
            rate_each(tx, currency, &Selection::all(from, to), |rated| {
                used += rated.charges.iter().map(|charge| charge.cost).sum();
                Ok(())
            })
            .await?;
            let (least, used) = (commitment.amount, used.payable(currency));
            if used < least {
                lines.push(InvoiceLine {
                    kind: LineKind::Commitment,
                    description: format!(
                        "Minimum spend of {least} from {}, less {used} used",
                        Day::from(from)
                    ),
                    period_start: from,
                    period_end: to,
                    metered: None,
                    amount: least - used,
                });
            }
        }
    }
    Ok(lines)
}

impl Billing {
    /// Newest first.
    pub async fn commitments(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        page: &PageQuery,
    ) -> Result<Page<Commitment>> {
        let (mut tx, paging) = (self.read_contract(ctx, org).await?, Paging::<CommitmentId>::new(page)?);
        let found = select_commitments!(
            "and id < $2 order by id desc limit $3",
            tx.org()?.uuid(),
            paging.below(),
            paging.fetch()
        );
        Ok(paging.page(found.fetch_all(tx.conn()).await?, |commitment| commitment.id))
    }

    pub async fn create_commitment(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateCommitment,
    ) -> Result<Commitment> {
        let (mut tx, account) = self.write_contract(ctx, org).await?;
        let (amount, now) = (check_amount("amount", request.amount, account.currency)?, tx.now());
        check_range("months", request.months, 1..=60)?;
        let (starts_on, earliest) =
            (request.starts_on.unwrap_or(now.into()), Day::from(account.invoiced_until));
        if starts_on < earliest {
            return Err(Error::invalid(
                "starts_on",
                format!("Earlier months are invoiced. Use {earliest} or later."),
            ));
        }
        let in_force = all(&mut tx)
            .await?
            .iter()
            .filter(|other| other.months > 0 && other.ends_on.midnight() > now)
            .count();
        check_count(Some(in_force as i64), MAX_IN_FORCE, "commitments")?;
        let made = commitment(CommitmentId::generate(), amount, starts_on, request.months);
        sqlx::query!(
            "insert into commitments (id, org_id, amount, starts_at, months) values ($1, $2, $3, $4, $5)",
            made.id.uuid(),
            account.org_id.uuid(),
            amount.decimal(),
            starts_on.midnight(),
            made.months,
        )
        .execute(tx.conn())
        .await?;
        tx.commit(Event::new("commitment.create", made.id, &account.org).detail(json!(made)), made).await
    }

    /// Releases the org from every period that has not been invoiced.
    pub async fn end_commitment(&self, ctx: &Ctx, org: &Ref<OrgId>, id: CommitmentId) -> Result<()> {
        let (mut tx, account) = self.write_contract(ctx, org).await?;
        let found =
            all(&mut tx).await?.into_iter().find(|one| one.id == id).ok_or(Error::NotFound("commitment"))?;
        let months = periods(&found).filter(|period| period.to <= account.invoiced_until).count() as i32;
        sqlx::query!("update commitments set months = $2 where id = $1", id.uuid(), months)
            .execute(tx.conn())
            .await?;
        let detail = json!({ "months": months, "previous_months": found.months });
        tx.commit(Event::new("commitment.end", id, &account.org).detail(detail), ()).await
    }
}
