//! The charts of a node's or an instance's GPUs. The range and the device are in the URL.

use std::collections::BTreeMap;

use berth_wire::metrics::{DeviceSamples, GpuSamples, Sample, SampleQuery};
use time::{Duration, OffsetDateTime};

use crate::pages::prelude::*;

const RANGES: &[(&str, &str)] =
    &[("1", "1 h"), ("6", "6 h"), ("24", "24 h"), ("168", "7 days"), ("2160", "90 days")];
/// The table, and what pointing at a chart says, cut the range into about this many stretches.
const STRETCHES: f64 = 30.0;

struct Measure {
    name: &'static str,
    unit: &'static str,
    decimals: usize,
    /// Its axis reaches at least this, so that an idle GPU's noise looks small.
    ceiling: f32,
    read: fn(&Sample) -> Option<f32>,
}

const MEASURES: [Measure; 4] = [
    Measure { name: "Use", unit: "%", decimals: 0, ceiling: 100.0, read: |at| at.utilization_percent },
    Measure {
        name: "Memory",
        unit: "GiB",
        decimals: 1,
        ceiling: 4.0,
        read: |at| Some(at.memory_used_mib? / 1024.0),
    },
    Measure {
        name: "Temperature",
        unit: "°C",
        decimals: 0,
        ceiling: 80.0,
        read: |at| at.temperature_celsius,
    },
    Measure { name: "Power", unit: "W", decimals: 0, ceiling: 200.0, read: |at| at.power_watts },
];

impl Measure {
    fn words(&self, value: f32) -> String {
        format!("{value:.*}\u{a0}{}", self.decimals, self.unit)
    }

    /// Over the devices, for each stretch of time that has a sample.
    fn readings(&self, devices: &[&DeviceSamples], stretch: Duration) -> Vec<Reading> {
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for sample in devices.iter().flat_map(|device| &device.samples) {
            if let Some(value) = (self.read)(sample) {
                let late = Duration::seconds(sample.at.unix_timestamp().rem_euclid(stretch.whole_seconds()));
                values.entry(sample.at - late).or_default().push(value);
            }
        }
        let reading = |(at, values): (_, Vec<f32>)| Reading {
            at,
            least: values.iter().copied().fold(f32::MAX, f32::min),
            mean: values.iter().sum::<f32>() / values.len() as f32,
            most: values.iter().copied().fold(f32::MIN, f32::max),
        };
        values.into_iter().map(reading).collect()
    }
}

pub fn query(visit: &Visit) -> Result<SampleQuery> {
    read!(visit.form, SampleQuery { hours })
}

/// `footer` stands under the charts.
pub fn card(samples: &GpuSamples, simulated: bool, footer: Option<AnyView>) -> AnyView {
    let chosen = samples.devices.iter().find(|one| scene().form.given("device") == Some(&one.device));
    let devices = chosen.map_or_else(|| samples.devices.iter().collect(), |one| vec![one]);
    let note = match devices.len() {
        0 | 1 => format!("Times are in {}.", zone()),
        several => {
            format!(
                "The mean of {several} devices, in a band from the least to the most. Times are in {}.",
                zone()
            )
        }
    };
    let body = if devices.is_empty() {
        let text = "None came in this range. Try a longer one.";
        view! { <Empty icon=LuChartLine title="No readings" text=text /> }.into_any()
    } else {
        charts(samples, &devices)
    };
    let aside = view! {
        <div class="inline"><Simulated when=simulated /> <Tabs name="hours" label="Range" tabs=RANGES /></div>
    };
    Card::new("GPU metrics").note(note).aside(aside).body((body, device_links(samples, chosen), footer))
}

fn charts(samples: &GpuSamples, devices: &[&DeviceSamples]) -> AnyView {
    let step = Duration::seconds(samples.step_seconds.max(1).into());
    let stretch = step * ((samples.to - samples.from) / step / STRETCHES).ceil().max(1.0);
    let coarse = MEASURES.each_ref().map(|measure| measure.readings(devices, stretch));
    let chart = |(measure, coarse): (&Measure, &Vec<Reading>)| {
        let readings = measure.readings(devices, step);
        let latest = match readings.last() {
            None => Some("Not reported".to_owned()),
            Some(last) => (samples.to - last.at <= step * 3).then(|| measure.words(last.mean)),
        };
        let tip = |one: &Reading| {
            (one.at, one.at + stretch, format!("{}: {}", moment(one.at), measure.words(one.mean)))
        };
        let (title, tips) =
            (format!("{} in {}", measure.name, measure.unit), coarse.iter().map(tip).collect());
        LineChart {
            title,
            latest,
            from: samples.from,
            to: samples.to,
            step,
            ceiling: measure.ceiling,
            readings,
            tips,
        }
        .view()
    };
    let charts = MEASURES.iter().zip(&coarse).map(chart).collect_view();
    let figures = disclosure("Show as a table", table(&coarse));
    view! { <div class="chart-grid">{charts}</div> {figures} }.into_any()
}

fn table(columns: &[Vec<Reading>]) -> AnyView {
    let mut times: Vec<_> = columns.iter().flatten().map(|reading| reading.at).collect();
    times.sort_unstable_by(|a, b| b.cmp(a));
    times.dedup();
    Table::new("The charts' figures", &times)
        .column("Mean from", |at| moment(*at))
        .each(MEASURES.iter().zip(columns), |table, (measure, readings)| {
            table.number(measure.name, |at| {
                or_dash(readings.iter().find(|one| one.at == *at).map(|one| measure.words(one.mean)))
            })
        })
        .view()
}

fn device_links(samples: &GpuSamples, chosen: Option<&DeviceSamples>) -> Option<AnyView> {
    let only = |device: Option<&str>, words: &str| view! { <li>{link(scene().href_with("device", device), words)}</li> };
    let each = samples.devices.iter().map(|one| only(Some(&one.device), &one.device));
    let links = chosen.map(|_| only(None, "All devices")).into_iter().chain(each).collect_view();
    let summary =
        chosen.map_or_else(|| "Show one device".to_owned(), |one| format!("Showing only {}", one.device));
    (samples.devices.len() > 1)
        .then(|| disclosure(summary, view! { <ul class="reasons breaks">{links}</ul> }))
}

fn moment(time: OffsetDateTime) -> String {
    format!("{} {}", local_day(time), clock(time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_reports_nothing_is_left_out_of_the_mean_and_not_counted_as_zero() {
        let at = OffsetDateTime::UNIX_EPOCH;
        let device = |utilization_percent| {
            let sample = Sample {
                at,
                utilization_percent,
                memory_used_mib: None,
                temperature_celsius: None,
                power_watts: None,
            };
            DeviceSamples { device: String::new(), samples: vec![sample] }
        };
        let devices = [Some(20.0), None, Some(100.0)].map(device);
        let [used, memory, ..] =
            MEASURES.map(|measure| measure.readings(&devices.each_ref(), Duration::MINUTE));
        assert_eq!((used, memory), (vec![Reading { at, least: 20.0, mean: 60.0, most: 100.0 }], Vec::new()));
    }
}
