//! The gate, on the real scheduler, beside workloads that have no label.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kube::api::PostParams;
use serde_json::json;

use crate::controller::{LOAD_HEADER, add_idle_cost, api_server_count, command};
use crate::locker::urls;
use crate::population;
use crate::report::{Spread, Table};
use crate::sizes::Sizes;
use crate::usage::now;
use testkit::cluster::Cluster;
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET};
use testkit::gate::{Replacement, labelled, until_gating, webhook_flag};
use testkit::pod_watcher::STAMP;

/// A forced delete takes seconds, so this many workloads share the rounds.
const WORKLOADS_AT_ONCE: usize = 10;

pub async fn start_cluster() -> Fixture {
    Fixture::on(Arc::new(Cluster::start_with_scheduler().await), "jobs").await.with_nodes().await
}

pub async fn start_controllers(fixture: &Fixture, sizes: &Sizes) -> [Controller; 2] {
    let urls = urls(&fixture.redis, Duration::ZERO);
    let start = async |identity| {
        Controller::start(command(identity, &fixture.cluster, &urls, sizes).arg(webhook_flag()))
            .await
    };
    let controllers = [start("a").await, start("b").await];
    until_gating(&fixture.pods).await;
    controllers
}

pub async fn overlaps(sizes: &Sizes) -> Table {
    let header = ["A Deployment's pod is replaced", "Times", "With the label", "With none"];
    let mut table = Table::new("Replacements in which two pods ran at once", &header);
    let fixture = &start_cluster().await;
    let _controllers = start_controllers(fixture, sizes).await;
    let workloads = WORKLOADS_AT_ONCE.min(sizes.rounds);
    let rounds = sizes.rounds / workloads;
    for index in 0..workloads {
        fixture.create(fixture.singleton(DEPLOYMENT, &format!("job-{index}"))).await;
        fixture.create(fixture.plain(DEPLOYMENT, &format!("twin-{index}"))).await;
    }
    for replacement in Replacement::ALL {
        let count_overlaps = async |stem: &str| {
            let of_one = async |index| {
                let name = format!("{stem}-{index}");
                let before = fixture.kubelet.overlaps(&name).len();
                for _ in 0..rounds {
                    replacement.inflict(fixture, DEPLOYMENT, &name).await;
                }
                fixture.kubelet.overlaps(&name).len() - before
            };
            join_all((0..workloads).map(of_one)).await.into_iter().sum::<usize>()
        };
        let (gated, plain) = tokio::join!(count_overlaps("job"), count_overlaps("twin"));
        table.add(&[&replacement.name(), &(workloads * rounds), &gated, &plain]);
    }
    table
}

pub async fn gap(sizes: &Sizes) -> Table {
    let mut table = Table::of_times("An evicted pod ends, until the next is bound", &["Workload"]);
    let fixture = start_cluster().await;
    let _controllers = start_controllers(&fixture, sizes).await;
    let mut rows = [
        ("A StatefulSet with no label", STATEFUL_SET, "plain"),
        ("A gated StatefulSet", STATEFUL_SET, "set"),
        ("A gated Deployment", DEPLOYMENT, "job"),
    ]
    .map(|row| (row, Vec::new()));
    for ((_, kind, name), _) in &rows {
        let mut manifest = fixture.plain(kind, name);
        manifest["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = json!(1);
        fixture.create(if *name == "plain" { manifest } else { labelled(manifest) }).await;
    }
    // In turns, so that a noisy minute hits all three.
    for _ in 0..sizes.rounds {
        for ((_, kind, name), samples) in &mut rows {
            let [old, new] = Replacement::Eviction.inflict(&fixture, kind, name).await;
            samples.push(new.began - old.ended.unwrap());
        }
    }
    for ((title, ..), samples) in rows {
        table.add_times(&[&title], Spread::of(samples));
    }
    table
}

pub async fn admission(sizes: &Sizes) -> Table {
    let mut table =
        Table::of_times("A dry run of a pod's creation", &["Pod", "Calls of the webhook"]);
    let fixture = start_cluster().await;
    let mut measure = async |title: &str, label: &str| {
        let mut pod = fixture.plain(DEPLOYMENT, "job")["spec"]["template"].take();
        pod["metadata"] = json!({ "name": "job", "labels": { label: "job" } });
        let (pod, trial) = (
            serde_json::from_value(pod).unwrap(),
            PostParams { dry_run: true, field_manager: None },
        );
        let calls = || {
            api_server_count(&fixture.kube, "apiserver_admission_webhook_request_total", |_| true)
        };
        let (before, mut samples) = (calls().await, Vec::new());
        for _ in 0..sizes.rounds * 20 {
            let started = now();
            fixture.pods.create(&trial, &pod).await.unwrap();
            samples.push(now() - started);
        }
        table.add_times(&[&title, &(calls().await - before)], Spread::of(samples));
    };
    measure("With no webhook in the cluster", "app").await;
    let _controllers = start_controllers(&fixture, sizes).await;
    measure("That has not opted in", "app").await;
    measure("That is gated", STAMP).await;
    table
}

pub async fn many_singletons(sizes: &Sizes) -> Table {
    let mut table = Table::new("Gated workloads", &LOAD_HEADER);
    let fixture = start_cluster().await;
    let (controllers, started) = (start_controllers(&fixture, sizes).await, now());
    let load = (sizes.workloads, population::WORKLOADS_PER_NAMESPACE);
    population::add_singletons(&fixture.kube, load.0, load.1).await;
    add_idle_cost(&mut table, load, now() - started, &fixture.kube, &controllers, sizes).await;
    table
}
