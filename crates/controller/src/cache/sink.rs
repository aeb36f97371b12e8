//! Puts what one watch sees into the cache, and says which elections that concerns.

use std::sync::{Arc, RwLock, RwLockWriteGuard};

use tokio::sync::mpsc;

use super::objects::Cache;
use super::store::{Change, Indexed, NOT_POISONED, Seen, Store, SyncState};
use super::watch::Sink;

type Read<K, T> = Box<dyn Fn(&K) -> Option<T> + Send + Sync>;
type StoreOf<T> = Box<dyn Fn(&mut Cache) -> &mut Store<T> + Send + Sync>;

/// What every watch of one cache writes to.
#[derive(Clone, Debug)]
pub struct Target {
    pub cache: Arc<RwLock<Cache>>,
    pub changes: mpsc::UnboundedSender<Change>,
}

impl Target {
    pub fn sink<K, T>(
        &self,
        read: impl Fn(&K) -> Option<T> + Send + Sync + 'static,
        store: impl Fn(&mut Cache) -> &mut Store<T> + Send + Sync + 'static,
    ) -> StoreSink<K, T> {
        StoreSink {
            target: self.clone(),
            read: Box::new(read),
            store: Box::new(store),
            note: |_, _| {},
        }
    }

    pub fn write(&self) -> RwLockWriteGuard<'_, Cache> {
        self.cache.write().expect(NOT_POISONED)
    }

    fn announce(&self, change: Change) {
        let _ = self.changes.send(change);
    }
}

/// Keeps one resource's objects in one store of the cache.
pub struct StoreSink<K, T> {
    target: Target,
    read: Read<K, T>,
    store: StoreOf<T>,
    note: fn(&mut Cache, Seen<'_, T>),
}

impl<K, T> StoreSink<K, T> {
    /// `note` is told of each change, before any snapshot can show that change.
    pub fn noting(self, note: fn(&mut Cache, Seen<'_, T>)) -> Self {
        Self { note, ..self }
    }
}

impl<K, T: Indexed> Sink<K> for StoreSink<K, T> {
    type List = Store<T>;

    fn add(&self, list: &mut Store<T>, object: &K) {
        (self.read)(object).into_iter().for_each(|kept| list.insert(Arc::new(kept)));
    }

    fn replace_all(&self, list: Store<T>) {
        let mut cache = self.target.write();
        let is_first = !(self.store)(&mut cache).was_listed;
        (self.store)(&mut cache).replace_all(list);
        // What the first list of pods means is known only once their owners are listed too.
        if is_first {
            cache.note_gap()
        } else {
            (self.note)(&mut cache, Seen::List)
        }
        self.target.announce(Change::Everything);
    }

    fn replace(&self, uid: &str, object: Option<&K>) {
        let new = object.and_then(&self.read).map(Arc::new);
        let mut cache = self.target.write();
        let old = (self.store)(&mut cache).remove(uid);
        if let Some(new) = &new {
            (self.store)(&mut cache).insert(new.clone());
        }
        let gone = if object.is_some() { Seen::Dropped } else { Seen::Deleted };
        if let Some(seen) = new.as_ref().map(Seen::Kept).or(old.as_ref().map(gone)) {
            (self.note)(&mut cache, seen);
        }
        let mut elections: Vec<_> =
            old.iter().chain(&new).flat_map(|object| cache.elections_near(&**object)).collect();
        elections.dedup();
        elections.into_iter().for_each(|election| self.target.announce(Change::Election(election)));
    }

    fn set_sync_state(&self, sync_state: SyncState) {
        let old =
            std::mem::replace(&mut (self.store)(&mut self.target.write()).sync_state, sync_state);
        if old != sync_state {
            self.target.announce(Change::Everything);
        }
    }
}
