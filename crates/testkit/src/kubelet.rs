//! A stand-in for the scheduler and the kubelet: it binds pods, marks them Ready, and finishes
//! their deletion. It runs no container, and records when each would have run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::pod_watcher::{label, watch_pods};

/// A pod with this annotation starts, but is not Ready until `set_ready`.
pub const STARTS_UNREADY: &str = "stand-in/starts-unready";
/// A pod with this annotation takes its whole grace period to end.
pub const ENDS_SLOWLY: &str = "stand-in/ends-slowly";
/// A pod does not end while it has this annotation.
pub const IS_STUCK: &str = "stand-in/is-stuck";

#[derive(Clone, Debug)]
pub struct Lifetime {
    pub app: String,
    pub pod: String,
    pub began: Instant,
    pub ended: Option<Instant>,
}

impl Lifetime {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.ended.is_none_or(|end| other.began < end)
            && other.ended.is_none_or(|end| self.began < end)
    }
}

/// By uid.
type Lifetimes = Arc<Mutex<BTreeMap<String, Lifetime>>>;

pub struct Kubelet {
    pods: Api<Pod>,
    lifetimes: Lifetimes,
    _task: JoinSet<()>,
}

impl Kubelet {
    pub fn start(pods: Api<Pod>) -> Self {
        let mut task = JoinSet::new();
        let lifetimes = Lifetimes::default();
        let shared = (pods.clone(), lifetimes.clone());
        task.spawn(watch_pods(pods.clone()).for_each(move |event| {
            let (pods, lifetimes) = shared.clone();
            async move {
                let (Event::Apply(pod) | Event::InitApply(pod)) = event else { return };
                while let Err(error) = advance(&pods, &pod, &lifetimes).await {
                    // The pod has changed, and its next event will come.
                    if matches!(error, kube::Error::Api(status) if [404, 409].contains(&status.code)) {
                        break;
                    }
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }));
        Self { pods, lifetimes, _task: task }
    }

    /// In the order in which they began.
    pub fn lifetimes(&self, app: &str) -> Vec<Lifetime> {
        let all = self.lifetimes.lock().unwrap();
        let mut lifetimes: Vec<_> = all.values().filter(|it| it.app == app).cloned().collect();
        lifetimes.sort_by_key(|lifetime| lifetime.began);
        lifetimes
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

async fn advance(pods: &Api<Pod>, pod: &Pod, lifetimes: &Lifetimes) -> kube::Result<()> {
    let name = pod.name_any();
    if let Some(grace_ends) = &pod.metadata.deletion_timestamp {
        if pod.annotations().contains_key(IS_STUCK) {
            return Ok(());
        }
        if pod.annotations().contains_key(ENDS_SLOWLY) {
            let left = grace_ends.0.duration_since(Timestamp::now());
            tokio::time::sleep(left.try_into().unwrap_or_default()).await;
        }
        note_end(lifetimes, pod);
        let preconditions = Some(Preconditions { uid: pod.uid(), resource_version: None });
        pods.delete(
            &name,
            &DeleteParams { preconditions, ..DeleteParams::default().grace_period(0) },
        )
        .await?;
    } else if pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_none()) {
        let binding = json!({ "metadata": { "name": name, "uid": pod.uid() }, "target": { "name": "stand-in" } });
        pods.create_subresource::<_, Value>("binding", &name, &PostParams::default(), &binding)
            .await?;
    } else if pod.status.as_ref().is_some_and(|status| status.phase.as_deref() == Some("Pending")) {
        let mut patch = running(!pod.annotations().contains_key(STARTS_UNREADY));
        // Conditional, so that it never undoes a test's `set_ready`.
        patch["metadata"] = json!({ "resourceVersion": pod.resource_version() });
        let app = label(pod, "app").unwrap_or_default().to_owned();
        let lifetime = Lifetime { app, pod: name.clone(), began: Instant::now(), ended: None };
        lifetimes.lock().unwrap().entry(pod.uid().unwrap()).or_insert(lifetime);
        pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    }
    Ok(())
}

fn note_end(lifetimes: &Lifetimes, pod: &Pod) {
    if let Some(lifetime) = lifetimes.lock().unwrap().get_mut(&pod.uid().unwrap()) {
        lifetime.ended.get_or_insert_with(Instant::now);
    }
}

fn running(ready: bool) -> Value {
    let status = if ready { "True" } else { "False" };
    json!({ "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": status }] } })
}
