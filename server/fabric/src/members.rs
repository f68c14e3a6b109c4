//! What compute asks of the fabric. It all works in the caller's transaction, a tenant's too, and calls nobody.

use std::collections::{BTreeSet, HashMap};

use berth_kernel::{Result, Tx, WriteTx, outbox::Message};
use berth_types::{FabricId, NodeId, OrgId};
use berth_wire::fabric::PartitionState;
use serde::{Deserialize, Serialize};

use crate::{
    Guid,
    ports::{self, Reported},
    rounds,
};

const BEING_SET_UP: &str = "Its network partition is being set up.";
const NOT_YET_FREE: &str = "Its network ports are still being taken out of an earlier partition.";
const UNVERIFIED: &str = "Its network ports do not match the operator's records, so they cannot be isolated.";
const NO_KEY: &str = "The fabric has no partition left. The operator must widen its range.";

/// Where a node is on its fabric. Switches' names are DNS labels, unique within a fabric.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attachment {
    /// The leaves that it is cabled to, sorted.
    pub switches: Vec<String>,
    /// The switches one level above those, sorted.
    pub spines: Vec<String>,
    pub nvlink_domain: Option<String>,
    /// Its agent reported other ports when they were last compared, so [`join`] would wait.
    pub mismatched: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Membership {
    /// The node's pool names no fabric that the operator has defined.
    NoFabric,
    /// Why, in words for the tenant.
    Waiting(String),
    /// Its ports have been read back. `key` is without the membership bit, and first in each port's table.
    InfiniBand {
        key: u16,
    },
    Roce {
        vlan: u16,
        interface: String,
    },
}

/// These nodes have finished joining or leaving a partition.
#[derive(Serialize, Deserialize)]
pub struct MembersSettled {
    pub nodes: Vec<NodeId>,
}

impl Message for MembersSettled {
    const TOPIC: &'static str = "members settled";
}

/// Nodes that no topology has are absent.
pub async fn attachments(tx: &mut Tx, nodes: &[NodeId]) -> Result<HashMap<NodeId, Attachment>> {
    let rows = sqlx::query!(
        r#"select node_id, switches, spines, nvlink_domain, mismatch is not null as "mismatched!"
           from cablings where node_id = any($1)"#,
        &nodes.iter().map(|node| node.uuid()).collect::<Vec<_>>()
    )
    .map(|row| {
        let (switches, spines, nvlink_domain) = (row.switches, row.spines, row.nvlink_domain);
        (row.node_id.into(), Attachment { switches, spines, nvlink_domain, mismatched: row.mismatched })
    });
    Ok(rows.fetch_all(tx.conn()).await?.into_iter().collect())
}

/// Has the node's ports put in the org's partition. If it waits, ask again after [`MembersSettled`].
///
/// The first call takes the fabric's lock, so make it after taking any other.
pub async fn join(tx: &mut WriteTx, org: OrgId, node: NodeId) -> Result<Membership> {
    let Some(standing) = Standing::of(tx, node).await? else { return Ok(Membership::NoFabric) };
    match standing.org {
        Some(holder) if holder != org => return Ok(waiting(NOT_YET_FREE)),
        Some(_) if standing.state != Some(PartitionState::Leaving) => return Ok(standing.membership()),
        _ => {}
    }
    tx.lock_one(standing.fabric).await?;
    let Some(key) = key_of(tx, standing.fabric, org).await? else { return Ok(waiting(NO_KEY)) };
    sqlx::query!(
        "insert into partition_members as m (node_id, fabric_id, key, state) values ($1, $2, $3, 'joining')
         on conflict (node_id) do update set state = 'joining', planned = null
         where (m.fabric_id, m.key, m.state) = ($2, $3, 'leaving')",
        node.uuid(),
        standing.fabric.uuid(),
        key,
    )
    .execute(tx.conn())
    .await?;
    rounds::want(tx, standing.fabric).await?;
    let own = Standing::of(tx, node).await?.filter(|standing| standing.org == Some(org));
    Ok(own.map_or_else(|| waiting(NOT_YET_FREE), Standing::membership))
}

