//! A slip scales nothing down, and is named at `kubectl apply`.

use kube::api::ListParams;
use serde_json::{Value, json};

use super::{image, is_stamped, kubectl};
use testkit::api_proxy::{ApiProxy, Intercept};
use testkit::cluster::CONTROLLER;
use testkit::fixture::{DEPLOYMENT, Fixture, annotations, labels};
use testkit::gate::{until_gating, webhook_flag};
use testkit::wait::until;

const STRATEGY: &str = "redleader.io/strategy";
const PAUSED: &str = "redleader.io/paused";

async fn annotation(fixture: &Fixture, key: &str) -> Value {
    fixture.get(DEPLOYMENT, "web").await["metadata"]["annotations"][key].take()
}

/// It has three replicas and two revisions, and has not opted in.
async fn with_history() -> Fixture {
    let fixture = Fixture::with_scheduler().await;
    let mut manifest = fixture.plain(DEPLOYMENT, "web");
    manifest["spec"]["replicas"] = json!(3);
    fixture.create(manifest).await;
    fixture.until_rolled_out(DEPLOYMENT, "web").await;
    fixture.patch(DEPLOYMENT, "web", image(2)).await;
    fixture.until_rolled_out(DEPLOYMENT, "web").await;
    fixture.patch(DEPLOYMENT, "web", annotations(STRATEGY, Some("label"))).await;
    fixture.patch(DEPLOYMENT, "web", labels("redleader.io/election", Some("web"))).await;
    fixture
}

#[tokio::test]
async fn an_undo_changes_no_setting_even_with_no_webhook() {
    let fixture = with_history().await;
    let _controller = fixture.controller("a").await;
    for paused in [None, Some("true"), None] {
        fixture.patch(DEPLOYMENT, "web", annotations(PAUSED, paused)).await;
        until("each ReplicaSet has the settings", async || {
            let sets = fixture.workloads("ReplicaSet").list(&ListParams::default()).await.unwrap();
            let mut all = sets.iter().map(|set| json!(set.metadata.annotations));
            all.all(|it| it[STRATEGY] == "label" && it[PAUSED] == json!(paused))
        })
        .await;
        fixture.kubectl(&["rollout", "undo", "deployment/web"]).await;
        assert_eq!(
            [annotation(&fixture, STRATEGY).await, annotation(&fixture, PAUSED).await],
            [json!("label"), json!(paused)]
        );
        fixture.until_rolled_out(DEPLOYMENT, "web").await;
    }
    fixture.watcher.settled("web", 3).await;
}

#[tokio::test]
async fn the_webhook_catches_an_undo_that_comes_before_the_settings_are_copied() {
    let fixture = with_history().await;
    let proxy = ApiProxy::start(fixture.cluster.client(CONTROLLER).await).await;
    let copy = proxy.intercept(Intercept::Request, |call| call.uri.contains("/replicasets/"));
    let _controller = fixture.controller_as("a", proxy.kubeconfig.path(), &[&webhook_flag()]).await;
    let _held = copy.await;
    until_gating(&fixture.pods).await;
    let undone = kubectl(&fixture, "rollout undo deployment/web", None).await;
    assert!(undone.stderr.contains("looks like an undo"), "{undone:?}");
    assert_eq!(annotation(&fixture, STRATEGY).await, "label");
}

#[tokio::test]
async fn a_misplaced_or_misspelt_key_is_named_and_changes_nothing() {
    let fixture = Fixture::with_scheduler().await;
    let controller = fixture.gating_controller("a").await;
    let (own, template) = ("/metadata", "/spec/template/metadata");
    let cases = [
        (own, "labels", STRATEGY, "as a label,"),
        (own, "annotations", "redleader.io/stratgey", "redleader.io/stratgey as an annotation"),
        (template, "annotations", STRATEGY, "as an annotation in its pod template"),
        (template, "labels", "redleader.io/election", "as a label in its pod template"),
        (own, "annotations", "redleader.io/election", "To opt in, make it the label"),
    ];
    for (index, (place, field, key, words)) in cases.into_iter().enumerate() {
        let (name, opts_in) = (format!("slip-{index}"), !key.ends_with("election"));
        let mut manifest = if opts_in {
            fixture.singleton(DEPLOYMENT, &name)
        } else {
            fixture.plain(DEPLOYMENT, &name)
        };
        manifest["spec"]["replicas"] = json!(2);
        manifest.pointer_mut(place).unwrap()[field][key] = json!("label");
        let applied = kubectl(&fixture, "apply", Some(&manifest)).await;
        assert!(applied.code == Some(0) && applied.stderr.contains(words), "{applied:?}");
        fixture
            .until_event(&name, if opts_in { "InvalidConfig" } else { "SettingIgnored" }, words)
            .await;
    }
    controller.until_status(&fixture.route("slip-0"), 200).await;
    controller.outlast_renewals(2).await;
    for name in (0..cases.len()).map(|index| format!("slip-{index}")) {
        fixture.until_running(&name, 2).await;
        assert_eq!(fixture.get(DEPLOYMENT, &name).await["metadata"]["generation"], 1);
        assert!(!is_stamped(&fixture, DEPLOYMENT, &name).await);
    }
}

#[tokio::test]
async fn opting_in_says_what_follows_and_the_stamp_makes_no_diff() {
    let fixture = Fixture::with_scheduler().await;
    let _controller = fixture.gating_controller("a").await;
    let mut three = fixture.plain(DEPLOYMENT, "three");
    three["spec"]["replicas"] = json!(3);
    fixture.create(three).await;
    let said =
        kubectl(&fixture, "label deployment three redleader.io/election=three", None).await.stderr;
    assert!(said.contains("from 3 replicas to 1") && said.contains("restarts once"), "{said}");

    for (name, flags) in [("client", ""), ("server", " --server-side")] {
        let manifest = fixture.singleton(DEPLOYMENT, name);
        for _ in 0..2 {
            kubectl(&fixture, &format!("apply --warnings-as-errors{flags}"), Some(&manifest))
                .await
                .success();
            fixture.until_rolled_out(DEPLOYMENT, name).await;
        }
        kubectl(&fixture, &format!("diff{flags}"), Some(&manifest)).await.success();
        assert!(is_stamped(&fixture, DEPLOYMENT, name).await);
        assert_eq!(fixture.get(DEPLOYMENT, name).await["metadata"]["generation"], 1);
    }
}
