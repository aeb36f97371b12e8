//! Rule 15: a campaign that stands in several slots tries one at a time, so that it wins only one.

use std::collections::BTreeMap;

use super::message::CallerId;
use crate::base::names::ElectionName;

/// For each campaign, the slot that it is trying or has won, and the slots that wait for that to end.
#[derive(Debug, Default)]
pub(super) struct SlotAttempts(BTreeMap<CallerId, (ElectionName, Vec<ElectionName>)>);

impl SlotAttempts {
    /// False while the campaign is trying another slot.
    pub(super) fn begin(&mut self, campaign: CallerId, slot: &ElectionName) -> bool {
        let (tried, waiting) = self.0.entry(campaign).or_insert_with(|| (slot.clone(), Vec::new()));
        if tried != slot && !waiting.contains(slot) {
            waiting.push(slot.clone());
        }
        tried == slot
    }

    /// Returns the slots that have waited.
    pub(super) fn end(&mut self, campaign: CallerId) -> Vec<ElectionName> {
        self.0.remove(&campaign).map(|(_, waiting)| waiting).unwrap_or_default()
    }
}
