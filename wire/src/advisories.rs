//! Security advisories, the nodes that they touch, and the least versions that a pool should run.

use std::collections::BTreeMap;

use berth_types::{
    AdvisoryId, AdvisorySeverity, AdvisoryVerdict, Component, DisplayName, FeedId, JudgementId, Name, NodeId,
    Note, PoolId, Ref, Version, WebUrl, text_enum,
};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;
use utoipa::{IntoParams, ToSchema};

use crate::catalog::GpuVendor;

text_enum! {
    /// How an advisory's latest revision came in.
    AdvisorySource {
        Upload = "upload",
        Feed = "feed",
        Folder = "folder",
        Hand = "hand",
    }
}

/// A vendor's bulletin, or one that an operator has entered.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Advisory {
    pub id: AdvisoryId,
    /// Its publisher's id for it.
    pub name: String,
    pub publisher: String,
    pub title: String,
    pub revision: String,
    pub source: AdvisorySource,
    /// That of its worst flaw, whether or not any node has that one.
    pub severity: AdvisorySeverity,
    pub cves: Vec<String>,
    pub exposure: ExposureCounts,
    #[serde(with = "time::serde::rfc3339::option")]
    pub released_at: Option<OffsetDateTime>,
    #[serde(with = "time::serde::rfc3339")]
    pub imported_at: OffsetDateTime,
    /// Null while no node is affected or unknown.
    #[serde(with = "time::serde::rfc3339::option")]
    pub deadline: Option<OffsetDateTime>,
    pub overdue: bool,
}

/// How many nodes have each verdict. Retired nodes, and those whose agents have never reported, are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ExposureCounts {
    pub affected: i32,
    pub not_affected: i32,
    pub unknown: i32,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AdvisoryFilter {
    /// Whether any node is affected or unknown.
    pub open: Option<bool>,
}

/// An advisory by hand. One with the same name is replaced.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct EnterAdvisory {
    pub name: Name,
    pub title: DisplayName,
    pub severity: AdvisorySeverity,
    pub component: Component,
    /// Whose driver it is about: `nvidia` unless given.
    pub gpu_vendor: Option<GpuVendor>,
    /// Such as `1.16.0 to 1.17.7`. Unless given, all before the fix.
    pub affected: Option<DisplayName>,
    /// The first version with the fix. For NVIDIA's driver, one for each branch.
    pub fixed: Option<Vec<Version>>,
    pub cves: Option<Vec<DisplayName>>,
}

/// One node's verdict on an advisory.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AdvisoryNode {
    pub id: NodeId,
    pub name: String,
    pub pool: String,
    pub simulated: bool,
    pub verdict: AdvisoryVerdict,
    pub reason: String,
    /// Whether the verdict is an operator's.
    pub judged: bool,
    /// The part that the verdict is chiefly about.
    pub component: Option<Component>,
    pub installed_version: Option<String>,
    pub fixed_version: Option<String>,
    /// Those that it has, or may have.
    pub cves: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AdvisoryNodeFilter {
    pub verdict: Option<AdvisoryVerdict>,
}

/// What the bulletin itself says of one flaw on one node, whatever an operator has judged.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FlawVerdict {
    pub cve: String,
    pub severity: AdvisorySeverity,
    pub verdict: AdvisoryVerdict,
    pub reason: String,
    pub component: Option<Component>,
    pub fixed_version: Option<String>,
}

/// The nodes that run one version of a part.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct VersionCount {
    pub component: Component,
    /// Null for those whose version is not known.
    pub installed_version: Option<String>,
    /// By their worst verdict, on the advisory in question or else on any, as far as it is about this part.
    pub nodes: ExposureCounts,
}

#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct VersionFilter {
    /// Only the parts that this advisory names, and only its verdicts.
    #[param(value_type = Option<String>)]
    pub advisory: Option<Ref<AdvisoryId>>,
}

