//! A month's spend, as an org and its operator both see it.

use berth_types::{Amount, month_start, next_month_start};
use berth_wire::usage::Usage;
use rust_decimal::Decimal;
use time::OffsetDateTime;

use crate::pages::prelude::*;

/// The month's total if what runs now runs on, at its present price, to the month's end.
pub fn forecast(so_far: Amount, hourly_rate: Amount, now: OffsetDateTime) -> Amount {
    let seconds_left = Decimal::from((next_month_start(now) - now).whole_seconds());
    so_far + (hourly_rate.decimal() * seconds_left / Decimal::from(3600)).into()
}

/// The spend and the forecast of the present month. `planned` is a forecast that knows of end times and reservations.
pub fn stats(usage: &Usage, planned: Option<Amount>) -> AnyView {
    let now = scene().now;
    let (expected, basis) = match planned {
        Some(planned) => (planned, "if what runs now goes on"),
        None => (forecast(usage.total, usage.hourly_rate, now), "at this rate"),
    };
    let expected = money(expected, usage.currency);
    let rate = money(usage.hourly_rate, usage.currency);
    view! {
        <Stat
            label="Spend this month"
            value=money(usage.total, usage.currency)
            note=format!("{} GPU-hours", gpu_hours(usage.gpu_seconds))
        />
        <Stat label="Rate now" value=rate unit="an hour" note="Of instances, reservations and storage" />
        <Stat label="Forecast" value=expected note=format!("For {}, {basis}", month(now)) />
    }
    .into_any()
}

pub fn daily(usage: &Usage, aside: Option<AnyView>) -> AnyView {
    Card::new("Daily spend")
        .note(format!("{}, by project", month(usage.from)))
        .aside(aside)
        .body(chart(usage))
}

fn chart(usage: &Usage) -> AnyView {
    if usage.by_day.is_empty() {
        let text = "Spend appears here from the first second that an instance runs.";
        return view! { <Empty icon=LuChartColumn title="No usage in this month" text=text /> }.into_any();
    }
    let points = usage
        .by_day
        .iter()
        .flat_map(|day| day.by_project.iter().map(|part| (day.day, part.project.clone(), part.amount)));
    DailyChart::new(month_start(usage.from), usage.currency, points).view()
}

#[cfg(test)]
mod tests {
    use time::macros::datetime;

    use super::*;

    #[test]
    fn the_forecast_adds_the_rest_of_the_month_at_the_present_rate() {
        let [so_far, rate] = ["100.00", "2.00"].map(|amount| amount.parse().unwrap());
        assert_eq!(forecast(so_far, rate, datetime!(2027-02-27 23:30 UTC)).to_string(), "149.00");
    }
}
