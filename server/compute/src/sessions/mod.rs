//! Getting into a running instance. [`logs`] reads what it prints.

mod logs;

use std::time::Duration;

use berth_kernel::{Ctx, Error, Event, Exempt, Permission, Result, Scope, Signal, audit::Renew};
use berth_types::{InstanceId, OrgId, RequestId, printable};
use berth_wire::compute::InstanceState;
use futures::{StreamExt, channel::mpsc, stream, stream::BoxStream};
use serde_json::json;
use tokio::time::{sleep, timeout};

pub(crate) use self::logs::{MAX_LOG_LINES, keep_logs};
use crate::{
    Compute, InstancePath,
    instances::{self, Record},
    orchestrator::{Command, HELPER, HOME, Input, OrchestratorError, Output, WorkloadKey},
    training::slurm::{self, Login},
};

const MAX_COMMAND_BYTES: usize = 32 << 10;
/// Whatever changes in the org is noticed at once. What ends by the clock is noticed this much later.
const RECHECK: Duration = Duration::from_secs(10);
/// A busy org causes no more checks than one in this long.
const CALM: Duration = Duration::from_secs(1);

/// Its arguments are the home directory, the terminal's type, its id and perhaps a command. It is no login
/// shell, as that would replace the `PATH` which the image sets.
const SHELL: &str = r#"cd "$1"; export SHELL=$(command -v bash || echo /bin/sh)
[ ! -r /run/berth-cluster/env ] || . /run/berth-cluster/env
[ -z "$2" ] || export TERM="$2" BERTH_TERMINAL="$3"
[ $# = 3 ] && exec "$SHELL"; exec "$SHELL" -c "$4""#;
/// A runtime leaves a terminal open when its client goes. This signals only its first process, which has no parent
/// in the container, so that what was started with `nohup` or `tmux` lives on.
const HANG_UP: &str = r#"for process in /proc/[0-9]*; do
read -r _ _ _ parent _ <$process/stat && [ "$parent" = 0 ] || continue
case $(cat $process/environ) in *BERTH_TERMINAL="$1"*) kill -HUP ${process#/proc/} ;; esac
done"#;
const IN_HOME: &str = r#"cd "$1"; shift; exec "$@""#;

/// What a session runs.
#[derive(Clone, Debug)]
pub enum Program {
    /// A command line, or else an interactive shell. `terminal` is its type, if it has one.
    Shell {
        line: Option<String>,
        terminal: Option<String>,
    },
    Sftp,
    /// A connection, as the instance would make it.
    Tcp {
        host: String,
        port: u16,
    },
    Unix {
        path: String,
    },
}

impl Program {
    fn words(&self, id: &str, home: &str) -> Vec<String> {
        let shell = |script: &str, rest: &[&str]| {
            ["sh", "-c", script, "sh", home].iter().chain(rest).map(|&word| word.to_owned()).collect()
        };
        match self {
            Self::Shell { line, terminal } => {
                let rest: Vec<_> = [terminal.as_deref().or(Some("")), Some(id), line.as_deref()]
                    .into_iter()
                    .flatten()
                    .collect();
                shell(SHELL, &rest)
            }
            Self::Sftp => shell(IN_HOME, &[HELPER, "sftp"]),
            Self::Tcp { host, port } => [HELPER, "tcp", host, &port.to_string()].map(str::to_owned).into(),
            Self::Unix { path } => shell(IN_HOME, &[HELPER, "unix", path]),
        }
    }
}

impl Compute {
    /// Records that the caller has connected, in whatever state the instance is. Answers its path by
    /// ids, which cannot come to mean another.
    pub async fn connect(&self, ctx: &Ctx, path: &InstancePath) -> Result<InstancePath> {
        let mut tx = self.store.write(ctx, Permission::InstanceManage, Scope::Org(&path.org)).await?;
        let (instance, org) = (instances::find(&mut tx, path).await?, tx.org()?.into());
        // Its target is the connection, or a script's would crowd the instance's timeline.
        let connection = ctx.origin_or_new().request_id;
        let detail = json!({ "instance_id": instance.id, "project": instance.project });
        tx.commit(Event::new("instance.connect", connection, &instance.name).detail(detail), ()).await?;
        Ok(InstancePath { org, project: instance.project_id.into(), instance: instance.id.into() })
    }

    /// Answers once a caller who has [connected](Self::connect) may no longer be. Until then the instance is not idle.
    pub async fn until_refused(&self, ctx: &Ctx, path: &InstancePath) -> Error {
        let Some(org) = ctx.grant(&path.org).map(|grant| grant.org) else { return Error::NotFound("org") };
        let check = || async {
            let record = self.record(&self.iam.renew(ctx).await?, Permission::InstanceManage, path).await?;
            self.note_visit(record.id, record.idle_minutes).await
        };
        self.until_failing(org, check).await
    }

    /// An outage of the database is no refusal, and no access can be withdrawn during one.
    pub(crate) async fn until_failing<F: Future<Output = Result<()>>>(
        &self,
        org: OrgId,
        check: impl Fn() -> F,
    ) -> Error {
        let _place = match self.shared.visitors.admit(org) {
            Ok(place) => place,
            Err(refusal) => return refusal,
        };
        let mut changed = self.store.subscribe(Signal::Org(org));
        loop {
            sleep(CALM).await;
            match check().await {
                Ok(()) | Err(Error::Unavailable(_) | Error::Internal(_)) => {}
                Err(refusal) => return refusal,
            }
            timeout(RECHECK, changed.wait()).await.ok();
        }
    }

    /// To the minute.
    pub(crate) async fn note_visit(&self, instance: InstanceId, idle_minutes: Option<i32>) -> Result<()> {
        if idle_minutes.is_none() {
            return Ok(());
        }
        let mut tx = self.store.write_as_system("visits").await?;
        sqlx::query!(
            "update instances set last_visited_at = $2 where id = $1 and (last_visited_at + interval '1 minute' > $2) is not true",
            instance.uuid(),
            tx.now()
        )
        .execute(tx.conn())
        .await?;
        tx.commit(Exempt::Sample, ()).await
    }

    /// Runs `program` for a caller who has [connected](Self::connect).
    pub async fn open_session(
        &self,
        ctx: &Ctx,
        path: &InstancePath,
        program: &Program,
        input: BoxStream<'static, Input>,
    ) -> Result<BoxStream<'static, Output>> {
        let record = self.record(ctx, Permission::InstanceManage, path).await?;
        if record.state != InstanceState::Running {
            return Err(instances::illegal(&record, "entered", "running"));
        }
        self.note_visit(record.id, record.idle_minutes).await?;
        let login = slurm::login_for(self, ctx, &record).await?;
        self.run(&record.cluster, record.workload(), login, program, input).await
    }

    /// As the workload's own user, unless there is a `login`.
    pub(crate) async fn run(
        &self,
        cluster: &str,
        key: WorkloadKey,
        login: Option<Login>,
        program: &Program,
        input: BoxStream<'static, Input>,
    ) -> Result<BoxStream<'static, Output>> {
        let id = RequestId::generate().to_string();
        let as_caller = |words| match &login {
            Some(login) => login.running(words),
            None => words,
        };
        let words = as_caller(program.words(&id, &login.as_ref().map_or(HOME.to_owned(), Login::home)));
        if !matches!(program, Program::Shell { .. }) && self.settings().helper_image.is_none() {
            let detail = "This installation has no SFTP or port forwarding. Ask the operator to set `instances.helper_image`.";
            return Err(Error::conflict("no_helper", detail));
        }
        if words.iter().any(|word| word.len() > MAX_COMMAND_BYTES || word.contains('\0')) {
            return Err(Error::invalid("command", "Use a command of at most 32 KiB, without NUL."));
        }
        let terminal = matches!(program, Program::Shell { terminal: Some(_), .. });
        let output =
            self.cluster(cluster)?.run(key, Command { words, terminal, in_check: false, input }).await;
        let output = output.map_err(|error| Error::Unavailable(explain(error)))?;
        if !terminal {
            return Ok(output);
        }
        let (mut exited, waiting) = mpsc::channel(1);
        // A container's root cannot read the variables of another user's process.
        let hang_up = as_caller(["sh", "-c", HANG_UP, "sh", &id].map(str::to_owned).into());
        tokio::spawn(self.clone().hang_up(cluster.to_owned(), key, hang_up, waiting));
        Ok(output
            .inspect(move |output| _ = matches!(output, Output::Exit(_)) && exited.try_send(()).is_ok())
            .boxed())
    }

    /// Unless the terminal's program exits before its output is dropped.
    async fn hang_up(
        self,
        cluster: String,
        key: WorkloadKey,
        words: Vec<String>,
        mut exited: mpsc::Receiver<()>,
    ) {
        let (None, Ok(cluster)) = (exited.next().await, self.cluster(&cluster)) else { return };
        let command = Command { words, terminal: false, in_check: false, input: stream::empty().boxed() };
        // It fails if the workload is gone, and the terminal with it.
        if let Ok(output) = cluster.run(key, command).await {
            timeout(RECHECK, output.count()).await.ok();
        }
    }

    async fn record(&self, ctx: &Ctx, permission: Permission, path: &InstancePath) -> Result<Record> {
        let mut tx = self.store.read(ctx, permission, Scope::Org(&path.org)).await?;
        let id = instances::find(&mut tx, path).await?.id;
        Record::load(&mut tx, id).await?.ok_or(Error::NotFound("instance"))
    }
}

/// The cluster's own words may name its nodes and their addresses.
fn explain(error: OrchestratorError) -> String {
    match error {
        OrchestratorError::Refused(reason) => printable(&reason, 300),
        OrchestratorError::Unavailable(cause) => {
            tracing::warn!(cause, "could not reach into a workload");
            "Its node does not answer, or its command is being restarted. Try again.".to_owned()
        }
    }
}
