//! Moves true time from one event to the next, and drives each node as the driver and links do.

use std::ops::RangeInclusive;
use std::time::Duration;

use fastrand::Rng;

use super::address::Address;
use super::checker::{Checker, Violation};
use super::group::Group;
use super::process::{Clock, Process, Program};
use super::route::{Inbound, Pipe, Sent};
use super::server::{Server, random_id};
use super::trace::{Trace, note, process_name, server_name};
use super::{NEVER, PREFIX, Time};
use crate::base::failover::Failover;
use crate::protocol::{Candidacy, Config, Fingerprint, Now, Reply, Rule, Step, Timing};
use crate::redis::script::{self, Keyspace};

const MOST_EVENTS_IN_AN_INSTANT: u32 = 10_000;

#[derive(Clone, Debug)]
pub(super) struct Setup {
    pub(super) servers: usize,
    /// For each of the first servers that is a group, how many witnesses it has.
    pub(super) groups: Vec<usize>,
    /// Each process's lease and clocks.
    pub(super) processes: Vec<(Duration, Clock)>,
    /// The site and delay of each process. Empty when there are no sites.
    pub(super) sites: Vec<(&'static str, Duration)>,
    /// How many of the first servers each of the first processes lists. The others list all.
    pub(super) lists: Vec<usize>,
    pub(super) are_servers_settled: bool,
    pub(super) has_pub_sub: bool,
    /// How long one message takes.
    pub(super) latency: RangeInclusive<Duration>,
    pub(super) without: Option<Rule>,
}

impl Setup {
    /// When latency varies, so does the order of events that fall due together.
    fn shuffles(&self) -> bool {
        self.latency.start() != self.latency.end()
    }
}

/// Each has the indices of a process and a server, except where it says otherwise.
#[derive(Clone, Copy)]
enum Event {
    Receive(usize, usize),
    Arrive(usize, usize),
    /// An index into `strays`.
    StrayArrives(usize),
    TimeOut(usize, usize),
    Dial(usize, usize),
    Wake(usize),
}

/// Calls that are still on their way, though their connection has ended.
pub(super) struct Stray {
    pub(super) process: usize,
    pub(super) server: usize,
    pub(super) calls: Pipe<Sent>,
}

pub(super) struct World {
    pub(super) setup: Setup,
    pub(super) now: Time,
    pub(super) rng: Rng,
    pub(super) servers: Vec<Server>,
    pub(super) groups: Vec<Group>,
    pub(super) addresses: Vec<Address>,
    pub(super) processes: Vec<Process>,
    pub(super) strays: Vec<Stray>,
    /// The calls sent since this was last emptied: process, server and step.
    pub(super) sent: Vec<(usize, usize, Step)>,
    pub(super) calls_run: u64,
    /// When the newest round began that elected or renewed anyone.
    pub(super) last_round_won: Option<Time>,
    pub(super) checker: Checker,
    pub(super) trace: Trace,
    keyspace: Keyspace,
    events_this_instant: u32,
}

impl World {
    pub(super) fn new(setup: Setup, mut rng: Rng) -> Self {
        let keyspace = Keyspace::new(PREFIX);
        let servers = (0..setup.servers).map(|index| {
            let mut id = || random_id(&mut rng);
            let server = Server::new(setup.without, &id(), &id());
            if setup.are_servers_settled {
                let in_group = (index < setup.groups.len()).then(|| keyspace.at_config_epoch(0));
                server.settle(in_group.as_ref().unwrap_or(&keyspace), &id());
            }
            server
        });
        let servers = servers.collect();
        let processes = setup.processes.iter().enumerate().map(|(index, &(lease, clock))| {
            let servers = setup.lists.get(index).copied().unwrap_or(setup.servers);
            let config = Config {
                servers,
                timing: Timing { lease },
                identity: (*process_name(index).to_string()).into(),
                fingerprint: fingerprint(servers),
                seed: rng.u128(..),
                without: setup.without,
            };
            let (site, delay) = setup.sites.get(index).copied().unwrap_or_default();
            let failover = (!delay.is_zero()).then_some(Failover::After(delay));
            let candidacy =
                Candidacy { site: site.into(), failover, settling: delay, ..Candidacy::default() };
            Process::new(config, Program { candidacy, ..Program::default() }, clock, setup.servers)
        });
        Self {
            processes: processes.collect(),
            servers,
            groups: setup.groups.iter().map(|it| Group::new(*it, setup.processes.len())).collect(),
            addresses: (0..setup.servers).map(|_| Address::default()).collect(),
            setup,
            now: Time::ZERO,
            rng,
            strays: Vec::new(),
            sent: Vec::new(),
            calls_run: 0,
            last_round_won: None,
            checker: Checker::default(),
            trace: Trace::default(),
            keyspace,
            events_this_instant: 0,
        }
    }

