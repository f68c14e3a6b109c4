//! The zone in which a person reads and types times. Billing knows only UTC.

use std::{fmt, str::FromStr};

use jiff::{
    Timestamp,
    tz::{AmbiguousOffset, TimeZoneDatabase},
};
use time::{OffsetDateTime, PrimitiveDateTime, UtcOffset};

use crate::{ParseError, json_string, sql_text, textual::string_schema};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeZone(jiff::tz::TimeZone);

impl TimeZone {
    pub const UTC: Self = Self(jiff::tz::TimeZone::UTC);

    /// The zones of places, in order, for a menu. Names such as `EST` and `US/Pacific` work too.
    pub fn names() -> Vec<String> {
        let is_place = |name: &String| {
            let area = name.split_once('/').map(|parts| parts.0);
            area.is_some_and(|area| !["Brazil", "Canada", "Chile", "Etc", "Mexico", "US"].contains(&area))
        };
        let all = TimeZoneDatabase::bundled();
        let mut names: Vec<_> = all.available().map(|name| name.to_string()).filter(is_place).collect();
        names.sort();
        names
    }

    /// The same moment, on this zone's clocks.
    pub fn local(&self, time: OffsetDateTime) -> OffsetDateTime {
        let offset = UtcOffset::from_whole_seconds(self.0.to_offset(timestamp(time)).seconds());
        offset.ok().and_then(|offset| time.checked_to_offset(offset)).unwrap_or(time)
    }

    /// What its clocks are called at that moment: `EEST`, or `UTC+04` where they have no name.
    pub fn abbreviation(&self, time: OffsetDateTime) -> String {
        let info = self.0.to_offset_info(timestamp(time));
        let name = info.abbreviation();
        if name.starts_with(['+', '-']) { format!("UTC{name}") } else { name.to_owned() }
    }

    /// When its clocks show this. If they show it twice, that is the first time. If they skip it, there is none.
    pub fn moment(&self, shown: PrimitiveDateTime) -> Option<OffsetDateTime> {
        let civil = jiff::tz::TimeZone::UTC.to_datetime(timestamp(shown.assume_utc()));
        match self.0.to_ambiguous_timestamp(civil).offset() {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
                Some(shown.assume_offset(UtcOffset::from_whole_seconds(offset.seconds()).ok()?))
            }
            AmbiguousOffset::Gap { .. } => None,
        }
    }
}

fn timestamp(time: OffsetDateTime) -> Timestamp {
    Timestamp::from_second(time.unix_timestamp()).unwrap_or_default()
}

impl FromStr for TimeZone {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let zone = TimeZoneDatabase::bundled().get(text).ok().filter(|zone| !zone.is_unknown());
        zone.map(Self)
            .ok_or_else(|| ParseError::new("Name an IANA time zone, such as Europe/Helsinki or UTC."))
    }
}

impl fmt::Display for TimeZone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.iana_name().unwrap_or("UTC"))
    }
}

json_string!(TimeZone, string_schema("An IANA time zone.", "Europe/Helsinki"));
sql_text!(TimeZone);

#[cfg(test)]
mod tests {
    use time::macros::datetime;

    use super::*;

    #[test]
    fn a_zone_has_a_name_from_the_database_in_any_case() {
        assert_eq!("europe/helsinki".parse::<TimeZone>().unwrap().to_string(), "Europe/Helsinki");
        assert!(TimeZone::names().iter().any(|name| name == "Asia/Kolkata"));
        for bad in ["", "Mars/Olympus", "Etc/Unknown", "+02:00", "../../etc/passwd"] {
            assert!(bad.parse::<TimeZone>().is_err(), "{bad}");
        }
    }

    #[test]
    fn clocks_follow_daylight_saving() {
        let zone: TimeZone = "Europe/Helsinki".parse().unwrap();
        let [winter, summer] = [datetime!(2027-01-31 12:00 UTC), datetime!(2027-07-31 12:00 UTC)];
        assert_eq!([winter, summer].map(|time| zone.local(time).hour()), [14, 15]);
        assert_eq!([winter, summer].map(|time| zone.abbreviation(time)), ["EET", "EEST"]);
        assert_eq!("Asia/Dubai".parse::<TimeZone>().unwrap().abbreviation(winter), "UTC+04");
        assert_eq!(zone.moment(datetime!(2027-03-28 03:30)), None);
        assert_eq!(zone.moment(datetime!(2027-10-31 03:30)), Some(datetime!(2027-10-31 00:30 UTC)));
    }
}
