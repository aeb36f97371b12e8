//! One test's fixture: a namespace, three Redis servers, a kubelet stand-in and a pod watcher.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Namespace, Node, Pod};
use k8s_openapi::api::events::v1::Event;
use kube::api::{
    ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams, PostParams,
};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::api_proxy::ApiProxy;
use crate::cluster::{ADMIN, CONTROLLER, Cluster, sample};
use crate::controller::{Controller, controller_command};
use crate::kubelet::{self, Kubelet, ON_NODES, STARTS_UNREADY};
pub use crate::manifests::*;
use crate::pod_watcher::{Active, PodWatcher, Seen, is_running};
use crate::redis_server::Redis;
use crate::wait::{until, until_some};

pub const DELETION_COST: &str = "controller.kubernetes.io/pod-deletion-cost";
/// Long enough that a busy machine costs no term.
pub const LEASE: &str = "--lease=3s";

pub struct Fixture {
    pub namespace: String,
    pub kube: kube::Client,
    pub pods: Api<Pod>,
    pub watcher: PodWatcher,
    pub redis: Vec<Redis>,
    pub kubelet: Kubelet,
    pub cluster: Arc<Cluster>,
}

impl Fixture {
    pub async fn new() -> Self {
        Self::on(Cluster::shared().await, &format!("test-{:08x}", fastrand::u32(..))).await
    }

    pub async fn on(cluster: Arc<Cluster>, namespace: &str) -> Self {
        Self { redis: Redis::start_many(3).await, ..Self::without_redis(cluster, namespace).await }
    }

    pub async fn without_redis(cluster: Arc<Cluster>, namespace: &str) -> Self {
        let kube = cluster.client(ADMIN).await;
        let manifest =
            serde_json::from_value(json!({ "metadata": { "name": namespace } })).unwrap();
        Api::<Namespace>::all(kube.clone())
            .create(&PostParams::default(), &manifest)
            .await
            .unwrap();
        let pods = Api::namespaced(kube.clone(), namespace);
        Self {
            namespace: namespace.to_owned(),
            watcher: PodWatcher::start(pods.clone()),
            redis: Vec::new(),
            kubelet: Kubelet::start(pods.clone()),
            kube,
            pods,
            cluster,
        }
    }

    /// The usual start: `web` has three pods under `label`, and two controllers. The first leads.
    pub async fn with_web() -> (Self, [Controller; 2], Active) {
        let fixture = Self::new().await;
        let (controllers, active) = fixture.start_web(DEPLOYMENT).await;
        (fixture, controllers, active)
    }

    /// `web` has two pods under `label`, and one controller, which goes through a proxy.
    pub async fn with_proxied_web() -> (Self, Controller, ApiProxy, Active) {
        let fixture = Self::new().await;
        fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
        let (controller, proxy) = fixture.proxied_controller("a").await;
        let active = fixture.watcher.settled("web", 2).await;
        (fixture, controller, proxy, active)
    }

    pub async fn start_web(&self, kind: &str) -> ([Controller; 2], Active) {
        self.create(workload(kind, "web", "label", 3)).await;
        let mut controllers = [self.controller("a").await, self.controller("b").await];
        let active = self.watcher.settled("web", 3).await;
        for controller in &controllers {
            controller.until_servers_settled().await;
        }
        if controllers[1].status("/leader").await == 200 {
            controllers.reverse();
        }
        self.until_leads(&controllers[0], &controllers[1]).await;
        (controllers, active)
    }

    /// Waits until `leader` leads `web`, and `standby` says so.
    pub async fn until_leads(&self, leader: &Controller, standby: &Controller) {
        let route = self.route("web");
        leader.until_status(&route, 200).await;
        until("the standby names the leader", async || {
            standby.json(&route).await["leader"] == leader.identity.as_str()
        })
        .await;
    }

    /// A controller's command line, less its namespaces.
    pub fn command(&self, identity: &str, kubeconfig: &Path) -> Command {
        let mut command = controller_command(identity, kubeconfig);
        command
            .arg(LEASE)
            .args(self.redis.iter().map(|server| format!("--redis={}", server.url())));
        command
    }

    pub async fn controller(&self, identity: &str) -> Controller {
        self.controller_with(identity, &self.cluster.kubeconfig(CONTROLLER)).await
    }

    pub async fn flagged_controller(&self, identity: &str, flags: &[&str]) -> Controller {
        self.controller_as(identity, &self.cluster.kubeconfig(CONTROLLER), flags).await
    }

    pub async fn controller_with(&self, identity: &str, kubeconfig: &Path) -> Controller {
        self.controller_as(identity, kubeconfig, &[]).await
    }

