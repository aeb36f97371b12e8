//! The API server answers, and refuses a controller's lists, watches or login.

use futures_util::future::join_all;
use serde_json::json;
use tempfile::NamedTempFile;

use testkit::api_proxy::Watches;
use testkit::cluster::{CONTROLLER, TENANT};
use testkit::fixture::{DEPLOYMENT, Fixture, cron_job, workload};
use testkit::wait::until;

async fn gives_way_and_recovers(status: u16, lists_too: bool) {
    let (fixture, leader, proxy, active) = Fixture::with_proxied_web().await;
    let standby = fixture.controller("b").await;
    let lists = || proxy.calls().iter().filter(|it| it.uri.contains("/pods?&limit=")).count();
    assert_eq!(lists(), 1);

    proxy.set_watches(Watches::Refused { status, lists_too });
    fixture.until_leads(&standby, &leader).await;
    leader.until_metric(r#"redleader_failing_watches{resource="pods"}"#, 1.0).await;
    assert_eq!((leader.status("/healthz").await, leader.status("/readyz").await), (200, 503));
    assert!(leader.json("/readyz").await["problem"].as_str().unwrap().contains("pods"));
    assert!(leader.process.log().contains(&format!("refused with {status}")));
    assert!((3..40).contains(&lists()), "it lists again, with pauses: {}", lists());
    fixture.set_ready(&active.name, false).await;
    let next = fixture.watcher.successor("web", &active).await;

    proxy.set_watches(Watches::Flow);
    leader.until_status("/readyz", 200).await;
    drop(standby);
    fixture.set_ready(&active.name, true).await;
    fixture.set_ready(&next.name, false).await;
    fixture.watcher.successor("web", &next).await;
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_leader_whose_lists_or_watches_keep_failing_turns_unready_and_gives_way() {
    let cases = [(401, true), (403, true), (403, false), (410, false), (429, true), (500, true)];
    join_all(cases.map(|(status, lists_too)| gives_way_and_recovers(status, lists_too))).await;
}

#[tokio::test]
async fn a_kind_that_cannot_be_listed_blocks_only_its_own_workloads() {
    let fixture = Fixture::new().await;
    let resources =
        "--resource=deployments,replicasets,statefulsets,pods,jobs,events.events.k8s.io";
    fixture.kubectl(&["create", "role", "some", "--verb=list,watch,patch,create", resources]).await;
    fixture.kubectl(&["create", "rolebinding", "some", "--role=some", "--user", TENANT]).await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 2)).await;
    fixture.create(workload(DEPLOYMENT, "job", "scale", 0)).await;
    fixture.create(cron_job("report")).await;
    let controller = fixture.controller_with("a", &fixture.cluster.kubeconfig(TENANT)).await;

    fixture.watcher.settled("web", 2).await;
    let problem = controller.json("/readyz").await["problem"].take();
    assert_eq!(problem, "it is not watching cronjobs, horizontalpodautoscalers");
    // It may have an autoscaler.
    assert_eq!(controller.status(&fixture.route("job")).await, 503);

    fixture
        .kubectl(&["create", "rolebinding", "all", "--clusterrole=redleader", "--user", TENANT])
        .await;
    fixture.until_replicas(DEPLOYMENT, "job", 1).await;
    fixture.until_suspended("report", false).await;
}

#[tokio::test]
async fn a_refused_token_fails_the_liveness_probe_once_a_restart_would_read_a_good_one() {
    let fixture = Fixture::new().await;
    let good = std::fs::read(fixture.cluster.kubeconfig(CONTROLLER)).unwrap();
    let mut revoked: serde_json::Value = serde_json::from_slice(&good).unwrap();
    revoked["users"][0]["user"] = json!({ "token": "revoked" });
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, revoked.to_string()).unwrap();
    let controller = fixture.controller_with("a", file.path()).await;
    until("it gives up on the API server", async || {
        controller.json("/readyz").await["problem"].to_string().contains("refuses its login")
    })
    .await;
    assert_eq!(controller.status("/healthz").await, 200);

    std::fs::write(&file, good).unwrap();
    controller.until_status("/healthz", 503).await;
    assert!(controller.get("/healthz").await.1.contains("only the new one works"));
}
