//! The release `redleader`, in a namespace that enforces `restricted`, on a cluster of its own.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::nodes::Nodes;
use crate::chart::helm;
use testkit::cluster::{ADMIN, Cluster};
use testkit::controller::{get, http_agent};
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, workload};
use testkit::gate::until_gating;
use testkit::process::{Outcome, program};
use testkit::wait::{WAIT_TIMEOUT, until, until_some};

pub const NAMESPACE: &str = "system";

pub struct Release {
    pub nodes: Nodes,
    pub pods: Api<Pod>,
    /// The namespace `apps`, for workloads.
    pub apps: Fixture,
}

impl Release {
    pub async fn prepare() -> Self {
        let cluster = Arc::new(Cluster::start_complete().await);
        cluster.kubectl(&["create", "namespace", NAMESPACE]).await;
        let enforce = "pod-security.kubernetes.io/enforce=restricted";
        cluster.kubectl(&["label", "namespace", NAMESPACE, enforce]).await;
        let apps = Fixture::on(cluster, "apps").await;
        let nodes = Nodes::start(&apps.kube, NAMESPACE, apps.cluster.api_port()).await;
        Self { nodes, pods: Api::namespaced(apps.kube.clone(), NAMESPACE), apps }
    }

    /// The Prometheus operator's two kinds, with no schema.
    pub async fn add_monitoring_kinds(&self) {
        for kind in ["ServiceMonitor", "PrometheusRule"] {
            self.apps.cluster.define_kind("monitoring.coreos.com", kind, json!({})).await;
        }
    }

    pub async fn install(&self, values: &Value) {
        helm::with_values(self.waiting_helm("install"), values).await.success();
    }

    pub async fn upgrade(&self, values: &Value) {
        helm::with_values(self.waiting_helm("upgrade"), values).await.success();
    }

    /// Whether `helm test` passed, and what the check printed.
    pub async fn test(&self) -> (bool, String) {
        let outcome = Outcome::of(self.helm("test")).await;
        (outcome.code == Some(0), self.nodes.ending("redleader-check").unwrap().1)
    }

    /// Uninstalls as the manual says, and waits until nothing of the release is left.
    pub async fn uninstall(&self) {
        Outcome::of(self.waiting_helm("uninstall")).await.success();
        self.kubectl(&["delete", "pod", "redleader-check", "--ignore-not-found"]).await;
        let kinds = "all,configmaps,secrets,serviceaccounts,poddisruptionbudgets,networkpolicies,\
            roles,rolebindings,clusterroles,clusterrolebindings,mutatingwebhookconfigurations";
        let ours = "--selector=app.kubernetes.io/instance=redleader";
        until("nothing is left", async || {
            let left =
                self.kubectl(&["get", kinds, "--all-namespaces", ours, "--output=name"]).await;
            left.is_empty()
        })
        .await;
    }

    /// Scales and labels both kinds of workload, and replaces an active pod that fails.
    pub async fn assert_does_the_main_job(&self, name: &str) {
        let apps = &self.apps;
        until_gating(&apps.pods).await;
        for kind in [DEPLOYMENT, STATEFUL_SET] {
            let [web, job] =
                ["web", "job"].map(|role| format!("{name}-{}-{role}", kind.to_lowercase()));
            apps.create(workload(kind, &web, "label", 2)).await;
            apps.create(workload(kind, &job, "scale", 0)).await;
            let active = apps.watcher.settled(&web, 2).await;
            apps.set_ready(&active.name, false).await;
            assert!(apps.watcher.successor(&web, &active).await.token > active.token);
            apps.until_replicas(kind, &job, 1).await;
            apps.until_event(&job, "Scaled", "to 1").await;
            apps.until_event(&job, "GateLifted", "may start").await;
        }
        apps.watcher.assert_never_two_active().await;
    }

    /// Waits until a component has this many pods, none of them on its way out.
    pub async fn component(&self, component: &str, count: usize) -> Vec<Pod> {
        let selector =
            ListParams::default().labels(&format!("app.kubernetes.io/component={component}"));
        until_some(&format!("there are {count} {component} pods"), async || {
            let pods = self.pods.list(&selector).await.unwrap().items;
            let stays = |pod: &Pod| pod.metadata.deletion_timestamp.is_none();
            (pods.len() == count && pods.iter().all(stays)).then_some(pods)
        })
        .await
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        self.apps.cluster.kubectl(&[&["--namespace", NAMESPACE], arguments].concat()).await
    }

    pub async fn get(&self, kind: &str, name: &str) -> Value {
        serde_json::from_str(&self.kubectl(&["get", kind, name, "--output=json"]).await).unwrap()
    }

    pub async fn store_secret(&self, name: &str, data: Value) {
        let metadata = json!({ "name": name, "namespace": NAMESPACE });
        self.apps.cluster.apply(&json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data })).await;
    }

    fn waiting_helm(&self, verb: &str) -> Command {
        let mut command = self.helm(verb);
        command.arg("--wait");
        command
    }

    fn helm(&self, verb: &str) -> Command {
        let mut command = program("helm");
        command.arg("--kubeconfig").arg(self.apps.cluster.kubeconfig(ADMIN));
        command.args([verb, "redleader", "--namespace", NAMESPACE]);
        command.arg(format!("--timeout={}s", 2 * WAIT_TIMEOUT.as_secs()));
        command
    }
}

pub fn ip(pod: &Pod) -> &str {
    pod.status.as_ref().unwrap().pod_ip.as_ref().unwrap()
}

pub fn uids(pods: &[Pod]) -> BTreeSet<String> {
    pods.iter().filter_map(Pod::uid).collect()
}

/// What a controller's pod answers on a route.
pub async fn ask(pod: &Pod, route: &str) -> Value {
    let (_, body) = get(&http_agent(), format!("http://{}:4040{route}", ip(pod))).await.unwrap();
    serde_json::from_str(&body).unwrap()
}

pub async fn settled_servers(controller: &Pod) -> usize {
    let readiness = ask(controller, "/readyz").await;
    readiness["servers"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|server| server["settled"] == true)
        .count()
}
