//! Both sides of a reclaim: the spot instance that is told and later resumed, and the one that waits for its room.

use berth_kernel::{Ctx, Error, Event, Exempt, Result, work::Next};
use berth_types::rfc3339;
use serde_json::json;

use super::{RECONCILER, STALL, decide::ROOM_OCCUPIED, instance, notice::NOTICES};
use crate::{Compute, admission::Ask, calendar::moment, instances::Record};

pub(super) fn reason(record: &Record) -> &'static str {
    if record.reclaimed_for_power {
        "It was reclaimed to stay within a power limit."
    } else {
        "It was reclaimed, as its capacity is needed."
    }
}

/// By event, and so by webhook, by mail, and inside its container. The notice runs from now, however late this is.
pub(super) async fn announce(compute: &Compute, record: &Record) -> Result<Next> {
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    let timing = compute.settings().capacity.timing(tx.now());
    let at = sqlx::query_scalar!(
        r#"update claims set notice_sent = true, reclaim_at = greatest(reclaim_at, $2)
           where instance_id = $1 and phase = 'active' and reclaim_at is not null and not notice_sent returning reclaim_at as "at!""#,
        record.id.uuid(),
        moment(timing.now + timing.notice),
    );
    let Some(at) = at.fetch_optional(tx.conn()).await? else { return Ok(Next::NOW) };
    let cause = if record.reclaimed_for_power {
        "A power limit leaves no room for it."
    } else {
        "Its capacity is needed."
    };
    let then =
        if record.resume { "It will start again when there is room." } else { "You can start it again." };
    let text = format!("{cause} It is stopped at {}, and keeps its disks. {then}", rfc3339(at));
    instance::tell(&mut tx, record, "is being reclaimed", text).await?;
    NOTICES.wake(&mut tx, record.id).await?;
    let detail = json!({ "reclaim_at": rfc3339(at), "reason": cause, "resume": record.resume });
    let event =
        Event::new("instance.reclaim_notice", record.id, &record.name).detail(detail).in_orgs([record.org]);
    tx.commit(event, ()).await.map(|()| Next::NOW)
}

/// A new order, which queues if there is no room. If it is refused outright, the instance stays stopped and says why.
pub(super) async fn resume(compute: &Compute, record: &Record) -> Result<Next> {
    let (system, org) = (Ctx::system(RECONCILER), record.org.into());
    match compute.admit(&system, &org, Ask::Resume(record.project, record.id)).await {
        Ok(_) | Err(Error::Stale) => {}
        Err(refusal) if refusal.status() < 500 => {
            let mut tx = compute.store.write_as_system(RECONCILER).await?;
            let reason = format!("It was reclaimed, and could not resume. {refusal}");
            let event = record.stay_stopped(&mut tx, &reason).await?;
            instance::tell(&mut tx, record, "could not resume", reason).await?;
            tx.commit(event, ()).await?;
        }
        Err(error) => return Err(error),
    }
    Ok(Next::NOW)
}

/// The time that an instance waits for its room does not count towards its deadline for starting.
pub(super) async fn wait_for_room(compute: &Compute, record: &Record, occupied: bool) -> Result<Next> {
    if occupied {
        instance::explain(compute, record, Some(ROOM_OCCUPIED)).await?;
        return Ok(Next::Stalled(STALL));
    }
    let mut tx = compute.store.write_as_system(RECONCILER).await?;
    sqlx::query!("update instances set state_entered_at = now() where id = $1", record.id.uuid())
        .execute(tx.conn())
        .await?;
    sqlx::query!(
        "update claims set waits_for = '{}' where instance_id = $1 and phase = 'active'",
        record.id.uuid()
    )
    .execute(tx.conn())
    .await?;
    tx.commit(Exempt::Bookkeeping, ()).await.map(|()| Next::NOW)
}
