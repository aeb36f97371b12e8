//! What a pod's annotation says of its permit, and how a request changes that (rules 1, 4 and 5).

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::key::PublicKey;
use super::message::{Claim, Renewal, Request, Verdict};
use super::rule::Rule;
use super::timing::Moment;

/// The whole annotation, once its guards are switched off. A person may write it too.
pub const OFF: &str = "off";

/// Whether this annotation switches the pod's guards off.
pub fn is_off(text: &str) -> bool {
    text.trim().eq_ignore_ascii_case(OFF)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Its app has never run.
    #[default]
    Waiting,
    Granted,
    /// Its app is dead, and stays so.
    Revoked,
    Off,
    /// Junk, or a later release's. Its app may run, and nothing is written over it.
    #[serde(other)]
    Unknown,
}

/// One guard's containers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// None has ever started.
    #[default]
    Waiting,
    Starting,
    Covered,
    Uncovered,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub stage: Stage,
    /// The last request that was recorded, in µs of the guard's clock.
    at: u64,
    list: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub state: State,
    /// The pod's key, in case its status loses that.
    pub key: Option<PublicKey>,
    pub guards: BTreeMap<u8, Entry>,
}

impl Record {
    pub fn read(text: Option<&str>) -> Self {
        let with = |state| Self { state, ..Self::default() };
        match text {
            None => Self::default(),
            Some(text) if is_off(text) => with(State::Off),
            Some(text) => serde_json::from_str(text).unwrap_or_else(|_| with(State::Unknown)),
        }
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("it has only texts and numbers")
    }

    #[must_use]
    pub fn in_state(&self, state: State) -> Self {
        Self { state, ..self.clone() }
    }

    /// What to write for this request, if anything. The write must be conditional on this record.
    pub fn after(&self, request: &Request, key: PublicKey) -> Option<Self> {
        let mut new = Self { key: Some(key), ..self.clone() };
        if new.key != self.key {
            // Its node has booted again, and its clock with it.
            new.guards.values_mut().for_each(|entry| entry.at = 0);
        }
        let old = new.guards.get(&request.guard).copied();
        let (at, before) = (micros(request.sent_at), old.unwrap_or_default());
        let is_granted = self.state == State::Granted
            || (self.state == State::Revoked && !Rule::NoStartAfterRevocation.holds());
        let stage = match request.claim {
            _ if at <= before.at && Rule::RecordsInOrder.holds() => return None,
            Claim::Start if self.state == State::Waiting && old.is_none() => Stage::Waiting,
            _ if !is_granted => return None,
            Claim::Start => Stage::Starting,
            Claim::Covered if before.stage != Stage::Covered => Stage::Covered,
            Claim::Uncovered if before.stage != Stage::Uncovered => Stage::Uncovered,
            _ if request.renewal == Renewal::Urgent => before.stage,
            _ => return None,
        };
        new.guards.insert(request.guard, Entry { stage, at, list: request.list });
        Some(new)
    }

    /// What to answer, once this record has been written for that request.
    pub fn verdict(&self, request: &Request, permit: Duration) -> Verdict {
        match request.claim {
            _ if self.state == State::Waiting => Verdict::Wait,
            Claim::Start => Verdict::Started(permit),
            _ => Verdict::Recorded(permit),
        }
    }

    /// Whether silence on this list of Redis servers, and on the pod, would show that its app is dead.
    pub fn is_revocable(&self, list: u32) -> bool {
        let would_be_dead = |entry: &Entry| match entry.stage {
            Stage::Waiting => true,
            Stage::Covered => entry.list == list || !Rule::SameList.holds(),
            Stage::Starting | Stage::Uncovered => !Rule::OnlyWhenCovered.holds(),
        };
        self.state == State::Granted && self.guards.values().all(would_be_dead)
    }

    pub fn has_stage(&self, stage: Stage) -> bool {
        self.guards.values().any(|entry| entry.stage == stage)
    }
}

fn micros(moment: Moment) -> u64 {
    moment.as_micros().try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_read_back_and_what_cannot_be_read_is_never_revoked() {
        let text =
            r#"{"state":"granted","key":null,"guards":{"0":{"stage":"covered","at":7,"list":1}}}"#;
        let record = Record::read(Some(text));
        assert_eq!((record.text().as_str(), record.is_revocable(1)), (text, true));
        for text in ["", "junk", &text.replace("granted", "later"), &text.replace("covered", "x")] {
            assert_eq!(Record::read(Some(text)).state, State::Unknown, "{text}");
        }
        assert_eq!(Record::read(Some(" Off\n")).state, State::Off);
    }
}
