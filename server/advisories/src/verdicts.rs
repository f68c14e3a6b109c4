//! The verdict on one advisory for one stack: what the bulletin says, and what operators have judged.

use std::collections::{BTreeMap, HashMap};

use berth_csaf::{Finding, Flaw, Found};
use berth_kernel::{Result, WriteTx};
use berth_types::{
    AdvisoryId, AdvisorySeverity,
    AdvisoryVerdict::{self, *},
    Component, Version,
};
use serde::Serialize;
use serde_json::json;
use sqlx::types::Json;
use uuid::Uuid;

use crate::stacks::Stack;

/// How many parts a reason speaks of.
const MAX_REASONS: usize = 4;

struct Ruling {
    advisory_id: Uuid,
    verdict: AdvisoryVerdict,
    reason: String,
    pool_id: Option<Uuid>,
    component: Option<Component>,
    installed_version: Option<Version>,
}

impl Ruling {
    fn fits(&self, stack: &Stack) -> bool {
        let runs = |part| matches!(stack.software.found(part), Found::Version(text) if text.parse().ok() == self.installed_version);
        self.pool_id.is_none_or(|pool| pool == stack.pool) && self.component.is_none_or(runs)
    }

    fn decides(&self, finding: &Finding) -> bool {
        match self.component {
            // Nobody can have judged a version that is not known to be safe.
            None => {
                let is_unreported = finding.component.is_some() && finding.installed.is_none();
                finding.verdict() == Unknown && (self.verdict == Affected || !is_unreported)
            }
            // A product that nodes do not report may go by the version of one that they do.
            part => {
                finding.component == part
                    || finding.component.is_none() && finding.verdict() == Unknown && self.verdict == Affected
            }
        }
    }
}

/// A row of `verdicts`.
#[derive(Serialize)]
struct Verdict {
    advisory_id: Uuid,
    stack_id: i64,
    verdict: AdvisoryVerdict,
    reason: String,
    judged: bool,
    severity: AdvisorySeverity,
    cves: Vec<String>,
    parts: BTreeMap<Component, AdvisoryVerdict>,
    component: Option<Component>,
    installed_version: Option<String>,
    fixed_version: Option<String>,
}

/// `rulings` are the newest first.
fn decide(advisory_id: Uuid, flaws: &[Flaw], rulings: &[Ruling], stack: &Stack) -> Verdict {
    let rulings: Vec<_> = rulings.iter().filter(|ruling| ruling.fits(stack)).collect();
    let assessment = berth_csaf::judge(flaws, &stack.software);
    let mut points: Vec<_> = (assessment.findings.iter())
        .map(|finding| {
            let ruling = rulings.iter().find(|ruling| ruling.decides(finding));
            let part = finding.component.or(ruling.and_then(|ruling| ruling.component));
            (ruling.map_or(finding.verdict(), |ruling| ruling.verdict), part, ruling, finding)
        })
        .collect();
    let open = || points.iter().filter(|point| point.0 != NotAffected).map(|point| point.3.flaw);
    let severity = open().map(|flaw| flaw.severity).max().unwrap_or(AdvisorySeverity::Low);
    let mut cves: Vec<_> = open().map(|flaw| flaw.id.clone()).collect();
    cves.dedup();

    // Each part's weightiest point comes first: the worst, an operator's, and the one that needs the latest fix.
    points.sort_by_key(|&(verdict, part, ruling, finding)| {
        (std::cmp::Reverse(verdict), ruling.is_none(), part.is_none(), part, std::cmp::Reverse(finding.fixed))
    });
    let (mut parts, mut reasons, mut seen) = (BTreeMap::new(), Vec::new(), Vec::new());
    let verdict = points.first().map_or(Unknown, |point| point.0);
    for &(own, part, ruling, finding) in &points {
        if seen.contains(&part) {
            continue;
        }
        let is_beside_the_point = part.is_none() && own == NotAffected && !seen.is_empty();
        seen.push(part);
        parts.extend(part.map(|part| (part, own)));
        let reason = ruling.map_or_else(
            || finding.to_string(),
            |ruling| format!("Judged by an operator: {}", ruling.reason),
        );
        if (own == verdict || own == Unknown) && !is_beside_the_point && !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    reasons.truncate(MAX_REASONS);
    let (component, fixed) = points.first().map_or((None, None), |point| (point.1, point.3.fixed));
    Verdict {
        advisory_id,
        stack_id: stack.id,
        verdict,
        reason: reasons.join(" "),
        judged: points.first().is_some_and(|point| point.2.is_some()),
        severity,
        cves,
        parts,
        component,
        installed_version: component.and_then(|part| stack.software.parts.get(&part)?.clone()),
        fixed_version: fixed.filter(|_| verdict != NotAffected).map(Version::to_string),
    }
}

/// Judges these stacks by one advisory or by all, and writes only what differs.
pub(crate) async fn renew(
    tx: &mut WriteTx,
    step: i64,
    advisory: Option<AdvisoryId>,
    stacks: &[Stack],
) -> Result<()> {
    let only = advisory.map(AdvisoryId::uuid);
    let advisories = sqlx::query!(
        r#"select id, flaws as "flaws: Json<Vec<Flaw>>" from advisories where not withdrawn and ($1::uuid is null or id = $1)"#,
        only
    );
    let advisories = advisories.fetch_all(tx.conn()).await?;
    if advisories.is_empty() && only.is_none() {
        return Ok(());
    }
    let all_rulings = sqlx::query_as!(
        Ruling,
        r#"select advisory_id, verdict as "verdict: _", reason, pool_id, component as "component: _",
                  installed_version as "installed_version: _"
           from judgements where not lapsed and ($1::uuid is null or advisory_id = $1) order by id desc"#,
        only
    );
    let mut rulings = HashMap::<_, Vec<_>>::new();
    for ruling in all_rulings.fetch_all(tx.conn()).await? {
        rulings.entry(ruling.advisory_id).or_default().push(ruling);
    }
    let mut verdicts = Vec::new();
    for advisory in &advisories {
        let rulings = rulings.get(&advisory.id).map_or(&[][..], Vec::as_slice);
        verdicts.extend(stacks.iter().map(|stack| decide(advisory.id, &advisory.flaws, rulings, stack)));
    }
    let verdicts = json!(verdicts);
    if only.is_some() {
        sqlx::query!(
            "update verdicts v set until_step = $3, until = $4
             where advisory_id = $2 and until_step is null and not exists (
                 select from jsonb_populate_recordset(null::verdicts, $1) n
                 where n.stack_id = v.stack_id
                   and (n.verdict, n.reason, n.judged, n.severity, n.cves, n.parts, n.component, n.fixed_version)
                       is not distinct from
                       (v.verdict, v.reason, v.judged, v.severity, v.cves, v.parts, v.component, v.fixed_version)
             )",
            verdicts,
            only,
            step,
            tx.now(),
        )
        .execute(tx.conn())
        .await?;
    }
    sqlx::query!(
        "insert into verdicts (advisory_id, stack_id, verdict, reason, judged, severity, cves, parts, component,
                               installed_version, fixed_version, from_step, since)
         select advisory_id, stack_id, verdict, reason, judged, severity, cves, parts, component, installed_version,
                fixed_version, $2, $3
         from jsonb_populate_recordset(null::verdicts, $1)
         on conflict do nothing",
        verdicts,
        step,
        tx.now(),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
