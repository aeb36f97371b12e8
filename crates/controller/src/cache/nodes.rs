//! The cluster's nodes. The caches of all namespaces share one watch of them.

use std::sync::{Arc, RwLock, RwLockWriteGuard};

use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::ApiResource;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::store::{Change, Key, NOT_POISONED, Store, SyncState};
use super::watch::{Sink, Watch};
use crate::objects::id::Text;
use crate::objects::others::Node;

#[derive(Debug)]
pub struct Nodes {
    store: RwLock<Store<Node>>,
    changes: mpsc::UnboundedSender<Change>,
}

impl Nodes {
    pub fn watch(
        kube: &kube::Client,
        changes: mpsc::UnboundedSender<Change>,
        tasks: &mut JoinSet<()>,
    ) -> Arc<Self> {
        let nodes = Arc::new(Self { store: RwLock::default(), changes });
        let (api, sink) = (Api::all(kube.clone()), nodes.clone());
        tasks.spawn(async move {
            Watch::new(api, ApiResource::erase::<core::Node>(&()), &*sink, None).run().await
        });
        nodes
    }

    /// The node as it was last seen. No failover waits for this watch.
    pub fn get(&self, name: &Text) -> Option<Arc<Node>> {
        self.store.read().expect(NOT_POISONED).find(&Key::Node(name.clone())).next().cloned()
    }

    pub fn sync_state(&self) -> SyncState {
        self.store.read().expect(NOT_POISONED).sync_state
    }

    fn store(&self) -> RwLockWriteGuard<'_, Store<Node>> {
        self.store.write().expect(NOT_POISONED)
    }

    fn announce(&self) {
        let _ = self.changes.send(Change::Everything);
    }
}

impl Sink<core::Node> for Nodes {
    type List = Store<Node>;

    fn add(&self, list: &mut Store<Node>, node: &core::Node) {
        list.insert(Arc::new(Node::read(node)));
    }

    fn replace_all(&self, list: Store<Node>) {
        self.store().replace_all(list);
        self.announce();
    }

    fn replace(&self, uid: &str, node: Option<&core::Node>) {
        let (new, mut store) = (node.map(|node| Arc::new(Node::read(node))), self.store());
        let old = store.remove(uid);
        new.iter().for_each(|new| store.insert(new.clone()));
        // Most changes are to its status.
        if old != new {
            self.announce();
        }
    }

    fn set_sync_state(&self, sync_state: SyncState) {
        if std::mem::replace(&mut self.store().sync_state, sync_state) != sync_state {
            self.announce();
        }
    }
}
