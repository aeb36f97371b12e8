//! Which namespaces and clusters a controller concerns itself with.

use std::sync::Arc;

use testkit::cluster::{CONTROLLER, Cluster, TENANT};
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, workload};

#[tokio::test]
async fn named_namespaces_need_only_role_bindings_and_a_forbidden_one_holds_up_no_other() {
    let [first, second, forbidden, unnamed] =
        [Fixture::new().await, Fixture::new().await, Fixture::new().await, Fixture::new().await];
    for fixture in [&first, &second, &forbidden, &unnamed] {
        fixture.create(workload(DEPLOYMENT, "job", "scale", 0)).await;
    }
    let bind = ["create", "rolebinding", "redleader", "--clusterrole=redleader", "--user", TENANT];
    for fixture in [&first, &second, &unnamed] {
        fixture.kubectl(&bind).await;
    }
    let mut command = first.command("a", &first.cluster.kubeconfig(TENANT));
    command.arg(format!("--namespace={},{}", first.namespace, second.namespace));
    let controller = Controller::start(command.args(["--namespace", &forbidden.namespace])).await;

    first.until_replicas(DEPLOYMENT, "job", 1).await;
    second.until_replicas(DEPLOYMENT, "job", 1).await;
    assert_eq!(controller.json("/readyz").await["caches_filled"], false);
    assert_eq!(controller.status("/readyz").await, 503);
    assert!(controller.process.log().contains("is forbidden"));

    forbidden.kubectl(&bind).await;
    forbidden.until_replicas(DEPLOYMENT, "job", 1).await;
    controller.until_status("/readyz", 200).await;
    assert_eq!(controller.status(&unnamed.route("job")).await, 404);
    assert_eq!(unnamed.get(DEPLOYMENT, "job").await["spec"]["replicas"], 0);
}

#[tokio::test]
async fn all_namespaces_are_watched_by_default_and_a_second_cluster_on_the_prefix_gets_a_conflict()
{
    let own_cluster = Arc::new(Cluster::start().await);
    let there = Fixture::new().await;
    let here = Fixture::on(own_cluster.clone(), &there.namespace).await;
    let next_door = Fixture::on(own_cluster.clone(), "next-door").await;
    for fixture in [&here, &next_door, &there] {
        fixture.create(workload(DEPLOYMENT, "job", "scale", 0)).await;
    }
    let first =
        Controller::start(&mut here.command("first", &own_cluster.kubeconfig(CONTROLLER))).await;
    here.until_replicas(DEPLOYMENT, "job", 1).await;
    next_door.until_replicas(DEPLOYMENT, "job", 1).await;

    let second = here.controller_with("second", &there.cluster.kubeconfig(CONTROLLER)).await;
    let note = there.until_event("job", "Conflict", "in another cluster").await;
    assert!(note.contains("\"first\"") && note.contains("--prefix"), "{note}");
    assert_eq!(there.get(DEPLOYMENT, "job").await["spec"]["replicas"], 0);
    let held_elsewhere = there.series("redleader_held_by_other_cluster", "job");
    assert_eq!(second.metric(&held_elsewhere).await, Some(1.0));
    assert_eq!(first.metric(&held_elsewhere).await, Some(0.0));

    drop(second);
    let mut command = here.command("second", &there.cluster.kubeconfig(CONTROLLER));
    let _second =
        Controller::start(command.args(["--prefix=there", "--namespace", &there.namespace])).await;
    there.until_replicas(DEPLOYMENT, "job", 1).await;
}

#[tokio::test]
async fn a_workload_that_is_made_anew_is_not_taken_for_a_second_cluster() {
    let (fixture, controllers, old) = Fixture::with_web().await;
    fixture.kubectl(&["delete", DEPLOYMENT, "web"]).await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 3)).await;
    fixture.watcher.successor("web", &old).await;
    fixture.watcher.settled("web", 3).await;

    let leader = if controllers[0].status("/leader").await == 200 {
        &controllers[0]
    } else {
        &controllers[1]
    };
    leader.outlast_renewals(9).await;
    assert_eq!(fixture.events("web", "Conflict").await, [""; 0]);
    fixture.watcher.assert_never_two_active().await;
}
