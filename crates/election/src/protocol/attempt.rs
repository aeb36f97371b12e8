//! One try at becoming leader: a round of votes (rule 2), then a round of commits (rule 3).

use std::time::Duration;

use super::candidacy::Candidacy;
use super::context::{Context, Rule};
use super::message::{Action, Answer, Claim};
use super::other_lists::OtherLists;
use super::quorum_view::QuorumView;
use super::round::{Outcome, Round};
use super::server_set::ServerSet;
use super::time::{Instant, Now};
use crate::base::names::{ElectionName, Epoch};

#[derive(Debug)]
pub(super) struct Attempt {
    pub(super) claim: Claim,
    pub(super) started: Instant,
    /// Rule 17: earlier than that, if a server's address was last dialled before.
    pub(super) counts_from: Instant,
    /// Rule 10: until when the records that it replaces keep other sites out.
    pub(super) promised_until: Instant,
    settling: Duration,
    pub(super) outwaited_transfer: u64,
    pub(super) gives_up_at: Instant,
    /// Rule 18: it hears every server's vote, because one with another list may be starting too.
    pub(super) is_first: bool,
    /// Failed attempts in a row before this one.
    failures: u32,
    ticket: u64,
    asked: ServerSet,
    /// The servers on which its vote replaces its site's hold.
    held: ServerSet,
    /// These hold no vote to give back.
    pub(super) refused: ServerSet,
    /// The servers that have voted, each with the epoch that it voted in.
    votes: Vec<(usize, Epoch)>,
    /// The other lists of servers that it knew of when it decided to try.
    other_lists: OtherLists,
    round: Round,
}

impl Attempt {
    pub(super) fn start(
        context: &mut Context,
        election: &ElectionName,
        candidacy: &Candidacy,
        views: &QuorumView,
        ticket: u64,
        failures: u32,
        now: Instant,
    ) -> Self {
        let claim = context.new_claim(candidacy);
        let round = context.broadcast(election, |context, server| {
            views.vote(context, server, (candidacy, &claim), ticket, now)
        });
        let is_held = |server: &usize| views.server(*server).own_hold(candidacy, now).is_some();
        let (is_first, timing) = (!context.has_seen_term && failures == 0, context.timing());
        Self {
            is_first,
            claim,
            started: now,
            counts_from: now,
            promised_until: views.promised_until(context, candidacy, now),
            settling: views.settling(context, candidacy),
            outwaited_transfer: views.outwaited_transfer(context, candidacy),
            held: context.servers_up().filter(is_held).collect(),
            gives_up_at: now + timing.reply_timeout(),
            failures,
            ticket,
            asked: round.awaited(),
            refused: ServerSet::default(),
            votes: Vec::new(),
            other_lists: OtherLists::default(),
            round,
        }
    }

    /// `Won` means elected.
    pub(super) fn handle_answer(
        &mut self,
        context: &mut Context,
        views: &QuorumView,
        answer: Answer<'_>,
        now: Now,
    ) -> Outcome {
        if now.instant >= context.timing().deadline(self.counts_from) {
            return Outcome::Lost;
        }
        if answer.request.round != Some(self.round.id) {
            return Outcome::Open;
        }
        if matches!(answer.request.action, Action::Commit { .. }) {
            self.count_commit(context, answer);
            return self.outcome(context, &self.other_lists);
        }
        self.round.count(answer);
        if let Some((reply, shown)) = answer.reply {
            if shown.done {
                self.votes.push((answer.server, reply.epoch.clone()));
            } else {
                self.refused.insert(answer.server);
            }
            if !shown.done && (shown.record.is_some() || !shown.queue.is_empty()) {
                // The vote may be split, with the deciding server silent. Don't wait long for it.
                self.gives_up_at =
                    self.gives_up_at.min(now.instant + self.few_round_trips(now.instant));
            }
        }
        match self.outcome(context, &views.other_lists) {
            Outcome::Won if self.is_first && self.round.awaited().len() > 0 => {
                self.gives_up_at =
                    self.gives_up_at.min(now.instant + context.timing().first_hearing());
                Outcome::Open
            }
            Outcome::Won if context.keeps(Rule::CommitRound) => {
                self.other_lists.clone_from(&views.other_lists);
                self.commit(context, &answer.request.election, now);
                Outcome::Open
            }
            other => other,
        }
    }

    fn count_commit(&mut self, context: &Context, answer: Answer<'_>) {
        let is_steady = context.is_steady_at(answer.server, self.settling) <= self.started;
        let granted = answer.granted().filter(|_| is_steady);
        self.round.count_as(answer, granted.map(|reply| &reply.run_id));
        if let Some(named) = granted.and_then(|reply| reply.named) {
            self.counts_from = self.counts_from.min(named.at);
        }
    }

    fn outcome(&self, context: &Context, other_lists: &OtherLists) -> Outcome {
        self.round.outcome_with(|servers| other_lists.are_met_by(context, servers))
    }

    /// Only the votes that are in by now count: at this instant they all stand together.
    /// The other servers get the commit too, so that their records show the token.
    fn commit(&mut self, context: &mut Context, election: &ElectionName, now: Now) {
        self.claim.token = now.token_above(context.highest_token);
        self.gives_up_at = self.started + context.timing().reply_timeout();
        let has_voted = |server: usize| self.votes.iter().any(|(voter, _)| *voter == server);
        let counted = (self.asked.iter())
            .filter(|server| has_voted(*server) || !context.keeps(Rule::EarlyVotes))
            .filter(|server| context.servers[*server].is_answering());
        self.round = context.new_round(counted.collect());
        for server in self.asked.iter() {
            let vote = self.votes.iter().find(|(voter, _)| *voter == server);
            let action = Action::Commit {
                value: self.claim.value.clone(),
                token: self.claim.token,
                epoch: vote.map_or(&context.servers[server].epoch, |(_, epoch)| epoch).clone(),
                ticket: self.ticket,
            };
            context.send(server, election, action, Some(self.round.id));
        }
        if self.round.outcome() == Outcome::Lost {
            self.gives_up_at = now.instant;
        }
    }

    /// Gives the votes back, and returns when to try again.
    pub(super) fn abandon(
        &self,
        context: &mut Context,
        election: &ElectionName,
        now: Instant,
    ) -> Instant {
        for server in self.asked.iter().filter(|server| !self.refused.has(*server)) {
            // Rule 10. Were every vote to leave a reservation, sites that split would block each other.
            let reserves = self.held.has(server) || self.claim.token > 0;
            let reserves = reserves && context.keeps(Rule::Reservation);
            let value = self.claim.value.clone();
            context.send(server, election, Action::Release { value, reserves }, None);
        }
        let window = self.few_round_trips(now).min(context.timing().longest_pause());
        now + window.mul_f64(context.jitter.f64())
    }

    /// Doubles with each failure, so that a crowd thins out and a slow server is heard in the end.
    fn few_round_trips(&self, now: Instant) -> Duration {
        (now.since(self.started) * 2 + Duration::from_millis(1)) * (1 << self.failures.min(12))
    }
}
