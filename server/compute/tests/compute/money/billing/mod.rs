//! Invoices, agreements, the SLA and the ledger.

mod agreements;
mod invoices;
mod ledger;
mod sla;

use std::ops::Deref;

use berth_billing::Billing;
use berth_kernel::{Ctx, Scope};
use berth_lab::{World, WorldSettings};
use berth_types::{OrgId, Ref, StatedTime};
use berth_wire::{
    billing::BillingAccount,
    invoices::{Invoice, InvoiceFilter},
};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use crate::shop::*;

/// The org `acme` and its operator, in a world of their own.
struct Books {
    world: World,
    shop: Shop,
    billing: Billing,
    operator: Ctx,
    org: Ref<OrgId>,
}

fn time(text: &str) -> time::OffsetDateTime {
    let text = if text.len() == 10 { format!("{text}T00:00") } else { text.to_owned() };
    format!("{text}:00Z").parse::<StatedTime>().unwrap().instant()
}

impl Books {
    async fn at(now: &str) -> Self {
        Self::with(WorldSettings { nodes: 1, now: time(now), ..WorldSettings::default() }).await
    }

    async fn without_nodes(now: &str) -> Self {
        Self::with(WorldSettings { nodes: 0, now: time(now), ..WorldSettings::default() }).await
    }

    async fn with(settings: WorldSettings) -> Self {
        let world = World::with(settings).await.unwrap();
        let shop = Shop::open(&world, "acme", 8).await;
        let (billing, operator, org) =
            (world.services.billing.clone(), world.operator.clone(), shop.tenant.at());
        Self { world, shop, billing, operator, org }
    }

    async fn go_to(&self, when: &str) {
        self.world.advance(time(when) - self.world.services.store.clock().now()).await.unwrap();
    }

    /// Runs one GPU, at 2.00 an hour.
    async fn use_gpu(&self, name: &str, for_hours: f64) {
        self.shop.run(name, "h100-1x").await;
        hours(&self.world, for_hours).await;
        self.shop.halt(name).await;
    }

    async fn tax(&self, rates: Value) {
        self.billing.set_settings(&self.operator, request(json!({ "tax_rates": rates }))).await.unwrap();
    }

    async fn terms(&self, terms: Value) {
        self.billing.set_account_terms(&self.operator, &self.org, request(terms)).await.unwrap();
    }

    async fn charge(&self, charge: Value) {
        let charge = request(with(json!({ "description": "Support" }), charge));
        self.billing.create_charge(&self.operator, &self.org, charge).await.unwrap();
    }

    async fn pay(&self, amount: &str) {
        let transfer = request(json!({ "amount": amount, "reference": format!("Transfer of {amount}") }));
        self.billing.record_transfer(&self.operator, &self.org, transfer).await.unwrap();
    }

    async fn account(&self) -> BillingAccount {
        self.billing.account(&self.shop.tenant.owner, &self.org).await.unwrap()
    }

    /// Oldest first, with drafts.
    async fn invoices(&self) -> Vec<Invoice> {
        let found =
            self.billing.invoices(&self.operator, Scope::Installation, &InvoiceFilter::default(), ALL).await;
        found.unwrap().items.into_iter().rev().collect()
    }

    async fn latest(&self) -> Invoice {
        self.invoices().await.pop().unwrap()
    }

    /// As the database's superuser.
    async fn sql(&self, statements: &str) -> sqlx::Result<()> {
        let mut root = PgConnection::connect(&self.world.database.superuser_url()).await?;
        root.execute(AssertSqlSafe(statements)).await.map(drop)
    }
}

impl Deref for Books {
    type Target = Shop;

    fn deref(&self) -> &Shop {
        &self.shop
    }
}