    /// Runs the next event. If there is none by `limit`, moves time there and gives false.
    pub(super) fn step(&mut self, limit: Time) -> bool {
        let Some((at, event)) = self.next_event(limit) else {
            self.now = self.now.max(limit);
            return false;
        };
        self.events_this_instant = if at > self.now { 0 } else { self.events_this_instant + 1 };
        if self.events_this_instant > MOST_EVENTS_IN_AN_INSTANT {
            self.checker.violations.push(Violation::Spinning);
            self.now = limit;
            return false;
        }
        self.now = at;
        match event {
            Event::Receive(process, server) => self.receive(process, server),
            Event::Arrive(process, server) => {
                let sent = self.processes[process].routes[server].calls.pop();
                self.run_call(process, server, &sent, true);
            }
            Event::StrayArrives(index) => {
                let Stray { process, server, ref mut calls } = self.strays[index];
                let sent = calls.pop();
                self.strays.retain(|stray| !stray.calls.queue.is_empty());
                self.run_call(process, server, &sent, false);
            }
            Event::TimeOut(process, server) => self.disconnect(process, server),
            Event::Dial(process, server) => self.dial(process, server),
            Event::Wake(process) => self.drive(process, |_, _| ()),
        }
        true
    }

    fn next_event(&mut self, limit: Time) -> Option<(Time, Event)> {
        let shuffles = self.setup.shuffles();
        let (mut next, mut soonest, mut ties) = (None, limit, 0);
        let mut consider = |at: Time, event| {
            let at = at.max(self.now);
            if at <= soonest {
                ties = if at < soonest { 1 } else { ties + 1 };
                if ties == 1 || (shuffles && self.rng.u32(..ties) == 0) {
                    (next, soonest) = (Some((at, event)), at);
                }
            }
        };
        for (index, stray) in self.strays.iter().enumerate() {
            consider(stray.calls.next_at(), Event::StrayArrives(index));
        }
        for (index, process) in self.processes.iter().enumerate() {
            let thaws_at = process.frozen_until;
            for (server, route) in process.routes.iter().enumerate() {
                consider(route.calls.next_at(), Event::Arrive(index, server));
                consider(route.replies.next_at().max(thaws_at), Event::Receive(index, server));
            }
            for (server, route) in process.routes.iter().enumerate() {
                if let Some(at) = route.dials_at {
                    consider(at.max(thaws_at), Event::Dial(index, server));
                } else if let Some(&at) = route.timeouts.front() {
                    consider(at.max(thaws_at), Event::TimeOut(index, server));
                }
            }
            consider(process.wakes_at.max(thaws_at), Event::Wake(index));
        }
        next
    }

    /// Gives a process one input, and then does what the driver's loop does.
    pub(super) fn drive(&mut self, index: usize, input: impl FnOnce(&mut Process, Now)) {
        let now = self.processes[index].clock.read(self.now);
        self.processes[index].start_observing(now);
        input(&mut self.processes[index], now);
        self.handle_outputs(index, now);
        let Process { node, callers, .. } = &mut self.processes[index];
        callers.handle_timeout(node, now);
        self.handle_outputs(index, now);
        for server in 0..self.processes[index].node.health().len() {
            while let Some(call) = self.processes[index].node.poll_call(server, now) {
                let arrives_at = self.arrival();
                let named = self.confirm_primary(index, server, &call);
                let Process { routes, config, .. } = &mut self.processes[index];
                let route = &mut routes[server];
                route.timeouts.push_back(self.now + config.timing.reply_timeout());
                if !route.is_severed {
                    self.sent.push((index, server, call.step));
                    let (config_epoch, moves) = (route.config_epoch, route.moves);
                    let sent = Sent { at: self.now, call, config_epoch, moves, named };
                    route.calls.queue.push_back((arrives_at, sent));
                }
            }
        }
        let Process { node, callers, clock, wakes_at, .. } = &mut self.processes[index];
        *wakes_at = callers.poll_timeout(node).map_or(NEVER, |at| clock.reaches(at));
    }

