//! A node's part in one election: it waits, attempts, leads, and waits again.

use std::time::Duration;

use super::attempt::Attempt;
use super::candidacy::{Candidacy, Names};
use super::context::{Context, Rule};
use super::message::{Answer, CallerId, Claim, RoundId};
use super::output::{Output, Rival, TermEnd};
use super::queue::QueueEntry;
use super::quorum_view::QuorumView;
use super::round::Outcome;
use super::server::MAX_REQUESTS_PER_CALL;
use super::term::Term;
use super::term_state::{Hold, RivalEnd, TermState};
use super::time::{Instant, Now};
use super::transfer::candidate as transfer;
use super::transfer::requester::Requester;
use crate::base::names::{ElectionName, TermId};

#[derive(Debug)]
enum Phase {
    Waiting,
    Attempting(Attempt),
    Leading(Term),
}

#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) election: ElectionName,
    /// The order in which the node made its candidates. It picks the batch of their renewals.
    pub(super) number: u64,
    pub(super) views: QuorumView,
    /// Set while it wants to be elected.
    candidacy: Option<Candidacy>,
    phase: Phase,
    /// The campaign that the last attempt was for, if that stands in several slots.
    campaign: Option<CallerId>,
    queue_entry: QueueEntry,
    /// Set while someone would rather hear a refusal than wait. It dates the question.
    refusal_asked: Option<RoundId>,
    /// Set once it has told of another list of servers: whether that list keeps it out.
    told_of_list: Option<bool>,
    failures: u32,
    retries_at: Instant,
    /// When it last expected its next attempt. It is only shown.
    pub(super) attempts_at: Option<Instant>,
    pub(super) rival: Option<Rival>,
    rival_end: Option<RivalEnd>,
    pub(super) hold: Option<Hold>,
    /// The hold as it was when the last attempt began.
    hold_before: Option<Hold>,
    requester: Option<Requester>,
    /// Its entry among the node's timers.
    pub(super) wakes_at: Option<Instant>,
}

impl Candidate {
    pub(super) fn new(election: ElectionName, number: u64, servers: usize) -> Self {
        Self {
            election,
            number,
            views: QuorumView::new(servers),
            candidacy: None,
            phase: Phase::Waiting,
            campaign: None,
            queue_entry: QueueEntry::default(),
            refusal_asked: None,
            told_of_list: None,
            failures: 0,
            retries_at: Instant::default(),
            attempts_at: None,
            rival: None,
            rival_end: None,
            hold: None,
            hold_before: None,
            requester: None,
            wakes_at: None,
        }
    }

    pub(super) fn set_candidacy(
        &mut self,
        context: &mut Context,
        candidacy: Option<Candidacy>,
        now: Instant,
    ) {
        if let Phase::Attempting(attempt) = &self.phase
            && candidacy != self.candidacy
        {
            attempt.abandon(context, &self.election, now);
            self.phase = Phase::Waiting;
        }
        if candidacy.as_ref().is_none_or(Candidacy::is_for_site) {
            self.queue_entry.leave(context, &self.election);
            self.refusal_asked = None;
        }
        let priority = |candidacy: &Option<Candidacy>| Some(candidacy.as_ref()?.declared.priority);
        if priority(&candidacy) != priority(&self.candidacy) {
            self.queue_entry.leave(context, &self.election);
        }
        self.candidacy = candidacy;
    }

    /// The campaign that is trying this slot, or has won it (rule 15).
    pub(super) fn campaign_in_progress(&self) -> Option<CallerId> {
        self.campaign.filter(|_| !matches!(self.phase, Phase::Waiting))
    }

    pub(super) fn set_requester(&mut self, context: &mut Context, requester: Option<Requester>) {
        if let Some(old) = std::mem::replace(&mut self.requester, requester) {
            old.stop(context, &self.election, &self.views);
        }
    }

    /// For a server that joins the list, or has left it.
    pub(super) fn forget_server(&mut self, server: usize) {
        self.views.forget_server(server);
        self.queue_entry.forget_server(server);
        self.requester.iter_mut().for_each(|requester| requester.forget_server(server));
    }

    pub(super) fn ask_for_refusal(&mut self, context: &mut Context) {
        self.refusal_asked = Some(context.new_round_id());
        self.views.poll_soon();
    }

    /// The longest that a server must have kept its data, for it or for those that it has seen hold.
    pub(super) fn settling(&self, context: &Context) -> Duration {
        let own = self.candidacy.as_ref().map(|candidacy| self.views.settling(context, candidacy));
        own.unwrap_or(self.views.longest_hold)
    }

