//! What an org lets its members order, and asking for more.

use berth_types::{Amount, Name, Note, QuotaRequestId, Repository, text_enum};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::{IntoParams, ToSchema};

use crate::{catalog::Isolation, compute::QuotaResource};

/// It applies to each order and start. Instances that already run are left alone.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Policy {
    pub regions: Vec<String>,
    pub offerings: Vec<String>,
    pub isolations: Vec<Isolation>,
    pub max_lifetime_hours: Option<i32>,
    pub approval_above: Option<Amount>,
    pub registries: Vec<Repository>,
    pub require_digest: bool,
    /// Whether the org has signing keys, one of which must have signed each image.
    pub require_signature: bool,
    /// The pools that run only images which are signed by the operator's keys.
    pub signed_pools: Vec<String>,
    /// Set by the operator, like the next. See `Restriction`.
    pub dedicated_only: bool,
    pub may_send_mail: bool,
    pub version: i64,
}

/// What the operator imposes on an org, whatever its own policy says.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Restriction {
    /// It can order nothing that shares a node with other orgs. What already runs is left alone.
    pub dedicated_only: bool,
    /// Its instances can reach the internet's ports 25, 465 and 587.
    #[serde(default)]
    pub may_send_mail: bool,
}

/// An empty list allows anything.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetPolicy {
    #[serde(default)]
    pub regions: Vec<Name>,
    #[serde(default)]
    pub offerings: Vec<Name>,
    #[serde(default)]
    pub isolations: Vec<Isolation>,
    /// How long an instance may run from each start, up to 87,840. It is the default for `ends_at` too.
    pub max_lifetime_hours: Option<i32>,
    /// Orders that cost more than this an hour, in the org's currency, need approval. One for an instance waits for it.
    /// One for storage is refused, unless whoever places it could approve it.
    pub approval_above: Option<Amount>,
    /// Where images may come from, the catalog's too.
    #[serde(default)]
    pub registries: Vec<Repository>,
    /// Every image must be named with its `@sha256:` digest.
    #[serde(default)]
    pub require_digest: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RejectOrder {
    pub reason: Note,
}

text_enum! {
    /// What came of a request for quota.
    QuotaRequestState {
        Open = "open",
        Granted = "granted",
        Declined = "declined",
        Withdrawn = "withdrawn",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct QuotaRequest {
    pub id: QuotaRequestId,
    pub org: String,
    pub resource: String,
    /// The limit that was asked for.
    pub limit: i32,
    pub reason: String,
    pub requested_by: String,
    pub state: QuotaRequestState,
    /// The limit that was set.
    pub granted: Option<i32>,
    pub answer: Option<String>,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339::option")]
    pub answered_at: Option<OffsetDateTime>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RequestQuota {
    pub resource: QuotaResource,
    pub limit: i32,
    pub reason: Note,
}

/// With a `limit`, which may differ from the one asked for, the quota is set. Without, the request is declined.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AnswerQuotaRequest {
    pub limit: Option<i32>,
    /// Required when declining.
    pub answer: Option<Note>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct QuotaRequestFilter {
    pub state: Option<QuotaRequestState>,
}
