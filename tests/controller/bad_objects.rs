//! Objects that Kubernetes takes, and our types do not.

use serde_json::json;

use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, cron_job, workload};

const FAR: &str = "9999-12-31T23:59:59Z";

#[tokio::test]
async fn a_time_in_the_year_9999_is_named_and_stops_nothing_in_a_list_or_a_watch() {
    let fixture = Fixture::new().await;
    let odd = |kind, name| {
        let mut manifest = workload(kind, name, "scale", 0);
        manifest["spec"]["template"]["metadata"]["creationTimestamp"] = json!(FAR);
        manifest
    };
    let mut report = cron_job("report");
    report["spec"]["jobTemplate"]["metadata"] = json!({ "creationTimestamp": FAR });
    for manifest in [odd(DEPLOYMENT, "listed"), report, workload(DEPLOYMENT, "web", "label", 2)] {
        fixture.create(manifest).await;
    }
    let controller = fixture.controller("a").await;
    let active = fixture.watcher.settled("web", 2).await;
    fixture.until_replicas(DEPLOYMENT, "listed", 1).await;
    fixture.until_suspended("report", false).await;

    fixture.create(odd(STATEFUL_SET, "watched")).await;
    fixture.until_replicas(STATEFUL_SET, "watched", 1).await;
    for (kind, name) in [(DEPLOYMENT, "listed"), (STATEFUL_SET, "watched"), ("CronJob", "report")] {
        let object = format!(r#""object":"{kind} {}/{name}""#, fixture.namespace);
        controller.process.until_logged(&object).await;
        assert_eq!(controller.process.log().matches(&object).count(), 1);
    }
    fixture.set_ready(&active.name, false).await;
    fixture.watcher.successor("web", &active).await;
    assert_eq!(controller.count_logged("cannot watch"), 0);
}
