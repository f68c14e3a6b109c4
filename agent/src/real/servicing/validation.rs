//! Whether the node is fit to sell: the agent's own checks, and then the vendor's diagnostics.

use berth_agent_proto::v1::{Check, Holder};

use crate::{
    Attempt, Condition, Device,
    hardware::{check, skipped},
    real::{
        RealHardware,
        gpus::{SeenGpu, Vendor},
        health::ledger::BOOTING_SECONDS,
        text,
        tools::{Output, ToolError},
    },
};

const DCGM: &str = "dcgmi diag -r 2";
const RVS: &str = "rvs -d 3";
const RVS_SKIPPED: i32 = 3;
const RETRY_TICKS: u32 = 5;

impl RealHardware {
    pub(in crate::real) async fn run_checks(&self) -> Vec<Check> {
        let (gpus, holders) = self.await_stack().await;
        let mut checks = vec![
            check(
                "GPUs are listed",
                gpus.as_ref().map(|gpus| format!("{} GPUs", gpus.len())).map_err(Clone::clone),
            ),
            check("the kubelet answers", holders.as_ref().map(|_| String::new()).map_err(Clone::clone)),
        ];
        if let (Ok(gpus), Ok(holders)) = (&gpus, &holders) {
            checks.extend(self.diagnose(gpus, holders).await);
            // The diagnostics' load may have brought something out.
            checks.extend(self.observe().await.err().map(|text| check("GPUs are still listed", Err(text))));
        }
        let name = "the CDI specification is up to date";
        match self.refresh_cdi().await {
            Ok(false) => {}
            refreshed => checks.push(check(name, refreshed.map(|_| String::new()))),
        }
        checks.extend(self.check_conditions().await);
        checks
    }

    /// After a boot, the agent may be up before the driver and the kubelet.
    async fn await_stack(&self) -> (Attempt<Vec<SeenGpu>>, Attempt<Vec<Holder>>) {
        let mut tries = BOOTING_SECONDS.saturating_sub(self.uptime()) / u64::from(RETRY_TICKS);
        loop {
            let gpus = self.observe().await.and_then(|(_, sighting)| match &sighting.left_out[..] {
                [] => Ok(sighting.gpus),
                causes => Err(causes.join("; ")),
            });
            let holders = self.ask_kubelet().await;
            if (gpus.is_ok() && holders.is_ok()) || tries == 0 || self.uptime() >= BOOTING_SECONDS {
                return (gpus, holders);
            }
            tries -= 1;
            tokio::time::sleep(self.settings.tick * RETRY_TICKS).await;
        }
    }

    async fn check_conditions(&self) -> Vec<Check> {
        let probed = |name, result| match result {
            Ok(()) => check(name, Ok(String::new())),
            Err(missing @ ToolError::Missing(_)) => skipped(name, &missing.to_string()),
            Err(error) => check(name, Err(error.into())),
        };
        let mut checks = vec![
            probed("GPU wear is read", self.probe_wear().await),
            probed("SMART is read", self.probe_disks().await),
        ];
        self.probe_mounts().await;
        checks.push(check(
            "the kernel's log is read",
            self.health.read_log(&self.reports).await.map(|()| String::new()),
        ));

        let findings = self.ledger(|ledger| ledger.findings());
        let part = |condition| match condition {
            Condition::LinkFlapping => "links",
            Condition::DiskFailing => "disks",
            Condition::MountHung => "mounts",
            _ => "GPUs",
        };
        checks.extend(["GPUs", "links", "disks", "mounts"].map(|name| {
            let found = findings.iter().filter(|finding| part(finding.condition) == name);
            let found: Vec<_> =
                found.map(|finding| format!("{}: {}", finding.device, finding.evidence)).collect();
            check(
                &format!("{name} have no fault"),
                if found.is_empty() { Ok(String::new()) } else { Err(found.join("; ")) },
            )
        }));
        checks
    }

    async fn diagnose(&self, gpus: &[SeenGpu], holders: &[Holder]) -> Vec<Check> {
        let free =
            |gpu: &&SeenGpu| !gpu.lost && !Device { gpu: &gpu.listing(), slice: None }.is_held(holders);
        let run = async |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            self.tools.run(words[0], &words[1..], self.tools.patience * 60).await
        };
        let mut checks = Vec::new();
        if gpus.iter().any(|gpu| gpu.vendor == Vendor::Nvidia) {
            let fit = gpus.iter().filter(free).filter(|gpu| gpu.vendor == Vendor::Nvidia);
            let indexes = fit.map(|gpu| gpu.index.to_string()).collect::<Vec<_>>().join(",");
            checks.push(match indexes.as_str() {
                // It refuses then, even for the other GPUs.
                _ if gpus.iter().any(|gpu| gpu.mig_enabled == Some(true)) => {
                    skipped(DCGM, "a GPU is in MIG mode")
                }
                "" => skipped(DCGM, "every GPU is held or lost"),
                _ => verdict(DCGM, run(&format!("{DCGM} -i {indexes}")).await, &format!("on GPUs {indexes}")),
            });
        }
        if gpus.iter().any(|gpu| gpu.vendor == Vendor::Amd) {
            checks.push(match holders {
                [] => verdict(RVS, run(RVS).await, "on every GPU"),
                _ => skipped(RVS, "it tests every GPU, and a pod holds one"),
            });
        }
        checks
    }
}

/// Both tools can exit with 0 after a test has failed, or after skipping them all.
fn verdict(name: &str, output: Result<Output, ToolError>, scope: &str) -> Check {
    let output = match output {
        Ok(output) => output,
        Err(missing @ ToolError::Missing(_)) => return skipped(name, &missing.to_string()),
        Err(error) => return check(name, Err(error.into())),
    };
    let said = format!("{}\n{}", output.stdout, output.stderr);
    let has =
        |line: &str, words: &[&str]| line.split([' ', '|', '\t', '\n']).any(|word| words.contains(&word));
    let failed = |line: &&str| {
        has(line, &["Fail", "FAIL", "RVS-ERROR"]) || line.to_lowercase().contains("pass: false")
    };
    let failures: Vec<_> = said.lines().filter(failed).collect();
    match output.code {
        _ if !failures.is_empty() => check(name, Err(text::excerpt(&failures.join(" ")))),
        Some(0) if has(&said, &["Pass", "PASS", "TRUE", "true"]) => check(name, Ok(scope.to_owned())),
        Some(0) => skipped(name, "it reported no result"),
        Some(RVS_SKIPPED) if name == RVS => skipped(name, "it skipped its tests"),
        _ if said.to_lowercase().contains("unable to connect to host engine") => {
            skipped(name, "DCGM's host engine is not running")
        }
        _ => check(name, Err(output.failure().into())),
    }
}
