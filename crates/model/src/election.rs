//! Every step that a candidate, a server or the network can take. Rule numbers are those of
//! `docs/protocol.md`. A call may run at any later time, or never.

use stateright::{Model, Property};

use crate::bound::{Bound, Rule, Servers};
use crate::state::{
    Attempt, Calls, LEASE, List, Name, Node, Over, Phase, Record, State, WITNESSES,
};

pub struct Election {
    pub bound: Bound,
    pub without: Option<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Tick,
    LoseData { node: usize, keeps_record: bool },
    FailOver { keeps_record: bool },
    WitnessLearns(usize),
    WitnessRestarts(usize),
    MoveAddress { keeps_record: bool },
    StopOldServer,
    Candidate(usize, Move),
    Call(usize, Call, usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Start,
    Decide,
    BeginRenewal,
    GiveUp,
    Release,
    Dial(u8),
    AskWitness(usize),
    ChangeList,
    DialAddress(u8),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Vote,
    /// A commit, or a renewal.
    Extend,
    /// A renewal that is answered "not yours", which sends a re-seed on its way.
    Refusal,
    Reseed,
    Release,
}

impl Model for Election {
    type State = State;
    type Action = Step;

    fn init_states(&self) -> Vec<State> {
        let mut state = State::default();
        for (node, name) in state.nodes[..self.bound.nodes()].iter_mut().zip(b'A'..) {
            (node.name, node.settled, node.config) = (Name(name), self.longest_wait(), Some(0));
        }
        vec![state]
    }

    fn actions(&self, _: &State, steps: &mut Vec<Step>) {
        use {Call::*, Move::*};
        let (attempts, nodes) = (0..self.bound.attempts.len(), 0..self.bound.nodes());
        steps.push(Step::Tick);
        for keeps_record in [false, true] {
            steps.extend(nodes.clone().map(|node| Step::LoseData { node, keeps_record }));
        }
        for who in attempts.clone() {
            let moves = [Start, Decide, BeginRenewal, GiveUp, Move::Release];
            steps.extend(moves.map(|it| Step::Candidate(who, it)));
            for call in [Vote, Extend, Refusal, Reseed, Call::Release] {
                steps.extend(nodes.clone().map(|node| Step::Call(who, call, node)));
            }
        }
        match self.bound.servers {
            Servers::Plain | Servers::TwoLists => {}
            Servers::Moving { .. } => {
                steps.extend([false, true].map(|keeps_record| Step::MoveAddress { keeps_record }));
                for it in [0, 1].map(DialAddress) {
                    steps.extend(attempts.clone().map(|who| Step::Candidate(who, it)));
                }
            }
            Servers::Group { failovers, .. } => {
                steps.extend((0..WITNESSES).map(Step::WitnessRestarts));
                steps.extend([false, true].map(|keeps_record| Step::FailOver { keeps_record }));
                steps.extend((0..WITNESSES).map(Step::WitnessLearns));
                for it in (0..=failovers).map(Dial).chain((0..WITNESSES).map(AskWitness)) {
                    steps.extend(attempts.clone().map(|who| Step::Candidate(who, it)));
                }
            }
            Servers::Replacing => {
                steps.push(Step::StopOldServer);
                steps.extend(attempts.map(|who| Step::Candidate(who, ChangeList)));
            }
        }
    }

    fn next_state(&self, last: &State, step: Step) -> Option<State> {
        let mut state = *last;
        self.take(&mut state, step)?;
        self.forget_what_cannot_matter(&mut state);
        (state != *last).then_some(state)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("one leader and one site", |model: &Self, state: &State| {
            let is_in_force = |it: &&Attempt| {
                it.phase == Phase::Leading && (it.left > 0 || !model.keeps(Rule::Deadline))
            };
            state.attempts.iter().filter(is_in_force).count() < 2 && !state.is_hold_broken
        })]
    }
}

/// `None` where the step cannot be taken.
pub fn only_if(condition: bool) -> Option<()> {
    condition.then_some(())
}

impl Election {
    pub fn keeps(&self, rule: Rule) -> bool {
        self.without != Some(rule)
    }

    fn longest_wait(&self) -> u8 {
        LEASE + self.bound.delay()
    }

