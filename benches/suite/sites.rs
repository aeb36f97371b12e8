//! A site with many workloads loses Redis, or is evacuated, while kube-controller-manager keeps its
//! default pace.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::report::{Table, time};
use crate::sizes::Sizes;
use testkit::cluster::Cluster;
use testkit::fixture::{DEPLOYMENT, labels, workload};
use testkit::kubelet::Lifetime;
use testkit::sites::{EAST, Site, Sites, WEST};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub async fn loss_of_redis(sizes: &Sizes) -> Table {
    let header = [
        "Deployments",
        "Delay",
        "The last has ended",
        "The first starts",
        "The last starts",
        "Ran at both",
    ];
    let mut table = Table::new("The east loses Redis, in auto", &header);
    for &count in sizes.site_workloads {
        let (sites, names) = start("auto", count).await;
        let mut sites = sites.with_webhooks().await;
        throttle(&mut sites);
        create_all(&sites[EAST], &names, true).await;
        first_pods(&sites[EAST], &names).await;
        create_all(&sites[WEST], &names, true).await;
        let (east, west) = (&sites[EAST], &sites[WEST]);
        until_quiet(&sites).await;
        let delay = sites.until_state(&names[0], "led").await["delay_ms"].as_u64().unwrap();

        let cut_at = Instant::now();
        east.cut_off_from_redis();
        let starts: Vec<_> = first_pods(west, &names).await.iter().map(|it| it.began).collect();
        let overlaps = names.iter().filter(|name| sites.has_overlap(name)).count();
        let ends = names.iter().flat_map(|name| east.lifetimes(name));
        let last_end = ends.map(|it| it.ended.unwrap_or_else(Instant::now)).max();
        let [last_end, first_start, last_start] =
            [last_end, starts.iter().min().copied(), starts.iter().max().copied()]
                .map(|at| time(at.unwrap().duration_since(cut_at)));
        let delay = time(Duration::from_millis(delay));
        table.add(&[&count, &delay, &last_end, &first_start, &last_start, &overlaps]);
        assert_eq!(overlaps, 0, "{table}");
    }
    table
}

/// `kubectl scale` starts them in the west, we move them to the east, and it stops them there.
pub async fn evacuation(sizes: &Sizes) -> Table {
    let header =
        ["Deployments", "kubectl stops", "kubectl starts", "Evacuation", "Ratio", "Ran at both"];
    let mut table = Table::new("A site is evacuated", &header);
    for &count in sizes.evacuated_workloads {
        let (mut sites, names) = start("manual", count).await;
        let (east, west) = (&sites[EAST], &sites[WEST]);
        tokio::join!(create_all(east, &names, false), create_all(west, &names, false));
        until_quiet(&sites).await;
        throttle(&mut sites);
        // A change that the restarted manager must see, so that its start is not timed.
        let change = json!({ "spec": { "revisionHistoryLimit": 1 } });
        sites[WEST].fixture.patch(DEPLOYMENT, &names[0], change).await;
        until_quiet(&sites).await;

        let began = Instant::now();
        scale_all(&sites[WEST], "--replicas=1").await;
        first_pods(&sites[WEST], &names).await;
        let to_start = began.elapsed();

        opt_in(&sites, &names).await;
        let began = Instant::now();
        sites.evacuate(WEST, &["--wait-ready"]).await.success();
        let by_us = began.elapsed();
        assert!(names.iter().all(|name| sites[EAST].running_pod(name).is_some()));
        let overlaps = names.iter().filter(|name| sites.has_overlap(name)).count();

        sites.sites.iter_mut().for_each(|site| site.controllers.clear());
        until_quiet(&sites).await;
        let began = Instant::now();
        scale_all(&sites[EAST], "--replicas=0").await;
        for name in &names {
            while sites[EAST].running_pod(name).is_some() {
                sleep(POLL_INTERVAL).await;
            }
        }
        let to_stop = began.elapsed();

        let ratio = format!("{:.2}", by_us.div_duration_f64(to_stop + to_start));
        table.add(&[&count, &time(to_stop), &time(to_start), &time(by_us), &ratio, &overlaps]);
        assert_eq!(overlaps, 0, "{table}");
    }
    table
}

async fn start(failover: &'static str, count: usize) -> (Sites, Vec<String>) {
    let (east, west) = tokio::join!(Cluster::start(), Cluster::start());
    let sites = Sites::on([Arc::new(east), Arc::new(west)], failover).await;
    (sites, (0..count).map(|index| format!("app-{index}")).collect())
}

fn throttle(sites: &mut Sites) {
    for site in &mut sites.sites {
        Arc::get_mut(&mut site.fixture.cluster).expect("a cluster of its own").throttle_manager();
    }
}

async fn scale_all(site: &Site, replicas: &str) {
    site.fixture.kubectl(&["scale", "deployments", "--all", replicas]).await;
}

/// Returns once the west holds them all, and the east could take them.
async fn opt_in(sites: &Sites, names: &[String]) {
    for name in names {
        for site in [&sites[WEST], &sites[EAST]] {
            site.fixture.patch(DEPLOYMENT, name, labels("redleader.io/election", Some(name))).await;
        }
    }
    let all_would_move = format!("{} elections would", names.len());
    while !sites.evacuate(WEST, &["--dry-run"]).await.stdout.contains(&all_would_move) {
        sleep(Duration::from_secs(1)).await;
    }
    until_quiet(sites).await;
}

async fn until_quiet(sites: &Sites) {
    tokio::join!(until_caught_up(&sites[EAST]), until_caught_up(&sites[WEST]));
}

async fn create_all(site: &Site, names: &[String], opts_in: bool) {
    for name in names {
        let mut manifest = workload(DEPLOYMENT, name, "scale", 0);
        manifest["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = json!(1);
        if !opts_in {
            manifest["metadata"]["labels"].take();
        }
        site.fixture.create(manifest).await;
    }
}

/// These waits take longer than a test's timeout.
async fn first_pods(site: &Site, names: &[String]) -> Vec<Lifetime> {
    let mut pods = Vec::new();
    for name in names {
        while site.lifetimes(name).is_empty() {
            sleep(POLL_INTERVAL).await;
        }
        pods.push(site.lifetimes(name).remove(0));
    }
    pods
}

/// Until kube-controller-manager has no backlog from the set-up.
async fn until_caught_up(site: &Site) {
    let fields = "{range .items[*]}{.metadata.generation}/{.spec.replicas} \
        {.status.observedGeneration}/{.status.readyReplicas}{'\\n'}{end}";
    let is_done = |line: &str| {
        line.split_once(' ')
            .is_some_and(|(spec, status)| spec == status || spec == format!("{status}0"))
    };
    let arguments = ["get", "deployments", &format!("--output=jsonpath={fields}")];
    while !site.fixture.kubectl(&arguments).await.lines().all(is_done) {
        sleep(Duration::from_secs(5)).await;
    }
}
