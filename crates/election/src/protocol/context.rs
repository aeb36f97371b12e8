//! What all the elections of a node share: settings, servers, randomness and outputs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::candidacy::{Candidacy, Names};
use super::declared::Declared;
use super::fingerprint::Fingerprint;
use super::message::{Action, Call, Claim, Reply, Request, RoundId, ServerKind};
use super::output::Output;
use super::quorum::Quorum;
use super::round::Round;
use super::server::{Health, Server};
use super::server_set::ServerSet;
use super::slots::SlotAttempts;
use super::time::{Instant, Timing};
use crate::base::names::{ElectionName, Epoch, Identity};

#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub(crate) servers: usize,
    pub(crate) timing: Timing,
    pub(crate) identity: Identity,
    pub(crate) fingerprint: Fingerprint,
    /// Random for each node. All its other randomness follows from this, so a run replays.
    pub(crate) seed: u128,
    #[cfg(test)]
    pub(crate) without: Option<Rule>,
}

/// A safety rule. The simulation switches each off in turn, to show that it would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(test), expect(dead_code, reason = "some are switched off outside this module"))]
#[cfg_attr(test, derive(strum::VariantArray))]
pub(crate) enum Rule {
    Settling,
    Watch,
    CommitRound,
    EarlyVotes,
    Deadline,
    NoResuming,
    ReseedCompares,
    ReseedInTime,
    Delay,
    Reservation,
    SettlingForDelay,
    Witnesses,
    FreshWitnesses,
    SteadyWitnesses,
    Redial,
    SettlingAfterPromotion,
    ReseedAfterMove,
    OtherLists,
    LongestLease,
    InheritedHold,
    AgeOfData,
    ReadingAsLeader,
}

#[derive(Debug)]
pub(super) struct Context {
    pub(super) config: Config,
    pub(super) servers: Vec<Server>,
    /// Each server's, as of the last `update_health`.
    pub(super) health: Vec<Health>,
    up: ServerSet,
    pub(super) quorum: Quorum,
    pub(super) outputs: VecDeque<Output>,
    pub(super) values: Values,
    pub(super) jitter: fastrand::Rng,
    pub(super) slot_attempts: SlotAttempts,
    /// The longest lease that it has seen, its own included. Servers that lose their data forget it.
    pub(super) longest_lease: Duration,
    pub(super) highest_token: u64,
    /// Whether it has led, or seen anyone lead.
    pub(super) has_seen_term: bool,
    first_reply_at: Option<Instant>,
    last_round: u64,
}

impl Context {
    pub(super) fn new(config: Config) -> Self {
        let mut servers: Vec<_> = (0..config.servers).map(|_| Server::default()).collect();
        for (server, member) in servers.iter_mut().zip(config.fingerprint.members()) {
            server.member = member.into();
        }
        Self {
            servers,
            health: vec![Health::Connecting; config.servers],
            up: ServerSet::default(),
            quorum: Quorum([(0..config.servers).collect(); 2]),
            outputs: VecDeque::new(),
            values: Values { process: format!("{:032x}", config.seed), issued: 0 },
            jitter: fastrand::Rng::with_seed(config.seed as u64),
            slot_attempts: SlotAttempts::default(),
            longest_lease: config.timing.lease,
            highest_token: 0,
            has_seen_term: false,
            first_reply_at: None,
            last_round: 0,
            config,
        }
    }

    pub(super) fn timing(&self) -> Timing {
        self.config.timing
    }

