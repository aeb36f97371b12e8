//! A voter whose primary can change: a Sentinel group, or one slot of a Cluster. The witnesses are
//! simulated, and their answers are counted by the real tally.

use super::Time;
use super::process::Clock;
use super::server::Server;
use crate::redis::endpoint::Address;
use crate::redis::group::{Heard, OfSentinel, Primary, Tally, Witness, WitnessAnswer};

pub(super) struct Group {
    /// The earlier primaries, by config epoch. The present one is in `World::servers`.
    pub(super) former_primaries: Vec<Server>,
    /// For each witness, when it learns of each failover.
    pub(super) learns_at: Vec<Vec<Time>>,
    /// For each witness that has started again, when.
    pub(super) started_at: Vec<Option<Time>>,
    /// For each process, until when it cannot reach each witness.
    pub(super) cut_until: Vec<Vec<Time>>,
    pub(super) tallies: Vec<Tally>,
}

fn address(index: usize) -> Address {
    Address::announced("witness", &(index + 1).to_string()).unwrap()
}

impl Group {
    pub(super) fn new(witnesses: usize, processes: usize) -> Self {
        let (former_primaries, cut_until, tallies) = Default::default();
        let (learns_at, started_at) = (vec![Vec::new(); witnesses], vec![None; witnesses]);
        let mut group = Self { former_primaries, learns_at, started_at, cut_until, tallies };
        (0..processes).for_each(|_| group.add_process());
        group
    }

    pub(super) fn add_process(&mut self) {
        let witnesses = self.learns_at.len();
        self.cut_until.push(vec![Time::ZERO; witnesses]);
        self.tallies.push(Tally::new((0..witnesses).map(address)));
    }

    pub(super) fn heal(&mut self, now: Time) {
        let times = self.learns_at.iter_mut().chain(&mut self.cut_until).flatten();
        times.for_each(|at| *at = now.min(*at));
    }

    /// They answer at once, which is the earliest that the rule allows, and so the least safe.
    pub(super) fn ask(&mut self, process: usize, now: Time, clock: Clock) {
        let asked_at = clock.read(now).instant;
        for (index, learns_at) in self.learns_at.iter().enumerate() {
            let config_epoch = learns_at.iter().rposition(|at| *at <= now).map_or(0, |it| it + 1);
            let others = (0..self.learns_at.len()).filter(|other| *other != index);
            let primary = Primary {
                node: String::new(),
                config_epoch: config_epoch as u64,
                address: address(0),
            };
            let learnt_at = learns_at.iter().copied().filter(|at| *at <= now).max();
            let since = learnt_at.max(self.started_at[index]).map(|at| clock.read(at).instant);
            let answer = WitnessAnswer {
                of_sentinel: Some(OfSentinel { quorum: 2, since: since.unwrap_or_default() }),
                id: index.to_string(),
                others: others.map(|other| (other.to_string(), None)).collect(),
                primaries: vec![Some(primary)],
            };
            let heard = match now < self.cut_until[process][index] {
                true => Heard::Failure(String::new()),
                false => Heard::Answer(asked_at, answer),
            };
            self.tallies[process].record(&Witness { id: None, address: address(index) }, heard);
        }
    }
}
