//! The service itself, with its settings and its background work.

use std::{sync::Arc, time::Duration};

use berth_kernel::{RateLimit, Store, Tasks, Turns};
use berth_types::NodeId;
use tokio::sync::OnceCell;

use crate::{
    authority::Authority,
    commands, faults,
    power::{self, Bmcs},
    presence::Presence,
    readings::{self, Unwritten},
    silence,
};

/// Enrolling needs no credential but the token, so it gets only a few of the database's connections.
const PARALLEL_ENROLMENTS: usize = 4;
/// After a restart the whole fleet connects at once, and must leave connections for requests.
const PARALLEL_OPENINGS: usize = 6;
/// For a turn at either. An agent's call ends after 30 seconds.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(20);
const REPORT_BURST: u32 = 100;
const REPORT_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct FleetSettings {
    /// How long an agent can go unheard before its node is held.
    pub silence_after: Duration,
    /// How long a node's certificate lasts. It is renewed after a third of that.
    pub certificate_lifetime: Duration,
    /// How often agents read their GPUs.
    pub reading_period: Duration,
    /// How often each BMC is asked for its power.
    pub power_period: Duration,
}

impl Default for FleetSettings {
    fn default() -> Self {
        Self {
            silence_after: Duration::from_secs(90),
            certificate_lifetime: Duration::from_hours(90 * 24),
            reading_period: Duration::from_secs(30),
            power_period: Duration::from_secs(60),
        }
    }
}

impl FleetSettings {
    /// Several heartbeats in a row can be lost without consequence.
    pub fn heartbeat_period(&self) -> Duration {
        (self.silence_after / 6).max(Duration::from_millis(10))
    }
}

/// What an agent can make Berth write. Each has a rate of its own, so that a tenant's program
/// that faults without pause delays nothing else.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Report {
    Stream,
    Inventory,
    Holders,
    Readings,
    HarmlessFault,
    SeriousFault,
}

#[derive(Clone)]
pub struct Fleet {
    pub(crate) store: Store,
    pub(crate) settings: FleetSettings,
    pub(crate) bmcs: Arc<dyn Bmcs>,
    pub(crate) authority: Arc<OnceCell<Authority>>,
    pub(crate) presence: Arc<Presence>,
    pub(crate) enrolling: Arc<Turns<()>>,
    pub(crate) opening: Arc<Turns<()>>,
    pub(crate) unwritten: Arc<Unwritten>,
    pub(crate) report_rate: Arc<RateLimit<(NodeId, Report)>>,
}

impl Fleet {
    pub fn new(store: Store, bmcs: Arc<dyn Bmcs>, settings: FleetSettings) -> Self {
        Self {
            presence: Arc::new(Presence::new(store.clock().clone(), settings.silence_after)),
            store,
            settings,
            bmcs,
            authority: Arc::default(),
            enrolling: Arc::new(Turns::new(true, PARALLEL_ENROLMENTS, usize::MAX)),
            opening: Arc::new(Turns::new(true, PARALLEL_OPENINGS, usize::MAX)),
            unwritten: Arc::default(),
            report_rate: Arc::new(RateLimit::new(true, REPORT_BURST, REPORT_PERIOD)),
        }
    }

    pub fn settings(&self) -> FleetSettings {
        self.settings
    }

    /// Starts watching for silence, delivering commands, storing readings and calling BMCs.
    pub fn start(&self, tasks: &Tasks) {
        let period = self.settings.heartbeat_period().min(Duration::from_secs(2));
        tasks.every("agent silence", period, self, |fleet| async move { silence::sweep(&fleet).await });
        commands::start(self, tasks);
        let period =
            (self.settings.reading_period / 2).clamp(Duration::from_millis(10), Duration::from_secs(1));
        tasks.every("readings", period, self, readings::write);
        tasks.every("harmless faults", Duration::from_hours(1), &self.store, |store| async move {
            faults::forget_harmless(&store).await
        });
        tasks.every("abandoned samples", Duration::from_hours(1), &self.store, |store| async move {
            crate::samples::forget_abandoned(&store).await
        });
        power::start(self, tasks);
    }
}
