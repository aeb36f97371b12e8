//! Remembers the pods that may still run although the API server no longer has them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::objects::gate::{TIME_TO_AVOID, TIME_TO_KILL};
use crate::objects::id::{ElectionId, Text};
use crate::objects::pod::Pod;

#[derive(Debug, Default)]
pub struct Departures {
    /// By uid, each pod that was told to stop and has not finished, with when it will have stopped.
    pods: HashMap<ElectionId, HashMap<Text, (Arc<Pod>, Instant)>>,
    /// By a workload's uid, the same time for a pod that may have gone while the watch was closed.
    unseen: HashMap<Text, Instant>,
    /// Each node on which a permit has lapsed, with until when it is avoided.
    lost_nodes: HashMap<ElectionId, BTreeMap<Text, Instant>>,
}

impl Departures {
    /// The first call for a pod sets its time, as the first deletion does for its kubelet.
    pub fn note_stopping(&mut self, election: ElectionId, pod: &Arc<Pod>, now: Instant) {
        let grace =
            pod.longest_stop().max(pod.deletion.map(|(_, grace)| grace).unwrap_or_default());
        let pods = self.pods.entry(election).or_default();
        pods.entry(pod.uid.clone()).or_insert_with(|| (pod.clone(), now + grace + TIME_TO_KILL));
    }

    pub fn note_finished(&mut self, election: &ElectionId, uid: &str) {
        if self.pods.get_mut(election).is_some_and(|it| it.remove(uid).is_some() && it.is_empty()) {
            self.pods.remove(election);
        }
    }

    pub fn note_lost_node(&mut self, election: ElectionId, node: Text, now: Instant) {
        self.lost_nodes.entry(election).or_default().insert(node, now + TIME_TO_AVOID);
    }

    pub fn note_unseen(&mut self, workload: Text, grace: Duration, now: Instant) {
        self.unseen.insert(workload, now + grace + TIME_TO_KILL);
    }

    pub fn forget_stopped(&mut self, now: Instant, exists: impl Fn(&str) -> bool) {
        self.unseen.retain(|_, until| now < *until);
        self.lost_nodes.retain(|_, nodes| {
            nodes.retain(|_, until| now < *until);
            !nodes.is_empty()
        });
        self.pods.retain(|_, pods| {
            pods.retain(|uid, (_, until)| now < *until || exists(uid));
            !pods.is_empty()
        });
    }

    pub fn of(&self, election: &ElectionId) -> impl Iterator<Item = &(Arc<Pod>, Instant)> {
        self.pods.get(election).into_iter().flat_map(HashMap::values)
    }

    pub fn lost_nodes(&self, election: &ElectionId, now: Instant) -> Vec<Text> {
        let nodes = self.lost_nodes.get(election).into_iter().flatten();
        nodes.filter(|(_, until)| now < **until).map(|(node, _)| node.clone()).collect()
    }

    pub fn unseen_until(&self, workload: &str) -> Option<Instant> {
        self.unseen.get(workload).copied()
    }
}
