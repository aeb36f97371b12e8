//! A simulated candidate: a real `Node` with real `Callers`, its own clocks, and what the driver keeps for it.

use std::time::Duration;

use super::route::Route;
use super::{NEVER, Time, slot};
use crate::base::names::TermId;
use crate::protocol::{
    CallerId, Callers, Candidacy, Config, Follower, Instant, Intent, Node, Now, TermState,
};
use crate::{Error, Progress};

const MILLION: u128 = 1_000_000;
/// The monotonic clock's reading when true time is zero.
const UPTIME: Duration = Duration::from_secs(3600);
/// The year 2027.
const WALL_START: Duration = Duration::from_secs(1_800_000_000);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    /// How much faster than true time its monotonic clock runs.
    pub(super) drift_ppm: u32,
    pub(super) wall_ahead: Duration,
}

impl Clock {
    pub(super) fn read(self, now: Time) -> Now {
        let nanos = now.as_nanos() * (MILLION + u128::from(self.drift_ppm)) / MILLION;
        Now {
            instant: Instant(UPTIME + Duration::from_nanos_u128(nanos)),
            wall_us: (WALL_START + self.wall_ahead + now).as_micros() as u64,
        }
    }

    /// The true time at which it first reads `instant`.
    pub(super) fn reaches(self, instant: Instant) -> Time {
        let nanos = instant.0.saturating_sub(UPTIME).min(NEVER).as_nanos() * MILLION;
        Duration::from_nanos_u128(nanos.div_ceil(MILLION + u128::from(self.drift_ppm)))
    }
}

/// What a process is set up to do. It outlives a crash.
#[derive(Clone, Debug, Default)]
pub(super) struct Program {
    pub(super) candidacy: Candidacy,
    pub(super) fails_back_after: Option<Duration>,
    /// Set if it claims ticks of this length.
    pub(super) period: Option<Duration>,
    /// It claims each by its start, as an app's scheduler does.
    pub(super) names_ticks: bool,
    /// It follows the election even when it does not stand, as a process with an `Observer` does.
    pub(super) observes: bool,
    /// It only follows its site's hold.
    pub(super) is_follower: bool,
}

pub(super) struct Process {
    pub(super) node: Node,
    pub(super) callers: Callers,
    pub(super) config: Config,
    pub(super) program: Program,
    pub(super) clock: Clock,
    pub(super) routes: Vec<Route>,
    pub(super) frozen_until: Time,
    pub(super) wakes_at: Time,
    callers_added: u64,
    is_observing: bool,
    /// Its campaign, or its claim of a tick.
    pub(super) campaign: Option<CallerId>,
    pub(super) transfer: Option<CallerId>,
    /// Its wait for other sites' followers, and then whether that has ended in this term.
    pub(super) followers_wait: Option<CallerId>,
    pub(super) has_outlasted_followers: bool,
    /// Each stage that its transfers have reached.
    pub(super) stages: Vec<Result<Progress, Error>>,
    /// The term that it has not yet released, and that term's slot. It may have expired.
    pub(super) guard: Option<TermId>,
    pub(super) slot: usize,
    /// What its holder reads, until the driver would take that away.
    pub(super) state: Option<TermState>,
}

impl Process {
    pub(super) fn new(config: Config, program: Program, clock: Clock, routes: usize) -> Self {
        Self {
            node: Node::new(config.clone()),
            callers: Callers::default(),
            routes: (0..routes).map(|_| Route::new()).collect(),
            config,
            program,
            clock,
            frozen_until: Time::ZERO,
            wakes_at: NEVER,
            callers_added: 0,
            is_observing: false,
            campaign: None,
            transfer: None,
            followers_wait: None,
            has_outlasted_followers: false,
            stages: Vec::new(),
            guard: None,
            slot: 0,
            state: None,
        }
    }

    /// Forgets all but its program, its clocks and its network.
    pub(super) fn restart(&mut self, seed: u128) {
        let (routes, config) =
            (std::mem::take(&mut self.routes), Config { seed, ..self.config.clone() });
        *self = Self { routes, ..Self::new(config, self.program.clone(), self.clock, 0) };
    }

    pub(super) fn add(&mut self, intent: Intent, now: Now) -> Option<CallerId> {
        self.callers_added += 1;
        self.callers.add(&mut self.node, CallerId(self.callers_added), intent, now);
        Some(CallerId(self.callers_added))
    }

    pub(super) fn remove(&mut self, caller: fn(&mut Self) -> &mut Option<CallerId>, now: Now) {
        if let Some(caller) = caller(self).take() {
            self.callers.remove(&mut self.node, caller, now);
        }
    }

    /// Adds the caller that its program has for life, unless it has that already.
    pub(super) fn start_observing(&mut self, now: Now) {
        let Program { observes, is_follower, .. } = self.program;
        if (observes || is_follower) && !std::mem::replace(&mut self.is_observing, true) {
            let follow =
                || Intent::Follow(Follower::new(&slot(0), self.program.candidacy.site.clone()));
            self.add(if is_follower { follow() } else { Intent::Observe(slot(0)) }, now);
        }
    }

    pub(super) fn is_renewing(&self) -> bool {
        self.state.is_some()
    }

    /// Whether a transfer asks its term to end.
    pub(super) fn is_asked(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.asked_by.is_some())
    }

    /// What `Leadership::remaining` would say at this true time, frozen or not.
    pub(super) fn believes_it_leads(&self, time: Time) -> bool {
        let now = self.clock.read(time).instant;
        self.state.as_ref().is_some_and(|state| !state.remaining(now).is_zero())
    }
}
