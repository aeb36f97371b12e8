//! How a job's last tick went.

use redleader::State;
use redleader_election::internal::history::{Change, GIVEN_TO_APP, LastTick};
use serde::Serialize;

use crate::support::output::time_in_seconds;

#[derive(Serialize)]
pub struct Tick {
    start: String,
    pub outcome: Outcome,
    /// Why its term ended, if anyone has written that.
    pub cause: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Running,
    /// An app has had it. Only that app knows more.
    Given,
    Succeeded,
    Failed,
}

impl Tick {
    /// `None` unless the election is a job's, and a majority can say how it stands.
    pub fn last(changes: &[Change], state: State) -> Option<Self> {
        let last = LastTick::of(changes).filter(|_| state != State::NoQuorum)?;
        let outcome = match last.end {
            _ if last.has_succeeded() => Outcome::Succeeded,
            Some(GIVEN_TO_APP) => Outcome::Given,
            None if state == State::Led => Outcome::Running,
            _ => Outcome::Failed,
        };
        let cause = last.end.filter(|it| !it.is_empty()).map(str::to_owned);
        Some(Self { start: time_in_seconds(last.start), outcome, cause })
    }

    /// It follows "the" or "The".
    pub fn describe(&self) -> String {
        let Self { start, outcome, cause } = self;
        match (outcome, cause) {
            (Outcome::Running, _) => format!("tick of {start} is running"),
            (Outcome::Given, _) => format!("tick of {start} was given to an app"),
            (Outcome::Succeeded, _) => format!("tick of {start} succeeded"),
            (Outcome::Failed, Some(cause)) => format!("tick of {start} failed: {cause}"),
            (Outcome::Failed, None) => format!("tick of {start} failed: its process died"),
        }
    }
}
