//! A workload of any kind, and what we have written on it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kube::api::{DynamicObject, ObjectMeta};
use serde::Deserialize;
use serde_json::Value;

use super::custom_kind::CustomKind;
use super::guard;
use super::hold::{HoldCheck, LastHold};
use super::id::{ElectionId, Text};
use super::kind::{Kind, with_type_of};
use super::labels;
use super::meta::{annotation, controller_of, owner, text};
use super::opt_in::{Mode, OptIn};
use super::slips;
use super::spec::{Spec, WorkloadResource};
use super::strategy::Strategy;

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: Kind,
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub resource_version: Text,
    pub generation: i64,
    /// The uid of what made it, such as an operator's resource.
    pub owner: Option<Text>,
    /// The election that last started or scaled it.
    pub mark: Option<Text>,
    /// A CronJob has 1, or 0 while it is suspended.
    pub replicas: i32,
    /// Its autoscaler has taken it to 0, and will bring it back. Only a snapshot knows that.
    pub is_idle: bool,
    /// How a site stops it. Unlike `strategy`, it is known while it is paused, invalid or opted out.
    pub stops_by: Strategy,
    /// The token of the last write, if a leader made that.
    pub fence_token: Option<u64>,
    /// Whether the last write stopped it for a site that had lost its hold.
    pub is_self_fenced: bool,
    pub hold_check: Option<HoldCheck>,
    pub last_hold: Option<Box<LastHold>>,
    pub no_failback_to: Option<Text>,
    /// Whether Kubernetes deletes a pod's volume claims when it is scaled down.
    pub deletes_claims: bool,
    /// The election that its pod template's stamp names.
    pub stamp: Option<Text>,
    /// The permit that its pod template's stamp asks for.
    pub guard_stamp: Option<Text>,
    /// Whether the stamp is not ours to remove: its selector needs it, or its owner put it there.
    pub is_stamp_fixed: bool,
    /// Why it has not opted in, if it seems to be meant to.
    pub slip: Option<String>,
    pub opt_in: Option<Box<OptIn>>,
}

impl Workload {
    /// `None` for one that is being deleted: it is as good as gone.
    pub fn read(object: &impl WorkloadResource) -> Option<Self> {
        Self::of(object.meta(), &object.read_spec()?)
    }

    pub fn read_custom(kind: &Arc<CustomKind>, object: &DynamicObject) -> Option<Self> {
        Self::of(&object.metadata, &Spec::of_custom(kind, object))
    }

    pub fn read_json(kind: &Kind, object: &Value) -> Option<Self> {
        with_type_of!(kind, K => Self::read(&K::deserialize(object).ok()?),
            custom => Self::read_custom(custom, &DynamicObject::deserialize(object).ok()?))
    }

    fn of(meta: &ObjectMeta, spec: &Spec<'_>) -> Option<Self> {
        if meta.deletion_timestamp.is_some() {
            return None;
        }
        let namespace = text(&meta.namespace);
        let election = meta.labels.as_ref().and_then(|labels| labels.get(labels::ELECTION));
        let election = election.map(|name| ElectionId::new(&namespace, &name.as_str().into()));
        let opt_in = election.map(|election| Box::new(OptIn::read(election, meta, spec)));
        let fence = annotation(meta, labels::FENCE);
        let last_hold = annotation(meta, labels::LAST_HOLD)
            .and_then(|it| LastHold::read(it, meta.uid.as_ref()?))
            .map(Box::new);
        let stops_by = (opt_in.as_ref().and_then(|opt_in| opt_in.strategy()))
            .or_else(|| Some(last_hold.as_ref()?.strategy))
            .or_else(|| Strategy::read(annotation(meta, labels::STRATEGY)?))
            .filter(|strategy| strategy.supports(&spec.kind))
            .or_else(|| Strategy::ALL.into_iter().find(|it| it.supports(&spec.kind)))?;
        Some(Self {
            kind: spec.kind.clone(),
            replicas: spec.replicas.unwrap_or(1),
            is_idle: false,
            stops_by,
            fence_token: fence.and_then(|fence| fence.parse().ok()),
            is_self_fenced: fence.is_some_and(|fence| fence.starts_with(labels::STOPPED)),
            hold_check: annotation(meta, labels::HOLD_CHECK).and_then(HoldCheck::read),
            last_hold,
            no_failback_to: annotation(meta, labels::NO_FAILBACK_TO).map(Text::from),
            deletes_claims: spec.deletes_claims,
            name: text(&meta.name),
            uid: text(&meta.uid),
            resource_version: text(&meta.resource_version),
            generation: meta.generation.unwrap_or_default(),
            owner: owner(meta),
            mark: annotation(meta, labels::MEMBER_OF).map(Text::from),
            stamp: spec.template_label(labels::GATED).map(Text::from),
            guard_stamp: guard::stamp_of(&spec.template),
            is_stamp_fixed: spec.selects_by(labels::GATED)
                || (opt_in.is_none() && controller_of(meta).is_some()),
            slip: (opt_in.is_none())
                .then(|| slips::in_opting_in(meta, spec.template.metadata.as_ref()))
                .flatten(),
            opt_in,
            namespace,
        })
    }

