//! A guarded successor is scheduled early, and starts last.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{PERMIT, Trial};
use testkit::fixture::{DEPLOYMENT, annotations};
use testkit::guard::{FIRST_GUARD, GUARD, WRITE_INTERVAL, permit_of};
use testkit::pod_watcher::Seen;
use testkit::runbook::Runbook;
use testkit::runtime::{IS_BLOCKED, MISSING_IMAGE, node_of};

async fn scheduled_beside(trial: &Trial, old: &Pod) -> Pod {
    let is_new = |pod: &&Pod| pod.uid() != old.uid() && node_of(pod).is_some();
    let find = |seen: &Seen| seen.pods("web").into_iter().find(is_new).cloned();
    trial.fixture.watcher.until("a successor has a node", find).await
}

fn template(part: Value) -> Value {
    json!({ "spec": { "template": part } })
}

#[tokio::test]
async fn a_rollout_gives_the_old_pod_its_whole_grace_period_while_the_new_one_waits_on_its_node() {
    let trial = Trial::new().await;
    let mut manifest = trial.manifest(DEPLOYMENT);
    manifest["metadata"]["annotations"].as_object_mut().unwrap().remove(GUARD);
    trial.fixture.create(manifest).await;
    let first = trial.fixture.only_pod("web", None).await;
    trial.record.until_written(&first, WRITE_INTERVAL).await;
    let mut patch =
        template(json!({ "spec": { "terminationGracePeriodSeconds": (PERMIT * 2).as_secs() } }));
    patch["metadata"]["annotations"][GUARD] = json!(format!("{PERMIT:?}"));
    trial.fixture.patch(DEPLOYMENT, "web", patch).await;
    let old = trial.next_pod(Some(&first)).await;

    trial.fixture.patch(DEPLOYMENT, "web", template(annotations("restart", Some("1")))).await;
    let is_stopping =
        |pod: &&Pod| pod.uid() == old.uid() && pod.metadata.deletion_timestamp.is_some();
    let states = |seen: &Seen| {
        let pods = seen.pods("web");
        let others = pods.iter().filter(|it| it.uid() != old.uid() && it.uid() != first.uid());
        pods.iter()
            .any(is_stopping)
            .then(|| Vec::from_iter(others.map(|it| permit_of(it)["state"].take())))
    };
    assert_eq!(
        trial.fixture.watcher.until("the old pod is told to stop", states).await,
        ["waiting"]
    );
    trial.assert_runs_on(&old).await;
    let new = trial.next_pod(Some(&old)).await;
    trial.fixture.until_rolled_out(DEPLOYMENT, "web").await;
    trial.record.assert_in_turn(&[&first, &old, &new]);
    assert_eq!(trial.fixture.events("web", "PermitLapsed").await, [""; 0]);
}

#[tokio::test]
async fn an_image_that_cannot_be_pulled_stops_nothing_and_keeps_no_failover_from_happening() {
    let trial = Trial::new().await;
    let old = trial.run(trial.manifest(DEPLOYMENT)).await;
    let init = json!([{ "name": "init", "image": MISSING_IMAGE }]);
    trial
        .fixture
        .patch(DEPLOYMENT, "web", template(json!({ "spec": { "initContainers": init } })))
        .await;
    let stuck = scheduled_beside(&trial, &old).await;
    trial.until_container(&stuck, FIRST_GUARD, "runs", |it| it.starts > 0).await;
    trial.assert_runs_on(&old).await;
    trial.runtime.cut_power(node_of(&old).unwrap());
    let new = trial.next_pod(Some(&old)).await;
    trial.record.assert_in_turn(&[&old, &new]);
}

#[tokio::test]
async fn a_workload_whose_first_guarded_pod_cannot_start_runs_on_and_shows_as_unguarded() {
    let trial = Trial::new().await;
    let mut manifest = trial.manifest(DEPLOYMENT);
    let permit = manifest["metadata"]["annotations"].as_object_mut().unwrap().remove(GUARD);
    trial.fixture.create(manifest).await;
    let old = trial.fixture.only_pod("web", None).await;
    let mut patch = template(
        json!({ "spec": { "initContainers": [{ "name": "init", "image": MISSING_IMAGE }] } }),
    );
    patch["metadata"]["annotations"][GUARD] = json!(permit);
    trial.fixture.patch(DEPLOYMENT, "web", patch).await;
    let runbook = Runbook::in_cluster(&trial.fixture.redis, &trial.fixture, "web");
    runbook.until_it_shows("unguarded", "ImagePullBackOff").await;
    runbook.until_problems(&["unguarded"]).await;
    trial.record.until_written(&old, WRITE_INTERVAL).await;
}

#[tokio::test]
async fn a_successor_that_needs_the_old_pod_s_port_gets_it() {
    let trial = Trial::new().await;
    trial.fixture.kubectl(&["cordon", &format!("{}-0", trial.fixture.namespace)]).await;
    let mut manifest = trial.manifest(DEPLOYMENT);
    manifest["spec"]["template"]["spec"]["containers"][0]["ports"] =
        json!([{ "containerPort": 80, "hostPort": 80 }]);
    let old = trial.run(manifest).await;
    trial.fixture.patch(DEPLOYMENT, "web", template(annotations("restart", Some("1")))).await;
    let new = trial.next_pod(Some(&old)).await;
    trial.record.assert_in_turn(&[&old, &new]);
}

#[tokio::test]
async fn a_guard_that_reaches_no_controller_says_so_and_stops_nothing() {
    let trial = Trial::new().await;
    let old = trial.run(trial.manifest(DEPLOYMENT)).await;
    trial.fixture.patch(DEPLOYMENT, "web", template(annotations(IS_BLOCKED, Some("")))).await;
    let new = scheduled_beside(&trial, &old).await;
    let runbook = Runbook::in_cluster(&trial.fixture.redis, &trial.fixture, "web")
        .with("POD", new.name_any());
    runbook.until_problems(&["guard_silent"]).await;
    trial.fixture.until_event("web", "GuardSilent", "UDP to the controllers' port 4042").await;
    let says_why = |text: &String| text.contains("no controller answers on UDP at 127.");
    trial
        .until_container(&new, FIRST_GUARD, "fails its probe", |it| {
            it.probe_failures.iter().any(says_why)
        })
        .await;
    assert!(runbook.follow("guard_silent").await.contains(&new.name_any()));
    trial.record.assert_in_turn(&[&old]);

    trial.fixture.patch_pod(&new.name_any(), annotations(IS_BLOCKED, None)).await;
    trial.next_pod(Some(&old)).await;
    runbook.until_problems(&[]).await;
    trial.record.assert_in_turn(&[&old, &new]);
}
