//! What the program around a node can ask of it.

use std::time::Duration;

use super::process::{Clock, Process, Program};
use super::slot;
use super::trace::{note, process_name};
use super::world::{World, fingerprint};
use crate::protocol::{
    Campaign, Candidacy, Config, Intent, Precedence, Schedule, TickClaim, Timing,
};

impl World {
    /// Returns its index. From then on, each leader waits for other sites' followers.
    pub(super) fn add_follower(&mut self, site: &str, clock: Clock, lease: Duration) -> usize {
        let (index, first) = (self.processes.len(), self.processes[0].config.clone());
        let identity = (*process_name(index).to_string()).into();
        let config =
            Config { identity, timing: Timing { lease }, seed: self.rng.u128(..), ..first };
        let candidacy = Candidacy { site: site.into(), ..Candidacy::default() };
        let program = Program { candidacy, is_follower: true, ..Program::default() };
        self.processes.push(Process::new(config, program, clock, self.servers.len()));
        self.groups.iter_mut().for_each(|group| group.add_process());
        index
    }

    pub(super) fn stand(&mut self, index: usize) {
        note!(self, "{} stands", process_name(index));
        self.campaign(index, None);
    }

    /// Like `try_lock`.
    pub(super) fn try_once(&mut self, index: usize) {
        note!(self, "{} tries", process_name(index));
        self.campaign(index, Some(Duration::ZERO));
    }

    pub(super) fn campaign(&mut self, index: usize, timeout: Option<Duration>) {
        self.drive(index, |process, now| {
            let Program { candidacy, fails_back_after, period, names_ticks, .. } =
                process.program.clone();
            let slots = (0..candidacy.declared.slots.into()).map(slot).collect();
            let wait = process.config.timing.lease * 2;
            let intent = match period.map(|period| period.as_millis() as u64) {
                Some(period_ms) => {
                    // A scheduler that fires a little early.
                    let start_ms = (now.wall_ms() + period_ms / 8) / period_ms * period_ms;
                    let schedule = match names_ticks {
                        true => Schedule::At { start_ms },
                        false => Schedule::Every { period_ms },
                    };
                    Intent::Tick(TickClaim::new(slot(0), candidacy, schedule, wait, false, now))
                }
                None => {
                    Intent::Campaign(Campaign::new(slots, candidacy, timeout, fails_back_after))
                }
            };
            process.campaign = process.campaign.or_else(|| process.add(intent, now));
        });
    }

    pub(super) fn withdraw(&mut self, index: usize) {
        note!(self, "{} withdraws", process_name(index));
        self.drive(index, |process, now| process.remove(|it| &mut it.campaign, now));
    }

    pub(super) fn mint(&mut self, index: usize) {
        note!(self, "{} mints a token", process_name(index));
        self.drive(index, |process, now| {
            process
                .guard
                .as_ref()
                .map(|term| process.node.mint(&slot(process.slot), term, None, now));
        });
    }

    /// Its site's work has stopped too.
    pub(super) fn release(&mut self, index: usize) {
        note!(self, "{} releases", process_name(index));
        self.checker.end_hold(self.processes[index].guard.as_ref().unwrap());
        self.end_term(index, false);
    }

    /// Its site's work goes on.
    pub(super) fn shut_down(&mut self, index: usize) {
        note!(self, "{} leaves the election to its site", process_name(index));
        self.end_term(index, true);
    }

    pub(super) fn transfer(&mut self, index: usize, to: &str, forces: bool) {
        note!(self, "{} asks for a transfer to {to:?}", process_name(index));
        let precedence = if forces { Precedence::Forces } else { Precedence::Usual };
        self.drive(index, |process, now| {
            let mut older = process.add(Intent::Transfer(slot(0), to.into(), precedence), now);
            std::mem::swap(&mut process.transfer, &mut older);
            older.inspect(|older| process.callers.remove(&mut process.node, *older, now));
        });
    }

    pub(super) fn stop_transfer(&mut self, index: usize) {
        note!(self, "{} gives up its transfer", process_name(index));
        self.drive(index, |process, now| process.remove(|it| &mut it.transfer, now));
    }

    /// Rule 13: the next server joins its list.
    pub(super) fn grow_list(&mut self, index: usize) {
        note!(self, "{} adds a server", process_name(index));
        let at = self.now;
        self.drive(index, |process, now| {
            process.routes[process.config.servers].dials_at = Some(at);
            process.config.servers += 1;
            process.config.fingerprint = fingerprint(process.config.servers);
            process.node.add_server(None, now);
            let order = Vec::from_iter(0..process.config.servers);
            process.node.set_fingerprint(process.config.fingerprint.clone(), &order, now);
        });
    }

    fn end_term(&mut self, index: usize, reserves: bool) {
        let term = self.processes[index].guard.take().unwrap();
        self.checker.end(&term);
        self.drive(index, |process, now| {
            process.state = None;
            process.node.release(&slot(process.slot), &term, reserves, now);
        });
    }
}
