//! Runs the protocol on tokio: one task for the node, and one for each server's link.

mod handle;
mod health;
mod journal;
mod links;
mod list;
mod observed;
mod roll;
mod subscribers;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use rustix::rand::{GetRandomFlags, getrandom};
use tokio::sync::{mpsc, oneshot};

use crate::protocol::{
    Candidacy, Config, Fingerprint, Instant, MAX_REQUESTS_PER_CALL, MarkOutcome, Name, Node,
    Output, RoundId, TermState, Timing,
};
use crate::records::entry::Entry;
use crate::records::term::{self, End};
use crate::redis::link::Event;
use crate::redis::voter::{Voter, votes_of};
use crate::{Endpoint, Renewal, clock};
pub(crate) use handle::{Command, Handle, Registration, TermGuard, Waiter, Wanted, new_id};
use journal::Journal;
use links::Links;
pub(crate) use observed::{Holder, Observed};
use roll::Answering;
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
    let voters = Voter::all(&servers, &prefix, timing.reply_timeout());
    let config = Config {
        servers: voters.len(),
        timing,
        identity,
        fingerprint: fingerprint(&servers),
        seed,
        #[cfg(test)]
        without: None,
    };

    let (node, (event_sender, events)) = (Node::new(config.clone()), mpsc::unbounded_channel());
    let mut links = Links::new(timing, prefix.clone(), node.process(), event_sender);
    voters.into_iter().enumerate().for_each(|(server, voter)| links.start(server, voter));
    let process = node.process().into();
    let driver = Driver {
        node,
        links,
        order: (0..config.servers).collect(),
        grew_at: None,
        elections: HashMap::new(),
        releases: HashMap::new(),
        marks: BTreeMap::new(),
        on_renewal,
        stops_at: None,
        journal: Journal::start(),
        answering: Answering::default(),
    };
    let (command_sender, commands) = mpsc::unbounded_channel();
    // If it panics, `commands` closes, and every handle reports that.
    tokio::spawn(driver.run(commands, events));
    Handle::new(command_sender, config, process, prefix)
}

fn fingerprint(servers: &[Endpoint]) -> Fingerprint {
    let describe = |server: &Endpoint| {
        (format!("{}/{}", server.canonical_address(), server.database), votes_of(server))
    };
    Fingerprint::of(&servers.iter().map(describe).collect::<Vec<_>>())
}

struct Driver {
    node: Node,
    links: Links,
    /// The node's index of each wanted server, in the order in which they were given.
    order: Vec<usize>,
    /// When the list last got longer.
    grew_at: Option<Instant>,
    elections: HashMap<Name, Subscribers>,
    /// Who waits for each term's release.
    releases: HashMap<Name, oneshot::Sender<()>>,
    marks: BTreeMap<RoundId, oneshot::Sender<MarkOutcome>>,
    on_renewal: Arc<dyn Fn(Renewal) + Send + Sync>,
    /// Set once it is shutting down.
    stops_at: Option<Instant>,
    journal: Journal,
    answering: Answering,
}

