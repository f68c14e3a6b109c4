//! What only this replica knows about its agents: when each was last heard, and the way to reach it.
//!
//! It is kept by stream rather than by node, so a stream that no longer counts can change nothing.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use berth_kernel::{Clock, ClockSetting};
use berth_types::CommandId;
use parking_lot::Mutex;
use time::OffsetDateTime;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::commands::Command;

/// Commands beyond these wait in the database for the next delivery.
const COMMANDS_IN_TRANSIT: usize = 64;

pub(crate) struct Presence {
    clock: Clock,
    silence_after: Duration,
    watches: Mutex<HashMap<Uuid, Watch>>,
    listening: Mutex<Option<Listening>>,
}

/// An unbroken time in which agents could have reached this replica.
struct Listening {
    since: Instant,
    until: Instant,
}

struct Watch {
    /// When the database was known to have the stream. `None` while that is being committed.
    stored_at: Option<Instant>,
    /// `None` for a stream that was taken over: nobody has been heard on it here.
    heard_at: Option<Instant>,
    /// The last sign of life, in business time.
    last_sign: OffsetDateTime,
    /// `None` once the stream has ended.
    line: Option<mpsc::Sender<Box<Command>>>,
    sent: Vec<(CommandId, i32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Alive,
    Silent {
        since: OffsetDateTime,
    },
    /// It has not been heard lately, but it has not had its full time either.
    Open,
}

impl Presence {
    pub(crate) fn new(clock: Clock, silence_after: Duration) -> Self {
        Self { clock, silence_after, watches: Mutex::default(), listening: Mutex::default() }
    }

    /// A channel keeps room for dozens of items even while it is empty, so they are boxed.
    pub(crate) fn open(&self, stream: Uuid) -> mpsc::Receiver<Box<Command>> {
        let (line, commands) = mpsc::channel(COMMANDS_IN_TRANSIT);
        let (heard_at, last_sign) = (Some(Instant::now()), self.clock.now());
        let watch = Watch { stored_at: None, heard_at, last_sign, line: Some(line), sent: Vec::new() };
        self.watches.lock().insert(stream, watch);
        commands
    }

    pub(crate) fn confirm(&self, stream: Uuid) {
        self.update(stream, |watch| watch.stored_at = Some(Instant::now()));
    }

    pub(crate) fn hear(&self, stream: Uuid) {
        self.update(stream, |watch| {
            (watch.heard_at, watch.last_sign) = (Some(Instant::now()), self.clock.now())
        });
    }

    pub(crate) fn end(&self, stream: Uuid) {
        self.update(stream, |watch| {
            watch.line = None;
            watch.stored_at.get_or_insert_with(Instant::now);
            // If someone has moved the clock since the last heartbeat, the agent lived through that move.
            let unheard = watch.heard_at.map(|at| at.elapsed()).filter(|_| self.clock_runs());
            watch.last_sign =
                watch.last_sign.max(self.clock.now() - unheard.unwrap_or_default()).truncate_to_second();
        });
    }

    pub(crate) fn clock_runs(&self) -> bool {
        matches!(self.clock.setting(), ClockSetting::Running { .. })
    }

    /// Passes the command on, unless this stream has had it lately.
    pub(crate) fn offer(&self, stream: Uuid, command: Command) {
        self.update(stream, |watch| {
            let attempt = (command.id, command.attempt);
            if !watch.sent.contains(&attempt)
                && watch.line.as_ref().is_some_and(|line| line.try_send(command.into()).is_ok())
            {
                watch.sent.push(attempt);
            }
        });
    }

    pub(crate) fn forget_sent_commands(&self) {
        self.watches.lock().values_mut().for_each(|watch| watch.sent.clear());
    }

    /// The streams that have ended, each with its last sign of life.
    pub(crate) fn ended(&self) -> (Vec<Uuid>, Vec<OffsetDateTime>) {
        let watches = self.watches.lock();
        watches
            .iter()
            .filter(|(_, watch)| watch.line.is_none())
            .map(|(id, watch)| (*id, watch.last_sign))
            .unzip()
    }

