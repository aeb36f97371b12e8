//! Rule 17: an address that moves from the node A to the node B, while A goes on taking writes.

use crate::bound::{Rule, Servers};
use crate::election::{Election, only_if};
use crate::state::{Attempt, LEASE, State};

/// The age up to which a new connection vouches for a call.
const DIAL_LASTS: u8 = 1;

impl Election {
    pub fn is_moving(&self) -> bool {
        matches!(self.bound.servers, Servers::Moving { .. })
    }

    /// For how long new connections may still reach A.
    fn lag(&self) -> u8 {
        LEASE * u8::from(self.bound.servers == Servers::Moving { is_promoted: true })
    }

    pub fn move_address(&self, state: &mut State, keeps_record: bool) -> Option<()> {
        only_if(state.moved_for.is_none())?;
        state.moved_for = Some(0);
        let record = state.nodes[0].record.filter(|_| keeps_record && self.lag() > 0);
        self.begin_epoch(&mut state.nodes[1], record);
        Some(())
    }

    pub fn dial_address(&self, state: &mut State, who: usize, node: u8) -> Option<()> {
        only_if(match state.moved_for {
            None => node == 0,
            Some(age) => node == 1 || (1..=self.lag()).contains(&age.max(1)),
        })?;
        let attempt = &mut state.attempts[who];
        if std::mem::replace(&mut attempt.config, node) != node {
            state.nodes[..2].iter_mut().for_each(|node| node.calls[who].has_agreed = false);
        }
        attempt.dialled = Some(0);
        Some(())
    }

    /// After the nodes have aged.
    pub fn age_address(&self, state: &mut State) {
        for attempt in &mut state.attempts {
            attempt.dialled = attempt.dialled.map(|age| age + 1).filter(|age| *age <= DIAL_LASTS);
        }
        if let Some(age) = &mut state.moved_for {
            if *age < self.lag() && self.keeps(Rule::SettlingAfterPromotion) {
                state.nodes[1].settled = 0;
            }
            *age = (self.lag() + DIAL_LASTS + 1).min(*age + 1);
        }
    }

    /// Whether the word of the node that it has dialled counts.
    pub fn has_address(&self, state: &State, attempt: &Attempt, is_renewal: bool) -> bool {
        let is_alone = attempt.config == 0
            || state.moved_for.is_some_and(|age| age + attempt.left > self.lag() + DIAL_LASTS);
        (attempt.dialled.is_some() || !self.keeps(Rule::Redial))
            && (!is_renewal || is_alone || !self.keeps(Rule::ReseedAfterMove))
    }

    /// How much earlier than now its lease runs from.
    pub fn age_of_dial(&self, attempt: &Attempt) -> u8 {
        attempt.dialled.filter(|_| self.keeps(Rule::LeaseFromDial)).unwrap_or(0)
    }
}
