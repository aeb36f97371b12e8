//! Causes each fault of the runbook that one cluster can have, and follows its steps.

use serde_json::json;
use tempfile::NamedTempFile;

use testkit::cluster::TENANT;
use testkit::controller::Controller;
use testkit::fixture::{DEPLOYMENT, Fixture, annotations, labels, workload};
use testkit::operator::{command, until_changes};
use testkit::process::Outcome;
use testkit::redis_server::url_list;
use testkit::runbook::Runbook;
use testkit::wait::until;

fn runbook(fixture: &Fixture) -> Runbook {
    Runbook::in_cluster(&fixture.redis, fixture, "web")
}

/// Nothing is active, and every channel names this problem.
pub async fn assert_not_silent(fixture: &Fixture, controller: &Controller, problem: &str) {
    let (route, note) = (fixture.route("web"), format!("Nothing is active ({problem})."));
    fixture.until_event("web", "NothingActive", &note).await;
    controller.process.until_logged(&note).await;
    let answer = controller.json(&route).await;
    assert_eq!((&answer["problem"], &answer["active"]), (&json!(problem), &json!([])));
    let series =
        fixture.series("redleader_problem", "web").replace('}', &format!(",problem={problem:?}}}"));
    assert_eq!(controller.metric(&series).await, Some(1.0));
}

async fn with_one_pod() -> (Fixture, Controller, String) {
    let fixture = Fixture::new().await;
    fixture.create(workload(DEPLOYMENT, "web", "label", 1)).await;
    let controller = fixture.controller("a").await;
    let pod = fixture.watcher.settled("web", 1).await.name;
    until_changes(&fixture.redis, &fixture.election("web"), "pod", 1).await;
    (fixture, controller, pod)
}

async fn until_well(runbook: &Runbook) {
    assert!(runbook.until_problems(&[]).await["active"][0].is_string());
    assert!(runbook.passes_the_check().await);
}

#[tokio::test]
async fn no_ready_pod_and_no_replicas() {
    let (fixture, controller, pod) = with_one_pod().await;
    let runbook = runbook(&fixture).with("POD", &pod);
    fixture.set_ready(&pod, false).await;
    let shown = runbook.until_it_shows("RedleaderNothingActive", "no_ready_pod").await.success();
    assert!(shown.contains(&format!("{pod} stopped being Ready")), "{shown}");
    assert!(!runbook.passes_the_check().await);
    assert_not_silent(&fixture, &controller, "no_ready_pod").await;
    assert!(runbook.follow("no_ready_pod").await.contains("False"));
    let recent = Outcome::of(command(&fixture.redis, &["history", "--since=1ms"])).await.success();
    assert!(recent.contains("since then"), "{recent}");

    fixture.patch_pod(&pod, labels("redleader.io/eligible", Some("false"))).await;
    fixture.set_ready(&pod, true).await;
    runbook.until_it_shows("RedleaderNothingActive", "rules out each Ready pod").await;
    Outcome::of(runbook.step("no_ready_pod", 1)).await.success();
    until_well(&runbook).await;
    let back = until_changes(&fixture.redis, &fixture.election("web"), "pod", 2).await.remove(1);
    assert!(back["inactive_ms"].as_u64() >= Some(6000), "its Event took two leases: {back}");
    assert!(controller.metric("redleader_inactive_duration_seconds_sum").await >= Some(6.0));

    fixture.patch(DEPLOYMENT, "web", json!({ "spec": { "replicas": 0 } })).await;
    assert_not_silent(&fixture, &controller, "no_replicas").await;
    assert!(runbook.passes_the_check().await);
    runbook.follow("no_replicas").await;
    until_well(&runbook).await;
}

#[tokio::test]
async fn paused() {
    let (fixture, controller, pod) = with_one_pod().await;
    let runbook = runbook(&fixture);
    fixture.patch(DEPLOYMENT, "web", annotations("redleader.io/paused", Some("true"))).await;
    runbook.until_problems(&["paused"]).await;
    assert!(runbook.passes_the_check().await);
    fixture.kubectl(&["delete", "pod", &pod, "--wait=false"]).await;
    assert_not_silent(&fixture, &controller, "paused").await;
    assert!(!runbook.passes_the_check().await);
    assert!(runbook.follow("RedleaderPausedWithNothingActive").await.contains("was deleted"));
    runbook.follow("paused").await;
    until_well(&runbook).await;
}

#[tokio::test]
async fn invalid() {
    let fixture = Fixture::new().await;
    fixture.create(workload(DEPLOYMENT, "web", "lable", 0)).await;
    let controller = fixture.controller("a").await;
    assert_not_silent(&fixture, &controller, "invalid").await;
    let manifest = NamedTempFile::new().unwrap();
    let runbook = runbook(&fixture).with("MANIFEST", manifest.path());
    assert!(!runbook.passes_the_check().await);

    std::fs::write(&manifest, workload(DEPLOYMENT, "web", "labl", 2).to_string()).unwrap();
    assert_eq!(runbook.until_it_shows("invalid", "labl").await.code, Some(1));
    std::fs::write(&manifest, workload(DEPLOYMENT, "web", "label", 2).to_string()).unwrap();
    runbook.follow("invalid").await;
    until("a pod is active", async || runbook.passes_the_check().await).await;
}

