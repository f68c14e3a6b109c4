//! Sending each final invoice and credit note to those who pay it.

use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{
    Ctx, Exempt, Permission, Result, Scope,
    mail::{self, Attachment, Mail},
};
use berth_pdf::words::{date, money, period, title};
use berth_wire::invoices::{Invoice, InvoiceKind, InvoiceState};

use super::documents::{self, PDF, file_stem};
use crate::{Billing, invoices::Issued};

/// Once it is encoded, a larger one is more than some mail servers take.
const MAX_ATTACHMENT_BYTES: usize = 5 << 20;

pub(super) async fn send(billing: Billing, Issued { org, invoice }: Issued) -> Result<()> {
    let (ctx, at) = (Ctx::system("invoice mail"), org.into());
    let invoice = billing.invoice(&ctx, &at, invoice).await?;
    let content = documents::pdf(&billing, &invoice).await?;
    let attachment = (content.len() <= MAX_ATTACHMENT_BYTES).then(|| Attachment {
        file_name: file_stem(&invoice) + ".pdf",
        content_type: PDF.to_owned(),
        content,
    });
    let notice = Notice {
        readers: Readers::Holders(org, Permission::BillingManage),
        topic: Topic::Billing,
        subject: format!("{} for {}", title(&invoice), invoice.org),
        text: summary(&invoice),
        path: format!("/orgs/{}/invoices/{}", invoice.org, invoice.id),
    };
    let place = if attachment.is_some() {
        "The PDF is attached, and the details are at"
    } else {
        "Its PDF is too large for mail. It is at"
    };
    let mut letter = Mail {
        to: String::new(),
        subject: notice.subject.clone(),
        text: format!("{}\n\n{place}\n\n{}\n", notice.text, billing.iam.url(&notice.path)),
        attachment,
        letterhead: None,
    };

    let mut tx = billing.store.write(&ctx, Permission::Reconcile, Scope::Org(&at)).await?;
    let mut readers = notice.file(&mut tx).await?;
    readers.extend(invoice.content.buyer.email.iter().map(ToString::to_string));
    readers.sort_by_key(|address| address.to_lowercase());
    readers.dedup_by_key(|address| address.to_lowercase());
    for reader in readers {
        letter.to = reader;
        mail::post(&mut tx, &letter).await?;
    }
    tx.commit(Exempt::Bookkeeping, ()).await
}

fn summary(invoice: &Invoice) -> String {
    let content = &invoice.content;
    let (period, currency) = (period(content.period_start, content.period_end), content.currency);
    if invoice.kind == InvoiceKind::CreditNote {
        return format!(
            "{} gives back {} of the invoice for {period}.",
            title(invoice),
            money(-content.total, currency)
        );
    }
    let standing = match (invoice.state, invoice.due_at) {
        (InvoiceState::CarriedForward, _) => {
            "What is left is too small to charge, and waits for the next invoice.".to_owned()
        }
        (InvoiceState::Open | InvoiceState::Overdue, Some(due)) => {
            format!("{} is due on {}.", money(invoice.due, currency), date(due))
        }
        _ => "Nothing is left to pay.".to_owned(),
    };
    format!("{} for {period} comes to {}. {standing}", title(invoice), money(content.total, currency))
}
