//! The little that is kept of a pod.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1 as core;
use kube::ResourceExt;

use super::id::{ElectionId, Text};
use super::labels;
use super::meta::{grace, owner, text};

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
    pub running: bool,
    pub ready: bool,
    pub terminating: bool,
    /// It has succeeded or failed, so it runs nothing any more.
    pub finished: bool,
    pub grace: Duration,
    pub is_asked_for: bool,
    /// Who set its deletion cost.
    pub deletion_cost: Option<Setter>,
    pub role: Option<Role>,
    pub token: Option<u64>,
    pub mark: Option<Text>,
    /// Kept only for an active pod, which a workload may select without owning it.
    pub labels: Option<BTreeMap<String, String>>,
}

impl Pod {
    pub fn read(pod: &core::Pod) -> Self {
        let (meta, labels, status) = (&pod.metadata, pod.labels(), pod.status.as_ref());
        let label = |key| labels.get(key).map(String::as_str);
        let annotation = |key| pod.annotations().get(key).map(String::as_str);
        let phase = status.and_then(|status| status.phase.as_deref());
        let mut conditions = status.iter().flat_map(|status| status.conditions.iter().flatten());
        let role = match label(labels::ROLE) {
            Some(labels::ACTIVE) => Some(Role::Active),
            Some(labels::STANDBY) => Some(Role::Standby),
            _ => None,
        };
        let (owner, mark) = (owner(meta), label(labels::MEMBER_OF).map(Text::from));
        Self {
            namespace: text(&meta.namespace),
            name: text(&meta.name),
            uid: text(&meta.uid),
            resource_version: text(&meta.resource_version),
            owner,
            created_s: meta.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second()),
            revision_hash: label("controller-revision-hash").map(Text::from),
            running: phase == Some("Running"),
            ready: conditions
                .any(|condition| condition.type_ == "Ready" && condition.status == "True"),
            terminating: meta.deletion_timestamp.is_some(),
            finished: matches!(phase, Some("Succeeded" | "Failed")),
            grace: grace(pod.spec.as_ref()),
            is_asked_for: annotation(labels::ACTIVATE)
                .is_some_and(|it| it.trim().eq_ignore_ascii_case("true")),
            deletion_cost: annotation(labels::DELETION_COST).map(|cost| {
                if cost == labels::OUR_DELETION_COST { Setter::Us } else { Setter::Others }
            }),
            role,
            token: annotation(labels::TOKEN).and_then(|token| token.parse().ok()),
            mark,
            labels: (role == Some(Role::Active)).then(|| labels.clone()),
        }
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

    pub fn is_marked_for(&self, election: &ElectionId) -> bool {
        self.mark.as_ref() == Some(&election.name)
    }
}
