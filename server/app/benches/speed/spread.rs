//! The median of some runs, and their range.

use std::{fmt, time::Instant};

pub struct Spread {
    pub median: f64,
    pub least: f64,
    pub most: f64,
}

impl Spread {
    pub fn of(figures: impl IntoIterator<Item = f64>) -> Self {
        let mut figures = Vec::from_iter(figures);
        figures.sort_by(f64::total_cmp);
        Self { median: figures[figures.len() / 2], least: figures[0], most: figures[figures.len() - 1] }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { median, least, most }, places) = (self, f.precision().unwrap_or(0));
        let text = format!("{median:.places$} ({least:.places$}-{most:.places$})");
        write!(f, "{text:>width$}", width = f.width().unwrap_or(0))
    }
}

pub async fn milliseconds<T>(work: impl Future<Output = T>) -> f64 {
    let started = Instant::now();
    work.await;
    started.elapsed().as_secs_f64() * 1000.0
}
