//! The next pod does not start until the last has ended.

use std::time::Duration;

use futures_util::future::join_all;
use kube::ResourceExt;
use kube::api::{DeleteParams, EvictParams, ListParams};
use serde_json::{Value, json};
use testkit::kubelet::IS_STUCK;
use testkit::wait::until;

use super::{delete_by_force, evict, image, is_stamped, kubectl, make_stuck};
use testkit::api_proxy::{ApiProxy, Intercept};
use testkit::cluster::CONTROLLER;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, annotations, labels};
use testkit::gate::{labelled, until_gating, webhook_flag};
use testkit::pod_watcher::{STAMP, is_gated, is_running, label};
use testkit::setting::setting;

fn replicas(count: u32) -> Value {
    json!({ "spec": { "replicas": count } })
}

/// Each kind, with each way in which it can roll out.
fn shapes(fixture: &Fixture) -> [(&'static str, &'static str, Value); 5] {
    let rolling = |surge: u32, unavailable: u32| json!({ "rollingUpdate": { "maxSurge": surge, "maxUnavailable": unavailable } });
    [
        (DEPLOYMENT, "surges", "strategy", rolling(1, 0)),
        (DEPLOYMENT, "dips", "strategy", rolling(0, 1)),
        (DEPLOYMENT, "recreates", "strategy", json!({ "type": "Recreate" })),
        (STATEFUL_SET, "ordered", "podManagementPolicy", json!("OrderedReady")),
        (STATEFUL_SET, "parallel", "podManagementPolicy", json!("Parallel")),
    ]
    .map(|(kind, name, field, value)| {
        let mut manifest = fixture.plain(kind, name);
        manifest["spec"][field] = value;
        (kind, name, manifest)
    })
}

#[tokio::test]
async fn only_a_generation_s_first_lift_makes_the_api_server_read_the_namespace_from_etcd() {
    let fixture = Fixture::with_scheduler().await;
    let proxy = ApiProxy::start(fixture.cluster.client(CONTROLLER).await).await;
    let controller = fixture.controller_as("a", proxy.kubeconfig.path(), &[&webhook_flag()]).await;
    until_gating(&fixture.pods).await;
    let costly_lists = || {
        let lists = proxy.calls().into_iter().filter(|it| it.uri.contains("labelSelector"));
        lists.filter(|it| it.uri.contains("/pods?") && !it.uri.contains("NotOlderThan")).count()
    };
    fixture.create(fixture.singleton(DEPLOYMENT, "job")).await;
    let first = fixture.only_pod("job", None).await;
    fixture.until_rolled_out(DEPLOYMENT, "job").await;
    let before = costly_lists();
    evict(&fixture, &first).await;
    let second = fixture.only_pod("job", Some(&first)).await;
    assert_eq!(costly_lists(), before);
    // While a successor waits. A generation that is seen with only its running pod needs no such list.
    make_stuck(&fixture, &second).await;
    evict(&fixture, &second).await;
    fixture.gated_pod("job").await;
    let waits = format!("once Pod {} has ended", second.name_any());
    until("the controller sees the successor", async || {
        controller.get(&fixture.route("job")).await.1.contains(&waits)
    })
    .await;
    fixture.patch(DEPLOYMENT, "job", json!({ "spec": { "minReadySeconds": 1 } })).await;
    fixture.patch_pod(&second.name_any(), annotations(IS_STUCK, None)).await;
    fixture.only_pod("job", Some(&second)).await;
    assert!(costly_lists() > before);
}

#[tokio::test]
async fn one_label_holds_through_each_way_in_which_a_pod_is_replaced() {
    let fixture = &Fixture::with_scheduler().await;
    let _controllers = [fixture.gating_controller("a").await, fixture.gating_controller("b").await];
    let go_through = async |(kind, name, manifest): (&str, &str, Value), opts_in: bool| {
        fixture.create(manifest).await;
        let mut pod = fixture.only_pod(name, None).await;
        if opts_in {
            fixture.patch(kind, name, labels("redleader.io/election", Some(name))).await;
            pod = fixture.only_pod(name, Some(&pod)).await;
        }
        fixture.patch(kind, name, image(2)).await;
        fixture.until_rolled_out(kind, name).await;
        pod = fixture.only_pod(name, Some(&pod)).await;
        fixture.kubectl(&["rollout", "undo", kind, name]).await;
        fixture.until_rolled_out(kind, name).await;
        pod = fixture.only_pod(name, Some(&pod)).await;
        evict(fixture, &pod).await;
        pod = fixture.only_pod(name, Some(&pod)).await;
        delete_by_force(fixture, &pod).await;
        fixture.only_pod(name, Some(&pod)).await
    };
    let gated = shapes(fixture).map(async |shape| {
        let (kind, name, manifest) = shape.clone();
        let pod = go_through(shape, true).await;
        fixture.patch(kind, name, replicas(3)).await;
        fixture.until_replicas(kind, name, 1).await;
        assert_eq!(fixture.only_pod(name, None).await.uid(), pod.uid());

        // The manifest has no stamp, and the new workload does not own the old pod.
        kubectl(fixture, "replace --force", Some(&labelled(manifest))).await.success();
        fixture.only_pod(name, Some(&pod)).await;
        fixture.assert_never_two_ran(name).await;
        assert_eq!(fixture.kubelet.lifetimes(name).len(), 7, "{name}");
    });
    let twin = (DEPLOYMENT, "twin", fixture.plain(DEPLOYMENT, "twin"));
    tokio::join!(join_all(gated), go_through(twin, false));
    assert!(!fixture.kubelet.overlaps("twin").is_empty(), "the test could not fail");
}

