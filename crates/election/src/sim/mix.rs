//! What a seed draws before it runs. Each takes a few kinds of fault and leaves out the rest:
//! with all of them at once, little would ever be elected.

use std::time::Duration;

use fastrand::Rng;

use super::process::Clock;
use super::world::Setup;
use crate::protocol::{Rule, Step};

/// The stated bound is "under 1%".
pub(super) const MOST_DRIFT_PPM: u32 = 9_999;

/// What the processes use the election for. Each kind gets every fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Elections,
    Followers,
    Slots,
    Ticks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    CutCalls,
    CutReplies,
    Cut,
    Reset,
    JumpClock,
    EvictKey,
    Freeze,
    Crash,
    Kill,
    Flush,
    EvictHash,
    RestartEmpty,
    RestartFromSnapshot,
    Promote,
    FailOver,
    MoveSlot,
    LoseWitness,
    CutWitnesses,
    RestartWitness,
    MoveAddress,
}

impl Fault {
    const KEEPING_DATA: [Self; 9] = {
        use Fault::*;
        [CutCalls, CutReplies, Cut, Reset, JumpClock, EvictKey, Freeze, Crash, Kill]
    };
    const LOSING_DATA: [Self; 5] = {
        use Fault::*;
        [Flush, EvictHash, RestartEmpty, RestartFromSnapshot, Promote]
    };
}

#[derive(Clone, Debug)]
pub(super) struct Mix {
    pub(super) setup: Setup,
    /// The longest of the processes' leases.
    pub(super) lease: Duration,
    /// The usual time for which a leader holds, and between two faults.
    pub(super) tempo: Duration,
    /// The usual time that a process lets pass before it stands again.
    pub(super) rest: Duration,
    pub(super) longest_fault: Duration,
    pub(super) faults: Vec<Fault>,
    /// The chance that a call of each step is delayed.
    pub(super) delays: Vec<(Step, f64)>,
    /// The chance that a leader freezes just after it has sent a call.
    pub(super) stumbles: f64,
    /// The chance that a leader mints, which renews at once, rather than releases.
    pub(super) mints: f64,
    /// The chance that a process asks for a transfer, or gives its last one up.
    pub(super) transfers: f64,
    /// The longest of the sites' delays.
    pub(super) delay: Duration,
    /// How many more processes follow a site.
    pub(super) followers: usize,
    /// Whether the processes have priorities, some of them the same, and some fail back.
    pub(super) has_priorities: bool,
    /// The most slots that a process has. Some may have one fewer.
    pub(super) slots: u8,
    /// Set if the processes claim ticks of this length.
    pub(super) period: Option<Duration>,
    /// Faults end after so many. Many short runs find more than a few long ones.
    pub(super) most_calls: u64,
}

impl Mix {
    pub(super) fn draw(rng: &mut Rng, kind: Kind, without: Option<Rule>) -> Self {
        let mix = Self::anything(rng, without);
        let mix = match rng.u8(..8) {
            0..=2 if kind != Kind::Followers => mix.races(rng),
            3 if kind != Kind::Followers => mix.late_leaders(rng),
            _ => mix,
        };
        let mix = match rng.u8(..8) {
            0 | 1 => mix.with_groups(rng),
            2 => mix.with_moving_addresses(rng),
            _ => mix,
        };
        let has_priorities = rng.u8(..if kind == Kind::Slots { 2 } else { 5 }) == 0;
        let mix = Self { has_priorities, ..mix };
        match kind {
            Kind::Elections if rng.u8(..3) == 0 => mix.with_sites(rng),
            Kind::Elections => mix,
            Kind::Followers => mix.with_sites(rng).with_followers(rng),
            Kind::Slots => Self { slots: rng.u8(2..4), most_calls: 500, ..mix },
            Kind::Ticks => mix.with_ticks(rng),
        }
    }

    /// Sites hold for long enough for their followers to start.
    fn with_followers(mut self, rng: &mut Rng) -> Self {
        self.setup.processes.iter_mut().for_each(|(lease, _)| *lease = self.lease);
        self.tempo = self.lease * pick(rng, &[1, 2, 4]);
        Self { rest: self.tempo / 4, followers: rng.usize(2..6), most_calls: 1500, ..self }
    }

    fn with_ticks(mut self, rng: &mut Rng) -> Self {
        // `docs/scheduled-jobs.md`: if a server can lose the mark, the promise rests on the clocks.
        if self.loses_data() {
            self.setup
                .processes
                .iter_mut()
                .for_each(|(_, clock)| clock.wall_ahead = Duration::ZERO);
        }
        let period = self.lease * pick(rng, &[1, 5, 10]) / 5;
        (self.tempo, self.rest) = (self.tempo.max(period / 16), period / pick(rng, &[1, 4]));
        Self { period: Some(period), most_calls: 600, ..self }
    }

    pub(super) fn loses_data(&self) -> bool {
        self.faults.iter().any(|fault| !Fault::KEEPING_DATA.contains(fault))
    }

    /// One Sentinel group, alone or among plain servers, or a Cluster's three slots.
    fn with_groups(mut self, rng: &mut Rng) -> Self {
        use Fault::*;
        (self.setup.servers, self.setup.groups) = match rng.u8(..3) {
            0 => (1, vec![pick(rng, &[3, 5])]),
            1 => (3, vec![3]),
            _ => (3, vec![pick(rng, &[3, 6]); 3]),
        };
        self.faults.truncate(rng.usize(..4));
        self.faults.push(FailOver);
        self.faults.extend(
            [MoveSlot, LoseWitness, CutWitnesses, RestartWitness].iter().filter(|_| rng.bool()),
        );
        self.losing_data(99)
    }

