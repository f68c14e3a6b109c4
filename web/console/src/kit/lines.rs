//! One measure over time: a line for the mean, and a band from the least to the most. Where nothing was
//! read, nothing is drawn.
//!
//! The line is stretched to the card's width in an SVG of its own, so that the text around it is not.

use leptos::prelude::*;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use time::{Duration, OffsetDateTime};

use super::chart::ticks;
use crate::format::{clock, local_day};

const HEIGHT: f32 = 110.0;
const WIDTH: f32 = 1000.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub at: OffsetDateTime,
    pub least: f32,
    pub mean: f32,
    pub most: f32,
}

pub struct LineChart {
    /// With the unit.
    pub title: String,
    /// Across from the title.
    pub latest: Option<String>,
    pub from: OffsetDateTime,
    pub to: OffsetDateTime,
    /// Readings that are further apart than this are not joined.
    pub step: Duration,
    /// The axis reaches at least this.
    pub ceiling: f32,
    /// Oldest first.
    pub readings: Vec<Reading>,
    /// What pointing at a stretch of time says: its start, its end and the words.
    pub tips: Vec<(OffsetDateTime, OffsetDateTime, String)>,
}

impl LineChart {
    pub fn view(self) -> AnyView {
        let most = self.readings.iter().map(|reading| reading.most).fold(self.ceiling, f32::max);
        let ticks = ticks(Decimal::try_from(most).unwrap_or_default());
        let top = ticks.last().and_then(Decimal::to_f32).unwrap_or(1.0);
        let grid = ticks.iter().map(|tick| {
            let y = y(tick.to_f32().unwrap_or_default(), top).round() + 0.5;
            view! {
                <line x2="100%" y1=y y2=y></line>
                <text x="-8" y=y + 3.5 text-anchor="end">{tick.normalize().to_string()}</text>
            }
            .into_any()
        });
        let [line, dots, band] = self.paths(top);
        let plot = view! {
            <svg class="plot" viewBox=format!("0 0 {WIDTH} {HEIGHT}") preserveAspectRatio="none">
                <path class="band" d=band></path>
                <path class="mean" d=line></path>
                <path class="mean lone" d=dots></path>
            </svg>
        };
        let label = format!("Line chart of {}. The figures follow as a table.", self.title);
        let parts = (grid.collect_view(), self.times(), plot.into_any(), self.targets());
        view! {
            <figure class="chart lines">
                <figcaption>{self.title} " " <span>{self.latest}</span></figcaption>
                <svg height=HEIGHT role="img" aria-label=label>{parts}</svg>
            </figure>
        }
        .into_any()
    }

    /// How far along the axis a time is, from 0 to 1.
    fn share(&self, time: OffsetDateTime) -> f32 {
        (((time - self.from) / (self.to - self.from)) as f32).clamp(0.0, 1.0)
    }

    /// The line, the dots and the band. A lone reading is a stroke of no length, whose round ends make a dot.
    fn paths(&self, top: f32) -> [String; 3] {
        let point = |at, value| format!("{:.1} {:.1}", self.share(at) * WIDTH, y(value, top));
        let (mut line, mut dots, mut band) = (String::new(), String::new(), String::new());
        for run in self.readings.chunk_by(|earlier, later| later.at - earlier.at <= self.step) {
            let means: Vec<_> = run.iter().map(|reading| point(reading.at, reading.mean)).collect();
            let path = if run.len() == 1 { &mut dots } else { &mut line };
            *path += &format!("M{}L{}", means[0], means.join(" "));
            if run.iter().any(|reading| reading.least < reading.most) {
                let upper = run.iter().map(|reading| point(reading.at, reading.most));
                let lower = run.iter().rev().map(|reading| point(reading.at, reading.least));
                band += &format!("M{}Z", upper.chain(lower).collect::<Vec<_>>().join(" "));
            }
        }
        [line, dots, band]
    }

    fn times(&self) -> AnyView {
        let span = self.to - self.from;
        let label = |(share, anchor): (f32, &'static str)| {
            let time = self.from + span * share;
            let words = match span.whole_hours() {
                ..24 => clock(time),
                24 => format!("{} {}", local_day(time), clock(time)),
                _ => local_day(time),
            };
            view! { <text x=percent(share) y=HEIGHT + 18.0 text-anchor=anchor>{words}</text> }
        };
        [(0.0, "start"), (0.5, "middle"), (1.0, "end")].map(label).into_any()
    }

    fn targets(&self) -> AnyView {
        let target = |(start, end, words): &(_, _, String)| {
            let (x, width) = (self.share(*start), self.share(*end) - self.share(*start));
            let tip = leptos::svg::title().child(words.clone());
            view! { <rect class="target" x=percent(x) width=percent(width) height=HEIGHT>{tip}</rect> }
        };
        self.tips.iter().map(target).collect_view().into_any()
    }
}

fn y(value: f32, top: f32) -> f32 {
    HEIGHT * (1.0 - value / top).clamp(0.0, 1.0)
}

fn percent(share: f32) -> String {
    format!("{:.2}%", share * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_breaks_where_nothing_was_read_and_a_lone_reading_is_a_dot() {
        let at = |minute| OffsetDateTime::UNIX_EPOCH + Duration::minutes(minute);
        let reading = |minute| Reading { at: at(minute), least: 50.0, mean: 50.0, most: 50.0 };
        let chart = LineChart {
            title: String::new(),
            latest: None,
            from: at(0),
            to: at(10),
            step: Duration::MINUTE,
            ceiling: 100.0,
            readings: [0, 1, 5].map(reading).into(),
            tips: Vec::new(),
        };
        assert_eq!(chart.paths(100.0), ["M0.0 55.0L0.0 55.0 100.0 55.0", "M500.0 55.0L500.0 55.0", ""]);
    }
}
