//! A site, or a part of one, fails.

use futures_util::future::join_all;

use super::canary;
use testkit::cluster::TENANT;
use testkit::fixture::{DEPLOYMENT, STATEFUL_SET};
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::tcp_proxy::TcpProxy;
use testkit::wait::until;

#[tokio::test]
async fn when_both_sites_start_at_once_one_runs_each_workload() {
    let sites = Sites::start("auto").await;
    let names = ["a", "b", "c", "d", "e", "f"];
    for (name, kind) in names.into_iter().zip([DEPLOYMENT, STATEFUL_SET].into_iter().cycle()) {
        join_all(sites.sites.iter().map(|site| site.fixture.create(stopped(kind, name)))).await;
    }
    for name in names {
        until("one site runs it", async || !sites.runs(name).is_empty()).await;
    }
    let winner = usize::from(sites.runs("f") == ["west"]);
    // Past the lease and the delay, when the other site could take over.
    sites[winner].controllers[sites[winner].leader("f").await].outlast_renewals(28).await;
    for name in names {
        let status = sites.until_state(name, "led").await;
        assert_eq!(sites.runs(name), [status["site"].as_str().unwrap()]);
        assert_eq!((&status["failover"], &status["delay_ms"]), (&"auto".into(), &17_000.into()));
    }
}

#[tokio::test]
async fn a_site_that_is_cut_off_stops_first_in_auto_and_changes_nothing_in_manual() {
    let sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites.run_in_the_east(canary()).await;

    sites[EAST].cut_off_from_redis();
    sites[EAST].fixture.until_event("canary", "SiteFenced", "could not be confirmed for 9s").await;
    sites[WEST].until_pod_runs("canary").await;
    sites[WEST].fixture.until_event("canary", "SiteActivated", "\"west\" is active").await;
    sites.assert_undisturbed("web").await;
    assert_eq!(sites.until_state("web", "reserved").await["site"], "east");

    // Nothing fails back.
    sites[EAST].reconnect();
    sites[EAST].controllers[sites[EAST].leader("web").await].outlast_renewals(8).await;
    assert_eq!(sites.runs("canary"), ["east", "west"]);
    sites.assert_undisturbed("web").await;
}

#[tokio::test]
async fn a_standby_stops_the_workload_when_its_leader_is_dead_and_redis_is_out_of_reach() {
    let mut sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(STATEFUL_SET, "web")).await;
    let leader = sites[EAST].leader("web").await;
    sites[EAST].controllers[leader].process.kill();
    sites[EAST].cut_off_from_redis();
    sites[WEST].until_pod_runs("web").await;
    assert_eq!(sites.runs("web"), ["east", "west"]);
}

#[tokio::test]
async fn a_standby_that_alone_is_cut_off_asks_its_leader_and_stops_nothing() {
    let sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    let leader = sites[EAST].leader("web").await;
    sites[EAST].routes[1 - leader].iter().for_each(TcpProxy::cut);

    // The second answer comes after the time to notice has passed.
    let mut answers = Vec::new();
    until("the leader has answered three questions", async || {
        let workload = sites[EAST].fixture.get(DEPLOYMENT, "web").await;
        let note = workload["metadata"]["annotations"]["redleader.io/hold"].as_str();
        answers.extend(note.filter(|note| note.starts_with("confirmed")).map(str::to_owned));
        answers.dedup();
        answers.len() == 3
    })
    .await;
    sites.assert_undisturbed("web").await;
}

#[tokio::test]
async fn killing_the_leading_controller_or_upgrading_both_in_turn_moves_nothing() {
    let mut sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites.run_in_the_east(canary()).await;
    let versions = async |sites: &Sites| {
        let workloads = ["web", "canary"].map(|name| sites[EAST].fixture.get(DEPLOYMENT, name));
        join_all(workloads)
            .await
            .iter()
            .map(|it| it["metadata"]["generation"].clone())
            .collect::<Vec<_>>()
    };
    let before = versions(&sites).await;

    for slot in [0, 1, 0, 1] {
        sites[EAST].upgrade(slot).await;
    }
    assert_eq!(versions(&sites).await, before);

    let leader = sites[EAST].leader("canary").await;
    sites[EAST].controllers.remove(leader).process.kill();
    sites[EAST].leader("canary").await;
    sites[EAST].leader("web").await;
    sites[EAST].controllers[0].outlast_renewals(32).await;
    sites.assert_undisturbed("web").await;
    sites.assert_undisturbed("canary").await;
}

/// The price of `auto` that the docs state. It also shows that these tests can see an overlap.
#[tokio::test]
async fn when_every_controller_of_a_site_dies_auto_runs_twice_until_one_is_back() {
    let mut sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites[EAST].controllers.clear();
    sites[WEST].until_pod_runs("web").await;
    assert!(sites.has_overlap("web"));

    sites[EAST].start_controllers().await;
    sites[EAST].fixture.until_event("web", "SiteFenced", "site \"west\" holds the election").await;
    sites[EAST].until_no_pod_runs("web").await;
}

#[tokio::test]
async fn a_site_that_loses_its_rights_keeps_its_hold_because_it_cannot_stop() {
    let mut sites = Sites::start("auto").await;
    let bind = ["create", "rolebinding", "ours", "--clusterrole=redleader", "--user", TENANT];
    sites[EAST].fixture.kubectl(&bind).await;
    sites[EAST].user = TENANT;
    sites[EAST].start_controllers().await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;

    let east = &sites[EAST];
    east.fixture.kubectl(&["delete", "rolebinding", "ours"]).await;
    for controller in &east.controllers {
        controller.until_metric(r#"redleader_failing_watches{resource="pods"}"#, 1.0).await;
    }
    until("a stop is refused, and the east leads again", async || {
        let logs = Vec::from_iter(east.controllers.iter().map(|it| it.process.log()));
        logs.iter().any(|log| {
            log.split_once("WriteRefused").is_some_and(|(_, rest)| rest.contains("elected"))
        })
    })
    .await;
    // With the time to notice, this is past the lease and the delay.
    east.controllers[east.leader("web").await].outlast_renewals(16).await;
    sites.assert_undisturbed("web").await;
}
