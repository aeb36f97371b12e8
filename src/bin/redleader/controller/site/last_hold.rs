//! What Redis last confirmed of a site's hold, kept on the workload. It outlives a controller, and
//! any change that is made to the workload while Redis is out of reach.
//!
//! It says `auto` from before Redis does until after Redis has stopped.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::FailoverMode;
use crate::controller::snapshot::Snapshot;
use crate::controller::workload::Workload;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastHold {
    pub site: String,
    pub failover: FailoverMode,
    /// The writer's. A hold in Redis with a higher one is newer.
    pub token: u64,
    /// The workload's, so that a copy in another cluster does not pass for it.
    pub uid: String,
}

impl LastHold {
    pub fn read(text: &str, uid: &str) -> Option<Self> {
        serde_json::from_str(text).ok().filter(|hold: &Self| hold.uid == uid)
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("it has only texts and numbers")
    }
}

/// What a term holds an election as: a site's name, and its mode.
pub type HeldAs<'a> = Option<(&'a str, FailoverMode)>;

pub fn of(held_as: HeldAs<'_>, workload: &Workload, token: u64) -> Option<LastHold> {
    let (site, failover) = held_as?;
    Some(LastHold { site: site.to_owned(), failover, token, uid: workload.uid.to_string() })
}

/// A workload whose annotation says something else. One that is left alone gets no first one.
pub fn outdated<'a>(snapshot: &'a Snapshot, held_as: HeldAs<'_>) -> Option<&'a Arc<Workload>> {
    snapshot.workloads.iter().find(|workload| {
        let noted = workload.last_hold.as_ref().map(|hold| (&*hold.site, hold.failover));
        let runs_for_us = snapshot.managed().is_some() && workload.replicas > 0;
        noted != held_as && (noted.is_some() || runs_for_us)
    })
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
