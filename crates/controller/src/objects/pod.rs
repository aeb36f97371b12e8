//! The little that is kept of a pod.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::by_hand::ByHand;
use super::guard::Guarded;
use super::id::{ElectionId, Text};
use super::labels;
use super::meta::{grace, owner, seconds, text};
use super::probe::{Probe, probes_of, running_containers};
use super::trouble::{self, conditions, is_node_silent};
use crate::permit::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Active,
    Standby,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setter {
    Us,
    Others,
}

#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub resource_version: Text,
    /// The uid of its ReplicaSet, StatefulSet or other controller.
    pub owner: Option<Text>,
    pub created_s: i64,
    /// A StatefulSet's name for the template that it was made from.
    pub revision_hash: Option<Text>,
    /// A DaemonSet's number for that.
    pub template_generation: Option<u32>,
    pub node: Option<Text>,
    pub running: bool,
    pub ready: bool,
    pub terminating: bool,
    /// It has succeeded or failed, so it runs nothing any more.
    pub finished: bool,
    pub grace: Duration,
    /// While it terminates: when its grace period ends, and how long that period is.
    pub deletion: Option<(Timestamp, Duration)>,
    /// Kubernetes has marked it unready because its node has stopped reporting.
    pub is_node_silent: bool,
    /// Kubernetes' reason why it is not Ready.
    pub trouble: Option<Text>,
    /// The election that its stamp names.
    pub stamp: Option<Text>,
    /// Our scheduling gate or its guards hold it, so its app has never run.
    pub is_gated: bool,
    pub guard: Option<Box<Guarded>>,
    pub is_asked_for: bool,
    /// It must never be chosen.
    pub is_excluded: bool,
    /// Who set its deletion cost.
    pub deletion_cost: Option<Setter>,
    pub role: Option<Role>,
    pub token: Option<u64>,
    pub mark: Option<Text>,
    /// Kept only if it is marked or active: most of a cluster's pods are in no election.
    pub details: Option<Box<Details>>,
}

#[derive(Clone, Debug, Default)]
pub struct Details {
    pub labels: BTreeMap<String, String>,
    /// The first is its `podIP`.
    pub ips: Vec<IpAddr>,
    pub named_ports: Vec<core::ContainerPort>,
    pub probes: Vec<Probe>,
    pub ready_since: Option<Timestamp>,
    pub by_hand: Option<ByHand>,
}

