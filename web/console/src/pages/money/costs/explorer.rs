//! Where the org's money goes: by project, offering, person or label, and on idle GPUs.

use berth_types::{Amount, Currency};
use berth_wire::costs::{CostGroup, CostQuery, Costs, Dimension, Period};
use time::Duration;

use super::period;
use crate::pages::prelude::*;

/// In the parameter `by`, a label's key follows it.
const LABEL: &str = "label:";

fn query(visit: &Visit) -> Result<CostQuery> {
    let (Period { from, through }, form) = (period(visit)?, &visit.form);
    let by = form.given("by").unwrap_or("project");
    let unknown = |error: berth_types::ParseError| berth_kernel::Error::invalid("by", error.to_string());
    let key = by.strip_prefix(LABEL).map(str::parse).transpose().map_err(unknown)?;
    Ok(CostQuery {
        from,
        through,
        by: Some(if key.is_some() { Dimension::Label } else { by.parse().map_err(unknown)? }),
        key,
        project: form.get("project")?,
        offering: form.get("offering")?,
        person: form.get("person")?,
        label: form.get("label")?,
    })
}

pub async fn show(mut tenant: Tenant) -> Reply {
    tenant.require(Permission::UsageRead)?;
    let answer = async {
        let query = query(&tenant)?;
        Ok((tenant.services.compute.costs(&tenant.ctx, &tenant.org, &query).await?, query))
    }
    .await;
    let answer = tenant.attempt(answer)?;
    let mut keys = Vec::new();
    if let Some((costs, query)) = &answer {
        tenant.form.prefill("from", [costs.from]);
        tenant.form.prefill("through", [costs.through]);
        keys.extend(
            costs.label_keys.iter().chain(query.key.iter().filter(|key| !costs.label_keys.contains(key))),
        );
    }
    let groupings = ["project", "offering", "person"].map(|by| Choice::new(by, format!("By {by}")));
    let labels = keys.iter().map(|key| Choice::new(format!("{LABEL}{key}"), format!("By label {key}")));
    let groupings = groupings.into_iter().chain(labels).collect();
    let projects =
        tenant.projects.iter().filter(|project| tenant.holds_in(Permission::UsageRead, project.id));
    let projects = with_unlisted(
        choices(projects.map(|project| &project.name)),
        &tenant.form.values("project"),
        "Deleted",
    );
    let page = || {
        let report = answer.as_ref().map(|(costs, query)| {
            view! { <dl class="stats">{stats(costs)}</dl> {spend(costs, query)} {idle(&tenant, costs)} }
        });
        Page::new("Cost explorer")
            .lede("Usage at your prices, before credits and tax. Days are in UTC.")
            .body(view! {
                <Filters>
                    <DayFilter name="from" label="From" />
                    <DayFilter name="through" label="Through" />
                    <PickFilter name="by" label="Group" choices=groupings />
                    <PickFilter name="project" label="Project" any="All projects" choices=projects />
                    <SearchFilter name="offering" label="Offering" />
                    <SearchFilter name="person" label="Person's address" />
                    <SearchFilter name="label" label="Label, as key=value" />
                </Filters>
                <FilterErrors />
                {report}
            })
    };
    tenant.render(page).await
}

fn change(group: &CostGroup, currency: Currency) -> String {
    let (now, before) = (group.amount.payable(currency), group.previous_amount.payable(currency));
    match (now - before).decimal() {
        change if change.is_zero() => "No change".to_owned(),
        _ if before.is_zero() => "New".to_owned(),
        change => format!(
            "{}{}",
            if change.is_sign_positive() { "+" } else { "−" },
            percent(change.abs(), before.decimal())
        ),
    }
}

fn stats(costs: &Costs) -> AnyView {
    let Costs { total, currency, idle, .. } = costs;
    let (days, hours) =
        ((costs.from.midnight() - costs.previous_from.midnight()).whole_days(), gpu_hours(total.gpu_seconds));
    let before = format!("The same time from {}", date(costs.previous_from.midnight()));
    let share =
        format!("Readings cover {} of GPU time", percent(idle.measured_gpu_seconds, total.gpu_seconds));
    view! {
        <Stat label="Spend" value=money(total.amount, *currency) note=format!("{hours} GPU-hours in {}", count(days, "day")) />
        <Stat label="The period before" value=money(total.previous_amount, *currency) note=before />
        <Stat label="Change" value=change(total, *currency) note=money(total.amount - total.previous_amount, *currency) />
        <Stat label="Idle GPUs" value=money(total.idle_amount, *currency) note=share />
    }
    .into_any()
}

