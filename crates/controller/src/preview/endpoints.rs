//! Finds the Services with a selector that an election's writes would take endpoints from.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::SelectorExt;

use super::cluster::Services;
use super::finding::{Finding, Level};
use crate::cache::objects::Cache;
use crate::objects::labels::{ACTIVE, ROLE, STRATEGY};
use crate::objects::pod::Pod;
use crate::objects::snapshot::Snapshot;

type Selector = BTreeMap<String, String>;
type ServiceName = (String, String);

/// A namespace, and a label's key and value.
type Label<'a> = [&'a str; 3];

/// The most Services that are checked for one election. The work grows with their square.
const MAX_SERVICES: usize = 32;

pub struct Traffic<'a> {
    /// By each of their labels, the pods that are Ready.
    pods: HashMap<Label<'a>, Vec<&'a Pod>>,
    /// Each Service, under the one label of its selector that the fewest pods have.
    services: HashMap<Label<'a>, Vec<&'a ServiceName>>,
    /// Those that select the active role, by each label of their selector.
    of_role: HashMap<Label<'a>, Vec<&'a ServiceName>>,
    live: &'a Services,
    /// The Services as they would be, with any manifests applied.
    wanted: &'a Services,
}

impl<'a> Traffic<'a> {
    pub fn new(cache: &'a Cache, live: &'a Services, wanted: &'a Services) -> Self {
        let (pods, services, of_role) = Default::default();
        let mut traffic = Self { pods, services, of_role, live, wanted };
        for pod in cache.pods.all().filter(|pod| pod.is_serving()) {
            for label in pod.details.iter().flat_map(|it| labels(&pod.namespace, &it.labels)) {
                traffic.pods.entry(label).or_default().push(pod);
            }
        }
        // Only a Service that is there can lose an endpoint.
        for (name, selector) in live {
            if let Some(label) = traffic.rarest(&name.0, selector) {
                traffic.services.entry(label).or_default().push(name);
            }
        }
        for (name, selector) in wanted.iter().filter(|(_, selector)| wants_role(selector)) {
            for label in labels(&name.0, selector) {
                traffic.of_role.entry(label).or_default().push(name);
            }
        }
        traffic
    }

    /// It also warns if it had to leave Services out.
    pub fn losses(
        &self,
        before: &Snapshot,
        after: &Snapshot,
    ) -> (Vec<(ServiceName, Finding)>, Option<Finding>) {
        let warning = |text| Finding {
            election: Some(before.election.to_string()),
            level: Level::Warning,
            text,
        };
        let mut services = BTreeSet::new();
        for name in self.near(before, after) {
            if services.insert(name) && services.len() > MAX_SERVICES {
                break;
            }
        }
        let losses = services.iter().take(MAX_SERVICES).filter_map(|name| {
            let text = self.loss(name, self.wanted.get(name)?, before, after)?;
            Some((ServiceName::clone(name), warning(text)))
        });
        let unchecked =
            format!("More than {MAX_SERVICES} Services may select it; the rest are not checked.");
        (losses.collect(), (services.len() > MAX_SERVICES).then(|| warning(unchecked)))
    }

