//! One cache, of a namespace or of all, and the watches that keep it filled.

use std::sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard};

use kube::Api;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::objects::Cache;
use super::store::{Change, Indexed, NOT_POISONED, Store, SyncState};
use super::watch::{Sink, Watch};
use crate::k8s::requests::Namespaced;
use crate::model::id::ElectionId;
use crate::model::kind::{Kind, with_type_of};
use crate::model::labels::{ELECTION, SLICE_MANAGED_BY, SLICE_MANAGER};
use crate::model::meta::controller_of;
use crate::model::objects::{Autoscaler, Job, ReplicaSet};
use crate::model::pod::Pod;
use crate::model::service::{Service, Slice};
use crate::model::workload::Workload;

#[derive(Debug)]
pub struct SharedCache {
    namespace: Option<String>,
    cache: RwLock<Cache>,
    changes: mpsc::UnboundedSender<Change>,
}

impl SharedCache {
    pub fn watch(
        kube: &kube::Client,
        namespace: Option<String>,
        cache: Cache,
        changes: mpsc::UnboundedSender<Change>,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let keeps_slices = cache.keeps_slices;
        let shared = Arc::new(Self { namespace, cache: RwLock::new(cache), changes });
        // No label selector: pods have none of ours at first, and a workload that lost its label
        // while no controller ran must still be found.
        for kind in Kind::ALL {
            with_type_of!(kind, K => {
                let read = |object: &K| Workload::read(object);
                tasks.spawn(shared.fill(kube, None, read, move |cache| cache.workloads_mut(kind)));
            });
        }
        tasks.spawn(shared.fill(kube, None, ReplicaSet::read, |cache| &mut cache.replica_sets));
        tasks.spawn(shared.fill(kube, None, Job::read, |cache| &mut cache.jobs));
        tasks.spawn(shared.fill(kube, None, Autoscaler::read, |cache| &mut cache.autoscalers));
        tasks.spawn(shared.fill(kube, None, read_pod, |cache| &mut cache.pods));
        if keeps_slices {
            let (named, ours) =
                (ELECTION.to_owned(), format!("{SLICE_MANAGED_BY}={SLICE_MANAGER}"));
            tasks.spawn(shared.fill(kube, Some(named), Service::read, |it| &mut it.services));
            tasks.spawn(shared.fill(kube, Some(ours), Slice::read, |it| &mut it.slices));
        }
        shared
    }

    pub fn covers(&self, election: &ElectionId) -> bool {
        self.namespace.as_deref().is_none_or(|namespace| namespace == &*election.namespace)
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Cache> {
        self.cache.read().expect(NOT_POISONED)
    }

    fn fill<K, T, F>(
        self: &Arc<Self>,
        kube: &kube::Client,
        labels: Option<String>,
        read: fn(&K) -> Option<T>,
        store: F,
    ) -> impl Future<Output = ()> + use<K, T, F>
    where
        K: Namespaced,
        T: Indexed,
        F: Fn(&mut Cache) -> &mut Store<T> + Send + Sync + 'static,
    {
        let api = match &self.namespace {
            Some(namespace) => Api::namespaced(kube.clone(), namespace),
            None => Api::all(kube.clone()),
        };
        let sink = StoreSink { shared: self.clone(), read, store: Box::new(store) };
        async move { Watch::new(api, &sink, labels).run().await }
    }
}

type StoreOf<T> = Box<dyn Fn(&mut Cache) -> &mut Store<T> + Send + Sync>;

/// Keeps one resource's objects in one store of the cache.
struct StoreSink<K, T> {
    shared: Arc<SharedCache>,
    read: fn(&K) -> Option<T>,
    store: StoreOf<T>,
}

impl<K, T> StoreSink<K, T> {
    fn cache(&self) -> RwLockWriteGuard<'_, Cache> {
        self.shared.cache.write().expect(NOT_POISONED)
    }

    fn announce(&self, change: Change) {
        let _ = self.shared.changes.send(change);
    }
}

impl<K, T: Indexed> Sink<K> for StoreSink<K, T> {
    type List = Store<T>;

    fn add(&self, list: &mut Store<T>, object: &K) {
        (self.read)(object).into_iter().for_each(|kept| list.insert(Arc::new(kept)));
    }

    fn replace_all(&self, list: Store<T>) {
        (self.store)(&mut self.cache()).replace_all(list);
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
    let may_be_managed = Kind::ALL.iter().any(|kind| owner == Some(kind.pod_owner_name()));
    Some(Pod::read(pod)).filter(|pod| {
        (may_be_managed && !pod.is_finished_inactive())
            || pod.mark.is_some()
            || pod.is_unowned_active()
    })
}
