//! A leader's term: its deadline (rule 4), renewals (rule 5) and re-seeds (rule 6).

use super::attempt::Attempt;
use super::context::{Context, Rule};
use super::fingerprint::Fingerprint;
use super::message::{Action, Answer, Claim, Record, TransferRecord, Version};
use super::output::Output;
use super::quorum_view::QuorumView;
use super::round::{Outcome, Round};
use super::server::Health;
use super::term_state::Origin;
use super::time::{Instant, Now, Timing};
use crate::base::failover::Failover;
use crate::base::names::ElectionName;

#[derive(Debug)]
struct Renewal {
    round: Round,
    started: Instant,
    /// Rules 12 and 17: earlier than that, if a server was last named before.
    counts_from: Instant,
    token: u64,
    fingerprint: Fingerprint,
}

#[derive(Debug)]
pub(super) struct Term {
    /// Its token is the newest that was proposed; a renewal confirms it.
    pub(super) claim: Claim,
    pub(super) confirmed_token: u64,
    /// The soonest failover that a majority may have stored, while a change is unconfirmed.
    pub(super) soonest_failover: Option<Failover>,
    pub(super) deadline: Instant,
    pub(super) outwaited_transfer: u64,
    pub(super) asked_by: Option<TransferRecord>,
    pub(super) origin: Origin,
    pub(super) renews_at: Instant,
    /// Rule 18: the list of its last round. Until that is the present one, the old one counts too.
    pub(super) stored_list: Fingerprint,
    promised_until: Instant,
    batch: u64,
    /// Oldest first. They overlap when servers take longer than the interval to answer.
    renewals: Vec<Renewal>,
}

impl Term {
    pub(super) fn new(attempt: &Attempt, timing: Timing, batch: u64) -> Self {
        Self {
            claim: attempt.claim.clone(),
            confirmed_token: attempt.claim.token,
            soonest_failover: attempt.claim.failover,
            deadline: timing.deadline(attempt.counts_from),
            outwaited_transfer: attempt.outwaited_transfer,
            asked_by: None,
            origin: Origin::default(),
            // Rule 18: a candidate with another list must soon see it on the other servers too.
            renews_at: match attempt.is_first && attempt.refused.len() > 0 {
                true => attempt.started,
                false => timing.renews_at(attempt.started, batch),
            },
            stored_list: attempt.claim.fingerprint.clone(),
            promised_until: attempt.promised_until,
            batch,
            renewals: Vec::new(),
        }
    }

    pub(super) fn is_over(&self, context: &Context, now: Instant) -> bool {
        now >= self.deadline && context.keeps(Rule::NoResuming)
    }

    /// Whether a higher token leaves it no majority. That takes a broken assumption, such as one
    /// address that led to two servers.
    pub(super) fn is_outranked(&self, context: &Context, views: &QuorumView, now: Instant) -> bool {
        let is_lost = |server: &usize| {
            matches!(context.health[*server], Health::Up { .. })
                && views.server(*server).outranks(&self.claim, now)
        };
        // With another list, it may need none of our other servers.
        let leads_beside_us = |server: usize| {
            let view = views.server(server);
            is_lost(&server)
                && view.was_renewed
                && view.claim().is_some_and(|claim| !context.has_list_of(claim))
        };
        !context.quorum.is_met(context.listed().filter(|server| !is_lost(server)))
            || context.listed().any(leads_beside_us)
    }

    /// When it next renews, or ends.
    pub(super) fn wakes_at(&self, now: Instant) -> Option<Instant> {
        [self.renews_at, self.deadline].into_iter().filter(|at| *at > now).min()
    }

    /// Proposes a higher token, and maybe a new failover. The next renewal that succeeds confirms both.
    pub(super) fn mint(&mut self, failover: Option<Failover>, now: Now) -> u64 {
        self.claim.failover = failover.or(self.claim.failover);
        self.soonest_failover = self.soonest_failover.min(self.claim.failover);
        self.claim.token = now.token_above(self.claim.token);
        self.renews_at = now.instant;
        self.claim.token
    }

