//! For how long each preferred pod has been healthy, by this replica's own clock.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::succession::Lineup;
use crate::objects::id::Text;
use crate::objects::snapshot::Snapshot;

#[derive(Debug, Default)]
pub struct PodFailback {
    /// By uid and the time that it turned Ready, which shows a flap between two looks.
    healthy_since: BTreeMap<(Text, Option<Timestamp>), Instant>,
}

impl PodFailback {
    /// The pods that have been healthy for long enough, and when the next one will have been.
    pub fn review(
        &mut self,
        snapshot: &Snapshot,
        now: Instant,
    ) -> (BTreeSet<Text>, Option<Instant>) {
        let before = std::mem::take(&mut self.healthy_since);
        let wait = snapshot.succession().and_then(|wishes| wishes.failback);
        let Some((wait, lineup)) = wait.zip(Lineup::of(snapshot)) else {
            return Default::default();
        };
        let healthy =
            lineup.candidates().filter(|it| lineup.is_healthy(it) && lineup.is_preferred(it));
        for pod in healthy.map(|member| &member.pod) {
            let key = (pod.uid.clone(), pod.details.as_ref().and_then(|it| it.ready_since));
            let since = before.get(&key).copied().unwrap_or(now);
            self.healthy_since.insert(key, since);
        }
        let steady = self.healthy_since.iter().filter(|(_, since)| **since + wait <= now);
        let later = self.healthy_since.values().map(|since| *since + wait).filter(|at| *at > now);
        (steady.map(|((uid, _), _)| uid.clone()).collect(), later.min())
    }
}