    pub fn strategy(&self) -> Option<Strategy> {
        self.opt_in.as_ref()?.strategy()
    }

    pub fn is_paused(&self) -> bool {
        self.opt_in.as_ref().is_some_and(|opt_in| opt_in.mode == Mode::Paused)
    }

    pub fn opt_in_to(&self, election: &ElectionId) -> Option<&OptIn> {
        self.opt_in.as_deref().filter(|opt_in| opt_in.election == *election)
    }

    pub fn order(&self) -> Option<i32> {
        self.opt_in.as_ref()?.order
    }

    /// What it starts with.
    pub fn asked_replicas(&self) -> i32 {
        self.opt_in.as_ref().and_then(|opt_in| opt_in.replicas).unwrap_or(1)
    }

    /// Whether its own settings ask for one pod at a time.
    pub fn asks_for_one(&self) -> bool {
        self.kind.can_be_singleton()
            && self.stops_by.sets_replicas()
            && self.asked_replicas() == 1
            && self.opt_in.as_ref().is_some_and(|opt_in| !opt_in.allows_overlap)
    }

    pub fn removable_stamp(&self) -> Option<&Text> {
        self.stamp.as_ref().filter(|_| !self.is_stamp_fixed)
    }

    /// Whether it is scaled up or, under `label`, a site has let it have an active pod.
    pub fn is_started(&self) -> bool {
        match self.stops_by.sets_replicas() {
            true => self.replicas > 0 || self.is_idle,
            false => self.last_hold.is_some(),
        }
    }

    /// Whether being started is all that it needs to be active.
    pub fn needs_no_pod(&self) -> bool {
        self.kind.is_scheduled() || self.is_idle
    }

    /// Such as `cronjob/report`.
    pub fn short_name(&self) -> String {
        format!("{}/{}", self.kind.name().to_lowercase(), self.name)
    }

    /// Whether stopping it would lose data.
    pub fn must_not_stop(&self) -> bool {
        self.deletes_claims && self.stops_by.sets_replicas()
    }

    /// How many pods its stop ends. A label's counts as one.
    pub fn pods_to_stop(&self) -> u32 {
        let count = self.replicas.max(self.asked_replicas()).unsigned_abs();
        if self.stops_by.sets_replicas() { count } else { 1 }
    }

    /// How long its pods may take to end after a stop, if one may take `grace`.
    pub fn time_to_end(&self, grace: Duration) -> Duration {
        match &self.opt_in {
            _ if !self.stops_by.sets_replicas() => Duration::ZERO,
            Some(opt_in) if opt_in.ends_pods_in_turn => grace.saturating_mul(self.pods_to_stop()),
            _ => grace,
        }
    }

    pub fn has_our_annotations(&self) -> bool {
        self.mark.is_some()
            || self.fence_token.is_some()
            || self.is_self_fenced
            || self.no_failback_to.is_some()
    }

    /// What a Conflict Event says when someone has undone our setting of `replicas`.
    pub fn revert_note(&self, opt_in: &OptIn, replicas: i32) -> String {
        let field = self.kind.switch_path().pop().unwrap_or_default();
        let [theirs, ours] = [self.replicas, replicas].map(|it| self.kind.switch_value(it));
        format!(
            "{:?} set {field} to {theirs} after redleader set it to {ours}. Remove {field} from the \
             manifest, or make Argo CD or Flux ignore it; see docs/gitops.md.",
            opt_in.replicas_manager.as_deref().unwrap_or("someone"),
        )
    }

    /// The election that it is in, or else the one that has yet to take its mark or its stamp off.
    pub fn election(&self) -> Option<ElectionId> {
        let current = self.opt_in.as_ref().map(|opt_in| opt_in.election.clone());
        let former = self.mark.as_ref().or(self.removable_stamp());
        current.or_else(|| Some(ElectionId::new(&self.namespace, former?)))
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}
