//! From metered seconds to money. Compute runs the [`meter`] in the transaction that changes an instance's
//! state. Everything that shows a cost prices those intervals with [`rating::rate`], and money moves only in
//! the `ledger`.

pub mod accounts;
pub mod contracts;
pub mod downtime;
pub mod invoices;
pub mod load;
pub mod meter;
pub mod payments;
pub mod rating;
pub mod reports;
pub mod together;

mod invariants;
mod ledger;
mod lines;
mod sla;

use std::sync::Arc;

use berth_iam::Iam;
use berth_kernel::{Result, Store, Tasks};
pub use invariants::invariants;
use payments::processor::Processor;

#[derive(Clone)]
pub struct Billing {
    store: Store,
    iam: Iam,
    processor: Option<Arc<dyn Processor>>,
}

impl Billing {
    pub fn new(store: Store, iam: Iam, processor: Option<Arc<dyn Processor>>) -> Self {
        Self { store, iam, processor }
    }

    pub fn takes_cards(&self) -> bool {
        self.processor.is_some()
    }

    pub async fn start(&self, tasks: &Tasks) -> Result<()> {
        contracts::start(self, tasks);
        invoices::start(self, tasks);
        reports::start(self, tasks);
        payments::start(self, tasks);
        meter::start_month_ends(&self.store, tasks).await
    }
}
