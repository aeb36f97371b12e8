//! What a workload asks of the guard, and what a guarded pod shows of it.

use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;

use super::annotations::{duration, wrong_value};
use super::id::Text;
use super::labels::{AVOIDS, CONTROLLERS, GUARD, GUARDED, PERMIT};
use super::meta::{annotation, label};
use super::trouble::conditions;
use crate::permit::layout::{GUARD_PREFIX, INSTALLER, PERMIT_FLAG, POD_VOLUME, SHARED_VOLUME};
use crate::permit::{LENGTHS, PublicKey, Record, Roster, State};

/// Each may need a guard of its own.
const MOST_CONTAINERS: usize = 32;

/// The permit that a workload's annotation asks for, or why its pods can have no guard.
pub fn wish(
    can_be_singleton: bool,
    meta: &ObjectMeta,
    template: &core::PodTemplateSpec,
) -> Option<Result<Duration, String>> {
    let Some(text) = annotation(meta, GUARD) else {
        let in_template = template.metadata.as_ref()?;
        annotation(in_template, GUARD).or(label(in_template, GUARD))?;
        return Some(Err(format!(
            "{GUARD} is in its pod template; make it an annotation on the workload itself."
        )));
    };
    let obstacle = match can_be_singleton {
        true => template.spec.as_ref().and_then(obstacle),
        false => Some("Only a Deployment or a StatefulSet can have one.".to_owned()),
    };
    let expected = "a time from 2s to 5m, such as \"15s\"";
    Some(
        obstacle
            .map_or_else(|| permit(text).ok_or_else(|| wrong_value(GUARD, text, expected)), Err),
    )
}

/// Whole milliseconds.
pub fn permit(text: &str) -> Option<Duration> {
    let length = duration(text.trim(), LENGTHS)?;
    Some(Duration::from_millis(length.as_millis().try_into().ok()?))
}

/// What `permit` reads.
pub fn permit_text(permit: Duration) -> String {
    match permit.subsec_millis() {
        0 => format!("{}s", permit.as_secs()),
        _ => format!("{}ms", permit.as_millis()),
    }
}

/// Why a pod with this spec can have no guard.
pub fn obstacle(spec: &core::PodSpec) -> Option<String> {
    let containers = || spec.init_containers.iter().flatten().chain(&spec.containers);
    let is_windows = |os: &String| os == "windows";
    let names =
        containers().map(|it| &it.name).chain(spec.volumes.iter().flatten().map(|it| &it.name));
    let mut taken = names.filter(|name| {
        [INSTALLER, SHARED_VOLUME, POD_VOLUME].contains(&name.as_str())
            || name.starts_with(GUARD_PREFIX)
    });
    Some(if spec.host_pid == Some(true) {
        "Its pod has hostPID, so it cannot share its processes with a guard; remove that."
            .to_owned()
    } else if spec.os.iter().map(|it| &it.name).any(is_windows)
        || spec.node_selector.iter().filter_map(|it| it.get("kubernetes.io/os")).any(is_windows)
    {
        "Its pod runs on Windows, and the guard needs Linux.".to_owned()
    } else if containers().count() > MOST_CONTAINERS {
        format!("Its pod has more than {MOST_CONTAINERS} containers.")
    } else {
        format!("Its pod has a container or a volume called {}; rename that.", taken.next()?)
    })
}

/// A pod that has guards.
#[derive(Clone, Debug, Default)]
pub struct Guarded {
    pub permit: Duration,
    pub guards: usize,
    /// `None` until its installer has run.
    pub key: Option<PublicKey>,
    pub record: Record,
    /// The version of the roster in its annotation.
    pub roster: u64,
    /// Whether it still has the scheduling gate.
    pub is_unscheduled: bool,
    /// Whether the scheduler has found no node for it.
    pub is_unschedulable: bool,
    /// Whether it has a volume claim, and its node has yet to set it up.
    pub awaits_volumes: bool,
    /// Whether a controller has kept it off a lost node.
    pub avoids_a_node: bool,
    /// Since when all its guards have run.
    pub guards_since: Option<Timestamp>,
}

impl Guarded {
    pub fn read(pod: &core::Pod, has_gate: bool) -> Option<Self> {
        let (meta, spec) = (&pod.metadata, pod.spec.as_ref()?);
        let guards =
            spec.init_containers.iter().flatten().filter(|it| it.name.starts_with(GUARD_PREFIX));
        let mut words = guards.clone().next()?.command.iter().flatten();
        let permit = words.find_map(|word| permit(word.strip_prefix(PERMIT_FLAG)?))?;
        let state = |name: &str| {
            let statuses = pod.status.as_ref()?.init_container_statuses.as_ref()?;
            statuses.iter().find(|it| it.name == name)?.state.as_ref()
        };
        let key = state(INSTALLER).and_then(|it| it.terminated.as_ref()?.message.clone());
        let started =
            |it: &core::Container| Some(state(&it.name)?.running.as_ref()?.started_at.as_ref()?.0);
        let condition = |name| conditions(pod).find(|it| it.type_ == name);
        let has_claim =
            spec.volumes.iter().flatten().any(|it| it.persistent_volume_claim.is_some());
        // A copy of a pod may have come with that pod's record.
        let record = Record::read(annotation(meta, PERMIT).filter(|_| !has_gate));
        Some(Self {
            permit,
            guards: guards.clone().count(),
            key: key.and_then(|it| it.try_into().ok()).or(record.key),
            record,
            roster: annotation(meta, CONTROLLERS).map_or(0, |it| Roster::read(it).version),
            is_unscheduled: has_gate,
            is_unschedulable: condition("PodScheduled")
                .is_some_and(|it| it.reason.as_deref() == Some("Unschedulable")),
            awaits_volumes: has_claim
                && condition("PodReadyToStartContainers").is_none_or(|it| it.status != "True"),
            avoids_a_node: annotation(meta, AVOIDS).is_some(),
            guards_since: guards
                .map(started)
                .collect::<Option<Vec<_>>>()
                .into_iter()
                .flatten()
                .max(),
        })
    }

    /// Whether each guard has reached a controller. So every image of the pod has been pulled.
    pub fn has_asked(&self) -> bool {
        self.record.guards.len() >= self.guards
    }

    pub fn is_revoked(&self) -> bool {
        self.record.state == State::Revoked
    }
}

/// The stamp that asks admission for a guard, as a pod template has it.
pub fn stamp_of(template: &core::PodTemplateSpec) -> Option<Text> {
    annotation(template.metadata.as_ref()?, GUARDED).map(Text::from)
}
