//! CronJobs in a cluster that is no site.

use serde_json::json;

use testkit::fixture::{CRON_JOB, Fixture, cron_job, has_our_marks, labels};
use testkit::wait::until;

#[tokio::test]
async fn a_resumed_cron_job_skips_the_tick_that_it_missed_and_runs_the_next() {
    let fixture = Fixture::new().await;
    let mut by_hand = cron_job("by-hand");
    by_hand["metadata"]["labels"] = json!({});
    for (name, manifest) in [("elected", cron_job("elected")), ("by-hand", by_hand)] {
        fixture.create(manifest).await;
        fixture.make_tick_due(name).await;
    }
    let controller = fixture.controller("a").await;
    fixture.until_suspended("elected", false).await;
    fixture.until_event("elected", "Scaled", "Resumed, from its next tick on").await;

    // The control, which Kubernetes comes to second.
    fixture.patch(CRON_JOB, "by-hand", json!({ "spec": { "suspend": false } })).await;
    until("a missed tick runs", async || !fixture.jobs().await.is_empty()).await;
    controller.outlast_renewals(2).await;
    let jobs = fixture.jobs().await;
    assert!(matches!(&jobs[..], [job] if job.starts_with("by-hand-")), "{jobs:?}");

    fixture.make_tick_due("elected").await;
    fixture.until_running("elected", 1).await;
    controller.assert_metrics_pass_promtool().await;

    fixture.patch(CRON_JOB, "elected", labels("redleader.io/election", None)).await;
    fixture.until_event("elected", "OptedOut", "left the election").await;
    let left = fixture.get(CRON_JOB, "elected").await;
    assert!(!has_our_marks(&left["metadata"]) && left["spec"]["suspend"] == false, "{left}");
}
