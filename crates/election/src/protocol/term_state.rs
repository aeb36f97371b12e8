//! What a term's holder reads to know whether it leads: an expiry, never a flag (rule 4).

use std::time::Duration;

use super::context::{Context, Rule};
use super::message::Transfer;
use super::output::Origin;
use super::time::Instant;

#[derive(Clone, Debug)]
pub(crate) struct TermState {
    pub(crate) token: u64,
    pub(crate) deadline: Instant,
    pub(crate) asked_by: Option<Transfer>,
    pub(crate) origin: Origin,
    reads_the_clock: bool,
}

impl TermState {
    pub(super) fn new(context: &Context, token: u64, deadline: Instant) -> Self {
        Self { reads_the_clock: context.keeps(Rule::Deadline), ..Self::until(token, deadline) }
    }

    pub(crate) fn until(token: u64, deadline: Instant) -> Self {
        Self { token, deadline, asked_by: None, origin: Origin::default(), reads_the_clock: true }
    }

    /// False when its holder may already have seen the old deadline pass.
    pub(crate) fn extend(&mut self, token: u64, deadline: Instant, now: Instant) -> bool {
        let is_in_time = !self.remaining(now).is_zero();
        if is_in_time {
            (self.token, self.deadline) = (token, self.deadline.max(deadline));
        }
        is_in_time
    }

    pub(crate) fn remaining(&self, now: Instant) -> Duration {
        self.deadline.since(if self.reads_the_clock { now } else { Instant::default() })
    }
}
