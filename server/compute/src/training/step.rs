//! One step in the life of a cluster. Each change to a member wakes it.

use berth_kernel::{Exempt, Result, Signal, WriteTx, work::Next};
use berth_types::TrainingClusterId;
use berth_wire::{
    compute::InstanceState,
    health::CheckResult,
    training::{ClusterState, HealthFinding},
};
use serde_json::json;

use super::{
    Row,
    briefing::{self, digest_of},
    decide::{Standing, Step},
    health, kubernetes, members, nccl,
};
use crate::{Compute, instances::Transition, reconcile::RECONCILER};

pub(super) async fn step(compute: Compute, id: TrainingClusterId) -> Result<Next> {
    let mut tx = compute.store.read_as_system(RECONCILER).await?;
    let Some(cluster) = Row::load(&mut tx, id).await? else { return Ok(Next::Rest) };
    let members = cluster.members(&mut tx).await?;
    drop(tx);
    let standing = Standing::new(&members, cluster.nodes, cluster.settled);
    let next = standing.next(cluster.is_tested());
    if next.is_none() && standing.state() == cluster.state && !must_run(&cluster, &standing) {
        return briefing::bring_up_to_date(&compute, &cluster, &members).await;
    }
    let findings = match next {
        Some(Step::Test) => match nccl::test(&compute, &cluster, standing.joining()).await? {
            Some(finding) => vec![finding],
            None => return Ok(Next::After(nccl::POLL)),
        },
        Some(Step::HandOver) => health::check(&compute, &cluster, standing.joining()).await?,
        _ => Vec::new(),
    };

    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let Some(mut cluster) = Row::lock(&mut tx, id).await? else { return Ok(Next::Rest) };
    let present = cluster.members(&mut tx).await?;
    let now = Standing::new(&present, cluster.nodes, cluster.settled);
    // What was checked must be what is handed over.
    if now.next(cluster.is_tested()) != next
        || !findings.is_empty() && digest_of(now.joining()) != digest_of(standing.joining())
    {
        return Ok(Next::NOW);
    }
    let mut cause = now.cause();
    match next {
        Some(Step::Forget) => return forget(tx, &cluster).await,
        Some(Step::Delete) => members::delete_from(&mut tx, &cluster, 0).await?,
        Some(Step::Halt { failed }) => halt(&mut tx, &mut cluster, failed, cause.clone()).await?,
        Some(Step::Abandon) => cause = abandon(&mut tx, &mut cluster, cause).await?,
        Some(Step::Test | Step::HandOver) => match record_findings(&mut tx, &cluster, findings).await? {
            Some(failure) if cluster.settled > 0 => {
                cause = abandon(&mut tx, &mut cluster, Some(failure)).await?
            }
            Some(failure) => {
                cause = Some(failure);
                halt(&mut tx, &mut cluster, true, cause.clone()).await?;
            }
            None if next == Some(Step::HandOver) => hand_over(&mut tx, &mut cluster).await?,
            None => {}
        },
        None => {}
    }
    show(&mut tx, &mut cluster, cause).await?;
    // Whatever has changed has recorded its own event.
    tx.commit(Exempt::NoChange, ()).await.map(|()| Next::NOW)
}

/// Whether it is whole, on other workloads than its command was last started on.
fn must_run(cluster: &Row, standing: &Standing<'_>) -> bool {
    standing.is_whole() && cluster.run_on != Some(digest_of(&standing.core))
}

/// Brings the cluster's row into line with its members. `cause` is why it has come to this.
pub(super) async fn show(tx: &mut WriteTx, cluster: &mut Row, cause: Option<String>) -> Result<()> {
    let members = cluster.members(tx).await?;
    let standing = Standing::new(&members, cluster.nodes, cluster.settled);
    let (from, to, runs) = (cluster.state, standing.state(), must_run(cluster, &standing));
    if from == to && !runs && cause.is_none() {
        return Ok(());
    }
    // `stopped` keeps the reason that `stopping` had, and a growth that was given up is told of until the next order.
    let keeps =
        from == to && !to.is_in_use() || from == ClusterState::Stopping && to == ClusterState::Stopped;
    let reason = sqlx::query_scalar!(
        "update training_clusters
         set state = $2, state_since = case when state = $2 then state_since else $3 end,
             state_reason = case when $5 then state_reason else $4 end,
             runs = runs + ($6::bytea is not null)::integer, run_on = coalesce($6, run_on), version = version + 1
         where id = $1 returning state_reason",
        cluster.id.uuid(),
        to.as_str(),
        tx.now(),
        cause.filter(|_| to != ClusterState::Deleting),
        keeps,
        runs.then(|| digest_of(&standing.core)),
    );
    let reason = reason.fetch_one(tx.conn()).await?;
    cluster.state = to;
    kubernetes::changed(tx, cluster).await?;
    tx.signal(Signal::Org(cluster.org));
    let arrival = match to {
        ClusterState::Running => Some("cluster.running"),
        ClusterState::Recovering => Some("cluster.recovering"),
        ClusterState::Stopped => Some("cluster.stopped"),
        ClusterState::Failed => Some("cluster.failed"),
        _ => None,
    };
    if let Some(action) = arrival.filter(|_| from != to) {
        record(tx, cluster, action, json!({ "from": from, "reason": reason, "nodes": cluster.nodes }))
            .await?;
    }
    if runs {
        record(tx, cluster, "cluster.run", json!({ "run": cluster.runs + 1 })).await?;
    }
    if from != to && to == ClusterState::Failed {
        tell(tx, cluster, "has failed", reason.unwrap_or_default()).await?;
    }
    Ok(())
}

