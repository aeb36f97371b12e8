//! An install with bundled Redis servers and cluster-wide rights.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::api::{EvictParams, ListParams, Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use super::release::{NAMESPACE, Release, ask, ip, settled_servers, uids};
use crate::chart::helm::{Manifests, selector};
use testkit::controller::redleader;
use testkit::fixture::annotations;
use testkit::kubelet::IS_STUCK;
use testkit::process::Outcome;
use testkit::wait::{soon, until};

/// The stand-in's DNS has no cache.
fn values() -> Value {
    json!({ "lease": "3s", "redis": { "bundled": { "enabled": true, "dnsCacheSeconds": 0 } } })
}

async fn assert_spread(release: &Release) {
    for (component, count) in [("controller", 2), ("redis", 3)] {
        let pods = release.component(component, count).await;
        let nodes: BTreeSet<_> = pods.into_iter().map(|pod| pod.spec.unwrap().node_name).collect();
        assert_eq!(nodes.len(), count, "{component} pods are on {nodes:?}");
    }
}

/// With the Secret that the samples name.
async fn assert_a_client_can_run(release: &Release) {
    let secret =
        Api::<Secret>::namespaced(release.apps.kube.clone(), "apps").get("redleader").await;
    let mut urls = String::from_utf8(secret.unwrap().data.unwrap()["redis"].0.clone()).unwrap();
    for pod in release.component("redis", 3).await {
        let name = format!("{}.redleader-redis.{NAMESPACE}.svc", pod.name_any());
        urls = urls.replace(&name, ip(&pod));
    }
    let mut exec = redleader();
    exec.args(["exec", "--election=job", "--lease=3s", "--", "/bin/true"])
        .env("REDLEADER_REDIS", urls);
    soon("it has run", Outcome::of(exec)).await.success();
}

async fn may_evict(release: &Release, pod: &Pod, dry_run: bool) -> bool {
    let post_options = PostParams { dry_run, ..PostParams::default() };
    match release
        .pods
        .evict(&pod.name_any(), &EvictParams { post_options, delete_options: None })
        .await
    {
        Err(kube::Error::Api(status)) if status.code == 429 => false,
        result => result.is_ok(),
    }
}

#[tokio::test]
async fn it_installs_works_upgrades_and_uninstalls() {
    let (release, mut values) = (Release::prepare().await, values());
    values["redis"]["bundled"]["clientNamespaces"] = json!(["apps"]);
    release.install(&values).await;
    assert_spread(&release).await;
    assert_a_client_can_run(&release).await;
    release.assert_does_the_main_job("installed").await;
    let (passed, findings) = release.test().await;
    assert!(passed && findings.contains("3 of 3 can vote"), "{findings}");

    let with_token = release.pods.list(&ListParams::default()).await.unwrap().into_iter();
    let with_token: Vec<_> = with_token
        .filter(|pod| json!(pod.spec).to_string().contains("serviceAccountToken"))
        .collect();
    assert_eq!(uids(&with_token), uids(&release.component("controller", 2).await));

    let policy = release.get("networkpolicy", "redleader-redis").await;
    let mut admitted = 0;
    let (clients, peers) =
        policy["spec"]["ingress"][0]["from"].as_array().unwrap().split_last().unwrap();
    assert_eq!(clients["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"], "apps");
    for peer in peers {
        let peers = ListParams::default().labels(&selector(&peer["podSelector"]["matchLabels"]));
        admitted += release.pods.list(&peers).await.unwrap().items.len();
    }
    assert_eq!(admitted, 3, "two controllers, and the check");

    let password = release.get("secret", "redleader-redis").await["data"].clone();
    let applied_blindly = Manifests::render(&values).await;
    let secrets = Api::<Secret>::namespaced(release.apps.kube.clone(), NAMESPACE);
    let new_password = Patch::Merge(applied_blindly.get("Secret", "redleader-redis"));
    let refusal = secrets.patch("redleader-redis", &PatchParams::default(), &new_password).await;
    assert!(refusal.unwrap_err().to_string().contains("immutable"));

    let (controllers, servers) =
        (release.component("controller", 2).await, release.component("redis", 3).await);
    let active = release.apps.watcher.settled("installed-deployment-web", 2).await;
    values["logLevel"] = json!("debug");
    release.upgrade(&values).await;
    assert!(uids(&release.component("controller", 2).await).is_disjoint(&uids(&controllers)));
    assert_eq!(uids(&release.component("redis", 3).await), uids(&servers));
    assert_eq!(release.get("secret", "redleader-redis").await["data"], password);
    assert_spread(&release).await;
    for pod in &controllers {
        let (code, log) = release.nodes.ending(&pod.name_any()).unwrap();
        assert!(code == Some(0) && log.contains("releasing any election"), "{log}");
    }
    release.assert_does_the_main_job("upgraded").await;

    // With no Redis no controller is Ready, and a singleton's pod is still replaced.
    let (apps, job) = (&release.apps, "upgraded-deployment-job");
    release.kubectl(&["scale", "statefulset/redleader-redis", "--replicas=0"]).await;
    for controller in &release.component("controller", 2).await {
        until("it is not ready", async || ask(controller, "/readyz").await["ready"] == false).await;
    }
    let old = apps.only_pod(job, None).await;
    apps.kubectl(&["delete", "pod", &old.name_any()]).await;
    let stuck = apps.only_pod(job, Some(&old)).await.name_any();
    apps.assert_never_two_ran(job).await;
    apps.patch_pod(&stuck, annotations(IS_STUCK, Some(""))).await;
    apps.kubectl(&["delete", "pod", &stuck, "--grace-period=1", "--wait=false"]).await;
    apps.gated_pod(job).await;

    release.uninstall().await;
    apps.until_running(job, 2).await;
    assert_eq!(release.apps.watcher.settled("installed-deployment-web", 2).await, active);
}