/// Has the node's ports taken out of their partition. True once they are known to be in no tenant's.
///
/// Like [`join`], the first call for a member takes the fabric's lock.
pub async fn leave(tx: &mut WriteTx, node: NodeId) -> Result<bool> {
    let member = sqlx::query!(
        r#"select fabric_id, state as "state: PartitionState" from partition_members where node_id = $1"#,
        node.uuid()
    );
    let Some(member) = member.fetch_optional(tx.conn()).await? else { return Ok(true) };
    if member.state == PartitionState::Leaving {
        return Ok(false);
    }
    let fabric = FabricId::from(member.fabric_id);
    tx.lock_one(fabric).await?;
    // One whose ports were never in a plan need not wait for a subnet manager, which may be why it leaves.
    let remains = sqlx::query!(
        "with untouched as (
             delete from partition_members where node_id = $1 and state = 'joining' and guids = '{}' returning node_id
         )
         update partition_members set state = 'leaving', planned = null
         where node_id = $1 and not exists (table untouched)",
        node.uuid()
    );
    let remains = remains.execute(tx.conn()).await?.rows_affected() > 0;
    rounds::want(tx, fabric).await?;
    Ok(!remains)
}

/// What [`join`] last made of the node. `None` if it is in no partition, or on no fabric.
pub async fn membership(tx: &mut Tx, node: NodeId) -> Result<Option<Membership>> {
    Ok(Standing::of(tx, node).await?.filter(|standing| standing.state.is_some()).map(Standing::membership))
}

fn waiting(why: &str) -> Membership {
    Membership::Waiting(why.to_owned())
}

/// The org's key on a locked fabric. Keys are handed out in turn, so that a freed one rests as long as it can.
async fn key_of(tx: &mut WriteTx, fabric: FabricId, org: OrgId) -> Result<Option<i32>> {
    let held = sqlx::query_scalar!(
        "select key from partitions where fabric_id = $1 and org_id = $2",
        fabric.uuid(),
        org.uuid()
    );
    if let Some(key) = held.fetch_optional(tx.conn()).await? {
        return Ok(Some(key));
    }
    let given = sqlx::query_scalar!(
        "with given as (
             insert into partitions (fabric_id, key, org_id, since)
             select f.id, free, $2, $3
             from fabrics f join fabric_rounds r on r.fabric_id = f.id, generate_series(first_key, last_key) free
             where f.id = $1 and free not in (select key from partitions where fabric_id = $1)
             order by free <= last_given, free limit 1
             returning key
         )
         update fabric_rounds set last_given = key from given where fabric_id = $1 returning key",
        fabric.uuid(),
        org.uuid(),
        tx.now(),
    );
    Ok(given.fetch_optional(tx.conn()).await?)
}

struct Standing {
    fabric: FabricId,
    interface: Option<String>,
    cabled: bool,
    listed: Vec<i64>,
    reported: Reported,
    ignored_ports: Vec<String>,
    org: Option<OrgId>,
    key: Option<i32>,
    state: Option<PartitionState>,
    guids: Option<Vec<i64>>,
}

impl Standing {
    async fn of(tx: &mut Tx, node: NodeId) -> Result<Option<Self>> {
        let query = sqlx::query_as!(
            Self,
            r#"select f.id as "fabric!", interface as "interface?", cabled as "cabled!", listed as "listed!",
                      reported as "reported?: _", f.ignored_ports as "ignored_ports!", org_id as "org?: _", m.key as "key?",
                      state as "state?: _", guids as "guids?"
               from fabric_nodes n join fabrics f on f.id = n.fabric_id
               left join partition_members m on m.node_id = n.node_id
               left join partitions p on (p.fabric_id, p.key) = (m.fabric_id, m.key)
               where n.node_id = $1"#,
            node.uuid()
        );
        Ok(query.fetch_optional(tx.conn()).await?)
    }

    /// The ports are compared afresh, so that a change counts before the next round has seen it.
    fn membership(self) -> Membership {
        let ports = ports::compare(self.cabled, &self.listed, &self.reported, &self.ignored_ports);
        let applied: BTreeSet<Guid> = self.guids.into_iter().flatten().map(Guid::from).collect();
        match (self.state, self.key.and_then(|key| u16::try_from(key).ok()), self.interface) {
            (Some(PartitionState::Leaving), ..) => waiting(NOT_YET_FREE),
            _ if ports.mismatch.is_some() => waiting(UNVERIFIED),
            (Some(PartitionState::Joined), Some(vlan), Some(interface)) => {
                Membership::Roce { vlan, interface }
            }
            (Some(PartitionState::Joined), Some(key), None) if applied == ports.agreed => {
                Membership::InfiniBand { key }
            }
            _ => waiting(BEING_SET_UP),
        }
    }
}
