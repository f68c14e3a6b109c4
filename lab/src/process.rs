//! Child processes that never outlive us.
//!
//! Each runs under `watchdog.sh`, which ends it when a pipe from this process closes. That needs no
//! destructor and no signal handler, so it holds after SIGKILL too. The two share a process group of
//! their own, so Ctrl-C reaches only us, and we stop them in order.
//!
//! A child's output is a locked log file, which its own children inherit. The lock is therefore free
//! exactly when the last of them has ended, which no check of a recorded pid could tell.

use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io::Write,
    net::Ipv4Addr,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::net::TcpStream;

use crate::home::{Home, POLL, lock_within};

const START_TIMEOUT: Duration = Duration::from_secs(120);
const STOP_TIMEOUT: Duration = Duration::from_secs(10);
const TAIL_LINES: usize = 20;

pub struct Launch<'a> {
    pub program: &'a Path,
    pub arguments: Vec<OsString>,
    /// The signal that ends it at once, without harm to its data.
    pub abort: Signal,
    /// The command that starts `/bin/sh`, as the user who is to run the program.
    pub shell: Command,
}

impl<'a> Launch<'a> {
    /// As the user who runs this process.
    pub fn new(program: &'a Path, arguments: Vec<OsString>, abort: Signal) -> Self {
        Self { program, arguments, abort, shell: Command::new("/bin/sh") }
    }
}

pub struct Process {
    name: String,
    log: PathBuf,
    watchdog: Child,
}

impl Process {
    pub async fn spawn(home: &Home, launch: Launch<'_>) -> Result<Self> {
        let Launch { program, arguments, abort, mut shell } = launch;
        let name = name_of(program);
        let output = end_survivors(home, program, abort).await?;
        output.set_len(0)?;
        let watchdog = shell
            .args(["-c", include_str!("watchdog.sh"), "watchdog", short_name(abort)])
            .arg(program)
            .args(arguments)
            // Settings such as PGDATA, ETCD_* and HTTPS_PROXY are meant for someone else.
            .env_clear()
            .envs(["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|key| Some((key, env::var_os(key)?))))
            .envs([("LC_ALL", "C"), ("TZ", "UTC")])
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0)
            .spawn()
            .with_context(|| format!("starting {name}"))?;
        let process = Self { log: home.join(&format!("{name}.log")), name, watchdog };
        fs::write(process.log.with_extension("group"), process.watchdog.id().to_string())?;
        Ok(process)
    }

    /// Tries `probe` until it succeeds.
    pub async fn ready<T, F: Future<Output = Result<T>>>(&mut self, probe: impl Fn() -> F) -> Result<T> {
        let mut last = anyhow!("no answer");
        let probing = async {
            loop {
                match probe().await {
                    Ok(answer) => return answer,
                    Err(error) => last = error,
                }
                tokio::time::sleep(POLL * 3).await;
            }
        };
        let ended = tokio::select! {
            answer = probing => return Ok(answer),
            ended = self.ended_within(START_TIMEOUT) => ended,
        };
        Err(match ended {
            Some(status) => self.failure(&format!("ended while starting ({status})")),
            None => self.failure(&format!("was not ready within {START_TIMEOUT:?} ({last:#})")),
        })
    }

    /// Waits until it takes connections on loopback.
    pub async fn listening(&mut self, port: u16) -> Result<()> {
        self.ready(|| async { Ok(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?) }).await?;
        Ok(())
    }

    /// Waits for a program that does one job and ends.
    pub async fn finish(mut self) -> Result<()> {
        match self.ended_within(START_TIMEOUT).await {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(self.failure(&format!("failed ({status})"))),
            None => Err(self.failure(&format!("did not finish within {START_TIMEOUT:?}"))),
        }
    }

    /// Sends `signal` and waits. A program that takes too long is aborted.
    pub async fn stop(mut self, signal: Signal) {
        self.interrupt(signal).await;
    }

    /// Aborts it, and after `outage` starts it again as before.
    pub async fn restart(&mut self, home: &Home, launch: Launch<'_>, outage: Duration) -> Result<()> {
        self.interrupt(launch.abort).await;
        tokio::time::sleep(outage).await;
        Self::spawn(home, launch).await.map(|again| *self = again)
    }

    async fn interrupt(&mut self, signal: Signal) {
        if let Some(input) = &mut self.watchdog.stdin {
            // This fails only when the watchdog has already ended.
            let _ = writeln!(input, "{}", short_name(signal));
        }
        self.ended_within(STOP_TIMEOUT).await;
    }

    async fn ended_within(&mut self, patience: Duration) -> Option<ExitStatus> {
        let deadline = Instant::now() + patience;
        loop {
            match self.watchdog.try_wait() {
                Ok(None) if Instant::now() < deadline => tokio::time::sleep(POLL).await,
                ended => return ended.ok().flatten(),
            }
        }
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n");
        anyhow!("{} {what}. The end of {}:\n{tail}", self.name, self.log.display())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // `wait` closes the watchdog's input first, which aborts the program.
        let _ = self.watchdog.wait();
    }
}

/// Ends what is left of an earlier run of `program`, and answers its log, locked. There is something
/// left only just after our predecessor was killed, or when the watchdog was killed with it.
pub async fn end_survivors(home: &Home, program: &Path, abort: Signal) -> Result<File> {
    let path = home.join(&format!("{}.log", name_of(program)));
    let log = File::options().create(true).append(true).open(&path);
    let log = log.with_context(|| format!("opening {}", path.display()))?;
    if lock_within(&log, Duration::ZERO).await? {
        return Ok(log);
    }
    let recorded = fs::read_to_string(path.with_extension("group")).unwrap_or_default();
    let group = recorded.parse().ok().filter(|&id| id > 1).map(Pid::from_raw);
    for signal in [abort, Signal::SIGKILL] {
        if let Some(group) = group {
            let _ = killpg(group, signal);
        }
        if lock_within(&log, STOP_TIMEOUT).await? {
            return Ok(log);
        }
    }
    bail!("a process from an earlier run still writes to {}; end it and try again", path.display())
}

fn name_of(program: &Path) -> String {
    program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn short_name(signal: Signal) -> &'static str {
    signal.as_str().trim_start_matches("SIG")
}
