//! The rollouts.

use super::{NEW, bar, path, title};
use crate::pages::prelude::*;

pub async fn show(operator: Operator) -> Reply {
    let rollouts = operator.services.compute.rollouts(&operator.ctx, &operator.sortable_paging()).await?;
    let page = || {
        let text =
            "Start one to bring nodes to another driver or container toolkit. You see first whom it touches.";
        let table = Sorted::page(&rollouts)
            .by("State", |one| one.state)
            .by("Started", |one| one.created_at)
            .by("Deadline", |one| one.terms.deadline)
            .table("Rollouts")
            .keyed(|one| one.id)
            .column("Target", |one| {
                two_lines(link(path(one), title(one)), Some(one.terms.method.label().to_owned()))
            })
            .column("State", |one| state(one.state))
            .wide()
            .column("Progress", bar)
            .number("Updated", |one| format!("{} of {}", grouped(one.updated), grouped(one.nodes)))
            .wide()
            .number("Started", |one| when(one.created_at))
            .wide()
            .number("Deadline", |one| when(one.terms.deadline))
            .or(view! { <Empty icon=LuRefreshCw title="No rollouts" text=text /> });
        let unless = operator.lacks(Permission::FleetManage);
        Page::new("Rollouts")
            .live()
            .lede("Updates of drivers and toolkits: a canary, a soak, and then waves.")
            .actions(view! {
                <LinkButton href="/admin/nodes?colour=driver" label="Nodes by driver" icon=LuServer />
                <LinkButton href=NEW label="New rollout" icon=LuPlus look=Look::Primary unless=unless />
            })
            .body(table)
    };
    operator.render(page).await
}