    fn with_moving_addresses(mut self, rng: &mut Rng) -> Self {
        self.setup.servers = pick(rng, &[1, 1, 3]);
        self.faults.truncate(rng.usize(..4));
        self.faults.push(Fault::MoveAddress);
        // The old server can give out a token for a quarter of a lease more.
        self.losing_data(70)
    }

    /// What the docs assume of servers that lose their data must then hold.
    fn losing_data(mut self, skew_percent: u32) -> Self {
        for (lease, clock) in &mut self.setup.processes {
            (*lease, clock.wall_ahead) =
                (self.lease, clock.wall_ahead.min(self.lease * skew_percent / 100));
        }
        self
    }

    fn with_sites(mut self, rng: &mut Rng) -> Self {
        self.delay = self.lease * pick(rng, &[1, 2, 4]) / 2;
        let delays_differ = !self.loses_data() && rng.bool();
        let names = &["east", "west", "north"][..pick(rng, &[2, 2, 3])];
        let sites = (0..self.setup.processes.len()).map(|index| {
            let share = if delays_differ { pick(rng, &[1, 4]) } else { 1 };
            (names[index % names.len()], self.delay / share)
        });
        self.setup.sites = sites.collect();
        self.longest_fault += self.delay;
        self
    }

    /// Whole terms come and go while one attempt's calls are on their way.
    fn races(mut self, rng: &mut Rng) -> Self {
        (self.setup.servers, self.setup.are_servers_settled) = (pick(rng, &[3, 3, 3, 5]), true);
        self.setup.latency = self.lease / 50_000..=self.lease / 5000;
        self.tempo = self.lease / pick(rng, &[200, 50]);
        self.rest = self.tempo * pick(rng, &[4, 12]);
        self.longest_fault = (self.rest * 4).min(self.lease / 2);
        self.faults.truncate(rng.usize(..4) / 3);
        self.delays = vec![(Step::Vote, 0.5), (Step::Reseed, pick(rng, &[0.0, 0.0, 0.3]))];
        Self { stumbles: 0.0, mints: 0.6, ..self }
    }

    /// Leaders come back from a pause to find that they have been replaced.
    fn late_leaders(mut self, rng: &mut Rng) -> Self {
        self.setup.servers = pick(rng, &[1, 3]);
        self.setup.has_pub_sub = rng.u8(..4) == 0;
        self.faults.truncate(rng.usize(..2));
        self.delays = vec![(Step::Vote, pick(rng, &[0.0, 0.2]))];
        let (tempo, rest) = (self.lease / 2, self.lease / 20);
        Self { tempo, rest, longest_fault: self.lease * 2, stumbles: 0.2, mints: 0.6, ..self }
    }

    fn anything(rng: &mut Rng, without: Option<Rule>) -> Self {
        let lease = Duration::from_millis(pick(rng, &[500, 1000, 5000]));
        let loses_data = rng.bool();
        let mut faults = Fault::KEEPING_DATA.to_vec();
        faults.extend(Fault::LOSING_DATA.iter().filter(|_| loses_data));
        let share = pick(rng, &[0.1, 0.3, 0.6]);
        faults.retain(|_| rng.f64() < share);

        // What the docs assume only of servers that lose their data is assumed only then.
        let leases_differ = !loses_data && rng.u8(..4) == 0;
        let wall_spread = if loses_data { lease * 99 / 100 } else { Duration::from_secs(86_400) };
        let processes = (0..pick(rng, &[2, 3, 3, 3, 4, 5])).map(|index| {
            let drifts = [0, MOST_DRIFT_PPM, rng.u32(..MOST_DRIFT_PPM)];
            let walls = [0.0, 1.0, rng.f64()];
            let clock = Clock {
                drift_ppm: pick(rng, &drifts),
                wall_ahead: wall_spread.mul_f64(pick(rng, &walls)),
            };
            (if leases_differ && index > 0 { lease / pick(rng, &[1, 2]) } else { lease }, clock)
        });
        let processes = processes.collect();

        let slowest = lease / pick(rng, &[5000, 500, 50]);
        let setup = Setup {
            servers: pick(rng, &[1, 3, 3, 3, 3, 3, 5]),
            groups: Vec::new(),
            processes,
            sites: Vec::new(),
            lists: Vec::new(),
            are_servers_settled: rng.u8(..8) > 0,
            has_pub_sub: rng.u8(..3) > 0,
            latency: slowest / 10..=slowest,
            without,
        };
        use Step::*;
        let delays = [Vote, Commit, Renew, Reseed, Release, Join, Observe, Transfer, Sweep, Mark];
        let delays = delays.map(|step| (step, pick(rng, &[0.0, 0.0, 0.0, 0.1, 0.4])));
        let tempo = lease / pick(rng, &[100, 30, 8, 2, 1]);
        Self {
            setup,
            lease,
            tempo,
            rest: tempo / pick(rng, &[1, 10]),
            longest_fault: lease * 3,
            faults,
            delays: delays.into_iter().filter(|(_, chance)| *chance > 0.0).collect(),
            stumbles: pick(rng, &[0.0, 0.0, 0.05]),
            mints: pick(rng, &[0.0, 0.3, 0.6]),
            transfers: pick(rng, &[0.0, 0.0, 0.0, 0.05]),
            delay: Duration::ZERO,
            followers: 0,
            slots: 1,
            period: None,
            has_priorities: false,
            most_calls: 250,
        }
    }
}

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
