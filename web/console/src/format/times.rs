//! Times. A moment is shown in the reader's zone. Days and months are those of billing, which are in UTC.

use berth_types::TimeZone;
use time::{
    Duration, OffsetDateTime, UtcOffset, format_description::BorrowedFormatItem, macros::format_description,
};

use super::count;

const DATE: &[BorrowedFormatItem<'_>] = format_description!("[day padding:none] [month repr:short] [year]");
const DAY: &[BorrowedFormatItem<'_>] = format_description!("[day padding:none] [month repr:short]");

tokio::task_local! {
    static ZONE: TimeZone;
}

/// Has all that `page` shows and reads be in this zone.
pub async fn in_zone<T>(zone: TimeZone, page: impl Future<Output = T>) -> T {
    ZONE.scope(zone, page).await
}

/// The reader's.
pub fn zone() -> TimeZone {
    ZONE.try_with(TimeZone::clone).unwrap_or(TimeZone::UTC)
}

/// `31 Jan 2027, 18:00:00 EET`.
pub fn exact_time(time: OffsetDateTime) -> String {
    let clock = local(time, format_description!("[hour]:[minute]:[second]"));
    format!("{}, {clock} {}", local_date(time), zone().abbreviation(time))
}

/// `31 Jan 2027, 18:00 EET`, for a time that was agreed. It has seconds only if they are not zero.
pub fn minute(time: OffsetDateTime) -> String {
    if time.second() == 0 {
        format!("{}, {} {}", local_date(time), clock(time), zone().abbreviation(time))
    } else {
        exact_time(time)
    }
}

/// As a `datetime-local` input holds it: `2027-01-31T18:00`.
pub fn field_time(time: OffsetDateTime) -> String {
    let text = local(time, format_description!("[year]-[month]-[day]T[hour]:[minute]:[second]"));
    text.strip_suffix(":00").unwrap_or(&text).to_owned()
}

/// `31 Jan 2027`, for a day of billing.
pub fn date(time: OffsetDateTime) -> String {
    utc(time, DATE)
}

/// `31 Jan`, for a day of billing.
pub fn day(time: OffsetDateTime) -> String {
    utc(time, DAY)
}

/// [`date`] for a moment.
pub fn local_date(time: OffsetDateTime) -> String {
    local(time, DATE)
}

/// [`day`] for a moment.
pub fn local_day(time: OffsetDateTime) -> String {
    local(time, DAY)
}

/// `18:05`.
pub fn clock(time: OffsetDateTime) -> String {
    local(time, format_description!("[hour]:[minute]"))
}

/// `January 2027`.
pub fn month(time: OffsetDateTime) -> String {
    utc(time, format_description!("[month repr:long] [year]"))
}

/// `5 min ago`, `in 3 days`. Beyond two months it is the date.
pub fn relative_time(time: OffsetDateTime, now: OffsetDateTime) -> String {
    let gap = (now - time).abs();
    let span = match gap.whole_seconds() {
        0..60 if time <= now + Duration::SECOND => return "just now".to_owned(),
        seconds @ 0..60 => format!("{seconds} s"),
        60..3600 => format!("{} min", gap.whole_minutes()),
        _ if gap < Duration::days(2) => format!("{} h", gap.whole_hours()),
        _ if gap < Duration::days(60) => format!("{} days", gap.whole_days()),
        _ => return local_date(time),
    };
    if time < now { format!("{span} ago") } else { format!("in {span}") }
}

/// The two largest units: `42 s`, `3 h 5 min`, `2 d 4 h`.
pub fn duration(span: Duration) -> String {
    let seconds = span.whole_seconds().max(0);
    match seconds {
        0..60 => format!("{seconds} s"),
        60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{} d {} h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// [`duration`], but in one word where that is exact: `30 days`, `36 hours`, `2 minutes`.
pub fn length(span: Duration) -> String {
    match span.whole_seconds() {
        seconds @ 1.. if seconds % 86_400 == 0 => count(seconds / 86_400, "day"),
        seconds @ 1..172_800 if seconds % 3600 == 0 => count(seconds / 3600, "hour"),
        seconds @ 1..3600 if seconds % 60 == 0 => count(seconds / 60, "minute"),
        _ => duration(span),
    }
}

fn local(time: OffsetDateTime, format: &[BorrowedFormatItem<'_>]) -> String {
    zone().local(time).format(format).unwrap_or_else(|_| time.to_string())
}

fn utc(time: OffsetDateTime, format: &[BorrowedFormatItem<'_>]) -> String {
    time.to_offset(UtcOffset::UTC).format(format).unwrap_or_else(|_| time.to_string())
}

#[cfg(test)]
mod tests {
    use time::macros::datetime;

    use super::*;

    #[test]
    fn a_moment_is_in_the_readers_zone_and_a_day_of_billing_in_utc() {
        let time = datetime!(2027-01-31 23:30 UTC);
        let shown = || [exact_time(time), field_time(time), date(time), month(time)];
        assert_eq!(shown()[0], "31 Jan 2027, 23:30:00 UTC");
        assert_eq!(
            ZONE.sync_scope("Asia/Tokyo".parse().unwrap(), shown),
            ["1 Feb 2027, 08:30:00 JST", "2027-02-01T08:30", "31 Jan 2027", "January 2027"]
        );
    }

    #[test]
    fn relative_times_use_the_largest_whole_unit() {
        let now = datetime!(2027-03-15 12:00 UTC);
        let offsets = [-59, 30, -60, -169_200, 259_200, -8_640_000];
        assert_eq!(
            offsets.map(|seconds| relative_time(now + Duration::seconds(seconds), now)),
            ["just now", "in 30 s", "1 min ago", "47 h ago", "in 3 days", "5 Dec 2026"]
        );
    }

    #[test]
    fn durations_have_two_units_and_are_never_negative() {
        let spans = [-5, 61, 11_100, 187_200].map(|seconds| duration(Duration::seconds(seconds)));
        assert_eq!(spans, ["0 s", "1 min 1 s", "3 h 5 min", "2 d 4 h"]);
        let agreed = [120, 129_600, 172_800, 187_200].map(|seconds| length(Duration::seconds(seconds)));
        assert_eq!(agreed, ["2 minutes", "36 hours", "2 days", "2 d 4 h"]);
    }
}
