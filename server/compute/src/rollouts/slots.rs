//! How many nodes the windows take out at each time. Everything here is pure.

use std::{collections::HashMap, ops::Range};

use berth_planner::{Span, Time};

/// Time is cut into slots of a window's length. A window that a tenant has moved counts in each that it touches.
pub(super) struct Slots {
    length: i64,
    max_out: usize,
    out: HashMap<i64, usize>,
    /// Slots that are known to be full, so that a long rollout is not searched from its start for each window.
    full: Range<i64>,
}

impl Slots {
    pub(super) fn new(length: i64, max_out: usize, windows: impl IntoIterator<Item = (Span, usize)>) -> Self {
        let mut slots = Self { length, max_out, out: HashMap::new(), full: 0..0 };
        windows.into_iter().for_each(|(span, nodes)| slots.add(span, nodes));
        slots
    }

    fn touched(&self, span: Span) -> Range<i64> {
        span.from.div_euclid(self.length)..(span.to - 1).div_euclid(self.length) + 1
    }

    pub(super) fn add(&mut self, span: Span, nodes: usize) {
        self.touched(span).for_each(|slot| *self.out.entry(slot).or_default() += nodes);
    }

    pub(super) fn has_room(&self, span: Span, nodes: usize) -> bool {
        self.touched(span).all(|slot| fits(self.out.get(&slot).copied().unwrap_or(0), nodes, self.max_out))
    }

    /// The first slot with room that starts no sooner than `earliest`.
    pub(super) fn first(&mut self, earliest: Time, nodes: usize) -> Span {
        let mut slot = (earliest + self.length - 1).div_euclid(self.length);
        if !self.full.contains(&slot) {
            self.full = slot..slot;
        }
        while self.out.get(&self.full.end).is_some_and(|&out| out >= self.max_out) {
            self.full.end += 1;
        }
        slot = self.full.end;
        let span = |slot: i64| Span { from: slot * self.length, to: (slot + 1) * self.length };
        while !self.has_room(span(slot), nodes) {
            slot += 1;
        }
        span(slot)
    }
}

/// A tenant's cluster is never split, so one that is larger than the limit goes out alone.
pub(super) const fn fits(out: usize, more: usize, max_out: usize) -> bool {
    out == 0 || out + more <= max_out
}
