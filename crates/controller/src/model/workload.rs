//! A workload of any kind, and what its labels and annotations ask for.

use std::fmt;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::core::Selector;

use super::hold::{FailoverMode, HoldCheck, LastHold};
use super::id::{ElectionId, Text};
use super::kind::{Kind, Rollout, Spec, WorkloadResource};
use super::labels;
use super::meta::{annotation, grace, text};
use super::strategy::Strategy;
use super::succession::Succession;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    Managed(Strategy),
    Paused,
    /// What is wrong, and the remedy.
    Invalid(String),
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: Kind,
    pub namespace: Text,
    pub name: Text,
    pub uid: Text,
    pub resource_version: Text,
    /// The election that last scaled it.
    pub mark: Option<Text>,
    /// A CronJob has 1, or 0 while it is suspended.
    pub replicas: i32,
    /// The token of the last write, if a leader made that.
    pub fence_token: Option<u64>,
    /// Whether the last write stopped it for a site that had lost its hold.
    pub is_self_fenced: bool,
    pub hold_check: Option<HoldCheck>,
    pub last_hold: Option<Box<LastHold>>,
    /// Whether Kubernetes deletes a pod's volume claims when it is scaled down.
    pub deletes_claims: bool,
    pub opt_in: Option<Box<OptIn>>,
}

/// What is kept only of a workload that has opted in.
#[derive(Clone, Debug)]
pub struct OptIn {
    pub election: ElectionId,
    pub mode: Mode,
    pub failover: Option<FailoverMode>,
    /// A CronJob's selects the pods of every Job.
    pub selector: Selector,
    /// Who last set `replicas`.
    pub replicas_manager: Option<String>,
    /// A StatefulSet's newest template.
    pub update_revision: Option<Text>,
    pub rollout: Rollout,
    pub succession: Succession,
    pub grace: Duration,
    /// Whether its own controller has acted on its present spec.
    pub is_observed: bool,
    /// A CronJob's `lastScheduleTime`.
    pub last_tick: Option<Timestamp>,
}

impl OptIn {
    /// `None` while it is paused or invalid.
    pub fn strategy(&self) -> Option<Strategy> {
        match self.mode {
            Mode::Managed(strategy) => Some(strategy),
            Mode::Paused | Mode::Invalid(_) => None,
        }
    }
}