/// An operator's verdict. Of those that fit a node, the latest counts.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Judgement {
    pub id: JudgementId,
    pub verdict: AdvisoryVerdict,
    pub reason: String,
    pub pool: Option<String>,
    pub component: Option<Component>,
    pub installed_version: Option<Version>,
    /// A revision has since changed what the bulletin says, so it no longer counts.
    pub lapsed: bool,
    #[serde(with = "time::serde::rfc3339")]
    pub created_at: OffsetDateTime,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateJudgement {
    /// `affected` or `not_affected`.
    pub verdict: AdvisoryVerdict,
    pub reason: Note,
    /// Only for this pool's nodes.
    #[schema(value_type = Option<String>)]
    pub pool: Option<Ref<PoolId>>,
    /// With `installed_version`: for the nodes that run it, whatever the bulletin says of that part.
    /// Without them, it decides only nodes that are `unknown`.
    pub component: Option<Component>,
    pub installed_version: Option<Version>,
}

/// A stretch of time in which a node was, or may have been, affected by an advisory.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeExposure {
    pub node: NodeId,
    pub advisory: AdvisoryId,
    /// The advisory's.
    pub name: String,
    pub title: String,
    /// Those that the node has, or may have.
    pub cves: Vec<String>,
    /// The worst of those.
    pub severity: AdvisorySeverity,
    /// `affected` or `unknown`: the latest, if it has changed.
    pub verdict: AdvisoryVerdict,
    pub component: Option<Component>,
    pub installed_version: Option<String>,
    pub fixed_version: Option<String>,
    /// When Berth first knew.
    #[serde(with = "time::serde::rfc3339")]
    pub since: OffsetDateTime,
    #[serde(with = "time::serde::rfc3339")]
    pub deadline: OffsetDateTime,
    /// Null while it is open.
    #[serde(with = "time::serde::rfc3339::option")]
    pub ended_at: Option<OffsetDateTime>,
    /// The same, if a change of the node's software ended it, and not a revision, a judgement or its retirement.
    #[serde(with = "time::serde::rfc3339::option")]
    pub patched_at: Option<OffsetDateTime>,
}

/// The days allowed for patching, from when an advisory first touches a node. Each is from 1 to 365.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PatchDeadlines {
    pub critical_days: i32,
    pub high_days: i32,
    pub medium_days: i32,
    pub low_days: i32,
}

/// Where bulletins are fetched from on a schedule.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AdvisoryFeed {
    pub id: FeedId,
    pub name: String,
    /// Null for the folder in the server's settings.
    pub url: Option<String>,
    pub period_minutes: i32,
    /// When it was last read to its end.
    #[serde(with = "time::serde::rfc3339::option")]
    pub read_at: Option<OffsetDateTime>,
    pub files: i32,
    /// Why it cannot be read, or else the first ten files that were refused, each with the cause.
    pub problems: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateAdvisoryFeed {
    pub name: Name,
    /// Of a `provider-metadata.json`, a ROLIE feed, a `changes.csv`, an `index.txt` or one bulletin.
    pub url: WebUrl,
    /// From 5 to 10,080. It is 60 unless given.
    pub period_minutes: Option<i32>,
}

/// The least versions that a pool's nodes should run.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Baseline {
    pub pool: String,
    #[schema(value_type = BTreeMap<String, String>)]
    pub minimums: BTreeMap<Component, Version>,
    pub stop_sharing: bool,
    pub nodes: i32,
    /// How many of them are below it.
    pub below: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SetBaseline {
    /// By component, such as `driver`. With none, the pool has no baseline.
    #[schema(value_type = BTreeMap<String, String>)]
    pub minimums: BTreeMap<Component, Version>,
    /// Whether nodes below it take no more instances that share a host with other orgs.
    #[serde(default)]
    pub stop_sharing: bool,
}

/// A node that is below its pool's baseline.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LaggingNode {
    pub id: NodeId,
    pub name: String,
    pub reason: String,
}
