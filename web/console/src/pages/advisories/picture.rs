//! Nodes by version: a bar for each version of each part, coloured by verdict.

use berth_wire::advisories::{ExposureCounts, VersionCount};

use crate::pages::prelude::*;

fn total(nodes: ExposureCounts) -> i32 {
    nodes.affected + nodes.unknown + nodes.not_affected
}

fn bar(version: &VersionCount, fleet: i32) -> AnyView {
    let nodes = version.nodes;
    let notes = [(nodes.affected, "affected"), (nodes.unknown, "unknown")];
    let notes =
        notes.iter().filter(|note| note.0 > 0).map(|(nodes, word)| format!("{} {word}", grouped(*nodes)));
    let figures = joined([count(total(nodes), "node")].into_iter().chain(notes));
    let parts = vec![
        ("affected", nodes.affected),
        ("uncertain", nodes.unknown),
        ("unaffected", nodes.not_affected),
        ("rest", fleet - total(nodes)),
    ];
    view! {
        <div class="meter">
            <span>{version.installed_version.clone().unwrap_or_else(|| "Not known".to_owned())}</span>
            <span class="figures">{figures}</span>
            <Stack parts=parts />
        </div>
    }
    .into_any()
}

/// Nothing if there are no versions to show.
pub(super) fn card(versions: &[VersionCount]) -> Option<AnyView> {
    let parts = || versions.chunk_by(|one, other| one.component == other.component);
    let fleet = parts().map(|part| part.iter().map(|version| total(version.nodes)).sum::<i32>()).max()?;
    let parts = parts().map(|part| {
        let bars = part.iter().map(|version| bar(version, fleet)).collect_view();
        view! { <div><h3>{part[0].component.title()}</h3> {bars}</div> }.into_any()
    });
    let legend = [("affected", "Affected"), ("uncertain", "Unknown"), ("unaffected", "Not affected")];
    let legend = Vec::from(legend.map(|(class, words)| (class, words.to_owned())));
    let body = view! { <div class="versions">{parts.collect_view()}</div> };
    Some(Card::new("Nodes by version").aside(view! { <Legend entries=legend /> }).body(body))
}
