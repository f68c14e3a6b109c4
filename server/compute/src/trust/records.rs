//! Reading the parts of a trust report, in the org's own transaction. A list has one more than it may keep.

use std::collections::HashMap;

use berth_kernel::{Result, Tx};
use berth_types::{InstanceId, NodeId, OrgId};
use berth_wire::{
    PageQuery,
    advisories::NodeExposure,
    catalog::{Isolation, Sharing},
    cleaning::ReceiptFilter,
    inventory::Stack,
    trust::{PatchState, StaffAccess, TrustCleaning, TrustDisk, TrustHost, TrustInstance},
};
use ring::digest::{SHA256, digest};
use sqlx::types::Json;
use time::OffsetDateTime;

use super::patching::{self, Stay};
use crate::receipts;

pub(super) const MAX_ACCESSES: usize = 100;

fn host_name(org: OrgId, node: NodeId) -> String {
    let hash = digest(&SHA256, format!("{org} {node}").as_bytes());
    format!("host-{}", hex::encode(&hash.as_ref()[..5]))
}

/// In the order of their nodes. Claims that touch or overlap make one stay.
pub(super) async fn stays(tx: &mut Tx, since: OffsetDateTime) -> Result<Vec<Stay>> {
    let stays = sqlx::query_as!(
        Stay,
        r#"select node_id as "node!: NodeId", lower(span) as "since!", upper(span) as until
           from (
               select c.node_id, unnest(range_agg(tstzrange(starts_at, case when phase <> 'active' then c.ends_at end, '[]'))) as span
               from claims c
               where org_id = $1 and (phase = 'active' or c.ends_at >= $2) group by c.node_id
           ) spans order by 1"#,
        tx.org()?.uuid(),
        since
    );
    Ok(stays.fetch_all(tx.conn()).await?)
}

/// Those that the org is on now, the exposed ones first.
pub(super) async fn hosts(tx: &mut Tx, stays: &[Stay], exposures: &[NodeExposure]) -> Result<Vec<TrustHost>> {
    let (org, mut open) = (tx.org()?, HashMap::<_, Vec<_>>::new());
    for exposure in exposures.iter().filter(|exposure| exposure.ended_at.is_none()) {
        open.entry(exposure.node).or_default().push(patching::while_open(exposure));
    }
    let hosts = sqlx::query!(
        r#"select n.id as "id!: NodeId", r.name as "region!", simulated as "simulated!", stack as "stack?: Json<Stack>", exists (
                      select from partition_members join partitions using (fabric_id, key)
                      where node_id = n.id and org_id = $2 and state = 'joined'
                  ) as "own_partition!"
           from nodes n join pools p on p.id = pool_id join regions r on r.id = region_id left join inventories on node_id = n.id
           where n.id = any($1)"#,
        &Vec::from_iter(stays.iter().filter(|stay| stay.until.is_none()).map(|stay| stay.node.uuid())),
        org.uuid(),
    );
    let mut hosts = Vec::from_iter(hosts.fetch_all(tx.conn()).await?.into_iter().map(|row| TrustHost {
        name: host_name(org, row.id),
        region: row.region,
        simulated: row.simulated,
        patch_state: open.remove(&row.id).map_or(PatchState::Patched, patching::worst),
        own_partition: row.own_partition,
        stack: row.stack.map(|stack| stack.0).unwrap_or_default(),
    }));
    hosts.sort_by_cached_key(|host| (patching::rank(host.patch_state), host.name.clone()));
    Ok(hosts)
}

