//! The locks that apps hold. Each is released by its holder, or once its last promise has ended.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use redleader::Leadership;
use redleader_election::internal::term::{id_of, set_release_on_drop};
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use crate::http::promises::end_of;

/// What a holder is told.
#[derive(Serialize)]
pub struct Grant {
    id: String,
    token: u64,
    remaining_ms: u128,
}

struct Held {
    name: String,
    leadership: Leadership,
    promised_until: Instant,
    expiry: AbortHandle,
    _permit: OwnedSemaphorePermit,
}

impl Held {
    /// `None` once it is lost, or a transfer has asked for it.
    fn promise(&mut self) -> Option<Grant> {
        let Self { leadership, promised_until, .. } = self;
        let remaining = leadership.remaining();
        (remaining >= Duration::from_millis(1) && leadership.asked().is_none()).then(|| {
            *promised_until = end_of(remaining).max(*promised_until);
            let (id, token) = (id_of(leadership).to_owned(), leadership.token());
            Grant { id, token, remaining_ms: remaining.as_millis() }
        })
    }
}

/// By their ids, which no two terms share.
#[derive(Default)]
pub struct HeldLocks(Mutex<HashMap<String, Held>>);

impl HeldLocks {
    /// `None` if the term has ended already.
    pub fn add(
        self: &Arc<Self>,
        name: String,
        mut leadership: Leadership,
        _permit: OwnedSemaphorePermit,
    ) -> Option<Grant> {
        set_release_on_drop(&mut leadership, false);
        let (id, mut all) = (id_of(&leadership).to_owned(), self.all());
        let expiry = tokio::spawn(self.clone().expire(id.clone())).abort_handle();
        let held = Held { name, leadership, promised_until: Instant::now(), expiry, _permit };
        all.entry(id).insert_entry(held).get_mut().promise()
    }

    pub fn renew(&self, name: &str, id: &str) -> Option<Grant> {
        self.all().get_mut(id).filter(|held| held.name == name)?.promise()
    }

    /// False unless it was held until now.
    pub async fn release(&self, name: &str, id: &str) -> bool {
        let Some(held) = self.take_if(id, |held| held.name == name) else { return false };
        held.expiry.abort();
        held.leadership.release().await.is_ok()
    }

    pub fn count(&self) -> usize {
        self.all().len()
    }

    async fn expire(self: Arc<Self>, id: String) {
        let promised_until = || self.all().get(&id).map(|held| held.promised_until);
        while let Some(until) = promised_until() {
            sleep_until(until).await;
            if let Some(held) = self.take_if(&id, |held| held.promised_until == until) {
                warn!(lock = held.name, "releasing a lock whose last remaining_ms has ended");
                let _ = held.leadership.release().await;
            }
        }
    }

    fn take_if(&self, id: &str, is_due: impl FnOnce(&Held) -> bool) -> Option<Held> {
        let mut all = self.all();
        all.get(id).is_some_and(is_due).then(|| all.remove(id))?
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Held>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
