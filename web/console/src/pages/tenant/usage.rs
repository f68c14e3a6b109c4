//! What the org has used in a month, and what that costs.

use berth_kernel::Error;
use berth_types::{StatedTime, month_start, next_month_start};
use berth_wire::usage::{Usage, UsageQuery};
use time::{Duration, OffsetDateTime};

use crate::pages::{capacity::power::energy, prelude::*, shared::spend};

const BREAKDOWNS: &[(&str, &str)] = &[
    ("instance", "Instances"),
    ("reservation", "Reservations"),
    ("volume", "Volumes"),
    ("project", "Projects"),
    ("day", "Days"),
    ("line", "Lines"),
    ("energy", "Energy"),
];

pub async fn show(tenant: Tenant) -> Reply {
    let org = tenant.services.iam.org(&tenant.ctx, &tenant.org).await?;
    let this_month = month_start(tenant.now());
    let start = tenant.form.given("month").map(parse_month).transpose()?.unwrap_or(this_month);
    let query = UsageQuery {
        from: Some(start.into()),
        to: (start != this_month).then(|| next_month_start(start).into()),
        project: tenant.form.get("project")?,
        ..UsageQuery::default()
    };
    let (usage, drawn) = tokio::try_join!(
        tenant.services.billing.usage(&tenant.ctx, &tenant.org, &query),
        tenant.services.compute.energy_use(&tenant.ctx, &tenant.org, &query)
    )?;
    // The home page's forecast is of the whole org.
    let planned = if start == this_month && query.project.is_none() && tenant.holds(Permission::BillingRead) {
        Some(tenant.services.compute.spending_at_a_glance(&tenant.ctx, &tenant.org).await?.0.forecast)
    } else {
        None
    };

    let months = std::iter::successors(Some(this_month), |start| Some(month_start(*start - Duration::DAY)));
    let months = months.take_while(|start| *start >= month_start(org.created_at).min(this_month));
    let months = months
        .map(|start| Choice::new(format!("{}-{:02}", start.year(), u8::from(start.month())), month(start)))
        .collect();
    let projects =
        tenant.projects.iter().filter(|project| tenant.holds_in(Permission::UsageRead, project.id));
    let projects = choices(projects.map(|project| &project.name));
    let page = || {
        let stats = if start == this_month { spend::stats(&usage, planned) } else { closed_month(&usage) };
        let tabs = view! { <Tabs name="by" label="Breakdown" tabs=BREAKDOWNS /> };
        let (note, table) = match tenant.form.given("by") {
            Some("energy") => (
                "What whole GPUs drew while your instances held them. Slices of GPUs, CPUs and cooling are not counted.",
                energy::by_instance(&tenant, &drawn),
            ),
            _ => (
                "The total is the sum of the lines, each rounded once. Other breakdowns can differ from it by that rounding.",
                breakdown(&tenant, &usage),
            ),
        };
        let breakdown =
            (!usage.lines.is_empty()).then(|| Card::new("Breakdown").note(note).aside(tabs).body(table));
        Page::new("Usage").live().lede("Metered by the second. Days and months are in UTC.").body(view! {
            <Filters>
                <PickFilter name="month" label="Month" choices=months />
                <PickFilter name="project" label="Project" any="All projects" choices=projects />
                <Hidden name="by" />
            </Filters>
            <dl class="stats">{stats} {energy::stat(&drawn.total)}</dl>
            {spend::daily(&usage, None)}
            {breakdown}
        })
    };
    tenant.render(page).await
}

fn parse_month(text: &str) -> Result<OffsetDateTime> {
    let start = format!("{text}-01T00:00:00Z").parse::<StatedTime>();
    start.map(|start| start.instant()).map_err(|_| Error::invalid("month", "Write a month such as 2027-01."))
}

fn closed_month(usage: &Usage) -> AnyView {
    view! {
        <Stat label="Spend" value=money(usage.total, usage.currency) note=month(usage.from) />
        <Stat
            label="GPU-hours"
            value=gpu_hours(usage.gpu_seconds)
            note=format!("In {}", count(usage.by_instance.len(), "instance"))
        />
    }
    .into_any()
}

fn breakdown(visit: &Visit, usage: &Usage) -> AnyView {
    let cost = |amount| money(amount, usage.currency);
    match visit.form.given("by") {
        Some("project") => Sorted::all(&usage.by_project).by("Project", |used| &used.project).by("GPU-hours", |used| used.gpu_seconds).by("Cost", |used| used.amount).table("Usage by project")
            .column("Project", |used| used.project.clone())
            .number("GPU-hours", |used| gpu_hours(used.gpu_seconds))
            .number("Cost", |used| cost(used.amount))
            .view(),
        Some("day") => Table::new("Usage by day", &usage.by_day)
            .column("Day", |used| date(used.day))
            .number("GPU-hours", |used| gpu_hours(used.gpu_seconds))
            .number("Cost", |used| cost(used.amount))
            .view(),
        Some("line") => Sorted::all(&usage.lines).by("Project", |line| &line.project).by("Cost", |used| used.amount).table("Usage by line")
            .column("Project", |line| line.project.clone())
            .column("For", |line| or_dash(line.offering.clone().or_else(|| line.storage_class.clone())))
            .wide()
            .column("Purchase", |line| line.purchase.label())
            .number("Used", |line| format!("{} {}s", gpu_hours(line.unit_seconds), line.unit.label()))
            .number("Price", |line| price(line.unit_price, usage.currency))
            .number("Cost", |line| cost(line.amount))
            .view(),
        Some("reservation") => Sorted::all(&usage.by_reservation).by("Reservation", |used| &used.reservation).by("GPU-hours", |used| used.gpu_seconds).by("Cost", |used| used.amount).table("Usage by reservation")
            .column("Reservation", |used| strong(&used.reservation))
            .wide()
            .column("Project", |used| used.project.clone())
            .wide()
            .column("Offering", |used| used.offering.clone())
            .number("GPU-hours", |used| gpu_hours(used.gpu_seconds))
            .number("Cost", |used| cost(used.amount))
            .or(view! { <p class="faint">"No reservation was charged in this month."</p> }),
        Some("volume") => Sorted::all(&usage.by_volume).by("Volume or snapshot", |used| &used.volume).by("GiB-hours", |used| used.gib_seconds).by("Cost", |used| used.amount).table("Usage by volume")
            .column("Volume or snapshot", |used| strong(&used.volume))
            .wide()
            .column("Project", |used| used.project.clone())
            .wide()
            .column("Storage class", |used| used.storage_class.clone())
            .number("GiB-hours", |used| gpu_hours(used.gib_seconds))
            .number("Cost", |used| cost(used.amount))
            .or(view! { <p class="faint">"No volume or snapshot was charged in this month."</p> }),
        _ => Sorted::all(&usage.by_instance).named(|used| &used.instance).by("Instance", |used| &used.instance).by("GPU-hours", |used| used.gpu_seconds).by("Cost", |used| used.amount).table("Usage by instance")
            .column("Instance", |used| strong(&used.instance))
            .wide()
            .column("Project", |used| used.project.clone())
            .wide()
            .column("Offering", |used| used.offering.clone())
            .number("GPU-hours", |used| gpu_hours(used.gpu_seconds))
            .number("Cost", |used| cost(used.amount))
            .or(view! { <p class="faint">"No instance was charged in this month. Those in reservations never are."</p> }),
    }
}
