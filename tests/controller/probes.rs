//! `redleader.io/probe-timeout`. Kubernetes calls every pod here Ready throughout.

use serde_json::{Value, json};

use testkit::app::{APP_PORT, App, Behaviour};
use testkit::cluster::CONTROLLER;
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, probed, workload};
use testkit::pod_watcher::Active;
use testkit::process::limited;
use testkit::runbook::Runbook;

/// Long enough that a busy machine moves nothing.
const TIMEOUT: &str = "2s";
const PROBES_PER_TIMEOUT: usize = 3;

fn http() -> Value {
    json!({ "httpGet": { "port": APP_PORT } })
}

/// `web-0` is active.
async fn start(probe: Value) -> (Fixture, Controller, Active) {
    let fixture = Fixture::new().await;
    fixture.create(probed(workload(STATEFUL_SET, "web", "label", 3), TIMEOUT, probe)).await;
    fixture.until_running("web", 3).await;
    let controller = fixture.controller("a").await;
    let active = fixture.watcher.settled("web", 3).await;
    assert_eq!(active.name, "web-0");
    (fixture, controller, active)
}

#[tokio::test]
async fn a_silent_pod_is_replaced_by_a_standby_that_answers() {
    let (fixture, _controller, first) = start(http()).await;
    fixture.kubelet.app("web-0").set(Behaviour::Hangs);
    fixture.kubelet.app("web-1").set(Behaviour::Hangs);
    assert_eq!(fixture.watcher.successor("web", &first).await.name, "web-2");
    fixture.until_event("web", "Demoted", "stopped answering its readiness probe").await;
    assert_eq!(fixture.events("web", "SettingIgnored").await, [""; 0]);
    fixture.watcher.assert_never_two_active().await;
}

#[tokio::test]
async fn a_tcp_probe_notices_a_listener_that_has_gone() {
    let (fixture, _controller, first) = start(json!({ "tcpSocket": { "port": "http" } })).await;
    fixture.kubelet.app("web-0").outlast_probes(2 * PROBES_PER_TIMEOUT).await;
    assert_eq!(fixture.watcher.settled("web", 3).await, first);
    fixture.kubelet.app("web-0").stop_listening();
    assert_eq!(fixture.watcher.successor("web", &first).await.name, "web-1");
}

#[tokio::test]
async fn if_none_answers_nothing_moves_and_it_says_so() {
    let (fixture, controller, first) = start(http()).await;
    let apps = ["web-2", "web-1", "web-0"].map(|pod| fixture.kubelet.app(pod));
    let (versions, failing) =
        (fixture.watcher.versions().await, fixture.series("redleader_probe_failing", "web"));
    apps.iter().for_each(|app| app.set(Behaviour::Answers(503)));
    fixture
        .until_event(
            "web",
            "ProbeFailing",
            "web-0 does not answer its readiness probe: it answered 503",
        )
        .await;
    controller.until_metric(&failing, 1.0).await;
    let runbook = Runbook::in_cluster(&fixture.redis, &fixture, "web");
    assert!(runbook.follow("RedleaderProbeFailing").await.contains("it answered 503"));
    apps[0].outlast_probes(PROBES_PER_TIMEOUT).await;

    apps.iter().rev().for_each(|app| app.set(Behaviour::Answers(200)));
    controller.until_metric(&failing, 0.0).await;
    assert_eq!(fixture.watcher.settled("web", 3).await, first);
    assert_eq!(fixture.watcher.versions().await, versions);
}

#[tokio::test]
async fn a_standby_controller_knows_of_the_silence_before_it_leads() {
    let (fixture, mut leader, first) = start(http()).await;
    let standby = fixture.controller("b").await;
    fixture.until_leads(&leader, &standby).await;
    leader.process.kill();
    fixture.redis.iter().for_each(|server| server.freeze());
    fixture.kubelet.app("web-0").set(Behaviour::Hangs);
    standby.until_metric(&fixture.series("redleader_probe_failing", "web"), 1.0).await;
    assert_eq!(standby.count_logged("elected"), 0);

    fixture.redis.iter().for_each(|server| server.thaw());
    assert_eq!(fixture.watcher.successor("web", &first).await.name, "web-1");
}

