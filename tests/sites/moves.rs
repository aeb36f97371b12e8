//! `redleader transfer` between sites.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use testkit::cluster::Cluster;
use testkit::fixture::{DEPLOYMENT, STATEFUL_SET, annotations};
use testkit::kubelet::IS_STUCK;
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::until;

/// Returns the east's pod, which cannot end until `let_pod_end`.
async fn make_pod_stuck(sites: &Sites, app: &str) -> String {
    let pod = sites[EAST].until_pod_runs(app).await;
    sites[EAST].fixture.patch_pod(&pod, annotations(IS_STUCK, Some(""))).await;
    pod
}

async fn let_pod_end(sites: &Sites, pod: &str) {
    sites[EAST].fixture.patch_pod(pod, annotations(IS_STUCK, None)).await;
}

/// Returns the index of the controller that waits.
async fn until_draining(sites: &Sites, name: &str) -> usize {
    let leader = sites[EAST].leader(name).await;
    let series = sites[EAST].fixture.series("redleader_site_draining", name);
    let controller = &sites[EAST].controllers[leader];
    controller.until_metric(&series, 1.0).await;
    leader
}

#[tokio::test]
async fn a_transfer_waits_for_a_slow_pod_past_the_delay_and_through_a_change_of_leader() {
    let mut sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    let pod = make_pod_stuck(&sites, "web").await;

    let outcome = sites.transfer("web", &["--to=west", "--timeout=8s"]).await;
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stdout.contains("to stop its work and step down"), "{}", outcome.stdout);
    assert!(outcome.stderr.contains("timed out after 8s"), "{}", outcome.stderr);
    sites[EAST].fixture.until_event("web", "SiteDraining", "to move to site \"west\"").await;

    let leader = until_draining(&sites, "web").await;
    sites[EAST].controllers.remove(leader).process.kill();
    until_draining(&sites, "web").await;
    // With the 8 s and the lease above, this is past the lease and the delay.
    sites[EAST].controllers[0].outlast_renewals(16).await;
    assert_eq!(sites.runs("web"), ["east"]);
    assert_eq!(sites.until_state("web", "led").await["transfer"]["to"], "west");

    let_pod_end(&sites, &pod).await;
    sites[WEST].until_pod_runs("web").await;
    assert_eq!(sites.runs("web"), ["east", "west"]);
}

#[tokio::test]
async fn in_manual_nothing_starts_or_moves_but_by_a_transfer() {
    let sites = Sites::start("manual").await;
    for site in &sites.sites {
        site.fixture.create(stopped(STATEFUL_SET, "web")).await;
    }
    sites.run_in_the_east(stopped(DEPLOYMENT, "other")).await;
    sites[EAST].controllers[sites[EAST].leader("other").await].outlast_renewals(4).await;
    assert_eq!(sites.runs("web"), [""; 0]);

    for (site, flags) in [(WEST, &["--to=west"][..]), (EAST, &["--to=east-1"]), (WEST, &[])] {
        let said = sites.transfer("web", flags).await.success();
        assert!(said.contains(&format!(" at site {} leads ", sites[site].name)), "{said}");
        sites[site].until_pod_runs("web").await;
    }
    assert_eq!(sites.runs("web"), ["west", "east", "west"]);

    for (site, is_active) in [(EAST, 0.0), (WEST, 1.0)] {
        let (fixture, controller) = (&sites[site].fixture, &sites[site].controllers[0]);
        let desired = format!(
            "redleader_desired_active_pods{{election=\"{0}/web\",workload=\"web\",\
             workload_kind=\"StatefulSet\",workload_namespace=\"{0}\"}}",
            fixture.namespace
        );
        for series in [fixture.series("redleader_site_active", "web"), desired] {
            controller.until_metric(&series, is_active).await;
        }
        controller.assert_metrics_pass_promtool().await;
        assert_eq!(fixture.events("web", "Conflict").await, [""; 0]);
    }
}

#[tokio::test]
async fn a_mistyped_site_or_a_controller_of_the_same_site_stops_nothing() {
    let sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    let outcome = sites.transfer("web", &["--to=wets", "--force"]).await;
    assert_eq!(outcome.code, Some(1));
    for part in ["is called \"wets\"; the sites are east, west", "nothing was stopped"] {
        assert!(outcome.stderr.contains(part), "{}", outcome.stderr);
    }
    assert_eq!(sites.until_state("web", "led").await["transfer"], json!(null));

    let standby = 1 - sites[EAST].leader("web").await;
    sites.transfer("web", &[&format!("--to=east-{standby}")]).await.success();
    assert_eq!(sites[EAST].leader("web").await, standby);
    sites[EAST].controllers[standby].outlast_renewals(2).await;
    sites.assert_undisturbed("web").await;
}

