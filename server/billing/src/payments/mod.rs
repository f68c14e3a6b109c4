//! Money that comes in by card or by bank transfer, and goes back by refund or dispute.
//!
//! A card payment is a row before the [`processor`] hears of it. Webhooks, timers and the comparison only wake
//! that row. Its step, in `sync`, asks the processor how things stand, so neither order nor repeats matter.

pub mod processor;

mod checkout;
mod collect;
mod comparison;
mod decide;
mod disputes;
mod events;
mod invariants;
mod profile;
mod records;
mod refunds;
mod sync;
mod transfers;

use std::time::Duration;

use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{Error, Permission, Result, Tasks, WriteTx, outbox, work::Queue};
use berth_types::{Amount, Currency};
use berth_wire::billing::BillingAccount;
pub(crate) use invariants::invariants;
use processor::Processor;
pub use profile::has_card;
pub(crate) use refunds::return_if_closed;
pub use refunds::{Returned, refund_balance};
use rust_decimal::Decimal;

use crate::{
    Billing,
    accounts::{self, COLLECTIONS},
};

const PAYMENTS: Queue = Queue { name: "payments", concurrency: 4 };
const SYSTEM: &str = "payments";

pub(crate) fn start(billing: &Billing, tasks: &Tasks) {
    COLLECTIONS.reconcile(tasks, billing, collect::step);
    PAYMENTS.reconcile(tasks, billing, sync::step);
    comparison::COMPARISONS.reconcile(tasks, billing, comparison::step);
    outbox::deliver(tasks, billing, profile::detach);
    tasks.every("payment comparison", Duration::from_mins(5), billing, comparison::start_if_due);
}

/// Has automatic top-up look at the transaction's org again, as it must when the org's hourly rate changes.
pub async fn wake(tx: &mut WriteTx) -> Result<()> {
    let org = tx.org()?;
    COLLECTIONS.wake(tx, org).await
}

impl Billing {
    fn processor(&self) -> Result<&dyn Processor> {
        let detail =
            "This installation takes no cards. Pay by bank transfer, or ask the operator to set up Stripe.";
        self.processor.as_deref().ok_or_else(|| Error::conflict("no_cards", detail))
    }
}

/// Eight digits, which every kind of card takes.
fn largest_charge(currency: Currency) -> Amount {
    Decimal::new(99_999_999, currency.decimals()).into()
}

fn check_charge(field: &str, amount: Amount, currency: Currency) -> Result<Amount> {
    let (smallest, largest) = (currency.smallest_charge(), largest_charge(currency));
    if !(smallest..=largest).contains(&amount) {
        return Err(Error::invalid(
            field,
            format!("A card can be charged from {currency} {smallest} to {largest}."),
        ));
    }
    accounts::check_amount(field, amount, currency)
}

/// `page` follows the org's own path.
async fn tell_org(
    tx: &mut WriteTx,
    account: &BillingAccount,
    subject: String,
    text: String,
    page: &str,
) -> Result<()> {
    let readers = Readers::Holders(account.org_id, Permission::BillingManage);
    Notice { topic: Topic::Billing, readers, subject, text, path: format!("/orgs/{}{page}", account.org) }
        .send(tx)
        .await
}

async fn tell_operators(tx: &mut WriteTx, subject: String, text: String, path: String) -> Result<()> {
    Notice::to_operators(Topic::Finance, subject, text, path).send(tx).await
}
