//! A simulated candidate: a real `Node`, its own clocks, and what the driver keeps for it.

use std::time::Duration;

use super::route::Route;
use super::{ELECTION, NEVER, Time};
use crate::protocol::{
    Candidacy, Config, Follower, Hold, Instant, Name, Node, Now, Stage, TermState,
};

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

/// A process's part in the copies' election.
#[derive(Default)]
pub(super) struct Copies {
    /// `None` for a controller.
    pub(super) follower: Option<Follower>,
    pub(super) of_site: Option<Hold>,
    pub(super) of_copies: Option<Hold>,
    pub(super) term: Option<Name>,
    /// The controller's term in which it has outlasted the other sites' copies.
    pub(super) outlasted_in: Option<Name>,
}

pub(super) struct Process {
    pub(super) node: Node,
    pub(super) config: Config,
    pub(super) clock: Clock,
    pub(super) routes: Vec<Route>,
    pub(super) frozen_until: Time,
    pub(super) wakes_at: Time,
    pub(super) candidacy: Candidacy,
    pub(super) is_standing: bool,
    pub(super) is_transferring: bool,
    /// Whether a transfer asks its term to end.
    pub(super) is_asked: bool,
    /// Each stage that its transfers have reached.
    pub(super) stages: Vec<Stage>,
    /// It follows the election even when it does not stand, as a process with an `Observer` does.
    pub(super) observes: bool,
    /// The term that it has not yet released. It may have expired.
    pub(super) guard: Option<Name>,
    /// What its holder reads, until the driver would take that away.
    pub(super) state: Option<TermState>,
    pub(super) is_renewing: bool,
    /// It only follows its site's hold.
    pub(super) is_copy: bool,
    pub(super) copies: Copies,
}

impl Process {
    pub(super) fn new(config: Config, clock: Clock, routes: usize) -> Self {
        Self {
            node: Node::new(config.clone()),
            routes: (0..routes).map(|_| Route::new()).collect(),
            config,
            clock,
            frozen_until: Time::ZERO,
            wakes_at: NEVER,
            candidacy: Candidacy::default(),
            is_standing: false,
            is_transferring: false,
            is_asked: false,
            stages: Vec::new(),
            observes: false,
            guard: None,
            state: None,
            is_renewing: false,
            is_copy: false,
            copies: Copies::default(),
        }
    }

    /// Forgets all but its clocks and its network.
    pub(super) fn restart(&mut self, seed: u128) {
        let routes = std::mem::take(&mut self.routes);
        let config = Config { seed, ..self.config.clone() };
        let (candidacy, observes, is_copy) = (self.candidacy.clone(), self.observes, self.is_copy);
        *self = Self { routes, candidacy, observes, is_copy, ..Self::new(config, self.clock, 0) };
    }

    /// What `Leadership::remaining` would say at this true time, frozen or not.
    pub(super) fn believes_it_leads(&self, time: Time) -> bool {
        let now = self.clock.read(time).instant;
        self.state.as_ref().is_some_and(|state| !state.remaining(now).is_zero())
    }

    /// Makes the node follow, stand in or forget the election, as the driver does.
    pub(super) fn update_node(&mut self, now: Now) {
        if self.is_standing || self.is_renewing || self.observes || self.is_transferring {
            self.node.follow(
                &ELECTION.into(),
                self.is_standing.then(|| self.candidacy.clone()),
                now,
            );
        } else {
            self.node.forget(&ELECTION.into(), now);
        }
    }
}
