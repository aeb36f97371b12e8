//! Releases on their way (rule 7). They outlive their candidates, and their connections.

use std::collections::BTreeMap;

use super::context::Context;
use super::message::{Action, Answer, RoundId};
use super::output::Output;
use super::round::{Outcome, Round};
use super::time::Instant;
use crate::base::names::{ElectionName, TermId};

#[derive(Debug)]
struct Release {
    term: TermId,
    round: Round,
    gives_up_at: Instant,
}

/// Oldest first.
#[derive(Debug, Default)]
pub(super) struct Releases(BTreeMap<RoundId, Release>);

impl Releases {
    pub(super) fn start(
        &mut self,
        context: &mut Context,
        (election, term): (&ElectionName, &TermId),
        reserves: bool,
        now: Instant,
    ) {
        // Only when they are needed, so that what is owed to a server that stays down is bounded.
        let asked = match context.has_quorum() {
            true => context.servers_up().collect(),
            false => context.listed().collect(),
        };
        let round = context.new_round(asked);
        for server in asked.iter() {
            let action = Action::Release { value: term.clone(), reserves };
            context.send(server, election, action, Some(round.id));
        }
        let gives_up_at = now + context.timing().longest_pause();
        self.0.insert(round.id, Release { term: term.clone(), round, gives_up_at });
    }

    pub(super) fn handle_answer(&mut self, context: &mut Context, answer: Answer<'_>) {
        let Some(id) = answer.request.round else { return };
        let Some(Release { round, .. }) = self.0.get_mut(&id) else { return };
        // "Not yours" is as good as "deleted".
        round.count_as(answer, answer.reply.map(|(reply, _)| &reply.run_id));
        if round.outcome() != Outcome::Open {
            self.end(context, id);
        }
    }

    pub(super) fn handle_timeout(&mut self, context: &mut Context, now: Instant) {
        while let Some((&id, _)) = self.0.first_key_value().filter(|it| it.1.gives_up_at <= now) {
            self.end(context, id);
        }
    }

    /// `None` when none is on its way.
    pub(super) fn due_at(&self) -> Option<Instant> {
        self.0.values().next().map(|release| release.gives_up_at)
    }

    fn end(&mut self, context: &mut Context, id: RoundId) {
        context.outputs.extend(self.0.remove(&id).map(|it| Output::Released { term: it.term }));
    }
}
