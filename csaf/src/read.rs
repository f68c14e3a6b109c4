//! From a document to its statements.

use std::{
    collections::HashMap,
    ops::Bound::{Excluded, Included, Unbounded},
};

use berth_types::AdvisorySeverity::{self, Critical, High, Low, Medium};
use serde_json::Value;
use time::{OffsetDateTime, format_description::well_known::Rfc3339};

use crate::{
    Bulletin, Flaw, Refusal, Statement, Status, Subject,
    bulletin::revision_numbers,
    document::{self, Csaf, Vulnerability},
    range::Range,
    tree::{self, Products, line},
};

const MAX_FLAWS: usize = 1000;
/// Of one flaw. Those about untracked products are not all kept, since any of them has the effect of all.
const MAX_STATEMENTS: usize = 200;
const KEPT_DOUBTS: usize = 5;
const MAX_MENTIONS: usize = 200_000;

pub fn read(bytes: &[u8]) -> Result<Bulletin, Refusal> {
    let Csaf { document, product_tree, vulnerabilities } = document::parse(bytes)?;
    let required = |field: &str, text: &str| {
        let missing = || Refusal::NotCsaf(format!("its `document.{field}` is empty"));
        Some(line(text)).filter(|text| !text.is_empty()).ok_or_else(missing)
    };
    let revision = required("tracking.version", &document.tracking.version)?;
    if revision_numbers(&revision).is_none() {
        let cause = format!(
            "its `document.tracking.version`, {revision}, is neither an integer nor a semantic version"
        );
        return Err(Refusal::NotCsaf(cause));
    }
    if vulnerabilities.len() > MAX_FLAWS {
        return Err(Refusal::TooMany(MAX_FLAWS, "vulnerabilities"));
    }
    let (id, publisher) = (required("tracking.id", &document.tracking.id)?, line(&document.publisher.name));
    let mut reader = Reader {
        products: tree::products(&product_tree, &publisher),
        groups: product_tree
            .product_groups
            .iter()
            .map(|group| (&*group.group_id, &*group.product_ids))
            .collect(),
        mentions: 0,
        severity: named_severity(&document.aggregate_severity["text"]).unwrap_or(High),
    };
    let flaws = vulnerabilities.iter().enumerate().map(|(place, one)| reader.flaw(one, &id, place + 1));
    let mut flaws = flaws.collect::<Result<Vec<_>, _>>()?;
    if flaws.is_empty() {
        let statements =
            vec![defect("The bulletin lists no vulnerabilities, so it must be read by a person.")];
        flaws.push(Flaw { id: id.clone(), severity: reader.severity, statements });
    }
    let released_at =
        document.tracking.current_release_date.and_then(|text| OffsetDateTime::parse(&text, &Rfc3339).ok());
    Ok(Bulletin {
        namespace: required("publisher.namespace", document.publisher.namespace.trim_end_matches('/'))?,
        title: required("title", &document.title)?,
        released_at: released_at.filter(|time| (1970..9999).contains(&time.year())),
        id,
        publisher,
        revision,
        flaws,
    })
}

fn defect(sentence: &str) -> Statement {
    Statement::new(Subject::Defect(sentence.to_owned()), Status::Affected, "")
}

struct Reader<'a> {
    products: Products<'a>,
    groups: HashMap<&'a str, &'a [String]>,
    mentions: usize,
    /// For a flaw without a score.
    severity: AdvisorySeverity,
}

