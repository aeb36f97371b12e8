//! A sample's Deployment on the real control plane. The containers that run redleader become local
//! processes, each pod on a loopback address of its own, and their probes set the pod's readiness.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::process::Command;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Container, Pod, Probe};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use kube::api::ListParams;
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use testkit::app::{APP_PORT, App};
use testkit::cluster::sample;
use testkit::controller::{get, http_agent, redleader};
use testkit::fixture::{DEPLOYMENT, Fixture};
use testkit::kubelet::{STARTS_UNREADY, set_ready};
use testkit::process::{Outcome, Process, random_loopback_ip};
use testkit::redis_server::{Redis, url_list};
use testkit::wait::until_some;

const OUR_IMAGE: &str = concat!("registry.example.com/redleader:", env!("CARGO_PKG_VERSION"));

pub struct Deployment {
    pub fixture: Fixture,
    name: String,
    pub pods: BTreeMap<String, RunningPod>,
}

pub struct RunningPod {
    pub process: Process,
    pub ip: Ipv4Addr,
    pub is_ready: bool,
    /// What a `--health-url` leads to.
    pub health: Arc<App>,
    container: Container,
    _volume: TempDir,
    _app: JoinSet<()>,
}

impl Deployment {
    /// Returns once the first pods, from before the stand-in was told to probe, are gone.
    pub async fn apply(file: &str, name: &str) -> Self {
        let fixture = Fixture::new().await;
        let applying = ["apply", "--validate=strict", "--warnings-as-errors", "-f", &sample(file)];
        fixture.kubectl(&applying).await;
        let template = json!({ "metadata": { "annotations": { STARTS_UNREADY: "" } } });
        fixture.patch(DEPLOYMENT, name, json!({ "spec": { "template": template } })).await;
        let mut deployment = Self { fixture, name: name.to_owned(), pods: BTreeMap::new() };
        deployment.until_updated().await;
        deployment
    }

    /// Returns once every pod has been replaced.
    pub async fn roll_out(&mut self) {
        let old: Vec<_> = self.pods.keys().cloned().collect();
        self.fixture.kubectl(&["rollout", "restart", "deployment", &self.name]).await;
        self.until_updated().await;
        assert!(old.iter().all(|name| !self.pods.contains_key(name)));
    }

    pub async fn until_rollout_status_returns(&mut self) {
        self.until("every pod is Ready", async |all| all.ready().len() == all.pods.len()).await;
        self.fixture
            .kubectl(&["rollout", "status", "--timeout=90s", "deployment", &self.name])
            .await;
    }

    pub async fn until_leader(&mut self) -> String {
        until_some("one pod leads", async || {
            self.tend().await;
            for (name, pod) in &self.pods {
                if pod.answers(4040, "/leader?probe").await {
                    return Some(name.clone());
                }
            }
            None
        })
        .await
    }

    pub fn ready(&self) -> Vec<&str> {
        self.pods.iter().filter(|(_, pod)| pod.is_ready).map(|(name, _)| name.as_str()).collect()
    }

    pub async fn until(&mut self, what: &str, mut check: impl AsyncFnMut(&Self) -> bool) {
        until_some(what, async || {
            self.tend().await;
            check(self).await.then_some(())
        })
        .await;
    }

    async fn until_updated(&mut self) {
        self.until("only new pods are left", async |all| {
            let object = all.fixture.get(DEPLOYMENT, &all.name).await;
            let (status, wanted) = (&object["status"], &object["spec"]["replicas"]);
            let listed = all.list().await.into_iter().map(|pod| pod.name_any());
            status["observedGeneration"] == object["metadata"]["generation"]
                && [&status["updatedReplicas"], &status["replicas"]] == [wanted, wanted]
                && *wanted == all.pods.len()
                && listed.eq(all.pods.keys().cloned())
        })
        .await;
    }

