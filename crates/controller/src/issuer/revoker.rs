//! Watches each guarded pod's renewals. Once they have stopped for a permit, it has the pod replaced.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use redleader_election::Client;
use redleader_election::internal::permits::PermitServers;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};
use tracing::warn;

use crate::k8s::error::ApiError;
use crate::k8s::events::{Events, Reason};
use crate::k8s::permits::{discard, write_record};
use crate::objects::id::Text;
use crate::objects::pod::Pod;
use crate::permit::{Moment, Reading, State, Stillness};
use crate::status::monitor::Monitor;

/// A takeover comes up to two of these after the permit's end.
const POLL_INTERVAL: Duration = Duration::from_millis(150);
/// A node may have had a hundred guarded pods.
const MOST_WRITES: usize = 32;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

enum Done {
    /// One server's versions of these pods, in a reading that lacks only the version.
    Read(Arc<[Text]>, Option<Vec<u64>>, Reading),
    Wrote(Text),
}

pub struct Revoker {
    client: Client,
    kube: kube::Client,
    monitor: Arc<Monitor>,
    events: Events,
    started: Instant,
    /// By uid, each pod that silence would show to be dead.
    watched: HashMap<Text, (Arc<Pod>, Stillness)>,
    /// The uids of the pods that a write is on its way to.
    writing: HashSet<Text>,
    calls: FuturesUnordered<BoxFuture<'static, Done>>,
}

impl Revoker {
    pub fn new(client: Client, kube: kube::Client, monitor: Arc<Monitor>, events: Events) -> Self {
        let (watched, writing, calls) = Default::default();
        Self { client, kube, monitor, events, started: Instant::now(), watched, writing, calls }
    }

    pub async fn run(mut self) {
        let mut polls = interval(POLL_INTERVAL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = polls.tick() => self.poll().await,
                Some(done) = self.calls.next() => match done {
                    Done::Read(pods, versions, reading) => {
                        for (uid, version) in pods.iter().zip(versions.into_iter().flatten()) {
                            self.note(uid, Reading { version, ..reading });
                        }
                    }
                    Done::Wrote(uid) => _ = self.writing.remove(&uid),
                },
            }
        }
    }

    async fn poll(&mut self) {
        let pods = self.monitor.guarded_pods();
        if pods.is_empty() {
            return self.watched.clear();
        }
        let asked_at = self.started.elapsed();
        let Ok(servers) = PermitServers::of(&self.client).await else { return };
        let (list, mut before) = (servers.list, std::mem::take(&mut self.watched));
        self.watched.reserve(before.len());
        for pod in pods {
            let Some(guarded) = &pod.guard else { continue };
            let record = &guarded.record;
            if guarded.is_revoked() {
                // Whoever revoked it may have died before deleting it.
                if !pod.is_forced() {
                    self.replace(&pod);
                }
            } else if guarded.has_asked() && record.is_revocable(list) {
                let old =
                    before.remove(&pod.uid).map(|(_, it)| it).filter(|it| it.is_of(record, list));
                let now = || self.started.elapsed();
                let watch = old.unwrap_or_else(|| {
                    Stillness::new(guarded.permit, record, list, servers.count(), now())
                });
                self.watched.insert(pod.uid.clone(), (pod, watch));
            }
        }
        let (uids, started): (Arc<[Text]>, _) =
            (self.watched.keys().cloned().collect(), self.started);
        for (server, read) in servers.read(uids.clone()).enumerate().filter(|_| !uids.is_empty()) {
            let uids = uids.clone();
            self.calls.push(Box::pin(read.map(move |versions| {
                let answered_at: Moment = started.elapsed();
                Done::Read(
                    uids,
                    versions,
                    Reading { list, server, version: 0, asked_at, answered_at },
                )
            })));
        }
    }

    fn note(&mut self, uid: &Text, reading: Reading) {
        let Some((pod, watch)) = self.watched.get_mut(uid) else { return };
        watch.note(reading);
        if pod.guard.as_ref().is_some_and(|it| watch.has_lapsed(&it.record, reading.answered_at)) {
            let pod = pod.clone();
            self.replace(&pod);
        }
    }

    fn replace(&mut self, pod: &Arc<Pod>) {
        if self.writing.len() >= MOST_WRITES || !self.writing.insert(pod.uid.clone()) {
            return;
        }
        let (kube, monitor, events, pod) =
            (self.kube.clone(), self.monitor.clone(), self.events.clone(), pod.clone());
        self.calls.push(Box::pin(async move {
            match replace(&kube, &monitor, &events, &pod).await {
                Ok(()) | Err(ApiError::Stale) => {}
                Err(cause) => {
                    let (namespace, pod) = (&*pod.namespace, &*pod.name);
                    warn!(namespace, pod, %cause, "cannot replace a pod whose permit has lapsed");
                    sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
            Done::Wrote(pod.uid.clone())
        }));
    }
}

/// The record comes first, so that every replica knows the deletion for that of a dead app.
async fn replace(
    kube: &kube::Client,
    monitor: &Monitor,
    events: &Events,
    pod: &Pod,
) -> Result<(), ApiError> {
    if let Some(guarded) = pod.guard.as_ref().filter(|it| !it.is_revoked()) {
        let workload = monitor.cache_of(&pod.namespace).and_then(|it| it.read().workload_of(pod));
        write_record(kube, pod, &guarded.record.in_state(State::Revoked)).await?;
        let note = format!(
            "The guard of Pod {} {} has been silent for its permit of {:?}, so its app is dead. The pod is replaced.",
            pod.name,
            pod.whereabouts(),
            guarded.permit
        );
        workload.inspect(|workload| events.happened(workload, Reason::PermitLapsed, &note));
    }
    discard(kube, pod).await
}
