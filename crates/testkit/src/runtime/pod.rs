//! What a kubelet does with one pod: it starts the containers in order, restarts them, and ends them.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::names::{IS_BLOCKED, IS_RELAYED, MISSING_IMAGE};
use super::sandbox::{Instance, Sandbox};
use crate::udp_proxy::UdpProxy;

const BACK_OFF: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Container {
    pub instance: Option<Instance>,
    pub starts: usize,
    /// Times that its `subPath` kept it from starting.
    pub refusals: usize,
    /// What its startup probe printed at each failure, as the kubelet's Events have it.
    pub probe_failures: Vec<String>,
    probe: Option<Instance>,
    has_started: bool,
    may_start_at: Option<Instant>,
    state: Value,
}

pub struct RunningPod {
    pub containers: BTreeMap<String, Container>,
    pub sandbox: Sandbox,
    /// As the kubelet last saw it.
    pod: core::Pod,
    is_cut: Arc<AtomicBool>,
    relays: BTreeMap<SocketAddr, UdpProxy>,
    /// When its grace period ends, and whether its sidecars have been told too.
    stop: Option<(Instant, bool)>,
}

fn is_sidecar(container: &core::Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

impl RunningPod {
    pub(super) fn new(pod: &core::Pod, sandbox: Sandbox) -> Self {
        let (containers, relays, is_cut) = Default::default();
        let mut running =
            Self { containers, sandbox, pod: pod.clone(), is_cut, relays, stop: None };
        running.update(pod.clone());
        running
    }

    /// Writes the files of its downward API.
    pub(super) fn update(&mut self, pod: core::Pod) {
        for volume in pod.spec.iter().flat_map(|it| it.volumes.iter().flatten()) {
            for item in volume.downward_api.iter().flat_map(|it| it.items.iter().flatten()) {
                let text = match item.field_ref.as_ref().unwrap().field_path.split('\'').nth(1) {
                    Some(key) => pod.annotations().get(key).cloned().unwrap_or_default(),
                    None => pod.uid().unwrap(),
                };
                let is_relayed =
                    item.path == "controllers" && pod.annotations().contains_key(IS_RELAYED);
                let text = if is_relayed { self.relayed(&text) } else { text };
                let directory = self.sandbox.volume(&volume.name);
                fs::write(directory.join("next"), text).unwrap();
                fs::rename(directory.join("next"), directory.join(&item.path)).unwrap();
            }
        }
        self.pod = pod;
    }

    /// With a version that no controller's answer can outdo.
    fn relayed(&mut self, roster: &str) -> String {
        let mut roster: Value = serde_json::from_str(roster).unwrap();
        roster["version"] = json!(roster["version"].as_u64().unwrap() + (1 << 60));
        for contact in roster["controllers"].as_array_mut().unwrap() {
            let server = contact[0].as_str().unwrap().parse().unwrap();
            let relay = self
                .relays
                .entry(server)
                .or_insert_with(|| UdpProxy::start(server, self.is_cut.clone()));
            contact[0] = json!(relay.address);
        }
        roster.to_string()
    }

    /// Returns its status.
    pub(super) fn sync(&mut self, is_cut: bool) -> Value {
        self.is_cut.store(is_cut || self.pod.annotations().contains_key(IS_BLOCKED), Relaxed);
        let spec = self.pod.spec.clone().unwrap();
        let inits = spec.init_containers.clone().unwrap_or_default();
        let (phase, is_ready) = match self.pod.metadata.deletion_grace_period_seconds {
            Some(grace) => {
                (self.end(&spec.containers, Duration::from_secs(grace.unsigned_abs())), false)
            }
            None => {
                let has_run =
                    self.containers.get(&spec.containers[0].name).is_some_and(|it| it.starts > 0);
                let is_initialized = inits
                    .iter()
                    .fold(true, |is_due, it| (is_due || has_run) && self.keep(it, !is_sidecar(it)));
                let running = spec
                    .containers
                    .iter()
                    .filter(|it| (is_initialized || has_run) && self.keep(it, false));
                (
                    if has_run { "Running" } else { "Pending" },
                    running.count() == spec.containers.len(),
                )
            }
        };
        let status = |it: &core::Container| {
            let state =
                self.containers.get(&it.name).map(|it| &it.state).filter(|it| !it.is_null());
            let state =
                state.cloned().unwrap_or(json!({ "waiting": { "reason": "PodInitializing" } }));
            json!({ "name": it.name, "image": it.image, "imageID": "", "ready": is_ready, "restartCount": 0, "state": state })
        };
        json!({
            "phase": phase,
            "conditions": [{ "type": "Ready", "status": if is_ready && phase == "Running" { "True" } else { "False" } }],
            "initContainerStatuses": Value::from_iter(inits.iter().map(status)),
            "containerStatuses": Value::from_iter(spec.containers.iter().map(status)),
        })
    }

    /// Returns whether the next container may start.
    fn keep(&mut self, spec: &core::Container, runs_once: bool) -> bool {
        let (container, now) =
            (self.containers.entry(spec.name.clone()).or_default(), Instant::now());
        match container.instance.as_mut().map(Instance::exit_code) {
            Some(Some(0)) if runs_once => {
                let message = fs::read_to_string(self.sandbox.termination_log(&spec.name)).unwrap();
                container.state = json!({ "terminated": { "exitCode": 0, "message": message } });
                return true;
            }
            Some(None) if runs_once => return false,
            Some(None) => {}
            _ if spec.image.as_deref() == Some(MISSING_IMAGE) => {
                container.state = json!({ "waiting": { "reason": "ImagePullBackOff" } });
                return false;
            }
            _ if container.may_start_at.is_some_and(|at| now < at) => return false,
            _ => {
                container.may_start_at = Some(now + BACK_OFF);
                let Some(instance) = self.sandbox.run(spec, None) else {
                    container.refusals += 1;
                    return false;
                };
                (container.instance, container.has_started) =
                    (Some(instance), spec.startup_probe.is_none());
                container.starts += 1;
                container.state = json!({ "running": { "startedAt": Time(Timestamp::now()) } });
                return false;
            }
        }
        if let Some(probe) = spec.startup_probe.as_ref().filter(|_| !container.has_started) {
            let command = probe.exec.as_ref().unwrap().command.as_deref();
            let running =
                container.probe.get_or_insert_with(|| self.sandbox.run(spec, command).unwrap());
            if let Some(code) = running.exit_code() {
                container.has_started = code == 0;
                container.probe_failures.extend((code != 0).then(|| running.shim.log()));
                container.probe = None;
            }
        }
        container.has_started
    }

    /// Returns its phase.
    fn end(&mut self, apps: &[core::Container], grace: Duration) -> &'static str {
        let is_app = |name: &String| apps.iter().any(|it| it.name == *name);
        let is_first = self.stop.is_none();
        let (kills_at, has_told_all) = self.stop.get_or_insert((Instant::now() + grace, false));
        let instances =
            self.containers.iter_mut().filter_map(|(name, it)| Some((name, it.instance.as_mut()?)));
        let live = Vec::from_iter(
            instances.filter_map(|(name, it)| it.exit_code().is_none().then_some((name, it))),
        );
        let tells_sidecars =
            !live.iter().any(|(name, _)| is_app(name)) && !std::mem::replace(has_told_all, true);
        for (name, instance) in &live {
            if *kills_at <= Instant::now() {
                instance.signal(Signal::KILL);
            } else if tells_sidecars || (is_first && is_app(name)) {
                instance.signal(Signal::TERM);
            }
        }
        match self.pod.status.as_ref().and_then(|it| it.phase.as_deref()) {
            _ if live.is_empty() => "Succeeded",
            Some("Running") => "Running",
            _ => "Pending",
        }
    }
}
