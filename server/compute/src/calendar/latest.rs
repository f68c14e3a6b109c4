//! The whole calendar, kept in each replica. Reading a large fleet's takes Postgres tens of milliseconds, so each use
//! reads only the nodes that `calendar_changes` names since the last. It then has all that has been committed.
//!
//! What is sold under a lock is still checked against the tables themselves.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use berth_kernel::{Exempt, Result, Tx};
use berth_planner::Node;
use time::OffsetDateTime;
use tokio::sync::Mutex;
use uuid::Uuid;

use super::{
    Picture,
    read::{Troubles, troubles},
};
use crate::{Compute, reconcile::RECONCILER};

/// It is read whole this often all the same, so that no mistake lasts.
pub(super) const RENEWAL: Duration = Duration::from_mins(1);
/// Changes are kept for twice as long.
const USABLE_FOR: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(crate) struct Latest(Mutex<Option<Kept>>);

struct Kept {
    picture: Arc<Picture>,
    troubles: Troubles,
    /// From before the picture was read, so what changed meanwhile is read again.
    mark: Mark,
    renewed: Instant,
}

struct Mark {
    /// Postgres' `pg_snapshot`: which transactions had committed.
    snapshot: String,
    /// A snapshot does not list its own transaction as running, and that one can still go on to change the calendar.
    reader: Option<String>,
    /// A database that has restarted or failed over can have lost changes, and can use their transactions' ids again.
    database_started: OffsetDateTime,
    now: OffsetDateTime,
}

struct Changes {
    mark: Mark,
    /// `None` if any can have changed.
    nodes: Option<Vec<Uuid>>,
    /// Whether the transaction has made some itself, which nobody else may see.
    own: bool,
}

/// Quotes and caps also lapse by themselves, as time passes.
async fn changes(tx: &mut Tx, since: Option<&Mark>) -> Result<Changes> {
    let now = tx.now();
    let row = sqlx::query!(
        r#"select pg_current_snapshot()::text as "snapshot!", pg_current_xact_id_if_assigned()::text as reader,
                  pg_postmaster_start_time() as "database_started!",
                  array(select distinct node_id from calendar_changes
                        where xid >= pg_snapshot_xmax($1::text::pg_snapshot) or xid = $4::text::xid8
                           or xid = any(array(select pg_snapshot_xip($1::text::pg_snapshot)))) as "nodes!: Vec<Option<Uuid>>",
                  exists (select from promises where held_until > $2 and held_until <= $3)
                      or exists (select from power_limits where ends_at > $2 and ends_at <= $3) as "lapsed!",
                  exists (select from calendar_changes where xid = pg_current_xact_id_if_assigned()) as "own!""#,
        since.map(|mark| mark.snapshot.as_str()),
        since.map(|mark| mark.now.min(now)),
        since.map(|mark| mark.now.max(now)),
        since.and_then(|mark| mark.reader.as_deref()),
    );
    let row = row.fetch_one(tx.conn()).await?;
    let mark =
        Mark { snapshot: row.snapshot, reader: row.reader, database_started: row.database_started, now };
    let follows = since.is_some_and(|since| since.database_started == mark.database_started) && !row.lapsed;
    Ok(Changes { mark, nodes: Option::<Vec<Uuid>>::from_iter(row.nodes).filter(|_| follows), own: row.own })
}

impl Compute {
    pub(crate) async fn latest_calendar(&self, tx: &mut Tx) -> Result<Arc<Picture>> {
        let mut slot = self.shared.latest.0.lock().await;
        let kept = slot.as_mut().filter(|kept| kept.renewed.elapsed() < USABLE_FOR);
        let Changes { mark, nodes, own } = changes(tx, kept.as_ref().map(|kept| &kept.mark)).await?;
        if own {
            drop(slot);
            return self.calendar(tx).await.map(Arc::new);
        }
        if let Some((kept, nodes)) = kept.zip(nodes)
            && self.catch_up(tx, kept, nodes).await?
        {
            kept.mark = mark;
            return Ok(kept.picture.clone());
        }
        Ok(slot.insert(self.read_to_keep(tx, mark).await?).picture.clone())
    }

