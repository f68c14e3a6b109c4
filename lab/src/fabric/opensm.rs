//! The real OpenSM and the real agent, on a subnet that `ibsim` simulates with the servers' own GUIDs.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use berth_agent::opensm::Settings;
use berth_fabric::Guid;
use nix::sys::signal::Signal;
use tokio_util::task::AbortOnDropHandle;

use super::{Host, NODES_ON_A_LEAF};
use crate::{
    Home, ScratchDir, find_program,
    home::random_secret,
    process::{Launch, Process},
};

const PROGRAMS: [&str; 5] = ["ibsim", "ibsim-run", "opensm", "ibnetdiscover", "smpquery"];
const SPINE: u64 = 0x0002_c900_0001_0000;
const MANAGER: u64 = 0x0002_c900_0000_0010;
/// The spine has a port for OpenSM's host, and one for each leaf.
const MAX_LEAVES: usize = 63;

pub struct OpenSm {
    agent: Option<AbortOnDropHandle<()>>,
    _opensm: Process,
    _ibsim: Process,
    /// What puts a program on the simulated subnet, and on no other.
    launcher: Vec<String>,
    home: Home,
    _scratch: ScratchDir,
}

impl OpenSm {
    /// For [`crate::or_skip`].
    pub fn installed() -> Result<()> {
        let found = PROGRAMS.iter().try_for_each(|name| program(name).map(drop));
        found.context("`scripts/install.sh infiniband` installs OpenSM and ibsim on Debian")
    }

    /// OpenSM starts with no partitions file, and so with every port open.
    pub(crate) async fn start(hosts: &[Host]) -> Result<Self> {
        ensure!(hosts.len() <= MAX_LEAVES * NODES_ON_A_LEAF, "too many servers for the lab's ibsim");
        let scratch = ScratchDir::new()?;
        let home = Home::claim(scratch.path()).await?;
        fs::write(home.join("subnet"), subnet(hosts))?;
        let (dir, socket) =
            (home.path().display().to_string(), format!("IBSIM_SOCKNAME=berth{}", random_secret()));
        let text = |name| anyhow::Ok(program(name)?.display().to_string());
        let launcher = vec![
            text("env")?,
            // The library that stands in for the kernel writes to the working directory.
            format!("--chdir={dir}"),
            format!("PATH={}", std::env::join_paths(tool_directories()?)?.display()),
            socket.clone(),
            format!("SIM_HOST=H-{MANAGER:016x}"),
            format!("OSM_CACHE_DIR={dir}"),
            format!("OSM_TMP_DIR={dir}"),
            text("ibsim-run")?,
        ];
        let ibsim = [text("env")?, socket, text("ibsim")?, "-s".into(), "-n".into(), format!("{dir}/subnet")];
        let mut ibsim = spawn(&home, "ibsim", &ibsim).await?;
        ibsim.ready(|| ask(&launcher, &["ibnetdiscover", "--ports"])).await?;

        let script = "echo $$ >opensm.pid && exec opensm -F /dev/null -P partitions.conf -f sweeps.log";
        let opensm = [&launcher[..], &["/bin/sh".into(), "-c".into(), script.into()]].concat();
        let mut opensm = spawn(&home, "opensm", &opensm).await?;
        let guids: Vec<_> = hosts.iter().flat_map(|(_, guids)| guids).collect();
        if let Some(last) = guids.last() {
            opensm.ready(|| read_keys(&launcher, **last)).await?;
        }
        Ok(Self { agent: None, _opensm: opensm, _ibsim: ibsim, launcher, home, _scratch: scratch })
    }

