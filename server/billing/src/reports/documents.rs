//! An invoice or a credit note as a file.

use berth_iam::Logo;
use berth_kernel::{Ctx, Error, Export, Result, csv_rows};
use berth_pdf::{Letterhead, words::hours};
use berth_types::{InvoiceId, OrgId, Ref, rfc3339};
use berth_wire::invoices::{Invoice, InvoiceLine};
use futures::stream;
use tokio::sync::Semaphore;

use crate::Billing;

pub(super) const PDF: &str = "application/pdf";
const COLUMNS: &str = "number,currency,kind,description,period_start,period_end,project,product,purchase,unit,quantity,unit_price,amount";

/// Each takes a core, and may hold some tens of megabytes of fonts.
static RENDERING: Semaphore = Semaphore::const_new(2);

pub fn file_stem(invoice: &Invoice) -> String {
    invoice
        .number
        .clone()
        .unwrap_or_else(|| format!("draft-{}-{}", invoice.org, invoice.content.period_start.date()))
}

pub(super) async fn pdf(billing: &Billing, invoice: &Invoice) -> Result<Vec<u8>> {
    let branding = billing.iam.fresh_branding().await?;
    let letterhead = branding.is_own().then(|| Letterhead {
        brand: branding.brand.clone(),
        logo: branding.logo.as_ref().map(|logo| logo.png.to_vec()),
        shows_name: branding.is_named() && !branding.logo.as_ref().is_some_and(Logo::is_wordmark),
    });
    let (turn, copy) = (RENDERING.acquire().await.map_err(Error::internal)?, invoice.clone());
    let rendered =
        tokio::task::spawn_blocking(move || (berth_pdf::render(&copy, letterhead.as_ref()), turn).0);
    let pdf = rendered.await.map_err(Error::internal)?.map_err(Error::internal)?;
    if !pdf.missing.is_empty() {
        let characters: Vec<_> =
            pdf.missing.iter().take(10).map(|&letter| format!("U+{:04X}", u32::from(letter))).collect();
        tracing::warn!(
            invoice = %invoice.id,
            ?characters,
            "no font has some of an invoice's characters: install fonts-noto-core and fonts-noto-cjk, or your system's Noto fonts"
        );
    }
    Ok(pdf.bytes)
}

fn cells(line: &InvoiceLine) -> [String; 11] {
    let metered = line.metered.as_ref().map(|used| {
        let quantity = hours(used.unit_seconds).rounded(6).to_string();
        let quantity = if used.unit_seconds == 0 { String::new() } else { quantity };
        [
            used.project.clone(),
            used.product.clone(),
            used.purchase.to_string(),
            used.unit.to_string(),
            quantity,
            used.unit_price.to_string(),
        ]
    });
    let [project, product, purchase, unit, quantity, price] = metered.unwrap_or_default();
    let (start, end) = (rfc3339(line.period_start), rfc3339(line.period_end));
    let (kind, amount) = (line.kind.to_string(), line.amount.to_string());
    [kind, line.description.clone(), start, end, project, product, purchase, unit, quantity, price, amount]
}

impl Billing {
    pub async fn invoice_pdf(&self, ctx: &Ctx, org: &Ref<OrgId>, id: InvoiceId) -> Result<Export> {
        let invoice = self.invoice(ctx, org, id).await?;
        Ok(Export::whole(file_stem(&invoice) + ".pdf", PDF, pdf(self, &invoice).await?))
    }

    /// A row for each line and each tax, so that `amount` sums to the total.
    pub async fn invoice_csv(&self, ctx: &Ctx, org: &Ref<OrgId>, id: InvoiceId) -> Result<Export> {
        let invoice = self.invoice(ctx, org, id).await?;
        let content = &invoice.content;
        let taxes = content.taxes.iter().map(|tax| {
            let mut row = <[String; 11]>::default();
            (row[0], row[1]) = ("tax".to_owned(), format!("{} at {}%", tax.name, tax.percent));
            (row[2], row[3], row[10]) =
                (rfc3339(content.period_start), rfc3339(content.period_end), tax.amount.to_string());
            row
        });
        let head =
            [invoice.number.clone().unwrap_or_else(|| "draft".to_owned()), content.currency.to_string()];
        let rows = csv_rows(
            content.lines.iter().map(cells).chain(taxes).map(|row| head.clone().into_iter().chain(row)),
        );
        Ok(Export::csv(&file_stem(&invoice), COLUMNS, stream::iter([rows])))
    }
}
