//! Cached objects of one kind, by uid and by the keys that they are looked up with.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::objects::hold::FailoverMode;
use crate::objects::id::{ElectionId, Text};
use crate::objects::others::{Autoscaler, Job, Node, ReplicaSet};
use crate::objects::pod::Pod;
use crate::objects::service::{Service, Slice};
use crate::objects::workload::Workload;

pub const NOT_POISONED: &str = "a task that panics ends the process";

#[derive(Debug)]
pub enum Change {
    Election(ElectionId),
    /// A relist reports no deletes, so after one everything is planned again.
    Everything,
}

/// What a watch has just done to a store.
pub enum Seen<'a, T> {
    List,
    Kept(&'a Arc<T>),
    /// The object still exists, and is of no more interest. This is its last version in the store.
    Dropped(&'a Arc<T>),
    Deleted(&'a Arc<T>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// It is in this election, or has its mark.
    Election(ElectionId),
    /// A finished pod with this election's mark. Only a clean-up looks for those.
    FinishedIn(ElectionId),
    /// A pod with this election's stamp.
    Stamped(ElectionId),
    /// A pod that has guards.
    Guarded,
    /// A workload that seems to be meant to opt in.
    Slip,
    OwnedBy(Text),
    Node(Text),
    /// A workload that a site may have to stop, by its own failover mode if it has one.
    Failover(Option<FailoverMode>),
    /// A workload in this namespace that has opted in.
    OptedInAt(Text),
    /// An unowned active pod in this namespace, which any of those might select.
    UnownedActiveIn(Text),
    /// An opted-in workload, or an autoscaler that targets it.
    Workload {
        namespace: Text,
        group: Text,
        kind: Text,
        name: Text,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncState {
    /// Its first watch has yet to open.
    Syncing,
    Current,
    /// Its lists or watches have failed from the start, or for longer than an API server restarts.
    Stale,
}

pub trait Indexed: Send + Sync + 'static {
    fn uid(&self) -> &Text;
    fn keys(&self) -> Vec<Key>;

    /// What it adds to the `weight` of each of its keys.
    fn weight(&self) -> usize {
        1
    }
}

#[derive(Debug)]
pub struct Store<T> {
    by_uid: HashMap<Text, Arc<T>>,
    /// The uids, and their weight together.
    index: HashMap<Key, (BTreeSet<Text>, usize)>,
    pub sync_state: SyncState,
    pub was_listed: bool,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self {
            by_uid: HashMap::new(),
            index: HashMap::new(),
            sync_state: SyncState::Syncing,
            was_listed: false,
        }
    }
}

impl<T: Indexed> Store<T> {
    pub fn get(&self, uid: &str) -> Option<&Arc<T>> {
        self.by_uid.get(uid)
    }

    pub fn find(&self, key: &Key) -> impl Iterator<Item = &Arc<T>> + use<'_, T> {
        self.index.get(key).into_iter().flat_map(|(uids, _)| uids).filter_map(|uid| self.get(uid))
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<T>> {
        self.by_uid.values()
    }

    pub fn weight(&self, key: &Key) -> usize {
        self.index.get(key).map_or(0, |(_, weight)| *weight)
    }

    pub fn is_current(&self) -> bool {
        self.sync_state == SyncState::Current
    }

    pub fn elections(&self) -> impl Iterator<Item = &ElectionId> {
        self.index.keys().filter_map(|key| match key {
            Key::Election(election) | Key::FinishedIn(election) | Key::Stamped(election) => {
                Some(election)
            }
            _ => None,
        })
    }

    /// Takes the objects of a new list.
    pub fn replace_all(&mut self, list: Self) {
        *self = Self { sync_state: self.sync_state, was_listed: true, ..list };
    }

    pub fn insert(&mut self, object: Arc<T>) {
        self.remove(object.uid());
        for key in object.keys() {
            let (uids, weight) = self.index.entry(key).or_default();
            uids.insert(object.uid().clone());
            *weight += object.weight();
        }
        self.by_uid.insert(object.uid().clone(), object);
    }

    pub fn remove(&mut self, uid: &str) -> Option<Arc<T>> {
        let object = self.by_uid.remove(uid)?;
        for key in object.keys() {
            let Some((uids, weight)) = self.index.get_mut(&key) else { continue };
            uids.remove(uid);
            *weight -= object.weight();
            if uids.is_empty() {
                self.index.remove(&key);
            }
        }
        Some(object)
    }
}

impl Workload {
    pub fn name_key(&self) -> Key {
        Key::Workload {
            namespace: self.namespace.clone(),
            group: self.kind.group().into(),
            kind: self.kind.name().into(),
            name: self.name.clone(),
        }
    }
}

impl Indexed for Workload {
    fn uid(&self) -> &Text {
        &self.uid
    }

    fn keys(&self) -> Vec<Key> {
        let mut keys = Vec::from_iter(self.election().map(Key::Election));
        if self.opt_in.is_some() {
            keys.extend([Key::OptedInAt(self.namespace.clone()), self.name_key()]);
        }
        keys.extend(self.owner.clone().map(Key::OwnedBy));
        keys.extend(self.slip.as_ref().map(|_| Key::Slip));
        let managed = self.opt_in.as_ref().filter(|it| it.strategy().is_some());
        keys.extend(match self.last_hold.as_ref().map(|hold| hold.failover) {
            Some(FailoverMode::Auto) => Some(Key::Failover(Some(FailoverMode::Auto))),
            _ => managed.map(|opt_in| Key::Failover(opt_in.failover)),
        });
        keys
    }

    fn weight(&self) -> usize {
        self.pods_to_stop() as usize
    }
}

impl Indexed for Pod {
    fn uid(&self) -> &Text {
        &self.uid
    }

    fn keys(&self) -> Vec<Key> {
        let election = self.mark.as_ref().map(|name| ElectionId::new(&self.namespace, name));
        if self.is_finished_inactive() {
            return Vec::from_iter(election.map(Key::FinishedIn));
        }
        let mark = election.map(Key::Election);
        let unowned =
            self.is_unowned_active().then(|| Key::UnownedActiveIn(self.namespace.clone()));
        let stamp =
            self.stamp.as_ref().map(|it| Key::Stamped(ElectionId::new(&self.namespace, it)));
        let (owner, guarded) =
            (self.owner.clone().map(Key::OwnedBy), self.guard.as_ref().map(|_| Key::Guarded));
        [mark, stamp, unowned, owner, guarded].into_iter().flatten().collect()
    }
}

impl Indexed for ReplicaSet {
    fn uid(&self) -> &Text {
        &self.uid
    }

    fn keys(&self) -> Vec<Key> {
        vec![Key::OwnedBy(self.owner.clone())]
    }
}

impl Indexed for Job {
    fn uid(&self) -> &Text {
        &self.uid
    }

    fn keys(&self) -> Vec<Key> {
        vec![Key::OwnedBy(self.owner.clone())]
    }
}

impl Indexed for Autoscaler {
    fn uid(&self) -> &Text {
        &self.uid
    }

    fn keys(&self) -> Vec<Key> {
        let (namespace, name) = (self.namespace.clone(), self.target_name.clone());
        let (group, kind) = (self.target_group.clone(), self.target_kind.clone());
        vec![Key::Workload { namespace, group, kind, name }]
    }
}

impl Indexed for Node {
    fn uid(&self) -> &Text {
        &self.uid
    }

    fn keys(&self) -> Vec<Key> {
        vec![Key::Node(self.name.clone())]
    }
}

impl Indexed for Service {
    fn uid(&self) -> &Text {
        &self.uid
    }

    fn keys(&self) -> Vec<Key> {
        vec![Key::Election(self.election.clone())]
    }
}

impl Indexed for Slice {
    fn uid(&self) -> &Text {
        &self.uid
    }

    fn keys(&self) -> Vec<Key> {
        vec![Key::Election(self.election.clone())]
    }
}