async fn record(
    tx: &mut WriteTx,
    cluster: &Row,
    action: &'static str,
    detail: serde_json::Value,
) -> Result<()> {
    let event =
        cluster.event(action).detail(detail).in_orgs(tx.org_if_any().is_none().then_some(cluster.org));
    tx.record(event).await.map(drop)
}

async fn tell(tx: &mut WriteTx, cluster: &Row, news: &str, text: String) -> Result<()> {
    let (what, page) = (format!("The cluster {}", cluster.name), format!("clusters/{}", cluster.name));
    crate::projects::tell(tx, (cluster.org, cluster.project), (&what, news), &page, text).await
}

async fn halt(tx: &mut WriteTx, cluster: &mut Row, failed: bool, cause: Option<String>) -> Result<()> {
    let fate = if failed { "Its cluster has failed." } else { "Its cluster has stopped." };
    let reason = cause.map_or(fate.to_owned(), |cause| format!("{fate} {cause}"));
    let how = |state| match state {
        InstanceState::Provisioning if failed => Transition::Failed { reason: reason.clone() },
        _ => Transition::Stop { reason: Some(reason.clone()) },
    };
    members::halt(tx, cluster, how).await
}

/// Answers what its tenant is told.
async fn abandon(tx: &mut WriteTx, cluster: &mut Row, cause: Option<String>) -> Result<Option<String>> {
    let (settled, cause) = (cluster.settled, cause.unwrap_or_default());
    let reason = format!("It could not grow to {} nodes, and goes on with {settled}. {cause}", cluster.nodes);
    let reason = reason.trim_end().to_owned();
    // So that its order is on record as failed, and not as cancelled.
    let fail = |rank, state| {
        (rank == settled && state == InstanceState::Provisioning)
            .then(|| Transition::Failed { reason: cause.clone() })
    };
    members::move_each(tx, cluster, fail).await?;
    members::shrink(tx, cluster, settled).await?;
    record(tx, cluster, "cluster.not_grown", json!({ "nodes": settled, "reason": reason })).await?;
    tell(tx, cluster, "did not grow", reason.clone()).await?;
    Ok(Some(reason))
}

/// Answers the first failure among them.
async fn record_findings(
    tx: &mut WriteTx,
    cluster: &Row,
    findings: Vec<HealthFinding>,
) -> Result<Option<String>> {
    sqlx::query!(
        "update training_clusters set findings = $2, checked_at = $3, version = version + 1 where id = $1",
        cluster.id.uuid(),
        json!(findings),
        tx.now()
    )
    .execute(tx.conn())
    .await?;
    let failure = findings.iter().find(|finding| finding.result == CheckResult::Failed);
    let reason = failure.map(|finding| format!("It did not pass its health check. {}", finding.detail));
    record(tx, cluster, "cluster.health", json!({ "findings": findings, "reason": reason })).await?;
    Ok(reason)
}

/// Charging starts here, for all the new members in the same second.
async fn hand_over(tx: &mut WriteTx, cluster: &mut Row) -> Result<()> {
    let start = |_, state| (state == InstanceState::Provisioning).then_some(Transition::Running);
    members::move_each(tx, cluster, start).await?;
    cluster.settled = cluster.nodes;
    sqlx::query!("update training_clusters set settled = nodes where id = $1", cluster.id.uuid())
        .execute(tx.conn())
        .await?;
    kubernetes::changed(tx, cluster).await
}

async fn forget(mut tx: WriteTx, cluster: &Row) -> Result<Next> {
    super::slurm::forget(&mut tx, cluster).await?;
    sqlx::query!(
        "update training_clusters set state = 'deleting', deleted_at = $2 where id = $1",
        cluster.id.uuid(),
        tx.now()
    )
    .execute(tx.conn())
    .await?;
    kubernetes::changed(&mut tx, cluster).await?;
    tx.commit(cluster.event("cluster.deleted").in_orgs([cluster.org]), ()).await.map(|()| Next::Rest)
}
