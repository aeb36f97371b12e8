//! Runs the protocol on tokio: one task for the node, and one for each server's link.

mod handle;
mod health;
mod observed;
mod subscribers;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rustix::rand::{GetRandomFlags, getrandom};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use crate::protocol::{Config, Instant, MAX_REQUESTS_PER_CALL, Name, Node, Output, Timing};
use crate::redis::link::{CallSender, Event, Link};
use crate::redis::script::Keyspace;
use crate::{Endpoint, Renewal, Status, clock};
pub(crate) use handle::{Command, Handle, Registration, TermGuard, Waiter};
use health::HealthReporter;
pub(crate) use observed::{Holder, Observed};
use subscribers::Subscribers;

/// A silent server holds up a shutdown for this long at most.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

/// Enough to fill a few calls, and few enough that a flood of commands holds up no renewal.
const BACKLOG_PER_PASS: usize = 4 * MAX_REQUESTS_PER_CALL;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) servers: Vec<Endpoint>,
    pub(crate) prefix: Name,
    pub(crate) lease: Duration,
    pub(crate) identity: Name,
    pub(crate) on_renewal: Arc<dyn Fn(Renewal) + Send + Sync>,
}

pub(crate) fn spawn(settings: Settings) -> Handle {
    let Settings { servers, prefix, lease, identity, on_renewal } = settings;
    let timing = Timing { lease };
    let mut seed = [0; 16];
    // The system call, because a static program may have no /dev/urandom. It fills up to 256 bytes.
    getrandom(&mut seed, GetRandomFlags::empty()).expect("the system provides random numbers");
    let seed = u128::from_ne_bytes(seed);
    let config = Config {
        servers: servers.len(),
        timing,
        identity,
        fingerprint: fingerprint(&servers),
        seed,
        #[cfg(test)]
        without: None,
    };

    let driver = Driver {
        node: Node::new(config.clone()),
        connections: vec![None; servers.len()],
        elections: HashMap::new(),
        releases: HashMap::new(),
        health: HealthReporter::new(servers.iter().map(Endpoint::to_string).collect(), &prefix),
        on_renewal,
        stops_at: None,
    };
    let (event_sender, events) = mpsc::unbounded_channel();
    let mut links = JoinSet::new();
    for (server, endpoint) in servers.into_iter().enumerate() {
        let (keyspace, events) = (Keyspace::new(&prefix), event_sender.clone());
        let process = driver.node.process().to_owned();
        links.spawn(Link { server, endpoint, keyspace, timing, process, events }.run());
    }
    let (command_sender, commands) = mpsc::unbounded_channel();
    // If it panics, `commands` closes, and every handle reports that.
    tokio::spawn(driver.run(commands, events, links));
    Handle::new(command_sender, config)
}

fn fingerprint(servers: &[Endpoint]) -> Name {
    let describe =
        |server: &Endpoint| format!("{}/{}", server.canonical_address(), server.database);
    let mut servers: Vec<_> = servers.iter().map(describe).collect();
    servers.sort_unstable();
    sha1_smol::Sha1::from(servers.join(",")).hexdigest()[..12].into()
}

struct Driver {
    node: Node,
    connections: Vec<Option<CallSender>>,
    elections: HashMap<Name, Subscribers>,
    /// Who waits for each term's release.
    releases: HashMap<Name, oneshot::Sender<()>>,
    health: HealthReporter,
    on_renewal: Arc<dyn Fn(Renewal) + Send + Sync>,
    /// Set once it is shutting down.
    stops_at: Option<Instant>,
}

