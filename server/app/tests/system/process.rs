//! Starting and ending the binary. The benchmark uses this too.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use berth_lab::{Client, ScratchDir, free_port, within};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};

pub fn berth_server(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_berth-server"));
    command.args(args).stdin(Stdio::null());
    command
}

/// The exit code, and all that it said.
pub fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// It is killed when dropped.
pub struct Process {
    pub child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(mut command: Command, dir: &Path) -> Self {
        let log = dir.join(format!("{}.log", berth_types::RequestId::generate()));
        let file = File::create(&log).unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    /// Starts `serve`, and returns once it logs that it listens. An inherited `RUST_LOG` could hide that line.
    pub async fn serving(mut command: Command, dir: &Path) -> Self {
        command.env_remove("RUST_LOG");
        let mut process = Self::start(command, dir);
        process.until(|process| process.output().contains("listening").then_some(())).await;
        process
    }

    pub fn output(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Waits for `probe` to answer, and fails with the output if the process ends first.
    pub async fn until<T>(&mut self, mut probe: impl FnMut(&Self) -> Option<T>) -> T {
        // A first start makes the demo, which takes over a minute on a busy machine.
        let look = || {
            let (ended, found) = (self.child.try_wait().unwrap(), probe(self));
            assert!(ended.is_none(), "the server has ended:\n{}", self.output());
            std::future::ready(Ok(found))
        };
        let found = within(Duration::from_secs(180), "the server", look).await;
        found.unwrap_or_else(|error| panic!("{error}\n{}", self.output()))
    }

    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        kill(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
        self.child.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }
}

/// `berth-server dev`, once it is ready.
pub struct Dev {
    pub process: Process,
    pub ready: Value,
    pub stranger: Client,
    pub operator: Client,
}

impl Dev {
    pub fn command(dir: &ScratchDir, flags: &str) -> Command {
        let mut command = berth_server(&["dev", "--listen", "127.0.0.1:0", "--no-rate-limit", "--data-dir"]);
        command.arg(dir.path().join("data")).args(flags.split_whitespace());
        command
    }

    pub async fn start(dir: &ScratchDir, flags: &str) -> Self {
        Self::run(dir, Self::command(dir, flags)).await
    }

    pub async fn run(dir: &ScratchDir, command: Command) -> Self {
        let (mut process, file) = (Process::start(command, dir.path()), dir.path().join("data/ready.json"));
        // A killed run leaves its file behind, which this run removes before it says anything.
        let ready = process
            .until(|process| process.output().contains("is ready").then(|| fs::read(&file).ok())?)
            .await;
        let ready: Value = serde_json::from_slice(&ready).unwrap();
        let stranger = Client::new(ready["url"].as_str().unwrap());
        Self {
            operator: stranger.with_token(ready["operator_token"].as_str().unwrap()),
            process,
            ready,
            stranger,
        }
    }

    pub async fn tenant(&self, name: &str, gpu_quota: u32) -> Client {
        let tenant =
            self.operator.post("/v1/dev/tenants", json!({ "name": name, "gpu_quota": gpu_quota })).await;
        self.stranger.with_token(tenant.expect(201).text("token"))
    }

    /// With no seconds, it only waits for the work under way.
    pub async fn advance(&self, seconds: u32) -> String {
        self.operator
            .post("/v1/dev/clock", json!({ "advance_seconds": seconds }))
            .await
            .expect(200)
            .text("now")
            .to_owned()
    }
}

/// `berth-server serve`, once it is listening.
pub struct Serve {
    pub process: Process,
    pub stranger: Client,
}

impl Serve {
    pub async fn start(dir: &ScratchDir, database_url: &str, kubeconfig: &Path) -> Self {
        Self::with(dir, database_url, kubeconfig, &format!("encryption_keys = '{}'", "a".repeat(64))).await
    }

    /// The settings, with `more` among them, are left in `berth.toml`.
    pub async fn with(dir: &ScratchDir, database_url: &str, kubeconfig: &Path, more: &str) -> Self {
        let (file, port) = (dir.path().join("berth.toml"), free_port().unwrap());
        let settings = format!(
            "listen = '127.0.0.1:{port}'\n{more}\n[agents]\nlisten = '127.0.0.1:0'\n[clusters.main]\nkubeconfig = {kubeconfig:?}\n"
        );
        fs::write(&file, settings).unwrap();
        let mut command = berth_server(&["serve", "--config"]);
        command.arg(file).env("BERTH_SERVER_DATABASE_URL", database_url);
        let process = Process::serving(command, dir.path()).await;
        Self { process, stranger: Client::new(format!("http://127.0.0.1:{port}")) }
    }
}
