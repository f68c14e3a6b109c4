//! Reading the calendar, of the whole fleet or of the part that one order depends on.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use berth_kernel::{Result, Tx};
use berth_planner::{
    Calendar, FOREVER, Health, Kind, Node, PowerLimit, Promise, Rating, Size, Span, Stay, Time, Zone,
};
use berth_types::{ClaimId, NodeId};
use serde::Deserialize;
use sqlx::types::Json;
use uuid::Uuid;

use super::picture::{Picture, PoolFacts, unit};
use crate::Compute;

/// A part of the fleet. Its picture knows nothing of incidents or maintenance, which do not refuse an order.
#[derive(Clone, Copy)]
pub(crate) enum Nodes {
    One(NodeId),
    /// Those of a rack or a site.
    Zone(Uuid),
}

/// The nodes that placement shuns, each with its maintenance.
pub(super) type Troubles = HashMap<Uuid, Vec<Span>>;

struct Row {
    id: Uuid,
    pool_id: Uuid,
    pool: String,
    region_id: Uuid,
    fabric: Option<String>,
    gpu_model: String,
    runtime_class: Option<String>,
    spare_nodes: i32,
    shareable: bool,
    simulated: bool,
    /// Null without a hold.
    down: Option<bool>,
    spare: bool,
    kept_for: Option<Uuid>,
    only_for: Option<Vec<Uuid>>,
    gpus: i32,
    cpus: i32,
    memory_gib: i32,
    scratch_gib: i32,
    slices: Option<Json<BTreeMap<String, i32>>>,
    rated_watts: Option<i32>,
    idle_watts: Option<i32>,
    limited_rack: Option<Uuid>,
    limited_site: Option<Uuid>,
    stays: Option<Json<Vec<StayRow>>>,
}

/// Its id, what it is, whether it is dedicated, its slice, its size, its count, its times and whether it is leaving.
#[derive(Deserialize)]
struct StayRow(Uuid, What, bool, Option<String>, [i32; 4], i32, Time, Option<Time>, bool);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum What {
    OnDemand,
    Spot,
    Reserved(Uuid),
    /// Its promise's org, pools, whether it lends, and its rank.
    Booking(Uuid, Vec<Uuid>, bool, i64),
    Earmark,
}

/// `$1` is now, and `$2` the new claims that are left out. One statement, since an order runs it while it holds its locks.
/// A retired node is read until its bookings have been moved. What it reads must have a trigger for `calendar_changes`.
macro_rules! select_nodes {
    ($rest:literal $(, $arg:expr)*) => {
        sqlx::query_as!(
            Row,
            r#"with tenants as materialized (select * from cluster_tenants($1, $2))
               select n.id, pool_id, p.name as pool, p.region_id, fabric, gpu_model, runtime_class, spare_nodes,
                      sharing <> 'none' and not exists (select from barred_nodes where node_id = n.id) as "shareable!",
                      simulated, n.gpus, n.cpus, n.memory_gib, n.scratch_gib,
                      slices as "slices: _", rated_watts as "rated_watts?", idle_watts as "idle_watts?",
                      (select bool_or(drains or fenced) from holds where node_id = n.id) as down,
                      exists (select from spares where node_id = n.id) as "spare!",
                      (select reserved_for from layouts where node_id = n.id) as kept_for,
                      case when not exists (select from clusters where name = p.cluster and shareable)
                           then array(select org_id from tenants where cluster = p.cluster order by 1) end as only_for,
                      (select zone_id from power_limits where zone_id = r.id and (ends_at > $1) is not false limit 1) as limited_rack,
                      (select zone_id from power_limits where zone_id = r.site_id and (ends_at > $1) is not false limit 1) as limited_site,
                      (select json_agg(stay) from (
                           select json_build_array(
                               c.id,
                               case when reservation_id is not null then json_build_object('reserved', reservation_id)
                                    when spot then '"spot"' else '"on_demand"' end,
                               dedicated, slice, array[c.gpus, c.cpus, c.memory_gib, c.scratch_gib], 1, seconds(starts_at),
                               seconds(least(ends_at, reclaim_at)),
                               phase = 'releasing' or reclaim_at is not null or displaced
                                   or parked and reservation_id is not null and exists (select from holds where node_id = n.id))
                           from claims c
                           where node_id = n.id and phase in ('active', 'releasing') and c.id <> all($2)
                             and not (parked and displaced)
                           union all
                           select json_build_array(
                               m.id, json_build_object('booking', json_build_array(org_id, pools, lends, rank)),
                               dedicated, slice, array[m.gpus, m.cpus, m.memory_gib, m.scratch_gib], b.count,
                               seconds(b.starts_at), seconds(b.usable_until), false)
                           from bookings b join promises m on m.id = promise_id
                           where node_id = n.id and (held_until > $1) is not false
                           union all
                           select json_build_array(
                               instance_id, 'earmark', isolation = 'dedicated_node',
                               case isolation when 'time_slice' then 'shared' else mig_profile end,
                               array[o.gpus, o.cpus, o.memory_gib, o.scratch_gib], 1, seconds(earmarked_from),
                               seconds(w.ends_at), false)
                           from waiting w join offerings o on o.id = offering_id where earmarked_node_id = n.id
                       ) stays (stay)) as "stays: _"
               from nodes n
               join pools p on p.id = pool_id
               left join racks r on r.id = rack_id
               left join node_ratings on node_id = n.id
               where (not exists (select from holds where node_id = n.id and kind = 'retired')
                      or exists (select from bookings where node_id = n.id)) "# + $rest $(, $arg)*
        )
    };
}

