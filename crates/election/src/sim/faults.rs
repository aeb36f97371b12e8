//! Everything that can go wrong. Each fault that lasts takes how long.

use std::time::Duration;

use super::route::{Inbound, Pipe, Route, Sent};
use super::server::random_id;
use super::trace::{note, process_name, server_name};
use super::world::{Stray, World};
use super::{PREFIX, slot};
use crate::protocol::{Call, Step};

/// The network.
impl World {
    /// Holds back the newest call of this step, and so all behind it. It outlives its connection.
    pub(super) fn delay_call(&mut self, process: usize, server: usize, step: Step, by: Duration) {
        let (from, to) = (process_name(process), server_name(server));
        note!(self, "{from}'s {step:?} to {to} is delayed by {by:.1?}");
        let calls = &mut self.processes[process].routes[server].calls.queue;
        if let Some((arrives_at, _)) = calls.iter_mut().rfind(|(_, sent)| sent.call.step == step) {
            *arrives_at = self.now + by;
        }
    }

    pub(super) fn end_delays(&mut self, process: usize, server: usize) {
        let strays = (self.strays.iter_mut())
            .filter(|stray| (stray.process, stray.server) == (process, server))
            .map(|stray| &mut stray.calls);
        for calls in strays.chain([&mut self.processes[process].routes[server].calls]) {
            calls.queue.iter_mut().for_each(|(at, _)| *at = self.now.min(*at));
        }
    }

    pub(super) fn cut_calls(&mut self, process: usize, server: usize, time: Duration) {
        note!(
            self,
            "{} cannot reach {} for {time:.1?}",
            process_name(process),
            server_name(server)
        );
        self.processes[process].routes[server].calls.cut_until = self.now + time;
    }

    /// Calls still run, but their replies are late or lost.
    pub(super) fn cut_replies(&mut self, process: usize, server: usize, time: Duration) {
        note!(self, "{} cannot hear {} for {time:.1?}", process_name(process), server_name(server));
        self.processes[process].routes[server].replies.cut_until = self.now + time;
    }

    pub(super) fn cut(&mut self, process: usize, server: usize, time: Duration) {
        self.cut_calls(process, server, time);
        self.cut_replies(process, server, time);
    }

    /// The process is told, and loses the replies that were on their way.
    pub(super) fn reset(&mut self, process: usize, server: usize) {
        note!(self, "{}'s connection to {} is reset", process_name(process), server_name(server));
        if !self.processes[process].routes[server].is_severed {
            self.processes[process].routes[server].replies.queue.clear();
            self.send_back(process, server, Inbound::Failure);
            self.sever(process, server);
        }
    }
}

/// Servers.
impl World {
    pub(super) fn save(&mut self, server: usize) {
        note!(self, "{} saves a snapshot", server_name(server));
        self.servers[server].command(self.now, &["SAVE"]);
    }

    pub(super) fn flush(&mut self, server: usize) {
        note!(self, "{} is flushed", server_name(server));
        self.servers[server].command(self.now, &["FLUSHALL"]);
        self.servers[server].count("cmdstat_flushall:calls=1");
    }

    pub(super) fn evict_key(&mut self, server: usize) {
        note!(self, "{} evicts the lock key", server_name(server));
        let election = slot(self.rng.usize(..=self.checker.last_slot));
        self.servers[server].command(self.now, &["DEL", &format!("{PREFIX}:lock:{election}")]);
        self.servers[server].count("evicted_keys:1");
    }

    pub(super) fn evict_hash(&mut self, server: usize) {
        note!(self, "{} evicts the hash", server_name(server));
        self.servers[server].command(self.now, &["DEL", &format!("{PREFIX}:state")]);
        self.servers[server].count("evicted_keys:1");
    }

    pub(super) fn restart_empty(&mut self, server: usize, downtime: Duration) {
        note!(self, "{} restarts empty, after {downtime:.1?}", server_name(server));
        self.restart(server, downtime, "FLUSHALL");
    }