impl Workload {
    /// `None` for one that is being deleted: it is as good as gone.
    pub fn read(object: &impl WorkloadResource) -> Option<Self> {
        let (meta, spec) = (object.meta(), &object.read_spec()?);
        if meta.deletion_timestamp.is_some() {
            return None;
        }
        let namespace = text(&meta.namespace);
        let election = meta.labels.as_ref().and_then(|labels| labels.get(labels::ELECTION));
        let opt_in = election.map(|election| {
            let selector = Selector::try_from(LabelSelector::clone(&spec.selector));
            let mode = match &selector {
                Ok(_) => mode(election, meta, spec).unwrap_or_else(Mode::Invalid),
                Err(error) => Mode::Invalid(format!("Its selector cannot be read: {error}.")),
            };
            let succession = match mode {
                Mode::Managed(it) => Succession::read(meta, it, spec.template.spec.as_ref()),
                Mode::Paused | Mode::Invalid(_) => Succession::default(),
            };
            Box::new(OptIn {
                election: ElectionId::new(&namespace, &election.as_str().into()),
                mode,
                failover: annotation(meta, labels::FAILOVER)
                    .and_then(|it| FailoverMode::read(it.trim())),
                selector: selector.unwrap_or_default(),
                replicas_manager: replicas_manager(meta, spec.kind),
                update_revision: spec.update_revision.map(Text::from),
                rollout: spec.rollout,
                succession,
                grace: grace(spec.template.spec.as_ref()),
                is_observed: spec.observed_generation >= meta.generation,
                last_tick: spec.last_tick,
            })
        });
        let fence = annotation(meta, labels::FENCE);
        let last_hold = annotation(meta, labels::LAST_HOLD);
        Some(Self {
            kind: spec.kind,
            replicas: spec.replicas.unwrap_or(1),
            fence_token: fence.and_then(|fence| fence.parse().ok()),
            is_self_fenced: fence.is_some_and(|fence| fence.starts_with(labels::STOPPED)),
            hold_check: annotation(meta, labels::HOLD_CHECK).and_then(HoldCheck::read),
            last_hold: last_hold
                .and_then(|it| LastHold::read(it, meta.uid.as_ref()?))
                .map(Box::new),
            deletes_claims: spec.deletes_claims,
            name: text(&meta.name),
            uid: text(&meta.uid),
            resource_version: text(&meta.resource_version),
            mark: annotation(meta, labels::MEMBER_OF).map(Text::from),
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

    /// What a Conflict Event says when someone has undone our setting of `replicas`.
    pub fn revert_note(&self, opt_in: &OptIn, replicas: i32) -> String {
        let ((field, theirs), (_, ours)) =
            (self.kind.switch(self.replicas), self.kind.switch(replicas));
        format!(
            "{:?} set {field} to {theirs} after redleader set it to {ours}. Remove {field} from the \
             manifest, or make Argo CD or Flux ignore it; see docs/gitops.md.",
            opt_in.replicas_manager.as_deref().unwrap_or("someone"),
        )
    }

    /// The election that it is in, or else the one that has yet to take its mark off.
    pub fn election(&self) -> Option<ElectionId> {
        let current = self.opt_in.as_ref().map(|opt_in| opt_in.election.clone());
        current.or_else(|| Some(ElectionId::new(&self.namespace, self.mark.as_ref()?)))
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}/{}", self.kind.name(), self.namespace, self.name)
    }
}

fn mode(election: &str, meta: &ObjectMeta, spec: &Spec<'_>) -> Result<Mode, String> {
    let word = |key, default: &str| {
        annotation(meta, key).map_or(default.to_owned(), |word| word.trim().to_lowercase())
    };
    let unknown = |key: &str, word: &str, expected: &str| {
        let word: String = word.chars().take(64).collect();
        format!("The annotation {key} is {word:?}; set it to {expected}.")
    };
    match word(labels::PAUSED, "false").as_str() {
        "true" => return Ok(Mode::Paused),
        "false" => {}
        other => return Err(unknown(labels::PAUSED, other, "\"true\" or \"false\"")),
    }
    if election.is_empty() {
        return Err(format!(
            "The label {} is empty; set it to the election's name.",
            labels::ELECTION
        ));
    }
    for label in [labels::ROLE, labels::MEMBER_OF] {
        if let Some(place) = place_of_label(label, spec) {
            return Err(format!(
                "Its {place} has the label {label}, which only redleader may set; remove it there."
            ));
        }
    }
    if spec.template.metadata.as_ref().is_some_and(|it| annotation(it, labels::ACTIVATE).is_some())
    {
        return Err(format!(
            "Its pod template has the annotation {}, which is for one pod; remove it there.",
            labels::ACTIVATE
        ));
    }
    let failover = word(labels::FAILOVER, "auto");
    if FailoverMode::read(&failover).is_none() {
        return Err(unknown(labels::FAILOVER, &failover, "\"auto\" or \"manual\""));
    }
    let name = word(labels::STRATEGY, Strategy::default().name());
    let supported = || Strategy::ALL.into_iter().filter(|it| it.supports(spec.kind));
    match supported().find(|strategy| strategy.name() == name) {
        Some(strategy) if strategy.sets_replicas() && spec.deletes_claims => Err(
            "Its persistentVolumeClaimRetentionPolicy has whenScaled: Delete, so scaling it down \
             would delete its volumes; set whenScaled to Retain."
                .to_owned(),
        ),
        Some(strategy) => Ok(Mode::Managed(strategy)),
        None => {
            let names: Vec<_> = supported().map(|it| format!("{:?}", it.name())).collect();
            Err(unknown(labels::STRATEGY, &name, &names.join(" or ")))
        }
    }
}

fn place_of_label(label: &str, spec: &Spec<'_>) -> Option<&'static str> {
    let LabelSelector { match_labels, match_expressions } = &*spec.selector;
    let template_labels = spec.template.metadata.as_ref().and_then(|meta| meta.labels.as_ref());
    if match_labels.as_ref().is_some_and(|labels| labels.contains_key(label))
        || match_expressions.iter().flatten().any(|expression| expression.key == label)
    {
        Some("selector")
    } else {
        template_labels.is_some_and(|labels| labels.contains_key(label)).then_some("pod template")
    }
}

fn replicas_manager(meta: &ObjectMeta, kind: Kind) -> Option<String> {
    let path = format!("/f:spec/f:{}", kind.switch(0).0);
    let entry = meta.managed_fields.iter().flatten().find(|entry| {
        entry.fields_v1.as_ref().is_some_and(|fields| fields.0.pointer(&path).is_some())
    });
    entry?.manager.clone()
}
