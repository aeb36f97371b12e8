//! Guarded workloads through each fault that the guard is for, and each that must not disturb them.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::lab::{Lab, TIMEOUT, until};
use crate::machines::{self, on_node};
use crate::recorder::{Recorder, Run};
use crate::seed::{REPOSITORY, WORKER};
use testkit::fixture::{DEPLOYMENT, STATEFUL_SET};
use testkit::gate::{labelled, unlabelled};
use testkit::redis_server::Redis;

/// An emulated node stalls for seconds while it starts a pod.
const PERMIT: Duration = Duration::from_secs(20);
/// Longer than the permit. The programs ignore their stop signal, and so take all of it.
const GRACE: Duration = Duration::from_secs(25);
/// Each moves between the nodes, and has so many containers that write.
const APPS: [(&str, usize); 2] = [("job", 2), ("set", 1)];
/// It stays on node-1.
const BYSTANDER: &str = "bystander";

/// Its images name the command and the user, and the namespace is `restricted` and has a quota.
fn manifest(kind: &str, app: &str) -> Value {
    let mut manifest = labelled(unlabelled(kind, app, GRACE.as_secs() as u32));
    manifest["metadata"]["annotations"] = json!({ "redleader.io/guard": format!("{PERMIT:?}") });
    let spec = &mut manifest["spec"]["template"]["spec"];
    spec["containers"] = json!([container("app", WORKER)]);
    spec["securityContext"] =
        json!({ "runAsNonRoot": true, "seccompProfile": { "type": "RuntimeDefault" } });
    // Instead of five minutes.
    spec["tolerations"] = json!([{ "key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 20 }]);
    manifest
}

fn container(name: &str, image: &str) -> Value {
    let uid =
        json!({ "name": "POD", "valueFrom": { "fieldRef": { "fieldPath": "metadata.uid" } } });
    json!({
        "name": name,
        "image": image,
        "env": [uid, { "name": "CONTAINER", "value": name }],
        "securityContext": { "allowPrivilegeEscalation": false, "capabilities": { "drop": ["ALL"] } },
        "resources": { "requests": { "cpu": "10m", "memory": "16Mi" }, "limits": { "memory": "128Mi" } },
    })
}

/// With a second user, and an init container whose image has no shell.
fn job() -> Value {
    let (mut job, mut second) = (manifest(DEPLOYMENT, "job"), container("second", WORKER));
    second["securityContext"]["runAsUser"] = json!(4321);
    let mut init = container("init", &format!("{REPOSITORY}:{}", env!("CARGO_PKG_VERSION")));
    init["args"] = json!(["--version"]);
    let spec = &mut job["spec"]["template"]["spec"];
    spec["containers"].as_array_mut().unwrap().push(second);
    spec["initContainers"] = json!([init]);
    job
}

fn pod_of(run: &Run) -> &str {
    run.name.rsplit_once(' ').unwrap().0
}

struct Trial {
    lab: Lab,
    recorder: Recorder,
    redis: Vec<Redis>,
}

impl Trial {
    async fn start() -> Self {
        let mut lab = Lab::start().await;
        let recorder = Recorder::start().await;
        lab.add_node(1).await;
        let (redis, urls) = Lab::start_redis().await;
        lab.install_chart_with(&format!("redis.urls={{{urls}}},lease=15s")).await;
        lab.kubectl("label namespace default pod-security.kubernetes.io/enforce=restricted").await;
        lab.kubectl("create quota all --hard=requests.cpu=1,requests.memory=2Gi,limits.memory=4Gi")
            .await;
        lab.cluster.apply(&manifest(DEPLOYMENT, BYSTANDER)).await;
        until("the bystander runs", async || recorder.of(BYSTANDER).pop()).await;
        lab.add_node(2).await;
        machines::reach_services_through(1).await;
        lab.kubectl("cordon node-1").await;
        let (trial, started) = (Self { lab, recorder, redis }, Instant::now());
        trial.lab.cluster.apply(&job()).await;
        trial.lab.cluster.apply(&manifest(STATEFUL_SET, "set")).await;
        trial.until_restarted("the first start", started).await;
        trial.lab.kubectl("uncordon node-1").await;
        trial
    }

    /// Waits until each container has begun a run since then, and the guards cover them.
    async fn until_restarted(&self, title: &str, since: Instant) {
        for (app, containers) in APPS {
            let (old, new) = until(&format!("{app} runs again after {title}"), async || {
                let (old, new): (Vec<_>, Vec<_>) =
                    self.recorder.of(app).into_iter().partition(|it| it.began < since);
                let records = "-o jsonpath={.items[*].metadata.annotations.redleader\\.io/permit}";
                let records = self.lab.kubectl(&format!("get pods -l app={app} {records}")).await;
                let is_covered = records.contains("covered") && !records.contains("starting");
                (new.len() >= containers && is_covered).then_some((old, new))
            })
            .await;
            let ended = old.iter().map(|it| it.last_heard).max().unwrap_or(since);
            let (ended, began) = (ended.saturating_duration_since(since), new[0].began - since);
            println!(
                "{title}: {app} last wrote after {ended:.1?}, and wrote again after {began:.1?}"
            );
        }
        self.assert_never_two();
    }

    /// Once another pod has written, no earlier one ever writes again.
    fn assert_never_two(&self) {
        for runs in APPS.map(|(app, _)| self.recorder.of(app)) {
            for (index, later) in runs.iter().enumerate() {
                for earlier in runs[..index].iter().filter(|it| pod_of(it) != pod_of(later)) {
                    let is_back = runs[index..].iter().any(|it| pod_of(it) == pod_of(earlier));
                    assert!(earlier.last_heard < later.began && !is_back, "{runs:#?}");
                }
            }
        }
    }

    /// Waits until the runs that are under way have gone on for so many permits.
    async fn outlast(
        &self,
        title: &str,
        apps: &[&str],
        permits: u32,
        fault: impl Future<Output = ()>,
    ) {
        let runs = || Vec::from_iter(apps.iter().flat_map(|app| self.recorder.of(app)));
        let count = runs().len();
        fault.await;
        self.until_run_on(title, apps, permits, count).await;
    }

    async fn until_run_on(&self, title: &str, apps: &[&str], permits: u32, count: usize) {
        let since = Instant::now();
        until(&format!("the programs have outlasted {title}"), async || {
            assert_eq!(self.count(apps), count, "{title} restarted a program");
            let runs_on = |app: &&str| {
                self.recorder.of(app).last().unwrap().outlasts(since, PERMIT * permits)
            };
            apps.iter().all(runs_on).then_some(())
        })
        .await;
        println!("{title}: no program stopped");
    }

    fn count(&self, apps: &[&str]) -> usize {
        apps.iter().map(|app| self.recorder.of(app).len()).sum()
    }

    async fn move_to_node_2(&self) {
        let lab = &self.lab;
        lab.kubectl(&format!("wait --for=condition=Ready node/node-2 {TIMEOUT}")).await;
        lab.kubectl("cordon node-1").await;
        let since = Instant::now();
        lab.kubectl("delete pods -l app!=bystander --grace-period=1 --wait=false").await;
        self.until_restarted("a move", since).await;
        lab.kubectl("uncordon node-1").await;
    }

    /// `fault` runs on node-2, while it is cut off from all but the recorder.
    async fn cut_off_and_heal(&self, title: &str, fault: &str) {
        let since = Instant::now();
        machines::cut_off(2).await;
        on_node(2, fault).await;
        self.until_restarted(title, since).await;
        // Its kubelet has had the time to try again what it could restart.
        self.outlast(&format!("the time after {title}"), &["job", "set"], 2, async {}).await;
        machines::reconnect(2).await;
        self.until_node_2_has_no_guard().await;
    }

    async fn until_node_2_has_no_guard(&self) {
        until("node-2 has removed the old pods", async || {
            on_node(2, "busybox pidof redleader").await.is_empty().then_some(())
        })
        .await;
        self.assert_never_two();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guarded_program_never_runs_twice_and_is_replaced_without_help() {
    let mut trial = Trial::start().await;
    for (title, fault) in [
        ("a cut", "true"),
        ("a cut with frozen guards", "busybox killall -STOP redleader"),
        ("a cut with killed guards", "busybox killall -KILL redleader"),
    ] {
        trial.cut_off_and_heal(title, fault).await;
        trial.move_to_node_2().await;
    }

    let since = Instant::now();
    let freeze = async { _ = on_node(2, "busybox killall -STOP kubelet").await };
    trial.outlast("a stopped kubelet", &["job", "set"], 2, freeze).await;
    trial.until_restarted("the eviction from a stopped kubelet", since).await;
    on_node(2, "busybox killall -CONT kubelet").await;
    trial.until_node_2_has_no_guard().await;

    // The chart spreads new controllers over both nodes.
    trial.lab.kubectl("rollout restart -n redleader deployment/redleader").await;
    trial.lab.kubectl(&format!("rollout status -n redleader deployment/redleader {TIMEOUT}")).await;
    assert!(!on_node(2, "busybox pidof redleader").await.is_empty(), "a controller is on node-2");
    trial.move_to_node_2().await;
    let since = Instant::now();
    trial.lab.nodes.remove(&2);
    trial.until_restarted("the death of a node, with a controller", since).await;
    trial.until_run_on("all that", &[BYSTANDER], 2, 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_guarded_program_outlasts_outages_a_bad_image_and_the_uninstall_and_heals_after_a_crash()
{
    let mut trial = Trial::start().await;
    let all = &["job", "set", BYSTANDER];
    let count = trial.count(all);
    trial.redis.iter_mut().for_each(Redis::kill);
    trial.until_run_on("an outage of Redis", all, 2, count).await;
    for server in &mut trial.redis {
        server.restart().await;
    }
    trial.until_run_on("the return of Redis, empty", all, 2, count).await;

    trial.lab.cluster.stop_api_server();
    trial.until_run_on("an outage of the API server", all, 2, count).await;
    trial.lab.cluster.start_api_server().await;
    let lab = &trial.lab;
    let kubectl = async |words: &str| _ = lab.kubectl(words).await;
    trial.until_run_on("the return of the API server", all, 2, count).await;

    let controller = "busybox ps | busybox awk '/redleader [c]ontroller/ { print $1; exit }'";
    on_node(1, &format!("kill -KILL $({controller})")).await;
    trial.until_run_on("a controller's crash", all, 2, count).await;
    kubectl("rollout restart -n redleader deployment/redleader").await;
    kubectl(&format!("rollout status -n redleader deployment/redleader {TIMEOUT}")).await;
    trial.until_run_on("the controllers' upgrade", all, 2, count).await;

    kubectl(&format!("set image deployment/job second={REPOSITORY}:missing")).await;
    until("the pull has failed", async || {
        lab.kubectl("get pods -l app=job").await.contains("ImagePull").then_some(())
    })
    .await;
    trial.until_run_on("an image that cannot be pulled", all, 1, count).await;

    let since = Instant::now();
    kubectl(&format!("set image deployment/job second={WORKER} app={WORKER}")).await;
    kubectl("rollout restart deployment/job statefulset/set").await;
    trial.until_restarted("a rollout", since).await;
    for (app, _) in APPS {
        let mut old = trial.recorder.of(app).into_iter().filter(|it| it.began < since);
        assert!(
            old.all(|it| it.outlasts(since, GRACE - Duration::from_secs(2))),
            "{app} lacked its grace"
        );
    }

    let crash = async |title: &str| {
        let count = trial.count(&["set"]);
        kubectl("exec set-0 -c app -- killall -KILL nc").await;
        until(title, async || (trial.count(&["set"]) > count).then_some(())).await;
        until("the last run's log can be read", async || {
            lab.log("set-0 --previous").await.contains("the program starts").then_some(())
        })
        .await;
    };
    crash("it has healed").await;
    let count = trial.count(all);
    lab.helm("uninstall redleader --wait").await;
    trial.until_run_on("the uninstall", all, 2, count).await;
    crash("it has healed with no controller").await;
    trial.assert_never_two();
}