    fn is_group(&self) -> bool {
        matches!(self.bound.servers, Servers::Group { .. })
    }

    /// How often a witness may restart.
    fn restarts(&self) -> u8 {
        if let Servers::Group { restarts, .. } = self.bound.servers { restarts } else { 0 }
    }

    /// Rule 12. Where no witness goes back, this makes no difference, so it is not kept count of.
    fn unsettle_witness(&self, state: &mut State, witness: usize) {
        if self.restarts() > 0 && self.keeps(Rule::SteadyWitnesses) {
            state.unsteady_for[witness] = self.longest_wait() + 1;
        }
    }

    fn take(&self, state: &mut State, step: Step) -> Option<()> {
        match step {
            Step::Tick => self.tick(state),
            Step::LoseData { node, keeps_record } => {
                only_if(state.data_losses < self.bound.data_losses)?;
                state.data_losses += 1;
                let node = &mut state.nodes[node];
                self.begin_epoch(node, node.record.filter(|_| keeps_record));
            }
            Step::FailOver { keeps_record } => {
                only_if(
                    matches!(self.bound.servers, Servers::Group { failovers, .. } if state.config < failovers),
                )?;
                // The old primary goes on taking writes.
                let record = state.nodes[usize::from(state.config % 2)].record;
                state.config += 1;
                let promoted = &mut state.nodes[usize::from(state.config % 2)];
                self.begin_epoch(promoted, record.filter(|_| keeps_record));
                promoted.config = None;
            }
            Step::WitnessLearns(witness) => {
                only_if(state.witnesses[witness] < state.config)?;
                state.witnesses[witness] += 1;
                self.unsettle_witness(state, witness);
            }
            Step::WitnessRestarts(witness) => {
                only_if(state.restarts < self.restarts() && state.witnesses[witness] > 0)?;
                (state.witnesses[witness], state.restarts) = (0, state.restarts + 1);
                self.unsettle_witness(state, witness);
            }
            Step::MoveAddress { keeps_record } => self.move_address(state, keeps_record)?,
            Step::StopOldServer => state.stopped_for = state.stopped_for.or(Some(0)),
            Step::Candidate(who, step) => self.make_move(state, who, step)?,
            Step::Call(who, call, node) => self.run_call(state, who, call, node)?,
        }
        Some(())
    }

    fn tick(&self, state: &mut State) {
        let age = |age: &mut u8| *age = self.longest_wait().min(*age + 1);
        for node in state.nodes.iter_mut().filter(|node| node.config.is_some()) {
            age(&mut node.settled);
            node.record.iter_mut().for_each(|record| age(&mut record.age));
        }
        state.stopped_for.iter_mut().for_each(age);
        state.unsteady_for.iter_mut().for_each(|left| *left = left.saturating_sub(1));
        self.age_address(state);
        state.hold = state.hold.map(|(who, left)| (who, left - 1)).filter(|(_, left)| *left > 0);
        for attempt in &mut state.attempts {
            attempt.left = attempt.left.saturating_sub(1);
            attempt.round = attempt.round.map(|age| age + 1).filter(|age| *age < LEASE);
            let has_ended = match attempt.phase {
                Phase::Voting | Phase::Committing => attempt.round.is_none(),
                // Without one of these rules, an expired term can still act.
                Phase::Leading => {
                    let rules = [Rule::Deadline, Rule::NoResuming, Rule::ReseedInTime];
                    attempt.left == 0 && rules.into_iter().all(|rule| self.keeps(rule))
                }
                _ => false,
            };
            if has_ended {
                give_up(attempt);
            }
        }
    }

    /// Rule 1.
    pub fn begin_epoch(&self, node: &mut Node, record: Option<Record>) {
        node.write(record.map(|record| Record { age: 0, ..record }));
        node.settled = if self.keeps(Rule::Settling) { 0 } else { self.longest_wait() };
        for calls in &mut node.calls {
            (calls.reseed, calls.has_voted) = (None, false);
        }
    }

