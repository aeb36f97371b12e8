//! An application of several workloads, which move as one.

use futures_util::future::join_all;
use serde_json::{Value, json};

use testkit::fixture::{
    DEPLOYMENT, STATEFUL_SET, annotations, autoscaler, in_group, with, workload,
};
use testkit::kubelet::{IS_STUCK, STARTS_UNREADY};
use testkit::operator::{command, until_changes};
use testkit::process::Outcome;
use testkit::sites::{EAST, Site, Sites, WEST, stopped};
use testkit::wait::until;

/// `db` starts unready, so that the test says when the next step may start.
fn shop() -> [Value; 4] {
    let mut db = in_group(stopped(STATEFUL_SET, "db"), "shop", 1);
    db["spec"]["template"]["metadata"]["annotations"][STARTS_UNREADY] = json!("");
    let api = in_group(with(stopped(DEPLOYMENT, "api"), "replicas", 3), "shop", 2);
    [db, api, autoscaler("api"), in_group(workload(DEPLOYMENT, "web", "label", 2), "shop", 10)]
}

async fn finish_starting(site: &Site) {
    site.fixture.until_running("db", 1).await;
    assert_eq!(site.fixture.get(DEPLOYMENT, "api").await["spec"]["replicas"], 0);
    site.fixture
        .watcher
        .until("no pod is active", |seen| seen.active("web").is_none().then_some(()))
        .await;
    site.fixture.set_ready("db-0", true).await;
    site.fixture.watcher.settled("web", 2).await;
    let running = site.lifetimes("api").iter().filter(|it| it.ended.is_none()).count();
    assert_eq!(running, 3, "web started before api");
}

async fn start() -> Sites {
    let sites = Sites::start("auto").await;
    let [db, later @ ..] = shop();
    sites[EAST].fixture.create(db).await;
    // Each kind has its own watch, so a controller could otherwise see `api` alone, and start it.
    sites[EAST].fixture.until_running("db", 1).await;
    for manifest in later {
        sites[EAST].fixture.create(manifest).await;
    }
    finish_starting(&sites[EAST]).await;
    for manifest in shop() {
        sites[WEST].fixture.create(manifest).await;
    }
    sites
}

#[tokio::test]
async fn a_group_stops_and_starts_in_order_and_says_which_step_is_stuck() {
    let sites = start().await;
    let (east, west) = (&sites[EAST], &sites[WEST]);
    // As its autoscaler would.
    east.fixture.patch(DEPLOYMENT, "api", json!({ "spec": { "replicas": 4 } })).await;
    east.until_pods_run("api", 4).await;
    east.controllers[east.leader("shop").await].outlast_renewals(2).await;
    assert_eq!(east.fixture.get(DEPLOYMENT, "api").await["spec"]["replicas"], 4);

    let start_the_west = async {
        west.fixture.until_event("db", "StepStuck", "/db is not Ready, so Deployment").await;
        let (leader, stuck) =
            (west.leader("shop").await, west.fixture.series("redleader_step_stuck", "shop"));
        west.controllers[leader].until_metric(&stuck, 1.0).await;
        let runbook = sites.runbook(WEST, "shop");
        runbook.until_it_shows("RedleaderStepStuck", "/db has no Ready pod").await;
        finish_starting(west).await;
        west.controllers[leader].until_metric(&stuck, 0.0).await;
    };
    let (moved, ()) =
        tokio::join!(sites.transfer("shop", &["--to=west", "--wait-ready"]), start_the_west);
    assert!(moved.success().ends_with("/shop is Ready at site west.\n"));
    west.fixture.until_event("api", "SiteActivated", "planned: site \"east\" stopped first").await;

    let demoted =
        east.fixture.watcher.until("it is asked", |seen| seen.active_times[0].ended).await;
    let ends = |app| Vec::from_iter(east.lifetimes(app).into_iter().map(|it| it.ended.unwrap()));
    assert!(ends("api").iter().all(|end| demoted < *end && *end < ends("db")[0]));
    assert!(ends("db")[0] < west.lifetimes("db")[0].began);
    assert_eq!(sites.runs("api"), [&["east"; 4][..], &["west"; 3]].concat());
    assert_eq!(east.fixture.events("api", "Conflict").await, [""; 0]);
}

