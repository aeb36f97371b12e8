//! Rule 16: at most one term in each tick of the wall clock.
//!
//! It reads the election's mark, stands, reads the mark again as the leader, and then writes its own.
//! The first reading spares the others a term by a machine that is late.

use std::time::Duration;

use super::shared::{Next, Scope};
use crate::base::names::{ElectionName, TermId};
use crate::protocol::candidacy::Candidacy;
use crate::protocol::context::Rule;
use crate::protocol::message::{Mark, RoundId};
use crate::protocol::output::{MarkOutcome, News, Output, Refusal, TickOutcome};
use crate::protocol::time::{Instant, Now};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
/// A mark from further ahead than this, and than a tick, shows a clock that is wrong.
const MOST_SKEW_MS: u64 = 60_000;

/// A named tick has no end. This one only delays the sweep of its mark, until it can no longer be claimed.
const NAMED_TICK_MS: u64 = 3_600_000;

/// Which tick is claimed.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Schedule {
    /// The present one, of ticks that count from 1970.
    Every { period_ms: u64 },
    /// The one that begins then. Its mark is dated then too, so that a late claim takes no later tick.
    At { start_ms: u64 },
}

#[derive(Debug)]
enum Phase {
    Looking,
    Standing {
        only_tries: bool,
    },
    /// Someone else holds the election. One more reading says whether they have had the tick.
    Refused,
    Won(TermId),
    /// It has sent this mark, or is about to send a newer one.
    Marking(TermId, Mark),
}

#[derive(Debug)]
pub(crate) struct TickClaim {
    pub(super) election: ElectionName,
    candidacy: Candidacy,
    schedule: Schedule,
    assumes_not_run: bool,
    /// The start of the tick in which it began. Any mark that was written since then ends it.
    first_ms: u64,
    gives_up_at: Instant,
    phase: Phase,
    /// The round that it waits for, or else when it starts the next.
    round: Result<RoundId, Instant>,
    pause: Duration,
}

impl TickClaim {
    pub(crate) fn new(
        election: ElectionName,
        candidacy: Candidacy,
        schedule: Schedule,
        wait: Duration,
        assumes_not_run: bool,
        now: Now,
    ) -> Box<Self> {
        let first_ms = match schedule {
            Schedule::Every { period_ms } => now.wall_ms() / period_ms * period_ms,
            Schedule::At { start_ms } => start_ms,
        };
        // A mark from before its tick could be lost by a server that still vouches for that tick.
        let begins_at = now.instant + Duration::from_millis(first_ms.saturating_sub(now.wall_ms()));
        Box::new(Self {
            election,
            candidacy,
            schedule,
            assumes_not_run,
            first_ms,
            gives_up_at: begins_at + wait,
            phase: Phase::Looking,
            round: Err(begins_at),
            pause: FIRST_PAUSE,
        })
    }

    pub(super) fn handle(&mut self, scope: &mut Scope<'_>, event: Option<Output>) -> Next {
        let now = scope.now.instant;
        let mut outcome = None;
        match event {
            Some(ref won @ Output::Won { ref term, .. }) => {
                // Only a reading that begins in the term counts.
                (self.phase, self.round, self.pause) =
                    (Phase::Won(term.clone()), Err(now), FIRST_PAUSE);
                scope.shared.outputs.push_back(won.clone());
                if !scope.node.context.keeps(Rule::ReadingAsLeader) {
                    self.handle_reading(scope, MarkOutcome::Agreed);
                }
            }
            Some(Output::Refused { refusal: Refusal::Taken, .. }) => {
                (self.phase, self.round) = (Phase::Refused, Err(now));
            }
            Some(Output::Refused { .. }) => outcome = Some(TickOutcome::NoQuorum),
            Some(Output::Marked { round, outcome: marked, .. }) if Ok(round) == self.round => {
                self.round = Err(now + self.pause);
                self.pause = (self.pause * 2).min(scope.node.context.timing().lease / 8);
                outcome = match self.phase {
                    Phase::Marking(..) => self.handle_writing(scope, &marked),
                    _ => self.handle_reading(scope, marked),
                };
            }
            _ => {}
        }
        if let Some(outcome) = outcome {
            scope.tell(News::Tick(outcome));
            return Next::Done;
        }
        if self.round.is_err_and(|at| at <= now) {
            self.start_round(scope);
        }
        if let Phase::Standing { only_tries: only_tries @ false } = &mut self.phase
            && self.gives_up_at <= now
        {
            *only_tries = true;
            scope.only_try(&self.election, true);
        }
        Next::Wait(
            self.round.err().into_iter().chain(Some(self.gives_up_at).filter(|at| now < *at)).min(),
        )
    }

