//! What processes use, as Linux reports it.

use std::{
    fs,
    path::Path,
    pin::pin,
    time::{Duration, Instant},
};

use tokio::time::timeout;

/// Linux counts in hundredths of a second wherever it shows it.
const TICKS: f64 = 100.0;

fn status(process: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse::<u64>().unwrap() * 1024 / 1_000_000
}

pub fn megabytes(process: u32) -> u64 {
    status(process, "VmRSS:")
}

/// Without the pages of its program.
pub fn own_megabytes(process: u32) -> u64 {
    status(process, "RssAnon:")
}

pub fn peak_megabytes(process: u32) -> u64 {
    status(process, "VmHWM:")
}

/// Prints how long `work` takes, and how much memory the server has meanwhile.
pub async fn watched<T>(what: &str, server: u32, work: impl Future<Output = T>) -> T {
    let (before, started, mut peak, mut work) = (megabytes(server), Instant::now(), 0, pin!(work));
    loop {
        peak = peak.max(megabytes(server));
        if let Ok(done) = timeout(Duration::from_millis(20), &mut work).await {
            let seconds = started.elapsed().as_secs_f64();
            println!("  {what}: {seconds:.1} s, from {before} MB resident to at most {peak}");
            return done;
        }
    }
}

fn processes() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The one with this program whose arguments name the directory.
pub fn find(program: &str, directory: &Path) -> u32 {
    let is_it = |process: &u32| {
        let line = fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap_or_default();
        line.split('\0').next().unwrap().ends_with(program) && line.contains(directory.to_str().unwrap())
    };
    processes().find(is_it).unwrap()
}

/// Of a process and its children, living and dead.
pub fn cpu_seconds(parent: u32) -> f64 {
    let ticks = |process: u32| {
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        // After the name come its state, its parent and, from the twelfth, its times.
        let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' '));
        let is_family = process == parent || fields[1].parse() == Ok(parent);
        is_family.then(|| fields[11..15].iter().map(|field| field.parse::<f64>().unwrap()).sum::<f64>())
    };
    processes().filter_map(ticks).sum::<f64>() / TICKS
}

/// The seconds that the host of a virtual machine has kept its cores from it.
pub fn stolen_seconds() -> f64 {
    fs::read_to_string("/proc/stat").unwrap().split_whitespace().nth(8).unwrap().parse::<f64>().unwrap()
        / TICKS
}
