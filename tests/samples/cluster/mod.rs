//! The manifests.

mod deployment;
mod dns;

use tempfile::NamedTempFile;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::sync::watch;

use deployment::Deployment;
use testkit::app::APP_PORT;
use testkit::cluster::sample;
use testkit::fixture::{DEPLOYMENT, Fixture};
use testkit::process::{Port, Process, program};

#[tokio::test]
async fn every_sample_passes_the_restricted_pod_security_level() {
    let fixture = Fixture::new().await;
    let level = "pod-security.kubernetes.io/warn=restricted";
    fixture.kubectl(&["label", "namespace", &fixture.namespace, level]).await;
    let paths =
        std::fs::read_dir(sample("")).unwrap().map(|it| it.unwrap().path().display().to_string());
    let samples = Vec::from_iter(paths.filter(|path| path.contains("/config/sample-")));
    assert!(!samples.is_empty());
    for path in samples {
        fixture.kubectl(&["create", "--dry-run=server", "--warnings-as-errors", "-f", &path]).await;
    }
}

#[tokio::test]
async fn exec_runs_from_the_shared_volume_in_one_pod_and_a_rollout_finishes() {
    let mut workers = Deployment::apply("sample-exec.yaml", "worker").await;
    workers.roll_out().await;
    workers.until_rollout_status_returns().await;
    let leader = workers.until_leader().await;
    workers.pods[&leader].process.until_logged("working with token 1").await;
    assert_eq!(
        workers.pods.values().filter(|pod| pod.process.log().contains("working")).count(),
        1
    );
}

#[tokio::test]
async fn with_the_native_sidecar_standbys_are_ready_and_a_rollout_finishes() {
    let mut schedulers = Deployment::apply("sample-sidecar.yaml", "scheduler").await;
    schedulers.until_leader().await;
    schedulers.roll_out().await;
    schedulers.until_rollout_status_returns().await;
    schedulers.until_leader().await;
}

#[tokio::test]
async fn by_its_probe_only_the_leader_is_ready_and_a_rollout_still_replaces_every_pod() {
    let mut api = Deployment::apply("sample-service-probe.yaml", "api").await;
    let old = api.until_leader().await;
    api.until("the leader is Ready", async |api| api.ready() == [&old]).await;

    api.pods[&old].health.stop_listening();
    api.until(
        "a pod with a live app is Ready",
        async |api| matches!(api.ready()[..], [new] if new != old),
    )
    .await;

    api.roll_out().await;
    let new = api.until_leader().await;
    api.until("the Deployment is available, with no deadline to miss", async |api| {
        let status = &api.fixture.get(DEPLOYMENT, "api").await["status"];
        let conditions = status["conditions"].as_array().unwrap();
        api.ready() == [&new]
            && status["readyReplicas"] == 1
            && conditions
                .iter()
                .map(|it| (&it["type"], &it["status"]))
                .eq([(&"Available".into(), &"True".into())])
    })
    .await;
}

#[tokio::test]
async fn the_proxy_sends_clients_to_the_leader_and_follows_it_through_a_rollout_that_finishes() {
    let mut ledger = Deployment::apply("sample-service-proxy.yaml", "ledger").await;
    let (addresses, published) = watch::channel(Vec::new());
    let namespace = ledger.fixture.namespace.clone();
    let dns = dns::serve(&format!("ledger-pods.{namespace}.svc.cluster.local"), published).await;

    let (port, file) = (Port::claim(), NamedTempFile::new().unwrap());
    let reading = ["get", "configmap", "ledger-proxy", r"--output=jsonpath={.data.haproxy\.cfg}"];
    let config = (ledger.fixture.kubectl(&reading).await)
        .replace("parse-resolv-conf", &format!("nameserver stand-in {dns}"))
        .replace("bind :8080", &format!("bind 127.0.0.1:{}", port.number))
        .replace(":8080\"", &format!(":{APP_PORT}\""));
    std::fs::write(&file, config).unwrap();
    let mut haproxy = program("haproxy");
    let _haproxy =
        Process::spawn("haproxy", haproxy.arg("-f").arg(file.path()).env("NAMESPACE", namespace));

    let assert_follows = async |ledger: &mut Deployment| {
        let leader = ledger.until_leader().await;
        addresses.send_replace(ledger.pods.values().map(|pod| pod.ip).collect());
        // Standbys answer too, so without the checks two of three would.
        let mut answers = 0;
        ledger
            .until("the leader has answered 20 clients", async |_| {
                let mut name = String::new();
                if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port.number)).await {
                    let _ = stream.read_to_string(&mut name).await;
                }
                answers = if name == leader { answers + 1 } else { 0 };
                answers == 20
            })
            .await;
    };
    assert_follows(&mut ledger).await;
    let crashed = ledger.until_leader().await;
    ledger.pods[&crashed].health.stop_listening();
    ledger.until("that pod is not Ready", async |it| !it.ready().contains(&&*crashed)).await;
    assert_ne!(ledger.until_leader().await, crashed);
    assert_follows(&mut ledger).await;
    ledger.roll_out().await;
    ledger.until_rollout_status_returns().await;
    assert_follows(&mut ledger).await;
}