impl Reader<'_> {
    fn flaw(
        &mut self,
        vulnerability: &Vulnerability,
        bulletin: &str,
        number: usize,
    ) -> Result<Flaw, Refusal> {
        let lists = &vulnerability.product_status;
        let mut statements = Vec::new();
        for (ids, status) in [
            (&lists.known_affected, Status::Affected),
            (&lists.fixed, Status::Fixed),
            (&lists.first_fixed, Status::Fixed),
            (&lists.known_not_affected, Status::NotAffected),
            (&lists.under_investigation, Status::UnderInvestigation),
        ] {
            self.add(&mut statements, ids, status)?;
        }
        for flag in &vulnerability.flags {
            self.add(&mut statements, &flag.product_ids, Status::NotAffected)?;
            self.add(&mut statements, &flag.group_ids, Status::NotAffected)?;
        }
        let (mut firsts, mut lasts) = (Vec::new(), Vec::new());
        self.add(&mut firsts, &lists.first_affected, Status::Affected)?;
        self.add(&mut lasts, &lists.last_affected, Status::Affected)?;
        let stretches = stretches(&firsts, &lasts, &statements);
        statements.extend(stretches);

        let all = [&lists.known_affected, &lists.first_affected, &lists.last_affected, &lists.fixed];
        let rest = [&lists.first_fixed, &lists.known_not_affected, &lists.under_investigation];
        if statements.is_empty() && all.iter().chain(&rest).all(|ids| ids.is_empty()) {
            statements.push(defect("The bulletin does not say which products have this flaw."));
        }
        let id = vulnerability.cve.as_deref().or(vulnerability.ids[0]["text"].as_str());
        Ok(Flaw {
            id: id.map_or_else(|| format!("{bulletin} no. {number}"), line),
            severity: vulnerability.scores.iter().filter_map(scored_severity).max().unwrap_or(self.severity),
            statements,
        })
    }

    fn add(
        &mut self,
        statements: &mut Vec<Statement>,
        ids: &[String],
        status: Status,
    ) -> Result<(), Refusal> {
        let members = |id| self.groups.get(String::as_str(id)).copied().unwrap_or(std::slice::from_ref(id));
        for id in ids.iter().flat_map(members) {
            let undefined = || {
                let sentence =
                    format!("The bulletin names the product `{}`, and never defines it.", line(id));
                vec![Some((Subject::Defect(sentence), String::new()))]
            };
            for meaning in self.products.get(id.as_str()).cloned().unwrap_or_else(undefined) {
                self.mentions += 1;
                if self.mentions > MAX_MENTIONS {
                    return Err(Refusal::TooMany(MAX_MENTIONS, "mentions of products"));
                }
                let Some((subject, wording)) = meaning else { continue };
                let is_doubt = |subject: &Subject| subject.component().is_none();
                let is_moot = is_doubt(&subject)
                    && (status == Status::NotAffected
                        || statements.iter().filter(|other| is_doubt(&other.subject)).count() >= KEPT_DOUBTS);
                let is_repeat = |other: &Statement| {
                    (&other.subject, other.status, &other.wording) == (&subject, status, &wording)
                };
                if is_moot || statements.iter().any(is_repeat) {
                    continue;
                }
                if statements.len() == MAX_STATEMENTS {
                    return Err(Refusal::TooMany(MAX_STATEMENTS, "statements about one vulnerability"));
                }
                statements.push(Statement::new(subject, status, &wording));
            }
        }
        Ok(())
    }
}

/// A first affected version reaches to the next last affected one, or else to the next fix. A last one that no
/// first one reaches has all versions before it.
fn stretches(firsts: &[Statement], lasts: &[Statement], others: &[Statement]) -> Vec<Statement> {
    let only = |statement: &Statement| match statement.ranges() {
        [range] if range.is_exact() => range.lowest().cloned(),
        _ => None,
    };
    let mut stretches = Vec::new();
    for first in firsts {
        let Some(from) = only(first) else {
            stretches.push(first.clone());
            continue;
        };
        let alike = |other: &&Statement| other.subject == first.subject;
        let last = lasts.iter().filter(alike).filter_map(only).filter(|last| *last >= from).min();
        let fixes = others.iter().filter(alike).filter(|other| other.status == Status::Fixed);
        let fix = fixes.filter_map(only).filter(|fix| *fix > from).min();
        let (to, end) = match (last, fix) {
            (Some(last), fix) if fix.as_ref().is_none_or(|fix| last <= *fix) => {
                (Included(last.clone()), format!("to {last}"))
            }
            (_, Some(fix)) => (Excluded(fix.clone()), format!("before {fix}")),
            _ => (Unbounded, "on".to_owned()),
        };
        let wording = format!("from {from} {end}");
        stretches.push(Statement {
            wording,
            ranges: Some(vec![Range { from: Included(from), to }]),
            ..first.clone()
        });
    }
    for last in lasts {
        let reaches = |version, stretch: &Statement| {
            stretch.subject == last.subject && stretch.ranges().iter().any(|range| range.contains(version))
        };
        match &only(last) {
            Some(version) if stretches.iter().any(|stretch| reaches(version, stretch)) => {}
            Some(version) => {
                let wording = format!("up to and including {version}");
                stretches.push(Statement::new(last.subject.clone(), Status::Affected, &wording));
            }
            None => stretches.push(last.clone()),
        }
    }
    stretches
}

fn scored_severity(score: &Value) -> Option<AdvisorySeverity> {
    let cvss = ["cvss_v3", "cvss_v4", "cvss_v2"].iter().find_map(|name| score.get(name))?;
    let scored = cvss["baseScore"].as_f64().map(|score| match score {
        9.0.. => Critical,
        7.0.. => High,
        4.0.. => Medium,
        _ => Low,
    });
    scored.or_else(|| named_severity(&cvss["baseSeverity"]))
}

fn named_severity(word: &Value) -> Option<AdvisorySeverity> {
    match word.as_str()?.trim().to_lowercase().as_str() {
        "important" => Some(High),
        "moderate" => Some(Medium),
        word => word.parse().ok(),
    }
}
