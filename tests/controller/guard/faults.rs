//! A lost node, a guard that freezes or dies, and an app that crashes.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use rustix::process::Signal;
use serde_json::json;

use super::{PERMIT, Trial};
use testkit::fixture::{DEPLOYMENT, STATEFUL_SET};
use testkit::guard::{FIRST_GUARD, permit_of};
use testkit::pod_watcher::Seen;
use testkit::runbook::Runbook;
use testkit::runtime::node_of;
use testkit::wait::until;

/// `fault` comes just after the cut.
async fn assert_is_replaced(kind: &str, fault: impl Fn(&Trial, &Pod)) {
    let trial = Trial::new().await;
    let old = trial.run(trial.manifest(kind)).await;
    let node = node_of(&old).unwrap();
    trial.runtime.set_cut(node, true);
    fault(&trial, &old);
    let new = trial.next_pod(Some(&old)).await;
    assert_ne!(node_of(&new), Some(node));
    trial.record.until_written(&new, PERMIT / 8).await;
    trial.runtime.set_kubelet_stopped(node, false);
    trial
        .fixture
        .until_event("web", "PermitLapsed", &format!("Pod {} on node {node}", old.name_any()))
        .await;
    let refusals = || trial.runtime.with(&old, "app", |it| it.refusals);
    let before = refusals();
    until("its kubelet has tried to restart it", async || before.is_none() || refusals() > before)
        .await;
    trial.runtime.set_cut(node, false);
    if before.is_some() {
        until("its node has removed it", async || refusals().is_none()).await;
    }
    Runbook::in_cluster(&trial.fixture.redis, &trial.fixture, "web").until_problems(&[]).await;
    trial.record.assert_in_turn(&[&old, &new]);
    trial.fixture.assert_never_two_ran("web").await;
}

#[tokio::test]
async fn a_pod_on_a_node_that_is_cut_off_or_dead_is_replaced_elsewhere_and_never_restarted() {
    tokio::join!(
        assert_is_replaced(DEPLOYMENT, |_, _| {}),
        assert_is_replaced(STATEFUL_SET, |trial, pod| trial
            .runtime
            .cut_power(node_of(pod).unwrap())),
    );
}

#[tokio::test]
async fn the_app_is_dead_in_time_even_if_its_guard_is_frozen_or_killed_and_no_kubelet_restarts_that()
 {
    let strike = |signal| {
        move |trial: &Trial, pod: &Pod| {
            trial.runtime.set_kubelet_stopped(node_of(pod).unwrap(), true);
            trial.signal(pod, FIRST_GUARD, signal);
        }
    };
    tokio::join!(
        assert_is_replaced(STATEFUL_SET, strike(Signal::STOP)),
        assert_is_replaced(DEPLOYMENT, strike(Signal::KILL)),
    );
}

#[tokio::test]
async fn a_crash_of_one_container_or_of_a_guard_heals_in_place_and_a_cut_then_stops_them_all() {
    let trial = Trial::new().await;
    let mut manifest = trial.manifest(STATEFUL_SET);
    let spec = &mut manifest["spec"]["template"]["spec"];
    let (mut second, mut sidecar) = (spec["containers"][0].clone(), spec["containers"][0].clone());
    (second["name"], second["image"]) = (json!("second"), json!("other:1"));
    (sidecar["name"], sidecar["restartPolicy"]) = (json!("sidecar"), json!("Always"));
    spec["containers"].as_array_mut().unwrap().push(second);
    let init = json!({ "name": "init", "image": "init:1", "command": ["sh", "-c", "echo $POD >>/record"] });
    spec["initContainers"] = json!([sidecar, init]);
    let old = trial.run(manifest).await;
    let starts = || ["app", "second", "sidecar", "init"].map(|it| trial.starts(&old, it));

    trial.signal(&old, "second", Signal::KILL);
    until("it runs again", async || starts() == [1, 2, 1, 1]).await;
    trial.signal(&old, FIRST_GUARD, Signal::KILL);
    until("the guard's containers run again", async || starts() == [2, 2, 2, 1]).await;
    trial.assert_runs_on(&old).await;
    assert_eq!(starts(), [2, 2, 2, 1]);

    trial.runtime.set_cut(node_of(&old).unwrap(), true);
    let new = trial.next_pod(Some(&old)).await;
    trial.record.until_written(&new, PERMIT / 8).await;
    trial.record.assert_in_turn(&[&old, &new]);
}

#[tokio::test]
async fn a_node_that_is_lost_while_a_container_may_be_starting_is_waited_for() {
    let trial = Trial::new().await;
    let mut manifest = trial.manifest(DEPLOYMENT);
    let spec = &mut manifest["spec"]["template"]["spec"];
    spec["initContainers"] = json!([spec["containers"][0]]);
    spec["initContainers"][0]["name"] = json!("init");
    trial.fixture.create(manifest).await;
    let is_starting = |pod: &&Pod| permit_of(pod)["guards"]["0"]["stage"] == "starting";
    let starting = |seen: &Seen| seen.pods("web").into_iter().find(is_starting).cloned();
    let old = trial.fixture.watcher.until("a pod starts", starting).await;
    trial.record.until_written(&old, PERMIT / 8).await;

    trial.runtime.set_cut(node_of(&old).unwrap(), true);
    trial.until_container(&old, "init", "is dead, and stays so", |it| it.refusals > 30).await;
    let pods = trial.fixture.pods.list(&Default::default()).await.unwrap().items;
    assert_eq!(Vec::from_iter(pods.iter().map(|it| permit_of(it)["state"].take())), ["granted"]);
    trial.runtime.set_cut(node_of(&old).unwrap(), false);
    trial.until_container(&old, "init", "runs again", |it| it.starts == 2).await;
}
