//! The periodic reading of BMCs. It is done outside the work queue, so that a reading with no news writes nothing. Each
//! replica reads those of the nodes that it answers for, and one of them also those of nodes that have no agent.

use berth_kernel::{Exempt, Result};
use berth_wire::fleet::PowerState;
use futures::{StreamExt, stream};
use time::{Duration, OffsetDateTime};

use super::{POWER, PowerReading, Row, select_bmcs};
use crate::Fleet;

/// A BMC takes a second or two to answer.
const PARALLEL_CALLS: usize = 256;
const BATCH: usize = 500;
const NOTABLE_PERCENT: i64 = 2;
/// A reading with no news is stored all the same after this long.
const RENEWAL: Duration = Duration::HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum News {
    None,
    Watts(Option<i32>),
    /// Something that the node's step must act on, under its lock.
    State,
}

fn news(row: &Row, called: &Result<PowerReading, String>, now: OffsetDateTime) -> News {
    let is_old = row.read_at.is_none_or(|at| now - at >= RENEWAL);
    let read = match called {
        Err(error) if row.error.as_ref() == Some(error) && !is_old => return News::None,
        Ok(read)
            if row.state == Some(read.state)
                && (read.firmware.is_none() || read.firmware == row.firmware)
                && !(read.state == PowerState::Off && row.may_be_off) =>
        {
            read
        }
        _ => return News::State,
    };
    let near =
        |(old, new): (i32, i32)| 100 * i64::from(old.abs_diff(new)) <= NOTABLE_PERCENT * i64::from(old);
    let is_same = row.watts.zip(read.watts).map_or(row.watts == read.watts, near);
    if is_same && !is_old { News::None } else { News::Watts(read.watts) }
}

pub(super) async fn look(fleet: Fleet) -> Result<()> {
    let rows = select_bmcs!(
        "where wanted is null and $1 = coalesce(
             (select replica_id from agents where node_id = n.id),
             (select id from replicas where alive_until > now() order by id limit 1)
         )",
        fleet.store.replica().uuid()
    );
    let rows = rows.fetch_all(fleet.store.read_as_system("power").await?.conn()).await?;
    let fleet = &fleet;
    let read = |row: Row| async move {
        // The step fails for the same cause, where operators see it.
        let called = row.call(fleet).await;
        (
            row.id.uuid(),
            row.version,
            called.map_or(News::State, |called| news(&row, &called, fleet.store.clock().now())),
        )
    };
    let mut batches = stream::iter(rows).map(read).buffer_unordered(PARALLEL_CALLS).chunks(BATCH).boxed();
    while let Some(mut batch) = batches.next().await {
        batch.retain(|(.., news)| *news != News::None);
        if !batch.is_empty() {
            save(fleet, batch).await?;
        }
    }
    Ok(())
}

async fn save(fleet: &Fleet, batch: Vec<(uuid::Uuid, i64, News)>) -> Result<()> {
    let (mut changed, mut nodes, mut versions, mut watts) = (vec![], vec![], vec![], vec![]);
    for (node, version, news) in batch {
        let News::Watts(drawn) = news else {
            changed.push(node);
            continue;
        };
        nodes.push(node);
        versions.push(version);
        watts.push(drawn);
    }
    let mut tx = fleet.store.write_as_system("power").await?;
    sqlx::query!(
        "update bmcs b set watts = seen.watts, read_at = $4
         from unnest($1::uuid[], $2::bigint[], $3::integer[]) seen (node, version, watts)
         where node_id = seen.node and b.version = seen.version and error is null",
        &nodes,
        &versions,
        &watts as &[Option<i32>],
        tx.now(),
    )
    .execute(tx.conn())
    .await?;
    POWER.wake_all(&mut tx, &changed).await?;
    tx.commit(Exempt::Sample, ()).await
}

#[cfg(test)]
mod tests {
    use berth_types::NodeId;

    use super::{PowerState::*, *};

    #[test]
    fn only_a_reading_that_differs_or_is_due_is_news() {
        let now = OffsetDateTime::UNIX_EPOCH + Duration::DAY;
        let (name, url, username, password, certificate_sha256, serial, wanted, error) = Default::default();
        let (id, state, watts, firmware) = (NodeId::generate(), Some(On), Some(2000), None);
        let (read_at, may_be_off, version) = (Some(now), false, 1);
        let mut row = Row {
            id,
            name,
            url,
            username,
            password,
            certificate_sha256,
            serial,
            wanted,
            state,
            watts,
            firmware,
            error,
            read_at,
            may_be_off,
            version,
        };
        let read = |state, watts| Ok(PowerReading { state, watts, serials: Vec::new(), firmware: None });
        let failure = Err("It does not answer.".to_owned());

        assert_eq!(news(&row, &read(On, Some(2040)), now), News::None);
        assert_eq!(news(&row, &read(On, Some(1959)), now), News::Watts(Some(1959)));
        assert_eq!(news(&row, &read(On, None), now), News::Watts(None));
        assert_eq!(news(&row, &read(On, Some(2000)), now + RENEWAL), News::Watts(Some(2000)));
        assert_eq!([news(&row, &read(Off, Some(2000)), now), news(&row, &failure, now)], [News::State; 2]);
        row.state = Some(Off);
        assert_eq!(news(&row, &read(Off, Some(2000)), now), News::None);
        row.may_be_off = true;
        assert_eq!(news(&row, &read(Off, Some(2000)), now), News::State, "it can now be fenced");
        (row.state, row.error) = (None, failure.clone().err());
        assert_eq!([news(&row, &failure, now), news(&row, &read(On, None), now)], [News::None, News::State]);
    }
}
