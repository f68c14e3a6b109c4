//! The org's budgets.

use super::overview::{meter, whose};
use crate::pages::prelude::*;

pub async fn show(tenant: Tenant) -> Reply {
    let (spending, budgets) = tenant.services.compute.spending_at_a_glance(&tenant.ctx, &tenant.org).await?;
    let (paths, unless, standing) =
        (tenant.paths(), tenant.lacks(Permission::BillingManage), &spending.standing);
    let page = || {
        let table = Sorted::all(&budgets)
            .named(whose)
            .by("This month", |budget| budget.spent)
            .by("Forecast", |budget| budget.forecast)
            .table("Budgets")
            .keyed(|budget| budget.id)
            .column("This month", |budget| meter(whose(budget), budget))
            .wide()
            .number("Forecast", |budget| money(budget.forecast, budget.currency))
            .wide()
            .column("Alerts at", |budget| or_dash(joined(budget.alert_percents.iter().map(|percent| format!("{percent}%")))))
            .wide()
            .column("When reached", |budget| if budget.hard_stop { "Stops instances" } else { "Stops nothing" })
            .actions(|budget| {
                let href = format!("{}/{}", paths.budgets(), budget.id);
                view! { <LinkButton href=href label="Edit" look=Look::Quiet unless=unless.clone() /> }
            })
            .or(view! {
                <Empty icon=LuPiggyBank title="No budgets" text="Set one to be told, or stopped, before a month costs too much." />
            });
        let money = |amount| money(amount, standing.currency);
        let left = standing.available.map(|left| {
            let note = standing.runs_out_at.map_or_else(
                || "After what has accrued, with tax".to_owned(),
                |time| format!("Lasts until {}", exact_time(time)),
            );
            view! { <Stat label="Left to spend" value=money(left) note=note /> }
        });
        let href = format!("{}/new-budget", paths.home());
        Page::new("Budgets")
            .live()
            .lede("Limits on a calendar month's usage, before tax and credits.")
            .actions(view! { <LinkButton href=href label="New budget" icon=LuPlus look=Look::Primary unless=unless.clone() /> })
            .body(view! {
                <dl class="stats">
                    <Stat label="Spent this month" value=money(spending.spent) note=format!("{} an hour now", price(spending.hourly_rate, standing.currency)) />
                    <Stat label="Forecast" value=money(spending.forecast) note="If what runs now goes on" />
                    {left}
                </dl>
                {table}
            })
    };
    tenant.render(page).await
}