impl Driver {
    async fn run(
        mut self,
        mut commands: mpsc::UnboundedReceiver<Command>,
        mut events: mpsc::UnboundedReceiver<(usize, Event)>,
        mut links: JoinSet<()>,
    ) {
        while self.stops_at.is_none_or(|at| self.node.is_releasing() && clock::instant() < at) {
            let wakes_at = self.node.poll_timeout().into_iter().chain(self.stops_at).min();
            let pause = wakes_at.map_or(Duration::MAX, |at| at.since(clock::instant()));
            tokio::select! {
                Some((server, event)) = events.recv() => self.handle_event(server, event),
                command = commands.recv(), if self.stops_at.is_none() => {
                    self.handle_command(command.unwrap_or(Command::Shutdown));
                }
                () = tokio::time::sleep(pause) => {}
                ended = links.join_next() => {
                    if let Some(Err(error)) = ended && error.is_panic() {
                        tracing::error!(%error, "a Redis link died");
                    }
                    return;
                }
            }
            self.handle_outputs();
            self.handle_backlog(&mut commands, &mut events);
            self.node.handle_timeout(clock::now());
            self.handle_outputs();
            // After the outputs, so that we stop claiming a term before its release is sent.
            self.send_calls();
        }
    }

    /// Takes in what else is waiting before anything is sent, so that requests share calls.
    fn handle_backlog(
        &mut self,
        commands: &mut mpsc::UnboundedReceiver<Command>,
        events: &mut mpsc::UnboundedReceiver<(usize, Event)>,
    ) {
        for (server, event) in std::iter::from_fn(|| events.try_recv().ok()).take(BACKLOG_PER_PASS)
        {
            self.handle_event(server, event);
            self.handle_outputs();
        }
        for _ in 0..BACKLOG_PER_PASS {
            let (None, Ok(command)) = (self.stops_at, commands.try_recv()) else { break };
            self.handle_command(command);
            self.handle_outputs();
        }
    }