    pub(super) fn renew(
        &mut self,
        context: &mut Context,
        views: &QuorumView,
        election: &ElectionName,
        now: Instant,
    ) {
        let (Claim { value, token, .. }, failover) = (&self.claim, self.stored_failover(now));
        let round = context.broadcast(election, |_, _| Action::Renew {
            value: value.clone(),
            token: *token,
            failover,
            mints: *token != self.confirmed_token,
        });
        self.renews_at = context.timing().renews_at(now, self.batch);
        let (token, fingerprint) = (*token, self.claim.fingerprint.clone());
        self.renewals.push(Renewal { round, started: now, counts_from: now, token, fingerprint });
        self.conclude(context, views, election, self.renewals.len() - 1, now);
    }

    /// Rule 10: someone who is cut off may still count on the record that this term replaced.
    fn stored_failover(&self, now: Instant) -> Option<Failover> {
        let promised = Failover::After(self.promised_until.since(now + self.claim.lease));
        self.claim.failover.map(|own| own.max(promised))
    }

    pub(super) fn handle_answer(
        &mut self,
        context: &mut Context,
        views: &QuorumView,
        answer: Answer<'_>,
        now: Instant,
    ) {
        let request = answer.request;
        // A renewal leaves a record's fingerprint as it was.
        let has_old_list = |record: &Record| record.claim.fingerprint != self.claim.fingerprint;
        // Also after its round has ended: a restarted server is often the last to answer.
        // A re-seed is tried again, or a rival that renews at the same instants would foil each one.
        if let Action::Renew { value, .. } | Action::Reseed { claim: Claim { value, .. }, .. } =
            &request.action
            && let Some((reply, shown)) = answer.reply
            && *value == self.claim.value
            && (!shown.done || shown.record.as_ref().is_some_and(has_old_list))
            && shown.unreadable.is_none()
            && !views.server(answer.server).outranks(&self.claim, now)
            && (now < self.deadline || !context.keeps(Rule::ReseedInTime))
        {
            let over = Version::of(&reply.epoch, shown.record.as_ref());
            let claim = Claim { failover: self.stored_failover(now), ..self.claim.clone() };
            let reseed = Action::Reseed { claim, over };
            context.send(answer.server, &request.election, reseed, request.round);
        } else if !self.is_over(context, now)
            && let Some(index) =
                self.renewals.iter().position(|r| Some(r.round.id) == request.round)
        {
            // Rule 17. Our record on the server that the address led to before lapses at our deadline.
            let alone_at = context.servers[answer.server].stands_alone_at(context.longest_lease);
            let counts = alone_at < self.deadline || !context.keeps(Rule::ReseedAfterMove);
            let (renewal, granted) =
                (&mut self.renewals[index], answer.granted().filter(|_| counts));
            renewal.round.count_as(answer, granted.map(|reply| &reply.run_id));
            if let Some(named) = granted.and_then(|reply| reply.named)
                && context.keeps(Rule::FreshWitnesses)
            {
                renewal.counts_from = renewal.counts_from.min(named.at);
            }
            self.conclude(context, views, &request.election, index, now);
        }
    }

    fn conclude(
        &mut self,
        context: &mut Context,
        views: &QuorumView,
        election: &ElectionName,
        index: usize,
        now: Instant,
    ) {
        let Renewal { ref round, started, counts_from, token, ref fingerprint } =
            self.renewals[index];
        let is_stored = *fingerprint == self.stored_list;
        match round
            .outcome_with(|servers| is_stored || views.other_lists.are_met_by(context, servers))
        {
            Outcome::Open => {}
            Outcome::Lost => {
                self.renewals.remove(index);
                context.outputs.push_back(Output::RenewalFailed);
            }
            Outcome::Won => {
                self.stored_list.clone_from(fingerprint);
                // Older rounds have nothing to add.
                self.renewals.drain(..=index);
                self.confirmed_token = token;
                self.deadline = self.deadline.max(context.timing().deadline(counts_from));
                if token == self.claim.token {
                    self.soonest_failover = self.claim.failover;
                }
                context.outputs.push_back(Output::Renewed {
                    election: election.clone(),
                    term: self.claim.value.clone(),
                    token,
                    deadline: self.deadline,
                    took: now.since(started),
                });
            }
        }
    }
}
