//! What a controller adds to its answer in a roll call.

use std::collections::BTreeSet;
use std::sync::Weak;

use redleader_election::roll_call::Notes;
use serde::Serialize;

use crate::election::state::ElectionState;
use crate::model::activity::{Activity, Coverage};
use crate::monitor::Monitor;

/// Weak, because the monitor keeps the client that keeps this.
#[derive(Debug)]
pub struct MonitorNotes(pub Weak<Monitor>);

impl Notes for MonitorNotes {
    fn of_process(&self) -> String {
        json(self.0.upgrade().map(|monitor| Coverage {
            site: monitor.site().map(str::to_owned),
            namespaces: monitor.caches.iter().filter_map(|it| it.namespace.clone()).collect(),
            is_complete: monitor.caches_are_filled(),
        }))
    }

    fn of_election(&self, election: &str, is_only: bool) -> String {
        let state = self.0.upgrade().and_then(|monitor| monitor.states().get(election).cloned());
        json(state.and_then(|state| {
            let movable_pods = if is_only { movable_pods(&state) } else { Vec::new() };
            Some(Activity { movable_pods, ..state.activity()? })
        }))
    }
}

fn movable_pods(state: &ElectionState) -> Vec<String> {
    let snapshot = state.cache.read().snapshot(&state.id, &BTreeSet::new());
    let labelled = snapshot.workloads.iter().filter(|it| it.stops_by.labels_pods());
    let pods =
        labelled.flat_map(|workload| snapshot.members.iter().filter(|it| it.is_of(workload)));
    pods.map(|member| member.pod.name.to_string()).collect()
}

fn json(note: Option<impl Serialize>) -> String {
    note.map(|it| serde_json::to_string(&it).expect("it has only texts and numbers"))
        .unwrap_or_default()
}