#[tokio::test]
async fn a_probe_is_sent_as_written_but_only_to_the_pod() {
    let other = App::start().await;
    let headers = json!([{ "name": "Host", "value": "shop.example.com" }, { "name": "X-Key", "value": "hunter2" }]);
    let get = json!({ "host": other.address.ip(), "port": "http", "path": "is up?a=1", "httpHeaders": headers });
    let (fixture, controller, first) = start(json!({ "httpGet": get })).await;
    let app = fixture.kubelet.app("web-0");
    app.set(Behaviour::RedirectsTo(other.address));
    app.outlast_probes(2 * PROBES_PER_TIMEOUT).await;

    let request = app.last_request();
    for line in ["GET /is%20up?a=1 HTTP/1.1", "host: shop.example.com", "x-key: hunter2"] {
        assert!(request.lines().any(|it| it == line), "{request}");
    }
    assert_eq!(fixture.watcher.settled("web", 3).await, first);
    assert_eq!(other.connections(), 0);
    assert!(!controller.process.log().contains("hunter2"));
}

/// The API server stands in for a pod with a certificate that we do not trust.
#[tokio::test]
async fn an_https_probe_takes_any_certificate() {
    let fixture = Fixture::new().await;
    let get = json!({ "scheme": "HTTPS", "port": fixture.cluster.api_port(), "path": "/apis" });
    let mut manifest =
        probed(workload(STATEFUL_SET, "web", "label", 1), TIMEOUT, json!({ "httpGet": get }));
    manifest["spec"]["template"]["metadata"]["annotations"].take();
    fixture.create(manifest).await;
    fixture.until_running("web", 1).await;
    let status = json!({ "status": { "podIP": "127.0.0.1", "podIPs": [{ "ip": "127.0.0.1" }] } })
        .to_string();
    fixture
        .kubectl(&["patch", "pod", "web-0", "--subresource=status", "--type=merge", "-p", &status])
        .await;
    let _controller = fixture.controller("a").await;
    fixture.until_event("web", "ProbeFailing", "it answered 403").await;
}

#[tokio::test]
async fn an_exec_or_grpc_probe_gets_an_event_and_readiness_still_counts() {
    let fixture = Fixture::new().await;
    let _controller = fixture.controller("a").await;
    for (name, probe, words) in [
        ("exec", json!({ "exec": { "command": ["true"] } }), "is an exec probe"),
        ("grpc", json!({ "grpc": { "port": APP_PORT } }), "is a gRPC probe"),
    ] {
        fixture.create(probed(workload(DEPLOYMENT, name, "label", 2), TIMEOUT, probe)).await;
        let note = fixture.until_event(name, "SettingIgnored", words).await;
        assert!(note.contains("container app") && note.contains("httpGet or tcpSocket"), "{note}");
        let first = fixture.watcher.settled(name, 2).await;
        fixture.set_ready(&first.name, false).await;
        fixture.watcher.successor(name, &first).await;
        assert_eq!(fixture.kubelet.app(&first.name).connections(), 0);
    }
}

#[tokio::test]
async fn pods_that_hang_hold_a_few_descriptors_each_and_leave_enough_for_the_routes() {
    const PODS: usize = 24;
    let fixture = Fixture::new().await;
    let names = Vec::from_iter((0..PODS).map(|it| format!("web{it}")));
    for name in &names {
        let mut manifest = probed(workload(STATEFUL_SET, name, "label", 1), "5m", http());
        let second = json!({ "name": "second", "image": "app:1", "readinessProbe": http() });
        manifest["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(second);
        fixture.create(manifest).await;
    }
    let start = async |identity, most_files: usize| {
        let mut inner = fixture.command(identity, &fixture.cluster.kubeconfig(CONTROLLER));
        inner.args(["--namespace", &fixture.namespace]);
        Controller::start(&mut limited(&format!("--nofile={most_files}"), &inner)).await
    };
    let roomy = start("roomy", 1024).await;
    for name in &names {
        fixture.watcher.settled(name, 1).await;
    }
    let apps = Vec::from_iter(names.iter().map(|it| fixture.kubelet.app(&format!("{it}-0"))));
    let count = || roomy.process.count_descriptors();
    let before = count();
    apps.iter().for_each(|app| app.set(Behaviour::Hangs));
    apps[0].outlast_probes(2 * 5).await;
    assert!(count() <= before + 2 * 3 * PODS, "from {before} to {}", count());

    let tight = start("tight", 2 * (2 * PODS - 2)).await;
    tight.process.until_logged("raise the limit on open files").await;
    assert_eq!(tight.status("/healthz").await, 200);
}
