//! Counts over time, as stacked bars. Pointing at a bar names its parts.

use leptos::prelude::*;
use rust_decimal::{Decimal, prelude::ToPrimitive};
use time::OffsetDateTime;

use super::{Legend, chart::ticks, joined};
use crate::format::{date, day, grouped};

const HEIGHT: f64 = 150.0;
const LABELS: usize = 4;
/// Any lower, and the axis would count in fractions.
const LOWEST_TOP: i32 = 4;

pub struct Bar {
    pub start: OffsetDateTime,
    /// From the bottom up: the class of its colour, its name and its size. Every bar has the same parts.
    pub parts: Vec<(&'static str, &'static str, i32)>,
}

pub struct BarChart {
    /// What is counted, in the plural.
    pub unit: &'static str,
    pub bars: Vec<Bar>,
    /// The same figures.
    pub table: AnyView,
}

impl BarChart {
    pub fn view(self) -> AnyView {
        let tallest =
            self.bars.iter().map(|bar| bar.parts.iter().map(|part| part.2).sum()).fold(LOWEST_TOP, i32::max);
        let ticks = ticks(tallest.into());
        let top = ticks.last().and_then(Decimal::to_f64).unwrap_or(1.0);
        let grid = ticks.iter().map(|tick| {
            let y = y(tick.to_f64().unwrap_or_default(), top) + 0.5;
            view! {
                <line x2="100%" y1=y y2=y></line>
                <text x="-10" y=y + 3.5 text-anchor="end">{grouped(*tick)}</text>
            }
            .into_any()
        });
        let parts =
            (grid.collect_view(), (0..self.bars.len()).map(|index| self.bar(index, top)).collect_view());
        let appears =
            |name: &str| self.bars.iter().flat_map(|bar| &bar.parts).any(|part| part.1 == name && part.2 > 0);
        let kinds = self.bars.iter().take(1).flat_map(|bar| &bar.parts).filter(|part| appears(part.1));
        let legend: Vec<_> = kinds.map(|part| (part.0, part.1.to_owned())).collect();
        let label = format!("Bar chart of {} over time. The figures follow as a table.", self.unit);
        view! {
            <div class="chart">
                <small class="unit">{self.unit}</small>
                <svg height=HEIGHT role="img" aria-label=label>{parts}</svg>
                <Legend entries=legend />
                <details><summary>"Show as a table"</summary> {self.table}</details>
            </div>
        }
        .into_any()
    }

    /// A place or a width, counted in bars.
    fn x(&self, bars: f64) -> String {
        format!("{:.2}%", bars * 100.0 / self.bars.len() as f64)
    }

    fn bar(&self, index: usize, top: f64) -> AnyView {
        let (bar, place, mut sum) = (&self.bars[index], index as f64, 0.0);
        let parts = || bar.parts.iter().filter(|part| part.2 > 0);
        let rects = parts().map(|&(class, _, size)| {
            let bottom = y(sum, top);
            sum += f64::from(size);
            let height = (bottom - y(sum, top)).max(1.0);
            view! { <rect class=class x=self.x(place + 0.12) y=bottom - height width=self.x(0.76) height=height></rect> }
        });
        let words = joined(parts().map(|part| format!("{} {}", grouped(part.2), part.1.to_lowercase())));
        let tip =
            leptos::svg::title().child(format!("From {}: {}", date(bar.start), words.unwrap_or_default()));
        let label = index.is_multiple_of(self.bars.len().div_ceil(LABELS)).then(|| {
            let years =
                self.bars.last().is_some_and(|last| (last.start - self.bars[0].start).whole_days() > 365);
            let words = if years { date(bar.start) } else { day(bar.start) };
            view! { <text x=self.x(place + 0.5) y=HEIGHT + 18.0 text-anchor="middle">{words}</text> }
        });
        let target =
            view! { <rect class="target" x=self.x(place) width=self.x(1.0) height=HEIGHT>{tip}</rect> };
        view! { <g class="day">{rects.collect_view()} {label} {target}</g> }.into_any()
    }
}

fn y(value: f64, top: f64) -> f64 {
    (HEIGHT * (1.0 - value / top)).round()
}
