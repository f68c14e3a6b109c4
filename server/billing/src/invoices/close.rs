//! Closing a month. It is one transaction under the account's lock, so it happens once or not at all.

use berth_iam::notices::{Notice, Topic};
use berth_kernel::{
    Ctx, Error, Event, Exempt, Permission, Result, Tx, WriteTx,
    work::{Next, Queue},
};
use berth_types::{Amount, InvoiceId, OrgId, Ref, month_start, next_month_start};
use berth_wire::{
    billing::{AccountKind, BillingAccount, Book, EntryKind},
    contracts::Credit,
    invoices::{ApproveInvoice, Invoice, InvoiceState, LineKind, Statement},
    sla::Span,
};
use serde_json::json;
use time::Duration;

use super::{
    Document,
    adjustments::{self, Billed},
    find, month, save, statement,
};
use crate::{
    Billing, accounts,
    contracts::{credits, reserved},
    ledger::{Entry, funds},
};

/// Its subjects are orgs.
pub(crate) const CLOSINGS: Queue = Queue { name: "closings", concurrency: 4 };
/// An invoice's PDF, mail and collection cost more than closing it. So while more orgs than this wait for theirs,
const RUSH: i64 = 1000;
/// those wait for this long.
const RUSH_DELAY: std::time::Duration = std::time::Duration::from_mins(2);

pub(crate) async fn wake_all_behind(tx: &mut WriteTx) -> Result<()> {
    let behind = sqlx::query_scalar!(
        "select org_id from billing_accounts where invoiced_until < $1 and (ended_at < invoiced_until) is not true",
        month_start(tx.now())
    );
    let behind = behind.fetch_all(tx.conn()).await?;
    CLOSINGS.wake_all(tx, &behind).await
}

/// Asks for the org's last invoice, which covers the time until now. Hold the account's lock.
pub async fn finish(tx: &mut WriteTx) -> Result<()> {
    let org = tx.org()?;
    sqlx::query!(
        "update billing_accounts set ended_at = greatest($2, invoiced_until) where org_id = $1 and ended_at is null",
        org.uuid(),
        tx.now()
    )
    .execute(tx.conn())
    .await?;
    CLOSINGS.wake(tx, org).await
}

pub async fn is_finished(tx: &mut Tx) -> Result<bool> {
    let finished = sqlx::query_scalar!(
        "select ended_at < invoiced_until from billing_accounts where org_id = $1",
        tx.org()?.uuid()
    );
    Ok(finished.fetch_one(tx.conn()).await? == Some(true))
}

/// The org's first open month, worked out.
struct Closing {
    /// That of its draft, if it has one.
    draft: Option<(InvoiceId, Amount)>,
    is_last: bool,
    /// Whether the next month may be ready to close too.
    is_behind: bool,
    content: Statement,
    credits: Vec<(Credit, Amount)>,
    billed: Vec<Billed>,
}

impl Closing {
    /// `None` until the month is over.
    async fn prepare(tx: &mut Tx, account: &BillingAccount) -> Result<Option<Self>> {
        let (from, month_end) = (account.invoiced_until, next_month_start(account.invoiced_until));
        let row = sqlx::query!(
            r#"select ended_at, id as "id?: InvoiceId", total as "total?: Amount"
               from billing_accounts a left join invoices i on i.org_id = a.org_id and serial is null where a.org_id = $1"#,
            account.org_id.uuid()
        );
        let row = row.fetch_one(tx.conn()).await?;
        let ended = row.ended_at.filter(|&end| end < month_end);
        if ended.map_or(tx.now() < month_end, |end| end < from) {
            return Ok(None);
        }
        let (span, is_last) = (Span { from, to: ended.unwrap_or(month_end) }, ended.is_some());
        let digest = adjustments::digest(tx, from).await?;
        let mut month = month::rate(tx, account.currency, span).await?;
        let (late, mut billed) = adjustments::find(tx, account.currency).await?;
        let lines = month.lines.clone();
        month.lines.extend([late, statement::agreed_lines(tx, account, span, is_last).await?].concat());
        let (content, credits) = statement::compose(tx, account, span, month).await?;
        let (covered, credit) =
            (credits.iter().map(|(_, taken)| *taken).sum(), credits.last().map(|(last, _)| last.id));
        let charged = content.subtotal + covered - reserved::deferred(&content.lines);
        let returned = Amount::default();
        billed.push(Billed { month: from, digest, lines, charged, covered, credit, returned });
        let is_behind = row.ended_at.is_some() || tx.now() >= next_month_start(month_end);
        Ok(Some(Self { draft: row.id.zip(row.total), is_last, is_behind, content, credits, billed }))
    }

    fn id(&self) -> InvoiceId {
        self.draft.map_or_else(InvoiceId::generate, |(id, _)| id)
    }

