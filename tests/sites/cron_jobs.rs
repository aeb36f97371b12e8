//! A CronJob across sites.

use serde_json::json;

use testkit::fixture::cron_job;
use testkit::sites::{EAST, Sites, WEST};
use testkit::wait::until;

/// A Job runs in the east, and the west has missed its tick. Returns the Job's pod.
async fn with_a_job_in_the_east(sites: &Sites) -> String {
    let mut manifest = cron_job("report");
    manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] =
        json!(3);
    sites.run_in_the_east(manifest).await;
    for site in &sites.sites {
        site.fixture.make_tick_due("report").await;
    }
    sites[EAST].until_pod_runs("report").await
}

#[tokio::test]
async fn a_planned_move_waits_for_the_running_job_and_the_new_site_does_not_repeat_its_tick() {
    let sites = Sites::start("manual").await;
    let pod = with_a_job_in_the_east(&sites).await;
    let let_the_job_finish = async {
        let (east, west) = (&sites[EAST], &sites[WEST]);
        east.fixture.until_suspended("report", true).await;
        east.controllers[east.leader("report").await].outlast_renewals(8).await;
        assert_eq!(east.fixture.pods.get(&pod).await.unwrap().metadata.deletion_timestamp, None);
        assert_eq!(west.fixture.get("CronJob", "report").await["spec"]["suspend"], true);
        east.fixture.kubelet.complete(&pod).await;
    };
    let (moved, ()) = tokio::join!(sites.transfer("report", &["--to=west"]), let_the_job_finish);
    moved.success();

    sites[WEST].fixture.until_suspended("report", false).await;
    sites[WEST].controllers[sites[WEST].leader("report").await].outlast_renewals(4).await;
    assert_eq!(sites[WEST].fixture.jobs().await, [""; 0]);
    assert_eq!(sites[EAST].fixture.jobs().await.len(), 1, "a finished Job is kept");
}

#[tokio::test]
async fn a_site_that_loses_the_election_deletes_its_running_job() {
    let sites = Sites::start("auto").await;
    with_a_job_in_the_east(&sites).await;
    sites[EAST].cut_off_from_redis();
    sites[WEST].fixture.until_suspended("report", false).await;
    assert_eq!(sites[EAST].running_pod("report"), None);
    sites[EAST].fixture.until_suspended("report", true).await;
    until("the Job is gone", async || sites[EAST].fixture.jobs().await.is_empty()).await;

    sites[WEST].fixture.make_tick_due("report").await;
    sites[WEST].until_pod_runs("report").await;
    assert_eq!(sites.runs("report"), ["east", "west"]);
}