impl Compute {
    pub(crate) async fn calendar(&self, tx: &mut Tx) -> Result<Picture> {
        self.calendar_without(tx, &[]).await
    }

    pub(crate) async fn calendar_without(&self, tx: &mut Tx, claims: &[ClaimId]) -> Result<Picture> {
        let troubles = troubles(tx).await?;
        self.whole_calendar(tx, claims, &troubles).await
    }

    pub(super) async fn whole_calendar(
        &self,
        tx: &mut Tx,
        claims: &[ClaimId],
        troubles: &Troubles,
    ) -> Result<Picture> {
        let pools = sqlx::query_as!(
            PoolFacts,
            "select id, name, region_id as region, fabric, gpu_model, runtime_class, spare_nodes from pools order by name"
        );
        let pools = pools.fetch_all(tx.conn()).await?;
        let without = Vec::from_iter(claims.iter().map(|claim| claim.uuid()));
        let rows = select_nodes!("order by n.id", tx.now(), &without).fetch_all(tx.conn()).await?;
        self.assemble(tx, pools, rows, troubles).await
    }

    /// Some nodes as the whole calendar has them, given its pools.
    pub(super) async fn part_of_calendar(
        &self,
        tx: &mut Tx,
        nodes: &[Uuid],
        pools: Vec<PoolFacts>,
        troubles: &Troubles,
    ) -> Result<Picture> {
        let rows = match nodes {
            [] => Vec::new(),
            _ => {
                select_nodes!("and n.id = any($3) order by n.id", tx.now(), &[][..], nodes)
                    .fetch_all(tx.conn())
                    .await?
            }
        };
        self.assemble(tx, pools, rows, troubles).await
    }

    pub(crate) async fn calendar_of(&self, tx: &mut Tx, nodes: Nodes, without: ClaimId) -> Result<Picture> {
        let (now, without) = (tx.now(), &[without.uuid()][..]);
        let rows = match nodes {
            Nodes::One(node) => {
                select_nodes!("and n.id = $3", now, without, node.uuid()).fetch_all(tx.conn()).await?
            }
            Nodes::Zone(zone) => {
                select_nodes!("and $3 in (r.id, r.site_id) order by n.id", now, without, zone)
                    .fetch_all(tx.conn())
                    .await?
            }
        };
        self.assemble(tx, Vec::new(), rows, &Troubles::new()).await
    }

    async fn assemble(
        &self,
        tx: &mut Tx,
        mut pools: Vec<PoolFacts>,
        rows: Vec<Row>,
        troubles: &Troubles,
    ) -> Result<Picture> {
        let zones =
            zones(tx, rows.iter().flat_map(|row| [row.limited_rack, row.limited_site]).flatten().collect())
                .await?;
        let zone = |id: Option<Uuid>| zones.binary_search_by_key(&id?, |zone| zone.id).ok();
        let places: Vec<_> = rows.iter().map(|row| place_of_pool(&mut pools, row)).collect();
        let (mut promises, mut simulated, mut nodes) = (HashMap::new(), Vec::new(), Vec::new());
        for (row, pool) in rows.into_iter().zip(places) {
            if row.simulated && !simulated.contains(&pool) {
                simulated.push(pool);
            }
            let maintenance = troubles.get(&row.id).cloned();
            let node = Node {
                id: row.id,
                pool,
                health: row
                    .down
                    .map_or(Health::OnSale, |down| if down { Health::Down } else { Health::Held }),
                shareable: row.shareable,
                on_fabric: row.fabric.is_some(),
                shunned: maintenance.is_some(),
                spare: row.spare,
                kept_for: row.kept_for,
                only_for: row.only_for,
                size: Size {
                    gpus: row.gpus,
                    cpus: row.cpus,
                    memory_gib: row.memory_gib,
                    scratch_gib: row.scratch_gib,
                },
                slices: row.slices.map(|slices| slices.0),
                rating: row
                    .rated_watts
                    .zip(row.idle_watts)
                    .map(|(rated_watts, idle_watts)| Rating { rated_watts, idle_watts }),
                zones: [zone(row.limited_rack), zone(row.limited_site)],
                maintenance: maintenance.unwrap_or_default(),
                ..Node::default()
            };
            let stays =
                row.stays.into_iter().flat_map(|stays| stays.0).map(|row| stay(row, &pools, &mut promises));
            nodes.push((node, stays.collect()));
        }
        Ok(Picture {
            calendar: Calendar::new(self.settings().capacity.timing(tx.now()), zones, nodes),
            pools,
            simulated,
        })
    }
}