fn spend(costs: &Costs, query: &CostQuery) -> AnyView {
    if costs.groups.is_empty() {
        let text = "Choose other days, or clear the filters.";
        return Card::new("Daily spend")
            .body(view! { <Empty icon=LuChartColumn title="No usage" text=text /> });
    }
    let by = query.by.unwrap_or(Dimension::Project);
    let (head, unnamed) = match &query.key {
        Some(key) => (format!("Label {key}"), format!("No {key}")),
        None => (sentence_case(by.as_str()), "Unknown".to_owned()),
    };
    let named =
        costs.groups.iter().map(|group| (group.name.clone().unwrap_or_else(|| unnamed.clone()), group));
    let groups: Vec<_> = named.chain(costs.others.iter().map(|rest| ("The rest".to_owned(), rest))).collect();
    let points = groups.iter().flat_map(|(name, group)| {
        group.by_day.iter().map(|day| (day.day.midnight(), name.clone(), day.amount))
    });
    let chart = DailyChart::new(costs.from.midnight(), costs.currency, points)
        .until(costs.through.midnight() + Duration::DAY);

    let narrowed = |(name, group): &(String, &CostGroup)| {
        let value = query.key.as_ref().map_or_else(|| name.clone(), |key| format!("{key}={name}"));
        let text = view! { <span class="breaks">{name.clone()}</span> };
        match group.name {
            Some(_) => view! { <a href=scene().href_with(by.as_str(), Some(&value))>{text}</a> }.into_any(),
            None => text.into_any(),
        }
    };
    let cost = |amount: Amount| money(amount, costs.currency);
    let table = Sorted::all(&groups)
        .by("GPU-hours", |row| row.1.gpu_seconds)
        .by("Idle", |row| row.1.idle_amount)
        .by("Before", |row| row.1.previous_amount)
        .by("Change", |row| row.1.amount - row.1.previous_amount)
        .by("Cost", |row| row.1.amount)
        .table("Costs by group")
        .column(&head, narrowed)
        .wide()
        .number("GPU-hours", |row| gpu_hours(row.1.gpu_seconds))
        .wide()
        .number("Idle", |row| cost(row.1.idle_amount))
        .wide()
        .number("Before", |row| cost(row.1.previous_amount))
        .number("Change", |row| {
            let by = row.1.amount.payable(costs.currency) - row.1.previous_amount.payable(costs.currency);
            two_lines(change(row.1, costs.currency), (!by.is_zero()).then(|| cost(by)))
        })
        .wide()
        .number("Share", |row| percent(row.1.amount.decimal(), costs.total.amount.decimal()))
        .number("Cost", |row| cost(row.1.amount));
    let note = match by {
        Dimension::Person => "Each run is theirs who ordered or started it, and a volume its creator's.",
        Dimension::Label => "By the labels that instances have now. A home disk has its instance's.",
        Dimension::Project | Dimension::Offering => "Choose one to see only its costs.",
    };
    (
        Card::new("Daily spend").note(format!("By {}", head.to_lowercase())).body(chart.view()),
        Card::new("Breakdown").note(note).body(table.view()),
    )
        .into_any()
}

fn idle(tenant: &Tenant, costs: &Costs) -> AnyView {
    let note = format!(
        "Hours in which a GPU was under 5% busy. Readings are kept for 90 days, and cover {} of this GPU time. The rest is not counted as idle.",
        percent(costs.idle.measured_gpu_seconds, costs.total.gpu_seconds)
    );
    let orders = |id| paths::with(&tenant.paths().orders(), "instance", id);
    let can_follow = tenant.lacks(Permission::OrderRead).is_none();
    let table = Table::new(
        "The ten dearest idle instances",
        &costs.idle.instances[..costs.idle.instances.len().min(10)],
    )
    .column("Instance", |idle| {
        if can_follow { link(orders(idle.instance_id), &idle.instance) } else { strong(&idle.instance) }
    })
    .wide()
    .column("Project", |idle| idle.project.clone())
    .wide()
    .column("Offering", |idle| idle.offering.clone())
    .wide()
    .number("Idle GPU-hours", |idle| gpu_hours(idle.gpu_seconds))
    .number("Idle", |idle| percent(idle.gpu_seconds, idle.measured_gpu_seconds))
    .number("Cost", |idle| money(idle.amount, costs.currency));
    Card::new("Idle GPUs").note(note).body(table.or(view! { <p class="faint">"No GPU was seen idle."</p> }))
}
