//! Holding a node's software against a bulletin's statements.

use std::ops::Bound;

use berth_types::{Component, Version};

use crate::{
    Assessment, Finding, Flaw, Found, Gpus, Software, Statement, Status, Subject, finding::Why, range::Range,
};

pub fn judge<'a>(flaws: &'a [Flaw], software: &'a Software) -> Assessment<'a> {
    let parts: Vec<_> =
        Component::ALL.iter().filter_map(|&component| Part::new(component, flaws, software)).collect();
    let mut findings = Vec::with_capacity(flaws.len());
    for flaw in flaws {
        let before = findings.len();
        findings.extend(parts.iter().filter_map(|part| part.judge(flaw)));
        let doubt = flaw.statements.iter().find_map(|statement| match &statement.subject {
            Subject::Untracked(name) => Some(Why::Untracked(name)),
            Subject::Defect(sentence) => Some(Why::Defect(sentence)),
            _ => None,
        });
        let why = doubt.or((findings.len() == before).then_some(Why::Elsewhere));
        findings.extend(why.map(|why| Finding { flaw, component: None, installed: None, fixed: None, why }));
    }
    Assessment { findings }
}

/// One part of the node, which the bulletin names.
struct Part<'a> {
    component: Component,
    gpus: Gpus,
    found: Found<'a>,
    version: Option<Version>,
    /// For NVIDIA's driver: what any flaw says of the node's branch.
    of_branch: Vec<&'a Statement>,
}

impl<'a> Part<'a> {
    fn new(component: Component, flaws: &'a [Flaw], software: &'a Software) -> Option<Self> {
        let all = || flaws.iter().flat_map(|flaw| &flaw.statements);
        all().find(|statement| statement.subject.component() == Some(component))?;
        let found = software.found(component);
        let version = if let Found::Version(text) = found { text.parse().ok() } else { None };
        let mut part = Self { component, gpus: software.gpus, found, version, of_branch: Vec::new() };
        if let Some(branch) = part.branch() {
            part.of_branch = all().filter(|statement| part.is_of_branch(statement, branch)).collect();
        }
        Some(part)
    }

    fn branch(&self) -> Option<u32> {
        let has_branches = self.component == Component::Driver && self.gpus != Gpus::Amd;
        self.version.as_ref().filter(|_| has_branches).map(Version::major)
    }

    fn is_of_branch(&self, statement: &Statement, wanted: u32) -> bool {
        let Subject::Driver { gpus, branch } = &statement.subject else { return false };
        let by_versions = || {
            !statement.is_readable() || statement.ranges().iter().any(|range| range.reaches_branch(wanted))
        };
        gpus.contains(&self.gpus) && branch.map_or_else(by_versions, |branch| branch == wanted)
    }

    fn is_of_vendor(&self, statement: &Statement) -> bool {
        match &statement.subject {
            Subject::Driver { gpus, .. } => gpus.contains(&Gpus::Amd) == (self.gpus == Gpus::Amd),
            _ => true,
        }
    }