    fn make_move(&self, state: &mut State, who: usize, step: Move) -> Option<()> {
        let Attempt { phase, left, config, list, .. } = state.attempts[who];
        let is_active = matches!(phase, Phase::Voting | Phase::Committing | Phase::Leading);
        let is_next = who == 0 || state.attempts[who - 1].phase != Phase::Idle;
        let may_connect = is_active || phase == Phase::Idle && is_next;
        match step {
            Move::Start => {
                only_if(phase == Phase::Idle && is_next)?;
                for node in &mut state.nodes[..self.bound.nodes()] {
                    self.send_vote(node, who);
                }
                self.begin_round(state, who, Phase::Voting, Some(0));
            }
            Move::Decide => {
                only_if(phase == Phase::Voting && self.has_majority(state, who))?;
                if !self.keeps(Rule::CommitRound) {
                    return self.win(state, who);
                }
                self.begin_round(state, who, Phase::Committing, state.attempts[who].round);
            }
            Move::BeginRenewal => {
                only_if(phase == Phase::Leading && left < LEASE)?;
                self.begin_round(state, who, phase, Some(0));
            }
            Move::GiveUp => {
                only_if(is_active)?;
                give_up(&mut state.attempts[who]);
            }
            // Rule 7. Its site's work has stopped too.
            Move::Release => {
                let holds = state.hold.take_if(|(holder, _)| usize::from(*holder) == who).is_some();
                only_if(holds || phase == Phase::Leading)?;
                state.attempts[who].phase = Phase::Released;
            }
            Move::Dial(new) => {
                let reached = state.witnesses.iter().filter(|named| **named >= new).count();
                only_if(may_connect && new > config && reached >= self.witnesses_needed())?;
                let attempt = &mut state.attempts[who];
                (attempt.config, attempt.named_by) = (new, Default::default());
                state.nodes[..2].iter_mut().for_each(|node| node.calls[who].has_agreed = false);
                self.show_config(&mut state.nodes[usize::from(new % 2)], new);
            }
            Move::AskWitness(witness) => {
                let attempt = &mut state.attempts[who];
                only_if(matches!(phase, Phase::Committing | Phase::Leading))?;
                only_if(attempt.round.is_some() && state.witnesses[witness] == config)?;
                // It must have been steady when the attempt began, up to a tick ago.
                let is_steady = state.unsteady_for[witness] + attempt.round? <= 1;
                only_if(phase == Phase::Leading || is_steady)?;
                attempt.named_by[witness] = true;
                self.conclude(state, who);
            }
            Move::DialAddress(node) => {
                only_if(may_connect)?;
                self.dial_address(state, who, node)?;
            }
            Move::ChangeList => {
                let wait = if self.keeps(Rule::WaitAfterStop) { self.longest_wait() } else { 0 };
                only_if(may_connect)?;
                state.attempts[who].list = match list {
                    List::Old if self.keeps(Rule::SharedVote) => List::Both,
                    List::Old => List::New,
                    _ => only_if(state.stopped_for >= Some(wait)).map(|()| List::New)?,
                };
            }
        }
        Some(())
    }

    /// Rules 2 and 10: the watch must be over when the vote is sent.
    fn send_vote(&self, node: &mut Node, who: usize) {
        let site = self.bound.attempts[who];
        let wait = |record: &Record| match record.site == site {
            _ if !self.keeps(Rule::Watch) => 0,
            true if record.owner.is_none() => 0,
            false if self.keeps(Rule::Delay) => self.longest_wait(),
            _ => LEASE,
        };
        let lapsed = node.record.filter(|record| record.age >= wait(record));
        let calls = &mut node.calls[who];
        calls.vote = Some(if lapsed.is_some() { Over::PresentRecord } else { Over::Nothing });
        calls.is_held = self.keeps(Rule::Reservation)
            && lapsed.is_some_and(|it| it.site == site && it.age < self.longest_wait());
    }

    fn begin_round(&self, state: &mut State, who: usize, phase: Phase, age: Option<u8>) {
        let attempt = &mut state.attempts[who];
        (attempt.phase, attempt.round) = (phase, age);
        if self.keeps(Rule::FreshWitnesses) {
            attempt.named_by = Default::default();
        }
        state.nodes.iter_mut().for_each(|node| node.calls[who].has_agreed = false);
    }

    /// Rule 12: a node starts a new epoch when a caller has another configuration.
    fn show_config(&self, node: &mut Node, config: u8) {
        if node.config.is_none_or(|old| old != config && self.keeps(Rule::EpochOfConfig)) {
            self.begin_epoch(node, node.record);
            node.config = Some(config);
        }
    }

