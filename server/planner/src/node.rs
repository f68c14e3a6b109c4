//! One node, and how much room it has over time.

use std::{collections::BTreeMap, sync::Arc};

use uuid::Uuid;

use crate::{
    FOREVER, Kind, Obstacle, Size, Span, Stay, Steps, Tenancy, Time, Timing, Unit, View, power::Draw,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    OnSale,
    /// Nothing new starts on it, and what runs there goes on.
    Held,
    /// What ran there must leave.
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rating {
    pub rated_watts: i32,
    pub idle_watts: i32,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub id: Uuid,
    pub pool: usize,
    pub health: Health,
    /// Whether its pool lets orgs share it.
    pub shareable: bool,
    pub on_fabric: bool,
    /// Whether an incident or maintenance covers it, or an overdue removal or cleaning would hold up a launch.
    pub shunned: bool,
    pub spare: bool,
    /// The only org that may use it.
    pub kept_for: Option<Uuid>,
    /// If its cluster may not be shared, the orgs that are in it. Only they can use it, or with none anyone.
    pub only_for: Option<Vec<Uuid>>,
    pub size: Size,
    /// If its GPUs are divided, how many slices it has of each profile.
    pub slices: Option<BTreeMap<String, i32>>,
    pub rating: Option<Rating>,
    /// Its rack and its site among the calendar's zones, if they have power limits.
    pub zones: [Option<usize>; 2],
    pub maintenance: Vec<Span>,
    pub stays: Stays,
}

/// A node's stays, with the sums that let placement pass over it without reading them.
#[derive(Clone, Debug, Default)]
pub struct Stays {
    /// Shared between copies of a calendar until one of them changes it.
    pub(crate) all: Arc<Vec<Stay>>,
    /// Of the instances that are not spot.
    pub(crate) firm: Size,
    /// Of all instances.
    pub(crate) present: Size,
    /// Of the spot instances that have not been told to go: their number, their GPUs, and those of the largest.
    pub(crate) spots: i32,
    pub(crate) spot_gpus: i32,
    pub(crate) largest_spot: i32,
    /// Of the on-demand instances with no end, and of the largest booking. Another with no end must fit beside both.
    pub(crate) endless: Size,
    pub(crate) largest_booking: Size,
    /// Whether it has bookings or earmarks.
    pub(crate) booked: bool,
    pub(crate) draw: Draw,
}

impl Node {
    pub fn stays(&self) -> &[Stay] {
        &self.stays.all
    }

    pub(crate) fn edit<T>(&mut self, change: impl FnOnce(&mut Vec<Stay>) -> T) -> T {
        let result = change(Arc::make_mut(&mut self.stays.all));
        let mut sums = Stays { all: self.stays.all.clone(), ..Stays::default() };
        for stay in self.stays() {
            let size = self.footprint(&stay.unit);
            sums.draw.count(stay, self.milliwatts(&stay.unit));
            sums.booked |= !stay.is_claim();
            if stay.is_claim() {
                sums.present = sums.present + size;
                sums.firm = sums.firm + size.times((stay.kind != Kind::Spot).into());
            }
            match stay.kind {
                Kind::OnDemand if stay.until == FOREVER => sums.endless = sums.endless + size,
                Kind::Booking(_) => {
                    sums.largest_booking = sums.largest_booking.zip(size.times(stay.count), Ord::max)
                }
                _ => {}
            }
            if stay.is_reclaimable() {
                sums.spots += 1;
                sums.spot_gpus += size.gpus;
                sums.largest_spot = sums.largest_spot.max(size.gpus);
            }
        }
        self.stays = sums;
        result
    }

    /// What keeps this kind of instance off it, however empty it is. `orgs` are the possible buyers.
    pub fn bars(&self, unit: &Unit, orgs: &[Uuid]) -> Option<Obstacle> {
        let allowed = match (self.kept_for, unit.tenancy) {
            (Some(org), tenancy) => tenancy == Tenancy::OwnOrg && orgs.contains(&org),
            (None, Tenancy::Anyone) => self.shareable,
            (None, Tenancy::Nobody) => true,
            (None, Tenancy::OwnOrg) => false,
        };
        let strangers = |there: &Vec<Uuid>| !there.is_empty() && !orgs.iter().any(|org| there.contains(org));
        if self.health != Health::OnSale {
            Some(Obstacle::Held)
        } else if !allowed || self.only_for.as_ref().is_some_and(strangers) {
            Some(Obstacle::Isolation)
        } else if unit.size.gpus > 0 && self.capacity(&unit.slice).gpus == 0
            || unit.tenancy == Tenancy::Nobody && self.size.gpus != unit.size.gpus
        {
            Some(Obstacle::Layout)
        } else if self.rating.is_none() && self.zones != [None; 2] {
            Some(Obstacle::Unrated)
        } else {
            None
        }
    }

    /// An instance that shares with nobody takes all of it.
    pub fn footprint(&self, unit: &Unit) -> Size {
        if unit.tenancy == Tenancy::Nobody { unit.size.zip(self.size, Ord::max) } else { unit.size }
    }

    /// Its size, in whole GPUs or in slices of this profile.
    pub fn capacity(&self, slice: &Option<Arc<str>>) -> Size {
        let gpus = match (slice, &self.slices) {
            (None, None) => self.size.gpus,
            (Some(profile), Some(slices)) => slices.get(&**profile).copied().unwrap_or(0),
            _ => 0,
        };
        Size { gpus, ..self.size }
    }

    /// What the stay takes of [`Node::capacity`].
    fn load(&self, stay: &Stay, slice: &Option<Arc<str>>) -> Size {
        let size = self.footprint(&stay.unit).times(stay.count);
        if stay.unit.slice == *slice { size } else { Size { gpus: 0, ..size } }
    }

    /// What its instances leave now, or would without spot.
    pub fn free_now(&self, slice: &Option<Arc<str>>, with_spot: bool) -> Size {
        if self.slices.is_none() {
            return self.capacity(slice) - if with_spot { self.stays.present } else { self.stays.firm };
        }
        let there =
            self.stays().iter().filter(|stay| stay.is_claim() && (with_spot || stay.kind != Kind::Spot));
        there.fold(self.capacity(slice), |free, stay| free - self.load(stay, slice))
    }

    /// When one of its stays is in the way, if it ever is.
    pub fn occupancy(&self, stay: &Stay, view: View, timing: Timing) -> Option<Span> {
        let lent =
            |stay: &Stay| stay.promise().is_some_and(|promise| promise.lends && stay.from <= timing.now);
        let until = match (&stay.kind, view) {
            (_, View::Present | View::Staying) => {
                let there =
                    stay.is_claim() && (view == View::Present || stay.kind != Kind::Spot && !stay.leaving);
                return there.then(|| timing.instant());
            }
            (_, View::WithSpot) if stay.leaving || lent(stay) => return None,
            (Kind::Reserved(id), View::WithSpot) => {
                let counted =
                    |booking: &Stay| booking.id == *id && booking.from <= timing.now && !lent(booking);
                Some(stay.until).filter(|_| !self.stays().iter().any(counted))?
            }
            (Kind::Spot, View::Bookable) => stay.until.min(timing.now + timing.notice),
            (Kind::OnDemand | Kind::Booking(_), _)
            | (Kind::Spot, View::WithSpot)
            | (Kind::Earmark, View::ForSale) => stay.until,
            _ => return None,
        };
        let from = if stay.is_claim() { stay.from.min(timing.now) } else { stay.from };
        Some(Span { from, to: until + timing.drain })
    }

    /// What is free at the start of the span, and after each change within it.
    pub(crate) fn free_during(
        &self,
        slice: &Option<Arc<str>>,
        span: Span,
        occupancy: impl Fn(&Stay) -> Option<Span>,
    ) -> impl Iterator<Item = (Time, Size)> {
        let (mut free, mut changes) = (self.capacity(slice), Vec::new());
        for stay in self.stays() {
            let Some(taken) = occupancy(stay).filter(|taken| taken.overlaps(span)) else { continue };
            let load = self.load(stay, slice);
            if taken.from <= span.from {
                free = free - load;
            } else {
                changes.push((taken.from, true, load.times(-1)));
            }
            if taken.to < span.to {
                changes.push((taken.to, false, load));
            }
        }
        // What leaves at a moment makes room for what comes at it.
        changes.sort_unstable_by_key(|&(time, comes, _)| (time, comes));
        let later = changes.into_iter().scan(free, |free, (time, _, change)| {
            *free = *free + change;
            Some((time, *free))
        });
        [(span.from, free)].into_iter().chain(later)
    }

    /// The least that is free during the span.
    pub fn least_free(&self, slice: &Option<Arc<str>>, span: Span, view: View, timing: Timing) -> Size {
        self.least_of(slice, span, |stay| self.occupancy(stay, view, timing))
    }

    pub(crate) fn least_of(
        &self,
        slice: &Option<Arc<str>>,
        span: Span,
        occupancy: impl Fn(&Stay) -> Option<Span>,
    ) -> Size {
        let (mut free, mut common) = (self.capacity(slice), span);
        for stay in self.stays() {
            if let Some(taken) = occupancy(stay).filter(|taken| taken.overlaps(span)) {
                free = free - self.load(stay, slice);
                common = Span { from: common.from.max(taken.from), to: common.to.min(taken.to) };
            }
        }
        // Most often there is a moment that has them all.
        if common.from < common.to {
            return free;
        }
        self.free_during(slice, span, occupancy)
            .fold(self.capacity(slice), |least, (_, free)| least.zip(free, Ord::min))
    }

    /// How many more such instances fit throughout the span.
    pub fn room(&self, unit: &Unit, span: Span, view: View, timing: Timing) -> i32 {
        self.least_free(&unit.slice, span, view, timing).per(self.footprint(unit))
    }

    /// `measure` of what is free at each time of the span, and nothing during maintenance.
    pub fn over_time(
        &self,
        slice: &Option<Arc<str>>,
        span: Span,
        view: View,
        timing: Timing,
        measure: impl Fn(Size) -> i32,
    ) -> Steps {
        let free = self.free_during(slice, span, |stay| self.occupancy(stay, view, timing));
        let steps = Steps::of(free.map(|(time, free)| (time, measure(free).into())));
        if self.maintenance.is_empty() {
            return steps;
        }
        let windows = self.maintenance.iter().flat_map(|window| [(window.from, 1), (window.to, -1)]);
        steps.join(
            &Steps::from_changes(span.from, 0, windows.collect()),
            |room, open| if open > 0 { 0 } else { room },
        )
    }

    pub(crate) fn has_maintenance(&self, span: Span) -> bool {
        self.maintenance.iter().any(|window| window.overlaps(span))
    }

    /// What one such instance adds to the node's idle draw: its share of the GPUs, or of the CPUs if there are none.
    pub fn milliwatts(&self, unit: &Unit) -> i64 {
        let (Some(rating), size) = (self.rating, self.footprint(unit)) else { return 0 };
        let (part, whole) = match &self.slices {
            Some(slices) => (size.gpus, slices.values().sum()),
            None if self.size.gpus > 0 => (size.gpus, self.size.gpus),
            None => (size.cpus, self.size.cpus),
        };
        1000 * i64::from(rating.rated_watts - rating.idle_watts) * i64::from(part)
            / i64::from(whole.max(part).max(1))
    }

    /// The instances of the promise that are on it, and are not leaving.
    pub fn in_use(&self, promise: Uuid) -> i32 {
        self.stays().iter().filter(|stay| stay.kind == Kind::Reserved(promise) && !stay.leaving).count()
            as i32
    }

    /// How many instances of the promise may run on it at that time.
    pub fn booked(&self, promise: Uuid, time: Time) -> i32 {
        self.stays().iter().filter(|stay| stay.books(promise, time)).map(|stay| stay.count).sum()
    }
}
