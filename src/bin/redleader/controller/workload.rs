//! A Deployment, StatefulSet or CronJob, and what its labels and annotations ask for.

use std::fmt;
use std::time::Duration;

use k8s_openapi::api::apps::v1::{Deployment, StatefulSet};
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use kube::core::Selector;

use super::labels;
use super::objects::{ElectionId, Pod, Text, grace, text};
use super::site::FailoverMode;
use super::site::last_hold::LastHold;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Deployment,
    StatefulSet,
    CronJob,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::CronJob];

    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::CronJob => "CronJob",
        }
    }

    pub fn api_version(self) -> &'static str {
        if self == Self::CronJob { "batch/v1" } else { "apps/v1" }
    }

    /// The field of its spec that starts and stops it, and its value for this many replicas.
    pub fn switch(self, replicas: i32) -> (&'static str, serde_json::Value) {
        match self {
            Self::CronJob => ("suspend", (replicas == 0).into()),
            _ => ("replicas", replicas.into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    Scale,
    Label,
    Paused,
    /// What is wrong, and the remedy.
    Invalid(String),
}

/// What the annotation `HOLD_CHECK` says, with a nonce.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldCheck {
    Asked(u64),
    Confirmed(u64),
}

impl HoldCheck {
    fn read(text: &str) -> Option<Self> {
        match text.split_once(' ')? {
            ("asked", nonce) => nonce.parse().ok().map(Self::Asked),
            ("confirmed", nonce) => nonce.parse().ok().map(Self::Confirmed),
            _ => None,
        }
    }

    pub fn text(self) -> String {
        match self {
            Self::Asked(nonce) => format!("asked {nonce}"),
            Self::Confirmed(nonce) => format!("confirmed {nonce}"),
        }
    }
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
    pub grace: Duration,
    /// Whether its own controller has acted on its present spec.
    pub is_observed: bool,
    /// A CronJob's `lastScheduleTime`.
    pub last_tick: Option<Timestamp>,
}

/// The fields that are read of each kind.
struct Spec<'a> {
    kind: Kind,
    replicas: Option<i32>,
    selector: &'a LabelSelector,
    template: &'a PodTemplateSpec,
    update_revision: Option<&'a str>,
    observed_generation: Option<i64>,
    deletes_claims: bool,
    last_tick: Option<Timestamp>,
}

impl Workload {
    pub fn read_deployment(deployment: &Deployment) -> Option<Self> {
        let spec = deployment.spec.as_ref()?;
        let spec = Spec {
            kind: Kind::Deployment,
            replicas: spec.replicas,
            selector: &spec.selector,
            template: &spec.template,
            update_revision: None,
            deletes_claims: false,
            observed_generation: deployment.status.as_ref().and_then(|it| it.observed_generation),
            last_tick: None,
        };
        Self::read(&deployment.metadata, &spec)
    }

    pub fn read_stateful_set(set: &StatefulSet) -> Option<Self> {
        let spec = set.spec.as_ref()?;
        let update_revision =
            set.status.as_ref().and_then(|status| status.update_revision.as_deref());
        let retention = spec.persistent_volume_claim_retention_policy.as_ref();
        let spec = Spec {
            kind: Kind::StatefulSet,
            replicas: spec.replicas,
            selector: &spec.selector,
            template: &spec.template,
            update_revision,
            deletes_claims: spec.volume_claim_templates.iter().flatten().next().is_some()
                && retention.is_some_and(|it| it.when_scaled.as_deref() == Some("Delete")),
            observed_generation: set.status.as_ref().and_then(|it| it.observed_generation),
            last_tick: None,
        };
        Self::read(&set.metadata, &spec)
    }

