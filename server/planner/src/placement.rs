//! Which node an order goes to, and why not the others.

use std::{cmp::Reverse, collections::BinaryHeap};

use rustc_hash::FxHashMap;
use uuid::Uuid;

use crate::{
    Calendar, FOREVER, Kind, Node, Size, Span, Stay, Steps, Tenancy, Time, Unit, View,
    packing::{Free, Mix, Score, Shape},
    power::Meter,
    reclaim,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    OnDemand,
    /// An on-demand instance that has lost its node. It may take a spare, and goes before queued orders.
    Recovery,
    Spot,
    /// Inside this promise.
    Reserved(Uuid),
}

/// What one instance needs, from now on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Need {
    pub pools: Vec<usize>,
    /// The only node that will do.
    pub node: Option<Uuid>,
    /// The buyer, or in the catalog every org that the reader is in.
    pub orgs: Vec<Uuid>,
    pub unit: Unit,
    pub purpose: Purpose,
    pub until: Time,
    /// The queued instance that this is, whose earmark is not in its way.
    pub queued: Option<Uuid>,
}

impl Need {
    pub fn stay(&self, id: Uuid, now: Time) -> Stay {
        let kind = match self.purpose {
            Purpose::OnDemand | Purpose::Recovery => Kind::OnDemand,
            Purpose::Spot => Kind::Spot,
            Purpose::Reserved(promise) => Kind::Reserved(promise),
        };
        Stay { id, kind, unit: self.unit.clone(), count: 1, from: now, until: self.until, leaving: false }
    }

    pub(crate) fn considers(&self, node: &Node) -> bool {
        self.pools.contains(&node.pool) && self.node.is_none_or(|only| only == node.id)
    }
}

impl Unit {
    /// As the mix of requests knows it. No pools means any.
    pub fn shape(&self, pools: Vec<usize>) -> Shape {
        let Size { gpus, cpus, memory_gib, .. } = self.size;
        Shape {
            models: pools,
            gpus,
            gpu_milli: 1000,
            cpu_milli: 1000 * i64::from(cpus),
            memory_mib: 1024 * i64::from(memory_gib),
        }
    }
}

/// What keeps an order off a node. The later ones are the nearer misses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Held,
    Isolation,
    Layout,
    Unrated,
    Spare,
    Gpus,
    Cpus,
    Memory,
    Scratch,
    /// The room is promised to a reservation. For an order inside one: its room is elsewhere.
    Reserved,
    Queued,
    Power,
}

/// How well a node suits an order. The lowest is chosen, and earlier fields count for more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub shunned: bool,
    pub reclaims: i32,
    /// Spot goes first to spares and last where a booking will end it. Recovery takes a spare last.
    pub reluctance: u8,
    pub score: Score,
    /// Nodes on a fabric are left for those who need one.
    pub on_fabric: bool,
    pub gpus_left: i32,
    pub node: usize,
}

/// All that a node's score depends on: its pool, its GPUs, and what is free.
type State = (usize, i32, Size);

/// One order's questions to each node.
struct Judge<'a> {
    calendar: &'a Calendar,
    need: &'a Need,
    mix: &'a Mix,
    shape: Shape,
    scores: FxHashMap<State, Option<Score>>,
    last_score: Option<(State, Option<Score>)>,
    span: Span,
    view: View,
    meter: Meter,
}

impl<'a> Judge<'a> {
    fn new(calendar: &'a Calendar, need: &'a Need, mix: &'a Mix) -> Self {
        let timing = calendar.timing;
        let (span, view) = match need.purpose {
            Purpose::OnDemand if need.queued.is_none() => {
                (timing.taken(timing.now, need.until), View::ForSale)
            }
            Purpose::OnDemand | Purpose::Recovery => (timing.taken(timing.now, need.until), View::Firm),
            Purpose::Spot => (timing.exposure(need.until), View::WithSpot),
            Purpose::Reserved(_) => (timing.instant(), View::Staying),
        };
        Self {
            calendar,
            need,
            mix,
            shape: need.unit.shape(Vec::new()),
            scores: FxHashMap::default(),
            last_score: None,
            span,
            view,
            meter: Meter::new(span, view),
        }
    }

    fn score(&mut self, state: State) -> Option<Score> {
        if let Some((_, score)) = self.last_score.filter(|last| last.0 == state) {
            return score;
        }
        let ((model, gpus, free), sliced, mix, shape) =
            (state, self.need.unit.slice.is_some(), self.mix, &self.shape);
        let score = *self.scores.entry(state).or_insert_with(|| {
            let (cpu_milli, memory_mib) = (1000 * i64::from(free.cpus), 1024 * i64::from(free.memory_gib));
            let free =
                Free { model, gpus, whole_gpus: free.gpus.max(0), parts: Vec::new(), cpu_milli, memory_mib };
            // The mix is of whole GPUs, and says nothing of slices.
            if sliced { Mix::default().score(&free, shape) } else { mix.score(&free, shape) }
        });
        self.last_score = Some((state, score));
        score
    }

