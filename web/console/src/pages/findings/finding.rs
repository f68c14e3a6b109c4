//! One finding, and the form that acknowledges it.

use berth_compute::keeper_of;
use berth_wire::findings::{AcknowledgeFinding, SecurityFinding};

use super::LIST;
use crate::pages::prelude::*;

fn request(visit: &Visit) -> Result<AcknowledgeFinding> {
    read!(visit.form, AcknowledgeFinding { note })
}

pub async fn show(operator: Operator) -> Reply {
    let finding = operator.services.compute.finding(&operator.ctx, operator.param("finding")?).await?;
    let page = || {
        let suspend = finding.org.as_ref().map(|org| {
            let (href, unless) =
                (format!("{}/suspend", paths::admin("orgs", org)), operator.lacks(Permission::FinanceManage));
            view! { <LinkButton href=href label="Suspend org" icon=LuBan unless=unless /> }
        });
        Page::new(finding.kind.label())
            .under("Findings", LIST)
            .narrow()
            .badges(state(finding.state))
            .actions(suspend)
            .body((details(&operator, &finding), acknowledgement(&operator, &finding)))
    };
    operator.render(page).await
}

fn details(operator: &Operator, finding: &SecurityFinding) -> AnyView {
    let wrapped = |text: &str| view! { <div class="breaks">{text.to_owned()}</div> };
    let linked = |list, name: &String| link(paths::admin(list, name), name);
    let org = finding.org.as_ref().map(|org| match operator.lacks(Permission::OrgRead) {
        None => linked("orgs", org),
        Some(_) => org.clone().into_any(),
    });
    let facts = Facts::new()
        .row("Subject", wrapped(&finding.subject))
        .row("Detail", wrapped(&finding.detail))
        .maybe("Cluster", finding.cluster.as_ref().map(|cluster| linked("clusters", cluster)))
        .maybe("Node", finding.node.as_ref().map(|node| linked("nodes", node)))
        .maybe("Org", org)
        .row("First seen", exact_time(finding.first_seen_at))
        .row("Last seen", exact_time(finding.last_seen_at))
        .row("Times", grouped(finding.times))
        .maybe(
            "Acknowledged",
            finding.acknowledged_at.map(|time| two_lines(exact_time(time), finding.acknowledged_by.clone())),
        )
        .maybe("Note", finding.note.as_deref().map(wrapped))
        .row("Id", copyable(finding.id, "finding id"));
    Card::new("What was seen").body(facts.view())
}

/// A refusal needs its form, even if someone else has acknowledged the finding meanwhile.
fn acknowledgement(operator: &Operator, finding: &SecurityFinding) -> Option<AnyView> {
    (finding.acknowledged_at.is_none() || operator.form.refusal.is_some()).then(|| {
        let summary = operator.same_request(
            &format!("{}/acknowledge", paths::admin("findings", finding.id)),
            request(operator),
        );
        Card::new("When you have seen to it")
            .note("It then leaves the list. If it happens again, that is a new finding.")
            .body(view! {
                <PostForm submit="Acknowledge" summary=summary unless=operator.lacks(keeper_of(finding.kind))>
                    <Input name="note" label="Note" hint="What it was, or what has been done." />
                </PostForm>
            })
    })
}

pub async fn submit(mut operator: Operator) -> Reply {
    let id = operator.param("finding")?;
    operator.require(keeper_of(operator.services.compute.finding(&operator.ctx, id).await?.kind))?;
    let acknowledged = async {
        operator.services.compute.acknowledge_finding(&operator.writer()?, id, request(&operator)?).await
    }
    .await;
    let Some(_) = operator.accept(acknowledged)? else { return show(operator).await };
    operator.done(LIST, "Acknowledged the finding.").await
}
