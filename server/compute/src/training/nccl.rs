//! The operator's NCCL test: one all-reduce over every GPU of a new cluster, before the tenant's image starts.
//!
//! It can take longer than a step of the work queue may. So it runs in the background on rank 0, and each step looks in on it.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use berth_kernel::{Error, Result};
use berth_types::printable;
use berth_wire::{
    health::CheckResult::{self, Failed, Passed, Skipped},
    training::{HealthCheck, HealthFinding},
};

use super::{
    Readiness, Row,
    briefing::digest_of,
    health::{self, SIMULATED, finding},
    record::Member,
    settings,
};
use crate::{Compute, orchestrator::CLUSTER_FILES, reconcile::RECONCILER};

/// For the whole test.
const LIMIT: Duration = Duration::from_mins(10);
/// For one look at it.
const PATIENCE: Duration = Duration::from_secs(45);
pub(super) const POLL: Duration = Duration::from_secs(2);
/// A number follows it.
const UNFINISHED: &str = "Seconds without an end: ";
/// Every run bootstraps over a socket, so only these say what carries the data.
const OVER_TCP: [&str; 2] = ["Using network Socket", "via NET/Socket"];
const BANDWIDTH: &str = "# Avg bus bandwidth";

/// It runs on rank 0, and first waits until each member's name resolves and its SSH server answers.
const SCRIPT: &str = r#". ./env
for program in ssh mpirun all_reduce_perf; do
  command -v $program >/dev/null || { echo "The test's image has no $program."; exit 127; }
done
while read -r host _; do
  tries=0
  until ssh -n -o BatchMode=yes "$host" true; do [ $((tries += 1)) -lt 60 ] || exit 1; sleep 1; done
done <hostfile
exec mpirun --allow-run-as-root --hostfile hostfile -np "$WORLD_SIZE" -x NCCL_DEBUG=INFO -x NCCL_DEBUG_SUBSYS=INIT,NET \
  all_reduce_perf -b 1G -e 4G -f 2 -g 1"#;

