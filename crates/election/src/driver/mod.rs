//! Runs the protocol on tokio: one task for the node and its callers, and one for each server's link.

mod handle;
mod health;
mod links;
mod list;
mod outputs;
mod published;
mod roll_call;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use rustix::rand::{GetRandomFlags, getrandom};
use tokio::sync::{broadcast, mpsc, oneshot};

use crate::base::names::{ElectionName, TermId};
use crate::protocol::{
    CallerId, Callers, Config, Fingerprint, Instant, MAX_REQUESTS_PER_CALL, Node, Timing,
};
use crate::redis::interest::Interest;
use crate::redis::link::Event;
use crate::redis::voter::votes_of;
use crate::telemetry::history::writer::HistoryWriter;
use crate::telemetry::roll_call::{ElectionStatus, ProcessStatus, Role};
use crate::{Endpoint, clock};
pub(crate) use handle::{
    Command, Delivery, Handle, Registration, Subscriber, Subscription, TermGuard, Wanted,
};
use links::Links;
pub(crate) use published::Observed;
use published::Published;
use roll_call::Answering;
pub(crate) use settings::Settings;

/// A silent server holds up a shutdown for this long at most.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

/// Enough to fill a few calls, and few enough that a flood of commands holds up no renewal.
const BACKLOG_PER_PASS: usize = 4 * MAX_REQUESTS_PER_CALL;

/// A listener that is further behind misses some. Their senders send more.
const INTERESTS_KEPT: usize = 256;

pub(crate) fn spawn(settings: Settings) -> Handle {
    let (timing, settings) = (Timing { lease: settings.lease }, Arc::new(settings));
    let mut seed = [0; 16];
    // The system call, because a static program may have no /dev/urandom. It fills up to 256 bytes.
    getrandom(&mut seed, GetRandomFlags::empty()).expect("the system provides random numbers");
    let voters = settings.voters(timing.reply_timeout());
    let node = Node::new(Config {
        servers: voters.len(),
        timing,
        identity: settings.identity.clone(),
        fingerprint: fingerprint(&settings.servers),
        seed: u128::from_ne_bytes(seed),
        #[cfg(test)]
        without: None,
    });
    let (order, (event_sender, events)) = ((0..voters.len()).collect(), mpsc::unbounded_channel());
    let mut links = Links::new(timing, settings.prefix.clone(), node.process(), event_sender);
    voters.into_iter().enumerate().for_each(|(server, voter)| links.start(server, voter));
    let driver = Driver {
        node,
        callers: Callers::default(),
        links,
        order,
        grew_at: None,
        subscribers: HashMap::default(),
        published: Published::default(),
        releases: HashMap::default(),
        settings: settings.clone(),
        stops_at: None,
        history: HistoryWriter::start(),
        answering: Answering::default(),
        interests: None,
    };
    let (commands, command_receiver) = mpsc::unbounded_channel();
    // If it panics, `commands` closes, and every handle reports that.
    tokio::spawn(driver.run(command_receiver, events));
    Handle { commands, settings }
}

fn fingerprint(servers: &[Endpoint]) -> Fingerprint {
    let describe = |server: &Endpoint| {
        (format!("{}/{}", server.canonical_address(), server.database), votes_of(server))
    };
    Fingerprint::of(&servers.iter().map(describe).collect::<Vec<_>>())
}

struct Driver {
    node: Node,
    callers: Callers,
    links: Links,
    /// The node's index of each wanted server, in the order in which they were given.
    order: Vec<usize>,
    /// When the list last got longer.
    grew_at: Option<Instant>,
    subscribers: HashMap<CallerId, Subscriber>,
    published: Published,
    /// Who waits for each term's release.
    releases: HashMap<TermId, oneshot::Sender<()>>,
    settings: Arc<Settings>,
    /// Set once it is shutting down.
    stops_at: Option<Instant>,
    history: HistoryWriter,
    answering: Answering,
    /// Set once anyone has listened.
    interests: Option<broadcast::Sender<Interest>>,
}

impl Driver {
    async fn run(
        mut self,
        mut commands: mpsc::UnboundedReceiver<Command>,
        mut events: mpsc::UnboundedReceiver<(u64, Event)>,
    ) {
        while self.stops_at.is_none_or(|at| self.node.is_releasing() && clock::instant() < at) {
            let wakes_at =
                self.callers.poll_timeout(&self.node).into_iter().chain(self.stops_at).min();
            let pause = wakes_at.map_or(Duration::MAX, |at| at.since(clock::instant()));
            tokio::select! {
                Some((link, event)) = events.recv() => self.handle_event(link, event),
                command = commands.recv(), if self.stops_at.is_none() => {
                    self.handle_command(command.unwrap_or(Command::Shutdown));
                }
                () = tokio::time::sleep(pause) => {}
                () = self.links.death() => return,
            }
            self.handle_outputs();
            self.handle_backlog(&mut commands, &mut events);
            self.callers.handle_timeout(&mut self.node, clock::now());
            self.handle_outputs();
            // After the outputs, so that we stop claiming a term before its release is sent.
            self.send_calls();
        }
        self.history.flush().await;
    }

    /// Takes in what else is waiting before anything is sent, so that requests share calls.
    fn handle_backlog(
        &mut self,
        commands: &mut mpsc::UnboundedReceiver<Command>,
        events: &mut mpsc::UnboundedReceiver<(u64, Event)>,
    ) {
        for (link, event) in std::iter::from_fn(|| events.try_recv().ok()).take(BACKLOG_PER_PASS) {
            self.handle_event(link, event);
            self.handle_outputs();
        }
        for _ in 0..BACKLOG_PER_PASS {
            let (None, Ok(command)) = (self.stops_at, commands.try_recv()) else { break };
            self.handle_command(command);
            self.handle_outputs();
        }
    }

