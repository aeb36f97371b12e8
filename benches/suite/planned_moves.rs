//! What a Service's endpoints go through in moves by hand, rollouts and drains.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;

use crate::controller::start_two;
use crate::locker::urls;
use crate::report::{Spread, Table, time};
use crate::sizes::Sizes;
use testkit::cluster::Cluster;
use testkit::fixture::{DEPLOYMENT, Fixture, annotations};
use testkit::slice_watcher::{SliceWatcher, States};

const PODS: usize = 3;

#[derive(Clone, Copy, Debug)]
enum Move {
    ByHand,
    Rollout,
    Drain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Routing {
    /// Kubernetes follows the role label, and the role moves when the pod is stopped.
    Selector,
    /// `config/sample-handover.yaml`.
    Slices,
}

pub async fn gaps(sizes: &Sizes) -> Table {
    let header = ["Move", "Service", "Moves", "With no endpoint", "With two", "Median gap", "p99"];
    let mut table = Table::new("Planned moves", &header);
    let mut cluster = Cluster::start().await;
    cluster.restart_manager(&["--controllers=endpointslice"]);
    let cluster = Arc::new(cluster);
    let kinds = [Move::ByHand, Move::Rollout, Move::Drain];
    let cases = kinds.map(|kind| [(kind, Routing::Selector), (kind, Routing::Slices)]).concat();
    // Side by side, because most of a rollout or a drain is waiting.
    let runs =
        join_all(cases.iter().map(|&(kind, routing)| run(cluster.clone(), kind, routing, sizes)));
    for ((kind, routing), states) in cases.iter().zip(runs.await) {
        let gaps = states.windows(2).filter(|pair| pair[0].1.is_empty());
        let gaps: Vec<_> = gaps.map(|pair| pair[1].0 - pair[0].0).collect();
        let (none, two) = (gaps.len(), states.iter().filter(|(_, it)| it.len() > 1).count());
        let spread = (none > 0).then(|| Spread::of(gaps));
        let [median, p99] =
            spread.map_or_else(Default::default, |it| [it.median, it.p99].map(time));
        let (kind, routing) = (format!("{kind:?}"), format!("{routing:?}"));
        table.add(&[&kind, &routing, &sizes.rounds, &none, &two, &median, &p99]);
    }
    table
}

async fn run(cluster: Arc<Cluster>, kind: Move, routing: Routing, sizes: &Sizes) -> States {
    let fixture = Fixture::on(cluster, &format!("{kind:?}-{routing:?}").to_lowercase()).await;
    fixture.add_nodes(&["a", "b", "c"]).await;
    fixture.create_shop(PODS as u32).await;
    let (namespace, mut options) = (format!("--namespace={}", fixture.namespace), Vec::new());
    if routing == Routing::Slices {
        options.extend(["--watch-nodes", "--endpoint-slices"]);
    } else {
        let selector =
            json!({ "spec": { "selector": { "app": "shop", "redleader.io/role": "active" } } });
        fixture.kubectl(&["patch", "service", "shop", "-p", &selector.to_string()]).await;
        fixture.kubectl(&["delete", "poddisruptionbudget", "--all"]).await;
        let mut plain = annotations("redleader.io/handover", None);
        plain["spec"] = json!({ "minReadySeconds": 0 });
        fixture.patch(DEPLOYMENT, "shop", plain).await;
    }
    options.push(&namespace);
    let _controllers =
        start_two(&fixture.cluster, &urls(&fixture.redis, Duration::ZERO), sizes, &options).await;
    let slices = SliceWatcher::start(&fixture.kube, &fixture.namespace, "shop");
    let mut active = fixture.watcher.settled("shop", PODS).await;
    slices.until_only(&active.name).await;
    for round in 0..sizes.rounds {
        match kind {
            Move::ByHand => {
                let standby = fixture.standbys("shop").await.remove(0);
                fixture
                    .patch_pod(&standby, annotations("redleader.io/activate", Some("true")))
                    .await;
            }
            Move::Rollout => {
                let template = annotations("round", Some(&round.to_string()));
                fixture
                    .patch(DEPLOYMENT, "shop", json!({ "spec": { "template": template } }))
                    .await;
                fixture.kubectl(&["rollout", "status", "deployment/shop", "--timeout=90s"]).await;
            }
            Move::Drain => {
                let node = fixture.node_of(&active.name).await;
                fixture.kubectl(&["drain", &node, "--timeout=90s"]).await;
                fixture.kubectl(&["uncordon", &node]).await;
            }
        }
        fixture.watcher.successor("shop", &active).await;
        active = fixture.watcher.settled("shop", PODS).await;
        slices.until_only(&active.name).await;
    }
    slices.states()
}
