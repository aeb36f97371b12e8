//! Counts the answers to one request that was sent to several servers.

use super::message::{Answer, RoundId};
use super::quorum::Quorum;
use super::server_set::ServerSet;
use crate::base::names::RunId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Open,
    Won,
    Lost,
}

#[derive(Debug)]
pub(super) struct Round {
    pub(super) id: RoundId,
    quorum: Quorum,
    awaited: ServerSet,
    granted: ServerSet,
    /// Theirs, so that two addresses of one server count once.
    run_ids: Vec<RunId>,
}

impl Round {
    pub(super) fn new(id: RoundId, quorum: Quorum, awaited: ServerSet) -> Self {
        Self { id, quorum, awaited, granted: ServerSet::default(), run_ids: Vec::new() }
    }

    pub(super) fn awaited(&self) -> ServerSet {
        self.awaited
    }

    /// Counts the answer if this round waits for it.
    pub(super) fn count(&mut self, answer: Answer<'_>) {
        self.count_as(answer, answer.granted().map(|reply| &reply.run_id));
    }

    /// Like `count`, with the caller's own view of who agreed.
    pub(super) fn count_as(&mut self, answer: Answer<'_>, agreed: Option<&RunId>) {
        if answer.request.round != Some(self.id) || !self.awaited.has(answer.server) {
            return;
        }
        self.awaited.remove(answer.server);
        if let Some(run_id) = agreed
            && !self.run_ids.contains(run_id)
        {
            self.granted.insert(answer.server);
            self.run_ids.push(run_id.clone());
        }
    }

    pub(super) fn outcome(&self) -> Outcome {
        self.outcome_with(|_| true)
    }

    /// For a round whose majority must also pass this test.
    pub(super) fn outcome_with(&self, is_enough: impl Fn(ServerSet) -> bool) -> Outcome {
        let wins = |servers| self.quorum.is_met_by(servers) && is_enough(servers);
        if wins(self.granted) {
            Outcome::Won
        } else if !wins(self.granted | self.awaited) {
            Outcome::Lost
        } else {
            Outcome::Open
        }
    }
}