    /// Enrols an agent with the fabric's token, and runs it.
    pub(crate) async fn serve(&mut self, gateway: &str, token: &str) -> Result<()> {
        let (gateway, state) = (gateway.to_owned(), self.agent_dir());
        berth_agent::enrol(&gateway, token, None, &state).await?;
        let settings = Settings {
            partitions: self.partitions_file(),
            reload: self.reload_command()?,
            full_members: Vec::new(),
            tool_arguments: Vec::new(),
            launcher: self.launcher.clone(),
            tool_directories: tool_directories()?,
            patience: Duration::from_secs(30),
        };
        self.agent = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let Err(error) = berth_agent::opensm::run(&gateway, &state, settings).await;
            tracing::warn!(%error, "the agent on OpenSM's host has stopped");
        })));
        Ok(())
    }

    /// Whether the agent has given up, as it does when it is refused.
    pub fn agent_has_stopped(&self) -> bool {
        self.agent.as_ref().is_none_or(AbortOnDropHandle::is_finished)
    }

    pub fn agent_dir(&self) -> PathBuf {
        self.home.join("agent")
    }

    pub fn partitions_file(&self) -> PathBuf {
        self.home.join("partitions.conf")
    }

    /// Has OpenSM read its file again.
    pub async fn reload(&self) -> Result<()> {
        ask(&self.reload_command()?, &[]).await.map(drop)
    }

    /// The keys in the port's table, by `smpquery`.
    pub async fn keys(&self, guid: Guid) -> Result<BTreeSet<u16>> {
        read_keys(&self.launcher, guid).await
    }

    /// What `ibnetdiscover` prints. OpenSM's own host is in it as `sm`.
    pub async fn discover(&self) -> Result<String> {
        ask(&self.launcher, &["ibnetdiscover"]).await
    }

    fn reload_command(&self) -> Result<Vec<String>> {
        let pid: u32 = fs::read_to_string(self.home.join("opensm.pid"))?.trim().parse()?;
        Ok(vec!["/bin/sh".into(), "-c".into(), format!("kill -s HUP {pid}")])
    }
}

/// Debian puts most of them in `/usr/sbin`, which only root has on its path.
fn program(name: &str) -> Result<PathBuf> {
    find_program(name).or_else(|missing| {
        Some(Path::new("/usr/sbin").join(name)).filter(|path| path.is_file()).ok_or(missing)
    })
}

fn tool_directories() -> Result<Vec<PathBuf>> {
    PROGRAMS.iter().map(|name| Ok(program(name)?.parent().context("no directory")?.to_owned())).collect()
}

/// The log is named after the program, so each `env` gets a home of its own.
async fn spawn(home: &Home, name: &str, words: &[String]) -> Result<Process> {
    let (program, arguments) = (Path::new(&words[0]), words[1..].iter().map(Into::into).collect());
    let launch = Launch::new(program, arguments, Signal::SIGKILL);
    Process::spawn(&Home::claim(&home.join(name)).await?, launch).await
}

async fn ask(launcher: &[String], words: &[&str]) -> Result<String> {
    let mut command = tokio::process::Command::new(&launcher[0]);
    let output = command.args(&launcher[1..]).args(words).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(30), output).await??;
    ensure!(output.status.success(), "{words:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// By GUID, which takes another way through OpenSM than the agent's.
async fn read_keys(launcher: &[String], guid: Guid) -> Result<BTreeSet<u16>> {
    let table = ask(launcher, &["smpquery", "--Guid", "pkeys", &guid.to_string()]).await?;
    let slots =
        table.split_whitespace().filter_map(|word| u16::from_str_radix(word.strip_prefix("0x")?, 16).ok());
    Ok(slots.filter(|&key| key != 0).collect())
}

/// In `ibsim`'s format. It gives a port its adapter's GUID plus its number.
fn subnet(hosts: &[Host]) -> String {
    let adapter = |guid: u64, name: &str, switch: u64, port: usize| {
        format!("caguid={guid:#x}\nCa 1 \"H-{guid:016x}\" # \"{name}\"\n[1] \"S-{switch:016x}\"[{port}]\n")
    };
    let switch = |guid: u64, name: &str, peers: &[String]| {
        let cables: String = (1..).zip(peers).map(|(port, peer)| format!("[{port}] {peer}\n")).collect();
        format!("switchguid={guid:#x}\nSwitch 64 \"S-{guid:016x}\" # \"{name}\"\n{cables}")
    };
    let mut records = vec![adapter(MANAGER, "sm mlx5_0", SPINE, 1)];
    let mut below_spine = vec![format!("\"H-{MANAGER:016x}\"[1]")];
    for (number, hosts) in (1..).zip(hosts.chunks(NODES_ON_A_LEAF)) {
        let leaf = SPINE + number;
        below_spine.push(format!("\"S-{leaf:016x}\"[1]"));
        let mut peers = vec![format!("\"S-{SPINE:016x}\"[{}]", below_spine.len())];
        for (name, guids) in hosts {
            for (index, guid) in guids.iter().enumerate() {
                peers.push(format!("\"H-{:016x}\"[1]", guid.0 - 1));
                records.push(adapter(guid.0 - 1, &format!("{name} mlx5_{index}"), leaf, peers.len()));
            }
        }
        records.push(switch(leaf, &format!("sim-leaf-{number:03}"), &peers));
    }
    records.push(switch(SPINE, "sim-spine-01", &below_spine));
    records.join("\n")
}
