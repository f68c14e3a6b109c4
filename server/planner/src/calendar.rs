//! The fleet over time.

use crate::{FOREVER, Health, Kind, Node, Span, Stay, Time, Zone};

#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    pub now: Time,
    /// The seconds that work takes up its node after it is stopped, for draining and cleaning.
    pub drain: i64,
    /// The seconds of notice that spot gets.
    pub notice: i64,
}

impl Timing {
    /// How long before its room is needed spot must be told.
    pub fn lead(self) -> i64 {
        self.notice + self.drain
    }

    pub fn instant(self) -> Span {
        Span { from: self.now, to: self.now + 1 }
    }

    /// What spot must be clear of: anything that starts in this span is too near for a later notice.
    pub fn near(self) -> Span {
        Span { from: self.now, to: self.now + self.lead() + 1 }
    }

    pub fn ahead(self) -> Span {
        Span { from: self.now, to: 2 * FOREVER }
    }

    /// When spot that runs until then would be in the way, if it stayed on without notice.
    pub(crate) fn exposure(self, until: Time) -> Span {
        Span { to: self.near().to.min(until + self.drain), ..self.near() }
    }

    /// When work that runs from `from` until `until` takes up its node.
    pub(crate) fn taken(self, from: Time, until: Time) -> Span {
        Span { from: from.max(self.now), to: until + self.drain }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Calendar {
    pub timing: Timing,
    pub(crate) nodes: Vec<Node>,
    pub(crate) zones: Vec<Zone>,
}

impl Calendar {
    /// Each node comes with its stays, and names its zones by their places in `zones`.
    pub fn new(timing: Timing, zones: Vec<Zone>, nodes: impl IntoIterator<Item = (Node, Vec<Stay>)>) -> Self {
        let mut calendar = Self { timing, nodes: Vec::new(), zones };
        for (index, (node, stays)) in nodes.into_iter().enumerate() {
            for &zone in node.zones.iter().flatten() {
                calendar.zones[zone].enrol(index, node.rating);
            }
            calendar.nodes.push(node);
            calendar.edit(index, |all| *all = stays);
        }
        calendar
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The racks and sites that have power limits.
    pub fn zones(&self) -> &[Zone] {
        &self.zones
    }

    /// Changes one node's stays.
    pub fn edit<T>(&mut self, index: usize, change: impl FnOnce(&mut Vec<Stay>) -> T) -> T {
        let node = &mut self.nodes[index];
        let before = node.stays.draw;
        let result = node.edit(change);
        for &zone in node.zones.iter().flatten() {
            self.zones[zone].draw.replace(before, node.stays.draw);
        }
        result
    }

    /// Puts a later state of a node in its place. Its rating and its zones must be the same.
    pub fn replace(&mut self, index: usize, later: &Node) {
        let node = &mut self.nodes[index];
        *node = Node { zones: node.zones, stays: std::mem::take(&mut node.stays), ..later.clone() };
        self.edit(index, |stays| later.stays().clone_into(stays));
    }

    /// Takes off a node the stays that `chosen` picks.
    pub fn take(&mut self, index: usize, chosen: impl Fn(&Stay) -> bool) -> Vec<Stay> {
        if !self.nodes[index].stays().iter().any(&chosen) {
            return Vec::new();
        }
        self.edit(index, |stays| stays.extract_if(.., |stay| chosen(stay)).collect())
    }

    pub(crate) fn recount(&mut self, index: usize, stay: &Stay, change: i32) {
        self.edit(index, |stays| {
            if let Some(found) = stays.iter_mut().find(|other| *other == stay) {
                found.count += change;
            }
            stays.retain(|stay| stay.count > 0);
        });
    }

    /// The work of looking once at every node, in stays.
    pub(crate) fn weight(&self) -> i64 {
        self.nodes.iter().map(|node| 8 + node.stays().len() as i64).sum()
    }

    /// Keeps further orders off a node, for as long as this calendar is used.
    pub fn hold(&mut self, index: usize) {
        self.nodes[index].health = Health::Held;
    }

    /// Keeps up to `wanted[pool]` nodes of each pool as spares. One that is needed or held stops being a spare.
    pub fn choose_spares(&mut self, wanted: &[i32]) {
        let mut left = wanted.to_vec();
        let mut order: Vec<_> = (0..self.nodes.len()).rev().collect();
        order.sort_by_key(|&index| (!self.nodes[index].spare, self.nodes[index].shunned));
        for index in order {
            let node = &mut self.nodes[index];
            let unsold = node.stays().iter().all(|stay| matches!(stay.kind, Kind::Spot | Kind::Earmark));
            node.spare =
                left[node.pool] > 0 && unsold && node.health == Health::OnSale && node.kept_for.is_none();
            left[node.pool] -= i32::from(node.spare);
        }
    }

    /// The next time at which something must be done, though nothing else changes.
    pub fn next_moment(&self) -> Option<Time> {
        let (timing, lead) = (self.timing, self.timing.lead());
        let bookings = self.nodes.iter().flat_map(Node::stays).filter(|stay| stay.promise().is_some());
        let bookings = bookings.flat_map(|stay| {
            [
                stay.from - crate::mending::SOON,
                stay.from - lead,
                stay.from,
                stay.until,
                stay.until + timing.drain,
            ]
        });
        let limits = self.zones.iter().flat_map(|zone| &zone.limits).map(|limit| limit.span);
        let windows = limits.chain(
            self.nodes.iter().filter(|node| node.stays.booked).flat_map(|node| node.maintenance.clone()),
        );
        let windows = windows.flat_map(|span| [span.from - lead, span.from, span.to]);
        bookings.chain(windows).filter(|time| (timing.now + 1..FOREVER).contains(time)).min()
    }
}
