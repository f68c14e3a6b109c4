//! Sending someone to the processor's page, to pay or to save a card.

use berth_kernel::{Ctx, Error, Exempt, Permission, Result, WriteTx};
use berth_types::{Amount, InvoiceId, OrgId, PaymentId, Ref};
use berth_wire::{
    billing::BillingAccount,
    payments::{Checkout, CreateCheckout, PaymentKind, PaymentState},
};
use time::{Duration, OffsetDateTime};

use super::{
    SYSTEM, check_charge, largest_charge,
    processor::{Fault, Order},
    profile,
    records::{NewPayment, Record},
};
use crate::{
    Billing, accounts,
    invoices::{self, Unpaid},
};

/// Thieves try stolen cards wherever they can open checkouts freely.
const CHECKOUTS_AN_HOUR: i64 = 20;

impl Billing {
    pub async fn create_checkout(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateCheckout,
    ) -> Result<Checkout> {
        // The key is stored before there is a URL, so a repeat carries on from the payment that it names.
        match self.record_checkout(ctx, org, request).await {
            Err(Error::Repeated(first)) => {
                let checkout = self.open(serde_json::from_str(&first)?).await?;
                Err(Error::Repeated(serde_json::to_string(&checkout)?))
            }
            recorded => self.open(recorded?).await,
        }
    }

    async fn record_checkout(
        &self,
        ctx: &Ctx,
        org: &Ref<OrgId>,
        request: CreateCheckout,
    ) -> Result<PaymentId> {
        let (mut tx, account) = accounts::write(&self.store, ctx, Permission::BillingManage, org).await?;
        self.processor()?;
        let CreateCheckout { amount, invoice, save_card } = request;
        let (kind, amount, description) = match (amount, invoice) {
            (Some(amount), None) => {
                (PaymentKind::TopUp, check_charge("amount", amount, account.currency)?, "Top-up".to_owned())
            }
            (None, Some(invoice)) => {
                let (amount, number) = to_pay(&mut tx, &account, invoice).await?;
                (PaymentKind::Invoice, amount, format!("Invoice {number}"))
            }
            (None, None) if save_card => {
                (PaymentKind::SaveCard, Amount::zero(account.currency), "Saving a card".to_owned())
            }
            (None, None) => {
                return Err(Error::invalid("amount", "Send an amount, an invoice, or save_card."));
            }
            (Some(_), Some(_)) => {
                return Err(Error::invalid("amount", "Send an amount or an invoice, not both."));
            }
        };
        // Two people who pay one invoice get one page, which takes the money once.
        let open = sqlx::query!(
            "select id, save_card from payments
             where org_id = $1 and state = 'pending' and kind = 'invoice' and invoice_id = $2 and amount = $3 and url is not null",
            account.org_id.uuid(),
            invoice.map(InvoiceId::uuid),
            amount.decimal(),
        );
        if let Some(open) = open.fetch_optional(tx.conn()).await? {
            // The processor was told when the page was made, and a second page could take the money again.
            if open.save_card != save_card {
                let saves = if open.save_card { "saves" } else { "does not save" };
                let detail = format!(
                    "A checkout that {saves} the card is open for this invoice. \
                     Ask the API again with that save_card, or wait until it expires, within an hour."
                );
                return Err(Error::conflict("payment_pending", detail));
            }
            return tx.commit(Exempt::NoChange, open.id.into()).await;
        }
        check_rate(&mut tx).await?;
        let new = NewPayment { kind, amount, invoice, description: &description, save_card, method: None };
        let record = new.insert(&mut tx).await?;
        tx.commit(record.event("payment.checkout"), record.id).await
    }

    async fn open(&self, id: PaymentId) -> Result<Checkout> {
        let (processor, record) =
            (self.processor()?, Record::load(&mut self.store.read_as_system(SYSTEM).await?, id).await?);
        if let Some(url) = record.url {
            return Ok(Checkout { payment_id: id, url });
        }
        if record.state != PaymentState::Pending {
            return Err(Error::conflict("checkout_expired", "This checkout has expired. Start another."));
        }
        let (tag, money) = (record.tag(self), record.money());
        let back_to = self.iam.url(&format!("/orgs/{}/payments/{id}", record.org));
        let customer = match &record.customer {
            Some(customer) => customer.clone(),
            None => {
                let made = processor.create_customer(tag, &record.org).await.map_err(refusal)?;
                self.keep_customer(record.org_id, &made).await?
            }
        };
        let order = Order { tag, customer: &customer, money: &money, description: &record.description };
        let session = match processor.open_checkout(order, record.save_card, &back_to).await {
            Err(Fault::Missing(_)) => {
                self.forget_customer(record.org_id, &customer).await?;
                return Err(Error::conflict(
                    "customer_gone",
                    "Stripe no longer knew this org, so its saved card is gone. Start again.",
                ));
            }
            opened => opened.map_err(refusal)?,
        };
        let url = session.url.ok_or_else(|| Error::internal("the checkout has no URL"))?;
        let mut tx = self.store.write_as_system(SYSTEM).await?;
        sqlx::query!("update payments set session = $2, url = $3 where id = $1", id.uuid(), session.id, url)
            .execute(tx.conn())
            .await?;
        tx.commit(Exempt::Bookkeeping, Checkout { payment_id: id, url }).await
    }