    /// The best that the node can turn out to be, from its own sums and those of its rack and site.
    fn hope(&mut self, index: usize) -> Result<Rank, Obstacle> {
        self.glance(index).and_then(|glance| self.with_power(glance))
    }

    fn with_power(&self, glance: Rank) -> Result<Rank, Obstacle> {
        let (calendar, Need { unit, purpose, .. }) = (self.calendar, self.need);
        let powered = |view| calendar.has_power_now(&calendar.nodes[glance.node], unit, view);
        if powered(View::Present) {
            Ok(glance)
        } else if *purpose != Purpose::Spot && powered(View::Staying) {
            Ok(Rank { reclaims: glance.reclaims.max(1), ..glance })
        } else {
            Err(Obstacle::Power)
        }
    }

    #[inline(always)]
    fn glance(&mut self, index: usize) -> Result<Rank, Obstacle> {
        let (node, Need { unit, purpose, orgs, .. }) = (&self.calendar.nodes[index], self.need);
        node.bars(unit, orgs).map_or(Ok(()), Err)?;
        let (size, idle) = (node.footprint(unit), node.free_now(&unit.slice, true));
        let free = match *purpose {
            Purpose::OnDemand if node.spare => return Err(Obstacle::Spare),
            Purpose::Reserved(id) if node.booked(id, self.span.from) <= node.in_use(id) => {
                return Err(Obstacle::Reserved);
            }
            _ if idle.holds(size) => idle,
            Purpose::Spot => return Err(lack(idle, size)),
            Purpose::Reserved(_) => node.least_free(&unit.slice, self.span, self.view, self.calendar.timing),
            Purpose::OnDemand | Purpose::Recovery => node.free_now(&unit.slice, false),
        };
        if !free.holds(size) {
            return Err(lack(free, size));
        }
        let score = self.score((node.pool, node.capacity(&unit.slice).gpus, free));
        let (sums, largest) = (&node.stays, node.stays.largest_spot.max(1));
        Ok(Rank {
            shunned: node.shunned,
            reclaims: match unit.tenancy {
                _ if free == idle || unit.slice.is_some() => 0,
                Tenancy::Nobody => sums.spots,
                _ => ((size.gpus + sums.spot_gpus - free.gpus).max(0) + largest - 1) / largest,
            },
            reluctance: match purpose {
                Purpose::Spot => u8::from(!node.spare) + u8::from(node.stays.booked),
                _ => node.spare.into(),
            },
            score: score.ok_or(Obstacle::Gpus)?,
            on_fabric: node.on_fabric,
            gpus_left: free.gpus - size.gpus,
            node: index,
        })
    }

    /// How many such instances the node's calendar leaves room for.
    fn unbooked(&self, node: &Node, view: View) -> i32 {
        let (timing, unit) = (self.calendar.timing, &self.need.unit);
        let others =
            |stay: &Stay| node.occupancy(stay, view, timing).filter(|_| Some(stay.id) != self.need.queued);
        node.least_of(&unit.slice, self.span, others).per(node.footprint(unit))
    }

    fn rank(&mut self, hope: Rank) -> Result<Rank, Obstacle> {
        let (calendar, index, Need { unit, purpose, .. }) = (self.calendar, hope.node, self.need);
        let node = &calendar.nodes[index];
        let endless = self.view != View::WithSpot && self.span.to > FOREVER && node.slices.is_none();
        if endless
            && !(node.size - node.stays.endless - node.stays.largest_booking).holds(node.footprint(unit))
        {
            return Err(Obstacle::Reserved);
        }
        if node.stays.booked && self.unbooked(node, self.view) == 0 {
            let queued = self.view == View::ForSale && self.unbooked(node, View::Firm) > 0;
            return Err(if queued { Obstacle::Queued } else { Obstacle::Reserved });
        }
        if *purpose == Purpose::OnDemand && node.stays.booked && self.unbooked(node, View::ForSale) == 0 {
            return Err(Obstacle::Queued);
        }
        if self.meter.allows(calendar, index, unit, 1) == 0 {
            return Err(Obstacle::Power);
        }
        let mut reclaims = 0;
        let crowded = node.stays.booked || !node.free_now(&unit.slice, true).holds(node.footprint(unit));
        if *purpose != Purpose::Spot && node.stays.present != node.stays.firm && crowded {
            let mut trial = node.clone();
            trial.edit(|stays| stays.push(self.need.stay(Uuid::nil(), calendar.timing.now)));
            reclaims = reclaim::from_node(&mut trial, calendar.timing).len() as i32;
        }
        Ok(Rank { reclaims: reclaims.max(hope.reclaims), ..hope })
    }
}

