//! What `status`, `history` and `plan` say of a singleton.

use kube::ResourceExt;

use super::{evict, make_stuck};
use testkit::cluster::CONTROLLER;
use testkit::fixture::{DEPLOYMENT, Fixture, annotations};
use testkit::kubelet::IS_STUCK;
use testkit::operator::{command, until_changes};
use testkit::process::Outcome;
use testkit::runbook::Runbook;

async fn plan(fixture: &Fixture, flags: &[&str]) -> String {
    let mut plan = command(&fixture.redis, &["plan", "--namespace", &fixture.namespace]);
    plan.args(flags).env("KUBECONFIG", fixture.cluster.kubeconfig(CONTROLLER));
    Outcome::of(plan).await.success()
}

#[tokio::test]
async fn with_no_webhook_a_singleton_is_ungated_and_two_pods_are_never_healthy() {
    let fixture = Fixture::with_scheduler().await;
    fixture.create(fixture.singleton(DEPLOYMENT, "web")).await;
    let (controller, old) = (fixture.controller("a").await, fixture.only_pod("web", None).await);
    let runbook = Runbook::in_cluster(&fixture.redis, &fixture, "web");
    runbook.until_it_shows("RedleaderUngated", "has no webhook").await;
    fixture.until_event("web", "Ungated", "--webhook-url").await;
    assert!(runbook.passes_the_check().await);
    assert!(plan(&fixture, &[]).await.contains("One would gate it. That restarts it once."));
    let planned = plan(&fixture, &["--webhook-url=https://127.0.0.1:1"]).await;
    assert!(planned.contains("only once the last has ended. That restarts it once."), "{planned}");

    // The old pod is terminating, and still runs.
    make_stuck(&fixture, &old).await;
    evict(&fixture, &old).await;
    runbook.until_problems(&["several_active"]).await;
    assert!(!runbook.passes_the_check().await);
    controller.until_metric(&fixture.series("redleader_double_runs_total", "web"), 1.0).await;
    fixture.until_event("web", "RanTwice", &old.name_any()).await;
    fixture.patch_pod(&old.name_any(), annotations(IS_STUCK, None)).await;
    runbook.until_problems(&["ungated"]).await;
    let overlap = until_changes(&fixture.redis, &fixture.election("web"), "overlap", 1).await;
    assert!(overlap[0]["to"].as_str().unwrap().contains(&old.name_any()));
    runbook.until_it_shows("RedleaderRanTwice", "ran 2 pods at once").await;

    runbook.follow("ungated").await;
    runbook.until_problems(&[]).await;
}

#[tokio::test]
async fn status_names_the_pod_that_the_next_one_waits_for() {
    let fixture = Fixture::with_scheduler().await;
    let _controller = fixture.gating_controller("a").await;
    fixture.create(fixture.singleton(DEPLOYMENT, "web")).await;
    let old = fixture.only_pod("web", None).await;
    let runbook = Runbook::in_cluster(&fixture.redis, &fixture, "web");
    runbook.until_problems(&[]).await;
    assert!(plan(&fixture, &[]).await.contains("Writes: 0. Warnings: 0."));

    make_stuck(&fixture, &old).await;
    evict(&fixture, &old).await;
    let waits = format!("starts once Pod {} has ended", old.name_any());
    runbook.until_it_shows("RedleaderNothingActive", &waits).await;
    // Its kubelet has not reported its end, long after its grace period.
    runbook.until_problems(&["node_lost"]).await;

    let next = fixture.gated_pod("web").await.name_any();
    Outcome::of(runbook.with("POD", next).step("The webhook is down", 1)).await.success();
    runbook.until_problems(&["several_active"]).await;
}
