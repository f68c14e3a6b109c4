//! Stretches of versions.

use std::ops::{
    Bound::{self, Excluded, Included, Unbounded},
    RangeBounds,
};

use berth_types::Version;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Range {
    pub from: Bound<Version>,
    pub to: Bound<Version>,
}

fn edge(bound: &Bound<Version>) -> Option<&Version> {
    match bound {
        Included(version) | Excluded(version) => Some(version),
        Unbounded => None,
    }
}

impl Range {
    pub const ALL: Self = Self { from: Unbounded, to: Unbounded };

    pub fn exactly(version: Version) -> Self {
        Self { from: Included(version.clone()), to: Included(version) }
    }

    /// `None` if it runs backwards.
    pub fn new(from: Bound<Version>, to: Bound<Version>) -> Option<Self> {
        let backwards = edge(&from).zip(edge(&to)).is_some_and(|(from, to)| from > to);
        (!backwards).then_some(Self { from, to })
    }

    pub fn contains(&self, version: &Version) -> bool {
        (self.from.as_ref(), self.to.as_ref()).contains(version)
    }

    pub fn lowest(&self) -> Option<&Version> {
        edge(&self.from)
    }

    pub fn highest(&self) -> Option<&Version> {
        edge(&self.to)
    }

    pub fn is_exact(&self) -> bool {
        self.lowest().is_some() && self.lowest() == self.highest()
    }

    /// Whether it speaks of this branch of the driver. One with a single bound speaks of that bound's.
    pub fn reaches_branch(&self, branch: u32) -> bool {
        let (low, high) = (self.lowest().or(self.highest()), self.highest().or(self.lowest()));
        low.zip(high).is_none_or(|(low, high)| (low.major()..=high.major()).contains(&branch))
    }
}
