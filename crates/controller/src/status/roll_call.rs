//! What a controller adds to its answer in a roll call.

use std::sync::Weak;

use redleader_election::internal::status::{Activity, Coverage, ElectionStatus, RollCallSource};

use super::election::ElectionHandle;
use super::monitor::Monitor;

/// Weak, because the monitor keeps the client that keeps this.
pub struct MonitorSource(pub Weak<Monitor>);

impl RollCallSource for MonitorSource {
    fn coverage(&self) -> Option<Coverage> {
        self.0.upgrade().map(|monitor| Coverage {
            site: monitor.site().map(str::to_owned),
            namespaces: monitor.caches.iter().filter_map(|it| it.namespace.clone()).collect(),
            is_complete: monitor.caches_are_filled(),
        })
    }

    fn describe(&self, status: &mut ElectionStatus, is_only: bool) {
        let election = self.0.upgrade().and_then(|monitor| monitor.election(&status.election));
        status.activity = election.and_then(|election| {
            let movable_pods = if is_only { movable_pods(&election) } else { Vec::new() };
            Some(Activity { movable_pods, ..election.status().activity? })
        });
    }
}

fn movable_pods(election: &ElectionHandle) -> Vec<String> {
    let snapshot = election.cache.read().snapshot(&election.id);
    let labelled = snapshot.workloads.iter().filter(|it| it.stops_by.labels_pods());
    let pods =
        labelled.flat_map(|workload| snapshot.members.iter().filter(|it| it.is_of(workload)));
    pods.map(|member| member.pod.name.to_string()).collect()
}