    /// To its clients, a lagging replica that takes over its address is the same.
    pub(super) fn restart_from_snapshot(&mut self, server: usize, downtime: Duration) {
        note!(self, "{} restarts from its snapshot, after {downtime:.1?}", server_name(server));
        self.restart(server, downtime, "LOAD");
    }

    /// It follows a lagging primary for a while, and is promoted. Only `master_replid` shows that.
    pub(super) fn demote_and_promote(&mut self, server: usize, time: Duration) {
        note!(self, "{} is a lagging replica for {time:.1?}, then promoted", server_name(server));
        let server = &mut self.servers[server];
        server.command(self.now, &["LOAD"]);
        server.set_replid(&random_id(&mut self.rng));
        server.set_promoted(true);
        server.replica_until = self.now + time;
    }

    pub(super) fn jump_clock(&mut self, server: usize, by_ms: i64) {
        note!(self, "{}'s clock jumps by {by_ms} ms", server_name(server));
        self.servers[server].clock_offset_ms += by_ms;
    }

    fn restart(&mut self, server: usize, downtime: Duration, loading: &str) {
        self.servers[server].command(self.now, &[loading]);
        self.servers[server].start(self.now + downtime, &random_id(&mut self.rng));
        self.servers[server].set_promoted(false);
        self.servers[server].down_until = self.now + downtime;
        // When its machine went too, nobody is told.
        let is_silent = self.rng.u8(..4) == 0;
        for process in 0..self.processes.len() {
            if !is_silent {
                self.send_back(process, server, Inbound::Failure);
            }
            self.sever(process, server);
        }
    }
}

/// Processes.
impl World {
    pub(super) fn freeze(&mut self, process: usize, time: Duration) {
        note!(self, "{} is frozen for {time:.1?}", process_name(process));
        self.processes[process].frozen_until = self.now + time;
    }

    pub(super) fn crash(&mut self, index: usize, downtime: Duration) {
        note!(self, "{} crashes, and starts again after {downtime:.1?}", process_name(index));
        for server in 0..self.servers.len() {
            self.close(index, server);
        }
        let process = &mut self.processes[index];
        process.restart(self.rng.u128(..));
        process.frozen_until = self.now + downtime;
    }

    pub(super) fn kill(&mut self, index: usize, downtime: Duration, lag: Duration) {
        self.kill_with_lags(index, downtime, &vec![lag; self.servers.len()]);
    }

    /// A crash that a watchdog outlives. It ends the work, and its release takes a lag to each server.
    pub(super) fn kill_with_lags(&mut self, index: usize, downtime: Duration, lags: &[Duration]) {
        if let Some(term) = self.processes[index].guard.clone() {
            note!(self, "{}'s watchdog ends its work, and releases", process_name(index));
            self.checker.end(&term);
            lags.iter().enumerate().for_each(|(server, lag)| self.release_on(server, index, *lag));
        }
        self.crash(index, downtime);
    }

    /// On a new connection, so it can overtake the process's own calls.
    pub(super) fn release_on(&mut self, server: usize, process: usize, lag: Duration) {
        let term = self.processes[process].guard.as_ref().unwrap();
        let call = Call::lone_release(&slot(self.processes[process].slot), term, server).into();
        let mut calls = Pipe::new();
        let Route { config_epoch, moves, .. } = self.processes[process].routes[server];
        let sent = Sent { at: self.now, call, config_epoch, moves, named: Ok(None) };
        calls.queue.push_back((self.now + lag, sent));
        self.strays.push(Stray { process, server, calls });
    }
}

impl World {
    /// Ends every fault that lasts. Lost data stays lost, and clocks stay wrong.
    pub(super) fn heal(&mut self) {
        note!(self, "the faults heal");
        for process in 0..self.processes.len() {
            self.processes[process].frozen_until = self.now;
            for server in 0..self.servers.len() {
                self.end_delays(process, server);
                self.processes[process].routes[server].mend(self.now);
            }
        }
        self.groups.iter_mut().for_each(|group| group.heal(self.now));
        for server in &mut self.servers {
            (server.down_until, server.replica_until) = (self.now, self.now);
        }
    }
}
