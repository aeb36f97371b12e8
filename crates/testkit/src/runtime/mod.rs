//! A stand-in for the kubelets of the pods that run real processes, each pod in a PID namespace.

mod names;
mod pod;
mod sandbox;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::pod_watcher::watch_pods;
pub use names::{IMAGE, IS_BLOCKED, IS_RELAYED, MISSING_IMAGE, RUNS_PROCESSES};
pub use pod::{Container, RunningPod};
use sandbox::Sandbox;

const SYNC_INTERVAL: Duration = Duration::from_millis(30);

#[derive(Clone, Default)]
struct Node {
    is_cut: Arc<AtomicBool>,
    is_stopped: Arc<AtomicBool>,
    is_off: Arc<AtomicBool>,
}

#[derive(Default)]
struct Shared {
    nodes: BTreeMap<String, Node>,
    /// By uid.
    pods: BTreeMap<String, RunningPod>,
}

pub struct Runtime {
    shared: Arc<Mutex<Shared>>,
    _task: JoinSet<()>,
}

impl Runtime {
    pub fn start(pods: Api<Pod>, redleader: &Path) -> Self {
        let (shared, redleader) = (Arc::<Mutex<Shared>>::default(), PathBuf::from(redleader));
        Sandbox::check_namespaces();
        let own = shared.clone();
        let task = async move {
            let (mut events, mut senders, mut workers) =
                (pin!(watch_pods(pods.clone())), BTreeMap::new(), JoinSet::new());
            while let Some(event) = events.next().await {
                let (Event::Apply(pod) | Event::InitApply(pod) | Event::Delete(pod)) = event else {
                    continue;
                };
                if pod.annotations().contains_key(RUNS_PROCESSES) && node_of(&pod).is_some() {
                    let sender = senders.entry(pod.uid()).or_insert_with(|| {
                        let (sender, seen) = watch::channel(pod.clone());
                        workers.spawn(work(pods.clone(), own.clone(), redleader.clone(), seen));
                        sender
                    });
                    sender.send_replace(pod);
                }
            }
        };
        Self { shared, _task: JoinSet::from_iter([task]) }
    }

    fn node(&self, name: &str) -> Node {
        self.shared.lock().unwrap().nodes.entry(name.to_owned()).or_default().clone()
    }

    /// Its kubelet goes on with what it last heard.
    pub fn set_cut(&self, node: &str, is_cut: bool) {
        self.node(node).is_cut.store(is_cut, Relaxed);
    }

    /// Its containers run on, and none is restarted.
    pub fn set_kubelet_stopped(&self, node: &str, is_stopped: bool) {
        self.node(node).is_stopped.store(is_stopped, Relaxed);
    }

    pub fn cut_power(&self, node: &str) {
        self.node(node).is_off.store(true, Relaxed);
    }

    /// `None` unless its node has the pod.
    pub fn with_pod<T>(&self, pod: &Pod, act: impl FnOnce(&mut RunningPod) -> T) -> Option<T> {
        self.shared.lock().unwrap().pods.get_mut(&pod.uid()?).map(act)
    }

    pub fn with<T>(
        &self,
        pod: &Pod,
        container: &str,
        act: impl FnOnce(&mut Container) -> T,
    ) -> Option<T> {
        self.with_pod(pod, |it| it.containers.get_mut(container).map(act))?
    }
}

pub fn node_of(pod: &Pod) -> Option<&str> {
    pod.spec.as_ref()?.node_name.as_deref()
}

async fn work(
    pods: Api<Pod>,
    shared: Arc<Mutex<Shared>>,
    redleader: PathBuf,
    mut seen: watch::Receiver<Pod>,
) {
    let pod = seen.borrow().clone();
    let (name, uid) = (pod.name_any(), pod.uid().unwrap());
    let node =
        shared.lock().unwrap().nodes.entry(node_of(&pod).unwrap().into()).or_default().clone();
    while node.is_cut.load(Relaxed) || node.is_off.load(Relaxed) {
        sleep(SYNC_INTERVAL).await;
    }
    let sandbox =
        Sandbox::start(&uid, &redleader, pod.annotations()[RUNS_PROCESSES].as_ref()).await;
    shared.lock().unwrap().pods.insert(uid.clone(), RunningPod::new(&pod, sandbox));
    let mut reported = Value::Null;
    while !node.is_off.load(Relaxed) && reported["phase"] != "Succeeded" {
        while node.is_stopped.load(Relaxed) {
            sleep(SYNC_INTERVAL).await;
        }
        let is_cut = node.is_cut.load(Relaxed);
        let news = (!is_cut && seen.has_changed().unwrap_or(false))
            .then(|| seen.borrow_and_update().clone());
        let status = {
            let mut shared = shared.lock().unwrap();
            let running = shared.pods.get_mut(&uid).unwrap();
            news.into_iter().for_each(|pod| running.update(pod));
            running.sync(is_cut)
        };
        if status != reported && !is_cut {
            let patch = Patch::Merge(json!({ "metadata": { "uid": uid }, "status": status }));
            match pods.patch_status(&name, &PatchParams::default(), &patch).await {
                Err(kube::Error::Api(it)) if [404, 409].contains(&it.code) => reported = status,
                Err(kube::Error::Api(it)) if it.code == 422 && it.message.contains("uid") => {
                    reported = status
                }
                Err(kube::Error::Api(it)) if it.code == 422 => panic!("{}", it.message),
                Err(_) => {}
                Ok(_) => reported = status,
            }
        }
        sleep(SYNC_INTERVAL).await;
    }
    shared.lock().unwrap().pods.remove(&uid);
    if !node.is_off.load(Relaxed) {
        let preconditions = Some(Preconditions { uid: Some(uid), resource_version: None });
        let _ = pods
            .delete(
                &name,
                &DeleteParams { preconditions, ..DeleteParams::default().grace_period(0) },
            )
            .await;
    }
}
