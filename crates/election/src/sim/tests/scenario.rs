//! The words that scenarios are written in. Nothing in them is random but a node's jitter.

use std::time::Duration;

use crate::protocol::{Campaign, Candidacy, Intent, Step};
use crate::sim::process::Clock;
use crate::sim::trace::{note, process_name, server_name};
pub(super) use crate::sim::world::{Setup, World};

pub(super) const A: usize = 0;
pub(super) const B: usize = 1;
pub(super) const C: usize = 2;
pub(super) const X: usize = 0;
pub(super) const Y: usize = 1;
pub(super) const Z: usize = 2;

pub(super) const LEASE: Duration = Duration::from_secs(10);
pub(super) const DELAY: Duration = Duration::from_secs(40);
/// Enough for a few round trips.
pub(super) const MOMENT: Duration = Duration::from_millis(2);
/// Past the end of any story.
pub(super) const LONG: Duration = Duration::from_secs(3600);

pub(super) fn campaign_in(election: &str) -> Intent {
    Intent::Campaign(Campaign::new(vec![election.into()], Candidacy::default(), None, None))
}

impl Setup {
    /// Three settled servers, and three processes with true clocks.
    pub(super) fn plain() -> Self {
        Self {
            servers: 3,
            groups: Vec::new(),
            processes: vec![(LEASE, Clock::default()); 3],
            sites: Vec::new(),
            lists: Vec::new(),
            are_servers_settled: true,
            has_pub_sub: true,
            latency: MOMENT / 20..=MOMENT / 20,
            without: None,
        }
    }

    pub(super) fn lone_server() -> Self {
        Self { servers: 1, ..Self::plain() }
    }

    /// A is the only voter, and has three witnesses.
    pub(super) fn lone_group() -> Self {
        Self { servers: 1, groups: vec![3], ..Self::plain() }
    }

    /// X and Y are in the east, and Z is in the west.
    pub(super) fn sites() -> Self {
        Self { sites: ["east", "east", "west"].map(|site| (site, DELAY)).into(), ..Self::plain() }
    }

    /// Everyone is connected, and nobody stands.
    pub(super) fn begin(self) -> World {
        let mut world = World::new(self, fastrand::Rng::with_seed(0));
        world.trace.text = Some(String::new());
        world.pass(MOMENT);
        world
    }
}

impl World {
    pub(super) fn pass(&mut self, time: Duration) {
        let until = self.now + time;
        while self.step(until) {}
        self.sent.clear();
    }

    /// The calls that this process sends to A in that time.
    pub(super) fn sent_within(&mut self, process: usize, time: Duration) -> Vec<Step> {
        let until = self.now + time;
        while self.step(until) {}
        let own = self.sent.drain(..).filter(|it| (it.0, it.1) == (process, A));
        own.map(|(.., step)| step).collect()
    }

    /// Gives up after three leases: a story that a rule has foiled goes on regardless.
    pub(super) fn until(&mut self, is_so: impl Fn(&Self) -> bool) {
        let until = self.now + LEASE * 3;
        while !is_so(self) && self.step(until) {}
    }

    pub(super) fn leader(&self) -> Option<usize> {
        self.checker.leader(self.now)
    }

    pub(super) fn elect(&mut self, process: usize) {
        self.stand(process);
        self.until(|world| world.processes[process].guard.is_some());
        self.pass(MOMENT);
    }

    /// Stands, and wins only if it can at once.
    pub(super) fn challenge(&mut self, process: usize) {
        self.stand(process);
        self.pass(MOMENT);
    }

    /// A renewal also re-seeds each server that has someone else's vote, or nothing.
    pub(super) fn renew(&mut self, process: usize) {
        self.mint(process);
        self.pass(MOMENT);
    }

    pub(super) fn step_down(&mut self, process: usize) {
        if self.processes[process].guard.is_some() {
            self.release(process);
        }
        self.pass(MOMENT);
    }

    /// Waits for the next such call, and keeps it back until `deliver`.
    pub(super) fn intercept(&mut self, process: usize, server: usize, step: Step) {
        self.until(|world| world.sent.contains(&(process, server, step)));
        self.delay_call(process, server, step, LONG);
    }

    pub(super) fn deliver(&mut self, process: usize, server: usize) {
        self.end_delays(process, server);
        self.pass(MOMENT);
    }

    /// Ends the connection, and lets no new one be made. Calls on their way stay on their way.
    pub(super) fn part(&mut self, process: usize, server: usize) {
        self.disconnect(process, server);
        self.cut(process, server, LONG);
    }

    /// Dials at once. A leader then renews at once.
    pub(super) fn rejoin(&mut self, process: usize, server: usize) {
        note!(self, "{} can reach {} again", process_name(process), server_name(server));
        let route = &mut self.processes[process].routes[server];
        route.mend(self.now);
        route.dials_at = route.dials_at.map(|_| self.now);
    }

    pub(super) fn thaw(&mut self, process: usize) {
        note!(self, "{} wakes", process_name(process));
        self.processes[process].frozen_until = self.now;
    }

    /// A field of a server's hash.
    pub(super) fn field(&self, server: usize, name: &str) -> Option<String> {
        let found = self.servers[server].command(self.now, &["HMGET", "redleader:state", name]);
        redis::from_redis_value::<(_,)>(found).unwrap().0
    }

    pub(super) fn key(&self, server: usize, election: &str) -> Option<String> {
        let key = format!("redleader:lock:{election}");
        redis::from_redis_value(self.servers[server].command(self.now, &["GET", &key])).unwrap()
    }

    /// The identity in a server's record.
    pub(super) fn holder_on(&self, server: usize) -> Option<String> {
        Some(self.field(server, "election:job")?.rsplit('\t').next()?.to_owned())
    }

    /// Whether no server has a record or a key of it.
    pub(super) fn is_free(&self, election: &str) -> bool {
        let record = format!("election:{election}");
        [A, B, C].iter().all(|it| self.field(*it, &record).or(self.key(*it, election)).is_none())
    }

    /// Stands in an election that the checker does not know.
    pub(super) fn stand_in(&mut self, process: usize, elections: &[String]) {
        self.drive(process, |it, now| {
            elections.iter().for_each(|name| _ = it.add(campaign_in(name), now));
        });
    }

    pub(super) fn story(&self) -> &str {
        self.trace.text.as_deref().unwrap()
    }
}
