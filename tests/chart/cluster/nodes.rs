//! Three nodes for the real scheduler, and a stand-in for their kubelets, kube-proxy and the DNS.
//! It runs one namespace's pods, probes them, and stops them with SIGTERM.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Node, Pod, Service};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::{Selector, SelectorExt};
use kube::{Api, ResourceExt};
use serde_json::json;
use tempfile::TempDir;
use tokio::task::JoinSet;

use super::container::{Container, address};
use super::service_proxy::ServiceProxy;

/// How each container ended, by its pod's name: its exit code and its log.
type Endings = Arc<Mutex<BTreeMap<String, (Option<i32>, String)>>>;

pub struct Nodes {
    endings: Endings,
    _task: JoinSet<()>,
}

impl Nodes {
    pub async fn start(kube: &kube::Client, namespace: &str, api_port: u16) -> Self {
        for index in 0..3 {
            let name = format!("node-{index}");
            // Left to itself, the scheduler would put everything on the first.
            let taints =
                (index > 0).then(|| json!([{ "key": "busy", "effect": "PreferNoSchedule" }]));
            let node = json!({
                "metadata": { "name": name, "labels": { "kubernetes.io/hostname": name } },
                "spec": { "taints": taints },
                "status": { "allocatable": { "cpu": "4", "memory": "8Gi", "pods": "100" } },
            });
            let node = serde_json::from_value(node).unwrap();
            Api::<Node>::all(kube.clone()).create(&PostParams::default(), &node).await.unwrap();
        }
        let (etc, endings) = (TempDir::new().unwrap(), Endings::default());
        std::fs::write(etc.path().join("nsswitch.conf"), "hosts: files\n").unwrap();
        std::fs::write(etc.path().join("hosts"), "").unwrap();
        let kubelets = Kubelets {
            kube: kube.clone(),
            pods: Api::namespaced(kube.clone(), namespace),
            services: Api::namespaced(kube.clone(), namespace),
            api_port,
            containers: BTreeMap::new(),
            proxies: BTreeMap::new(),
            endings: endings.clone(),
            etc,
        };
        let mut task = JoinSet::new();
        task.spawn(kubelets.run());
        Self { endings, _task: task }
    }

    /// The exit code and the log of the last pod of this name that ended.
    pub fn ending(&self, pod: &str) -> Option<(Option<i32>, String)> {
        self.endings.lock().unwrap().get(pod).cloned()
    }
}

struct Kubelets {
    kube: kube::Client,
    pods: Api<Pod>,
    services: Api<Service>,
    api_port: u16,
    /// By their pods' uids.
    containers: BTreeMap<String, Container>,
    /// By their Services' addresses.
    proxies: BTreeMap<SocketAddr, ServiceProxy>,
    endings: Endings,
    etc: TempDir,
}

impl Kubelets {
    async fn run(mut self) {
        loop {
            let pods = self.pods.list(&ListParams::default()).await.unwrap().items;
            self.containers.retain(|uid, _| pods.iter().any(|pod| pod.uid().as_ref() == Some(uid)));
            for pod in pods.iter().filter(|pod| pod.spec.as_ref().unwrap().node_name.is_some()) {
                self.tend(pod).await;
            }
            self.publish_names().await;
            self.route_webhooks().await;
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
    }

    async fn tend(&mut self, pod: &Pod) {
        let (name, uid) = (pod.name_any(), pod.uid().unwrap());
        let is_deleted = pod.metadata.deletion_timestamp.is_some();
        let Some(container) = self.containers.get_mut(&uid) else {
            if is_deleted {
                _ = self.pods.delete(&name, &DeleteParams::default().grace_period(0)).await;
            } else if let Some(container) =
                Container::start(&self.kube, pod, self.etc.path(), self.api_port).await
            {
                self.containers.insert(uid, container);
            }
            return;
        };
        let (phase, is_ready) = match container.process.status() {
            None if is_deleted => return container.terminate(),
            None => {
                container.refresh_volumes(&self.kube).await;
                ("Running", container.is_ready().await && container.is_live().await)
            }
            Some(status) => {
                self.endings
                    .lock()
                    .unwrap()
                    .insert(name.clone(), (status.code(), container.process.log()));
                if is_deleted {
                    self.containers.remove(&uid);
                    return;
                }
                let is_one_shot =
                    pod.spec.as_ref().unwrap().restart_policy.as_deref() == Some("Never");
                assert!(is_one_shot, "{name} has crashed");
                (if status.success() { "Succeeded" } else { "Failed" }, false)
            }
        };
        let ready = json!({ "type": "Ready", "status": if is_ready { "True" } else { "False" } });
        let status = json!({ "phase": phase, "podIP": container.ip, "conditions": [ready] });
        let patch = Patch::Merge(json!({ "metadata": { "uid": uid }, "status": status }));
        _ = self.pods.patch_status(&name, &PatchParams::default(), &patch).await;
    }

    async fn route_webhooks(&mut self) {
        for spec in self
            .services
            .list(&ListParams::default())
            .await
            .unwrap()
            .into_iter()
            .flat_map(|it| it.spec)
        {
            let mut ports = spec.ports.iter().flatten();
            let Some(port) = ports.find(|port| port.name.as_deref() == Some("webhook")) else {
                continue;
            };
            let (selector, mut endpoints) =
                (Selector::from_iter(spec.selector.clone().unwrap()), Vec::new());
            for container in self.containers.values().filter(|it| selector.matches(it.pod.labels()))
            {
                if spec.publish_not_ready_addresses == Some(true) || container.is_ready().await {
                    endpoints.push(address(
                        &container.pod,
                        container.ip,
                        port.target_port.as_ref().unwrap(),
                    ));
                }
            }
            let own =
                format!("{}:{}", spec.cluster_ip.as_ref().unwrap(), port.port).parse().unwrap();
            let proxy = match self.proxies.entry(own) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(ServiceProxy::start(own).await),
            };
            proxy.endpoints.send_replace(endpoints);
        }
    }

    /// A pod has a name while a headless Service that it names selects it.
    async fn publish_names(&self) {
        let mut hosts = String::new();
        for service in self.services.list(&ListParams::default()).await.unwrap() {
            let (name, namespace) = (service.name_any(), service.namespace().unwrap());
            let spec = service.spec.unwrap();
            let selector = Selector::from_iter(spec.selector.unwrap());
            for container in self.containers.values() {
                let pod = container.pod.spec.as_ref().unwrap();
                if spec.cluster_ip.as_deref() == Some("None")
                    && pod.subdomain.as_ref() == Some(&name)
                    && selector.matches(container.pod.labels())
                    && (spec.publish_not_ready_addresses == Some(true)
                        || container.is_ready().await)
                {
                    let host = pod.hostname.as_ref().unwrap();
                    hosts += &format!("{} {host}.{name}.{namespace}.svc\n", container.ip);
                }
            }
        }
        // In place, because the containers have this very file mounted.
        let path = self.etc.path().join("hosts");
        if std::fs::read_to_string(&path).unwrap() != hosts {
            std::fs::write(path, hosts).unwrap();
        }
    }
}
