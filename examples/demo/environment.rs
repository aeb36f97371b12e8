//! The servers, controllers and workloads of the demo.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt};

use testkit::cluster::{ADMIN, CONTROLLER, Cluster, sample};
use testkit::controller::{Controller, controller_command};
use testkit::fixture::Fixture;
use testkit::gate::until_gating;
use testkit::guard::guard_flags;
use testkit::kubelet::Kubelet;
use testkit::pod_watcher::{Active, PodWatcher, is_running};
use testkit::redis_server::Redis;
use testkit::wait::{until, until_some};

/// The route of the election of `config/sample-label.yaml`.
pub const WEB: &str = "/leader/default/web";
const IDENTITIES: [&str; 2] = ["controller-a", "controller-b"];

pub struct Environment {
    pub controllers: Vec<Controller>,
    pub redis: Vec<Redis>,
    pub pods: Api<Pod>,
    pub watcher: PodWatcher,
    _kubelet: Kubelet,
    /// A namespace whose pods the real scheduler places.
    pub singletons: Fixture,
    cluster: Arc<Cluster>,
}

impl Environment {
    pub async fn start() -> Self {
        println!(
            "Starting three Redis servers, etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback."
        );
        let (redis, cluster) = tokio::join!(Redis::start_many(3), Cluster::start_with_scheduler());
        let cluster = Arc::new(cluster);
        let singletons = Fixture::without_redis(cluster.clone(), "jobs").await.with_nodes().await;
        println!(
            "No kubelet runs, and no container: a stand-in marks pods Ready and finishes their deletion."
        );
        let pods = Api::namespaced(cluster.client(ADMIN).await, "default");
        let (watcher, _kubelet) = (PodWatcher::start(pods.clone()), Kubelet::start(pods.clone()));
        let mut environment =
            Self { controllers: Vec::new(), redis, pods, watcher, _kubelet, singletons, cluster };

        for identity in IDENTITIES {
            let controller = environment.start_controller(identity).await;
            println!("{identity} serves http://{}/readyz", controller.address);
            environment.controllers.push(controller);
        }
        until_gating(&environment.pods).await;
        println!("Applying config/sample-label.yaml (web) and config/sample-scale.yaml (billing).");
        environment
            .cluster
            .kubectl(&[
                "apply",
                "-f",
                &sample("sample-label.yaml"),
                "-f",
                &sample("sample-scale.yaml"),
            ])
            .await;
        println!("New Redis servers vote after one lease, which is 5 s.");
        environment
    }

    pub async fn restart_controller(&mut self, index: usize) {
        self.controllers[index] = self.start_controller(IDENTITIES[index]).await;
    }

    /// The leader of `web` and the standby, once both agree on which is which.
    pub async fn roles(&self) -> (usize, usize) {
        until_some("a controller leads", async || {
            let leader = usize::from(self.controllers[1].status(WEB).await == 200);
            let named = self.controllers[1 - leader].json(WEB).await;
            (named["leader"] == IDENTITIES[leader]).then_some((leader, 1 - leader))
        })
        .await
    }

    pub async fn active(&self) -> Active {
        self.watcher.settled("web", 3).await
    }

    /// Waits until all is well again, and says who is active.
    pub async fn describe(&self) -> String {
        for controller in &self.controllers {
            controller.until_servers_settled().await;
            until("it is ready", async || controller.status("/readyz").await == 200).await;
        }
        let (active, (leader, _)) = (self.active().await, self.roles().await);
        let billing =
            self.watcher.until("billing has one pod", |seen| match seen.pods("billing")[..] {
                [pod] if is_running(pod) => Some(pod.name_any()),
                _ => None,
            });
        format!(
            "web: {} leads, {} is active (token {}). billing: {} runs.",
            IDENTITIES[leader],
            active.name,
            active.token,
            billing.await
        )
    }

    async fn start_controller(&self, identity: &str) -> Controller {
        let mut command = controller_command(identity, &self.cluster.kubeconfig(CONTROLLER));
        command.args(guard_flags());
        Controller::start(
            command.args(self.redis.iter().map(|server| format!("--redis={}", server.url()))),
        )
        .await
    }
}
