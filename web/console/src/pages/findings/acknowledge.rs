//! Acknowledging several findings with one note.

use berth_types::FindingId;
use berth_wire::findings::{AcknowledgeFinding, SecurityFinding};

use super::LIST;
use crate::pages::{
    prelude::*,
    shared::several::{self, Question, Row, Stakes, Tally},
};

/// Who may acknowledge a finding depends on its kind, so that is checked for each.
async fn ticked(operator: &Operator) -> Result<Vec<SecurityFinding>> {
    let mut findings = Vec::new();
    for id in several::ids::<FindingId>(operator)? {
        findings.extend(several::still_there(operator.services.compute.finding(&operator.ctx, id).await)?);
    }
    Ok(findings)
}

pub async fn show(operator: Operator) -> Reply {
    let findings = ticked(&operator).await?;
    let effect = "They leave the list. If one happens again, that is a new finding.";
    let row = |one: &SecurityFinding| Row {
        id: one.id.to_string(),
        name: one.subject.clone(),
        state: state(one.state),
    };
    let question = Question {
        verb: "Acknowledge",
        noun: "finding",
        list: ("Findings", LIST.to_owned()),
        effect,
        stakes: Stakes::None,
    };
    let note =
        || view! { <Input name="note" label="Note" hint="What it was, or what has been done." /> }.into_any();
    operator.render(|| question.page(findings.iter().map(row).collect(), note)).await
}

pub async fn submit(mut operator: Operator) -> Reply {
    let request = read!(operator.form, AcknowledgeFinding { note });
    let Some(request) = operator.attempt(request)? else { return show(operator).await };
    let mut tally = Tally::default();
    for SecurityFinding { id, subject, .. } in ticked(&operator).await? {
        let ctx = operator.writer_for(id)?;
        tally
            .add(&subject, operator.services.compute.acknowledge_finding(&ctx, id, request.clone()).await)?;
    }
    tally.report(&operator, LIST, "Acknowledged", "finding").await
}
