//! An org's availability in a month, its outages, and the credit that they earn.

use berth_types::{Day, month_start};
use berth_wire::sla::{MonthQuery, SlaReport, SlaTier, Span};
use time::{Duration, OffsetDateTime};

use crate::pages::prelude::*;

pub fn tiers(tiers: &[SlaTier]) -> String {
    let each = tiers.iter().map(|tier| format!("{}% back below {}%", tier.credit_percent, tier.below));
    joined(each).unwrap_or_else(|| "No credit".to_owned())
}

/// Chooses among the last twelve.
pub fn month_filter(now: OffsetDateTime) -> AnyView {
    let months =
        std::iter::successors(Some(month_start(now)), |start| Some(month_start(*start - Duration::DAY)));
    let months = months.take(12).map(|start| Choice::new(Day::from(start), month(start))).collect();
    view! { <Filters><PickFilter name="month" label="Month" choices=months /></Filters> }.into_any()
}

/// The head of a column of strips, which is their axis.
fn axis(report: &SlaReport) -> String {
    format!("{} to {}, a line a week", day(report.from), day((report.to - Duration::SECOND).max(report.from)))
}

fn legend(up: &str, down: &str) -> AnyView {
    view! { <Legend entries=vec![("up", up.to_owned()), ("down", down.to_owned())] /> }.into_any()
}

/// `up` is the word for `runs`, and each of `downs` has its own.
fn strip(
    report: &SlaReport,
    up: &str,
    runs: &[Span],
    downs: impl Iterator<Item = (String, Span)>,
) -> AnyView {
    let whole = (report.to - report.from).max(Duration::SECOND);
    let bar = |class: &'static str, words: &str, Span { from, to }: Span| {
        // A short outage must still be seen.
        let width = ((to - from) / whole * 100.0).max(0.4);
        let x = ((from - report.from) / whole * 100.0).min(100.0 - width);
        let title = format!("{words} from {} for {}", exact_time(from), duration(to - from));
        view! { <rect class=class x=format!("{x:.2}%") width=format!("{width:.2}%") height="100%"><title>{title}</title></rect> }
    };
    let ran = runs.iter().map(|&run| bar("up", up, run));
    let bars = ran.chain(downs.map(|(words, span)| bar("down", &words, span))).collect_view();
    let line = |week| {
        let x = format!("{:.2}%", Duration::weeks(week) / whole * 100.0);
        view! { <line x1=x.clone() x2=x y2="100%"></line> }
    };
    view! { <svg class="uptime" aria-hidden="true">{bars} {(1..=whole.whole_weeks()).map(line).collect_view()}</svg> }.into_any()
}

fn shortfalls(report: &SlaReport) -> Option<AnyView> {
    let all = report.reservations.iter().flat_map(|one| one.shortfalls.iter().map(move |short| (one, short)));
    let all: Vec<_> = all.collect();
    let table = Table::new("Shortfalls", &all)
        .column("Reservation", |(one, _)| one.reservation.clone())
        .column("Began", |(_, short)| exact_time(short.span.from))
        .number("GPUs", |(_, short)| grouped(short.gpus))
        .number("Lasted", |(_, short)| duration(short.span.to - short.span.from));
    (!all.is_empty())
        .then(|| Card::new("Shortfalls").note("What was missing is not charged.").body(table.view()))
}

fn reservations(report: &SlaReport) -> AnyView {
    let table = Table::new("Reservations", &report.reservations)
        .column("Reservation", |one| two_lines(strong(&one.reservation), Some(one.offering.clone())))
        .wide()
        .column(&axis(report), |one| {
            let downs = one
                .shortfalls
                .iter()
                .map(|short| (format!("{} short", count(short.gpus, "GPU")), short.span));
            strip(report, "Delivered", &one.runs, downs)
        })
        .wide()
        .number("GPU-hours promised", |one| gpu_hours(one.promised_gpu_seconds))
        .wide()
        .number("Short", |one| {
            let times = Some(count(one.shortfalls.len(), "shortfall"));
            or_dash((one.short_gpu_seconds > 0).then(|| two_lines(gpu_hours(one.short_gpu_seconds), times)))
        })
        .number("Delivered", |one| format!("{}%", one.percent))
        .number("Credit", |one| {
            let share = Some(format!("{}% of its charge", one.credit_percent));
            or_dash(
                one.credit_percent
                    .is_positive()
                    .then(|| two_lines(money(one.credit, report.currency), share)),
            )
        });
    Card::new("Reservations")
        .note("The share of the promised GPU time that was there to be used")
        .aside(legend("Delivered", "Short"))
        .body(table.view())
}

