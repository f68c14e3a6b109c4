//! Invoices and credit notes. A final one never changes; what has been paid of it is read from the ledger.

mod adjustments;
mod close;
mod credit_notes;
mod details;
mod month;
mod statement;

use berth_kernel::{Ctx, Error, Paging, Permission, Result, Scope, Tasks, Tx, WriteTx, outbox};
use berth_types::{Amount, Currency, InvoiceId, OrgId, Ref};
use berth_wire::{
    Page, PageQuery,
    invoices::{Invoice, InvoiceFilter, InvoiceKind, InvoiceState, Statement},
};
pub(crate) use close::{CLOSINGS, wake_all_behind};
pub use close::{finish, is_finished};
pub use details::resource_under;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::types::Json;
pub use statement::{Accrued, accrued};
use time::{Duration, OffsetDateTime};

use crate::Billing;

/// An invoice or a credit note has become final.
#[derive(Serialize, Deserialize)]
pub struct Issued {
    pub org: OrgId,
    pub invoice: InvoiceId,
}

impl outbox::Message for Issued {
    const TOPIC: &'static str = "invoice.issued";
}

pub struct Unpaid {
    pub id: InvoiceId,
    pub number: String,
    pub due: Amount,
    pub due_at: OffsetDateTime,
}

pub(crate) fn start(billing: &Billing, tasks: &Tasks) {
    CLOSINGS.reconcile(tasks, billing, close::step);
}

fn smallest_charges() -> Value {
    Currency::ALL.iter().map(|currency| (currency.as_str(), json!(currency.smallest_charge()))).collect()
}

macro_rules! select_invoices {
    ($tx:expr, $rest:literal $(, $arg:expr)*) => {
        sqlx::query!(
            r#"select i.id, i.kind as "kind: InvoiceKind", org_id, name as org, number, state as "state!: InvoiceState",
                      issued_at, due_at, corrects_id as "corrects_id: InvoiceId", content as "content: Json<Statement>",
                      invoice_due(i.id) as "due!: Amount",
                      (select coalesce(-sum(amount), 0) from ledger_entries e join ledger_postings on entry_id = e.id
                       where invoice_id = i.id and e.kind = 'settlement' and book = 'receivable') as "paid!: Amount",
                      (select coalesce(-sum(total), 0) from invoices where corrects_id = i.id) as "credited!: Amount"
               from invoices i join orgs on orgs.id = org_id
               cross join lateral (select case
                   when serial is null then 'draft'
                   when invoice_due(i.id) = 0 then 'paid'
                   when book_sum(org_id, 'receivable') < ($2::jsonb ->> currency)::numeric then 'carried_forward'
                   when due_at < $3 then 'overdue'
                   else 'open' end) derived (state)
               where ($1::uuid is null or org_id = $1) "# + $rest,
            $tx.org_if_any().map(OrgId::uuid), smallest_charges(), $tx.now() $(, $arg)*
        )
        .map(|row| Invoice {
            id: row.id.into(),
            kind: row.kind,
            org_id: row.org_id.into(),
            org: row.org,
            number: row.number,
            state: row.state,
            issued_at: row.issued_at,
            due_at: row.due_at,
            corrects_id: row.corrects_id,
            paid: row.paid.payable(row.content.currency),
            credited: row.credited.payable(row.content.currency),
            due: row.due.payable(row.content.currency),
            content: row.content.0,
        })
    };
}

pub async fn find(tx: &mut Tx, id: InvoiceId) -> Result<Invoice> {
    select_invoices!(tx, "and i.id = $4", id.uuid())
        .fetch_optional(tx.conn())
        .await?
        .ok_or(Error::NotFound("invoice"))
}

/// Oldest first.
pub async fn unpaid(tx: &mut Tx) -> Result<Vec<Unpaid>> {
    let unpaid = sqlx::query_as!(
        Unpaid,
        r#"select id, number as "number!", invoice_due(id) as "due!", due_at as "due_at!" from invoices
           where org_id = $1 and invoice_due(id) > 0 order by serial"#,
        tx.org()?.uuid()
    );
    Ok(unpaid.fetch_all(tx.conn()).await?)
}

/// What [`save`] is given.
struct Document<'a> {
    id: InvoiceId,
    corrects: Option<InvoiceId>,
    content: &'a Statement,
    /// `None` for a draft.
    due_after: Option<Duration>,
}

/// Writes a document, in place of its draft. A final one takes the next number, and keeps others from
/// taking one until the transaction ends. Answers the number.
async fn save(
    tx: &mut WriteTx,
    Document { id, corrects, content, due_after }: Document<'_>,
) -> Result<String> {
    let (org, now) = (tx.org()?, tx.now());
    let kind = if corrects.is_some() { InvoiceKind::CreditNote } else { InvoiceKind::Invoice };
    sqlx::query!("delete from invoices where id = $1", id.uuid()).execute(tx.conn()).await?;
    let number = sqlx::query_scalar!(
        "with taken as (update invoice_numbers set last = last + 1 where kind = $3 and $6::timestamptz is not null returning last)
         insert into invoices (id, org_id, kind, serial, corrects_id, period_start, issued_at, due_at, total, content)
         values ($1, $2, $3, (table taken), $4, $5, $6, $7, $8, $9) returning number",
        id.uuid(),
        org.uuid(),
        kind.as_str(),
        corrects.map(InvoiceId::uuid),
        content.period_start,
        due_after.map(|_| now),
        due_after.map(|after| now + after),
        content.total.decimal(),
        json!(content),
    );
    let Some(number) = number.fetch_one(tx.conn()).await? else { return Ok("draft".to_owned()) };
    outbox::publish(tx, &Issued { org, invoice: id }).await?;
    Ok(number)
}

impl Billing {
    pub async fn invoice(&self, ctx: &Ctx, org: &Ref<OrgId>, id: InvoiceId) -> Result<Invoice> {
        find(&mut self.store.read(ctx, Permission::BillingRead, Scope::Org(org)).await?, id).await
    }

    /// An org's, or for an operator everyone's. Newest first.
    pub async fn invoices(
        &self,
        ctx: &Ctx,
        scope: Scope<'_>,
        filter: &InvoiceFilter,
        page: &PageQuery,
    ) -> Result<Page<Invoice>> {
        let mut tx = self.store.read(ctx, Permission::BillingRead, scope).await?;
        let paging = Paging::<InvoiceId>::new(page)?;
        let invoices = select_invoices!(
            tx,
            "and i.kind = $4 and ($5::text is null or state = $5) and i.id < $6 order by i.id desc limit $7",
            filter.kind.unwrap_or(InvoiceKind::Invoice).as_str(),
            filter.state.map(InvoiceState::as_str),
            paging.below(),
            paging.fetch()
        );
        Ok(paging.page(invoices.fetch_all(tx.conn()).await?, |invoice| invoice.id))
    }
}
