//! The annotations that say when a `label` workload's role moves, and to which pod.

use std::ops::RangeInclusive;
use std::time::Duration;

use k8s_openapi::api::core::v1::PodSpec;
use kube::api::ObjectMeta;
use kube::core::Selector;

use super::labels::{FAILBACK, HANDOVER, PREFER, PROBE_TIMEOUT, STRATEGY};
use super::meta::annotation;
use super::probe::probes_of;
use super::selector;
use super::strategy::Strategy;

const PROBE_TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_millis(500)..=Duration::from_mins(5);
const FAILBACKS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_hours(24);
const MAX_VALUE_BYTES: usize = 1024;

#[derive(Clone, Debug, Default)]
pub struct Succession {
    pub probe_timeout: Option<Duration>,
    pub hands_over_early: bool,
    pub prefer: Option<Selector>,
    pub failback: Option<Duration>,
    /// What has no effect, and the remedy. A typo here must not cost the workload its failover.
    pub ignored: Vec<String>,
}

impl Succession {
    pub fn read(meta: &ObjectMeta, strategy: Strategy, template: Option<&PodSpec>) -> Self {
        let mut reader = Reader { meta, strategy, ignored: Vec::new() };
        let probe_timeout =
            reader.read(PROBE_TIMEOUT, "a duration from 500ms to 5m, such as 3s", |text| {
                duration(text, PROBE_TIMEOUTS)
            });
        let early = reader.read(HANDOVER, "\"early\", or remove it", |text| {
            text.eq_ignore_ascii_case("early").then_some(())
        });
        let selector = "a label selector, such as topology.kubernetes.io/zone=a";
        let prefer = reader.read(PREFER, selector, selector::parse);
        let failback = reader.read(FAILBACK, "a duration from 1s to 24h, such as 2m", |text| {
            duration(text, FAILBACKS)
        });
        let mut ignored = reader.ignored;
        if failback.is_some() && annotation(meta, PREFER).is_none() {
            ignored.push(format!("{FAILBACK} has no pod to return to; set {PREFER} too."));
        }
        ignored.extend(probe_timeout.and(template).into_iter().flat_map(probe_problems));
        Self { probe_timeout, hands_over_early: early.is_some(), prefer, failback, ignored }
    }
}

struct Reader<'a> {
    meta: &'a ObjectMeta,
    strategy: Strategy,
    ignored: Vec<String>,
}

impl Reader<'_> {
    fn read<T>(&mut self, key: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
        let text = annotation(self.meta, key)?.trim();
        let start: String = text.chars().take(64).collect();
        self.ignored.push(if !self.strategy.labels_pods() {
            format!("{key} needs {STRATEGY}: label; set that, or remove it.")
        } else if text.len() > MAX_VALUE_BYTES {
            format!("{key} is past the limit of {MAX_VALUE_BYTES} bytes; shorten it.")
        } else if let Some(value) = parse(text) {
            return Some(value);
        } else {
            format!("{key} is {start:?}; set it to {expected}.")
        });
        None
    }
}

fn duration(text: &str, limits: RangeInclusive<Duration>) -> Option<Duration> {
    // humantime reads `5M` as five months.
    humantime::parse_duration(&text.to_lowercase()).ok().filter(|it| limits.contains(it))
}

fn probe_problems(template: &PodSpec) -> Vec<String> {
    let remedy = "Give it an httpGet or tcpSocket readiness probe.";
    if probes_of(template).next().is_none() {
        return vec![format!("{PROBE_TIMEOUT} finds no readiness probe in the pod. {remedy}")];
    }
    let problem = |(container, probe): (&str, Result<_, &str>)| {
        Some(format!(
            "{PROBE_TIMEOUT} does not cover the container {container}: its readiness probe {}, \
             so only its kubelet can send it. {remedy}",
            probe.err()?
        ))
    };
    probes_of(template).filter_map(problem).collect()
}