    async fn list(&self) -> Vec<Pod> {
        let ours = ListParams::default().labels(&format!("app={}", self.name));
        self.fixture.pods.list(&ours).await.unwrap().items
    }

    async fn tend(&mut self) {
        let mut listed = self.list().await;
        listed.retain(|pod| {
            pod.annotations().contains_key(STARTS_UNREADY)
                && pod.metadata.deletion_timestamp.is_none()
        });
        let is_gone = |name: &String| listed.iter().all(|pod| pod.name_any() != *name);
        for (_, mut pod) in self.pods.extract_if(.., |name, _| is_gone(name)) {
            pod.process.signal(Signal::TERM);
            pod.process.exit().await;
        }
        for pod in &listed {
            let name = pod.name_any();
            if !self.pods.contains_key(&name) {
                self.pods.insert(name.clone(), RunningPod::start(pod, &self.fixture.redis).await);
            }
            let running = self.pods.get_mut(&name).unwrap();
            let Container { liveness_probe, readiness_probe, .. } = &running.container;
            let is_ready =
                running.passes(liveness_probe).await && running.passes(readiness_probe).await;
            if is_ready != running.is_ready
                && set_ready(&self.fixture.pods, &name, is_ready).await.is_ok()
            {
                running.is_ready = is_ready;
            }
        }
    }
}

impl RunningPod {
    async fn start(pod: &Pod, servers: &[Redis]) -> Self {
        let (ip, health) = (random_loopback_ip(), App::start().await);
        let (spec, volume) = (pod.spec.as_ref().unwrap(), TempDir::new().unwrap());
        let [ours] = spec.init_containers.as_deref().unwrap() else { panic!("one init container") };
        assert_eq!(ours.image.as_deref(), Some(OUR_IMAGE));
        let container = if ours.restart_policy.is_some() {
            ours
        } else {
            Outcome::of(command(ours, &volume, ip, &health)).await.success();
            &spec.containers[0]
        };
        let mut command = command(container, &volume, ip, &health);
        command.env(&container.env.as_ref().unwrap()[0].name, url_list(servers));
        let name = pod.name_any();
        let process = Process::spawn(&name, command.env("REDLEADER_IDENTITY", &name));

        // In place of port 80. Each pod answers there with its name.
        let (mut app, listener) =
            (JoinSet::new(), TcpListener::bind((ip, APP_PORT)).await.unwrap());
        app.spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let _ = client.write_all(name.as_bytes()).await;
            }
        });
        let container = container.clone();
        Self { process, ip, is_ready: false, health, container, _volume: volume, _app: app }
    }

    async fn passes(&self, probe: &Option<Probe>) -> bool {
        let http = probe.as_ref().unwrap().http_get.as_ref().unwrap();
        let IntOrString::Int(port) = http.port else { panic!("a port's number") };
        self.answers(port, http.path.as_ref().unwrap()).await
    }

    async fn answers(&self, port: i32, path: &str) -> bool {
        matches!(get(&http_agent(), format!("http://{}:{port}{path}", self.ip)).await, Ok((200, _)))
    }
}

fn command(container: &Container, volume: &TempDir, ip: Ipv4Addr, health: &App) -> Command {
    let local = |word: &String| {
        if word.starts_with("--health-url=http://127.0.0.1:") {
            return format!("--health-url=http://{}/", health.address);
        }
        let word = word.replace("--listen=", &format!("--listen={ip}:"));
        let word = word.replace("--api=127.0.0.1:", &format!("--api={ip}:"));
        let mounts = container.volume_mounts.iter().flatten();
        mounts.fold(word, |word, mount| {
            word.replace(&mount.mount_path, volume.path().to_str().unwrap())
        })
    };
    let mut words = container.command.iter().chain(&container.args).flatten().map(local);
    let mut command = match container.command {
        Some(_) => Command::new(words.next().unwrap()),
        None => redleader(),
    };
    command.args(words).env_clear().env("REDLEADER_LISTEN", format!("{ip}:4040"));
    command
}
