//! Taking room and power back from spot, from as few instances as will do.

use uuid::Uuid;

use crate::{Calendar, Need, Node, Purpose, Stay, Timing, View};

/// Why a spot instance must go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Room,
    Power,
}

/// What an admitted order does to others. Both lists are of claims.
#[derive(Clone, Debug, Default)]
pub struct Admitted {
    pub reclaimed: Vec<(Uuid, Cause)>,
    /// Those that must be gone before it starts.
    pub waits_for: Vec<Uuid>,
}

fn give_notice(stays: &mut [Stay], id: Uuid, timing: Timing) {
    for stay in stays.iter_mut().filter(|stay| stay.id == id) {
        (stay.leaving, stay.until) = (true, stay.until.min(timing.now + timing.notice));
    }
}

/// Each round takes the instance that frees most of what is short: of equals the smallest, then the newest.
pub(crate) fn from_node(node: &mut Node, timing: Timing) -> Vec<Uuid> {
    let mut reclaimed = Vec::new();
    loop {
        let relief = |stay: &Stay| {
            let free = node.least_free(&stay.unit.slice, timing.exposure(stay.until), View::WithSpot, timing);
            let size = node.footprint(&stay.unit).parts();
            let short = free.parts().into_iter().zip(size).filter(|(free, _)| *free < 0);
            let share: i64 =
                short.map(|(free, part)| 1_000_000 * i64::from(part.min(-free)) / i64::from(-free)).sum();
            (share, size.map(|part| -part), stay.id)
        };
        match node.stays().iter().filter(|stay| stay.is_reclaimable()).map(relief).max() {
            Some((1.., _, id)) => {
                node.edit(|stays| give_notice(stays, id, timing));
                reclaimed.push(id);
            }
            _ => return reclaimed,
        }
    }
}

impl Calendar {
    /// Gives notice to the spot instances that are in the way of anything firm, or above a power limit.
    pub fn reclaim(&mut self) -> Vec<(Uuid, Cause)> {
        let (nodes, zones) = (0..self.nodes.len(), 0..self.zones.len());
        self.reclaim_from(nodes, zones)
    }

    fn reclaim_from(
        &mut self,
        nodes: impl Iterator<Item = usize>,
        zones: impl Iterator<Item = usize>,
    ) -> Vec<(Uuid, Cause)> {
        let timing = self.timing;
        let mut reclaimed: Vec<_> = nodes
            .flat_map(|index| from_node(&mut self.nodes[index], timing))
            .map(|id| (id, Cause::Room))
            .collect();
        // Racks first, since what they shed relieves their site too.
        let mut zones: Vec<_> = zones.collect();
        zones.sort_by_key(|&zone| self.zones[zone].nodes.len());
        for zone in zones {
            while let Some((index, id)) = self.next_to_shed(zone) {
                self.edit(index, |stays| give_notice(stays, id, timing));
                reclaimed.push((id, Cause::Power));
            }
        }
        reclaimed
    }

    fn next_to_shed(&self, zone: usize) -> Option<(usize, Uuid)> {
        if self.sure_headroom(zone, self.timing.near(), View::WithSpot) >= 0 {
            return None;
        }
        let headroom = &self.headroom(zone, self.timing.near(), View::WithSpot);
        let reliefs = self.zones[zone].nodes.iter().flat_map(|&index| {
            let node = &self.nodes[index];
            node.stays().iter().filter(|stay| stay.is_reclaimable()).map(move |stay| {
                let draw = node.milliwatts(&stay.unit);
                (draw.min(-headroom.lowest(self.timing.exposure(stay.until))), -draw, stay.id, index)
            })
        });
        reliefs.max().filter(|relief| relief.0 > 0).map(|(.., id, index)| (index, id))
    }

    /// Puts an order on a node that has been found to suit it, as the claim `id`.
    pub fn admit(&mut self, index: usize, need: &Need, id: Uuid) -> Admitted {
        let timing = self.timing;
        self.edit(index, |stays| stays.push(need.stay(id, timing.now)));
        if need.purpose == Purpose::Spot {
            return Admitted::default();
        }
        let zones = self.nodes[index].zones;
        let reclaimed = self.reclaim_from([index].into_iter(), zones.into_iter().flatten());
        let crowded = self.nodes[index].free_now(&need.unit.slice, true).parts().iter().any(|&part| part < 0);
        let mut blocking = Vec::from_iter(crowded.then_some(index));
        for zone in zones.into_iter().flatten() {
            if self.sure_headroom(zone, timing.instant(), View::Present) < 0 {
                // Work that has been stopped on a node that is out of reach may never be confirmed gone.
                let reachable = |&node: &usize| self.nodes[node].health == crate::Health::OnSale;
                blocking.extend(self.zones[zone].nodes.iter().copied().filter(reachable));
            }
        }
        let leaving =
            blocking.into_iter().flat_map(|node| self.nodes[node].stays()).filter(|stay| stay.leaving);
        let mut waits_for: Vec<_> = leaving.map(|stay| stay.id).collect();
        waits_for.sort_unstable();
        waits_for.dedup();
        Admitted { reclaimed, waits_for }
    }
}