    async fn read_to_keep(&self, tx: &mut Tx, mark: Mark) -> Result<Kept> {
        let (renewed, troubles) = (Instant::now(), troubles(tx).await?);
        let picture = self.whole_calendar(tx, &[], &troubles).await?.into();
        Ok(Kept { picture, troubles, mark, renewed })
    }

    /// False if the changes reach beyond their nodes. It changes nothing before its last wait, so it can be dropped.
    async fn catch_up(&self, tx: &mut Tx, kept: &mut Kept, nodes: Vec<Uuid>) -> Result<bool> {
        let (troubles, mut nodes) = (troubles(tx).await?, BTreeSet::from_iter(nodes));
        let troubled = troubles.keys().chain(kept.troubles.keys());
        nodes.extend(troubled.filter(|node| troubles.get(node) != kept.troubles.get(node)));
        let nodes = Vec::from_iter(nodes);
        let part = self.part_of_calendar(tx, &nodes, kept.picture.pools.clone(), &troubles).await?;
        let Some(places) = kept.picture.places_for(&part, &nodes) else { return Ok(false) };
        if !places.is_empty() || kept.picture.calendar.timing.now != part.calendar.timing.now {
            let calendar = &mut Arc::make_mut(&mut kept.picture).calendar;
            calendar.timing = part.calendar.timing;
            places.into_iter().for_each(|(index, node)| calendar.replace(index, node));
        }
        kept.troubles = troubles;
        Ok(true)
    }

    /// The nodes that this replica's calendar has wrong, for tests. One that changes meanwhile can be among them.
    pub async fn nodes_out_of_step(&self) -> Result<Vec<Uuid>> {
        let mut tx = self.store.read_as_system(RECONCILER).await?;
        let (kept, read) = (self.latest_calendar(&mut tx).await?, self.calendar(&mut tx).await?);
        let describe = |picture: &Picture| {
            let describe = |node: &Node| {
                let stays = BTreeSet::from_iter(node.stays().iter().map(|stay| format!("{stay:?}")));
                let limits = node.zones.map(|zone| zone.map(|zone| &picture.calendar.zones()[zone]));
                let bare = Node { stays: Default::default(), ..node.clone() };
                (node.id, format!("{bare:?} {stays:?} {limits:?} {:?}", picture.pools[node.pool]))
            };
            BTreeSet::from_iter(picture.calendar.nodes().iter().map(describe))
        };
        Ok(describe(&kept).symmetric_difference(&describe(&read)).map(|node| node.0).collect())
    }
}

impl Picture {
    /// Where the nodes of `part`, which was read for `ids`, go. `None` if one has come or gone, or has changed in a way
    /// that bears on other nodes.
    fn places_for<'a>(&self, part: &'a Self, ids: &[Uuid]) -> Option<Vec<(usize, &'a Node)>> {
        let setting = |picture: &Self, node: &Node| {
            let zones = node.zones.map(|zone| zone.map(|zone| picture.calendar.zones()[zone].id));
            (node.pool, node.rating, zones, node.only_for.clone())
        };
        let mut places = Vec::new();
        for &id in ids {
            let (index, new) = match (self.index_of(id), part.index_of(id)) {
                (None, None) => continue,
                (old, new) => (old?, &part.calendar.nodes()[new?]),
            };
            (setting(self, &self.calendar.nodes()[index]) == setting(part, new)).then_some(())?;
            places.push((index, new));
        }
        part.simulated.iter().all(|pool| self.simulated.contains(pool)).then_some(places)
    }
}

/// Nobody waits for this reading.
pub(super) async fn renew(compute: Compute) -> Result<()> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let mark = changes(&mut tx, None).await?.mark;
    let kept = compute.read_to_keep(&mut tx, mark).await?;
    *compute.shared.latest.0.lock().await = Some(kept);
    sqlx::query!(
        "delete from calendar_changes where at < now() - make_interval(secs => $1)",
        2.0 * USABLE_FOR.as_secs_f64()
    )
    .execute(tx.conn())
    .await?;
    tx.commit(Exempt::Bookkeeping, ()).await
}
