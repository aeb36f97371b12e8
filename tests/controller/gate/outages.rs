//! The gate adds no outage, and its webhook looks after itself.

use std::collections::BTreeSet;

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use rustix::process::Signal;
use serde_json::json;

use super::{evict, image, is_stamped, kubectl, make_stuck};
use testkit::cluster::CONTROLLER;
use testkit::controller::{Controller, redleader};
use testkit::fixture::{DEPLOYMENT, Fixture, STATEFUL_SET, cron_job, labels, with};
use testkit::gate::{until_gating, webhook_flag};
use testkit::process::{Outcome, program};
use testkit::runbook::Runbook;
use testkit::wait::{until, until_some};

#[tokio::test]
async fn pods_are_replaced_and_rolled_out_with_no_redis_and_no_leader() {
    let mut fixture = Fixture::with_scheduler().await;
    let first = fixture.gating_controller("a").await;
    fixture.create(fixture.singleton(DEPLOYMENT, "web")).await;
    let mut pod = fixture.only_pod("web", None).await;
    fixture.redis.iter_mut().for_each(|server| server.kill());
    drop(first);

    let second = fixture.flagged_controller("b", &[&webhook_flag()]).await;
    until_gating(&fixture.pods).await;
    evict(&fixture, &pod).await;
    pod = fixture.only_pod("web", Some(&pod)).await;
    fixture.patch(DEPLOYMENT, "web", image(2)).await;
    fixture.only_pod("web", Some(&pod)).await;
    assert_eq!(second.status("/readyz").await, 503);
    fixture.assert_never_two_ran("web").await;
}

#[tokio::test]
async fn a_webhook_that_is_down_blocks_only_what_would_run_without_its_gate() {
    let fixture = Fixture::with_scheduler().await;
    let controller = fixture.gating_controller("a").await;
    fixture.create(fixture.singleton(DEPLOYMENT, "web")).await;
    let pod = fixture.only_pod("web", None).await;
    drop(controller);

    let other = |name| fixture.singleton(DEPLOYMENT, name);
    for manifest in [
        fixture.plain(DEPLOYMENT, "plain"),
        with(other("warm"), "strategy", " Label"),
        with(other("overlaps"), "overlap", "allow"),
        with(other("several"), "replicas", 3),
        with(other("paused"), "paused", true),
    ] {
        fixture.only_pod(&fixture.create(manifest).await.name_any(), None).await;
    }
    fixture.create(cron_job("report")).await;
    for manifest in
        [other("web"), with(other("one"), "replicas", "01"), fixture.singleton(STATEFUL_SET, "db")]
    {
        let verb = if manifest == other("web") { "replace" } else { "create" };
        let refused = kubectl(&fixture, verb, Some(&manifest)).await;
        assert!(refused.stderr.contains("required.workloads.redleader.io"), "{refused:?}");
    }
    evict(&fixture, &pod).await;
    until("its successor is refused", async || {
        fixture.kubectl(&["get", "events"]).await.contains("required.pods.redleader.io")
    })
    .await;

    let runbook = Runbook::in_cluster(&fixture.redis, &fixture, "web");
    runbook.follow("The webhook is down").await;
    fixture.only_pod("web", Some(&pod)).await;
}

