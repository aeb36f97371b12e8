//! Rule 15: a campaign that stands in several slots tries one at a time, so that it wins only one.

use std::collections::BTreeMap;

use super::message::Name;

#[derive(Debug)]
struct Turn {
    /// The slot that is being tried, or has been won.
    slot: Name,
    held_back: Vec<Name>,
}

/// By campaign.
#[derive(Debug, Default)]
pub(super) struct SlotTurns(BTreeMap<u64, Turn>);

impl SlotTurns {
    /// False while another slot has the campaign's turn.
    pub(super) fn take(&mut self, campaign: u64, slot: &Name) -> bool {
        let new = || Turn { slot: slot.clone(), held_back: Vec::new() };
        let turn = self.0.entry(campaign).or_insert_with(new);
        if turn.slot != *slot && !turn.held_back.contains(slot) {
            turn.held_back.push(slot.clone());
        }
        turn.slot == *slot
    }

    /// Returns the slots that have waited for this.
    pub(super) fn end(&mut self, campaign: u64) -> Vec<Name> {
        self.0.remove(&campaign).map(|turn| turn.held_back).unwrap_or_default()
    }
}
