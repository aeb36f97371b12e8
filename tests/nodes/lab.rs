//! A whole cluster: the control plane, CoreDNS, and the nodes that have been booted.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use crate::client::Client;
use crate::machines::{self, HOST};
use crate::seed;
use testkit::buildah::Buildah;
use testkit::cluster::{ADMIN, Cluster};
use testkit::process::{Outcome, Process, program};
use testkit::redis_server::{Redis, url_list};

/// Emulated nodes are slow.
const PATIENCE: Duration = Duration::from_mins(10);
pub const TIMEOUT: &str = "--timeout=15m";

pub struct Lab {
    pub nodes: BTreeMap<u8, Process>,
    _dns: Process,
    pub cluster: Cluster,
    seed: PathBuf,
    _files: Buildah,
}

pub async fn until<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let poll = async {
        loop {
            match check().await {
                Some(value) => return value,
                None => sleep(Duration::from_secs(1)).await,
            }
        }
    };
    timeout(PATIENCE, poll).await.unwrap_or_else(|_| panic!("gave up waiting until {what}"))
}

impl Lab {
    pub async fn start() -> Self {
        machines::make_network().await;
        let (cluster, files) = (Cluster::start_for_nodes(HOST).await, Buildah::new());
        let kubeconfig = cluster.kubectl(&["config", "view", "--raw", "--flatten"]).await;
        let seed = seed::make(&files, &kubeconfig.replace("127.0.0.1", &HOST.to_string())).await;
        let admin = cluster.kubeconfig(ADMIN);
        let zone = format!("kubernetes cluster.local {{\nkubeconfig {} test\n}}", admin.display());
        files.write("Corefile", format!(". {{\nbind {HOST}\n{zone}\n}}\n"));
        let dns =
            Process::spawn("coredns", program("coredns").arg("-conf").arg(files.path("Corefile")));
        Self { nodes: BTreeMap::new(), _dns: dns, cluster, seed, _files: files }
    }

    /// Clients then go through this node.
    pub async fn add_node(&mut self, number: u8) {
        let (name, mut node) = (format!("node-{number}"), machines::boot(number, &self.seed).await);
        until("the node has registered", async || {
            node.assert_running();
            self.kubectl("get nodes").await.contains(&name).then_some(())
        })
        .await;
        self.kubectl(&format!("wait --for=condition=Ready node/{name} {TIMEOUT}")).await;
        machines::reach_services_through(number).await;
        self.nodes.insert(number, node);
    }

    pub async fn kubectl(&self, words: &str) -> String {
        self.cluster.kubectl(&Vec::from_iter(words.split(' '))).await
    }

    pub async fn helm(&self, words: &str) {
        let mut helm = program("helm");
        helm.current_dir(env!("CARGO_MANIFEST_DIR"))
            .env("KUBECONFIG", self.cluster.kubeconfig(ADMIN));
        helm.args(words.split(' ')).args(["--namespace=redleader", TIMEOUT]);
        Outcome::of(helm).await.success();
    }

    /// With bundled servers. `more` continues the list of values.
    pub async fn install_chart(&self, more: &str) {
        self.install_chart_with(&format!("redis.bundled.enabled=true{more}")).await;
    }

    /// Three Redis servers outside the nodes, and their URLs there.
    pub async fn start_redis() -> (Vec<Redis>, String) {
        let (mut servers, host) = (Vec::new(), HOST.to_string());
        for _ in 0..3 {
            servers.push(
                Redis::start_with(&["--bind", "127.0.0.1", &host, "--protected-mode", "no"]).await,
            );
        }
        let urls = url_list(&servers).replace("127.0.0.1", &host);
        (servers, urls)
    }

    pub async fn install_chart_with(&self, values: &str) {
        let values = format!("image.repository={},{values}", seed::REPOSITORY);
        self.helm(&format!(
            "install redleader charts/redleader --create-namespace --wait --set {values}"
        ))
        .await;
    }

    pub async fn pods(&self, selector: &str) -> Vec<String> {
        let names =
            self.kubectl(&format!("get pods -l {selector} -o jsonpath={{..metadata.name}}")).await;
        names.split_whitespace().map(str::to_owned).collect()
    }

    /// Empty until its container has started. Flags may follow the pod's name.
    pub async fn log(&self, pod: &str) -> String {
        let words = Vec::from_iter(["logs"].into_iter().chain(pod.split(' ')));
        Outcome::of(self.cluster.kubectl_command(&words)).await.stdout
    }

    pub async fn client_of(&self, service: &str) -> Client {
        Client::start(
            self.kubectl(&format!("get service {service} -o jsonpath={{.spec.clusterIP}}")).await,
        )
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        let views = [["get", "pods", "-A", "-owide"], ["get", "events", "-A", "--no-headers"]];
        for view in views.iter().filter(|_| std::thread::panicking()) {
            let _ = self.cluster.kubectl_command(view).status();
        }
    }
}
