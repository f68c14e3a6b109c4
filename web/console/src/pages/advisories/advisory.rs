//! One advisory: how many nodes it touches, on which versions, and by when they are due.

use berth_wire::advisories::{Advisory, AdvisorySource, VersionFilter};

use super::{LIST, load, path, picture, severity, standing, tabs};
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let advisory = load(&operator).await?;
    let filter = VersionFilter { advisory: Some(advisory.id.into()) };
    let versions = operator.services.advisories.versions(&operator.ctx, &filter).await?;
    let tab = tabs::Tab::load(&operator, &advisory).await?;
    let rollout = crate::pages::rollouts::remedy::form_for(&operator, &advisory).await?;
    let page = || {
        let (here, unless) = (path(&advisory), operator.lacks(Permission::FleetManage));
        let middle = view! { <div class="halves">{picture::card(&versions)} {details(&advisory)}</div> };
        Page::new(&advisory.title)
            .under("Advisories", LIST)
            .live()
            .badges(standing(&advisory))
            .actions(view! {
                <LinkButton href=format!("{here}/withdraw") label="Withdraw" icon=LuTrash2 look=Look::Danger unless=unless.clone() />
                <LinkButton href=format!("{here}/judge") label="Record a judgement" icon=LuPencil unless=unless.clone() />
                {rollout.map(|href| view! {
                    <LinkButton href=href label="Roll out the fix" icon=LuRefreshCw look=Look::Primary unless=unless />
                })}
            })
            .body((figures(&advisory), middle.into_any(), tab.view(&operator, &advisory)))
    };
    operator.render(page).await
}

fn figures(advisory: &Advisory) -> AnyView {
    let (nodes, now) = (advisory.exposure, scene().now);
    let (deadline, note) = match advisory.deadline {
        Some(time) if time < now => (local_date(time), format!("Overdue by {}", duration(now - time))),
        Some(time) => (local_date(time), format!("{} left", duration(time - now))),
        None => ("None".to_owned(), "No node is affected or unknown".to_owned()),
    };
    view! {
        <dl class="stats">
            <Stat label="Affected" value=grouped(nodes.affected) note="Nodes to patch" />
            <Stat label="Unknown" value=grouped(nodes.unknown) note="Nodes to judge or to patch" />
            <Stat label="Not affected" value=grouped(nodes.not_affected) note="Nodes that need nothing" />
            <Stat label="Deadline" value=deadline note=note />
        </dl>
    }
    .into_any()
}

fn details(advisory: &Advisory) -> AnyView {
    let source = match advisory.source {
        AdvisorySource::Upload => "Uploaded",
        AdvisorySource::Feed => "From a feed",
        AdvisorySource::Folder => "From the folder",
        AdvisorySource::Hand => "Entered by hand",
    };
    let flaws = view! { <div class="breaks">{joined(&advisory.cves)}</div> };
    let facts = Facts::new()
        .row("Bulletin", format!("{}, revision {}", advisory.name, advisory.revision))
        .row("Publisher", advisory.publisher.clone())
        .row("Severity", severity(advisory.severity))
        .or_dash("Released", advisory.released_at.map(local_date))
        .row(source, when(advisory.imported_at))
        .row("Flaws", disclosure(count(advisory.cves.len(), "flaw"), flaws));
    Card::new("Details").body(facts.view())
}