impl Driver {
    async fn run(
        mut self,
        mut commands: mpsc::UnboundedReceiver<Command>,
        mut events: mpsc::UnboundedReceiver<(u64, Event)>,
    ) {
        while self.stops_at.is_none_or(|at| self.node.is_releasing() && clock::instant() < at) {
            let wakes_at = self.node.poll_timeout().into_iter().chain(self.stops_at).min();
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
            self.node.handle_timeout(clock::now());
            self.handle_outputs();
            // After the outputs, so that we stop claiming a term before its release is sent.
            self.send_calls();
        }
        self.journal.flush().await;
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
                self.journal.set_connections(self.links.connections());
            }
            Event::Disconnected(reason) => {
                link.connection = None;
                self.node.handle_disconnected(server, reason.into(), now);
                self.journal.set_connections(self.links.connections());
            }
            Event::Reply(reply) => {
                if let Some(emptied) = link.note_epoch(&reply.epoch) {
                    let kept = self.elections.iter().filter(|(_, it)| it.keeps_history());
                    self.journal.refill(emptied, kept.map(|(name, _)| name.clone()).collect());
                }
                self.node.handle_reply(server, &reply, now);
            }
            Event::RollCall(call) => {
                if let Some(server) = link.direct() {
                    self.answering.answer(&self.node, &self.elections, call, server);
                }
            }
            Event::Notice(notice) => self.node.handle_notice(server, &notice, now),
        }
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            Command::Campaign { election, waiter } => {
                self.update(&election, |subscribers| subscribers.add_waiter(&election, waiter));
                if self.elections.get(&election).is_some_and(Subscribers::has_tries) {
                    self.node.ask_for_refusal(&election, clock::now());
                }
            }
            Command::Observe { election, id, sender } => {
                self.update(&election, |subscribers| subscribers.add_observer(id, sender));
            }
            Command::Transfer { election, id, to, precedence, stages } => {
                self.update(&election, |subscribers| subscribers.set_requester(id, stages));
                self.node.transfer(&election, to, precedence, clock::now());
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
                    self.end_term(&election, End::Released { reserves });
                }
                self.node.release(&election, &term, reserves, clock::now());
            }
            Command::Abandon { election, term } => self.abandon(&election, &term),
            Command::Poll(election) => self.node.poll(&election, clock::now()),
            Command::Mark { election, tick_ms, new, reply } => {
                self.marks.insert(self.node.mark(&election, tick_ms, new, clock::now()), reply);
            }
            Command::Connections(reply) => _ = reply.send(self.links.connections()),
            Command::Record { election, entries } => self.journal.add(&election, entries),
            Command::SetNotes(notes) => self.answering.notes = Some(notes),
            Command::Part { election, reply } => {
                let subscribers = self.elections.get(&election);
                _ = reply.send(subscribers.map(|it| roll::part(&self.node, &election, it)));
            }
            Command::Status(reply) => _ = reply.send(self.links.status(&self.node, &self.order)),
            Command::Endpoints(reply) => {
                let links = self.links.running.values();
                _ = reply.send(links.map(|link| link.voter.endpoint.clone()).collect());
            }
            Command::ChangeList { wanted, reply } => _ = reply.send(self.change_list(wanted)),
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
                    let mut state = self.node.term_state(token, deadline);
                    state.origin = self.node.origin(&election).unwrap_or_default();
                    if !self.update(&election, |subscribers| {
                        subscribers.begin_term(&election, &term, state)
                    }) {
                        self.node.release(&election, &term, true, clock::now());
                    }
                    let identity = self.node.identity();
                    self.record(&election, |it, state| term::beginning(identity, it, state));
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
                Output::Expired { election } => self.end_term(&election, End::Lost),
                Output::Outranked { election } => {
                    tracing::warn!(
                        election = &*election,
                        "stepping down: a higher token holds the servers, so two have led; \
                         check that every candidate lists the same servers, and reaches the same ones"
                    );
                    self.record(&election, |it, state| term::ending(it, state, End::Lost));
                    self.update(&election, Subscribers::revoke_term);
                }
                Output::Unreadable { server, field } => self.links.log_unreadable(server, &field),
                Output::OtherList { election, other } => health::log_other_list(&election, &other),
                Output::Released { term } => {
                    if let Some(reply) = self.releases.remove(&term) {
                        let _ = reply.send(());
                    }
                }
                Output::Marked { round, outcome } => {
                    if let Some(reply) = self.marks.remove(&round) {
                        let _ = reply.send(outcome);
                    }
                }
                Output::RivalChanged { election, rival } => {
                    self.tell(&election, |subscribers| subscribers.set_rival(&election, rival));
                }
                Output::HoldChanged { election, hold } => {
                    self.tell(&election, |subscribers| subscribers.set_hold(hold));
                }
                Output::Asked { election, transfer } => {
                    self.tell(&election, |it| it.change_term(|state| state.asked_by = transfer));
                }
                Output::Named { election, transfer } => {
                    let name = |state: &mut TermState| state.origin.transfer = transfer;
                    self.tell(&election, |subscribers| subscribers.change_term(name));
                }
                Output::TransferAdvanced { election, stage } => {
                    self.tell(&election, |subscribers| subscribers.tell_requester(stage));
                }
                Output::Refused { election, refusal } => {
                    self.update(&election, |subscribers| subscribers.refuse_tries(refusal));
                }
                Output::HealthChanged { server, health } => self.links.log_health(server, &health),
                Output::Removed { server } => {
                    let server = self.links.stop(server).map(tracing::field::display);
                    tracing::info!(server, "Redis server has left the list");
                    self.journal.set_connections(self.links.connections());
                }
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

    /// Stops renewing and claiming a term, if it is the present one.
    fn abandon(&mut self, election: &Name, term: &Name) {
        if self.term(election) == Some(term) {
            self.node.abandon(election, term, clock::now());
            self.end_term(election, End::Abandoned);
        }
    }

    fn end_term(&mut self, election: &Name, end: End) {
        self.record(election, |candidacy, state| term::ending(candidacy, state, end));
        self.update(election, Subscribers::end_term);
    }

    /// Adds to the history what `entries` makes of the present term, if that keeps one.
    fn record(&self, election: &Name, entries: impl FnOnce(&Candidacy, &TermState) -> Vec<Entry>) {
        if let Some((candidacy, state)) =
            self.elections.get(election).and_then(|it| it.recorded_term())
        {
            self.journal.add(election, entries(candidacy, &state));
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
