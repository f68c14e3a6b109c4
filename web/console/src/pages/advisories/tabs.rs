//! The lists on an advisory's page.

use berth_wire::{
    advisories::{Advisory, AdvisoryNode, AdvisoryNodeFilter, Judgement},
    audit::TimelineEntry,
};

use super::{badge, part, path, verdict};
use crate::pages::{prelude::*, shared::timeline};

const TABS: &[(&str, &str)] = &[
    ("nodes", "All nodes"),
    ("affected", "Affected"),
    ("unknown", "Unknown"),
    ("judgements", "Judgements"),
    ("history", "History"),
];

pub(super) enum Tab {
    Nodes(berth_wire::Page<AdvisoryNode>),
    Judgements(Vec<Judgement>),
    History(Vec<TimelineEntry>),
}

impl Tab {
    pub(super) async fn load(operator: &Operator, advisory: &Advisory) -> Result<Self> {
        let (service, ctx, id) = (&operator.services.advisories, &operator.ctx, &advisory.id.into());
        Ok(match operator.form.value("tab") {
            Some("judgements") => Self::Judgements(service.judgements(ctx, id).await?),
            Some("history") => Self::History(service.timeline(ctx, id).await?),
            tab => {
                let filter = AdvisoryNodeFilter { verdict: tab.and_then(|tab| tab.parse().ok()) };
                Self::Nodes(service.nodes(ctx, id, &filter, &operator.paging()).await?)
            }
        })
    }

    pub(super) fn view(&self, operator: &Operator, advisory: &Advisory) -> AnyView {
        let here = path(advisory);
        let empty = |title, text: &'static str| view! { <Empty icon=LuShieldCheck title=title text=text /> };
        let body = match self {
            Self::Nodes(nodes) => Table::paged("Nodes", nodes)
                .keyed(|node| node.id)
                .column("Node", |node| {
                    let name = link(format!("{here}/nodes/{}", node.name), &node.name);
                    two_lines(
                        view! { <span class="inline">{name} <Simulated when=node.simulated /></span> },
                        Some(node.pool.clone()),
                    )
                })
                .column("Verdict", |node| verdict(node.verdict))
                .wide()
                .column("Reason", |node| view! { <div class="breaks">{node.reason.clone()}</div> })
                .wide()
                .column("Fixed in", |node| or_dash(node.fixed_version.clone()))
                .or(empty("No such nodes", "A node is judged once its agent has reported.")),
            Self::Judgements(judgements) => Table::new("Judgements", judgements)
                .column("Reason, and for which nodes", |one| two_lines(one.reason.clone(), Some(scope(one))))
                .column("Verdict", |one| {
                    if one.lapsed { badge(Tone::Plain, "Lapsed") } else { verdict(one.verdict) }
                })
                .wide()
                .column("Recorded", |one| when(one.created_at))
                .actions(|one| {
                    let (action, unless) = (
                        format!("{here}/judgements/{}/delete", one.id),
                        operator.lacks(Permission::FleetManage),
                    );
                    view! { <ActionButton action=action label="Retract" unless=unless /> }
                })
                .or(empty("No judgements", "Record one where the bulletin cannot be read, or is wrong.")),
            Self::History(history) => Card::new("History").body(timeline::of_actions(history, happening)),
        };
        (view! { <Tabs name="tab" label="Parts of the advisory" tabs=TABS /> }, body).into_any()
    }
}

fn scope(judgement: &Judgement) -> String {
    let version = judgement.installed_version.as_ref().map(|version| version.as_str());
    let nodes = part(judgement.component, version)
        .map_or("Nodes that are unknown".to_owned(), |part| format!("Nodes with {part}"));
    judgement.pool.as_ref().map_or_else(|| nodes.clone(), |pool| format!("{nodes} in {pool}"))
}

fn happening(action: &str) -> String {
    let words = match action {
        "alert" => "Operators alerted",
        "close" => "No node is exposed any more",
        "import" => "Imported",
        "judge" => "Judgement recorded",
        "retract" => "Judgement retracted",
        "revise" => "Revised",
        "withdraw" => "Withdrawn",
        other => other,
    };
    words.to_owned()
}
