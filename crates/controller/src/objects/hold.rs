//! A site's hold on an election: as Redis shows it, and as the workload's annotations keep it.

use std::time::Duration;

use redleader_election::{Failover, Observer};
use serde::{Deserialize, Serialize};

use super::strategy::Strategy;

/// What a site does when it loses Redis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailoverMode {
    /// It stops its workloads, and another site takes over.
    Auto,
    /// It keeps them running. Only a transfer moves them.
    Manual,
}

impl FailoverMode {
    pub(crate) fn of(failover: Failover) -> Self {
        if failover == Failover::Manual { Self::Manual } else { Self::Auto }
    }

    pub(crate) fn read(text: &str) -> Option<Self> {
        match text.to_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "manual" => Some(Self::Manual),
            _ => None,
        }
    }
}

/// The library's `SiteHold`, in a form that a test can make.
#[derive(Clone, Debug)]
pub struct Hold {
    pub site: String,
    pub token: u64,
    pub failover: FailoverMode,
    pub is_current: bool,
    pub age: Option<Duration>,
}

impl Hold {
    pub fn seen_by(observer: &Observer) -> Option<Self> {
        observer.site_hold().map(|hold| Self {
            site: hold.site,
            token: hold.token,
            failover: FailoverMode::of(hold.failover),
            is_current: hold.is_current,
            age: hold.age,
        })
    }
}

/// What a term holds an election as: a site's name, and its mode. A single cluster has neither.
pub type HeldAs<'a> = Option<(&'a str, FailoverMode)>;

/// What the annotation `HOLD_CHECK` says, with a nonce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldCheck {
    Asked(u64),
    Confirmed(u64),
}

impl HoldCheck {
    pub fn read(text: &str) -> Option<Self> {
        match text.split_once(' ')? {
            ("asked", nonce) => nonce.parse().ok().map(Self::Asked),
            ("confirmed", nonce) => nonce.parse().ok().map(Self::Confirmed),
            _ => None,
        }
    }

    pub fn text(self) -> String {
        match self {
            Self::Asked(nonce) => format!("asked {nonce}"),
            Self::Confirmed(nonce) => format!("confirmed {nonce}"),
        }
    }
}

/// What Redis last confirmed of a site's hold, kept on the workload. It outlives a controller, and
/// any change that is made to the workload while Redis is out of reach.
///
/// It says `auto` from before Redis does until after Redis has stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastHold {
    pub site: String,
    pub failover: FailoverMode,
    /// The token of the leader that wrote this. A hold in Redis with a higher one is newer.
    pub token: u64,
    /// The workload's, so that a copy in another cluster does not pass for it.
    pub uid: String,
    /// How it is stopped, should its own annotation be gone.
    #[serde(default, skip_serializing_if = "Strategy::is_default")]
    pub strategy: Strategy,
}

impl LastHold {
    pub fn of(held_as: HeldAs<'_>, uid: &str, strategy: Strategy, token: u64) -> Option<Self> {
        let (site, failover) = held_as?;
        Some(Self { site: site.to_owned(), failover, token, uid: uid.to_owned(), strategy })
    }

    pub fn read(text: &str, uid: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|hold: &Self| hold.uid == uid)
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("it has only texts and numbers")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_read_only_on_its_own_workload() {
        let text = r#"{"site":"east","failover":"auto","token":7,"uid":"a"}"#;
        assert_eq!(LastHold::read(text, "a").unwrap().text(), text);
        assert_eq!(LastHold::read(text, "b"), None);
        assert!(LastHold::read(&text.replace('}', r#","later":1}"#), "a").is_some());
    }
}
