//! Singletons on the real scheduler, and controllers that serve the webhook.

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{DeleteParams, EvictParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::controller::Controller;
use crate::fixture::{Fixture, STATEFUL_SET, annotations, with, workload};
use crate::kubelet::{ENDS_SLOWLY, IS_SCHEDULED, Lifetime, ON_NODES};
use crate::pod_watcher::{STAMP, Seen, is_gated, is_running};
use crate::process::random_loopback_ip;
use crate::wait::{WAIT_TIMEOUT, until, until_some};

/// For a controller to serve the webhook at an address of its own.
pub fn webhook_flag() -> String {
    format!("--webhook-url=https://{}:9443", random_loopback_ip())
}

/// Waits until the API server has the webhook gate a pod in this namespace.
pub async fn until_gating(pods: &Api<Pod>) {
    let spec = json!({ "containers": [{ "name": "app", "image": "app:1" }] });
    let pod =
        json!({ "metadata": { "name": "trial", "labels": { STAMP: "trial" } }, "spec": spec });
    let (pod, trial) =
        (serde_json::from_value(pod).unwrap(), PostParams { dry_run: true, field_manager: None });
    until("the webhook answers", async || {
        pods.create(&trial, &pod).await.is_ok_and(|it| is_gated(&it))
    })
    .await;
}

/// One that the scheduler takes for healthy.
pub async fn add_node(kube: &kube::Client, name: &str, labels: Value) {
    let status = json!({ "allocatable": { "cpu": "64", "memory": "64Gi", "pods": "2000" } });
    let node = json!({ "metadata": { "name": name, "labels": labels }, "status": status });
    let nodes = Api::<Node>::all(kube.clone());
    nodes.create(&PostParams::default(), &serde_json::from_value(node).unwrap()).await.unwrap();
    let untainted = Patch::Merge(json!({ "spec": { "taints": null } }));
    nodes.patch(name, &PatchParams::default(), &untainted).await.unwrap();
}

/// A manifest with nothing of ours in it, whose pods take their whole grace period to end.
pub fn unlabelled(kind: &str, name: &str, grace_seconds: u32) -> Value {
    let mut manifest = workload(kind, name, "", 1);
    manifest["metadata"] = json!({ "name": name });
    let template = &mut manifest["spec"]["template"];
    template["metadata"]["annotations"] = json!({ ENDS_SLOWLY: "", IS_SCHEDULED: "" });
    template["spec"]["terminationGracePeriodSeconds"] = json!(grace_seconds);
    manifest
}

pub fn labelled(mut manifest: Value) -> Value {
    manifest["metadata"]["labels"]["redleader.io/election"] = manifest["metadata"]["name"].clone();
    manifest
}

/// The ways in which Kubernetes replaces a pod.
#[derive(Clone, Copy, Debug)]
pub enum Replacement {
    Rollout,
    Eviction,
    ForcedDelete,
}

impl Replacement {
    pub const ALL: [Self; 3] = [Self::Rollout, Self::Eviction, Self::ForcedDelete];

    pub fn name(self) -> &'static str {
        match self {
            Self::Rollout => "A rollout",
            Self::Eviction => "An eviction",
            Self::ForcedDelete => "A forced delete",
        }
    }

    /// Returns when the old pod ran, once it has ended, and the same of the new one.
    pub async fn inflict(self, fixture: &Fixture, kind: &str, name: &str) -> [Lifetime; 2] {
        let old = fixture.only_pod(name, None).await;
        let (pods, pod) = (&fixture.pods, old.name_any());
        match self {
            Self::Rollout => {
                let restart = annotations("restart", old.uid().as_deref());
                fixture.patch(kind, name, json!({ "spec": { "template": restart } })).await;
            }
            Self::Eviction => _ = pods.evict(&pod, &EvictParams::default()).await.unwrap(),
            Self::ForcedDelete => {
                _ = pods.delete(&pod, &DeleteParams::default().grace_period(0)).await.unwrap()
            }
        }
        fixture.only_pod(name, Some(&old)).await;
        until_some("the old pod has ended", async || {
            fixture
                .kubelet
                .lifetimes(name)
                .last_chunk()
                .filter(|[old, _]| old.ended.is_some())
                .cloned()
        })
        .await
    }
}

