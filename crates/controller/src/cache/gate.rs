//! Follows how each pod ends, and makes the gate's view of one election.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::objects::Cache;
use super::store::{Key, Seen};
use crate::objects::gate::{GatePod, GateView};
use crate::objects::pod::Pod;
use crate::objects::snapshot::Snapshot;
use crate::objects::workload::Workload;

impl Cache {
    /// Call it under the same lock as `snapshot`: a lift is safe only if its pods are of one moment.
    pub fn gate_view(&self, snapshot: &Snapshot) -> GateView {
        let Snapshot { election, workloads, .. } = snapshot;
        let owned = snapshot.members.iter().map(|member| &member.pod);
        let present = owned.chain(self.pods.find(&Key::Stamped(election.clone())));
        let gone = self.departures.of(election).filter(|(it, _)| self.pods.get(&it.uid).is_none());
        let all = present.map(|pod| (pod, None)).chain(gone.map(|(pod, at)| (pod, Some(*at))));
        let pods = all.filter(|(pod, _)| !pod.finished).map(|(pod, runs_until)| {
            let owner = pod.owner.as_deref();
            let workload = owner.and_then(|uid| self.owning_workload(uid)).cloned();
            let replica_set = owner.and_then(|uid| self.replica_sets.get(uid)).cloned();
            (&pod.uid, GatePod { pod: pod.clone(), workload, replica_set, runs_until })
        });
        let unseen_until =
            |it: &Arc<Workload>| Some((it.uid.clone(), self.departures.unseen_until(&it.uid)?));
        let sets = |it: &Arc<Workload>| self.replica_sets.find(&Key::OwnedBy(it.uid.clone()));
        GateView {
            pods: BTreeMap::from_iter(pods).into_values().collect(),
            replica_sets: workloads.iter().flat_map(sets).cloned().collect(),
            unseen_until: workloads.iter().filter_map(unseen_until).collect(),
            lost_nodes: self.departures.lost_nodes(election, Instant::now()),
        }
    }

    /// A kubelet reports that a pod has finished before it deletes the pod. So does Kubernetes for a
    /// Node that is deleted or out of service. Any other deletion was forced.
    pub(super) fn note_pod(&mut self, seen: Seen<'_, Pod>) {
        let now = Instant::now();
        match seen {
            Seen::List => self.note_gap(),
            Seen::Kept(pod) | Seen::Deleted(pod) if pod.is_revoked() => {
                self.departures.forget_stopped(now, |uid| self.pods.get(uid).is_some());
                for election in self.elections_near(&**pod) {
                    self.departures.note_finished(&election, &pod.uid);
                    if let Some(node) = pod.node.clone() {
                        self.departures.note_lost_node(election, node, now);
                    }
                }
            }
            Seen::Kept(pod) if !pod.finished && !pod.terminating => {}
            Seen::Kept(pod) | Seen::Deleted(pod) if !pod.finished => {
                for election in
                    self.elections_near(&**pod).into_iter().filter(|_| pod.node.is_some())
                {
                    self.departures.note_stopping(election, pod, now);
                }
                if matches!(seen, Seen::Deleted(_)) {
                    self.departures.forget_stopped(now, |uid| self.pods.get(uid).is_some());
                }
            }
            Seen::Kept(pod) | Seen::Dropped(pod) | Seen::Deleted(pod) => {
                for election in self.elections_near(&Pod { finished: false, ..Pod::clone(pod) }) {
                    self.departures.note_finished(&election, &pod.uid);
                }
            }
        }
    }

    /// A list does not show what was deleted before it. If a pod is past the gate, whoever lifted that
    /// gate has waited for the last one.
    pub(super) fn note_gap(&mut self) {
        let can_tell = |it: &Workload| {
            self.pods.was_listed
                && (self.replica_sets.was_listed || !it.kind.may_have_replica_sets())
        };
        let has_ungated_pod = |it: &Workload| {
            let owners = self.family(it).into_iter().map(|uid| Key::OwnedBy(uid.clone()));
            owners.flat_map(|key| self.pods.find(&key)).any(|pod| !pod.is_gated)
        };
        // Or a standby site could not take over soon after its controllers' restart.
        let is_standby = |it: &Workload| self.topology.site().is_some() && it.last_hold.is_none();
        let all = self.workloads.iter().flat_map(|it| it.store.all());
        let unsure = all.filter(|it| it.stamp.is_some() && can_tell(it) && !is_standby(it));
        let unsure = unsure.filter(|it| !has_ungated_pod(it));
        let unsure: Vec<_> = unsure
            .filter_map(|it| Some((it.uid.clone(), it.opt_in.as_ref()?.longest_stop())))
            .collect();
        for (workload, grace) in unsure {
            self.departures.note_unseen(workload, grace, Instant::now());
        }
    }
}
