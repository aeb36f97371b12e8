//! `--endpoint-slices`.

use axum::http::Method;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::Api;
use kube::api::{DeleteParams, ListParams};
use serde_json::{Value, json};

use testkit::api_proxy::{ApiProxy, Call, Intercept};
use testkit::cluster::{CONTROLLER, Cluster};
use testkit::controller::Controller;
use testkit::fixture::{Fixture, STATEFUL_SET, annotations, labels, service, workload};
use testkit::kubelet::{IS_STUCK, ON_NODES, SERVES};
use testkit::slice_watcher::SliceWatcher;
use testkit::wait::{until, until_some};

const FLAG: &str = "--endpoint-slices";

fn web(replicas: u32) -> Value {
    let mut manifest = workload(STATEFUL_SET, "web", "label", replicas);
    manifest["spec"]["podManagementPolicy"] = json!("Parallel");
    manifest["spec"]["template"]["spec"]["containers"][0]["ports"] =
        json!([{ "name": "http", "containerPort": 8080 }]);
    manifest
}

/// `web-0` is active, and the Service `web` leads to it.
async fn start() -> (Fixture, Controller, ApiProxy, SliceWatcher) {
    let fixture = Fixture::new().await;
    fixture.create(service("web")).await;
    fixture.create(web(1)).await;
    let proxy = ApiProxy::start(fixture.cluster.client(CONTROLLER).await).await;
    let controller = fixture.controller_as("a", proxy.kubeconfig.path(), &[FLAG]).await;
    let slices = SliceWatcher::start(&fixture.kube, &fixture.namespace, "web");
    slices.until_only("web-0").await;
    fixture.patch(STATEFUL_SET, "web", json!({ "spec": { "replicas": 3 } })).await;
    fixture.watcher.settled("web", 3).await;
    (fixture, controller, proxy, slices)
}

async fn list(fixture: &Fixture) -> Vec<Value> {
    let api = Api::<EndpointSlice>::namespaced(fixture.kube.clone(), &fixture.namespace);
    api.list(&ListParams::default()).await.unwrap().iter().map(|slice| json!(slice)).collect()
}

async fn activate(fixture: &Fixture, pod: &str) {
    fixture.patch_pod(pod, annotations("redleader.io/activate", Some("true"))).await;
}

/// Returns once the new leader has written to the slice.
async fn take_over_with_web_1_unready(fixture: &Fixture) -> Controller {
    let before = list(fixture).await;
    fixture.set_ready("web-1", false).await;
    let new_leader = fixture.flagged_controller("b", &[FLAG]).await;
    until("the new leader has written", async || list(fixture).await != before).await;
    new_leader
}

fn writes_a_slice(call: &Call) -> bool {
    call.method != Method::GET && call.uri.contains("/endpointslices")
}

#[tokio::test]
async fn each_move_is_one_write_and_the_label_is_kept() {
    let (fixture, controller, proxy, slices) = start().await;
    let writes = || proxy.calls().iter().filter(|call| writes_a_slice(call)).count();
    let before = writes();
    activate(&fixture, "web-2").await;
    slices.until_only("web-2").await;
    fixture.set_ready("web-2", false).await;
    slices.until_only("web-0").await;
    // Ages are whole seconds, so a new web-0 could tie with web-1 and win by its name.
    fixture.patch_pod("web-0", annotations(IS_STUCK, Some(""))).await;
    fixture.pods.delete("web-0", &DeleteParams::default()).await.unwrap();
    slices.until_only("web-1").await;
    fixture.patch_pod("web-0", annotations(IS_STUCK, None)).await;
    assert_eq!(fixture.watcher.settled("web", 3).await.name, "web-1");
    controller.outlast_renewals(2).await;
    assert_eq!(writes() - before, 3);
    slices.assert_always_one();

    for pod in ["web-0", "web-1"] {
        fixture.set_ready(pod, false).await;
    }
    slices.until("no pod gets traffic", <[_]>::is_empty).await;
}

