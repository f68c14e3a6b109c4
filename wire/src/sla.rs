//! What availability is promised, what was delivered, and the credit for the difference.

use berth_types::{
    Amount, Currency, Day, IncidentId, InstanceId, OfferingId, OrgId, Ref, ReservationId, SlaId,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::{IntoParams, ToSchema};

use crate::incidents::DowntimeCause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SlaTier {
    /// A month's availability, in percent.
    pub below: Amount,
    /// Of the instance's or the reservation's charge for that month. The highest that applies is given.
    pub credit_percent: Amount,
}

/// Terms for an org come before those for all orgs, then those for an offering before those for all, then the newest.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SlaTerms {
    pub id: SlaId,
    pub org: Option<String>,
    pub offering: Option<String>,
    pub tiers: Vec<SlaTier>,
    /// The start of a month.
    pub starts_on: Day,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateSlaTerms {
    /// All orgs unless given.
    #[schema(value_type = Option<String>)]
    pub org: Option<Ref<OrgId>>,
    /// All offerings unless given.
    #[schema(value_type = Option<String>)]
    pub offering: Option<Ref<OfferingId>>,
    /// Up to 10. With none, nothing is promised.
    pub tiers: Vec<SlaTier>,
    /// Any day of their first month. This month unless given.
    pub starts_on: Option<Day>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MonthQuery {
    /// Any day of it. This month unless given.
    pub month: Option<Day>,
}

/// One month, or as much of it as has passed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SlaReport {
    #[serde(with = "time::serde::rfc3339")]
    pub from: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    pub to: OffsetDateTime,
    pub currency: Currency,
    /// As an invoice would have it now. It can shrink while instances run on without fault.
    pub credit: Amount,
    /// What each offering on sale promises this org.
    pub promises: Vec<Promise>,
    /// Up to 500, the least available first.
    pub instances: Vec<Availability>,
    /// Likewise.
    pub reservations: Vec<ReservationAvailability>,
}

/// An instance without a GPU counts as one. Time under maintenance that was announced in time is not promised.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ReservationAvailability {
    pub reservation_id: ReservationId,
    pub reservation: String,
    pub offering: String,
    pub promised_gpu_seconds: i64,
    /// They are not charged.
    pub short_gpu_seconds: i64,
    /// Rounded down to three decimal places.
    pub percent: Amount,
    pub credit_percent: Amount,
    /// To six decimal places.
    pub credit: Amount,
    /// When any of it was delivered.
    pub runs: Vec<Span>,
    pub shortfalls: Vec<Shortfall>,
}

/// A time in which some of a reservation's GPUs could not be delivered.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Shortfall {
    #[serde(flatten)]
    pub span: Span,
    pub gpus: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Promise {
    pub offering: String,
    pub tiers: Vec<SlaTier>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Availability {
    pub instance_id: InstanceId,
    pub instance: String,
    pub project: String,
    pub offering: String,
    /// The time in which it should have run.
    pub promised_seconds: i64,
    pub down_seconds: i64,
    /// Rounded down to three decimal places.
    pub percent: Amount,
    pub credit_percent: Amount,
    /// To six decimal places.
    pub credit: Amount,
    /// When it was charged for.
    pub runs: Vec<Span>,
    /// They can overlap, and time that they share counts once.
    pub outages: Vec<Outage>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Span {
    #[serde(with = "time::serde::rfc3339")]
    pub from: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    pub to: OffsetDateTime,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Outage {
    #[serde(flatten)]
    pub span: Span,
    pub cause: DowntimeCause,
    pub incident_id: Option<IncidentId>,
}

/// What a month's outages cost the operator, in one org.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OutageCost {
    pub org: String,
    pub currency: Currency,
    pub instances: i64,
    pub down_seconds: i64,
    /// How many fell short.
    pub reservations: i64,
    /// What the instances would have been charged while their meters stood still, and the reservations for their shortfalls.
    pub uncharged: Amount,
    pub credit: Amount,
}
