//! Buying reserved time, and paying for it. The list has it at USD 1.50 a GPU-hour.

mod bills;
mod booking;
mod limits;

use std::ops::Deref;

use berth_compute::Compute;
use berth_kernel::{Ctx, Result, Scope};
use berth_lab::{World, WorldSettings};
use berth_types::{OrgId, Ref, StatedTime};
use berth_wire::{
    compute::InstanceState,
    invoices::{Invoice, InvoiceFilter},
    reservations::{Reservation, ReservationState},
    spending::Spending,
};
use serde_json::{Value, json};

use crate::shop::*;

/// From `MM-DDTHH:MM`, in 2027.
fn at(text: &str) -> StatedTime {
    format!("2027-{text}:00Z").parse().unwrap()
}

/// Two nodes.
async fn world_at(now: &str) -> World {
    World::with(WorldSettings { now: at(now).instant(), ..WorldSettings::default() }).await.unwrap()
}

async fn go_to(world: &World, when: &str) {
    world.advance(at(when).instant() - world.services.store.clock().now()).await.unwrap();
}

fn wish(count: i32, offering: &str, from: &str, to: &str) -> Value {
    json!({ "offering": offering, "count": count, "starts_at": at(from), "ends_at": at(to) })
}

async fn set_terms(world: &World, terms: Value) {
    world.services.compute.set_reservation_settings(&world.operator, request(terms)).await.unwrap();
}

async fn set_reserved_price(world: &World, offering: &str, amount: &str) {
    let price = request(json!({ "purchase": "reserved", "amount": amount, "unit": "gpu_hour" }));
    world.services.catalog.create_price(&world.operator, &offering.parse().unwrap(), price).await.unwrap();
}

/// The subjects of the mails to the org's owner about reservations, oldest first.
fn news(world: &World, org: &str) -> Vec<String> {
    let mails =
        world.mailbox.all().into_iter().rev().filter(|mail| mail.to == format!("owner@{org}.example"));
    mails.filter_map(|mail| Some(mail.subject.strip_prefix("The reservation ")?.to_owned())).collect()
}

struct Buyer {
    shop: Shop,
    compute: Compute,
    owner: Ctx,
    operator: Ctx,
    org: Ref<OrgId>,
}

impl Deref for Buyer {
    type Target = Shop;

    fn deref(&self) -> &Shop {
        &self.shop
    }
}

impl Buyer {
    /// An invoiced org.
    async fn open(world: &World, org: &str, gpu_quota: i32) -> Self {
        Self::of(world, Shop::open(world, org, gpu_quota).await)
    }

    fn of(world: &World, shop: Shop) -> Self {
        let (compute, owner, org) =
            (shop.services.compute.clone(), shop.tenant.owner.clone(), shop.tenant.at());
        Self { shop, compute, owner, operator: world.operator.clone(), org }
    }

    async fn agree(&self, terms: Value) {
        self.services.billing.set_account_terms(&self.operator, &self.org, request(terms)).await.unwrap();
    }

    async fn pay(&self, amount: &str) {
        let transfer = request(json!({ "amount": amount, "reference": format!("Transfer of {amount}") }));
        self.services.billing.record_transfer(&self.operator, &self.org, transfer).await.unwrap();
    }

    async fn book(&self, name: &str, wish: Value) -> Result<Reservation> {
        self.compute
            .create_reservation(&self.owner, &self.org, request(with(wish, json!({ "name": name }))))
            .await
    }

    async fn booked(&self, name: &str) -> Result<Reservation> {
        self.compute.reservation(&self.owner, &self.org, &name.parse().unwrap()).await
    }

    async fn amend(&self, name: &str, change: Value) -> Result<Reservation> {
        self.compute.update_reservation(&self.owner, &self.org, &name.parse().unwrap(), request(change)).await
    }

    async fn extend(&self, name: &str, to: &str) -> Result<Reservation> {
        let extension = request(json!({ "ends_at": at(to) }));
        self.compute.extend_reservation(&self.owner, &self.org, &name.parse().unwrap(), extension).await
    }

    async fn cancel(&self, name: &str, fee: Option<&str>) -> Result<Reservation> {
        let agreement = request(json!({ "accept_fee": fee }));
        self.compute.cancel_reservation(&self.owner, &self.org, &name.parse().unwrap(), agreement).await
    }

    async fn spending(&self) -> Spending {
        self.compute.spending(&self.owner, &self.org).await.unwrap()
    }

    /// Oldest first.
    async fn invoices(&self) -> Vec<Invoice> {
        let filter = InvoiceFilter::default();
        let found = self.services.billing.invoices(&self.operator, Scope::Org(&self.org), &filter, ALL).await;
        found.unwrap().items.into_iter().rev().collect()
    }

    async fn bills(&self) -> Vec<String> {
        self.invoices().await.iter().map(figures).collect()
    }
}
