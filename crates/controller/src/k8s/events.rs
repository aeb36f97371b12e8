//! Events on workloads, each with a log line. kube's `Recorder` would merge them and lose their notes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures_util::StreamExt;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use tokio::sync::mpsc;
use tracing::{info, warn};

use super::error::{ApiError, in_time};
use crate::objects::labels;
use crate::objects::workload::Workload;

/// Kubernetes keeps an Event for an hour, so a lasting problem gets a new one this often.
const REPEAT_SECONDS: i64 = 30 * 60;
/// How often to look when nothing changes, so that lasting problems stay reported.
pub const REVIEW_INTERVAL: Duration = Duration::from_secs(5 * 60);
const QUEUE_CAPACITY: usize = 8192;
const CONCURRENT_WRITES: usize = 8;
/// The API server's limits.
const MAX_NOTE_BYTES: usize = 1024;
const MAX_INSTANCE_BYTES: usize = 128;

/// The name of each is its Event's reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Promoted,
    Demoted,
    Scaled,
    GateLifted,
    OldPodStopped,
    OptedOut,
    SiteActivated,
    SiteDraining,
    SiteFenced,
    SiteOverlap,
    SiteFailback,
    GroupIncomplete,
    StepStuck,
    NothingActive,
    RanTwice,
    Ungated,
    Unguarded,
    GuardSilent,
    PermitLapsed,
    PodDiscarded,
    NoEligiblePod,
    ProbeFailing,
    Conflict,
    InvalidConfig,
    SettingIgnored,
    WriteRefused,
}

impl Reason {
    fn is_warning(self) -> bool {
        use Reason::*;
        !matches!(
            self,
            Promoted
                | Demoted
                | Scaled
                | GateLifted
                | OldPodStopped
                | OptedOut
                | SiteActivated
                | SiteDraining
                | SiteFailback
        )
    }
}

/// Queues Events, so that no failover waits for one.
#[derive(Clone)]
pub struct Events {
    queue: mpsc::Sender<Event>,
    identity: Arc<str>,
    /// For each lasting problem, the period in which it was last reported.
    reported: Arc<Mutex<Reported>>,
}

#[derive(Default)]
struct Reported {
    periods: HashMap<String, i64>,
    swept_in: i64,
}

impl Events {
    /// Also returns the task that sends them. It ends when every clone is dropped and all are sent.
    pub fn new(kube: kube::Client, identity: &str) -> (Self, impl Future<Output = ()> + use<>) {
        let (queue, mut queued) = mpsc::channel(QUEUE_CAPACITY);
        let sender = async move {
            let events = futures_util::stream::poll_fn(|context| queued.poll_recv(context));
            events.for_each_concurrent(CONCURRENT_WRITES, |event| send(kube.clone(), event)).await;
        };
        (
            Self {
                queue,
                identity: truncate(identity, MAX_INSTANCE_BYTES).into(),
                reported: Arc::default(),
            },
            sender,
        )
    }

    /// Something that has just happened.
    pub fn happened(&self, workload: &Workload, reason: Reason, note: &str) {
        log(workload, reason, note);
        self.enqueue(workload, reason, note, &format!("{:016x}", fastrand::u64(..)));
    }

    /// A problem that has just begun, maybe not for the first time. `lasts` keeps it reported.
    pub fn began(&self, workload: &Workload, reason: Reason, note: &str) {
        self.note_report(&problem(workload, reason, note), period());
        self.happened(workload, reason, note);
    }

    /// A problem that lasts. Call it as often as the problem is seen, on any replica: the Event's
    /// name follows from its content and the period, so the API server keeps one.
    pub fn lasts(&self, workload: &Workload, reason: Reason, note: &str) {
        let (problem, period) = (problem(workload, reason, note), period());
        match self.note_report(&problem, period) {
            Some(last) if last == period => return,
            Some(last) if last == period - 1 => {}
            _ => log(workload, reason, note),
        }
        let digest = sha1_smol::Sha1::from(format!("{period} {problem}")).hexdigest();
        self.enqueue(workload, reason, note, &digest[..16]);
    }

    /// Returns the period in which the problem was last reported.
    fn note_report(&self, problem: &str, period: i64) -> Option<i64> {
        let mut reported = self.reported.lock().expect("no panic holds this lock");
        if std::mem::replace(&mut reported.swept_in, period) != period {
            reported.periods.retain(|_, last| *last >= period - 1);
        }
        reported.periods.insert(problem.to_owned(), period)
    }

    fn enqueue(&self, workload: &Workload, reason: Reason, note: &str, suffix: &str) {
        let stem = truncate(&workload.name, 200).trim_end_matches(['-', '.']);
        let event = Event {
            metadata: ObjectMeta {
                namespace: Some(workload.namespace.to_string()),
                name: Some(format!("{stem}.{suffix}")),
                ..ObjectMeta::default()
            },
            regarding: Some(ObjectReference {
                api_version: Some(workload.kind.resource().api_version),
                kind: Some(workload.kind.name().to_owned()),
                namespace: Some(workload.namespace.to_string()),
                name: Some(workload.name.to_string()),
                uid: Some(workload.uid.to_string()),
                ..ObjectReference::default()
            }),
            type_: Some(if reason.is_warning() { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(format!("{reason:?}")),
            action: Some("Reconcile".to_owned()),
            note: Some(truncate(note, MAX_NOTE_BYTES).to_owned()),
            event_time: Some(MicroTime(Timestamp::now())),
            reporting_controller: Some(labels::MANAGER.to_owned()),
            reporting_instance: Some(self.identity.to_string()),
            ..Event::default()
        };
        if self.queue.try_send(event).is_err() {
            warn!(%workload, ?reason, "dropped an Event: too many are waiting");
        }
    }
}

fn problem(workload: &Workload, reason: Reason, note: &str) -> String {
    format!("{} {reason:?} {note}", workload.uid)
}

fn period() -> i64 {
    Timestamp::now().as_second() / REPEAT_SECONDS
}

fn log(workload: &Workload, reason: Reason, note: &str) {
    let workload = workload.to_string();
    if reason.is_warning() {
        warn!(workload, note, "{reason:?}");
    } else {
        info!(workload, note, "{reason:?}");
    }
}

async fn send(kube: kube::Client, event: Event) {
    let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
    let api = Api::<Event>::namespaced(kube, namespace);
    let create = || async { in_time(api.create(&PostParams::default(), &event)).await };
    let backoff = ExponentialBuilder::new().with_max_times(5);
    let may_pass =
        |it: &ApiError| matches!(it, ApiError::Unavailable(_) | ApiError::Unauthorized(_));
    match create.retry(backoff).when(may_pass).await {
        // Stale: it is there already, or its namespace is gone.
        Ok(_) | Err(ApiError::Stale) => {}
        Err(failure) => warn!(namespace, cause = failure.to_string(), "cannot write an Event"),
    }
}

fn truncate(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
