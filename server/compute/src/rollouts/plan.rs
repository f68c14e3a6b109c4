//! Which nodes a rollout takes next, and which windows it announces, opens and calls off. Everything here is pure.

use std::collections::BTreeMap;

use berth_planner::{Span, Time};
use berth_wire::rollouts::RolloutTerms;
use uuid::Uuid;

use super::slots::{Slots, fits};

/// A node that waits for its turn.
#[derive(Clone, Debug, Default)]
pub(super) struct Candidate {
    pub(super) id: Uuid,
    /// Those with instances on it, in order.
    pub(super) orgs: Vec<Uuid>,
    /// The tenant's cluster that it is part of.
    pub(super) cluster: Option<Uuid>,
    /// A hold says that it could not be updated now.
    pub(super) unfit: bool,
    /// The end of the last booking on it that starts before the deadline.
    pub(super) booked_until: Option<Time>,
    pub(super) window: Option<Uuid>,
}

/// One whose nodes have not been drained.
#[derive(Clone, Debug)]
pub(super) struct Window {
    pub(super) id: Uuid,
    pub(super) span: Span,
    pub(super) nodes: usize,
    /// Set once its instances have been signalled.
    pub(super) drain_at: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Nothing may begin.
    Halted,
    /// It has no canary yet.
    Canary,
    /// The canary is out, or is being watched.
    Soak,
    Waves,
}

#[derive(Clone, Debug)]
pub(super) struct Facts {
    pub(super) now: Time,
    pub(super) stage: Stage,
    /// The nodes that the rollout holds.
    pub(super) out: usize,
    /// Whether any of them was taken idle, and is still under way.
    pub(super) in_wave: bool,
    pub(super) waiting: Vec<Candidate>,
    /// The earliest first.
    pub(super) windows: Vec<Window>,
    /// How many seconds a node is expected to take.
    pub(super) node_time: i64,
    /// How many windows may be announced at once.
    pub(super) batch: usize,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Plan {
    pub(super) call_off: Vec<Uuid>,
    pub(super) drain: Vec<Uuid>,
    pub(super) open: Vec<Uuid>,
    /// Idle nodes.
    pub(super) take: Vec<Uuid>,
    /// Nodes, and the windows that the rest of their clusters have.
    pub(super) join: Vec<(Uuid, Uuid)>,
    pub(super) announce: Vec<(Span, Vec<Uuid>)>,
    /// Nodes that a reservation cannot do without.
    pub(super) reserved: Vec<Uuid>,
}

/// Answers whether every reservation can do without these nodes for the span. If so, they count as gone from then on.
pub(super) type Spare<'a> = &'a mut dyn FnMut(&[Uuid], Span) -> bool;

impl Window {
    /// Half of it must be left for the work.
    fn last_chance(&self) -> Time {
        self.span.from.midpoint(self.span.to)
    }
}

impl Facts {
    /// When the clock alone can change the plan.
    pub(super) fn next_moment(&self) -> Option<Time> {
        let of_windows =
            self.windows.iter().flat_map(|one| [one.drain_at.unwrap_or(one.span.from), one.last_chance()]);
        let bookings = self.waiting.iter().filter_map(|node| node.booked_until);
        of_windows.chain(bookings).filter(|&time| time > self.now).min()
    }

    pub(super) fn idle(&self) -> impl Iterator<Item = &Candidate> {
        self.waiting.iter().filter(|node| node.orgs.is_empty() && !node.unfit && node.window.is_none())
    }

    /// How long the waves of idle nodes will take.
    pub(super) fn idle_time(&self, max_out: usize) -> i64 {
        self.idle().count().div_ceil(max_out) as i64 * self.node_time
    }
}

struct Planner<'a> {
    terms: &'a RolloutTerms,
    facts: &'a Facts,
    spare: Spare<'a>,
    max_out: usize,
    /// Of a window, in seconds.
    length: i64,
    out: usize,
    plan: Plan,
}

pub(super) fn plan<'a>(terms: &'a RolloutTerms, facts: &'a Facts, spare: Spare<'a>) -> Plan {
    let (max_out, length) = (terms.max_out as usize, i64::from(terms.window_minutes) * 60);
    let mut planner = Planner { terms, facts, spare, max_out, length, out: facts.out, plan: Plan::default() };
    planner.join_clusters();
    if facts.stage == Stage::Canary {
        planner.take_idle(terms.canary_nodes as usize);
    }
    planner.keep_windows();
    match facts.stage {
        Stage::Canary if planner.out == 0 && facts.windows.is_empty() => {
            planner.announce(terms.canary_nodes as usize, 1);
        }
        Stage::Waves => {
            planner.next_wave();
            planner.announce(max_out, facts.batch);
        }
        _ => {}
    }
    planner.plan
}