    fn run_call(&mut self, process: usize, server: usize, sent: &Sent, is_connected: bool) {
        if self.now < self.node_at(server, sent.config_epoch, sent.moves).down_until {
            return;
        }
        self.calls_run += 1;
        let reached = self.node_at(server, sent.config_epoch, sent.moves);
        let in_group = sent.config_epoch.map(|it| self.keyspace.at_config_epoch(it));
        let outcome = reached
            .evalsha(self.now, &in_group.as_ref().unwrap_or(&self.keyspace).encode(&sent.call));
        let inbound = outcome.reply.map_or(Inbound::Failure, |value| {
            let reply = script::decode_reply(&sent.call, value).unwrap();
            self.trace.note_call(self.now, (process, server), sent, &reply);
            sent.named.map_or(Inbound::Failure, |named| Inbound::Reply(Reply { named, ..reply }))
        });
        if is_connected {
            self.send_back(process, server, inbound);
        }
        if let Some(message) = outcome.published.filter(|_| self.setup.has_pub_sub) {
            for process in 0..self.processes.len() {
                let reader = self.processes[process].node.process();
                let route = &self.processes[process].routes[server];
                if (route.config_epoch, route.moves) == (sent.config_epoch, sent.moves)
                    && let Some(notice) = script::decode_notice(reader, message.as_bytes())
                {
                    self.send_back(process, server, Inbound::Notice(notice));
                }
            }
        }
    }

    pub(super) fn send_back(&mut self, process: usize, server: usize, inbound: Inbound) {
        let arrives_at = self.arrival();
        let route = &mut self.processes[process].routes[server];
        if !route.is_severed {
            route.replies.queue.push_back((arrives_at, inbound));
        }
    }

    fn receive(&mut self, index: usize, server: usize) {
        let route = &mut self.processes[index].routes[server];
        // A link takes replies and notices from two queues, so either may overtake the other.
        if let (Some((_, Inbound::Reply(_))), Some((arrives_at, Inbound::Notice(_)))) =
            (route.replies.queue.front(), route.replies.queue.get(1))
            && *arrives_at <= self.now
            && self.setup.shuffles()
            && self.rng.bool()
        {
            route.replies.queue.swap(0, 1);
        }
        match route.replies.pop() {
            Inbound::Reply(reply) => {
                route.timeouts.pop_front();
                self.drive(index, |process, now| process.node.handle_reply(server, &reply, now));
            }
            Inbound::Notice(notice) => {
                self.drive(index, |process, now| process.node.handle_notice(server, &notice, now));
            }
            Inbound::Failure => self.disconnect(index, server),
        }
    }

    fn dial(&mut self, index: usize, server: usize) {
        if server >= self.processes[index].node.health().len() {
            self.processes[index].routes[server].dials_at = Some(NEVER);
            return;
        }
        let moves = self.addresses[server].leads_to(index, self.now);
        let now = self.processes[index].clock.read(self.now).instant;
        let named = (server < self.groups.len()).then(|| self.named(index, server, now));
        let config_epoch = named.flatten().map(|(config_epoch, _)| config_epoch);
        let is_down =
            named == Some(None) || self.now < self.node_at(server, config_epoch, moves).down_until;
        let Process { routes, config, .. } = &mut self.processes[index];
        let route = &mut routes[server];
        let ends_at = route.cut_until();
        if self.now < ends_at {
            // A dial into a partition hangs until it times out, or the partition ends.
            let gives_up_at = self.now + config.timing.reply_timeout();
            self.disconnect(index, server);
            let dials_at = self.processes[index].routes[server].dials_at.as_mut().unwrap();
            *dials_at += ends_at.min(gives_up_at) - self.now;
        } else if is_down {
            self.disconnect(index, server);
        } else {
            route.connect(self.now);
            (route.config_epoch, route.moves) = (config_epoch, moves);
            self.drive(index, |process, _| process.node.handle_connected(server));
        }
    }

    pub(super) fn disconnect(&mut self, index: usize, server: usize) {
        if self.processes[index].routes[server].dials_at.is_none() {
            note!(self, "{} hangs up on {}", process_name(index), server_name(server));
        }
        self.close(index, server);
        self.drive(index, |process, now| process.node.handle_disconnected(server, "".into(), now));
    }

    /// Ends a connection at both ends, without telling the node.
    pub(super) fn close(&mut self, index: usize, server: usize) {
        self.sever(index, server);
        let Process { routes, config, .. } = &mut self.processes[index];
        routes[server].close(self.now, config.timing.longest_pause(), 1.0 + self.rng.f64());
    }

    pub(super) fn sever(&mut self, process: usize, server: usize) {
        let calls = self.processes[process].routes[server].sever(self.now);
        if !calls.queue.is_empty() {
            self.strays.push(Stray { process, server, calls });
        }
    }

    fn arrival(&mut self) -> Time {
        let (least, most) = (*self.setup.latency.start(), *self.setup.latency.end());
        self.now + least + (most - least).mul_f64(self.rng.f64())
    }
}

/// The fingerprint of a list of the first so many servers.
pub(super) fn fingerprint(servers: usize) -> Fingerprint {
    Fingerprint::of(&Vec::from_iter((0..servers).map(|it| (server_name(it).to_string(), 1))))
}
