//! Telling an instance's programs that it is about to end, as spot that is taken back or in a rollout's window: a file
//! with the deadline, then SIGURG.
//!
//! A process ignores SIGURG unless it asks for it. SIGUSR1 would end most, and an init would pass it on.

use std::time::Duration;

use berth_kernel::{
    Result,
    work::{Next, Queue},
};
use berth_types::{InstanceId, ProjectId, rfc3339};
use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::RECONCILER;
use crate::{
    Compute,
    orchestrator::{Command, HELPER, OrchestratorError, Output, WorkloadKey},
};

/// Its subjects are instances that have been given notice.
pub(crate) const NOTICES: Queue = Queue { name: "spot notices", concurrency: 16 };

/// Any user of any image can write there, and it is empty at each start.
const FILE: &str = "/dev/shm/berth-reclaim-at";
/// What `berth-helper notice` does, for an installation without the helper. `-1` leaves out the first process.
const SCRIPT: &str = r#"read -r told <"$1"; [ "$told" = "$2" ] && exit
echo "$2" >"$1"; kill -URG 1; kill -URG -1; exit 0"#;
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(3);

pub(super) async fn deliver(compute: Compute, id: InstanceId) -> Result<Next> {
    let row = sqlx::query!(
        r#"select project_id as "project: ProjectId", run, least(reclaim_at, drain_at) as "reclaim_at!", cluster
           from claims join nodes n on n.id = node_id join pools p on p.id = pool_id
           left join rollout_nodes r on r.node_id = n.id and open and step = 'signalled'
           left join patch_windows w on w.id = window_id
           where instance_id = $1 and phase = 'active' and least(reclaim_at, drain_at) > $2"#,
        id.uuid(),
        compute.store.clock().now(),
    );
    let row = row.fetch_optional(compute.store.read_as_system(RECONCILER).await?.conn()).await?;
    let Some(row) = row else { return Ok(Next::Rest) };

    let program: &[&str] = if compute.settings().helper_image.is_some() {
        &[HELPER, "notice"]
    } else {
        &["sh", "-c", SCRIPT, "sh"]
    };
    let words = program.iter().map(|&word| word.to_owned()).chain([FILE.to_owned(), rfc3339(row.reclaim_at)]);
    let command =
        Command { words: words.collect(), terminal: false, in_check: false, input: stream::empty().boxed() };
    let (cluster, key) =
        (compute.cluster(&row.cluster)?, WorkloadKey { project: row.project, instance: id, run: row.run });
    let run = async {
        let output = cluster.run(key, command).await?;
        Ok(output.fold(false, async |_, output| matches!(output, Output::Exit(0))).await)
    };
    Ok(match timeout(PATIENCE, run).await {
        // A refusal means that nothing runs there to be told.
        Ok(Ok(true) | Err(OrchestratorError::Refused(_))) => Next::Rest,
        outcome => {
            tracing::warn!(%id, ?outcome, "could not give notice inside an instance");
            Next::Stalled(RETRY)
        }
    })
}
