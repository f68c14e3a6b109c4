//! Looking for what others have done to a cluster, and undoing it.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use berth_types::{OrgId, ProjectId, TrainingClusterId};
use berth_wire::findings::FindingKind;

use super::{Division, Network, OrchestratorError, TenantSpace};

#[async_trait]
pub trait Warden: Send + Sync {
    /// Changes nothing. `expected` must have been read before the call.
    async fn inspect(&self, expected: &Expected) -> Result<Inspection, OrchestratorError>;

    /// Answers `false` if its object has gone or been written since, so that it must be judged anew.
    async fn undo(&self, undo: &Undo) -> Result<bool, OrchestratorError>;
}

/// What Berth's records say of a cluster.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    /// Berth's nodes, by name.
    pub nodes: BTreeMap<String, NodeTerms>,
    /// The namespaces that something of Berth's runs in, and that must therefore have all their guards.
    pub in_use: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeTerms {
    pub dedicated: Term<Option<OrgId>>,
    pub lent: Term<Option<TrainingClusterId>>,
    /// `None` if it has no layout of Berth's.
    pub division: Term<Option<Division>>,
    /// Differs whenever Berth may have changed the node in between.
    pub epoch: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term<T> {
    Is(T),
    /// Berth is changing it.
    Moving,
}

#[derive(Clone, Debug, Default)]
pub struct Inspection {
    pub deviations: Vec<Deviation>,
    pub facts: Vec<Fact>,
    /// The subjects of the privileged workloads that could be the installation's own.
    pub residents: BTreeSet<String>,
}

/// Something that is not as it should be.
#[derive(Clone, Debug)]
pub struct Deviation {
    pub kind: FindingKind,
    pub subject: String,
    pub detail: String,
    /// The namespace that it is in.
    pub namespace: Option<String>,
    /// The node whose [`NodeTerms`] it was judged by.
    pub node: Option<String>,
    pub redress: Redress,
}

impl Deviation {
    pub fn new(kind: FindingKind, subject: impl Into<String>, detail: impl Into<String>) -> Self {
        let (subject, detail) = (subject.into(), detail.into());
        Self { kind, subject, detail, namespace: None, node: None, redress: Redress::Person }
    }
}

#[derive(Clone, Debug)]
pub enum Redress {
    /// Only a person can see to it.
    Person,
    /// The same, for a workload whose controller makes its pods anew.
    Controller {
        may_reside: bool,
    },
    /// Berth's other work has put it back already.
    Done,
    /// By [`Undo::Project`] or [`Undo::Tenant`], for its namespace.
    Namespace,
    Undo(Box<Undo>),
}

#[derive(Clone, Debug)]
pub enum Undo {
    /// The guards of a project's namespace.
    Project {
        org: OrgId,
        project: ProjectId,
        has_root: bool,
        gpu_limit: i32,
        network: Network,
    },
    Tenant(Box<TenantSpace>),
    /// A merge patch, which names the version that it was made from.
    Node {
        name: String,
        patch: serde_json::Value,
    },
    /// An admission policy or its binding, as it is shipped.
    Shipped {
        kind: String,
        name: String,
    },
}

/// The state of something that Berth does not own, and whose changes it reports.
#[derive(Clone, Debug)]
pub struct Fact {
    pub kind: FindingKind,
    pub subject: String,
    /// For people to read. It differs if the thing does.
    pub value: String,
    pub node: Option<String>,
}