    /// Always, outside tests.
    pub(super) fn keeps(&self, _rule: Rule) -> bool {
        #[cfg(test)]
        if self.config.without == Some(_rule) {
            return false;
        }
        true
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.servers.len()).filter(|server| !self.servers[*server].is_vacant)
    }

    pub(super) fn has_quorum(&self) -> bool {
        self.quorum.is_met_by(self.up)
    }

    pub(super) fn has_list_of(&self, claim: &Claim) -> bool {
        claim.fingerprint.is_same_list(&self.config.fingerprint)
    }

    /// Returns the call that `reply` answers.
    pub(super) fn handle_reply(
        &mut self,
        server: usize,
        reply: &Reply,
        now: Instant,
    ) -> Option<Arc<Call>> {
        self.note_token(reply.highest_token);
        self.first_reply_at.get_or_insert(now);
        // Rule 17: for so long, its address may still lead others to the old primary.
        let is_promoted =
            reply.kind == ServerKind::Promoted && self.keeps(Rule::SettlingAfterPromotion);
        let (shared_for, timing) = (self.longest_lease * is_promoted.into(), self.timing());
        self.servers[server].handle_reply(reply, shared_for, timing, now)
    }

    /// Rule 12: when a group's Sentinels will have named its primary for this long.
    pub(super) fn is_steady_at(&self, server: usize, settling: Duration) -> Instant {
        let since =
            self.servers[server].named_since().filter(|_| self.keeps(Rule::SteadyWitnesses));
        since.map(|since| since + settling).unwrap_or_default()
    }

    /// Rules 1 and 12: when a server's vote can count.
    pub(super) fn settles_at(&self, server: usize, settling: Duration) -> Instant {
        self.servers[server].settles_at(settling).max(self.is_steady_at(server, settling))
    }

    pub(super) fn note_token(&mut self, token: u64) {
        self.highest_token = self.highest_token.max(token);
    }

    pub(super) fn note_lease(&mut self, lease: Duration) {
        if self.keeps(Rule::LongestLease) {
            self.longest_lease = self.longest_lease.max(lease);
        }
    }

    /// Rule 18: a server that is still being dialled may show a leader with another list.
    pub(super) fn has_heard_all_at(&self) -> Instant {
        let first_reply_at =
            self.first_reply_at.filter(|_| self.health.contains(&Health::Connecting));
        first_reply_at.map(|at| at + self.timing().first_hearing()).unwrap_or_default()
    }

    /// Call it as soon as a server has answered or failed. True when that changed anything.
    pub(super) fn update_health(&mut self) -> bool {
        let mut changed = false;
        for server in 0..self.servers.len() {
            let health = self.present_health(server);
            if health != self.health[server] {
                (self.health[server], changed) = (health.clone(), true);
                self.outputs.push_back(Output::HealthChanged { server, health });
            }
        }
        let is_up = |server: &usize| matches!(self.health[*server], Health::Up { .. });
        self.up = (0..self.servers.len()).filter(is_up).collect();
        changed
    }

    fn present_health(&self, index: usize) -> Health {
        let server = &self.servers[index];
        let is_same = |other: &Server| other.is_answering() && other.run_id == server.run_id;
        match self.servers[..index].iter().position(is_same) {
            Some(first) if server.is_answering() => Health::SameAs(first),
            _ => server.health(self.timing()),
        }
    }

    pub(super) fn servers_up(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        self.up.iter()
    }

    pub(super) fn names<'a>(&'a self, candidacy: &'a Candidacy) -> Names<'a> {
        let party = if candidacy.is_for_site() { &*candidacy.site } else { &self.values.process };
        Names { party, site: &candidacy.site, identity: &self.config.identity }
    }

    pub(super) fn new_claim(&mut self, candidacy: &Candidacy) -> Claim {
        Claim {
            value: (*self.values.next_with(candidacy.declared)).into(),
            token: 0,
            lease: self.timing().lease,
            failover: candidacy.failover,
            fingerprint: self.config.fingerprint.clone(),
            site: candidacy.site.clone(),
            identity: self.config.identity.clone(),
        }
    }

    pub(super) fn new_round(&mut self, awaited: ServerSet) -> Round {
        Round::new(self.new_round_id(), self.quorum, awaited)
    }

    pub(super) fn new_round_id(&mut self) -> RoundId {
        self.last_round += 1;
        RoundId(self.last_round)
    }

    /// Starts a round that asks every server that is up.
    pub(super) fn broadcast(
        &mut self,
        election: &ElectionName,
        action: impl Fn(&Self, usize) -> Action,
    ) -> Round {
        let round = self.new_round(self.up);
        for server in round.awaited().iter() {
            self.send(server, election, action(self, server), Some(round.id));
        }
        round
    }

    pub(super) fn send(
        &mut self,
        server: usize,
        election: &ElectionName,
        action: Action,
        round: Option<RoundId>,
    ) {
        self.servers[server].send(Request { election: election.clone(), action, round });
    }
}

/// Random values that never repeat, here or on another node. The scripts know our keys by this form.
#[derive(Debug)]
pub(super) struct Values {
    pub(super) process: String,
    issued: u64,
}

impl Values {
    pub(super) fn next_epoch(&mut self) -> Epoch {
        (*self.next_with(Declared::default())).into()
    }

    fn next_with(&mut self, declared: Declared) -> String {
        self.issued += 1;
        format!("{}-{}{:x}", self.process, declared.digits(), self.issued)
    }
}
