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
        create_all(&sites[EAST], &names, true).await;
        first_pods(&sites[EAST], &names).await;
        create_all(&sites[WEST], &names, true).await;
        let (east, west) = (&sites[EAST], &sites[WEST]);
        tokio::join!(until_caught_up(east), until_caught_up(west));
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

/// First `kubectl scale` moves them to the west, before they have opted in. Then we move them back.
pub async fn evacuation(sizes: &Sizes) -> Table {
    let header =
        ["Deployments", "kubectl stops", "kubectl starts", "Evacuation", "Ratio", "Ran at both"];
    let mut table = Table::new("A site is evacuated", &header);
    for &count in sizes.evacuated_workloads {
        let (sites, names) = start("manual", count).await;
        let (east, west) = (&sites[EAST], &sites[WEST]);
        let scale = async |site: &Site, replicas| {
            site.fixture.kubectl(&["scale", "deployments", "--all", replicas]).await
        };
        let until_quiet = async || _ = tokio::join!(until_caught_up(east), until_caught_up(west));
        tokio::join!(create_all(east, &names, false), create_all(west, &names, false));
        scale(east, "--replicas=1").await;
        first_pods(east, &names).await;
        until_quiet().await;

        let began = Instant::now();
        scale(east, "--replicas=0").await;
        for name in &names {
            while east.running_pod(name).is_some() {
                sleep(POLL_INTERVAL).await;
            }
        }
        let to_stop = began.elapsed();
        scale(west, "--replicas=1").await;
        first_pods(west, &names).await;
        let by_kubectl = began.elapsed();

        for name in &names {
            for site in [west, east] {
                site.fixture
                    .patch(DEPLOYMENT, name, labels("redleader.io/election", Some(name)))
                    .await;
            }
        }
        until_quiet().await;
        while !sites
            .evacuate(WEST, &["--dry-run"])
            .await
            .stdout
            .contains(&format!("{count} elections would"))
        {
            sleep(Duration::from_secs(1)).await;
        }
        until_quiet().await;
        let began = Instant::now();
        sites.evacuate(WEST, &["--wait-ready"]).await.success();
        let by_us = began.elapsed();

        assert!(names.iter().all(|name| east.running_pod(name).is_some()));
        let overlaps = names.iter().filter(|name| sites.has_overlap(name)).count();
        let ratio = format!("{:.2}", by_us.div_duration_f64(by_kubectl));
        table.add(&[
            &count,
            &time(to_stop),
            &time(by_kubectl - to_stop),
            &time(by_us),
            &ratio,
            &overlaps,
        ]);
        assert_eq!(overlaps, 0, "{table}");
    }
    table
}

async fn start(failover: &'static str, count: usize) -> (Sites, Vec<String>) {
    let (mut east, mut west) = tokio::join!(Cluster::start(), Cluster::start());
    east.throttle_manager();
    west.throttle_manager();
    let sites = Sites::on([Arc::new(east), Arc::new(west)], failover).await;
    (sites, (0..count).map(|index| format!("app-{index}")).collect())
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
