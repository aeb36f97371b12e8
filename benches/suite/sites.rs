//! A site with many workloads loses Redis, while kube-controller-manager keeps its default pace.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::report::{Table, time};
use crate::sizes::Sizes;
use testkit::cluster::Cluster;
use testkit::fixture::{DEPLOYMENT, workload};
use testkit::kubelet::Lifetime;
use testkit::sites::{EAST, Site, Sites, WEST};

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
        let (mut east, mut west) = tokio::join!(Cluster::start(), Cluster::start());
        east.throttle_manager();
        west.throttle_manager();
        let sites = Sites::on([Arc::new(east), Arc::new(west)], "auto").await;
        let names: Vec<_> = (0..count).map(|index| format!("app-{index}")).collect();
        create_all(&sites[EAST], &names).await;
        first_pods(&sites[EAST], &names).await;
        create_all(&sites[WEST], &names).await;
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

async fn create_all(site: &Site, names: &[String]) {
    for name in names {
        let mut manifest = workload(DEPLOYMENT, name, "scale", 0);
        manifest["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = json!(1);
        site.fixture.create(manifest).await;
    }
}

/// These waits take longer than a test's timeout.
async fn first_pods(site: &Site, names: &[String]) -> Vec<Lifetime> {
    let mut pods = Vec::new();
    for name in names {
        while site.lifetimes(name).is_empty() {
            sleep(Duration::from_millis(200)).await;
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
