//! The active pod's node dies, under the real node controller.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::controller::{command, start_two};
use crate::locker::urls;
use crate::report::{Spread, Table, time};
use crate::sizes::Sizes;
use crate::usage::{keep_busy, now};
use testkit::app::{APP_PORT, Behaviour};
use testkit::cluster::Cluster;
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, annotations, probed, workload};
use testkit::kubelet::ON_NODES;
use testkit::wait::until_some;

/// A kubelet renews its lease five times in the node controller's grace period.
pub const HEARTBEATS_PER_GRACE: u32 = 5;

pub async fn until_replaced(sizes: &Sizes) -> Table {
    let title = "The active pod's node dies, until the next is active";
    let mut table = Table::of_times(title, &["Noticed by", "The leading controller"]);
    let mut cluster = Cluster::start().await;
    let grace = format!("--node-monitor-grace-period={:?}", sizes.node_grace);
    cluster.restart_manager(&["--controllers=nodelifecycle", &grace]);
    let fixture = Fixture::on(Arc::new(cluster), "shop").await;
    let urls = urls(&fixture.redis, Duration::ZERO);
    let mut controllers = start_two(&fixture.cluster, &urls, sizes, &[]).await;

    let times = by_the_node_controller(&fixture, sizes).await;
    table.add_times(&[&"Kubernetes", &"lives"], Spread::of(times));
    for &timeout in sizes.probe_timeouts {
        let (name, noticer) =
            (format!("web-{}", timeout.as_millis()), format!("a {timeout:?} probe"));
        // A pod that went silent is passed over for a while, so each round needs a new one.
        add_probed(&fixture, &name, timeout, sizes.slow_rounds + 1).await;
        let times = by_a_probe(&fixture, &name, timeout, sizes).await;
        table.add_times(&[&noticer, &"lives"], times);

        let name = format!("{name}-both");
        add_probed(&fixture, &name, timeout, sizes.slow_rounds + 1).await;
        let mut times = Vec::new();
        for _ in 0..sizes.slow_rounds {
            let leader = until_warm(&fixture, &name, &controllers).await;
            sleep((sizes.lease / 4).max(timeout / 3).mul_f64(fastrand::f64())).await;
            controllers[leader].process.kill();
            times.push(silence(&fixture, &name).await);
            let mut again = command(&controllers[leader].identity, &fixture.cluster, &urls, sizes);
            controllers[leader] = Controller::start(&mut again).await;
        }
        table.add_times(&[&noticer, &"dies too"], Spread::of(times));
    }
    table
}

pub async fn false_moves(sizes: &Sizes) -> Table {
    let header = ["Workloads", "Spinning threads", "For", "Probes answered", "False moves"];
    let mut table = Table::new("A 1 s probe timeout on busy cores", &header);
    let fixture = Fixture::on(Arc::new(Cluster::start().await), "shop").await;
    let _controllers =
        start_two(&fixture.cluster, &urls(&fixture.redis, Duration::ZERO), sizes, &[]).await;
    let names: Vec<_> = (0..sizes.slow_rounds).map(|index| format!("web-{index}")).collect();
    let mut probed = Vec::new();
    for name in &names {
        add_probed(&fixture, name, Duration::from_secs(1), 2).await;
        probed.push(fixture.kubelet.app(&fixture.watcher.settled(name, 2).await.name));
    }
    let spinners = keep_busy(sizes.long_run).await;
    let moves =
        join_all(names.iter().map(|name| fixture.events(name, "Demoted"))).await.concat().len();
    let probes: usize = probed.iter().map(|app| app.connections()).sum();
    table.add(&[&names.len(), &spinners, &time(sizes.long_run), &probes, &moves]);
    table
}

async fn add_probed(fixture: &Fixture, name: &str, timeout: Duration, pods: usize) {
    let (manifest, get) =
        (workload(DEPLOYMENT, name, "label", pods as u32), json!({ "port": APP_PORT }));
    fixture.create(probed(manifest, &format!("{timeout:?}"), json!({ "httpGet": get }))).await;
    fixture.watcher.settled(name, pods).await;
}

