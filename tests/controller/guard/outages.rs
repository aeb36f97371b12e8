//! What must not stop a guarded app.

use kube::ResourceExt;
use rustix::process::Signal;

use super::{PERMIT, Trial};
use testkit::api_proxy::ApiProxy;
use testkit::cluster::CONTROLLER;
use testkit::controller::redleader;
use testkit::fixture::{DEPLOYMENT, annotations};
use testkit::guard::{FIRST_GUARD, guard_flags};
use testkit::process::Outcome;
use testkit::redis_server::Redis;
use testkit::runtime::node_of;
use testkit::wait::until;

#[tokio::test]
async fn the_app_outlasts_redis_and_then_the_api_server_and_idle_costs_no_write() {
    let mut trial = Trial::new().await;
    let pod = trial.run(trial.manifest(DEPLOYMENT)).await;
    let proxy = ApiProxy::start(trial.fixture.cluster.client(CONTROLLER).await).await;
    trial.controllers.clear();
    let flags = trial.flags.each_ref().map(String::as_str);
    trial.controllers.push(trial.fixture.controller_as("b", proxy.kubeconfig.path(), &flags).await);
    trial.assert_runs_on(&pod).await;

    trial.fixture.redis.iter().for_each(Redis::freeze);
    trial.assert_runs_on(&pod).await;
    trial.fixture.redis.iter().for_each(Redis::thaw);
    trial.controllers[0].until_servers_settled().await;
    until("a whole permit costs no write", async || {
        let before = proxy.writes().len();
        trial.record.until_written(&pod, PERMIT).await;
        proxy.writes().len() == before
    })
    .await;

    proxy.set_cut(true);
    trial.controllers[0].until_status("/readyz", 503).await;
    trial.assert_runs_on(&pod).await;
    assert_eq!(trial.starts(&pod, "app"), 1);

    // Two faults stop it, and it starts again where it was.
    trial.fixture.redis.iter().for_each(Redis::freeze);
    trial.until_container(&pod, "app", "is stopped", |it| it.refusals > 0).await;
    proxy.set_cut(false);
    trial.until_container(&pod, "app", "runs again", |it| it.starts == 2).await;
    trial.record.assert_in_turn(&[&pod]);
}

#[tokio::test]
async fn the_app_outlasts_the_loss_of_a_controller_and_the_replacement_of_all() {
    let mut trial = Trial::new().await;
    let pod = trial.run(trial.unrelayed()).await;
    // Its kubelet hears nothing, so only an answer can tell it of the second controller.
    trial.runtime.set_cut(node_of(&pod).unwrap(), true);
    trial.controllers.push(trial.fixture.guarding_controller("b", &guard_flags()).await);
    trial.record.until_written(&pod, PERMIT).await;
    trial.controllers[0].process.freeze().await;
    trial.assert_runs_on(&pod).await;

    // Now only its kubelet can.
    trial.runtime.set_cut(node_of(&pod).unwrap(), false);
    trial.controllers.clear();
    trial.controllers.push(trial.fixture.guarding_controller("c", &guard_flags()).await);
    trial.assert_runs_on(&pod).await;
    assert_eq!(trial.starts(&pod, "app"), 1);
}

#[tokio::test]
async fn a_controller_with_other_servers_takes_no_running_pod_for_lost_and_can_take_it_over() {
    let mut trial = Trial::new().await;
    let old = trial.run(trial.manifest(DEPLOYMENT)).await;
    let others = Redis::start_many(3).await;
    let _first = std::mem::replace(&mut trial.fixture.redis, others);
    trial.controllers.push(trial.fixture.guarding_controller("b", &guard_flags()).await);
    trial.controllers[1].until_servers_settled().await;
    trial.assert_runs_on(&old).await;
    trial.controllers.remove(0);
    trial.assert_runs_on(&old).await;
    trial.runtime.set_cut(node_of(&old).unwrap(), true);
    let new = trial.next_pod(Some(&old)).await;
    trial.record.assert_in_turn(&[&old, &new]);
}

#[tokio::test]
async fn after_the_uninstall_the_app_runs_and_restarts_with_no_controller_and_no_guard() {
    let mut trial = Trial::new().await;
    let pod = trial.run(trial.manifest(DEPLOYMENT)).await;
    trial.controllers.clear();
    let mut ungate = redleader();
    ungate.env("KUBECONFIG", trial.fixture.cluster.kubeconfig(CONTROLLER));
    ungate.args(["ungate", "--namespace", &trial.fixture.namespace]).args(&trial.flags);
    let said = Outcome::of(ungate).await.success();
    assert!(said.contains(&format!(
        "Switched off the guard of Pod {}/{}.",
        trial.fixture.namespace,
        pod.name_any()
    )));
    trial.assert_runs_on(&pod).await;
    trial.signal(&pod, FIRST_GUARD, Signal::KILL);
    trial.until_container(&pod, FIRST_GUARD, "runs again", |it| it.starts == 2).await;
    trial.record.until_written(&pod, PERMIT / 8).await;
    assert_eq!(trial.starts(&pod, "app"), 1);
    trial.signal(&pod, "app", Signal::KILL);
    trial.until_container(&pod, "app", "runs again", |it| it.starts == 2).await;
}

#[tokio::test]
async fn an_opt_out_leaves_a_pod_with_no_guard() {
    let without_label =
        serde_json::json!({ "metadata": { "labels": { "redleader.io/election": null } } });
    let opt_out = async |patch, stays_gated: bool| {
        let trial = Trial::new().await;
        let old = trial.run(trial.manifest(DEPLOYMENT)).await;
        trial.fixture.patch(DEPLOYMENT, "web", patch).await;
        let new = trial.fixture.only_pod("web", Some(&old)).await;
        assert_eq!(new.spec.as_ref().unwrap().init_containers, None);
        trial.record.until_written(&new, PERMIT / 8).await;
        if stays_gated {
            trial.record.assert_in_turn(&[&old, &new]);
        }
    };
    tokio::join!(
        opt_out(annotations("redleader.io/guard", None), true),
        opt_out(without_label, false)
    );
}
