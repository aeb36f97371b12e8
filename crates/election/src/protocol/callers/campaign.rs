//! A wait for one election, or for whichever of several slots is free first (rule 15).

use std::time::Duration;

use super::priority_failback::PriorityFailback;
use super::shared::{Next, Scope};
use crate::base::names::ElectionName;
use crate::protocol::candidacy::Candidacy;
use crate::protocol::output::{News, Output, Refusal};
use crate::protocol::time::Instant;

#[derive(Debug)]
pub(crate) struct Campaign {
    pub(super) slots: Vec<ElectionName>,
    candidacy: Candidacy,
    /// Once it has waited for so long, it only tries.
    timeout: Option<Duration>,
    failback: Option<PriorityFailback>,
    started: Option<Instant>,
    /// One for each slot that has refused.
    refusals: Vec<Refusal>,
}

impl Campaign {
    pub(crate) fn new(
        slots: Vec<ElectionName>,
        candidacy: Candidacy,
        timeout: Option<Duration>,
        fails_back_after: Option<Duration>,
    ) -> Box<Self> {
        let failback =
            fails_back_after.map(|it| PriorityFailback::new(candidacy.declared.priority, it));
        Box::new(Self { slots, candidacy, timeout, failback, started: None, refusals: Vec::new() })
    }

    pub(super) fn handle(&mut self, scope: &mut Scope<'_>, event: Option<Output>) -> Next {
        let started = *self.started.get_or_insert_with(|| {
            self.candidacy.campaign = (self.slots.len() > 1).then_some(scope.caller);
            self.slots.iter().for_each(|slot| scope.stand(slot, &self.candidacy));
            scope.now.instant
        });
        match (event, &mut self.failback) {
            (Some(won @ Output::Won { .. }), _) => {
                scope.shared.outputs.push_back(won);
                return Next::Done;
            }
            (Some(Output::Refused { refusal, .. }), _) => self.refusals.push(refusal),
            (Some(Output::TransferAdvanced { stage, .. }), Some(failback)) => {
                failback.handle_stage(scope, stage);
            }
            _ => {}
        }
        if self.refusals.len() == self.slots.len() {
            // A slot that is out of reach may be free, so that refusal counts first.
            scope.tell(News::Refused(self.refusals.drain(..).fold(Refusal::Taken, Ord::max)));
            return Next::Done;
        }
        if let Some(timeout) = self.timeout.take_if(|it| started + *it <= scope.now.instant) {
            self.failback = None;
            self.slots.iter().for_each(|slot| scope.only_try(slot, !timeout.is_zero()));
        }
        let fails_back_at = self.failback.as_mut().and_then(|it| it.review(scope, &self.slots));
        Next::Wait(self.timeout.map(|it| started + it).into_iter().chain(fails_back_at).min())
    }
}
