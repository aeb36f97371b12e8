//! What a term's holder reads to know whether it leads: an expiry, never a flag (rule 4).

use std::time::Duration;

use super::context::{Context, Rule};
use super::message::Transfer;
use super::time::Instant;

#[derive(Clone, Debug)]
pub(crate) struct TermState {
    pub(crate) token: u64,
    pub(crate) deadline: Instant,
    pub(crate) asked_by: Option<Transfer>,
    reads_the_clock: bool,
}

impl TermState {
    pub(super) fn new(context: &Context, token: u64, deadline: Instant) -> Self {
        Self { token, deadline, asked_by: None, reads_the_clock: context.keeps(Rule::Deadline) }
    }

    pub(crate) fn remaining(&self, now: Instant) -> Duration {
        self.deadline.since(if self.reads_the_clock { now } else { Instant::default() })
    }
}