    fn handle_event(&mut self, server: usize, event: Event) {
        // Read for each event: a reply must not be dated earlier than it arrived.
        let now = clock::now();
        match event {
            Event::Connected(calls) => {
                self.connections[server] = Some(calls);
                self.node.handle_connected(server);
            }
            Event::Disconnected(reason) => {
                self.connections[server] = None;
                self.node.handle_disconnected(server, reason.into(), now);
            }
            Event::Reply(reply) => self.node.handle_reply(server, &reply, now),
            Event::Notice(notice) => self.node.handle_notice(server, &notice, now),
        }
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            Command::Campaign { election, waiter } => {
                self.update(&election, |subscribers| subscribers.add_waiter(waiter));
                if self.elections.get(&election).is_some_and(Subscribers::has_tries) {
                    self.node.ask_for_refusal(&election, clock::now());
                }
            }
            Command::Observe { election, id, sender } => {
                self.update(&election, |subscribers| subscribers.add_observer(id, sender));
            }
            Command::Transfer { election, id, to, forces, stages } => {
                self.update(&election, |subscribers| subscribers.set_requester(id, stages));
                self.node.transfer(&election, to, forces, clock::now());
            }
            Command::Leave { election, id } => {
                if self.update(&election, |subscribers| subscribers.remove(id)) {
                    self.node.stop_transfer(&election, clock::now());
                }
            }
            Command::Mint { election, term, delay, reply } => {
                if self.term(&election) == Some(&term)
                    && let Some(token) = self.node.mint(&election, delay, clock::now())
                {
                    let _ = reply.send(token);
                }
            }
            Command::Release { election, term, reserves, reply } => {
                self.releases.extend(reply.map(|reply| (term.clone(), reply)));
                if self.term(&election) == Some(&term) {
                    self.update(&election, Subscribers::end_term);
                }
                self.node.release(&election, &term, reserves, clock::now());
            }
            Command::Abandon { election, term } => self.abandon(&election, &term),
            Command::Status(reply) => {
                let settling = self.node.settling();
                let servers = self.node.health().iter().enumerate().map(|(server, health)| {
                    self.health.status(server, health, self.node.settled_for(server), settling)
                });
                let servers = servers.collect();
                let _ = reply.send(Status { has_quorum: self.node.has_quorum(), servers });
            }
            Command::Shutdown => {
                for (election, _) in self.elections.drain() {
                    self.node.forget(&election, clock::now());
                }
                self.stops_at = Some(clock::instant() + SHUTDOWN_TIMEOUT);
            }
        }
    }

    fn handle_outputs(&mut self) {
        while let Some(output) = self.node.poll_output() {
            match output {
                Output::Elected { election, term, token, deadline } => {
                    let state = self.node.term_state(token, deadline);
                    if !self.update(&election, |subscribers| {
                        subscribers.begin_term(&election, &term, state)
                    }) {
                        self.node.release(&election, &term, true, clock::now());
                    }
                }
                Output::Renewed { election, token, deadline, took } => {
                    if let Some(subscribers) = self.elections.get_mut(&election)
                        && !subscribers.extend_term(token, deadline)
                        && let Some(term) = subscribers.term().cloned()
                    {
                        self.abandon(&election, &term);
                    }
                    (self.on_renewal)(Renewal::Succeeded(took));
                }
                Output::RenewalFailed => (self.on_renewal)(Renewal::Failed),
                Output::Expired { election } => self.update(&election, Subscribers::end_term),
                Output::Outranked { election } => {
                    tracing::warn!(
                        election = &*election,
                        "stepping down: a higher token holds the servers, so two have led; \
                         check that each address leads every candidate to the same server"
                    );
                    self.update(&election, Subscribers::revoke_term);
                }
                Output::Unreadable { server, field } => self.health.log_unreadable(server, &field),
                Output::Released { term } => {
                    if let Some(reply) = self.releases.remove(&term) {
                        let _ = reply.send(());
                    }
                }
                Output::RivalChanged { election, rival } => {
                    self.tell(&election, |subscribers| subscribers.set_rival(rival));
                }
                Output::HoldChanged { election, hold } => {
                    self.tell(&election, |subscribers| subscribers.set_hold(hold));
                }
                Output::Asked { election, transfer } => {
                    self.tell(&election, |subscribers| subscribers.set_asked(transfer));
                }
                Output::TransferAdvanced { election, stage } => {
                    self.tell(&election, |subscribers| subscribers.tell_requester(stage));
                }
                Output::Refused { election, refusal } => {
                    self.update(&election, |subscribers| subscribers.refuse_tries(refusal));
                }
                Output::HealthChanged { server, health } => self.health.log(server, &health),
            }
        }
    }

    fn send_calls(&mut self) {
        for (server, connection) in self.connections.iter().enumerate() {
            while let Some(connection) = connection
                && let Some(call) = self.node.poll_call(server, clock::now())
            {
                // If the link has just failed, its `Disconnected` is on the way.
                let _ = connection.send(call);
            }
        }
    }

    /// Stops renewing and claiming a term, if it is the present one.
    fn abandon(&mut self, election: &Name, term: &Name) {
        if self.term(election) == Some(term) {
            self.node.abandon(election, term, clock::now());
            self.update(election, Subscribers::end_term);
        }
    }

    fn term(&self, election: &Name) -> Option<&Name> {
        self.elections.get(election)?.term()
    }

    fn tell(&mut self, election: &Name, news: impl FnOnce(&mut Subscribers)) {
        if let Some(subscribers) = self.elections.get_mut(election) {
            news(subscribers);
        }
    }

    /// Changes an election's subscribers, and makes the node follow, stand in or forget it to match.
    fn update<T>(&mut self, election: &Name, change: impl FnOnce(&mut Subscribers) -> T) -> T {
        let subscribers = self.elections.entry(election.clone()).or_default();
        let result = change(subscribers);
        if subscribers.is_empty() {
            self.elections.remove(election);
            self.node.forget(election, clock::now());
        } else {
            self.node.follow(election, subscribers.candidacy(), clock::now());
        }
        result
    }
}
