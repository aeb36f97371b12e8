//! How costs grow with ten times the workloads in one namespace.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::time::sleep;

use crate::controller::{start_two, time_failovers, until_active, writes_once_quiet};
use crate::gate::start_controllers;
use crate::locker::urls;
use crate::population::{add_workloads, concurrently, give_address};
use crate::report::{Table, megabytes, time};
use crate::sizes::Sizes;
use crate::usage::{cpu_time, now, peak_memory};
use testkit::app::{App, Behaviour};
use testkit::cluster::{ADMIN, Cluster};
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, workload};
use testkit::pod_watcher::ROLE;
use testkit::redis_server::Redis;
use testkit::wait::until;

pub async fn failover_cost(sizes: &Sizes) -> Table {
    let header = ["Workloads", "The active pod turns unready", "A singleton's pod is deleted"];
    let mut table = Table::new("The API server's CPU for one failover", &header);
    let fixture = &Fixture::on(Arc::new(Cluster::start().await), "shop").await;
    let _controllers = start_controllers(fixture, sizes).await;
    let cpu = || cpu_time(fixture.cluster.api_server_pid());
    let (mut present, rounds) = (0, sizes.rounds as u32);
    for count in [sizes.workloads.div_ceil(10).max(2), sizes.workloads] {
        // Every second one is a singleton.
        let create = async |index: usize| {
            let (strategy, replicas) = [("label", 3), ("scale", 1)][index % 2];
            fixture.create(workload(DEPLOYMENT, &format!("app-{index}"), strategy, replicas)).await;
        };
        concurrently(present..count, create).await;
        present = count;
        until_active(&fixture.kube, count / 2, &HashSet::new()).await;
        writes_once_quiet(&fixture.kube).await;

        let before = cpu();
        time_failovers(&fixture.pods, &fixture.watcher, "app-0", sizes.rounds).await;
        let (of_label, before) = ((cpu() - before) / (rounds + 1), cpu());
        for _ in 0..rounds {
            let old = fixture.only_pod("app-1", None).await;
            fixture.pods.delete(&old.name_any(), &Default::default()).await.unwrap();
            fixture.only_pod("app-1", Some(&old)).await;
            sleep(Duration::from_millis(200)).await;
        }
        table.add(&[&count, &time(of_label), &time((cpu() - before) / rounds)]);
    }
    table
}

/// Every active pod has just begun to hang. Each standby answers.
struct Hung {
    kube: kube::Client,
    pods: HashSet<String>,
    controllers: [Controller; 2],
    _rest: (Cluster, Vec<Redis>, [Arc<App>; 2]),
}

impl Hung {
    async fn start(count: usize, timeout: &str, sizes: &Sizes) -> Self {
        // This process holds the other end of each probe.
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
        let (cluster, servers) = (Cluster::start().await, Redis::start_many(3).await);
        let (kube, well, hanging) =
            (cluster.client(ADMIN).await, App::start().await, App::start().await);
        add_workloads(&kube, count, count, Some((&well, timeout))).await;
        let controllers = start_two(&cluster, &urls(&servers, Duration::ZERO), sizes, &[]).await;
        until_active(&kube, count, &HashSet::new()).await;
        writes_once_quiet(&kube).await;

        let api = Api::<Pod>::namespaced(kube.clone(), "team-0");
        let active =
            api.list_metadata(&ListParams::default().labels(&format!("{ROLE}=active"))).await;
        let pods = HashSet::from_iter(active.unwrap().iter().map(|pod| pod.name_any()));
        concurrently(&pods, async |pod| give_address(&api, pod, &hanging).await).await;
        until("they are probed", async || hanging.connections() >= count * 2).await;
        writes_once_quiet(&kube).await;
        hanging.set(Behaviour::Hangs);
        Self { kube, pods, controllers, _rest: (cluster, servers, [well, hanging]) }
    }
}

pub async fn all_hang(sizes: &Sizes) -> Table {
    let header = ["Workloads", "All have another active pod after"];
    let mut table = Table::new("Every active pod hangs, with a probe timeout of 3 s", &header);
    for count in [sizes.workloads / 10, sizes.workloads] {
        let (hung, started) = (Hung::start(count, "3s", sizes).await, now());
        until_active(&hung.kube, count, &hung.pods).await;
        table.add(&[&count, &time(now() - started)]);
    }
    table
}

pub async fn long_hang(sizes: &Sizes) -> Table {
    let header = ["Pods", "For", "Most descriptors", "Memory", "Slowest /healthz"];
    let mut table = Table::new("Active pods hang, with a probe timeout of 5 minutes", &header);
    let (count, period) = (sizes.workloads * 3 / 10, sizes.long_run / 2);
    let (hung, started) = (Hung::start(count, "5m", sizes).await, now());
    let (controller, mut most, mut slowest) = (&hung.controllers[0], 0, Duration::ZERO);
    let pid = controller.process.pid();
    while now() < started + period {
        most = most.max(controller.process.count_descriptors());
        let asked_at = now();
        assert_eq!(controller.status("/healthz").await, 200);
        slowest = slowest.max(now() - asked_at);
        sleep(Duration::from_millis(250)).await;
    }
    table.add(&[&count, &time(period), &most, &megabytes(peak_memory(pid)), &time(slowest)]);
    table
}