#[tokio::test]
async fn a_move_that_is_called_off_or_whose_target_dies_starts_the_old_site_again() {
    let mut sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(STATEFUL_SET, "web")).await;

    let pod = make_pod_stuck(&sites, "web").await;
    let call_off = async {
        sites[EAST].fixture.until_replicas(STATEFUL_SET, "web", 0).await;
        sites.transfer("web", &["--to=east"]).await.success()
    };
    let (moved, _) = tokio::join!(sites.transfer("web", &["--to=west"]), call_off);
    assert!(moved.stderr.contains("a newer transfer replaced this one"), "{}", moved.stderr);
    sites[EAST].fixture.until_replicas(STATEFUL_SET, "web", 1).await;
    let_pod_end(&sites, &pod).await;
    until("it runs again", async || sites.runs("web").len() == 2).await;

    let pod = make_pod_stuck(&sites, "web").await;
    let west = std::mem::take(&mut sites[WEST].controllers);
    let lose_the_west = async {
        sites[EAST].fixture.until_replicas(STATEFUL_SET, "web", 0).await;
        drop(west);
        let_pod_end(&sites, &pod).await;
    };
    let (moved, ()) = tokio::join!(sites.transfer("web", &["--to=west"]), lose_the_west);
    assert_eq!(moved.code, Some(1));
    assert!(moved.stderr.contains("no target stood in time, so \"east-"), "{}", moved.stderr);
    until("it runs again", async || sites.runs("web") == ["east"; 3]).await;
    assert_eq!(sites[EAST].fixture.events("web", "Conflict").await, [""; 0]);
}

#[tokio::test]
async fn a_move_waits_until_kubernetes_has_seen_the_stop_and_a_distant_standby_takes_it_over() {
    let (mut east, west) = tokio::join!(Cluster::start(), Cluster::shared_one_of_two(WEST));
    east.stop_manager();
    let sites = Sites::on([Arc::new(east), west], "manual").await;
    let east = &sites[EAST];
    for site in &sites.sites {
        site.fixture.create(stopped(DEPLOYMENT, "web")).await;
    }
    sites.transfer("web", &["--to=east"]).await.success();
    east.fixture.until_replicas(DEPLOYMENT, "web", 1).await;

    let change_the_leader = async {
        east.fixture.until_event("web", "StepStuck", "has not ended").await;
        // The standby has long seen nothing run, under a leader of its own site.
        assert_eq!(east.fixture.events("web", "Conflict").await, [""; 0]);
        let leader = east.leader("web").await;
        // Slow enough that it sees its own votes before it has won.
        let lag = Duration::from_millis(50);
        east.routes[1 - leader].iter().for_each(|route| route.set_lag(lag, lag));
        east.routes[leader].iter().for_each(TcpProxy::cut);
        east.controllers[1 - leader].until_status(&east.fixture.route("web"), 200).await;
    };
    tokio::select! {
        moved = sites.transfer("web", &["--to=west"]) => panic!("{moved:?}"),
        () = change_the_leader => {}
    }
    assert_eq!(sites.runs("web"), [""; 0]);
}

#[tokio::test]
async fn only_force_takes_over_from_a_site_that_does_not_answer() {
    let mut sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites[EAST].controllers.clear();
    let outcome = sites.transfer("web", &["--to=west", "--timeout=10s"]).await;
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stdout.contains("Site east does not answer"), "{}", outcome.stdout);
    assert_eq!(sites.until_state("web", "reserved").await["transfer"], json!(null));

    sites[EAST].fixture.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": 0 } })).await;
    sites[EAST].until_no_pod_runs("web").await;
    let said = sites.transfer("web", &["--to=west", "--force"]).await.success();
    assert!(said.starts_with("With --force you vouch that the work has stopped"), "{said}");
    sites[WEST].until_pod_runs("web").await;

    sites[EAST].start_controllers().await;
    sites[WEST].controllers[sites[WEST].leader("web").await].outlast_renewals(8).await;
    assert_eq!(sites.runs("web"), ["east", "west"]);
}