    fn run_call(&self, state: &mut State, who: usize, call: Call, index: usize) -> Option<()> {
        let Attempt { phase, round, left, config, .. } = state.attempts[who];
        only_if(index > 0 || state.stopped_for.is_none())?;
        only_if(index != 1 || !self.is_moving() || state.moved_for.is_some())?;
        only_if(index == 0 || !self.has_short_list(who))?;
        let is_listed = self.lists(&state.attempts[who], index);
        let node = &mut state.nodes[index];
        if self.is_group() && index < 2 && is_listed && phase != Phase::Idle {
            self.show_config(node, config);
        }
        let site = self.bound.attempts[who];
        let ours = Some(Record { owner: Some(who as u8), site, age: 0 });
        let is_expected =
            |over: Over, node: &Node| over == Over::PresentRecord || node.record.is_none();
        let counts = match call {
            Call::Vote => {
                let settling =
                    if self.keeps(Rule::SettlingForDelay) { self.longest_wait() } else { LEASE };
                let over = node.calls[who].vote.take()?;
                only_if(node.config.is_some() && node.settled >= settling)?;
                only_if(is_expected(over, node))?;
                let is_early = phase == Phase::Voting || !self.keeps(Rule::EarlyVotes);
                node.calls[who].has_voted = is_early;
                phase == Phase::Voting
            }
            Call::Extend => {
                only_if(node.is_held_by(who) && round.is_some() && is_listed)?;
                only_if(!node.calls[who].has_agreed)?;
                let is_commit = phase == Phase::Committing && node.calls[who].has_voted;
                only_if(is_commit || phase == Phase::Leading).map(|()| true)?
            }
            Call::Refusal => {
                only_if(phase == Phase::Leading && is_listed && !node.is_held_by(who))?;
                only_if(left > 0 || !self.keeps(Rule::ReseedInTime))?;
                let compares = node.record.is_some() && self.keeps(Rule::ReseedCompares);
                node.calls[who].reseed =
                    Some(if compares { Over::PresentRecord } else { Over::Nothing });
                return Some(());
            }
            Call::Reseed => {
                let over = node.calls[who].reseed.take()?;
                only_if(is_expected(over, node) || !self.keeps(Rule::ReseedCompares))?;
                phase == Phase::Leading
            }
            Call::Release => {
                let reserves = match phase {
                    Phase::Withdrawn => node.calls[who].is_held,
                    Phase::LeftToSite => true,
                    Phase::Released => false,
                    _ => return None,
                };
                only_if(node.is_held_by(who))?;
                node.write(reserves.then_some(Record { owner: None, site, age: 0 }));
                return Some(());
            }
        };
        node.write(ours);
        node.calls[who].has_agreed |= counts && is_listed && round.is_some();
        self.conclude(state, who);
        Some(())
    }

    fn lists(&self, attempt: &Attempt, node: usize) -> bool {
        match self.bound.servers {
            Servers::Group { .. } | Servers::Moving { .. } if node < 2 => {
                node == usize::from(attempt.config % 2)
            }
            Servers::Replacing if node < 2 => attempt.list != [List::New, List::Old][node],
            _ => true,
        }
    }

    fn has_short_list(&self, who: usize) -> bool {
        self.bound.servers == Servers::TwoLists && who.is_multiple_of(2)
    }

    /// Rule 18, for an attempt whose list is not the last term's.
    fn outvotes_other_list(&self, state: &State, who: usize) -> bool {
        let has_same_list = state.last_term_had_long_list != self.has_short_list(who);
        self.bound.servers != Servers::TwoLists
            || !self.keeps(Rule::OtherLists)
            || has_same_list
            || state.attempts[who].phase == Phase::Leading
            || !self.has_short_list(who) && state.nodes[0].calls[who].has_agreed
    }

    fn witnesses_needed(&self) -> usize {
        if self.keeps(Rule::MajorityOfWitnesses) { WITNESSES / 2 + 1 } else { 1 }
    }

