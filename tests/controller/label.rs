//! The `label` strategy.

use kube::api::DeleteParams;
use serde_json::json;

use testkit::fixture::{
    DEPLOYMENT, Fixture, STATEFUL_SET, annotations, labels, pod_has_our_marks, workload,
};
use testkit::pod_watcher::{ROLE, label};

const ELECTION: &str = "redleader.io/election";

#[tokio::test]
async fn a_deleted_or_unready_active_pod_is_succeeded_with_a_higher_token() {
    for kind in [DEPLOYMENT, STATEFUL_SET] {
        let fixture = Fixture::new().await;
        let (_controllers, first) = fixture.start_web(kind).await;

        fixture.pods.delete(&first.name, &DeleteParams::default()).await.unwrap();
        let second = fixture.watcher.successor("web", &first).await;
        assert!(second.token > first.token);

        fixture.set_ready(&second.name, false).await;
        let third = fixture.watcher.successor("web", &second).await;
        assert!(third.token > second.token);
        assert!(third.token < 1 << 53);

        fixture
            .until_event(
                "web",
                "Demoted",
                &format!("{} is a standby: it is not Ready", second.name),
            )
            .await;
        let promoted = fixture.until_event("web", "Promoted", &third.token.to_string()).await;
        assert!(fixture.kubectl(&["describe", kind, "web"]).await.contains(&promoted));
        fixture.watcher.assert_never_two_active().await;
    }
}

#[tokio::test]
async fn a_rolling_update_finishes_and_ends_on_a_new_pod() {
    for kind in [DEPLOYMENT, STATEFUL_SET] {
        let fixture = Fixture::new().await;
        let (_controllers, old) = fixture.start_web(kind).await;

        let template =
            json!({ "spec": { "template": { "metadata": { "labels": { "release": "2" } } } } });
        fixture.patch(kind, "web", template).await;
        fixture.kubectl(&["rollout", "status", kind, "web", "--timeout=90s"]).await;

        let new = fixture.watcher.successor("web", &old).await;
        let settled = fixture.watcher.settled("web", 3).await;
        assert!(new.token > old.token);
        assert_eq!(label(&fixture.pods.get(&settled.name).await.unwrap(), "release"), Some("2"));
        fixture.watcher.assert_never_two_active().await;
    }
}

#[tokio::test]
async fn a_second_pod_that_someone_labels_active_is_demoted_with_an_event() {
    let (fixture, [leader, _standby], active) = Fixture::with_web().await;
    let intruder = fixture.standbys("web").await.remove(0);
    fixture.patch_pod(&intruder, labels(ROLE, Some("active"))).await;
    fixture.until_event("web", "Conflict", &intruder).await;

    // A Service would select this one too, though no workload owns it.
    let metadata = json!({ "name": "stray", "labels": { "app": "web", ROLE: "active" } });
    let spec = json!({ "containers": [{ "name": "app", "image": "app:1" }] });
    fixture
        .create(json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }))
        .await;
    fixture.until_event("web", "Conflict", "stray").await;

    assert_eq!(fixture.watcher.settled("web", 4).await, active);
    assert_eq!(leader.metric(&fixture.series("redleader_conflicts_total", "web")).await, Some(2.0));
}

#[tokio::test]
async fn an_active_pod_that_its_workload_lets_go_of_is_demoted() {
    let (fixture, _controllers, active) = Fixture::with_web().await;
    // Without this label, the ReplicaSet orphans it and starts another.
    fixture.patch_pod(&active.name, labels("pod-template-hash", None)).await;
    fixture.watcher.successor("web", &active).await;
    assert_eq!(label(&fixture.pods.get(&active.name).await.unwrap(), ROLE), Some("standby"));
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn pods_that_the_selector_matches_but_another_workload_owns_are_left_alone() {
    let fixture = Fixture::new().await;
    let mut neighbour = workload(STATEFUL_SET, "neighbour", "label", 1);
    neighbour["metadata"]["labels"] = json!({});
    neighbour["spec"]["selector"]["matchLabels"] = json!({ "app": "web" });
    neighbour["spec"]["template"]["metadata"]["labels"] = json!({ "app": "web" });
    fixture.create(neighbour).await;
    fixture.until_running("web", 1).await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 1)).await;
    let _controller = fixture.controller("a").await;

    let active = fixture.watcher.until("a pod is active", |seen| seen.active("web")).await;
    assert!(active.name.starts_with("web-"));
    assert!(!pod_has_our_marks(&fixture.pods.get("neighbour-0").await.unwrap()));
}

#[tokio::test]
async fn opting_out_takes_our_marks_off_and_ends_the_election() {
    let (fixture, controllers, _) = Fixture::with_web().await;
    fixture.patch(DEPLOYMENT, "web", labels(ELECTION, None)).await;

    fixture.until_unmarked("web").await;
    fixture.until_event("web", "OptedOut", "left the election").await;
    for controller in &controllers {
        controller.until_status(&fixture.route("web"), 404).await;
        assert_eq!(controller.metric(&fixture.series("redleader_is_leader", "web")).await, None);
    }
    assert_eq!(controllers[0].count_logged("OptedOut"), 1);
    assert_eq!(fixture.get(DEPLOYMENT, "web").await["spec"]["replicas"], 3);
}

#[tokio::test]
async fn opting_out_while_no_controller_runs_is_noticed_later() {
    let (fixture, controllers, _) = Fixture::with_web().await;
    drop(controllers);
    fixture.patch(DEPLOYMENT, "web", labels(ELECTION, None)).await;

    let _controller = fixture.controller("c").await;
    fixture.until_unmarked("web").await;
    fixture.until_event("web", "OptedOut", "left the election").await;
}

#[tokio::test]
async fn a_workload_can_change_its_election_and_its_strategy() {
    let (fixture, [controller, _other], old) = Fixture::with_web().await;

    fixture.patch(DEPLOYMENT, "web", labels(ELECTION, Some("renamed"))).await;
    controller.until_status(&fixture.route("web"), 404).await;
    fixture
        .watcher
        .until("a pod is promoted anew", |seen| {
            seen.active("web").filter(|new| new.token > old.token)
        })
        .await;

    fixture.patch(DEPLOYMENT, "web", annotations("redleader.io/strategy", Some("scale"))).await;
    fixture.until_replicas(DEPLOYMENT, "web", 1).await;
    fixture.until_unmarked("web").await;
    assert_eq!(fixture.events("web", "OptedOut").await, [""; 0]);
    fixture.watcher.assert_never_two_active().await;
}