    /// Matches the watches to the streams that the database gave this replica, in a read that began
    /// at `asked_at`. Those that it no longer has are cut off.
    ///
    /// A busy machine can need longer than the silence period to let a whole fleet in after a takeover, and drops
    /// streams meanwhile. So each awaited agent that returns, here or elsewhere, gives all their full time again.
    /// An agent returns from one takeover only once, so none can keep that up.
    pub(crate) fn align(&self, asked_at: Instant, stored: &[(Uuid, Option<OffsetDateTime>)]) {
        let mut watches = self.watches.lock();
        let counting: HashSet<_> = stored.iter().map(|(stream, _)| stream).collect();
        watches.retain(|stream, watch| {
            let stays = counting.contains(stream) || watch.stored_at.is_none_or(|at| at >= asked_at);
            if !stays && watch.heard_at.is_none() && self.verdict(watch) == Verdict::Open {
                self.stop_listening();
            }
            stays
        });
        for (stream, last_sign) in stored {
            watches.entry(*stream).or_insert_with(|| Watch {
                stored_at: Some(Instant::now()),
                heard_at: None,
                last_sign: last_sign.unwrap_or_else(|| self.clock.now()),
                line: None,
                sent: Vec::new(),
            });
        }
    }

    /// Notes that this replica runs and reaches the database. After a gap, agents get their full time again.
    pub(crate) fn listen(&self, now: Instant) {
        let mut listening = self.listening.lock();
        let unbroken = listening.take().filter(|time| now - time.until < self.silence_after / 2);
        *listening = Some(Listening { since: unbroken.map_or(now, |time| time.since), until: now });
    }

    pub(crate) fn stop_listening(&self) {
        *self.listening.lock() = None;
    }

    /// As of the last call to [`Presence::listen`].
    pub(crate) fn judge(&self, stream: Uuid) -> Verdict {
        self.watches.lock().get(&stream).map_or(Verdict::Open, |watch| self.verdict(watch))
    }

    fn verdict(&self, watch: &Watch) -> Verdict {
        let Some(listening) = &*self.listening.lock() else { return Verdict::Open };
        let recent = |at: Instant| listening.until.saturating_duration_since(at) < self.silence_after;
        if watch.heard_at.is_some_and(recent) {
            Verdict::Alive
        } else if watch.stored_at.is_none_or(recent) || recent(listening.since) {
            Verdict::Open
        } else {
            Verdict::Silent { since: watch.last_sign }
        }
    }

    fn update(&self, stream: Uuid, change: impl FnOnce(&mut Watch)) {
        self.watches.lock().get_mut(&stream).map(change);
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use time::macros::datetime;

    use super::*;

    const NOON: OffsetDateTime = datetime!(2027-03-01 12:00 UTC);
    const STREAM: Uuid = Uuid::max();

    /// An agent that was heard just now, and a replica that checks on it at these seconds from now.
    fn verdict_after(checks: impl IntoIterator<Item = u64>) -> Verdict {
        let presence = Presence::new(Clock::new(ClockSetting::Held { at: NOON }), Duration::from_secs(90));
        presence.open(STREAM);
        presence.confirm(STREAM);
        presence.end(STREAM);
        let start = Instant::now();
        checks.into_iter().for_each(|second| presence.listen(start + Duration::from_secs(second)));
        presence.judge(STREAM)
    }

    #[test]
    fn a_broken_stream_becomes_silence_only_after_the_full_time() {
        assert_eq!(verdict_after(0..=60), Verdict::Alive);
        assert_eq!(verdict_after(0..=90), Verdict::Silent { since: NOON });
    }

    #[test]
    fn after_an_outage_of_the_replica_an_agent_gets_its_full_time_again() {
        assert_eq!(verdict_after((0..10).chain(600..690)), Verdict::Open);
        assert_eq!(verdict_after((0..10).chain(600..=690)), Verdict::Silent { since: NOON });
    }

    #[test]
    fn after_a_takeover_no_agent_is_silent_while_the_others_are_still_coming_back() {
        let presence = Presence::new(Clock::new(ClockSetting::Held { at: NOON }), Duration::from_secs(90));
        let [prompt, repaired, dropped] = [1, 2, 3].map(Uuid::from_u128);
        presence.open(dropped);
        presence.confirm(dropped);
        presence.end(dropped);
        presence.align(Instant::now(), &[STREAM, prompt, repaired, dropped].map(|id| (id, Some(NOON))));
        let start = Instant::now();
        let sweep = |seconds: Range<u64>, streams: &[Uuid]| {
            for now in seconds.map(|second| start + Duration::from_secs(second)) {
                presence.align(now, &Vec::from_iter(streams.iter().map(|id| (*id, Some(NOON)))));
                presence.listen(now);
            }
            [STREAM, dropped].map(|stream| presence.judge(stream))
        };
        let silent = Verdict::Silent { since: NOON };

        sweep(0..80, &[STREAM, prompt, repaired, dropped]);
        assert_eq!(sweep(80..170, &[STREAM, repaired, dropped]), [Verdict::Open; 2]);
        assert_eq!(sweep(170..171, &[STREAM, repaired, dropped]), [silent; 2]);
        assert_eq!(sweep(171..172, &[STREAM, dropped]), [silent; 2], "that agent was no longer awaited");
    }
}
