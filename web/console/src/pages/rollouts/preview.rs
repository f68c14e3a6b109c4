//! What the rollout in the form would do.

use berth_wire::rollouts::{LeftOut, RolloutPreview, TouchedReservation, TouchedTenant};

use crate::pages::{capacity::selling, prelude::*};

/// More would bury the button. The API has all.
const SHOWN: usize = 12;

pub fn view(operator: &Operator, preview: Option<Result<RolloutPreview>>) -> AnyView {
    let body = match preview {
        None => {
            view! { <Notice text="Give a version to see whom it touches, and how long it should take." /> }
                .into_any()
        }
        Some(Err(refusal)) => view! { <Notice tone=Tone::Warning text=refusal.to_string() /> }.into_any(),
        Some(Ok(preview)) => {
            let warn = |text: &String| view! { <Notice tone=Tone::Warning text=text.clone() /> };
            (facts(operator, &preview), preview.warnings.iter().map(warn).collect_view()).into_any()
        }
    };
    view! { <div id="rollout-preview" class="column" data-live="">{body}</div> }.into_any()
}

fn facts(operator: &Operator, preview: &RolloutPreview) -> AnyView {
    let tenant = |one: &TouchedTenant| {
        let clusters =
            if one.clusters > 0 { format!(", {}", count(one.clusters, "cluster")) } else { String::new() };
        let what = format!("{} on {}{clusters}", count(one.instances, "instance"), count(one.nodes, "node"));
        two_lines(one.org.clone(), Some(what))
    };
    let reservation = |one: &TouchedReservation| {
        two_lines(
            selling::named(operator, &one.org, one.reservation_id, &one.reservation),
            Some(count(one.nodes, "node")),
        )
    };
    let left_out = |one: &LeftOut| two_lines(count(one.count, "node"), Some(one.reason.clone()));
    let end = preview.expected_end;
    let facts = Facts::new()
        .row("Nodes", format!("{}, of which {} idle", grouped(preview.nodes), grouped(preview.idle)))
        .row("Out at once", grouped(preview.terms.max_out))
        .row("Windows", grouped(preview.windows))
        .maybe("Held up", (preview.held_up > 0).then(|| count(preview.held_up, "node")))
        .row(
            "Should take",
            two_lines(
                duration(end - operator.now()),
                Some(format!("Until {}", minute(end.truncate_to_minute()))),
            ),
        )
        .or_dash("Tenants", some(&preview.tenants, tenant))
        .or_dash("Reservations", some(&preview.reservations, reservation))
        .maybe("Left out", some(&preview.left_out, left_out));
    Card::new("Preview").note("If the fleet stays as it is.").body(facts.view())
}

fn some<T>(items: &[T], show: impl Fn(&T) -> AnyView) -> Option<AnyView> {
    let rest = (items.len() > SHOWN).then(|| format!("and {} more", grouped(items.len() - SHOWN)));
    (!items.is_empty()).then(|| (items.iter().take(SHOWN).map(show).collect_view(), rest).into_any())
}
