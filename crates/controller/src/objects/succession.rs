//! The annotations that say when a workload moves of itself, and to which pod or site.

use std::ops::RangeInclusive;
use std::time::Duration;

use k8s_openapi::api::core::v1::PodSpec;
use kube::core::Selector;
use redleader_election::Election;

use super::annotations::{Reader, duration};
use super::labels::{FAILBACK, HANDOVER, PREFER, PREFER_SITE, PROBE_TIMEOUT, STRATEGY};
use super::probe::probes_of;
use super::selector;
use super::strategy::Strategy;

const PROBE_TIMEOUTS: RangeInclusive<Duration> =
    Duration::from_millis(500)..=Duration::from_mins(5);
const FAILBACKS: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_hours(24);

#[derive(Clone, Debug, Default)]
pub struct Succession {
    pub probe_timeout: Option<Duration>,
    pub hands_over_early: bool,
    pub prefer: Option<Selector>,
    pub prefer_site: Option<String>,
    /// How long a preferred pod or site must be healthy before the work returns to it.
    pub failback: Option<Duration>,
}

impl Succession {
    pub(super) fn read(
        reader: &mut Reader<'_>,
        strategy: Strategy,
        template: Option<&PodSpec>,
    ) -> Self {
        let lacks = (!strategy.labels_pods()).then(|| format!("{STRATEGY}: label"));
        let lacks = lacks.as_deref();
        let probe_timeout =
            reader.read(PROBE_TIMEOUT, lacks, "a duration from 500ms to 5m, such as 3s", |text| {
                duration(text, PROBE_TIMEOUTS)
            });
        let early = reader.read(HANDOVER, lacks, "\"early\", or remove it", |text| {
            text.eq_ignore_ascii_case("early").then_some(())
        });
        let selector = "a label selector, such as topology.kubernetes.io/zone=a";
        let prefer = reader.read(PREFER, lacks, selector, selector::parse);
        let prefer_site = reader.read(PREFER_SITE, None, "one site's name, such as east", |text| {
            Election::check_name(text).ok().map(|()| text.to_owned())
        });
        let failback =
            reader.read(FAILBACK, None, "a duration from 1s to 24h, such as 2m", |text| {
                duration(text, FAILBACKS)
            });
        if failback.is_some()
            && !reader.has(PREFER_SITE)
            && !(reader.has(PREFER) && lacks.is_none())
        {
            reader.ignored.push(format!(
                "{FAILBACK} has no pod to return to, and no site; set {PREFER} with {STRATEGY}: label, \
                 or {PREFER_SITE}."
            ));
        }
        reader.ignored.extend(probe_timeout.and(template).into_iter().flat_map(probe_problems));
        Self { probe_timeout, hands_over_early: early.is_some(), prefer, prefer_site, failback }
    }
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
