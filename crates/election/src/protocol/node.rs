//! One process's part in all its elections: it routes each input to a candidate, and keeps the timers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::candidacy::Candidacy;
use super::candidate::Candidate;
use super::context::{Config, Context};
use super::marks::MarkRound;
use super::message::{Action, Answer, Call, CallerId, Mark, Reply, RoundId, Step};
use super::output::{Output, Rival, TermEnd};
use super::quorum::Leaving;
use super::releases::Releases;
use super::server::Health;
use super::sweeper::Sweeper;
use super::term_state::Hold;
use super::time::{Instant, Now};
use super::transfer::requester::{Precedence, Requester};
use crate::base::failover::Failover;
use crate::base::names::{ElectionName, Identity, Party, TermId};

#[derive(Debug)]
pub(crate) struct Node {
    pub(super) context: Context,
    pub(super) candidates: HashMap<ElectionName, Box<Candidate>>,
    /// Each election's next timeout, sorted by time and then by its candidate's number.
    timers: BTreeMap<(Instant, u64), ElectionName>,
    candidates_made: u64,
    releases: Releases,
    marks: BTreeMap<RoundId, MarkRound>,
    pub(super) sweepers: Vec<Sweeper>,
    pub(super) leaving: Option<Leaving>,
    /// When the server that is leaving is removed, if it stays down.
    pub(super) removes_at: Option<Instant>,
}

impl Node {
    pub(crate) fn new(config: Config) -> Self {
        Self {
            candidates: HashMap::default(),
            timers: BTreeMap::new(),
            candidates_made: 0,
            releases: Releases::default(),
            marks: BTreeMap::new(),
            sweepers: (0..config.servers).map(|_| Sweeper::default()).collect(),
            leaving: None,
            removes_at: None,
            context: Context::new(config),
        }
    }

    /// Follows an election. With a candidacy, it also stands in it until it is next elected.
    pub(super) fn follow(
        &mut self,
        election: &ElectionName,
        candidacy: Option<Candidacy>,
        now: Now,
    ) {
        let servers = self.context.servers.len();
        self.candidates.entry(election.clone()).or_insert_with(|| {
            self.candidates_made += 1;
            Box::new(Candidate::new(election.clone(), self.candidates_made - 1, servers))
        });
        self.with_candidate(election, now, |candidate, context| {
            candidate.set_candidacy(context, candidacy, now.instant);
        });
    }

    /// Makes a candidate give `Refused`, once, if it finds that it would have to wait for a
    /// holder or for servers. It still waits out a dead holder's record, and for servers to settle.
    pub(super) fn ask_for_refusal(&mut self, election: &ElectionName, now: Now) {
        self.with_candidate(election, now, |candidate, context| candidate.ask_for_refusal(context));
    }

    /// Asks each server how an election stands, whatever it has said lately.
    pub(super) fn poll(&mut self, election: &ElectionName, now: Now) {
        self.with_candidate(election, now, |candidate, _| candidate.views.poll_soon());
    }

    /// Asks the leader of an election that is followed to step down. `to` may be empty.
    pub(super) fn transfer(
        &mut self,
        election: &ElectionName,
        to: Party,
        precedence: Precedence,
        now: Now,
    ) {
        self.with_candidate(election, now, |candidate, context| {
            candidate.set_requester(context, Some(Requester::new(context, to, precedence, now)));
        });
    }

    pub(super) fn stop_transfer(&mut self, election: &ElectionName, now: Now) {
        self.with_candidate(election, now, |candidate, context| {
            candidate.set_requester(context, None)
        });
    }

    /// Gives back any votes, and its place in the queues. A term is not released; it lapses.
    pub(super) fn forget(&mut self, election: &ElectionName, now: Now) {
        if let Some(mut candidate) = self.candidates.remove(election) {
            let campaign = candidate.campaign_in_progress();
            candidate.set_candidacy(&mut self.context, None, now.instant);
            candidate.set_requester(&mut self.context, None);
            if let Some(wakes_at) = candidate.wakes_at {
                self.timers.remove(&(wakes_at, candidate.number));
            }
            self.end_slot_attempt(campaign, now);
        }
    }

    /// Proposes a new token for a term that goes on, and maybe a new failover. They are good once
    /// `Renewed` shows that token, or a higher one.
    pub(crate) fn mint(
        &mut self,
        election: &ElectionName,
        term: &TermId,
        failover: Option<Failover>,
        now: Now,
    ) -> Option<u64> {
        self.with_candidate(election, now, |candidate, _| {
            Some(candidate.term().filter(|it| it.claim.value == *term)?.mint(failover, now))
        })?
    }

    /// Ends a term, and leaves its records to lapse.
    pub(crate) fn abandon(&mut self, election: &ElectionName, term: &TermId, now: Now) {
        self.with_candidate(election, now, |it, context| {
            it.end_term(context, term, TermEnd::Abandoned)
        });
    }