    /// Rule 12: a group's node counts only if the witnesses have named it. A vote needs no witness,
    /// because its commit does.
    fn has_majority(&self, state: &State, who: usize) -> bool {
        let attempt = &state.attempts[who];
        let is_named = !(self.is_group() && self.keeps(Rule::Witnesses))
            || attempt.phase == Phase::Voting
            || attempt.named_by.iter().filter(|it| **it).count() >= self.witnesses_needed();
        let is_named = is_named
            && (!self.is_moving()
                || attempt.phase == Phase::Voting
                || self.has_address(state, attempt, attempt.phase == Phase::Leading));
        let counts =
            |node: &usize| state.nodes[*node].calls[who].has_agreed && (*node > 1 || is_named);
        // Rule 13: the old server and the new one share one vote.
        let shares = if self.bound.shares_first_vote() { 2 } else { 0 };
        let has_shared_vote =
            shares > 0 && (0..shares).filter(|it| self.lists(attempt, *it)).all(|it| counts(&it));
        let votes = (shares..self.bound.nodes()).filter(counts).count();
        let voters = if self.has_short_list(who) { 1 } else { self.bound.voters };
        votes + usize::from(has_shared_vote) > voters / 2 && self.outvotes_other_list(state, who)
    }

    /// Rules 3 and 5. A reply that is late only makes a term start later, so none is late here.
    fn conclude(&self, state: &mut State, who: usize) {
        let Attempt { phase, left, .. } = state.attempts[who];
        let is_renewal = phase == Phase::Leading && (left > 0 || !self.keeps(Rule::NoResuming));
        if (phase == Phase::Committing || is_renewal) && self.has_majority(state, who) {
            self.win(state, who);
        }
    }

    /// Rule 4.
    fn win(&self, state: &mut State, who: usize) -> Option<()> {
        let attempt = &mut state.attempts[who];
        let left = attempt.left.max(LEASE - attempt.round?.max(self.age_of_dial(attempt)));
        attempt.left = left;
        state.last_term_had_long_list =
            self.bound.servers == Servers::TwoLists && !self.has_short_list(who);
        self.begin_round(state, who, Phase::Leading, None);
        if self.bound.delay() > 0 {
            let sites = self.bound.attempts;
            let old = state.hold.replace((who as u8, left + self.bound.delay()));
            state.is_hold_broken |= old.is_some_and(|(it, _)| sites[usize::from(it)] != sites[who]);
        }
        Some(())
    }

    /// Makes states that have the same future equal.
    fn forget_what_cannot_matter(&self, state: &mut State) {
        let has_sites = self.bound.delay() > 0;
        for (who, attempt) in state.attempts.iter_mut().enumerate() {
            let mut phase = attempt.phase;
            let is_over = matches!(phase, Phase::Withdrawn | Phase::LeftToSite | Phase::Released);
            if is_over {
                phase = if has_sites { phase } else { Phase::Released };
                *attempt = Attempt { phase, config: attempt.config, ..Attempt::default() };
            }
            if attempt.round.is_none() && self.keeps(Rule::FreshWitnesses) {
                attempt.named_by = Default::default();
            } else if attempt.named_by.iter().filter(|it| **it).count() > WITNESSES / 2 {
                attempt.named_by = [true; WITNESSES];
            }
            for node in &mut state.nodes {
                let (is_ours, old) = (node.is_held_by(who), node.calls[who]);
                node.calls[who] = Calls {
                    // With no sites, the vote of an attempt that is over can only keep others out.
                    vote: old.vote.filter(|_| has_sites || !is_over),
                    reseed: old.reseed,
                    has_voted: old.has_voted
                        && is_ours
                        && matches!(phase, Phase::Voting | Phase::Committing),
                    has_agreed: old.has_agreed && attempt.round.is_some(),
                    is_held: old.is_held
                        && (is_ours || old.vote.is_some())
                        && matches!(phase, Phase::Voting | Phase::Withdrawn),
                };
            }
        }
        let first_alike = match self.bound.servers {
            Servers::Plain => 0,
            Servers::TwoLists => 1,
            _ => 2,
        };
        state.nodes[first_alike..self.bound.nodes()].sort_unstable();
    }
}

fn give_up(attempt: &mut Attempt) {
    attempt.phase =
        if attempt.phase == Phase::Voting { Phase::Withdrawn } else { Phase::LeftToSite };
}
