//! What a subnet manager's report changes: who has joined or left, and what operators are told.

use std::collections::{BTreeMap, BTreeSet};

use berth_kernel::{Exempt, Result, WriteTx, outbox};
use berth_types::{FabricId, NodeId, OrgId, printable};
use berth_wire::fabric::PartitionState;
use serde_json::json;
use sqlx::types::Json;

use super::verdict::{Finding, Judge, describe};
use crate::{Fabrics, Guid, MembersSettled, Plan, Report, ports::some_of, service::FabricKey};

/// Failures in a row after which operators are told.
const PATIENCE: i32 = 3;
const MAX_TEXT: usize = 1000;

pub(crate) async fn conclude(
    fabrics: &Fabrics,
    id: FabricId,
    round: i64,
    outcome: Result<Report, String>,
) -> Result<()> {
    let (mut tx, fabric) = fabrics.tend(id).await?;
    let state = sqlx::query!(
        r#"select plan as "plan!: Json<Plan>", suspects, read_at is null as "first!"
           from fabric_rounds where fabric_id = $1 and round = $2 and plan is not null"#,
        id.uuid(),
        round
    );
    let Some(state) = state.fetch_optional(tx.conn()).await? else { return Ok(()) };
    let (mut read_at, mut unrepaired) = (None, false);
    let problem = match outcome {
        Err(failure) => Some(failure),
        Ok(report) => {
            let judge = Judge::new(&state.plan);
            // Until Berth has applied a plan, there is nothing to drift from.
            if !state.first {
                let suspects = state.suspects.into_iter().map(Guid::from).collect();
                unrepaired = note_drift(&mut tx, &fabric, &judge, &report, suspects).await?;
            }
            read_at = Some(tx.now());
            settle_members(&mut tx, &fabric, round, &judge, &report).await?
        }
    };
    drop_empty_partitions(&mut tx, &fabric).await?;
    sqlx::query!(
        "update fabric_rounds set plan = null, read_at = coalesce($2, read_at), problem = null,
                                  failures = case when $3 then failures else 0 end
         where fabric_id = $1",
        id.uuid(),
        read_at,
        problem.is_some(),
    )
    .execute(tx.conn())
    .await?;
    if let Some(problem) = &problem {
        fail(&mut tx, &fabric, problem).await?;
    }
    if problem.is_some() || unrepaired {
        super::want_within(&mut tx, id, fabrics.settings.retry_period).await?;
    }
    tx.commit(Exempt::Sample, ()).await
}

/// Notes why a locked fabric's partitions cannot be applied or read, and tells operators once if it lasts.
pub(crate) async fn fail(tx: &mut WriteTx, fabric: &FabricKey, problem: &str) -> Result<()> {
    let problem = printable(problem, MAX_TEXT);
    let failures = sqlx::query_scalar!(
        "update fabric_rounds set problem = $2, failures = least(failures, $3) + 1 where fabric_id = $1 returning failures",
        fabric.id.uuid(),
        problem,
        PATIENCE,
    );
    if failures.fetch_one(tx.conn()).await? == PATIENCE {
        tx.record(fabric.event("fabric.fail").detail(json!({ "reason": problem }))).await?;
        let text =
            format!("{problem}\n\nClusters that need it wait, and nodes that leave one are not sold again.");
        fabric.alert(tx, "cannot apply its partitions", text).await?;
    }
    Ok(())
}

/// Answers whether some drift is left.
async fn note_drift(
    tx: &mut WriteTx,
    fabric: &FabricKey,
    judge: &Judge<'_>,
    report: &Report,
    suspects: BTreeSet<Guid>,
) -> Result<bool> {
    let drifted = judge.drifted(&report.before);
    let remaining: Vec<_> = (&drifted | &suspects)
        .into_iter()
        .filter(|&guid| matches!(judge.port(&report.after, guid), Finding::Wrong | Finding::Unread))
        .map(Guid::stored)
        .collect();
    let ports = (!drifted.is_subset(&suspects)).then(|| {
        let ports = some_of(drifted.iter().map(|&guid| describe(&report.before, guid)));
        format!("Ports were found with other keys than Berth gave them: {ports}.")
    });
    let found = [report.tampered.clone(), ports].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let found = (!found.is_empty()).then(|| printable(&found, MAX_TEXT));
    sqlx::query!(
        "update fabric_rounds
         set suspects = $2, drift = coalesce($3, drift), drift_at = case when $3 is null then drift_at else $4 end
         where fabric_id = $1",
        fabric.id.uuid(),
        &remaining,
        found,
        tx.now(),
    )
    .execute(tx.conn())
    .await?;
    let repaired = remaining.is_empty();
    if let Some(found) = found {
        tx.record(fabric.event("fabric.drift").detail(json!({ "reason": found, "repaired": repaired })))
            .await?;
        let outcome = match repaired {
            true => "Berth has put it right. Until then, orgs may not have been kept apart.",
            false => "Berth could not put it right, and keeps trying. Orgs may not be kept apart.",
        };
        fabric.alert(tx, "has drifted", format!("{found}\n\n{outcome}")).await?;
    } else if repaired && !suspects.is_empty() {
        tx.record(fabric.event("fabric.repair")).await?;
    }
    Ok(!repaired)
}

