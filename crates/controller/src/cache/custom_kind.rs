//! Watches a kind that `--kind` names, whose CRD may come, change and go.

use std::sync::Arc;
use std::time::Duration;

use kube::Api;
use kube::api::DynamicObject;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{info, warn};

use super::sink::Target;
use super::store::{Store, SyncState};
use super::watch::{Sink, Watch};
use crate::k8s::discovery::{definition, discover};
use crate::objects::custom_kind::{CustomKind, KindName};
use crate::objects::kind::Kind;
use crate::objects::workload::Workload;

const PAUSE_UNTIL_SERVED: Duration = Duration::from_secs(3);
const PAUSE_WHILE_SERVED: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Found {
    Pending,
    Failed(String),
    Missing,
    Kind(Arc<CustomKind>),
}

/// What the API server says of one kind. The caches of all namespaces share it.
#[derive(Clone)]
pub struct Served(watch::Receiver<Found>);

impl Served {
    pub fn follow(kube: &kube::Client, name: &KindName, tasks: &mut JoinSet<()>) -> Self {
        let (sender, receiver) = watch::channel(Found::Pending);
        tasks.spawn(keep_asking(kube.clone(), name.clone(), sender));
        Self(receiver)
    }
}

async fn keep_asking(kube: kube::Client, name: KindName, sender: watch::Sender<Found>) {
    let kind = name.to_string();
    loop {
        let old = sender.borrow().clone();
        let new = match (discover(&kube, &name).await, &old) {
            (Ok(Some(kind)), _) => Found::Kind(Arc::new(kind)),
            // To forget workloads that still run would keep a site from stopping them.
            (Ok(None), Found::Kind(known)) if is_gone(&kube, known).await => Found::Missing,
            (_, Found::Kind(_)) => old.clone(),
            (Ok(None), _) => Found::Missing,
            (Err(failure), _) => Found::Failed(failure.to_string()),
        };
        let is_served = matches!(new, Found::Kind(_));
        if new != old {
            match &new {
                Found::Kind(_) => info!(kind, "watching this kind"),
                Found::Failed(cause) => warn!(kind, cause, "cannot watch this kind"),
                _ => warn!(kind, "the API server does not serve this kind; waiting for its CRD"),
            }
            sender.send_replace(new);
        }
        tokio::time::sleep(if is_served { PAUSE_WHILE_SERVED } else { PAUSE_UNTIL_SERVED }).await;
    }
}

async fn is_gone(kube: &kube::Client, kind: &CustomKind) -> bool {
    matches!(definition(kube, &kind.resource).await, Ok(None))
}

pub struct CustomWatch {
    pub kube: kube::Client,
    pub namespace: Option<String>,
    pub target: Target,
    /// Among the cache's kinds.
    pub index: usize,
}

impl CustomWatch {
    /// It ends only if `served` is no longer kept up.
    pub async fn run(self, Served(mut served): Served) {
        let mut is_kept_up = served.changed().await.is_ok();
        while is_kept_up {
            let found = served.borrow_and_update().clone();
            tokio::select! {
                () = self.follow(found) => {}
                changed = served.changed() => is_kept_up = changed.is_ok(),
            }
        }
    }

    /// It never ends.
    async fn follow(&self, found: Found) {
        let (index, kind) = (
            self.index,
            match &found {
                Found::Kind(kind) => Some(kind.clone()),
                _ => None,
            },
        );
        self.target.write().workloads[index].kind = kind.clone().map(Kind::Custom);
        let read = move |object: &DynamicObject| Workload::read_custom(kind.as_ref()?, object);
        let sink = self.target.sink(read, move |cache| &mut cache.workloads[index].store);
        match found {
            Found::Kind(kind) => {
                let (kube, resource) = (self.kube.clone(), kind.resource.clone());
                let api = match &self.namespace {
                    Some(namespace) => Api::namespaced_with(kube, namespace, &resource),
                    None => Api::all_with(kube, &resource),
                };
                Watch::new(api, resource, &sink, None).run().await;
            }
            // There is then none of it, so the cache is right.
            Found::Missing => {
                sink.replace_all(Store::default());
                self.target.write().workloads[index].store.was_listed = false;
                sink.set_sync_state(SyncState::Current);
            }
            Found::Pending | Found::Failed(_) => sink.set_sync_state(SyncState::Stale),
        }
        std::future::pending().await
    }
}