impl Fixture {
    /// With the real scheduler, and two Nodes of its own.
    pub async fn with_scheduler() -> Self {
        let namespace = format!("test-{:08x}", fastrand::u32(..));
        Self::on(Cluster::shared_with_scheduler().await, &namespace).await.with_nodes().await
    }

    pub async fn with_nodes(self) -> Self {
        for index in 0..2 {
            let name = format!("{}-{index}", self.namespace);
            add_node(&self.kube, &name, json!({ ON_NODES: self.namespace })).await;
        }
        self
    }

    /// An unlabelled workload on our Nodes. Its pods take 2 s to end.
    pub fn plain(&self, kind: &str, name: &str) -> Value {
        let mut manifest = unlabelled(kind, name, 2);
        manifest["spec"]["template"]["spec"]["nodeSelector"] = json!({ ON_NODES: self.namespace });
        manifest
    }

    pub fn singleton(&self, kind: &str, name: &str) -> Value {
        labelled(self.plain(kind, name))
    }

    /// Returns once the API server asks it, or another.
    pub async fn gating_controller(&self, identity: &str) -> Controller {
        let controller = self.flagged_controller(identity, &[&webhook_flag()]).await;
        controller.until_status("/readyz", 200).await;
        until_gating(&self.pods).await;
        controller
    }

    /// Waits until the workload has just one pod, which runs, and is not `old`.
    pub async fn only_pod(&self, app: &str, old: Option<&Pod>) -> Pod {
        let only = |seen: &Seen| {
            let [pod] = seen.pods(app)[..] else { return None };
            let is_new = old.is_none_or(|old| old.uid() != pod.uid());
            (is_new && is_running(pod) && pod.metadata.deletion_timestamp.is_none())
                .then(|| pod.clone())
        };
        self.watcher.until(&format!("{app} has one new pod"), only).await
    }

    pub async fn gated_pod(&self, app: &str) -> Pod {
        let gated = |seen: &Seen| seen.pods(app).into_iter().find(|pod| is_gated(pod)).cloned();
        self.watcher.until(&format!("{app} has a gated pod"), gated).await
    }

    /// Runs a StatefulSet of two, and makes it a singleton while its first pod is not Ready. Then
    /// Kubernetes never removes the second, so this returns once a controller has.
    pub async fn strand_a_surplus_pod(&self, manifest: Value) {
        let name = manifest["metadata"]["name"].as_str().unwrap().to_owned();
        self.create(with(manifest, "replicas", 2)).await;
        self.until_running(&name, 2).await;
        self.set_ready(&format!("{name}-0"), false).await;
        self.patch(STATEFUL_SET, &name, annotations("redleader.io/replicas", None)).await;
        self.until_replicas(STATEFUL_SET, &name, 1).await;
        self.kubectl(&["delete", "pod", &format!("{name}-0"), "--wait=false"]).await;
        self.until_event(&name, "OldPodStopped", &format!("Pod {name}-1")).await;
        self.until_event(&name, "GateLifted", &format!("Pod {name}-0")).await;
    }

    pub async fn until_rolled_out(&self, kind: &str, name: &str) {
        let timeout = format!("--timeout={}s", WAIT_TIMEOUT.as_secs());
        self.kubectl(&["rollout", "status", kind, name, &timeout]).await;
    }

    /// By what the stand-in kubelet ran, and by what a watch showed.
    pub async fn assert_never_two_ran(&self, app: &str) {
        let overlaps = self.kubelet.overlaps(app);
        assert!(overlaps.is_empty(), "{app} ran twice: {overlaps:#?}");
        let most = self.watcher.until("a pod has run", |seen| seen.most_running.get(app).copied());
        assert_eq!(most.await, 1, "{app}");
    }
}
