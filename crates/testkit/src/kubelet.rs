//! A stand-in for the scheduler and the kubelet: it binds pods, marks them Ready, and finishes
//! their deletion. It runs no container, and records when each would have run.

use std::collections::{BTreeMap, HashSet};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::app::App;
pub use crate::lifetime::Lifetime;
use crate::pod_watcher::{STAMP, label, watch_pods};
use crate::runtime::{RUNS_PROCESSES, node_of};

/// A pod with this annotation starts, but is not Ready until `set_ready`.
pub const STARTS_UNREADY: &str = "stand-in/starts-unready";
/// A pod with this annotation takes its whole grace period to end.
pub const ENDS_SLOWLY: &str = "stand-in/ends-slowly";
/// A pod does not end while it has this annotation.
pub const IS_STUCK: &str = "stand-in/is-stuck";
/// A pod with this annotation has an `App` at its address. Any other has addresses that lead nowhere.
pub const SERVES: &str = "stand-in/serves";
/// A pod with this annotation goes to the emptiest Node that is not cordoned, of those that have
/// this label with the namespace's name.
pub const ON_NODES: &str = "stand-in/on-nodes";

/// A pod with this annotation is left for the real scheduler to bind.
pub const IS_SCHEDULED: &str = "stand-in/is-scheduled";

/// Where any other pod goes.
pub const DEFAULT_NODE: &str = "stand-in";

/// By uid.
type Lifetimes = Arc<Mutex<BTreeMap<String, Lifetime>>>;

/// By their pods' names.
type Apps = Arc<Mutex<BTreeMap<String, Arc<App>>>>;

pub struct Kubelet {
    apps: Apps,
    pods: Api<Pod>,
    lifetimes: Lifetimes,
    _task: JoinSet<()>,
}

impl Kubelet {
    pub fn start(pods: Api<Pod>) -> Self {
        let mut task = JoinSet::new();
        let (lifetimes, apps) = (Lifetimes::default(), Apps::default());
        let shared = (pods.clone(), lifetimes.clone(), apps.clone());
        task.spawn(async move {
            let (pods, lifetimes, apps) = shared;
            let (mut events, mut stopping, mut stops) =
                (pin!(watch_pods(pods.clone())), HashSet::new(), JoinSet::new());
            while let Some(event) = events.next().await {
                let (Event::Apply(pod) | Event::InitApply(pod)) = event else { continue };
                if pod.annotations().contains_key(RUNS_PROCESSES) && node_of(&pod).is_some() {
                    continue;
                }
                if pod.metadata.deletion_timestamp.is_none() {
                    until_answered(|| advance(&pods, &pod, &lifetimes, &apps)).await;
                } else if !pod.annotations().contains_key(IS_STUCK) && stopping.insert(pod.uid()) {
                    stops.spawn(stop(pods.clone(), pod, lifetimes.clone()));
                }
            }
        });
        Self { apps, pods, lifetimes, _task: task }
    }

    pub fn app(&self, pod: &str) -> Arc<App> {
        self.apps.lock().unwrap()[pod].clone()
    }

    /// In the order in which they began.
    pub fn lifetimes(&self, app: &str) -> Vec<Lifetime> {
        let all = self.lifetimes.lock().unwrap();
        let mut lifetimes: Vec<_> = all.values().filter(|it| it.app == app).cloned().collect();
        lifetimes.sort_by_key(|lifetime| lifetime.began);
        lifetimes
    }

    /// Each two pods that ran at once.
    pub fn overlaps(&self, app: &str) -> Vec<[Lifetime; 2]> {
        let all = self.lifetimes(app);
        let pairs = all
            .iter()
            .enumerate()
            .flat_map(|(index, one)| all[..index].iter().map(move |it| [it, one]));
        pairs
            .filter(|[one, other]| one.overlaps(other))
            .map(|pair| pair.map(Clone::clone))
            .collect()
    }

    /// Ends a pod, and tells nobody, as when its node is turned off.
    pub async fn cut_power(&self, name: &str) {
        note_end(&self.lifetimes, &self.pods.get(name).await.unwrap());
    }

    /// Ends a Job's pod with success.
    pub async fn complete(&self, name: &str) {
        note_end(&self.lifetimes, &self.pods.get(name).await.unwrap());
        let patch = Patch::Merge(json!({ "status": { "phase": "Succeeded", "conditions": [] } }));
        self.pods.patch_status(name, &PatchParams::default(), &patch).await.unwrap();
    }
}

pub async fn set_ready(pods: &Api<Pod>, name: &str, ready: bool) -> kube::Result<Pod> {
    pods.patch_status(name, &PatchParams::default(), &Patch::Merge(running(ready))).await
}

