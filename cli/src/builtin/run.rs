//! `berth run`: order a job, print its output, and delete it however that ends.

use std::io::{self, IsTerminal};

use berth_commands::TRAILING;
use clap::{Arg, ArgAction, ArgMatches, Command};
use reqwest::Method;
use serde_json::Value;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::logs::{by_id, follow};
use crate::{
    failure::{Exit, Failure, Result},
    operation::{Call, fields, wait::standing},
    server::{Client, Request, Server, org_flag, project_flag},
    show::say,
    tree::is_on,
};

/// Apart from the codes that commands mostly end with, as in `docker run` and `env`.
const OWN_FAILURE: Exit = Exit::Code(125);
const AFTER_HELP: &str = "It exits with the command's code, or with 125 if that could not be run to its end.

Examples:
  berth run --offering h100-1x --image ghcr.io/acme/train:1.4 -- python train.py
  berth run --offering h100-1x --purchase spot --resume --volume checkpoints -- python train.py
  berth run --offering h100-8x --reservation march --wait-until \"$START\" -- python train.py";

fn order() -> Option<Call> {
    Call::find("instance", "create")
}

pub fn flags(command: Command) -> Command {
    let fields = order().into_iter().flat_map(|order| order.operation.fields());
    let keep = Arg::new("keep").long("keep").action(ArgAction::SetTrue);
    command
        .args(fields.filter(|field| field.name != "job").flat_map(|field| fields::flags(field, false)))
        .arg(
            keep.help(
                "Keep the stopped instance, with its home disk and logs, if the command ends by itself",
            ),
        )
        .args([org_flag(), project_flag()])
        .after_help(AFTER_HELP)
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hang_up: Option<Signal>,
}

/// Listening for SIGHUP would undo what `nohup` is for. Only Linux tells; elsewhere the sign is that it leaves no terminal.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.map_or_else(
        || !io::stderr().is_terminal() && !io::stdout().is_terminal(),
        |signals| signals & 1 == 1,
    )
}

impl Signals {
    fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: (!is_under_nohup()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    /// With the code that a shell reports of a program which that signal has ended.
    async fn next(&mut self) -> Failure {
        let hang_up = async { self.hang_up.as_mut()?.recv().await };
        let kind = tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
            Some(()) = hang_up => SignalKind::hangup(),
        };
        Failure::silent(Exit::Code(128 + kind.as_raw_value()))
    }
}

struct Job<'a> {
    client: &'a Client,
    order: Request,
    /// Of the instance, once the order has been answered.
    path: Option<String>,
}

impl Job<'_> {
    async fn place(&mut self) -> Result<String> {
        let instance = self.client.send(&self.order).await?.body;
        Ok(self.path.insert(by_id(&self.order.path, &instance)?).clone())
    }

    async fn run(&mut self) -> Result<i32> {
        let path = self.place().await?;
        let ended = follow(self.client, &path, None).await?;
        let code = ended["exit_code"].as_i64().and_then(|code| i32::try_from(code).ok());
        if let (Some(1..), Some(reason)) = (code, ended["state_reason"].as_str()) {
            say(format!("berth: {reason}"));
        }
        code.ok_or_else(|| Failure::new(Exit::Failed, standing(&ended)))
    }

    /// An order without an answer may have arrived, or be on its way. Sending it again with its key
    /// settles that, where deleting by name could come too early, or hit another's instance.
    async fn remove(&mut self) -> Result {
        let path = match self.path.clone() {
            Some(path) => path,
            None => match self.place().await {
                Err(refusal) if !refusal.is_outage() => return Ok(()),
                placed => placed?,
            },
        };
        match self.client.send(&Request::new(Method::DELETE, path)).await {
            Err(failure) if failure.exit != Exit::NotFound => Err(failure),
            _ => Ok(()),
        }
    }
}

pub async fn run(matches: &ArgMatches) -> Result {
    run_job(matches).await.map_err(|failure| match failure.exit {
        Exit::Code(_) => failure,
        _ => Failure { exit: OWN_FAILURE, ..failure },
    })
}

async fn run_job(matches: &ArgMatches) -> Result {
    let order = order().ok_or_else(|| Failure::usage("This version cannot order instances."))?;
    let mut body = fields::body(order.operation.fields(), matches)?;
    if !body.contains_key(TRAILING) && !body.contains_key("template") && !body.contains_key("startup_script")
    {
        return Err(Failure::usage("Give the command after --, a start-up script or a template."));
    }
    body.insert("job".to_owned(), true.into());
    let name = body.entry("name").or_insert(format!("run-{}", hex::encode(rand::random::<[u8; 4]>())).into());
    let name = name.as_str().unwrap_or_default().to_owned();
    let mut server = Server::signed_in(matches)?;
    let request = Request::new(Method::POST, server.instances().await?).json(&Value::Object(body));
    let mut job = Job { client: &server.client, order: request, path: None };

    let mut signals = Signals::listen().map_err(|error| Failure::new(Exit::Failed, error.to_string()))?;
    let outcome = tokio::select! {
        outcome = job.run() => outcome.map_err(|failure| order.in_flags(failure)),
        signal = signals.next() => {
            say(format!("berth: Deleting {name}."));
            Err(signal)
        }
    };
    let unanswered = |failure: &Failure| failure.is_outage() || matches!(failure.exit, Exit::Code(_));
    let was_refused = job.path.is_none() && !outcome.as_ref().is_err_and(unanswered);
    if outcome.is_ok() && is_on(matches, "keep") {
        say(format!("berth: {name} is kept, and stopped."));
    } else if !was_refused {
        let removed = tokio::select! {
            removed = job.remove() => removed,
            signal = signals.next() => Err(signal),
        };
        if let Err(failure) = removed {
            failure.report();
            let advice =
                format!("{name} may still exist, and be charged. Run `berth instance delete {name}`.");
            return Err(Failure::new(OWN_FAILURE, advice));
        }
    }
    match outcome? {
        0 => Ok(()),
        code @ 1..=255 => Err(Failure::silent(Exit::Code(code))),
        _ => Err(Failure::silent(OWN_FAILURE)),
    }
}