impl<'a> Planner<'a> {
    fn clusters(&self) -> BTreeMap<Uuid, Vec<&'a Candidate>> {
        let mut clusters = BTreeMap::<_, Vec<_>>::new();
        for (cluster, node) in self.facts.waiting.iter().filter_map(|node| Some((node.cluster?, node))) {
            clusters.entry(cluster).or_default().push(node);
        }
        clusters
    }

    /// A cluster that has grown, or has had a member replaced, keeps one window: the latest of those that it has.
    fn join_clusters(&mut self) {
        for nodes in self.clusters().into_values() {
            let has = |window: &&Window| nodes.iter().any(|node| node.window == Some(window.id));
            let Some(window) = self.facts.windows.iter().rev().find(has) else { continue };
            let strays = nodes.iter().filter(|node| node.window != Some(window.id));
            self.plan.join.extend(strays.map(|node| (node.id, window.id)));
        }
    }

    fn keep_windows(&mut self) {
        let Facts { now, stage, .. } = *self.facts;
        for window in &self.facts.windows {
            match window.drain_at {
                // Even after an outage of Berth's own, no drain begins once its window is over.
                Some(_) if stage == Stage::Halted || now >= window.span.to => {
                    self.plan.call_off.push(window.id)
                }
                Some(at) if now >= at => self.plan.drain.push(window.id),
                None if now >= window.last_chance() => self.plan.call_off.push(window.id),
                None if now >= window.span.from && self.plan.join.is_empty() => self.open(window),
                _ => {}
            }
        }
    }

    fn open(&mut self, window: &Window) {
        let nodes: Vec<_> = self.facts.waiting.iter().filter(|node| node.window == Some(window.id)).collect();
        let has_turn = match self.facts.stage {
            Stage::Waves => fits(self.out, nodes.len(), self.max_out),
            Stage::Canary => self.out == 0,
            Stage::Halted | Stage::Soak => false,
        };
        if !has_turn || nodes.iter().any(|node| node.unfit) {
            return;
        }
        if (self.spare)(&ids(&nodes), Span { from: self.facts.now, ..window.span })
            || self.terms.break_promises
        {
            self.out += nodes.len();
            self.plan.open.push(window.id);
        } else {
            self.plan.reserved.extend(ids(&nodes));
        }
    }

    /// It leaves room for the windows that will open before it is over.
    fn next_wave(&mut self) {
        let Facts { now, node_time, in_wave, .. } = *self.facts;
        let near = |window: &&Window| {
            window.drain_at.is_none()
                && window.span.from < now + node_time
                && !self.plan.open.contains(&window.id)
        };
        let promised: usize = self.facts.windows.iter().filter(near).map(|window| window.nodes).sum();
        if !in_wave {
            self.take_idle(self.max_out.saturating_sub(self.out + promised));
        }
    }

    fn take_idle(&mut self, most: usize) {
        let span = Span { from: self.facts.now, to: self.facts.now + self.length };
        let mut idle: Vec<_> = self.facts.idle().collect();
        idle.sort_by_key(|node| node.booked_until.is_some());
        for node in idle {
            if self.plan.take.len() == most {
                break;
            }
            let outlasts = node.booked_until.is_some_and(|end| end + self.length > self.deadline());
            if (self.spare)(&[node.id], span) || self.terms.break_promises && outlasts {
                self.plan.take.push(node.id);
            } else {
                self.plan.reserved.push(node.id);
            }
        }
        self.out += self.plan.take.len();
    }

    /// Each cluster, and other busy nodes by their tenants, at most `size` together. The smallest first.
    fn groups(&self, size: usize) -> Vec<Vec<&'a Candidate>> {
        let is_due = |node: &&Candidate| !node.orgs.is_empty() && !node.unfit && node.window.is_none();
        let mut by_tenants = BTreeMap::<_, Vec<_>>::new();
        for node in self.facts.waiting.iter().filter(is_due).filter(|node| node.cluster.is_none()) {
            by_tenants.entry((&node.orgs, node.booked_until)).or_default().push(node);
        }
        let others = by_tenants.values().flat_map(|nodes| nodes.chunks(size).map(<[_]>::to_vec));
        let clusters = self.clusters().into_values().filter(|nodes| nodes.iter().all(is_due));
        let mut groups: Vec<_> = others.chain(clusters).collect();
        groups.sort_by_key(Vec::len);
        groups
    }

    fn announce(&mut self, size: usize, most: usize) {
        let notice = i64::from(self.terms.notice_hours) * 3600;
        let earliest = self.facts.now + notice.max(self.facts.idle_time(self.max_out));
        let taken = self.facts.windows.iter().map(|window| (window.span, window.nodes));
        let mut slots = Slots::new(self.length, self.max_out, taken);
        for nodes in self.groups(size) {
            if self.plan.announce.len() == most {
                break;
            }
            let (ids, first) = (ids(&nodes), slots.first(earliest, nodes.len()));
            let span = if (self.spare)(&ids, first) {
                Some(first)
            } else {
                let booked_until = nodes.iter().filter_map(|node| node.booked_until).max();
                let later = booked_until.map(|end| slots.first(end.max(earliest), nodes.len()));
                let later = later.filter(|later| later.to <= self.deadline() && (self.spare)(&ids, *later));
                later.or(self.terms.break_promises.then_some(first))
            };
            match span {
                Some(span) => {
                    slots.add(span, ids.len());
                    self.plan.announce.push((span, ids));
                }
                None => self.plan.reserved.extend(ids),
            }
        }
    }

    fn deadline(&self) -> Time {
        self.terms.deadline.unix_timestamp()
    }
}

fn ids(nodes: &[&Candidate]) -> Vec<Uuid> {
    nodes.iter().map(|node| node.id).collect()
}

#[cfg(test)]
mod tests;
