//! Reading a cluster's accounting with `sacct`. Its tenant can make that print anything, so all of it has limits.

use std::{collections::BTreeMap, time::Duration};

use berth_kernel::{Exempt, Result, WriteTx};
use berth_slurm::sacct::{self, Job, Options};
use berth_types::printable;
use berth_wire::compute::InstanceState;
use time::OffsetDateTime;

use crate::{
    Compute,
    reconcile::RECONCILER,
    training::{Row, health, record::Member},
};

/// The most that one call asks for.
const WINDOW: Duration = Duration::from_hours(24);
/// Records reach the database a little after their times.
const OVERLAP: Duration = Duration::from_mins(5);
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_BYTES: usize = 16 << 20;
const MAX_JOBS: i64 = 1_000_000;
const MAX_NAME_CHARS: usize = 64;
/// No field is free text.
const FIELDS: &str = "JobIDRaw,Submit,Start,User,Account,ElapsedRaw,AllocTRES";
const SILENT: &str =
    "Slurm's accounting does not answer. If that lasts, read the log of the cluster's first member.";

/// What one call has brought.
struct Reading {
    /// `None` if the same period must be asked for again.
    jobs: Option<Vec<Job>>,
    problem: Option<String>,
}

impl Reading {
    fn failed(problem: impl Into<String>) -> Self {
        Self { jobs: None, problem: Some(problem.into()) }
    }
}

pub(super) async fn begin(tx: &mut WriteTx, cluster: &Row) -> Result<()> {
    sqlx::query!(
        "insert into slurm_readings (cluster_id, org_id, project_id) values ($1, $2, $3) on conflict do nothing",
        cluster.id.uuid(),
        cluster.org.uuid(),
        cluster.project.uuid()
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Stores the jobs that have run since the last time.
pub(super) async fn read(compute: &Compute, cluster: &Row, members: &[Member]) -> Result<()> {
    let Some(controller) = members.first().filter(|member| member.state == InstanceState::Running) else {
        return Ok(());
    };
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let last = sqlx::query!(
        r#"select resume_at, now() as "now!" from slurm_readings where cluster_id = $1"#,
        cluster.id.uuid()
    );
    let Some(last) = last.fetch_optional(tx.conn()).await? else { return Ok(()) };
    drop(tx);
    let until = last.now.min(last.resume_at + WINDOW);
    let Reading { jobs, mut problem } =
        ask(compute, cluster, controller, [last.resume_at - OVERLAP, until]).await;

    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let kept = sqlx::query_scalar!(
        "select cluster_id from slurm_readings where cluster_id = $1 for no key update",
        cluster.id.uuid()
    );
    if kept.fetch_optional(tx.conn()).await?.is_none() {
        return Ok(());
    }
    if !store(&mut tx, cluster, jobs.as_deref().unwrap_or_default()).await? {
        problem = Some(format!("Up to {MAX_JOBS} jobs of a cluster are kept, and this one has had more."));
    }
    sqlx::query!(
        "update slurm_readings set resume_at = coalesce($2, resume_at), read_until = coalesce($2, read_until), problem = $3
         where cluster_id = $1",
        cluster.id.uuid(),
        jobs.map(|_| until),
        problem,
    )
    .execute(tx.conn())
    .await?;
    tx.commit(Exempt::Sample, ()).await
}

async fn ask(compute: &Compute, cluster: &Row, controller: &Member, period: [OffsetDateTime; 2]) -> Reading {
    let [from, to] = period.map(|time| format!("$(date -d @{} +%FT%T)", time.unix_timestamp()));
    // A job is listed whole, so one that is seen in two periods is stored once.
    let script = format!(
        "[ -e /run/slurm/ready ] || exit 1; export TZ=UTC SLURM_TIME_FORMAT=%s
         exec timeout {} sacct --allusers --allocations --duplicates --parsable2 --noconvert \
         --starttime {from} --endtime {to} --format {FIELDS} 2>/dev/null",
        PATIENCE.as_secs()
    );
    let (mut text, mut is_cut) = (String::new(), false);
    let keep = |line: &str| {
        is_cut |= text.len() + line.len() >= MAX_BYTES;
        // Most of a long list can be jobs that wait, or have no GPUs.
        if !is_cut && (text.is_empty() || line.contains("gres/gpu")) {
            text.extend([line, "\n"]);
        }
    };
    match tokio::time::timeout(PATIENCE, health::run(compute, cluster, controller, &script, false, keep))
        .await
    {
        Ok(Ok(Some(0))) => {}
        Ok(Ok(None)) => return Reading::failed(health::SIMULATED),
        Ok(Err(error)) => {
            tracing::warn!(%error, cluster = %cluster.id, "could not run sacct");
            return Reading::failed(SILENT);
        }
        Ok(Ok(Some(_))) | Err(_) => return Reading::failed(SILENT),
    }
    match sacct::read(&text, Options::default()) {
        Ok(records) => {
            let is_partial = is_cut || !records.skipped_lines.is_empty();
            let problem = is_partial
                .then(|| "Some jobs are left out: sacct printed broken lines, or over 16 MiB.".to_owned());
            Reading { jobs: Some(records.jobs), problem }
        }
        Err(cause) => {
            Reading::failed(format!("What sacct printed cannot be read: {}.", printable(&cause, 200)))
        }
    }
}

/// Answers whether there was room.
async fn store(tx: &mut WriteTx, cluster: &Row, jobs: &[Job]) -> Result<bool> {
    let number = |text: &str| text.parse::<u32>().ok().map(i64::from);
    let mut runs = BTreeMap::new();
    for job in jobs.iter().filter(|job| job.gpus.count() > 0) {
        // One that has not started has a word for its start.
        if let (Some(id), Some(submitted), Some(started)) =
            (number(&job.id), number(&job.submitted), number(&job.started))
        {
            runs.insert((id, submitted), (started, job));
        }
    }
    if runs.is_empty() {
        return Ok(true);
    }
    let held = sqlx::query_scalar!(
        r#"select count(*) as "count!" from slurm_jobs where cluster_id = $1"#,
        cluster.id.uuid()
    );
    if held.fetch_one(tx.conn()).await? >= MAX_JOBS {
        return Ok(false);
    }
    let (ids, submitted): (Vec<i64>, Vec<i64>) = runs.keys().copied().unzip();
    let (started, jobs): (Vec<i64>, Vec<&Job>) = runs.into_values().unzip();
    sqlx::query!(
        "insert into slurm_jobs
         select $1, $2, $3, * from unnest($4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[], $8::bigint[], $9::text[], $10::text[])
         on conflict (cluster_id, job_id, submitted) do update
         set started = excluded.started, seconds = excluded.seconds, gpus = excluded.gpus, account = excluded.account
         where (slurm_jobs.seconds, slurm_jobs.gpus, slurm_jobs.account) <> (excluded.seconds, excluded.gpus, excluded.account)",
        cluster.id.uuid(),
        cluster.org.uuid(),
        cluster.project.uuid(),
        &ids,
        &submitted,
        &started,
        &jobs.iter().map(|job| job.seconds.cast_signed()).collect::<Vec<_>>(),
        &jobs.iter().map(|job| job.gpus.count().cast_signed()).collect::<Vec<_>>(),
        &jobs.iter().map(|job| printable(&job.user, MAX_NAME_CHARS)).collect::<Vec<_>>(),
        &jobs.iter().map(|job| printable(&job.account, MAX_NAME_CHARS)).collect::<Vec<_>>(),
    )
    .execute(tx.conn())
    .await?;
    Ok(true)
}
