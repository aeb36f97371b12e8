//! Rule 16: one round that reads or writes the mark of an election's last tick.

use super::context::Context;
use super::message::{Action, Answer, Mark, Name, RoundId};
use super::output::MarkOutcome;
use super::round::{Outcome, Round};
use super::server_set::ServerSet;

#[derive(Debug)]
pub(super) struct MarkRound {
    round: Round,
    /// A mark that reaches past this time ends a reading. A writing has none.
    seeks_after_ms: Option<u64>,
    unheard: ServerSet,
    found: Option<Mark>,
}

impl MarkRound {
    pub(super) fn start(
        context: &mut Context,
        election: &Name,
        (tick_ms, now_ms): (u64, u64),
        new: Option<Mark>,
    ) -> Self {
        // Whoever marked it may have had a clock that is a lease ahead, and this call may be slow.
        let margin = context.timing().lease + context.timing().reply_timeout();
        let kept_since_ms = tick_ms.saturating_sub(margin.as_millis() as u64);
        let seeks_after_ms = new.is_none().then_some(tick_ms);
        let action = Action::Mark { kept_since_ms, now_ms, new };
        let round = context.broadcast(election, |_, _| action.clone());
        Self { round, seeks_after_ms, unheard: context.listed().collect(), found: None }
    }

    pub(super) fn id(&self) -> RoundId {
        self.round.id
    }

    pub(super) fn count(&mut self, answer: Answer<'_>) {
        self.round.count(answer);
        if let Some((_, sighting)) = answer.reply.filter(|(_, it)| it.unreadable.is_none()) {
            self.unheard.remove(answer.server);
            let is_sought = |mark: &Mark| self.seeks_after_ms.is_some_and(|at| mark.until_ms > at);
            self.found = sighting.mark.clone().filter(is_sought);
        }
    }

    /// `None` while answers may yet change it.
    pub(super) fn outcome(&self) -> Option<MarkOutcome> {
        match &self.found {
            Some(mark) => Some(MarkOutcome::Found(mark.clone())),
            // A server that may have lost the mark counts only once no other can have it.
            None if self.round.outcome() == Outcome::Won || self.unheard.len() == 0 => {
                Some(MarkOutcome::Agreed)
            }
            None => (self.round.awaited().len() == 0).then_some(MarkOutcome::NoQuorum),
        }
    }
}