#[tokio::test]
async fn the_servers_keep_a_quorum_and_the_leader_through_a_new_password_and_a_drain() {
    let (release, mut values) = (Release::prepare().await, values());
    // Punctuation that a shell or Redis's parser would trip on, in a file saved on Windows.
    let password = r#"a "b' $(c) \n #d*"#;
    release.store_secret("mine", json!({ "pw": format!("\u{feff}{password}\r\n") })).await;
    values["redis"]["auth"] = json!({ "existingSecret": "mine", "passwordKey": "pw" });
    values["prefix"] = json!("team-[a]$(b)");
    release.install(&values).await;
    release.assert_does_the_main_job("first").await;

    let servers = release.component("redis", 3).await;
    for server in &servers {
        let mut connection = redis::Client::open(format!("redis://{}", ip(server)))
            .unwrap()
            .get_connection()
            .unwrap();
        let mut run =
            |words: &[&str]| redis::cmd(words[0]).arg(&words[1..]).query::<String>(&mut connection);
        assert_eq!(run(&["INFO"]).unwrap_err().code(), Some("NOAUTH"));
        run(&["AUTH", password]).unwrap();
        for words in
            [&["FLUSHALL"][..], &["EVAL", "return 1", "0"], &["SET", "team-a$(b):key", "1"]]
        {
            assert_eq!(run(words).unwrap_err().code(), Some("NOPERM"), "{words:?}");
        }
        let info = run(&["INFO"]).unwrap();
        assert!(
            ["role:master", "connected_slaves:0", "aof_enabled:0"]
                .iter()
                .all(|line| info.contains(line))
        );
    }

    let controllers = release.component("controller", 2).await;
    let term = async || {
        let mut answers = Vec::new();
        for controller in &controllers {
            answers.push(ask(controller, "/leader/apps/first-deployment-job").await);
        }
        let answer = answers.into_iter().find(|answer| answer["is_leader"] == true)?;
        Some([answer["leader"].clone(), answer["token"].clone()])
    };
    let before = term().await.unwrap();
    let watch_quorum = async {
        until("the rollout ends", async || {
            for controller in &controllers {
                assert!(settled_servers(controller).await >= 2);
            }
            false
        })
        .await
    };
    release.store_secret("mine", json!({ "pw": "rotated" })).await;
    values["redis"]["bundled"]["podAnnotations"] = json!({ "restart": 1 });
    tokio::select! { () = release.upgrade(&values) => {}, () = watch_quorum => {} }
    let rolled = release.component("redis", 3).await;
    assert!(uids(&rolled).is_disjoint(&uids(&servers)));

    until("a server may be evicted", async || may_evict(&release, &rolled[0], false).await).await;
    until("the next may be evicted", async || may_evict(&release, &rolled[1], true).await).await;
    let first = release.pods.get(&rolled[0].name_any()).await.unwrap();
    assert_ne!(first.uid(), rolled[0].uid(), "the budget waits until the first is back");
    for controller in &controllers {
        assert_eq!(
            settled_servers(controller).await,
            3,
            "the budget waits until the first has settled"
        );
    }
    assert_eq!(term().await, Some(before));

    let budget = release.get("poddisruptionbudget", "redleader").await["status"].clone();
    assert_eq!((&budget["expectedPods"], &budget["disruptionsAllowed"]), (&json!(2), &json!(1)));
}

#[tokio::test]
async fn a_rollout_waits_for_the_dns_cache_and_two_leases() {
    for (lease, seconds) in [("5s", 43), ("500ms", 34), ("1.2s", 36), ("1m 30S", 213)] {
        let values = json!({ "lease": lease, "redis": { "bundled": { "enabled": true } } });
        let manifests = Manifests::render(&values).await;
        let pod = &manifests.get("StatefulSet", "redleader-redis")["spec"]["template"]["spec"];
        assert_eq!(pod["containers"][0]["readinessProbe"]["initialDelaySeconds"], seconds);
    }
}
