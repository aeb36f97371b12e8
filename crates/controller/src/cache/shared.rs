//! One cache, of a namespace or of all, and the watches that keep it filled.

use std::sync::{Arc, RwLock, RwLockReadGuard};

use kube::Api;
use kube::api::ApiResource;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::custom_kind::{CustomWatch, Served};
use super::nodes::Nodes;
use super::objects::Cache;
use super::sink::{StoreSink, Target};
use super::store::{Change, Indexed, NOT_POISONED, Store};
use super::watch::Watch;
use crate::k8s::requests::Namespaced;
use crate::objects::kind::{Kind, with_type_of};
use crate::objects::labels::{ELECTION, SLICE_MANAGED_BY, SLICE_MANAGER};
use crate::objects::others::{Autoscaler, Job, ReplicaSet};
use crate::objects::pod::Pod;
use crate::objects::scope::Scope;
use crate::objects::service::{Service, Slice};
use crate::objects::topology::Topology;
use crate::objects::workload::Workload;

/// Which pods a cache keeps.
#[derive(Clone, Copy)]
pub enum Pods {
    /// Those that an election could concern, and little of most.
    InElections,
    /// Every one, with its labels.
    All,
}

/// One cache for each namespace of the scope, or one for all.
pub fn watch_scope(
    kube: &kube::Client,
    scope: &Scope,
    topology: &Topology,
    pods: Pods,
    changes: &mpsc::UnboundedSender<Change>,
    tasks: &mut JoinSet<()>,
) -> Vec<Arc<SharedCache>> {
    let nodes = scope.nodes.then(|| Nodes::watch(kube, changes.clone(), tasks));
    let kinds = scope.custom_kinds();
    let served: Vec<_> = kinds.iter().map(|it| Served::follow(kube, it, tasks)).collect();
    let all = scope.namespaces.is_empty().then_some(None);
    let caches = scope.namespaces.iter().cloned().map(Some).chain(all).map(|namespace| {
        let cache = Cache::new(topology.clone(), nodes.clone(), scope.endpoint_slices, &kinds);
        SharedCache::watch(kube, namespace, (cache, &served), pods, changes.clone(), tasks)
    });
    caches.collect()
}

#[derive(Debug)]
pub struct SharedCache {
    pub namespace: Option<String>,
    target: Target,
}

impl SharedCache {
    /// `custom` has the kinds that `cache` was made with.
    fn watch(
        kube: &kube::Client,
        namespace: Option<String>,
        (cache, custom): (Cache, &[Served]),
        pods: Pods,
        changes: mpsc::UnboundedSender<Change>,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let keeps_slices = cache.keeps_slices;
        let target = Target { cache: Arc::new(RwLock::new(cache)), changes };
        let shared = Arc::new(Self { namespace, target });
        // No label selector: pods have none of ours at first, and a workload that lost its label
        // while no controller ran must still be found.
        for (index, kind) in Kind::BUILT_IN.into_iter().enumerate() {
            with_type_of!(kind, K => {
                let read = |object: &K| Workload::read(object);
                tasks.spawn(shared.fill(kube, None, read, move |it| &mut it.workloads[index].store));
            }, _ => {});
        }
        for (served, index) in custom.iter().zip(Kind::BUILT_IN.len()..) {
            let (kube, namespace) = (kube.clone(), shared.namespace.clone());
            let watch = CustomWatch { kube, namespace, target: shared.target.clone(), index };
            tasks.spawn(watch.run(served.clone()));
        }
        tasks.spawn(shared.fill(kube, None, ReplicaSet::read, |cache| &mut cache.replica_sets));
        tasks.spawn(shared.fill(kube, None, Job::read, |cache| &mut cache.jobs));
        tasks.spawn(shared.fill(kube, None, Autoscaler::read, |cache| &mut cache.autoscalers));
        let read_pod = match pods {
            Pods::InElections => read_pod,
            Pods::All => |pod: &_| Some(Pod::read_whole(pod)),
        };
        let pods = shared.target.sink(read_pod, |cache| &mut cache.pods).noting(Cache::note_pod);
        tasks.spawn(shared.fill_through(kube, None, pods));
        if keeps_slices {
            let (named, ours) =
                (ELECTION.to_owned(), format!("{SLICE_MANAGED_BY}={SLICE_MANAGER}"));
            tasks.spawn(shared.fill(kube, Some(named), Service::read, |it| &mut it.services));
            tasks.spawn(shared.fill(kube, Some(ours), Slice::read, |it| &mut it.slices));
        }
        shared
    }

    pub fn covers(&self, namespace: &str) -> bool {
        self.namespace.as_deref().is_none_or(|own| own == namespace)
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Cache> {
        self.target.cache.read().expect(NOT_POISONED)
    }

    /// For a preview, once its watches have ended.
    pub fn take(&self) -> Cache {
        let mut cache = self.target.write();
        let empty = Cache::new(cache.topology.clone(), None, false, &[]);
        std::mem::replace(&mut cache, empty)
    }

    fn fill<K, T, F>(
        &self,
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
        self.fill_through(kube, labels, self.target.sink(read, store))
    }

    fn fill_through<K: Namespaced, T: Indexed>(
        &self,
        kube: &kube::Client,
        labels: Option<String>,
        sink: StoreSink<K, T>,
    ) -> impl Future<Output = ()> + use<K, T> {
        let api = match &self.namespace {
            Some(namespace) => Api::namespaced(kube.clone(), namespace),
            None => Api::all(kube.clone()),
        };
        async move { Watch::new(api, ApiResource::erase::<K>(&()), &sink, labels).run().await }
    }
}

/// `None` for a pod that no election could concern, such as a bare or an evicted one.
fn read_pod(pod: &k8s_openapi::api::core::v1::Pod) -> Option<Pod> {
    Some(Pod::read(pod)).filter(|pod| {
        ((pod.owner.is_some() || pod.stamp.is_some() || pod.guard.is_some())
            && !pod.is_finished_inactive())
            || pod.mark.is_some()
            || pod.is_unowned_active()
    })
}