    /// Rule 7. The term may have expired already. Only a site's term can leave a reservation.
    pub(crate) fn release(
        &mut self,
        election: &ElectionName,
        term: &TermId,
        reserves: bool,
        now: Now,
    ) {
        self.releases.start(&mut self.context, (election, term), reserves, now.instant);
        let end = TermEnd::Released { reserves };
        self.with_candidate(election, now, |it, context| it.end_term(context, term, end));
    }

    /// Rule 16. It writes `new`, or else looks for a mark of the tick that began at `tick_ms`.
    pub(super) fn mark(
        &mut self,
        election: &ElectionName,
        tick_ms: u64,
        new: Option<Mark>,
        now: Now,
    ) -> RoundId {
        let round = MarkRound::start(&mut self.context, election, tick_ms, new, now);
        let id = round.id();
        self.track_mark(round);
        id
    }

    /// For a test of any attempt but a process's first.
    #[cfg(test)]
    pub(crate) fn pretend_to_have_seen_a_term(&mut self) {
        self.context.has_seen_term = true;
    }

    pub(crate) fn health(&self) -> &[Health] {
        &self.context.health
    }

    /// For how long anyone has watched a server keep its data.
    pub(crate) fn settled_for(&self, server: usize) -> Duration {
        self.context.servers[server].settled
    }

    /// Whether no process counts another primary for this server's vote now.
    pub(crate) fn is_sole_voter(&self, server: usize, now: Instant) -> bool {
        self.context.health[server] == Health::Up { settled: true }
            && self.context.servers[server].is_confirmed(now, self.context.timing())
    }

    /// The longest that any of its elections needs a server to have kept its data.
    pub(crate) fn settling(&self) -> Duration {
        let needs = self.candidates.values().map(|it| it.settling(&self.context));
        needs.fold(self.context.longest_lease, Duration::max)
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.context.config.identity
    }

    /// How each of its random values starts.
    pub(crate) fn process(&self) -> &str {
        &self.context.values.process
    }

    /// The term that it leads the election in, unless that term's deadline has passed.
    pub(super) fn term(&mut self, election: &ElectionName, now: Now) -> Option<&TermId> {
        let term = self.candidates.get_mut(election)?.term()?;
        (now.instant < term.deadline).then_some(&term.claim.value)
    }

    /// The leader, if that is another process.
    pub(crate) fn rival(&self, election: &ElectionName) -> Option<&Rival> {
        self.candidates.get(election)?.rival.as_ref()
    }

    pub(crate) fn hold(&self, election: &ElectionName) -> Option<&Hold> {
        self.candidates.get(election)?.hold.as_ref()
    }

    /// When a candidate that waits will try, unless the leader renews first.
    pub(crate) fn attempts_at(&self, election: &ElectionName) -> Option<Instant> {
        self.candidates.get(election)?.attempts_at
    }

    pub(crate) fn has_quorum(&self) -> bool {
        self.context.has_quorum()
    }

    /// Whether some release, mark, or returned vote, place or transfer, has yet to be answered.
    pub(crate) fn is_releasing(&self) -> bool {
        let mut servers = self.context.servers.iter();
        let steps = [Step::Release, Step::Leave, Step::Transfer, Step::Mark];
        self.releases.due_at().is_some()
            || servers.any(|server| steps.iter().any(|step| server.has_pending(*step)))
    }

    /// The server counts as up once it has shown every election, and then answered a probe.
    pub(crate) fn handle_connected(&mut self, server: usize) {
        self.context.servers[server].handle_connected();
        for election in &self.elections() {
            let round = self.context.new_round_id();
            self.context.send(server, election, Action::Observe, Some(round));
        }
        self.context.servers[server].send_bare(Step::Probe);
    }

    /// Any failure ends a connection, and with it every call on it.
    pub(crate) fn handle_disconnected(&mut self, server: usize, reason: Arc<str>, now: Now) {
        self.sweepers[server] = Sweeper::default();
        let unanswered = self.context.servers[server].handle_disconnected(reason);
        let health_changed = self.context.update_health();
        for request in &unanswered {
            self.handle_answer(Answer { server, request, reply: None }, now);
        }
        if health_changed {
            self.advance(self.elections(), now);
        }
    }

    /// `reply` answers the server's oldest open call.
    pub(crate) fn handle_reply(&mut self, server: usize, reply: &Reply, now: Now) {
        let was_answering = self.context.servers[server].is_answering();
        let Some(call) = self.context.handle_reply(server, reply, now.instant) else { return };
        let health_changed = self.context.update_health();
        for (request, shown) in call.requests.iter().zip(&reply.elections) {
            self.handle_answer(Answer { server, request, reply: Some((reply, shown)) }, now);
        }
        match call.step {
            Step::Sample => self.sweepers[server].handle_sample(&self.context, reply, now.instant),
            Step::Probe if !was_answering => {
                self.sweepers[server] = Sweeper::start(&self.context, now.instant);
                // It may have come back empty, or be the one that a failing renewal lacks.
                for term in self.candidates.values_mut().filter_map(|candidate| candidate.term()) {
                    term.renews_at = now.instant;
                }
            }
            _ => {}
        }
        if health_changed {
            self.advance(self.elections(), now);
        }
    }