    pub(super) fn term(&mut self) -> Option<&mut Term> {
        match &mut self.phase {
            Phase::Leading(term) => Some(term),
            _ => None,
        }
    }

    /// Stops renewing and re-seeding, if `term` is the present one.
    pub(super) fn end_term(&mut self, context: &mut Context, term: &TermId, end: TermEnd) {
        if self.term().is_some_and(|present| present.claim.value == *term) {
            self.phase = Phase::Waiting;
            context.outputs.push_back(Output::Ended { election: self.election.clone(), end });
        }
    }

    pub(super) fn handle_answer(&mut self, context: &mut Context, answer: Answer<'_>, now: Now) {
        self.views.handle_answer(context, answer, now.instant);
        if let (Some(requester), None) = (&mut self.requester, answer.reply) {
            requester.handle_lost_request(answer.server);
        }
        self.queue_entry.handle_answer(answer);
        match &mut self.phase {
            Phase::Waiting => {}
            Phase::Leading(term) => term.handle_answer(context, &self.views, answer, now.instant),
            Phase::Attempting(attempt) => {
                match attempt.handle_answer(context, &self.views, answer, now) {
                    Outcome::Open => {}
                    Outcome::Lost => attempt.gives_up_at = now.instant,
                    Outcome::Won => {
                        context.has_seen_term = true;
                        let batch = self.number / MAX_REQUESTS_PER_CALL as u64;
                        let mut term = Term::new(attempt, context.timing(), batch);
                        term.origin.after = self.hold_before.take();
                        term.origin.rival_end = self.rival_end.take();
                        let transfer = self.views.agreed_transfer(context);
                        term.origin.was_requested =
                            transfer.is_some_and(|it| it.favours(Names::of(&term.claim)));
                        // The list may have changed during the attempt.
                        term.claim.fingerprint.clone_from(&context.config.fingerprint);
                        let mut state = TermState::until(term.claim.token, term.deadline);
                        state.origin.clone_from(&term.origin);
                        state.reads_the_clock = context.keeps(Rule::Deadline);
                        context.outputs.push_back(Output::Elected {
                            election: self.election.clone(),
                            term: term.claim.value.clone(),
                            state,
                        });
                        (self.phase, self.candidacy, self.failures) =
                            (Phase::Leading(term), None, 0);
                        // The commit has taken it out of the queues.
                        (self.queue_entry, self.refusal_asked) = (QueueEntry::default(), None);
                    }
                }
            }
        }
    }

    /// Does what is due, and returns when something next will be.
    pub(super) fn advance(&mut self, context: &mut Context, now: Instant) -> Option<Instant> {
        self.end_overdue_phase(context, now);
        self.update_rival(context, now);
        self.update_hold(context);
        let requester_wakes_at = self.advance_requester(context, now);
        let phase_wakes_at = match &mut self.phase {
            Phase::Waiting => self.wait_or_attempt(context, now),
            Phase::Attempting(attempt) => Some(attempt.gives_up_at),
            Phase::Leading(term) => {
                if term.stored_list == term.claim.fingerprint {
                    self.views.other_lists.keep_only(&term.claim.fingerprint);
                }
                if term.renews_at <= now {
                    term.renew(context, &self.views, &self.election, now);
                }
                let election = &self.election;
                let transfer = transfer::review_as_leader(context, election, &mut self.views, term);
                if term.asked_by != transfer {
                    term.asked_by.clone_from(&transfer);
                    context
                        .outputs
                        .push_back(Output::Asked { election: election.clone(), transfer });
                }
                term.wakes_at(now)
            }
        };
        let rival_lapses_at = self.rival.as_ref().map(|rival| rival.until);
        [phase_wakes_at, requester_wakes_at, rival_lapses_at].into_iter().flatten().min()
    }

    fn advance_requester(&mut self, context: &mut Context, now: Instant) -> Option<Instant> {
        let wakes_at =
            self.requester.as_mut()?.advance(context, &self.election, &mut self.views, now);
        self.requester.take_if(|requester| requester.has_ended());
        wakes_at
    }

