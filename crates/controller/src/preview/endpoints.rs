//! Finds the Services with a selector that an election's writes would take endpoints from.

use std::collections::{BTreeMap, HashMap};

use kube::core::SelectorExt;

use super::cluster::Services;
use super::finding::{Finding, Level};
use crate::cache::objects::Cache;
use crate::model::labels::{ACTIVE, ROLE, STRATEGY};
use crate::model::pod::Pod;
use crate::model::snapshot::Snapshot;

type Selector = BTreeMap<String, String>;
type ServiceName = (String, String);

pub struct Traffic<'a> {
    /// By namespace, the pods that are Ready.
    pods: HashMap<&'a str, Vec<&'a Pod>>,
    live: &'a Services,
    /// With any manifests applied.
    wanted: &'a Services,
}

impl<'a> Traffic<'a> {
    pub fn new(cache: &'a Cache, live: &'a Services, wanted: &'a Services) -> Self {
        let mut pods = HashMap::<_, Vec<_>>::new();
        for pod in cache.pods.all().filter(|pod| pod.is_serving()) {
            pods.entry(&*pod.namespace).or_default().push(&**pod);
        }
        Self { pods, live, wanted }
    }

    pub fn losses(&self, before: &Snapshot, after: &Snapshot) -> Vec<(ServiceName, Finding)> {
        let namespace = before.election.namespace.to_string();
        let services = self.wanted.range((namespace.clone(), String::new())..);
        let services = services.take_while(|((it, _), _)| *it == namespace);
        let losses = services.filter_map(|(name, selector)| {
            let text = self.loss(name, selector, before, after)?;
            let election = Some(before.election.to_string());
            Some((name.clone(), Finding { election, level: Level::Warning, text }))
        });
        losses.collect()
    }

    fn loss(
        &self,
        name: &ServiceName,
        selector: &Selector,
        before: &Snapshot,
        after: &Snapshot,
    ) -> Option<String> {
        let service = &name.1;
        let live = self.live.get(name);
        let had = live.map_or(0, |live| count(live, before));
        let (has, wants_role) =
            (count_after(selector, after), selector.get(ROLE).is_some_and(|it| it == ACTIVE));
        // A Service that has none yet cannot lose any, but it may be bound never to get one.
        let is_stranded = || {
            let mut managed = after.managed().iter().filter_map(|it| it.opt_in.as_ref());
            wants_role
                && after.labelling().is_none()
                && managed.any(|it| !it.selector.selects_all() && it.selector.matches(selector))
        };
        if has >= had && !is_stranded() {
            return None;
        }
        let is_ours = |pod: &Pod| before.members.iter().any(|member| member.pod.uid == pod.uid);
        let pods = self.pods.get(&*name.0).into_iter().flatten().filter(|pod| !is_ours(pod));
        let others = |selector| pods.clone().filter(|pod| selects(selector, pod)).count();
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