    /// `None` if the flaw does not name the part.
    fn judge(&self, flaw: &'a Flaw) -> Option<Finding<'a>> {
        let is_named = |statement: &&Statement| statement.subject.component() == Some(self.component);
        flaw.statements.iter().find(is_named)?;
        let said: Vec<_> =
            flaw.statements.iter().filter(is_named).filter(|one| self.is_of_vendor(one)).collect();
        let (why, fixed) = match (self.found, &self.version) {
            _ if said.is_empty() => (Why::OtherVendor, None),
            (Found::Absent, _) => (Why::Absent, None),
            (Found::Unknown, _) => (Why::Unreported, None),
            (_, None) => (Why::OddVersion, None),
            (_, Some(version)) => match self.branch() {
                Some(branch) => self.judge_driver(&said, version, branch),
                None => (weigh(&said, version), next_fix(&said, version)),
            },
        };
        let installed = if let Found::Version(text) = self.found { Some(text) } else { None };
        Some(Finding { flaw, component: Some(self.component), installed, fixed, why })
    }

    fn judge_driver(
        &self,
        said: &[&'a Statement],
        version: &Version,
        branch: u32,
    ) -> (Why<'a>, Option<&'a Version>) {
        let those = |wanted: &dyn Fn(&Statement) -> bool| {
            Vec::from_iter(said.iter().copied().filter(|one| wanted(one)))
        };
        let own = those(&|statement| self.is_of_branch(statement, branch));
        // A range that is tied to no branch means what it says, but another branch's fix clears nothing.
        let general = those(
            &|statement| matches!(&statement.subject, Subject::Driver { gpus, branch: None } if gpus.contains(&self.gpus)),
        );
        if !own.is_empty() {
            let why = match (weigh(&own, version), weigh(&general, version)) {
                (Why::Unlisted, why @ Why::InRange(_)) | (why, _) => why,
            };
            return (why, next_fix(&own, version));
        }
        if let why @ (Why::InRange(_) | Why::Cleared) = weigh(&general, version) {
            return (why, next_fix(&general, version));
        }
        // A bulletin's fix for a branch has the fixes of all its flaws that the branch had.
        let why = match weigh(&self.of_branch, version) {
            _ if self.of_branch.is_empty() => Why::UnlistedBranch(branch),
            why @ Why::HasFix(_) => why,
            _ => Why::UnlistedForFlaw(branch),
        };
        (why, next_fix(&self.of_branch, version))
    }
}

fn ranges<'a>(said: &[&'a Statement], status: Status) -> impl Iterator<Item = (&'a Statement, &'a Range)> {
    let statements = said.iter().copied().filter(move |statement| statement.status == status);
    statements.flat_map(|statement| statement.ranges().iter().map(move |range| (statement, range)))
}

fn fixes<'a>(said: &[&'a Statement]) -> impl Iterator<Item = &'a Version> {
    ranges(said, Status::Fixed).filter_map(|(_, range)| range.lowest())
}

fn next_fix<'a>(said: &[&'a Statement], version: &Version) -> Option<&'a Version> {
    let first_safe = || {
        let ends = ranges(said, Status::Affected).filter(|(_, range)| range.contains(version));
        ends.filter_map(|(_, range)| range.highest().filter(|_| matches!(range.to, Bound::Excluded(_)))).max()
    };
    fixes(said).filter(|fix| *fix > version).min().or_else(first_safe)
}

/// What statements about one product say of one version of it.
fn weigh<'a>(said: &[&'a Statement], version: &Version) -> Why<'a> {
    let containing = |status| ranges(said, status).find(|(_, range)| range.contains(version));
    let last_fix = fixes(said).filter(|fix| *fix <= version).max();
    if let Some((statement, range)) = containing(Status::Affected) {
        let is_fixed = containing(Status::Fixed).is_some() || last_fix.is_some_and(|fix| range.contains(fix));
        let is_safe = is_fixed || containing(Status::NotAffected).is_some();
        return if is_safe { Why::Contradiction(statement) } else { Why::InRange(statement) };
    }
    if let Some(statement) = said.iter().find(|statement| !statement.is_readable()) {
        return Why::Unreadable(statement);
    }
    if containing(Status::UnderInvestigation).is_some() {
        return Why::Investigated;
    }
    if containing(Status::NotAffected).is_some() {
        return Why::Cleared;
    }
    let affected = || ranges(said, Status::Affected).map(|(_, range)| range);
    let below = affected().filter(|range| range.highest().is_some_and(|end| end <= version));
    let nearest = below.max_by_key(|range| range.highest());
    if let Some(fix) = last_fix.filter(|fix| nearest.and_then(Range::highest).is_none_or(|end| *fix >= end)) {
        return Why::HasFix(fix);
    }
    // Single versions say nothing of their neighbours, and neither does a range that ends short of its fix.
    let next_range = affected().filter(|range| range.lowest().is_some_and(|start| start >= version));
    let next_range = next_range.min_by_key(|range| range.lowest());
    let next_fix = fixes(said).filter(|fix| *fix > version).min();
    let awaits_fix =
        next_fix.is_some_and(|fix| next_range.and_then(Range::lowest).is_none_or(|start| fix < start));
    match nearest.or(next_range) {
        Some(range) if !range.is_exact() && !awaits_fix => Why::OutOfRange,
        _ => Why::Unlisted,
    }
}
