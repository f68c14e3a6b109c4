//! Telling an org that its reservation has started, falls short, is whole again, ends soon and has ended.

use berth_billing::accounts::AccountChanged;
use berth_iam::notices::{Notice, Readers, Topic};
use berth_kernel::{Exempt, Permission, Result, WriteTx, outbox, work::Next};
use berth_types::{ReservationId, rfc3339};
use berth_wire::reservations::{Reservation, ReservationState};
use serde_json::{Value, json};
use time::{Duration, OffsetDateTime};

use super::record::Record;
use crate::Compute;

/// How long before its instances are stopped, if that is in the second half of its time.
const EARLY_WARNINGS: [Duration; 2] = [Duration::WEEK, Duration::DAY];
const LAST_WARNING: Duration = Duration::minutes(30);

/// In order of time.
fn warnings(start: OffsetDateTime, usable_until: OffsetDateTime) -> impl Iterator<Item = OffsetDateTime> {
    let early = EARLY_WARNINGS.into_iter().filter(move |&lead| usable_until - start >= lead * 2);
    early.chain([LAST_WARNING]).map(move |lead| usable_until - lead)
}

async fn tell(
    tx: &mut WriteTx,
    record: &Record,
    (action, detail): (&'static str, Value),
    news: &str,
    text: String,
) -> Result<()> {
    let Reservation { name, org, .. } = &record.shown;
    let readers = Readers::Holders(record.org, Permission::InstanceManage);
    Notice {
        topic: Topic::Reservations,
        readers,
        subject: format!("The reservation {name} of {org} {news}"),
        text,
        path: record.path(),
    }
    .send(tx)
    .await?;
    tx.record(record.event(action).detail(detail)).await.map(drop)
}

pub(super) async fn step(compute: Compute, id: ReservationId) -> Result<Next> {
    let mut tx = compute.store.write_as_system("reservations").await?;
    let told = sqlx::query!(
        "select told_start, told_short, told_ending_at, told_end from reservations where id = $1 for no key update",
        id.uuid()
    );
    let Some(mut told) = told.fetch_optional(tx.conn()).await? else { return Ok(Next::Rest) };
    let (record, now) = (Record::find(&mut tx, &id.into()).await?, tx.now());
    let Reservation { state, count, short, usable_until, ref offering, ref ends_at, .. } = record.shown;
    let (until, warnings) = (rfc3339(usable_until), Vec::from_iter(warnings(record.span.from, usable_until)));
    let next = match state {
        ReservationState::Upcoming => return Ok(Next::At(record.span.from)),
        ReservationState::Cancelled => return Ok(Next::Rest),
        ReservationState::Ended => Next::Rest,
        ReservationState::Active => {
            Next::At(warnings.iter().copied().find(|&time| time > now).unwrap_or(record.span.to))
        }
    };
    let (is_usable, has_ended) = (now < usable_until, state == ReservationState::Ended);
    if !told.told_start || has_ended && !told.told_end {
        // No meter starts or stops at these moments, but what the org spends by the hour changes.
        outbox::publish(&mut tx, &AccountChanged { org: record.org }).await?;
    }
    if is_usable && !told.told_start {
        let detail = json!({ "offering": offering, "count": count, "usable_until": until });
        let text = format!(
            "Its {count} of {offering} can be used until {until}. Order instances as `reserved` to use them."
        );
        tell(&mut tx, &record, ("reservation.start", detail), "has started", text).await?;
    }
    if is_usable && short != told.told_short && short > 0 {
        let text = format!(
            "{short} of its {count} instances of {offering} cannot be delivered now. That time is not charged, and counts \
             against the SLA unless it is due to maintenance that was announced in time."
        );
        let event = ("reservation.short", json!({ "short": short, "count": count }));
        tell(&mut tx, &record, event, &format!("is {short} short"), text).await?;
    } else if is_usable && short != told.told_short {
        let text = format!("All {count} of its instances of {offering} can be used again.");
        tell(&mut tx, &record, ("reservation.restored", json!({ "count": count })), "is whole again", text)
            .await?;
    }
    if is_usable && warnings.iter().any(|&time| time <= now && Some(time) > told.told_ending_at) {
        let text = format!(
            "Its instances are stopped at {until}, and keep their disks. Extend it before then to keep them running."
        );
        let event = ("reservation.ending", json!({ "usable_until": until, "ends_at": ends_at }));
        tell(&mut tx, &record, event, &format!("ends at {ends_at}"), text).await?;
        told.told_ending_at = Some(now);
    }
    if has_ended && !told.told_end {
        tx.record(record.event("reservation.end").detail(json!({ "ends_at": ends_at }))).await?;
    }
    sqlx::query!(
        "update reservations set told_start = true, told_short = $2, told_ending_at = $3, told_end = $4 where id = $1",
        id.uuid(),
        short,
        told.told_ending_at,
        has_ended,
    )
    .execute(tx.conn())
    .await?;
    tx.commit(Exempt::Bookkeeping, ()).await.map(|()| next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_reservation_is_warned_earlier() {
        let start = OffsetDateTime::UNIX_EPOCH;
        let minutes_ahead = |length: Duration| {
            Vec::from_iter(
                warnings(start, start + length).map(|time| (start + length - time).whole_minutes()),
            )
        };
        assert_eq!(minutes_ahead(Duration::minutes(50)), [30]);
        assert_eq!(minutes_ahead(Duration::days(13)), [1440, 30]);
        assert_eq!(minutes_ahead(Duration::days(365)), [10_080, 1440, 30]);
    }
}
