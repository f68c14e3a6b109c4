//! What a new installation needs before it can sell.

use berth_types::text_enum;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

text_enum! {
    /// A step towards the first sale. They are listed in the order in which to take them.
    SetupStep {
        Region = "region",
        Pool = "pool",
        Nodes = "nodes",
        Image = "image",
        Storage = "storage",
        Offering = "offering",
        Price = "price",
        Cluster = "cluster",
        Seller = "seller",
        Payments = "payments",
        Mail = "mail",
        Brand = "brand",
        Customer = "customer",
        Sale = "sale",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ChecklistItem {
    pub step: SetupStep,
    pub done: bool,
    /// Whether selling works without it.
    pub optional: bool,
    /// What there is, or what is missing.
    pub detail: String,
}