    /// The Services that may select its pods, or wait for it to give a role. It may repeat one.
    fn near<'b>(
        &'b self,
        before: &'b Snapshot,
        after: &'b Snapshot,
    ) -> impl Iterator<Item = &'b ServiceName> {
        let namespace = &*before.election.namespace;
        let under = |index: &'b HashMap<Label<'b>, Vec<&'b ServiceName>>, label| {
            index.get(&label).map_or(&[][..], Vec::as_slice)
        };
        let pods = before.members.iter().filter_map(|member| member.pod.details.as_ref());
        let of_pods = pods.flat_map(|it| labels(namespace, &it.labels));
        let unlabelled = after.managed().iter().filter(|_| after.labelling().is_none());
        let selectors = unlabelled.filter_map(|it| Some(&it.opt_in.as_ref()?.selector));
        let of_selectors = selectors.filter(|it| !it.selects_all()).flat_map(move |selector| {
            let required = LabelSelector::from(selector.clone()).match_labels.unwrap_or_default();
            let lists = required.iter().map(|(key, value)| self.with_role([namespace, key, value]));
            lists.min_by_key(Vec::len).unwrap_or_else(|| self.with_role([namespace, ROLE, ACTIVE]))
        });
        of_pods.flat_map(move |label| under(&self.services, label)).copied().chain(of_selectors)
    }

    /// One more than is checked, at most.
    fn with_role(&self, label: Label<'_>) -> Vec<&'a ServiceName> {
        self.of_role.get(&label).into_iter().flatten().take(MAX_SERVICES + 1).copied().collect()
    }

    /// The label of the selector that the fewest pods have.
    fn rarest(&self, namespace: &'a str, selector: &'a Selector) -> Option<Label<'a>> {
        labels(namespace, selector).min_by_key(|label| self.pods.get(label).map_or(0, Vec::len))
    }

    fn loss(
        &self,
        name: &'a ServiceName,
        selector: &'a Selector,
        before: &Snapshot,
        after: &Snapshot,
    ) -> Option<String> {
        let service = &name.1;
        let live = self.live.get(name);
        let had = live.map_or(0, |live| count(live, before));
        let has = count_after(selector, after);
        // A Service that has none yet cannot lose any, but it may be bound never to get one.
        let is_stranded = || {
            let mut managed = after.managed().iter().filter_map(|it| it.opt_in.as_ref());
            wants_role(selector)
                && after.labelling().is_none()
                && managed.any(|it| !it.selector.selects_all() && it.selector.matches(selector))
        };
        if has >= had && !is_stranded() {
            return None;
        }
        let is_ours = |pod: &Pod| before.members.iter().any(|member| member.pod.uid == pod.uid);
        let others = |selector| {
            let pods = self.rarest(&name.0, selector).and_then(|label| self.pods.get(&label));
            pods.into_iter().flatten().filter(|pod| !is_ours(pod) && selects(selector, pod)).count()
        };
        let (had, has) = (had + live.map_or(0, others), has + others(selector));
        match (had, has) {
            (0, 0) => Some(format!(
                "Service {service} would get no endpoints: only {STRATEGY}: label sets {ROLE}."
            )),
            (_, 0) => Some(format!("Service {service} would lose all its endpoints.")),
            _ => (has < had)
                .then(|| format!("Service {service} would go from {had} endpoints to {has}.")),
        }
    }
}

fn labels<'a>(namespace: &'a str, labels: &'a Selector) -> impl Iterator<Item = Label<'a>> {
    labels.iter().map(move |(key, value)| [namespace, key, value])
}

fn wants_role(selector: &Selector) -> bool {
    selector.get(ROLE).is_some_and(|it| it == ACTIVE)
}

fn selects(selector: &Selector, pod: &Pod) -> bool {
    let labels = pod.details.as_ref().filter(|_| !selector.is_empty()).map(|it| &it.labels);
    labels.is_some_and(|labels| selector.iter().all(|(key, value)| labels.get(key) == Some(value)))
}

fn count(selector: &Selector, snapshot: &Snapshot) -> usize {
    snapshot.members.iter().filter(|it| it.pod.is_serving() && selects(selector, &it.pod)).count()
}

/// Less the pods that a lower number of replicas removes.
fn count_after(selector: &Selector, snapshot: &Snapshot) -> usize {
    let surplus =
        snapshot.workloads.iter().filter(|it| it.stops_by.sets_replicas()).map(|workload| {
            let pods =
                snapshot.members.iter().filter(|it| it.is_of(workload) && it.pod.is_serving());
            let selected = pods.filter(|member| selects(selector, &member.pod)).count();
            selected.saturating_sub(workload.replicas.unsigned_abs() as usize)
        });
    count(selector, snapshot) - surplus.sum::<usize>()
}
