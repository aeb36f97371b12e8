//! Rule 16: one round that reads or writes the mark of an election's last tick.

use std::time::Duration;

use super::context::{Context, Rule};
use super::message::{Action, Answer, Mark, RoundId, ServerKind};
use super::output::MarkOutcome;
use super::round::{Outcome, Round};
use super::server_set::ServerSet;
use super::time::{Now, Timing, less_drift};
use crate::base::names::ElectionName;

#[derive(Debug)]
pub(super) struct MarkRound {
    pub(super) election: ElectionName,
    round: Round,
    timing: Timing,
    /// The start of the tick that a reading is about. A writing has none.
    tick_ms: Option<u64>,
    unheard: ServerSet,
    /// The servers that have kept their data since the tick began.
    older: ServerSet,
    /// Those that have kept it since a lease before the tick, when a machine whose clock is ahead may have marked it.
    much_older: ServerSet,
    found: Option<Mark>,
}

impl MarkRound {
    pub(super) fn start(
        context: &mut Context,
        election: &ElectionName,
        tick_ms: u64,
        new: Option<Mark>,
        now: Now,
    ) -> Self {
        let round = context.broadcast(election, |context, server| {
            let named_since = context.servers[server].named_since();
            let named_for =
                less_drift(named_since.map_or(Duration::ZERO, |it| now.instant.since(it)));
            Action::Mark { named_for, now_ms: now.wall_ms(), new: new.clone() }
        });
        Self {
            election: election.clone(),
            round,
            timing: Timing { lease: context.longest_lease },
            tick_ms: new.is_none().then_some(tick_ms),
            unheard: context.listed().collect(),
            older: ServerSet::default(),
            much_older: ServerSet::default(),
            found: None,
        }
    }

    pub(super) fn id(&self) -> RoundId {
        self.round.id
    }

    pub(super) fn count(&mut self, context: &Context, answer: Answer<'_>, now: Now) {
        // Rule 17. Until then, the next leader could read on the old primary, which lacks this mark.
        let alone_at = context.servers[answer.server].stands_alone_at(context.longest_lease);
        let counts = self.tick_ms.is_some() || alone_at <= now.instant;
        self.round.count_as(answer, answer.granted().filter(|_| counts).map(|it| &it.run_id));
        let readable = answer.reply.filter(|(_, it)| it.unreadable.is_none());
        let (Some((reply, shown)), Some(tick_ms)) = (readable, self.tick_ms) else { return };
        self.unheard.remove(answer.server);
        // Not by its tick's end, so that the period can change.
        self.found = shown.mark.clone().filter(|mark| mark.written_ms >= tick_ms);
        let mut tick_age = Duration::from_millis(now.wall_ms().saturating_sub(tick_ms));
        if reply.kind == ServerKind::Promoted {
            // Rule 17: for so long, its old primary could still take a mark.
            tick_age += self.timing.lease + self.timing.longest_unconfirmed();
        }
        if shown.kept_for >= tick_age {
            self.older.insert(answer.server);
        }
        if shown.kept_for >= tick_age + self.timing.lease {
            self.much_older.insert(answer.server);
        }
    }

    /// `None` while answers may yet change it.
    pub(super) fn outcome(&self, context: &Context) -> Option<MarkOutcome> {
        let has_heard_all = self.unheard.len() == 0;
        let vouching = if has_heard_all { self.older } else { self.much_older };
        let is_known = self.tick_ms.is_none()
            || !context.keeps(Rule::AgeOfData)
            || context.quorum.is_met_by(vouching);
        match (&self.found, self.round.outcome()) {
            (Some(mark), _) => Some(MarkOutcome::Found(mark.clone())),
            (None, Outcome::Won) if is_known => Some(MarkOutcome::Agreed),
            _ if self.round.awaited().len() > 0 => None,
            (None, Outcome::Won) => Some(MarkOutcome::Unknown { has_heard_all }),
            (None, _) => Some(MarkOutcome::NoQuorum),
        }
    }
}