    /// Of two made at once, the first stays.
    async fn keep_customer(&self, org: OrgId, customer: &str) -> Result<String> {
        let mut tx = self.store.write_as_system(SYSTEM).await?;
        let kept = sqlx::query_scalar!(
            r#"insert into payment_profiles (org_id, customer) values ($1, $2)
               on conflict (org_id) do update set customer = coalesce(payment_profiles.customer, $2) returning customer as "customer!""#,
            org.uuid(),
            customer,
        );
        let kept = kept.fetch_one(tx.conn()).await?;
        tx.commit(Exempt::Bookkeeping, kept).await
    }

    /// It was deleted there, or the installation has moved from a test account to a live one.
    async fn forget_customer(&self, org: OrgId, customer: &str) -> Result<()> {
        let (mut tx, account) = accounts::write_as_system(&self.store, SYSTEM, org).await?;
        let forget = sqlx::query!(
            "update payment_profiles set customer = null where org_id = $1 and customer = $2",
            org.uuid(),
            customer
        );
        if forget.execute(tx.conn()).await?.rows_affected() > 0 && profile::set_card(&mut tx, None).await? {
            return tx.commit(berth_kernel::Event::new("card.remove", org, &account.org), ()).await;
        }
        tx.commit(Exempt::Bookkeeping, ()).await
    }
}

fn refusal(fault: Fault) -> Error {
    tracing::warn!(%fault, "could not open a checkout");
    match fault {
        Fault::Unsure(_) => Error::Unavailable(
            "Stripe cannot be reached, and nothing was charged. Try again in a moment.".to_owned(),
        ),
        Fault::Missing(cause) | Fault::Refused(cause) => {
            Error::conflict("checkout_refused", format!("Stripe refused the checkout: {cause}"))
        }
    }
}

pub(super) async fn unpaid_invoice(tx: &mut WriteTx, id: InvoiceId) -> Result<Unpaid> {
    let unpaid = invoices::unpaid(tx).await?.into_iter().find(|invoice| invoice.id == id);
    unpaid.ok_or_else(|| Error::invalid("invoice", "The org has no such invoice with something left to pay."))
}

async fn to_pay(tx: &mut WriteTx, account: &BillingAccount, id: InvoiceId) -> Result<(Amount, String)> {
    let (invoice, currency) = (unpaid_invoice(tx, id).await?, account.currency);
    let collecting = sqlx::query_scalar!(
        r#"select exists (select from payments where org_id = $1 and state = 'pending' and kind = 'collection') as "yes!""#,
        account.org_id.uuid()
    );
    if collecting.fetch_one(tx.conn()).await? {
        return Err(Error::conflict(
            "payment_pending",
            "The saved card is being charged for what is due. Wait for its outcome.",
        ));
    }
    // A payment makes good a negative balance before it reaches an invoice.
    let amount = (invoice.due - account.balance.min(Amount::default())).payable(currency);
    let detail = if amount < currency.smallest_charge() {
        format!(
            "{currency} {amount} is too little to charge to a card. It is carried forward to the next payment."
        )
    } else if amount > largest_charge(currency) {
        format!(
            "{currency} {amount} is too much for one charge. Pay by bank transfer, or in several top-ups."
        )
    } else {
        return Ok((amount, invoice.number));
    };
    Err(Error::invalid("invoice", detail))
}

/// It counts rows, so it holds across replicas.
async fn check_rate(tx: &mut WriteTx) -> Result<()> {
    let oldest_counted = sqlx::query_scalar!(
        "select started_at from payments where org_id = $1 and method is null and kind <> 'transfer' order by id desc offset $2 limit 1",
        tx.org()?.uuid(),
        CHECKOUTS_AN_HOUR - 1,
    );
    let wait = oldest_counted
        .fetch_optional(tx.conn())
        .await?
        .map(|at| at + Duration::HOUR - OffsetDateTime::now_utc());
    match wait.and_then(|wait| wait.try_into().ok()) {
        Some(retry_after) => Err(Error::TooFast { retry_after }),
        None => Ok(()),
    }
}
