//! A kind `Herd` that a CRD defines, and a stand-in for its operator. Like a Rollout it makes its
//! pods through a ReplicaSet, and its `/scale` stands for `.spec.size.heads`.

use futures_util::StreamExt;
use kube::ResourceExt;
use kube::api::{Api, DynamicObject, Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::cluster::{CONTROLLER, Cluster};
use crate::fixture::Fixture;
use crate::wait::until;

pub const HERD: &str = "Herd";

/// Each test has a group of its own, because tests share a cluster.
pub struct Herds {
    pub group: String,
}

impl Herds {
    pub fn new() -> Self {
        Self { group: format!("test-{:08x}.example.com", fastrand::u32(..)) }
    }

    pub fn flag(&self) -> String {
        format!("--kind={}/{HERD}", self.group)
    }

    pub async fn define(&self, cluster: &Cluster) {
        let scale = json!({ "specReplicasPath": ".spec.size.heads", "statusReplicasPath": ".status.heads" });
        cluster.define_kind(&self.group, HERD, json!({ "scale": scale, "status": {} })).await;
    }

    /// The rights of `config/rbac-options.yaml`, for this kind.
    pub async fn grant_rights(&self, cluster: &Cluster) {
        let role =
            cluster.kubectl(&["get", "clusterrole", "redleader-rollouts", "--output=json"]).await;
        let role = role.replace("argoproj.io", &self.group).replace("rollouts", "herds");
        let mut role: Value = serde_json::from_str(&role).unwrap();
        role["metadata"] = json!({ "name": self.group });
        cluster.apply(&role).await;
        let (role, user) =
            (format!("--clusterrole={}", self.group), format!("--user={CONTROLLER}"));
        cluster.kubectl(&["create", "clusterrolebinding", &self.group, &role, &user]).await;
    }

    /// The Herd that stands for this Deployment's manifest.
    pub fn like(&self, mut manifest: Value) -> Value {
        let heads = manifest["spec"].as_object_mut().unwrap().remove("replicas");
        manifest["spec"]["size"] = json!({ "heads": heads });
        (manifest["apiVersion"], manifest["kind"]) =
            (json!(format!("{}/v1", self.group)), json!(HERD));
        manifest
    }

    pub fn api(&self, fixture: &Fixture) -> Api<DynamicObject> {
        fixture.api(&format!("{}/v1", self.group), HERD)
    }

    /// As its `/scale` shows them.
    pub async fn until_replicas(&self, fixture: &Fixture, name: &str, replicas: i32) {
        until(&format!("{name} has {replicas} replicas"), async || {
            let scale = self.api(fixture).get_scale(name).await.unwrap();
            scale.spec.unwrap().replicas.unwrap_or(0) == replicas
        })
        .await;
    }

    /// It runs until the result is dropped.
    pub fn operate(&self, fixture: &Fixture) -> JoinSet<()> {
        let sets = fixture.workloads("ReplicaSet");
        let herds = watcher(self.api(fixture), watcher::Config::default()).default_backoff();
        JoinSet::from_iter([herds.applied_objects().for_each(move |herd| {
            let sets = sets.clone();
            async move {
                let Ok(herd) = herd else { return };
                let (name, spec, types) = (herd.name_any(), &herd.data["spec"], herd.types.as_ref().unwrap());
                let owner = json!({
                    "apiVersion": types.api_version, "kind": HERD, "name": name, "uid": herd.uid(), "controller": true,
                });
                let set = Patch::Apply(json!({
                    "apiVersion": "apps/v1",
                    "kind": "ReplicaSet",
                    "metadata": { "name": name, "ownerReferences": [owner] },
                    "spec": { "replicas": spec["size"]["heads"], "selector": spec["selector"], "template": spec["template"] },
                }));
                sets.patch(&name, &PatchParams::apply("operator"), &set).await.unwrap();
            }
        })])
    }
}