/// Answers what keeps members from joining or leaving.
async fn settle_members(
    tx: &mut WriteTx,
    fabric: &FabricKey,
    round: i64,
    judge: &Judge<'_>,
    report: &Report,
) -> Result<Option<String>> {
    let members = sqlx::query!(
        r#"select node_id, n.name, key, org_id, state as "state: PartitionState", guids
           from partition_members join partitions using (fabric_id, key) join nodes n on n.id = node_id
           where fabric_id = $1 and (state = 'joined' or planned = $2) order by n.name"#,
        fabric.id.uuid(),
        round
    );
    let (mut changes, mut left, mut stuck) = (Vec::new(), Vec::new(), Vec::new());
    let (mut news, mut settled) = (BTreeMap::<_, Vec<String>>::new(), Vec::new());
    for member in members.fetch_all(tx.conn()).await? {
        let (key, guids) = (member.key as u16, member.guids.into_iter().map(Guid::from));
        let unsettled = guids.clone().find(|&guid| match member.state {
            PartitionState::Joined => judge.port(&report.after, guid) == Finding::Wrong,
            _ => !judge.is_settled(&report.after, guid, key),
        });
        stuck.extend(unsettled.map(|guid| format!("{} ({})", member.name, describe(&report.after, guid))));
        let mut turn = |state| {
            let kept = guids.clone().filter(|&guid| judge.belongs(guid, key)).map(Guid::stored);
            changes.push(
                json!({ "node_id": member.node_id, "state": state, "guids": kept.collect::<Vec<_>>() }),
            );
        };
        let action = match (member.state, unsettled) {
            (PartitionState::Joined, Some(_)) => {
                turn(PartitionState::Joining);
                "fabric.lapse"
            }
            (PartitionState::Joining, None) => {
                turn(PartitionState::Joined);
                "fabric.join"
            }
            (PartitionState::Leaving, None) => {
                left.push(member.node_id);
                "fabric.leave"
            }
            _ => continue,
        };
        settled.extend(unsettled.is_none().then_some(NodeId::from(member.node_id)));
        news.entry((action, key, OrgId::from(member.org_id))).or_default().push(member.name);
    }
    sqlx::query!(
        "with gone as (delete from partition_members where node_id = any($2))
         update partition_members m set state = c.state, guids = c.guids, planned = null
         from jsonb_to_recordset($1) c (node_id uuid, state text, guids bigint[]) where m.node_id = c.node_id",
        json!(changes),
        &left,
    )
    .execute(tx.conn())
    .await?;
    if !settled.is_empty() {
        outbox::publish(tx, &MembersSettled { nodes: settled }).await?;
    }
    for ((action, key, org), nodes) in news {
        let detail = json!({ "key": key, "org": org, "nodes": nodes, "reason": some_of(&nodes) });
        tx.record(fabric.event(action).detail(detail)).await?;
    }
    Ok((!stuck.is_empty()).then(|| format!("These nodes' ports are not as planned: {}.", some_of(stuck))))
}

/// A key is free again only when every port that had it has been read without it.
async fn drop_empty_partitions(tx: &mut WriteTx, fabric: &FabricKey) -> Result<()> {
    let dropped = sqlx::query!(
        "delete from partitions p where fabric_id = $1
           and not exists (select from partition_members m where (m.fabric_id, m.key) = (p.fabric_id, p.key))
         returning key, org_id",
        fabric.id.uuid()
    );
    for partition in dropped.fetch_all(tx.conn()).await? {
        let detail = json!({ "key": partition.key, "org": OrgId::from(partition.org_id) });
        tx.record(fabric.event("fabric.free_key").detail(detail)).await?;
    }
    Ok(())
}