#[tokio::test]
async fn a_site_that_loses_redis_stops_every_step_at_once() {
    let sites = start().await;
    let (east, west) = (&sites[EAST], &sites[WEST]);
    let pod = east.until_pod_runs("api").await;
    east.fixture.patch_pod(&pod, annotations(IS_STUCK, Some(""))).await;
    east.cut_off_from_redis();
    east.fixture.until_replicas(STATEFUL_SET, "db", 0).await;
    east.fixture.patch_pod(&pod, annotations(IS_STUCK, None)).await;

    finish_starting(west).await;
    west.fixture.until_event("db", "SiteActivated", "unplanned: site \"east\" went silent").await;
    assert_eq!(sites.runs("db"), ["east", "west"]);
    assert_eq!(sites.runs("api"), [["east"; 3], ["west"; 3]].concat());
    for name in ["db", "api", "web"] {
        east.fixture.until_event(name, "SiteFenced", "could not be confirmed").await;
    }
}

#[tokio::test]
async fn a_move_waits_for_the_pods_of_a_workload_that_was_deleted_from_the_group() {
    let sites = start().await;
    let east = &sites[EAST];
    let pod = east.until_pod_runs("api").await;
    east.fixture.patch_pod(&pod, annotations(IS_STUCK, Some(""))).await;
    east.fixture.kubectl(&["delete", DEPLOYMENT, "api", "--wait=false"]).await;
    let let_it_end = async {
        east.fixture.until_event("api", "StepStuck", &format!("Pod {pod} has not ended")).await;
        assert!(sites[WEST].lifetimes("db").is_empty());
        east.fixture.patch_pod(&pod, annotations(IS_STUCK, None)).await;
    };
    tokio::join!(sites.transfer("shop", &["--to=west"]), let_it_end).0.success();
    until("it has moved", async || sites.runs("db") == ["east", "west"]).await;
}

#[tokio::test]
async fn a_stuck_move_names_its_pod_and_a_large_group_s_move_is_one_short_change() {
    let sites = Sites::start("manual").await;
    let names = ["db", "cache", "queue", "api", "worker", "web"];
    for (name, order) in names.iter().zip([1, 1, 1, 2, 2, 2]) {
        let manifest = with(workload(DEPLOYMENT, name, "scale", 0), "replicas", 5);
        for site in &sites.sites {
            site.fixture.create(in_group(manifest.clone(), "shop", order)).await;
        }
    }
    let (east, election) = (&sites[EAST], sites.election("shop"));
    for site in &sites.sites {
        let series = site.fixture.workload_series("redleader_order", DEPLOYMENT, "web");
        let series = series.replacen("/web", "/shop", 1);
        join_all(site.controllers.iter().map(|it| it.until_metric(&series, 2.0))).await;
    }
    sites.transfer("shop", &["--to=east", "--wait-ready"]).await.success();
    let pod = east.until_pod_runs("web").await;
    east.fixture.patch_pod(&pod, annotations(IS_STUCK, Some(""))).await;
    let let_it_end = async {
        let note = format!(
            "Pod {pod} has not ended, so {election} cannot leave this site. It is on node stand-in."
        );
        sites.runbook(EAST, "shop").until_it_shows("RedleaderDrainStuck", &note).await;
        east.fixture.patch_pod(&pod, annotations(IS_STUCK, None)).await;
    };
    tokio::join!(sites.transfer("shop", &["--to=west", "--wait-ready"]), let_it_end).0.success();

    let changes = until_changes(&sites.redis, &election, "pod", 2).await;
    assert!(changes.len() == 2 && changes[1]["inactive_ms"].is_u64(), "{changes:?}");
    for subcommand in ["status", "history"] {
        let shown = Outcome::of(command(&sites.redis, &[subcommand])).await.success();
        assert!(shown.lines().all(|line| line.len() <= 120) && shown.contains(" +"), "{shown}");
        println!("{shown}");
        let wide = Outcome::of(command(&sites.redis, &[subcommand, "-o=wide"])).await.success();
        assert!(wide.contains("TOKEN") && names.iter().all(|it| wide.contains(it)), "{wide}");
    }
}
