//! The controller, on the real API server.

use std::collections::HashSet;
use std::pin::pin;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, future};
use k8s_openapi::api::core::v1::Pod;
use kube::api::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use tokio::time::sleep;

use crate::locker::urls;
use crate::population::{self, WORKLOADS_PER_NAMESPACE};
use crate::report::{Spread, Table, megabytes, network, time};
use crate::sizes::Sizes;
use crate::usage::{cpu_percent, cpu_time, now, peak_memory};
use testkit::app::App;
use testkit::cluster::{ADMIN, CONTROLLER, Cluster};
use testkit::controller::{Controller, controller_command};
use testkit::fixture::{DEPLOYMENT, Fixture, workload};
use testkit::kubelet::set_ready;
use testkit::pod_watcher::{PodWatcher, ROLE};
use testkit::redis_server::Redis;
use testkit::wait::soon;

pub const LOAD_HEADER: [&str; 5] =
    ["Workloads", "In a namespace", "All active after", "Idle writes", "A controller"];

pub async fn unready_pod(sizes: &Sizes) -> Table {
    let title = "A pod turns unready, until the next is active";
    let mut table = Table::of_times(title, &["Network to Redis"]);
    let fixture = Fixture::on(Arc::new(Cluster::start().await), "shop").await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 3)).await;
    for &delay in sizes.delays {
        let _controllers =
            start_two(&fixture.cluster, &urls(&fixture.redis, delay), sizes, &[]).await;
        table.add_times(
            &[&network(delay)],
            time_failovers(&fixture.pods, &fixture.watcher, "web", sizes.rounds).await,
        );
    }
    table
}

pub async fn evicted_pods(sizes: &Sizes) -> Table {
    let mut table = Table::of_times("The same, beside Evicted pods", &["Evicted pods"]);
    let (mut cluster, servers) = (Cluster::start().await, Redis::start_many(3).await);
    let kube = cluster.client(ADMIN).await;
    population::add_workloads(&kube, 1, 1, None).await;
    // Its own work on them would be most of what is timed.
    cluster.stop_manager();
    let pods = Api::<Pod>::namespaced(kube.clone(), "team-0");
    let _controllers = start_two(&cluster, &urls(&servers, Duration::ZERO), sizes, &[]).await;
    until_active(&kube, 1, &HashSet::new()).await;
    for count in [0, sizes.workloads] {
        population::add_evicted_pods(&pods, count).await;
        let watcher = PodWatcher::of_live_pods(pods.clone());
        let spread = time_failovers(&pods, &watcher, "app-0", sizes.slow_rounds).await;
        table.add_times(&[&count], spread);
    }
    table
}

pub async fn time_failovers(
    pods: &Api<Pod>,
    watcher: &PodWatcher,
    app: &str,
    rounds: usize,
) -> Spread {
    let mut samples = Vec::new();
    // The first round also waits for the controllers to lead.
    for _ in 0..=rounds {
        let active = watcher.settled(app, 3).await;
        let started = now();
        set_ready(pods, &active.name, false).await.unwrap();
        watcher.successor(app, &active).await;
        samples.push(now() - started);
        set_ready(pods, &active.name, true).await.unwrap();
        // For the Deployment's status, our Events and the history, which follow each change.
        sleep(Duration::from_millis(200)).await;
    }
    Spread::of(samples.split_off(1))
}

pub async fn many_workloads(sizes: &Sizes) -> Table {
    let mut table = Table::new("Labelled workloads of 3 pods", &LOAD_HEADER);
    let tenth = sizes.workloads / 10;
    let loads = [
        (tenth, WORKLOADS_PER_NAMESPACE),
        (sizes.workloads, WORKLOADS_PER_NAMESPACE),
        (tenth, tenth),
    ];
    for load in loads {
        add_load(&mut table, load, None, sizes).await;
    }
    table
}

pub async fn probed_workloads(sizes: &Sizes) -> Table {
    let mut table = Table::new("The same, with a probe timeout of 3 s", &LOAD_HEADER);
    let app = App::start().await;
    add_load(&mut table, (sizes.workloads, WORKLOADS_PER_NAMESPACE), Some(&app), sizes).await;
    assert!(app.connections() >= sizes.workloads, "they were not probed");
    table
}

async fn add_load(
    table: &mut Table,
    (workloads, per_namespace): (usize, usize),
    app: Option<&App>,
    sizes: &Sizes,
) {
    let (cluster, servers) = (Cluster::start().await, Redis::start_many(3).await);
    let kube = cluster.client(ADMIN).await;
    population::add_workloads(&kube, workloads, per_namespace, app.map(|it| (it, "3s"))).await;
    writes_once_quiet(&kube).await;

    let started = now();
    let controllers = start_two(&cluster, &urls(&servers, Duration::ZERO), sizes, &[]).await;
    until_active(&kube, workloads, &HashSet::new()).await;
    add_idle_cost(table, (workloads, per_namespace), now() - started, &kube, &controllers, sizes)
        .await;
}