#[tokio::test]
async fn traffic_follows_a_pod_that_is_replaced_under_the_same_name() {
    let (fixture, _controller, _proxy, _) = start().await;
    let old = fixture.watcher.settled("web", 3).await;
    for pod in ["web-1", "web-2"] {
        fixture.set_ready(pod, false).await;
    }
    fixture.pods.delete("web-0", &DeleteParams::default()).await.unwrap();
    let new = fixture.watcher.successor("web", &old).await;
    let endpoint = until_some("the slice has the new pod", async || {
        let endpoint = list(&fixture).await.first()?["endpoints"][0].clone();
        (endpoint["targetRef"]["uid"] == new.uid).then_some(endpoint)
    })
    .await;
    let pod = json!(fixture.pods.get("web-0").await.unwrap());
    assert_eq!(endpoint["addresses"], json!([pod["status"]["podIP"]]));
}

#[tokio::test]
async fn named_ports_and_both_families_work_and_follow_the_service() {
    let (fixture, _controller, _proxy, _) = start().await;
    let ports = json!([
        { "name": "web", "port": 80, "targetPort": "http", "appProtocol": "http" },
        { "name": "dns", "port": 53, "targetPort": 5353, "protocol": "UDP" },
        { "name": "typo", "port": 81, "targetPort": "htpp" },
    ]);
    let patch = json!({ "spec": { "ipFamilyPolicy": "RequireDualStack", "ports": ports } });
    fixture.kubectl(&["patch", "service", "web", "--type=merge", "-p", &patch.to_string()]).await;
    fixture.until_event("web", "SettingIgnored", "Port 81 of Service web has no endpoint").await;
    let expected = json!([
        { "name": "web", "port": 8080, "protocol": "TCP", "appProtocol": "http" },
        { "name": "dns", "port": 5353, "protocol": "UDP" },
    ]);
    let slices = until_some("both slices have the ports", async || {
        Some(list(&fixture).await)
            .filter(|all| all.iter().filter(|it| it["ports"] == expected).count() == 2)
    })
    .await;
    let pod = json!(fixture.pods.get("web-0").await.unwrap());
    for (index, family) in ["IPv4", "IPv6"].into_iter().enumerate() {
        let [endpoint] = &slices[index]["endpoints"].as_array().unwrap()[..] else { panic!("one") };
        assert_eq!(slices[index]["addressType"], family);
        assert_eq!(endpoint["addresses"], json!([pod["status"]["podIPs"][index]["ip"]]));
        assert_eq!(endpoint["nodeName"], pod["spec"]["nodeName"]);
    }
}

/// The new leader wants the pod that the slice has already, so only the token makes it write.
#[tokio::test]
async fn a_write_from_an_old_term_fails() {
    let (fixture, mut old_leader, proxy, slices) = start().await;
    let intercepted = proxy.intercept(Intercept::Request, writes_a_slice);
    activate(&fixture, "web-1").await;
    let intercepted = intercepted.await;
    old_leader.process.kill();

    let _new_leader = take_over_with_web_1_unready(&fixture).await;
    assert_eq!(intercepted.let_through().await, 409);
    assert_eq!(slices.states().len(), 1);
}

#[tokio::test]
async fn an_old_term_cannot_fill_a_slice_that_should_stay_empty() {
    let (fixture, mut old_leader, proxy, slices) = start().await;
    for pod in ["web-2", "web-1", "web-0"] {
        fixture.set_ready(pod, false).await;
    }
    slices.until("no pod gets traffic", <[_]>::is_empty).await;
    let intercepted = proxy
        .intercept(Intercept::Request, |call| writes_a_slice(call) && call.body.contains("web-1"));
    fixture.set_ready("web-1", true).await;
    let intercepted = intercepted.await;
    old_leader.process.kill();

    let _new_leader = take_over_with_web_1_unready(&fixture).await;
    assert_eq!(intercepted.let_through().await, 409);
}

#[tokio::test]
async fn a_slice_is_mended_outlasts_an_orphaning_and_goes_when_either_label_does() {
    let (fixture, controller, _proxy, slices) = start().await;
    fixture.kubectl(&["delete", "endpointslices", "--all", "--wait=false"]).await;
    until("it is back", async || slices.states().len() == 3).await;

    fixture.kubectl(&["delete", "statefulset", "web", "--cascade=orphan"]).await;
    controller.outlast_renewals(2).await;
    fixture.create(web(3)).await;
    activate(&fixture, "web-1").await;
    slices.until_only("web-1").await;
    assert_eq!(slices.states().len(), 4);

    fixture.kubectl(&["label", "service", "web", "redleader.io/election-"]).await;
    until("it is gone", async || list(&fixture).await.is_empty()).await;
    fixture.kubectl(&["label", "service", "web", "redleader.io/election=web"]).await;
    slices.until_only("web-1").await;
    fixture.patch(STATEFUL_SET, "web", labels("redleader.io/election", None)).await;
    until("it is gone", async || list(&fixture).await.is_empty()).await;
    controller.until_status(&fixture.route("web"), 404).await;
}

