//! What the labels and annotations of a workload that has opted in ask for.

use std::ops::RangeInclusive;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::core::Selector;

use super::annotations::{Reader, wrong_value};
use super::guard;
use super::hold::FailoverMode;
use super::id::{ElectionId, Text};
use super::kind::Kind;
use super::labels;
use super::meta::{Settings, annotation, grace, settings};
use super::slips;
use super::spec::{Rollout, Spec};
use super::strategy::Strategy;
use super::succession::Succession;

const REPLICA_COUNTS: RangeInclusive<i32> = 1..=10_000;
const ORDERS: RangeInclusive<i32> = -1_000_000..=1_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    Managed(Strategy),
    Paused,
    /// What is wrong, and the remedy.
    Invalid(String),
}

#[derive(Clone, Debug)]
pub struct OptIn {
    pub election: ElectionId,
    pub mode: Mode,
    pub failover: Option<FailoverMode>,
    /// What it starts with, if it says.
    pub replicas: Option<i32>,
    pub order: Option<i32>,
    pub allows_overlap: bool,
    /// The permit that it asks for, or why it can have no guard.
    pub guard: Option<Result<Duration, String>>,
    pub settings: Settings,
    /// A CronJob's selects the pods of every Job.
    pub selector: Selector,
    /// Who last set `replicas`.
    pub replicas_manager: Option<String>,
    /// A StatefulSet's newest template.
    pub update_revision: Option<Text>,
    pub rollout: Rollout,
    pub succession: Succession,
    /// What has no effect, and the remedy.
    pub ignored: Vec<String>,
    pub grace: Duration,
    pub ends_pods_in_turn: bool,
    /// A StatefulSet's.
    pub first_ordinal: Option<i32>,
    /// Whether it has a pod template that could take the stamp.
    pub has_template: bool,
    /// Whether its own controller has acted on its present spec.
    pub is_observed: bool,
    /// A CronJob's `lastScheduleTime`.
    pub last_tick: Option<Timestamp>,
}

impl OptIn {
    pub fn read(election: ElectionId, meta: &ObjectMeta, spec: &Spec<'_>) -> Self {
        let selector = Selector::try_from(LabelSelector::clone(&spec.selector));
        let mode = match &selector {
            Ok(_) => mode(&election.name, meta, spec).unwrap_or_else(Mode::Invalid),
            Err(error) => Mode::Invalid(format!("Its selector cannot be read: {error}.")),
        };
        let mut reader = Reader::new(meta);
        let mut replicas = number(meta, labels::REPLICAS, REPLICA_COUNTS).unwrap_or_default();
        let allows_overlap =
            reader.read(labels::OVERLAP, None, "\"allow\" or \"forbid\"", |text| {
                ["forbid", "allow"]
                    .iter()
                    .position(|it| text.eq_ignore_ascii_case(it))
                    .map(|it| it == 1)
            });
        let mut succession = Succession::default();
        if let Mode::Managed(strategy) = mode {
            succession = Succession::read(&mut reader, strategy, spec.template.spec.as_ref());
            if replicas.take_if(|_| !strategy.sets_replicas() || spec.kind.is_scheduled()).is_some()
            {
                reader.ignored.push(format!(
                    "{} has no effect on a CronJob or under the label strategy; remove it.",
                    labels::REPLICAS
                ));
            }
        }
        Self {
            election,
            mode,
            failover: annotation(meta, labels::FAILOVER)
                .and_then(|it| FailoverMode::read(it.trim())),
            replicas,
            order: number(meta, labels::ORDER, ORDERS).unwrap_or_default(),
            allows_overlap: allows_overlap.unwrap_or_default(),
            guard: guard::wish(spec.kind.can_be_singleton(), meta, &spec.template),
            settings: settings(meta),
            selector: selector.unwrap_or_default(),
            replicas_manager: replicas_manager(meta, &spec.kind),
            update_revision: spec.update_revision.map(Text::from),
            rollout: spec.rollout,
            succession,
            ignored: reader.ignored,
            grace: grace(spec.template.spec.as_ref()),
            ends_pods_in_turn: spec.ends_pods_in_turn,
            first_ordinal: spec.first_ordinal,
            has_template: spec.template.spec.as_ref().is_some_and(|it| !it.containers.is_empty()),
            is_observed: spec.is_observed,
            last_tick: spec.last_tick,
        }
    }

    /// `Pod::longest_stop`, of its next pod.
    pub fn longest_stop(&self) -> Duration {
        self.guard.iter().flatten().copied().fold(self.grace, Duration::max)
    }

    /// `None` while it is paused or invalid.
    pub fn strategy(&self) -> Option<Strategy> {
        match self.mode {
            Mode::Managed(strategy) => Some(strategy),
            Mode::Paused | Mode::Invalid(_) => None,
        }
    }
}

fn unknown(key: &str, word: &str, expected: &str) -> String {
    format!("The annotation {}", wrong_value(key, word, expected))
}

fn number(
    meta: &ObjectMeta,
    key: &str,
    limits: RangeInclusive<i32>,
) -> Result<Option<i32>, String> {
    let read = |text: &str| {
        let expected = || format!("a whole number from {} to {}", limits.start(), limits.end());
        let number = text.trim().parse().ok().filter(|number| limits.contains(number));
        number.ok_or_else(|| unknown(key, text, &expected()))
    };
    annotation(meta, key).map(read).transpose()
}

fn mode(election: &str, meta: &ObjectMeta, spec: &Spec<'_>) -> Result<Mode, String> {
    let word = |key, default: &str| {
        annotation(meta, key).map_or(default.to_owned(), |word| word.trim().to_lowercase())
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
    if spec.selects_by(labels::GATED) {
        return Err(format!(
            "Its selector has the label {}, which comes and goes; remove it there.",
            labels::GATED
        ));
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
    number(meta, labels::REPLICAS, REPLICA_COUNTS)?;
    number(meta, labels::ORDER, ORDERS)?;
    let name = word(labels::STRATEGY, Strategy::default().name());
    let supported = Strategy::ALL.into_iter().filter(|it| it.supports(&spec.kind));
    let names = || supported.map(|it| format!("{:?}", it.name())).collect::<Vec<_>>().join(" or ");
    match Strategy::read(&name) {
        Some(strategy) if strategy.supports(&spec.kind) => {
            let slip = slips::in_settings(meta, spec.template.metadata.as_ref());
            slip.filter(|_| strategy.sets_replicas()).map_or(Ok(Mode::Managed(strategy)), Err)
        }
        Some(strategy) if strategy.sets_replicas() => Err(format!(
            "A {} has no /scale subresource, so it cannot be scaled; set {} to {}.",
            spec.kind.name(),
            labels::STRATEGY,
            names()
        )),
        _ => Err(unknown(labels::STRATEGY, &name, &names())),
    }
}

fn place_of_label(label: &str, spec: &Spec<'_>) -> Option<&'static str> {
    match spec.selects_by(label) {
        true => Some("selector"),
        false => spec.template_label(label).map(|_| "pod template"),
    }
}

fn replicas_manager(meta: &ObjectMeta, kind: &Kind) -> Option<String> {
    let path = format!("/f:{}", kind.switch_path().join("/f:"));
    let entry = meta.managed_fields.iter().flatten().find(|entry| {
        entry.fields_v1.as_ref().is_some_and(|fields| fields.0.pointer(&path).is_some())
    });
    entry?.manager.clone()
}
