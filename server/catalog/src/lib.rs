//! What is for sale, where, and at which price. Operators write it; anyone can read the part on sale.
//!
//! Methods of [`Catalog`] serve callers. The modules' free functions serve higher services, inside
//! their transactions.

pub mod image_versions;
pub mod images;
pub mod mig;
pub mod offerings;
pub mod pools;
pub mod prices;
pub mod regions;
pub mod storage;

use std::sync::Arc;

use berth_kernel::{Ctx, Permission, Result, Scope, Store, Tx, WriteTx};
use berth_types::{Currency, Name};

#[derive(Clone, Debug)]
pub struct CatalogSettings {
    /// For prices that name none.
    pub currency: Currency,
    /// The clusters that pools can be in.
    pub clusters: Vec<Name>,
}

#[derive(Clone)]
pub struct Catalog {
    store: Store,
    settings: Arc<CatalogSettings>,
}

impl Catalog {
    pub fn new(store: Store, settings: CatalogSettings) -> Self {
        Self { store, settings: Arc::new(settings) }
    }

    pub fn settings(&self) -> &CatalogSettings {
        &self.settings
    }

    async fn read_as_anyone(&self, ctx: &Ctx) -> Result<Tx> {
        self.store.read(ctx, Permission::CatalogRead, Scope::Installation).await
    }

    async fn read(&self, ctx: &Ctx) -> Result<Tx> {
        self.store.read(ctx, Permission::CatalogInspect, Scope::Installation).await
    }

    async fn write_prices(&self, ctx: &Ctx) -> Result<WriteTx> {
        self.store.write(ctx, Permission::PriceManage, Scope::Installation).await
    }

    async fn write(&self, ctx: &Ctx) -> Result<WriteTx> {
        self.store.write(ctx, Permission::CatalogManage, Scope::Installation).await
    }
}
