//! A campaign takes the election back from a leader of a lower priority, by a transfer (rule 11).

use std::time::Duration;

use super::shared::Scope;
use crate::base::names::ElectionName;
use crate::protocol::output::{News, Stage, is_last};
use crate::protocol::time::Instant;
use crate::protocol::transfer::requester::Precedence;

#[derive(Debug)]
pub(super) struct PriorityFailback {
    priority: u8,
    after: Duration,
    /// When the campaign began, or its last transfer ended.
    waits_since: Option<Instant>,
    is_asking: bool,
}

impl PriorityFailback {
    pub(super) fn new(priority: u8, after: Duration) -> Self {
        Self { priority, after, waits_since: None, is_asking: false }
    }

    pub(super) fn handle_stage(&mut self, scope: &mut Scope<'_>, stage: Stage) {
        if is_last(&stage) {
            // A transfer can fail at once, as when an operator's is under way, so the next must wait.
            self.after = self.after.max(scope.node.context.timing().lease / 16);
            (self.waits_since, self.is_asking) = (None, false);
            scope.tell(News::Transfer(stage));
        }
    }

    /// Returns when to call it again, if no leader changes or renews first.
    pub(super) fn review(
        &mut self,
        scope: &mut Scope<'_>,
        slots: &[ElectionName],
    ) -> Option<Instant> {
        let waits_since = *self.waits_since.get_or_insert(scope.now.instant);
        // So that a machine which keeps losing its servers takes nothing back.
        let due = waits_since.max(scope.shared.quorum_since?) + self.after;
        if scope.now.instant < due {
            return Some(due);
        }
        let leaders = slots.iter().filter_map(|slot| Some((slot, &scope.node.rival(slot)?.claim)));
        let (slot, leader) = leaders.min_by_key(|(_, claim)| claim.declared().priority)?;
        if leader.declared().priority < self.priority && !self.is_asking {
            let (node, leader) = (&scope.node, leader.identity.clone());
            let to =
                if leader == *node.identity() { node.process() } else { node.identity() }.into();
            self.is_asking = true;
            scope.tell(News::FailingBack(slot.clone(), leader));
            scope.transfer(slot, to, Precedence::FailsBack);
        }
        None
    }
}
