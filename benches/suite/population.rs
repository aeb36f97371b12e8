//! Fills a cluster quickly. The tests' kubelet takes one pod at a time, in one namespace.

use std::ops::Range;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use testkit::app::{APP_PORT, App};
use testkit::fixture::{DEPLOYMENT, cron_job, probed, workload};
use testkit::guard::guarded;
use testkit::kubelet::{DEFAULT_NODE, set_ready};

pub const WORKLOADS_PER_NAMESPACE: usize = 10;
const CONCURRENT_REQUESTS: usize = 32;
const PODS_PER_WORKLOAD: usize = 3;
const OTHER_PODS_PER_OWNER: usize = 10;

/// An app that answers for every pod, and the probes' timeout.
pub type Probes<'a> = (&'a App, &'a str);

/// Returns once all their pods are Ready.
pub async fn add_workloads(
    kube: &kube::Client,
    count: usize,
    per_namespace: usize,
    probes: Option<Probes<'_>>,
) {
    add_deployments(kube, count, per_namespace, |name| {
        let mut manifest = workload(DEPLOYMENT, name, "label", PODS_PER_WORKLOAD as u32);
        manifest["spec"]["template"]["spec"]["nodeName"] = json!(DEFAULT_NODE);
        match probes {
            Some((_, timeout)) => {
                probed(manifest, timeout, json!({ "httpGet": { "port": APP_PORT } }))
            }
            None => manifest,
        }
    })
    .await;
    start_pods(kube, count * PODS_PER_WORKLOAD, probes.map(|(app, _)| app)).await;
}

/// Returns once the scheduler has placed all their pods, and those are Ready.
pub async fn add_singletons(kube: &kube::Client, count: usize, per_namespace: usize) {
    add_deployments(kube, count, per_namespace, |name| workload(DEPLOYMENT, name, "scale", 1))
        .await;
    start_pods(kube, count, None).await;
}

/// Returns at once, because only their guards can start them.
pub async fn add_guarded(
    kube: &kube::Client,
    count: usize,
    per_namespace: usize,
    permit: Duration,
) {
    add_deployments(kube, count, per_namespace, |name| {
        guarded(workload(DEPLOYMENT, name, "scale", 1), permit)
    })
    .await;
}

async fn add_deployments(
    kube: &kube::Client,
    count: usize,
    per_namespace: usize,
    manifest: impl Fn(&str) -> Value,
) {
    let namespace = |index: usize| format!("team-{}", index / per_namespace);
    for first in (0..count).step_by(per_namespace) {
        add_namespace(kube, &namespace(first)).await;
    }
    concurrently(0..count, async |index| {
        let api = Api::<Deployment>::namespaced(kube.clone(), &namespace(index));
        create(api, manifest(&format!("app-{index}"))).await;
    })
    .await;
}

async fn start_pods(kube: &kube::Client, count: usize, app: Option<&App>) {
    let (mut ready, pending) =
        (0, ListParams::default().fields("status.phase=Pending,spec.nodeName!="));
    while ready < count {
        tokio::time::sleep(Duration::from_millis(500)).await;
        let pods = Api::<Pod>::all(kube.clone()).list_metadata(&pending).await.unwrap().items;
        ready += pods.len();
        concurrently(pods, async |pod| {
            let api = Api::namespaced(kube.clone(), &pod.namespace().unwrap());
            if let Some(app) = app {
                give_address(&api, &pod.name_any(), app).await;
            }
            set_ready(&api, &pod.name_any(), true).await.unwrap();
        })
        .await;
    }
}

pub async fn give_address(pods: &Api<Pod>, name: &str, app: &App) {
    let ip = app.address.ip();
    let status = Patch::Merge(json!({ "status": { "podIP": ip, "podIPs": [{ "ip": ip }] } }));
    pods.patch_status(name, &PatchParams::default(), &status).await.unwrap();
}

/// Each in an election of its own. They are not suspended, so they need no write and no pod.
pub async fn add_cron_jobs(kube: &kube::Client, count: usize) {
    concurrently(0..count, async |index| {
        let mut manifest = cron_job(&format!("job-{index}"));
        manifest["spec"]["suspend"] = json!(false);
        create(Api::<CronJob>::namespaced(kube.clone(), "default"), manifest).await;
    })
    .await;
}

/// ReplicaSets' pods, which are the ones that the controller keeps. The ReplicaSets are made up.
pub async fn add_other_pods(kube: &kube::Client, namespace: &str, indexes: Range<usize>) {
    concurrently(indexes, async |index| {
        let set = index / OTHER_PODS_PER_OWNER;
        let (name, uid) = (format!("other-{set}-7c9d8b6f5d"), format!("{set:036}"));
        let mut manifest = workload(DEPLOYMENT, &name, "label", 1)["spec"]["template"].take();
        manifest["metadata"]["name"] = json!(format!("{name}-{index}"));
        manifest["metadata"]["ownerReferences"] = json!([
            { "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": uid, "controller": true }
        ]);
        create(Api::<Pod>::namespaced(kube.clone(), namespace), manifest).await;
    })
    .await;
}

/// Copies of a standby that have failed, as a node under pressure leaves them.
pub async fn add_evicted_pods(pods: &Api<Pod>, count: usize) {
    let standbys = ListParams::default().labels("redleader.io/role=standby");
    let standby = pods.list(&standbys).await.unwrap().items.remove(0);
    concurrently(0..count, async |index| {
        let name = format!("evicted-{index}");
        let metadata = json!({ "name": name, "labels": standby.labels(), "ownerReferences": standby.owner_references() });
        create(pods.clone(), json!({ "metadata": metadata, "spec": standby.spec })).await;
        let status = Patch::Merge(json!({ "status": { "phase": "Failed", "reason": "Evicted" } }));
        pods.patch_status(&name, &PatchParams::default(), &status).await.unwrap();
    })
    .await;
}

pub async fn add_namespace(kube: &kube::Client, name: &str) {
    create(Api::<Namespace>::all(kube.clone()), json!({ "metadata": { "name": name } })).await;
}

async fn create<K>(api: Api<K>, manifest: Value)
where
    K: Clone + DeserializeOwned + Serialize + std::fmt::Debug,
{
    api.create(&PostParams::default(), &serde_json::from_value(manifest).unwrap()).await.unwrap();
}

pub async fn concurrently<T>(items: impl IntoIterator<Item = T>, work: impl AsyncFn(T)) {
    stream::iter(items).for_each_concurrent(CONCURRENT_REQUESTS, |item| work(item)).await;
}
