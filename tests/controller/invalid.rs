//! Workloads that the controller cannot manage.

use serde_json::{Value, json};

use testkit::fixture::{
    DEPLOYMENT, Fixture, STATEFUL_SET, annotations, autoscaler, labels, when_scaled, with_claims,
    workload,
};
use testkit::wait::until;

fn edited(name: &str, strategy: &str, edit: impl FnOnce(&mut Value)) -> Value {
    let mut manifest = workload(DEPLOYMENT, name, strategy, 2);
    edit(&mut manifest);
    manifest
}

#[tokio::test]
async fn invalid_workloads_get_one_event_and_no_write_and_hold_up_no_other() {
    let fixture = Fixture::new().await;
    let cases = [
        (
            workload(DEPLOYMENT, "typo", "lable\n\"x", 2),
            r#"is "lable\n\"x"; set it to "scale" or "label""#,
        ),
        (workload(DEPLOYMENT, "twin", "scale", 2), "StatefulSet"),
        (
            edited("other-twin", "label", |it| {
                (it["kind"], it["metadata"]["labels"]["redleader.io/election"]) =
                    (json!(STATEFUL_SET), json!("twin"))
            }),
            "Deployment",
        ),
        (
            workload(DEPLOYMENT, "autoscaled", "scale", 2),
            "HorizontalPodAutoscaler autoscaled-scaler targets it",
        ),
        (
            edited("nameless", "scale", |it| {
                it["metadata"]["labels"]["redleader.io/election"] = json!("")
            }),
            "is empty",
        ),
    ];
    for manifest in
        [autoscaler("autoscaled"), autoscaler("good"), workload(DEPLOYMENT, "good", " Label ", 2)]
    {
        fixture.create(manifest).await;
    }
    for (manifest, _) in &cases {
        fixture.create(manifest.clone()).await;
    }
    let controllers =
        [fixture.proxied_controller("a").await, fixture.proxied_controller("b").await];

    fixture.watcher.settled("good", 2).await;
    for (manifest, cause) in &cases {
        let name = manifest["metadata"]["name"].as_str().unwrap();
        fixture.until_event(name, "InvalidConfig", cause).await;
        let route = fixture
            .route(manifest["metadata"]["labels"]["redleader.io/election"].as_str().unwrap());
        until("someone leads it", async || {
            controllers[0].0.status(&route).await == 200
                || controllers[1].0.status(&route).await == 200
        })
        .await;
    }
    for (controller, proxy) in &controllers {
        assert_eq!(controller.count_logged("InvalidConfig"), cases.len());
        for write in proxy.writes() {
            assert!(
                write.uri.contains("/events") || write.uri.contains("/pods/good-"),
                "{write:?}"
            );
        }
    }
    // Each controller reports a problem once in each half hour, and one may have just begun.
    assert!((1..=2).contains(&fixture.events("typo", "InvalidConfig").await.len()));
    assert!(fixture.kubectl(&["describe", DEPLOYMENT, "typo"]).await.contains("InvalidConfig"));

    fixture.patch(DEPLOYMENT, "typo", annotations("redleader.io/strategy", Some("label"))).await;
    fixture.watcher.settled("typo", 2).await;
    fixture.kubectl(&["delete", "hpa", "autoscaled-scaler"]).await;
    fixture.until_replicas(DEPLOYMENT, "autoscaled", 1).await;
}

#[tokio::test]
async fn when_one_of_two_workloads_leaves_an_election_the_other_takes_it_over() {
    let (fixture, _controllers, _) = Fixture::with_web().await;
    let mut second = workload(DEPLOYMENT, "second", "label", 2);
    second["metadata"]["labels"]["redleader.io/election"] = json!("web");
    fixture.create(second).await;
    fixture.until_event("web", "InvalidConfig", "second is in the election").await;

    fixture.patch(DEPLOYMENT, "web", labels("redleader.io/election", None)).await;
    fixture.watcher.settled("second", 2).await;
    fixture.until_event("web", "OptedOut", "left the election").await;
    fixture.until_unmarked("web").await;
}

#[tokio::test]
async fn a_stateful_set_that_would_lose_its_volumes_is_not_scaled() {
    let fixture = Fixture::new().await;
    fixture.create(with_claims(workload(STATEFUL_SET, "db", "scale", 3))).await;
    fixture.patch(STATEFUL_SET, "db", when_scaled("Delete")).await;
    fixture.until_running("db", 3).await;
    let controller = fixture.controller("a").await;
    fixture.until_event("db", "InvalidConfig", "would delete its volumes").await;
    controller.until_status(&fixture.route("db"), 200).await;
    controller.outlast_renewals(2).await;
    assert_eq!(fixture.get(STATEFUL_SET, "db").await["spec"]["replicas"], 3);

    fixture.patch(STATEFUL_SET, "db", when_scaled("Retain")).await;
    fixture.until_running("db", 1).await;
    assert_eq!(fixture.claims().await, ["data-db-0", "data-db-1", "data-db-2"]);
}