async fn by_a_probe(fixture: &Fixture, name: &str, timeout: Duration, sizes: &Sizes) -> Spread {
    let mut times = Vec::new();
    for _ in 0..sizes.slow_rounds {
        // At any point between two probes.
        sleep(timeout.mul_f64((1.0 + fastrand::f64()) / 3.0)).await;
        times.push(silence(fixture, name).await);
    }
    Spread::of(times)
}

/// Returns the leader's index, once both controllers have had the time to probe.
async fn until_warm(fixture: &Fixture, name: &str, controllers: &[Controller; 2]) -> usize {
    join_all(controllers.iter().map(|it| it.until_status("/readyz", 200))).await;
    let active = fixture.watcher.until("a pod is active", |seen| seen.active(name)).await;
    fixture.kubelet.app(&active.name).outlast_probes(2).await;
    let route = fixture.route(name);
    until_some("a controller leads", async || {
        join_all(controllers.iter().map(|it| it.status(&route)))
            .await
            .iter()
            .position(|it| *it == 200)
    })
    .await
}

/// Only its probes go unanswered: Kubernetes takes far longer to notice the rest.
async fn silence(fixture: &Fixture, name: &str) -> Duration {
    let started = now();
    let active = fixture.watcher.until("a pod is active", |seen| seen.active(name)).await;
    fixture.kubelet.app(&active.name).set(Behaviour::Hangs);
    fixture.watcher.successor(name, &active).await;
    let took = now() - started;
    // In a while Kubernetes would call it unready.
    fixture.patch_pod(&active.name, annotations("redleader.io/eligible", Some("false"))).await;
    took
}

/// Each pod has a node of its own, and all the rounds run side by side.
async fn by_the_node_controller(fixture: &Fixture, sizes: &Sizes) -> Vec<Duration> {
    let zones: Vec<_> = (0..sizes.slow_rounds * 2).map(|index| index.to_string()).collect();
    let nodes = fixture.add_nodes(&Vec::from_iter(zones.iter().map(String::as_str))).await;
    let period = sizes.node_grace / HEARTBEATS_PER_GRACE;
    let mut tasks = JoinSet::new();
    let kubelets = Vec::from_iter(
        nodes.iter().map(|it| tasks.spawn(beat(fixture.kube.clone(), it.clone(), period))),
    );
    let names: Vec<_> = (0..sizes.slow_rounds).map(|index| format!("plain-{index}")).collect();
    for name in &names {
        let mut manifest = workload(DEPLOYMENT, name, "label", 2);
        manifest["spec"]["template"]["metadata"]["annotations"] = json!({ ON_NODES: "" });
        fixture.create(manifest).await;
        fixture.watcher.settled(name, 2).await;
    }
    let round = async |name: &String| {
        let active = fixture.watcher.settled(name, 2).await;
        let node = fixture.node_of(&active.name).await;
        sleep(period.mul_f64(1.0 + fastrand::f64())).await;
        let started = now();
        kubelets[nodes.iter().position(|it| *it == node).unwrap()].abort();
        fixture.watcher.successor(name, &active).await;
        now() - started
    };
    join_all(names.iter().map(round)).await
}

pub async fn beat(kube: kube::Client, node: String, period: Duration) {
    let ready = json!({ "status": { "conditions": [{ "type": "Ready", "status": "True" }] } });
    let parameters = PatchParams::apply("kubelet");
    Api::<Node>::all(kube.clone())
        .patch_status(&node, &parameters, &Patch::Merge(ready))
        .await
        .unwrap();
    let leases = Api::<Lease>::namespaced(kube, "kube-node-lease");
    loop {
        let spec = json!({ "renewTime": MicroTime(Timestamp::now()) });
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": { "name": node }, "spec": spec,
        });
        leases.patch(&node, &parameters, &Patch::Apply(lease)).await.unwrap();
        sleep(period).await;
    }
}
