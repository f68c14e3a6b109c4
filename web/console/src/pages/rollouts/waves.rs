//! A rollout's nodes, drawn wave by wave.

use std::collections::BTreeMap;

use berth_wire::rollouts::{Rollout, RolloutNode, UpdateStep};
use time::OffsetDateTime;

use super::{bar, shares};
use crate::pages::prelude::*;

/// Of one row.
const TILES: usize = 60;

/// In the order in which they happen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Wave(i32),
    Window(OffsetDateTime),
    Waiting,
    Untouched,
}

pub fn card(rollout: &Rollout, nodes: &[RolloutNode]) -> AnyView {
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for node in nodes {
        let row = node.wave.map(Row::Wave).or(node.window_starts_at.map(Row::Window));
        let rest = if node.step == UpdateStep::Waiting { Row::Waiting } else { Row::Untouched };
        rows.entry(row.unwrap_or(rest)).or_default().push(node);
    }
    let rows = rows.into_iter().map(|(row, nodes)| draw(rollout, row, &nodes)).collect_view();
    let legend = shares(rollout).into_iter().filter(|share| share.2 > 0);
    let legend =
        legend.map(|(class, words, nodes)| (class, format!("{words}: {}", grouped(nodes)))).collect();
    let all = count(rollout.nodes, "node");
    let note = if nodes.len() < rollout.nodes as usize {
        format!("{all}, of which {} are drawn.", nodes.len())
    } else {
        all
    };
    Card::new("Waves").note(note).body(view! {
        <div class="column">{bar(rollout)} <Legend entries=legend /> <ol class="waves">{rows}</ol></div>
    })
}

fn draw(rollout: &Rollout, row: Row, nodes: &[&RolloutNode]) -> AnyView {
    let (name, note) = match row {
        Row::Wave(0) => (
            "Canary".to_owned(),
            rollout.soak_ends_at.map(|end| format!("Soaks until {}", minute(end.truncate_to_minute()))),
        ),
        Row::Wave(number) => (format!("Wave {number}"), None),
        Row::Window(start) => ("Window".to_owned(), Some(minute(start))),
        Row::Waiting => ("To come".to_owned(), None),
        Row::Untouched => ("In no wave".to_owned(), None),
    };
    let tile = |node: &&RolloutNode| {
        view! {
            <a class=node.step.tone().class() href=paths::admin("nodes", &node.node)>
                {two_lines(node.node.clone(), Some(node.step.label().to_owned()))}
            </a>
        }
    };
    let rest = (nodes.len() > TILES)
        .then(|| view! { <span>{format!("and {} more", grouped(nodes.len() - TILES))}</span> });
    view! {
        <li>
            {two_lines(strong(name), note.or_else(|| Some(count(nodes.len(), "node"))))}
            <div class="tiles">{nodes.iter().take(TILES).map(tile).collect_view()} {rest}</div>
        </li>
    }
    .into_any()
}
