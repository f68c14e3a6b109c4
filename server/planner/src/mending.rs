//! Keeping promises when nodes fail, go into maintenance or lose power.

use std::{cmp::Reverse, collections::VecDeque};

use rustc_hash::FxHashMap;
use uuid::Uuid;

use crate::{Calendar, Health, Node, Promise, Span, Stay, Steps, Time, View, booking::EFFORT};

/// A booking whose node is out of service takes a spare, or a node for only part of its time, no sooner than this
/// many seconds before it is needed. Until then the node may be repaired.
pub(crate) const SOON: i64 = 3600;
const MAX_ROUNDS: usize = 5;

/// Instances of a promise that their node cannot deliver from some time on, and that no other node has room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    pub promise: Uuid,
    pub node: Uuid,
    pub count: i32,
    pub from: Time,
}

impl Calendar {
    /// Moves what cannot be delivered where it lies, the oldest promise first. What cannot be moved stays, to be
    /// delivered when its node is back.
    pub fn mend(&mut self) -> Vec<Gap> {
        let gaps = self.mend_as_things_lie();
        let (mut effort, mut moved) = (EFFORT / 10, false);
        for gap in &gaps {
            moved |= effort > 0 && self.move_others_for(gap, &mut effort);
        }
        if moved { self.mend_as_things_lie() } else { gaps }
    }

    /// Takes the nodes out of service for the span, unless that would leave a booking on them with nowhere to go.
    pub fn take_out(&mut self, nodes: &[Uuid], span: Span) -> bool {
        let places: Vec<_> =
            (0..self.nodes.len()).filter(|&index| nodes.contains(&self.nodes[index].id)).collect();
        let is_needed = |calendar: &Self| {
            let mut stays = places.iter().flat_map(|&index| calendar.nodes[index].stays());
            stays.any(|stay| {
                stay.promise().is_some() && span.overlaps(Span { from: stay.from, to: stay.until })
            })
        };
        let close = |calendar: &mut Self| {
            places.iter().for_each(|&index| calendar.nodes[index].maintenance.push(span))
        };
        if !is_needed(self) {
            close(self);
            return true;
        }
        let mut trial = self.clone();
        close(&mut trial);
        trial.mend();
        let spared = !is_needed(&trial);
        if spared {
            *self = trial;
        }
        spared
    }

    /// As a new booking would, it moves those that have not started, if all of them keep their room.
    fn move_others_for(&mut self, gap: &Gap, effort: &mut i64) -> bool {
        let mut trial = self.clone();
        let index = trial.nodes.iter().position(|node| node.id == gap.node);
        let ask = index.and_then(|index| trial.take_part(index, gap.promise, gap.from, gap.count));
        let moved = ask.is_some_and(|ask| trial.settle(&[ask], effort));
        if moved {
            *self = trial;
        }
        moved
    }

    fn mend_as_things_lie(&mut self) -> Vec<Gap> {
        let mut gaps = self.mend_once();
        // What one booking leaves, of room or of power, may serve another whose turn came earlier.
        for _ in 1..MAX_ROUNDS {
            if gaps.is_empty() || std::mem::replace(&mut gaps, self.mend_once()) == gaps {
                break;
            }
        }
        gaps
    }

    fn mend_once(&mut self) -> Vec<Gap> {
        let now = self.timing.now;
        let mut bookings = Vec::new();
        for index in 0..self.nodes.len() {
            bookings.extend(
                self.take(index, |stay| stay.promise().is_some() && stay.until > now)
                    .into_iter()
                    .map(|stay| (index, stay)),
            );
        }
        bookings.sort_by_key(|(index, stay)| (stay.promise().map(|promise| promise.rank), stay.from, *index));
        let (mut broken, mut in_use) = (VecDeque::new(), FxHashMap::default());
        for (index, stay) in bookings {
            let working = in_use.entry((index, stay.id)).or_insert_with(|| self.nodes[index].in_use(stay.id));
            let working_here = if stay.from <= now { stay.count.min(*working) } else { 0 };
            *working -= working_here;
            broken.extend(self.keep(index, stay, working_here).into_iter().map(|rest| (index, rest)));
        }
        // They hold their places meanwhile, or one could be moved into what another will need again.
        for (index, rest) in &broken {
            self.edit(*index, |stays| stays.push(rest.clone()));
        }
        let mut gaps = Vec::new();
        while let Some((index, stay)) = broken.pop_front() {
            self.recount(index, &stay, -stay.count);
            let (left, tails) = self.rehouse(index, &stay);
            if left > 0 {
                gaps.push(Gap {
                    promise: stay.id,
                    node: self.nodes[index].id,
                    count: left,
                    from: stay.from.max(now),
                });
                self.edit(index, |stays| stays.push(Stay { count: left, ..stay }));
            }
            for rest in tails.into_iter().flat_map(|tail| self.keep(index, tail, 0)).collect::<Vec<_>>() {
                self.edit(index, |stays| stays.push(rest.clone()));
                broken.push_front((index, rest));
            }
        }
        (0..self.nodes.len()).for_each(|index| self.join_bookings(index));
        self.undo_needless_moves(&mut gaps);
        gaps
    }

    /// How many more such instances the node can deliver at each time, were it on sale.
    fn deliverable(&self, index: usize, stay: &Stay, span: Span) -> Steps {
        let (node, unit) = (&self.nodes[index], &stay.unit);
        node.over_time(&unit.slice, span, View::Firm, self.timing, |free| free.per(node.footprint(unit)))
    }