pub async fn show(tenant: Tenant) -> Reply {
    let report = tenant
        .services
        .billing
        .sla(&tenant.ctx, &tenant.org, &read!(tenant.form, MonthQuery { month })?)
        .await?;
    let (currency, shown) = (report.currency, tenant.page_of(&report.instances));
    let outages = Vec::from_iter(
        shown.items.iter().flat_map(|instance| instance.outages.iter().map(move |outage| (instance, outage))),
    );
    let page = || {
        let down = Duration::seconds(report.instances.iter().map(|instance| instance.down_seconds).sum());
        let hit = report.instances.iter().filter(|instance| instance.down_seconds > 0).count();
        let reserved = report.reservations.first().map(|one| (one.percent, one.reservation.clone()));
        let lowest = report
            .instances
            .first()
            .map(|one| (one.percent, one.instance.clone()))
            .into_iter()
            .chain(reserved)
            .min();
        let (lowest, whose) = lowest.map_or(("–".to_owned(), "Nothing ran".to_owned()), |(share, name)| {
            (format!("{share}%"), name)
        });
        let instances = Table::paged("Availability", &shown)
            .column("Instance", |one| two_lines(strong(&one.instance), Some(format!("{} in {}", one.offering, one.project))))
            .wide()
            .column(&axis(&report), |one| strip(&report, "Running", &one.runs, one.outages.iter().map(|outage| ("Down".to_owned(), outage.span))))
            .number("Available", |one| format!("{}%", one.percent))
            .number("Credit", |one| {
                or_dash(one.credit_percent.is_positive().then(|| two_lines(money(one.credit, currency), Some(format!("{}% of its charge", one.credit_percent)))))
            })
            .or(view! { <Empty icon=LuActivity title="Nothing ran in this month" text="Each instance appears here from its first second." /> });
        // Instances in a reservation are under its promise, and have no row of their own.
        let instances = (!report.instances.is_empty() || report.reservations.is_empty()).then(|| {
            Card::new("Availability")
                .note("The share of the time that it should have run in which it did")
                .aside(legend("Running", "Down"))
                .body(instances)
        });
        let short = report.reservations.iter().map(|one| one.short_gpu_seconds).sum::<i64>();
        let short = (!report.reservations.is_empty())
            .then(|| view! { <Stat label="Not delivered" value=gpu_hours(short) note="GPU-hours of reservations" /> });
        let downtime = instances.as_ref().map(|_| {
            let value = if hit == 0 { "None".to_owned() } else { duration(down) };
            view! { <Stat label="Downtime" value=value note=format!("In {}", count(hit, "instance")) /> }
        });
        let outages = (!outages.is_empty()).then(|| {
            Card::new("Outages")
                .note("Of the instances above. Time that two of them share counts once.")
                .body(
                    Table::new("Outages", &outages)
                        .column("Instance", |(instance, _)| instance.instance.clone())
                        .column("Began", |(_, outage)| exact_time(outage.span.from))
                        .wide()
                        .column("Cause", |(_, outage)| match outage.incident_id {
                            Some(_) => link("/status", outage.cause.label()),
                            None => outage.cause.label().into_any(),
                        })
                        .number("Lasted", |(_, outage)| duration(outage.span.to - outage.span.from))
                        .view(),
                )
        });
        let promises = Table::new("Terms", &report.promises)
            .column("Offering", |one| one.offering.clone())
            .column("Credit", |one| tiers(&one.tiers));
        Page::new("SLA").live().lede("Credit goes on the month's invoice by itself. Nobody has to ask.").body(view! {
            {month_filter(tenant.now())}
            <dl class="stats">
                <Stat label="Credit earned" value=money(report.credit, currency) note="It is settled when the month ends" />
                <Stat label="Lowest availability" value=lowest note=whose />
                {downtime} {short}
            </dl>
            {instances}
            {outages}
            {(!report.reservations.is_empty()).then(|| reservations(&report))}
            {shortfalls(&report)}
            {Card::new("Terms").note("Spot, and maintenance that was announced in time, earn no credit.").body(promises.view())}
        })
    };
    tenant.render(page).await
}