    fn update_hold(&mut self, context: &mut Context) {
        let seen = match &self.phase {
            Phase::Leading(term) => Hold::of_term(term),
            _ => Hold::on_servers(context, &self.views),
        };
        // Its own commit is no news until it is won. A caller that stands differently once its site
        // holds would give up the attempt, and the next would not know whom it took over from.
        if let (Phase::Attempting(attempt), Some(seen)) = (&self.phase, &seen)
            && attempt.claim.token > 0
            && seen.token == attempt.claim.token
        {
            return;
        }
        let hold = Hold::merge(context, &self.views, self.hold.as_ref(), seen);
        if hold != self.hold {
            self.hold = hold;
            context.outputs.push_back(Output::Changed(self.election.clone()));
        }
    }

    fn end_overdue_phase(&mut self, context: &mut Context, now: Instant) {
        let ended = |end| Output::Ended { election: self.election.clone(), end };
        match &self.phase {
            Phase::Attempting(attempt) if attempt.gives_up_at <= now => {
                self.retries_at = attempt.abandon(context, &self.election, now);
                self.failures = self.failures.saturating_add(1);
            }
            Phase::Leading(term) if term.is_over(context, now) => {
                context.outputs.push_back(ended(TermEnd::Expired));
            }
            Phase::Leading(term) if term.is_outranked(context, &self.views, now) => {
                context.outputs.push_back(ended(TermEnd::Outranked));
            }
            _ => return,
        }
        self.phase = Phase::Waiting;
    }

    fn update_rival(&mut self, context: &mut Context, now: Instant) {
        let is_another = |claim: &Claim| !claim.value.starts_with(&context.values.process);
        let rival = match self.phase {
            Phase::Leading(_) => None,
            _ => self.views.leader(context, now, is_another),
        };
        if rival == self.rival {
            return;
        }
        if let Some(rival) = &rival {
            context.has_seen_term = true;
            self.views.other_lists.keep_only(&rival.claim.fingerprint);
            // That race is settled, so the next starts afresh.
            (self.failures, self.retries_at) = (0, now);
        }
        let ended = std::mem::replace(&mut self.rival, rival).filter(|_| self.rival.is_none());
        self.rival_end = ended.and_then(|ended| self.views.rival_end(&ended, now));
        context.outputs.push_back(Output::Changed(self.election.clone()));
    }

    fn tell_of_other_list(&mut self, context: &mut Context) {
        if self.candidacy.is_none() || !context.has_quorum() {
            return;
        }
        let other = self.views.other_lists.obstacle(context);
        let told = std::mem::replace(&mut self.told_of_list, other.as_ref().map(|it| it.keeps_out));
        if let Some(other) = other.filter(|it| told != Some(it.keeps_out)) {
            context.outputs.push_back(Output::OtherList { election: self.election.clone(), other });
        }
    }

    fn wait_or_attempt(&mut self, context: &mut Context, now: Instant) -> Option<Instant> {
        self.tell_of_other_list(context);
        let Self { election, views, queue_entry, .. } = self;
        let (mut attempts_at, mut accepts_at) = (None, None);
        if let Some(refusal) = self.refusal_asked.and_then(|asked| views.refusal(context, asked)) {
            self.refusal_asked = None;
            context.outputs.push_back(Output::Refused { election: election.clone(), refusal });
            // At once, but after whoever asked has had the chance to withdraw.
            return Some(now);
        }
        if let Some(candidacy) = &self.candidacy {
            accepts_at = transfer::accept(context, election, views, candidacy, now);
            // One that cannot win would only hold up the others.
            if context.has_quorum() && self.refusal_asked.is_none() && !candidacy.is_for_site() {
                queue_entry.keep_place(context, election, views, candidacy, now);
            }
            let open_at = views.open_at(context, candidacy, queue_entry.ticket);
            let not_before = self.retries_at.max(context.has_heard_all_at());
            attempts_at = open_at
                .map(|open| views.with_last_servers(context, candidacy, open.max(not_before), now));
            self.attempts_at = attempts_at;
            if attempts_at.take_if(|at| *at <= now).is_some()
                && candidacy.campaign.is_none_or(|it| context.slot_attempts.begin(it, election))
            {
                let attempt = Attempt::start(
                    context,
                    election,
                    candidacy,
                    views,
                    queue_entry.ticket,
                    self.failures,
                    now,
                );
                views.put_off_polls(now + context.timing().poll_interval());
                QueueEntry::remove_passed(context, election, views, candidacy);
                self.campaign = candidacy.campaign;
                let gives_up_at = attempt.gives_up_at;
                (self.phase, self.hold_before) = (Phase::Attempting(attempt), self.hold.clone());
                return Some(gives_up_at);
            }
        }
        [attempts_at, accepts_at, views.poll(context, election, now)].into_iter().flatten().min()
    }
}
