//! The load generator.

use berth_lab::find_program;
use tokio::process::Command;

pub const CONNECTIONS: usize = 16;

#[derive(Clone, Copy)]
pub struct Load {
    pub a_second: f64,
    pub p99_milliseconds: f64,
}

/// With a body it posts, and gives each request a new name in place of `NAME`. A second of the same load comes first.
pub async fn load(url: &str, token: &str, body: Option<&str>, seconds: u32) -> Load {
    let run = async |stage: &str, seconds: u32| {
        let mut wrk = Command::new(find_program("wrk").unwrap());
        wrk.args([
            "--threads=1",
            "--timeout=30s",
            "--script",
            concat!(env!("CARGO_MANIFEST_DIR"), "/benches/speed/peer/wrk.lua"),
        ])
        .args([format!("--connections={CONNECTIONS}"), format!("--duration={seconds}s")])
        .args(["--header", &format!("Authorization: Bearer {token}"), url, "--", stage])
        .args(body);
        let printed = String::from_utf8(wrk.output().await.unwrap().stdout).unwrap();
        let figures = printed.lines().last().and_then(|line| serde_json::from_str::<[f64; 3]>(line).ok());
        let [a_second, p99_milliseconds, failures] = figures.unwrap_or_else(|| panic!("wrk said: {printed}"));
        assert!(failures == 0.0 && a_second > 0.0, "{printed}");
        Load { a_second, p99_milliseconds }
    };
    run("warm", 1).await;
    run("timed", seconds).await
}
