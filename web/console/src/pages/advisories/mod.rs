//! Security advisories, for operators: which nodes they touch, by when to patch, and what pools should run.

mod advisory;
mod baseline;
mod deadlines;
mod enter;
mod feeds;
mod flaws;
mod import;
mod judge;
mod list;
mod picture;
mod tabs;
mod withdraw;

use berth_types::{AdvisorySeverity, AdvisoryVerdict, Component};
use berth_wire::advisories::{Advisory, AdvisoryFilter, NodeExposure};

use crate::{
    pages::{prelude::*, shared::attention::Attention},
    routes::{Route, routes},
};

const LIST: &str = "/admin/advisories";

pub fn table() -> Vec<Route> {
    routes! {
        page "/admin/advisories" => list,
        form "/admin/import-advisory" => import,
        form "/admin/new-advisory" => enter,
        page "/admin/advisories/{advisory}" => advisory,
        form "/admin/advisories/{advisory}/judge" => judge,
        post "/admin/advisories/{advisory}/judgements/{judgement}/delete" => judge::retract,
        page "/admin/advisories/{advisory}/nodes/{node}" => flaws,
        form "/admin/advisories/{advisory}/withdraw" => withdraw,
        form "/admin/new-feed" => feeds,
        post "/admin/feeds/{feed}/check" => feeds::check,
        post "/admin/feeds/{feed}/delete" => feeds::delete,
        form "/admin/patch-deadlines" => deadlines,
        form "/admin/pools/{pool}/baseline" => baseline,
    }
}

pub async fn add_attention(operator: &Operator, attention: &mut Attention) -> Result<()> {
    let (service, ctx) = (&operator.services.advisories, &operator.ctx);
    let open = service.advisories(ctx, &AdvisoryFilter { open: Some(true) }, WHOLE).await?.items;
    if let Some(first) = open.iter().min_by_key(|advisory| advisory.deadline) {
        let (href, title) = match open.len() {
            1 => (path(first), format!("The advisory {} is open", first.name)),
            many => (format!("{LIST}?tab=open"), format!("{} advisories are open", grouped(many))),
        };
        let (tone, words) = if first.overdue { (Tone::Bad, "was") } else { (Tone::Warning, "is") };
        attention.add(
            tone,
            href,
            title,
            first.deadline.map(|time| format!("{} {words} due on {}.", first.title, local_date(time))),
        );
    }
    for feed in service.feeds(ctx).await? {
        if let Some(problem) = feed.problems.into_iter().next() {
            let title = format!("The advisory feed {} has a problem", feed.name);
            attention.add(Tone::Warning, format!("{LIST}?tab=feeds"), title, Some(problem));
        }
    }
    Ok(())
}

/// For a node's page.
pub fn exposures(exposures: &[NodeExposure]) -> AnyView {
    let outcome = |one: &NodeExposure| match (one.patched_at, one.ended_at) {
        (Some(_), _) => view! { <Badge tone=Tone::Good text="Patched" /> }.into_any(),
        (None, Some(_)) => view! { <Badge text="Ended" /> }.into_any(),
        (None, None) => verdict(one.verdict),
    };
    let title = |one: &NodeExposure| match one.ended_at {
        None => link(paths::admin("advisories", one.advisory), &one.title),
        Some(_) => strong(&one.title),
    };
    Table::new("Exposures", exposures)
        .column("Advisory", |one| two_lines(title(one), part(one.component, one.installed_version.as_deref())))
        .column("State", outcome)
        .wide()
        .column("Severity", |one| severity(one.severity))
        .wide()
        .column("Since", |one| when(one.since))
        .wide()
        .column("Deadline", |one| when(one.deadline))
        .wide()
        .column("Ended", |one| or_dash(one.ended_at.map(when)))
        .or(view! { <Empty icon=LuShieldCheck title="No exposures" text="No imported advisory has touched this node." /> })
}

fn path(advisory: &Advisory) -> String {
    paths::admin("advisories", advisory.id)
}

async fn load(operator: &Operator) -> Result<Advisory> {
    operator.services.advisories.advisory(&operator.ctx, &operator.param("advisory")?).await
}

/// The advisory of the address, for a page that changes it.
async fn to_manage(operator: &Operator) -> Result<Advisory> {
    operator.require(Permission::FleetManage)?;
    load(operator).await
}

fn page_under(title: &str, advisory: &Advisory) -> Page {
    Page::new(title).under("Advisories", LIST).under(&advisory.name, path(advisory))
}

fn badge(tone: Tone, text: &str) -> AnyView {
    view! { <Badge tone=tone text=text /> }.into_any()
}

/// The worst that can be said of it.
fn standing(advisory: &Advisory) -> AnyView {
    match (advisory.overdue, advisory.exposure.affected, advisory.exposure.unknown) {
        (true, ..) => badge(Tone::Bad, "Overdue"),
        (_, 1.., _) => badge(Tone::Bad, "Exposed"),
        (_, _, 1..) => badge(Tone::Warning, "Needs judgement"),
        _ => badge(Tone::Good, "Clear"),
    }
}

fn verdict(verdict: AdvisoryVerdict) -> AnyView {
    match verdict {
        AdvisoryVerdict::Affected => badge(Tone::Bad, "Affected"),
        AdvisoryVerdict::Unknown => badge(Tone::Warning, "Unknown"),
        AdvisoryVerdict::NotAffected => badge(Tone::Good, "Not affected"),
    }
}

fn severity(severity: AdvisorySeverity) -> String {
    sentence_case(severity.as_str())
}

/// `GPU driver 580.105.08`.
fn part(component: Option<Component>, version: Option<&str>) -> Option<String> {
    component.map(|component| {
        format!("{} {}", component.title(), version.unwrap_or_default()).trim_end().to_owned()
    })
}

fn part_choices() -> Vec<Choice> {
    Component::ALL.iter().map(|part| Choice::new(part, part.title())).collect()
}