/// A script that starts `script` in the background, unless `directory` shows that this has been done. Once that has ended,
/// it gives its exit code and what [`Report`] needs of its output. Until then it prints [`UNFINISHED`].
///
/// A run in a directory beside this one is ended first, since it may still have the GPUs.
/// The whole output can be many megabytes, and Kubernetes drops what is unread when a command ends.
fn in_background(directory: &str, script: &str) -> String {
    let [network, route] = OVER_TCP;
    format!(
        r#"own='{directory}'
if [ ! -d "$own" ]; then
  mkdir -p "$own" && date +%s >"$own/started" || exit
  (
    exec </dev/null >"$own/log" 2>&1
    for earlier in "${{own%/*}}"/*; do
      [ -s "$earlier/pid" ] && [ ! -s "$earlier/code" ] && kill "$(cat "$earlier/pid")" || continue
      while [ -d "$earlier" ] && [ ! -s "$earlier/code" ]; do sleep 1; done
    done
    (
      {script}
    ) &
    echo $! >"$own/pid"
    wait $!
    echo $? >"$own/code"
  ) &
fi
if [ -s "$own/code" ]; then
  grep -a -m 1 -e '{network}' -e '{route}' "$own/log"
  grep -a '^{BANDWIDTH}' "$own/log"
  tail -n 20 "$own/log"
  exit "$(cat "$own/code")"
fi
echo "{UNFINISHED}$(($(date +%s) - $(cat "$own/started")))"
"#
    )
}

/// What matters of the test's output.
#[derive(Debug, Default)]
struct Report {
    unfinished_after: Option<Duration>,
    over_tcp: bool,
    gb_per_second: Option<f64>,
    last_line: String,
}

impl Report {
    fn read(&mut self, line: &str) {
        if let Some(seconds) = line.strip_prefix(UNFINISHED) {
            self.unfinished_after = Some(Duration::from_secs(seconds.parse().unwrap_or(0)));
        }
        self.over_tcp |= OVER_TCP.iter().any(|sign| line.contains(sign));
        if let Some((_, figure)) = line.strip_prefix(BANDWIDTH).and_then(|rest| rest.split_once(':')) {
            self.gb_per_second = figure.trim().parse().ok().filter(|figure: &f64| figure.is_finite());
        }
        if line.contains(char::is_alphanumeric) {
            line.trim().clone_into(&mut self.last_line);
        }
    }

    /// One node's GPUs use no network, whichever NCCL has loaded.
    fn judge(&self, exit_code: u32, nodes: usize, floor: Option<i32>) -> (CheckResult, String) {
        match (self.gb_per_second, floor) {
            _ if self.over_tcp && nodes > 1 => {
                (Failed, "NCCL fell back to TCP, and did not use RDMA.".to_owned())
            }
            (Some(measured), Some(floor)) if exit_code == 0 && measured < floor.into() => (
                Failed,
                format!("An all-reduce reached {measured:.1} GB/s, and these nodes should reach {floor}."),
            ),
            (Some(measured), _) if exit_code == 0 => {
                (Passed, format!("An all-reduce reached an average bus bandwidth of {measured:.1} GB/s."))
            }
            _ => {
                let last = printable(&self.last_line, 200);
                (Failed, format!("The NCCL test ended with exit code {exit_code} and no result: {last}"))
            }
        }
    }
}

/// `None` while it runs.
pub(super) async fn test(
    compute: &Compute,
    cluster: &Row,
    members: &[&Member],
) -> Result<Option<HealthFinding>> {
    let (first, node) = members.first().and_then(|first| Some((first, first.node?))).ok_or(Error::Stale)?;
    if members.iter().any(|member| member.readiness != Some(Readiness::Checking)) {
        let verdict = (Skipped, "The operator has set a test for only some of its nodes.");
        return Ok(Some(finding(HealthCheck::Nccl, verdict)));
    }
    let settings = settings::at(&mut compute.store.read_as_system(RECONCILER).await?, node).await?;
    // If any member gets a new workload, the test starts again.
    let directory = format!("/tmp/.berth-nccl/run-{}", BASE64_URL_SAFE_NO_PAD.encode(digest_of(members)));
    let script = in_background(&directory, &format!("cd {CLUSTER_FILES}\n{SCRIPT}"));
    let mut report = Report::default();
    let run = health::run(compute, cluster, first, &script, true, |line| report.read(line));
    let Ok(ran) = tokio::time::timeout(PATIENCE, run).await else { return Ok(None) };
    let verdict = match (ran?, report.unfinished_after) {
        (None, _) => (Skipped, SIMULATED.to_owned()),
        (Some(code), None) => report.judge(code, members.len(), settings.nccl_floor_gb_per_second),
        (Some(_), Some(time)) if time < LIMIT => return Ok(None),
        (Some(_), Some(_)) => (Failed, "The NCCL test did not end within 10 minutes.".to_owned()),
    };
    Ok(Some(finding(HealthCheck::Nccl, verdict)))
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        process::{Command, Output},
        time::Instant,
    };

    use berth_lab::ScratchDir;

    use super::*;

    fn verdict(network: &str, bandwidth: &str, exit_code: u32, nodes: usize) -> CheckResult {
        let mut report = Report::default();
        report.read("a-0:11:11 [0] NCCL INFO Bootstrap : Using eth0:10.0.0.4<0>");
        report.read(&format!("a-0:11:40 [0] NCCL INFO Using network {network}"));
        report.read(&format!("# Avg bus bandwidth    : {bandwidth} "));
        report.judge(exit_code, nodes, Some(300)).0
    }

    #[test]
    fn only_a_whole_run_over_rdma_at_the_floor_passes() {
        assert_eq!([verdict("IB", "300", 0, 2), verdict("Socket", "470.2", 0, 1)], [Passed; 2]);
        let failing = [
            ("Socket", "470.2", 0),
            ("IB", "299.9", 0),
            ("IB", "470.2", 1),
            ("IB", "-nan", 0),
            ("IB", "inf", 0),
        ];
        assert_eq!(
            failing.map(|(network, bandwidth, code)| verdict(network, bandwidth, code, 2)),
            [Failed; 5]
        );
    }

    fn look(script: &str) -> Output {
        Command::new("sh").arg("-c").arg(script).output().unwrap()
    }

    /// For a script that fails.
    fn until_ended(script: &str) -> Output {
        let began = Instant::now();
        while look(script).status.success() {
            assert!(began.elapsed() < PATIENCE, "it has not ended");
        }
        look(script)
    }

    #[test]
    fn of_a_long_output_only_what_matters_is_sent() {
        let dir = ScratchDir::new().unwrap();
        let long = "echo via NET/Socket; seq 9999; echo '# Avg bus bandwidth : 5'; seq 9999; exit 3";
        let ended = until_ended(&in_background(dir.path().join("a").to_str().unwrap(), long));
        let (sent, mut report) = (String::from_utf8(ended.stdout).unwrap(), Report::default());
        sent.lines().for_each(|line| report.read(line));
        assert_eq!((report.over_tcp, report.gb_per_second, &*report.last_line), (true, Some(5.0), "9999"));
        assert!(sent.len() < 1000);
    }

    #[test]
    fn a_new_test_ends_the_one_before_it() {
        let dir = ScratchDir::new().unwrap();
        let script =
            |name: &str, script: &str| in_background(dir.path().join(name).to_str().unwrap(), script);
        let (first, began) = (script("a", r#"while [ -d "$own" ]; do sleep 0.05; done"#), Instant::now());
        while !fs::metadata(dir.path().join("a/pid")).is_ok_and(|file| file.len() > 0) {
            assert!(look(&first).status.success() && began.elapsed() < PATIENCE, "it has not started");
        }
        assert_eq!(until_ended(&script("b", "exit 3")).status.code(), Some(3));
        assert_eq!(look(&first).status.code(), Some(143));
    }

    #[test]
    fn a_test_outlasts_the_looks_at_it_and_is_started_once() {
        let dir = ScratchDir::new().unwrap();
        let directory = dir.path().join("a");
        let held = r#"echo begun; until [ -e "$own/go" ] || [ ! -d "$own" ]; do sleep 0.05; done; exit 3"#;
        let script = in_background(directory.to_str().unwrap(), held);
        for _ in 0..2 {
            let mut report = Report::default();
            report.read(String::from_utf8(look(&script).stdout).unwrap().trim_end());
            assert!(report.unfinished_after.is_some_and(|time| time < LIMIT), "{report:?}");
        }
        fs::write(directory.join("go"), "").unwrap();
        let ended = until_ended(&script);
        assert_eq!(ended.status.code(), Some(3));
        assert_eq!(String::from_utf8(ended.stdout).unwrap(), "begun\n");
    }
}