/// `GATE_SEED` and `GATE_EVENTS` choose another run.
#[tokio::test]
async fn random_events_and_crashing_controllers_never_give_two_pods() {
    let fixture = &Fixture::with_scheduler().await;
    let mut controllers =
        [fixture.gating_controller("0").await, fixture.gating_controller("1").await];
    let shapes = shapes(fixture);
    for (_, name, manifest) in &shapes {
        fixture.create(labelled(manifest.clone())).await;
        fixture.only_pod(name, None).await;
    }
    let mut random = fastrand::Rng::with_seed(setting("GATE_SEED", 1));
    for event in 0..setting("GATE_EVENTS", 120) {
        let (kind, name, _) = &shapes[random.usize(..shapes.len())];
        let pods =
            fixture.pods.list(&ListParams::default().labels(&format!("app={name}"))).await.unwrap();
        let pod =
            pods.items.get(random.usize(..8) % pods.items.len().max(1)).map(ResourceExt::name_any);
        let pod = pod.unwrap_or_else(|| "none".to_owned());
        // Any of these may be refused: the pod is gone, or the webhook has just been killed.
        match random.u8(..16) {
            0..3 => {
                _ = kubectl(fixture, &format!("set image {kind}/{name} app=app:{event}"), None)
                    .await
            }
            3..5 => _ = kubectl(fixture, &format!("rollout undo {kind}/{name}"), None).await,
            5..8 => _ = fixture.pods.evict(&pod, &EvictParams::default()).await,
            8..10 => _ = fixture.pods.delete(&pod, &DeleteParams::default().grace_period(0)).await,
            10..14 => _ = fixture.patch(kind, name, replicas(random.u32(..4))).await,
            _ => {
                let slot = random.usize(..2);
                controllers[slot].process.kill();
                controllers[slot] = fixture.gating_controller(&slot.to_string()).await;
            }
        }
        // It only spreads the events over the steps of a replacement.
        tokio::time::sleep(Duration::from_millis(random.u64(..400))).await;
    }
    // A new leader has no pause for the replicas that were put back.
    drop(controllers);
    let _last = fixture.gating_controller("last").await;
    for (kind, name, _) in &shapes {
        fixture.until_replicas(kind, name, 1).await;
        fixture.until_rolled_out(kind, name).await;
        fixture.only_pod(name, None).await;
        fixture.assert_never_two_ran(name).await;
    }
}

#[tokio::test]
async fn a_lift_that_arrives_after_another_pod_s_fails() {
    let fixture = Fixture::with_scheduler().await;
    let webhook = fixture.gating_controller("a").await;
    fixture.create(fixture.singleton(DEPLOYMENT, "web")).await;
    let old = fixture.only_pod("web", None).await;
    make_stuck(&fixture, &old).await;
    fixture.patch(DEPLOYMENT, "web", image(2)).await;
    let second = fixture.gated_pod("web").await;
    fixture.until_event("web", "OldPodStopped", "to 0").await;

    let (late, proxy) = fixture.proxied_controller("late").await;
    late.until_status("/readyz", 200).await;
    let lift = proxy.intercept(Intercept::Request, |call| call.body.contains("schedulingGates"));
    webhook.process.freeze().await;
    fixture.patch_pod(&old.name_any(), annotations(IS_STUCK, None)).await;
    let lift = lift.await;
    late.process.freeze().await;

    // A pod of a newer revision, made by hand because the webhook is frozen.
    let sets = fixture.workloads("ReplicaSet");
    fixture.patch(DEPLOYMENT, "web", image(3)).await;
    until("the third ReplicaSet is made", async || {
        sets.list(&ListParams::default()).await.unwrap().items.len() == 3
    })
    .await;
    let third = sets.list(&ListParams::default()).await.unwrap().into_iter();
    let third = third
        .max_by_key(|set| set.annotations()["deployment.kubernetes.io/revision"].clone())
        .unwrap();
    let mut pod = third.data["spec"]["template"].clone();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) =
        (json!("v1"), json!("Pod"), json!("third"));
    pod["metadata"]["ownerReferences"] = json!([
        { "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": third.name_any(), "uid": third.uid(), "controller": true }
    ]);
    pod["metadata"]["annotations"]["stand-in/starts-unready"] = json!("");
    pod["spec"]["schedulingGates"] = json!([{ "name": "redleader.io/gate" }]);
    fixture.create(pod).await;
    let _other = fixture.controller("other").await;
    fixture.until_event("web", "GateLifted", "Pod third may start").await;

    assert_eq!(lift.let_through().await, 409);
    assert!(is_gated(&fixture.pods.get(&second.name_any()).await.unwrap()));
}