    pub async fn controller_as(
        &self,
        identity: &str,
        kubeconfig: &Path,
        flags: &[&str],
    ) -> Controller {
        let mut command = self.command(identity, kubeconfig);
        Controller::start(command.args(["--namespace", &self.namespace]).args(flags)).await
    }

    pub async fn proxied_controller(&self, identity: &str) -> (Controller, ApiProxy) {
        let proxy = ApiProxy::start(self.cluster.client(CONTROLLER).await).await;
        (self.controller_with(identity, proxy.kubeconfig.path()).await, proxy)
    }

    pub fn election(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    pub fn route(&self, election: &str) -> String {
        format!("/leader/{}/{election}", self.namespace)
    }

    /// A series that has only the label `election`.
    pub fn series(&self, name: &str, election: &str) -> String {
        format!("{name}{{election=\"{}/{election}\"}}", self.namespace)
    }

    /// A series of pods of the workload whose election has its name.
    pub fn workload_series(&self, metric: &str, kind: &str, name: &str) -> String {
        let namespace = &self.namespace;
        format!(
            r#"{metric}{{election="{namespace}/{name}",workload="{name}",workload_kind="{kind}",workload_namespace="{namespace}"}}"#
        )
    }

    /// The names of the volume claims that are not being deleted.
    pub async fn claims(&self) -> Vec<String> {
        let claims = self.api("v1", "PersistentVolumeClaim").list(&ListParams::default()).await;
        let kept =
            claims.unwrap().into_iter().filter(|it| it.metadata.deletion_timestamp.is_none());
        kept.map(|claim| claim.name_any()).collect()
    }

    pub async fn create(&self, manifest: Value) -> DynamicObject {
        let api =
            self.api(manifest["apiVersion"].as_str().unwrap(), manifest["kind"].as_str().unwrap());
        api.create(&PostParams::default(), &serde_json::from_value(manifest).unwrap())
            .await
            .unwrap()
    }

    /// One in each zone, for this namespace's pods. Returns their names.
    pub async fn add_nodes(&self, zones: &[&str]) -> Vec<String> {
        let names: Vec<_> = zones.iter().map(|zone| format!("{}-{zone}", self.namespace)).collect();
        for (name, zone) in names.iter().zip(zones) {
            let labels = json!({ ON_NODES: self.namespace, "topology.kubernetes.io/zone": zone });
            let node =
                serde_json::from_value(json!({ "metadata": { "name": name, "labels": labels } }));
            Api::<Node>::all(self.kube.clone())
                .create(&PostParams::default(), &node.unwrap())
                .await
                .unwrap();
        }
        names
    }

    pub async fn node_of(&self, pod: &str) -> String {
        self.pods.get(pod).await.unwrap().spec.unwrap().node_name.unwrap()
    }

    /// The manifests of a file in `config/`, which the API server's schema must accept.
    pub async fn read_sample(&self, name: &str) -> Vec<Value> {
        let flags = ["--dry-run=client", "--validate=strict", "--output=json"];
        let text = self.kubectl(&[&["create", "-f", &sample(name)], &flags[..]].concat()).await;
        serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
    }

    /// `config/sample-handover.yaml` on our nodes. It is not probed: a slice takes no loopback address.
    pub async fn create_shop(&self, replicas: u32) {
        for mut manifest in self.read_sample("sample-handover.yaml").await {
            if manifest["kind"] == DEPLOYMENT {
                let annotations = manifest["metadata"]["annotations"].as_object_mut().unwrap();
                annotations.remove("redleader.io/probe-timeout").unwrap();
                manifest["spec"]["replicas"] = json!(replicas);
                manifest["spec"]["template"]["metadata"]["annotations"] = json!({ ON_NODES: "" });
            }
            self.create(manifest).await;
        }
    }

    /// Returns the first new pod of the Deployment, once that runs.
    pub async fn start_unready_rollout(&self, name: &str) -> String {
        let template = annotations(STARTS_UNREADY, Some(""));
        self.patch(DEPLOYMENT, name, json!({ "spec": { "template": template } })).await;
        let is_new = |pod: &&Pod| pod.annotations().contains_key(STARTS_UNREADY) && is_running(pod);
        let new = |seen: &Seen| seen.pods(name).into_iter().find(is_new).map(Pod::name_any);
        self.watcher.until("a new pod runs", new).await
    }

    pub fn workloads(&self, kind: &str) -> Api<DynamicObject> {
        self.api(if kind.ends_with("Job") { "batch/v1" } else { "apps/v1" }, kind)
    }

    /// As if it had last run years ago. Unless it is suspended, it then runs its last tick.
    pub async fn make_tick_due(&self, cron_job: &str) {
        let patch =
            Patch::Merge(json!({ "status": { "lastScheduleTime": "2020-01-01T00:00:00Z" } }));
        self.workloads(CRON_JOB)
            .patch_status(cron_job, &PatchParams::default(), &patch)
            .await
            .unwrap();
    }

    pub async fn until_suspended(&self, cron_job: &str, suspended: bool) {
        until(&format!("{cron_job} has suspend: {suspended}"), async || {
            self.get(CRON_JOB, cron_job).await["spec"]["suspend"] == suspended
        })
        .await;
    }

    pub async fn jobs(&self) -> Vec<String> {
        let jobs = self.workloads("Job").list(&ListParams::default()).await.unwrap();
        jobs.iter().map(ResourceExt::name_any).collect()
    }

    pub async fn get(&self, kind: &str, name: &str) -> Value {
        serde_json::to_value(self.workloads(kind).get(name).await.unwrap()).unwrap()
    }

    pub async fn patch(&self, kind: &str, name: &str, patch: Value) -> DynamicObject {
        self.workloads(kind)
            .patch(name, &PatchParams::default(), &Patch::Merge(patch))
            .await
            .unwrap()
    }

    pub async fn patch_pod(&self, name: &str, patch: Value) -> Pod {
        self.pods.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap()
    }

    pub async fn set_ready(&self, pod: &str, ready: bool) -> Pod {
        kubelet::set_ready(&self.pods, pod, ready).await.unwrap()
    }

    pub async fn standbys(&self, app: &str) -> Vec<String> {
        let names = |pods: Vec<&Pod>| pods.into_iter().map(Pod::name_any).collect();
        self.watcher.until("it is asked", |seen| Some(names(seen.with_role(app, "standby")))).await
    }

    pub async fn until_running(&self, app: &str, count: usize) {
        let running =
            |seen: &Seen| seen.pods(app).into_iter().filter(|pod| is_running(pod)).count();
        self.watcher
            .until(&format!("{count} pods run"), |seen| (running(seen) == count).then_some(()))
            .await;
    }

    pub async fn until_standbys(&self, app: &str, count: usize) {
        let standbys = |seen: &Seen| seen.with_role(app, "standby").len();
        self.watcher
            .until(&format!("{count} pods are standbys"), |seen| {
                (standbys(seen) == count).then_some(())
            })
            .await;
    }

    pub async fn until_unmarked(&self, app: &str) {
        let is_unmarked = |seen: &Seen| !seen.pods(app).into_iter().any(pod_has_our_marks);
        self.watcher.until("our marks are off", |seen| is_unmarked(seen).then_some(())).await;
    }

    pub async fn until_replicas(&self, kind: &str, name: &str, replicas: u32) -> Value {
        until_some(&format!("{name} has {replicas} replicas"), async || {
            Some(self.get(kind, name).await)
                .filter(|workload| workload["spec"]["replicas"] == replicas)
        })
        .await
    }

    /// The notes of our Events with this reason on this workload.
    pub async fn events(&self, workload: &str, reason: &str) -> Vec<String> {
        let filter =
            format!("regarding.name={workload},reason={reason},reportingController=redleader");
        let api = Api::<Event>::namespaced(self.kube.clone(), &self.namespace);
        api.list(&ListParams::default().fields(&filter))
            .await
            .unwrap()
            .into_iter()
            .filter_map(|event| event.note)
            .collect()
    }

    pub async fn until_event(&self, workload: &str, reason: &str, part: &str) -> String {
        until_some(&format!("{workload} has a {reason} Event that says {part:?}"), async || {
            self.events(workload, reason).await.into_iter().find(|note| note.contains(part))
        })
        .await
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        self.cluster.kubectl(&[&["--namespace", &self.namespace], arguments].concat()).await
    }

    pub fn api(&self, api_version: &str, kind: &str) -> Api<DynamicObject> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind));
        Api::namespaced_with(self.kube.clone(), &self.namespace, &resource)
    }
}

/// Whether an object has any label or annotation that the controller writes.
pub fn has_our_marks(metadata: &Value) -> bool {
    let ours =
        ["role", "token", "fence", "member-of", "hold", "last-hold", "by-hand", "no-failback-to"]
            .map(|key| format!("redleader.io/{key}"));
    (ours.iter().map(String::as_str).chain([DELETION_COST]))
        .any(|key| !metadata["labels"][key].is_null() || !metadata["annotations"][key].is_null())
}

pub fn pod_has_our_marks(pod: &Pod) -> bool {
    has_our_marks(&serde_json::to_value(&pod.metadata).unwrap())
}
