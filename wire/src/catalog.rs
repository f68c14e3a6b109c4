//! Regions, pools, images, offerings and prices.

use berth_types::{
    Amount, CommandWord, Currency, DisplayName, ImageId, ImageReference, MigProfile, Name, Note, ObjectName,
    OfferingId, PoolId, PriceId, Ref, RegionId, StatedTime, StorageClassId, text_enum,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::{IntoParams, ToSchema};

text_enum! {
    /// Who makes a GPU.
    GpuVendor {
        Nvidia = "nvidia",
        Amd = "amd",
    }
}

text_enum! {
    /// A `dedicated_node` has its host to itself. A `whole_gpu` or a `mig` slice may share its host with other
    /// orgs. A `time_slice` shares a GPU, on a node that only its own org uses.
    Isolation {
        WholeGpu = "whole_gpu",
        DedicatedNode = "dedicated_node",
        Mig = "mig",
        TimeSlice = "time_slice",
    }
}

impl Isolation {
    pub const fn shares_host_with_other_orgs(self) -> bool {
        matches!(self, Self::WholeGpu | Self::Mig)
    }
}

text_enum! {
    /// What separates orgs on one host: nothing may share it, a `sandbox`, or only a `shared_kernel`.
    Sharing {
        None = "none",
        Sandbox = "sandbox",
        SharedKernel = "shared_kernel",
    }
}

text_enum! {
    /// What keeps root in an instance from being a danger to other orgs.
    RootShelter {
        DedicatedNode = "dedicated_node",
        Sandbox = "sandbox",
        UserNamespace = "user_namespace",
    }
}

text_enum! {
    /// What an instance is.
    Runtime {
        Container = "container",
    }
}

text_enum! {
    /// How capacity is bought.
    Purchase {
        OnDemand = "on_demand",
        Spot = "spot",
        Reserved = "reserved",
    }
}

text_enum! {
    /// What a price is for. An offering without a GPU is priced by the `instance_hour`, and storage by the `gib_hour`.
    PriceUnit {
        GpuHour = "gpu_hour",
        InstanceHour = "instance_hour",
        GibHour = "gib_hour",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Region {
    pub id: RegionId,
    pub name: String,
    pub display_name: String,
    pub version: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateRegion {
    pub name: Name,
    pub display_name: Option<DisplayName>,
}

/// Nodes with one GPU model, in one region and one Kubernetes cluster.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Pool {
    pub id: PoolId,
    pub name: String,
    pub region: String,
    pub cluster: String,
    pub gpu_vendor: GpuVendor,
    pub gpu_model: String,
    pub gpu_memory_gib: i32,
    pub fabric: Option<String>,
    pub sharing: Sharing,
    pub runtime_class: Option<String>,
    pub device_class: Option<String>,
    /// How many of its nodes are kept to replace failed ones.
    pub spare_nodes: i32,
    pub version: i64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreatePool {
    pub name: Name,
    #[schema(value_type = String)]
    pub region: Ref<RegionId>,
    /// One of the clusters in the server's configuration. It can be left out if there is only one.
    pub cluster: Option<Name>,
    pub gpu_vendor: GpuVendor,
    /// Such as `h100`. Quotas count by it, and a node's GPUs must have it in their product name.
    pub gpu_model: Name,
    pub gpu_memory_gib: i32,
    /// The network between its nodes, as the catalog shows it.
    pub fabric: Option<DisplayName>,
    /// `none` unless given. `shared_kernel` records that the operator accepts orgs sharing a kernel.
    pub sharing: Option<Sharing>,
    /// The sandbox's Kubernetes RuntimeClass, when `sharing` is `sandbox`.
    pub runtime_class: Option<Name>,
    /// A DeviceClass, such as `gpu.nvidia.com`, to ask for GPUs by DRA claim and not from a device plugin.
    /// Such a pool sells only dedicated nodes.
    pub device_class: Option<ObjectName>,
    /// How many of its nodes to keep for replacing failed ones. They sell only as spot. From 0, the default, to 10,000.
    pub spare_nodes: Option<i32>,
}

/// Fields that are left out stay as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdatePool {
    pub fabric: Option<DisplayName>,
    pub sharing: Option<Sharing>,
    pub runtime_class: Option<Name>,
    /// From 0 to 10,000.
    pub spare_nodes: Option<i32>,
}

/// A container image that tenants can run.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Image {
    pub id: ImageId,
    pub name: String,
    pub display_name: String,
    pub reference: String,
    pub command: Vec<String>,
    /// Whether its instances run as root unless their order says otherwise.
    pub root: bool,
    pub gpu_vendor: Option<GpuVendor>,
    /// The number of the version that `reference` is, which is the one that orders get.
    pub current_version: i32,
    /// Why that version was withdrawn, if it was. The image then takes no orders until it has another.
    pub withdrawal_reason: Option<String>,
    pub retired: bool,
    pub version: i64,
}

/// One of the references that a catalog image has had.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ImageVersion {
    pub image: String,
    /// From 1.
    pub number: i32,
    pub reference: String,
    pub current: bool,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub withdrawn_at: Option<OffsetDateTime>,
    pub withdrawal_reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WithdrawImageVersion {
    /// The tenants who have the version are told this.
    pub reason: Note,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateImage {
    pub name: Name,
    pub display_name: Option<DisplayName>,
    pub reference: ImageReference,
    /// Up to 64 words that replace the image's entry point.
    #[serde(default)]
    pub command: Vec<CommandWord>,
    /// Set it if the image expects to be root.
    #[serde(default)]
    pub root: bool,
    /// Set it if the image works with one maker's GPUs only.
    pub gpu_vendor: Option<GpuVendor>,
}

/// Fields that are left out stay as they are. Existing instances keep what they were ordered with.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateImage {
    pub display_name: Option<DisplayName>,
    /// A new one makes a new version. An earlier one makes its version the current one again.
    pub reference: Option<ImageReference>,
    pub command: Option<Vec<CommandWord>>,
    pub root: Option<bool>,
    pub retired: Option<bool>,
}

/// A size of instance. Its shape never changes: it is retired, and another takes its place.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Offering {
    pub id: OfferingId,
    pub name: String,
    pub display_name: String,
    pub runtime: Runtime,
    pub isolation: Isolation,
    /// The size of a `mig` slice, such as `3g.40gb`.
    pub mig_profile: Option<String>,
    pub gpu_vendor: GpuVendor,
    pub gpu_model: String,
    pub gpu_memory_gib: i32,
    pub gpus: i32,
    pub cpus: i32,
    pub memory_gib: i32,
    /// The size of `/dev/shm`. What it holds counts as memory too.
    pub shared_memory_gib: i32,
    /// Processes and threads.
    pub max_processes: i32,
    /// The node's own disk, for `/scratch` and all else outside the home disk and volumes. It does not survive a stop.
    pub scratch_gib: i32,
    /// The home disk, which is included in the price.
    pub home_gib: i32,
    pub default_image: String,
    pub pools: Vec<String>,
    pub retired: bool,
    pub version: i64,
}

impl Offering {
    pub const fn price_unit(&self) -> PriceUnit {
        if self.gpus == 0 { PriceUnit::InstanceHour } else { PriceUnit::GpuHour }
    }

    /// How many of that unit an instance uses in an hour.
    pub fn units(&self) -> i32 {
        self.gpus.max(1)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateOffering {
    pub name: Name,
    pub display_name: Option<DisplayName>,
    pub isolation: Isolation,
    /// For `mig`, and only then.
    pub mig_profile: Option<MigProfile>,
    /// A dedicated offering sells nodes that have exactly this many. A slice is 1, and is priced and counted
    /// against quota as one GPU. With 0, and `whole_gpu`, it sells what CPUs and memory are left beside the GPUs.
    pub gpus: i32,
    pub cpus: i32,
    pub memory_gib: i32,
    /// Half of its memory unless given.
    pub shared_memory_gib: Option<i32>,
    /// 4,096 unless given. It is the kubelets' `podPidsLimit`, which the cluster's check compares with it.
    pub max_processes: Option<i32>,
    /// 20 unless given. A node's disk must hold this for as many instances as fit on it.
    pub scratch_gib: Option<i32>,
    /// 20 unless given; 0 for none.
    pub home_gib: Option<i32>,
    #[schema(value_type = String)]
    pub default_image: Ref<ImageId>,
    /// Up to 64 pools with the same GPU.
    #[schema(value_type = Vec<String>)]
    pub pools: Vec<Ref<PoolId>>,
}

/// Fields that are left out stay as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UpdateOffering {
    pub display_name: Option<DisplayName>,
    #[schema(value_type = Option<String>)]
    pub default_image: Option<Ref<ImageId>>,
    #[schema(value_type = Option<Vec<String>>)]
    pub pools: Option<Vec<Ref<PoolId>>>,
    /// A retired offering takes no orders. Its instances run on and are billed.
    pub retired: Option<bool>,
}

/// A price holds from `effective_at` until a later one of the same purchase kind and currency.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Price {
    pub id: PriceId,
    /// One of these two is set.
    pub offering_id: Option<OfferingId>,
    pub storage_class_id: Option<StorageClassId>,
    pub purchase: Purchase,
    pub amount: Amount,
    pub currency: Currency,
    pub unit: PriceUnit,
    pub effective_at: StatedTime,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreatePrice {
    pub purchase: Purchase,
    /// From 0 to 1,000,000.
    pub amount: Amount,
    /// The installation's currency unless given.
    pub currency: Option<Currency>,
    pub unit: PriceUnit,
    /// Not in the past; now unless given. Of two prices for the same second, the one made later holds.
    pub effective_at: Option<StatedTime>,
}

/// An offering as the catalog shows it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Listing {
    #[serde(flatten)]
    pub offering: Offering,
    pub currency: Currency,
    /// What one instance costs for an hour on demand. Null if it has no price in this currency.
    pub hourly_price: Option<Amount>,
    /// The prices in effect.
    pub prices: Vec<Price>,
    /// Prices that are announced for later, soonest first.
    pub upcoming_prices: Vec<Price>,
    /// How many more instances would fit now. Time slices are counted only on nodes of the caller's orgs.
    pub available: i32,
    pub locations: Vec<Location>,
}

/// Where an offering is sold.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Location {
    pub region: String,
    pub pool: String,
    pub fabric: Option<String>,
    /// `none` for a dedicated node and for a time slice.
    pub sharing: Sharing,
    /// What lets an instance be root there. Without, it runs only as user 1000.
    pub root: Option<RootShelter>,
    /// Whether a home directory there survives a stop.
    pub home_disk: bool,
    /// How many could be ordered on demand now, with no end.
    pub available: i32,
    /// How many could be ordered as spot now.
    pub available_spot: i32,
    /// Whether any of the nodes on sale there is simulated.
    pub simulated: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ListingQuery {
    /// The installation's currency unless given.
    pub currency: Option<Currency>,
    /// One of the caller's orgs, whose own prices and currency are then shown.
    #[param(value_type = Option<String>)]
    pub org: Option<Ref<berth_types::OrgId>>,
}
