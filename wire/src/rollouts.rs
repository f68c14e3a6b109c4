//! Rollouts of a new version of a node's software, and the windows that they give tenants.

use berth_types::{
    Component, IncidentId, NodeId, PoolId, Ref, RegionId, ReservationId, RolloutId, StatedTime, Version,
    text_enum,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::{IntoParams, ToSchema};

use crate::{catalog::GpuVendor, incidents::OrgIncident};

text_enum! {
    /// `program` is the update program in each agent's own configuration. `gpu_operator` updates only drivers.
    UpdateMethod {
        Program = "program",
        GpuOperator = "gpu_operator",
    }
}

text_enum! {
    /// While it is `paused` or `cancelling`, the nodes that are being updated finish and no others begin.
    RolloutState {
        Running = "running",
        Paused = "paused",
        RollingBack = "rolling_back",
        Cancelling = "cancelling",
        Done = "done",
        RolledBack = "rolled_back",
        Cancelled = "cancelled",
    }
}

text_enum! {
    /// A `signalled` node's instances have been told to checkpoint. A `restored` one has its previous version again.
    UpdateStep {
        Waiting = "waiting",
        Signalled = "signalled",
        Draining = "draining",
        Updating = "updating",
        Rebooting = "rebooting",
        Checking = "checking",
        Validating = "validating",
        Failed = "failed",
        Updated = "updated",
        Restored = "restored",
        Skipped = "skipped",
    }
}

impl UpdateStep {
    /// Whether the rollout holds the node.
    pub const fn is_out(self) -> bool {
        !matches!(self, Self::Waiting | Self::Updated | Self::Restored | Self::Skipped)
    }

    /// Whether it is past the point at which a pause stops it, and has not finished.
    pub const fn is_under_way(self) -> bool {
        self.is_out() && !matches!(self, Self::Signalled | Self::Failed)
    }
}

/// It covers the nodes that `regions`, `pools` and `nodes` have now, or with none of them the whole fleet.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateRollout {
    /// `driver` or `container_toolkit`.
    pub component: Component,
    pub version: Version,
    /// `program` unless given.
    pub method: Option<UpdateMethod>,
    /// Nodes with another vendor's GPUs are left out. `nvidia` unless given.
    pub gpu_vendor: Option<GpuVendor>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub regions: Vec<Ref<RegionId>>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub pools: Vec<Ref<PoolId>>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub nodes: Vec<Ref<NodeId>>,
    /// Tenants can move their windows to end by then. In 14 days unless given.
    pub deadline: Option<StatedTime>,
    /// How many nodes go first, at most `max_out`. 1 unless given.
    pub canary_nodes: Option<i32>,
    /// How long they must then be free of faults, up to 10,080. 60 unless given.
    pub soak_minutes: Option<i32>,
    /// How many nodes may be out at once, from 1 to 200. A tenth of the nodes unless given.
    pub max_out: Option<i32>,
    /// How long ahead a window is announced, up to 2,160. Unless given, enough not to count against the SLA.
    pub notice_hours: Option<i32>,
    /// From 30 to 1,440. 120 unless given.
    pub window_minutes: Option<i32>,
    /// From the signal until instances end, at most a quarter of the window. 5 unless given.
    pub checkpoint_minutes: Option<i32>,
    /// Also take nodes that have a later version.
    #[serde(default)]
    pub downgrade: bool,
    /// Take a node whose reservation has no room elsewhere and lasts past the deadline. Otherwise the node waits.
    #[serde(default)]
    pub break_promises: bool,
    /// Roll back at once if the canary fails. Otherwise that pauses the rollout, as any failure does.
    #[serde(default)]
    pub roll_back_canary: bool,
}

/// How a rollout goes about it. The fields are those of its request.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RolloutTerms {
    pub component: Component,
    pub version: Version,
    pub method: UpdateMethod,
    #[serde(with = "time::serde::rfc3339")]
    pub deadline: OffsetDateTime,
    pub canary_nodes: i32,
    pub soak_minutes: i32,
    pub max_out: i32,
    pub notice_hours: i32,
    pub window_minutes: i32,
    pub checkpoint_minutes: i32,
    pub break_promises: bool,
    pub roll_back_canary: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Rollout {
    pub id: RolloutId,
    #[serde(flatten)]
    pub terms: RolloutTerms,
    pub state: RolloutState,
    pub state_reason: Option<String>,
    /// Whether it has been told to roll back.
    pub reverting: bool,
    /// Null unless the canary is soaking.
    #[serde(with = "time::serde::rfc3339::option")]
    pub soak_ends_at: Option<OffsetDateTime>,
    pub nodes: i32,
    pub waiting: i32,
    /// From `signalled` to `validating`.
    pub out: i32,
    pub failed: i32,
    pub updated: i32,
    pub restored: i32,
    pub skipped: i32,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub ended_at: Option<OffsetDateTime>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RolloutNode {
    pub node: String,
    pub step: UpdateStep,
    /// The canary is 0. Null until it is first taken.
    pub wave: Option<i32>,
    /// What it reported before it was changed, and what a roll-back installs.
    pub previous_version: Version,
    pub reported_version: Option<String>,
    pub window_id: Option<IncidentId>,
    #[serde(with = "time::serde::rfc3339::option")]
    pub window_starts_at: Option<OffsetDateTime>,
    /// Why it failed, was skipped or cannot be taken.
    pub note: Option<String>,
    #[serde(with = "time::serde::rfc3339::option")]
    pub started_at: Option<OffsetDateTime>,
    #[serde(with = "time::serde::rfc3339::option")]
    pub ended_at: Option<OffsetDateTime>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RolloutNodeFilter {
    pub step: Option<UpdateStep>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ResumeRollout {
    /// Give up on the nodes that failed, which stay held until you release them. Otherwise they are tried again.
    #[serde(default)]
    pub skip_failed: bool,
}

/// What a rollout would do, if the fleet stayed as it is.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RolloutPreview {
    #[serde(flatten)]
    pub terms: RolloutTerms,
    pub nodes: i32,
    /// Those without instances.
    pub idle: i32,
    pub windows: i32,
    /// Nodes that a hold or a reservation keeps waiting. `expected_end` leaves them out.
    pub held_up: i32,
    pub left_out: Vec<LeftOut>,
    pub tenants: Vec<TouchedTenant>,
    /// Those that have room on its nodes before the deadline.
    pub reservations: Vec<TouchedReservation>,
    #[serde(with = "time::serde::rfc3339")]
    pub expected_end: OffsetDateTime,
    pub warnings: Vec<String>,
}

/// Chosen nodes that a rollout does not take.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LeftOut {
    pub reason: String,
    pub count: i32,
    /// The first 10.
    pub nodes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TouchedTenant {
    pub org: String,
    pub nodes: i32,
    pub instances: i32,
    pub clusters: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TouchedReservation {
    pub reservation_id: ReservationId,
    pub reservation: String,
    pub org: String,
    pub nodes: i32,
}

/// Maintenance in which a rollout restarts some of an org's instances.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PatchWindow {
    #[serde(flatten)]
    pub maintenance: OrgIncident,
    pub component: Component,
    /// It can be moved to end by then.
    #[serde(with = "time::serde::rfc3339")]
    pub deadline: OffsetDateTime,
    /// False on a shared host, where it can only be put off.
    pub can_be_earlier: bool,
    /// 0 once it has opened.
    pub moves_left: i32,
    /// From the signal at its opening until the instances end.
    pub checkpoint_minutes: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveWindow {
    /// It keeps its length. Now unless given.
    pub starts_at: Option<StatedTime>,
}
