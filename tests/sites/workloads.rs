//! A workload opts in, changes, opts out or is deleted.

use kube::api::DeleteParams;
use redleader::{Client, Failover};
use serde_json::json;

use super::canary;
use testkit::fixture::{DEPLOYMENT, Fixture, annotations, has_our_marks, labels};
use testkit::kubelet::IS_STUCK;
use testkit::sites::{EAST, Sites, WEST, stopped};
use testkit::wait::{soon, until};

const ELECTION: &str = "redleader.io/election";

#[tokio::test]
async fn a_running_workload_opts_in_under_manual_and_goes_on_to_auto_with_no_restart() {
    let sites = Sites::start("manual").await;
    // New servers, which have yet to settle.
    sites.flush_redis();
    let mut running = stopped(DEPLOYMENT, "web");
    (running["spec"]["replicas"], running["metadata"]["labels"]) = (json!(1), json!({}));
    sites[EAST].fixture.create(running).await;
    sites[EAST].until_pod_runs("web").await;

    sites[WEST].fixture.create(stopped(DEPLOYMENT, "web")).await;
    sites[EAST].fixture.patch(DEPLOYMENT, "web", labels(ELECTION, Some("web"))).await;
    sites[EAST].fixture.until_event("web", "SiteActivated", "\"east\" is active").await;

    for site in [WEST, EAST] {
        let auto = annotations("redleader.io/failover", Some("auto"));
        sites[site].fixture.patch(DEPLOYMENT, "web", auto).await;
    }
    sites.until_status_has("web", "delay_ms", json!(17_000)).await;
    sites[EAST].controllers[sites[EAST].leader("web").await].outlast_renewals(16).await;
    sites.assert_undisturbed("web").await;
}

#[tokio::test]
async fn a_paused_workload_neither_stops_nor_fails_over_when_its_site_is_cut_off() {
    let sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    // With more grace, so that `web` would fail over first.
    let mut slower = canary();
    slower["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = json!(7);
    sites.run_in_the_east(slower).await;
    let east = &sites[EAST].fixture;
    east.patch(DEPLOYMENT, "web", annotations("redleader.io/paused", Some("true"))).await;
    sites.until_status_has("web", "failover", json!("manual")).await;
    until("the workload says manual too", async || {
        let annotations = &east.get(DEPLOYMENT, "web").await["metadata"]["annotations"];
        annotations["redleader.io/last-hold"].to_string().contains("manual")
    })
    .await;

    sites[EAST].cut_off_from_redis();
    sites[WEST].until_pod_runs("canary").await;
    sites.assert_undisturbed("web").await;
    assert_eq!(sites.until_state("web", "reserved").await["site"], "east");
}

#[tokio::test]
async fn a_site_gives_the_election_up_once_its_deleted_workload_s_pods_are_gone() {
    let sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    let (east, pod) = (&sites[EAST], sites[EAST].until_pod_runs("web").await);
    east.fixture.patch_pod(&pod, annotations(IS_STUCK, Some(""))).await;
    east.fixture.workloads(DEPLOYMENT).delete("web", &DeleteParams::background()).await.unwrap();
    let leader = &east.controllers[east.leader("web").await];
    leader.process.until_logged(&format!("Pod {pod}")).await;
    leader.outlast_renewals(4).await;
    assert_eq!(sites.runs("web"), ["east"]);

    east.fixture.patch_pod(&pod, annotations(IS_STUCK, None)).await;
    sites[WEST].until_pod_runs("web").await;
    assert_eq!(sites.runs("web"), ["east", "west"]);
    for controller in &east.controllers {
        controller.until_status(&east.fixture.route("web"), 404).await;
    }
}

#[tokio::test]
async fn opting_out_at_the_active_site_starts_no_other_and_either_site_loses_our_marks() {
    let sites = Sites::start("auto").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites.transfer("web", &["--to=west"]).await.success();
    sites[WEST].until_pod_runs("web").await;

    for site in [WEST, EAST] {
        let fixture = &sites[site].fixture;
        fixture.patch(DEPLOYMENT, "web", labels(ELECTION, None)).await;
        fixture.until_event("web", "OptedOut", "left the election").await;
        for controller in &sites[site].controllers {
            controller.until_status(&fixture.route("web"), 404).await;
        }
        assert!(!has_our_marks(&fixture.get(DEPLOYMENT, "web").await["metadata"]));
        let status = sites.until_state("web", "reserved").await;
        assert_eq!((&status["site"], &status["failover"]), (&json!("west"), &json!("manual")));
    }
    assert_eq!(sites.runs("web"), ["east", "west"]);
    assert!(sites[WEST].running_pod("web").is_some());
}

#[tokio::test]
async fn a_standby_site_that_is_scaled_up_is_stopped_each_time() {
    let sites = Sites::start("manual").await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    let west = &sites[WEST].fixture;
    for _ in 0..3 {
        west.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": 1 } })).await;
        west.until_replicas(DEPLOYMENT, "web", 0).await;
    }
    west.until_event("web", "SiteFenced", "site \"east\" holds the election").await;
    west.until_event("web", "Conflict", "set replicas to 1 after redleader set it to 0").await;
}

#[tokio::test]
async fn two_clusters_with_one_site_name_are_told() {
    let mut sites = Sites::start("auto").await;
    sites[WEST].goes_by = Some("east");
    sites[WEST].start_controllers().await;
    sites.run_in_the_east(stopped(DEPLOYMENT, "web")).await;
    sites[WEST].fixture.until_event("web", "Conflict", "give each its own --site").await;
}

/// A leader mints a token for each write, also for one that the API server then refuses as stale.
#[tokio::test]
async fn a_leader_that_has_written_here_is_no_other_cluster_after_a_further_token() {
    let fixture = Fixture::new().await;
    let standby = fixture.flagged_controller("a", &["--site=east", "--failover=auto"]).await;
    for server in &fixture.redis {
        server.age().await;
    }
    let servers = fixture.redis.iter().map(|server| server.url().parse().unwrap());
    let client =
        Client::builder().servers(servers).unwrap().identity("b").unwrap().build().unwrap();
    let lead = async |name: &str| {
        let election = client.election(&format!("{}/{name}", fixture.namespace)).unwrap();
        let election = election.at_site("east").unwrap().with_failover(Failover::Manual);
        soon("it is elected", election.campaign()).await.unwrap()
    };
    let (leadership, _other) = (lead("web").await, lead("unwritten").await);
    let mut web = stopped(DEPLOYMENT, "web");
    web["metadata"]["annotations"]["redleader.io/fence"] = json!(leadership.token().to_string());
    fixture.create(web).await;
    standby.process.until_logged("standing by").await;

    let token = leadership.next_token().await.unwrap();
    let route = fixture.route("web");
    until("the standby has seen it", async || standby.json(&route).await["token"] == token).await;
    fixture.patch(DEPLOYMENT, "web", json!({ "spec": { "minReadySeconds": 1 } })).await;
    fixture.create(stopped(DEPLOYMENT, "unwritten")).await;
    fixture.until_event("unwritten", "Conflict", "give each its own --site").await;
    assert_eq!(fixture.events("web", "Conflict").await, [""; 0]);
}
