//! `redleader plan`: runs the controller's own planner on what a cluster holds, and writes nothing.

mod cluster;
mod endpoints;
mod finding;
mod gate;
mod manifests;
mod writes;

use std::collections::BTreeMap;

use redleader_election::ElectionSurvey;
use serde_json::Value;

use crate::k8s::client::Cluster;
use crate::objects::scope::Scope;
use crate::objects::topology::Topology;
use cluster::View;
pub use finding::{Finding, Level};

/// The planner runs once for each step, and each run looks at the whole group.
const MAX_GROUP: usize = 100;

/// What a controller would be started with.
pub struct Preview {
    /// Without one, the manifests are checked alone.
    pub cluster: Option<Cluster>,
    /// What it would watch.
    pub scope: Scope,
    /// Whether it would register a webhook.
    pub has_webhook: bool,
    /// Whether it would be at a site.
    pub topology: Topology,
    /// For a site, how each election stands in Redis.
    pub elections: Vec<ElectionSurvey>,
    /// As if they were applied, each with where it is from. With any, only what they touch is shown.
    pub manifests: Option<Vec<(String, Value)>>,
}

impl Preview {
    /// It fails if the cluster cannot be read.
    pub async fn run(self) -> anyhow::Result<Vec<Finding>> {
        let Self { cluster, scope, has_webhook, topology, elections, manifests } = self;
        let mut view = match cluster {
            Some(Cluster(kube)) => View::read(&kube, &scope, &topology).await?,
            None => View::empty(&scope, &topology),
        };
        let live_services = view.services.clone();
        let applied = manifests.map(|manifests| manifests::apply(&mut view, manifests));
        let surveys: BTreeMap<_, _> = elections.iter().map(|it| (&*it.name, it)).collect();
        let mut findings = std::mem::take(&mut view.findings);
        for (_, cache) in &view.caches {
            let slips = cache.slips().filter(|_| applied.is_none());
            findings.extend(
                slips.map(|(it, slip)| Finding::general(Level::Warning, format!("{it}: {slip}"))),
            );
            let traffic = endpoints::Traffic::new(cache, &live_services, &view.services);
            for election in cache.elections() {
                if cache.count_workloads(&election) > MAX_GROUP {
                    let text = format!(
                        "{election} is past the limit of {MAX_GROUP} workloads, so it is not checked."
                    );
                    findings.push(Finding::general(Level::Error, text));
                    continue;
                }
                let before = cache.snapshot(&election);
                let survey = surveys.get(&*election.to_string()).copied();
                let has_webhook = has_webhook || view.may_have_webhook(&election.namespace);
                let of_gate = gate::findings(cache, &before, has_webhook);
                let (mut found, after) = writes::plan_for(&before, survey, of_gate);
                let (losses, unchecked) = traffic.losses(&before, &after);
                let is_touched = applied.as_ref().is_none_or(|applied| {
                    applied.elections.contains(&election)
                        || losses.iter().any(|(service, _)| applied.services.contains(service))
                });
                found.extend(losses.into_iter().map(|(_, finding)| finding).chain(unchecked));
                findings.extend(found.into_iter().filter(|_| is_touched));
            }
        }
        Ok(findings)
    }
}
