//! Taking in agents' readings. A replica gathers them, and writes those of all its nodes in one statement. It passes over
//! those of an idle node that say nothing new.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use berth_kernel::{Error, Exempt, Result};
use parking_lot::Mutex;
use uuid::Uuid;

use crate::{
    AgentStream, Fleet,
    holders::check_pod,
    inventory::check_identifier,
    samples::{self, GOOD_FOR, Reading, Taken},
    service::Report,
};

const MAX_ROWS: usize = 2048;
const NODES_IN_A_WRITE: usize = 1000;
/// An idle node's readings are stored this often at least, so that every hour has some.
const IDLE_PERIOD: Duration = Duration::from_mins(55);
/// A driver keeps some memory for itself.
const IDLE_MIB: f32 = 1000.0;
const NOTABLE_CELSIUS: f32 = 5.0;
const NOTABLE_WATTS: f32 = 15.0;

/// Each stream's latest. They are lost if the replica dies first.
#[derive(Default)]
pub(crate) struct Unwritten(Mutex<BTreeMap<Uuid, Taken>>);

/// The readings that were last stored of a node that has been idle since.
pub(crate) struct Idle {
    readings: Vec<Reading>,
    stored_at: Instant,
    heard_at: Instant,
}

impl Idle {
    /// After a silence the stored ones no longer count.
    fn covers(&self, readings: &[Reading], now: Instant, silence: Duration) -> bool {
        let near = |old: Option<f32>, new: Option<f32>, notable: f32| {
            old.zip(new).map_or(old == new, |(old, new)| (old - new).abs() < notable)
        };
        let alike = |(old, new): (&Reading, &Reading)| {
            old.device == new.device
                && is_idle(new)
                && near(old.temperature_celsius, new.temperature_celsius, NOTABLE_CELSIUS)
                && near(old.power_watts, new.power_watts, NOTABLE_WATTS)
        };
        now - self.stored_at < IDLE_PERIOD
            && now - self.heard_at < silence
            && self.readings.len() == readings.len()
            && self.readings.iter().zip(readings).all(alike)
    }
}

fn is_idle(reading: &Reading) -> bool {
    reading.pod.is_empty()
        && reading.utilization_percent.is_none_or(|percent| percent < 1.0)
        && reading.memory_used_mib.is_none_or(|mib| mib < IDLE_MIB)
}

fn check(readings: &mut [Reading]) -> Result<()> {
    if readings.len() > MAX_ROWS {
        return Err(Error::invalid("readings", format!("Report at most {MAX_ROWS}.")));
    }
    for reading in readings {
        check_identifier("readings.device", &reading.device)?;
        if !reading.pod.is_empty() {
            check_pod("readings.pods", &reading.pod)?;
        }
        let Reading { utilization_percent, memory_used_mib, temperature_celsius, power_watts, .. } = reading;
        // Broken sensors report such things, and they are no reading.
        for (figure, most) in [
            (utilization_percent, 100.0),
            (memory_used_mib, 1e8),
            (temperature_celsius, 200.0),
            (power_watts, 1e5),
        ] {
            *figure = figure.filter(|value| (0.0..=most).contains(value));
        }
    }
    Ok(())
}

impl AgentStream {
    pub fn report_readings(&mut self, mut readings: Vec<Reading>) -> Result<()> {
        check(&mut readings)?;
        self.check_rate(Report::Readings)?;
        let (now, silence) = (Instant::now(), self.fleet.settings.silence_after);
        if let Some(idle) = self.idle.as_mut().filter(|idle| idle.covers(&readings, now, silence)) {
            idle.heard_at = now;
            return Ok(());
        }
        let idle = || Idle { readings: readings.clone(), stored_at: now, heard_at: now };
        self.idle = readings.iter().all(is_idle).then(idle);
        let good_for = if self.idle.is_some() { IDLE_PERIOD + GOOD_FOR } else { GOOD_FOR };
        let taken = Taken { node: self.node.id, at: self.fleet.store.clock().now(), readings, good_for };
        self.fleet.unwritten.0.lock().insert(self.id, taken);
        Ok(())
    }
}

/// What cannot be written waits for the next time, unless its stream has sent newer readings by then.
pub(crate) async fn write(fleet: Fleet) -> Result<()> {
    let mut waiting = Vec::from_iter(std::mem::take(&mut *fleet.unwritten.0.lock()));
    while !waiting.is_empty() {
        let rest = waiting.len().saturating_sub(NODES_IN_A_WRITE);
        if let Err(error) = write_some(&fleet, &waiting[rest..]).await {
            let mut unwritten = fleet.unwritten.0.lock();
            let newer = std::mem::replace(&mut *unwritten, BTreeMap::from_iter(waiting));
            unwritten.extend(newer);
            return Err(error);
        }
        waiting.truncate(rest);
    }
    Ok(())
}

/// Only a node's newest stream counts, so no node is written twice.
async fn write_some(fleet: &Fleet, some: &[(Uuid, Taken)]) -> Result<()> {
    let (streams, nodes): (Vec<_>, Vec<_>) =
        some.iter().map(|(stream, taken)| (*stream, taken.node.uuid())).unzip();
    let mut tx = fleet.store.write_as_system("fleet").await?;
    let newest = sqlx::query_scalar!(
        r#"select stream_id as "stream!" from agents where node_id = any($1) and stream_id = any($2) order by 1"#,
        &nodes,
        &streams
    );
    let newest = newest.fetch_all(tx.conn()).await?;
    let taken =
        some.iter().filter(|(stream, _)| newest.binary_search(stream).is_ok()).map(|(_, taken)| taken);
    samples::record_all(&mut tx, &Vec::from_iter(taken)).await?;
    tx.commit(Exempt::Sample, ()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_nodes_readings_are_passed_over_until_they_differ_or_grow_old() {
        let (start, seconds) = (Instant::now(), Duration::from_secs);
        let same = || Reading {
            device: "GPU-1".into(),
            temperature_celsius: Some(30.0),
            power_watts: Some(70.0),
            ..Reading::default()
        };
        let covers = |readings: &[Reading], heard: u64, now: u64| {
            let idle = Idle { readings: vec![same()], stored_at: start, heard_at: start + seconds(heard) };
            idle.covers(readings, start + seconds(now), seconds(90))
        };
        assert!(covers(
            &[Reading { temperature_celsius: Some(34.0), power_watts: Some(60.0), ..same() }],
            3000,
            3030
        ));
        for different in [
            Reading { pod: "a/b".into(), ..same() },
            Reading { device: "GPU-2".into(), ..same() },
            Reading { utilization_percent: Some(2.0), ..same() },
            Reading { memory_used_mib: Some(1024.0), ..same() },
            Reading { temperature_celsius: Some(35.0), ..same() },
            Reading { power_watts: None, ..same() },
        ] {
            assert!(!covers(std::slice::from_ref(&different), 0, 30), "{different:?}");
        }
        assert!(!covers(&[], 0, 30), "a GPU has gone");
        assert!(!covers(&[same()], 0, 90), "the node has been silent");
        assert!(!covers(&[same()], 3270, 3300), "the hour is nearly over");
    }
}
