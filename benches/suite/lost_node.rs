//! A singleton's node is lost, under the real node controller, with a guard and with nothing of ours.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::sleep;

use crate::dead_node::{HEARTBEATS_PER_GRACE, beat};
use crate::guards::start_controllers;
use crate::report::{Spread, Table};
use crate::sizes::Sizes;
use crate::timelines::{self, Timeline};
use crate::usage::now;
use testkit::cluster::Cluster;
use testkit::fixture::{DEPLOYMENT, Fixture};
use testkit::gate::{add_node, labelled, unlabelled};
use testkit::guard::{Record, guarded};
use testkit::kubelet::IS_STUCK;
use testkit::runtime::{Runtime, node_of};
use testkit::wait::until;

/// The node controller paces its evictions by zone, so each round has a zone of two nodes.
const ZONE: &str = "topology.kubernetes.io/zone";

struct Zone {
    name: String,
    kubelets: [AbortHandle; 2],
}

impl Zone {
    async fn add(
        fixture: &Fixture,
        name: String,
        kubelets: &mut JoinSet<()>,
        sizes: &Sizes,
    ) -> Self {
        let nodes = [0, 1].map(|index| format!("{name}-{index}"));
        join_all(nodes.iter().map(|it| add_node(&fixture.kube, it, json!({ ZONE: name })))).await;
        let period = sizes.node_grace / HEARTBEATS_PER_GRACE;
        Self {
            kubelets: nodes.map(|it| kubelets.spawn(beat(fixture.kube.clone(), it, period))),
            name,
        }
    }

    fn manifest(&self, sizes: &Sizes) -> Value {
        let mut manifest = unlabelled(DEPLOYMENT, &self.name, 30);
        let spec = &mut manifest["spec"]["template"]["spec"];
        spec["nodeSelector"] = json!({ ZONE: self.name });
        let seconds = sizes.node_toleration.as_secs();
        spec["tolerations"] = json!([{ "key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": seconds }]);
        manifest
    }

    fn lose(&self, node: &str) -> Duration {
        self.kubelets[usize::from(node.ends_with('1'))].abort();
        now()
    }
}

pub async fn until_bound_elsewhere(program: &Path, sizes: &Sizes, plot: &Path) -> Table {
    let mut table = Table::of_times("From the loss of a singleton's node", &["Workload", "Until"]);
    let mut cluster = Cluster::start_with_scheduler().await;
    let grace = format!("--node-monitor-grace-period={:?}", sizes.node_grace);
    cluster.restart_manager(&["--controllers=nodelifecycle,taint-eviction-controller", &grace]);
    let fixture = &Fixture::on(Arc::new(cluster), "jobs").await;
    let _controllers = start_controllers(fixture, sizes).await;
    let (runtime, mut kubelets) = (Runtime::start(fixture.pods.clone(), program), JoinSet::new());
    let mut zones = Vec::new();
    for index in 0..sizes.slow_rounds * (1 + sizes.permits.len()) {
        zones.push(Zone::add(fixture, format!("app-{index}"), &mut kubelets, sizes).await);
    }
    let mut zones = zones.chunks(sizes.slow_rounds);
    let plain =
        join_all(zones.next().unwrap().iter().map(|it| with_kubernetes_alone(fixture, it, sizes)));
    // One at a time, so that no round waits for another's start.
    let guarded = async {
        let mut all = Vec::new();
        for (permit, zones) in sizes.permits.iter().zip(zones) {
            let mut rounds = Vec::new();
            for zone in zones {
                rounds.push(with_a_guard(fixture, &runtime, zone, *permit, sizes).await);
            }
            all.push((
                *permit,
                [0, 1].map(|it| Spread::of(rounds.iter().map(|round| round[it]).collect())),
            ));
        }
        all
    };
    let (plain, guarded) = tokio::join!(plain, guarded);
    let plain = Spread::of(plain);
    table.add_times(&[&"With nothing of ours", &"the successor is bound"], plain);
    for (permit, [dead, bound]) in &guarded {
        let name = format!("With a permit of {permit:?}");
        table.add_times(&[&name, &"the app is dead"], *dead);
        table.add_times(&[&name, &"the successor is bound"], *bound);
    }
    let (permit, [dead, bound]) = guarded.last().unwrap();
    let lines = [
        Timeline { name: "Kubernetes alone".into(), dead: None, bound: plain.median },
        Timeline {
            name: format!("redleader.io/guard: {permit:?}"),
            dead: Some(dead.median),
            bound: bound.median,
        },
    ];
    timelines::draw(plot, &lines).unwrap();
    table
}

async fn with_kubernetes_alone(fixture: &Fixture, zone: &Zone, sizes: &Sizes) -> Duration {
    let mut manifest = zone.manifest(sizes);
    manifest["spec"]["template"]["metadata"]["annotations"][IS_STUCK] = json!("");
    fixture.create(manifest).await;
    let old = fixture.only_pod(&zone.name, None).await;
    // At any point between two heartbeats.
    sleep((sizes.node_grace / HEARTBEATS_PER_GRACE).mul_f64(1.0 + fastrand::f64())).await;
    let lost_at = zone.lose(node_of(&old).unwrap());
    // It cannot be sooner, and no wait lasts that long.
    sleep(sizes.node_toleration).await;
    fixture.bound_elsewhere(&zone.name, node_of(&old).unwrap()).await;
    now() - lost_at
}

/// Until its app is dead, and until its successor is bound.
async fn with_a_guard(
    fixture: &Fixture,
    runtime: &Runtime,
    zone: &Zone,
    permit: Duration,
    sizes: &Sizes,
) -> [Duration; 2] {
    let record = Record::new();
    fixture.create(record.hear(guarded(labelled(zone.manifest(sizes)), permit))).await;
    let old = fixture.covered_pod(&zone.name, None).await;
    // At any point between two renewals.
    sleep((permit / 4).mul_f64(1.0 + fastrand::f64())).await;
    let node = node_of(&old).unwrap();
    runtime.set_cut(node, true);
    let lost_at = zone.lose(node);
    let dead = async {
        until("its app is dead", async || {
            runtime.with(&old, "app", |it| it.refusals > 0) == Some(true)
        })
        .await;
        now() - lost_at
    };
    let bound = async { (fixture.bound_elsewhere(&zone.name, node).await, now() - lost_at) };
    let (dead, (new, bound)) = tokio::join!(dead, bound);
    record.until_written(&new, Duration::ZERO).await;
    record.assert_in_turn(&[&old, &new]);
    fixture.workloads(DEPLOYMENT).delete(&zone.name, &Default::default()).await.unwrap();
    [&old, &new].iter().for_each(|pod| runtime.cut_power(node_of(pod).unwrap()));
    [dead, bound]
}
