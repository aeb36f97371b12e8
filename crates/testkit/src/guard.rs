//! Guarded workloads whose app is a real process, and controllers that guard them.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::controller::Controller;
use crate::fixture::Fixture;
use crate::gate::{until_gating, webhook_flag};
use crate::pod_watcher::Seen;
use crate::process::random_loopback_ip;
use crate::runtime::{IMAGE, IS_RELAYED, RUNS_PROCESSES, node_of};
use crate::wait::until;

pub const GUARD: &str = "redleader.io/guard";
pub const PERMIT: &str = "redleader.io/permit";
/// The first guard's container.
pub const FIRST_GUARD: &str = "redleader-guard-0";
/// Between two of the app's lines.
pub const WRITE_INTERVAL: Duration = Duration::from_millis(100);
/// Its child writes, and both ignore TERM.
const APP: &str = "trap '' TERM; (while echo $POD >>/record; do sleep 0.1; done) & wait";

/// For a controller to serve the webhook and answer guards, at addresses of its own.
pub fn guard_flags() -> [String; 3] {
    [
        webhook_flag(),
        format!("--guard-image={IMAGE}"),
        format!("--guard-ip={}", random_loopback_ip()),
    ]
}

/// The one file to which every pod of a workload appends its uid, as long as it runs.
pub struct Record(NamedTempFile);

impl Record {
    pub fn new() -> Self {
        Self(NamedTempFile::new().unwrap())
    }

    /// Makes the manifest's pods run the app, and write here.
    pub fn hear(&self, mut manifest: Value) -> Value {
        let template = &mut manifest["spec"]["template"];
        template["metadata"]["annotations"][RUNS_PROCESSES] = json!(self.0.path());
        template["metadata"]["annotations"][IS_RELAYED] = json!("");
        template["spec"]["containers"][0]["command"] = json!(["sh", "-c", APP]);
        manifest
    }

    pub fn lines(&self) -> Vec<String> {
        std::fs::read_to_string(&self.0).unwrap().lines().map(str::to_owned).collect()
    }

    /// The uid of each pod in turn. Two that ran at once appear more than once.
    pub fn writers(&self) -> Vec<String> {
        let mut lines = self.lines();
        lines.dedup();
        lines
    }

    /// Waits until this pod's app has gone on writing for about so long.
    pub async fn until_written(&self, pod: &Pod, time: Duration) {
        let count =
            || self.lines().iter().filter(|it| Some(*it) == pod.metadata.uid.as_ref()).count();
        let wanted = count() + 1 + time.div_duration_f64(WRITE_INTERVAL) as usize;
        until(&format!("{} has run for {time:?}", pod.name_any()), async || count() >= wanted)
            .await;
    }

    /// That these pods wrote, and no other, each only once the last had ended.
    #[track_caller]
    pub fn assert_in_turn(&self, pods: &[&Pod]) {
        assert_eq!(self.writers(), Vec::from_iter(pods.iter().map(|it| it.uid().unwrap())));
    }
}

pub fn guarded(mut manifest: Value, permit: Duration) -> Value {
    manifest["metadata"]["annotations"][GUARD] = json!(format!("{permit:?}"));
    manifest
}

/// The pod's record, or null.
pub fn permit_of(pod: &Pod) -> Value {
    pod.annotations().get(PERMIT).and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
}

pub fn is_covered(pod: &Pod) -> bool {
    let permit = permit_of(pod);
    let mut guards = permit["guards"].as_object().into_iter().flat_map(|it| it.values());
    permit["state"] == "granted" && guards.all(|it| it["stage"] == "covered")
}

impl Fixture {
    pub async fn guarding_controller(&self, identity: &str, flags: &[String; 3]) -> Controller {
        let controller =
            self.flagged_controller(identity, &flags.each_ref().map(String::as_str)).await;
        controller.until_status("/readyz", 200).await;
        until_gating(&self.pods).await;
        controller
    }

    /// Waits until a pod of the workload has any node but this one.
    pub async fn bound_elsewhere(&self, app: &str, node: &str) -> Pod {
        let is_elsewhere = |pod: &&Pod| node_of(pod).is_some_and(|it| it != node);
        let find = |seen: &Seen| seen.pods(app).into_iter().find(is_elsewhere).cloned();
        self.watcher.until(&format!("{app} has a pod on another node"), find).await
    }

    /// Waits until a pod of the workload that is not `old` is Ready, and its guards cover it.
    pub async fn covered_pod(&self, app: &str, old: Option<&Pod>) -> Pod {
        let is_new = |pod: &&Pod| old.is_none_or(|old| old.uid() != pod.uid());
        let is_ready = |pod: &&Pod| json!(pod.status)["conditions"][0]["status"] == "True";
        let find = |seen: &Seen| {
            seen.pods(app)
                .into_iter()
                .filter(is_new)
                .filter(is_ready)
                .find(|it| is_covered(it))
                .cloned()
        };
        self.watcher.until(&format!("{app} has a covered pod"), find).await
    }
}
