//! Verdicts, and the reasons for them in words.

use std::fmt;

use berth_types::{AdvisoryVerdict, Component, Version};

use crate::{Flaw, Statement};

/// What one flaw means for one part of a node. It displays as its reason.
#[derive(Clone, Copy, Debug)]
pub struct Finding<'a> {
    pub flaw: &'a Flaw,
    /// `None` where the bulletin speaks of something else, or of nothing that can be read.
    pub component: Option<Component>,
    pub installed: Option<&'a str>,
    /// The nearest later version that has the fix.
    pub fixed: Option<&'a Version>,
    pub(crate) why: Why<'a>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Why<'a> {
    InRange(&'a Statement),

    Contradiction(&'a Statement),
    Defect(&'a str),
    Investigated,
    OddVersion,
    Unlisted,
    UnlistedBranch(u32),
    UnlistedForFlaw(u32),
    Unreadable(&'a Statement),
    Unreported,
    Untracked(&'a str),

    Absent,
    Cleared,
    Elsewhere,
    HasFix(&'a Version),
    OtherVendor,
    OutOfRange,
}

impl Finding<'_> {
    pub fn verdict(&self) -> AdvisoryVerdict {
        use Why::*;
        match self.why {
            InRange(_) => AdvisoryVerdict::Affected,
            Contradiction(_) | Defect(_) | Investigated | OddVersion | Unlisted | UnlistedBranch(_)
            | UnlistedForFlaw(_) | Unreadable(_) | Unreported | Untracked(_) => AdvisoryVerdict::Unknown,
            Absent | Cleared | Elsewhere | HasFix(_) | OtherVendor | OutOfRange => {
                AdvisoryVerdict::NotAffected
            }
        }
    }
}

impl fmt::Display for Finding<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let part = self.component.map_or("", Component::title);
        let it = format!("{part} {}", self.installed.unwrap_or_default());
        match self.why {
            Why::InRange(statement) => write!(f, "{it} is among those affected: \"{}\".", statement.wording),
            Why::Contradiction(statement) => {
                write!(
                    f,
                    "The bulletin counts {it} as affected, in \"{}\", and also as safe.",
                    statement.wording
                )
            }
            Why::Defect(sentence) => f.write_str(sentence),
            Why::Investigated => write!(f, "{it} is still under investigation."),
            Why::OddVersion => write!(f, "{it} is not a version that can be compared."),
            Why::Unlisted => write!(f, "The bulletin lists {it} neither as affected nor as fixed."),
            Why::UnlistedBranch(branch) => {
                write!(
                    f,
                    "{it} is of the branch R{branch}, which the bulletin does not list for these GPUs on Linux."
                )
            }
            Why::UnlistedForFlaw(branch) => {
                write!(f, "{it} is of the branch R{branch}, which the bulletin lists only for other flaws.")
            }
            Why::Unreadable(statement) => {
                write!(f, "{part}: the bulletin's versions cannot be read: \"{}\".", statement.wording)
            }
            Why::Unreported => write!(f, "{part}: the node's version is not known."),
            Why::Untracked(name) => write!(f, "The bulletin names \"{name}\", which nodes do not report."),
            Why::Absent => write!(f, "{part} is not installed."),
            Why::Cleared => write!(f, "The bulletin lists {it} as not affected."),
            Why::Elsewhere => f.write_str("It is only in products or on systems that nodes do not run."),
            Why::HasFix(fix) => write!(f, "{it} has the fix, which came with {fix}."),
            Why::OtherVendor => f.write_str("It is in another vendor's GPU driver."),
            Why::OutOfRange => write!(f, "{it} is outside the affected versions."),
        }
    }
}

/// What a bulletin means for a node: at least one finding for each flaw, in the bulletin's order.
#[derive(Clone, Debug)]
pub struct Assessment<'a> {
    pub findings: Vec<Finding<'a>>,
}

impl<'a> Assessment<'a> {
    pub fn verdict(&self) -> AdvisoryVerdict {
        self.findings.iter().map(Finding::verdict).max().unwrap_or(AdvisoryVerdict::Unknown)
    }

    /// The worst finding of each flaw.
    pub fn by_flaw(&self) -> impl Iterator<Item = &Finding<'a>> {
        let flaws = self.findings.chunk_by(|one, other| std::ptr::eq(one.flaw, other.flaw));
        flaws.filter_map(|findings| findings.iter().rev().max_by_key(|finding| finding.verdict()))
    }
}
