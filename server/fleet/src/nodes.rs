//! Finding and reading nodes.

use std::collections::{BTreeMap, HashMap};

use berth_kernel::{
    Ctx, Error, Event, Paging, Permission, Result, Scope, Tx, WriteTx, audit,
    outbox::{self, Message},
};
use berth_types::{Name, NodeId, NodeName, Ref};
use berth_wire::{
    Page, PageQuery,
    audit::TimelineEntry,
    fleet::{Node, NodeFilter},
    inventory::{Gpu, Machine, Stack},
    power::Rating,
};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use uuid::Uuid;

use crate::{Fleet, holds, power};

/// Something has changed that the node's instances, cleanings, remedy, layout or bookings may be waiting for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct NodeChanged {
    pub node: NodeId,
}

impl Message for NodeChanged {
    const TOPIC: &'static str = "node changed";
}

/// As much of a node as it takes to change it and to say so.
#[derive(Clone, Debug)]
pub struct NodeKey {
    pub id: NodeId,
    pub name: String,
}

impl NodeKey {
    pub async fn find(tx: &mut Tx, node: &Ref<NodeId>) -> Result<Self> {
        sqlx::query_as!(
            Self,
            "select id, name from nodes where id = $1 or name = $2",
            node.uuid(),
            node.name()
        )
        .fetch_optional(tx.conn())
        .await?
        .ok_or(Error::NotFound("node"))
    }

    pub async fn lock(tx: &mut WriteTx, node: &Ref<NodeId>) -> Result<Self> {
        let node = Self::find(tx, node).await?;
        tx.lock_one(node.id).await.map(|()| node)
    }

    pub fn event(&self, action: &'static str) -> Event {
        Event::new(action, self.id, &self.name)
    }

    pub async fn announce(&self, tx: &mut WriteTx) -> Result<()> {
        outbox::publish(tx, &NodeChanged { node: self.id }).await
    }

    /// `what` follows the node's name, in the subject of a mail.
    pub(crate) async fn raise_alarm(&self, tx: &mut WriteTx, what: &str, text: String) -> Result<()> {
        outbox::publish(
            tx,
            &Alarm { node: self.name.clone(), subject: format!("{} {what}", self.name), text },
        )
        .await
    }
}

/// A node is held until an operator acts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alarm {
    pub node: String,
    pub subject: String,
    pub text: String,
}

impl Message for Alarm {
    const TOPIC: &'static str = "node alarm";
}

impl Fleet {
    /// An operator's transaction about one node.
    pub async fn inspect(&self, ctx: &Ctx, node: &Ref<NodeId>) -> Result<(Tx, NodeKey)> {
        let mut tx = self.store.read(ctx, Permission::FleetRead, Scope::Installation).await?;
        let node = NodeKey::find(&mut tx, node).await?;
        Ok((tx, node))
    }

    /// An operator's transaction that holds one node's lock.
    pub async fn manage(&self, ctx: &Ctx, node: &Ref<NodeId>) -> Result<(WriteTx, NodeKey)> {
        let mut tx = self.store.write(ctx, Permission::FleetManage, Scope::Installation).await?;
        let node = NodeKey::lock(&mut tx, node).await?;
        Ok((tx, node))
    }

    /// Its latest 100 steps, oldest first.
    pub async fn node_timeline(&self, ctx: &Ctx, node: &Ref<NodeId>) -> Result<Vec<TimelineEntry>> {
        let (mut tx, node) = self.inspect(ctx, node).await?;
        audit::timeline(&mut tx, node.id).await
    }
}

/// By name.
pub async fn list(tx: &mut Tx, filter: &NodeFilter, page: &PageQuery) -> Result<Page<Node>> {
    let paging = Paging::<NodeName>::new(page)?;
    let ids = sqlx::query_scalar!(
        "select n.id from nodes n
         join pools p on p.id = n.pool_id
         join regions r on r.id = p.region_id
         left join racks k on k.id = n.rack_id
         left join sites s on s.id = k.site_id
         where n.name > $1
           and ($2::text is null or r.name = $2)
           and ($3::text is null or p.name = $3)
           and ($4::text is null or s.name = $4)
           and ($5::text is null or k.name = $5)
           and ($6::boolean is null or $6 = exists (select from holds where node_id = n.id))
           and $7 = exists (select from holds where node_id = n.id and kind = 'retired')
         order by n.name limit $8",
        paging.after_name(),
        filter.region.as_ref().map(Name::as_str),
        filter.pool.as_ref().map(Name::as_str),
        filter.site.as_ref().map(Name::as_str),
        filter.rack.as_ref().map(Name::as_str),
        filter.held,
        filter.retired.unwrap_or(false),
        paging.fetch(),
    )
    .fetch_all(tx.conn())
    .await?;
    Ok(paging.page(load(tx, &ids).await?, |node| node.name.clone()))
}

pub async fn find(tx: &mut Tx, node: &Ref<NodeId>) -> Result<Node> {
    let id = NodeKey::find(tx, node).await?.id;
    load(tx, &[id.uuid()]).await?.pop().ok_or(Error::NotFound("node"))
}

async fn load(tx: &mut Tx, ids: &[Uuid]) -> Result<Vec<Node>> {
    let mut holds = HashMap::<_, Vec<_>>::new();
    for (node, hold) in holds::of(tx, ids).await? {
        holds.entry(node).or_default().push(hold);
    }
    let mut bmcs = power::bmcs_of(tx, ids).await?;
    let nodes = sqlx::query!(
        r#"select n.id, n.name, p.name as pool, r.name as region, s.name as "site?", k.name as "rack?", n.position,
                  n.serial, n.expected_gpus, n.simulated, n.slices as "slices: Json<BTreeMap<String, i32>>", n.enrolled_at,
                  i.stack as "stack?: Json<Stack>", i.machine as "machine?: Json<Machine>", i.gpus as "gpus?: Json<Vec<Gpu>>",
                  g.watts as "watts?", g.celsius as "celsius?", a.certificate_expires_at as "certificate_expires_at?",
                  w.rated_watts as "rated_watts?", w.idle_watts as "idle_watts?"
           from nodes n
           join pools p on p.id = n.pool_id
           join regions r on r.id = p.region_id
           left join racks k on k.id = n.rack_id
           left join sites s on s.id = k.site_id
           left join inventories i on i.node_id = n.id
           left join node_ratings w on w.node_id = n.id
           left join agents a on a.node_id = n.id
           left join gpu_readings g on g.node_id = n.id and g.good_until > now()
           where n.id = any($1) order by n.name"#,
        ids,
    )
    .map(|row| Node {
        id: row.id.into(),
        name: row.name,
        pool: row.pool,
        region: row.region,
        site: row.site,
        rack: row.rack,
        position: row.position,
        serial: row.serial,
        expected_gpus: row.expected_gpus,
        simulated: row.simulated,
        stack: row.stack.unwrap_or_default().0,
        machine: row.machine.unwrap_or_default().0,
        gpus: row.gpus.unwrap_or_default().0,
        slices: row.slices.map(|slices| slices.0),
        holds: holds.remove(&row.id).unwrap_or_default(),
        bmc: bmcs.remove(&row.id),
        rating: row.rated_watts.zip(row.idle_watts).map(|(rated_watts, idle_watts)| Rating { rated_watts, idle_watts }),
        gpu_watts: row.watts,
        gpu_celsius: row.celsius,
        enrolled_at: row.enrolled_at,
        certificate_expires_at: row.certificate_expires_at,
    });
    Ok(nodes.fetch_all(tx.conn()).await?)
}
