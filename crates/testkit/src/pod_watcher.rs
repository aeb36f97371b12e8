//! Watches every change of a namespace's pods, and notes any moment with two active.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::runtime::watcher::{self, Event};
use kube::{Api, ResourceExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::lifetime::Lifetime;
use crate::wait::{soon, until};

pub const ROLE: &str = "redleader.io/role";
pub const STAMP: &str = "redleader.io/gated";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Active {
    pub name: String,
    pub uid: String,
    pub token: u64,
}

/// A workload's pods are those with its name in the label `app`.
#[derive(Debug, Default)]
pub struct Seen {
    pods: BTreeMap<String, Pod>,
    overlaps: Vec<Vec<String>>,
    /// The pods that were terminating while they had the active label.
    pub stopped_while_active: Vec<String>,
    /// By workload, the most pods that were ever Running at once.
    pub most_running: BTreeMap<String, usize>,
    /// Each time that a pod had the active label, as the watch showed it.
    pub active_times: Vec<Lifetime>,
}

impl Seen {
    pub fn pods(&self, app: &str) -> Vec<&Pod> {
        self.pods.values().filter(|pod| label(pod, "app") == Some(app)).collect()
    }

    pub fn with_role(&self, app: &str, role: &str) -> Vec<&Pod> {
        self.pods(app).into_iter().filter(|pod| label(pod, ROLE) == Some(role)).collect()
    }

    /// The active pod, if there is exactly one.
    pub fn active(&self, app: &str) -> Option<Active> {
        let [pod] = self.with_role(app, "active")[..] else { return None };
        let token = pod.annotations().get("redleader.io/token")?.parse().ok()?;
        Some(Active { name: pod.name_any(), uid: pod.uid()?, token })
    }

    fn note(&mut self, pod: Pod) {
        if label(&pod, ROLE) == Some("active") && pod.metadata.deletion_timestamp.is_some() {
            self.stopped_while_active.push(pod.name_any());
        }
        let name = pod.name_any();
        let open = self.active_times.iter_mut().find(|it| it.pod == name && it.ended.is_none());
        match (open, label(&pod, ROLE) == Some("active")) {
            (Some(open), false) => open.ended = Some(Instant::now()),
            (None, true) => self.active_times.push(Lifetime::begin(label(&pod, "app"), &name)),
            _ => {}
        }
        let app = label(&pod, "app").unwrap_or_default().to_owned();
        self.pods.insert(name, pod);
        let running = self.pods(&app).into_iter().filter(|pod| is_running(pod)).count();
        let most = self.most_running.entry(app).or_default();
        *most = running.max(*most);
    }

    fn note_overlaps(&mut self) {
        let actives = self.pods.values().filter(|pod| label(pod, ROLE) == Some("active"));
        let apps = actives.filter_map(|pod| label(pod, "app"));
        let actives =
            apps.map(|app| self.with_role(app, "active")).find(|actives| actives.len() > 1);
        let names = actives.map(|actives| actives.iter().map(|pod| pod.name_any()).collect());
        self.overlaps.extend(names);
    }
}

pub struct PodWatcher {
    pods: Api<Pod>,
    seen: watch::Receiver<Seen>,
    _task: JoinSet<()>,
}

impl PodWatcher {
    pub fn start(pods: Api<Pod>) -> Self {
        Self::of(pods, "")
    }

    pub fn of_live_pods(pods: Api<Pod>) -> Self {
        Self::of(pods, "status.phase!=Failed")
    }

    fn of(pods: Api<Pod>, fields: &str) -> Self {
        let (sender, seen) = watch::channel(Seen::default());
        let mut relisted = BTreeMap::new();
        let mut task = JoinSet::new();
        task.spawn(watch_some_pods(pods.clone(), fields).for_each(move |event| {
            sender.send_modify(|seen| {
                match event {
                    Event::Init => relisted.clear(),
                    Event::InitApply(pod) => _ = relisted.insert(pod.name_any(), pod),
                    Event::InitDone => seen.pods = std::mem::take(&mut relisted),
                    Event::Apply(pod) => seen.note(pod),
                    Event::Delete(pod) => _ = seen.pods.remove(&pod.name_any()),
                }
                seen.note_overlaps();
            });
            std::future::ready(())
        }));
        Self { pods, seen, _task: task }
    }

    pub async fn until<T>(&self, what: &str, check: impl Fn(&Seen) -> Option<T>) -> T {
        let mut seen = self.seen.clone();
        let seen = soon(what, seen.wait_for(|seen| check(seen).is_some())).await.unwrap();
        check(&seen).unwrap()
    }

    /// Waits until the workload has `count` pods, all running, one active and the rest standbys.
    pub async fn settled(&self, app: &str, count: usize) -> Active {
        self.until(&format!("{app} has settled"), |seen| {
            let pods = seen.pods(app);
            let at_rest =
                pods.iter().all(|pod| is_running(pod) && pod.metadata.deletion_timestamp.is_none());
            seen.active(app).filter(|_| {
                at_rest && pods.len() == count && seen.with_role(app, "standby").len() == count - 1
            })
        })
        .await
    }

    pub async fn successor(&self, app: &str, old: &Active) -> Active {
        self.until("another pod is active", |seen| {
            seen.active(app).filter(|new| new.uid != old.uid)
        })
        .await
    }

    /// Each pod's `resourceVersion`, which shows any write.
    pub async fn versions(&self) -> Vec<Option<String>> {
        self.pods
            .list(&ListParams::default())
            .await
            .unwrap()
            .iter()
            .map(Pod::resource_version)
            .collect()
    }

    /// Catches up with the API server first, so that no late overlap is missed.
    pub async fn assert_never_two_active(&self) {
        until("the pod watcher has seen every change", async || {
            let versions = self.versions().await;
            self.seen.borrow().pods.values().map(Pod::resource_version).eq(versions)
        })
        .await;
        assert_eq!(
            self.seen.borrow().overlaps,
            Vec::<Vec<String>>::new(),
            "these pods were active together"
        );
    }
}

pub fn label<'a>(pod: &'a Pod, key: &str) -> Option<&'a str> {
    pod.labels().get(key).map(String::as_str)
}

pub fn is_gated(pod: &Pod) -> bool {
    pod.spec.iter().flat_map(|spec| spec.scheduling_gates.iter().flatten()).next().is_some()
}

pub fn is_running(pod: &Pod) -> bool {
    pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Running"))
}

pub fn watch_pods(pods: Api<Pod>) -> impl Stream<Item = Event<Pod>> + Send {
    watch_some_pods(pods, "")
}

fn watch_some_pods(pods: Api<Pod>, fields: &str) -> impl Stream<Item = Event<Pod>> + Send + use<> {
    watcher::watcher(pods, watcher::Config::default().fields(fields)).filter_map(|event| async {
        if event.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        event.ok()
    })
}