    pub fn read_cron_job(cron_job: &CronJob) -> Option<Self> {
        let of_jobs = LabelSelectorRequirement {
            key: "job-name".to_owned(),
            operator: "Exists".to_owned(),
            values: None,
        };
        let spec = cron_job.spec.as_ref()?;
        let spec = Spec {
            kind: Kind::CronJob,
            replicas: Some((spec.suspend != Some(true)).into()),
            selector: &LabelSelector { match_expressions: Some(vec![of_jobs]), match_labels: None },
            template: &spec.job_template.spec.as_ref()?.template,
            update_revision: None,
            deletes_claims: false,
            observed_generation: cron_job.metadata.generation,
            last_tick: cron_job
                .status
                .as_ref()
                .and_then(|it| Some(it.last_schedule_time.as_ref()?.0)),
        };
        Self::read(&cron_job.metadata, &spec)
    }

    /// `None` for one that is being deleted: it is as good as gone.
    fn read(meta: &ObjectMeta, spec: &Spec<'_>) -> Option<Self> {
        if meta.deletion_timestamp.is_some() {
            return None;
        }
        let namespace = text(&meta.namespace);
        let election = meta.labels.as_ref().and_then(|labels| labels.get(labels::ELECTION));
        let opt_in = election.map(|election| {
            let selector = Selector::try_from(spec.selector.clone());
            let mode = match &selector {
                Ok(_) => mode(election, meta, spec).unwrap_or_else(Mode::Invalid),
                Err(error) => Mode::Invalid(format!("Its selector cannot be read: {error}.")),
            };
            Box::new(OptIn {
                election: ElectionId::new(&namespace, &election.as_str().into()),
                mode,
                failover: annotation(meta, labels::FAILOVER)
                    .and_then(|it| FailoverMode::read(it.trim())),
                selector: selector.unwrap_or_default(),
                replicas_manager: replicas_manager(meta, spec.kind),
                update_revision: spec.update_revision.map(Text::from),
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

    pub fn opt_in_to(&self, election: &ElectionId) -> Option<&OptIn> {
        self.opt_in.as_deref().filter(|opt_in| opt_in.election == *election)
    }

    /// Whether it will take over a pod that it selects, and that no known workload owns.
    pub fn may_adopt(&self, pod: &Pod) -> bool {
        let suffix = pod.name.strip_prefix(&*self.name).and_then(|it| it.strip_prefix('-'));
        match self.kind {
            // It adopts ReplicaSets, and never a bare pod.
            Kind::Deployment => pod.owner.is_some(),
            Kind::StatefulSet => suffix.is_some_and(|ordinal| ordinal.parse::<u32>().is_ok()),
            Kind::CronJob => false,
        }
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
    match word(labels::STRATEGY, "scale").as_str() {
        "scale" if spec.deletes_claims => Err(
            "Its persistentVolumeClaimRetentionPolicy has whenScaled: Delete, so scaling it down \
             would delete its volumes; set whenScaled to Retain."
                .to_owned(),
        ),
        "scale" => Ok(Mode::Scale),
        other if spec.kind == Kind::CronJob => Err(unknown(labels::STRATEGY, other, "\"scale\"")),
        "label" => Ok(Mode::Label),
        other => Err(unknown(labels::STRATEGY, other, "\"scale\" or \"label\"")),
    }
}

fn place_of_label(label: &str, spec: &Spec<'_>) -> Option<&'static str> {
    let LabelSelector { match_labels, match_expressions } = spec.selector;
    let template_labels = spec.template.metadata.as_ref().and_then(|meta| meta.labels.as_ref());
    if match_labels.as_ref().is_some_and(|labels| labels.contains_key(label))
        || match_expressions.iter().flatten().any(|expression| expression.key == label)
    {
        Some("selector")
    } else {
        template_labels.is_some_and(|labels| labels.contains_key(label)).then_some("pod template")
    }
}

fn annotation<'a>(meta: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    meta.annotations.as_ref()?.get(key).map(String::as_str)
}

fn replicas_manager(meta: &ObjectMeta, kind: Kind) -> Option<String> {
    let path = format!("/f:spec/f:{}", kind.switch(0).0);
    let entry = meta.managed_fields.iter().flatten().find(|entry| {
        entry.fields_v1.as_ref().is_some_and(|fields| fields.0.pointer(&path).is_some())
    });
    entry?.manager.clone()
}