pub async fn add_idle_cost(
    table: &mut Table,
    (workloads, per_namespace): (usize, usize),
    took: Duration,
    kube: &kube::Client,
    controllers: &[Controller; 2],
    sizes: &Sizes,
) {
    let writes_before = writes_once_quiet(kube).await;
    let pids = controllers.each_ref().map(|controller| controller.process.pid());
    let [one, other] = cpu_percent(pids, sizes.short_run).await;
    let memory = megabytes(pids.map(peak_memory).into_iter().max().unwrap());
    let cost = format!("{:.1}%, {memory}", one.max(other));
    let idle_writes = writes(kube).await - writes_before;
    table.add(&[&workloads, &per_namespace, &time(took), &idle_writes, &cost]);
}

pub async fn other_pods(sizes: &Sizes) -> Table {
    let header = ["Pods", "Watching", "Ready after", "CPU until then", "Memory"];
    let mut table = Table::new("Pods that have not opted in", &header);
    let (mut cluster, servers) = (Cluster::start().await, Redis::start_many(3).await);
    // It would delete them, for want of their owners.
    cluster.stop_manager();
    let (kube, urls) = (cluster.client(ADMIN).await, urls(&servers, Duration::ZERO));
    population::add_namespace(&kube, "others").await;
    let mut present = 0;
    for pods in [0, sizes.other_pods / 10, sizes.other_pods] {
        population::add_other_pods(&kube, "others", present..pods).await;
        present = pods;
        for (watching, flag) in [("all", None), ("another namespace", Some("--namespace=default"))]
        {
            let started = now();
            let controller =
                Controller::start(command("a", &cluster, &urls, sizes).args(flag)).await;
            controller.until_status("/readyz", 200).await;
            let (took, pid) = (time(now() - started), controller.process.pid());
            let (cpu, memory) = (time(cpu_time(pid)), megabytes(peak_memory(pid)));
            table.add(&[&pods, &watching, &took, &cpu, &memory]);
        }
    }
    table
}

pub fn command(identity: &str, cluster: &Cluster, urls: &[String], sizes: &Sizes) -> Command {
    let mut command = controller_command(identity, &cluster.kubeconfig(CONTROLLER));
    command.args(["--redis", &urls.join(",")]).arg(format!("--lease={}s", sizes.lease.as_secs()));
    command
}

pub async fn start_two(
    cluster: &Cluster,
    urls: &[String],
    sizes: &Sizes,
    flags: &[&str],
) -> [Controller; 2] {
    let [mut a, mut b] = ["a", "b"].map(|identity| command(identity, cluster, urls, sizes));
    future::join(Controller::start(a.args(flags)), Controller::start(b.args(flags))).await.into()
}

pub async fn until_active(kube: &kube::Client, workloads: usize, but_for: &HashSet<String>) {
    let pods = Api::<PartialObjectMeta<Pod>>::all(kube.clone());
    let only_active = watcher::Config::default().labels(&format!("{ROLE}=active"));
    let pods = watcher(pods, only_active).applied_objects();
    let new = pods.try_filter(|pod| future::ready(!but_for.contains(&pod.name_any())));
    let mut apps = pin!(new.map_ok(|pod| pod.labels()["app"].clone()));
    let mut active = HashSet::new();
    while active.len() < workloads {
        let next = soon("another workload is active", apps.next()).await;
        active.extend(next.unwrap());
    }
}

pub async fn writes_once_quiet(kube: &kube::Client) -> u64 {
    loop {
        let before = writes(kube).await;
        sleep(Duration::from_secs(2)).await;
        if writes(kube).await == before {
            return before;
        }
    }
}

/// By anyone, to any kind that the controller may write.
async fn writes(kube: &kube::Client) -> u64 {
    let has_any = |line: &str, label: &str, values: &[&str]| {
        values.iter().any(|value| line.contains(&format!(",{label}=\"{value}\"")))
    };
    let kinds = [
        "pods",
        "deployments",
        "replicasets",
        "statefulsets",
        "cronjobs",
        "jobs",
        "events",
        "mutatingwebhookconfigurations",
    ];
    let is_write = |line: &str| {
        has_any(line, "resource", &kinds) && !has_any(line, "verb", &["GET", "LIST", "WATCH"])
    };
    api_server_count(kube, "apiserver_request_total", is_write).await
}

/// The sum of those of a counter's series whose lines are wanted.
pub async fn api_server_count(
    kube: &kube::Client,
    name: &str,
    is_wanted: impl Fn(&str) -> bool,
) -> u64 {
    let request = axum::http::Request::get("/metrics").body(Vec::new()).unwrap();
    let (metrics, start) = (kube.request_text(request).await.unwrap(), format!("{name}{{"));
    (metrics.lines().filter(|line| line.starts_with(&start) && is_wanted(line)))
        .map(|line| line.rsplit_once(' ').unwrap().1.parse::<f64>().unwrap() as u64)
        .sum()
}
