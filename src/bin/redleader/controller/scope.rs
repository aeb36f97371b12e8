//! The watches that keep one cache filled: of a namespace, or of all.

use std::pin::pin;
use std::sync::{Arc, RwLock, RwLockReadGuard};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures_util::StreamExt;
use kube::Api;
use kube::runtime::watcher::{self, Event};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::api::{Failure, Object};
use super::cache::Cache;
use super::objects::{Autoscaler, ElectionId, Job, Pod, ReplicaSet, controller_of, text};
use super::table::{Indexed, Table};
use super::workload::Workload;

/// A watch is renewed this often, which is also how a dead one is noticed.
const WATCH_SECONDS: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const NOT_POISONED: &str = "a task that panics ends the process";

#[derive(Debug)]
pub enum Change {
    Election(ElectionId),
    /// A relist reports no deletes, so after one everything is planned again.
    Everything,
}

#[derive(Debug)]
pub struct Scope {
    namespace: Option<String>,
    cache: RwLock<Cache>,
    changes: mpsc::UnboundedSender<Change>,
}

impl Scope {
    pub fn watch(
        kube: &kube::Client,
        namespace: Option<String>,
        has_site: bool,
        changes: mpsc::UnboundedSender<Change>,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let cache = RwLock::new(Cache { has_site, ..Cache::default() });
        let scope = Arc::new(Self { namespace, cache, changes });
        // No label selector: pods have none of ours at first, and a workload that lost its label
        // while no controller ran must still be found.
        tasks.spawn(scope.fill(kube, Workload::read_deployment, |cache| &mut cache.deployments));
        tasks.spawn(scope.fill(kube, Workload::read_stateful_set, |it| &mut it.stateful_sets));
        tasks.spawn(scope.fill(kube, Workload::read_cron_job, |cache| &mut cache.cron_jobs));
        tasks.spawn(scope.fill(kube, ReplicaSet::read, |cache| &mut cache.replica_sets));
        tasks.spawn(scope.fill(kube, Job::read, |cache| &mut cache.jobs));
        tasks.spawn(scope.fill(kube, Autoscaler::read, |cache| &mut cache.autoscalers));
        tasks.spawn(scope.fill(kube, read_pod, |cache| &mut cache.pods));
        scope
    }

    pub fn covers(&self, election: &ElectionId) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| namespace == &*election.namespace)
    }

    pub fn cache(&self) -> RwLockReadGuard<'_, Cache> {
        self.cache.read().expect(NOT_POISONED)
    }

    fn fill<K: Object, T: Indexed>(
        self: &Arc<Self>,
        kube: &kube::Client,
        read: fn(&K) -> Option<T>,
        table: fn(&mut Cache) -> &mut Table<T>,
    ) -> impl Future<Output = ()> + use<K, T> {
        self.clone().keep_filled(kube.clone(), read, table)
    }

    async fn keep_filled<K: Object, T: Indexed>(
        self: Arc<Self>,
        kube: kube::Client,
        read: fn(&K) -> Option<T>,
        table: fn(&mut Cache) -> &mut Table<T>,
    ) {
        let api = match &self.namespace {
            Some(namespace) => Api::<K>::namespaced(kube, namespace),
            None => Api::all(kube),
        };
        let (resource, namespace) = (K::plural(&()), self.namespace.as_deref().unwrap_or("*"));
        let mut events =
            pin!(watcher::watcher(api, watcher::Config::default().timeout(WATCH_SECONDS)));
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(LONGEST_PAUSE);
        let mut pauses = backoff.build();
        let mut last_problem = None;
        let mut relisted = Table::default();
        while let Some(event) = events.next().await {
            match event {
                Err(error) => {
                    if let Some(cause) =
                        problem(error).filter(|cause| last_problem.as_ref() != Some(cause))
                    {
                        warn!(%resource, namespace, cause, "cannot watch");
                        last_problem = Some(cause);
                    }
                    tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
                    continue;
                }
                // This comes before the list is even asked for, so it is no sign of health.
                Ok(Event::Init) => {
                    relisted = Table::default();
                    continue;
                }
                Ok(Event::InitApply(object)) => {
                    read(&object).into_iter().for_each(|kept| relisted.insert(Arc::new(kept)));
                }
                Ok(Event::InitDone) => {
                    relisted.filled = true;
                    *table(&mut self.cache.write().expect(NOT_POISONED)) =
                        std::mem::take(&mut relisted);
                    let _ = self.changes.send(Change::Everything);
                }
                Ok(Event::Apply(object)) => {
                    self.replace(table, &text(&object.meta().uid), read(&object))
                }
                Ok(Event::Delete(object)) => self.replace(table, &text(&object.meta().uid), None),
            }
            pauses = backoff.build();
            if last_problem.take().is_some() {
                info!(%resource, namespace, "watching again");
            }
        }
    }

    fn replace<T: Indexed>(
        &self,
        table: fn(&mut Cache) -> &mut Table<T>,
        uid: &str,
        new: Option<T>,
    ) {
        let mut cache = self.cache.write().expect(NOT_POISONED);
        let (old, new) = (table(&mut cache).remove(uid), new.map(Arc::new));
        if let Some(new) = &new {
            table(&mut cache).insert(new.clone());
        }
        let mut elections: Vec<_> =
            old.iter().chain(&new).flat_map(|object| cache.elections_near(&**object)).collect();
        elections.dedup();
        for election in elections {
            let _ = self.changes.send(Change::Election(election));
        }
    }
}

/// `None` for a pod that no election could concern, such as a DaemonSet's.
fn read_pod(pod: &k8s_openapi::api::core::v1::Pod) -> Option<Pod> {
    let owner = controller_of(&pod.metadata).map(|owner| owner.kind.as_str());
    Some(Pod::read(pod)).filter(|pod| match owner {
        Some("ReplicaSet" | "StatefulSet") => true,
        Some("Job") if !pod.finished => true,
        _ => pod.mark.is_some() || pod.stray_labels.is_some(),
    })
}

/// `None` for an expired `resourceVersion`, which is routine: the watcher lists again.
fn problem(error: watcher::Error) -> Option<String> {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        WatchError(status) => (status.code != 410).then_some(status.message),
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            Some(Failure::from(error).to_string())
        }
        other => Some(other.to_string()),
    }
}