pub(super) async fn troubles(tx: &mut Tx) -> Result<Troubles> {
    let troubles = sqlx::query!(
        r#"select node_id as "node!", null::bigint as "from", null::bigint as "to" from claims
           where phase in ('releasing', 'cleaning') and phase_since < now() - interval '2 minutes'
           union all
           select node_id, case when kind = 'maintenance' and not cancelled and rollout_id is null then seconds(starts_at) end,
                  seconds(ends_at)
           from incidents i join incident_nodes on incident_id = i.id where not closed
           order by 2, 3"#
    );
    let mut shunned = Troubles::new();
    for row in troubles.fetch_all(tx.conn()).await? {
        shunned.entry(row.node).or_default().extend(row.from.zip(row.to).map(|(from, to)| Span { from, to }));
    }
    Ok(shunned)
}

fn place_of_pool(pools: &mut Vec<PoolFacts>, row: &Row) -> usize {
    pools.iter().position(|pool| pool.id.uuid() == row.pool_id).unwrap_or_else(|| {
        pools.push(PoolFacts {
            id: row.pool_id.into(),
            name: row.pool.clone(),
            region: row.region_id.into(),
            fabric: row.fabric.clone(),
            gpu_model: row.gpu_model.clone(),
            runtime_class: row.runtime_class.clone(),
            spare_nodes: row.spare_nodes,
        });
        pools.len() - 1
    })
}

fn stay(row: StayRow, pools: &[PoolFacts], promises: &mut HashMap<Uuid, Arc<Promise>>) -> Stay {
    let StayRow(
        id,
        what,
        dedicated,
        slice,
        [gpus, cpus, memory_gib, scratch_gib],
        count,
        from,
        until,
        leaving,
    ) = row;
    let kind = match what {
        What::OnDemand => Kind::OnDemand,
        What::Spot => Kind::Spot,
        What::Reserved(promise) => Kind::Reserved(promise),
        What::Earmark => Kind::Earmark,
        What::Booking(org, allowed, lends, rank) => {
            let pools =
                || (0..pools.len()).filter(|&index| allowed.contains(&pools[index].id.uuid())).collect();
            Kind::Booking(
                promises
                    .entry(id)
                    .or_insert_with(|| Promise { id, org, pools: pools(), lends, rank }.into())
                    .clone(),
            )
        }
    };
    let unit = unit(dedicated, slice.as_deref(), Size { gpus, cpus, memory_gib, scratch_gib });
    Stay { id, kind, unit, count, from, until: until.unwrap_or(FOREVER), leaving }
}

/// In the order of their ids.
async fn zones(tx: &mut Tx, mut ids: Vec<Uuid>) -> Result<Vec<Zone>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    ids.sort_unstable();
    ids.dedup();
    let limits = sqlx::query!(
        r#"select zone_id, watts, seconds(starts_at) as "from", seconds(ends_at) as "to" from power_limits
           where zone_id = any($1) and (ends_at > $2) is not false order by id"#,
        &ids,
        tx.now()
    );
    let mut zones: BTreeMap<Uuid, Vec<PowerLimit>> = BTreeMap::new();
    for row in limits.fetch_all(tx.conn()).await? {
        let span = Span { from: row.from.unwrap_or(0), to: row.to.unwrap_or(4 * FOREVER) };
        zones.entry(row.zone_id).or_default().push(PowerLimit { span, watts: row.watts });
    }
    Ok(zones.into_iter().map(|(id, limits)| Zone::new(id, limits)).collect())
}
