//! A stand-in for the scheduler and the kubelet: it binds pods, marks them Ready, and finishes
//! their deletion. It runs no container.

use std::time::Duration;

use futures_util::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::witness::watch_pods;

/// A pod with this annotation starts, but is not Ready until `set_ready`.
pub const STARTS_UNREADY: &str = "stand-in/starts-unready";

pub struct Kubelet {
    _task: JoinSet<()>,
}

impl Kubelet {
    pub fn start(pods: Api<Pod>) -> Self {
        let mut task = JoinSet::new();
        task.spawn(watch_pods(pods.clone()).for_each(move |event| {
            let pods = pods.clone();
            async move {
                let (Event::Apply(pod) | Event::InitApply(pod)) = event else { return };
                while let Err(error) = advance(&pods, &pod).await {
                    // The pod has changed, and its next event will come.
                    if matches!(error, kube::Error::Api(status) if [404, 409].contains(&status.code)) {
                        break;
                    }
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }));
        Self { _task: task }
    }
}

pub async fn set_ready(pods: &Api<Pod>, name: &str, ready: bool) -> kube::Result<Pod> {
    pods.patch_status(name, &PatchParams::default(), &Patch::Merge(running(ready))).await
}

async fn advance(pods: &Api<Pod>, pod: &Pod) -> kube::Result<()> {
    let name = pod.name_any();
    if pod.metadata.deletion_timestamp.is_some() {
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
        pods.patch_status(&name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    }
    Ok(())
}

fn running(ready: bool) -> Value {
    let status = if ready { "True" } else { "False" };
    json!({ "status": { "phase": "Running", "conditions": [{ "type": "Ready", "status": status }] } })
}
