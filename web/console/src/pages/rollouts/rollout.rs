//! One rollout: its waves, its nodes, and the buttons that steer it.

use berth_wire::rollouts::{
    ResumeRollout, Rollout, RolloutNode, RolloutNodeFilter, RolloutState::*, UpdateStep,
};
use time::Duration;

use super::{LIST, path, title, waves};
use crate::pages::prelude::*;

const TABS: &[(&str, &str)] =
    &[("", "All"), ("waiting", "Waiting"), ("failed", "Failed"), ("skipped", "Skipped")];

pub async fn show(operator: Operator) -> Reply {
    let (compute, ctx, id) = (&operator.services.compute, &operator.ctx, operator.param("rollout")?);
    let (rollout, filter) =
        (compute.rollout(ctx, id).await?, read!(operator.form, RolloutNodeFilter { step })?);
    let listed = compute.rollout_nodes(ctx, id, &filter, &operator.paging()).await?;
    let first = compute.rollout_nodes(ctx, id, &RolloutNodeFilter::default(), WHOLE).await?;
    let mut drawn = first.items;
    // However large it is, the nodes that are out are drawn.
    for &step in UpdateStep::ALL.iter().filter(|step| step.is_out() && first.next_cursor.is_some()) {
        drawn.retain(|node| node.step != step);
        drawn.extend(
            compute.rollout_nodes(ctx, id, &RolloutNodeFilter { step: Some(step) }, WHOLE).await?.items,
        );
    }
    let page = || {
        let tone = if rollout.failed > 0 { Tone::Bad } else { Tone::Warning };
        let reason = rollout.state_reason.clone().map(|text| view! { <Notice tone=tone text=text /> });
        Page::new(title(&rollout))
            .under("Rollouts", LIST)
            .live()
            .badges(state(rollout.state))
            .actions(buttons(&operator, &rollout))
            .body(view! {
                {reason}
                <div class="split">
                    <div class="column">{waves::card(&rollout, &drawn)} {nodes(&listed)}</div>
                    <div class="column">{terms(&rollout)}</div>
                </div>
            })
    };
    operator.render(page).await
}

fn buttons(operator: &Operator, rollout: &Rollout) -> Vec<AnyView> {
    let button = |verb: &str, label, look, fields| {
        let (action, unless) = (format!("{}/{verb}", path(rollout)), operator.lacks(Permission::FleetManage));
        view! { <ActionButton action=action label=label look=look fields=fields unless=unless /> }.into_any()
    };
    let (state, failed) = (rollout.state, rollout.failed > 0);
    let can_go_back = match state {
        Running | Paused => !rollout.reverting,
        Done | Cancelled => rollout.updated > 0,
        RollingBack | Cancelling | RolledBack => false,
    };
    let skip = vec![("skip_failed", "true".to_owned())];
    let buttons = [
        matches!(state, Running | RollingBack).then(|| button("pause", "Pause", Look::Plain, Vec::new())),
        (state == Paused).then(|| {
            button("resume", if failed { "Try again" } else { "Resume" }, Look::Primary, Vec::new())
        }),
        (state == Paused && failed).then(|| button("resume", "Skip failed nodes", Look::Plain, skip)),
        can_go_back.then(|| button("roll-back", "Roll back", Look::Danger, Vec::new())),
        (state == Paused).then(|| button("cancel", "Cancel rollout", Look::Plain, Vec::new())),
    ];
    buttons.into_iter().flatten().collect()
}

fn nodes(page: &berth_wire::Page<RolloutNode>) -> AnyView {
    let table = Table::paged("Nodes", page)
        .keyed(|one| one.node.clone())
        .column("Node", |one| two_lines(link(paths::admin("nodes", &one.node), &one.node), one.note.clone()))
        .column("Step", |one| state(one.step))
        .wide()
        .number("Had", |one| one.previous_version.to_string())
        .number("Reports", |one| or_dash(one.reported_version.clone()))
        .or(
            view! { <Empty icon=LuServer title="No such nodes" text="None of its nodes is at that step." /> },
        );
    Card::new("Nodes").aside(view! { <Tabs name="step" label="Which nodes" tabs=TABS /> }).body(table)
}

fn terms(rollout: &Rollout) -> AnyView {
    let (terms, minutes) = (&rollout.terms, |minutes: i32| length(Duration::minutes(minutes.into())));
    let facts = Facts::new()
        .row("Installed by", terms.method.label())
        .row("Canary", count(terms.canary_nodes, "node"))
        .row("If it fails", if terms.roll_back_canary { "Roll back" } else { "Pause" })
        .row("Soak", minutes(terms.soak_minutes))
        .row("Out at once", count(terms.max_out, "node"))
        .row("Notice", minutes(terms.notice_hours * 60))
        .row("Window", minutes(terms.window_minutes))
        .row("To checkpoint", minutes(terms.checkpoint_minutes))
        .row("Reservations", if terms.break_promises { "May be left short" } else { "Kept" })
        .row("Deadline", when(terms.deadline))
        .row("Started", when(rollout.created_at))
        .maybe("Ended", rollout.ended_at.map(when))
        .row("Id", copyable(rollout.id, "rollout id"));
    Card::new("Terms").body(facts.view())
}

async fn report(operator: &Operator, result: Result<Rollout>, message: &str) -> Reply {
    operator.report(result, &paths::admin("rollouts", operator.param::<String>("rollout")?), message).await
}

pub async fn pause(operator: Operator) -> Reply {
    let paused =
        operator.services.compute.pause_rollout(&operator.writer()?, operator.param("rollout")?).await;
    report(&operator, paused, "Paused. The nodes that are being updated finish.").await
}

pub async fn resume(operator: Operator) -> Reply {
    let (id, request) = (operator.param("rollout")?, read!(operator.form, ResumeRollout { skip_failed })?);
    report(
        &operator,
        operator.services.compute.resume_rollout(&operator.writer()?, id, request).await,
        "Resumed.",
    )
    .await
}

pub async fn cancel(operator: Operator) -> Reply {
    let cancelled =
        operator.services.compute.cancel_rollout(&operator.writer()?, operator.param("rollout")?).await;
    report(&operator, cancelled, "Cancelled. Its nodes keep the versions that they have.").await
}

pub async fn roll_back(operator: Operator) -> Reply {
    let turned = operator.services.compute.roll_back(&operator.writer()?, operator.param("rollout")?).await;
    report(&operator, turned, "Each node that it changed is going back to its previous version.").await
}