impl Pod {
    pub fn read(pod: &core::Pod) -> Self {
        let (meta, labels, status) = (&pod.metadata, pod.labels(), pod.status.as_ref());
        let label = |key| labels.get(key).map(String::as_str);
        let annotation = |key| pod.annotations().get(key).map(String::as_str);
        let phase = status.and_then(|status| status.phase.as_deref());
        let is_true = |text: &str| text.trim().eq_ignore_ascii_case("true");
        let token = annotation(labels::TOKEN).and_then(|token| token.parse().ok());
        let role = match label(labels::ROLE) {
            Some(labels::ACTIVE) => Some(Role::Active),
            Some(labels::STANDBY) => Some(Role::Standby),
            _ => None,
        };
        let (owner, mark) = (owner(meta), label(labels::MEMBER_OF).map(Text::from));
        let mut gates = pod.spec.iter().flat_map(|spec| spec.scheduling_gates.iter().flatten());
        let has_gate = gates.any(|gate| gate.name == labels::GATE);
        let guard = Guarded::read(pod, has_gate).map(Box::new);
        let is_revoked = guard.as_ref().is_some_and(|it| it.is_revoked());
        Self {
            namespace: text(&meta.namespace),
            name: text(&meta.name),
            uid: text(&meta.uid),
            resource_version: text(&meta.resource_version),
            owner,
            created_s: meta.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second()),
            revision_hash: label("controller-revision-hash").map(Text::from),
            template_generation: label("pod-template-generation").and_then(|it| it.parse().ok()),
            running: phase == Some("Running") && !is_revoked,
            node: pod.spec.as_ref().and_then(|spec| spec.node_name.as_deref()).map(Text::from),
            ready: readiness(pod).is_some() && !is_revoked,
            terminating: meta.deletion_timestamp.is_some(),
            finished: matches!(phase, Some("Succeeded" | "Failed")),
            grace: grace(pod.spec.as_ref()),
            deletion: meta.deletion_timestamp.as_ref().map(|ends| {
                (ends.0, seconds(meta.deletion_grace_period_seconds.unwrap_or_default()))
            }),
            is_node_silent: is_node_silent(pod),
            trouble: readiness(pod).is_none().then(|| trouble::of(pod)).flatten().map(Text::from),
            stamp: label(labels::GATED).map(Text::from),
            is_gated: has_gate
                || guard.as_ref().is_some_and(|it| it.record.state == State::Waiting),
            guard,
            is_asked_for: annotation(labels::ACTIVATE).is_some_and(is_true),
            is_excluded: ![label(labels::ELIGIBLE), annotation(labels::ELIGIBLE)]
                .into_iter()
                .flatten()
                .all(is_true),
            deletion_cost: annotation(labels::DELETION_COST).map(|cost| {
                if cost == labels::OUR_DELETION_COST { Setter::Us } else { Setter::Others }
            }),
            role,
            token,
            details: (mark.is_some() || role == Some(Role::Active))
                .then(|| Box::new(Details::read(pod, token))),
            mark,
        }
    }

    /// Reads a pod with its details, even if it is in no election.
    pub fn read_whole(pod: &core::Pod) -> Self {
        let read = Self::read(pod);
        Self { details: Some(Box::new(Details::read(pod, read.token))), ..read }
    }

    /// Such as `on node a (Evicted)`.
    pub fn whereabouts(&self) -> String {
        let place =
            self.node.as_ref().map_or("on no node".to_owned(), |it| format!("on node {it}"));
        self.with_trouble(place)
    }

    /// Adds Kubernetes' reason in brackets, if it gives one.
    pub fn with_trouble(&self, text: String) -> String {
        match &self.trouble {
            Some(trouble) => format!("{text} ({trouble})"),
            None => text,
        }
    }

    /// The pod's number in its StatefulSet.
    pub fn ordinal(&self) -> Option<i32> {
        self.name.rsplit('-').next()?.parse().ok()
    }

    /// Whether it waits for a controller to lift its gate.
    pub fn awaits_lift(&self) -> bool {
        self.is_gated && !self.terminating && !self.finished
    }

    /// Whether its app is dead for good, whatever its node has reported.
    pub fn is_revoked(&self) -> bool {
        self.guard.as_ref().is_some_and(|it| it.is_revoked())
    }

    /// Whether it was deleted with no grace period, and only a finalizer keeps it.
    pub fn is_forced(&self) -> bool {
        self.deletion.is_some_and(|(_, grace)| grace.is_zero())
    }

    /// How long it may run once it has been deleted. A guard that is cut off runs it for a permit.
    pub fn longest_stop(&self) -> Duration {
        self.grace.max(self.guard.as_ref().map_or(Duration::ZERO, |it| it.permit))
    }

    pub fn is_active(&self) -> bool {
        self.role == Some(Role::Active)
    }

    pub fn is_serving(&self) -> bool {
        self.ready && !self.terminating && !self.finished
    }

    /// It has finished, and has no role to lose. Its version has changed since any promotion chose
    /// it, so it needs no fence.
    pub fn is_finished_inactive(&self) -> bool {
        self.finished && !self.is_active()
    }

    /// It has the active label, but no owner or mark to tie it to a workload.
    pub fn is_unowned_active(&self) -> bool {
        self.is_active() && self.owner.is_none() && self.mark.is_none()
    }

    /// Whether it is active, or a promotion that was planned from this version could make it so.
    pub fn needs_fence(&self) -> bool {
        self.is_active() || (self.mark.is_some() && self.is_serving())
    }

    pub fn is_standby_in(&self, election: &ElectionId) -> bool {
        self.role == Some(Role::Standby) && self.token.is_none() && self.is_marked_for(election)
    }

    pub fn is_marked_for(&self, election: &ElectionId) -> bool {
        self.mark.as_ref() == Some(&election.name)
    }

    /// Only a promotion sets a token, so this is false of a pod that someone labelled by hand.
    pub fn was_promoted_in(&self, election: &ElectionId) -> bool {
        self.is_active() && self.token.is_some() && self.is_marked_for(election)
    }

    /// `None` if there is nothing that we could send it.
    pub fn probe_target(&self) -> Option<(IpAddr, &[Probe])> {
        let details = self.details.as_ref().filter(|details| !details.probes.is_empty())?;
        Some((*details.ips.first()?, &details.probes))
    }
}

/// The pod that a Service would reach by the role label.
pub fn labelled<'a>(
    election: &ElectionId,
    pods: impl Iterator<Item = &'a Arc<Pod>>,
) -> Option<&'a Arc<Pod>> {
    pods.filter(|pod| pod.is_serving() && pod.was_promoted_in(election)).max_by_key(|pod| pod.token)
}

impl Details {
    fn read(pod: &core::Pod, token: Option<u64>) -> Self {
        let ips = pod.status.iter().flat_map(|status| status.pod_ips.iter().flatten());
        let containers = pod.spec.iter().flat_map(running_containers);
        let ports = containers.flat_map(|container| container.ports.iter().flatten());
        let by_hand = pod.annotations().get(labels::BY_HAND).zip(token);
        Self {
            labels: pod.labels().clone(),
            ips: ips.filter_map(|it| it.ip.parse().ok()).collect(),
            named_ports: ports.filter(|port| port.name.is_some()).cloned().collect(),
            probes: pod.spec.iter().flat_map(probes_of).filter_map(|(_, it)| it.ok()).collect(),
            ready_since: readiness(pod).and_then(|it| Some(it.last_transition_time.as_ref()?.0)),
            by_hand: by_hand.and_then(|(text, token)| ByHand::read(text, token)),
        }
    }
}

/// `None` unless it is Ready.
fn readiness(pod: &core::Pod) -> Option<&core::PodCondition> {
    conditions(pod).find(|condition| condition.type_ == "Ready" && condition.status == "True")
}
