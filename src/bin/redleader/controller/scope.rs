//! The watches that keep one cache filled: of a namespace, or of all.

use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use kube::Api;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::api::Object;
use super::cache::Cache;
use super::objects::{Autoscaler, ElectionId, Job, Pod, ReplicaSet, controller_of};
use super::store::{Indexed, Store, SyncState};
use super::watch::{Sink, Watch};
use super::workload::Workload;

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
        store: fn(&mut Cache) -> &mut Store<T>,
    ) -> impl Future<Output = ()> + use<K, T> {
        let api = match &self.namespace {
            Some(namespace) => Api::namespaced(kube.clone(), namespace),
            None => Api::all(kube.clone()),
        };
        let store = StoreSink { scope: self.clone(), read, store };
        async move { Watch::new(api, &store).run().await }
    }
}

/// Keeps one kind's objects in one table of a scope's cache.
struct StoreSink<K, T> {
    scope: Arc<Scope>,
    read: fn(&K) -> Option<T>,
    store: fn(&mut Cache) -> &mut Store<T>,
}

impl<K, T> StoreSink<K, T> {
    fn cache(&self) -> RwLockWriteGuard<'_, Cache> {
        self.scope.cache.write().expect(NOT_POISONED)
    }

    fn announce(&self, change: Change) {
        let _ = self.scope.changes.send(change);
    }
}

impl<K, T: Indexed> Sink<K> for StoreSink<K, T> {
    type List = Store<T>;

    fn add(&self, list: &mut Store<T>, object: &K) {
        (self.read)(object).into_iter().for_each(|kept| list.insert(Arc::new(kept)));
    }

    fn replace_all(&self, mut list: Store<T>) {
        let mut cache = self.cache();
        let store = (self.store)(&mut cache);
        list.sync_state = store.sync_state;
        *store = list;
        self.announce(Change::Everything);
    }

    fn replace(&self, uid: &str, object: Option<&K>) {
        let new = object.and_then(self.read).map(Arc::new);
        let mut cache = self.cache();
        let old = (self.store)(&mut cache).remove(uid);
        if let Some(new) = &new {
            (self.store)(&mut cache).insert(new.clone());
        }
        let mut elections: Vec<_> =
            old.iter().chain(&new).flat_map(|object| cache.elections_near(&**object)).collect();
        elections.dedup();
        elections.into_iter().for_each(|election| self.announce(Change::Election(election)));
    }

    fn set_sync_state(&self, sync_state: SyncState) {
        let old = std::mem::replace(&mut (self.store)(&mut self.cache()).sync_state, sync_state);
        if old != sync_state {
            self.announce(Change::Everything);
        }
    }
}

/// `None` for a pod that no election could concern, such as a DaemonSet's or an evicted one.
fn read_pod(pod: &k8s_openapi::api::core::v1::Pod) -> Option<Pod> {
    let owner = controller_of(&pod.metadata).map(|owner| owner.kind.as_str());
    Some(Pod::read(pod)).filter(|pod| match owner {
        Some("ReplicaSet" | "StatefulSet" | "Job") if !pod.is_finished_standby() => true,
        _ => pod.mark.is_some() || pod.is_unowned_active(),
    })
}