#[tokio::test]
async fn a_controller_that_missed_a_forced_delete_waits_for_the_grace_period() {
    let fixture = Fixture::with_scheduler().await;
    let first = fixture.gating_controller("a").await;
    let mut manifest = fixture.singleton(DEPLOYMENT, "web");
    manifest["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = json!(10);
    fixture.create(manifest).await;
    let old = fixture.only_pod("web", None).await;
    delete_by_force(&fixture, &old).await;
    fixture.gated_pod("web").await;
    drop(first);

    let _second = fixture.gating_controller("b").await;
    fixture.only_pod("web", Some(&old)).await;
    fixture.assert_never_two_ran("web").await;
}

#[tokio::test]
async fn the_first_gated_pod_waits_for_every_replica_that_ran_before_the_label() {
    let fixture = &Fixture::with_scheduler().await;
    let _controller = fixture.gating_controller("a").await;
    join_all(shapes(fixture).map(async |(kind, name, mut manifest)| {
        manifest["spec"]["replicas"] = json!(3);
        fixture.create(manifest).await;
        fixture.until_running(name, 3).await;
        fixture.patch(kind, name, labels("redleader.io/election", Some(name))).await;
        fixture.until_replicas(kind, name, 1).await;
        fixture.until_rolled_out(kind, name).await;
        assert!(label(&fixture.only_pod(name, None).await, STAMP).is_some());
        let [old @ .., new] = &fixture.kubelet.lifetimes(name)[..] else { panic!("none ran") };
        assert!(old.len() == 3 && !old.iter().any(|it| it.overlaps(new)), "{old:#?} {new:#?}");
    }))
    .await;
}

#[tokio::test]
async fn a_stateful_set_s_surplus_pod_does_not_keep_its_first_from_starting() {
    let fixture = Fixture::with_scheduler().await;
    let _controller = fixture.gating_controller("a").await;
    fixture.strand_a_surplus_pod(fixture.singleton(STATEFUL_SET, "db")).await;
    assert_eq!(fixture.only_pod("db", None).await.name_any(), "db-0");
}

#[tokio::test]
async fn a_pod_that_names_its_node_is_gated_and_runs_there_even_past_a_cordon() {
    let fixture = Fixture::with_scheduler().await;
    let _controller = fixture.gating_controller("a").await;
    let (mut manifest, node) =
        (fixture.singleton(DEPLOYMENT, "web"), format!("{}-1", fixture.namespace));
    manifest["spec"]["template"]["spec"]["nodeName"] = json!(node);
    fixture.kubectl(&["cordon", &node]).await;
    fixture.create(manifest).await;
    let old = fixture.only_pod("web", None).await;
    evict(&fixture, &old).await;
    assert_eq!(fixture.only_pod("web", Some(&old)).await.spec.unwrap().node_name, Some(node));
    fixture.assert_never_two_ran("web").await;
}

#[tokio::test]
async fn what_opted_in_before_the_webhook_restarts_once_unless_it_allows_overlap() {
    let fixture = Fixture::with_scheduler().await;
    fixture
        .create(testkit::fixture::with(fixture.singleton(DEPLOYMENT, "later"), "overlap", "allow"))
        .await;
    fixture.create(fixture.singleton(DEPLOYMENT, "web")).await;
    let (old, later) = (fixture.only_pod("web", None).await, fixture.only_pod("later", None).await);
    let controller = fixture.gating_controller("a").await;
    assert!(is_running(&fixture.only_pod("web", Some(&old)).await));
    controller.until_status(&fixture.route("later"), 200).await;
    controller.outlast_renewals(2).await;
    assert!(!is_stamped(&fixture, DEPLOYMENT, "later").await);

    fixture.patch(DEPLOYMENT, "later", annotations("redleader.io/overlap", None)).await;
    fixture.only_pod("later", Some(&later)).await;
    for name in ["web", "later"] {
        fixture.assert_never_two_ran(name).await;
        assert_eq!(fixture.kubelet.lifetimes(name).len(), 2);
    }
}
