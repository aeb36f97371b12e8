//! CronJobs in a cluster that is no site.

use serde_json::json;

use crate::support::stage::{CRON_JOB, Stage, cron_job, has_our_marks, labels};
use crate::support::wait::until;

#[tokio::test]
async fn a_resumed_cron_job_skips_the_tick_that_it_missed_and_runs_the_next() {
    let stage = Stage::new().await;
    let mut by_hand = cron_job("by-hand");
    by_hand["metadata"]["labels"] = json!({});
    for (name, manifest) in [("elected", cron_job("elected")), ("by-hand", by_hand)] {
        stage.create(manifest).await;
        stage.make_tick_due(name).await;
    }
    let controller = stage.controller("a").await;
    stage.until_suspended("elected", false).await;
    stage.until_event("elected", "Scaled", "Resumed, from its next tick on").await;

    // The control, which Kubernetes comes to second.
    stage.patch(CRON_JOB, "by-hand", json!({ "spec": { "suspend": false } })).await;
    until("a missed tick runs", async || !stage.jobs().await.is_empty()).await;
    controller.outlast_renewals(2).await;
    let jobs = stage.jobs().await;
    assert!(matches!(&jobs[..], [job] if job.starts_with("by-hand-")), "{jobs:?}");

    stage.make_tick_due("elected").await;
    stage.until_running("elected", 1).await;
    controller.assert_metrics_pass_promtool().await;

    stage.patch(CRON_JOB, "elected", labels("redleader.io/election", None)).await;
    stage.until_event("elected", "OptedOut", "left the election").await;
    let left = stage.get(CRON_JOB, "elected").await;
    assert!(!has_our_marks(&left["metadata"]) && left["spec"]["suspend"] == false, "{left}");
}