#[tokio::test]
async fn an_opt_out_and_an_uninstall_strand_no_pod() {
    let mut fixture = Fixture::with_scheduler().await;
    let flag = webhook_flag();
    let controller = fixture.flagged_controller("a", &[&flag]).await;
    until_gating(&fixture.pods).await;
    for name in ["leaves", "stays"] {
        fixture.create(fixture.singleton(DEPLOYMENT, name)).await;
        let pod = fixture.only_pod(name, None).await;
        // So that no rollout replaces the gated pod.
        fixture.patch(DEPLOYMENT, name, json!({ "spec": { "paused": true } })).await;
        make_stuck(&fixture, &pod).await;
        evict(&fixture, &pod).await;
        fixture.gated_pod(name).await;
    }
    fixture.redis.iter_mut().for_each(|server| server.kill());
    fixture.patch(DEPLOYMENT, "leaves", labels("redleader.io/election", None)).await;
    fixture.until_running("leaves", 2).await;
    assert!(!is_stamped(&fixture, DEPLOYMENT, "leaves").await);

    drop(controller);
    let mut ungate = redleader();
    ungate.args(["ungate", &flag, "--namespace", &fixture.namespace]);
    ungate.env("KUBECONFIG", fixture.cluster.kubeconfig(CONTROLLER));
    assert!(Outcome::of(ungate).await.success().contains("Lifted the gate of Pod"));
    fixture.until_running("stays", 2).await;
    fixture.patch(DEPLOYMENT, "stays", json!({ "spec": { "replicas": 2 } })).await;
    fixture.until_running("stays", 3).await;
}

/// The names of the configurations that lead to this flag's address, and what the first trusts.
async fn registered(fixture: &Fixture, flag: &str) -> (BTreeSet<String>, Vec<u8>) {
    let api = Api::<MutatingWebhookConfiguration>::all(fixture.kube.clone());
    let (mut names, mut trusted) = (BTreeSet::new(), Vec::new());
    for it in api.list(&ListParams::default()).await.unwrap() {
        let Some(client) = it.webhooks.iter().flatten().next().map(|it| &it.client_config) else {
            continue;
        };
        if client.url.as_ref().is_some_and(|url| flag.ends_with(url.trim_end_matches('/'))) {
            names.insert(it.name_any());
            trusted.clone_from(&client.ca_bundle.as_ref().unwrap().0);
        }
    }
    (names, trusted)
}

#[tokio::test]
async fn a_standby_takes_the_webhook_over_and_a_configuration_that_is_left_behind_goes() {
    let (fixture, flag) = (Fixture::with_scheduler().await, webhook_flag());
    let first = fixture.gating_controller("a").await;
    let second = fixture.flagged_controller("b", &[&flag]).await;
    second.until_status("/readyz", 200).await;
    assert!(registered(&fixture, &flag).await.0.is_empty());
    first.process.signal(Signal::STOP);
    until_gating(&fixture.pods).await;
    let (before, _) = registered(&fixture, &flag).await;
    assert_eq!(before.len(), 1);

    drop((first, second));
    let third = fixture.flagged_controller("b", &[&flag, "--namespace=no-such"]).await;
    third.until_status("/readyz", 200).await;
    let (after, _) = registered(&fixture, &flag).await;
    assert!(after.len() == 1 && after != before, "{after:?}");
}

#[tokio::test]
async fn the_certificate_is_renewed_long_before_it_expires() {
    let (fixture, flag) = (Fixture::with_scheduler().await, webhook_flag());
    let clock = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&clock, "+0d").unwrap();
    let mut command = fixture.command("a", &fixture.cluster.kubeconfig(CONTROLLER));
    command.args([&flag, "--namespace", &fixture.namespace]);
    testkit::clock::follow_file(&mut command, clock.path());
    let controller = Controller::start(&mut command).await;
    testkit::clock::tidy_after(&controller.process);
    until_gating(&fixture.pods).await;

    let address = flag.rsplit('/').next().unwrap();
    let served = async || {
        let mut openssl = program("openssl");
        openssl.args(["s_client", "-connect", address]);
        let shown = Outcome::of(openssl).await.stdout;
        shown.split("CERTIFICATE-----").nth(1).unwrap().to_owned()
    };
    let first = served().await;
    std::fs::write(&clock, "+31d").unwrap();
    let second =
        until_some("it serves another", async || Some(served().await).filter(|it| *it != first))
            .await;
    assert!(String::from_utf8(registered(&fixture, &flag).await.1).unwrap().contains(&second));
    until_gating(&fixture.pods).await;
}