    fn handle_event(&mut self, link: u64, event: Event) {
        let Some((server, link)) = self.links.find(link) else { return };
        // Read for each event: a reply must not be dated earlier than it arrived.
        let now = clock::now();
        match event {
            Event::Connected(calls, direct) => {
                link.connection = Some((calls, direct));
                self.node.handle_connected(server);
                self.history.set_connections(self.links.connections());
            }
            Event::Disconnected(reason) => {
                link.connection = None;
                self.node.handle_disconnected(server, reason.into(), now);
                self.history.set_connections(self.links.connections());
            }
            Event::Reply(reply) => {
                if let Some(emptied) = link.note_epoch(&reply.epoch) {
                    let takes_part = |it: &&ElectionName| self.status_in(it).role != Role::Watches;
                    let kept = self.callers.elections().filter(takes_part);
                    self.history.refill(emptied, kept.cloned().collect());
                }
                self.node.handle_reply(server, &reply, now);
            }
            Event::RollCall(call) => {
                if let Some(server) = link.direct() {
                    let (mut answering, only) =
                        (std::mem::take(&mut self.answering), call.only.clone());
                    answering.answer(call, server, self.node.process().into(), || {
                        self.process_status(only)
                    });
                    self.answering = answering;
                }
            }
            Event::Interest(interest) => _ = self.interests.as_ref().map(|it| it.send(interest)),
            Event::Notice(notice) => self.node.handle_notice(server, &notice, now),
        }
    }

    fn handle_command(&mut self, command: Command) {
        let (node, now) = (&mut self.node, clock::now());
        match command {
            Command::Add(caller, intent, subscriber) => {
                self.callers.add(node, caller, intent, now);
                if let Subscriber::Observer(election, sender) = &subscriber {
                    let observers = self.published.observers.entry(election.clone()).or_default();
                    observers.insert(caller, sender.clone());
                    self.published.publish(node, election, false);
                    sender.send_modify(|_| ());
                }
                self.subscribers.insert(caller, subscriber);
            }
            Command::Remove(caller) => {
                self.callers.remove(node, caller, now);
                if let Some(Subscriber::Observer(election, _)) = self.subscribers.remove(&caller)
                    && let Some(observers) = self.published.observers.get_mut(&election)
                    && observers.remove(&caller).is_some()
                    && observers.is_empty()
                {
                    self.published.observers.remove(&election);
                }
            }
            Command::Mint { election, term, failover, reply } => {
                node.mint(&election, &term, failover, now).map(|token| reply.send(token));
            }
            Command::Release { election, term, reserves, reply } => {
                node.release(&election, &term, reserves, now);
                self.releases.extend(reply.map(|reply| (term, reply)));
            }
            Command::Abandon(election, term) => node.abandon(&election, &term, now),
            Command::Record(election, entries) => self.history.add(&election, entries),
            Command::SetRollCallSource(source) => self.answering.source = Some(source),
            Command::Process(reply) => _ = reply.send(node.process().into()),
            Command::Interests(reply) => {
                let new = || broadcast::Sender::new(INTERESTS_KEPT);
                _ = reply.send(self.interests.get_or_insert_with(new).subscribe());
            }
            Command::Connections(reply) => _ = reply.send(self.links.connections()),
            Command::SoleServers(reply) => _ = reply.send(self.links.sole(node, now.instant)),
            Command::ElectionStatus(election, reply) => _ = reply.send(self.status_in(&election)),
            Command::Status(reply) => _ = reply.send(self.links.status(node, &self.order)),
            Command::Endpoints(reply) => {
                let links = self.links.running.values();
                _ = reply.send(links.map(|link| link.voter.endpoint.clone()).collect());
            }
            Command::ChangeList(wanted, reply) => _ = reply.send(self.change_list(wanted)),
            Command::Shutdown => {
                self.callers.clear(node, now);
                (self.subscribers, self.published) = Default::default();
                self.stops_at = Some(now.instant + SHUTDOWN_TIMEOUT);
            }
        }
    }

    fn send_calls(&mut self) {
        for (&server, link) in &self.links.running {
            while let Some((calls, _)) = &link.connection
                && let Some(call) = self.node.poll_call(server, clock::now())
            {
                // If the link has just failed, its `Disconnected` is on the way.
                let _ = calls.send(call);
            }
        }
    }

    /// A plain lock only watches, as far as people are told.
    fn status_in(&self, election: &ElectionName) -> ElectionStatus {
        let leading = self.published.terms.get(election).map(|it| (&it.candidacy, Role::Leads));
        let waiting = self.callers.waiting(election);
        let waiting = waiting
            .map(|it| (it, if it.only_when_named { Role::AwaitsTransfer } else { Role::Stands }));
        let found = leading.into_iter().chain(waiting).find(|(it, _)| it.keeps_history);
        let (site, role) = found.map(|(it, role)| (it.site.to_string(), role)).unwrap_or_default();
        let waits = matches!(role, Role::Stands | Role::AwaitsTransfer);
        let attempts_at = self.node.attempts_at(election).filter(|_| waits);
        let attempts_in = attempts_at.map(|at| at.since(clock::instant()));
        let election = election.to_string();
        ElectionStatus { election, role, site, attempts_in, ..Default::default() }
    }

    fn process_status(&self, only: Option<ElectionName>) -> ProcessStatus {
        let elections = match only {
            Some(only) => vec![self.status_in(&only)],
            None => self.callers.elections().map(|it| self.status_in(it)).collect(),
        };
        ProcessStatus { identity: self.node.identity().to_string(), coverage: None, elections }
    }
}
