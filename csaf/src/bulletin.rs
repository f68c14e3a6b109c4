//! A bulletin, less all that cannot matter to a Linux GPU server.

use std::cmp::Ordering;

use berth_types::{AdvisorySeverity, Component};
use serde::{Deserialize, Serialize};
use time::OffsetDateTime;

use crate::{Gpus, range::Range, wording};

#[derive(Clone, Debug, PartialEq)]
pub struct Bulletin {
    /// With `id`, it is the same in every revision.
    pub namespace: String,
    pub id: String,
    pub publisher: String,
    pub title: String,
    pub revision: String,
    pub released_at: Option<OffsetDateTime>,
    /// There is at least one.
    pub flaws: Vec<Flaw>,
}

impl Bulletin {
    pub fn severity(&self) -> AdvisorySeverity {
        self.flaws.iter().map(|flaw| flaw.severity).max().unwrap_or(AdvisorySeverity::High)
    }

    /// By revision numbers, and by date where those are equal.
    pub fn is_older_than(&self, revision: &str, released_at: Option<OffsetDateTime>) -> bool {
        match revision_numbers(&self.revision).cmp(&revision_numbers(revision)) {
            Ordering::Equal => self.released_at.zip(released_at).is_some_and(|(own, other)| own < other),
            order => order.is_lt(),
        }
    }
}

/// CSAF counts revisions by integers or by semantic versions, in which a pre-release comes before its release.
pub(crate) fn revision_numbers(revision: &str) -> Option<([u64; 3], bool)> {
    let release = revision.split('+').next()?;
    let core = release.split('-').next()?;
    let mut numbers = [0; 3];
    for (place, part) in core.split('.').enumerate() {
        *numbers.get_mut(place)? = part.parse().ok()?;
    }
    Some((numbers, core == release))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flaw {
    /// Its CVE, if it has one.
    pub id: String,
    pub severity: AdvisorySeverity,
    /// With none, it is only in products that no node runs.
    pub statements: Vec<Statement>,
}

/// That some versions of a product have a status.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    pub subject: Subject,
    pub status: Status,
    /// As the bulletin has it.
    pub wording: String,
    /// `None` if the wording cannot be read.
    pub(crate) ranges: Option<Vec<Range>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Driver {
        gpus: Vec<Gpus>,
        /// Such as 580, if the bulletin names one.
        branch: Option<u32>,
    },
    Part(Component),
    /// Nodes may have it, and do not report it.
    Untracked(String),
    /// What is wrong with the bulletin here, as a sentence.
    Defect(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Affected,
    Fixed,
    NotAffected,
    UnderInvestigation,
}

impl Statement {
    pub fn new(subject: Subject, status: Status, wording: &str) -> Self {
        // To take a condition as met must not make a node safe.
        let mut ranges = match status {
            Status::Affected | Status::UnderInvestigation => wording::read(wording),
            Status::Fixed | Status::NotAffected => wording::read_plain(wording),
        };
        if let Subject::Driver { branch: Some(branch), .. } = subject {
            // A bound from another branch is a slip of the pen, and nobody can say for what.
            ranges = ranges.filter(|ranges| ranges.iter().all(|range| range.reaches_branch(branch)));
        }
        Self { subject, status, wording: wording.to_owned(), ranges }
    }

    pub fn is_readable(&self) -> bool {
        self.ranges.is_some()
    }

    pub(crate) fn ranges(&self) -> &[Range] {
        self.ranges.as_deref().unwrap_or_default()
    }
}

impl Subject {
    pub(crate) fn component(&self) -> Option<Component> {
        match self {
            Self::Driver { .. } => Some(Component::Driver),
            Self::Part(component) => Some(*component),
            Self::Untracked(_) | Self::Defect(_) => None,
        }
    }
}
