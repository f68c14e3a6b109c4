//! The loop that keeps promises: it moves bookings off nodes that cannot deliver them, keeps spares, and gives spot its
//! notice in time.

use std::sync::Arc;

use berth_fleet::nodes::NodeKey;
use berth_kernel::{Exempt, Result, Tx, WriteTx, work::Next};
use berth_planner::{Gap, Kind};
use serde_json::json;
use uuid::Uuid;

use super::{Picture, give_notice, lock, moment, shortfalls, wake_instances_later};
use crate::{Compute, queue, reconcile::RECONCILER};

pub(super) async fn step(compute: Compute, _: Uuid) -> Result<Next> {
    compute.keep_promises().await
}

impl Compute {
    /// Moves what it can, under the calendar's lock, and answers what it could not.
    pub(crate) async fn rehouse(&self, tx: &mut WriteTx) -> Result<(Picture, Vec<Gap>)> {
        lock(tx).await?;
        let over = tx.now() - self.settings().capacity.drain;
        sqlx::query!(
            "delete from bookings where usable_until <= $1 or promise_id in (select id from promises where held_until <= $2)",
            over,
            tx.now()
        )
        .execute(tx.conn())
        .await?;
        // Every order waits meanwhile, so it must not take reading the whole fleet.
        let mut picture = Arc::unwrap_or_clone(self.latest_calendar(tx).await?);
        let before = picture.calendar.bookings();
        let gaps = picture.calendar.mend();
        picture.save_bookings(tx, &before).await?;
        Ok((picture, gaps))
    }

    pub(crate) async fn keep_promises(&self) -> Result<Next> {
        let mut tx = self.store.write_as_system(RECONCILER).await?;
        let mut moments = Vec::new();
        if has_work(&mut tx).await? {
            let (mut picture, gaps) = self.rehouse(&mut tx).await?;
            let timing = picture.calendar.timing;
            keep_spares(&mut tx, &mut picture).await?;
            if !give_notice(&mut tx, &picture.calendar.reclaim(), timing).await?
                || !displace(&mut tx, &picture).await?
            {
                return Ok(Next::After(std::time::Duration::from_millis(50)));
            }
            shortfalls::record(&mut tx, &gaps, timing).await?;
            moments.extend(picture.calendar.next_moment().map(moment));
        }
        let patience = self.settings().capacity.queue_patience;
        let later = sqlx::query!(
            "select (select min(held_until) from promises where usable_until > $1 and held_until > $1) as lapse,
                    (select min(queued_at) from waiting where queued_at > $2) as queued_at",
            tx.now(),
            tx.now() - patience,
        );
        let later = later.fetch_one(tx.conn()).await?;
        moments.extend(later.lapse.into_iter().chain(later.queued_at.map(|time| time + patience)));
        queue::wake(&mut tx).await?;
        tx.commit(Exempt::Bookkeeping, ()).await?;
        Ok(moments.into_iter().min().map_or(Next::Rest, Next::At))
    }
}

/// A fleet that sells only on demand is not read, and its orders are not held up.
async fn has_work(tx: &mut Tx) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from bookings) or exists (select from promises where at_risk or short > 0)
                  or exists (select from power_limits where (ends_at > $1) is not false)
                  or exists (select from spares) or exists (select from pools where spare_nodes > 0) as "any!""#,
        tx.now()
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

async fn keep_spares(tx: &mut WriteTx, picture: &mut Picture) -> Result<()> {
    picture.calendar.choose_spares(&picture.pools.iter().map(|pool| pool.spare_nodes).collect::<Vec<_>>());
    let spares: Vec<_> =
        picture.calendar.nodes().iter().filter(|node| node.spare).map(|node| node.id).collect();
    let changes = sqlx::query!(
        r#"with gone as (delete from spares where node_id <> all($1) returning node_id),
                new as (insert into spares select unnest($1::uuid[]) on conflict do nothing returning node_id)
           select id, name, id = any($1) as "spare!" from nodes where id in (table gone union all table new)"#,
        &spares
    );
    for change in changes.fetch_all(tx.conn()).await? {
        let node = NodeKey { id: change.id.into(), name: change.name };
        tx.record(node.event("node.spare").detail(json!({ "spare": change.spare }))).await?;
    }
    Ok(())
}

/// Marks the instances that their reservations no longer have room for where they are, and unmarks those that they
/// have again. One whose reservation is over stops by itself. Answers false if a claim was busy.
async fn displace(tx: &mut WriteTx, picture: &Picture) -> Result<bool> {
    let claims = sqlx::query!(
        r#"select c.id, node_id, m.id as promise, displaced,
                  row_number() over (partition by node_id, m.id order by displaced, parked, c.id) as "place!"
           from claims c join promises m on m.id = reservation_id where phase = 'active' and usable_until > $1"#,
        tx.now()
    );
    let (calendar, mut changed) = (&picture.calendar, Vec::new());
    for claim in claims.fetch_all(tx.conn()).await? {
        let node = picture.index_of(claim.node_id).map(|index| &calendar.nodes()[index]);
        let room = node.map_or(0, |node| node.booked(claim.promise, calendar.timing.now));
        // Spot may have been sold the room of one that was parked.
        let taken = node.is_some_and(|node| node.stays().iter().any(|stay| stay.kind == Kind::Spot));
        if claim.displaced != (claim.place > room.into()) && !(claim.displaced && taken) {
            changed.push(claim.id);
        }
    }
    let instances = sqlx::query_scalar!(
        "update claims set displaced = not displaced
         where id in (select id from claims where id = any($1) and phase = 'active' for no key update skip locked)
         returning instance_id",
        &changed
    );
    let instances = instances.fetch_all(tx.conn()).await?;
    let all = instances.len() == changed.len();
    wake_instances_later(tx, instances).await.map(|()| all)
}