#[tokio::test]
async fn a_refused_slice_or_a_selector_gets_an_event_and_holds_up_no_label() {
    let fixture = Fixture::new().await;
    let (mut manifest, mut selecting) = (web(2), service("web"));
    // A slice takes no loopback address.
    manifest["spec"]["template"]["metadata"]["annotations"] = json!({ SERVES: "" });
    selecting["metadata"]["name"] = json!("all");
    selecting["spec"]["selector"] = json!({ "app": "web" });
    for manifest in [manifest, selecting, service("web")] {
        fixture.create(manifest).await;
    }
    let _controller = fixture.flagged_controller("a", &[FLAG]).await;
    fixture.until_event("web", "WriteRefused", "loopback").await;
    fixture.until_event("web", "SettingIgnored", "Service all has a selector").await;
    let first = fixture.watcher.settled("web", 2).await;
    fixture.set_ready(&first.name, false).await;
    fixture.watcher.successor("web", &first).await;
    assert!(!json!(list(&fixture).await).to_string().contains(r#"service-name":"all"#));
}

#[tokio::test]
async fn without_the_flags_it_asks_for_no_service_slice_or_node() {
    let (_fixture, _controller, proxy, _) = Fixture::with_proxied_web().await;
    let is_optional = |call: &Call| {
        ["/services", "/endpointslices", "/nodes"].iter().any(|it| call.uri.contains(it))
    };
    assert!(!proxy.calls().iter().any(is_optional));
}

#[tokio::test]
async fn the_manuals_commands_convert_a_service_that_has_a_selector() {
    let mut cluster = Cluster::start().await;
    cluster.restart_manager(&["--controllers=endpoint,endpointslice,endpointslicemirroring"]);
    let fixture = Fixture::on(cluster.into(), "apps").await;
    let mut selecting = service("shop");
    selecting["metadata"]["labels"].take();
    selecting["spec"]["selector"] = json!({ "app": "shop", "redleader.io/role": "active" });
    fixture.create(selecting).await;
    // Kubernetes lists only pods whose Node is there.
    fixture.add_nodes(&["a"]).await;
    let mut manifest = workload(STATEFUL_SET, "shop", "label", 2);
    manifest["spec"]["template"]["metadata"]["annotations"] = json!({ ON_NODES: "" });
    fixture.create(manifest).await;
    let _controller = fixture.flagged_controller("a", &[FLAG]).await;
    let slices = SliceWatcher::start(&fixture.kube, "apps", "shop");
    slices.until_only("shop-0").await;
    fixture.watcher.settled("shop", 2).await;

    let (_, manual) = include_str!("../../docs/warm-standbys.md").split_once("To convert").unwrap();
    for line in manual.lines().filter_map(|line| line.strip_prefix("kubectl ")) {
        let (words, quoted) = line.split_once(" '").unwrap_or((line, ""));
        let words: Vec<_> = words.split(' ').chain(quoted.strip_suffix('\'')).collect();
        fixture.kubectl(&words).await;
    }
    activate(&fixture, "shop-1").await;
    slices.until_only("shop-1").await;
    until("only our slice is left", async || list(&fixture).await.len() == 1).await;
    assert!(slices.states().iter().all(|(_, pods)| !pods.is_empty()));
}

#[tokio::test]
async fn an_address_leaves_with_its_pod_while_nobody_leads_and_while_no_controller_runs() {
    let (fixture, controller, _proxy, slices) = start().await;
    fixture.redis.iter().for_each(|server| server.freeze());
    controller.until_status(&fixture.route("web"), 503).await;
    // The pod stays in the API server, and its address is free.
    fixture.kubelet.complete("web-0").await;
    slices.until("no pod gets traffic", <[_]>::is_empty).await;

    fixture.redis.iter().for_each(|server| server.thaw());
    slices.until("a pod gets traffic", |pods| pods.len() == 1).await;
    drop(controller);
    fixture.kubectl(&["delete", "pod", &slices.states().pop().unwrap().1[0]]).await;
    slices.until("no pod gets traffic", <[_]>::is_empty).await;
}