#[tokio::test]
async fn nobody_stands_and_several_are_active() {
    let (fixture, [leader, standby], active) = Fixture::with_web().await;
    let runbook = runbook(&fixture);
    until_changes(&fixture.redis, &fixture.election("web"), "pod", 1).await;
    runbook.follow("RedleaderControllerAbsent").await;
    let also_standing = format!("  {}  ", standby.identity);
    assert!(runbook.follow("RedleaderNoStandbyController").await.contains(&also_standing));
    drop(standby);
    assert!(!runbook.follow("RedleaderNoStandbyController").await.contains(&also_standing));

    // With no majority, nobody undoes a second label.
    let servers = &fixture.redis[..2];
    servers.iter().for_each(|server| server.run(&["CONFIG", "SET", "maxmemory", "1"]));
    leader.until_status(&fixture.route("web"), 503).await;
    let second = fixture.standbys("web").await.remove(0);
    fixture.patch_pod(&second, labels("redleader.io/role", Some("active"))).await;
    let shown = runbook.until_it_shows("RedleaderMoreThanOneActive", "several_active").await;
    assert!(shown.stdout.contains(&second) && shown.stdout.contains(&active.name));
    runbook.with("POD", &second).follow("several_active").await;
    assert_eq!(runbook.until_problems(&["no_quorum"]).await["active"], json!([active.name]));

    drop(leader);
    servers.iter().for_each(|server| server.run(&["CONFIG", "SET", "maxmemory", "0"]));
    assert_eq!(
        runbook.until_it_shows("RedleaderControllerAbsent", "nobody_stands").await.code,
        Some(1)
    );
    let status = runbook.until_problems(&["nobody_stands"]).await;
    assert_eq!((&status["active"], &status["last_active"]), (&json!(null), &json!([active.name])));
    assert!(runbook.follow("nobody_stands").await.contains(&active.name));

    let mut last = fixture.controller("c").await;
    until_well(&runbook).await;
    last.process.signal(rustix::process::Signal::TERM);
    last.process.exit().await;
    for server in &fixture.redis {
        Outcome::of(runbook.with("URL", server.url()).step("nobody_stands", 1)).await.success();
    }
    let shown = Outcome::of(command(&fixture.redis, &["status"])).await.success();
    assert!(!shown.contains("nobody_stands"), "{shown}");
}

#[tokio::test]
async fn it_cannot_see_the_cluster_and_then_its_writes_are_refused() {
    let fixture = Fixture::new().await;
    let grant = async |name: &str, verbs: &str, resources: &str| {
        fixture.kubectl(&["create", "role", name, "--verb", verbs, "--resource", resources]).await;
        fixture.kubectl(&["create", "rolebinding", name, "--role", name, "--user", TENANT]).await;
    };
    let most =
        "deployments,replicasets,statefulsets,daemonsets,cronjobs,jobs,pods,events.events.k8s.io";
    grant("most", "list,watch,create", most).await;
    fixture.create(workload(DEPLOYMENT, "web", "scale", 0)).await;
    let kubeconfig = fixture.cluster.kubeconfig(TENANT);
    let (controller, runbook) =
        (fixture.controller_with("a", &kubeconfig).await, runbook(&fixture));
    runbook.until_it_shows("RedleaderWatchFailing", "/web  cannot_see_cluster").await;
    let as_controller = runbook.with("KUBECONFIG", &kubeconfig);
    let refused = as_controller.until_it_shows("cannot_see_cluster", "is forbidden").await;
    assert!(refused.code == Some(1) && refused.stderr.contains("horizontalpodautoscalers"));
    assert!(!runbook.passes_the_check().await);

    grant("autoscalers", "list,watch", "horizontalpodautoscalers").await;
    assert_not_silent(&fixture, &controller, "writes_refused").await;
    let status = runbook.until_problems(&["writes_refused"]).await;
    assert!(status["problems"][0]["detail"].as_str().unwrap().contains("cannot patch"), "{status}");
    assert!(as_controller.follow("cannot_see_cluster").await.contains("Cannot list Services"));
    grant("writes", "patch", "deployments").await;
    until("a pod is active", async || runbook.passes_the_check().await).await;
}

#[tokio::test]
async fn another_cluster_holds_the_election() {
    let fixture = Fixture::new().await;
    let stranger = redleader::Client::new(fixture.redis.iter().map(|it| it.url())).unwrap();
    let election = stranger.election(&fixture.election("web")).unwrap();
    let _leadership = election.at_site("workload:elsewhere").unwrap().campaign().await.unwrap();
    fixture.create(workload(DEPLOYMENT, "web", "scale", 0)).await;
    let (controller, runbook) = (fixture.controller("a").await, runbook(&fixture));
    runbook.until_it_shows("RedleaderConflict", "/web conflict").await;
    assert_not_silent(&fixture, &controller, "conflict").await;
    runbook.until_it_shows("conflict", "its own --prefix").await;

    drop(controller);
    let _controller = fixture.flagged_controller("a", &["--prefix=ours"]).await;
    let runbook = runbook.with("REDLEADER_PREFIX", "ours");
    until("a pod is active", async || runbook.passes_the_check().await).await;
}

#[tokio::test]
async fn a_leader_that_cannot_be_asked_is_unknown() {
    let (fixture, _controller, _) = with_one_pod().await;
    for server in &fixture.redis {
        server.run(&["ACL", "SETUSER", "mute", "on", ">word", "~*", "+@all", "resetchannels"]);
    }
    let urls = url_list(&fixture.redis).replace("://", "://mute:word@");
    let mute = runbook(&fixture).with("REDLEADER_REDIS", urls);
    assert!(mute.until_problems(&["unknown"]).await["active"].is_null());
    assert!(mute.passes_the_check().await);
    assert!(mute.follow("unknown").await.contains("active"));
}