/// With how many there are in all, and how many of those may share their host.
pub(super) async fn instances(tx: &mut Tx, most: usize) -> Result<(Vec<TrustInstance>, (i64, i64))> {
    let shared = Isolation::ALL.iter().filter(|isolation| isolation.shares_host_with_other_orgs());
    let org = tx.org()?;
    let rows = sqlx::query!(
        r#"select i.id as "id: InstanceId", i.name, p.name as project, c.node_id as "node: NodeId", runtime_class, root,
                  (select name from training_clusters where id = training_cluster_id) as cluster,
                  isolation as "isolation: Isolation", image_reference,
                  array(
                      select k.name from verified_images v join signing_keys k on k.id = key_id
                      where v.org_id = $1 and reference = image_reference order by 1
                  ) as "signed_by!",
                  (select withdrawal_reason from image_version_of(image, image_reference)) as withdrawal_reason,
                  count(*) over () as "count!", count(*) filter (where isolation = any($3)) over () as "shared!"
           from instances i
           join claims c on c.instance_id = i.id and phase = 'active'
           join projects p on p.id = i.project_id
           join offerings o on o.id = offering_id
           where i.org_id = $1 and c.org_id = $1 and i.deleted_at is null order by p.name, i.name limit $2"#,
        org.uuid(),
        most as i64 + 1,
        &Vec::from_iter(shared.map(ToString::to_string)),
    );
    let rows = rows.fetch_all(tx.conn()).await?;
    let counts = rows.first().map_or((0, 0), |row| (row.count, row.shared));
    let instances = rows.into_iter().map(|row| {
        let host_shared = row.isolation.shares_host_with_other_orgs();
        TrustInstance {
            id: row.id,
            name: row.name,
            project: row.project,
            cluster: row.cluster,
            host: host_name(org, row.node),
            isolation: row.isolation,
            host_shared,
            sharing: match row.runtime_class {
                _ if !host_shared => Sharing::None,
                Some(_) => Sharing::Sandbox,
                None => Sharing::SharedKernel,
            },
            root: row.root,
            image: row.image_reference,
            signed_by: row.signed_by,
            withdrawal_reason: row.withdrawal_reason,
        }
    });
    Ok((instances.collect(), counts))
}

pub(super) async fn disks(tx: &mut Tx, most: usize) -> Result<Vec<TrustDisk>> {
    let disks = sqlx::query_as!(
        TrustDisk,
        r#"select v.id, case kind when 'home' then 'home of ' || v.name else v.name end as "name!", p.name as project,
                  case kind when 'home' then 'volume' else kind end as "kind!: _", c.name as storage_class, encrypted,
                  kept_for is distinct from $1 as "class_shared!"
           from volumes v join projects p on p.id = project_id join storage_classes c on c.id = storage_class_id
           where v.org_id = $1 and v.deleted_at is null order by p.name, v.name, v.id limit $2"#,
        tx.org()?.uuid(),
        most as i64 + 1,
    );
    Ok(disks.fetch_all(tx.conn()).await?)
}

pub(super) async fn cleaning(tx: &mut Tx) -> Result<TrustCleaning> {
    let counts = sqlx::query!(
        r#"select count(distinct receipt_before) as "before!", count(distinct receipt_after) as "after!",
                  count(distinct device) filter (where ended and receipt_after is null) as "awaited!"
           from claims c join holdings h on h.pod = c.pod and h.node_id = c.node_id
           where org_id = $1 and (ended or receipt_before is not null)"#,
        tx.org()?.uuid()
    );
    let counts = counts.fetch_one(tx.conn()).await?;
    let latest = receipts::list(tx, &ReceiptFilter::default(), &PageQuery::first(10)).await?.items;
    Ok(TrustCleaning { before: counts.before, after: counts.after, awaited: counts.awaited, latest })
}

pub(super) async fn staff_access(tx: &mut Tx) -> Result<Vec<StaffAccess>> {
    let accesses = sqlx::query_as!(
        StaffAccess,
        r#"select occurred_at, personal->>'actor_name' as actor_name, coalesce(detail->>'how', '') as "how!", target_name,
                  outcome as "outcome: _"
           from audit_events where chain_id = $1 and action = 'kubernetes.staff_access' order by written desc limit $2"#,
        tx.org()?.uuid(),
        MAX_ACCESSES as i64 + 1,
    );
    Ok(accesses.fetch_all(tx.conn()).await?)
}
