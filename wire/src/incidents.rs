//! Incidents, maintenance, the public status, and the downtime that instances suffer.

use berth_types::{
    DisplayName, IncidentId, NodeId, Note, PoolId, Ref, RegionId, RolloutId, StatedTime, text_enum,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::{IntoParams, ToSchema};

use crate::capacity::BrokenPromise;

text_enum! {
    /// `storage` and `fabric` count as downtime. `maintenance` drains its nodes. `other` only informs.
    IncidentKind {
        Storage = "storage",
        Fabric = "fabric",
        Other = "other",
        Maintenance = "maintenance",
    }
}

text_enum! {
    /// It follows from the times. One that was ended before it began is `cancelled`.
    IncidentState {
        Scheduled = "scheduled",
        Ongoing = "ongoing",
        Over = "over",
        Cancelled = "cancelled",
    }
}

/// An incident or a maintenance window, as anyone can see it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Incident {
    pub id: IncidentId,
    pub kind: IncidentKind,
    pub title: String,
    pub state: IncidentState,
    pub regions: Vec<String>,
    pub starts_at: StatedTime,
    pub ends_at: Option<StatedTime>,
    /// Whether this is maintenance that was announced early enough not to count against the SLA.
    pub announced_in_time: bool,
    /// Set on a rollout's window, which only its tenants and operators see.
    pub rollout_id: Option<RolloutId>,
    /// Newest first.
    pub updates: Vec<IncidentUpdate>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct IncidentUpdate {
    pub message: String,
    #[serde(with = "time::serde::rfc3339")]
    pub posted_at: OffsetDateTime,
}

/// An incident with what it touches.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OperatorIncident {
    #[serde(flatten)]
    pub incident: Incident,
    pub nodes: Vec<String>,
    /// Those that hold GPUs on the nodes now.
    pub orgs: Vec<String>,
    /// The reservations that this maintenance takes capacity from, for want of other nodes.
    pub broken_promises: Vec<BrokenPromise>,
}

/// An incident that is not over, with the org's instances on its nodes.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OrgIncident {
    #[serde(flatten)]
    pub incident: Incident,
    pub instances: Vec<TouchedInstance>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TouchedInstance {
    pub project: String,
    pub name: String,
}

/// It covers the nodes that `regions`, `pools` and `nodes` have now, together. Its title and messages are public.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateIncident {
    pub kind: IncidentKind,
    pub title: DisplayName,
    pub message: Note,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub regions: Vec<Ref<RegionId>>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub pools: Vec<Ref<PoolId>>,
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub nodes: Vec<Ref<NodeId>>,
    /// Now unless given. Maintenance starts now or within a year; anything else now or within the last 31 days.
    pub starts_at: Option<StatedTime>,
    /// Maintenance needs one, at most 14 days after its start.
    pub ends_at: Option<StatedTime>,
    /// Go ahead with maintenance that would leave a reservation short. Otherwise that is refused, and named.
    #[serde(default)]
    pub break_promises: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateIncidentUpdate {
    pub message: Note,
    /// Ends it now, or cancels maintenance that has not begun.
    #[serde(default)]
    pub end: bool,
    /// When an incident really ended, or a new end for maintenance.
    pub ends_at: Option<StatedTime>,
    /// Go ahead with maintenance that would leave a reservation short. Otherwise that is refused, and named.
    #[serde(default)]
    pub break_promises: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct IncidentFilter {
    /// Only those that are scheduled or ongoing, or only the others.
    pub open: Option<bool>,
}

text_enum! {
    /// The worst that is going on in a region.
    RegionStanding {
        Operational = "operational",
        Maintenance = "maintenance",
        Disrupted = "disrupted",
    }
}

/// What operators have declared. The failure of a single node is not among it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub regions: Vec<RegionStatus>,
    /// Those that are not over, and those of the last 90 days. Open ones first, then the newest, and at most 200.
    pub incidents: Vec<Incident>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RegionStatus {
    pub name: String,
    pub display_name: String,
    pub standing: RegionStanding,
}

text_enum! {
    /// `failure` is any time in `recovering` that maintenance did not cause.
    DowntimeCause {
        Failure = "failure",
        Maintenance = "maintenance",
        Incident = "incident",
    }
}

/// A time in which an instance should have run and did not, or ran under a declared incident. They can overlap.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Downtime {
    pub cause: DowntimeCause,
    pub incident_id: Option<IncidentId>,
    /// False for maintenance that was announced in time.
    pub counts_against_sla: bool,
    #[serde(with = "time::serde::rfc3339")]
    pub started_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub ended_at: Option<OffsetDateTime>,
}