    /// Rule 8.
    pub(crate) fn handle_notice(&mut self, server: usize, notice: &Reply, now: Now) {
        // Channels span a server's databases, so another epoch may be someone else's.
        if notice.epoch != self.context.servers[server].epoch {
            return;
        }
        self.context.note_token(notice.highest_token);
        for shown in &notice.elections {
            self.with_candidate(&shown.election, now, |candidate, context| {
                candidate.views.handle_observation(context, server, (notice, shown), now.instant);
            });
        }
    }

    pub(crate) fn handle_timeout(&mut self, now: Now) {
        self.follow_leaving(now);
        self.releases.handle_timeout(&mut self.context, now.instant);
        let due = self.timers.iter().take_while(|((at, _), _)| *at <= now.instant);
        let due = due.map(|(_, election)| election.clone()).collect();
        self.advance(due, now);
        for (index, sweeper) in self.sweepers.iter_mut().enumerate() {
            sweeper.handle_timeout(&mut self.context, index, now.instant);
        }
        let timing = self.context.timing();
        for server in &mut self.context.servers {
            if server.probe_at(timing).is_some_and(|at| at <= now.instant) {
                server.send_bare(Step::Probe);
            }
        }
    }

    /// When to call `handle_timeout`. Ask after `poll_call` has given all it has.
    pub(crate) fn poll_timeout(&self) -> Option<Instant> {
        let probes =
            self.context.servers.iter().filter_map(|server| server.probe_at(self.context.timing()));
        let sweeps = self.sweepers.iter().filter_map(|sweeper| sweeper.due_at);
        let candidates = self.timers.keys().next().map(|(at, _)| *at);
        let others = [candidates, self.removes_at, self.releases.due_at()];
        others.into_iter().flatten().chain(probes).chain(sweeps).min()
    }

    pub(crate) fn poll_call(&mut self, server: usize, now: Now) -> Option<Arc<Call>> {
        let Context { servers, values, config, .. } = &mut self.context;
        servers[server].poll_call(now.instant, config.timing, || values.next_epoch())
    }

    pub(crate) fn poll_output(&mut self) -> Option<Output> {
        self.context.outputs.pop_front()
    }

    fn handle_answer(&mut self, answer: Answer<'_>, now: Now) {
        self.releases.handle_answer(&mut self.context, answer);
        if let Some(mut round) = answer.request.round.and_then(|id| self.marks.remove(&id)) {
            round.count(&self.context, answer, now);
            self.track_mark(round);
        }
        self.with_candidate(&answer.request.election, now, |candidate, context| {
            candidate.handle_answer(context, answer, now);
        });
    }

    fn track_mark(&mut self, round: MarkRound) {
        match round.outcome(&self.context) {
            Some(outcome) => self.context.outputs.push_back(Output::Marked {
                round: round.id(),
                election: round.election,
                outcome,
            }),
            None => _ = self.marks.insert(round.id(), round),
        }
    }

    /// Lets a campaign try its other slots.
    fn end_slot_attempt(&mut self, campaign: Option<CallerId>, now: Now) {
        if let Some(campaign) = campaign {
            let held_back = self.context.slot_attempts.end(campaign);
            self.advance(held_back, now);
        }
    }

    /// Sorted, so that a run replays.
    pub(super) fn elections(&self) -> Vec<ElectionName> {
        let mut elections: Vec<_> = self.candidates.keys().cloned().collect();
        elections.sort_unstable();
        elections
    }

    pub(super) fn advance(&mut self, elections: Vec<ElectionName>, now: Now) {
        for election in elections {
            self.with_candidate(&election, now, |_, _| ());
        }
    }

    /// Every change to a candidate goes through here, which then lets it act and sets its timer.
    fn with_candidate<T>(
        &mut self,
        election: &ElectionName,
        now: Now,
        change: impl FnOnce(&mut Candidate, &mut Context) -> T,
    ) -> Option<T> {
        let candidate = self.candidates.get_mut(election)?;
        let campaign = candidate.campaign_in_progress();
        let result = change(candidate, &mut self.context);
        let wakes_at = candidate.advance(&mut self.context, now.instant);
        if wakes_at != candidate.wakes_at {
            if let Some(old) = std::mem::replace(&mut candidate.wakes_at, wakes_at) {
                self.timers.remove(&(old, candidate.number));
            }
            self.timers
                .extend(wakes_at.map(|at| ((at, candidate.number), candidate.election.clone())));
        }
        let ended = campaign.filter(|_| candidate.campaign_in_progress() != campaign);
        self.end_slot_attempt(ended, now);
        Some(result)
    }
}