    fn start_round(&mut self, scope: &mut Scope<'_>) {
        let mut new = None;
        if let Phase::Marking(_, mark) = &mut self.phase {
            (mark.written_ms, mark.until_ms) = match self.schedule {
                Schedule::Every { period_ms } => {
                    let now_ms = scope.now.wall_ms().max(self.first_ms);
                    (now_ms, (now_ms / period_ms + 1) * period_ms)
                }
                Schedule::At { start_ms } => (start_ms, start_ms + NAMED_TICK_MS),
            };
            new = Some(mark.clone());
        }
        self.round = Ok(scope.node.mark(&self.election, self.first_ms, new, scope.now));
    }

    fn handle_reading(&mut self, scope: &mut Scope<'_>, read: MarkOutcome) -> Option<TickOutcome> {
        let is_overdue = self.gives_up_at <= scope.now.instant;
        match read {
            MarkOutcome::Found(mark) => return Some(self.already_ran(scope, mark)),
            MarkOutcome::Agreed => {}
            MarkOutcome::Unknown { .. } if self.assumes_not_run => {}
            MarkOutcome::Unknown { has_heard_all } if has_heard_all || is_overdue => {
                return Some(TickOutcome::Unknown);
            }
            _ if is_overdue => return Some(TickOutcome::NoQuorum),
            // It leaves the election to a machine that hears more servers.
            _ => {
                if let Phase::Won(term) = std::mem::replace(&mut self.phase, Phase::Looking) {
                    scope.node.release(&self.election, &term, true, scope.now);
                }
                scope.withdraw(&self.election);
                return None;
            }
        }
        match &self.phase {
            Phase::Looking => {
                self.phase = Phase::Standing { only_tries: false };
                scope.stand(&self.election, &self.candidacy);
            }
            Phase::Refused => return Some(TickOutcome::Held),
            Phase::Won(term) => {
                let mark =
                    Mark { until_ms: 0, written_ms: 0, identity: scope.node.identity().clone() };
                (self.phase, self.round) =
                    (Phase::Marking(term.clone(), mark), Err(scope.now.instant));
            }
            Phase::Standing { .. } | Phase::Marking(..) => {}
        }
        None
    }

    fn handle_writing(
        &mut self,
        scope: &mut Scope<'_>,
        written: &MarkOutcome,
    ) -> Option<TickOutcome> {
        let Phase::Marking(term, mark) = &self.phase else { return None };
        // Past the term, the next leader may have looked before the mark was there.
        if scope.node.term(&self.election, scope.now) != Some(term) {
            return Some(TickOutcome::NoQuorum);
        }
        let (start_ms, has_just_ended) = match self.schedule {
            // Work that starts in the next tick must have that one too, if a round is short enough.
            Schedule::Every { period_ms } => (
                mark.until_ms - period_ms,
                (mark.until_ms..mark.written_ms + period_ms / 2).contains(&scope.now.wall_ms()),
            ),
            Schedule::At { start_ms } => (start_ms, false),
        };
        (*written == MarkOutcome::Agreed && !has_just_ended)
            .then_some(TickOutcome::Ours { start_ms })
    }

    fn already_ran(&self, scope: &mut Scope<'_>, mark: Mark) -> TickOutcome {
        let (by, ahead_ms) =
            (mark.identity.clone(), mark.written_ms.saturating_sub(scope.now.wall_ms()));
        let most_ahead_ms = match self.schedule {
            Schedule::Every { period_ms } => period_ms.max(MOST_SKEW_MS),
            Schedule::At { .. } => MOST_SKEW_MS,
        };
        if ahead_ms > most_ahead_ms {
            return TickOutcome::ClockAhead { of: by, ahead_ms };
        }
        // For any server that has lost the mark.
        scope.node.mark(&self.election, self.first_ms, Some(mark), scope.now);
        TickOutcome::AlreadyRan { by }
    }
}