    /// Puts back as much of a booking as its node can deliver, and answers the rest. Work that runs is not stopped
    /// for a hold or for power.
    fn keep(&mut self, index: usize, stay: Stay, working: i32) -> Vec<Stay> {
        let span = Span { from: stay.from.max(self.timing.now), to: stay.until };
        let (node, working) = (&self.nodes[index], i64::from(working));
        let fitting = self.deliverable(index, &stay, span).map(|room| room.min(stay.count.into()));
        let usable = stay.promise().is_some_and(|promise| node.bars(&stay.unit, &[promise.org]).is_none());
        let startable =
            self.powered(index, &stay.unit, span, View::Firm, fitting.map(|room| room * i64::from(usable)));
        let room = fitting.join(&startable, |fitting, startable| {
            if node.health == Health::Down { 0 } else { startable.max(working.min(fitting)) }
        });
        let (mut whole, mut kept, mut broken) = (stay.count, Vec::new(), Vec::new());
        for (time, room) in room.during(span) {
            let count = whole - room as i32;
            if count > 0 {
                whole -= count;
                kept.extend((time > span.from).then(|| Stay { count, until: time, ..stay.clone() }));
                broken.push(Stay {
                    count,
                    from: if time > span.from { time } else { stay.from },
                    ..stay.clone()
                });
            }
        }
        kept.extend((whole > 0).then_some(Stay { count: whole, ..stay }));
        self.edit(index, |stays| stays.extend(kept));
        broken
    }

    /// Until when the node could deliver some of the booking, and how many.
    fn offer(&self, index: usize, stay: &Stay) -> (Time, i32) {
        let span = self.timing.taken(stay.from, stay.until);
        let room = self.deliverable(index, stay, span).map(|room| room.min(stay.count.into()));
        let room = self.powered(index, &stay.unit, span, View::Firm, room);
        let to = room.first_below(span, 1).unwrap_or(span.to);
        (to - self.timing.drain, room.lowest(Span { to, ..span }) as i32)
    }

    /// Moves the booking to the nodes that can have it longest. Answers how many are left, and the tails of those
    /// that found a node for only part of the time.
    fn rehouse(&mut self, home: usize, stay: &Stay) -> (i32, Vec<Stay>) {
        let (timing, mut left, mut tails) = (self.timing, stay.count, Vec::new());
        let Some(promise) = stay.promise() else { return (left, tails) };
        let from = stay.from.max(timing.now);
        let urgent =
            from <= timing.now + SOON || self.nodes[home].has_maintenance(Span { from, to: from + 1 });
        let enough = if urgent { stay.until.min(from + timing.lead()) } else { stay.until };
        while left > 0 {
            let wanted = Stay { count: left, from, ..stay.clone() };
            let open = |(index, node): &(usize, &Node)| {
                *index != home && (urgent || !node.spare) && takes(node, promise, stay)
            };
            let offers = self.nodes.iter().enumerate().filter(open).map(|(index, node)| {
                let (until, count) = self.offer(index, &wanted);
                let has_spot = node.stays.present != node.stays.firm && from < timing.near().to;
                (
                    Reverse(until),
                    node.shunned,
                    has_spot,
                    node.spare,
                    Reverse(count),
                    !node.stays.booked,
                    index,
                )
            });
            let Some((Reverse(until), _, _, _, Reverse(count), _, index)) =
                offers.filter(|offer| offer.0.0 >= enough && offer.0.0 > from).min()
            else {
                break;
            };
            self.put(index, Stay { count, until, ..wanted }, promise.org);
            tails.extend((until < stay.until).then(|| Stay { count, from: until, ..stay.clone() }));
            left -= count;
        }
        (left, tails)
    }

    /// A move that is still ahead is dropped if the node that it is from can go on, as when maintenance is cancelled.
    fn undo_needless_moves(&mut self, gaps: &mut Vec<Gap>) {
        let now = self.timing.now;
        let all = || {
            self.nodes
                .iter()
                .enumerate()
                .flat_map(|(index, node)| node.stays().iter().map(move |stay| (index, stay)))
        };
        let ahead = || all().filter(|(_, stay)| stay.promise().is_some() && stay.until > now);
        let ends: FxHashMap<_, _> =
            ahead().map(|(index, stay)| ((stay.id, stay.until), (index, stay))).collect();
        let moves = ahead().filter_map(|(to, tail)| {
            let &(from, head) = ends.get(&(tail.id, tail.from))?;
            Some((from, head.clone(), to, tail.clone()))
        });
        for (from, head, to, tail) in moves.collect::<Vec<_>>() {
            let count = head.count.min(tail.count);
            let joined = Stay { count, until: tail.until, ..head.clone() };
            let usable = head.promise().is_some_and(|promise| takes(&self.nodes[from], promise, &head));
            if !usable || !self.nodes[from].stays().contains(&head) || !self.nodes[to].stays().contains(&tail)
            {
                continue;
            }
            self.recount(from, &head, -count);
            self.recount(to, &tail, -count);
            if self.offer(from, &joined) == (tail.until, count) {
                self.edit(from, |stays| stays.push(joined));
                let closed = |gap: &&mut Gap| {
                    (gap.promise, gap.node) == (tail.id, self.nodes[to].id) && gap.from >= tail.from
                };
                gaps.iter_mut().filter(closed).for_each(|gap| gap.count -= count);
            } else {
                self.edit(from, |stays| stays.push(Stay { count, ..head }));
                self.edit(to, |stays| stays.push(Stay { count, ..tail }));
            }
            [from, to].into_iter().for_each(|index| self.join_bookings(index));
        }
        gaps.retain(|gap| gap.count > 0);
    }
}

fn takes(node: &Node, promise: &Promise, stay: &Stay) -> bool {
    promise.pools.contains(&node.pool) && node.bars(&stay.unit, &[promise.org]).is_none()
}