    async fn hold(&self, tx: &mut WriteTx, account: &BillingAccount) -> Result<()> {
        let (id, Statement { currency, total, period_start, .. }) = (self.id(), &self.content);
        save(tx, Document { id, corrects: None, content: &self.content, due_after: None }).await?;
        if self.draft.is_some() {
            return Ok(());
        }
        let subject = format!("An invoice for {} waits for review", account.org);
        let text = format!(
            "The draft for {} comes to {currency} {total}. Later months wait for it.",
            period_start.month()
        );
        let path = format!("/admin/orgs/{}/invoices/{id}", account.org);
        Notice::to_operators(Topic::Finance, subject, text, path).send(tx).await
    }

    /// A month without lines gets no invoice.
    async fn commit(self, tx: &mut WriteTx, account: &BillingAccount) -> Result<()> {
        let next = next_month_start(self.content.period_start);
        for billed in &self.billed {
            adjustments::remember(tx, billed).await?;
        }
        sqlx::query!(
            "with dropped as (delete from invoices where org_id = $1 and serial is null)
             update billing_accounts set invoiced_until = $2 where org_id = $1",
            account.org_id.uuid(),
            next
        )
        .execute(tx.conn())
        .await?;
        if !self.content.lines.is_empty() {
            self.issue(tx, account).await?;
        }
        credits::expire(tx, (!self.is_last).then_some(next)).await?;
        funds::settle(tx, None).await
    }

    async fn issue(&self, tx: &mut WriteTx, account: &BillingAccount) -> Result<()> {
        let (id, content) = (self.id(), &self.content);
        let days = if account.kind == AccountKind::Invoiced { account.terms_days } else { 0 };
        let number =
            save(tx, Document { id, corrects: None, content, due_after: Some(Duration::days(days.into())) })
                .await?;
        let sla = content
            .lines
            .iter()
            .filter(|line| matches!(line.kind, LineKind::SlaCredit | LineKind::SlaAdjustment));
        let sla: Amount = sla.map(|line| line.amount).sum();
        let deferred = reserved::deferred(&content.lines);
        let postings = [
            // What Berth owes after an adjustment goes to the balance.
            (if content.total.is_positive() { Book::Receivable } else { Book::Prepaid }, content.total),
            (Book::Revenue, sla + deferred - content.subtotal),
            (Book::DeferredRevenue, -deferred),
            (Book::SlaCredits, -sla),
            (Book::TaxPayable, content.subtotal - content.total),
        ];
        Entry { invoice: Some(id), ..Entry::new(EntryKind::Invoice, id, &number) }
            .post(tx, &postings)
            .await?;
        for (credit, amount) in &self.credits {
            credits::spend(tx, credit.id, &credit.reason, *amount, id).await?;
        }
        for billed in &self.billed {
            if let Some(credit) = billed.credit {
                credits::spend(tx, credit, "Given back", -billed.returned, id).await?;
            }
        }
        let detail = json!({ "total": content.total, "currency": content.currency });
        tx.record(Event::new("invoice.issue", id, number).detail(detail)).await.map(drop)
    }
}

pub(super) async fn step(billing: Billing, org: OrgId) -> Result<Next> {
    let (mut tx, account) = accounts::write_as_system(&billing.store, "invoices", org).await?;
    let Some(closing) = Closing::prepare(&mut tx, &account).await? else { return Ok(Next::Rest) };
    if account.hold_drafts && !closing.content.lines.is_empty() {
        closing.hold(&mut tx, &account).await?;
        return tx.commit(Exempt::Bookkeeping, ()).await.map(|()| Next::Rest);
    }
    if !closing.content.lines.is_empty() && CLOSINGS.is_longer_than(&mut tx, RUSH).await? {
        tx.put_off_work(RUSH_DELAY);
    }
    let next = if closing.is_behind { Next::NOW } else { Next::Rest };
    closing.commit(&mut tx, &account).await?;
    tx.commit(Exempt::Bookkeeping, ()).await.map(|()| next)
}

impl Billing {
    /// Makes a draft final, if it still comes to what its reviewer saw.
    pub async fn approve_invoice(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        id: InvoiceId,
        request: ApproveInvoice,
    ) -> Result<Invoice> {
        let (mut tx, account) = accounts::write(&self.store, ctx, Permission::FinanceManage, org).await?;
        let is_draft = find(&mut tx, id).await?.state == InvoiceState::Draft;
        let closing = if is_draft { Closing::prepare(&mut tx, &account).await? } else { None };
        let closing =
            closing.ok_or_else(|| Error::conflict("invalid_state", "This invoice is final already."))?;
        let seen = request.total.or(closing.draft.map(|(_, total)| total));
        if seen != Some(closing.content.total) || closing.content.lines.is_empty() {
            drop(tx);
            step(self.clone(), account.org_id).await?;
            let detail = format!(
                "The draft now comes to {} {}. Read it again, then approve it.",
                account.currency, closing.content.total
            );
            return Err(Error::conflict("draft_changed", detail));
        }
        closing.commit(&mut tx, &account).await?;
        CLOSINGS.wake(&mut tx, account.org_id).await?;
        let invoice = find(&mut tx, id).await?;
        tx.commit_recorded(invoice).await
    }
}
