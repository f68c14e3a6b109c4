//! What follows from an attempt. Everything here is pure.

use std::time::Duration;

/// The specification's schedule: ten attempts over a little more than three days.
pub(super) const DELAYS: [Duration; 9] = [
    Duration::from_secs(5),
    Duration::from_mins(5),
    Duration::from_mins(30),
    Duration::from_hours(2),
    Duration::from_hours(5),
    Duration::from_hours(10),
    Duration::from_hours(14),
    Duration::from_hours(20),
    Duration::from_hours(24),
];
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Accepted,
    RetryAfter(Duration),
    /// It was a test or a replay, which is tried once.
    Failed,
    OutOfRetries,
    /// The endpoint wants no more.
    Gone,
}

/// What an endpoint said, if anything.
#[derive(Clone, Copy, Default)]
pub(super) struct Heard {
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

/// `retries` is how many it has had, if it gets any. `chance`, from 0 to 1, lengthens a pause by up to a
/// tenth, so that what failed together does not come back together.
pub(super) fn judge(heard: Heard, retries: Option<usize>, delays: &[Duration], chance: f64) -> Verdict {
    match (heard.status, retries.map(|retries| delays.get(retries))) {
        (Some(200..300), _) => Verdict::Accepted,
        (Some(410), _) => Verdict::Gone,
        (_, None) => Verdict::Failed,
        (_, Some(None)) => Verdict::OutOfRetries,
        (_, Some(Some(&delay))) => {
            let asked = heard.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
            Verdict::RetryAfter(delay.max(asked).mul_f64(1.0 + chance / 10.0))
        }
    }
}

/// Why an answer does not count, for the log.
pub(super) fn complaint(status: u16) -> Option<String> {
    match status {
        200..300 => None,
        300..400 => Some(format!("It answered {status}, and no redirect is followed. Use the final URL.")),
        _ => Some(format!("It answered {status}, and only 2xx counts as received.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heard(status: u16) -> Heard {
        Heard { status: Some(status), retry_after: None }
    }

    #[test]
    fn a_silent_endpoint_is_tried_ever_more_rarely_for_a_little_over_three_days() {
        for (chance, hours) in [(0.0, 75), (1.0, 83)] {
            let pauses = (0..).map_while(|had| match judge(Heard::default(), Some(had), &DELAYS, chance) {
                Verdict::RetryAfter(pause) => Some(pause),
                _ => None,
            });
            let pauses: Vec<_> = pauses.collect();
            assert!(pauses.is_sorted());
            assert_eq!((pauses.len(), pauses.iter().sum::<Duration>().as_secs() / 3600), (9, hours));
        }
    }

    #[test]
    fn only_2xx_is_success_and_only_410_ends_retries_early() {
        let verdicts = [200, 299, 302, 404, 410].map(|status| judge(heard(status), Some(0), &DELAYS, 0.0));
        let again = Verdict::RetryAfter(DELAYS[0]);
        assert_eq!(verdicts, [Verdict::Accepted, Verdict::Accepted, again, again, Verdict::Gone]);
        assert_eq!(judge(heard(500), None, &DELAYS, 0.0), Verdict::Failed);
        assert_eq!(judge(heard(500), Some(9), &DELAYS, 0.0), Verdict::OutOfRetries);
    }

    #[test]
    fn retry_after_lengthens_a_pause_up_to_an_hour_and_never_shortens_one() {
        let asking = |seconds| Heard { retry_after: Some(Duration::from_secs(seconds)), ..heard(429) };
        let verdicts = [1, 90, u64::MAX].map(|seconds| judge(asking(seconds), Some(0), &DELAYS, 0.0));
        assert_eq!(verdicts, [5, 90, 3600].map(|seconds| Verdict::RetryAfter(Duration::from_secs(seconds))));
    }
}