fn lack(free: Size, size: Size) -> Obstacle {
    let parts = [Obstacle::Gpus, Obstacle::Cpus, Obstacle::Memory, Obstacle::Scratch].into_iter();
    let mut parts = parts.zip(free.parts().into_iter().zip(size.parts()));
    parts.find(|(_, (have, need))| *need > 0 && need > have).map_or(Obstacle::Gpus, |(part, _)| part)
}

impl Calendar {
    /// The best node for the order. Only a node that might beat the best so far has its calendar read.
    pub fn place(&self, need: &Need, mix: &Mix) -> Option<Rank> {
        let (mut judge, mut best, mut doubtful) = (Judge::new(self, need, mix), None::<Rank>, Vec::new());
        let beats = |best: &Option<Rank>, rank: &Rank| best.as_ref().is_none_or(|best| rank < best);
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, node)| need.considers(node)) {
            if let Some(glance) = judge.glance(index).ok().filter(|rank| beats(&best, rank))
                && let Some(hope) = judge.with_power(glance).ok().filter(|rank| beats(&best, rank))
            {
                if node.stays.booked || hope.reclaims > 0 {
                    doubtful.push(Reverse(hope));
                } else {
                    best = judge.rank(hope).into_iter().chain(best).min();
                }
            }
        }
        doubtful.retain(|hope| beats(&best, &hope.0));
        let mut doubtful = BinaryHeap::from(doubtful);
        while let Some(Reverse(hope)) = doubtful.pop().filter(|hope| beats(&best, &hope.0)) {
            best = judge.rank(hope).into_iter().chain(best).min();
        }
        best
    }

    /// The verdict on each node of the order's pools. [`Calendar::place`] chooses the lowest rank.
    pub fn explain(&self, need: &Need, mix: &Mix) -> Vec<Result<Rank, Obstacle>> {
        let mut judge = Judge::new(self, need, mix);
        let considered = (0..self.nodes.len()).filter(|&index| need.considers(&self.nodes[index]));
        considered.map(|index| judge.hope(index).and_then(|hope| judge.rank(hope))).collect()
    }

    /// Those of `nodes` that can each take the order at the same time, the best first.
    pub(crate) fn open_together(&self, need: &Need, nodes: &[usize]) -> Vec<Rank> {
        let mix = Mix::default();
        let mut judge = Judge::new(self, need, &mix);
        let open = nodes.iter().filter_map(|&index| judge.hope(index).and_then(|hope| judge.rank(hope)).ok());
        let mut open: Vec<_> = open.collect();
        open.sort_unstable();
        open.retain(|rank| judge.meter.take(self, rank.node, &need.unit, 1) == 1);
        open
    }

    /// For an on-demand order that is refused: the latest end with which it would not be.
    pub fn latest_end(&self, need: &Need) -> Option<Time> {
        let (timing, unit, mix) = (self.timing, &need.unit, Mix::default());
        let (mut judge, ahead) = (Judge::new(self, need, &mix), timing.ahead());
        let open = self
            .nodes
            .iter()
            .enumerate()
            .filter(|(index, node)| need.considers(node) && judge.hope(*index).is_ok());
        let ends = open.filter_map(|(index, node)| {
            let free =
                node.free_during(&unit.slice, ahead, |stay| node.occupancy(stay, View::ForSale, timing));
            let room =
                Steps::of(free.map(|(time, free)| (time, free.per(node.footprint(unit)).min(1).into())));
            self.powered(index, unit, ahead, View::ForSale, room).first_below(ahead, 1)
        });
        ends.map(|full| full - timing.drain).max().filter(|&end| end > timing.now && end < need.until)
    }

    /// How many on-demand or spot orders like this one could be admitted now.
    pub fn available(&self, need: &Need) -> i32 {
        let mix = Mix::default();
        let (mut judge, mut total) = (Judge::new(self, need, &mix), 0);
        for (index, node) in self.nodes.iter().enumerate().filter(|(_, node)| need.considers(node)) {
            let free = node.free_now(&need.unit.slice, need.purpose == Purpose::Spot);
            // Most nodes of a busy fleet are full, and that is the cheapest thing to see.
            if free.holds(node.footprint(&need.unit)) && judge.hope(index).is_ok() {
                let room = free.per(node.footprint(&need.unit));
                let room = if node.stays.booked { room.min(judge.unbooked(node, judge.view)) } else { room };
                total += judge.meter.take(self, index, &need.unit, room);
            }
        }
        total
    }
}