/// A refusal counts as an answer: the pod has changed, and its next event will come.
async fn until_answered<T, F: Future<Output = kube::Result<T>>>(request: impl Fn() -> F) {
    while let Err(error) = request().await {
        if matches!(error, kube::Error::Api(status) if [404, 409, 422].contains(&status.code)) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn stop(pods: Api<Pod>, pod: Pod, lifetimes: Lifetimes) {
    if pod.annotations().contains_key(ENDS_SLOWLY) {
        let left =
            pod.metadata.deletion_timestamp.as_ref().unwrap().0.duration_since(Timestamp::now());
        let grace = pod.spec.as_ref().unwrap().termination_grace_period_seconds.unwrap();
        // The worst case: some kubelets give a pod that was deleted by force its whole grace period.
        let is_forced = pod.metadata.deletion_grace_period_seconds == Some(0);
        let left = if is_forced {
            Duration::from_secs(grace.unsigned_abs())
        } else {
            left.try_into().unwrap_or_default()
        };
        tokio::time::sleep(left).await;
    }
    note_end(&lifetimes, &pod);
    let name = pod.name_any();
    // A kubelet reports every pod's end. Only the gate's tests need that, and the rest spare the write.
    if label(&pod, STAMP).is_some() || pod.annotations().contains_key(IS_SCHEDULED) {
        let status = json!({ "phase": "Succeeded", "conditions": [] });
        let (patch, parameters) = (
            Patch::Merge(json!({ "metadata": { "uid": pod.uid() }, "status": status })),
            PatchParams::default(),
        );
        until_answered(|| pods.patch_status(&name, &parameters, &patch)).await;
    }
    let preconditions = Some(Preconditions { uid: pod.uid(), resource_version: None });
    let at_once = DeleteParams { preconditions, ..DeleteParams::default().grace_period(0) };
    until_answered(|| pods.delete(&name, &at_once)).await;
}

async fn advance(
    pods: &Api<Pod>,
    pod: &Pod,
    lifetimes: &Lifetimes,
    apps: &Apps,
) -> kube::Result<()> {
    let name = pod.name_any();
    let spec = pod.spec.as_ref().unwrap();
    if spec.node_name.is_none() {
        if spec.scheduling_gates.iter().flatten().next().is_some()
            || pod.annotations().contains_key(IS_SCHEDULED)
        {
            return Ok(());
        }
        let node = choose_node(pods, pod).await?;
        let binding =
            json!({ "metadata": { "name": name, "uid": pod.uid() }, "target": { "name": node } });
        pods.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding)
            .await?;
    } else if pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Pending")) {
        let mut patch = running(!pod.annotations().contains_key(STARTS_UNREADY));
        // Conditional, so that it never undoes a test's `set_ready`.
        patch["metadata"] = json!({ "resourceVersion": pod.resource_version() });
        let ips = if pod.annotations().contains_key(SERVES) {
            let new = App::start().await;
            vec![apps.lock().unwrap().entry(name.clone()).or_insert(new).address.ip().to_string()]
        } else {
            // From the ranges for benchmarks and for documentation.
            let [high, low] = [fastrand::u8(..), fastrand::u8(1..)];
            vec![format!("198.18.{high}.{low}"), format!("2001:db8::1{high:02x}:1{low:02x}")]
        };
        patch["status"]["podIP"] = json!(ips[0]);
        patch["status"]["podIPs"] = ips.iter().map(|ip| json!({ "ip": ip })).collect();
        let lifetime = Lifetime::begin(label(pod, "app"), &name);
        lifetimes.lock().unwrap().entry(pod.uid().unwrap()).or_insert(lifetime);
        pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    }
    Ok(())
}

async fn choose_node(pods: &Api<Pod>, pod: &Pod) -> kube::Result<String> {
    if !pod.annotations().contains_key(ON_NODES) {
        return Ok(DEFAULT_NODE.to_owned());
    }
    let ours = ListParams::default().labels(&format!("{ON_NODES}={}", pod.namespace().unwrap()));
    let open = ours.fields("spec.unschedulable=false");
    let nodes = Api::<Node>::all(pods.clone().into_client()).list(&open).await?;
    let pods = pods.list(&ListParams::default()).await?;
    let load = |node: &String| {
        pods.iter()
            .filter(|pod| pod.spec.as_ref().unwrap().node_name.as_ref() == Some(node))
            .count()
    };
    Ok(nodes.iter().map(Node::name_any).min_by_key(load).expect("a node is not cordoned"))
}

fn note_end(lifetimes: &Lifetimes, pod: &Pod) {
    if let Some(lifetime) = lifetimes.lock().unwrap().get_mut(&pod.uid().unwrap()) {
        lifetime.ended.get_or_insert_with(Instant::now);
    }
}

fn running(ready: bool) -> Value {
    let status = if ready { "True" } else { "False" };
    let ready =
        json!({ "type": "Ready", "status": status, "lastTransitionTime": Time(Timestamp::now()) });
    json!({ "status": { "phase": "Running", "conditions": [ready] } })
}
