//! What an instance prints: read from its node while it runs, and kept once its job has ended.

use berth_kernel::{Ctx, Permission, Result, Scope, WriteTx, check_range};
use berth_wire::{
    compute::InstanceState,
    ssh::{LogQuery, Logs},
};

use super::explain;
use crate::{Compute, InstancePath, instances::Record};

pub(crate) const MAX_LOG_LINES: u32 = 10_000;

impl Compute {
    pub async fn logs(&self, ctx: &Ctx, path: &InstancePath, query: &LogQuery) -> Result<Logs> {
        let (record, lines) =
            (self.record(ctx, Permission::InstanceRead, path).await?, query.lines.unwrap_or(200));
        check_range("lines", lines, 1..=MAX_LOG_LINES)?;
        let text = match record.state {
            InstanceState::Running => {
                self.cluster(&record.cluster)?.logs(record.workload(), lines).await.map_err(explain)
            }
            state => {
                let mut tx = self.store.read(ctx, Permission::InstanceRead, Scope::Org(&path.org)).await?;
                let kept =
                    sqlx::query_scalar!("select text from job_logs where instance_id = $1", record.id.uuid());
                let kept = kept.fetch_optional(tx.conn()).await?.map(|text| tail(&text, lines).to_owned());
                kept.ok_or_else(|| match record.exit_code {
                    Some(_) => "Its node did not hand over the job's logs.".to_owned(),
                    None => format!("It is {state}, and has logs only while it runs or after a job."),
                })
            }
        };
        Ok(Logs { unavailable: text.clone().err(), text: text.unwrap_or_default() })
    }
}

fn tail(text: &str, lines: u32) -> &str {
    let length: usize = text.split_inclusive('\n').rev().take(lines as usize).map(str::len).sum();
    &text[text.len() - length..]
}

/// Until the instance is started again, or deleted.
pub(crate) async fn keep_logs(tx: &mut WriteTx, record: &Record, text: String) -> Result<()> {
    sqlx::query!(
        "insert into job_logs (instance_id, org_id, project_id, text) values ($1, $2, $3, $4)
         on conflict (instance_id) do update set text = $4",
        record.id.uuid(),
        record.org.uuid(),
        record.project.uuid(),
        text.replace('\0', "\u{fffd}"),
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
